//! Taking readings off agents' links. An agent speaks for its own node and that node's jobs alone.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use duly_core::telemetry::{Probe, Reading};
use duly_core::{GpuSet, Job, Name, Sampling, Span, State, Time};
use duly_store::Measured;
use duly_wire::{Attempt, Hello, Measurement};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::runtime::now;
use crate::runtime::stepper::Published;

/// The most that a reading may span, or be old. An agent cut off for longer has lost that time.
const LONGEST: Span = Span::days(2);
const WHOLE_PERMILLE: u64 = 1000;
/// A reading with so many ranks takes one more place among those that wait.
const RANKS_A_PLACE: usize = 16;

pub(super) struct Arrival {
    pub measured: Measured,
    /// The node is a machine of its own, and not one of several that `duly up` runs on one.
    pub is_host: bool,
    _places: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub(in crate::runtime) struct Intake {
    arrivals: Sender<Arrival>,
    places: Arc<Semaphore>,
    published: watch::Receiver<Published>,
}

/// One link's.
pub(in crate::runtime) struct Inlet {
    intake: Intake,
    speaker: Speaker,
    is_host: bool,
}

struct Speaker {
    node: Name,
    /// The attempts that ran there as the link began, each with its count of nodes. The greeting may
    /// end one before its last reading has come.
    greeted: BTreeMap<Attempt, u32>,
}

impl Intake {
    pub(super) fn new(
        arrivals: Sender<Arrival>,
        places: usize,
        published: watch::Receiver<Published>,
    ) -> Self {
        Self { arrivals, places: Arc::new(Semaphore::new(places)), published }
    }

    /// To be called before the engine gets the greeting.
    pub fn open(&self, hello: &Hello) -> Inlet {
        let state = self.published.borrow().state.clone();
        let speaker = Speaker::new(&state, hello.node.clone());
        Inlet { intake: self.clone(), speaker, is_host: hello.hardware.is_some() }
    }
}

impl Inlet {
    /// Never blocks.
    pub fn take(&self, measurements: Vec<Measurement>) {
        let (state, time) = (self.intake.published.borrow().state.clone(), now());
        let measurements = measurements.into_iter().take(Measurement::MOST_AT_ONCE);
        for measured in measurements.filter_map(|it| self.speaker.vet(&state, time, it)) {
            let count = 1 + measured.reading.ranks.len() / RANKS_A_PLACE;
            if let Ok(places) = Arc::clone(&self.intake.places).try_acquire_many_owned(count as u32)
            {
                let arrival = Arrival { measured, is_host: self.is_host, _places: places };
                _ = self.intake.arrivals.send(arrival);
            }
        }
    }
}

fn width(job: &Job) -> Option<(Attempt, u32)> {
    let run = job.run.as_ref()?;
    Some((Attempt { job: job.id, number: run.attempt }, run.allocation.shares.len() as u32))
}

impl Speaker {
    fn new(state: &State, node: Name) -> Self {
        let jobs = state.node_id(&node).into_iter().flat_map(|id| state.jobs_on(id));
        Self { greeted: jobs.filter_map(width).collect(), node }
    }

    /// How many nodes the attempt has, if this is one.
    fn nodes_of(&self, state: &State, attempt: Attempt) -> Option<u32> {
        let present = || {
            let (job, node) = (state.job(attempt.job)?, state.node_id(&self.node)?);
            job.run.as_ref()?.allocation.shares.binary_search_by_key(&node, |it| it.node).ok()?;
            width(job).filter(|(own, _)| *own == attempt).map(|(_, nodes)| nodes)
        };
        present().or_else(|| self.greeted.get(&attempt).copied())
    }

