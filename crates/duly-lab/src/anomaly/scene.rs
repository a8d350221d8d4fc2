//! What a survey looks at: each running job and each node, with its last five windows.

use std::collections::BTreeMap;

use duly_core::telemetry::{Probe, Reading};
use duly_core::{
    Anomaly, AnomalyKey, AnomalyKind, Figure, Job, JobId, Name, NodeId, Party, Quantity, Run,
    Share, State, Time,
};
use duly_store::StoreError;

use super::statistics::median;
use super::trace::{Grid, Tally, Trace, slice_of};
use crate::Chronicle;

/// A tenth of a CPU or of a GPU. Less is too near to noise to be compared.
pub const LEAST_WORK: f64 = 100.0;
/// Bytes a second under which a job is no user of a switch or of a file system.
pub const LEAST_FLOW: f64 = 1e6;

pub struct Scene<'a> {
    pub chronicle: &'a dyn Chronicle,
    pub state: &'a State,
    pub grid: Grid,
    pub workers: BTreeMap<JobId, Worker<'a>>,
    /// Those that have readings.
    pub hosts: BTreeMap<NodeId, Host>,
}

pub struct Host {
    pub network: Trace,
    /// In the last window.
    pub stalls: Vec<Figure>,
}

/// A running job that has readings.
pub struct Worker<'a> {
    pub job: &'a Job,
    pub run: &'a Run,
    pub parts: Vec<Part<'a>>,
    pub cpu: Trace,
    pub gpu: Trace,
}

/// A job on one of its nodes.
pub struct Part<'a> {
    pub share: &'a Share,
    pub cpu: Trace,
    /// Its node's since it began, unless it is cut off from the network.
    pub network: Trace,
    /// Whether other jobs have no part in `network`.
    pub is_network_own: bool,
    pub storage: Trace,
    pub io_stall: Trace,
    pub gpus: Vec<Trace>,
    pub gpu_memory_mib: Option<u64>,
    /// Their CPU, by step and rank.
    pub ranks: Vec<((u32, u32), Trace)>,
    /// Of its last reading, and of the last that had all its GPUs.
    pub measured: Option<Time>,
    pub gpus_measured: Option<Time>,
}

pub fn figure(quantity: Quantity, value: f64, usual: Option<f64>) -> Figure {
    Figure { quantity, value: value.round() as u64, usual: usual.map(|it| it.round() as u64) }
}

/// CPU or GPU, as [`Worker::work`] takes it.
pub fn work_in(reading: &Reading, quantity: Quantity) -> Option<u64> {
    if quantity == Quantity::CpuMilli {
        return reading.load.cpu_milli;
    }
    let busy = || reading.gpus.iter().filter_map(|it| it.busy_permille);
    busy().fold(0, u64::saturating_add).checked_div(busy().count() as u64)
}

pub fn network_in(Reading { load, .. }: &Reading) -> Option<u64> {
    Some(load.received_bytes_per_s?.saturating_add(load.sent_bytes_per_s?))
}

pub fn storage_in(Reading { load, .. }: &Reading) -> Option<u64> {
    Some(load.disk_read_bytes_per_s?.saturating_add(load.disk_written_bytes_per_s?))
}

impl<'a> Scene<'a> {
    pub fn read(chronicle: &'a dyn Chronicle) -> Result<Self, StoreError> {
        let state = chronicle.state();
        let grid =
            Grid { end: state.now(), slice: slice_of(state.policy().book.findings.window()) };
        let (workers, hosts) = Default::default();
        let mut scene = Self { chronicle, state, grid, workers, hosts };
        for (id, node) in (0..).map(NodeId).zip(&state.cluster().nodes) {
            let readings = scene.series(&Probe::Node(node.name.clone()), grid)?;
            scene.hosts.extend((!readings.is_empty()).then(|| (id, Host::of(&readings, grid))));
        }
        for job in state.running_jobs() {
            // Nothing says when a suspension ended, and its readings would look like trouble.
            let run = job.run.as_deref().filter(|run| {
                (run.suspension, run.stop, run.cancelled_by) == (None, None, None)
                    && run.suspended_for.0 == 0
            });
            if let Some(worker) = run.map(|run| scene.worker(job, run)).transpose()?.flatten() {
                scene.workers.insert(job.id, worker);
            }
        }
        Ok(scene)
    }

    pub fn series(&self, probe: &Probe, grid: Grid) -> Result<Vec<Reading>, StoreError> {
        if !self.chronicle.is_wanted() {
            return Err(StoreError::Abandoned);
        }
        self.chronicle.telemetry().series(probe, grid.start(), grid.end.min(self.grid.end))
    }

