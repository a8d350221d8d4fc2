//! The hardware beneath a scenario: jobs put loads on it, it slows them where it is short or at
//! fault, and it yields noisy readings. The scheduler and the surveys see only those.

mod measure;
mod noise;
mod runner;
mod words;

use std::collections::BTreeMap;

use duly_core::{JobId, Name, Span, State, Time};
use noise::Noise;
use runner::Runner;
pub use words::{Profile, Setting};

use crate::anomaly::Fabric;
use crate::chronicle::Readings;
use crate::{Chronicle, find_job};

const STEPS_IN_WINDOW: i64 = 10;
/// Readings are kept for so many steps, and the world stands still after so many.
const STEPS_KEPT: u32 = 720;
const MOST_STEPS: u32 = 50_000;

type Attempt = (JobId, u32);

#[derive(Default)]
pub struct World {
    noise: Noise,
    /// By submission, each with how long it takes.
    profiles: BTreeMap<JobId, (Profile, Span)>,
    /// In bytes a second.
    switches: BTreeMap<Name, f64>,
    file_system: Option<f64>,
    /// The rest are parts of what is usual.
    node_cpus: BTreeMap<Name, f64>,
    node_clocks: BTreeMap<Name, f64>,
    /// Of one rank, or of all.
    job_cpus: BTreeMap<(Attempt, Option<u32>), f64>,
    job_gpus: BTreeMap<Attempt, f64>,
    /// How much of its work each running attempt has done, in the time that it takes undisturbed.
    done: BTreeMap<Attempt, Span>,
    steps: u32,
}

impl World {
    pub fn load(&mut self, job: JobId, profile: Profile, runs: Span) {
        self.profiles.insert(job, (profile, runs));
    }

    pub fn set(&mut self, setting: Setting, chronicle: &dyn Chronicle) -> Result<(), String> {
        let state = chronicle.state();
        let node = |name: &str| match state.node_id(name) {
            Some(_) => Ok(Name::from(name)),
            None => Err(format!("there is no node {}", name.escape_debug())),
        };
        let attempt = |name: &str| {
            let (job, _) = find_job(chronicle, name).map_err(|cause| cause.to_string())?;
            let is_loaded = job.ending().is_none() && self.profiles.contains_key(&job.origin());
            let run = job.run.filter(|_| is_loaded);
            let idle = || format!("job {} is not running with a load=", name.escape_debug());
            run.map(|run| (job.id, run.attempt)).ok_or_else(idle)
        };
        match setting {
            Setting::Seed(seed) => self.noise = Noise(0).of(seed),
            Setting::Switch(name, _)
                if state.cluster().switches.iter().all(|it| *it.name != *name) =>
            {
                return Err(format!("there is no switch {}", name.escape_debug()));
            }
            Setting::Switch(name, capacity) => _ = self.switches.insert(name.into(), capacity),
            Setting::FileSystem(capacity) => self.file_system = Some(capacity),
            Setting::NodeCpu(name, part) => _ = self.node_cpus.insert(node(name)?, part),
            Setting::NodeClock(name, part) => _ = self.node_clocks.insert(node(name)?, part),
            Setting::JobCpu(job, rank, part) => {
                let key = (attempt(job)?, rank);
                self.job_cpus.insert(key, part);
            }
            Setting::JobGpu(job, part) => {
                let key = attempt(job)?;
                self.job_gpus.insert(key, part);
            }
        }
        Ok(())
    }

    /// Whether it takes any part in the scenario.
    pub fn is_alive(&self) -> bool {
        !self.profiles.is_empty() && self.steps < MOST_STEPS
    }

    pub fn is_loaded(&self, state: &State) -> bool {
        state.running_jobs().any(|job| self.profiles.contains_key(&job.origin()))
    }

    pub fn step_length(state: &State) -> Span {
        Span(state.policy().book.findings.window().0 / STEPS_IN_WINDOW)
    }

    /// Works out the step that begins `now`. Returns how much time each job loses in it.
    pub fn step(
        &mut self,
        state: &State,
        now: Time,
        readings: &mut Readings,
    ) -> Vec<(JobId, Span)> {
        let length = Self::step_length(state);
        let mut runners: Vec<_> =
            state.running_jobs().filter_map(|job| Runner::of(self, state, job, now)).collect();
        let fabric = Fabric::of(state.cluster());
        let crossed: Vec<_> = runners.iter().map(|it| fabric.crossed(&it.nodes())).collect();
        for (position, switch) in state.cluster().switches.iter().enumerate() {
            let Some(&capacity) = self.switches.get(&switch.name) else { continue };
            let users = runners.iter_mut().zip(&crossed).filter(|(it, _)| !it.is_isolated);
            let users = users.filter_map(|(it, crossed)| Some((it, *crossed.get(&position)?)));
            runner::ration(users.collect(), runner::NETWORK, capacity);
        }
        if let Some(capacity) = self.file_system {
            let counts: Vec<_> = runners.iter().map(|it| it.nodes().len()).collect();
            runner::ration(runners.iter_mut().zip(counts).collect(), runner::STORAGE, capacity);
        }
        measure::take(self, state, &runners, (now + length, length), readings);

        let progress = |it: &Runner| Span((length.0 as f64 * it.pace() / it.size) as i64);
        self.done = runners.iter().map(|it| (it.attempt, it.done + progress(it))).collect();
        self.steps += u32::from(!runners.is_empty());
        if !runners.is_empty() && self.steps.is_multiple_of(STEPS_KEPT) {
            readings.forget_before(now - Span(length.0 * i64::from(STEPS_KEPT)));
        }
        let losses = runners.iter().map(|it| (it.attempt.0, Span(length.0 - progress(it).0)));
        losses.filter(|it| it.1 != Span::ZERO).collect()
    }
}
