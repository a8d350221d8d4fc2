//! The history in the sample of format 1.

use std::sync::Arc;

use duly_core::*;

use crate::sample_settings::pool;
use crate::sample_values::*;
use crate::sample_wants::{dataset_use, wanting_all};

/// In the order of reports. They are chosen for their variety, and do not follow from the entries.
pub fn finished() -> Vec<JobView> {
    let bare = |id, request, outcome| JobView {
        id: JobId(id),
        spec: plain_spec(),
        request,
        size: Size { nodes: 1, tasks: 2, cpus: 6, memory_mib: 2_048, gpus: 3, billing: 9 },
        submitted: time(-20),
        eligible: None,
        array: None,
        dependency: None,
        restarts: 0,
        preemptible: None,
        run: None,
        phase: Phase::Ended(Ending::bare(time(-10), outcome)),
    };
    let share = ShareView {
        node: "n2".into(),
        tasks: 2,
        cpus: 6,
        memory_mib: 2_048,
        pools: vec![pool("gpu", Some("a100"), 2)],
        gpus: GpuSet(1 << 63 | 1),
        gpu_share: Some(GpuShare { shards: 2, of: 8, memory_mib: Some(20_480) }),
    };
    let run = RunView {
        attempt: 2,
        started: time(2),
        partition: "main".into(),
        shares: vec![share],
        stop: Some(stop(StopCause::NodeDown)),
        suspended_for: Span(800),
        provenance: Provenance {
            policy_version: 3,
            hardware: vec!["a100".into()],
            datasets: vec![dataset_use()],
        },
        cost: Some(Money(1_250_000)),
        steps: vec![step(0, Some(ending(Outcome::Completed))), step(1, None)].into(),
    };
    let array = ArrayView {
        id: JobId(87),
        indexes: [3, 70_001].into(),
        throttle: Some(4),
        count: 35_001,
        min: 1,
        max: 70_001,
        step: 2,
    };
    let limited = |limit| Arc::new(Request { limit, ..Request::default() });
    let attempt = |restarts, outcome| JobView { restarts, ..bare(79, usual_request(), outcome) };
    let part = Some(Part { offset: 1, count: 2 });
    let interactive =
        JobSpec { is_interactive: true, part, requeue: Some(false), ..(*plain_spec()).clone() };
    let preemptible = Preemptible {
        mode: PreemptMode::Suspend,
        guaranteed_runtime: Span::minutes(60),
        grace: Span(2_000),
    };
    vec![
        bare(78, limited(None), Outcome::OutOfMemory),
        attempt(0, Outcome::Requeued(PREEMPTED)),
        attempt(1, Outcome::Requeued(ASKED)),
        attempt(2, Outcome::Requeued(StopCause::NodeDown)),
        attempt(3, Outcome::Requeued(StopCause::LeaderEnded)),
        attempt(4, Outcome::Requeued(StopCause::Moved { by: JobId(81) })),
        attempt(5, Outcome::Requeued(StopCause::SliceEnded)),
        attempt(6, Outcome::Requeued(StopCause::SliceLost)),
        attempt(7, Outcome::Preempted { by: JobId(81) }),
        JobView { spec: Arc::new(interactive), ..bare(80, usual_request(), Outcome::Completed) },
        bare(81, wanting_all(), Outcome::Completed),
        bare(82, limited(Some(Limit::Unlimited)), Outcome::LaunchFailed),
        bare(83, request(Memory::PerCpu(100), Per::Task), Outcome::TimedOut),
        bare(84, request(Memory::PerGpu(200), Per::Job), Outcome::Cancelled { by: Uid(7) }),
        bare(85, request(Memory::All, Per::Node), Outcome::DependencyFailed),
        bare(86, limited(Some(Limit::Finite(Span::ZERO))), Outcome::NodeFailed),
        JobView {
            spec: full_spec(),
            eligible: Some(time(-15)),
            array: Some(Box::new(array)),
            dependency: dependency(Join::Any),
            preemptible: Some(preemptible),
            run: Some(run),
            phase: Phase::Ended(ending(Outcome::Failed)),
            ..bare(88, usual_request(), Outcome::Failed)
        },
    ]
}
