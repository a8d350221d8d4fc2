//! Where activity is entered: in its period, under its policy version, and in the counters.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use duly_core::{Name, Policy, Span, Time};

use super::{Activity, Levels, Waits};
use crate::trial::{Objective, objectives};

/// A period is at least this small a part of its age, so a series can have up to as many points.
pub(super) const FINEST: i64 = 240;
const MOST_REIGNS: usize = 256;
/// In seconds. Each divides the next, and after them the widths double.
const WIDTHS: [i64; 11] = [10, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400];

#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub from: Time,
    pub until: Time,
    pub activity: Activity,
}

/// The time in which one version of the policy was in force, as far as the trends cover it.
#[derive(Clone, Debug, PartialEq)]
pub struct Reign {
    pub version: u32,
    pub policy: Arc<Policy>,
    pub from: Time,
    pub until: Option<Time>,
    pub activity: Activity,
}

impl Reign {
    /// Those of the policy's general objectives that anything bore on.
    pub fn objectives(&self) -> Vec<Objective> {
        objectives(&self.policy, &self.activity.figures(), &[])
    }
}

/// They only ever grow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    pub activity: Activity,
    pub waits_by_partition: BTreeMap<Name, Waits>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Books {
    /// Time has been entered up to here.
    pub clock: Time,
    /// The time that is being caught up with, from which periods take their widths.
    pub present: Time,
    /// They abut, and the last one holds the clock.
    pub periods: Vec<Stretch>,
    pub reigns: VecDeque<Reign>,
    pub counters: Counters,
    pub counts_from: Option<Time>,
}

/// The least on the ladder of which `count` cover the span.
pub(super) fn width_for(span: Span, count: i64) -> Span {
    let is_enough = |width: &Span| width.0.saturating_mul(count) >= span.0;
    let doubled = (1..32).map(|power| Span::days(1 << power));
    WIDTHS.into_iter().map(Span::seconds).chain(doubled).find(is_enough).unwrap_or(span)
}

pub(super) fn round_down(time: Time, width: Span) -> Time {
    time - Span(time.0.rem_euclid(width.0))
}

impl Books {
    pub fn open(&mut self, at: Time) {
        self.clock = at;
        self.open_period();
    }

    /// Forgets all time before `at`.
    pub fn reopen(&mut self, at: Time) {
        (self.periods, self.counters) = Default::default();
        self.reigns.iter_mut().for_each(|it| it.activity = Activity::default());
        self.open(at);
    }

    fn open_period(&mut self) {
        let (from, width) = (self.clock, width_for(self.present - self.clock, FINEST));
        let until = round_down(from, width) + width;
        self.periods.push(Stretch { from, until, activity: Activity::default() });
    }

    /// Things stood at `levels` from the clock's time until `time`.
    pub fn advance(&mut self, time: Time, levels: &Levels) {
        while self.clock < time
            && let Some(end) = self.periods.last().map(|period| period.until)
        {
            let next = end.min(time);
            let span = next - self.clock;
            self.enter(self.clock, |activity| activity.pass(span, levels));
            self.clock = next;
            if next == end && end < Time::MAX {
                self.open_period();
            }
        }
    }

    pub fn counts(&self, at: Time) -> bool {
        self.counts_from.is_none_or(|from| at >= from)
    }

    /// For something that happens now, by the clock, and was recorded `at`.
    pub fn enter(&mut self, at: Time, change: impl Fn(&mut Activity)) {
        if self.counts(at) {
            change(&mut self.counters.activity);
        }
        self.periods.last_mut().into_iter().for_each(|it| change(&mut it.activity));
        self.reigns.back_mut().into_iter().for_each(|it| change(&mut it.activity));
    }

    /// For what comes to light later. The counters are left alone.
    pub fn amend(&mut self, at: Time, change: impl Fn(&mut Activity)) {
        let period = self.periods.partition_point(|it| it.from <= at).saturating_sub(1);
        self.periods.get_mut(period).into_iter().for_each(|it| change(&mut it.activity));
        let reign = self.reigns.partition_point(|it| it.from <= at).saturating_sub(1);
        self.reigns.get_mut(reign).into_iter().for_each(|it| change(&mut it.activity));
    }

    pub fn begin_reign(&mut self, version: u32, policy: &Arc<Policy>) {
        let (from, policy, activity) = (self.clock, Arc::clone(policy), Activity::default());
        self.reigns.back_mut().into_iter().for_each(|last| last.until = Some(from));
        if self.reigns.len() == MOST_REIGNS {
            self.reigns.pop_front();
        }
        self.reigns.push_back(Reign { version, policy, from, until: None, activity });
    }

    /// Joins the periods that have grown too old for their widths.
    pub fn compact(&mut self) {
        let present = self.present;
        self.periods.dedup_by(|later, earlier| {
            let width = width_for(present - later.from, FINEST);
            earlier.join(later, width)
        });
    }
}

impl Stretch {
    /// Takes in the one that follows, if a stretch of this width holds both.
    pub(super) fn join(&mut self, later: &Self, width: Span) -> bool {
        let fits = later.until <= round_down(self.from, width) + width;
        if fits {
            self.until = later.until;
            self.activity.absorb(&later.activity);
        }
        fits
    }
}
