//! Totals of the jobs that wait, kept as they come and go, so that no reader walks the queue.

use super::{Standing, State, Waiting};
use crate::shape::Shape;
use crate::{Demand, Hindrance, Job, PartitionId, Reason, Size};

/// A job that names several partitions counts in the first that could hold it.
pub(crate) type Heading = (Option<PartitionId>, Hindrance);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Backlog {
    /// In order, and none without jobs. An array of the largest requests overflows 64 bits.
    rows: Vec<(Heading, [i128; 4])>,
    /// The waiting jobs whose promises are at risk.
    pub at_risk: u64,
}

impl Backlog {
    fn add(&mut self, heading: Heading, size: Size, jobs: i128) {
        let place = self.rows.binary_search_by_key(&heading, |(it, _)| *it).unwrap_or_else(|at| {
            self.rows.insert(at, (heading, [0; 4]));
            at
        });
        let sums = &mut self.rows[place].1;
        for (sum, each) in sums.iter_mut().zip([1, size.cpus, size.memory_mib, size.gpus]) {
            *sum += jobs * i128::from(each);
        }
        if sums[0] == 0 {
            self.rows.remove(place);
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = (Heading, Demand)> {
        self.rows.iter().map(|(heading, sums)| {
            let [jobs, cpus, memory_mib, gpus] = sums.map(|it| it.try_into().unwrap_or(u64::MAX));
            (*heading, Demand { jobs, cpus, memory_mib, gpus })
        })
    }
}

impl State {
    /// `jobs` is negative for those that leave.
    pub(super) fn count_waiting(&mut self, waiting: &Waiting, jobs: i128) {
        self.count_in_backlog(&waiting.shape, waiting.standing, jobs);
    }

    pub(super) fn count_in_backlog(&mut self, shape: &Shape, standing: Standing, jobs: i128) {
        let named = || shape.request.partitions.iter().find_map(|it| self.site.partition_id(it));
        let partition = shape.scopes.first().map(|scope| scope.partition).or_else(named);
        self.backlog.add((partition, standing.hindrance()), shape.size, jobs);
    }
}

impl Standing {
    fn hindrance(self) -> Hindrance {
        match self {
            Self::Queued => Hindrance::None,
            Self::Timed(_) => Hindrance::Time,
            Self::KeptBack(Reason::Held(_)) => Hindrance::Held,
            Self::KeptBack(Reason::Dependency) => Hindrance::Dependency,
            Self::KeptBack(Reason::ArrayThrottle) => Hindrance::Throttle,
            Self::KeptBack(Reason::PartitionDown) => Hindrance::PartitionDown,
            Self::KeptBack(Reason::OverLimit) => Hindrance::Limit,
            Self::KeptBack(_) | Self::Doomed => Hindrance::Impossible,
        }
    }
}

impl Job {
    /// How many jobs the record stands for: an array's tasks, or else one.
    pub fn count(&self) -> u64 {
        self.tasks.as_ref().map_or(1, |tasks| tasks.indexes.len())
    }

    pub(super) fn is_at_risk(&self) -> bool {
        self.promise.as_ref().is_some_and(|promise| promise.is_at_risk)
    }
}
