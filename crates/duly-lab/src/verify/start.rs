//! The rules for starting a job.

use duly_core::{Allocation, Limit, NodeId, PartitionState, StartReason, Started, Time};

use super::jobs::{Job, Run};
use super::shards::Seat;
use super::{Books, Broken, Rule, cost, request, wants};

impl Books {
    pub(super) fn start(&mut self, started: &Started) -> Result<(), Broken> {
        let Started { job: id, attempt, allocation, release_by, .. } = started;
        let job = self.waiting(*id)?;
        let claims = self.claims(*id, allocation)?;
        let is_moved = started.reason == StartReason::Moved;
        let planned_as = self.pass.split.filter(|it| it.1 == *id).map_or(*id, |it| it.0);
        let due = self.queue.slots.get(&planned_as).filter(|it| it.start <= self.now);
        // A promise outweighs prices and rules for bandwidth that came after it.
        let has_old_terms = due.is_some_and(|it| it.is_carried);
        let on_new_terms =
            |verdict: Result<(), String>| if has_old_terms { Ok(()) } else { verdict };
        let times = (due.map_or(self.now, |it| it.start), self.now);
        let broken: Vec<_> = [
            (Rule::Order, check_attempt(job, *attempt)),
            (Rule::Zone, self.site.check_zones(&job.request, allocation)),
            (Rule::Request, request::check(&self.site, job, allocation)),
            (
                Rule::Request,
                on_new_terms(wants::check_bandwidth(&self.site, &job.request, allocation)),
            ),
            (Rule::Cost, on_new_terms(cost::check(&self.site, job, allocation, times))),
            (Rule::Slice, self.check_time_left(job, started)),
            (Rule::Move, if is_moved { self.check_in_berth(*id, allocation) } else { Ok(()) }),
            (Rule::Request, self.check_time_given(job, *release_by)),
            (Rule::Eligible, self.check_eligible(job)),
            (Rule::InService, self.check_in_service(allocation)),
            (Rule::Reservation, self.check_reservations(job, allocation)),
            (Rule::Limit, self.tally.check(&self.site, job, allocation)),
        ]
        .into_iter()
        .filter_map(|(rule, verdict)| {
            Some((rule, format!("job {id} starts, but {}", verdict.err()?)))
        })
        .collect();
        let (origin, is_task) = (job.origin, job.tasks.is_some());
        let turn = self.turn_of(job, allocation.partition).filter(|_| !is_moved);
        self.broken.extend(broken);
        self.pass.turns.extend(turn);

        // A slice comes after the slots have been given out.
        let is_slice = self.pass.sliced.last() == Some(id);
        if !is_slice {
            self.drop_berth(*id);
        }
        self.note_old_slot(*id);
        let planned_in = self.queue.drop_slot(&mut self.stock, *id);
        self.pass.vacated.extend(planned_in.filter(|it| is_slice || *it != allocation.partition));
        self.keep_promise(*id, origin, is_task);
        self.pass.started.push(*id);
        self.pass.components.extend(self.jobs[id].spec.part.map(|_| *id));
        self.pass.partitions.insert(allocation.partition);
        let run = Run {
            started: self.now,
            release_by: *release_by,
            allocation: allocation.clone(),
            claims,
            seats: Seat::all_of(&self.site.cluster, allocation),
            suspension: None,
            was_suspended: false,
            is_leaving: false,
            suspended_for: Default::default(),
            told_to_move: None,
        };
        self.alter(*id, |job| {
            (job.run, job.attempts, job.dependency) = (Some(run), *attempt, None);
        })?;
        let job = &self.jobs[id];
        self.kin.start(job, self.now);
        for sibling in self.kin.throttled(job).into_iter().flatten() {
            self.pass.vacated.extend(self.queue.drop_slot(&mut self.stock, *sibling));
        }
        Ok(())
    }

    /// Backfill is judged by release times, so they must be honest.
    fn check_time_given(&self, job: &Job, release_by: Time) -> Result<(), String> {
        match job.request.time_limit() {
            Limit::Finite(limit) if release_by < self.now + limit => {
                Err("its resources are expected back before its limit".to_owned())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_eligible(&self, job: &Job) -> Result<(), String> {
        let cause = if job.is_held {
            "it is held"
        } else if job.spec.begin.is_some_and(|begin| begin > self.now) {
            "its begin time has not come"
        } else if self.kin.throttled(job).is_some() {
            "its array has as many tasks running as its throttle allows"
        } else if !self.kin.is_free(job, self.now) {
            "its dependency does not hold"
        } else {
            return Ok(());
        };
        Err(cause.to_owned())
    }

    fn check_in_service(&self, allocation: &Allocation) -> Result<(), String> {
        let partition = self.site.partition(allocation.partition);
        if matches!(partition.state, PartitionState::Down | PartitionState::Inactive) {
            return Err(format!("partition {} is down", partition.name));
        }
        allocation.shares.iter().map(|share| share.node.index()).try_for_each(|node| {
            let (name, state) = (&self.site.cluster.nodes[node].name, &self.site.nodes[node]);
            match (state.is_ready, state.closed_for.is_some()) {
                (_, true) => Err(format!("node {name} is closed")),
                (false, _) => Err(format!("node {name} is lost")),
                _ => Ok(()),
            }
        })
    }

    fn check_reservations(&self, job: &Job, allocation: &Allocation) -> Result<(), String> {
        let nodes = || allocation.shares.iter().map(|share| share.node);
        let has = |nodes: &[NodeId], node| nodes.binary_search(&node).is_ok();
        let mut overlaps = false;
        if let Some(name) = &job.request.reservation {
            let own = self.site.reservations.get(name).filter(|own| {
                let occurrence = own.reservation.occurrence_after(self.now);
                occurrence.is_some_and(|(start, _)| start <= self.now)
                    && nodes().all(|node| has(&own.nodes, node))
            });
            let own =
                &own.ok_or_else(|| format!("it is outside its reservation {name}"))?.reservation;
            overlaps = own.may_overlap || own.is_maintenance;
        }
        let end = match job.request.time_limit() {
            Limit::Finite(limit) => self.now + limit,
            Limit::Unlimited => Time::MAX,
        };
        for (name, other) in &self.site.reservations {
            let reservation = &other.reservation;
            let is_excused = job.request.reservation.as_ref().is_some_and(|own| {
                own == name
                    || (!reservation.is_maintenance && (overlaps || reservation.may_overlap))
            });
            let is_met =
                reservation.occurrence_after(self.now).is_some_and(|(start, _)| start < end);
            if is_met && !is_excused && nodes().any(|node| has(&other.nodes, node)) {
                return Err(format!("it runs across reservation {name}"));
            }
        }
        Ok(())
    }
}

fn check_attempt(job: &Job, attempt: u32) -> Result<(), String> {
    if job.tasks.as_ref().is_some_and(|tasks| tasks.len() != 1) {
        Err("it stands for several tasks".to_owned())
    } else if attempt.checked_sub(1) != Some(job.attempts) {
        Err(format!("attempt {attempt} does not follow the {} that it has had", job.attempts))
    } else {
        Ok(())
    }
}
