//! What one group had waiting and running, over time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::f64::consts::LN_2;

use duly_core::{Span, Time};

use super::Stretch;
use super::jobs::{Fate, Row, seconds};

/// From `at` until the next.
#[derive(Clone, Copy, Default)]
struct Point {
    at: Time,
    /// Jobs, CPUs, GPUs and billing units.
    held: [i64; 4],
    /// Billing units times seconds, as decayed by `at`.
    used: f64,
}

pub(super) struct Load {
    points: Vec<Point>,
    half_life: Option<Span>,
}

/// A record that has no bills is billed for its CPUs.
fn billing(row: &Row) -> u64 {
    if row.size.billing > 0 { row.size.billing } else { row.size.cpus }
}

impl Point {
    fn used_by(&self, time: Time, half_life: Option<Span>) -> f64 {
        let (length, rate) = (seconds(time - self.at), self.held[3] as f64);
        let Some(half_life) = half_life.map(seconds).filter(|it| *it > 0.0) else {
            return self.used + rate * length;
        };
        let kept = (-length / half_life).exp2();
        self.used * kept + rate * (1.0 - kept) * half_life / LN_2
    }
}

impl Load {
    pub fn of(rows: &[&Row], half_life: Option<Span>) -> Self {
        let started = rows.iter().filter(|row| row.fate == Fate::Started);
        let mut changes: Vec<_> =
            started.flat_map(|row| [(row.left, 1, *row), (row.ended, -1, *row)]).collect();
        changes.sort_by_key(|(at, ..)| *at);
        let mut points: Vec<Point> = Vec::with_capacity(changes.len());
        for (at, sign, row) in changes {
            let last = points.last().copied().unwrap_or(Point { at, ..Point::default() });
            let amounts = [1, row.size.cpus, row.size.gpus, billing(row)];
            let held = std::array::from_fn(|it| {
                last.held[it].saturating_add((amounts[it] as i64).saturating_mul(sign))
            });
            points.push(Point { at, held, used: last.used_by(at, half_life) });
        }
        Self { points, half_life }
    }

    fn before(&self, time: Time) -> Option<&Point> {
        self.points[..self.points.partition_point(|it| it.at < time)].last()
    }

    /// In jobs, in CPUs and in GPUs, just before `time`.
    pub fn holds_no_more_than(&self, other: &Self, time: Time) -> bool {
        let held = |load: &Self| load.before(time).map(|it| it.held).unwrap_or_default();
        held(self).into_iter().zip(held(other)).take(3).all(|(own, others)| own <= others)
    }

    pub fn used_by(&self, time: Time) -> f64 {
        self.before(time).map_or(0.0, |point| point.used_by(time, self.half_life))
    }
}

/// For each row, how many of the earlier ones' tasks still waited when it came.
pub(super) fn queued_ahead(rows: &[&Row]) -> Vec<u64> {
    let (mut waiting, mut count) = (BinaryHeap::<Reverse<(Time, u64)>>::new(), 0);
    let mut all = Vec::with_capacity(rows.len());
    for row in rows {
        while let Some(&Reverse((_, tasks))) = waiting.peek().filter(|it| it.0.0 <= row.came) {
            waiting.pop();
            count -= tasks;
        }
        all.push(count);
        waiting.push(Reverse((row.left, row.tasks)));
        count += row.tasks;
    }
    all
}

/// Billing units times seconds, within the period.
pub(super) fn billed(rows: &[&Row], (since, until): Stretch) -> f64 {
    let within = |row: &Row| (row.ended.min(until) - row.left.max(since)).max(Span::ZERO);
    rows.iter().fold(0.0, |sum, row| sum + billing(row) as f64 * seconds(within(row)))
}

/// The part of the period in which one of them waited.
pub(super) fn time_waiting(rows: &[&Row], (since, until): Stretch) -> f64 {
    let (mut covered, mut reached) = (Span::ZERO, since);
    for row in rows {
        let (from, to) = (row.came.max(reached), row.left.min(until));
        if from < to {
            (covered, reached) = (covered + (to - from), to);
        }
    }
    seconds(covered) / seconds(until - since)
}
