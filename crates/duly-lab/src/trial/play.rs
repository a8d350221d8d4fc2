//! Playing a workload under a policy, or under several at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{iter, thread};

use duly_core::forecast::Forecaster;
use duly_core::{
    Ask, Caller, Change, Control, Fact, JobFilter, JobId, JobRef, JobView, Name, Policy, Refusal,
    Submission, Target, Time, Uid, admit,
};

use super::surroundings::Surroundings;
use super::watcher::Watcher;
use super::{Arrival, Course, Event, Fate, Results, Workload, amendments, site};
use crate::{Recorder, SimError, Simulation};

/// Is told now and then how many more jobs have ended. If it says no, the play stops with an error.
pub type KeepGoing<'a> = &'a dyn Fn(u64) -> bool;

pub struct Setup<'a> {
    pub forecasts: bool,
    /// Only for a workload with no opening state is its record whole.
    pub recorder: Option<&'a mut dyn Recorder>,
    pub keep_going: KeepGoing<'a>,
}

pub fn play(workload: &Workload, policy: &Policy) -> Result<Results, SimError> {
    play_with(workload, policy, Setup { forecasts: false, recorder: None, keep_going: &|_| true })
}

/// On as many threads as there are cores. `keep_going` is called on this one.
pub fn play_all(
    workload: &Workload,
    policies: &[Policy],
    keep_going: KeepGoing,
) -> Result<Vec<Results>, SimError> {
    let (next, ended, is_wanted) = (AtomicUsize::new(0), AtomicU64::new(0), AtomicBool::new(true));
    let tell = |more: u64| {
        ended.fetch_add(more, Relaxed);
        is_wanted.load(Relaxed)
    };
    let (sender, receiver) = mpsc::channel();
    let mut played = BTreeMap::new();
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        for sender in iter::repeat_n(sender, cores.min(policies.len())) {
            let (next, tell) = (&next, &tell);
            scope.spawn(move || {
                let turns = iter::repeat_with(|| next.fetch_add(1, Relaxed));
                for turn in turns.take_while(|turn| *turn < policies.len()) {
                    let setup = Setup { forecasts: false, recorder: None, keep_going: tell };
                    _ = sender.send((turn, play_with(workload, &policies[turn], setup)));
                }
            });
        }
        loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok((turn, results)) => _ = played.insert(turn, results),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            is_wanted.fetch_and(keep_going(ended.swap(0, Relaxed)), Relaxed);
        }
    });
    played.into_values().collect()
}

pub fn play_with(workload: &Workload, policy: &Policy, setup: Setup) -> Result<Results, SimError> {
    let forecasts = setup.forecasts;
    let mut player = Player::open(workload, policy, Watcher::new(workload, setup))?;
    if forecasts {
        player.simulation.forecast_with(Forecaster::at_submission());
    }
    let (mut events, mut row) = (workload.events.iter().peekable(), 0);
    for arrival in &workload.jobs {
        if !arrival.is_carried {
            let is_due = |it: &&(_, Event)| {
                it.0 < arrival.at || (it.0 == arrival.at && !it.1.is_about_a_job())
            };
            while let Some((at, event)) = events.next_if(is_due) {
                player.advance_to(*at)?;
                player.enact(event)?;
            }
            player.advance_to(arrival.at)?;
            player.submit(arrival, row)?;
        } else {
            player.rank(JobId(arrival.number as u64), arrival)?;
        }
        row += arrival.count();
    }
    for (at, event) in events {
        player.advance_to(*at)?;
        player.enact(event)?;
    }
    player.surroundings.see_out(&mut player.simulation)?;
    let (state, watcher) = player.simulation.finish()?;
    Ok(watcher.finish(workload, state, player.first_refusal))
}

struct Player<'a> {
    simulation: Simulation<Watcher<'a>>,
    surroundings: Surroundings,
    /// For each number that something names, its ids here: more than one under a higher load.
    ids: BTreeMap<i64, Vec<JobId>>,
    /// The numbers that dependencies name.
    awaited: BTreeSet<i64>,
    /// Nothing records who was in which group, so everybody is in all that a partition admits.
    groups: Vec<Name>,
    first_refusal: Option<(i64, Refusal)>,
    is_ranked_by_slurm: bool,
}

