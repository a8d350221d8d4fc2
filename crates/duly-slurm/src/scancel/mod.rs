//! `scancel`, without its I/O: from a command line to an order, and from problems to messages.

mod table;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;

use duly_core::{
    Action, Control, JobFilter, JobId, JobRef, Name, Problem, ProblemKind, Signal, SignalScope, Uid,
};

pub use self::table::{Key, SCANCEL};
use crate::Failure;
use crate::options::{Given, Stop};
use crate::syntax::{expand_hosts, format_tasks, parse_job_refs, parse_signal, parse_state};

const KILL: u8 = 9;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// `None` if the filters can match no job. An empty list in a filter would match them all.
    pub control: Option<Control>,
    pub verbose: bool,
    pub clusters: Option<String>,
    pub dir: Option<PathBuf>,
    pub notes: Vec<String>,
    quiet: bool,
    /// The filters, as Slurm repeats them when they match nothing.
    filters: String,
}

impl Order {
    /// `find_user` turns a name into an id.
    pub fn parse(
        arguments: &[OsString],
        variable: impl Fn(&str) -> Option<OsString>,
        caller: Uid,
        find_user: impl Fn(&str) -> Option<Uid>,
    ) -> Result<Self, Stop> {
        let typed = SCANCEL.parse(arguments)?;
        let preset = SCANCEL.parse_variables(variable)?;
        let options: Vec<_> = preset.options.iter().chain(&typed.options).collect();
        let last = |key| options.iter().rfind(|given| given.id == key).map(|given| given.text());

        let (mut filter, mut filters, mut can_match) = (JobFilter::default(), String::new(), true);
        for (at, given) in options.iter().enumerate() {
            let is_repeated = options[at + 1..].iter().any(|later| later.id == given.id);
            if !is_repeated && let Some(name) = filter_name(given.id) {
                can_match &= narrow(&mut filter, given, caller, &find_user)?;
                let value =
                    given.value.as_ref().map_or(caller.0.to_string().into(), |_| given.text());
                filters += &format!("{name}={value} ");
            }
        }
        let action = action(
            last(Key::Signal).as_deref(),
            last(Key::Batch).is_some(),
            last(Key::Full).is_some(),
        )?;
        for operand in &typed.operands {
            filter.jobs.extend(job_refs(&operand.to_string_lossy())?);
        }
        if filter.jobs.is_empty() && filters.is_empty() {
            return Err(error("No job identification provided")
                .because("give job ids, or a filter such as --me")
                .into());
        }
        let quiet = last(Key::Quiet).is_some();
        let mut notes = [&preset.notes[..], &typed.notes].concat();
        if matches!(action, Action::Signal(Signal { scope: SignalScope::Steps, .. })) {
            notes
                .push("the signal goes to steps only; --batch or --full reaches the script".into());
        }
        Ok(Self {
            control: can_match.then_some(Control { action, filter }),
            verbose: last(Key::Verbose).is_some() && !quiet,
            clusters: last(Key::Clusters).map(String::from),
            dir: typed.dir.clone(),
            notes: if quiet { Vec::new() } else { notes },
            quiet,
            filters,
        })
    }

    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    /// The lines of `--verbose`, given the jobs that the order is for.
    pub fn announce(&self, jobs: &[JobRef]) -> Vec<String> {
        let Some(control) = self.control.as_ref().filter(|_| !jobs.is_empty()) else {
            return error(format!(
                "No active jobs match ALL job filters, including: {}",
                self.filters
            ))
            .lines;
        };
        let verb = match control.action {
            Action::Signal(Signal { number, scope: SignalScope::Script }) => {
                format!("Signal {number} to batch")
            }
            Action::Signal(Signal { number, scope: SignalScope::All }) => {
                format!("Signal {number} to full")
            }
            Action::Signal(Signal { number, .. }) => format!("Signal {number} to"),
            _ => "Terminating".to_owned(),
        };
        let line = |job: &JobRef| match &job.tasks {
            None => format!("scancel: {verb} job {}", job.id),
            Some(tasks) if tasks.len() == 1 => {
                format!("scancel: {verb} job {}_{}", job.id, format_tasks(tasks))
            }
            Some(tasks) => format!("scancel: {verb} job {}_[{}]", job.id, format_tasks(tasks)),
        };
        jobs.iter().map(line).collect()
    }

