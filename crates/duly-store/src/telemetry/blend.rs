//! Many readings as one. Each figure is a mean over the time for which it was measured.

use std::collections::BTreeMap;

use duly_core::telemetry::{Footprint, GpuLoad, Load, RankLoad, Reading};
use duly_core::{Span, Time};

/// A blend has no more, however many steps have run.
const MOST_RANKS: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Mean {
    /// Of each value times its milliseconds. A rounded mean would stop moving in a long run.
    pub total: f64,
    pub span: Span,
}

impl Mean {
    fn add(&mut self, value: Option<u64>, span: Span) {
        if let Some(value) = value {
            *self = self.and(Self { total: value as f64 * span.0 as f64, span });
        }
    }

    fn and(self, other: Self) -> Self {
        Self { total: self.total + other.total, span: self.span + other.span }
    }

    fn get(self) -> Option<u64> {
        (self.span > Span::ZERO).then(|| (self.total / self.span.0 as f64).round() as u64)
    }
}

/// In the order in which they are stored. The stalls come last.
pub(crate) fn means_of(load: &Load) -> [Option<u64>; MEANS] {
    [
        load.cpu_milli,
        load.memory_kib,
        load.disk_read_bytes_per_s,
        load.disk_written_bytes_per_s,
        load.received_bytes_per_s,
        load.sent_bytes_per_s,
        load.cpu_stall_permille,
        load.memory_stall_permille,
        load.io_stall_permille,
    ]
}

pub(crate) const MEANS: usize = 9;
const FIRST_STALL: usize = 6;

pub(crate) fn load_of(means: [Option<u64>; MEANS], peak_memory_kib: Option<u64>) -> Load {
    let [cpu_milli, memory_kib, read, written, received, sent, cpu, memory, io] = means;
    Load {
        cpu_milli,
        memory_kib,
        peak_memory_kib,
        disk_read_bytes_per_s: read,
        disk_written_bytes_per_s: written,
        received_bytes_per_s: received,
        sent_bytes_per_s: sent,
        cpu_stall_permille: cpu,
        memory_stall_permille: memory,
        io_stall_permille: io,
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MeanLoad {
    pub span: Span,
    pub means: [Mean; MEANS],
    pub peak_memory_kib: Option<u64>,
}

impl MeanLoad {
    fn add(&mut self, reading: &Reading) {
        self.span = self.span + reading.span;
        let values = means_of(&reading.load);
        self.means.iter_mut().zip(values).for_each(|(mean, value)| mean.add(value, reading.span));
        self.peak_memory_kib = self.peak_memory_kib.max(reading.load.peak_memory_kib);
    }
}

/// One reading for the time of all of these.
pub(super) fn blend(readings: &[Reading]) -> Reading {
    let (mut load, mut at) = (MeanLoad::default(), Time::MIN);
    let (mut gpus, mut ranks) = (BTreeMap::<_, [Mean; 2]>::new(), BTreeMap::<_, [Mean; 2]>::new());
    for reading in readings {
        let add = |[first, second]: &mut [Mean; 2], one, other| {
            first.add(one, reading.span);
            second.add(other, reading.span);
        };
        load.add(reading);
        at = at.max(reading.at);
        for gpu in &reading.gpus {
            add(gpus.entry(gpu.number).or_default(), gpu.busy_permille, gpu.memory_mib);
        }
        for rank in &reading.ranks {
            add(ranks.entry((rank.step, rank.rank)).or_default(), rank.cpu_milli, rank.memory_kib);
        }
    }
    let gpu = |(number, [busy, memory]): (u32, [Mean; 2])| GpuLoad {
        number,
        busy_permille: busy.get(),
        memory_mib: memory.get(),
    };
    let rank = |((step, rank), [cpu, memory]): ((u32, u32), [Mean; 2])| RankLoad {
        step,
        rank,
        cpu_milli: cpu.get(),
        memory_kib: memory.get(),
    };
    Reading {
        at,
        span: load.span,
        load: load_of(load.means.map(Mean::get), load.peak_memory_kib),
        gpus: gpus.into_iter().map(gpu).collect(),
        ranks: ranks.into_iter().take(MOST_RANKS).map(rank).collect(),
    }
}

/// An attempt's whole run so far, on one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Course {
    /// How many the attempt has.
    pub nodes: u32,
    pub load: MeanLoad,
    pub peak_cpu_milli: Option<u64>,
    /// Of the reading that has that peak.
    pub peak_span: Span,
    pub gpus: BTreeMap<u32, GpuCourse>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct GpuCourse {
    pub busy: Mean,
    pub peak_memory_mib: Option<u64>,
}

impl Course {
    pub fn add(&mut self, reading: &Reading) {
        self.load.add(reading);
        // The first and the last can be a moment long, in which a tick of the clock is a whole CPU.
        let (span, cpu) = (reading.span, reading.load.cpu_milli);
        let is_peak = span.0 / 4 > self.peak_span.0
            || (span.0 >= self.peak_span.0 / 4 && cpu > self.peak_cpu_milli);
        if is_peak && cpu.is_some() {
            (self.peak_cpu_milli, self.peak_span) = (cpu, span);
        }
        for gpu in &reading.gpus {
            let course = self.gpus.entry(gpu.number).or_default();
            course.busy.add(gpu.busy_permille, span);
            course.peak_memory_mib = course.peak_memory_mib.max(gpu.memory_mib);
        }
    }
}

/// A figure that one of the nodes lacks is missing, since the rest would pass for the whole.
pub(super) fn footprint(courses: &[Course]) -> Option<Footprint> {
    courses.first().filter(|first| courses.len() >= first.nodes as usize)?;
    let over_nodes = |of: &dyn Fn(&Course) -> Option<u64>, join: fn(u64, u64) -> u64| {
        courses.iter().try_fold(0, |all, course| Some(join(all, of(course)?)))
    };
    let means = std::array::from_fn(|at| {
        let join: fn(u64, u64) -> u64 =
            if at < FIRST_STALL { u64::saturating_add } else { u64::max };
        over_nodes(&|it| it.load.means[at].get(), join)
    });
    let peak_cpu = |it: &Course| it.peak_cpu_milli.max(it.load.means[0].get());
    let gpus = || courses.iter().flat_map(|course| course.gpus.values());
    let are_measured = gpus().next().is_some() && gpus().all(|gpu| gpu.busy.span > Span::ZERO);
    let busy = gpus().map(|gpu| gpu.busy).fold(Mean::default(), Mean::and);
    let peaks = gpus().map(|gpu| gpu.peak_memory_mib).collect::<Option<Vec<_>>>();
    Some(Footprint {
        measured: courses.iter().map(|course| course.load.span).min()?,
        load: load_of(means, over_nodes(&|it| it.load.peak_memory_kib, u64::max)),
        peak_cpu_milli: over_nodes(&peak_cpu, u64::saturating_add),
        gpu_busy_permille: busy.get().filter(|_| are_measured),
        gpus_used: are_measured.then(|| gpus().filter(|gpu| gpu.busy.total > 0.0).count() as u32),
        peak_gpu_memory_mib: peaks.and_then(|all| all.into_iter().max()),
    })
}
