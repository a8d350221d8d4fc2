//! The hardware beneath a scenario: jobs put loads on it, it slows them where it is short or at
//! fault, and it yields noisy readings. The scheduler and the surveys see only those.

mod measure;
mod noise;
mod runner;
mod speeds;
mod words;

use std::collections::BTreeMap;

use duly_core::{
    BANDWIDTH_SUFFIX, DISK_BANDWIDTH, Fact, JobId, MEMORY_BANDWIDTH, NETWORK_BANDWIDTH, Name,
    NodeId, Pool, Span, State, Time,
};
use duly_store::{StoreError, Telemetry};
use noise::Noise;
use runner::Runner;
pub use speeds::Speeds;
pub use words::{Profile, Setting};

use crate::anomaly::{Fabric, between_surveys};
use crate::chronicle::Readings;
use crate::{Chronicle, Recorder, Simulation, find_job, gauge};

const STEPS_IN_WINDOW: i64 = 10;
/// Readings are kept for so many steps, and the world stands still after so many.
const STEPS_KEPT: u32 = 720;
const MOST_STEPS: u32 = 50_000;

type Attempt = (JobId, u32);

/// What a job is like beside its length. The scheduler never sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nature {
    pub load: Option<Profile>,
    pub speeds: Option<Speeds>,
}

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
    /// The next of each is no earlier.
    step_due: Time,
    survey_due: Time,
}

impl World {
    /// For a submission that has not started.
    pub fn admit<R: Recorder>(
        &mut self,
        simulation: &mut Simulation<R>,
        job: JobId,
        nature: &Nature,
        runs: Span,
    ) {
        self.profiles.extend(nature.load.map(|profile| (job, (profile, runs))));
        if let Some(speeds) = &nature.speeds {
            simulation.set_speeds(job, speeds.clone());
        }
    }

    /// Only with a chronicle can a setting name a job.
    pub fn set(
        &mut self,
        setting: Setting,
        state: &State,
        chronicle: Option<&dyn Chronicle>,
    ) -> Result<(), String> {
        let node = |name: &str| match state.node_id(name) {
            Some(_) => Ok(Name::from(name)),
            None => Err(format!("there is no node {}", name.escape_debug())),
        };
        let attempt = |name: &str| {
            let chronicle = chronicle.ok_or("jobs have no names here")?;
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

    /// While nothing is measured, it waits for the next thing that happens. With no load, it takes
    /// no part in the play.
    pub fn next_step<R: Recorder>(&self, simulation: &mut Simulation<R>) -> Option<Time> {
        let (state, is_alive) = (simulation.state(), self.steps < MOST_STEPS);
        let due = simulation.now().max(self.step_due);
        (is_alive && !self.profiles.is_empty()).then_some(())?;
        let is_loaded = state.running_jobs().any(|job| self.profiles.contains_key(&job.origin()));
        match is_loaded || state.anomalies().next().is_some() {
            true => Some(due),
            false => Some(simulation.next_event()?.max(due)),
        }
    }

    /// Whether a live controller would look at the readings now.
    pub fn takes_survey(&mut self, state: &State, now: Time) -> bool {
        let is_due = now >= self.survey_due;
        if is_due {
            self.survey_due = now + between_surveys(state);
        }
        is_due
    }

    /// What the controller would learn of bandwidth from the readings.
    pub fn gauge(state: &State, now: Time, readings: &Readings) -> Result<Vec<Fact>, StoreError> {
        let state = &state.as_of(now);
        let Some(view) = gauge::view(state) else { return Ok(Vec::new()) };
        let series = |probe: &_, since, until| readings.series(probe, since, until);
        let news = gauge::news(state, readings.probes_since(view.start()), &series)?;
        Ok(news.into_iter().map(|(job, flows)| Fact::Gauged { job, flows }).collect())
    }

    /// Works out the step that begins `now`. Returns how much time each job loses in it.
    pub fn step(
        &mut self,
        state: &State,
        now: Time,
        readings: &mut Readings,
    ) -> Vec<(JobId, Span)> {
        let length = Span(state.policy().book.findings.window().0 / STEPS_IN_WINDOW);
        self.step_due = now + length;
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
        ration_nodes(state, &mut runners);
        let declared =
            state.cluster().licences.iter().find(|it| it.name.ends_with(BANDWIDTH_SUFFIX));
        if let Some(capacity) = self.file_system.or(declared.map(bytes_per_s)) {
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

fn bytes_per_s(bandwidth: &Pool) -> f64 {
    bandwidth.count as f64 * f64::from(1 << 20)
}

/// A node carries what it declares, whether or not the policy counts that.
fn ration_nodes(state: &State, runners: &mut [Runner]) {
    let channels = [
        (DISK_BANDWIDTH, runner::DISK),
        (NETWORK_BANDWIDTH, runner::NETWORK),
        (MEMORY_BANDWIDTH, runner::MEMORY),
    ];
    for (id, node) in (0..).map(NodeId).zip(&state.cluster().nodes) {
        for (name, of) in channels {
            let Some(pool) = node.pools.iter().find(|it| *it.name == *name) else { continue };
            let users = runners.iter_mut().filter(|it| {
                it.shares.iter().any(|share| share.node == id)
                    && !(of == runner::NETWORK && it.is_isolated)
            });
            runner::ration(users.map(|it| (it, 1)).collect(), of, bytes_per_s(pool));
        }
    }
}
