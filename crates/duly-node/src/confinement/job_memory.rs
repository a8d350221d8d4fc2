//! A job's memory, and the lower limits of steps within it.
//!
//! A step that has such a limit has a cgroup beneath the job's. Other steps, and a job that has none
//! of them, cost no further cgroup.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::{fs, io};

use duly_core::Confinement;
use duly_wire::MemoryKills;

use super::memory::{Memory, is_at_limit, limit_kib};
use crate::process::{Cgroup, hand_down};

/// A daemon keeps its step's cgroup, and a machine has only 65,535 for memory.
const MAX_STEPS: usize = 4096;

pub struct JobMemory {
    whole: Memory,
    rules: Confinement,
    /// Under v2, a cgroup that limits its children holds no process. So from the first step with a
    /// limit on, all the job's other processes are here.
    rest: OnceCell<Cgroup>,
    steps: RefCell<Steps>,
}

#[derive(Default)]
struct Steps {
    made: u64,
    /// One that has no other holder is over.
    present: Vec<Rc<Memory>>,
    removed: Toll,
}

/// The kills in steps that have limits of their own.
#[derive(Clone, Copy, Default)]
struct Toll {
    count: u64,
    /// Those that such limits explain, with the figures of the last step.
    at_limits: Option<MemoryKills>,
}

impl Toll {
    fn and(self, kills: MemoryKills) -> Self {
        let count = kills.count + self.at_limits.map_or(0, |it| it.count);
        let at_limits = is_at_limit(&kills).then_some(MemoryKills { count, ..kills });
        Self { count: self.count + kills.count, at_limits: at_limits.or(self.at_limits) }
    }
}

impl Steps {
    fn remove_idle(&mut self) {
        let Self { present, removed, .. } = self;
        present.retain(|step| {
            if Rc::strong_count(step) > 1 {
                return true;
            }
            let kills = step.kills();
            let is_gone = fs::remove_dir(step.cgroup().path()).is_ok();
            *removed = kills.into_iter().filter(|_| is_gone).fold(*removed, Toll::and);
            !is_gone
        });
    }

    fn toll(&self) -> Toll {
        self.present.iter().filter_map(|step| step.kills()).fold(self.removed, Toll::and)
    }
}

impl JobMemory {
    pub fn new(whole: Memory, rules: &Confinement) -> Self {
        Self { whole, rules: rules.clone(), rest: OnceCell::new(), steps: RefCell::default() }
    }

    pub fn whole(&self) -> &Memory {
        &self.whole
    }

    pub fn rest(&self) -> Option<&Cgroup> {
        self.rest.get()
    }

    pub fn limit_step(&self, number: u32, held_mib: u64) -> io::Result<Option<Rc<Memory>>> {
        let limits = limit_kib(held_mib, &self.rules).zip(self.whole.limit_kib);
        if limits.is_none_or(|(step, job)| step >= job) {
            return Ok(None);
        }
        let mut steps = self.steps.borrow_mut();
        steps.remove_idle();
        if steps.present.len() >= MAX_STEPS {
            return Err(io::Error::other(format!("{MAX_STEPS} such steps still have processes")));
        }
        if steps.made == 0 {
            self.divide()?;
        }
        steps.made += 1;
        let cgroup = self.whole.cgroup().child(&format!("step-{}", steps.made))?;
        let step = Memory::limit(cgroup.clone(), self.whole.is_unified, held_mib, &self.rules);
        let mut step = step.inspect_err(|_| _ = fs::remove_dir(cgroup.path()))?;
        step.step = Some(number);
        let step = Rc::new(step);
        steps.present.push(step.clone());
        Ok(Some(step))
    }

    fn divide(&self) -> io::Result<()> {
        let whole = self.whole.cgroup();
        if !self.whole.is_unified {
            // Before Linux 5.11 a child could otherwise use memory beside its parent's.
            return whole.set("memory.use_hierarchy", "1");
        }
        let rest = whole.child("rest")?;
        hand_down(whole.path(), rest.path(), "memory")?;
        self.rest.get_or_init(|| rest);
        Ok(())
    }

    /// All of the job's. They have a step's figures if steps' own limits explain every one.
    pub fn kills(&self) -> Option<MemoryKills> {
        let (count, steps) = (self.kill_count(), self.steps.borrow().toll());
        steps.at_limits.filter(|it| it.count >= count).or_else(|| self.whole.describe(count))
    }

    pub fn kills_in(&self, step: Option<&Memory>) -> Option<MemoryKills> {
        let Some(step) = step else {
            let all = self.kill_count();
            return self.whole.describe(all.saturating_sub(self.steps.borrow().toll().count));
        };
        let kills = step.kills()?;
        if is_at_limit(&kills) { Some(kills) } else { self.whole.describe(kills.count) }
    }

    /// Under v1 a cgroup takes its count with it.
    fn kill_count(&self) -> u64 {
        let lost = if self.whole.is_unified { 0 } else { self.steps.borrow().removed.count };
        self.whole.kill_count() + lost
    }
}
