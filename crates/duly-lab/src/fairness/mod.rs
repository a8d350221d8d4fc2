//! Who waited how long, who got what share, and whether some group was kept behind like jobs.

mod drift;
mod jobs;
mod like;
mod load;
mod period;
mod report;
mod shares;
mod text;

pub use drift::Drift;
use duly_core::{Caller, Private, Sight, Span, Time};
use duly_store::StoreError;
pub use report::{
    Fairness, FairnessPeriod, FairnessVerdict, GroupRow, Grouping, LikeJobs, ShiftOf, WaitRow,
    WaitShift, WaitSpread,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::jobs::{Jobs, MOST_JOBS};
use crate::steering::Log;
use crate::{Chronicle, InquiryError, Stamp};

/// With no `since`, the period reaches back over this many of the journal's entries at most.
const ENTRIES_BY_DEFAULT: u64 = 2_000_000;
const SHORTEST_BY_DEFAULT: Span = Span::minutes(60);

/// `split`, `policy_version` and the pair of `against_` each give a second period. Use one at most.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FairnessQuery {
    pub since: Option<Stamp>,
    pub until: Option<Stamp>,
    /// Without it, the first that tells the jobs apart.
    pub by: Option<Grouping>,
    /// Sets what came before this time beside what came after.
    pub split: Option<Stamp>,
    /// Sets the time of this version beside that of the one before it.
    pub policy_version: Option<u32>,
    pub against_since: Option<Stamp>,
    /// Without it, `since`.
    pub against_until: Option<Stamp>,
}

/// From the first, and before the second.
type Stretch = (Time, Time);

impl Fairness {
    pub fn of(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        query: &FairnessQuery,
    ) -> Result<Self, InquiryError> {
        let (mut period, before) = query.periods(chronicle)?;
        let may_shrink = query.since.is_none() && before.is_none();
        let sight = &chronicle.state().sight(caller);
        // Any other grouping would show such a caller nothing.
        let is_coordinator = caller
            .name
            .iter()
            .any(|name| chronicle.state().registry().coordinated_by(name).next().is_some());
        let sees_only_self = sight.hides_any(&[Private::Jobs, Private::Usage]) && !is_coordinator;
        let by = query.by.or(sees_only_self.then_some(Grouping::User));
        loop {
            if let Some(mut audit) = Self::over(chronicle, by, period, before)? {
                audit.conceal(sight);
                return Ok(audit);
            }
            let length = period.1 - period.0;
            if !may_shrink || length < SHORTEST_BY_DEFAULT {
                return Err(too_many());
            }
            period.0 = period.1 - Span(length.0 / 4);
        }
    }

    /// `None` if a period has too many jobs.
    fn over(
        chronicle: &dyn Chronicle,
        by: Option<Grouping>,
        period: Stretch,
        before: Option<Stretch>,
    ) -> Result<Option<Self>, StoreError> {
        let Some(jobs) = Jobs::read(chronicle, period)? else { return Ok(None) };
        let by = by.unwrap_or_else(|| jobs.grouping());
        let sum_up = |jobs: Jobs, stretch| period::sum_up(chronicle, &jobs, by, stretch);
        let (later, mut earlier) = (sum_up(jobs, period), None);
        if let Some(before) = before {
            let Some(jobs) = Jobs::read(chronicle, before)? else { return Ok(None) };
            earlier = Some(sum_up(jobs, before));
        }
        let first = before.map_or(period.0, |before| before.0.min(period.0));
        let pruned = chronicle.horizon()?.filter(|horizon| first < horizon.since);
        let note = |horizon| format!("{}, so jobs may be missing", StoreError::Pruned(horizon));
        Ok(Some(Self {
            as_of: Stamp(chronicle.state().now()),
            by,
            is_partial: false,
            shifts: earlier.as_ref().map(|it| shifts(it, &later)).unwrap_or_default(),
            period: later,
            before: earlier,
            notes: pruned.map(note).into_iter().collect(),
        }))
    }

    fn conceal(&mut self, sight: &Sight) {
        let by = self.by;
        // A total over a short period is as private as its few jobs.
        let hides_totals = sight.hides_any(&[Private::Jobs, Private::Usage]);
        let hides_partitions = hides_totals || sight.hides(Private::Partitions);
        self.is_partial = hides_partitions || sight.hides_any(&[Private::Accounts, Private::Users]);
        for period in [&mut self.period].into_iter().chain(&mut self.before) {
            period.groups.retain(|it| by.shows(sight, &it.waits.name));
            period.flagged.retain(|it| by.shows(sight, it));
            period.partitions.retain(|_| !hides_partitions);
            if hides_totals {
                *period = FairnessPeriod {
                    since: period.since,
                    until: period.until,
                    flagged: std::mem::take(&mut period.flagged),
                    groups: std::mem::take(&mut period.groups),
                    ..FairnessPeriod::default()
                };
            }
        }
        self.shifts = self.before.as_ref().map(|it| shifts(it, &self.period)).unwrap_or_default();
    }
}

