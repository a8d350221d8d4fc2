//! What would start a job sooner. Each idea is admitted and played as its owner would have to do
//! it, so one that needs a new submission also loses the job's place.

use std::sync::Arc;

use duly_core::{
    Action, ArraySpec, Caller, Change, Control, Fact, GPU, Hold, Job, JobFilter, JobId, Limit,
    Memory, Per, Private, Request, Role, Sight, Span, State, Subject, Submission, Time, Verdict,
    admit,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fork::{Constraint, Fork, Tape, Twist};
use crate::{Stamp, Work};

const OUTLOOK: Span = Span::days(60);
/// In a deep queue this ends a play early, and only what starts the job before then is offered.
const WORK_FOR_EACH: u64 = 50_000;
/// A smaller gain is not worth a word.
const LEAST_GAIN: Span = Span::minutes(1);
const MOST_PARTITIONS: usize = 16;
/// The longest limit that is tried for a job that has none.
const LONGEST_MINUTES: u64 = 30 * 24 * 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    /// As in `with --time=1:00:00`.
    pub change: String,
    /// What makes the change. With none, the job must be submitted again.
    pub command: Option<String>,
    pub start: Stamp,
    pub starts_now: bool,
}

/// The state after a change, and the id that the job then has.
type Changed = Option<(State, JobId)>;

struct Adviser<'a> {
    state: &'a State,
    job: &'a Job,
    index: Option<u32>,
    tape: Tape,
    /// A start is sooner if it is no later than this.
    worthwhile: Time,
    found: Vec<Suggestion>,
}

/// With the start that it is likely to have as it is.
pub(super) fn sooner(
    state: &State,
    sight: &Sight,
    job: &Job,
    index: Option<u32>,
) -> (Option<Stamp>, Vec<Suggestion>) {
    let (now, tape) = (state.now(), Tape::of_present(state, state.now()));
    let mut adviser =
        Adviser { state, job, index, tape, worthwhile: now + OUTLOOK, found: Vec::new() };
    let likely = adviser.play(state.clone(), job.origin(), now + OUTLOOK);
    match likely {
        Ok(Some(start)) if start <= now => return (Some(start.into()), Vec::new()),
        Ok(Some(start)) => adviser.worthwhile = now.max(start - LEAST_GAIN),
        Ok(None) => {}
        Err(reached) => adviser.worthwhile = now.max(reached - LEAST_GAIN),
    }
    adviser.try_in_place();
    adviser.try_less();
    adviser.try_without_constraints();
    if !sight.hides(Private::Partitions) {
        adviser.try_elsewhere();
    }
    adviser.found.sort_by_key(|it| it.start);
    (likely.ok().flatten().map(Into::into), adviser.found)
}

pub(crate) fn slurm_time(minutes: u64) -> String {
    match (minutes / 1440, minutes / 60 % 24, minutes % 60) {
        (0, hours, minutes) => format!("{hours}:{minutes:02}:00"),
        (days, hours, minutes) => format!("{days}-{hours:02}:{minutes:02}:00"),
    }
}