impl<'a> Player<'a> {
    fn open(
        workload: &Workload,
        policy: &Policy,
        mut watcher: Watcher<'a>,
    ) -> Result<Self, SimError> {
        let dependencies = workload.jobs.iter().flat_map(|job| &job.submission.dependency);
        let terms = dependencies.flat_map(|it| &it.terms);
        let awaited: BTreeSet<_> = terms.map(|term| term.target.id().0 as i64).collect();
        let of_events = workload.events.iter().filter_map(|(_, event)| match event {
            Event::Control { job, .. } | Event::Promise { job, .. } | Event::Amend { job, .. } => {
                Some(*job)
            }
            _ => None,
        });
        let requests = workload.jobs.iter().flat_map(|job| {
            let components = job.submission.components.iter().map(|it| &it.request);
            components.chain([&job.submission.request])
        });
        let neighbours = requests.flat_map(|it| &it.neighbours).flat_map(|it| it.named());
        let named =
            awaited.iter().copied().chain(of_events).chain(neighbours.map(|id| id.0 as i64));
        let mut ids: BTreeMap<_, _> = named.map(|number| (number, Vec::new())).collect();

        let (cluster, begins) = (workload.cluster.clone(), workload.begins);
        let access = cluster.partitions.iter().map(|it| &it.access);
        let groups = access.flat_map(|it| it.allowed_groups.iter().cloned()).collect();
        let mut simulation = match &workload.opening {
            None => Simulation::new(cluster, policy.clone(), begins, watcher)?,
            Some(state) => {
                let (mut courses, mut row) = (BTreeMap::new(), 0);
                for arrival in &workload.jobs {
                    if arrival.is_carried {
                        let id = JobId(arrival.number as u64);
                        watcher.carry(arrival, row, state, begins);
                        watcher.awaited.extend(awaited.get(&arrival.number).map(|_| id));
                        ids.entry(arrival.number).and_modify(|ids| ids.push(id));
                        courses.insert((id, None), arrival.course);
                        courses
                            .extend(arrival.courses.iter().map(|(at, it)| ((id, Some(*at)), *it)));
                    }
                    row += arrival.count();
                }
                let mut simulation = Simulation::resume(state.clone(), begins, courses, watcher);
                site::configure(&mut simulation, cluster)?;
                // Even a policy that is in force is activated, so that all begin alike.
                simulation.input(vec![Fact::PolicyActivated(policy.clone().into())])?;
                simulation
            }
        };
        if !workload.accounts.is_empty() {
            let edits = workload.accounts.clone();
            simulation.input(vec![Fact::RegistryEdited { edits, by: Uid(0) }])?;
        }
        let is_ranked_by_slurm = workload.is_ranked_by_slurm(policy);
        let (surroundings, first_refusal) = Default::default();
        Ok(Self {
            simulation,
            surroundings,
            ids,
            awaited,
            groups,
            first_refusal,
            is_ranked_by_slurm,
        })
    }

    fn advance_to(&mut self, time: Time) -> Result<(), SimError> {
        self.surroundings.advance_to(&mut self.simulation, time)
    }

    /// Gives the submission's waiting records Slurm's priority, if the policy stands for that.
    fn rank(&mut self, id: JobId, arrival: &Arrival) -> Result<(), SimError> {
        if !self.is_ranked_by_slurm {
            return Ok(());
        }
        let (state, components) =
            (self.simulation.state(), arrival.submission.components.len() as u64);
        let records = (id.0..=id.0 + components).flat_map(|id| state.records_of(JobId(id)));
        let waiting = records.filter(|job| job.run.is_none());
        let priorities = waiting.map(|job| (job.id, arrival.slurms_priority)).collect();
        self.simulation.input(vec![Fact::Reranked { begins_sweep: false, priorities, next: None }])
    }

