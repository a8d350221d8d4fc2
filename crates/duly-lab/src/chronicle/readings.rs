//! The telemetry of a simulation.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::telemetry::{Footprint, Load, Probe, Reading};
use duly_core::{JobId, Name, Span, Time};
use duly_store::{StoreError, Telemetry};

/// A reading is stale after so many times its span.
const SPANS_FRESH: i64 = 3;

#[derive(Default)]
pub struct Readings(BTreeMap<Probe, Vec<Reading>>);

impl Readings {
    /// Each probe's must come in order.
    pub fn add(&mut self, probe: Probe, reading: Reading) {
        self.0.entry(probe).or_default().push(reading);
    }

    pub(crate) fn forget_before(&mut self, time: Time) {
        self.0.retain(|_, series| {
            series.retain(|it| it.at >= time);
            !series.is_empty()
        });
    }

    /// Those that have a reading after `time`.
    pub(crate) fn probes_since(&self, time: Time) -> Vec<Probe> {
        let fresh = self.0.iter().filter(|(_, all)| all.last().is_some_and(|it| it.at > time));
        fresh.map(|(probe, _)| probe.clone()).collect()
    }

    fn until(&self, probe: &Probe, time: Time) -> &[Reading] {
        let series = self.0.get(probe).map_or(&[][..], Vec::as_slice);
        &series[..series.partition_point(|it| it.at <= time)]
    }
}

impl Telemetry for Readings {
    fn series(&self, probe: &Probe, since: Time, until: Time) -> Result<Vec<Reading>, StoreError> {
        let series = self.until(probe, until);
        Ok(series[series.partition_point(|it| it.at <= since)..].to_vec())
    }

    fn latest(&self, probe: &Probe, now: Time) -> Result<Option<Reading>, StoreError> {
        let is_fresh = |it: &&Reading| now - it.at <= Span(it.span.0 * SPANS_FRESH);
        Ok(self.until(probe, now).last().filter(is_fresh).cloned())
    }

    /// Of CPU, memory and GPUs.
    fn footprint(&self, job: JobId, attempt: u32) -> Result<Option<Footprint>, StoreError> {
        let later = self.0.range(Probe::Job { job, attempt, node: Name::default() }..);
        let is_own = |probe: &Probe| matches!(*probe, Probe::Job { job: id, attempt: number, .. } if (id, number) == (job, attempt));
        let parts: Vec<_> = later.take_while(|it| is_own(it.0)).map(|it| it.1).collect();
        let Some(first) = parts.first() else { return Ok(None) };
        let sum = |of_part: &dyn Fn(&[Reading]) -> Option<u64>| {
            parts.iter().map(|it| of_part(it)).sum::<Option<u64>>()
        };
        let readings = || parts.iter().copied().flatten();
        let gpus = || readings().flat_map(|it| &it.gpus);
        let used = |part: &[Reading]| {
            let busy = part.iter().flat_map(|it| &it.gpus).filter(|it| it.busy_permille > Some(0));
            BTreeSet::from_iter(busy.map(|it| it.number)).len() as u32
        };
        Ok(Some(Footprint {
            measured: Span(first.iter().map(|it| it.span.0).sum()),
            load: Load {
                cpu_milli: sum(&|part| mean(part.iter().filter_map(|it| it.load.cpu_milli))),
                memory_kib: sum(&|part| mean(part.iter().filter_map(|it| it.load.memory_kib))),
                peak_memory_kib: readings().filter_map(|it| it.load.peak_memory_kib).max(),
                ..Load::default()
            },
            peak_cpu_milli: sum(&|part| part.iter().filter_map(|it| it.load.cpu_milli).max()),
            gpu_busy_permille: mean(gpus().filter_map(|it| it.busy_permille)),
            gpus_used: gpus().next().map(|_| parts.iter().map(|it| used(it)).sum()),
            peak_gpu_memory_mib: gpus().filter_map(|it| it.memory_mib).max(),
        }))
    }
}

fn mean(values: impl Iterator<Item = u64>) -> Option<u64> {
    let (sum, count) = values.fold((0, 0), |(sum, count): (u64, u64), it| (sum + it, count + 1));
    sum.checked_div(count)
}
