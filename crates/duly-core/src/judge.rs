//! Judging dependencies: each term against its target, and a job against its terms.

use crate::{
    Condition, Dependency, Ending, Job, JobView, Join, Outcome, Progress, Target, TaskSet, Term,
    Time, Verdict,
};

impl Progress {
    /// A plain job that has not begun.
    pub(crate) fn single() -> Self {
        Self { all: TaskSet::from([0]), ..Self::default() }
    }

    pub(crate) fn begin(&mut self, tasks: &TaskSet, at: Time) {
        if !tasks.is_subset(&self.begun) {
            self.begun |= tasks;
            self.last_begun = self.last_begun.max(at);
        }
    }

    pub(crate) fn end(&mut self, tasks: &TaskSet, at: Time, outcome: Outcome) {
        self.begin(tasks, at);
        match outcome {
            Outcome::Completed => self.succeeded |= tasks,
            _ => self.failed |= tasks,
        }
    }

    /// Adds a finished record, as the given tasks.
    pub(crate) fn add_finished(&mut self, job: &JobView, tasks: &TaskSet) {
        if let Some(ending) = job.ending() {
            self.add_ended(tasks, job.run.as_ref().map(|run| run.started), ending);
        }
    }

    pub(crate) fn add_ended(&mut self, tasks: &TaskSet, started: Option<Time>, ending: &Ending) {
        self.all |= tasks;
        self.begin(tasks, started.unwrap_or(ending.at));
        self.end(tasks, ending.at, ending.outcome);
    }

    pub(crate) fn is_over(&self) -> bool {
        self.succeeded.len() + self.failed.len() == self.all.len()
    }
}

impl Term {
    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.verdict, Verdict::Met(_) | Verdict::Failed)
    }

    /// The verdict, for a dependent with the given array `indexes`, if it is an array.
    pub(crate) fn judge(&self, target: &Progress, indexes: Option<&TaskSet>, now: Time) -> Verdict {
        let (begun, over, failed) = match self.target {
            Target::Task(_, index) => {
                let failed = target.failed.contains(index);
                (target.begun.contains(index), failed || target.succeeded.contains(index), failed)
            }
            _ => (
                target.begun.len() == target.all.len(),
                target.is_over(),
                !target.failed.is_empty(),
            ),
        };
        match (self.condition, self.target, indexes) {
            (Condition::Begun(delay), ..) if begun => Verdict::Met(target.last_begun + delay),
            (Condition::Ended, ..) if over => Verdict::Met(now),
            (Condition::Failed, ..) if over && failed => Verdict::Met(now),
            (Condition::Failed, ..) if over => Verdict::Failed,
            (Condition::Begun(_) | Condition::Ended | Condition::Failed, ..) => Verdict::Open,
            _ if over && !failed => Verdict::Met(now),
            (Condition::SameIndexSucceeded, Target::Array(_), Some(indexes)) => {
                // A task with no counterpart waits for the whole array to succeed.
                let failed =
                    if over { indexes - &target.succeeded } else { indexes & &target.failed };
                Verdict::ByTask {
                    met: Box::new(indexes & &target.succeeded),
                    failed: Box::new(failed),
                }
            }
            _ if failed => Verdict::Failed,
            _ => Verdict::Open,
        }
    }
}

/// Where a job stands with all of its terms.
pub(crate) enum Ruling {
    Open,
    Failed,
    /// From this time on, the job may start: these of its tasks, or all.
    Met(Time, Option<TaskSet>),
}

impl Dependency {
    /// A copy for some of its job's tasks.
    pub(crate) fn narrowed(&self, indexes: &TaskSet) -> Self {
        let narrow = |tasks: &TaskSet| Box::new(indexes & tasks);
        let terms = self.terms.iter().map(|term| match &term.verdict {
            Verdict::ByTask { met, failed } => Term {
                verdict: Verdict::ByTask { met: narrow(met), failed: narrow(failed) },
                ..*term
            },
            _ => term.clone(),
        });
        Self { terms: terms.collect(), ..*self }
    }

    /// `is_first` says that no earlier job has its owner and name.
    pub(crate) fn rule(&self, job: &Job, is_first: bool, now: Time) -> Ruling {
        let singleton = self.singleton.then_some(match is_first {
            true => &Verdict::Met(Time::MIN),
            false => &Verdict::Open,
        });
        let verdicts = self.terms.iter().map(|term| &term.verdict).chain(singleton);
        let tasks = job.tasks.as_ref().map_or_else(|| TaskSet::from([0]), |it| it.indexes.clone());
        let (from, ready, lost) = match self.join {
            Join::All => all(verdicts, &tasks),
            Join::Any => any(verdicts, &tasks, now),
        };
        if !ready.is_empty() {
            Ruling::Met(from, (ready.len() < tasks.len()).then_some(ready))
        } else if lost.len() == tasks.len() {
            Ruling::Failed
        } else {
            Ruling::Open
        }
    }
}

/// From when, which tasks are ready, and which never will be.
type Split = (Time, TaskSet, TaskSet);

fn all<'a>(verdicts: impl Iterator<Item = &'a Verdict>, tasks: &TaskSet) -> Split {
    let (mut from, mut ready, mut lost) = (Time::MIN, tasks.clone(), TaskSet::new());
    for verdict in verdicts {
        match verdict {
            Verdict::Open => ready.clear(),
            Verdict::Met(time) => from = from.max(*time),
            Verdict::Failed => return (from, TaskSet::new(), tasks.clone()),
            Verdict::ByTask { met, failed } => {
                ready &= &**met;
                lost |= tasks & &**failed;
            }
        }
    }
    (from, ready, lost)
}

fn any<'a>(verdicts: impl Iterator<Item = &'a Verdict>, tasks: &TaskSet, now: Time) -> Split {
    let (mut from, mut ready, mut lost) = (None, TaskSet::new(), tasks.clone());
    for verdict in verdicts {
        match verdict {
            Verdict::Open => lost.clear(),
            Verdict::Met(time) => from = Some(from.map_or(*time, |from: Time| from.min(*time))),
            Verdict::Failed => {}
            Verdict::ByTask { met, failed } => {
                ready |= tasks & &**met;
                lost &= &**failed;
            }
        }
    }
    // A term that will hold later must not put back the tasks that are ready now.
    match from.filter(|from| *from <= now || ready.is_empty()) {
        Some(from) => (from, tasks.clone(), TaskSet::new()),
        None => (Time::MIN, ready, lost),
    }
}
