//! People's commands.

use duly_core::{
    Action, ApplyError, Caller, Control, Fact, JobFilter, JobId, JobQuery, JobView, Status,
    Submission, Time, admit,
};
use duly_store::{Store, StoreError};
use duly_wire::{Fault, SubmitRequest};

use super::draft::Draft;
use super::{Answer, Call, Engine};

/// What admission needs from the store.
enum Lookup {
    /// The submission is a retry.
    Known(JobId),
    /// The finished jobs that it depends on.
    Past(Vec<JobView>),
}

impl<S: Store> Engine<S> {
    pub(super) fn answer(
        &mut self,
        draft: &mut Draft,
        caller: Caller,
        call: Call,
    ) -> Result<Result<Answer, Fault>, ApplyError> {
        match call {
            Call::Submit(request) => self.submit(draft, caller, *request),
            Call::Control(control) => {
                let controlled = admit::control(&draft.state, draft.now, caller, &control);
                draft.record(controlled.facts)?;
                Ok(Ok(Answer::Controlled(controlled.problems)))
            }
            Call::Halt | Call::Resume if !caller.is_operator => {
                Ok(Err(Fault::Denied("only the cluster's owner may stop it".into())))
            }
            Call::Halt => {
                self.halt();
                let filter = JobFilter { statuses: vec![Status::Running], ..JobFilter::default() };
                let cancel = Control { action: Action::Cancel, filter };
                draft.record(admit::control(&draft.state, draft.now, caller, &cancel).facts)?;
                Ok(Ok(Answer::Done))
            }
            Call::Resume => {
                (self.is_halted, self.next_pass) = (false, Some(draft.now));
                Ok(Ok(Answer::Done))
            }
        }
    }

    fn submit(
        &self,
        draft: &mut Draft,
        caller: Caller,
        request: SubmitRequest,
    ) -> Result<Result<Answer, Fault>, ApplyError> {
        let SubmitRequest { submission, script, environment } = request;
        let past = match self.look_up(draft, &submission) {
            Ok(Lookup::Known(job)) => return Ok(Ok(Answer::Submitted(Ok(job)))),
            _ if self.is_halted => {
                return Ok(Err(Fault::Unavailable("the cluster is stopping".into())));
            }
            Ok(Lookup::Past(past)) => past,
            Err(error) => return Ok(Err(Fault::Storage(error.to_string()))),
        };
        let submitted = match admit::submit(&draft.state, draft.now, caller, submission, &past) {
            Ok(submitted) => submitted,
            Err(refusal) => return Ok(Ok(Answer::Submitted(Err(refusal)))),
        };
        let job = submitted.job;
        draft.keys.extend(submitted.key.map(|key| ((submitted.spec.owner.uid, key), job)));
        if let Some(program) = &submitted.spec.program {
            draft
                .batch
                .blobs
                .extend([(program.script, script), (program.environment, environment)]);
        }
        draft.record(vec![Fact::Submitted(submitted)])?;
        Ok(Ok(Answer::Submitted(Ok(job))))
    }

    fn look_up(&self, draft: &Draft, submission: &Submission) -> Result<Lookup, StoreError> {
        if let Some(key) = submission.key {
            let owner = submission.spec.owner.uid;
            let drafted = draft.keys.get(&(owner, key)).copied();
            if let Some(job) = drafted.or(self.store.job_for_key(owner, key)?) {
                return Ok(Lookup::Known(job));
            }
        }
        let targets = admit::past_targets(&draft.state, submission);
        if targets.is_empty() {
            return Ok(Lookup::Past(Vec::new()));
        }
        let filter = JobFilter {
            jobs: targets.iter().map(|id| (*id).into()).collect(),
            ..JobFilter::default()
        };
        let query = JobQuery { filter, ended_since: Some(Time::MIN), submitted_until: None };
        let mut past = self.store.finished(&query)?;
        let is_target =
            |job: &&JobView| targets.contains(&job.id) || targets.contains(&job.origin());
        past.extend(draft.batch.finished.iter().filter(is_target).cloned());
        Ok(Lookup::Past(past))
    }
}
