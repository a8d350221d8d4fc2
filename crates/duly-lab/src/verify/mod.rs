//! Proves the scheduler right from the journal.
//!
//! It keeps books of its own. Of the core it uses the plain data types, and never the planner, nor the
//! state but to begin a pruned journal. So a fault there cannot hide itself here. Where a rule is in
//! doubt, it says nothing.

mod amendments;
mod backfill;
mod berths;
mod books;
mod company;
mod components;
mod cost;
mod fairness;
mod first_blocked;
mod guarantees;
mod jobs;
mod kin;
mod lifecycle;
mod limits;
mod moves;
mod preemption;
mod request;
mod resume;
mod returning;
mod shards;
mod site;
mod slices;
mod slots;
mod start;
mod stock;
mod wants;
mod zones;

use books::Books;
use duly_core::{Entry, Source, State};
use duly_store::{History, StoreError};

/// Any further ones are left out.
pub const MAX_VIOLATIONS: usize = 1000;

/// A rule that an entry of the journal breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Counts from 1.
    pub entry: u64,
    pub rule: &'static str,
    pub message: String,
}

#[derive(Clone, Copy)]
enum Rule {
    Order,
    Capacity,
    Request,
    Eligible,
    InService,
    Reservation,
    Limit,
    Fairness,
    Backfill,
    GuaranteedRuntime,
    PreemptionRight,
    PreemptionPurpose,
    FirstBlocked,
    Guarantee,
    Colocation,
    GpuSharing,
    Zone,
    Slice,
    Move,
    Cost,
}

type Broken = (Rule, String);

impl Rule {
    fn name(self) -> &'static str {
        match self {
            Self::Order => "order",
            Self::Capacity => "capacity",
            Self::Request => "request",
            Self::Eligible => "eligible",
            Self::InService => "in-service",
            Self::Reservation => "reservation",
            Self::Limit => "limit",
            Self::Fairness => "fairness",
            Self::Backfill => "backfill",
            Self::GuaranteedRuntime => "guaranteed-runtime",
            Self::PreemptionRight => "preemption-right",
            Self::PreemptionPurpose => "preemption-purpose",
            Self::FirstBlocked => "first-blocked",
            Self::Guarantee => "guarantee",
            Self::Colocation => "co-location",
            Self::GpuSharing => "gpu-sharing",
            Self::Zone => "zone",
            Self::Slice => "slice",
            Self::Move => "move",
            Self::Cost => "cost",
        }
    }
}

/// Is given a journal's entries, in order from the first that is left.
#[derive(Default)]
pub struct Verifier {
    entries: u64,
    books: Books,
    violations: Vec<Violation>,
}

impl Verifier {
    /// For the entries after number `length`, which led to `state`.
    pub fn resume(state: &State, length: u64) -> Self {
        let mut books = Books::default();
        let unsound = books.take_over(state).err();
        books.broken.extend(unsound);
        Self { entries: length, books, violations: Vec::new() }
    }

    /// For a store's journal, with how many of its entries are behind it because of pruning.
    pub fn for_journal(history: &History) -> Result<(Self, u64), StoreError> {
        let Some(horizon) = history.horizon()? else { return Ok((Self::default(), 0)) };
        let state = history.state_after(horizon.length, &|| true)?;
        Ok((Self::resume(&state, horizon.length), horizon.length))
    }

    pub fn check(&mut self, entry: &Entry) {
        let books = &mut self.books;
        self.entries += 1;
        if self.entries > 1 && entry.at < books.now {
            let message = format!("time runs backwards, by {} ms", (books.now - entry.at).0);
            books.broken.push((Rule::Order, message));
        } else {
            books.now = entry.at;
        }
        books.note_lateness();
        for fact in &entry.facts {
            if let Err(broken) = books.apply(fact) {
                books.broken.push(broken);
            }
        }
        books.check_components();
        books.check_preemptors_gain();
        books.check_slices_start();
        books.check_moved_are_told();
        books.check_turns();
        books.check_backfill();
        books.check_returns();
        books.check_company();
        books.check_guarantees();
        if entry.source != Source::Input {
            books.check_first_blocked();
        }
        books.pass.started.clear();
        books.pass.sliced.clear();
        books.pass.split = None;
        books.pass.partitions.clear();
        books.pass.vacated.clear();

        let room = MAX_VIOLATIONS - self.violations.len();
        let violation =
            |(rule, message): Broken| Violation { entry: self.entries, rule: rule.name(), message };
        self.violations.extend(books.broken.drain(..).take(room).map(violation));
    }

    pub fn finish(self) -> Vec<Violation> {
        self.violations
    }
}
