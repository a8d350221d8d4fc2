use std::borrow::Cow;
use std::sync::LazyLock;

use duly_core::{Dispersion, Exit, Extreme, Limit, Outcome, Phase, Span, Status, Time, Usage};

use crate::labels;
use crate::report::Context;
use crate::report::engine::{Field, Value};
use crate::report::job::{self, JobRow};
use crate::report::measured::{self, Gauge, Measured, Reading, Spread};

/// A getter for a field that a step's row leaves empty.
macro_rules! job_only {
    ($get:path) => {
        |row, context| $get(row, context).when(!row.is_step())
    };
}

/// By name. One that is cut short finds the first that starts so: `elap` is `Elapsed`, and `job` is
/// `JobID`. The last few are those of later releases of Slurm.
pub static FIELDS: LazyLock<Vec<Field<JobRow>>> = LazyLock::new(|| {
    let mut fields = measured::with_usage(of_jobs());
    fields.extend(NEWER);
    fields
});

/// What `ALL` and `--helpformat` list.
pub fn listed() -> &'static [Field<JobRow>] {
    &FIELDS[..FIELDS.len() - NEWER.len()]
}

#[rustfmt::skip]
const NEWER: [Field<JobRow>; 7] = [
    Field::named("Planned", 10, planned),
    Field::named("PlannedCPU", 10, planned_cpu),
    Field::named("PlannedCPURAW", 10, planned_cpu_seconds),
    Field::named("Restarts", 8, job_only!(job::restarts)),
    Field::named("StdErr", 20, job_only!(job::stderr)),
    Field::named("StdIn", 20, job_only!(job::stdin)),
    Field::named("StdOut", 20, job_only!(job::stdout)),
];

/// With `--truncate`, what has not started or ended does so when the window closes.
#[rustfmt::skip]
pub static TRUNCATED: [Field<JobRow>; 2] = [
    Field::named("End", 19, |row, context| Value::Time(row.ended().or(Some(context.now)))),
    Field::named("Start", 19, |row, context| start(row, row.started().or(Some(context.now)))),
];

#[rustfmt::skip]
pub static LOCAL_UID: Field<JobRow> = Field::named("UID", 6, |row, context| {
    let owner = &row.job.spec.owner;
    Value::number(context.names.uid(&owner.name).unwrap_or(owner.uid).0).when(!row.is_step())
});

#[rustfmt::skip]
fn of_jobs() -> Vec<Field<JobRow>> { vec![
    Field::named("Account", 10, job::account),
    Field::named("AdminComment", 15, job_only!(job::admin_comment)),
    Field::named("AllocCPUS", 10, job::cpus),
    Field::named("AllocNodes", 10, |row, context| if row.job.run.is_some() { job::node_count(row, context) } else { "0".into() }),
    Field::named("AllocTRES", 10, |row, context| Value::from(row.tres().sorted_text(context.units)).when(row.job.run.is_some())),
    Field::blank("AssocID", 7),
    Field::blank("BlockID", 16),
    Field::named("Cluster", 10, job::cluster),
    Field::named("Comment", 14, job_only!(job::comment)),
    Field::named("Constraints", 19, job_only!(job::features)),
    Field::named("Container", 19, job_only!(job::container)),
    Field::named("CPUTime", 10, |row, context| Span::seconds(times_cpus(row, row.elapsed(context.now))).into()),
    Field::named("CPUTimeRAW", 10, |row, context| Value::number(times_cpus(row, row.elapsed(context.now)))),
    Field::blank("DBIndex", 10),
    Field::named("DerivedExitCode", 15, |row, _| job::exit_text(derived_exit(row)).when(!row.is_step())),
    Field::named("Elapsed", 10, job::elapsed),
    Field::named("ElapsedRaw", 10, |row, context| Value::number(row.elapsed(context.now).as_seconds())),
    Field::named("Eligible", 19, |row, _| Value::Time(if row.is_step() { row.started() } else { row.job.eligible })),
    Field::named("End", 19, |row, _| Value::Time(row.ended())),
    Field::named("ExitCode", 8, |row, _| job::exit_text(exit(row))),
    Field::blank("Flags", 19),
    Field::named("GID", 6, job_only!(job::gid)),
    Field::named("Group", 9, job_only!(job::group)),
    Field::named("JobID", -12, job::id),
    Field::named("JobIDRaw", -12, job::raw_id),
    Field::named("JobName", 10, job::name),
    Field::named("Layout", 9, |row, _| Value::from(row.layout()).when(row.is_step())),
    Field::blank("McsLabel", 12),
    Field::named("NCPUS", 10, job::cpus),
    Field::named("NNodes", 8, job::node_count),
    Field::named("NodeList", 15, |row, context| job::nodes(row, context).or("None assigned")),
    Field::named("NTasks", 8, |row, _| Value::number(row.tasks()).when(row.is_step())),
    Field::named("Partition", 10, job_only!(job::partition)),
    Field::named("Priority", 10, job_only!(job::priority)),
    Field::named("QOS", 10, job_only!(job::qos)),
    Field::blank("QOSRAW", 6),
    Field::named("Reason", 22, |row, _| Value::Typed(reason(row)).when(!row.is_step())),
    Field::named("ReqCPUS", 8, |row, _| Value::number(if row.is_step() { row.cpus() } else { row.asked().cpus })),
    Field::named("ReqMem", 10, |row, _| Value::Mib(row.asked().memory_mib).when(!row.is_step())),
    Field::named("ReqNodes", 8, |row, context| if row.is_step() { job::node_count(row, context) } else { Value::number(row.asked().nodes) }),
    Field::named("ReqTRES", 10, |row, context| Value::from(row.asked_tres().sorted_text(context.units)).when(!row.is_step())),
    Field::named("Reservation", 20, job_only!(job::reservation)),
    Field::blank("ReservationId", 8),
    Field::named("Reserved", 10, planned),
    Field::named("ResvCPU", 10, planned_cpu),
    Field::named("ResvCPURAW", 10, planned_cpu_seconds),
    Field::named("Start", 19, |row, _| start(row, row.started())),
    Field::named("State", 10, |row, _| state(row)),
    Field::named("Submit", 19, |row, _| Value::Time(if row.is_step() { row.started() } else { Some(row.job.submitted) })),
    Field::named("SubmitLine", 20, |row, _| row.label(labels::SUBMIT_LINE).when(!row.is_step())),
    Field::named("Suspended", 10, |row, context| row.suspended(context.now).into()),
    Field::named("SystemComment", 15, job_only!(job::note)),
    Field::named("SystemCPU", 10, |row, _| Value::CpuTime(usage(row).system_cpu)),
    Field::named("Timelimit", 10, job_only!(job::time_limit)),
    Field::named("TimelimitRaw", 10, |row, _| row.limit_minutes().map_or(Limit::Unlimited.into(), Value::number).when(!row.is_step())),
    Field::named("TotalCPU", 10, |row, _| Value::CpuTime(total_cpu(row))),
    Field::named("UID", 6, job_only!(job::uid)),
    Field::named("User", 9, job_only!(job::user)),
    Field::named("UserCPU", 10, |row, _| Value::CpuTime(usage(row).user_cpu)),
    Field::named("WCKey", 10, job_only!(job::wckey)),
    Field::blank("WCKeyID", 10),
    Field::named("WorkDir", 20, job_only!(job::work_dir)),
] }

