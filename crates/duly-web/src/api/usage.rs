//! What agents have measured, of a job or of a node.

use duly_core::telemetry::{self, Probe};
use duly_core::{Name, Private, Time};
use duly_lab::{Chronicle, Stamp};
use duly_store::StoreError;
use schemars::JsonSchema;
use serde::Serialize;

use super::answer::Json;
use super::nodes::NODE;
use super::params::{JOB, Kind, LIMIT, POSITION, Param};
use super::{Call, jobs};
use crate::Pace;
use crate::problem::{Code, Problem};

const SINCE: Param = Param::query("since", Kind::Time, "Only readings that ended after this time.");
const UNTIL: Param = Param::query("until", Kind::Time, "Only readings that ended by this time.");
const PART: Param = Param::query(
    "node",
    Kind::Text,
    "Whose readings to give. The default is the job's first node.",
);
pub(super) const OF_JOB: &[Param] = &[JOB, PART, SINCE, UNTIL, LIMIT, POSITION];
pub(super) const OF_NODE: &[Param] = &[NODE, SINCE, UNTIL, LIMIT, POSITION];

/// Of a job's last attempt.
#[derive(Serialize, JsonSchema)]
pub(super) struct JobUsage {
    /// There is none if nothing was measured.
    total: Option<Footprint>,
    /// Whose readings these are. A job that has not started has none.
    node: Option<String>,
    #[serde(flatten)]
    series: Series,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Measurements")]
pub(super) struct Series {
    /// Oldest first. Older ones span more, and a stretch that was not measured has none.
    readings: Vec<Reading>,
    /// The cursor of the next page. The last has none.
    next: Option<String>,
}

/// Summed over the job's nodes, but for the stalls and the peak, which are the worst node's.
#[derive(Serialize, JsonSchema)]
struct Footprint {
    measured_s: i64,
    #[serde(flatten)]
    load: Load,
    peak_cpu_milli: Option<u64>,
    gpu_busy_permille: Option<u64>,
    gpus_used: Option<u32>,
    peak_gpu_memory_mib: Option<u64>,
}

/// The means over a stretch that ended `at`. A figure that is null was not measured.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Measurement")]
struct Reading {
    at: Stamp,
    span_ms: i64,
    #[serde(flatten)]
    load: Load,
    gpus: Vec<GpuLoad>,
}

#[derive(Serialize, JsonSchema)]
struct Load {
    /// Thousandths of one CPU.
    cpu_milli: Option<u64>,
    memory_kib: Option<u64>,
    peak_memory_kib: Option<u64>,
    disk_read_bytes_per_s: Option<u64>,
    disk_written_bytes_per_s: Option<u64>,
    received_bytes_per_s: Option<u64>,
    sent_bytes_per_s: Option<u64>,
    /// The part of the time in which some task waited for a CPU.
    cpu_stall_permille: Option<u64>,
    memory_stall_permille: Option<u64>,
    io_stall_permille: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct GpuLoad {
    /// On its node.
    number: u32,
    busy_permille: Option<u64>,
    memory_mib: Option<u64>,
}

/// Which readings a page has.
#[derive(Clone, Copy)]
struct Window {
    after: Time,
    until: Time,
    limit: usize,
}

pub(super) async fn of_job(call: Call) -> Result<Json<JobUsage>, Problem> {
    let (job, window) = (jobs::find(&call).await?, Window::of(&call));
    let Some(run) = job.run else {
        return Ok(Json::of(&JobUsage { total: None, node: None, series: Series::default() }));
    };
    let wanted = call.values.text(&PART);
    let mut nodes = run.shares.iter().map(|share| share.node.clone());
    let node = nodes.find(|node| wanted.as_deref().is_none_or(|it| *it == **node));
    let node =
        node.ok_or_else(|| Code::Refused.because(format!("job {} has no such node", job.id)))?;
    let (job, attempt) = (job.id, run.attempt);
    call.read(Pace::Quick, move |chronicle, _| {
        let total = chronicle.telemetry().footprint(job, attempt)?.map(Footprint::from);
        let series = window.read(chronicle, &Probe::Job { job, attempt, node: node.clone() })?;
        Ok(Json::of(&JobUsage { total, node: Some(node.to_string()), series }))
    })
    .await
}

pub(super) async fn of_node(call: Call) -> Result<Json<Series>, Problem> {
    let (node, window) =
        (Name::from(call.values.text(&NODE).unwrap_or_default()), Window::of(&call));
    call.read(Pace::Quick, move |chronicle, caller| {
        if chronicle.state().sight(caller).hides(Private::Nodes) {
            return Err(Code::Denied.because("only an operator may see the nodes"));
        }
        if chronicle.state().node_id(&node).is_none() {
            return Err(Code::NotFound.because(format!("there is no node {}", node.escape_debug())));
        }
        Ok(Json::of(&window.read(chronicle, &Probe::Node(node))?))
    })
    .await
}

impl Window {
    fn of(Call { values, .. }: &Call) -> Self {
        let cursor = values.number(&POSITION).map(|it| Time(it.try_into().unwrap_or(i64::MAX)));
        Self {
            after: values.time(&SINCE).map(|it| it.0).max(cursor).unwrap_or(Time::MIN),
            until: values.time(&UNTIL).map_or(Time::MAX, |it| it.0),
            limit: values.limit(),
        }
    }

    fn read(self, chronicle: &dyn Chronicle, probe: &Probe) -> Result<Series, StoreError> {
        let all = chronicle.telemetry().series(probe, self.after, self.until)?;
        let next = (all.len() > self.limit).then(|| all[self.limit - 1].at.0.to_string());
        Ok(Series { readings: all.iter().take(self.limit).map(Reading::from).collect(), next })
    }
}

impl From<&telemetry::Reading> for Reading {
    fn from(reading: &telemetry::Reading) -> Self {
        let gpu = |it: &telemetry::GpuLoad| GpuLoad {
            number: it.number,
            busy_permille: it.busy_permille,
            memory_mib: it.memory_mib,
        };
        Self {
            at: Stamp(reading.at),
            span_ms: reading.span.0,
            load: reading.load.into(),
            gpus: reading.gpus.iter().map(gpu).collect(),
        }
    }
}

impl From<telemetry::Footprint> for Footprint {
    fn from(it: telemetry::Footprint) -> Self {
        Self {
            measured_s: it.measured.as_seconds(),
            load: it.load.into(),
            peak_cpu_milli: it.peak_cpu_milli,
            gpu_busy_permille: it.gpu_busy_permille,
            gpus_used: it.gpus_used,
            peak_gpu_memory_mib: it.peak_gpu_memory_mib,
        }
    }
}

impl From<telemetry::Load> for Load {
    fn from(it: telemetry::Load) -> Self {
        Self {
            cpu_milli: it.cpu_milli,
            memory_kib: it.memory_kib,
            peak_memory_kib: it.peak_memory_kib,
            disk_read_bytes_per_s: it.disk_read_bytes_per_s,
            disk_written_bytes_per_s: it.disk_written_bytes_per_s,
            received_bytes_per_s: it.received_bytes_per_s,
            sent_bytes_per_s: it.sent_bytes_per_s,
            cpu_stall_permille: it.cpu_stall_permille,
            memory_stall_permille: it.memory_stall_permille,
            io_stall_permille: it.io_stall_permille,
        }
    }
}
