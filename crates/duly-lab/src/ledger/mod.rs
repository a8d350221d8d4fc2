//! The ledger: every promise of a period, with totals.

mod accounts;
mod claims;
pub(crate) mod export;
mod gains;
pub(crate) mod import;
mod period;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub use claims::{Claim, Finding as ClaimFinding, look_up};
use duly_core::{Caller, Private, Sight, Subject, Time};
use gains::{Backfill, Forecasts};
pub(crate) use import::read_time;
pub use import::{DateOrder, ImportError, MOST_IMPORTED, read_promises};
pub use period::{Period, Zone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Chronicle, InquiryError, Pledge, PromiseNote, Stamp, Standing, pledges};

/// The most promises that an answer lists. Its totals count all.
pub const MOST_ROWS: usize = 200_000;
const SUBJECTS_AT_ONCE: usize = 2048;
const NOT_AUDITED: &str = "not audited";

/// What is asked of the ledger.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// These bound the promised time.
    pub since: Option<Stamp>,
    pub until: Option<Stamp>,
    /// Empty for all.
    pub accounts: Vec<String>,
    pub period: Period,
    pub zone: Zone,
    /// Of more, those missed or at risk are listed first, and then the latest.
    pub most_rows: usize,
    /// List only those missed or at risk.
    pub is_check: bool,
    /// Also measure backfill and forecasts, which takes a reading of the period's journal.
    pub has_gains: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ledger {
    pub as_of: Stamp,
    pub since: Option<Stamp>,
    pub until: Option<Stamp>,
    pub totals: Totals,
    pub by_account: Vec<Group>,
    pub by_period: Vec<Group>,
    pub by_cause: Vec<Cause>,
    pub backfill: Option<Backfill>,
    pub forecasts: Option<Forecasts>,
    /// Set if the period's journal is too long for those two to cover all of it.
    pub measured_since: Option<Stamp>,
    pub promises: Vec<Row>,
    pub promises_left_out: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub kept: u64,
    pub missed: u64,
    pub at_risk: u64,
    pub open: u64,
    pub void: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// There is none for the promises with no account.
    pub name: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub name: String,
    pub missed: u64,
}

/// A job or a reservation, with the promise that it is judged by.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub job: Option<u64>,
    pub reservation: Option<String>,
    pub name: String,
    pub user: Option<String>,
    pub account: Option<String>,
    #[serde(flatten)]
    pub note: PromiseNote,
    /// The times of its other promises, oldest first.
    pub also_promised: Vec<Stamp>,
}

impl Scope {
    fn bounds(&self) -> (Time, Time) {
        (self.since.map_or(Time::MIN, |it| it.0), self.until.map_or(Time::MAX, |it| it.0))
    }

    fn has_account(&self, account: &str) -> bool {
        self.accounts.iter().any(|it| it.eq_ignore_ascii_case(account))
    }

    fn covers(&self, pledge: &Pledge) -> bool {
        let (since, until) = self.bounds();
        (since..until).contains(&pledge.binding().promise.by)
            && (self.accounts.is_empty() || pledge.accounts.iter().any(|it| self.has_account(it)))
    }
}

impl Totals {
    fn count(&mut self, standing: Standing) {
        match standing {
            Standing::Kept => self.kept += 1,
            Standing::Missed => self.missed += 1,
            Standing::AtRisk => self.at_risk += 1,
            Standing::Open => self.open += 1,
            Standing::Void => self.void += 1,
            Standing::None | Standing::Replaced => {}
        }
    }

    pub fn all(&self) -> u64 {
        self.kept + self.missed + self.at_risk + self.open + self.void
    }
}

impl Row {
    fn new(pledge: &Pledge, sight: &Sight) -> Self {
        let binding = pledge.binding();
        let others = pledge.terms.iter().filter(|term| !std::ptr::eq(*term, binding));
        let (job, reservation) = match &pledge.subject {
            Subject::Job(job) => (Some(job.0), None),
            Subject::Reservation(name) => (None, Some(name.to_string())),
        };
        Self {
            job,
            reservation,
            name: pledge.name.to_string(),
            user: pledge.owner.as_ref().map(|owner| owner.name.to_string()),
            account: (!pledge.accounts.is_empty()).then(|| pledge.accounts.join(",")),
            note: pledge.note(binding, sight),
            also_promised: others.map(|term| Stamp(term.promise.by)).collect(),
        }
    }

