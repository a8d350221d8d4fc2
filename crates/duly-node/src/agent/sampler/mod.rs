//! Taking readings of the node and its jobs. The asking is done on another thread, so no order waits
//! for a supervisor, for `/proc` or for a GPU's driver.

mod rates;
mod readings;
mod round;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Sampling, Span};
use duly_wire::{Attempt, Examination, GpuNews, Hardware, Report};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, sleep_until};

use crate::hardware::GpuLoads;
use crate::spool::Spool;
use readings::Readings;
use round::Round;

/// The first round only notes where the node's counters stand, so it comes soon.
const FIRST_ROUND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Sampler {
    pub readings: Readings,
    /// The interval and the next round, once a controller has asked for readings.
    schedule: Option<(Span, Instant)>,
    round: Option<JoinHandle<Round>>,
    gpus: Arc<GpuLoads>,
    is_host: bool,
    is_only_node: bool,
}

fn duration(span: Span) -> Duration {
    let span = span.clamp(Sampling::SHORTEST_INTERVAL, Sampling::LONGEST_INTERVAL);
    Duration::from_millis(span.0.unsigned_abs())
}

impl Sampler {
    pub fn equip(&mut self, hardware: &Hardware, is_host: bool) {
        (self.gpus, self.is_host) = (Arc::new(GpuLoads::of(&hardware.gpus)), is_host);
    }

    pub fn follow(&mut self, examination: &Examination) {
        self.is_only_node = examination.is_only_node;
        if examination.interval != self.schedule.map(|(interval, _)| interval) {
            let soon = |interval| (interval, Instant::now() + duration(interval).min(FIRST_ROUND));
            self.schedule = examination.interval.map(soon);
        }
    }

    pub fn take_report(&mut self) -> Option<Report> {
        self.schedule.and_then(|_| self.readings.take()).map(Report::Measured)
    }

    /// Returns after the next round, with what supervisors are to be told. It is safe to cancel.
    pub async fn advance<T>(
        &mut self,
        spool: &Spool,
        running: &BTreeMap<Attempt, T>,
    ) -> Vec<(Attempt, GpuNews)> {
        let Some((interval, next)) = self.schedule else { return std::future::pending().await };
        let task = match &mut self.round {
            Some(task) => task,
            none => {
                sleep_until(next).await;
                self.schedule = Some((interval, Instant::now() + duration(interval)));
                let (spool, attempts) = (spool.clone(), Vec::from_iter(running.keys().copied()));
                let machine = (self.is_host || self.is_only_node).then(|| Arc::clone(&self.gpus));
                none.insert(spawn_blocking(move || {
                    Round::make(&spool, &attempts, machine.as_deref())
                }))
            }
        };
        let round = task.await;
        self.round = None;
        let Ok(mut round) = round else { return Vec::new() };
        // One that has ended meanwhile has had its last reading.
        round.jobs.retain(|job| running.contains_key(&job.attempt));
        let lasts = Span(Sampling::freshness(interval).0 - rates::span(round.at.elapsed()).0);
        let news = self.readings.note(round).into_iter();
        news.map(|(attempt, gpus)| (attempt, GpuNews { gpus, lasts })).collect()
    }
}
