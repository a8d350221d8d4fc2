//! Matching jobs by plain settings.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;

use super::profile::{Datum, Field, Profile};
use super::value::{Length, Mebibytes, Names};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Selector {
    /// The job's owner is one of these.
    user: Option<Names>,
    /// Its account is one of these, or is beneath one.
    account: Option<Names>,
    /// Its QOS is one of these.
    qos: Option<Names>,
    /// It names one of these partitions, alone or among others.
    partition: Option<Names>,
    /// Its name is one of these. Its owner chooses that freely.
    name: Option<Names>,
    /// It asks for GPUs of one of these types.
    gpu_type: Option<Names>,
    /// It is, or is not, held by `srun` or `salloc`.
    interactive: Option<bool>,
    /// It is, or is not, an array.
    array: Option<bool>,
    /// It takes at least so many nodes.
    min_nodes: Option<u32>,
    /// It takes at most so many nodes.
    max_nodes: Option<u32>,
    /// It takes at least so many CPUs in all.
    min_cpus: Option<u32>,
    /// It takes at most so many CPUs in all.
    max_cpus: Option<u32>,
    /// It takes at least so many GPUs in all.
    min_gpus: Option<u32>,
    /// It takes at most so many GPUs in all.
    max_gpus: Option<u32>,
    /// It takes at least so much memory in all.
    min_memory: Option<Mebibytes>,
    /// It takes at most so much memory in all.
    max_memory: Option<Mebibytes>,
    /// Its time limit is at least this.
    min_time: Option<Length>,
    /// Its time limit is at most this.
    max_time: Option<Length>,
}

impl Selector {
    pub fn matches(&self, job: &Profile) -> bool {
        let is_named =
            |(field, names): (Field, &Names)| job.names(field).iter().any(|it| names.has(it));
        self.names().all(is_named)
            && self.ranges().iter().all(|(field, range)| range.contains(&job.count(*field)))
            && self.interactive.is_none_or(|it| *job.get(Field::Interactive) == Datum::Bool(it))
    }

    pub fn names(&self) -> impl Iterator<Item = (Field, &Names)> {
        let all = [
            (Field::User, &self.user),
            (Field::Accounts, &self.account),
            (Field::Qos, &self.qos),
            (Field::Partitions, &self.partition),
            (Field::Name, &self.name),
            (Field::GpuType, &self.gpu_type),
        ];
        all.into_iter().filter_map(|(field, names)| Some((field, names.as_ref()?)))
    }

    /// For each number, the values that it allows and that a job can have.
    pub fn ranges(&self) -> [(Field, RangeInclusive<i64>); 6] {
        let range = |floor: i64, least: Option<i64>, most: Option<i64>| {
            floor.max(least.unwrap_or(0))..=most.unwrap_or(i64::MAX)
        };
        let count = |it: Option<u32>| it.map(i64::from);
        let mib = |it: Option<Mebibytes>| it.map(|it| it.0 as i64);
        let minutes = |it: Option<Length>| it.map(|Length(span)| (span.0 + 59_999) / 60_000);
        let least_gpus = i64::from(self.gpu_type.as_ref().is_some_and(|it| !it.has("")));
        [
            (Field::Nodes, range(1, count(self.min_nodes), count(self.max_nodes))),
            (Field::Cpus, range(1, count(self.min_cpus), count(self.max_cpus))),
            (Field::Gpus, range(least_gpus, count(self.min_gpus), count(self.max_gpus))),
            (Field::MemoryMib, range(0, mib(self.min_memory), mib(self.max_memory))),
            (Field::TimeMinutes, range(1, minutes(self.min_time), minutes(self.max_time))),
            (
                Field::ArrayTasks,
                range(0, self.array.map(i64::from), self.array.and_then(|it| (!it).then_some(0))),
            ),
        ]
    }

    pub fn reads_size(&self) -> bool {
        let counts = [
            self.min_nodes,
            self.max_nodes,
            self.min_cpus,
            self.max_cpus,
            self.min_gpus,
            self.max_gpus,
        ];
        counts.iter().any(Option::is_some) || self.min_memory.or(self.max_memory).is_some()
    }

    pub fn gpu_types(&self) -> Option<&Names> {
        self.gpu_type.as_ref()
    }

    pub fn min_time(&self) -> Option<Length> {
        self.min_time
    }

    pub fn interactive(&self) -> Option<bool> {
        self.interactive
    }
}
