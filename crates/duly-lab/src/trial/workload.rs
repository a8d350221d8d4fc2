//! What came to a cluster from outside, in terms that hold under any policy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

use duly_core::{
    Action, Ask, ClosureKind, Cluster, Edit, Fact, Name, Policy, Request, Span, State, Submission,
    TaskSet, Time,
};

use super::{Course, OfSlurm};
use crate::Trace;
use crate::replay::submission;
use crate::world::Nature;

/// The most jobs in a workload, with each task of an array.
pub const MOST_JOBS: usize = 2_000_000;

#[derive(Clone, Debug)]
pub struct Workload {
    pub cluster: Cluster,
    /// The accounts that the cluster begins with.
    pub accounts: Vec<Edit>,
    /// The policy that the cluster had, or that its configuration names.
    pub policy: Policy,
    /// The state that a play goes on from, if not an empty one.
    pub opening: Option<State>,
    pub begins: Time,
    /// What is submitted before this only fills the cluster, and is in no figure.
    pub counts_from: Time,
    /// Where its record stops, if jobs were left then. Utilisation is measured up to here.
    pub ends: Option<Time>,
    /// In order of submission.
    pub jobs: Vec<Arrival>,
    /// In order of time.
    pub events: Vec<(Time, Event)>,
    /// Records of its source that are not among the jobs.
    pub dropped: usize,
    /// What was left out or assumed, a sentence each.
    pub notes: Vec<String>,
    /// If it is from a record of Slurm's.
    pub of_slurm: Option<OfSlurm>,
}

/// One submission.
#[derive(Clone, Debug)]
pub struct Arrival {
    /// What its source calls it. Dependencies and events name jobs by this.
    pub number: i64,
    pub at: Time,
    pub submission: Submission,
    pub course: Course,
    /// For the tasks of an array by index, or for later components by offset, where they differ.
    pub courses: BTreeMap<u32, Course>,
    /// Only a scenario says. It is boxed, since most workloads are long and have none.
    pub(crate) nature: Option<Box<Nature>>,
    /// It is in the opening state already, with its number as its id.
    pub is_carried: bool,
    /// The last that Slurm gave it while it waited, or 0.
    pub slurms_priority: u32,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// A hold, a release, or the cancellation of a job that had not started.
    Control {
        action: Action,
        job: i64,
        tasks: Option<TaskSet>,
    },
    /// If it cannot be guaranteed, it stands as an external one.
    Promise {
        job: i64,
        ask: Ask,
    },
    /// Some tasks of an array, or a job of the opening state, ask for this instead.
    Amend {
        job: i64,
        tasks: TaskSet,
        request: Arc<Request>,
    },
    Close(Name, ClosureKind),
    Open(Name),
    Lose(Name),
    Regain(Name),
    Configure(Arc<Cluster>),
    /// A fact on accounts or reservations.
    Site(Fact),
    /// The words of a scenario's `world` line.
    World(Vec<OsString>),
}

impl Event {
    /// At one instant these follow the submissions, and all others come before them.
    pub(super) fn is_about_a_job(&self) -> bool {
        matches!(self, Self::Control { .. } | Self::Promise { .. } | Self::Amend { .. })
    }
}

impl Arrival {
    pub fn new(number: i64, at: Time, submission: Submission, runs: Span) -> Self {
        let course = Course::completing(runs);
        Self {
            number,
            at,
            submission,
            course,
            courses: BTreeMap::new(),
            nature: None,
            is_carried: false,
            slurms_priority: 0,
        }
    }

    /// Its tasks or its components.
    pub fn count(&self) -> usize {
        let tasks = self.submission.array.as_ref().map(|it| it.indexes.len() as usize);
        tasks.unwrap_or(1 + self.submission.components.len())
    }
}

impl Workload {
    /// With no jobs yet.
    pub fn new(cluster: Cluster, accounts: Vec<Edit>, begins: Time) -> Self {
        Self {
            cluster,
            accounts,
            policy: Policy::default(),
            opening: None,
            begins,
            counts_from: begins,
            ends: None,
            jobs: Vec::new(),
            events: Vec::new(),
            dropped: 0,
            notes: Vec::new(),
            of_slurm: None,
        }
    }

    pub fn of_trace(trace: &Trace, cluster: Cluster, accounts: Vec<Edit>) -> Self {
        let mut users = BTreeMap::new();
        let jobs = trace.jobs.iter().map(|job| {
            let user = users.entry(job.user).or_insert_with(|| format!("user{}", job.user).into());
            let at = trace.epoch + Span::seconds(job.submit_s);
            Arrival::new(job.number, at, submission(job, user), Span::seconds(job.run_s))
        });
        let mut workload =
            Self { jobs: jobs.collect(), ..Self::new(cluster, accounts, trace.epoch) };
        workload.leave_out(
            trace.dropped,
            "no width, run time or time limit, or wider than the machine",
        );
        workload
    }

    pub fn leave_out(&mut self, count: usize, cause: &str) {
        self.dropped += count;
        if count > 0 {
            self.notes
                .push(format!("{} left out: {cause}.", crate::prose::counted(count, "record")));
        }
    }

    /// What a reader of the policy's figures would not expect.
    pub fn caveat(&self, policy: &Policy) -> Option<String> {
        let name = &policy.name;
        if self.is_ranked_by_slurm(policy) {
            return Some(format!(
                "Under {name}, jobs keep the priorities that Slurm gave them, and Duly backfills. \
                 Hold it against the waits as recorded to see how closely a play follows Slurm."
            ));
        }
        let gets_accounts =
            |(_, event): &(_, Event)| matches!(event, Event::Site(Fact::RegistryEdited { .. }));
        (policy.has_pools
            && self.registry().accounts.len() < 3
            && !self.events.iter().any(gets_accounts))
        .then(|| {
            format!(
                "There are not two accounts, so {name} has nothing to divide the cluster among."
            )
        })
    }

    /// With each task of an array.
    pub fn job_count(&self) -> usize {
        self.jobs.iter().map(Arrival::count).sum()
    }

    /// From its first submission that counts to its last.
    pub fn period(&self) -> (Time, Time) {
        let at = |job: Option<&Arrival>| job.map_or(self.begins, |it| it.at).max(self.counts_from);
        (at(self.jobs.first()), at(self.jobs.last()))
    }

    /// Plays it on another cluster than its record's.
    pub fn move_to(&mut self, cluster: Cluster, accounts: Vec<Edit>, policy: Policy) {
        self.events.retain(|(_, event)| !matches!(event, Event::Configure(_)));
        (self.cluster, self.accounts, self.policy) = (cluster, accounts, policy);
    }

    /// Drops all that comes from `time` on.
    pub fn end_at(&mut self, time: Time) {
        let kept = self.jobs.partition_point(|job| job.at < time);
        if kept < self.jobs.len() {
            self.jobs.truncate(kept);
            // A job that is held, or a node that is out, must still come back.
            self.events.retain(|(at, event)| {
                *at < time || !matches!(event, Event::Close(..) | Event::Lose(_))
            });
            self.ends = Some(time);
        }
    }
}
