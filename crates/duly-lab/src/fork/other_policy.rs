//! Playing a tape under a policy that the record did not have.

use std::sync::Arc;

use duly_core::{Amended, Basis, Ending, Fact, JobView, Outcome, Policy, Submitted, Time, admit};

use super::{Fork, Halt, Service, Tape, Twist, Work};

impl Fork<'_> {
    /// The policy holds from the tape's start until `until`, whatever the record says. It is
    /// activated even if it is in force, since that drops slots and ranks, and two policies must
    /// start level.
    pub fn service_under(
        tape: &Tape,
        policy: &Arc<Policy>,
        until: Time,
        work: &Work,
    ) -> Result<Service, Halt> {
        let twist = Twist { has_own_policy: true, ..Twist::default() };
        let mut fork = Fork::new(tape, &twist, work)?;
        fork.service = Some(Box::new(Service::from(&fork.state, fork.now)));
        fork.apply(&Fact::PolicyActivated(Arc::clone(policy)))?;
        fork.play_until(until, work)?;
        let service = fork.service.take().unwrap_or_default();
        Ok(service.close(&fork.state, until, &fork.recorded_ids))
    }

    /// One that is refused ends at once as if it had succeeded, which releases its dependents.
    pub(super) fn submit_under_own_policy(
        &mut self,
        mut submitted: Submitted,
        past: &[JobView],
    ) -> Result<(), Halt> {
        let is_refused = admit::treat_again(&self.state, self.now, &mut submitted).is_err();
        let (recorded, submitted) =
            (submitted.job, admit::again(&self.state, self.now, submitted, past));
        let job = submitted.job;
        self.note_own_id(recorded, job);
        self.apply(&Fact::Submitted(submitted))?;
        if !is_refused {
            let facts = admit::promise_unasked(&self.state, self.now, job);
            return facts.iter().try_for_each(|fact| self.apply(fact));
        }
        let mut service = self.service.take();
        service.iter_mut().for_each(|it| _ = it.refused.insert(recorded));
        self.apply(&Fact::Ended { job, ending: Ending::bare(self.now, Outcome::Completed) })?;
        self.service = service;
        Ok(())
    }

    /// The recorded treatment and priority are another policy's.
    pub(super) fn treat_amendment(&self, amended: &mut Amended) {
        let Some(job) = self.state.job(amended.job) else { return };
        if job.run.is_some() {
            return Arc::make_mut(&mut amended.spec).treatment.clone_from(&job.spec.treatment);
        }
        let mut submitted = Submitted {
            job: job.id,
            key: None,
            spec: Arc::clone(&amended.spec),
            request: Arc::clone(&amended.request),
            omitted: Default::default(),
            held: false,
            priority: amended.priority,
            array: None,
            dependency: None,
        };
        // The job is there already, so nothing is gained by refusing it.
        _ = admit::treat_again(&self.state, self.now, &mut submitted);
        let Submitted { spec, priority, .. } = admit::again(&self.state, self.now, submitted, &[]);
        (amended.spec, amended.priority) = (spec, priority);
    }
}

/// Whether the fact follows from the recorded policy's plan or rules.
pub(super) fn is_policys_doing(fact: &Fact) -> bool {
    match fact {
        Fact::Promised { promise, .. } => promise.basis != Basis::Asked,
        Fact::PromiseRisk { .. } | Fact::SlotHeld { .. } | Fact::SlotDropped { .. } => true,
        _ => false,
    }
}