/// Accounting has no COMPLETING: a job is cancelled at once, and its step runs until it is gone.
pub fn state_name(row: &JobRow) -> &'static str {
    match (row.status(), row.is_step()) {
        (_, false) if row.was_revived => "REQUEUED",
        (Status::Stopping, true) => "RUNNING",
        (Status::Stopping, false)
        | (Status::TimedOut | Status::NodeFailed | Status::Preempted | Status::Requeued, true) => {
            "CANCELLED"
        }
        _ => row.state(),
    }
}

/// A job that ended while it waited has none.
fn start(row: &JobRow, time: Option<Time>) -> Value<'static> {
    if row.job.run.is_none() && row.ended().is_some() { "None".into() } else { Value::Time(time) }
}

fn state(row: &JobRow) -> Value<'_> {
    let canceller = match &row.job.phase {
        Phase::Stopping { by } => Some(*by),
        Phase::Ended(duly_core::Ending { outcome: Outcome::Cancelled { by }, .. }) => Some(*by),
        _ => None,
    };
    match canceller.filter(|_| !row.is_step() && !row.was_revived) {
        Some(by) => format!("CANCELLED by {}", by.0).into(),
        None => state_name(row).into(),
    }
}

/// How the script took being stopped is its step's business.
pub fn exit(row: &JobRow) -> Exit {
    let was_stopped = matches!(
        row.job.status(),
        Status::Cancelled | Status::TimedOut | Status::Preempted | Status::Requeued
    );
    if was_stopped && !row.is_step() && !row.was_revived { Exit::default() } else { row.exit() }
}

/// The worst of its numbered steps.
pub fn derived_exit(row: &JobRow) -> Exit {
    let steps = row.job.run.iter().flat_map(|run| &run.steps);
    let exits = steps.filter_map(|step| Some(step.ending.as_ref()?.exit));
    exits.max_by_key(|exit| (exit.code, exit.signal)).unwrap_or_default()
}

/// What kept the job from running, if anything did.
pub fn reason(row: &JobRow) -> Cow<'static, str> {
    match row.job.ending().map(|ending| ending.outcome) {
        Some(Outcome::LaunchFailed) => row.full_reason(),
        None | Some(Outcome::DependencyFailed | Outcome::Deadline) => row.reason(),
        Some(_) => "None".into(),
    }
}

