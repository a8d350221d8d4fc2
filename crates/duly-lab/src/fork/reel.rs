//! Reading a stretch of the journal onto a tape, and holding its decisions against `decide`.

use std::collections::{BTreeMap, VecDeque};

use duly_core::{
    Ending, Entry, Fact, Job, JobFilter, JobId, JobQuery, JobRef, Outcome, Source, Span, State,
    Time, decide,
};

use super::fates::Attempt;
use super::input::act_of;
use super::tape::{Act, Event};
use super::{Halt, Starts, Tape, Task, Work, foreign};
use crate::Chronicle;
use crate::pledge::is_own_mistake;

const PAGE: usize = 512;
/// What it costs to read and keep one fact, against applying it. This bounds a tape's memory too.
const READING: u64 = 4;

pub(crate) struct Reel<'a> {
    chronicle: &'a dyn Chronicle,
    work: &'a Work,
    page: VecDeque<Entry>,
    /// Of the next entry.
    number: u64,
    next_pass: Option<Time>,
    tape: Tape,
    /// For each running job: when it was told to end, when it was last suspended, how far it
    /// was past a limit that was changed, and how long its launch took.
    told: BTreeMap<JobId, Time>,
    paused: BTreeMap<JobId, Time>,
    overstays: BTreeMap<JobId, Span>,
    launches: BTreeMap<JobId, Span>,
    /// As recorded.
    pub state: State,
    pub starts: Starts,
    pub passes: u64,
    /// The first pass at which `decide` returns something else: its entry and its time.
    pub first_difference: Option<(u64, Time)>,
}

impl<'a> Reel<'a> {
    /// Begins with the entry `first`, which was made at `begins`.
    pub fn open(
        chronicle: &'a dyn Chronicle,
        (first, begins): (u64, Time),
        watched: Starts,
        work: &'a Work,
    ) -> Result<Self, Halt> {
        let (mut state, is_foreign) = (chronicle.state_after(first - 1)?, chronicle.is_foreign());
        if is_foreign {
            foreign::forget_promises(&mut state)?;
        }
        Ok(Self {
            chronicle,
            work,
            page: VecDeque::new(),
            number: first,
            next_pass: None,
            tape: Tape { is_foreign, ..Tape::blank(state.clone(), begins, watched.clone()) },
            told: BTreeMap::new(),
            paused: BTreeMap::new(),
            overstays: BTreeMap::new(),
            launches: BTreeMap::new(),
            state,
            starts: watched,
            passes: 0,
            first_difference: None,
        })
    }

    /// The time of the next entry.
    pub fn peek(&mut self) -> Result<Option<Time>, Halt> {
        if self.page.is_empty() && self.number <= self.chronicle.length() {
            self.page = self.chronicle.entries(self.number, PAGE)?.into();
        }
        Ok(self.page.front().map(|entry| entry.at))
    }

    /// Takes the entry that `peek` found. `see` gets each fact with the state before it.
    pub fn advance(&mut self, mut see: impl FnMut(&State, Time, &Fact)) -> Result<(), Halt> {
        let Some(Entry { at, source, mut facts }) = self.page.pop_front() else { return Ok(()) };
        self.work.spend(READING * facts.len() as u64)?;
        if self.tape.is_foreign {
            facts.retain(|fact| !matches!(fact, Fact::Promised { .. }));
            let acts = facts.iter().flat_map(|fact| foreign::rerankings(&self.state, fact));
            let number = self.number;
            self.tape.events.extend(acts.map(|act| Event { at, number, is_forced: false, act }));
        } else {
            self.find_stall(at)?;
        }
        let is_forced = facts.iter().any(|fact| matches!(fact, Fact::Forced { .. }));
        if source != Source::Input {
            self.check_pass(at, &facts)?;
        }
        for fact in &facts {
            see(&self.state, at, fact);
            if let Some(act) =
                (source == Source::Input).then(|| act_of(&self.state, fact)).flatten()
            {
                self.push(Event { at, number: self.number, is_forced, act });
                self.next_pass = Some(at);
            }
            self.note(at, fact);
            self.state.apply(at, fact)?;
            if let Fact::Configured(_) | Fact::PolicyActivated(_) | Fact::RegistryEdited { .. } =
                fact
            {
                self.tape.sites.push(self.state.clone());
            }
        }
        self.number += 1;
        Ok(())
    }

