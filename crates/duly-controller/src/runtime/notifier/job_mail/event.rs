//! What can befall a job, and which of that it asks to be told of.

use duly_core::{JobId, JobSpec};
use duly_slurm::labels::MAIL_TYPE;

use super::bookmark::Mark;

/// In percent. The whole limit is known by the job's end.
pub const PARTS_OF_LIMIT: [u8; 3] = [50, 80, 90];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Began,
    /// Well or badly.
    Ended,
    /// Other than after a save.
    Requeued,
    /// It did not save when it was told to, and is requeued.
    LostSlice,
    InvalidDependency,
    /// This percentage of its time limit.
    Reached(u8),
}

impl Event {
    /// For the bookmark's file.
    fn code(self) -> u8 {
        match self {
            Self::Began => 1,
            Self::Ended => 2,
            Self::Requeued => 3,
            Self::InvalidDependency => 4,
            Self::LostSlice => 5,
            Self::Reached(percent) => percent,
        }
    }
}

/// The value of `--mail-type`.
#[derive(Clone, Copy)]
pub struct Wishes<'a>(&'a str);

impl<'a> Wishes<'a> {
    pub fn of(spec: &'a JobSpec) -> Option<Self> {
        spec.labels.get(MAIL_TYPE).map(Self)
    }

    fn lists(self, word: &str) -> bool {
        self.0.split(',').any(|item| item.trim().eq_ignore_ascii_case(word))
    }

    /// For the words that `ALL` stands for.
    pub fn covers(self, word: &str) -> bool {
        self.lists(word) || self.lists("ALL")
    }

    pub fn has(self, event: Event) -> bool {
        match event {
            Event::Began => self.covers("BEGIN"),
            Event::Ended => self.covers("END") || self.covers("FAIL"),
            Event::Requeued => self.covers("REQUEUE"),
            Event::LostSlice => !self.0.trim().is_empty() && !self.lists("NONE"),
            Event::InvalidDependency => self.covers("INVALID_DEPEND"),
            Event::Reached(100) => self.lists("TIME_LIMIT"),
            Event::Reached(percent) => self.lists(&format!("TIME_LIMIT_{percent}")),
        }
    }

    pub fn is_for_each_task(self) -> bool {
        self.lists("ARRAY_TASKS")
    }

    /// Events with one mark make one mail.
    pub fn mark(self, job: JobId, attempt: u32, array: Option<JobId>, event: Event) -> Mark {
        match array.filter(|_| !self.is_for_each_task()) {
            Some(array) => Mark { job: array, attempt: 0, event: event.code() },
            None => Mark { job, attempt, event: event.code() },
        }
    }
}
