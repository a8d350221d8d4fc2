//! A scenario's line, as what `duly rerun` submits through.

use duly_core::{ClusterView, JobId, JobQuery, JobView, Refusal, Submission, Trial, User};
use duly_slurm::Failure;
use duly_slurm::report::Backend;

use super::commands::Command;
use crate::{Contents, Submitter};

impl Command<'_, '_> {
    fn with_groups(&self, submission: Submission) -> Submission {
        Submission { groups: vec![self.line.user.clone()], ..submission }
    }
}

impl Submitter for Command<'_, '_> {
    fn user(&self) -> User {
        self.users.named(&self.line.user)
    }

    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure> {
        self.controller.jobs(query)
    }

    fn cluster_view(&mut self) -> Result<ClusterView, Failure> {
        self.controller.cluster()
    }

    fn try_out(&mut self, submission: Submission) -> Result<Result<Trial, Refusal>, Failure> {
        Ok(self.controller.trial(self.with_groups(submission)))
    }

    fn submit(
        &mut self,
        submission: Submission,
        _: Option<Contents>,
    ) -> Result<Result<JobId, Refusal>, Failure> {
        self.enqueue(self.with_groups(submission))
    }
}
