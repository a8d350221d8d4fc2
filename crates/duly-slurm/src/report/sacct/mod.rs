//! `sacct`: jobs of any age, and what they used.

pub(super) mod fields;
mod options;
mod selection;
mod window;

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::ControlFlow;

use duly_core::{JobQuery, JobView, Name};

use self::fields::{FIELDS, LOCAL_UID, TRUNCATED, listed};
pub(super) use self::options::SACCT;
use self::selection::{Origin, Selection, Sieve};
use super::asked::{Asked, Clusters};
use super::context::Units;
use super::engine::{Field, Format, Frame, Style, Table};
use super::job::{self, JobRow};
use super::options::Key;
use super::{Backend, Context, Invocation, Report, Trouble, Variables, json};
use crate::Failure;
use crate::options::Stop;

const MOST_HELD: usize = 1000;
const DEFAULT: &str = "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
const BRIEF: &str = "JobID,State,ExitCode";
const LONG: &str = "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,\
    AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,\
    MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,\
    ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,\
    MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,\
    ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,\
    TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,\
    TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot";
pub(super) const STYLE: Style =
    Style { null: "", no_time: "Unknown", unlimited: "UNLIMITED", pads_spans: true };

pub struct Sacct {
    selection: Selection,
    clusters: Clusters,
    format: Format<JobRow>,
    frame: Frame,
    has_header: bool,
    is_json: bool,
    prints_scripts: bool,
    prints_environments: bool,
}

/// The history of a simulation, which is read with no controller.
pub trait SavedRun {
    /// Visits the jobs that pass the query, in the order of submission and then of array index.
    fn each(
        &self,
        query: &JobQuery,
        visit: &mut dyn FnMut(JobView) -> ControlFlow<()>,
    ) -> Result<(), Failure>;
}

impl Report for Sacct {
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop> {
        let asked = Asked::read(&SACCT, arguments, variables, context)?;
        asked.refuse_operands()?;
        if asked.has(Key::FieldList) {
            return Err(Stop::Print(field_list(listed())));
        }
        if asked.has(Key::Completions) {
            let failure = Failure::new(1, "Slurm job completion is disabled");
            return Err(failure.because("sacct has every job without --completion").into());
        }
        if let Some(text) = asked.last(Key::Units) {
            context.units = read_units(&text, &asked)?;
        }
        let [prints_scripts, prints_environments] =
            [Key::Script, Key::JobEnvironment].map(|key| asked.has(key));
        if prints_scripts && prints_environments {
            let text = "Options --batch-script and --env-vars are mutually exclusive";
            return Err(asked.fatal(text).into());
        }
        if (prints_scripts || prints_environments) && asked.list(Key::Jobs).is_empty() {
            let what = if prints_scripts { "scripts" } else { "environment" };
            let text = format!(
                "When requesting job {what} you must also request specific jobs with the '-j' option."
            );
            return Err(asked.fatal(text).into());
        }
        let report = Self {
            selection: Selection::read(&asked, context)?,
            clusters: Clusters(asked.list(Key::Clusters)),
            format: read_format(&asked)?,
            frame: read_frame(&asked),
            has_header: !asked.has(Key::NoHeader),
            is_json: asked.has(Key::Json),
            prints_scripts,
            prints_environments,
        };
        asked.finish(report)
    }

    fn trouble_prefix(&self) -> &'static str {
        "sacct: error"
    }

    fn print(
        &mut self,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let mut sieve = self.selection.sieve(Origin::Live, context)?;
        let mut is_ours = true;
        if self.is_json || self.format.shows("Cluster") || self.clusters.are_named() {
            let view = backend.cluster()?;
            is_ours = self.clusters.include(&view);
            context.cluster = Some(view.cluster.name.clone());
        }
        if is_ours && self.selection.whole_jobs == Some(true) {
            sieve.add_leaders(&backend.jobs(&sieve.query)?);
        }
        if is_ours && sieve.query.filter.jobs.is_empty() && self.selection.qos.is_empty() {
            context.now = sieve.last_moment(context.now);
            return self.print_as_read(backend, &sieve, context, out);
        }
        let mut rows = job::rows(if is_ours { backend.jobs(&sieve.query)? } else { Vec::new() });
        check_qos(&self.selection.qos, &rows, backend)?;
        rows.retain(|row| sieve.keeps(row));
        if self.prints_environments {
            return rows.iter().try_for_each(|row| print_environment(&row.job, backend, out));
        }
        if self.prints_scripts {
            rows.dedup_by_key(|row| row.job.origin());
            for row in rows {
                let script = match row.job.spec.is_interactive || row.job.spec.is_follower() {
                    true => b"NONE\n".to_vec(),
                    false => backend.script(row.job.id)?,
                };
                self.print_script(&row, &script, out)?;
            }
            return Ok(());
        }
        context.now = sieve.last_moment(context.now);
        let mut listing = self.begin(context, out)?;
        rows.into_iter().try_for_each(|row| listing.add(row, &sieve, context))?;
        Ok(listing.end()?)
    }
}