impl Grouping {
    fn shows(self, sight: &Sight, name: &str) -> bool {
        let hides_people =
            || sight.hides_any(&[Private::Jobs, Private::Usage, Private::Users, Private::Accounts]);
        match self {
            Self::Account => sight.sees_usage(name, None) && sight.sees_jobs_of("", Some(name)),
            Self::Group => !hides_people(),
            Self::User => !hides_people() || sight.caller.name.as_deref() == Some(name),
        }
    }
}

fn too_many() -> InquiryError {
    InquiryError::Invalid(format!("a period has over {MOST_JOBS} jobs; choose a shorter one"))
}

/// The time of the earliest entry that a default period reaches back to.
fn beginning(chronicle: &dyn Chronicle) -> Result<Time, StoreError> {
    let skipped = chronicle.length().saturating_sub(ENTRIES_BY_DEFAULT);
    let first = chronicle.entries(skipped.max(chronicle.pruned_length()?) + 1, 1)?;
    Ok(first.first().map_or(chronicle.state().now(), |entry| entry.at))
}

impl FairnessQuery {
    /// The period, and the one that it is set beside.
    fn periods(
        &self,
        chronicle: &dyn Chronicle,
    ) -> Result<(Stretch, Option<Stretch>), InquiryError> {
        let (first, end) = (beginning(chronicle)?, chronicle.state().now() + Span(1));
        let since = self.since.map_or(first, |it| it.0);
        let until = self.until.map_or(end, |it| it.0.min(end));
        let is_against = self.against_since.is_some() || self.against_until.is_some();
        let (period, before) = match (self.split, self.policy_version, is_against) {
            (None, None, false) => ((since, until), None),
            (Some(Stamp(split)), None, false) => ((split, until), Some((since, split))),
            (None, Some(version), false) => {
                let (earlier, own, next) = activations(chronicle, version)?;
                ((own, next.min(until)), Some((earlier.max(since), own)))
            }
            (None, None, true) => {
                let from = self.against_since.map_or(first, |it| it.0);
                let to = self.against_until.map_or(since, |it| it.0.min(end));
                ((since, until), Some((from, to)))
            }
            _ => {
                let cause = "give the second period in one way: a split, a version or its times";
                return Err(InquiryError::Invalid(cause.to_owned()));
            }
        };
        match [period].into_iter().chain(before).find(|(from, to)| from >= to) {
            Some((from, to)) => Err(InquiryError::Invalid(format!(
                "the period from {} until {} is empty; the record runs from {} until {}",
                Stamp(from),
                Stamp(to),
                Stamp(first),
                Stamp(end)
            ))),
            None => Ok((period, before)),
        }
    }
}

/// When the version before it, the version itself and the next came into force.
fn activations(
    chronicle: &dyn Chronicle,
    version: u32,
) -> Result<(Time, Time, Time), InquiryError> {
    let log = Log::of(chronicle, usize::MAX)?;
    let time = |version: Option<u32>| {
        let number = version?;
        log.events.iter().find(|it| it.version == Some(number)).map(|it| it.time.0)
    };
    match (time(version.checked_sub(1)), time(Some(version))) {
        (Some(earlier), Some(own)) => {
            Ok((earlier, own, time(version.checked_add(1)).unwrap_or(Time::MAX)))
        }
        (None, Some(_)) => {
            Err(InquiryError::Invalid(format!("no policy came before version {version}")))
        }
        _ => Err(InquiryError::NotFound(format!(
            "there is no version {version}; the last is {}",
            log.version
        ))),
    }
}

impl FairnessPeriod {
    fn rows(&self) -> impl Iterator<Item = (ShiftOf, &WaitRow)> {
        let all = self.all.iter().map(|it| (ShiftOf::All, it));
        all.chain(self.groups.iter().map(|it| (ShiftOf::Group, &it.waits)))
            .chain(self.partitions.iter().map(|it| (ShiftOf::Partition, it)))
            .chain(self.sizes.iter().map(|it| (ShiftOf::Size, it)))
            .chain(self.small_groups.iter().map(|it| (ShiftOf::SmallGroups, &it[0])))
            .chain(self.urgent.iter().map(|it| (ShiftOf::Urgent, &it[0])))
    }
}

fn shifts(before: &FairnessPeriod, after: &FairnessPeriod) -> Vec<WaitShift> {
    let shift = |(of, new): (ShiftOf, &WaitRow)| {
        let (_, old) = before.rows().find(|(kind, it)| *kind == of && it.name == new.name)?;
        let intervals = old.mean_wait_interval_s.zip(new.mean_wait_interval_s);
        Some(WaitShift {
            of,
            name: new.name.clone(),
            mean_wait_before_s: old.mean_wait_s?,
            mean_wait_s: new.mean_wait_s?,
            is_clear: intervals.is_some_and(|(old, new)| old[1] < new[0] || new[1] < old[0]),
        })
    };
    after.rows().filter_map(shift).collect()
}