    /// What to say, and the exit status, which is 0 if a job to be cancelled is gone already.
    pub fn report(&self, problems: &[Problem]) -> Failure {
        let signals = self.control.as_ref().is_some_and(|it| it.action != Action::Cancel);
        let mut report = Failure { status: 0, lines: Vec::new(), causes: Vec::new() };
        for Problem { job, kind } in problems {
            let (words, status, cause) = match kind {
                ProblemKind::NotPermitted => {
                    ("Access/permission denied", 1, Some("is another user's"))
                }
                ProblemKind::NotRunning => ("Job is pending execution", 1, Some("has not started")),
                _ if signals => ("Invalid job id specified", 1, None),
                ProblemKind::UnknownJob => {
                    ("Invalid job id specified", u8::from(self.has_filters()), None)
                }
                ProblemKind::AlreadyFinished => {
                    ("Job/step already completing or completed", 0, None)
                }
            };
            report.status = report.status.max(status);
            if cause.is_some() || self.verbose || (status != 0 && !self.quiet) {
                report
                    .lines
                    .push(format!("scancel: error: Kill job error on job id {job}: {words}"));
                report.causes.extend(cause.map(|cause| format!("job {job} {cause}")));
            }
        }
        report
    }
}

fn filter_name(key: Key) -> Option<&'static str> {
    Some(match key {
        Key::Account => "account",
        Key::Name => "job_name",
        Key::Nodelist => "nodelist",
        Key::Partition => "partition",
        Key::Qos => "qos",
        Key::State => "state",
        Key::User => "user_name",
        Key::Me => "user_id",
        _ => return None,
    })
}

/// Adds one option to the filter, and says whether any job could pass it.
fn narrow(
    filter: &mut JobFilter,
    given: &Given<Key>,
    caller: Uid,
    find_user: impl Fn(&str) -> Option<Uid>,
) -> Result<bool, Failure> {
    let text = given.text();
    match given.id {
        Key::Name => filter.names = vec![text.into()],
        Key::Account => filter.accounts = vec![text.into()],
        Key::Qos => filter.qos = vec![text.into()],
        Key::Partition => filter.partitions = text.split(',').map(Name::from).collect(),
        Key::Me => filter.users = vec![caller],
        Key::User => {
            let uid = find_user(&text).or(text.parse().ok().map(Uid));
            filter.users = vec![uid.ok_or_else(|| error(format!("Invalid user name: {text}")))?];
        }
        Key::State => {
            let invalid = |_| {
                Failure::new(1, format!("Invalid job state specified: {text}"))
                    .then("Valid job states are PENDING, RUNNING, and SUSPENDED")
            };
            filter.statuses = parse_state(&text).map_err(invalid)?.into_iter().collect();
            return Ok(!filter.statuses.is_empty());
        }
        Key::Nodelist => {
            let hosts = expand_hosts(&text)
                .map_err(|cause| error(format!("Invalid node list: {text}")).because(cause))?;
            filter.nodes = hosts.into_iter().map(Name::from).collect();
            return Ok(!filter.nodes.is_empty());
        }
        _ => {}
    }
    Ok(true)
}

fn action(signal: Option<&str>, batch: bool, full: bool) -> Result<Action, Failure> {
    let Some(text) = signal else { return Ok(Action::Cancel) };
    let unknown = |cause| Failure::new(1, format!("Unknown job signal: {text}")).because(cause);
    let scope = match (full, batch) {
        (true, _) => SignalScope::All,
        (false, true) => SignalScope::Script,
        (false, false) => SignalScope::Steps,
    };
    Ok(match parse_signal(text).map_err(unknown)? {
        KILL => Action::Cancel,
        number => Action::Signal(Signal { number, scope }),
    })
}

fn job_refs(text: &str) -> Result<Vec<JobRef>, Failure> {
    let invalid = || error(format!("Invalid job id {text}"));
    if let Some((job, _)) = text.split_once('.').filter(|(job, _)| parse_job_refs(job).is_ok()) {
        return Err(
            invalid().because(format!("a job has no steps of its own to name; give {job} alone"))
        );
    }
    let jobs = parse_job_refs(text).map_err(|cause| invalid().because(cause))?;
    if jobs.is_empty() || jobs.iter().any(|job| job.id == JobId(0)) {
        return Err(invalid());
    }
    Ok(jobs)
}

fn error(text: impl Display) -> Failure {
    Failure::error(1, "scancel", text)
}
