//! What a rule gives a job that does not say, and the most that it lets one ask for.

use schemars::JsonSchema;
use serde::Deserialize;

use super::profile::{Field, Profile};
use super::value::{Length, Mebibytes};
use crate::{GPU, JobSpec, Limit, MAX_LIMIT, Memory, Request, Span};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Defaults {
    /// Its time limit.
    time: Option<Length>,
    /// Its memory on each node.
    memory: Option<Mebibytes>,
    /// Its memory for each CPU.
    memory_per_cpu: Option<Mebibytes>,
    /// Its memory for each GPU, if it has any. This goes before `memory` and `memory_per_cpu`.
    memory_per_gpu: Option<Mebibytes>,
    /// Its partition.
    pub partition: Option<String>,
    /// Its QOS.
    pub qos: Option<String>,
    /// Its account.
    pub account: Option<String>,
}

impl Defaults {
    pub fn check(&self) -> Result<(), &'static str> {
        match self {
            Self { time: Some(Length(Span::ZERO)), .. } => Err("a default time must be above zero"),
            Self { memory: Some(_), memory_per_cpu: Some(_), .. } => {
                Err("give a default for memory or for memory_per_cpu, and not for both")
            }
            _ => Ok(()),
        }
    }

    /// Returns whether the job lacked any of them.
    pub fn give(&self, spec: &mut JobSpec, request: &mut Request) -> bool {
        fn fill<T>(own: &mut Option<T>, default: Option<T>) -> bool {
            default.filter(|_| own.is_none()).map(|it| own.insert(it)).is_some()
        }
        let has_gpus = request.gres.iter().any(|gres| *gres.name == *GPU);
        let memory = (self.memory_per_gpu.filter(|_| has_gpus).map(|it| Memory::PerGpu(it.0)))
            .or(self.memory.map(|it| Memory::PerNode(it.0)))
            .or(self.memory_per_cpu.map(|it| Memory::PerCpu(it.0)))
            .filter(|_| request.memory == Memory::Unspecified);
        request.memory = memory.unwrap_or(request.memory);
        // A reservation may have a partition of its own.
        let lacks_one = request.partitions.is_empty() && request.reservation.is_none();
        let partition = self.partition.as_deref().filter(|_| lacks_one);
        request.partitions.extend(partition.map(Into::into));
        (memory.is_some() || partition.is_some())
            | fill(&mut request.limit, self.time.map(|it| Limit::Finite(it.0)))
            | fill(&mut spec.qos, self.qos.as_deref().map(Into::into))
            | fill(&mut spec.account, self.account.as_deref().map(Into::into))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ceilings {
    /// Its memory in all.
    memory: Option<Mebibytes>,
    /// Its memory on each node.
    memory_per_node: Option<Mebibytes>,
    /// Its memory for each CPU.
    memory_per_cpu: Option<Mebibytes>,
    /// Its memory for each GPU, if it has any.
    memory_per_gpu: Option<Mebibytes>,
    /// Its time limit.
    time: Option<Length>,
}

impl Ceilings {
    /// The key of a default that is above its own ceiling.
    pub fn passed_by_default(&self, defaults: &Defaults) -> Option<&'static str> {
        let is_over =
            |given: Option<Mebibytes>, most: Option<Mebibytes>| most.is_some() && given > most;
        let over_all = |given, most| is_over(given, most) || is_over(given, self.memory);
        let keys = [
            ("time", self.time.is_some() && defaults.time > self.time),
            ("memory", over_all(defaults.memory, self.memory_per_node)),
            ("memory_per_cpu", over_all(defaults.memory_per_cpu, self.memory_per_cpu)),
            ("memory_per_gpu", over_all(defaults.memory_per_gpu, self.memory_per_gpu)),
        ];
        keys.into_iter().find(|(_, is_over)| *is_over).map(|(key, _)| key)
    }

    /// The first that the job passes, in words.
    pub fn passed_by(&self, job: &Profile) -> Option<String> {
        let ceilings = [
            (self.memory, 1, "in all"),
            (self.memory_per_node, job.count(Field::Nodes), "on each node"),
            (self.memory_per_cpu, job.count(Field::Cpus), "for each CPU"),
            (self.memory_per_gpu, job.count(Field::Gpus), "for each GPU"),
        ];
        let of_memory = ceilings.into_iter().find_map(|(most, parts, each)| {
            let asked = (job.count(Field::MemoryMib) as u64).div_ceil(parts.max(1) as u64);
            let Mebibytes(most) = most.filter(|most| parts > 0 && asked > most.0)?;
            Some(format!(
                "the job asks for {asked} MiB of memory {each}, and the most is {most} MiB"
            ))
        });
        of_memory.or_else(|| {
            let (asked, most) = (Span::minutes(job.count(Field::TimeMinutes)), self.time?.0);
            let most_minutes = (most.0 + 59_999) / 60_000;
            let words = match asked > MAX_LIMIT {
                true => "no time limit".to_owned(),
                false => format!("a limit of {} minutes", job.count(Field::TimeMinutes)),
            };
            (asked > Span::minutes(most_minutes))
                .then(|| format!("the job has {words}, and the most is {most_minutes} minutes"))
        })
    }
}
