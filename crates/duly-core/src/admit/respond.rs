//! Admitting what a survey of the telemetry has seen, and doing about it what the policy says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::enqueue::with;
use super::{guard, stop};
use crate::{
    Anomaly, Basis, Deed, Fact, Job, MAX_ANOMALIES, Name, PROBATION, Party, Quantity, Reaction,
    Run, Sampling, Span, State, StopCause, Time, Uid, Vigilance,
};

/// The most jobs that one survey has requeued or cancelled. The others wait for the next.
const MOST_STOPS: usize = 4;
/// The most jobs that one finding names.
const MOST_AFFECTED: usize = 100;
const MOST_NEIGHBOURS: usize = 8;
/// While a requeued straggler waits, its node is avoided for up to so many windows.
const WINDOWS_AFTER_REQUEUE: i64 = 6;
/// Evidence from within this part of a window is fresh enough to stop a job, whatever the interval.
const FRESH_PART_OF_WINDOW: i64 = 5;

/// `seen` is all that holds now, so an open finding that is not in it ends. `by` is the cluster's
/// owner. There are no facts unless something is new.
pub fn respond(state: &State, now: Time, by: Uid, seen: Vec<Anomaly>) -> Vec<Fact> {
    let rules = &state.policy().book.findings;
    let mut seen: BTreeMap<_, _> = (seen.into_iter())
        .filter(|it| rules.reaction(it.kind) != Reaction::Ignore)
        .filter(|it| it.job.is_none() || attempt_of(state, it).is_some())
        .map(|it| (it.key(), it))
        .collect();
    let mut responder = Responder {
        state: state.clone(),
        rules,
        now,
        by,
        avoided: BTreeSet::new(),
        stops: 0,
        facts: Vec::new(),
    };
    // Those that are avoided come first, so that a newcomer takes nobody's room.
    let (mut open, mut count) = (Vec::from_iter(state.anomalies()), 0);
    open.sort_by_key(|it| !it.is_avoided);
    for open in open {
        count += usize::from(responder.follow(open, seen.remove(&open.key())));
    }
    for sighting in seen.into_values().take(MAX_ANOMALIES.saturating_sub(count)) {
        let mut new = Anomaly { found: now, ..sighting };
        new.affected.truncate(MOST_AFFECTED);
        new.neighbours.truncate(MOST_NEIGHBOURS);
        responder.react(&mut new);
        responder.facts.push(Fact::Noticed(Arc::new(new)));
    }
    responder.facts
}

/// The attempt that the finding is about, while that runs undisturbed.
fn attempt_of<'a>(state: &'a State, anomaly: &Anomaly) -> Option<(&'a Job, &'a Run)> {
    let party = anomaly.job.as_ref()?;
    let job = state.job(party.job)?;
    let run = job.run.as_deref()?;
    (run.attempt == party.attempt && !run.is_leaving() && run.suspension.is_none())
        .then_some((job, run))
}

/// Whoever was named once stays so, and thus learns of the finding's end.
fn joined(old: &[Party], new: &[Party], most: usize) -> Vec<Party> {
    let is_new = |it: &&Party| old.iter().all(|old| (old.job, old.attempt) != (it.job, it.attempt));
    old.iter().chain(new.iter().filter(is_new)).take(most).cloned().collect()
}

struct Responder<'a> {
    /// With the stops so far.
    state: State,
    rules: &'a Vigilance,
    now: Time,
    by: Uid,
    avoided: BTreeSet<Name>,
    stops: usize,
    facts: Vec<Fact>,
}

