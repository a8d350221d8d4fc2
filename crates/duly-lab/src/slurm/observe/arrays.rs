//! The rows in which `squeue` does not list an array's tasks as Slurm keeps them.

use std::collections::HashMap;

use duly_core::{JobId, State, TaskSet};

use crate::slurm::row::{Row, Tasks};

/// Of the tasks that are back after their end, in one row. Any more come back as one record.
const MOST_PARTED: u64 = 1000;

/// `squeue` merges tasks that wait alike, also those that were requeued. Each record gets its own row.
pub(super) fn part_merged(state: &State, rows: &mut Vec<Row>) {
    for row in std::mem::take(rows) {
        let (Tasks::Many(listed), None) = (&row.tasks, row.end) else {
            rows.push(row);
            continue;
        };
        let records = state
            .records_of(row.origin)
            .filter_map(|job| Some((job.id, &job.tasks.as_ref()?.indexes)));
        let parts: Vec<_> = records.map(|(id, own)| (id, own & &**listed)).collect();
        if parts.is_empty() || parts.iter().any(|(_, part)| *part == **listed) {
            rows.push(row);
            continue;
        }
        let (mut back, part) = ((**listed).clone(), |id, tasks| Row { id, tasks, ..row.clone() });
        for (id, tasks) in parts.into_iter().filter(|(_, tasks)| !tasks.is_empty()) {
            back -= &tasks;
            rows.push(part(id, Tasks::of(tasks)));
        }
        match back.len() > MOST_PARTED {
            true => rows.push(part(JobId::MIN, Tasks::of(back))),
            false => rows.extend(back.iter().map(|index| part(JobId::MIN, Tasks::One(index)))),
        }
    }
}

/// Once `scancel` has taken an array's waiting tasks by user, name or the like, `squeue` lists them
/// as a plain job. They are those that wait in the record and have no other row.
pub(super) fn name_remainders(state: &State, rows: &mut Vec<Row>) {
    let mut listed = HashMap::<JobId, TaskSet>::new();
    for row in rows.iter().filter(|row| row.tasks != Tasks::None) {
        *listed.entry(row.origin).or_default() |= row.tasks.set();
    }
    rows.retain_mut(|row| {
        let own =
            || state.records_of(row.origin).filter_map(|job| Some((job, job.tasks.as_ref()?)));
        let is_array = listed.contains_key(&row.origin) || own().next().is_some();
        if row.tasks != Tasks::None || row.end.is_none() || row.start.is_some() || !is_array {
            return true;
        }
        let mut rest = TaskSet::new();
        own().filter(|(job, _)| job.run.is_none()).for_each(|(_, tasks)| rest |= &tasks.indexes);
        listed.get(&row.origin).into_iter().for_each(|listed| rest -= listed);
        let is_any = !rest.is_empty();
        row.tasks = Tasks::of(rest);
        is_any
    });
}
