//! `squeue`: the jobs that wait and run.

pub(super) mod fields;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};

use duly_core::{ClusterView, JobFilter, JobQuery, JobView, Name, Status, TaskSet};

use self::fields::{FIELDS, STEP_FIELDS};
use super::asked::{Asked, Clusters, find_user};
use super::engine::{Format, Frame, Order, Style, Table, Value};
use super::job::{self, JobRow, StepList};
use super::options::{Key, SQUEUE};
use super::{Backend, Context, Invocation, MIN_JOB_AGE, Report, Trouble, Variables, json};
use crate::Failure;
use crate::options::Stop;
use crate::syntax::{STATE_NAMES, parse_job_refs, parse_states};

const DEFAULT: &str = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
const LONG: &str = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
const START: &str = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
const STEPS: &str = "%.15i %.8j %.9P %.8u %.9M %N";
const MAX_NOTES: usize = 3;
const STYLE: Style =
    Style { null: "(null)", no_time: "N/A", unlimited: "UNLIMITED", pads_spans: false };

pub struct Squeue {
    filter: JobFilter,
    /// Something was asked for that no job has, which an empty list in a filter cannot say.
    matches_nothing: bool,
    licences: Vec<Name>,
    /// With it, the rows are steps.
    steps: Option<StepList>,
    clusters: Clusters,
    format: Format<JobRow>,
    order: Order<JobRow>,
    has_header: bool,
    has_date: bool,
    lists_each_task: bool,
    is_json: bool,
}

impl Report for Squeue {
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop> {
        let mut asked = Asked::read(&SQUEUE, arguments, variables, context)?;
        asked.refuse_operands()?;
        let (is_long, is_start) = (asked.has(Key::Long), asked.has(Key::Start));
        if is_long && asked.was_typed(Key::Format) {
            let text = "Options -o(--format) and -l(--long) are mutually exclusive. \
                Please remove one and retry.";
            return Err(asked.fatal(text).into());
        }
        let steps = asked.last(Key::Steps).map(|list| StepList::parse(&list)).transpose();
        let steps = steps.map_err(|(item, cause)| {
            asked.error(format_args!("Invalid job step id: {item}")).because(cause)
        })?;
        let fields = if steps.is_some() { STEP_FIELDS } else { FIELDS };
        let (layout, order) = match (is_start, is_long) {
            _ if steps.is_some() => (STEPS, "P,i"),
            (true, _) => (START, "S"),
            (false, true) => (LONG, "P,t,-p"),
            (false, false) => (DEFAULT, "P,t,-p"),
        };
        let format = asked.columns(fields, !is_long && !is_start && steps.is_none())?;
        let sort = asked.last(Key::Sort).filter(|_| steps.is_none() || asked.was_typed(Key::Sort));
        let order = Order::parse(sort.as_deref().unwrap_or(order), fields)
            .map_err(|item| asked.error(format_args!("Invalid sort specification: {item}")))?;
        let mut filter = read_filter(&mut asked, context)?;
        filter.jobs.extend(steps.iter().flat_map(|list| list.jobs.iter().cloned()));
        let report = Self {
            matches_nothing: (filter.users.is_empty() && !asked.list(Key::Users).is_empty())
                || (filter.statuses.is_empty() && !asked.list(Key::States).is_empty()),
            filter,
            licences: asked.list(Key::Licenses),
            steps,
            clusters: Clusters(asked.list(Key::Clusters)),
            format: format.unwrap_or_else(|| Format::from_letters(layout, fields)),
            order,
            has_header: !asked.has(Key::NoHeader),
            has_date: is_long || asked.has(Key::Iterate),
            lists_each_task: asked.has(Key::EachTask),
            is_json: asked.has(Key::Json),
        };
        asked.finish(report)
    }

    fn trouble_prefix(&self) -> &'static str {
        "slurm_load_jobs error"
    }

    fn print(
        &mut self,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let shows_cluster = self.is_json || self.format.shows("Cluster");
        if shows_cluster || self.clusters.are_named() || !self.filter.nodes.is_empty() {
            let view = backend.cluster()?;
            self.clusters.check("squeue", &view)?;
            self.check_nodes(&view)?;
            context.cluster = Some(view.cluster.name.clone());
        }
        let mut rows = job::rows(self.fetch(backend, context)?);
        if let Some(list) = &self.steps {
            rows =
                rows.iter().flat_map(JobRow::live_steps).filter(|it| list.includes(it)).collect();
        }
        context.notes = if self.is_json { Vec::new() } else { explain_waits(&rows, context) };
        let rows = self.order.arrange(&rows, context);
        if self.is_json && self.steps.is_some() {
            return Ok(json::list("steps", rows.iter().map(|row| json::step(row, context)), out)?);
        }
        if self.is_json {
            let mut list = json::List::open("jobs", out)?;
            self.each(&rows, |row| list.add(&json::queued_job(row, context)))?;
            return Ok(list.close()?);
        }
        let mut table = Table::new(&self.format, &Frame::Bare, &STYLE, context);
        if self.has_header {
            if self.has_date {
                writeln!(out, "{}", context.date_line())?;
            }
            if let Some(name) = context.cluster.as_ref().filter(|_| self.clusters.are_named()) {
                writeln!(out, "CLUSTER: {name}")?;
            }
            table.header(out)?;
        }
        Ok(self.each(&rows, |row| table.row(row, out))?)
    }
}