/// A job's ending has the time of all of its processes, so the script's is what its steps leave. Its
/// peak is the script's alone.
pub fn usage(row: &JobRow) -> Usage {
    let own = row.ending().and_then(|ending| ending.usage);
    if row.step().is_some() {
        return own.unwrap_or_default();
    }
    let steps = row.job.run.iter().flat_map(|run| &run.steps);
    let measured = steps.filter_map(|step| step.ending.as_ref()?.usage);
    let of_steps = measured.fold(Usage::default(), |sum, it| sum + it);
    if !row.is_step() {
        let max_rss_kib = of_steps.max_rss_kib.max(own.unwrap_or_default().max_rss_kib);
        return Usage { max_rss_kib, ..own.unwrap_or(of_steps) };
    }
    let all = own.unwrap_or_default();
    let less = |all: Span, part: Span| Span(all.0.saturating_sub(part.0).max(0));
    Usage {
        user_cpu: less(all.user_cpu, of_steps.user_cpu),
        system_cpu: less(all.system_cpu, of_steps.system_cpu),
        ..all
    }
}

pub fn total_cpu(row: &JobRow) -> Span {
    usage(row).user_cpu + usage(row).system_cpu
}

/// A step's record has its tasks' CPU time in all and the highest peak of any. The rest is known if it
/// had one task, or if `srun` heard from several.
impl Measured for JobRow {
    fn spread(&self, gauge: Gauge) -> Spread<'_> {
        if !self.is_step() || self.ending().is_none_or(|ending| ending.usage.is_none()) {
            return Spread::default();
        }
        let (tasks, mut nodes) = (self.tasks().max(1), self.node_names());
        let node = nodes.next().filter(|_| nodes.next().is_none()).map(|name| &**name);
        let reading = |amount| Some(Reading { amount, node, task: (tasks == 1).then_some(0) });
        let (cpu, peak) =
            (total_cpu(self).0.unsigned_abs(), usage(self).max_rss_kib.saturating_mul(1024));
        let alone =
            |it| Spread { total: Some(it), mean: Some(it), most: reading(it), least: reading(it) };
        let of_several = |total: u64, tasks: u32, extremes: [Extreme; 2], unit: u64| {
            let [least, most] = extremes.map(|it| {
                let node = self.node_names().nth(it.node as usize).map(|name| &**name);
                Some(Reading { amount: it.amount.saturating_mul(unit), node, task: Some(it.rank) })
            });
            let mean = total.checked_div(tasks.into()).map(|it| it.saturating_mul(unit));
            Spread { total: Some(total.saturating_mul(unit)), mean, most, least }
        };
        let spread = self.ending().and_then(|ending| ending.spread.as_deref());
        let extras = spread.map(|it| it.extras).unwrap_or_default();
        let of_extra = |extra: Option<Dispersion>, unit| {
            extra.map_or_else(Spread::default, |it| {
                of_several(it.total, it.tasks, [it.least, it.most], unit)
            })
        };
        match (gauge, spread.filter(|it| it.tasks > 1)) {
            (Gauge::Cpu, Some(it)) => {
                of_several(cpu, it.tasks, [it.least_cpu_ms, it.most_cpu_ms], 1)
            }
            (Gauge::Memory, Some(it)) => {
                of_several(it.total_rss_kib, it.tasks, [it.least_rss_kib, it.most_rss_kib], 1024)
            }
            (Gauge::Cpu, _) if tasks == 1 => alone(cpu),
            (Gauge::Memory, _) if tasks == 1 => alone(peak),
            (Gauge::Cpu, _) => {
                Spread { total: Some(cpu), mean: Some(cpu / tasks), ..Spread::default() }
            }
            (Gauge::Memory, _) => Spread { most: reading(peak), ..Spread::default() },
            (Gauge::Read, _) => of_extra(extras.read_bytes, 1),
            (Gauge::Written, _) => of_extra(extras.written_bytes, 1),
            (Gauge::Pages, _) => of_extra(extras.major_faults, 1),
            (Gauge::Virtual, _) => of_extra(extras.max_virtual_kib, 1024),
            (Gauge::GpuUse, _) => of_extra(extras.gpu_percent, 1),
            (Gauge::GpuMemory, _) => of_extra(extras.max_gpu_memory_mib, 1 << 20),
        }
    }
}

fn planned<'a>(row: &'a JobRow, context: &Context) -> Value<'a> {
    Value::from(waited(row, context)).when(!row.is_step())
}

fn planned_cpu<'a>(row: &'a JobRow, context: &Context) -> Value<'a> {
    Value::from(Span::seconds(times_cpus(row, waited(row, context)))).when(!row.is_step())
}

fn planned_cpu_seconds<'a>(row: &'a JobRow, context: &Context) -> Value<'a> {
    Value::number(times_cpus(row, waited(row, context))).when(!row.is_step())
}

fn waited(row: &JobRow, context: &Context) -> Span {
    let until = row.started().unwrap_or(context.now);
    row.job.eligible.map_or(Span::ZERO, |eligible| job::between(eligible, until))
}

fn times_cpus(row: &JobRow, span: Span) -> i64 {
    span.as_seconds().saturating_mul(row.cpus().try_into().unwrap_or(i64::MAX))
}
