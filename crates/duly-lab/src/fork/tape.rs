//! What came to a cluster from outside, in terms that hold in any fork.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{
    Action, Fact, JobId, JobRef, JobView, Name, NodeId, Reservation, Revived, Span, State, Stop,
    Submitted, Time, Uid,
};

use super::fates::{Attempt, Fates, slack};
use super::{Starts, Task};

pub(crate) struct Tape {
    pub start: State,
    pub begins: Time,
    /// Slurm made the record's decisions, so they are not `decide`'s to repeat.
    pub is_foreign: bool,
    /// When Slurm started each task, in such a record.
    pub(super) slurm_starts: BTreeSet<(Task, Time)>,
    pub events: Vec<Event>,
    /// From when a pass was due until when the controller next wrote anything, in order.
    pub stalls: Vec<(Time, Time)>,
    pub fates: Fates,
    /// The state at the start, and after each change to the cluster, the policy or the accounts.
    pub sites: Vec<State>,
    /// Each as it last was.
    pub reservations: BTreeMap<Name, Arc<Reservation>>,
    /// The submissions that had a promise.
    pub promised: BTreeSet<JobId>,
    /// The submissions that one on the tape depends on.
    pub(super) awaited: BTreeSet<JobId>,
    /// Of those that are arrays, the tasks that had finished before the start.
    pub(super) finished_before: BTreeMap<JobId, Vec<JobView>>,
    /// The tasks that have an id of their own.
    pub(super) split: BTreeMap<JobId, Task>,
    /// With nothing started yet.
    pub(super) watched: Starts,
}

pub(crate) struct Event {
    pub at: Time,
    /// Of its entry.
    pub number: u64,
    pub is_forced: bool,
    pub act: Act,
}

/// Jobs go by their origin and their tasks' indexes.
pub(crate) enum Act {
    /// The controller made a pass here. Unless it was unprovoked, a fork makes one only if due.
    Pass {
        is_unprovoked: bool,
    },
    Submit(Box<Submitted>),
    Revive(Box<Revived>),
    Control {
        action: Action,
        by: Uid,
        jobs: JobRef,
    },
    /// These nodes lost track of the task.
    Lose {
        task: Task,
        nodes: Vec<NodeId>,
        /// With its time of release, if the job was told to stop. Else it ended there and then.
        stop: Option<(Stop, Time)>,
    },
    /// A fact on a job's limit, promise, slot or readings.
    About {
        jobs: JobRef,
        fact: Fact,
    },
    /// A fact on nodes, reservations, accounts or the configuration.
    Site(Fact),
}

impl Tape {
    /// With nothing on it yet.
    pub(super) fn blank(start: State, begins: Time, watched: Starts) -> Self {
        let reservations = start.header().reservations;
        let jobs = || start.jobs_from(JobId::MIN).map(|(job, _)| job);
        Self {
            begins,
            is_foreign: false,
            slurm_starts: BTreeSet::new(),
            events: Vec::new(),
            stalls: Vec::new(),
            fates: Fates::default(),
            sites: vec![start.clone()],
            reservations: reservations.into_iter().map(|it| (it.name.clone(), it)).collect(),
            promised: jobs().filter(|job| job.promise.is_some()).map(|job| job.origin()).collect(),
            awaited: BTreeSet::new(),
            finished_before: BTreeMap::new(),
            split: (jobs().filter(|job| job.id != job.origin()))
                .map(|job| (job.id, Task::of(job)))
                .collect(),
            watched,
            start,
        }
    }

    /// For looking ahead: nothing more arrives, and every job runs for its prediction.
    pub fn of_present(state: &State, now: Time) -> Self {
        let mut tape = Self::blank(state.clone(), now, Starts::default());
        tape.note_running(state, state, now);
        tape.fates.last = state.clone();
        tape
    }

    /// Adds the attempts that run in `present`, of the submissions that are in `known`.
    pub(super) fn note_running(&mut self, present: &State, known: &State, now: Time) {
        for job in present.running_jobs().filter(|job| known.has_issued(job.origin())) {
            if let Some(run) = &job.run {
                self.fates.add(Task::of(job), Attempt::running(present, job, run, now), known);
            }
        }
    }

    pub(super) fn origin_of(&self, id: JobId) -> JobId {
        self.split.get(&id).map_or(id, |task| task.origin)
    }

    /// The stalls that no margin covers.
    pub fn outages(&self) -> impl Iterator<Item = (Time, Time)> {
        self.stalls.iter().copied().filter(|(from, until)| *until - *from > self.longest_hiccup())
    }

    fn longest_hiccup(&self) -> Span {
        slack(self.start.cluster().settings.margins.launch)
    }

    /// When a pass that is due can be made.
    pub(super) fn first_chance(&self, due: Time, has_no_outages: bool) -> Time {
        match self.stalls.get(self.stalls.partition_point(|(_, until)| *until <= due)) {
            Some((from, until)) if has_no_outages && *until - *from > self.longest_hiccup() => due,
            Some((from, until)) if *from <= due => *until,
            _ => due,
        }
    }
}
