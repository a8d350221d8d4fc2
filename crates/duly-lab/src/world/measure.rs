//! The readings that agents would take of one step.

use duly_core::telemetry::{GpuLoad, Load, Probe, RankLoad, Reading};
use duly_core::{NodeId, Span, State, Time};

use super::World;
use super::noise::Noise;
use super::runner::{DISK, NETWORK, Runner, STORAGE};
use crate::chronicle::Readings;

/// How much one reading differs from the next, and one job from its twins.
const JITTER: f64 = 0.1;
const TEMPER: f64 = 0.07;
/// The part of the readings that never arrive.
const LOST: f64 = 0.02;
const GPU_MEMORY_MIB: u64 = 8000;

/// In thousandths of a CPU, and in bytes a second.
#[derive(Clone, Copy, Default)]
struct Use {
    cpu: f64,
    network: f64,
    storage: f64,
    io_stall: f64,
}

impl Use {
    /// Only a node and an isolated job have counters for the network.
    fn load(self, cpu_stall: f64, has_network: bool) -> Load {
        let half = |bytes: f64| Some((bytes / 2.0) as u64);
        Load {
            cpu_milli: Some(self.cpu as u64),
            received_bytes_per_s: half(self.network).filter(|_| has_network),
            sent_bytes_per_s: half(self.network).filter(|_| has_network),
            disk_read_bytes_per_s: half(self.storage),
            disk_written_bytes_per_s: half(self.storage),
            cpu_stall_permille: Some((cpu_stall * 1000.0) as u64),
            io_stall_permille: Some((self.io_stall * 1000.0) as u64),
            ..Load::default()
        }
    }
}

pub fn take(
    world: &World,
    state: &State,
    runners: &[Runner],
    (at, span): (Time, Span),
    readings: &mut Readings,
) {
    let (nodes, moment) = (&state.cluster().nodes, world.noise.of(at.0 as u64));
    let mut totals = vec![Use::default(); nodes.len()];
    let is_lost = |node: NodeId| !state.is_ready(node) || moment.of(node.0.into()).uniform() < LOST;
    let cpu_stall =
        |node: NodeId| 1.0 - world.node_cpus.get(&nodes[node.index()].name).unwrap_or(&1.0);
    for runner in runners {
        let mut first_rank = 0;
        for (position, share) in runner.shares.iter().enumerate() {
            let noise = runner.noise.of(at.0 as u64).of(position as u64);
            let ranks = ranks(runner, position, first_rank, noise);
            first_rank += ranks.len() as u32;
            let flow =
                |of: usize| runner.demands[of] * runner.pace() * noise.of(of as u64).factor(JITTER);
            let disk = flow(DISK);
            let own = Use {
                cpu: ranks.iter().filter_map(|it| it.cpu_milli).sum::<u64>() as f64,
                network: flow(NETWORK),
                storage: flow(STORAGE) + disk,
                io_stall: runner.io_stall(),
            };
            let total = &mut totals[share.node.index()];
            *total = Use {
                cpu: total.cpu + own.cpu,
                network: total.network + if runner.is_isolated { 0.0 } else { own.network },
                // A node's counters have its own disks alone.
                storage: total.storage + disk,
                io_stall: total.io_stall.max(own.io_stall),
            };
            if is_lost(share.node) {
                continue;
            }
            let memory_kib =
                share.memory_mib * u64::from(runner.profile.memory_percent) * 1024 / 100;
            let load = Load {
                memory_kib: Some(memory_kib),
                peak_memory_kib: Some(memory_kib),
                ..own.load(cpu_stall(share.node), runner.is_isolated)
            };
            let gpus = share.gpus.iter().map(|number| gpu(world, runner, number, noise)).collect();
            let is_parallel = runner.shares.len().max(ranks.len()) > 1;
            let ranks = if is_parallel { ranks } else { Vec::new() };
            let ((job, attempt), node) = (runner.attempt, nodes[share.node.index()].name.clone());
            readings
                .add(Probe::Job { job, attempt, node }, Reading { at, span, load, gpus, ranks });
        }
    }
    for ((id, node), total) in (0..).map(NodeId).zip(nodes).zip(totals) {
        if !is_lost(id) {
            let load = total.load(cpu_stall(id), true);
            readings.add(
                Probe::Node(node.name.clone()),
                Reading { at, span, load, ..Reading::default() },
            );
        }
    }
}

fn ranks(runner: &Runner, position: usize, first: u32, noise: Noise) -> Vec<RankLoad> {
    let (ranks, profile) = (&runner.ranks[position], &runner.profile);
    let held = 1000.0 * f64::from(runner.shares[position].cpus) / ranks.len() as f64;
    let usual = f64::from(profile.cpu_percent) / 100.0;
    let level = usual * runner.effort * runner.noise.of(4).factor(TEMPER);
    let load = |(rank, &(cpu, clock)): (u32, &(f64, f64))| {
        // A rank that does not spin rests while it waits for the others, or for its data.
        let busy = if profile.spins { cpu } else { runner.pace() / clock };
        let part = level * busy * noise.of(2).of(rank.into()).factor(JITTER);
        let cpu_milli = Some((held * part.min(usual.max(1.0))) as u64);
        RankLoad { step: 0, rank, cpu_milli, memory_kib: None }
    };
    (first..).zip(ranks).map(load).collect()
}

fn gpu(world: &World, runner: &Runner, number: u32, noise: Noise) -> GpuLoad {
    let usual = f64::from(runner.profile.gpu_percent) / 100.0 * runner.effort * runner.pace();
    let usual = if runner.uses_gpus { usual } else { 0.0 };
    let part = world.job_gpus.get(&runner.attempt).unwrap_or(&usual);
    let busy = (part * noise.of(3).of(number.into()).factor(JITTER)).min(1.0);
    GpuLoad {
        number,
        busy_permille: Some((busy * 1000.0) as u64),
        memory_mib: Some(GPU_MEMORY_MIB),
    }
}
