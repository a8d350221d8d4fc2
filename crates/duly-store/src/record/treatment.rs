//! How a policy's rules treat jobs, and where the review of them stands.

use std::sync::Arc;

use duly_core::{
    Bearing, Bond, Circle, JobId, Reviewed, RuleReview, Span, Time, Touch, Treated, Treatment,
};
use prost::Message;

use super::Sharing;
use super::fairness::FairTermsRecord;
use super::field::{records, text};
use crate::error::Fallible;

message!(TreatmentRecord {
    1 => touches: Vec<TouchRecord> [message, repeated],
    2 => priority: i32 [sint32],
    45 => fair: Option<FairTermsRecord> [message, optional],
    3 => start_within_ms: Option<i64> [int64, optional],
    4 => finish_within_ms: Option<i64> [int64, optional],
    5 => finish_by_ms: Option<i64> [int64, optional],
    6 => isolates_network: bool [bool],
    50 => bonds: Vec<BondRecord> [message, repeated],
    /// Without it, anybody.
    51 => shares_gpu_with: Option<u32> [uint32, optional],
    52 => shards: Option<u32> [uint32, optional],
});

message!(BondRecord {
    1 => kind: u32 [uint32],
    2 => rule: String [string],
    3 => group: Option<String> [string, optional],
});

codes!(bond_code, load_bond_kind, BondKind { 1 => Together, 2 => Apart, 3 => Alone, });
codes!(circle_code, load_circle, Circle { 1 => Never, 2 => User, 3 => Account, 4 => Anybody, });

message!(TouchRecord {
    1 => rule: String [string],
    2 => effects: String [string],
    3 => has_lapsed: bool [bool],
    4 => failure: Option<String> [string, optional],
    60 => bounds_size: bool [bool],
});

message!(
    /// Each different treatment is held once, encoded.
    ReviewedRecord {
        1 => treatments: Vec<Vec<u8>> [bytes = "vec", repeated],
        2 => jobs: Vec<TreatedRecord> [message, repeated],
        3 => due_ms: Option<i64> [int64, optional],
        4 => cursor: Option<u64> [uint64, optional],
    }
);

message!(TreatedRecord {
    1 => job: u64 [uint64],
    /// A position among the treatments.
    2 => treatment: u32 [uint32],
    3 => priority: u32 [uint32],
});

message!(RuleReviewRecord {
    1 => due_ms: Option<i64> [int64, optional],
    2 => cursor: Option<u64> [uint64, optional],
    3 => returned: Vec<u64> [uint64, repeated],
    60 => is_of_new_policy: bool [bool],
});

pub(super) fn encode_treatment(treatment: &Treatment) -> Vec<u8> {
    let record = TreatmentRecord {
        touches: records(&treatment.touches),
        priority: treatment.priority,
        fair: (treatment.fair != Default::default()).then(|| (&treatment.fair).into()),
        start_within_ms: treatment.start_within.map(|it| it.0),
        finish_within_ms: treatment.finish_within.map(|it| it.0),
        finish_by_ms: treatment.finish_by.map(|it| it.0),
        isolates_network: treatment.isolates_network,
        bonds: records(&treatment.bonds),
        shares_gpu_with: Some(treatment.shares_gpu_with)
            .filter(|it| *it != Circle::Anybody)
            .map(circle_code),
        shards: treatment.shards,
    };
    record.encode_to_vec()
}

impl TreatmentRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Treatment> {
        Ok(Treatment {
            touches: self.touches.into_iter().map(|it| it.load(sharing)).collect(),
            priority: self.priority,
            fair: self.fair.unwrap_or_default().load(sharing)?,
            start_within: self.start_within_ms.map(Span),
            finish_within: self.finish_within_ms.map(Span),
            finish_by: self.finish_by_ms.map(Time),
            isolates_network: self.isolates_network,
            bonds: self.bonds.into_iter().map(|it| it.load(sharing)).collect::<Fallible<_>>()?,
            shares_gpu_with: self.shares_gpu_with.map_or(Ok(Circle::Anybody), load_circle)?,
            shards: self.shards,
        })
    }
}

impl From<&Bond> for BondRecord {
    fn from(Bond { kind, rule, group }: &Bond) -> Self {
        Self { kind: bond_code(*kind), rule: text(rule), group: group.as_ref().map(text) }
    }
}

impl BondRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Bond> {
        let (rule, group) = (sharing.name(&self.rule), sharing.optional(self.group));
        Ok(Bond { kind: load_bond_kind(self.kind)?, rule, group })
    }
}

impl From<&Touch> for TouchRecord {
    fn from(Touch { rule, effects, bearing }: &Touch) -> Self {
        Self {
            rule: text(rule),
            effects: text(effects),
            has_lapsed: *bearing == Bearing::Lapsed,
            bounds_size: *bearing == Bearing::Bounds,
            failure: if let Bearing::Failed(cause) = bearing { Some(text(cause)) } else { None },
        }
    }
}

impl TouchRecord {
    fn load(self, sharing: &mut Sharing) -> Touch {
        let usual = match (self.has_lapsed, self.bounds_size) {
            (true, _) => Bearing::Lapsed,
            (_, true) => Bearing::Bounds,
            _ => Bearing::Holds,
        };
        let bearing = sharing.optional(self.failure).map_or(usual, Bearing::Failed);
        Touch { rule: sharing.name(&self.rule), effects: sharing.name(&self.effects), bearing }
    }
}

impl From<&Reviewed> for ReviewedRecord {
    fn from(reviewed: &Reviewed) -> Self {
        let (mut treatments, mut positions) = (Vec::new(), std::collections::HashMap::new());
        let mut jobs = Vec::new();
        for Treated { job, treatment, priority } in &reviewed.jobs {
            let treatment = *positions.entry(treatment).or_insert_with(|| {
                treatments.push(encode_treatment(treatment));
                treatments.len() as u32 - 1
            });
            jobs.push(TreatedRecord { job: job.0, treatment, priority: *priority });
        }
        let (due_ms, cursor) = (reviewed.due.map(|it| it.0), reviewed.cursor.map(|it| it.0));
        Self { treatments, jobs, due_ms, cursor }
    }
}

impl ReviewedRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Box<Reviewed>> {
        let treatments = self.treatments.into_iter().map(|encoded| sharing.treatment(encoded));
        let treatments: Vec<Arc<Treatment>> = treatments.collect::<Fallible<_>>()?;
        let treated = |it: TreatedRecord| {
            let treatment = treatments.get(it.treatment as usize).cloned();
            let treatment = super::field::required(treatment, "treatment")?;
            Ok(Treated { job: JobId(it.job), treatment, priority: it.priority })
        };
        Ok(Box::new(Reviewed {
            jobs: self.jobs.into_iter().map(treated).collect::<Fallible<_>>()?,
            due: self.due_ms.map(Time),
            cursor: self.cursor.map(JobId),
        }))
    }
}

impl From<&RuleReview> for RuleReviewRecord {
    fn from(review: &RuleReview) -> Self {
        Self {
            is_of_new_policy: review.is_of_new_policy,
            due_ms: review.due.map(|it| it.0),
            cursor: review.cursor.map(|it| it.0),
            returned: review.returned.iter().map(|it| it.0).collect(),
        }
    }
}

impl RuleReviewRecord {
    pub fn load(self) -> RuleReview {
        RuleReview {
            is_of_new_policy: self.is_of_new_policy,
            due: self.due_ms.map(Time),
            cursor: self.cursor.map(JobId),
            returned: self.returned.into_iter().map(JobId).collect(),
        }
    }
}
