//! How much of what is free the usual jobs could not use.

use crate::plan::{Plan, Room, idle_among};
use crate::{JobKind, NodeId, State, Usual};

/// Of the nodes that take work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fragmentation {
    /// With what is left of shared ones.
    pub free_gpus: f64,
    /// How many of those a GPU job, drawn from the usual ones, could not use.
    pub stranded_gpus: f64,
    pub free_cpus: u64,
    /// The same for CPUs, and any job.
    pub stranded_cpus: f64,
    pub idle_nodes: u32,
    /// Switches with nodes, all of which are idle.
    pub idle_racks: u32,
}

/// The mean of `lost`, over those of the usual jobs that `count`.
fn mean(usual: &Usual, counts: impl Fn(&JobKind) -> bool, lost: impl Fn(&JobKind) -> u64) -> f64 {
    let kinds = usual.kinds.iter().filter(|(kind, _)| counts(kind));
    let (sum, all) = kinds.fold((0.0, 0.0), |(sum, all), (kind, count)| {
        (sum + lost(kind) as f64 * f64::from(*count), all + f64::from(*count))
    });
    if all > 0.0 { sum / all } else { 0.0 }
}

impl State {
    /// A job that a node could not hold even when idle does not count there, so an idle cluster has none.
    pub fn fragmentation(&self) -> Fragmentation {
        let (plan, usual) = (Plan::of(self, self.now), &self.learned.usual);
        let mut all = Fragmentation::default();
        for (id, node) in (0..).map(NodeId).zip(&self.cluster().nodes) {
            if !plan.load(id).takes_work() {
                continue;
            }
            let (room, idle) =
                (Room::of(node, plan.load(id), self.now, self.now), Room::idle(node));
            all.free_gpus += room.gpu_milli() as f64 / 1000.0;
            all.free_cpus += room.cpus;
            if room == idle {
                all.idle_nodes += 1;
                continue;
            }
            let is_gpu_job = |kind: &JobKind| kind.gpu_milli > 0 && idle.holds(kind);
            all.stranded_gpus += mean(usual, is_gpu_job, |kind| room.gpu_lost_to(kind)) / 1000.0;
            let cpus_lost = |kind: &JobKind| if room.holds(kind) { 0 } else { room.cpus };
            all.stranded_cpus += mean(usual, |kind| idle.holds(kind), cpus_lost);
        }
        all.idle_racks =
            self.cluster().switches.iter().filter(|it| idle_among(&plan, &it.nodes).0).count()
                as u32;
        all
    }
}
