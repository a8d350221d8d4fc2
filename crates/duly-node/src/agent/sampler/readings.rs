//! Making readings of what the rounds find, and holding them until they can be sent.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use duly_core::Span;
use duly_core::telemetry::{GpuLoad, Load, RankLoad};
use duly_wire::{Attempt, Measurement, Totals};

use super::rates::{self, NOTHING_YET, between, gain, rate};
use super::round::{Answer, Round};
use crate::spool::Ended;

/// Beyond these, the oldest are lost.
const MOST_UNSENT: usize = 4096;

pub struct Readings {
    began: Instant,
    /// The node's totals at the last round, and whether they were its machine's.
    node: Option<(Totals, bool)>,
    /// What its jobs have used in all, which stands for a node that shares its machine.
    of_jobs: Totals,
    /// A job that an earlier agent launched is not here until its first answer.
    jobs: BTreeMap<Attempt, Earlier>,
    /// Each with when it was made.
    unsent: VecDeque<(Instant, Measurement)>,
}

struct Earlier {
    totals: Totals,
    /// By step and rank.
    cpu_us: BTreeMap<(u32, u32), u64>,
}

impl Default for Readings {
    fn default() -> Self {
        let Totals { cpu_us, disk_read_bytes, disk_written_bytes, .. } = NOTHING_YET;
        let of_jobs = Totals { cpu_us, disk_read_bytes, disk_written_bytes, ..Totals::default() };
        let (jobs, unsent) = Default::default();
        Self { began: Instant::now(), node: None, of_jobs, jobs, unsent }
    }
}

impl Readings {
    pub fn open(&mut self, attempt: Attempt) {
        self.jobs.insert(attempt, Earlier { totals: NOTHING_YET, cpu_us: BTreeMap::new() });
    }

    /// Of a job that this agent has not seen run, an earlier one may have told all but the peak.
    pub fn close(&mut self, ended: &mut Ended) {
        let attempt = ended.finished.attempt;
        let earlier = self.jobs.remove(&attempt);
        let Some(totals) = ended.finished.totals.take() else { return };
        let (span, load) = self.advance(&earlier.map_or(*totals, |it| it.totals), &totals);
        let ago = rates::span(ended.at.elapsed().unwrap_or_default());
        let last =
            Measurement { attempt: Some(attempt), ago, span, load, ..Measurement::default() };
        self.push(Instant::now(), last);
    }

    /// Returns the GPUs of each job that has some.
    pub fn note(&mut self, round: Round) -> Vec<(Attempt, Vec<GpuLoad>)> {
        let Round { at, machine, gpus, jobs } = round;
        let (mut news, mut loads) = (Vec::new(), Vec::new());
        for job in &jobs {
            let own = own_gpus(job, &jobs, &gpus);
            if let Some(measurement) = self.measure(job, own.clone()) {
                loads.push(measurement.load);
                self.push(at, measurement);
            }
            news.extend((!own.is_empty()).then_some((job.attempt, own)));
        }
        let memory_kib = jobs.iter().map(|job| job.totals.memory_kib).sum();
        let of_jobs = Totals { memory_kib, peak_memory_kib: memory_kib, ..self.of_jobs };
        let elapsed = rates::span(at.saturating_duration_since(self.began));
        let (totals, is_whole) =
            (Totals { elapsed, ..machine.unwrap_or(of_jobs) }, machine.is_some());
        let earlier = self.node.replace((totals, is_whole)).filter(|(_, was)| *was == is_whole);
        if let Some((span, mut load)) = earlier.map(|(earlier, _)| between(&earlier, &totals)) {
            if !is_whole {
                let worst = |of: fn(&Load) -> Option<u64>| loads.iter().filter_map(of).max();
                load.cpu_stall_permille = worst(|it| it.cpu_stall_permille);
                load.memory_stall_permille = worst(|it| it.memory_stall_permille);
                load.io_stall_permille = worst(|it| it.io_stall_permille);
            }
            self.push(at, Measurement { span, load, gpus, ..Measurement::default() });
        }
        news
    }

    /// There is none while the job's clock stands.
    fn measure(&mut self, job: &Answer, gpus: Vec<GpuLoad>) -> Option<Measurement> {
        if self.jobs.get(&job.attempt).is_some_and(|it| it.totals.elapsed >= job.totals.elapsed) {
            return None;
        }
        let tasks = job.tasks.iter().filter_map(|task| {
            let cpu_ms = (task.usage.user_cpu + task.usage.system_cpu).0.unsigned_abs();
            Some(((task.step?, task.rank), cpu_ms.saturating_mul(1000), task.rss_kib))
        });
        let tasks = Vec::from_iter(tasks.take(Measurement::MOST_RANKS));
        let cpu_us = tasks.iter().map(|(key, cpu_us, _)| (*key, *cpu_us)).collect();
        let earlier = self.jobs.insert(job.attempt, Earlier { totals: job.totals, cpu_us })?;
        let (span, load) = self.advance(&earlier.totals, &job.totals);
        let rank = |((step, rank), cpu_us, rss_kib)| {
            let before = earlier.cpu_us.get(&(step, rank)).copied().unwrap_or(0);
            let cpu_milli = rate(gain(Some(before), Some(cpu_us)), span);
            RankLoad { step, rank, cpu_milli, memory_kib: Some(rss_kib) }
        };
        let ranks = tasks.into_iter().map(rank).collect();
        Some(Measurement { attempt: Some(job.attempt), ago: Span::ZERO, span, load, gpus, ranks })
    }

