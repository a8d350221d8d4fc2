//! When a simulation in which jobs still wait is over.

use duly_core::{Detail, JobQuery, JobView, Phase, Reason, Span, State, Time};

/// How long an idle cluster is watched for a start that no plan foresees, as when use decays.
const PATIENCE: Span = Span::days(60);
const LONGEST_IDLE: Span = Span::days(3660);

/// Until when a job may still start with no further command, on a cluster where none will end.
pub fn last_hope(state: &State, now: Time) -> Time {
    let hope = |job: JobView| {
        let Phase::Waiting { reason, planned, detail, .. } = job.phase else { return None };
        let foreseen = match (reason, detail.as_deref()) {
            (_, Some(Detail::Breach(breach))) if !breach.waiting_helps => return None,
            (Reason::BeginTime | Reason::Dependency, _) => job.eligible?,
            (
                Reason::Held(_)
                | Reason::DependencyFailed
                | Reason::ArrayThrottle
                | Reason::TooLong
                | Reason::TooWide
                | Reason::NodesUnavailable
                | Reason::ReservationGone
                | Reason::PartitionDown,
                _,
            ) => return None,
            _ => planned.and_then(|planned| planned.start).unwrap_or(now),
        };
        Some(foreseen.max(now) + PATIENCE)
    };
    let latest = state.views(&JobQuery::default()).filter_map(hope).max();
    latest.map_or(now, |latest| latest.min(now + LONGEST_IDLE))
}
