//! The rules for taking resources from a running job.

use std::collections::BTreeSet;

use duly_core::{JobId, PreemptBy, PreemptMode, Span, Yielding};

use super::jobs::{Job, Run};
use super::site::Site;
use super::{Books, Broken, Rule};

/// What a rule says of preempting the job. One that is urgent can only be protected.
fn by_rule(job: &Job) -> Option<Yielding> {
    let terms = job.spec.fair_terms()?;
    terms.yielding.filter(|it| it.mode == PreemptMode::Off || !terms.is_urgent)
}

impl Site {
    pub fn preempts(&self) -> bool {
        self.has_had_urgency || self.cluster.settings.preemption.by.is_some()
    }

    pub fn may_preempt(&self, job: &Job, victim: &Job, run: &Run) -> bool {
        let (preemption, partition) =
            (&self.cluster.settings.preemption, self.partition(run.allocation.partition));
        let mode = self.qos_of(&victim.spec).and_then(|qos| qos.preempt_mode);
        let since = job.spec.fair_terms().and_then(|it| it.urgent_since);
        let is_urgent = job.spec.is_urgent() && since.is_none_or(|since| run.started > since);
        let tier = self.tier_of(&job.request);
        let (is_above, mode) = match preemption.by {
            None => (false, None),
            Some(PreemptBy::Tier) => (tier > partition.tier, partition.preempt_mode),
            Some(PreemptBy::Qos) => {
                let listed = self.qos_of(&job.spec).zip(victim.spec.qos.as_ref());
                let is_listed = listed.is_some_and(|(own, theirs)| own.preempts.contains(theirs));
                let is_level = tier == partition.tier && (is_urgent || !victim.spec.is_urgent());
                (is_listed && (tier > partition.tier || is_level), mode.or(partition.preempt_mode))
            }
        };
        match by_rule(victim) {
            Some(terms) => {
                (is_above || (is_urgent && tier >= partition.tier))
                    && terms.mode != PreemptMode::Off
            }
            None => is_above && mode.unwrap_or(preemption.mode) != PreemptMode::Off,
        }
    }

    pub fn guaranteed_runtime(&self, job: &Job) -> Span {
        let of_qos = self.qos_of(&job.spec).and_then(|qos| qos.guaranteed_runtime);
        let own = by_rule(job).and_then(|it| it.guaranteed_runtime).or(of_qos);
        own.unwrap_or(self.cluster.settings.preemption.guaranteed_runtime)
    }
}

impl Books {
    pub(super) fn check_preemption(&mut self, id: JobId, by: JobId) -> Result<(), Broken> {
        let (victim, run) = self.running(id)?;
        let (ran, guaranteed) = (run.ran_by(self.now), self.site.guaranteed_runtime(victim));
        let has_right =
            self.jobs.get(&by).is_some_and(|job| self.site.may_preempt(job, victim, run));
        if ran < guaranteed {
            let (ran, guaranteed) = (ran.as_seconds(), guaranteed.as_seconds());
            let message =
                format!("job {id} is preempted after {ran} s of a guaranteed {guaranteed} s");
            self.broken.push((Rule::GuaranteedRuntime, message));
        }
        if !has_right {
            let message = format!("job {id} is preempted by job {by}, which has no right to that");
            self.broken.push((Rule::PreemptionRight, message));
        }
        if !self.queue.slots.contains_key(&by) {
            self.pass.preemptions.push((id, by));
        }
        Ok(())
    }

    pub(super) fn check_preemptors_gain(&mut self) {
        if self.pass.preemptions.is_empty() {
            return;
        }
        // An array's task starts under an id of its own.
        let origin = |id: &JobId| self.jobs.get(id).map(|job| job.origin);
        let started: BTreeSet<_> = self.pass.started.iter().filter_map(origin).collect();
        for (victim, by) in self.pass.preemptions.drain(..) {
            let runs = origin(&by).is_some_and(|origin| started.contains(&origin));
            if !runs && !self.queue.slots.contains_key(&by) {
                let message = format!(
                    "job {victim} is preempted for job {by}, which neither starts nor has a slot"
                );
                self.broken.push((Rule::PreemptionPurpose, message));
            }
        }
    }
}
