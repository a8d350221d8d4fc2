//! Playing a trace: each of its records is an ordinary submission.

use std::sync::Arc;

use duly_core::forecast::Forecaster;
use duly_core::{
    Caller, Cluster, Edit, Entry, Fact, JobId, JobSpec, JobView, Limit, Name, Node, Policy,
    Refusal, Request, Span, StartReason, State, Submission, Time, Uid, User,
};
use rustc_hash::FxHashMap;

use crate::told::Tellings;
use crate::{JobTimes, Recorder, SimError, Simulation, Told, Trace, TraceJob};

pub struct Replay<'a> {
    pub trace: &'a Trace,
    pub cluster: Cluster,
    pub policy: Policy,
    /// The accounts that the cluster begins with.
    pub accounts: Vec<Edit>,
    /// Whether each job that waits gets a forecast when it is submitted.
    pub forecasts: bool,
    pub recorder: Option<&'a mut dyn Recorder>,
    /// Is told now and then how many jobs have finished.
    pub progress: &'a dyn Fn(u64),
}

/// What became of a trace's jobs.
#[derive(Debug)]
pub struct Schedule {
    /// In the order of the trace's jobs. A job that never started has `None`.
    pub jobs: Vec<Option<Played>>,
    /// The first job that was refused, by its number in the trace, and why.
    pub first_refusal: Option<(i64, Refusal)>,
    pub state: State,
    tellings: Tellings,
}

impl Schedule {
    pub fn times(&self, trace: &Trace) -> impl Iterator<Item = JobTimes> {
        trace.jobs.iter().zip(&self.jobs).map(|(job, played)| JobTimes {
            number: job.number,
            submit_s: job.submit_s,
            start_s: played.map(|played| played.start_s),
            end_s: played.map(|played| played.start_s + job.run_s),
            run_s: job.run_s,
            cpu_seconds: f64::from(job.width) * job.run_s as f64,
            was_backfilled: played.is_some_and(|played| played.was_backfilled),
            slices: 0,
            moves: 0,
            told: played.map_or(Told::default(), |it| {
                self.tellings.of(it.id, job.submit_s, Some(it.start_s))
            }),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Played {
    pub id: JobId,
    /// In the trace's own seconds.
    pub start_s: i64,
    pub was_backfilled: bool,
}

/// The machine that a trace's header describes, as one node.
pub fn trace_node(trace: &Trace) -> Option<Node> {
    Some(Node::new("machine".into(), trace.processors?, 0))
}

struct Watcher<'a> {
    first_job: JobId,
    epoch: Time,
    /// By job id.
    starts: Vec<Option<Played>>,
    tellings: Tellings,
    finished: u64,
    next: Option<&'a mut dyn Recorder>,
    progress: &'a dyn Fn(u64),
}

impl Recorder for Watcher<'_> {
    fn record(&mut self, entry: Entry, finished: &mut Vec<JobView>) -> Result<(), SimError> {
        self.tellings.note(&entry);
        for fact in &entry.facts {
            if let Fact::Started(started) = fact {
                self.starts[(started.job.0 - self.first_job.0) as usize] = Some(Played {
                    id: started.job,
                    start_s: (entry.at - self.epoch).as_seconds(),
                    was_backfilled: started.reason == StartReason::Backfill,
                });
            }
        }
        if let [Fact::Ended { .. }] = entry.facts[..] {
            self.finished += 1;
            if self.finished.is_multiple_of(1024) {
                (self.progress)(self.finished);
            }
        }
        self.next.as_mut().map_or(Ok(()), |next| next.record(entry, finished))
    }

    fn keeps_history(&self) -> bool {
        self.next.is_some()
    }

    fn reached(&mut self, state: &State) {
        self.next.iter_mut().for_each(|next| next.reached(state));
    }
}

pub fn replay(replay: Replay) -> Result<Schedule, SimError> {
    let Replay { trace, cluster, policy, accounts, forecasts, recorder, progress } = replay;
    let (first_job, epoch) = (cluster.settings.first_job_id, trace.epoch);
    let (starts, tellings) = (vec![None; trace.jobs.len()], Tellings::new(epoch, forecasts));
    let watcher =
        Watcher { first_job, epoch, starts, tellings, finished: 0, next: recorder, progress };
    let mut simulation = Simulation::new(cluster, policy, epoch, watcher)?;
    if !accounts.is_empty() {
        simulation.input(vec![Fact::RegistryEdited { edits: accounts, by: Uid(0) }])?;
    }
    if forecasts {
        simulation.forecast_with(Forecaster::at_submission());
    }
    let (mut users, mut accepted, mut first_refusal) = (FxHashMap::default(), Vec::new(), None);
    for job in &trace.jobs {
        simulation.advance_to(epoch + Span::seconds(job.submit_s))?;
        let user = users.entry(job.user).or_insert_with(|| Name::from(format!("user{}", job.user)));
        let caller = &Caller::user(Uid(job.user));
        let verdict =
            simulation.submit(caller, submission(job, user), &[], Span::seconds(job.run_s))?;
        accepted.push(verdict.is_ok());
        if let Err(refusal) = verdict {
            first_refusal.get_or_insert((job.number, refusal));
        }
    }
    let (state, watcher) = simulation.finish()?;
    // Ids are given in order, and only to the jobs that are accepted.
    let mut starts = watcher.starts.into_iter();
    let jobs = accepted.into_iter().map(|accepted| accepted.then(|| starts.next()?)?).collect();
    Ok(Schedule { jobs, first_refusal, state, tellings: watcher.tellings })
}

pub(crate) fn submission(job: &TraceJob, user: &Name) -> Submission {
    let owner = User { uid: Uid(job.user), gid: job.group, name: Arc::clone(user) };
    // Ids count from the cluster's first, so the name keeps the trace's own number.
    let spec = JobSpec::new(owner, job.number.to_string().into());
    let limit = Some(Limit::Finite(Span::seconds(job.limit_s)));
    Submission::new(spec, Request { tasks: Some(job.width), limit, ..Request::default() })
}
