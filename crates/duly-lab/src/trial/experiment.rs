//! A comparison or a search, as it is asked for. It is answered beside the workload.

use duly_core::{Policy, Span};
use serde::{Deserialize, Serialize};

use super::{By, Comparison, KeepGoing, MOST_JOBS, Search, Tuning, WhatIf, Workload, play_all};
use crate::{Chronicle, InquiryError, SimError, Stamp};

const MOST_POLICIES: usize = 16;
/// A controller has other work to do, and its memory is the scheduler's.
const MOST_JOBS_LIVE: usize = 250_000;
const LIVE_PERIOD: Span = Span::days(30);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub since: Option<Stamp>,
    pub until: Option<Stamp>,
    pub what_if: WhatIf,
    pub question: Question,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    Compare { policies: Vec<Candidate>, by: Vec<By> },
    Tune { policy: Candidate, search: Search },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Candidate {
    /// The workload's own.
    Current,
    Text(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Comparison(Box<Comparison>),
    Tuning(Box<Tuning>),
}

impl Candidate {
    fn policy(&self, workload: &Workload) -> Result<Policy, InquiryError> {
        match self {
            Self::Current => Ok(workload.policy.clone()),
            Self::Text(text) => Policy::parse(text).map_err(|it| InquiryError::Invalid(it.message)),
        }
    }
}

impl From<SimError> for InquiryError {
    fn from(error: SimError) -> Self {
        match error {
            SimError::Store(error) => Self::Store(error),
            error => Self::Invalid(error.to_string()),
        }
    }
}

impl Experiment {
    /// For a controller, on its own history.
    pub(crate) fn answer(&self, chronicle: &dyn Chronicle) -> Result<Answer, InquiryError> {
        let last = self.until.map_or(chronicle.state().now(), |until| until.0);
        let since = self.since.map_or(last - LIVE_PERIOD, |since| since.0);
        let until = self.until.map(|until| until.0);
        let workload = Workload::of_history_within(chronicle, Some(since), until, MOST_JOBS_LIVE)?;
        self.within(workload, MOST_JOBS_LIVE, &|_| chronicle.is_wanted())
    }

    pub fn run(&self, workload: Workload, keep_going: KeepGoing) -> Result<Answer, InquiryError> {
        self.within(workload, MOST_JOBS, keep_going)
    }

    fn within(
        &self,
        mut workload: Workload,
        most_jobs: usize,
        keep_going: KeepGoing,
    ) -> Result<Answer, InquiryError> {
        let invalid = |cause: &str| Err(InquiryError::Invalid(cause.to_owned()));
        self.until.inspect(|until| workload.end_at(until.0));
        workload.counts_from = self.since.map_or(workload.begins, |it| it.0.max(workload.begins));
        if !workload.jobs.iter().any(|job| job.is_carried || job.at >= workload.counts_from) {
            return invalid("no job was submitted in that period, so there is nothing to play");
        }
        workload.add_slurms_accounts();
        self.what_if.apply(&mut workload, most_jobs).map_err(InquiryError::Invalid)?;
        let seed = self.what_if.seed;
        match &self.question {
            Question::Compare { policies, .. }
                if !(1..=MOST_POLICIES).contains(&policies.len()) =>
            {
                invalid(&format!("from 1 to {MOST_POLICIES} policies can be compared at once"))
            }
            Question::Compare { policies, by } => {
                let policies = policies.iter().map(|it| it.policy(&workload));
                let policies = policies.collect::<Result<Vec<_>, _>>()?;
                let notes = policies.iter().filter_map(|policy| workload.caveat(policy));
                let notes: Vec<_> = notes.collect();
                workload.notes.extend(notes);
                let results = play_all(&workload, &policies, keep_going)?;
                let comparison = Comparison::of(&workload, &policies, &results, by, seed);
                Ok(Answer::Comparison(Box::new(comparison)))
            }
            Question::Tune { policy, search } => {
                let policy = policy.policy(&workload)?;
                Ok(Answer::Tuning(Box::new(search.run(workload, policy, seed, keep_going)?)))
            }
        }
    }
}
