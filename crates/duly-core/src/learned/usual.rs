//! The jobs that this cluster usually gets, by what they take of one node.

use std::sync::Arc;

use crate::shape::Shape;
use crate::site::Site;
use crate::{Span, Time};

const MOST_KINDS: usize = 128;
/// At this total the counts are halved, so that they follow the latest jobs.
const FULL_TALLY: u32 = 8192;
/// An array counts as so many jobs at most, or one would be all that is remembered.
const MOST_TASKS: u64 = 32;
/// CPUs are kept for free GPUs while at least one job in so many asks for a GPU.
const GPU_JOB_IN: u32 = 10;
/// And for so long after one has started or ended.
const GPUS_WANTED_FOR: Span = Span::minutes(120);
pub(crate) const WHOLE_GPU: u32 = 1000;

/// One job's part on each of its nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobKind {
    pub cpus: u32,
    pub memory_mib: u64,
    /// Under 1,000 it is a share of one GPU.
    pub gpu_milli: u32,
    /// It has several nodes.
    pub is_wide: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usual {
    /// Ascending, each with how often it has come lately.
    pub kinds: Arc<Vec<(JobKind, u32)>>,
    /// When a job with a GPU last started or ended.
    pub last_gpu_job: Option<Time>,
}

impl JobKind {
    pub(crate) fn of(shape: &Shape, site: &Site) -> Self {
        let (size, nodes) = (shape.size, u64::from(shape.size.nodes.max(1)));
        let share = shape.request.gpu_part().and_then(|part| {
            let usable =
                site.classes().enumerate().filter(|(class, _)| shape.fit(*class).is_some());
            let mut shardings = usable.flat_map(|(_, node)| node.shardings());
            shardings.find_map(|it| Some(it.milli(part.on(&it)?)))
        });
        Self {
            cpus: size.cpus.div_ceil(nodes) as u32,
            memory_mib: size.memory_mib.div_ceil(nodes),
            gpu_milli: share
                .unwrap_or((size.gpus.div_ceil(nodes) as u32).saturating_mul(WHOLE_GPU)),
            is_wide: nodes > 1,
        }
    }
}

impl Usual {
    pub(crate) fn add(&mut self, kind: JobKind, tasks: u64) {
        let (kinds, count) = (Arc::make_mut(&mut self.kinds), tasks.min(MOST_TASKS) as u32);
        match kinds.binary_search_by_key(&kind, |(it, _)| *it) {
            Ok(place) => kinds[place].1 = kinds[place].1.saturating_add(count),
            Err(place) => kinds.insert(place, (kind, count)),
        }
        if kinds.len() > MOST_KINDS {
            let others = kinds.iter().enumerate().filter(|(_, (it, _))| *it != kind);
            let rarest = others.min_by_key(|(_, (_, count))| *count).map(|(place, _)| place);
            rarest.map(|place| kinds.remove(place));
        }
        if kinds.iter().map(|(_, count)| u64::from(*count)).sum::<u64>() >= FULL_TALLY.into() {
            kinds.iter_mut().for_each(|(_, count)| *count /= 2);
            kinds.retain(|(_, count)| *count > 0);
        }
    }

    pub(crate) fn has_wide_jobs(&self) -> bool {
        self.kinds.iter().any(|(kind, _)| kind.is_wide)
    }

    /// How many GPUs the usual jobs would hold, if they held so many CPUs.
    pub(crate) fn gpus_beside(&self, cpus: u64) -> u64 {
        let sum = |amount: fn(&JobKind) -> u32| -> u128 {
            self.kinds
                .iter()
                .map(|(kind, count)| u128::from(amount(kind)) * u128::from(*count))
                .sum()
        };
        let each = (sum(|it| it.cpus) * u128::from(WHOLE_GPU)).max(1);
        (sum(|it| it.gpu_milli) * u128::from(cpus) / each).try_into().unwrap_or(u64::MAX)
    }

    pub(crate) fn gpus_wanted_until(&self) -> Time {
        self.last_gpu_job.map_or(Time::MIN, |last| last + GPUS_WANTED_FOR)
    }

    /// The median CPUs and memory that go with one GPU, if GPU jobs are common and still come.
    pub(crate) fn beside_a_gpu(&self, now: Time) -> Option<(u64, u64)> {
        (now < self.gpus_wanted_until()).then_some(())?;
        let with_gpus = || self.kinds.iter().filter(|(kind, _)| kind.gpu_milli > 0);
        let count: u64 = with_gpus().map(|(_, count)| u64::from(*count)).sum();
        let all: u64 = self.kinds.iter().map(|(_, count)| u64::from(*count)).sum();
        (count * u64::from(GPU_JOB_IN) >= all).then_some(())?;
        let median = |amount: fn(&JobKind) -> u64| {
            let each = |it: &JobKind| amount(it).div_ceil(it.gpu_milli.div_ceil(WHOLE_GPU).into());
            let mut amounts: Vec<_> =
                with_gpus().map(|(kind, count)| (each(kind), *count)).collect();
            amounts.sort_unstable();
            let mut seen = 0;
            amounts.into_iter().find_map(|(amount, weight)| {
                seen += u64::from(weight);
                (seen * 2 >= count).then_some(amount)
            })
        };
        median(|it| it.cpus.into()).zip(median(|it| it.memory_mib))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_remembered_is_bounded_and_keeps_the_common_kind() {
        let (mut usual, common) = (Usual::default(), JobKind { cpus: 4, ..JobKind::default() });
        for memory_mib in 1..20_000 {
            usual.add(common, 1);
            usual.add(JobKind { memory_mib, ..JobKind::default() }, 1);
        }
        assert!(usual.kinds.len() <= MOST_KINDS);
        let most_common = usual.kinds.iter().max_by_key(|(_, count)| *count);
        assert!(most_common.is_some_and(|it| it.0 == common && it.1 < FULL_TALLY));
    }
}
