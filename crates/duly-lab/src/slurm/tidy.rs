//! Making a whole of rows that overlap, repeat or contradict each other.

use std::collections::HashSet;

use duly_core::{JobId, MAX_COMPONENTS, Outcome, Span, TaskSet, Time};

use super::row::{Fate, Row, StepRow, Tasks};
use super::tally::Tally;

const REPEATED: &str = "its job is listed twice";
/// Slurm can requeue a finished job only for `MinJobAge`, which is five minutes by default.
const FORGOTTEN_AFTER: Span = Span::minutes(60);

/// In order, and such that each task's attempts follow each other in time.
pub(super) fn rows(mut rows: Vec<Row>, tally: &mut Tally) -> Vec<Row> {
    rows.sort_unstable_by_key(Row::order);
    let mut is_kept = vec![true; rows.len()];
    let mut first = 0;
    for family in rows.chunk_by_mut(|a, b| a.origin == b.origin) {
        let is_kept = &mut is_kept[first..first + family.len()];
        first += family.len();
        if family.len() > 1 {
            part_groups(family);
            drop_namesakes(family, is_kept, tally);
            chain_attempts(family, is_kept, tally);
            infer_throttle(family, is_kept);
        }
    }
    let mut is_kept = is_kept.into_iter();
    rows.retain(|_| is_kept.next() == Some(true));
    for row in rows.iter_mut().filter(|row| row.fate == Fate::Resized) {
        row.fate = Fate::Ended(Outcome::Completed);
    }
    settle_ids(&mut rows);
    count_components(&mut rows);
    rows
}

/// A task that has a row of its own, or that was cancelled, no longer waits with the others.
fn part_groups(family: &mut [Row]) {
    let is_group = |row: &&mut Row| matches!(row.tasks, Tasks::Many(_));
    let own = |row: &Row| if let Tasks::One(index) = row.tasks { Some(index) } else { None };
    let mut taken: TaskSet = family.iter().filter_map(own).collect();
    let mut groups: Vec<_> = family.iter_mut().filter(is_group).collect();
    if groups.is_empty() {
        return;
    }
    groups.sort_by_key(|row| row.end.is_none());
    for row in groups {
        let rest = row.tasks.set() - &taken;
        taken |= &rest;
        row.tasks = Tasks::of(rest);
    }
    family.sort_unstable_by_key(Row::order);
}

/// Slurm's ids begin again when they run out. The last job to have one keeps it.
fn drop_namesakes(family: &[Row], is_kept: &mut [bool], tally: &mut Tally) {
    let Some(last) = family.iter().max_by_key(|row| row.submit) else { return };
    let mut lives: Vec<_> = family.iter().map(|row| (row.submit, row.end)).collect();
    lives.sort_unstable();
    let (mut born, mut known_until) = (Time::MIN, Time::MIN);
    for (submit, end) in lives {
        born = if submit > known_until { submit } else { born };
        known_until = known_until.max(end.map_or(Time::MAX, |end| end + FORGOTTEN_AFTER));
    }
    for (row, is_kept) in family.iter().zip(is_kept) {
        let is_same = row.submit >= born
            && row.owner.name == last.owner.name
            && (row.tasks == Tasks::None) == (last.tasks == Tasks::None);
        let is_empty = matches!(&row.tasks, Tasks::Many(tasks) if tasks.is_empty());
        *is_kept = is_same && !is_empty;
        if !*is_kept {
            let reason = if is_same { REPEATED } else { "a later job has the same id" };
            tally.leave_out(row.line, reason, None);
        }
    }
}

fn chain_attempts(family: &mut [Row], is_kept: &mut [bool], tally: &mut Tally) {
    let mut kept: Vec<usize> = Vec::new();
    for place in 0..family.len() {
        // A row that takes another's place must follow the one before that.
        while is_kept[place]
            && let Some(&before) = kept.last()
            && family[before].task() == family[place].task()
        {
            let (head, tail) = family.split_at_mut(place);
            let (old, new) = (&mut head[before], &mut tail[0]);
            let waits = |row: &Row| row.start.is_none() && row.end.is_none();
            let is_repeat = old.submit == new.submit
                && (old.start == new.start || (waits(new) && old.fate != Fate::Requeued));
            // Exports that overlap have a job as it was at the end of each.
            let progress = |row: &Row| (row.end.is_some(), row.start.is_some());
            if is_repeat && progress(old) > progress(new) {
                is_kept[place] = false;
                tally.leave_out(new.line, REPEATED, None);
                break;
            } else if is_repeat || waits(old) {
                tally.leave_out(old.line, REPEATED, None);
            } else if old.fate == Fate::Resized {
                (new.submit, new.eligible, new.start) = (old.submit, old.eligible, old.start);
                new.paused = None;
                new.end = new.end.map(|end| end.max(old.start.unwrap_or(old.submit)));
            } else {
                follow(old, new);
                break;
            }
            is_kept[before] = false;
            kept.pop();
        }
        kept.extend(is_kept[place].then_some(place));
    }
}

