//! Keeping a job within its cap on cost. Every search passes through here, so no slot, promise or
//! start is over it.

use super::{Plan, Search, Wish};
use crate::{Money, NodeId, Slot};

/// How many changes of price a search steps over. It is over a week's for two prices a day.
const MOST_TURNS: usize = 32;

impl Search {
    /// The earliest slot that costs no more than `cap` if the job runs to its limit.
    #[cold]
    pub(super) fn affordable(
        &mut self,
        plan: &Plan,
        mut wish: Wish,
        nodes: &[NodeId],
        cap: Money,
    ) -> Option<Slot> {
        let (site, shape, mut best) = (plan.site, wish.shape, None);
        let length = shape.request.time_limit().finite()?;
        let mut others = site.by_priced_hardware(shape, nodes);
        // What is free soonest may be spread over more nodes than it need pay for.
        let places =
            site.priced_places(shape).into_iter().filter(|it| it.partition == wish.scope.partition);
        let fewest = places.map(|it| Vec::from_iter(it.shares.iter().map(|share| share.node)));
        others.extend(
            fewest.filter(|own| {
                shape.spread.max_nodes > 1 && own.iter().all(|it| nodes.contains(it))
            }),
        );
        for nodes in [nodes].into_iter().chain(others.iter().map(Vec::as_slice)) {
            let mut from = wish.from;
            for _ in 0..MOST_TURNS {
                let cheap = Wish { from, takes_fewest: true, ..wish };
                let Some(slot) = self.soonest(plan, cheap, nodes) else { break };
                if site.cost(&slot.allocation, shape.qos(), slot.start, slot.start + length) <= cap
                {
                    wish.before = slot.start;
                    best = Some(slot);
                    break;
                }
                let Some(turn) = site.pricing().next_turn(slot.start, length) else { break };
                from = turn;
            }
        }
        best
    }
}
