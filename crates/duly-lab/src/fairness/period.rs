//! Summing up one period.

use std::collections::BTreeMap;

use duly_core::{Name, Order};

use super::jobs::{Fate, Jobs, Row};
use super::like::{Field, Member};
use super::load::{Load, billed, queued_ahead, time_waiting};
use super::{
    FairnessPeriod, FairnessVerdict, GroupRow, Grouping, Stretch, WaitRow, WaitSpread, shares,
};
use crate::trial::{Draws, Key};
use crate::{Chronicle, Stamp};

/// Of groups, and of partitions.
const MOST_LISTED: usize = 500;
const FEWEST_FOR_SPREAD: usize = 10;
/// Of all that was billed.
const SMALL_GROUPS_PART: f64 = 0.1;

struct Group<'a> {
    name: Name,
    /// With those that only bear on the period.
    rows: Vec<&'a Row>,
    billed: f64,
    time_waiting: f64,
}

struct Table {
    period: Stretch,
    draws: Draws,
}

pub(super) fn sum_up(
    chronicle: &dyn Chronicle,
    jobs: &Jobs,
    by: Grouping,
    period: Stretch,
) -> FairnessPeriod {
    let state = chronicle.state();
    let own = || jobs.rows.iter().filter(|row| row.counts_in(period));
    let arrivals: Vec<_> = own().map(|row| row.came).collect();
    let table = Table { period, draws: Draws::over(period.0, &arrivals, 0) };

    let (groups, group_of) = gather(jobs, by, period);
    let dues =
        shares::dues(state.registry(), by, &Vec::from_iter(groups.iter().map(|it| &it.name)));
    let half_life = state.cluster().settings.accounting.half_life;
    let loads: Vec<_> = groups.iter().map(|it| Load::of(&it.rows, half_life)).collect();
    let mut queued: Vec<_> = groups.iter().map(|it| queued_ahead(&it.rows).into_iter()).collect();
    let members = jobs.rows.iter().filter_map(|row| {
        let group = group_of[row.owner]?;
        Some(Member { row, group, queued_ahead: queued[group].next()? })
    });
    let minds_shares =
        [Order::Predicted, Order::Multifactor].map(|it| state.policy().ranks_any_by(it));
    let likes = Field {
        members: &members.collect::<Vec<_>>(),
        loads: &loads,
        dues: &dues,
        ranks_by_use: chronicle.is_foreign()
            || (state.registry().accounts.len() > 1 && minds_shares.contains(&true)),
        period,
        draws: &table.draws,
    }
    .judge();

    let total: f64 = groups.iter().map(|it| it.billed).sum();
    let mut listed: Vec<_> = groups.iter().zip(dues).zip(likes).collect();
    listed.sort_by_key(|(_, like)| like.verdict != FairnessVerdict::Flagged);
    let flagged = listed.iter().take_while(|(_, like)| like.verdict == FairnessVerdict::Flagged);
    let flagged = flagged.map(|((group, _), _)| group.name.to_string()).collect();
    let rows =
        listed.into_iter().take(MOST_LISTED).map(|((group, share_due), like_jobs)| GroupRow {
            waits: table.row(&group.name, group.rows.iter().copied()),
            share_received: if total > 0.0 { group.billed / total } else { 0.0 },
            share_due,
            time_waiting: group.time_waiting,
            like_jobs,
        });

    let mut so_far = 0.0;
    let small = groups.iter().rev().take_while(|group| {
        so_far += group.billed;
        so_far <= total * SMALL_GROUPS_PART
    });
    let first_small = groups.len() - small.count();
    let is_small = |row: &Row| group_of[row.owner].is_some_and(|group| group >= first_small);
    FairnessPeriod {
        since: Stamp(period.0),
        until: Stamp(period.1),
        flagged,
        all: Some(table.row("all jobs", own())),
        groups: rows.collect(),
        groups_left_out: groups.len().saturating_sub(MOST_LISTED),
        partitions: table.rows_by(own(), |row| Key::Named(row.partition.clone())),
        sizes: table.rows_by(own(), |row| Key::of_size(row.size.cpus as f64, row.size.gpus as f64)),
        spread: spread(&groups, period),
        small_groups: table.contrast(["small groups", "other groups"], own(), is_small),
        urgent: table.contrast(["urgent jobs", "other jobs"], own(), |row| row.is_urgent),
    }
}

