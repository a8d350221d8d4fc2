//! Whether a group waited longer than like jobs did.
//!
//! Waits swing so much from day to day that only jobs which were in the queue together can be
//! compared. A later job that is no easier to start should not go first. What a group loses to such
//! jobs, less what it gains as one, is the wait that its jobs do not explain.

use std::collections::BTreeMap;

use duly_core::{Limit, Span};

use super::jobs::{Fate, Row, seconds};
use super::load::Load;
use super::{FairnessVerdict, LikeJobs, Stretch};
use crate::trial::{Draws, FEWEST_BLOCKS, interval};

/// A like job asks for as much, and for at most this many times as much.
const LIKE_WITHIN: u64 = 4;
/// Of other groups' later jobs, for each job.
const MOST_LOOKED_AT: usize = 256;
/// A group may have twice the other's jobs queued, and so many more.
const QUEUE_SLACK: u64 = 4;
/// No policy tells shorter runs apart.
const SHORTEST_RUN_S: f64 = 10.0;
/// It is added to each wait, so that a few seconds make no ratio.
const IDLE_WAIT_S: f64 = 60.0;
const FEWEST_PASSED: u64 = 10;
/// A flagged group's whole interval lies above this.
const TOLERATED_RATIO: f64 = 1.05;

pub(super) struct Member<'a> {
    pub row: &'a Row,
    pub group: usize,
    pub queued_ahead: u64,
}

pub(super) struct Field<'a> {
    /// In the order in which they came.
    pub members: &'a [Member<'a>],
    /// These two are by group.
    pub loads: &'a [Load],
    pub dues: &'a [f64],
    /// Whoever has used more of their share is meant to go later.
    pub ranks_by_use: bool,
    pub period: Stretch,
    pub draws: &'a Draws,
}

/// Of one group, in one block of time.
#[derive(Clone, Copy, Default)]
struct Tally {
    compared: u64,
    passed: u64,
    waited_s: f64,
    /// Lost to later jobs, less gained on earlier ones.
    excess_s: f64,
}

