//! `seff`: how much of its CPUs, memory and GPUs a job made use of.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;

use duly_core::{Memory, Outcome, Span, Status};
use serde::{Deserialize, Serialize};

use super::asked::Asked;
use super::engine::{clock, harmless};
use super::job::{self, JobRow, Named};
use super::options::Key;
use super::sacct::fields::{exit, state_name, total_cpu, usage};
use super::sstat::sample_steps;
use super::{Backend, Context, Invocation, Report, Trouble, Variables};
use crate::Failure;
use crate::options::{Opt, Stop, Table};
use crate::syntax::parse_job_ref;

const MISSING: &str = "N/A";

#[rustfmt::skip]
pub(super) static OPTIONS: Table<Key> = Table::new("seff", "JOB", "Shows how much of its CPUs and memory a job used. JOB is as in 7, 7_2 or 7+1.", &[&[
    Opt::ignored("debug", "sacct -l has the figures behind these").short('d'),
    Opt::DIR,
    Opt::HELP.short('h'),
    Opt::USAGE,
    Opt::VERSION.short('v'),
]]);

pub struct Seff(Named);

/// What an attempt's readings say of its GPUs. What is `None` was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuFootprint {
    /// The mean over its GPUs and its run.
    pub busy_permille: Option<u64>,
    /// How many did any work.
    pub used: Option<u32>,
    /// Of the fullest.
    pub peak_memory_mib: Option<u64>,
}

#[derive(Default)]
struct Used {
    cpu: Option<Span>,
    /// Of the step that had most.
    memory: Option<Peak>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Peak {
    kib: u64,
    /// The step had several tasks, which need not have been at their largest at once.
    is_estimate: bool,
}

impl Report for Seff {
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop> {
        let asked = Asked::read(&OPTIONS, arguments, variables, context)?;
        let [id] = asked.operands() else {
            return Err(Failure::new(1, "Usage: seff [Options] <Jobid>").into());
        };
        let id = id.to_string_lossy();
        let job = parse_job_ref(&id).map_err(|cause| not_found().because(cause))?;
        let report = Self(Named::new(job, &id));
        asked.finish(report)
    }

    fn trouble_prefix(&self) -> &'static str {
        "seff: error"
    }

    fn print(
        &mut self,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let rows = job::rows(self.0.records(backend)?);
        let row = rows.iter().find(|row| row.job.id == self.0.job.id).or(rows.first());
        let row = row.ok_or_else(not_found)?;
        if rows.len() > 1 {
            let note = "this is one part of the job; name another as in 7_2 or 7+1";
            context.notes.push(note.to_owned());
        }
        let mut lines = identity(row, &backend.cluster()?.cluster.name, context);
        match row.job.status() {
            Status::Waiting => {
                lines.push("Efficiency not available for jobs in the PENDING state.".into())
            }
            _ if row.job.ending().is_some() => {
                lines.extend(efficiency(row, recorded(row), context));
                lines.extend(gpu_efficiency(row, backend, context));
            }
            _ => {
                let used = so_far(row, backend).unwrap_or_else(|failure| {
                    context.notes.extend(failure.causes);
                    Used::default()
                });
                lines.extend(efficiency(row, used, context));
                lines.extend(gpu_efficiency(row, backend, context));
                let state = state_name(row);
                lines.push(format!(
                    "WARNING: Efficiency statistics may be misleading for {state} jobs."
                ));
            }
        }
        Ok(lines.iter().try_for_each(|line| writeln!(out, "{}", harmless(line)))?)
    }
}

fn not_found() -> Failure {
    Failure::new(2, "Job not found.")
}

fn identity(row: &JobRow, cluster: &str, context: &Context) -> Vec<String> {
    let (job, owner) = (&row.job, &row.job.spec.owner);
    let group = context.names.group(owner.gid).unwrap_or_else(|| owner.gid.to_string().into());
    let task = job.array.as_ref().and_then(|array| Some((array.id, array.indexes.min()?)));
    let code = job.ending().map(|ending| match ending.outcome {
        Outcome::LaunchFailed => format!(" ({})", row.full_reason()),
        _ => format!(" (exit code {})", exit(row).code),
    });
    let mut lines = vec![format!("Job ID: {}", job.id)];
    lines.extend(task.map(|(array, index)| format!("Array Job ID: {array}_{index}")));
    lines.push(format!("Cluster: {cluster}"));
    lines.push(format!("User/Group: {}/{group}", owner.name));
    lines.push(format!("State: {}{}", state_name(row), code.unwrap_or_default()));
    match (job.size.nodes.max(1), job.size.cpus) {
        (_, 1) => lines.push("Cores: 1".to_owned()),
        (nodes, cpus) => {
            lines.push(format!("Nodes: {nodes}"));
            lines.push(format!("Cores per node: {}", cpus / u64::from(nodes)));
        }
    }
    lines
}