/// Those that ran or waited in the period, the most billed first, and each owner's place there.
fn gather(jobs: &Jobs, by: Grouping, period: Stretch) -> (Vec<Group<'_>>, Vec<Option<usize>>) {
    let names: Vec<_> = jobs.owners.iter().map(|owner| owner.group(by)).collect();
    let mut rows = BTreeMap::<&Name, Vec<&Row>>::new();
    jobs.rows.iter().for_each(|row| rows.entry(&names[row.owner]).or_default().push(row));
    let mut groups = Vec::new();
    for (name, rows) in rows {
        let (billed, time_waiting) = (billed(&rows, period), time_waiting(&rows, period));
        if billed > 0.0 || time_waiting > 0.0 || rows.iter().any(|row| row.counts_in(period)) {
            groups.push(Group { name: name.clone(), rows, billed, time_waiting });
        }
    }
    groups.sort_by(|a, b| b.billed.total_cmp(&a.billed));
    let places: BTreeMap<_, _> = groups.iter().map(|it| &it.name).zip(0..).collect();
    let group_of = names.iter().map(|name| places.get(name).copied()).collect();
    (groups, group_of)
}

impl Table {
    fn row<'a>(&self, name: &str, rows: impl Iterator<Item = &'a Row>) -> WaitRow {
        let mut sum = WaitRow { name: name.to_owned(), ..WaitRow::default() };
        let (mut waits, mut blocks) = (Vec::new(), vec![(0.0, 0.0); self.draws.blocks.count()]);
        for row in rows.filter(|row| row.counts_in(self.period)) {
            match row.fate {
                Fate::Waiting => sum.waiting += row.tasks,
                Fate::Withdrawn => sum.withdrawn += row.tasks,
                Fate::Started => {
                    let (waited, count) = &mut blocks[self.draws.blocks.at(row.came)];
                    (*waited, *count) = (*waited + row.wait_s(), *count + 1.0);
                    waits.push(row.wait_s());
                }
            }
        }
        waits.sort_unstable_by(f64::total_cmp);
        let percentile = |percent: usize| waits.get(waits.len() * percent / 100).copied();
        WaitRow {
            started: waits.len() as u64,
            mean_wait_s: mean(&waits),
            mean_wait_interval_s: self.draws.of_mean(&blocks),
            median_wait_s: percentile(50),
            p90_wait_s: percentile(90),
            max_wait_s: waits.last().copied(),
            ..sum
        }
    }

    fn rows_by<'a>(
        &self,
        rows: impl Iterator<Item = &'a Row>,
        key: impl Fn(&Row) -> Key,
    ) -> Vec<WaitRow> {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        rows.for_each(|row| parts.entry(key(row)).or_default().push(row));
        let listed = parts.into_iter().take(MOST_LISTED);
        listed.map(|(key, rows)| self.row(&key.name(), rows.into_iter())).collect()
    }

    /// `None` unless some are chosen.
    fn contrast<'a>(
        &self,
        names: [&str; 2],
        rows: impl Iterator<Item = &'a Row>,
        is_chosen: impl Fn(&Row) -> bool,
    ) -> Option<[WaitRow; 2]> {
        let (chosen, rest): (Vec<&Row>, Vec<&Row>) = rows.partition(|row| is_chosen(row));
        (!chosen.is_empty())
            .then(|| [self.row(names[0], chosen.into_iter()), self.row(names[1], rest.into_iter())])
    }
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn spread(groups: &[Group], period: Stretch) -> Option<WaitSpread> {
    let mean_wait = |group: &Group| {
        let own = group.rows.iter().filter(|it| it.counts_in(period) && it.fate == Fate::Started);
        let waits: Vec<_> = own.map(|row| row.wait_s()).collect();
        mean(&waits).filter(|_| waits.len() >= FEWEST_FOR_SPREAD)
    };
    let mut means: Vec<_> = groups.iter().filter_map(mean_wait).collect();
    means.sort_unstable_by(f64::total_cmp);
    let [shortest_s, .., longest_s] = means[..] else { return None };
    let (groups, median_s) = (means.len(), means[means.len() / 2]);
    Some(WaitSpread { groups, shortest_s, median_s, longest_s, gini: gini(&means) })
}

/// The values are ascending.
fn gini(values: &[f64]) -> f64 {
    let (count, total) = (values.len() as f64, values.iter().sum::<f64>());
    let weighed = values.iter().enumerate().map(|(at, it)| (2.0 * at as f64 + 1.0 - count) * it);
    if total > 0.0 { weighed.sum::<f64>() / (count * total) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::gini;

    #[test]
    fn the_gini_coefficient_of_known_cases() {
        let cases = [[5.0; 4], [0.0, 0.0, 0.0, 8.0], [1.0, 2.0, 3.0, 4.0], [0.0; 4]];
        assert_eq!(cases.map(|it| gini(&it)), [0.0, 0.75, 0.25, 0.0]);
    }
}