    /// Looks in later history for how long the jobs took that are still there.
    pub fn finish(mut self, now: Time) -> Result<Tape, Halt> {
        let live = self.state.jobs_from(JobId::MIN).map(|(job, _)| job.origin());
        let jobs: Vec<JobRef> = live.map(Into::into).collect();
        if self.number <= self.chronicle.length() && !jobs.is_empty() {
            self.work.spend(READING * jobs.len() as u64)?;
            let mut later = self.chronicle.jobs(&JobQuery {
                filter: JobFilter { jobs, ..JobFilter::default() },
                ended_since: Some(self.tape.begins),
                submitted_until: None,
                earlier_attempts: true,
            })?;
            later.sort_by_key(|job| job.restarts);
            for job in later {
                let index = job.array.as_ref().and_then(|array| array.indexes.min());
                let task = Task { origin: job.origin(), index: index.unwrap_or(0) };
                let attempt = Attempt::finished(&self.state, &job);
                attempt.inspect(|it| self.tape.fates.add(task, *it, &self.state));
            }
        }
        self.find_finished_before()?;
        self.tape.note_running(self.chronicle.state(), &self.state, now);
        // What is known of an attempt that outlasts the tape still holds.
        let unread = self.page.front().map(|entry| entry.at);
        for job in self.state.running_jobs() {
            let stop_took = unread.zip(self.told.get(&job.id)).map(|(until, told)| until - *told);
            let launch_took = self.launches.get(&job.id).copied();
            let overstayed = self.overstays.get(&job.id).copied().unwrap_or_default();
            let number = job.run.as_ref().map_or(0, |run| run.attempt);
            if let Some(attempt) = self.tape.fates.attempt_mut(Task::of(job), number) {
                (attempt.launch_took, attempt.overstayed) = (launch_took, overstayed);
                // It was told to end, and had not by the first entry that is left unread.
                attempt.stop_took = stop_took;
            }
        }
        self.tape.fates.last = self.state;
        Ok(self.tape)
    }

    fn find_finished_before(&mut self) -> Result<(), Halt> {
        let Tape { start, awaited, finished_before, .. } = &mut self.tape;
        let arrays = start.arrays_from(JobId::MIN).filter(|array| awaited.contains(&array.id));
        for array in arrays.filter(|array| !array.progress.begun.is_empty()) {
            let filter = JobFilter::for_job(array.id);
            let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
            let mut tasks = self.chronicle.jobs(&query)?;
            self.work.spend(READING * tasks.len() as u64)?;
            tasks.retain(|task| start.has_issued(task.id) && start.job(task.id).is_none());
            finished_before.insert(array.id, tasks);
        }
        Ok(())
    }

    /// A pass that was due before `at`, that had something to do and is not in the journal, shows
    /// that the controller was late or down.
    fn find_stall(&mut self, at: Time) -> Result<(), Halt> {
        while let Some(due) = self.next_pass.filter(|due| *due < at) {
            let due = due.max(self.state.now());
            let decision = decide(&self.state, due);
            self.work.spend_on_pass(&self.state, &decision)?;
            self.next_pass = if decision.facts.is_empty() { decision.next } else { Some(at) };
            match self.tape.stalls.last_mut() {
                _ if decision.facts.is_empty() => {}
                Some((_, until)) if *until == due => *until = at,
                _ => self.tape.stalls.push((due, at)),
            }
        }
        Ok(())
    }

    fn check_pass(&mut self, at: Time, recorded: &[Fact]) -> Result<(), Halt> {
        let decision = decide(&self.state, at);
        self.work.spend_on_pass(&self.state, &decision)?;
        if decision.facts != recorded {
            self.first_difference.get_or_insert((self.number, at));
        }
        let act = Act::Pass { is_unprovoked: self.next_pass.is_none_or(|due| due > at) };
        self.push(Event { at, number: self.number, is_forced: false, act });
        (self.next_pass, self.passes) = (decision.next, self.passes + 1);
        Ok(())
    }

    /// One command on many tasks of an array stays one. A promise's slot is for the fork to find.
    fn push(&mut self, event: Event) {
        if let Some(last) = self.tape.events.last().filter(|it| it.number == event.number)
            && let Act::About { fact: Fact::Promised { job, .. }, .. } = &last.act
            && matches!(&event.act, Act::About { fact: Fact::SlotHeld { job: same, .. }, .. } if same == job)
        {
            return;
        }
        if let Some(last) = self.tape.events.last_mut().filter(|it| it.number == event.number)
            && let Act::Control { action, jobs: JobRef { id, tasks: Some(tasks) }, .. } =
                &mut last.act
            && let Act::Control { action: same, jobs: more, .. } = &event.act
            && (*action, *id) == (*same, more.id)
        {
            return more.tasks.iter().for_each(|more| *tasks |= more);
        }
        self.tape.events.push(event);
    }

