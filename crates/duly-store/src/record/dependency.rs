use duly_core::{Condition, Dependency, JobId, Span, Target, Term, Time, Verdict};

use super::field::{load_tasks, records, task_bytes, unknown};
use crate::error::Fallible;

message!(DependencyRecord {
    1 => join: u32 [uint32],
    2 => terms: Vec<TermRecord> [message, repeated],
    3 => singleton: bool [bool],
    4 => cancel_if_failed: bool [bool],
});

message!(TermRecord {
    1 => condition: u32 [uint32],
    2 => delay_ms: i64 [int64],
    3 => target_kind: u32 [uint32],
    4 => target: u64 [uint64],
    5 => target_task: u32 [uint32],
    6 => verdict: u32 [uint32],
    7 => met_ms: i64 [int64],
    8 => met_tasks: Vec<u8> [bytes = "vec"],
    9 => failed_tasks: Vec<u8> [bytes = "vec"],
});

codes!(join_code, load_join, Join { 1 => All, 2 => Any, });

impl From<&Dependency> for DependencyRecord {
    fn from(dependency: &Dependency) -> Self {
        Self {
            join: join_code(dependency.join),
            terms: records(&dependency.terms),
            singleton: dependency.singleton,
            cancel_if_failed: dependency.cancel_if_failed,
        }
    }
}

impl DependencyRecord {
    pub fn load(self) -> Fallible<Box<Dependency>> {
        Ok(Box::new(Dependency {
            join: load_join(self.join)?,
            terms: self.terms.into_iter().map(TermRecord::load).collect::<Fallible<_>>()?,
            singleton: self.singleton,
            cancel_if_failed: self.cancel_if_failed,
        }))
    }
}

impl From<&Term> for TermRecord {
    fn from(term: &Term) -> Self {
        let (condition, delay_ms) = match term.condition {
            Condition::Begun(delay) => (1, delay.0),
            Condition::Ended => (2, 0),
            Condition::Succeeded => (3, 0),
            Condition::Failed => (4, 0),
            Condition::SameIndexSucceeded => (5, 0),
        };
        let (target_kind, target_task) = match term.target {
            Target::Job(_) => (1, 0),
            Target::Array(_) => (2, 0),
            Target::Task(_, task) => (3, task),
        };
        let target = term.target.id().0;
        let rest =
            Self { condition, delay_ms, target_kind, target, target_task, ..Self::default() };
        match &term.verdict {
            Verdict::Open => Self { verdict: 1, ..rest },
            Verdict::Met(time) => Self { verdict: 2, met_ms: time.0, ..rest },
            Verdict::Failed => Self { verdict: 3, ..rest },
            Verdict::ByTask { met, failed } => Self {
                verdict: 4,
                met_tasks: task_bytes(met),
                failed_tasks: task_bytes(failed),
                ..rest
            },
        }
    }
}

impl TermRecord {
    fn load(self) -> Fallible<Term> {
        let condition = match self.condition {
            1 => Condition::Begun(Span(self.delay_ms)),
            2 => Condition::Ended,
            3 => Condition::Succeeded,
            4 => Condition::Failed,
            5 => Condition::SameIndexSucceeded,
            code => return Err(unknown("condition", code)),
        };
        let target = match self.target_kind {
            1 => Target::Job(JobId(self.target)),
            2 => Target::Array(JobId(self.target)),
            3 => Target::Task(JobId(self.target), self.target_task),
            code => return Err(unknown("kind of target", code)),
        };
        let verdict = match self.verdict {
            1 => Verdict::Open,
            2 => Verdict::Met(Time(self.met_ms)),
            3 => Verdict::Failed,
            4 => Verdict::ByTask {
                met: Box::new(load_tasks(&self.met_tasks)?),
                failed: Box::new(load_tasks(&self.failed_tasks)?),
            },
            code => return Err(unknown("verdict", code)),
        };
        Ok(Term { condition, target, verdict })
    }
}
