//! Refreshing priorities, since age, decay and what is learned move them.
//!
//! Each step refreshes the head of the queue, and a cursor takes a part of the rest.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::predicted::{Ranker, is_material};
use crate::{Fact, JobId, Order, Span, State, Time};

const HEAD: usize = 500;
const BY_CURSOR: usize = 2000;
const BETWEEN_STEPS: Span = Span::seconds(5);
/// In a deep queue the steps come sooner, so that a sweep takes no longer than this.
const LONGEST_SWEEP: Span = Span::minutes(20);

/// In a queue of so many, each step is cut into so many, so that none holds up a refill.
const DEEP: (usize, usize) = (50_000, 4);

/// How many jobs a step's cursor takes, and how long it is to the next.
fn stride(state: &State) -> (usize, Span) {
    let steps = state.jobs.len().div_ceil(BY_CURSOR).max(1);
    let between = BETWEEN_STEPS.min(Span(LONGEST_SWEEP.0 / steps as i64));
    let parts = if state.jobs.len() > DEEP.0 { DEEP.1 } else { 1 };
    (BY_CURSOR / parts, Span(between.0 / parts as i64))
}

/// The step that is due now, or else when the next one will be.
pub(crate) fn sweep(state: &State, now: Time) -> Result<Fact, Option<Time>> {
    let (policy, ranking) = (&state.site.policy, &state.ranking);
    let is_predicted = policy.ranks_any_by(Order::Predicted);
    let is_weighed = policy.ranks_any_by(Order::Multifactor);
    if !(is_predicted || is_weighed) || (state.queue.is_empty() && state.slots.is_empty()) {
        return Err(None);
    }
    let (first, due) = match (ranking.swept, ranking.cursor) {
        (None, _) => (None, now),
        (_, Some((next, stepped))) => (Some(next), stepped + stride(state).1),
        (Some(swept), None) => {
            let period = policy.sides().map(|it| it.weights.period).min().unwrap_or_default();
            (None, swept + period.max(BETWEEN_STEPS))
        }
    };
    if due > now {
        // The predicted order needs no sweep until there is a pass to make.
        return Err((is_weighed || first.is_some()).then_some(due));
    }
    let fresh = first.is_none().then(|| state.fair_shares(now));
    let fair_shares = fresh.as_ref().unwrap_or(&ranking.fair_shares);
    let mut rest = state.jobs.range(first.unwrap_or(JobId::MIN)..).map(|(id, _)| *id);
    let mut jobs: BTreeSet<_> = rest.by_ref().take(stride(state).0).collect();
    let next = rest.next();
    if first.is_some() || next.is_some() {
        jobs.extend(head(state));
    }
    let ranker = is_predicted.then(|| Ranker::new(state, fair_shares, now));
    let oldest = state.jobs.values().take(BY_CURSOR).map(|record| &record.job);
    let rescued = ranker.as_ref().map(|ranker| ranker.rescued(oldest)).unwrap_or_default();
    let changed = |id| {
        let job = state.job(id).filter(|job| job.run.is_none())?;
        let order = policy.over(&job.request.partitions).order;
        if let Some(ranker) = ranker.as_ref().filter(|_| order == Order::Predicted) {
            let priority = ranker.of_waiting(job, rescued.contains(&id));
            let is_set = job.spec.priority.is_some() && job.priority != priority;
            return (is_set || is_material(job.priority, priority)).then_some((id, priority));
        }
        if order != Order::Multifactor {
            return None;
        }
        let priority = state.factors_of(id, fair_shares, now)?.priority;
        (priority != job.priority).then_some((id, priority))
    };
    let priorities = jobs.into_iter().filter_map(changed).collect();
    Ok(Fact::Reranked { begins_sweep: first.is_none(), priorities, next })
}

/// The best jobs that may start, across all lanes.
fn head(state: &State) -> Vec<JobId> {
    let lanes: Vec<_> = state.queue.heads().take(HEAD).collect();
    let mut next: BinaryHeap<_> =
        lanes.iter().enumerate().map(|(lane, (rank, _))| Reverse((*rank, lane))).collect();
    let in_order = std::iter::from_fn(|| {
        let Reverse((rank, lane)) = next.pop()?;
        next.extend(state.queue.next_twin(lanes[lane].1, rank).map(|twin| Reverse((twin, lane))));
        Some(rank)
    });
    in_order.take(HEAD).chain(state.slots.keys().copied().take(HEAD)).map(|rank| rank.job).collect()
}