    fn note(&mut self, at: Time, fact: &Fact) {
        let state = &self.state;
        match fact {
            Fact::Submitted(submitted) => {
                for term in submitted.dependency.iter().flat_map(|it| &it.terms) {
                    self.tape.awaited.insert(self.tape.origin_of(term.target.id()));
                }
            }
            Fact::Amended(amended) => {
                for term in amended.dependency.iter().flat_map(|it| &it.terms) {
                    self.tape.awaited.insert(self.tape.origin_of(term.target.id()));
                }
            }
            Fact::Revived(revived) => {
                for term in revived.dependency.iter().flat_map(|it| &it.terms) {
                    self.tape.awaited.insert(self.tape.origin_of(term.target.id()));
                }
                if let Some(tasks) = revived.tasks.as_ref().filter(|it| it.array != revived.job) {
                    let index = tasks.indexes.min().unwrap_or(0);
                    self.tape.split.insert(revived.job, Task { origin: tasks.array, index });
                }
            }
            Fact::TasksSplit { from, tasks, job } => {
                let origin = state.job(*from).map_or(*from, Job::origin);
                self.tape.split.insert(*job, Task { origin, index: tasks.min().unwrap_or(0) });
            }
            Fact::Started(started) => {
                let task = state.job(started.job).map(Task::of);
                task.inspect(|task| self.starts.note_start(*task, at, Span::ZERO));
                let of_slurm = task.filter(|_| self.tape.is_foreign);
                self.tape.slurm_starts.extend(of_slurm.map(|task| (task, at)));
            }
            Fact::Launched { job } => {
                if let Some((job, run)) =
                    state.job(*job).and_then(|it| Some((it, it.run.as_ref()?)))
                {
                    self.launches.insert(job.id, at - run.started);
                    self.starts.note_launch(Task::of(job), run.started, at);
                }
            }
            Fact::CancelRequested { job, .. } | Fact::StopRequested { job, .. } => {
                self.told.entry(*job).or_insert(at);
            }
            Fact::LimitChanged { job: id, .. } => {
                if let Some((job, run)) = state.job(*id).and_then(|it| Some((it, it.run.as_ref()?)))
                {
                    let past = Attempt::running(state, job, run, at).overrun();
                    let most = self.overstays.entry(*id).or_default();
                    *most = (past + Span(i64::from(past > Span::ZERO))).max(*most);
                }
            }
            Fact::Suspended { job, suspension } => _ = self.paused.insert(*job, suspension.since),
            Fact::Ended { job, ending } | Fact::Requeued { job, ending } => {
                self.note_end(at, *job, ending);
            }
            Fact::Promised { job, .. } => {
                self.tape.promised.extend(state.job(*job).map(Job::origin))
            }
            Fact::Reserved { reservation, .. } => {
                self.tape.reservations.insert(reservation.name.clone(), reservation.clone());
            }
            Fact::ReservationReady { name } => self.starts.note_ready(name, at),
            _ => {}
        }
    }

    fn note_end(&mut self, at: Time, id: JobId, ending: &Ending) {
        let Some(job) = self.state.job(id) else { return };
        let Some(run) = &job.run else { return self.tape.fates.withdraw(job, &self.state) };
        let outcome = match ending.outcome {
            Outcome::LaunchFailed if is_own_mistake(ending) => Outcome::Failed,
            outcome => outcome,
        };
        let was_told = run.stop.is_some() || run.cancelled_by.is_some();
        let told = self.told.remove(&id).or(was_told.then_some(self.tape.begins));
        // News of a launch can come after the program has ended.
        let launch_took = self.launches.remove(&id).map(|took| took.min(ending.at - run.started));
        if let Some(took) = launch_took {
            self.starts.note_launch(Task::of(job), run.started, run.started + took);
        }
        let attempt = Attempt {
            outcome: Some(outcome),
            lag: at - ending.at,
            launch_took,
            stop_took: told.map(|told| at - told),
            overstayed: self.overstays.remove(&id).unwrap_or_default(),
            paused: self.paused.remove(&id),
            lingered: run.suspension.map(|it| at - it.since),
            released: Some((at, self.number)),
            ..Attempt::running(&self.state, job, run, at)
        };
        self.tape.fates.add(Task::of(job), attempt, &self.state);
        self.starts.note_end(Task::of(job), at, outcome);
        self.next_pass = Some(at);
    }
}