impl Adviser<'_> {
    /// If the work runs out, the error is how far it got.
    fn play(&self, state: State, origin: JobId, until: Time) -> Result<Option<Time>, Time> {
        let (twist, subject) = (Twist::default(), Subject::Job(origin));
        let mut fork = Fork::from_state(&self.tape, &twist, state);
        let first = self.job.tasks.as_ref().and_then(|tasks| tasks.indexes.min());
        fork.starts.watch(&subject, self.index.or(first));
        let played = fork.play_for_starts(until, &Work::bounded(WORK_FOR_EACH));
        match fork.starts.of(&subject) {
            None if played.is_err() => Err(fork.now()),
            start => Ok(start),
        }
    }

    fn start_of(&self, changed: Changed, until: Time) -> Option<Time> {
        changed.and_then(|(state, origin)| self.play(state, origin, until).ok()?)
    }

    fn offer(&mut self, changed: Changed, change: String, command: Option<String>) {
        if let Some(start) = self.start_of(changed, self.worthwhile) {
            let starts_now = start <= self.state.now();
            self.found.push(Suggestion { change, command, start: start.into(), starts_now });
        }
    }

    /// The most below `asked` with which it starts now, or else half of it.
    fn most(&self, asked: u64, change: impl Fn(u64) -> Changed) -> Option<(u64, Changed)> {
        let starts_now = |amount| self.start_of(change(amount), self.state.now()).is_some();
        let (mut low, mut high) = (1, asked.checked_sub(1).filter(|most| *most > 0)?);
        if !starts_now(low) {
            (low, high) = (asked / 2, asked / 2);
        }
        while low < high {
            let middle = (low + high).div_ceil(2);
            if starts_now(middle) { low = middle } else { high = middle - 1 }
        }
        Some((low, change(low)))
    }

    fn owner(&self) -> Caller {
        Caller::user(self.job.spec.owner.uid)
    }

    fn after(&self, mut state: State, facts: &[Fact]) -> Option<State> {
        facts.iter().try_for_each(|fact| state.apply(self.state.now(), fact).map(drop)).ok()?;
        Some(state)
    }

    fn controlled(&self, action: Action) -> Option<State> {
        let tasks = self.job.tasks.as_ref().map(|tasks| tasks.indexes.clone());
        let jobs = vec![duly_core::JobRef { id: self.job.origin(), tasks }];
        let control = Control {
            action,
            filter: JobFilter { jobs, ..JobFilter::default() },
            is_forced: false,
        };
        let done = admit::control(self.state, self.state.now(), &self.owner(), &control);
        self.after(self.state.clone(), &done.facts).filter(|_| done.problems.is_empty())
    }

    fn resubmitted(&self, change: impl FnOnce(&mut Submission)) -> Changed {
        let (job, state) = (self.job, self.controlled(Action::Cancel)?);
        let mut dependency = job.dependency.clone();
        dependency
            .iter_mut()
            .for_each(|it| it.terms.retain(|it| !matches!(it.verdict, Verdict::Met(_))));
        let throttle = self.state.view(job.id)?.array.and_then(|array| array.throttle);
        let array = |tasks: &duly_core::Tasks| {
            Box::new(ArraySpec { indexes: tasks.indexes.clone(), throttle })
        };
        // Its owner's groups are not on record. Those of a partition with only one are sure.
        let own = state
            .cluster()
            .partitions
            .iter()
            .filter(|it| job.request.partitions.contains(&it.name));
        let lists: Vec<_> = own.map(|it| &it.access.allowed_groups).collect();
        let mut submission = Submission {
            held: job.hold.is_some(),
            array: job.tasks.as_deref().map(array),
            dependency,
            groups: lists
                .iter()
                .filter(|it| it.len() == 1)
                .flat_map(|it| it.iter().cloned())
                .collect(),
            ..Submission::new((*job.spec).clone(), (*job.request).clone())
        };
        change(&mut submission);
        if submission.request.partitions == job.request.partitions {
            submission.groups.extend(lists.into_iter().flatten().cloned());
        }
        let role = if job.spec.nice < 0 { Role::Operator } else { Role::User };
        let caller = &Caller { role, ..self.owner() };
        let enqueued = admit::enqueue(&state, self.state.now(), caller, submission, &[]).ok()?;
        Some((self.after(state, &enqueued.facts)?, enqueued.job))
    }

    fn try_in_place(&mut self) {
        let (id, origin) = (self.job.id, self.job.origin());
        let asked = match self.job.request.time_limit() {
            Limit::Finite(limit) => (limit.as_seconds() as u64).div_ceil(60),
            Limit::Unlimited => LONGEST_MINUTES + 1,
        };
        let shortened = |minutes: u64| {
            let change =
                Change::SetLimit { job: id, limit: Limit::Finite(Span::minutes(minutes as i64)) };
            let changed =
                admit::change(self.state, self.state.now(), &self.owner(), change).ok()?;
            Some((self.after(self.state.clone(), &changed.facts)?, origin))
        };
        // The command would cut short the array's running tasks too.
        let is_harmless = self.state.records_of(id).all(|it| it.run.is_none());
        if let Some((minutes, changed)) = is_harmless.then(|| self.most(asked, shortened)).flatten()
        {
            let time = slurm_time(minutes);
            let command = format!("scontrol update JobId={id} TimeLimit={time}");
            self.offer(changed, format!("with --time={time}"), Some(command));
        }
        if self.job.hold == Some(Hold::User) {
            let released = self.controlled(Action::Release).map(|state| (state, origin));
            self.offer(
                released,
                "once released".to_owned(),
                Some(format!("scontrol release {id}")),
            );
        }
    }

    fn try_less(&mut self) {
        let request = Arc::clone(&self.job.request);
        let (nodes, tasks) = (request.min_nodes, request.tasks);
        let tasks_on =
            |count: u64| tasks.map(|all| (u64::from(all) * count).div_ceil(nodes.into()) as u32);
        self.try_smaller(nodes.into(), |it, count| {
            (it.min_nodes, it.max_nodes, it.tasks) =
                (count as u32, Some(count as u32), tasks_on(count));
            let tasks = it.tasks.map(|tasks| format!(" --ntasks={tasks}")).unwrap_or_default();
            format!("--nodes={count}{tasks}")
        });
        self.try_smaller(tasks.filter(|_| nodes == 1).unwrap_or(0).into(), |it, count| {
            it.tasks = Some(count as u32);
            format!("--ntasks={count}")
        });
        self.try_smaller(request.cpus_per_task.into(), |it, count| {
            it.cpus_per_task = count as u32;
            format!("--cpus-per-task={count}")
        });
        if let Some(position) = request.gres.iter().position(|gres| *gres.name == *GPU) {
            self.try_smaller(request.gres[position].count, |it, count| {
                let gpus = &mut it.gres[position];
                gpus.count = count;
                let kind = gpus.kind.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default();
                match gpus.per {
                    Per::Node => format!("--gpus-per-node={kind}{count}"),
                    Per::Task => format!("--gpus-per-task={kind}{count}"),
                    Per::Job => format!("--gpus={kind}{count}"),
                }
            });
        }
        if let Memory::PerNode(mib) = request.memory {
            self.try_smaller(mib.div_ceil(1024), |it, gib| {
                it.memory = Memory::PerNode(gib * 1024);
                format!("--mem={gib}G")
            });
        }
    }

    /// `set` returns the options that ask for that amount.
    fn try_smaller(&mut self, asked: u64, set: impl Fn(&mut Request, u64) -> String) {
        let smaller = |amount| self.resubmitted(|it| drop(set(&mut it.request, amount)));
        if let Some((amount, changed)) = self.most(asked, smaller) {
            let options = set(&mut (*self.job.request).clone(), amount);
            self.offer(changed, format!("with {options}"), None);
        }
    }

    fn try_without(&mut self, option: &str, change: impl FnOnce(&mut Submission)) {
        self.offer(self.resubmitted(change), format!("without {option}"), None);
    }

    fn try_without_constraints(&mut self) {
        let (job, state) = (self.job, self.state);
        for constraint in Constraint::of(&job.request) {
            self.try_without(constraint.option(), |it| constraint.lift(&mut it.request));
        }
        if job.request.wants().max_cost.is_some() {
            self.try_without("--max-cost", |it| it.request.change_wants(|it| it.max_cost = None));
        }
        if job.request.wants().bandwidth.iter().any(|flow| !flow.is_inferred) {
            self.try_without("--bandwidth", |it| {
                it.request.change_wants(|it| it.bandwidth.clear())
            });
        }
        if job.request.exclusive {
            self.try_without("--exclusive", |it| it.request.exclusive = false);
        }
        if job.request.reservation.is_some() {
            self.try_without("--reservation", |it| it.request.reservation = None);
        }
        if job.spec.begin.is_some_and(|begin| begin > state.now()) {
            self.try_without("--begin", |it| Arc::make_mut(&mut it.spec).begin = None);
        }
        if job.dependency.is_some() && job.eligible.is_none() {
            self.try_without("--dependency", |it| it.dependency = None);
        }
    }

    fn try_elsewhere(&mut self) {
        let (job, state) = (self.job, self.state);
        let others = state.cluster().partitions.iter().filter(|it| !it.is_hidden);
        for other in
            others.filter(|it| !job.request.partitions.contains(&it.name)).take(MOST_PARTITIONS)
        {
            let moved = self.resubmitted(|it| it.request.partitions = vec![other.name.clone()]);
            self.offer(moved, format!("with --partition={}", other.name), None);
        }
    }
}
