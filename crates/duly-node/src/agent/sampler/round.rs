//! One look at the machine, and one question to each supervisor.

use std::path::Path;
use std::time::{Duration, Instant};

use duly_core::telemetry::GpuLoad;
use duly_wire::step::{Question, TaskSample};
use duly_wire::{Attempt, Totals};

use crate::gauges;
use crate::hardware::GpuLoads;
use crate::spool::Spool;

/// A supervisor that is busy for longer, as with a prolog, misses the round.
const PATIENCE: Duration = Duration::from_secs(1);
/// Each takes a descriptor.
const QUESTIONS_AT_ONCE: usize = 256;

pub struct Round {
    pub at: Instant,
    /// Unless the node shares it with others.
    pub machine: Option<Totals>,
    pub gpus: Vec<GpuLoad>,
    pub jobs: Vec<Answer>,
}

pub struct Answer {
    pub attempt: Attempt,
    pub totals: Totals,
    pub tasks: Vec<TaskSample>,
}

impl Round {
    /// With `machine`, the machine is the node's own.
    pub fn make(spool: &Spool, attempts: &[Attempt], machine: Option<&GpuLoads>) -> Self {
        let (at, totals) = (Instant::now(), machine.map(|_| gauges::read_machine(Path::new("/"))));
        let mut jobs = Vec::with_capacity(attempts.len());
        for some in attempts.chunks(QUESTIONS_AT_ONCE) {
            let put = |&it: &Attempt| Some((it, Question::put(spool.attempt(it).path()).ok()?));
            let (questions, by) =
                (Vec::from_iter(some.iter().filter_map(put)), Instant::now() + PATIENCE);
            jobs.extend(questions.into_iter().filter_map(|(attempt, question)| {
                let (tasks, totals) = question.answer(by).ok()?;
                Some(Answer { attempt, totals: totals?, tasks })
            }));
        }
        Self { at, machine: totals, gpus: machine.map(GpuLoads::read).unwrap_or_default(), jobs }
    }
}
