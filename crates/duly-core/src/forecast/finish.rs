//! When a job, or the last task of an array, will probably end.

use super::likely_run_time;
use crate::{Job, JobId, NodeId, Phase, Span, State, Time};

/// Of more running tasks, so many stand for all.
const MOST_SAMPLED: usize = 16;

/// An array's waiting tasks are taken to run in rounds, as many at once as run now. Before any has
/// started, that is as many as its nodes and its throttle could hold. There is no answer while a
/// part of it has no forecast, or is suspended.
pub fn likely_finish(state: &State, origin: JobId) -> Option<Time> {
    let (waiting, running): (Vec<_>, Vec<_>) =
        state.records_of(origin).partition(|job| job.run.is_none());
    let end = |job: &&Job| {
        let run = job.run.as_ref().filter(|run| run.suspension.is_none())?;
        let ran = run.run_time(state.now);
        Some(state.now + Span(likely_run_time(state, job.id, ran)?.0 - ran.0))
    };
    // From the newest, which is likely to end last.
    let sample = running.iter().rev().step_by(running.len().div_ceil(MOST_SAMPLED).max(1));
    let ends: Vec<_> = sample.map(end).collect::<Option<_>>()?;
    let Some(next) = waiting.first() else { return ends.into_iter().max() };
    if waiting.iter().any(|job| job.hold.is_some()) {
        return None;
    }

    let tasks: u64 = waiting.iter().map(|job| job.count()).sum();
    // Its own tasks outweigh whatever shorter jobs of its owner have taught.
    let least_ran =
        running.iter().filter_map(|job| Some(job.run.as_ref()?.run_time(state.now))).min();
    let each = likely_run_time(state, next.id, least_ran.unwrap_or(Span::ZERO))?;
    let (first_round, width) = match ends.is_empty() {
        true => start_and_width(state, next)?,
        false => {
            let left: i64 = ends.iter().map(|end| (*end - state.now).0 / ends.len() as i64).sum();
            (state.now + Span(left), running.len() as u64)
        }
    };
    let last_round = first_round + Span(each.0.saturating_mul(tasks.div_ceil(width) as i64));
    ends.into_iter().chain([last_round]).max()
}

fn start_and_width(state: &State, job: &Job) -> Option<(Time, u64)> {
    let view = state.view(job.id)?;
    let Phase::Waiting { forecast, .. } = view.phase else { return None };
    let start = forecast?.p50.max(state.now);
    let Some(array) = view.array else { return Some((start, 1)) };
    let (size, nodes) = (view.size, u64::from(view.size.nodes.max(1)));
    let on_node = |id: &NodeId| {
        let node = state.site.node(*id);
        let amounts = [
            (u64::from(node.cpus), size.cpus),
            (node.memory_mib, size.memory_mib),
            (node.gpu_count(), size.gpus),
        ];
        let times = amounts.map(|(has, needs)| has.checked_div(needs.div_ceil(nodes)));
        times.into_iter().flatten().min().unwrap_or(1)
    };
    let room = state.nodes_of_use_to(job.id).iter().map(on_node).sum::<u64>() / nodes;
    Some((start, room.min(array.throttle.map_or(u64::MAX, u64::from)).max(1)))
}
