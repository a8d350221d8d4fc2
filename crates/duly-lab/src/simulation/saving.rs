//! What saving and restoring take of an attempt. Plays, forks and workloads all go by this.

use duly_core::{Job, Limit, Outcome, PreemptMode, Request, Run, Span, State, StopCause, Time};

/// Without suspensions.
pub(crate) fn run_time(run: &Run, now: Time) -> Span {
    run.suspension.map_or(now, |it| it.since) - (run.started + run.suspended_for)
}

/// What an attempt first spends on reading back the checkpoint of a slice or a move.
pub(crate) fn restoring(state: &State, request: &Request) -> Span {
    match request.course().saves {
        0 => Span::ZERO,
        _ => state.policy().economy.slices.restore.0,
    }
}

/// From the signal until a job that heeds it has exited.
pub(crate) fn saving(state: &State, request: &Request) -> Span {
    let lead = request.checkpointing().map(|it| it.lead()).unwrap_or_default();
    state.policy().economy.slices.save.0.min(lead)
}

/// For an attempt that ends so at `now`: the run time up to which the next one has its work.
pub(crate) fn kept_until(job: &Job, run: &Run, outcome: Outcome, now: Time) -> Option<Span> {
    let signalled = job.request.save_after();
    match outcome {
        Outcome::Requeued(StopCause::SliceEnded) => signalled,
        Outcome::Requeued(StopCause::Moved { .. }) => run.stop.map(|it| run_time(run, it.at)),
        Outcome::Requeued(StopCause::Preempted { mode: PreemptMode::Checkpoint, .. }) => {
            let ran = run_time(run, now);
            Some(signalled.map_or(ran, |it| it.min(ran)))
        }
        _ => None,
    }
}

/// As the job's owner would state it now: with the time that slices and moves have used.
pub(crate) fn whole_limit(request: &Request) -> Limit {
    let left = request.uncut_limit();
    left.finite().map_or(left, |it| Limit::Finite(it + request.course().saved))
}

/// A request from the record, for a job that has been sliced or moved otherwise here, as `own` has.
pub(crate) fn carried_over(recorded: &Request, own: &Request) -> Request {
    let mut request = recorded.clone();
    let Some(terms) = own.checkpointing().copied() else { return request };
    request.change_wants(|wants| {
        let stated = wants.checkpointing.get_or_insert(terms);
        (stated.signal, stated.course) = (stated.signal.or(terms.signal), terms.course);
    });
    let whole = whole_limit(recorded);
    let left = whole.finite().map(|it| Span(it.0 - terms.course.saved.0).max(Span::seconds(1)));
    request.limit = own.limit;
    request.set_limit(left.map_or(whole, Limit::Finite));
    request
}
