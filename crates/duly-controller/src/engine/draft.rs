//! One step's facts, applied at once to a copy of the state and not yet on disk.

use std::collections::BTreeMap;

use duly_core::{
    ApplyError, Entry, Fact, Job, JobId, Source, State, SubmissionKey, Time, Uid, decide,
};
use duly_store::Batch;

pub(super) struct Draft {
    pub now: Time,
    pub state: State,
    pub batch: Batch,
    /// The store knows only the keys of earlier steps.
    pub keys: BTreeMap<(Uid, SubmissionKey), JobId>,
    pub has_passed: bool,
}

impl Draft {
    pub fn new(state: &State, clock: Time) -> Self {
        // The machine's clock can be set back. The cluster's never is.
        let now = clock.max(state.now());
        Self {
            now,
            state: state.clone(),
            batch: Batch::default(),
            keys: BTreeMap::new(),
            has_passed: false,
        }
    }

    /// Records the facts of one input.
    pub fn record(&mut self, facts: Vec<Fact>) -> Result<(), ApplyError> {
        self.add(Source::Input, facts)
    }

    /// Returns when the next pass is due.
    pub fn pass(&mut self) -> Result<Option<Time>, ApplyError> {
        self.has_passed = true;
        let decision = decide(&self.state, self.now);
        self.add(Source::Pass { policy_version: self.state.policy_version() }, decision.facts)?;
        Ok(decision.next)
    }

    fn add(&mut self, source: Source, facts: Vec<Fact>) -> Result<(), ApplyError> {
        for fact in &facts {
            self.batch.finished.extend(self.state.apply(self.now, fact)?);
        }
        if !facts.is_empty() {
            self.batch.entries.push(Entry { at: self.now, source, facts });
        }
        Ok(())
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.batch.entries.iter().flat_map(|entry| &entry.facts)
    }

    /// Whether it has anything that `decide` reads.
    pub fn has_news(&self) -> bool {
        self.facts().any(|fact| {
            if let Fact::Noticed(anomaly) = fact {
                return anomaly.bears_on_placement();
            }
            !matches!(
                fact,
                Fact::Forecasted(_) | Fact::Audited(_) | Fact::Acted(_) | Fact::Launched { .. }
            )
        })
    }

    /// The jobs whose promises it has put at risk, and left so.
    pub fn put_at_risk(&self) -> impl Iterator<Item = &Job> {
        let jobs = self.facts().filter_map(|fact| match fact {
            Fact::PromiseRisk { job, is_at_risk: true } => self.state.job(*job),
            _ => None,
        });
        jobs.filter(|job| job.promise.as_ref().is_some_and(|promise| promise.is_at_risk))
    }

    pub fn fact_count(&self) -> u64 {
        self.batch.entries.iter().map(|entry| entry.facts.len() as u64).sum()
    }
}
