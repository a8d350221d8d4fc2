//! What a scenario says of its jobs' loads, and of the hardware beneath them.

use std::ffi::OsString;

use duly_core::Span;
use duly_slurm::syntax::{parse_mib, parse_span};

const MOST_PERCENT: u32 = 1000;
/// A tebibyte a second.
const MOST_MIB: u64 = 1 << 20;
const SETTINGS: &str = "write world and then seed=N, switch=NAME capacity=RATE, filesystem \
    capacity=RATE, node=NAME cpu=N% or clock=N%, or job=JOB [rank=N] cpu=N% or gpu=N%";

/// What a job does on each of its nodes while nothing holds it up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub cpu_percent: u32,
    pub gpu_percent: u32,
    pub memory_percent: u32,
    pub network_bytes_per_s: u64,
    /// To a shared file system.
    pub storage_bytes_per_s: u64,
    pub disk_bytes_per_s: u64,
    pub memory_bytes_per_s: u64,
    /// Its ranks keep their CPUs busy while they wait.
    pub spins: bool,
    /// How much its tasks differ in length.
    pub spread_percent: u32,
    /// How much its traffic differs from one phase to the next.
    pub drift_percent: u32,
    /// It computes little for so long at its start, and so long halfway.
    pub warm_up: Span,
    pub pause: Span,
    /// The same for two minutes, so often.
    pub checkpoints: Span,
    /// It leaves its GPUs idle for so long at its start, and so long at its end.
    pub before_gpus: Span,
    pub after_gpus: Span,
}

impl Profile {
    /// `cpu:90%,net:200M,spin`
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut it =
            Self { cpu_percent: 95, gpu_percent: 85, memory_percent: 50, ..Self::default() };
        let length = |text: &str| parse_span(text).map_err(|cause| cause.to_string());
        for item in text.split(',') {
            match item.split_once(':').unwrap_or((item, "")) {
                ("cpu", value) => it.cpu_percent = percent(value)?,
                ("gpu", value) => it.gpu_percent = percent(value)?,
                ("memory", value) => it.memory_percent = percent(value)?,
                ("net", value) => it.network_bytes_per_s = rate(value)?,
                ("io", value) => it.storage_bytes_per_s = rate(value)?,
                ("disk", value) => it.disk_bytes_per_s = rate(value)?,
                ("mem", value) => it.memory_bytes_per_s = rate(value)?,
                ("spin", "") => it.spins = true,
                ("spread", value) => it.spread_percent = percent(value)?.min(100),
                ("drift", value) => it.drift_percent = percent(value)?.min(100),
                ("warmup", value) => it.warm_up = length(value)?,
                ("before", value) => it.before_gpus = length(value)?,
                ("after", value) => it.after_gpus = length(value)?,
                ("pause", value) => it.pause = length(value)?,
                ("checkpoints", value) => it.checkpoints = length(value)?,
                _ => {
                    return Err(format!(
                        "a load has no {}; it has cpu, gpu, memory, net, io, disk, mem, spin, \
                         spread, drift, warmup, pause, checkpoints, before and after",
                        shown(item)
                    ));
                }
            }
        }
        Ok(it)
    }
}

/// One `world` line.
pub enum Setting<'a> {
    Seed(u64),
    Switch(&'a str, f64),
    FileSystem(f64),
    /// Something takes the node's CPUs from its jobs.
    NodeCpu(&'a str, f64),
    /// Its CPUs look as busy as ever, and get less done.
    NodeClock(&'a str, f64),
    JobCpu(&'a str, Option<u32>, f64),
    JobGpu(&'a str, f64),
}

impl<'a> Setting<'a> {
    pub fn parse(arguments: &'a [OsString]) -> Result<Self, String> {
        let words = arguments.iter().map(|it| it.to_str().unwrap_or_default());
        let pairs: Vec<_> = words.map(|it| it.split_once('=').unwrap_or((it, ""))).collect();
        let part = |text| percent(text).map(|it| f64::from(it.min(100)) / 100.0);
        let number = |text: &str| {
            text.parse::<u32>().map_err(|_| format!("{} is not a whole number", shown(text)))
        };
        Ok(match pairs[..] {
            [("seed", seed)] => Self::Seed(number(seed)?.into()),
            [("switch", name), ("capacity", most)] => Self::Switch(name, rate(most)? as f64),
            [("filesystem", ""), ("capacity", most)] => Self::FileSystem(rate(most)? as f64),
            [("node", name), ("cpu", value)] => Self::NodeCpu(name, part(value)?),
            [("node", name), ("clock", value)] => Self::NodeClock(name, part(value)?),
            [("job", job), ("cpu", value)] => Self::JobCpu(job, None, part(value)?),
            [("job", job), ("rank", rank), ("cpu", value)] => {
                Self::JobCpu(job, Some(number(rank)?), part(value)?)
            }
            [("job", job), ("gpu", value)] => Self::JobGpu(job, part(value)?),
            _ => return Err(SETTINGS.to_owned()),
        })
    }
}

fn percent(text: &str) -> Result<u32, String> {
    let percent = text.strip_suffix('%').and_then(|it| it.parse().ok());
    let wrong = || format!("{} is not a percentage from 0% to {MOST_PERCENT}%", shown(text));
    percent.filter(|it| *it <= MOST_PERCENT).ok_or_else(wrong)
}

/// In bytes a second.
fn rate(text: &str) -> Result<u64, String> {
    let wrong = || format!("{} is not an amount for each second up to 1T, as in 200M", shown(text));
    parse_mib(text).ok().filter(|it| *it <= MOST_MIB).map(|mib| mib << 20).ok_or_else(wrong)
}

pub(super) fn shown(word: &str) -> String {
    format!("{:?}", word.chars().take(60).collect::<String>())
}