impl Responder<'_> {
    /// Returns whether it stays open.
    fn follow(&mut self, open: &Anomaly, sighting: Option<Anomaly>) -> bool {
        let Some(sighting) = sighting else {
            if self.awaits_new_start(open) {
                self.avoided.extend(open.nodes.iter().cloned());
                return true;
            }
            let ended = Anomaly { ended: Some(self.now), is_avoided: false, ..open.clone() };
            self.facts.push(Fact::Noticed(Arc::new(ended)));
            return false;
        };
        let Anomaly { since, found, reclaim_at, .. } = *open;
        let affected = joined(&open.affected, &sighting.affected, MOST_AFFECTED);
        let neighbours = joined(&open.neighbours, &sighting.neighbours, MOST_NEIGHBOURS);
        let responses = open.responses.clone();
        let mut fresh =
            Anomaly { since, found, reclaim_at, responses, affected, neighbours, ..sighting };
        self.react(&mut fresh);
        let has_spread = fresh.nodes != open.nodes
            || fresh.parties().count() > open.parties().count()
            || fresh.figure(Quantity::IdleGpus) != open.figure(Quantity::IdleGpus);
        if (&fresh.responses, fresh.is_avoided) != (&open.responses, open.is_avoided)
            || fresh.reclaim_at != open.reclaim_at
            || (has_spread && self.now >= open.measured + self.rules.window())
        {
            self.facts.push(Fact::Noticed(Arc::new(fresh)));
        }
        true
    }

    /// Otherwise a straggler would go straight back to the node that it has left.
    fn awaits_new_start(&self, open: &Anomaly) -> bool {
        let longest = Span(self.rules.window().0 * WINDOWS_AFTER_REQUEUE);
        let is_due = |party: &Party| {
            let job = self.state.job(party.job);
            job.is_some_and(|it| it.run.as_ref().is_none_or(|run| run.attempt == party.attempt))
        };
        open.is_avoided
            && open.time_of(Deed::Requeued).is_some_and(|at| self.now < at + longest)
            && open.job.as_ref().is_some_and(is_due)
    }

    fn react(&mut self, anomaly: &mut Anomaly) {
        // A warning lapses unless it is upheld, so the time that it names is never long past.
        let due = anomaly.reclaim_at.take();
        match self.rules.reaction(anomaly.kind) {
            Reaction::Ignore | Reaction::Tell => {}
            Reaction::Avoid => self.avoid(anomaly),
            Reaction::Requeue => {
                let deed = self.requeue(anomaly);
                deed.into_iter().for_each(|deed| self.note(anomaly, deed));
                if deed == Some(Deed::Requeued) {
                    self.avoid(anomaly);
                }
            }
            Reaction::Reclaim => {
                let Some(deed) = self.reclaim(anomaly, due) else { return };
                // The last response says how things stand.
                if deed == Deed::Warned || anomaly.responses.last().is_some_and(|it| it.1 != deed) {
                    anomaly.responses.retain(|it| it.1 != deed);
                }
                self.note(anomaly, deed);
            }
        }
    }

    fn note(&self, anomaly: &mut Anomaly, deed: Deed) {
        if anomaly.time_of(deed).is_none() {
            anomaly.responses.push((self.now, deed));
        }
    }

    fn avoid(&mut self, anomaly: &mut Anomaly) {
        let more = anomaly.nodes.iter().filter(|it| !self.avoided.contains(*it)).count();
        let most = self.rules.most_avoided(self.state.cluster().nodes.len());
        anomaly.is_avoided = self.avoided.len() + more <= most;
        if anomaly.is_avoided {
            self.avoided.extend(anomaly.nodes.iter().cloned());
        }
        let deed = if anomaly.is_avoided { Deed::Avoided } else { Deed::TooManyAvoided };
        self.note(anomaly, deed);
    }

    fn requeue(&mut self, anomaly: &Anomaly) -> Option<Deed> {
        let state = &self.state;
        let (job, run) = attempt_of(state, anomaly)?;
        // A rank that the others wait for is the busier one, and may only have more to do.
        let is_slowed = [Quantity::CpuMilli, Quantity::GpuBusyPermille]
            .into_iter()
            .filter_map(|it| anomaly.figure(it))
            .any(|it| Some(it.value) < it.usual);
        let has_deadline = job.last_start().is_some()
            || job.promise.as_ref().is_some_and(|it| it.basis == Basis::Deadline);
        if !is_slowed {
            return Some(Deed::NotSlowed);
        } else if job.restarts > 0 {
            return Some(Deed::RequeuedBefore);
        } else if !state.may_requeue(job) {
            return Some(Deed::NotRequeueable);
        } else if has_deadline || self.is_shielded(job, run) {
            return Some(Deed::Guaranteed);
        }
        let cause = StopCause::Asked { by: self.by };
        let mut facts = Vec::from_iter(stop(&state.site, job, cause, self.now));
        state.spread_stops(&mut facts);
        self.carry_out(anomaly, facts, Deed::Requeued)
    }

    fn reclaim(&mut self, anomaly: &mut Anomaly, due: Option<Time>) -> Option<Deed> {
        let (job, run) = attempt_of(&self.state, anomaly)?;
        let idle = anomaly.figure(Quantity::IdleGpus)?;
        if Some(idle.value) != idle.usual || job.spec.part.is_some() {
            return Some(Deed::PartlyBusy);
        } else if self.is_shielded(job, run) {
            return Some(Deed::Guaranteed);
        }
        anomaly.reclaim_at = due.or(Some(self.now + self.rules.reclaim_after.0));
        match due {
            None => Some(Deed::Warned),
            Some(due) if self.now < due => None,
            Some(_) => {
                let cancel = Fact::CancelRequested { job: job.id, by: self.by };
                let deed = self.carry_out(anomaly, vec![cancel], Deed::Reclaimed);
                anomaly.reclaim_at.take_if(|_| deed == Some(Deed::Reclaimed));
                deed
            }
        }
    }

    /// What stops one component of a heterogeneous job stops them all, so each one's terms count.
    fn is_shielded(&self, job: &Job, run: &Run) -> bool {
        let state = &self.state;
        let shields = |job: &Job| {
            let partition = job.run.as_deref().unwrap_or(run).allocation.partition;
            let terms = state.site.preemptible(&job.spec, partition);
            job.request.reservation.is_some()
                || (job.promise.is_some() && self.now <= run.started + PROBATION)
                || terms.is_some_and(|it| run.run_time(self.now) < it.guaranteed_runtime)
                || self.leads_to_promise(job)
        };
        shields(job) || state.components(job).any(shields)
    }

    /// Whether a promised job depends on it, directly or through others.
    fn leads_to_promise(&self, job: &Job) -> bool {
        let state = &self.state;
        let (mut ahead, mut met) = (vec![job.id, job.origin()], BTreeSet::new());
        while let Some(target) = ahead.pop().filter(|_| !state.promised.is_empty()) {
            if !met.insert(target) {
                continue;
            }
            for id in state.dependents_of(target) {
                if state.is_promised(id) {
                    return true;
                }
                ahead.extend([id].into_iter().chain(state.job(id).map(Job::origin)));
            }
        }
        false
    }

    /// A finding outlasts a short silence of its node, in which the job may have gone back to work.
    fn is_fresh(&self, anomaly: &Anomaly) -> bool {
        let interval = self.state.cluster().settings.on_nodes.sampling.interval;
        let least = Span(self.rules.window().0 / FRESH_PART_OF_WINDOW);
        self.now <= anomaly.measured + interval.map_or(Span::ZERO, Sampling::freshness).max(least)
    }

    fn carry_out(&mut self, anomaly: &Anomaly, facts: Vec<Fact>, deed: Deed) -> Option<Deed> {
        if self.stops == MOST_STOPS || !self.is_fresh(anomaly) {
            return None;
        }
        if !guard::broken_by(&self.state, self.now, &facts).ok()?.is_empty() {
            return Some(Deed::Guaranteed);
        }
        self.state = with(&self.state, self.now, &facts).ok()?;
        self.stops += 1;
        self.facts.extend(facts);
        Some(deed)
    }
}
