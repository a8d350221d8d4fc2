//! The columns of what a step's tasks used, which `sacct` and `sstat` share.

use duly_core::Span;

use super::Context;
use super::context::Units;
use super::engine::{Field, Value, amount, clock};

/// Time is in milliseconds, and memory and traffic are in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gauge {
    Cpu,
    Read,
    Memory,
    Pages,
    Virtual,
    Written,
    /// In percent, summed over GPUs.
    GpuUse,
    GpuMemory,
}

use Gauge::*;

/// In the order of `TRESUsageIn*`, and of `TRESUsageOut*`.
const IN: &[Gauge] = &[Cpu, Read, GpuMemory, GpuUse, Memory, Pages, Virtual];
const OUT: &[Gauge] = &[Written];

/// One gauge, over a step's tasks. What is not known is absent.
#[derive(Default)]
pub struct Spread<'a> {
    pub total: Option<u64>,
    pub mean: Option<u64>,
    pub most: Option<Reading<'a>>,
    pub least: Option<Reading<'a>>,
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub amount: u64,
    pub node: Option<&'a str>,
    pub task: Option<u32>,
}

pub trait Measured {
    fn spread(&self, gauge: Gauge) -> Spread<'_>;
}

#[derive(Clone, Copy)]
enum Part {
    Total,
    Mean,
    Most,
    MostNode,
    MostTask,
    Least,
    LeastNode,
    LeastTask,
}

use Part::*;

macro_rules! one {
    ($name:literal, $width:literal, $gauge:ident, $part:ident) => {
        Field::named($name, $width, |row, context| {
            text(row, $gauge, $part, context).map_or(Value::Omitted, Value::from)
        })
    };
}

macro_rules! all {
    ($name:literal, $width:literal, $gauges:ident, $part:ident) => {
        Field::named($name, $width, |row, context| list(row, $gauges, $part, context))
    };
}

/// The command's own fields and these, by name.
pub fn with_usage<R: Measured>(mut fields: Vec<Field<R>>) -> Vec<Field<R>> {
    fields.extend([
        one!("AveCPU", 10, Cpu, Mean),
        Field::blank("AveCPUFreq", 10),
        one!("AveDiskRead", 14, Read, Mean),
        one!("AveDiskWrite", 14, Written, Mean),
        one!("AvePages", 10, Pages, Mean),
        one!("AveRSS", 10, Memory, Mean),
        one!("AveVMSize", 10, Virtual, Mean),
        Field::blank("ConsumedEnergy", 14),
        Field::blank("ConsumedEnergyRaw", 17),
        one!("MaxDiskRead", 12, Read, Most),
        one!("MaxDiskReadNode", 15, Read, MostNode),
        one!("MaxDiskReadTask", 15, Read, MostTask),
        one!("MaxDiskWrite", 12, Written, Most),
        one!("MaxDiskWriteNode", 16, Written, MostNode),
        one!("MaxDiskWriteTask", 16, Written, MostTask),
        one!("MaxPages", 8, Pages, Most),
        one!("MaxPagesNode", 12, Pages, MostNode),
        one!("MaxPagesTask", 14, Pages, MostTask),
        one!("MaxRSS", 10, Memory, Most),
        one!("MaxRSSNode", 10, Memory, MostNode),
        one!("MaxRSSTask", 10, Memory, MostTask),
        one!("MaxVMSize", 10, Virtual, Most),
        one!("MaxVMSizeNode", 14, Virtual, MostNode),
        one!("MaxVMSizeTask", 14, Virtual, MostTask),
        one!("MinCPU", 10, Cpu, Least),
        one!("MinCPUNode", 10, Cpu, LeastNode),
        one!("MinCPUTask", 10, Cpu, LeastTask),
        Field::blank("ReqCPUFreq", 10),
        Field::blank("ReqCPUFreqGov", 13),
        Field::blank("ReqCPUFreqMax", 13),
        Field::blank("ReqCPUFreqMin", 13),
        all!("TRESUsageInAve", 14, IN, Mean),
        all!("TRESUsageInMax", 14, IN, Most),
        all!("TRESUsageInMaxNode", 18, IN, MostNode),
        all!("TRESUsageInMaxTask", 18, IN, MostTask),
        all!("TRESUsageInMin", 14, IN, Least),
        all!("TRESUsageInMinNode", 18, IN, LeastNode),
        all!("TRESUsageInMinTask", 18, IN, LeastTask),
        all!("TRESUsageInTot", 14, IN, Total),
        all!("TRESUsageOutAve", 15, OUT, Mean),
        all!("TRESUsageOutMax", 15, OUT, Most),
        all!("TRESUsageOutMaxNode", 19, OUT, MostNode),
        all!("TRESUsageOutMaxTask", 19, OUT, MostTask),
        all!("TRESUsageOutMin", 15, OUT, Least),
        all!("TRESUsageOutMinNode", 19, OUT, LeastNode),
        all!("TRESUsageOutMinTask", 19, OUT, LeastTask),
        all!("TRESUsageOutTot", 15, OUT, Total),
    ]);
    fields.sort_by(|left, right| lower(left.name).cmp(lower(right.name)));
    fields
}

fn lower(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| byte.to_ascii_lowercase())
}

fn text(row: &impl Measured, gauge: Gauge, part: Part, context: &Context) -> Option<String> {
    let Spread { total, mean, most, least } = row.spread(gauge);
    let count = match part {
        Total => total?,
        Mean => mean?,
        Most => most?.amount,
        Least => least?.amount,
        MostNode => return most?.node.map(str::to_owned),
        LeastNode => return least?.node.map(str::to_owned),
        MostTask => return most?.task.map(|task| task.to_string()),
        LeastTask => return least?.task.map(|task| task.to_string()),
    };
    Some(match (gauge, context.units) {
        (Cpu, _) => clock(Span(count.try_into().unwrap_or(i64::MAX))),
        (Pages | GpuUse, _) | (_, Units::Unconverted) => count.to_string(),
        (Read | Written, Units::Shortest) if count % 1024 > 0 => count.to_string(),
        (_, units) => amount(count / 1024, Units::KIB, units),
    })
}

fn list(row: &impl Measured, gauges: &[Gauge], part: Part, context: &Context) -> Value<'static> {
    let item = |gauge: &Gauge| {
        let name = match gauge {
            Cpu => "cpu",
            Read | Written => "fs/disk",
            Memory => "mem",
            Pages => "pages",
            Virtual => "vmem",
            GpuUse => "gres/gpuutil",
            GpuMemory => "gres/gpumem",
        };
        Some(format!("{name}={}", text(row, *gauge, part, context)?))
    };
    gauges.iter().filter_map(item).collect::<Vec<_>>().join(",").into()
}