    fn is_trouble(&self) -> bool {
        matches!(self.note.promise, Standing::Missed | Standing::AtRisk)
    }
}

/// Visits the pledges whose binding promise is in the scope. An unknown account is an error.
pub fn each_pledge(
    chronicle: &dyn Chronicle,
    scope: &Scope,
    visit: impl FnMut(Pledge),
) -> Result<(), InquiryError> {
    let seen = each_covered(chronicle, scope, visit)?;
    if scope.accounts.is_empty() {
        Ok(())
    } else {
        accounts::check(chronicle, &scope.accounts, seen)
    }
}

/// Returns the accounts of all the pledges that it read.
fn each_covered(
    chronicle: &dyn Chronicle,
    scope: &Scope,
    mut visit: impl FnMut(Pledge),
) -> Result<BTreeSet<duly_core::Name>, InquiryError> {
    let (since, until) = scope.bounds();
    let mut seen = BTreeSet::new();
    for subjects in chronicle.promised(since, until)?.chunks(SUBJECTS_AT_ONCE) {
        for pledge in pledges(chronicle, subjects)? {
            seen.extend(pledge.accounts.iter().cloned());
            if scope.covers(&pledge) {
                visit(pledge);
            }
        }
    }
    Ok(seen)
}

impl Ledger {
    pub fn of(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        scope: &Scope,
    ) -> Result<Self, InquiryError> {
        let (zone, most_rows) = (scope.zone.find(), scope.most_rows.min(MOST_ROWS));
        let (mut totals, mut rows, mut listable) = (Totals::default(), Vec::new(), 0);
        let (mut accounts, mut periods) =
            (BTreeMap::<_, Totals>::new(), BTreeMap::<_, Totals>::new());
        let mut causes = BTreeMap::<String, u64>::new();
        let sight = &chronicle.state().sight(caller);
        let seen = each_covered(chronicle, scope, |pledge| {
            if !pledge.is_seen(sight) {
                return;
            }
            let row = Row::new(&pledge, sight);
            let standing = row.note.promise;
            totals.count(standing);
            accounts.entry(row.account.clone()).or_default().count(standing);
            periods
                .entry(Some(scope.period.name(row.note.promised, &zone)))
                .or_default()
                .count(standing);
            if standing == Standing::Missed {
                let names = Some(row.note.cause_names()).filter(|names| !names.is_empty());
                for name in names.unwrap_or_else(|| vec![NOT_AUDITED.into()]) {
                    *causes.entry(name).or_default() += 1;
                }
            }
            if !scope.is_check || row.is_trouble() {
                listable += 1;
                rows.push(row);
            }
            if rows.len() > 2 * most_rows + SUBJECTS_AT_ONCE {
                keep_foremost(&mut rows, most_rows);
            }
        })?;
        // The refusal of an unknown account would tell which there are.
        if !scope.accounts.is_empty() && !sight.hides(Private::Accounts) {
            accounts::check(chronicle, &scope.accounts, seen)?;
        }
        keep_foremost(&mut rows, most_rows);
        rows.sort_by_key(|row| (row.note.promised, row.job));

        let groups = |all: BTreeMap<_, _>| {
            all.into_iter().map(|(name, totals)| Group { name, totals }).collect()
        };
        let mut by_cause: Vec<_> =
            causes.into_iter().map(|(name, missed)| Cause { name, missed }).collect();
        by_cause.sort_by_key(|cause| std::cmp::Reverse(cause.missed));
        let is_private = sight.hides_any(&[Private::Jobs, Private::Usage, Private::Accounts]);
        let gains = (scope.has_gains && !is_private)
            .then(|| gains::measure(chronicle, scope))
            .transpose()?;
        Ok(Self {
            as_of: Stamp(chronicle.state().now()),
            since: scope.since,
            until: scope.until,
            totals,
            by_account: groups(accounts),
            by_period: groups(periods),
            by_cause,
            backfill: gains.as_ref().map(|it| it.backfill),
            forecasts: gains.as_ref().map(|it| it.forecasts),
            measured_since: gains.and_then(|it| it.cut_at).map(Stamp),
            promises_left_out: listable - rows.len() as u64,
            promises: rows,
        })
    }
}

fn keep_foremost(rows: &mut Vec<Row>, count: usize) {
    rows.sort_by_key(|row| std::cmp::Reverse((row.is_trouble(), row.note.promised, row.job)));
    rows.truncate(count);
}
