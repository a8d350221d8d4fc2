//! `squeue`: the jobs that wait and run.

pub(super) mod fields;
mod selection;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;

use duly_core::{Name, TaskSet};

use self::fields::{FIELDS, STEP_FIELDS};
use self::selection::Selection;
use super::asked::{Asked, Clusters};
use super::engine::{Format, Frame, Order, Style, Table, Value};
use super::job::{self, JobRow};
use super::options::{Key, SQUEUE};
use super::{Backend, Context, Invocation, Report, Trouble, Variables, json};
use crate::options::Stop;

const DEFAULT: &str = "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
const LONG: &str = "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
const START: &str = "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
const STEPS: &str = "%.15i %.8j %.9P %.8u %.9M %N";
const STATES: &str = "%.18i %.2t";
const MAX_NOTES: usize = 3;
const STYLE: Style =
    Style { null: "(null)", no_time: "N/A", unlimited: "UNLIMITED", pads_spans: false };

pub struct Squeue {
    selection: Selection,
    lists_steps: bool,
    clusters: Clusters,
    format: Format<JobRow>,
    order: Order<JobRow>,
    has_header: bool,
    has_date: bool,
    lists_each_task: bool,
    lists_each_partition: bool,
    is_json: bool,
}

impl Report for Squeue {
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop> {
        let mut asked = Asked::read(&SQUEUE, arguments, variables, context)?;
        let (is_long, is_start) = (asked.has(Key::Long), asked.has(Key::Start));
        if is_long && asked.was_typed(Key::Format) {
            return Err(asked.long_with_format().into());
        }
        let (selection, lists_steps) =
            (Selection::read(&mut asked, context)?, asked.has(Key::Steps));
        let fields = if lists_steps { STEP_FIELDS } else { FIELDS };
        let (layout, order) = match (is_start, is_long) {
            _ if lists_steps => (STEPS, "P,i"),
            _ if asked.has(Key::OnlyState) => (STATES, "i"),
            (true, _) => (START, "S"),
            (false, true) => (LONG, "P,t,-p"),
            (false, false) => (DEFAULT, "P,t,-p"),
        };
        let format = asked.columns(fields, layout == DEFAULT)?;
        let sort = asked.last(Key::Sort).filter(|_| !lists_steps || asked.was_typed(Key::Sort));
        let order = Order::parse(sort.as_deref().unwrap_or(order), fields)
            .map_err(|item| asked.error(format_args!("Invalid sort specification: {item}")))?;
        let report = Self {
            selection,
            lists_steps,
            clusters: Clusters(asked.list(Key::Clusters)),
            format: format.unwrap_or_else(|| Format::from_letters(layout, fields)),
            order,
            has_header: !asked.has(Key::NoHeader),
            has_date: is_long || asked.has(Key::Iterate),
            lists_each_task: asked.has(Key::EachTask),
            lists_each_partition: asked.has(Key::EachPartition),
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
        let needs_cluster = self.is_json
            || ["Cluster", "Wait4Switch"].iter().any(|name| self.format.shows(name))
            || self.clusters.are_named()
            || !self.selection.filter.nodes.is_empty()
            || !self.selection.shows_hidden;
        let needs_nodes = !self.selection.filter.nodes.is_empty();
        let view =
            needs_cluster.then(|| if needs_nodes { backend.cluster() } else { backend.outline() });
        let view = view.transpose()?;
        if let Some(view) = &view {
            self.clusters.check("squeue", view)?;
            self.selection.check_nodes(view, context)?;
            context.learn(&view.cluster);
        }
        let mut rows = self.selection.rows(view.as_ref(), backend, context)?;
        if self.lists_each_partition {
            rows = rows.iter().flat_map(|row| self.by_partition(row)).collect();
        }
        context.notes = if self.is_json { Vec::new() } else { explain_waits(&rows, context) };
        let rows = self.order.arrange(&rows, context);
        if self.is_json && self.lists_steps {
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
    /// A job that waits in several partitions gets a row in each.
    fn by_partition(&self, row: &JobRow) -> Vec<JobRow> {
        let chosen = &self.selection.filter.partitions;
        let names =
            row.job.partitions().iter().filter(|it| chosen.is_empty() || chosen.contains(it));
        let within = |name: &Name| {
            let mut row = row.clone();
            Arc::make_mut(&mut row.job.request).partitions = vec![name.clone()];
            row
        };
        names.map(within).collect()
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
