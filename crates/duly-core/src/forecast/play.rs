//! Running the scheduler forward on drawn run times, with no further arrivals.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::draws::Draws;
use crate::{Ending, Fact, JobId, Order, Outcome, Span, State, Time, admit, decide};

/// Work counts in units of about a microsecond. This much is for one run on a small cluster.
const WORK_OF_A_RUN: u64 = 15_000;
/// A large cluster's passes cost more, and it may have this many.
const LEAST_PASSES: u64 = 200;
const WORK_OF_A_FACT: u64 = 2;
/// Where more jobs run than this, several end before each pass.
const PASSES_IN_A_TURNOVER: usize = 256;

/// With no job left to end, passes may go on for ever. After this many they come ever more seldom,
/// and after this long it is taken that nothing will start.
const IDLE_PASSES: u32 = 16;
const LONGEST_IDLE: Span = Span::days(60);

/// What a pass costs, and how much one run may.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    per_pass: u64,
    per_run: u64,
}

impl Budget {
    pub fn of(state: &State) -> Self {
        let for_nodes = state.cluster().nodes.len() as u64 / 4;
        let for_lanes = state.queue.heads().count() as u64 / 16;
        Self {
            per_pass: 2 + for_nodes + for_lanes,
            per_run: WORK_OF_A_RUN + LEAST_PASSES * for_nodes,
        }
    }

    /// Each slot is searched for among the nodes and the other slots.
    fn of_pass(self, state: &State) -> u64 {
        let slots = state.slots.len() as u64;
        self.per_pass + slots * (1 + slots / 32 + state.cluster().nodes.len() as u64 / 64)
    }
}

/// How far one run got.
pub(super) struct Played {
    pub starts: BTreeMap<JobId, Time>,
    /// The state in which the work ran out. Without it, the other jobs never start.
    pub horizon: Option<State>,
    pub work: u64,
}

/// When a job ends, and the start and the pauses of the attempt that this holds for.
type End = (Time, JobId, Time, Span);

struct Play<'a, 's> {
    state: State,
    draws: &'a mut Draws<'s>,
    draw: u32,
    began: Time,
    ends: BinaryHeap<Reverse<End>>,
    /// The jobs asked about that still wait, ascending.
    open: Vec<JobId>,
    starts: BTreeMap<JobId, Time>,
    work: u64,
}

/// Plays until all of `jobs`, which are ascending, have started.
pub(super) fn play(
    from: &State,
    jobs: &[JobId],
    draws: &mut Draws,
    draw: u32,
    budget: Budget,
) -> Played {
    let mut state = from.clone();
    (state.learned.board, state.learned.calibration) = Default::default();
    // With no shares or QOS, a sweep would only learn from the run times that were drawn.
    if state.policy().ranks_any_by(Order::Predicted) && !state.site.keeps_books {
        (state.ranking.swept, state.ranking.cursor) =
            (state.ranking.swept.and(Some(Time::MAX)), None);
    }
    let (began, open) = (from.now, jobs.to_vec());
    let (ends, starts) = Default::default();
    let mut play = Play { state, draws, draw, began, ends, open, starts, work: 0 };
    from.running_jobs().for_each(|job| play.draw_end(job.id));
    let is_cut_short = play.run(budget).is_none();
    Played { starts: play.starts, horizon: is_cut_short.then_some(play.state), work: play.work }
}

impl Play<'_, '_> {
    /// `None` if it could not be played out.
    fn run(&mut self, budget: Budget) -> Option<()> {
        let (mut now, mut idle) = (self.began, None);
        loop {
            self.work += budget.of_pass(&self.state);
            if self.work > budget.per_run {
                return None;
            }
            let decision = decide(&self.state, now);
            decision.facts.iter().try_for_each(|fact| self.apply(now, fact))?;
            let next = self.next_end().map(|(at, _)| at).into_iter().chain(decision.next).min();
            let Some(next) = next.filter(|_| !self.open.is_empty()) else { return Some(()) };
            idle = self.ends.is_empty().then(|| idle.map_or((now, 0), |(since, n)| (since, n + 1)));
            now = match idle {
                Some((since, IDLE_PASSES..)) if now - since > LONGEST_IDLE => return Some(()),
                Some((since, IDLE_PASSES..)) => next.max(now + Span((now - since).0 / 4)),
                _ => next.max(now),
            };
            let mut early = self.ends.len() / PASSES_IN_A_TURNOVER;
            while let Some((at, job)) = self.next_end() {
                if at > now {
                    if early == 0 || decision.next.is_some_and(|pass| pass < at) {
                        break;
                    }
                    (early, now) = (early - 1, at);
                }
                self.ends.pop();
                self.apply(now, &self.end(job, at))?;
            }
        }
    }

    fn end(&self, job: JobId, at: Time) -> Fact {
        match self.state.job(job).and_then(|job| job.run.as_ref()).is_some_and(|it| it.is_leaving())
        {
            true => admit::attempt_ended(&self.state, job, Ending::bare(at, Outcome::NodeFailed)),
            false => admit::attempt_ended(&self.state, job, Ending::bare(at, Outcome::Completed)),
        }
    }

    fn apply(&mut self, now: Time, fact: &Fact) -> Option<()> {
        self.state.apply_and_forget(now, fact).ok()?;
        self.work += WORK_OF_A_FACT;
        match *fact {
            Fact::Started(ref started) => {
                self.work += started.allocation.shares.len() as u64;
                self.close(started.job, Some(now));
                self.draw_end(started.job);
            }
            // A pass splits off only a task that it starts.
            Fact::TasksSplit { from, .. } => self.close(from, Some(now)),
            Fact::Ended { job, .. } => self.close(job, None),
            Fact::StopRequested { job, .. } | Fact::Resumed { job, .. } => self.draw_end(job),
            Fact::Reviewed(_) => self.work += self.state.job_count().min(2000) as u64,
            Fact::Reranked { begins_sweep, .. } => {
                self.work += self.state.job_count().min(2500) as u64;
                // Sweeps come ever more seldom, or a wait of days would go on them alone.
                if begins_sweep {
                    self.state.ranking.swept = Some(now + Span((now - self.began).0 / 2));
                }
            }
            _ => {}
        }
        Some(())
    }

    fn close(&mut self, job: JobId, start: Option<Time>) {
        if let Ok(index) = self.open.binary_search(&job) {
            self.open.remove(index);
            self.starts.extend(start.map(|start| (job, start)));
        }
    }

    fn draw_end(&mut self, id: JobId) {
        let Some((job, run)) = self.state.job(id).and_then(|job| Some((job, job.run.as_ref()?)))
        else {
            return;
        };
        let (now, ran) = (self.state.now, run.run_time(self.state.now));
        let left = match (run.is_leaving(), run.suspension) {
            (true, _) => 0,
            (false, Some(_)) => return,
            (false, None) => self.draws.run_time(job, self.draw, ran).0 - ran.0,
        };
        let at = now + Span(left).max(Span::seconds(1));
        self.ends.push(Reverse((at, id, run.started, run.suspended_for)));
    }

    /// Passes over the ends of attempts that have since been suspended or stopped.
    fn next_end(&mut self) -> Option<(Time, JobId)> {
        loop {
            let Reverse((at, id, started, paused)) = *self.ends.peek()?;
            let run = self.state.job(id).and_then(|job| job.run.as_ref());
            let stands = run.is_some_and(|run| {
                (run.started, run.suspended_for) == (started, paused)
                    && (run.suspension.is_none() || run.is_leaving())
            });
            if stands {
                return Some((at, id));
            }
            self.ends.pop();
        }
    }
}
