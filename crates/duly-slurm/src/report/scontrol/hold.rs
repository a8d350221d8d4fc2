//! `scontrol hold`, `uhold` and `release`.

use duly_core::{Action, Control, JobFilter, ProblemKind};

use crate::Failure;
use crate::report::Backend;
use crate::syntax::parse_job_refs;

const UNKNOWN: &str = "Invalid job id specified";

/// A job that cannot be reached does not keep the others from being reached.
pub fn control(action: Action, words: &[String], backend: &mut dyn Backend) -> Result<(), Failure> {
    let (mut by_id, mut by_name) = (JobFilter::default(), JobFilter::default());
    let mut problems = Vec::new();
    for word in words {
        let (key, list) = word.split_once('=').unwrap_or(("job", word));
        match (&*key.to_lowercase(), parse_job_refs(list)) {
            ("name" | "jobname", _) => by_name.names.push(list.into()),
            ("job" | "jobid", Ok(jobs)) => by_id.jobs.extend(jobs),
            _ => problems.push((UNKNOWN, word.clone())),
        }
    }
    // An empty filter would choose every job.
    let filters = [by_id, by_name].into_iter().filter(|it| *it != JobFilter::default());
    let mut was_sent = false;
    for filter in filters {
        was_sent = true;
        let answer = backend.control(&Control { action, filter })?;
        problems.extend(answer.iter().map(|it| (explain(it.kind), it.job.to_string())));
    }
    let last = problems.last().map(|(text, _)| *text).or((!was_sent).then_some(UNKNOWN));
    let Some(last) = last else { return Ok(()) };
    let lines = problems.iter().map(|(text, job)| format!("{text} for job {job}")).collect();
    Err(Failure { status: 1, lines, causes: Vec::new() }
        .then(format!("slurm_suspend error: {last}")))
}

fn explain(kind: ProblemKind) -> &'static str {
    match kind {
        ProblemKind::UnknownJob => UNKNOWN,
        ProblemKind::AlreadyFinished => "Job has already finished",
        ProblemKind::NotPermitted => "Access/permission denied",
        ProblemKind::NotRunning => "Job is not running",
    }
}