impl Sacct {
    /// Rows are printed as they are read, since a saved run may hold millions.
    pub fn print_saved(
        &self,
        run: &dyn SavedRun,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        if self.prints_scripts || self.prints_environments {
            let failure = Failure::error(1, "sacct", "no batch script is stored");
            return Err(failure.because("the jobs of a simulation have no scripts").into());
        }
        context.names_groups = false;
        let sieve = self.selection.sieve(Origin::Saved, context)?;
        context.now = sieve.last_moment(context.now);
        let mut listing = self.begin(context, out)?;
        let mut written = Ok(());
        run.each(&sieve.query, &mut |job| {
            let row = JobRow::from(job);
            if sieve.keeps(&row) {
                written = listing.add(row, &sieve, context);
            }
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(written.and_then(|()| listing.end())?)
    }

    /// History may hold millions. The header waits for the first rows, so that a refusal prints none.
    fn print_as_read(
        &self,
        backend: &mut dyn Backend,
        sieve: &Sieve,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let (mut out, mut listing) = (Some(out), None);
        let mut print = |jobs: Vec<JobView>| {
            if let Some(out) = out.take() {
                listing = Some(self.begin(context, out)?);
            }
            let mut rows = job::rows(jobs).into_iter().filter(|row| sieve.keeps(row));
            listing
                .iter_mut()
                .try_for_each(|it| rows.try_for_each(|row| it.add(row, sieve, context)))
        };
        let (mut printed, mut written) = (None, Ok(()));
        loop {
            let (mut held, before) = (Vec::<JobView>::new(), printed);
            let read = backend.each_job(&sieve.query, &mut |jobs| {
                held.extend(jobs.into_iter().filter(|it| Some(it.submission()) > before));
                // A submission's records are sorted together, and the last may not be whole yet.
                let last = held.last().map(JobView::submission);
                if held.len() >= MOST_HELD && held.first().map(JobView::submission) != last {
                    let rest =
                        held.split_off(held.partition_point(|it| Some(it.submission()) != last));
                    printed = held.last().map(JobView::submission);
                    written = print(std::mem::replace(&mut held, rest));
                }
                if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            // The controller gives up on a listing that a pager leaves unread, so it is taken up again.
            if read.is_ok() || printed == before {
                break read
                    .map_err(Trouble::from)
                    .and_then(|()| Ok(written.and_then(|()| print(held))?))?;
            }
        }
        Ok(listing.map_or(Ok(()), Listing::end)?)
    }

    fn begin<'a>(
        &'a self,
        context: &'a Context,
        out: &'a mut dyn Write,
    ) -> io::Result<Listing<'a>> {
        if self.is_json {
            return json::List::open("jobs", out).map(Listing::Json);
        }
        let mut table = Table::new(&self.format, &self.frame, &STYLE, context);
        if self.has_header {
            table.header(out)?;
        }
        Ok(Listing::Text(table, out))
    }

    fn print_script(&self, row: &JobRow, script: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if self.has_header {
            writeln!(out, "Batch Script for {}\n{:-<80}", row.job.origin(), "")?;
        }
        out.write_all(script)?;
        writeln!(out)
    }
}

/// As in Slurm, `--noheader` leaves its heading.
fn print_environment(
    job: &JobView,
    backend: &mut dyn Backend,
    out: &mut dyn Write,
) -> Result<(), Trouble> {
    let entries = match job.spec.is_interactive || job.spec.is_follower() {
        true => b"NONE".to_vec(),
        false => backend.environment(job.id)?,
    };
    let id = job::Named::of(job).spell();
    writeln!(out, "Environment used for {id} (must be batch to display)\n{:-<80}", "")?;
    for entry in entries.split(|byte| *byte == 0).filter(|entry| !entry.is_empty()) {
        writeln!(out, "{}", super::harmless(&String::from_utf8_lossy(entry)))?;
    }
    Ok(writeln!(out)?)
}

enum Listing<'a> {
    Text(Table<'a, JobRow>, &'a mut dyn Write),
    Json(json::List<'a>),
}

impl Listing<'_> {
    fn add(&mut self, row: JobRow, sieve: &Sieve, context: &Context) -> io::Result<()> {
        sieve.rows(row).try_for_each(|row| self.add_row(row, sieve.selection, context))
    }

    fn add_row(&mut self, row: JobRow, selection: &Selection, context: &Context) -> io::Result<()> {
        let (table, out) = match self {
            Self::Json(list) => return list.add(&json::accounted_job(&row, context)),
            Self::Text(table, out) => (table, out),
        };
        if selection.shows_job(&row) {
            table.row(&row, out)?;
        }
        selection.steps(&row).try_for_each(|step| table.row(&step, out))
    }

    fn end(self) -> io::Result<()> {
        if let Self::Json(list) = self { list.close() } else { Ok(()) }
    }
}

/// A QOS that jobs have is known, even if it has been deleted or is only a label.
fn check_qos(names: &[Name], rows: &[JobRow], backend: &mut dyn Backend) -> Result<(), Failure> {
    let is_used = |name: &Name| {
        rows.iter().flat_map(|row| &row.job.spec.qos).any(|it| it.eq_ignore_ascii_case(name))
    };
    for name in names.iter().filter(|name| !is_used(name)) {
        let registry = backend.accounts()?.registry;
        if !registry.qos.contains_key(&*name.to_lowercase()) {
            let failure = super::sacctmgr::bad_qos("sacct", name, &registry);
            return Err(failure.then("sacct: fatal: problem processing qos list"));
        }
    }
    Ok(())
}

/// The columns of each `-o` come first, and then those of `-b` and `-l`.
fn read_format(asked: &Asked) -> Result<Format<JobRow>, Failure> {
    if asked.has(Key::Long) && asked.was_typed(Key::Format) {
        return Err(asked.long_with_format());
    }
    let typed = asked.typed().filter(|(key, _)| *key == Key::Format);
    let layouts = [(Key::Brief, BRIEF), (Key::Long, LONG)].into_iter();
    let layouts = layouts.filter(|(key, _)| asked.has(*key)).map(|(_, list)| list.to_owned());
    let lists = typed.map(|(_, list)| list.trim_end_matches(',').to_owned()).chain(layouts);
    let list =
        lists.reduce(|all, next| format!("{all},{next}")).or_else(|| asked.last(Key::Format));
    let all = listed().iter().map(|field| field.name).collect::<Vec<_>>().join(",");
    let items = list.as_deref().unwrap_or(DEFAULT).split(',');
    let items: Vec<_> =
        items.map(|it| if it.trim().eq_ignore_ascii_case("all") { &all } else { it }).collect();
    let mut format = checked(Format::from_strict_list(&items.join(","), &FIELDS), asked)?;
    let truncated = TRUNCATED.iter().filter(|_| asked.has(Key::Truncate));
    for field in truncated.chain(asked.has(Key::LocalUid).then_some(&LOCAL_UID)) {
        let columns = format.columns.iter_mut().filter(|column| column.field.name == field.name);
        columns.for_each(|column| column.field = field);
    }
    Ok(format)
}

/// Refuses a format with no columns, or with one that is no field.
pub(super) fn checked<R>(format: Format<R>, asked: &Asked) -> Result<Format<R>, Failure> {
    if format.unknown.is_empty() && !format.columns.is_empty() {
        return Ok(format);
    }
    let name = format.unknown.into_iter().next().unwrap_or_default();
    let was_named = |start: &&str| name.eq_ignore_ascii_case(&format!("{start}GRES"));
    if let Some(start) = ["Alloc", "Req"].into_iter().find(was_named) {
        return Err(
            asked.fatal(format_args!("{start}GRES has been removed, please use {start}TRES"))
        );
    }
    let failure = asked.error(format_args!("Invalid field requested: \"{name}\""));
    Err(failure.because("--helpformat lists the fields"))
}

pub(super) fn read_frame(asked: &Asked) -> Frame {
    let parsable = asked.typed().filter(|(key, _)| matches!(key, Key::Parsable | Key::Parsable2));
    parsable.last().map_or(Frame::Ruled, |(key, _)| Frame::Delimited {
        delimiter: asked.last(Key::Delimiter).unwrap_or_else(|| "|".to_owned()),
        after_last: key == Key::Parsable,
    })
}

fn read_units(text: &str, asked: &Asked) -> Result<Units, Failure> {
    let position = text.chars().next().and_then(|it| Units::LETTERS.find(it.to_ascii_uppercase()));
    position.map(|at| Units::Fixed(at + 1)).ok_or_else(|| {
        let text = format!("Invalid unit type '{text}'. Possible options are '{}'", Units::LETTERS);
        asked.error(text).then("sacct: fatal: Invalid unit type")
    })
}

pub(super) fn field_list<R>(fields: &[Field<R>]) -> String {
    let line = |fields: &[Field<R>]| {
        fields.iter().map(|field| format!("{:19}", field.name)).collect::<Vec<_>>().join(" ") + "\n"
    };
    fields.chunks(4).map(line).collect()
}