    fn vet(&self, state: &State, now: Time, measurement: Measurement) -> Option<Measured> {
        let Measurement { attempt, ago, span, mut load, mut gpus, mut ranks } = measurement;
        let interval = state.cluster().settings.on_nodes.sampling.interval?;
        if [ago, span].iter().any(|it| !(Span::ZERO..=LONGEST).contains(it)) {
            return None;
        }
        let node = self.node.clone();
        let (probe, nodes) = match attempt {
            None => (Probe::Node(node), 1),
            Some(it) => {
                (Probe::Job { job: it.job, attempt: it.number, node }, self.nodes_of(state, it)?)
            }
        };
        gpus.retain(|gpu| u64::from(gpu.number) < GpuSet::CAPACITY);
        gpus.truncate(GpuSet::CAPACITY as usize);
        ranks.truncate(Measurement::MOST_RANKS);
        gpus.shrink_to_fit();
        ranks.shrink_to_fit();
        let stalls = [
            &mut load.cpu_stall_permille,
            &mut load.memory_stall_permille,
            &mut load.io_stall_permille,
        ];
        for part in gpus.iter_mut().map(|gpu| &mut gpu.busy_permille).chain(stalls).flatten() {
            *part = WHOLE_PERMILLE.min(*part);
        }
        let reading = Reading { at: now - ago, span, load, gpus, ranks };
        let fresh_until = reading.at + Sampling::freshness(interval);
        Some(Measured { probe, reading, fresh_until, nodes })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use duly_core::telemetry::{Load, RankLoad};
    use duly_core::*;

    use super::*;

    /// Two nodes of 4 CPUs, and job 1 with 2 of them on `n1`.
    pub fn with_a_job() -> State {
        let nodes = ["n1", "n2"].map(|name| Node::new(name.into(), 4, 8000)).into();
        let all = Partition::new("all".into(), vec![NodeId(0), NodeId(1)]);
        let cluster = Cluster::new("c".into(), nodes, vec![Partition { is_default: true, ..all }]);
        let mut state = State::default();
        let apply = |state: &mut State, facts: Vec<Fact>| {
            facts.iter().for_each(|fact| _ = state.apply(Time(0), fact).unwrap())
        };
        let facts = admit::configure(&state, cluster, Policy::shipped("easy").unwrap()).unwrap();
        apply(&mut state, [facts, vec![Fact::NodeReady(NodeId(0))]].concat());
        let spec = JobSpec::new(User { uid: Uid(0), gid: 0, name: "root".into() }, "job".into());
        let submission = Submission::new(spec, Request { tasks: Some(2), ..Request::default() });
        let enqueued = admit::enqueue(&state, Time(0), &Caller::owner(Uid(0)), submission, &[]);
        apply(&mut state, enqueued.unwrap().facts);
        let started = decide(&state, Time(0)).facts;
        apply(&mut state, started);
        state
    }

    fn of(job: u64, number: u32) -> Measurement {
        Measurement { attempt: Some(Attempt { job: JobId(job), number }), ..Measurement::default() }
    }

    #[test]
    fn an_agent_speaks_only_for_the_attempts_on_its_node() {
        let mut state = with_a_job();
        let early = |node: &str| Speaker { node: node.into(), greeted: BTreeMap::new() };
        let is_taken =
            |speaker: &Speaker, state: &State, it| speaker.vet(state, Time(9), it).is_some();
        let own = [of(1, 1), of(1, 2), of(2, 1)].map(|it| is_taken(&early("n1"), &state, it));
        assert_eq!(own, [true, false, false]);
        let [late, other] = ["n1", "n2"].map(|node| Speaker::new(&state, node.into()));
        assert!(!is_taken(&other, &state, of(1, 1)));

        let ending = Ending::bare(Time(1), Outcome::Completed);
        state.apply(Time(1), &Fact::Ended { job: JobId(1), ending }).unwrap();
        assert!(is_taken(&late, &state, of(1, 1)) && !is_taken(&early("n1"), &state, of(1, 1)));
    }

    #[test]
    fn a_reading_is_kept_within_bounds() {
        let state = with_a_job();
        let vet = |it| Speaker::new(&state, "n2".into()).vet(&state, Time(9000), it);
        let load = Load { io_stall_permille: Some(u64::MAX), ..Load::default() };
        let ranks = vec![RankLoad::default(); 5000];
        let wild = Measurement { ago: Span(1000), load, ranks, ..Measurement::default() };
        let Measured { probe, reading, .. } = vet(wild.clone()).unwrap();
        assert_eq!((probe, reading.at), (Probe::Node("n2".into()), Time(8000)));
        assert_eq!((reading.load.io_stall_permille, reading.ranks.len()), (Some(1000), 1024));
        assert_eq!(vet(Measurement { ago: Span(-1), ..wild.clone() }), None);
        assert_eq!(vet(Measurement { span: Span(i64::MAX), ..wild }), None);
    }
}
