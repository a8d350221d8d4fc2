//! One attempt of one job, as Slurm reports it.

use std::collections::HashSet;

use duly_core::{Exit, JobId, Limit, Name, Outcome, Part, TaskSet, Time, User};

pub(super) const CPUS: usize = 0;
/// In MiB.
pub(super) const MEMORY: usize = 1;
pub(super) const GPUS: usize = 2;
pub(super) type Amounts = [u64; 3];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Tasks {
    /// It is no array.
    None,
    One(u32),
    /// They never started.
    Many(Box<TaskSet>),
}

impl Tasks {
    pub fn of(set: TaskSet) -> Self {
        match set.min() {
            Some(index) if set.len() == 1 => Self::One(index),
            _ => Self::Many(Box::new(set)),
        }
    }

    /// A plain job is the task 0, in these two.
    pub fn first(&self) -> u32 {
        match self {
            Self::None => 0,
            Self::One(index) => *index,
            Self::Many(set) => set.min().unwrap_or(0),
        }
    }

    pub fn set(&self) -> TaskSet {
        match self {
            Self::Many(set) => (**set).clone(),
            one => [one.first()].into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Unfinished,
    /// It goes on in the next row, on other nodes.
    Resized,
    Requeued,
    Ended(Outcome),
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub line: u64,
    /// The array's id for a task, otherwise its own.
    pub origin: JobId,
    pub tasks: Tasks,
    /// `JobId::MIN` for a task whose own id is unknown.
    pub id: JobId,
    pub part: Option<Part>,
    pub throttle: Option<u32>,
    pub owner: User,
    pub account: Option<Name>,
    pub qos: Option<Name>,
    pub name: Name,
    /// With commas between them.
    pub partitions: Name,
    /// As `--constraint` takes them.
    pub features: Option<Name>,
    /// Without it, its partition's holds.
    pub limit: Option<Limit>,
    /// What it held in all or, if it never started, what it asked for.
    pub amounts: Amounts,
    pub gpu_kind: Option<Name>,
    /// A job that takes whole nodes holds their GPUs too. Without this, it asked for all that it held.
    pub asked_gpus: Option<u32>,
    /// How many nodes it got, and how few it asked for.
    pub node_count: u32,
    pub least_nodes: u32,
    /// A host list.
    pub nodes: Option<Name>,
    /// 0 if it is held, or unknown: `sacct` never updates that of a job that was submitted held.
    pub priority: u32,
    pub submit: Time,
    /// Unknown while a hold or a dependency keeps it back.
    pub eligible: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub paused: Option<Paused>,
    pub fate: Fate,
    pub exit: Exit,
    pub steps: Vec<StepRow>,
    pub live: Option<Box<Live>>,
    /// The record has this attempt's start already, under `id`.
    pub has_begun: bool,
}

/// `sacct` says how long a job that was suspended ran, and not when.
#[derive(Clone, Copy, Debug)]
pub(super) struct Paused {
    pub ran_s: u32,
    /// It runs again where the export ends.
    pub is_running: bool,
}

/// What only `squeue` tells.
#[derive(Clone, Debug, Default)]
pub(super) struct Live {
    pub reason: Name,
    pub predicted: Option<Time>,
    pub planned_nodes: Name,
    pub required_nodes: Vec<Name>,
    pub reservation: Option<Name>,
    pub is_exclusive: bool,
    pub is_suspended: bool,
    /// It has ended, and Slurm does not yet say how.
    pub is_completing: bool,
    /// To go with its end.
    pub note: Option<Name>,
    /// What it holds on each node, if that was looked up.
    pub shares: Vec<(String, Amounts)>,
}

#[derive(Clone, Debug)]
pub(super) struct StepRow {
    pub number: u32,
    pub name: Name,
    pub nodes: Option<Name>,
    pub tasks: u32,
    pub cpus: u32,
    pub start: Time,
    pub end: Option<(Time, Outcome)>,
    pub exit: Exit,
}

impl Row {
    /// One that waits, and of which nothing else is known.
    pub fn new(origin: JobId, tasks: Tasks, owner: User, submit: Time) -> Self {
        Self {
            line: 0,
            id: if tasks == Tasks::None { origin } else { JobId::MIN },
            origin,
            tasks,
            part: None,
            throttle: None,
            account: None,
            qos: None,
            name: owner.name.clone(),
            partitions: owner.name.clone(),
            owner,
            features: None,
            limit: None,
            amounts: [1, 0, 0],
            gpu_kind: None,
            asked_gpus: None,
            node_count: 1,
            least_nodes: 1,
            nodes: None,
            priority: 0,
            submit,
            eligible: Some(submit),
            start: None,
            end: None,
            paused: None,
            fate: Fate::Unfinished,
            exit: Exit::default(),
            steps: Vec::new(),
            live: None,
            has_begun: false,
        }
    }

    /// The same in each of a job's or a task's attempts.
    pub fn task(&self) -> (JobId, u32) {
        (self.origin, self.tasks.first())
    }

    /// Rows in this order have each array's tasks together, and each task's attempts in turn.
    pub fn order(&self) -> ((JobId, u32), Time, Time, u64) {
        (self.task(), self.submit, self.start.unwrap_or(Time::MAX), self.line)
    }
}

/// Keeps one copy of each text, since a million rows have few accounts and nodes.
#[derive(Default)]
pub(super) struct Names(HashSet<Name>);

impl Names {
    pub fn of(&mut self, text: &str) -> Name {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.0.insert(name.clone());
            name
        })
    }

    /// Slurm has several words for nothing.
    pub fn if_any(&mut self, text: &str) -> Option<Name> {
        (!matches!(text, "" | "(null)" | "N/A" | "None assigned")).then(|| self.of(text))
    }
}
