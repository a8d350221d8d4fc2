//! Finding the earliest time at which a job fits, and where.
//!
//! The search sweeps forward in time. Each node is looked at again only when it could take more
//! of the job than it last offered, so the cost follows the changes up to the answer.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{CPUS, Load, Plan, Reach};
use crate::shape::{Fit, Offer, Portion, Scope, Shape};
use crate::{Allocation, NodeId, Slot, Span, Time};

/// Buffers that one pass uses for all of its searches.
#[derive(Default)]
pub(crate) struct Search {
    candidates: Vec<Candidate>,
    /// When to look at a candidate again.
    agenda: BinaryHeap<Reverse<(Time, usize)>>,
    /// The candidates that were looked at for the present time.
    fresh: Vec<usize>,
    offers: Vec<Offer>,
    tally: Tally,
}

struct Candidate {
    node: NodeId,
    /// What it offered at `seen`. Until its turn on the agenda, it offers no more than this.
    portion: Option<Portion>,
    seen: Time,
}

/// The sum of the candidates' offers.
#[derive(Default)]
struct Tally {
    nodes: i64,
    tasks: i64,
    gpus: i64,
}

impl Tally {
    fn count(&mut self, portion: Option<Portion>, sign: i64) {
        if let Some(portion) = portion {
            self.nodes += sign;
            self.tasks += sign * i64::from(portion.tasks);
            self.gpus += sign * i64::from(portion.gpus);
        }
    }

    fn might_hold(&self, shape: &Shape) -> bool {
        let spread = &shape.spread;
        self.nodes >= spread.min_nodes.into()
            && self.tasks >= spread.total.tasks.into()
            && self.gpus >= spread.total.gpus.into()
    }
}

/// What is being searched for.
struct Quest<'a, 's> {
    plan: &'a Plan<'s>,
    shape: &'a Shape,
    scope: Scope,
    reach: Reach,
    before: Time,
}

impl Quest<'_, '_> {
    fn node(&self, node: NodeId) -> Option<(&Load, &Fit)> {
        Some((self.plan.load(node), self.shape.fit(self.plan.hardware.class_of(node))?))
    }

    fn offer(&self, node: NodeId, start: Time) -> Option<Portion> {
        let (load, fit) = self.node(node)?;
        let end = self.reach.end(start);
        fit.offer(self.scope.useful, |track| load.free_during(track, start, end))
    }

    /// No time before this, from `from` on, lets the node take the portion. The bound is exact
    /// unless a need draws on several pools.
    fn earliest(&self, node: NodeId, portion: Portion, from: Time) -> Option<Time> {
        let (load, fit) = self.node(node)?;
        let (mut start, mut agreed) = (from, 0);
        for need in fit.needs.iter().cycle() {
            if agreed == fit.needs.len() {
                break;
            }
            if let Some(track) = need.only_track() {
                let fits =
                    load.earliest(track, start, self.before, self.reach, need.amount(portion))?;
                if fits > start {
                    (start, agreed) = (fits, 0);
                }
            }
            agreed += 1;
        }
        Some(start)
    }

    /// The next time at which the candidate might offer more than it did.
    fn next_gain(&self, candidate: &Candidate) -> Option<Time> {
        let (load, fit) = self.node(candidate.node)?;
        let mut wanted = self.scope.useful;
        match candidate.portion {
            Some(portion) if portion == fit.most => return None,
            Some(portion) if portion.gpus == fit.most.gpus => wanted.tasks = portion.tasks + 1,
            _ => {}
        }
        self.earliest(candidate.node, wanted, load.next_rise(candidate.seen)?)
    }
}

impl Search {
    /// The earliest slot on `nodes` that starts from now and before `before`.
    pub fn earliest(
        &mut self,
        plan: &Plan,
        shape: &Shape,
        scope: Scope,
        nodes: &[NodeId],
        reach: Reach,
        before: Time,
    ) -> Option<Slot> {
        let mut quest = Quest { plan, shape, scope, reach, before };
        self.enlist(&mut quest, nodes);
        while let Some(&Reverse((start, _))) = self.agenda.peek() {
            self.fresh.clear();
            while let Some(&Reverse((time, index))) = self.agenda.peek()
                && time == start
            {
                self.agenda.pop();
                self.look(&quest, index, start);
            }
            if let Some(allocation) = self.try_at(&quest, start) {
                return Some(Slot { start, allocation });
            }
            for &index in &self.fresh {
                let gain = quest.next_gain(&self.candidates[index]);
                self.agenda.extend(gain.map(|time| Reverse((time, index))));
            }
        }
        None
    }

    fn enlist(&mut self, quest: &mut Quest, nodes: &[NodeId]) {
        self.candidates.clear();
        self.agenda.clear();
        self.tally = Tally::default();
        let (plan, shape, useful) = (quest.plan, quest.shape, quest.scope.useful);
        let only_required = shape.required.len() >= shape.spread.max_nodes as usize;
        for &node in nodes {
            let ruled_out = shape.excludes(node) || (only_required && !shape.requires(node));
            let from = plan
                .load(node)
                .usable_from(plan.now)
                .filter(|from| !ruled_out && *from < quest.before);
            let Some(time) = from.and_then(|from| quest.earliest(node, useful, from)) else {
                continue;
            };
            // Once one node can take the whole job, no later time is of interest.
            if shape.spread.max_nodes == 1 && time + Span(1) < quest.before {
                let is_exact = quest.offer(node, time).is_some();
                quest.before = if is_exact { time + Span(1) } else { quest.before };
            }
            self.agenda.push(Reverse((time, self.candidates.len())));
            self.candidates.push(Candidate { node, portion: None, seen: Time::MIN });
        }
    }

    fn look(&mut self, quest: &Quest, index: usize, start: Time) {
        let candidate = &mut self.candidates[index];
        if candidate.seen != start {
            self.tally.count(candidate.portion, -1);
            candidate.portion = quest.offer(candidate.node, start);
            candidate.seen = start;
            self.tally.count(candidate.portion, 1);
            self.fresh.push(index);
        }
    }

    fn try_at(&mut self, quest: &Quest, start: Time) -> Option<Allocation> {
        let Quest { plan, shape, scope, .. } = quest;
        if !self.tally.might_hold(shape) {
            return None;
        }
        self.offers.clear();
        for index in 0..self.candidates.len() {
            let Candidate { node, portion: Some(_), .. } = self.candidates[index] else { continue };
            let (load, fit) = quest.node(node)?;
            // An older offer may since have run into a slot.
            if load.has_slots() {
                self.look(quest, index, start);
            }
            // The fullest node first: that packs a job that starts now, and leaves idle nodes
            // to backfill when it starts later.
            let cost = u64::from(fit.strands_gpus) << u32::BITS | load.free_now(CPUS);
            let offer = |portion| Offer { node, portion, is_required: shape.requires(node), cost };
            self.offers.extend(self.candidates[index].portion.map(offer));
        }
        shape.spread.choose(&mut self.offers, shape.request.required_nodes.len()).then_some(())?;
        let free = |node, track| plan.load(node).free_during(track, start, quest.reach.end(start));
        shape.allocate(plan.hardware, scope.partition, &self.offers, free)
    }
}
