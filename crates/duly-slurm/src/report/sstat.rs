//! `sstat`: what the steps that run have used so far.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::sync::LazyLock;

use duly_core::{GpuUse, JobFilter, JobQuery, JobRef, Name, TaskSample};

use super::asked::Asked;
use super::engine::{Field, Format, Frame, Table, Value};
use super::job::{self, JobRow, StepList};
use super::measured::{self, Gauge, Measured, Reading, Spread};
use super::options::Key;
use super::sacct::{STYLE, checked, field_list, read_frame};
use super::{Backend, Context, Invocation, Report, Trouble, Variables};
use crate::Failure;
use crate::options::{self, Opt, Stop};
use crate::syntax::fold_hosts;

const DEFAULT: &str = "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,\
    MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,\
    AveCPU,NTasks,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,\
    MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,\
    AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,\
    TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutAve,\
    TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,TRESUsageOutMinNode,\
    TRESUsageOutMinTask,TRESUsageOutTot";
/// Narrower than in `sacct`.
const DISK_MEAN_WIDTH: i16 = 12;

#[rustfmt::skip]
pub(super) static OPTIONS: options::Table<Key> = options::Table::new("sstat", "[JOB[.STEP]...]", "Shows what the steps that run have used so far.", &[&[
    Opt::new("jobs", Key::Jobs, "these steps, as in 7.0 and 7.batch, or the first that srun runs in these jobs").short('j').value("LIST"),
    Opt::new("allsteps", Key::AllSteps, "every step of each job, the script too").short('a'),
    Opt::new("format", Key::Format, "columns, as in JobID,MaxRSS%12").short('o').value("LIST").aliases(&["fields"]),
    Opt::new("pidformat", Key::Pids, "list each step's processes, node by node").short('i'),
    Opt::new("helpformat", Key::FieldList, "list the fields").short('e'),
    Opt::new("noheader", Key::NoHeader, "print no header").short('n'),
    Opt::new("parsable", Key::Parsable, "a | after each column, and no padding").short('p'),
    Opt::new("parsable2", Key::Parsable2, "a | between columns, and no padding").short('P'),
    Opt::new("noconvert", Key::NoConvert, "show memory in bytes"),
    Opt::ignored("verbose", "there is nothing more to tell").short('v'),
    Opt::DIR,
    Opt::HELP.short('h'),
    Opt::USAGE,
    Opt::VERSION,
]]).without_try_line();

static FIELDS: LazyLock<Vec<Field<Row>>> = LazyLock::new(|| {
    let mut fields = measured::with_usage::<Row>(vec![
        Field::named("JobID", -12, |row, context| job::id(&row.step, context)),
        Field::named("Nodelist", 20, |row, _| fold_hosts(row.nodes()).into()),
        Field::named("NTasks", 8, |row, _| Value::number(row.samples.len() as u64)),
        Field::named("Pids", 20, |row, _| row.pids().into()),
    ]);
    let disk_means = fields.iter_mut().filter(|field| field.name.starts_with("AveDisk"));
    disk_means.for_each(|field| field.width = DISK_MEAN_WIDTH);
    fields
});

/// A running task, or the script, and where it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub node: Name,
    pub task: TaskSample,
}

impl Sample {
    /// Now, and at its peak.
    fn gauge(&self, gauge: Gauge) -> (Option<u64>, Option<u64>) {
        let task = &self.task;
        let bytes = |kib: u64| Some(kib.saturating_mul(1024));
        let gpu_bytes = |it: GpuUse| it.memory_mib.map(|mib| mib.saturating_mul(1 << 20));
        let count = match gauge {
            Gauge::Memory => return (bytes(task.rss_kib), bytes(task.usage.max_rss_kib)),
            Gauge::Virtual => return (bytes(task.virtual_kib), bytes(task.max_virtual_kib)),
            Gauge::GpuUse => return (task.gpu.percent, task.peak_gpu.percent),
            Gauge::GpuMemory => return (gpu_bytes(task.gpu), gpu_bytes(task.peak_gpu)),
            Gauge::Cpu => (task.usage.user_cpu + task.usage.system_cpu).0.unsigned_abs(),
            Gauge::Pages => task.major_faults,
            Gauge::Read => task.read_bytes,
            Gauge::Written => task.written_bytes,
        };
        (Some(count), Some(count))
    }
}

/// The samples of these steps of one job. Each node is asked once.
pub(super) fn sample_steps(
    steps: &[JobRow],
    backend: &mut dyn Backend,
) -> Result<Vec<Sample>, Failure> {
    let (mut samples, mut asked) = (Vec::new(), BTreeSet::new());
    for step in steps {
        for node in step.node_names().filter(|node| asked.insert(*node)) {
            samples.extend(backend.samples(&step.job, node)?);
        }
    }
    samples.sort_by_key(|sample| (sample.task.step, sample.task.rank));
    Ok(samples)
}

struct Row {
    step: JobRow,
    /// By rank, and never none.
    samples: Vec<Sample>,
}

impl Row {
    fn nodes(&self) -> impl Iterator<Item = &Name> {
        self.step.node_names().filter(|node| self.samples.iter().any(|it| it.node == **node))
    }

    fn pids(&self) -> String {
        let pids = self.samples.iter().flat_map(|sample| &sample.task.pids);
        pids.map(u32::to_string).collect::<Vec<_>>().join(",")
    }

    fn by_node(&self) -> Vec<Self> {
        let on = |node: &Name| self.samples.iter().filter(|it| it.node == *node).cloned().collect();
        self.nodes().map(|node| Self { step: self.step.clone(), samples: on(node) }).collect()
    }
}

