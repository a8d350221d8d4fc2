//! Heterogeneous jobs: each component is a record of its own, and they go and stay together.

use std::collections::BTreeSet;

use super::{Record, Standing, State, Waiting};
use crate::{Fact, Job, JobId, MAX_COMPONENTS, Part};

impl State {
    pub(crate) fn is_part(&self, id: JobId) -> bool {
        !self.parts.is_empty() && self.parts.contains(&id)
    }

    /// The components of its heterogeneous job that wait or run, itself among them, in order.
    pub fn components(&self, job: &Job) -> impl Iterator<Item = &Job> {
        let members = job.spec.part.map(|part| part.members(job.id));
        members.into_iter().flatten().filter_map(|id| self.job(id))
    }

    /// The leader itself may have ended.
    pub(crate) fn followers_of(&self, leader: JobId) -> impl Iterator<Item = &Job> {
        let near = leader..=JobId(leader.0.saturating_add(MAX_COMPONENTS.into()));
        let follows = move |job: &&Job| {
            job.id != leader && job.spec.part.is_some_and(|part| part.leader(job.id) == leader)
        };
        self.parts.range(near).filter_map(|id| self.job(*id)).filter(follows)
    }

    /// For a component that could start: another that cannot.
    pub(crate) fn holding_back(&self, job: &Job) -> Option<(&Record, &Waiting)> {
        let kept_back = |id| {
            let record = &**self.jobs.get(&id)?;
            Some((record, record.waiting.as_ref().filter(|it| it.standing != Standing::Queued)?))
        };
        let mut members = job.spec.part?.members(job.id);
        kept_back(job.id).or_else(|| members.find_map(kept_back))
    }

    /// To follow a component's coming, going or requeue.
    pub(super) fn review_components(&mut self, id: JobId, part: Option<Part>) {
        let Some(part) = part else { return };
        match self.jobs.contains_key(&id) {
            true => self.parts.insert(id),
            false => self.parts.remove(&id),
        };
        part.members(id).for_each(|member| self.note_if_orphaned(member));
    }

    pub(super) fn note_if_orphaned(&mut self, id: JobId) {
        let is_orphan = self.job(id).is_some_and(|job| match (job.spec.part, &job.run) {
            (None, _) => false,
            (Some(part), Some(_)) => self.job(part.leader(id)).is_none(),
            (Some(part), None) => self.components(job).count() < part.count.into(),
        });
        match is_orphan {
            true => self.orphans.insert(id),
            false => self.orphans.remove(&id),
        };
    }

    /// A heterogeneous job can run again only while it has all of its components.
    pub(crate) fn may_requeue(&self, job: &Job) -> bool {
        let stays = |it: &&Job| it.run.as_ref().is_none_or(|run| run.cancelled_by.is_none());
        let is_whole =
            |part: Part| self.components(job).filter(stays).count() == usize::from(part.count);
        job.spec.is_requeueable() && job.spec.part.is_none_or(is_whole)
    }

    /// What stops one component stops them all.
    pub(crate) fn spread_stops(&self, facts: &mut Vec<Fact>) {
        if self.parts.is_empty() {
            return;
        }
        for fact in facts.iter_mut() {
            if let Fact::StopRequested { job, stop, .. } = fact {
                stop.requeue &= self.job(*job).is_some_and(|job| self.may_requeue(job));
            }
        }
        let stop = |fact: &Fact| match *fact {
            Fact::StopRequested { job, stop, release_by } => Some((job, stop, release_by)),
            _ => None,
        };
        let stops: Vec<_> = facts.iter().filter_map(stop).collect();
        let mut told: BTreeSet<_> = stops.iter().map(|(job, ..)| *job).collect();
        for (id, stop, release_by) in stops {
            for other in self.job(id).into_iter().flat_map(|job| self.components(job)) {
                let run = other.run.as_ref().filter(|run| !run.is_leaving());
                if let Some(run) = run.filter(|_| told.insert(other.id)) {
                    // Slots may count on it being gone by its limit.
                    let is_sooner = run.suspension.is_none() && run.release_by > stop.at;
                    let release_by =
                        if is_sooner { release_by.min(run.release_by) } else { release_by };
                    facts.push(Fact::StopRequested { job: other.id, stop, release_by });
                }
            }
        }
    }
}
