//! What was promised, and what became of it. Nothing else judges a promise.

mod acts;
mod job;
mod note;
mod reservation;

use duly_core::{Finding, Name, Promise, Subject, Time, Uid, User};
use duly_store::StoreError;
pub(crate) use job::is_own_mistake;
pub use note::PromiseNote;
pub use reservation::{READY_WITHIN, ReservationLife, reservation_lives};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Chronicle;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    None,
    Open,
    AtRisk,
    Kept,
    Missed,
    Void,
    /// Another promise took its place in time. A whole pledge never stands so.
    Replaced,
}

/// All the promises about one start, oldest first. There is at least one.
#[derive(Clone, Debug)]
pub struct Pledge {
    pub subject: Subject,
    /// A reservation has none.
    pub owner: Option<User>,
    pub name: Name,
    pub accounts: Vec<Name>,
    /// Those whom a reservation is for.
    pub users: Vec<Name>,
    pub terms: Vec<Term>,
}

/// One promise, and its fate.
#[derive(Clone, Debug)]
pub struct Term {
    pub promise: Promise,
    /// The number of the entry that made it.
    pub entry: u64,
    pub standing: Standing,
    /// The start that counts.
    pub started: Option<Time>,
    /// Why it stands so, where the times do not show it.
    pub remark: Option<String>,
    /// The operator who forced an act past it.
    pub forced_by: Option<Uid>,
    /// Who that was, and which act, in words.
    pub forced: Option<String>,
    pub finding: Option<Finding>,
}

impl Standing {
    pub fn word(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Open => "open",
            Self::AtRisk => "at risk",
            Self::Kept => "kept",
            Self::Missed => "missed",
            Self::Void => "void",
            Self::Replaced => "replaced",
        }
    }
}

impl Term {
    fn new(promise: Promise, entry: u64) -> Self {
        let standing = if promise.is_at_risk { Standing::AtRisk } else { Standing::Open };
        Self {
            promise,
            entry,
            standing,
            started: None,
            remark: None,
            forced_by: None,
            forced: None,
            finding: None,
        }
    }

    fn settle(&mut self, standing: Standing, remark: impl Into<String>) {
        (self.standing, self.remark) = (standing, Some(remark.into()));
    }
}

impl Pledge {
    /// The promise that it is judged by: the first that was missed, or else the last.
    pub fn binding(&self) -> &Term {
        let missed = self.terms.iter().position(|term| term.standing == Standing::Missed);
        &self.terms[missed.unwrap_or(self.terms.len() - 1)]
    }

    pub fn standing(&self) -> Standing {
        self.binding().standing
    }
}

/// Of a name that several reservations have had, the last one's.
pub fn pledge(chronicle: &dyn Chronicle, subject: &Subject) -> Result<Option<Pledge>, StoreError> {
    Ok(pledges(chronicle, std::slice::from_ref(subject))?.pop())
}

/// One for each of the jobs that has a promise, and for each reservation that has had such a name.
pub fn pledges(chronicle: &dyn Chronicle, subjects: &[Subject]) -> Result<Vec<Pledge>, StoreError> {
    let (mut jobs, mut reservations) = (Vec::new(), Vec::new());
    for subject in subjects {
        match subject {
            Subject::Job(job) => jobs.push(*job),
            Subject::Reservation(name) => reservations.extend(reservation_lives(chronicle, name)?),
        }
    }
    let mut pledges = job::pledges(chronicle, &jobs)?;
    pledges.extend(reservations.into_iter().map(|life| life.pledge));
    Ok(pledges)
}

/// Gives the finding to the promise for its time, or else to the last.
fn file_finding(terms: &mut [Term], finding: &Finding) {
    let last = terms.len().saturating_sub(1);
    let is_named = terms.iter().any(|term| term.promise.by == finding.by);
    for (position, term) in terms.iter_mut().enumerate() {
        if term.promise.by == finding.by || (!is_named && position == last) {
            term.finding = Some(finding.clone());
        }
    }
}