impl Field<'_> {
    /// By group.
    pub fn judge(&self) -> Vec<LikeJobs> {
        let mut kinds = BTreeMap::<u32, Vec<&Member>>::new();
        for member in self.members.iter().filter(|it| it.row.counts_in(self.period)) {
            if let Some(kind) = member.row.kind {
                kinds.entry(kind).or_default().push(member);
            }
        }
        let mut tallies = vec![BTreeMap::new(); self.loads.len()];
        kinds.values().for_each(|queue| self.compare(queue, &mut tallies));
        tallies.iter().map(|blocks| self.verdict(blocks)).collect()
    }

    fn compare(&self, queue: &[&Member], tallies: &mut [BTreeMap<usize, Tally>]) {
        // For stepping over a flood at once.
        let mut run_ends = vec![queue.len(); queue.len()];
        for at in (1..queue.len()).rev() {
            let is_same = queue[at - 1].group == queue[at].group;
            run_ends[at - 1] = if is_same { run_ends[at] } else { at };
        }
        let mut gains = vec![Span::ZERO; queue.len()];
        for (at, own) in queue.iter().enumerate() {
            let next_of_another = |from: usize| match queue.get(from) {
                Some(it) if it.group == own.group => run_ends[from],
                _ => from,
            };
            let later = std::iter::successors(Some(next_of_another(at + 1)), |last| {
                Some(next_of_another(last + 1))
            });
            let met =
                later.take_while(|it| queue.get(*it).is_some_and(|it| it.row.came < own.row.left));
            let mut lost = None;
            for other in met.take(MOST_LOOKED_AT).filter(|it| self.is_like(own, queue[*it])) {
                let Row { fate, left, .. } = *queue[other].row;
                let lead = if fate == Fate::Started { own.row.left - left } else { Span::ZERO };
                lost = lost.max(Some(lead.max(Span::ZERO)));
                gains[other] = gains[other].max(lead);
            }
            // All that came before it have been seen, so its gain is final.
            if lost.is_some() || gains[at] > Span::ZERO {
                let block = self.draws.blocks.at(own.row.came);
                let tally = tallies[own.group].entry(block).or_default();
                tally.excess_s += seconds(lost.unwrap_or_default()) - seconds(gains[at]);
                if let Some(lost) = lost {
                    tally.compared += 1;
                    tally.passed += u64::from(lost > Span::ZERO);
                    tally.waited_s += own.row.wait_s();
                }
            }
        }
    }

    /// Whether nothing in the jobs, or in what their groups were doing, puts `later` first.
    fn is_like(&self, earlier: &Member, later: &Member) -> bool {
        let (own, other) = (earlier.row, later.row);
        let is_near =
            |own: u64, other: u64| (own..=own.saturating_mul(LIKE_WITHIN)).contains(&other);
        let has_like_limit = match (own.limit, other.limit) {
            (Limit::Finite(own), Limit::Finite(other)) => is_near(own.0 as u64, other.0 as u64),
            (own, other) => own == other,
        };
        let (time, groups) = (own.left.min(other.left), [earlier.group, later.group]);
        let [own_load, other_load] = groups.map(|group| &self.loads[group]);
        let has_used_no_more = || {
            let [own_due, other_due] =
                if own.takes_turns_by_use { [1.0; 2] } else { groups.map(|it| self.dues[it]) };
            own_due > 0.0
                && own_load.used_by(time) * other_due <= other_load.used_by(time) * own_due
        };
        has_like_limit
            && is_near(own.size.cpus, other.size.cpus)
            && is_near(own.size.gpus, other.size.gpus)
            && own.size.memory_mib <= other.size.memory_mib
            && own.cpus_per_task <= other.cpus_per_task
            && own.min_nodes <= other.min_nodes
            && own.submitted <= other.submitted
            && own.likely_run_s <= other.likely_run_s.max(SHORTEST_RUN_S)
            && earlier.queued_ahead <= 2 * later.queued_ahead + QUEUE_SLACK
            && own_load.holds_no_more_than(other_load, time)
            && (!(self.ranks_by_use || own.takes_turns_by_use) || has_used_no_more())
    }

    fn verdict(&self, blocks: &BTreeMap<usize, Tally>) -> LikeJobs {
        let means = |weight: &dyn Fn(usize) -> u32| {
            let (mut jobs, mut waited, mut excess) = (0.0, 0.0, 0.0);
            for (block, tally) in blocks {
                let weight = f64::from(weight(*block));
                jobs += weight * tally.compared as f64;
                waited += weight * tally.waited_s;
                excess += weight * tally.excess_s;
            }
            (jobs > 0.0).then(|| (waited / jobs, (waited - excess) / jobs))
        };
        let ratio =
            |(waited, in_turn): (f64, f64)| (waited + IDLE_WAIT_S) / (in_turn + IDLE_WAIT_S);
        let is_spread = blocks.values().filter(|it| it.compared > 0).count() >= FEWEST_BLOCKS;
        let drawn = self.draws.weights.iter().filter(|_| is_spread);
        let ratio_interval =
            interval(drawn.map(|weights| means(&|block| weights[block]).map_or(1.0, ratio)));
        let (whole, passed) = (means(&|_| 1), blocks.values().map(|it| it.passed).sum());
        LikeJobs {
            verdict: match ratio_interval {
                None => FairnessVerdict::Untested,
                Some([least, _]) if least > TOLERATED_RATIO && passed >= FEWEST_PASSED => {
                    FairnessVerdict::Flagged
                }
                Some(_) => FairnessVerdict::NotFlagged,
            },
            compared: blocks.values().map(|it| it.compared).sum(),
            passed,
            mean_wait_s: whole.map(|it| it.0),
            mean_wait_in_turn_s: whole.map(|it| it.1),
            ratio: whole.map(ratio),
            ratio_interval,
        }
    }
}
