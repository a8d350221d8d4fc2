//! GPUs that are held and idle.

use duly_core::{Anomaly, AnomalyKind, Quantity};

use super::scene::{Scene, Worker, figure};
use super::trace::{Trace, WINDOW};

const IDLE_PERMILLE: f64 = 10.0;
/// Many jobs load or prepare their data for a while.
const IDLE_SLICES: usize = 3 * WINDOW;

pub fn find(scene: &Scene, worker: &Worker) -> Option<Anomaly> {
    let rests = |busy: f64| busy <= IDLE_PERMILLE;
    let is_idle = |it: &&Trace| it.recent().is_some() && it.held_for(rests) >= IDLE_SLICES;
    let parts = || worker.parts.iter().filter(|part| !part.share.gpus.is_empty());
    let idle: Vec<_> = parts().flat_map(|part| &part.gpus).filter(is_idle).collect();
    let since = idle.iter().map(|it| it.since(scene.grid, rests)).max()?;
    let held: u32 = parts().map(|part| part.share.gpus.len()).sum();
    let count = idle.len().min(held as usize);
    let mut evidence = vec![figure(Quantity::IdleGpus, count as f64, Some(held.into()))];
    let memory = parts().filter_map(|part| part.gpu_memory_mib).max();
    let others = [
        (Quantity::GpuBusyPermille, Trace::mean(&idle).level()),
        (Quantity::GpuMemoryMib, memory.map(|it| it as f64)),
        (Quantity::CpuMilli, worker.cpu.level()),
    ];
    evidence.extend(others.into_iter().filter_map(|(what, it)| Some(figure(what, it?, None))));
    let resting = || parts().filter(|part| part.gpus.iter().any(|it| is_idle(&it)));
    let nodes = resting().map(|part| scene.name_of(part.share.node)).collect();
    let measured = scene.oldest(resting().map(|part| part.gpus_measured));
    Some(Anomaly { evidence, nodes, measured, ..scene.about(AnomalyKind::IdleGpu, worker, since) })
}