    fn worker(&self, job: &'a Job, run: &'a Run) -> Result<Option<Worker<'a>>, StoreError> {
        let (mut parts, mut has_readings) = (Vec::new(), false);
        for share in &run.allocation.shares {
            let node = self.name_of(share.node);
            let probe = Probe::Job { job: job.id, attempt: run.attempt, node };
            let readings = self.series(&probe, self.grid)?;
            has_readings |= !readings.is_empty();
            parts.push(self.part(share, run.started, &readings));
        }
        let cpu = Trace::total(parts.iter().map(|it| &it.cpu));
        let gpu = Trace::mean(&Vec::from_iter(parts.iter().flat_map(|it| &it.gpus)));
        Ok(has_readings.then_some(Worker { job, run, parts, cpu, gpu }))
    }

    fn part(&self, share: &'a Share, started: Time, readings: &[Reading]) -> Part<'a> {
        let grid = self.grid;
        let (mut gpus, mut ranks) = (BTreeMap::<_, Tally>::new(), BTreeMap::<_, Tally>::new());
        for reading in readings {
            for gpu in &reading.gpus {
                gpus.entry(gpu.number).or_default().add(grid, reading, gpu.busy_permille);
            }
            for it in &reading.ranks {
                ranks.entry((it.step, it.rank)).or_default().add(grid, reading, it.cpu_milli);
            }
        }
        // Only a job with nothing but a loopback has counters of its own.
        let is_cut_off = readings.iter().any(|it| network_in(it).is_some());
        let (network, is_network_own) = match self.hosts.get(&share.node) {
            Some(host) if !is_cut_off => (
                host.network.not_before(grid, started),
                self.state.jobs_on(share.node).count() == 1,
            ),
            _ => (Trace::default(), true),
        };
        let last_gpus = readings.last().into_iter().flat_map(|it| &it.gpus);
        let has_gpus = |it: &&Reading| {
            !it.gpus.is_empty() && it.gpus.iter().all(|gpu| gpu.busy_permille.is_some())
        };
        Part {
            share,
            measured: readings.last().map(|it| it.at),
            gpus_measured: readings.iter().rfind(has_gpus).map(|it| it.at),
            cpu: grid.trace(readings, |it| it.load.cpu_milli),
            network,
            is_network_own,
            storage: grid.trace(readings, storage_in),
            io_stall: grid.trace(readings, |it| it.load.io_stall_permille),
            gpus: gpus.values().map(|it| it.trace(grid)).collect(),
            gpu_memory_mib: last_gpus.filter_map(|it| it.memory_mib).max(),
            ranks: ranks.iter().map(|(rank, it)| (*rank, it.trace(grid))).collect(),
        }
    }

    pub fn name_of(&self, node: NodeId) -> Name {
        self.state.cluster().nodes[node.index()].name.clone()
    }

    pub fn open_at(&self, kind: AnomalyKind, place: Option<Name>) -> Option<&'a Anomaly> {
        self.state.anomaly(&AnomalyKey { kind, job: None, place }).map(|it| &**it)
    }

    pub fn is_open(&self, kind: AnomalyKind, worker: &Worker) -> bool {
        let job = Some((worker.job.id, worker.run.attempt));
        self.state.anomaly(&AnomalyKey { kind, job, place: None }).is_some()
    }

    /// What has no reading in view is at least as old as the view.
    pub fn oldest(&self, times: impl Iterator<Item = Option<Time>>) -> Time {
        times.min().flatten().unwrap_or(self.grid.start())
    }

    /// With no evidence yet.
    pub fn about(&self, kind: AnomalyKind, worker: &Worker, since: Time) -> Anomaly {
        Anomaly {
            job: Some(Party::of(worker.job)),
            measured: self.oldest(worker.parts.iter().map(|it| it.measured)),
            nodes: worker.nodes().into_iter().map(|it| self.name_of(it)).collect(),
            ..Anomaly::new(kind, since.max(worker.run.started), self.grid.end)
        }
    }
}

impl Host {
    fn of(readings: &[Reading], grid: Grid) -> Self {
        let stall = |quantity, pick: fn(&Reading) -> Option<u64>| {
            Some(figure(quantity, grid.trace(readings, pick).recent()?.median, None))
        };
        let stalls = [
            stall(Quantity::CpuStallPermille, |it| it.load.cpu_stall_permille),
            stall(Quantity::MemoryStallPermille, |it| it.load.memory_stall_permille),
            stall(Quantity::IoStallPermille, |it| it.load.io_stall_permille),
        ];
        let stalls = stalls.into_iter().flatten().collect();
        Self { network: grid.trace(readings, network_in), stalls }
    }
}

impl Worker<'_> {
    pub fn nodes(&self) -> Vec<NodeId> {
        self.parts.iter().map(|it| it.share.node).collect()
    }

    pub fn work(&self, quantity: Quantity) -> &Trace {
        if quantity == Quantity::CpuMilli { &self.cpu } else { &self.gpu }
    }

    /// What its pace shows in: its GPUs if those work or have, and otherwise its CPUs.
    pub fn yardstick(&self) -> Quantity {
        let mut levels = self.gpu.level().into_iter().chain(self.gpu.before());
        match levels.any(|it| it >= LEAST_WORK) {
            true => Quantity::GpuBusyPermille,
            false => Quantity::CpuMilli,
        }
    }

    pub fn io_stall_rise(&self) -> Option<f64> {
        let rise = |it: &Part| Some(it.io_stall.level()? - it.io_stall.before()?);
        median(self.parts.iter().filter_map(rise))
    }

    pub fn party(&self, figure: Figure) -> Party {
        Party { figure: Some(figure), ..Party::of(self.job) }
    }

    /// The figure with which an open finding named it. That outlasts the readings from before.
    pub fn named_in(&self, open: Option<&Anomaly>) -> Option<Figure> {
        let is_it = |it: &&Party| (it.job, it.attempt) == (self.job.id, self.run.attempt);
        open?.affected.iter().find(is_it)?.figure
    }
}
