//! Opening the books in the middle of a journal, whose beginning was pruned. Here alone the
//! verifier takes the core's word.

use std::sync::Arc;

use duly_core::{JobId, Span, State, StopCause, Target, Verdict};

use super::jobs::{Job, Run};
use super::shards::Seat;
use super::{Books, Broken};

impl Books {
    pub(super) fn take_over(&mut self, state: &State) -> Result<(), Broken> {
        let header = state.header();
        (self.now, self.last_job) = (header.now, header.next_job.0.checked_sub(1).map(JobId));
        (self.site.policy, self.site.registry) = (header.policy, (*header.registry).clone());
        self.site.edit_registry(&[]);
        self.configure(&header.cluster);
        header.reservations.iter().for_each(|it| self.site.reserve(it));
        for (node, is_ready) in self.site.nodes.iter_mut().zip(header.ready_nodes) {
            (node.is_ready, node.closed_for) = (is_ready, None);
        }
        for (node, closure) in header.closures {
            self.node(node)?.closed_for = Some(closure.reason);
        }
        header.charges.into_iter().for_each(|charge| self.tabs.adopt(charge));
        state.arrays_from(JobId::MIN).for_each(|array| self.kin.adopt(array));
        for (job, slot) in state.jobs_from(JobId::MIN) {
            let taken = self.job_from(job)?;
            self.kin.wait(&taken, false);
            job.run.iter().for_each(|run| self.kin.start(&taken, run.started));
            self.insert(taken);
            if let Some(promise) = &job.promise {
                self.promises.adopt(job.id, promise, job.run.is_some());
            }
            match slot {
                Some(slot) if job.promise.is_some() => self.carry_slot(job.id, slot),
                Some(slot) => self.hold_slot(job.id, slot)?,
                None => {}
            }
        }
        for (job, berth) in header.berths {
            self.hold_berth(job, &berth.slot, berth.until, berth.makes_way_for.is_some())?;
        }
        self.moves = header.moves;
        self.has_gauged = header.learned.likes.0.values().any(|like| !like.flows.is_empty());
        self.jobs.values().for_each(|job| self.kin.await_targets(job, &self.jobs));
        Ok(())
    }

    fn job_from(&self, job: &duly_core::Job) -> Result<Job, Broken> {
        let run = job.run.as_ref().map(|run| {
            let moving = run.stop.filter(|it| matches!(it.cause, StopCause::Moved { .. }));
            Ok(Run {
                started: run.started,
                release_by: run.release_by,
                allocation: run.allocation.clone(),
                claims: self.claims(job.id, &run.allocation)?,
                seats: Seat::all_of(&self.site.cluster, &run.allocation),
                suspension: run.suspension,
                was_suspended: run.suspended_for > Span::ZERO,
                is_leaving: run.cancelled_by.is_some() || run.stop.is_some(),
                suspended_for: run.suspended_for,
                told_to_move: moving.map(|it| it.at - (run.started + run.suspended_for)),
            })
        });
        let mut dependency = job.dependency.clone().filter(|_| job.run.is_none());
        for term in dependency.iter_mut().flat_map(|it| &mut it.terms) {
            // A term that is settled no longer follows its target.
            if matches!(term.verdict, Verdict::Met(_) | Verdict::Failed) {
                term.target = Target::Job(JobId::MAX);
            }
        }
        Ok(Job {
            id: job.id,
            origin: job.tasks.as_ref().map_or(job.id, |tasks| tasks.array),
            spec: Arc::clone(&job.spec),
            request: Arc::clone(&job.request),
            priority: job.priority,
            is_held: job.hold.is_some(),
            minds_switches: true,
            attempts: job.run.as_ref().map_or(job.restarts, |run| run.attempt),
            tasks: job.tasks.as_ref().map(|tasks| tasks.indexes.clone()),
            dependency,
            run: run.transpose()?,
        })
    }
}
