//! Telling what is news, and finding what happened while nobody looked.

use std::collections::{BTreeSet, HashMap};

use duly_core::{
    Job, JobFilter, JobId, JobQuery, JobView, Outcome, Run, State, TaskSet, Time, Uid,
};
use duly_store::Store;
use jiff::tz::TimeZone;

use super::arrays::{name_remainders, part_merged};
use super::queue::{Queue, cells_of};
use super::{ObserveError, Slurm};
use crate::slurm::row::{Fate, Live, Row, Tasks};
use crate::slurm::scribe::Scribe;
use crate::slurm::tally::Tally;
use crate::slurm::{Export, Reading, tidy};

const COLUMNS: [&str; 22] = [
    "JobID",
    "JobIDRaw",
    "User",
    "UID",
    "GID",
    "Account",
    "Partition",
    "QOS",
    "State",
    "ExitCode",
    "Submit",
    "Eligible",
    "Start",
    "End",
    "TimelimitRaw",
    "NCPUS",
    "ReqNodes",
    "ReqTRES",
    "AllocTRES",
    "NodeList",
    "Priority",
    "JobName",
];
const UNSEEN: &str = "it left Slurm's queue unseen, so how and when it ended is unknown";

/// What one round was told.
pub(super) struct Look<'a> {
    pub queue: Queue,
    pub down: BTreeSet<&'a str>,
    /// Jobs may have come and gone since the last.
    pub may_have_missed: bool,
}

/// In order, the listed rows that the record does not have whole, and the ends that they imply.
pub(super) fn news(
    slurm: &mut dyn Slurm,
    separator: &str,
    store: &impl Store,
    scribe: &mut Scribe,
    Look { queue: Queue { mut rows, unread }, down, may_have_missed }: Look,
    notes: &mut Vec<String>,
) -> Result<Vec<Row>, ObserveError> {
    part_merged(&scribe.state, &mut rows);
    let is_any_lost = may_have_missed || !vanished(&scribe.state, &rows, &unread).is_empty();
    // Only accounting says why a job was requeued.
    let is_any_back =
        rows.iter().any(|row| running(scribe, row).is_some_and(|(_, run)| is_back(row, run)));
    if is_any_lost || is_any_back {
        match accounted(slurm, separator, scribe.state.now()) {
            Ok(finished) => {
                // Of two rows that say the same, the later counts, and `sacct` says who cancelled.
                rows.extend(finished.into_iter().map(|row| Row { line: 1, ..row }));
            }
            Err(cause) if is_any_lost => {
                notes.push(format!("jobs that ended between two looks are lost: {cause}"))
            }
            Err(_) => {}
        }
    }
    name_remainders(&scribe.state, &mut rows);
    let mut rows = tidy::rows(rows, &mut Tally::default());
    drop_recorded(store, scribe, &mut rows)?;
    let mut ends = vanished(&scribe.state, &rows, &unread);
    for attempts in rows.chunk_by_mut(|a, b| a.task() == b.task()) {
        let row = &mut attempts[0];
        let Some((job, run)) = running(scribe, row) else { continue };
        if is_back(row, run) {
            row.submit = row.submit.max(run.started);
            let (nodes, shares) = (&scribe.state.cluster().nodes, &run.allocation.shares);
            let fate = match shares.iter().any(|it| down.contains(&*nodes[it.node.index()].name)) {
                true => Fate::Ended(Outcome::NodeFailed),
                false => Fate::Requeued,
            };
            ends.push(Row { end: Some(row.submit), fate, ..row_of(job, row.tasks.clone()) });
        } else {
            (row.has_begun, row.id) = (true, job.id);
        }
    }
    rows.extend(ends);
    rows.sort_by_key(Row::order);
    Ok(rows)
}

fn running<'s>(scribe: &'s Scribe, row: &Row) -> Option<(&'s Job, &'s Run)> {
    scribe.find(row).and_then(|job| Some((job, job.run.as_deref()?)))
}

/// Slurm gives a job that it requeues a new time of submission.
fn is_back(row: &Row, run: &Run) -> bool {
    row.submit > run.started || (row.start.is_none() && row.end.is_none())
}

/// The attempts that have ended since then.
fn accounted(slurm: &mut dyn Slurm, separator: &str, since: Time) -> Result<Vec<Row>, String> {
    let minute_before = jiff::Timestamp::from_second(since.as_seconds() - 60).unwrap_or_default();
    let since = TimeZone::system().to_datetime(minute_before).to_string();
    let (delimiter, format) = (format!("--delimiter={separator}"), COLUMNS.join(","));
    let arguments =
        ["-a", "-D", "-X", "-p", "-n", &delimiter, "-S", &since, "-E", "now", "-o", &format];
    let text = slurm.ask("sacct", &arguments)?;
    let cells = cells_of(&text, separator, COLUMNS.len())
        .ok_or("sacct's answer does not have the columns that were asked for")?;
    let mut export = String::new();
    for cells in [&COLUMNS[..]].into_iter().chain(cells.chunks(COLUMNS.len())) {
        let cells: Vec<_> = cells.iter().map(|cell| cell.replace(['|', '\n', '\r'], "?")).collect();
        export += &(cells.join("|") + "\n");
    }
    let reading =
        Reading { zone: TimeZone::UTC, date_order: None, whole_minutes: false, cluster: None };
    let mut rows = Export::read_any(export.as_bytes(), &reading).map_err(|it| it.cause)?.rows;
    rows.retain(|row| row.end.is_some());
    Ok(rows)
}