    fn submit(&mut self, arrival: &Arrival, row: usize) -> Result<(), SimError> {
        let mut submission = arrival.submission.clone();
        submission.groups.clone_from(&self.groups);
        let past = self.retarget(&mut submission);
        self.rename_neighbours(&mut submission);
        // Whatever its owner asked for was allowed then.
        let caller = Caller::owner(submission.spec.owner.uid);
        self.simulation.recorder_mut().next_row = row;
        let id = match self.simulation.submit(&caller, submission, &past, arrival.course.runs)? {
            Ok(id) => id,
            Err(refusal) => {
                let rows = &mut self.simulation.recorder_mut().jobs[row..row + arrival.count()];
                rows.iter_mut().for_each(|job| job.fate = Fate::Refused);
                self.first_refusal.get_or_insert((arrival.number, refusal));
                return Ok(());
            }
        };
        self.rank(id, arrival)?;
        if let Some(nature) = &arrival.nature {
            self.surroundings.world.admit(&mut self.simulation, id, nature, arrival.course.runs);
        }
        if arrival.course != Course::completing(arrival.course.runs) {
            self.simulation.set_course((id, None), arrival.course);
        }
        for (&index, &course) in &arrival.courses {
            let of = match arrival.submission.array {
                Some(_) => (id, Some(index)),
                None => (JobId(id.0 + u64::from(index)), None),
            };
            self.simulation.set_course(of, course);
        }
        self.ids.get_mut(&arrival.number).into_iter().for_each(|ids| ids.push(id));
        if self.awaited.contains(&arrival.number) {
            self.simulation.recorder_mut().awaited.insert(id);
        }
        Ok(())
    }

    /// A job that is not here is nobody's neighbour.
    fn rename_neighbours(&self, submission: &mut Submission) {
        let own = |id: &JobId| self.ids.get(&(id.0 as i64))?.last().copied();
        let components = submission.components.iter_mut().map(|it| &mut it.request);
        for it in components.chain([&mut submission.request]).flat_map(|it| &mut it.neighbours) {
            it.near = it.near.iter().filter_map(own).collect();
            it.apart_from = it.apart_from.iter().filter_map(own).collect();
        }
    }

    /// Returns the finished records that it depends on. A term on a job that is not here holds.
    fn retarget(&self, submission: &mut Submission) -> Vec<JobView> {
        let Some(dependency) = &mut submission.dependency else { return Vec::new() };
        for term in &mut dependency.terms {
            let own = self.ids.get(&(term.target.id().0 as i64)).and_then(|ids| ids.first());
            let (Target::Job(id) | Target::Array(id) | Target::Task(id, _)) = &mut term.target;
            *id = own.copied().unwrap_or(JobId::MAX);
        }
        let targets = admit::past_targets(self.simulation.state(), Some(dependency));
        let past = &self.simulation.recorder().past;
        targets.iter().filter_map(|id| past.get(id)).flatten().cloned().collect()
    }

    fn enact(&mut self, event: &Event) -> Result<(), SimError> {
        let (state, now) = (self.simulation.state(), self.simulation.now());
        let ids = |number: &i64| self.ids.get(number).into_iter().flatten().copied();
        let facts = match event {
            Event::Control { action, job, tasks } => {
                let jobs: Vec<_> = ids(job).map(|id| JobRef { id, tasks: tasks.clone() }).collect();
                // An empty filter would pass every job.
                if jobs.is_empty() {
                    return Ok(());
                }
                let filter = JobFilter { jobs, ..JobFilter::default() };
                let control = Control { action: *action, filter, is_forced: true };
                admit::control(state, now, &site::OPERATOR, &control).facts
            }
            Event::Promise { job, ask } => {
                let Some(id) = ids(job).next() else { return Ok(()) };
                let promise = |ask| {
                    let change = Change::Forced(Box::new(Change::Promise(vec![(id, ask)])));
                    admit::change(state, now, &site::OPERATOR, change).map(|it| it.facts)
                };
                let external = |_| promise(Ask { is_external: true, ..ask.clone() });
                promise(ask.clone()).or_else(external).unwrap_or_default()
            }
            Event::Amend { job, tasks, request } => {
                let mut ids = Vec::from_iter(ids(job)).into_iter();
                return ids.try_for_each(|id| {
                    amendments::enact(&mut self.simulation, id, tasks, request)
                });
            }
            Event::World(words) => {
                self.surroundings.set(state, words);
                return Ok(());
            }
            _ => return site::enact(&mut self.simulation, event),
        };
        self.simulation.input(facts)
    }
}