/// Makes the one attempt end before the other is submitted.
fn follow(old: &mut Row, new: &mut Row) {
    if old.fate == Fate::Unfinished {
        old.fate = Fate::Requeued;
    }
    let next = new.start.or(new.end).unwrap_or(Time::MAX);
    let end = old.end.unwrap_or(new.submit).min(next).max(old.start.unwrap_or(old.submit));
    (old.end, new.submit) = (Some(end), new.submit.max(end));
    for time in [&mut new.eligible, &mut new.start, &mut new.end].into_iter().flatten() {
        *time = end.max(*time);
    }
}

/// `sacct` shows a throttle only while tasks wait. Those that it kept back became eligible later.
fn infer_throttle(family: &mut [Row], is_kept: &[bool]) {
    let kept = || family.iter().zip(is_kept).filter(|(_, it)| **it).map(|(row, _)| row);
    let submit = kept().map(|row| row.submit).min();
    let firsts = || kept().filter(|row| Some(row.submit) == submit && row.start.is_some());
    let eligible = || firsts().filter_map(|row| row.eligible);
    let mut throttle = kept().find_map(|row| row.throttle);
    if throttle.is_none() && family[0].tasks != Tasks::None && eligible().min() != eligible().max()
    {
        let runs = kept().filter_map(|row| Some((row.start?, row.end.unwrap_or(Time::MAX))));
        let mut steps: Vec<_> = runs.flat_map(|(start, end)| [(start, 1), (end, -1)]).collect();
        steps.sort_unstable();
        let at_once = steps.iter().scan(0_i32, |sum, (_, step)| {
            *sum += step;
            Some(*sum)
        });
        throttle = at_once.max().map(|most| most.max(1).unsigned_abs());
    }
    family.iter_mut().for_each(|row| row.throttle = throttle);
}

/// A task whose id another job has gets a spare one.
fn settle_ids(rows: &mut [Row]) {
    let mut taken: HashSet<_> = rows.iter().map(|row| row.origin).collect();
    let tasks = rows.chunk_by_mut(|a, b| a.task() == b.task());
    for attempts in tasks.filter(|attempts| attempts[0].tasks != Tasks::None) {
        let last = &attempts[attempts.len() - 1];
        let is_free = last.id == last.origin || taken.insert(last.id);
        let id = if is_free { last.id } else { JobId::MIN };
        attempts.iter_mut().for_each(|row| row.id = id);
    }
}

/// Components that are not all there, or that were requeued, stand as jobs of their own.
fn count_components(rows: &mut [Row]) {
    let leader = |row: &Row| row.part.map(|part| part.leader(row.origin));
    for parts in rows.chunk_by_mut(|a, b| leader(a).is_some() && leader(a) == leader(b)) {
        let count = parts.len();
        let is_in_place = |(place, row): (usize, &Row)| {
            row.part.is_some_and(|part| usize::from(part.offset) == place)
                && row.submit == parts[0].submit
        };
        let is_whole = (2..=MAX_COMPONENTS.into()).contains(&count)
            && parts.iter().enumerate().all(is_in_place);
        for row in parts {
            row.part.take_if(|_| !is_whole);
            row.part.iter_mut().for_each(|part| part.count = count as u8);
        }
    }
}

/// Gives each step, with its task and its line, to its attempt, and counts those that found one.
pub(super) fn attach(
    rows: &mut [Row],
    mut steps: Vec<((JobId, u32), u64, StepRow)>,
    tally: &mut Tally,
) -> u64 {
    steps.sort_unstable_by_key(|(task, line, step)| (*task, step.start, step.number, *line));
    let mut count = 0;
    for (task, line, step) in steps {
        let first = rows.partition_point(|row| row.task() < task);
        let attempts = rows[first..].iter_mut().take_while(|row| row.task() == task);
        let begun = attempts.filter(|row| row.start.is_some_and(|start| start <= step.start));
        let Some(row) = begun.last() else {
            tally.leave_out(line, "it is a step, and its job is not there", None);
            continue;
        };
        let is_same = |it: &&mut StepRow| {
            (it.number, it.start, &it.name) == (step.number, step.start, &step.name)
        };
        match row.steps.last_mut().filter(is_same) {
            Some(known) => {
                known.end = known.end.or(step.end);
                tally.leave_out(line, "its step is listed twice", None);
            }
            None => {
                // Most jobs have one step, and a first push would make room for four.
                row.steps.reserve_exact(usize::from(row.steps.is_empty()));
                row.steps.push(step);
                count += 1;
            }
        }
    }
    count
}