    /// Also adds the stretch to what all jobs have used.
    fn advance(&mut self, earlier: &Totals, later: &Totals) -> (Span, Load) {
        let add = |sum: &mut Option<u64>, of: fn(&Totals) -> Option<u64>| {
            let gained = of(later).map(|_| gain(of(earlier), of(later)).unwrap_or(0));
            *sum = sum.zip(gained).map(|(sum, gained)| sum.saturating_add(gained));
        };
        add(&mut self.of_jobs.cpu_us, |it| it.cpu_us);
        add(&mut self.of_jobs.disk_read_bytes, |it| it.disk_read_bytes);
        add(&mut self.of_jobs.disk_written_bytes, |it| it.disk_written_bytes);
        between(earlier, later)
    }

    fn push(&mut self, at: Instant, measurement: Measurement) {
        if self.unsent.len() == MOST_UNSENT {
            self.unsent.pop_front();
        }
        self.unsent.push_back((at, measurement));
    }

    /// As many as one report may hold, if there are any.
    pub fn take(&mut self) -> Option<Vec<Measurement>> {
        let count = self.unsent.len().min(Measurement::MOST_AT_ONCE);
        let aged = |(at, it): (Instant, Measurement)| Measurement {
            ago: it.ago + rates::span(at.elapsed()),
            ..it
        };
        (count > 0).then(|| self.unsent.drain(..count).map(aged).collect())
    }
}

/// The figures of a GPU that several jobs share are none of theirs.
fn own_gpus(job: &Answer, jobs: &[Answer], gpus: &[GpuLoad]) -> Vec<GpuLoad> {
    let own = |number: u32| {
        let holders = jobs.iter().filter(|it| it.totals.gpus.0 >> number & 1 == 1).count();
        let load = gpus.get(number as usize).filter(|_| holders == 1);
        load.copied().unwrap_or(GpuLoad { number, ..GpuLoad::default() })
    };
    job.totals.gpus.iter().map(own).collect()
}

#[cfg(test)]
mod tests {
    use duly_core::{GpuSet, JobId};

    use super::*;

    /// It has used half a CPU, and no stall is counted for it.
    fn answer(job: u64, elapsed_ms: u64, gpus: u64) -> Answer {
        let (elapsed, cpu_us) = (Span(elapsed_ms as i64), Some(elapsed_ms * 500));
        let totals = Totals { elapsed, cpu_us, gpus: GpuSet(gpus), ..Totals::default() };
        Answer { attempt: Attempt { job: JobId(job), number: 1 }, totals, tasks: Vec::new() }
    }

    /// Those of jobs.
    fn after(readings: &mut Readings, jobs: Vec<Answer>) -> Vec<Measurement> {
        let busy = |number| GpuLoad { number, busy_permille: Some(700), memory_mib: Some(9) };
        readings.note(Round {
            at: Instant::now(),
            machine: None,
            gpus: [0, 1].map(busy).into(),
            jobs,
        });
        readings.take().into_iter().flatten().filter(|it| it.attempt.is_some()).collect()
    }

    #[test]
    fn no_stretch_is_told_twice_and_a_suspended_job_has_none() {
        let mut readings = Readings::default();
        readings.open(answer(1, 0, 0).attempt);
        let mut spans = |elapsed: [u64; 2]| {
            let all =
                after(&mut readings, vec![answer(1, elapsed[0], 0), answer(2, elapsed[1], 0)]);
            let half = Load { cpu_milli: Some(500), ..Load::default() };
            assert!(all.iter().all(|it| it.load == half), "{all:?}");
            Vec::from_iter(all.iter().map(|it| (it.attempt.unwrap().job.0, it.span.0)))
        };
        // An earlier agent has launched job 2.
        assert_eq!(spans([400, 90_000]), [(1, 400)]);
        assert_eq!(spans([400, 91_000]), [(2, 1000)]);
        assert_eq!(spans([700, 92_000]), [(1, 300), (2, 1000)]);
    }

    #[test]
    fn a_shared_gpu_is_no_jobs_own() {
        let mut readings = Readings::default();
        let jobs = vec![answer(1, 9, 0b11), answer(2, 9, 0b10)];
        jobs.iter().for_each(|job| readings.open(job.attempt));
        let busy = |it: &Measurement| Vec::from_iter(it.gpus.iter().map(|gpu| gpu.busy_permille));
        let all = after(&mut readings, jobs);
        assert_eq!(Vec::from_iter(all.iter().map(busy)), [vec![Some(700), None], vec![None]]);
    }
}
