//! What a job asks for beyond its amounts, and what has come of that.

use duly_core::{DatasetUse, JobView, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{counted, rough_length};
use crate::prose::listed;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Wants {
    /// The GPU types, or else the classes of node, of its last attempt.
    hardware: Vec<String>,
    /// Any one will do.
    accepts_hardware: Vec<String>,
    prefers: Option<String>,
    gpu_memory_mib: Option<u64>,
    /// How long its like jobs run on each class of hardware.
    run_s_by_hardware: Vec<Pace>,
    datasets: Vec<Dataset>,
    bandwidth: Vec<Flow>,
    checkpointing: Option<Checkpointing>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Pace {
    hardware: String,
    run_s: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Dataset {
    name: String,
    /// Once it has started: what fetching this was expected to take. It is 0 if its nodes hold it.
    transfer_s: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Flow {
    channel: String,
    mib_per_s: u64,
    /// It comes from its like jobs' readings.
    inferred: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Checkpointing {
    /// How often it had saved and stopped before its last attempt.
    saves: u32,
    /// Its last attempt is a slice, and `time_limit_s` is that slice's length.
    in_slice: bool,
    /// What was left of its limit when that attempt began.
    time_left_s: Option<i64>,
    /// It once failed to save, and is neither sliced nor moved again.
    lost_slice: bool,
}

impl Wants {
    pub fn of(job: &JobView) -> Self {
        let (wants, past) = (job.request.wants(), job.run.as_ref().map(|run| &run.provenance));
        let texts = |names: &[duly_core::Name]| names.iter().map(ToString::to_string).collect();
        let transfer_s = |name: &str| {
            let used = past?.datasets.iter().find(|it: &&DatasetUse| *it.name == *name)?;
            Some(used.transfer.as_seconds())
        };
        let dataset = |name: &str| Dataset { name: name.to_owned(), transfer_s: transfer_s(name) };
        let flow = |it: &duly_core::Flow| Flow {
            channel: it.channel.to_string(),
            mib_per_s: it.mib_per_s,
            inferred: it.is_inferred,
        };
        let pace =
            |it: &duly_core::Pace| Pace { hardware: it.hardware.to_string(), run_s: it.run_s };
        let preferred: Vec<_> = wants.prefer.0.iter().map(|all| all.join("&")).collect();
        Self {
            hardware: past.map(|it| texts(&it.hardware)).unwrap_or_default(),
            accepts_hardware: texts(&wants.hardware),
            prefers: (!preferred.is_empty()).then(|| preferred.join("|")),
            gpu_memory_mib: wants.gpu_memory_mib,
            run_s_by_hardware: wants.paces.iter().map(pace).collect(),
            datasets: wants.data.iter().map(|name| dataset(name)).collect(),
            bandwidth: wants.bandwidth.iter().map(flow).collect(),
            checkpointing: wants.checkpointing.map(|it| Checkpointing {
                saves: it.course.saves,
                in_slice: job.request.is_in_slice(),
                time_left_s: job.request.uncut_limit().finite().map(Span::as_seconds),
                lost_slice: it.course.has_lost_slice,
            }),
        }
    }

    /// Each row's name, with its lines.
    pub fn rows(&self) -> [(&'static str, Vec<String>); 4] {
        let dataset = |it: &Dataset| match it.transfer_s {
            None => it.name.clone(),
            Some(0) => format!("{}, which its nodes hold", it.name),
            Some(time) => format!("{}, which takes about {} to fetch", it.name, length(time)),
        };
        let flow = |it: &Flow| {
            let source = if it.inferred { ", as its like jobs have used" } else { "" };
            format!("{} MiB/s of {}{source}", it.mib_per_s, it.channel)
        };
        [
            ("hardware", self.hardware_lines()),
            ("data", self.datasets.iter().map(dataset).collect()),
            ("bandwidth", self.bandwidth.iter().map(flow).collect()),
            ("slices", self.checkpointing.iter().map(Checkpointing::words).collect()),
        ]
    }

    /// A job that has no say in its hardware gets no word of it.
    fn hardware_lines(&self) -> Vec<String> {
        let pace = |it: &Pace| format!("{} on {}", length(it.run_s.into()), it.hardware);
        let paces: Vec<_> = self.run_s_by_hardware.iter().map(pace).collect();
        let accepted = &self.accepts_hardware;
        let lines = [
            (!accepted.is_empty()).then(|| format!("accepts {}", accepted.join(" or "))),
            self.prefers.as_ref().map(|features| format!("prefers {features}")),
            self.gpu_memory_mib.map(|mib| format!("needs {mib} MiB of GPU memory")),
            (!paces.is_empty()).then(|| format!("its like jobs take {}", listed(&paces))),
        ];
        let mut lines: Vec<_> = lines.into_iter().flatten().collect();
        if !lines.is_empty() && !self.hardware.is_empty() {
            lines.insert(0, format!("got {}", listed(&self.hardware)));
        }
        lines
    }
}

impl Checkpointing {
    fn words(&self) -> String {
        let left = self.time_left_s.map(|it| format!(", with {} of its limit left", length(it)));
        let saves = counted(self.saves.into(), "save");
        match (self.lost_slice, self.in_slice, self.saves) {
            (true, ..) => "it did not save when told to, so that slice was lost, and it is not \
                           sliced or moved again"
                .to_owned(),
            (_, true, _) => format!("in a slice after {saves}{}", left.unwrap_or_default()),
            (.., 0) => "checkpointable".to_owned(),
            _ => format!("goes on after {saves}{}", left.unwrap_or_default()),
        }
    }
}

fn length(seconds: i64) -> String {
    rough_length(Span::seconds(seconds))
}