/// Slurm lists a job for minutes after its end. One that has come back is no new submission.
fn drop_recorded(
    store: &impl Store,
    scribe: &mut Scribe,
    rows: &mut Vec<Row>,
) -> Result<(), ObserveError> {
    let doubtful = rows.iter().filter(|row| row.end.is_some() || scribe.find(row).is_none());
    let mut jobs: BTreeSet<_> = doubtful.map(|row| row.origin).collect();
    // A task that gets an id of its own must not take one that history has.
    let own_ids = rows.iter().map(|row| row.id);
    jobs.extend(own_ids.filter(|id| *id > JobId::MIN && scribe.state.job(*id).is_none()));
    if jobs.is_empty() {
        return Ok(());
    }
    let filter =
        JobFilter { jobs: jobs.into_iter().map(Into::into).collect(), ..JobFilter::default() };
    let query = JobQuery {
        filter,
        ended_since: Some(Time::MIN),
        submitted_until: None,
        earlier_attempts: true,
    };
    let mut past = store.finished(&query)?;
    past.sort_by_key(|job| job.restarts);
    let (mut singles, mut groups) = (HashMap::new(), Vec::new());
    let mut last_ends = HashMap::new();
    for job in &past {
        scribe.lenience.iter_mut().for_each(|it| _ = it.used.insert(job.id, job.restarts + 1));
        let last: &mut Option<_> =
            last_ends.entry((job.origin(), job.array.is_some())).or_default();
        *last = job.ending().map(|it| it.at).max(*last);
        let tasks = job.array.as_ref().map(|array| &array.indexes);
        scribe.arrays.extend(tasks.map(|_| job.origin()));
        match tasks.filter(|tasks| tasks.len() > 1) {
            Some(tasks) => groups.push((tasks, job)),
            None => {
                _ = singles.insert((job.origin(), tasks.and_then(TaskSet::min).unwrap_or(0)), job)
            }
        }
    }
    rows.retain(|row| {
        let (origin, index) = row.task();
        // Slurm may list as a plain job what the record has as an array, and the other way round.
        let twin = last_ends.get(&(origin, row.tasks == Tasks::None)).copied().flatten();
        if row.start.is_none() && row.end.is_some() && twin.is_some_and(|end| row.submit <= end) {
            return false;
        }
        let holds =
            |(tasks, job): &&(&TaskSet, &JobView)| job.origin() == origin && tasks.contains(index);
        let last = singles.get(&row.task()).or_else(|| Some(&groups.iter().rfind(holds)?.1));
        let Some((last, ended)) = last.and_then(|job| Some((job, job.ending()?.at))) else {
            return true;
        };
        if singles.contains_key(&row.task()) {
            scribe.returning.insert(row.task(), (last.id, last.restarts + 1));
        }
        let is_old = |end| end <= ended || row.start.unwrap_or(row.submit) < ended;
        !row.end.is_some_and(is_old)
    });
    Ok(())
}

/// Ends for what waits or runs in the record, and is in none of the rows.
fn vanished(state: &State, rows: &[Row], unread: &BTreeSet<JobId>) -> Vec<Row> {
    let mut listed = HashMap::<JobId, TaskSet>::new();
    rows.iter().for_each(|row| *listed.entry(row.origin).or_default() |= row.tasks.set());
    let end = |job: &Job| {
        let tasks = match (&job.tasks, listed.get(&job.origin())) {
            (None, None) => Tasks::None,
            (None, Some(_)) => return None,
            (Some(own), None) => Tasks::of(own.indexes.clone()),
            (Some(own), Some(listed)) => {
                Tasks::of(Some(&own.indexes - listed).filter(|it| !it.is_empty())?)
            }
        };
        Some(Row {
            end: Some(state.now()),
            fate: Fate::Ended(Outcome::Cancelled { by: Uid(0) }),
            live: Some(Box::new(Live { note: Some(UNSEEN.into()), ..Live::default() })),
            ..row_of(job, tasks)
        })
    };
    let jobs = state.jobs_from(JobId::MIN).map(|(job, _)| job);
    jobs.filter(|job| !unread.contains(&job.origin())).filter_map(end).collect()
}

/// For an attempt that the record has.
fn row_of(job: &Job, tasks: Tasks) -> Row {
    Row {
        id: job.id,
        start: job.run.as_ref().map(|run| run.started),
        has_begun: true,
        name: job.spec.name.clone(),
        account: job.spec.account.clone(),
        qos: job.spec.qos.clone(),
        ..Row::new(job.origin(), tasks, job.spec.owner.clone(), job.submitted)
    }
}