/// As in Slurm, the mean and the total are of this moment, and the extremes are of the peaks.
impl Measured for Row {
    fn spread(&self, gauge: Gauge) -> Spread<'_> {
        let present = self.samples.iter().filter_map(|it| it.gauge(gauge).0);
        let total = present.clone().reduce(u64::saturating_add);
        let peaks = self.samples.iter().filter_map(|it| {
            let (amount, node, task) = (it.gauge(gauge).1?, Some(&*it.node), Some(it.task.rank));
            Some(Reading { amount, node, task })
        });
        Spread {
            total,
            mean: total.and_then(|it| it.checked_div(present.count() as u64)),
            most: peaks.clone().min_by_key(|it| Reverse(it.amount)),
            least: peaks.min_by_key(|it| it.amount),
        }
    }
}

pub struct Sstat {
    /// Each as it was typed, and as it was read.
    named: Vec<(String, StepList)>,
    shows_all: bool,
    is_by_node: bool,
    format: Format<Row>,
    frame: Frame,
    has_header: bool,
}

impl Report for Sstat {
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop> {
        let asked = Asked::read(&OPTIONS, arguments, variables, context)?;
        if asked.has(Key::FieldList) {
            return Err(Stop::Print(field_list(&FIELDS)));
        }
        let values = |key| asked.typed().filter(move |(it, _)| *it == key).map(|(_, value)| value);
        let operands = asked.operands().iter().map(|it| it.to_string_lossy().into_owned());
        let list = values(Key::Jobs).chain(operands).collect::<Vec<_>>().join(",");
        let read = |item: &str| match StepList::parse(item) {
            Ok(steps) => Ok((item.to_owned(), steps)),
            Err((_, cause)) => Err(asked.fatal(StepList::complaint(item)).because(cause)),
        };
        let named = list.split(',').filter(|item| !item.is_empty()).map(read);
        let named = named.collect::<Result<Vec<_>, _>>()?;
        let is_by_node = asked.has(Key::Pids);
        let chosen = is_by_node.then(|| "JobID,Nodelist,Pids".to_owned()).into_iter();
        let chosen = chosen.chain(values(Key::Format)).reduce(|all, next| format!("{all},{next}"));
        let format = Format::from_strict_list(chosen.as_deref().unwrap_or(DEFAULT), &FIELDS);
        let format = checked(format, &asked)?;
        if named.is_empty() {
            return Err(asked.error("You didn't give me any jobs to stat.").into());
        }
        let (frame, has_header) = (read_frame(&asked), !asked.has(Key::NoHeader));
        let shows_all = asked.has(Key::AllSteps);
        asked.finish(Self { named, shows_all, is_by_node, format, frame, has_header })
    }

    fn trouble_prefix(&self) -> &'static str {
        "sstat: error"
    }

    /// As in Slurm, a job or a step that does not run is complained of, and the status is still 0.
    fn print(
        &mut self,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let jobs: Vec<JobRef> = self.named.iter().flat_map(|(_, it)| it.jobs.clone()).collect();
        let query =
            JobQuery { filter: JobFilter { jobs, ..JobFilter::default() }, ..JobQuery::default() };
        let jobs = job::rows(backend.jobs(&query)?);
        let mut table = Table::new(&self.format, &self.frame, &STYLE, context);
        if self.has_header {
            table.header(out)?;
        }
        let mut notes = Vec::new();
        for (typed, named) in &self.named {
            match self.rows(typed, named, &jobs, backend) {
                Ok(rows) if rows.is_empty() => {
                    notes.push(format!("job {typed} runs no srun step; -a shows its script"));
                }
                Ok(rows) => rows.iter().try_for_each(|row| table.row(row, out))?,
                Err(failure) => {
                    out.flush()?;
                    backend.complain(&failure);
                }
            }
        }
        context.notes = notes;
        Ok(())
    }
}

impl Sstat {
    fn rows(
        &self,
        typed: &str,
        named: &StepList,
        jobs: &[JobRow],
        backend: &mut dyn Backend,
    ) -> Result<Vec<Row>, Failure> {
        let filter = JobFilter { jobs: named.jobs.clone(), ..JobFilter::default() };
        let (selector, names_step) = (filter.selector(), typed.contains('.'));
        let (mut rows, mut is_known, mut has_steps) = (Vec::new(), false, false);
        for job in jobs.iter().filter(|row| selector.select(row.job.clone()).is_some()) {
            let mut steps: Vec<_> =
                job.steps().filter(|it| it.ended().is_none() && named.includes(it)).collect();
            (is_known, has_steps) = (true, has_steps || !steps.is_empty());
            if !names_step && !self.shows_all {
                steps = steps.into_iter().filter(|it| it.step().is_some()).take(1).collect();
            }
            let samples = sample_steps(&steps, backend)?;
            for step in steps {
                let number = step.step().map(|step| step.number);
                let samples = samples.iter().filter(|it| it.task.step == number).cloned().collect();
                rows.extend(Some(Row { step, samples }).filter(|row| !row.samples.is_empty()));
            }
        }
        let text = match (names_step, is_known, has_steps) {
            (true, ..) if rows.is_empty() => format!("StepId={typed} not found running."),
            (false, false, _) => format!("couldn't get steps for job {typed}"),
            (false, true, false) => format!("No steps running for job {typed}"),
            _ if self.is_by_node => return Ok(rows.iter().flat_map(Row::by_node).collect()),
            _ => return Ok(rows),
        };
        Err(Failure::error(0, "sstat", text))
    }
}
