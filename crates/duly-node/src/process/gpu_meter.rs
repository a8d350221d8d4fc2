//! Whose use of the job's GPUs is whose. NVML's figures are of whole devices, so each device's are
//! divided among the tasks that run with it. One that no task has is the script's.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use duly_core::{GpuSet, GpuUse};
use duly_wire::GpuNews;

use super::Family;

#[derive(Default)]
pub struct GpuMeter {
    /// Of the tasks that run.
    held: HashMap<i32, GpuSet>,
    accounts: HashMap<Family, Account>,
    fresh_until: Option<Instant>,
}

#[derive(Default)]
struct Account {
    latest: GpuUse,
    peak: GpuUse,
    total_percent: u64,
    readings: u64,
}

impl GpuMeter {
    pub fn open(&mut self, task: i32, gpus: GpuSet) {
        self.held.extend((!gpus.is_empty()).then_some((task, gpus)));
    }

    pub fn note(&mut self, news: &GpuNews) {
        let lasts = Duration::from_millis(news.lasts.0.try_into().unwrap_or(0));
        self.fresh_until = Instant::now().checked_add(lasts);
        // In tenths of a percent, and MiB.
        let mut parts = HashMap::from([(None, [Some(0_u64); 2])]);
        for gpu in &news.gpus {
            let holders = self.held.iter().filter(|(_, it)| it.iter().any(|it| it == gpu.number));
            let mut users = Vec::from_iter(holders.map(|(task, _)| Some(*task)));
            if users.is_empty() {
                users.push(None);
            }
            for user in &users {
                let sums = parts.entry(*user).or_insert([Some(0); 2]);
                for (sum, whole) in sums.iter_mut().zip([gpu.busy_permille, gpu.memory_mib]) {
                    let part = whole.map(|it| it / users.len() as u64);
                    *sum = sum.zip(part).map(|(sum, part)| sum.saturating_add(part));
                }
            }
        }
        for (family, [permille, memory_mib]) in parts {
            let (account, percent) =
                (self.accounts.entry(family).or_default(), permille.map(|it| it.div_ceil(10)));
            account.latest = GpuUse { percent, memory_mib };
            account.peak.percent = account.peak.percent.max(percent);
            account.peak.memory_mib = account.peak.memory_mib.max(memory_mib);
            account.total_percent = account.total_percent.saturating_add(percent.unwrap_or(0));
            account.readings += u64::from(percent.is_some());
        }
    }

    /// At the moment, and at the peak.
    pub fn of(&self, family: Family) -> (GpuUse, GpuUse) {
        let is_fresh = self.fresh_until.is_some_and(|until| Instant::now() <= until);
        let both = |it: &Account| (if is_fresh { it.latest } else { GpuUse::default() }, it.peak);
        self.accounts.get(&family).map(both).unwrap_or_default()
    }

    /// The mean of its use, and the peak of its memory.
    pub fn close(&mut self, family: Family) -> GpuUse {
        family.iter().for_each(|task| _ = self.held.remove(task));
        let account = self.accounts.remove(&family).unwrap_or_default();
        GpuUse { percent: account.total_percent.checked_div(account.readings), ..account.peak }
    }
}

#[cfg(test)]
mod tests {
    use duly_core::Span;
    use duly_core::telemetry::GpuLoad;

    use super::*;

    fn used(percent: u64, memory_mib: u64) -> GpuUse {
        GpuUse { percent: Some(percent), memory_mib: Some(memory_mib) }
    }

    #[test]
    fn a_device_is_divided_among_its_tasks_and_stale_figures_are_missing() {
        let mut meter = GpuMeter::default();
        [(7, 0b01), (8, 0b01), (9, 0)]
            .into_iter()
            .for_each(|(task, it)| meter.open(task, GpuSet(it)));
        let gpu = |number, busy| GpuLoad { number, busy_permille: busy, memory_mib: Some(600) };
        let news = |busy, lasts| GpuNews { gpus: vec![gpu(0, busy), gpu(1, Some(100))], lasts };
        meter.note(&news(Some(800), Span::days(1)));
        let now = [Some(7), Some(9), None].map(|family| meter.of(family).0);
        assert_eq!(now, [used(40, 300), GpuUse::default(), used(10, 600)]);

        meter.note(&news(None, Span::days(1)));
        assert_eq!(meter.of(Some(8)).0, GpuUse { percent: None, memory_mib: Some(300) });
        meter.note(&news(Some(400), Span::days(1)));
        meter.fresh_until = None;
        assert_eq!(meter.of(Some(8)), (GpuUse::default(), used(40, 300)));
        assert_eq!(meter.close(Some(8)), used(30, 300));
    }
}
