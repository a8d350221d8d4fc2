//! Waits by user, account, QOS, partition, size and rule.

use std::collections::BTreeMap;

use duly_core::{Bearing, NORMAL_QOS, Name, ROOT_ACCOUNT};
use serde::{Deserialize, Serialize};

use super::Results;
use super::results::seconds;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Account,
    Qos,
    Size,
    Partition,
    Rule,
    User,
}

/// Of the jobs in it that started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub jobs: u64,
    pub mean_wait_s: f64,
    pub p90_wait_s: f64,
    pub p99_wait_s: f64,
    pub max_wait_s: f64,
    /// Only a comparison gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean_wait_interval_s: Option<[f64; 2]>,
}

/// Sizes go in order of size, and all else by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Named(Name),
    /// Up to this power of 4.
    Cpus(u32),
    PartOfGpu,
    /// Up to this power of 2.
    Gpus(u32),
}

pub fn groups(results: &Results, by: By) -> Vec<Group> {
    let groups = members(results, by).into_iter();
    groups.filter_map(|(key, rows)| Group::of(&key, &rows, results)).collect()
}

/// The rows of each group, ascending.
pub(super) fn members(results: &Results, by: By) -> BTreeMap<Key, Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let (root, normal) = (Name::from(ROOT_ACCOUNT), Name::from(NORMAL_QOS));
    for (row, job) in results.jobs.iter().enumerate().filter(|(_, job)| job.wait().is_some()) {
        let mut join = |key| groups.entry(key).or_default().push(row);
        let named = |name: &Name| Key::Named(name.clone());
        match by {
            By::User => join(named(&job.spec.owner.name)),
            By::Account => join(named(job.spec.account.as_ref().unwrap_or(&root))),
            By::Qos => join(named(job.spec.qos.as_ref().unwrap_or(&normal))),
            By::Partition => job.partition.iter().map(named).for_each(join),
            By::Size => join(Key::of_size(job.held.cpus, job.held.gpus)),
            By::Rule => {
                let touches = job.spec.touches().iter().filter(|it| it.bearing == Bearing::Holds);
                touches.map(|it| named(&it.rule)).for_each(join);
            }
        }
    }
    groups
}

impl Key {
    pub fn of_size(cpus: f64, gpus: f64) -> Self {
        let bits = |count: f64| (count.ceil() as u64).next_power_of_two().ilog2();
        match gpus {
            gpus if gpus >= 1.0 => Self::Gpus(bits(gpus)),
            gpus if gpus > 0.0 => Self::PartOfGpu,
            _ => Self::Cpus(bits(cpus).div_ceil(2)),
        }
    }

    pub fn name(&self) -> String {
        match *self {
            Self::Named(ref name) => name.to_string(),
            Self::Cpus(0) => "1 CPU".to_owned(),
            Self::Cpus(power) => {
                format!("{}-{} CPUs", 4_u128.pow(power - 1) + 1, 4_u128.pow(power))
            }
            Self::PartOfGpu => "part of a GPU".to_owned(),
            Self::Gpus(0) => "1 GPU".to_owned(),
            Self::Gpus(1) => "2 GPUs".to_owned(),
            Self::Gpus(power) => {
                format!("{}-{} GPUs", (1_u128 << (power - 1)) + 1, 1_u128 << power)
            }
        }
    }
}

impl Group {
    /// `None` if none of those rows has a wait.
    pub(super) fn of(key: &Key, rows: &[usize], results: &Results) -> Option<Self> {
        let mut waits: Vec<_> = rows.iter().filter_map(|row| results.jobs[*row].wait()).collect();
        waits.sort_unstable();
        let (count, longest) = (waits.len(), *waits.last()?);
        Some(Self {
            name: key.name(),
            jobs: count as u64,
            mean_wait_s: waits.iter().map(|it| seconds(*it)).sum::<f64>() / count as f64,
            p90_wait_s: seconds(waits[count * 90 / 100]),
            p99_wait_s: seconds(waits[count * 99 / 100]),
            max_wait_s: seconds(longest),
            mean_wait_interval_s: None,
        })
    }
}