/// What the steps that have ended left on record. Each task counts for as much as the largest.
fn recorded(row: &JobRow) -> Used {
    let is_measured = |row: &JobRow| row.ending().is_some_and(|ending| ending.usage.is_some());
    let peak = |step: JobRow| Peak {
        kib: usage(&step).max_rss_kib.saturating_mul(step.tasks()),
        is_estimate: step.tasks() > 1,
    };
    let memory = row.steps().filter(is_measured).map(peak).max();
    let is_known = is_measured(row) || memory.is_some() || row.job.run.is_none();
    Used { cpu: is_known.then(|| total_cpu(row)), memory }
}

fn so_far(row: &JobRow, backend: &mut dyn Backend) -> Result<Used, Failure> {
    let (Used { mut cpu, memory }, steps) = (recorded(row), row.live_steps());
    let mut peaks = BTreeMap::<_, Peak>::new();
    let is_live = |number| steps.iter().any(|it| it.step().map(|step| step.number) == number);
    for sample in
        sample_steps(&steps, backend)?.iter().map(|it| &it.task).filter(|it| is_live(it.step))
    {
        cpu = Some(cpu.unwrap_or_default() + sample.usage.user_cpu + sample.usage.system_cpu);
        let is_estimate = peaks.contains_key(&sample.step);
        let peak = peaks.entry(sample.step).or_default();
        *peak = Peak { kib: peak.kib.saturating_add(sample.usage.max_rss_kib), is_estimate };
    }
    Ok(Used { cpu, memory: peaks.into_values().chain(memory).max() })
}

fn efficiency(row: &JobRow, Used { cpu, memory }: Used, context: &Context) -> [String; 5] {
    let (size, wall) = (row.job.size, row.elapsed(context.now));
    let offered = Span(wall.0.saturating_mul(size.cpus.try_into().unwrap_or(i64::MAX)));
    let granted_kib = size.memory_mib as f64 * 1024.0;
    let percent = |part: Option<f64>, whole: f64| match part {
        Some(part) if whole > 0.0 => format!("{:.2}%", 100.0 * part / whole),
        Some(_) => "0.00%".to_owned(),
        None => MISSING.to_owned(),
    };
    // In the whole seconds that are shown, so that the lines agree.
    let cpu = cpu.map(|cpu| Span::seconds((cpu + Span(500)).as_seconds()));
    let is_estimate = memory.is_some_and(|peak| peak.is_estimate);
    let (caveat, each) = match (is_estimate, row.job.request.memory) {
        (false, _) => ("", String::new()),
        (true, asked) => {
            let is_per_core = matches!(asked, Memory::PerCpu(_));
            let (count, unit) =
                if is_per_core { (size.cpus, "core") } else { (size.nodes.into(), "node") };
            (
                " (estimated maximum)",
                format!(" ({}/{unit})", bytes(granted_kib / count.max(1) as f64)),
            )
        }
    };
    let kib = memory.map(|peak| peak.kib as f64);
    [
        format!("CPU Utilized: {}", cpu.map_or(MISSING.to_owned(), clock)),
        format!(
            "CPU Efficiency: {} of {} core-walltime",
            percent(cpu.map(|it| it.0 as f64), offered.0 as f64),
            clock(offered)
        ),
        format!("Job Wall-clock time: {}", clock(wall)),
        format!("Memory Utilized: {}{caveat}", kib.map_or(MISSING.to_owned(), bytes)),
        format!(
            "Memory Efficiency: {} of {}{each}",
            percent(kib.filter(|_| granted_kib > 0.0), granted_kib),
            bytes(granted_kib)
        ),
    ]
}

/// There are no lines for a job that has held no GPU.
fn gpu_efficiency(row: &JobRow, backend: &mut dyn Backend, context: &mut Context) -> Vec<String> {
    let held = row.job.size.gpus;
    let Some(run) = row.job.run.as_ref().filter(|_| held > 0) else { return Vec::new() };
    let gpus = backend.gpu_footprint(row.job.id, run.attempt).unwrap_or_else(|failure| {
        context.notes.extend(failure.causes);
        GpuFootprint::default()
    });
    let or_missing = |text: Option<String>| text.unwrap_or_else(|| MISSING.to_owned());
    let percent = gpus.busy_permille.map(|it| format!("{:.2}%", it as f64 / 10.0));
    let memory =
        gpus.peak_memory_mib.map(|it| format!("{} (fullest GPU)", bytes(it as f64 * 1024.0)));
    vec![
        format!("GPUs Utilized: {} of {held}", or_missing(gpus.used.map(|it| it.to_string()))),
        format!("GPU Efficiency: {}", or_missing(percent)),
        format!("GPU Memory Utilized: {}", or_missing(memory)),
    ]
}

/// As in `1.69 GB`, by powers of 1024.
fn bytes(kib: f64) -> String {
    let units = ["KB", "MB", "GB", "TB", "PB"].into_iter().zip(0..);
    let scaled = units.map(|(unit, power)| (kib / 1024f64.powi(power), unit));
    let (count, unit) = scaled.filter(|(count, _)| *count >= 1.0).last().unwrap_or((0.0, "MB"));
    format!("{count:.2} {unit}")
}
