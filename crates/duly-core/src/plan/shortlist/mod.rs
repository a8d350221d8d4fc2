//! Choosing the few nodes that a search must read. It finds what a search of all would.
//!
//! First come the nodes that have room now. Then come those that could have it soonest, in ever
//! larger rounds, each up to the time at which the next node could.

#[cfg(test)]
mod tests;

use super::{Load, Plan, Search, Wish};
use crate::shape::Bulk;
use crate::{NodeId, Slot, Span, Time};

const FIRST_ROUND: usize = 32;
const GROWTH: usize = 4;

impl Wish<'_> {
    /// What any node that takes a part of the job must have free. A share of a GPU may need no
    /// device of its own.
    fn least_on_a_node(&self) -> Bulk {
        let least = self.shape.least_for(self.scope.useful);
        Bulk {
            counted: if self.shape.request.gpu_part().is_some() { 0 } else { least.counted },
            ..least
        }
    }

    /// It takes the lowest numbers among nodes that are alike.
    fn is_indifferent(&self, plan: &Plan, search: &Search) -> bool {
        let shape = self.shape;
        shape.tastes.is_none()
            && shape.key.company.is_none()
            && shape.required.is_empty()
            && search.lost_work.is_empty()
            && (plan.site.switch_of.is_empty() || shape.spread.max_nodes == 1)
    }
}

impl Plan<'_> {
    /// If not, it cannot, whichever slots are lifted.
    pub fn might_start_now(&self, wish: Wish) -> bool {
        self.vacancies().is_none_or(|it| it.sum().might_hold(wish.shape, wish.least_on_a_node()))
    }
}

impl Search {
    /// `nodes` is ascending.
    #[inline]
    pub(super) fn sweep_few(
        &mut self,
        plan: &Plan,
        wish: Wish,
        nodes: &[NodeId],
        from: Time,
    ) -> Option<Slot> {
        if !plan.state_loads.is_outlined() {
            return self.sweep(plan, wish, nodes, from);
        }
        debug_assert!(nodes.is_sorted());
        let mut few = std::mem::take(&mut self.few);
        let now = (from == plan.now).then(|| self.start_now(plan, wish, nodes, &mut few)).flatten();
        let found = now.or_else(|| self.start_later(plan, wish, (nodes, from), &mut few));
        self.few = few;
        #[cfg(test)]
        assert_eq!(found, self.sweep(plan, wish, nodes, from));
        found
    }

    fn start_now(
        &mut self,
        plan: &Plan,
        wish: Wish,
        nodes: &[NodeId],
        few: &mut Vec<NodeId>,
    ) -> Option<Slot> {
        let vacancies = plan.vacancies().filter(|_| plan.might_start_now(wish))?;
        let most =
            if wish.is_indifferent(plan, self) { wish.shape.spread.max_nodes } else { u32::MAX };
        let has_all = nodes.len() == plan.site.cluster.nodes.len();
        let allowed =
            |node| (has_all || nodes.binary_search(&node).is_ok()) && !wish.shape.excludes(node);
        few.clear();
        vacancies.list(wish.least_on_a_node(), most, allowed, few);
        self.sweep(
            plan,
            Wish { before: wish.before.min(plan.now + Span(1)), ..wish },
            few,
            plan.now,
        )
    }

    fn start_later(
        &mut self,
        plan: &Plan,
        wish: Wish,
        (nodes, from): (&[NodeId], Time),
        few: &mut Vec<NodeId>,
    ) -> Option<Slot> {
        let earliest = from.max(plan.now + Span(1));
        if wish.before <= earliest {
            return None;
        }
        let steps = Load::steps_under(wish.least_on_a_node());
        let bound = |node: &NodeId| match plan.has_gained(*node) {
            true => earliest,
            false => plan.state_loads.not_before(*node, steps).max(earliest),
        };
        let bounds = Vec::from_iter(nodes.iter().map(bound));
        let mut soonest = Vec::from_iter(bounds.iter().copied().filter(|it| *it < wish.before));
        let mut count = FIRST_ROUND.max(2 * wish.shape.spread.min_nodes as usize);
        loop {
            let before = match count < soonest.len() {
                true => {
                    let (_, last, rest) = soonest.select_nth_unstable(count);
                    rest.iter().copied().filter(|it| it > last).min().unwrap_or(wish.before)
                }
                false => wish.before,
            };
            few.clear();
            few.extend(
                nodes.iter().zip(&bounds).filter(|(_, it)| **it < before).map(|(node, _)| *node),
            );
            let found = self.sweep(plan, Wish { before, ..wish }, few, from);
            if found.is_some() || before == wish.before {
                return found;
            }
            count = GROWTH * few.len();
        }
    }
}
