//! The state that a fork begins in. A twist reaches what was there already: the limit of a job that
//! runs, a node that is down, a reservation that was made.

use std::sync::Arc;

use duly_core::{
    ApplyError, Header, Job, JobId, Limit, Order, Slot, Span, State, Submitted, admit,
};

use super::twist::Wish;
use super::{Tape, Twist, Undo};

pub(super) fn twisted(tape: &Tape, twist: &Twist) -> Result<State, ApplyError> {
    let state = &tape.start;
    let (recorded, mut header) = (state.header(), state.header());
    alter_header(&mut header, twist);
    let mut is_altered = header != recorded;
    let keeps_slots = Arc::ptr_eq(&header.policy, &recorded.policy);
    let mut jobs: Vec<(Job, Option<Slot>)> = Vec::with_capacity(state.job_count());
    for (old, slot) in state.jobs_from(JobId::MIN) {
        let job = altered(old, &header, tape, twist);
        let is_same = job == *old;
        let has_same_claim = is_same || {
            let but_for_its_limit =
                duly_core::Request { limit: old.request.limit, ..(*job.request).clone() };
            but_for_its_limit == *old.request
                && (&job.spec, &job.promise) == (&old.spec, &old.promise)
        };
        is_altered |= !is_same;
        let keeps_slot = has_same_claim && (keeps_slots || job.promise.is_some());
        jobs.push((job, slot.filter(|_| keeps_slot).cloned()));
    }
    if !is_altered {
        return Ok(state.clone());
    }
    header.plan_is_loose = true;
    let arrays = || state.arrays_from(JobId::MIN).cloned().collect();
    // A job may have lost its right to a slot, as when its reservation is undone.
    State::restore(header.clone(), arrays(), jobs.clone()).or_else(|_| {
        State::restore(header, arrays(), jobs.into_iter().map(|(job, _)| (job, None)).collect())
    })
}

fn alter_header(header: &mut Header, twist: &Twist) {
    let edits = twist.edits(&header.registry, &header.cluster);
    if !edits.is_empty() {
        header.registry = Arc::new(header.registry.edited(&edits));
    }
    header.cluster = twist.cluster(&header.cluster);
    header.policy = twist.policy(&header.policy);
    for undo in twist.undone.iter().flatten() {
        if let Undo::Reservation(name, before) = undo {
            header.reservations.retain(|it| it.name != *name);
            header.reservations.extend(before.clone());
        }
    }
    header.reservations.retain(|it| twist.keeps_reservation(&it.name));
    let reservations = &header.reservations;
    header.awaited_reservations.retain(|name| reservations.iter().any(|it| it.name == *name));
    if twist.has_no_faults {
        header.ready_nodes.fill(true);
        header.away_nodes.clear();
        header.closures.clear();
    }
}

fn altered(old: &Job, header: &Header, tape: &Tape, twist: &Twist) -> Job {
    let (mut job, origin) = (old.clone(), old.origin());
    for undo in twist.undone.iter().flatten() {
        match undo {
            Undo::Limit(id, limit) if *id == job.id => {
                Arc::make_mut(&mut job.request).set_limit(*limit);
            }
            Undo::Suspension(id) if *id == job.id => {
                job.run
                    .iter_mut()
                    .flat_map(|run| &mut run.suspension)
                    .for_each(|it| it.is_held = false);
            }
            _ => {}
        }
    }
    let Job { spec, request, dependency, tasks, run, .. } = &mut job;
    let indexes = tasks.as_ref().map(|tasks| &tasks.indexes);
    let wish = Wish { origin, indexes, spec, request, dependency, is_running: run.is_some() };
    twist.alter(wish, tape, &tape.start, tape.begins);
    job.promise.take_if(|_| !twist.keeps_promise_of(origin));

    let margins = header.cluster.settings.margins;
    let (limit, was) = (job.request.time_limit(), old.request.time_limit());
    match (job.run.as_deref_mut(), limit) {
        _ if (limit, margins) == (was, tape.start.cluster().settings.margins) => {}
        (Some(run), Limit::Finite(limit)) if run.stop.is_none() => {
            let due = run.started + run.suspended_for + limit + margins.total();
            run.release_by = due.max(tape.begins + Span(1));
        }
        (None, _) if header.policy.over(&job.request.partitions).order == Order::ShortestLimit => {
            job.priority = priority(&job, tape)
        }
        _ => {}
    }
    job
}

fn priority(job: &Job, tape: &Tape) -> u32 {
    let submitted = Submitted {
        job: job.id,
        key: None,
        spec: Arc::clone(&job.spec),
        request: Arc::clone(&job.request),
        omitted: Default::default(),
        held: false,
        priority: job.priority,
        array: None,
        dependency: None,
    };
    admit::again(&tape.start, tape.begins, submitted, &[]).priority
}
