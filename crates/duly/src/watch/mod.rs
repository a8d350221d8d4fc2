//! Watching jobs: `duly wait` and `duly logs`.

pub mod logs;
pub mod tail;
pub mod wait;

use duly_core::{JobFilter, JobQuery, JobView, Time};
use duly_slurm::report::Named;
use duly_slurm::syntax::state_name;
use duly_wire::{Client, ClientError};

use crate::error::{Error, Result};

/// All records of these jobs, finished or not, in order of job and then of task.
fn records(client: &mut Client, jobs: &[Named]) -> std::result::Result<Vec<JobView>, ClientError> {
    let jobs = jobs.iter().map(|named| named.job.clone()).collect();
    let filter = JobFilter { jobs, ..JobFilter::default() };
    let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
    let mut records = client.jobs(&query)?;
    sort(&mut records);
    Ok(records)
}

fn sort(records: &mut [JobView]) {
    records.sort_by_key(|job| (job.origin(), job.array.as_ref().and_then(|it| it.indexes.min())));
}

/// For a record that the job's id selects.
fn is_named(named: &Named, record: &JobView) -> bool {
    match (&named.job.tasks, &record.array, record.spec.part) {
        (None, ..) => true,
        _ if named.mistakes(record) => false,
        (Some(named), Some(array), _) => !named.is_disjoint(&array.indexes),
        (Some(named), None, part) => part.is_some_and(|part| named.contains(part.offset.into())),
    }
}

fn check_known<'a>(job: &Named, mut records: impl Iterator<Item = &'a JobView>) -> Result<()> {
    if records.any(|record| is_named(job, record)) {
        return Ok(());
    }
    Err(Error::new(format!("there is no job {}", job.spell()))
        .hint("`squeue` lists the jobs that wait and run, and `sacct` those that have ended"))
}

fn unreached(error: ClientError) -> Error {
    match error {
        _ if error.may_be_at_standby() => crate::standby::explain(error),
        ClientError::Unreachable { .. } => Error::new(error)
            .hint("start the cluster with `duly up`, or name a running one with --dir"),
        _ => Error::new(error),
    }
}

/// As in `FAILED, exit code 3`. There is none until the job has ended.
pub fn ending_words(job: &JobView) -> Option<String> {
    let ending = job.ending()?;
    let detail = match (&ending.note, ending.exit.signal) {
        (Some(note), _) => format!(": {note}"),
        (None, _) if job.run.is_none() => ", before it started".to_owned(),
        (None, 0) => format!(", exit code {}", ending.exit.code),
        (None, signal) => format!(", signal {signal}"),
    };
    Some(format!("{}{detail}", state_name(job.status())))
}
