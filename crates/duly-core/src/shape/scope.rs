//! The partitions that could hold a shape, or why none could.

use std::sync::Arc;

use super::{Portion, Shape};
use crate::site::{Class, Site};
use crate::{Breach, PartitionId, PartitionState, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub partition: PartitionId,
    pub class: Class,
    pub may_preempt: bool,
    /// A node that offers less is of no use, whatever the others offer.
    pub useful: Portion,
}

impl Shape {
    pub(super) fn find_scopes(&mut self, site: &Site) {
        let request = Arc::clone(&self.request);
        let mut obstacle = None;
        for partition in request.partitions.iter().filter_map(|name| site.partition_id(name)) {
            self.class = self.class.max(site.class(partition, self.footing()));
            match self.scope(site, partition) {
                Ok(scope) => self.scopes.push(scope),
                // Any other reason says more than that the nodes are wrong.
                Err(Reason::TooWide) => {}
                Err(reason) => obstacle = obstacle.or(Some(reason)),
            }
        }
        if request.reservation.is_some() && self.reservation.is_none() {
            self.scopes.clear();
            obstacle = Some(Reason::ReservationGone);
        }
        self.obstacle = self.scopes.is_empty().then(|| obstacle.unwrap_or(Reason::TooWide));
        self.class = self.scopes.iter().map(|scope| scope.class).max().unwrap_or(self.class);
    }

    fn scope(&mut self, site: &Site, id: PartitionId) -> Result<Scope, Reason> {
        let partition = site.partition(id);
        let allocation = self.place_on_idle(site, id, |_| true).ok_or(Reason::TooWide)?;
        if self.scopes.is_empty() {
            self.size = site.size_of(&allocation);
            if site.keeps_books || self.key.grant.is_some() {
                self.amounts = site.amounts_of(&allocation);
            }
        }
        let allowed_nodes = partition.min_nodes..=partition.max_nodes.unwrap_or(u32::MAX);
        if !allowed_nodes.contains(&(allocation.shares.len() as u32))
            || !self.request.licences.iter().all(|(name, _)| {
                self.licences.iter().any(|it| site.cluster.licences[it.pool as usize].name == *name)
            })
        {
            return Err(Reason::TooWide);
        }
        if self.request.time_limit() > partition.max_time {
            return Err(Reason::TooLong);
        }
        if let Some(breach) =
            self.asking(site, id, &self.amounts).and_then(|asking| asking.breach_alone())
        {
            let waiting_helps = site.policy.book.limits_at_times(&breach.holder)
                && self.key.grant.as_ref().is_some_and(|it| !it.is_shut_out);
            self.breach.get_or_insert(Box::new(Breach { waiting_helps, ..breach }));
            return Err(Reason::OverLimit);
        }
        if matches!(partition.state, PartitionState::Down | PartitionState::Inactive) {
            return Err(Reason::PartitionDown);
        }
        let (class, may_preempt) =
            (site.class(id, self.footing()), site.has_prey(id, self.footing()));
        Ok(Scope { partition: id, class, may_preempt, useful: self.useful(site, id) })
    }

    /// What one node must take when all the others that the job may use are as full as can be.
    fn useful(&self, site: &Site, partition: PartitionId) -> Portion {
        let least = |part: fn(Portion) -> u32| {
            let (mut sum, mut largest, mut smallest) = (0, 0, u64::MAX);
            for group in site.groups(partition) {
                if let Some(fit) = self.fit(group.class) {
                    let each = u64::from(part(fit.most));
                    sum += each * group.nodes.len() as u64;
                    (largest, smallest) = (largest.max(each), smallest.min(each));
                }
            }
            let others = (sum - smallest).min(largest * u64::from(self.spread.max_nodes - 1));
            let rest = u64::from(part(self.spread.total)).saturating_sub(others) as u32;
            rest.max(part(self.spread.least))
        };
        Portion { tasks: least(|it| it.tasks), gpus: least(|it| it.gpus) }
    }
}
