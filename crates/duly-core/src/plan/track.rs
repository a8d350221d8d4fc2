//! One resource over time.

use crate::{Span, Time};

/// How long resources must stay free for a job: for `span`, and at least until `least_end`.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub span: Span,
    pub least_end: Time,
}

impl Reach {
    pub fn lasting(span: Span) -> Self {
        Self { span, least_end: Time::MIN }
    }

    pub fn end(self, start: Time) -> Time {
        self.least_end.max(start + self.span)
    }
}

/// How much of a resource is free now, and the changes to come.
///
/// Changes are kept as differences, so that holding an interval touches two entries however many
/// lie between them.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Track {
    free: i64,
    /// Ascending by time, one for each time, and never zero.
    changes: Vec<(Time, i64)>,
}

impl Clone for Track {
    /// A track is copied in order to be changed, so the copy has room to grow.
    fn clone(&self) -> Self {
        let spare = if self.changes.is_empty() { 0 } else { 8 };
        let mut changes = Vec::with_capacity(self.changes.len() + spare);
        changes.extend_from_slice(&self.changes);
        Self { free: self.free, changes }
    }
}

impl Track {
    pub fn new(capacity: u64) -> Self {
        Self { free: capacity as i64, changes: Vec::new() }
    }

    pub fn free_now(&self) -> i64 {
        self.free
    }

    /// Takes `amount` from now until `end`. A negative amount gives it back.
    pub fn occupy(&mut self, end: Time, amount: i64) {
        self.free -= amount;
        self.change(end, amount);
    }

    /// Takes `amount` for an interval to come. A negative amount gives it back.
    pub fn reserve(&mut self, start: Time, end: Time, amount: i64) {
        self.change(start, -amount);
        self.change(end, amount);
    }

    fn change(&mut self, at: Time, by: i64) {
        match self.changes.binary_search_by_key(&at, |(time, _)| *time) {
            Ok(index) => {
                self.changes[index].1 += by;
                if self.changes[index].1 == 0 {
                    self.changes.remove(index);
                }
            }
            Err(index) => self.changes.insert(index, (at, by)),
        }
    }

    pub fn first_change(&self) -> Option<Time> {
        self.changes.first().map(|(time, _)| *time)
    }

    /// Moves each change that was due by `now` to the time that `later` gives for it.
    pub fn postpone(&mut self, now: Time, later: impl Fn(Time) -> Time) {
        let overdue = self.changes.partition_point(|(time, _)| *time <= now);
        for (time, by) in self.changes.drain(..overdue).collect::<Vec<_>>() {
            self.change(later(time), by);
        }
    }

    /// What is free at `time`, and the changes after it.
    fn from(&self, time: Time) -> (i64, &[(Time, i64)]) {
        let mut level = self.free;
        let mut rest = &self.changes[..];
        while let [(at, by), later @ ..] = rest
            && *at <= time
        {
            level += by;
            rest = later;
        }
        (level, rest)
    }

    pub fn free_at(&self, time: Time) -> i64 {
        self.from(time).0
    }

    /// The least that is free from `start` up to, but not at, `end`.
    pub fn least(&self, start: Time, end: Time) -> i64 {
        let (mut level, rest) = self.from(start);
        let mut least = level;
        for (_, by) in rest.iter().take_while(|(at, _)| *at < end) {
            level += by;
            least = least.min(level);
        }
        least
    }

    /// The first time, from `from` and before `before`, at which `amount` stays free.
    pub fn earliest(&self, from: Time, before: Time, reach: Reach, amount: i64) -> Option<Time> {
        let (mut level, rest) = self.from(from);
        let mut changes = rest.iter();
        let mut start = from;
        loop {
            while level < amount {
                let (at, by) = changes.next().filter(|(at, _)| *at < before)?;
                (start, level) = (*at, level + by);
            }
            let end = reach.end(start);
            while level >= amount {
                match changes.next() {
                    Some((at, by)) if *at < end => level += by,
                    _ => return (start < before).then_some(start),
                }
            }
        }
    }

    /// Notes the first times at which 1, 2, 4 and so on are free. The others are left as they are.
    pub fn doublings(&self, times: &mut [Time]) {
        let (mut level, mut at, mut changes) = (self.free, Time::MIN, self.changes.iter());
        for (power, time) in times.iter_mut().enumerate() {
            while level < 1 << power {
                let Some((next, by)) = changes.next() else { return };
                (at, level) = (*next, level + by);
            }
            *time = at;
        }
    }

    /// What running jobs have yet to use, in amount times milliseconds, of those that end within `span`.
    pub fn work_left(&self, now: Time, span: Span) -> u128 {
        let ends = self.changes.iter().filter(|(at, _)| now < *at && *at - now < span);
        ends.map(|(at, by)| i128::from(*by) * i128::from((*at - now).0)).sum::<i128>().max(0)
            as u128
    }

    /// Adds another's levels, or with a `sign` of -1 takes them away.
    pub fn add(&mut self, other: &Self, sign: i64) {
        self.free += sign * other.free;
        other.changes.iter().for_each(|(at, by)| self.change(*at, sign * by));
    }

    /// A track that is at -1 while this is below 0, and otherwise at 0.
    pub fn while_short(&self) -> Self {
        let (mark, mut level) = (|level: i64| -i64::from(level < 0), self.free);
        let changes = self.changes.iter().map(|(at, by)| {
            level += by;
            (*at, mark(level) - mark(level - by))
        });
        Self { free: mark(self.free), changes: changes.filter(|(_, by)| *by != 0).collect() }
    }

    pub fn next_change(&self, after: Time) -> Option<Time> {
        self.from(after).1.first().map(|(time, _)| *time)
    }

    pub fn next_rise(&self, after: Time) -> Option<Time> {
        let later = self.changes.partition_point(|(time, _)| *time <= after);
        self.changes[later..].iter().find(|(_, by)| *by > 0).map(|(time, _)| *time)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_counting_each_instant(
            holds in prop::collection::vec((0..30i64, 1..15i64, 1..5i64), 0..12),
            (from, span, amount, before) in (0..30i64, 1..15i64, 1..12i64, 0..70i64),
        ) {
            let mut track = Track::new(10);
            let mut free = [10; 100];
            for (start, length, amount) in holds {
                track.reserve(Time(start), Time(start + length), amount);
                (start..start + length).for_each(|time| free[time as usize] -= amount);
            }
            let least = |start: i64| free[start as usize..][..span as usize].iter().copied().min();
            prop_assert_eq!(Some(track.least(Time(from), Time(from + span))), least(from));
            prop_assert_eq!(
                track.earliest(Time(from), Time(before), Reach::lasting(Span(span)), amount),
                (from..before).find(|start| least(*start) >= Some(amount)).map(Time)
            );
        }
    }
}
