use std::sync::Arc;

use duly_core::{Canary, Economy, Policy, PriorityWeights, Rulebook, Span};

use super::Sharing;
use super::field::{required, text, texts};
use super::resource::{AmountRecord, amount_records, load_amounts};
use crate::error::{Fallible, Fault};

message!(
    /// The parsed fields are kept beside the text, so a change to a shipped policy that it extends
    /// changes nothing here. Its rules are read from the text, which every release must understand.
    PolicyRecord {
        1 => name: String [string],
        2 => text: String [string],
        3 => order: u32 [uint32],
        4 => slots: u32 [uint32],
        5 => persist: bool [bool],
        6 => backfill: bool [bool],
        7 => weights: Option<WeightsRecord> [message, optional],
        8 => has_pools: bool [bool],
        9 => promises_all: bool [bool],
        10 => has_book: bool [bool],
        /// The settings of its economy that it may have inherited.
        11 => packs: Option<bool> [bool, optional],
        12 => infers_bandwidth: Option<bool> [bool, optional],
        13 => heeds_speeds: Option<bool> [bool, optional],
        14 => keeps_for_gpus: Option<bool> [bool, optional],
        /// It has others, which are read from the text.
        15 => has_economy: bool [bool],
        /// With it, the other fields are those of the baseline.
        55 => candidate: Option<Box<PolicyRecord>> [message, optional, boxed],
        56 => candidate_partitions: Vec<String> [string, repeated],
    }
);

message!(WeightsRecord {
    1 => age: u32 [uint32],
    2 => fair_share: u32 [uint32],
    3 => size: u32 [uint32],
    4 => partition: u32 [uint32],
    5 => qos: u32 [uint32],
    6 => resources: Vec<AmountRecord> [message, repeated],
    7 => max_age_ms: i64 [int64],
    8 => favours_small: bool [bool],
    9 => size_by_time: bool [bool],
    10 => period_ms: i64 [int64],
});

codes!(order_code, load_order, Order {
    1 => Submission, 2 => ShortestLimit, 3 => Multifactor, 4 => Predicted,
});

impl From<&Policy> for PolicyRecord {
    fn from(policy: &Policy) -> Self {
        if let Some(canary) = &policy.canary {
            return Self {
                candidate: Some(Box::new((&*canary.candidate).into())),
                candidate_partitions: texts(&*canary.partitions),
                ..(&*canary.baseline).into()
            };
        }
        let heritage = policy.economy.heritage();
        let [packs, infers_bandwidth, heeds_speeds, keeps_for_gpus] = heritage;
        Self {
            name: text(&policy.name),
            text: text(&policy.text),
            order: order_code(policy.order),
            slots: policy.slots,
            persist: policy.persist,
            backfill: policy.backfill,
            weights: Some((&policy.weights).into()),
            has_pools: policy.has_pools,
            promises_all: policy.promises_all,
            has_book: *policy.book != Rulebook::default(),
            packs,
            infers_bandwidth,
            heeds_speeds,
            keeps_for_gpus,
            has_economy: *policy.economy != Economy::default().with_heritage(heritage),
            candidate: None,
            candidate_partitions: Vec::new(),
        }
    }
}

impl PolicyRecord {
    pub fn load(mut self, sharing: &mut Sharing) -> Fallible<Arc<Policy>> {
        if let Some(candidate) = self.candidate.take() {
            let partitions = sharing.names(&self.candidate_partitions);
            let (baseline, candidate) = (self.load(sharing)?, candidate.load(sharing)?);
            return Ok(Arc::new(Canary { partitions, baseline, candidate }.into_policy()));
        }
        let unread = |cause| Fault::Damaged(format!("the policy's rules cannot be read: {cause}"));
        let read = (self.has_book || self.has_economy)
            .then(|| Policy::parse(&self.text))
            .transpose()
            .map_err(unread)?;
        let (book, economy) = read.map(|it| (it.book, it.economy)).unwrap_or_default();
        let heritage = [self.packs, self.infers_bandwidth, self.heeds_speeds, self.keeps_for_gpus];
        Ok(Arc::new(Policy {
            book,
            economy: Arc::new(Arc::unwrap_or_clone(economy).with_heritage(heritage)),
            name: self.name.into(),
            text: self.text.into(),
            order: load_order(self.order)?,
            slots: self.slots,
            persist: self.persist,
            backfill: self.backfill,
            weights: required(self.weights, "priority weights")?.load(sharing)?,
            has_pools: self.has_pools,
            promises_all: self.promises_all,
            canary: None,
        }))
    }
}

impl From<&PriorityWeights> for WeightsRecord {
    fn from(weights: &PriorityWeights) -> Self {
        Self {
            age: weights.age,
            fair_share: weights.fair_share,
            size: weights.size,
            partition: weights.partition,
            qos: weights.qos,
            resources: amount_records(&weights.resources),
            max_age_ms: weights.max_age.0,
            favours_small: weights.favours_small,
            size_by_time: weights.size_by_time,
            period_ms: weights.period.0,
        }
    }
}

impl WeightsRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<PriorityWeights> {
        Ok(PriorityWeights {
            age: self.age,
            fair_share: self.fair_share,
            size: self.size,
            partition: self.partition,
            qos: self.qos,
            resources: load_amounts(self.resources, sharing)?,
            max_age: Span(self.max_age_ms),
            favours_small: self.favours_small,
            size_by_time: self.size_by_time,
            period: Span(self.period_ms),
        })
    }
}