impl Squeue {
    fn check_nodes(&self, view: &ClusterView) -> Result<(), Failure> {
        let known: HashSet<_> = view.cluster.nodes.iter().map(|node| &node.name).collect();
        let refuse = |name| {
            let failure = Failure::error(1, "squeue", format!("Invalid node name {name}"));
            Err(failure.because("sinfo -N lists the nodes"))
        };
        let unknown = self.filter.nodes.iter().find(|name| !known.contains(name));
        unknown.map_or(Ok(()), refuse)
    }

    fn fetch(&self, backend: &mut dyn Backend, context: &Context) -> Result<Vec<JobView>, Failure> {
        let recent = Some(context.now - MIN_JOB_AGE);
        let has_ended =
            |status: &Status| *status > Status::Stopping && *status != Status::Suspended;
        let wants_ended = self.filter.statuses.iter().any(has_ended);
        let query = |filter, ended_since| JobQuery { filter, ended_since, ..JobQuery::default() };
        let mut jobs = backend.jobs(&query(self.filter.clone(), recent.filter(|_| wants_ended)))?;
        // An unknown id is an error alone, and no error in a list.
        if let ([only], true) = (&self.filter.jobs[..], jobs.is_empty())
            && backend.jobs(&query(JobFilter::for_job(only.id), recent))?.is_empty()
        {
            return Err(Failure::new(1, "slurm_load_jobs error: Invalid job id specified"));
        }
        let has_licence = |job: &JobView| {
            self.licences.is_empty()
                || job.request.licences.iter().any(|(name, _)| self.licences.contains(name))
        };
        jobs.retain(|job| !self.matches_nothing && has_licence(job));
        Ok(jobs)
    }

    /// Tasks are split off one by one, so that an array of a million takes the memory of one.
    fn each(
        &self,
        rows: &[&JobRow],
        mut visit: impl FnMut(&JobRow) -> io::Result<()>,
    ) -> io::Result<()> {
        for row in rows {
            let Some(array) = row.job.array.as_ref().filter(|_| self.lists_each_task) else {
                visit(row)?;
                continue;
            };
            let mut task = JobRow::clone(row);
            for index in &array.indexes {
                if let Some(array) = &mut task.job.array {
                    array.indexes = TaskSet::from([index]);
                }
                visit(&task)?;
            }
        }
        Ok(())
    }
}

/// One note for each different cause, the caller's own jobs first.
fn explain_waits(rows: &[JobRow], context: &Context) -> Vec<String> {
    let mut waiting: Vec<_> = rows.iter().filter_map(|row| Some((row, row.detail()?))).collect();
    waiting.sort_by_key(|(row, _)| row.job.spec.owner.uid != context.caller);
    let (mut told, mut notes) = (Vec::new(), Vec::new());
    for (row, detail) in waiting {
        if told.contains(&detail) {
            continue;
        }
        if told.len() == MAX_NOTES {
            notes.push("for the other jobs, add -O JobID,system_comment:0".to_owned());
            break;
        }
        told.push(detail);
        if let Value::Ranked(_, id) = job::id(row, context) {
            notes.push(format!("job {id} waits: {detail}"));
        }
    }
    notes
}

fn read_filter(asked: &mut Asked, context: &Context) -> Result<JobFilter, Failure> {
    let ids = asked.last(Key::Jobs).unwrap_or_default();
    let jobs = parse_job_refs(&ids).map_err(|cause| {
        let bad = ids.split(',').find(|item| parse_job_refs(item).is_err()).unwrap_or(&ids);
        asked.error(format_args!("Invalid job id: {bad}")).because(cause)
    })?;
    let mut users = Vec::new();
    for name in asked.list(Key::Users) {
        match find_user(&name, context) {
            Some(uid) => users.push(uid),
            None => asked.complain_with_gap(format_args!("Invalid user: {name}")),
        }
    }
    if asked.has(Key::Me) {
        users = vec![context.caller];
    }
    Ok(JobFilter {
        jobs,
        users,
        names: asked.list(Key::Names),
        partitions: asked.list(Key::Partitions),
        accounts: asked.list(Key::Accounts),
        qos: asked.list(Key::Qos),
        statuses: read_states(asked)?,
        reservations: asked.list(Key::Reservation),
        nodes: asked.hosts()?,
    })
}

fn read_states(asked: &Asked) -> Result<Vec<Status>, Failure> {
    if asked.has(Key::Start) && !asked.has(Key::States) {
        return Ok(vec![Status::Waiting]);
    }
    let mut statuses = Vec::new();
    for item in asked.list(Key::States) {
        statuses.extend(parse_states(&item).map_err(|_| {
            let valid = STATE_NAMES.map(|(name, _, _)| name).join(",");
            let failure = asked.error(format_args!("Invalid job state specified: {item}"));
            failure.then(format!("squeue: error: Valid job states include: {valid}"))
        })?);
    }
    Ok(statuses)
}
