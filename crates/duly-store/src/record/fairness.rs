//! A job's quotas, urgency and turn, and what rules' jobs have used lately.

use duly_core::{
    Boost, Charge, Counting, FairTerms, Gauge, Limits, NodeTake, Quota, SizeBound, Span, Tab, Time,
    UrgentBudget, Yielding,
};

use super::Sharing;
use super::field::{records, required, text};
use super::preemption::{load_mode, mode_code};
use super::resource::{
    ResourceRecord, UseLimitRecord, extent_code, limit_records, load_extent, load_limits,
    load_resource,
};
use super::usage::{holder_fields, load_holder};
use crate::error::Fallible;

message!(FairTermsRecord {
    1 => quotas: Vec<QuotaRecord> [message, repeated],
    2 => flood_cap: Option<QuotaRecord> [message, optional],
    3 => equal_access: Option<GaugeRecord> [message, optional],
    4 => is_urgent: bool [bool],
    5 => budget: Option<BudgetRecord> [message, optional],
    6 => yielding: Option<YieldingRecord> [message, optional],
    7 => boost: Option<BoostRecord> [message, optional],
    60 => urgent_since_ms: Option<i64> [int64, optional],
    61 => is_shut_out: bool [bool],
    62 => size_bound: Option<SizeBoundRecord> [message, optional],
});

message!(SizeBoundRecord {
    1 => most_nodes: Option<u32> [uint32, optional],
    2 => barred: Vec<NodeTakeRecord> [message, repeated],
});

message!(NodeTakeRecord {
    1 => gpus: u64 [uint64],
    2 => memory_mib: u64 [uint64],
    3 => cpus: u64 [uint64],
});

message!(QuotaRecord {
    1 => rule: String [string],
    2 => limit: Option<UseLimitRecord> [message, optional],
});

message!(GaugeRecord {
    1 => rule: String [string],
    2 => per: u32 [uint32],
    3 => resource: Option<ResourceRecord> [message, optional],
    4 => window_ms: i64 [int64],
});

message!(BudgetRecord {
    1 => gauge: Option<GaugeRecord> [message, optional],
    2 => most_s: u64 [uint64],
    3 => cost_s: u64 [uint64],
});

message!(YieldingRecord {
    1 => mode: u32 [uint32],
    2 => grace_ms: Option<i64> [int64, optional],
    3 => guaranteed_runtime_ms: Option<i64> [int64, optional],
});

message!(BoostRecord {
    1 => within_ms: i64 [int64],
    2 => most_points: u32 [uint32],
    3 => steps: u32 [uint32],
});

message!(
    /// Its holder is given as a meter's is.
    ChargeRecord {
        1 => holder: u32 [uint32],
        2 => name: String [string],
        3 => within: String [string],
        4 => resource: Option<ResourceRecord> [message, optional],
        5 => is_of_budget: bool [bool],
        6 => until_ms: i64 [int64],
        7 => amount_s: u64 [uint64],
    }
);

impl From<&FairTerms> for FairTermsRecord {
    fn from(terms: &FairTerms) -> Self {
        Self {
            quotas: records(&terms.quotas),
            flood_cap: terms.flood_cap.as_ref().map(Into::into),
            equal_access: terms.equal_access.as_ref().map(Into::into),
            is_urgent: terms.is_urgent,
            urgent_since_ms: terms.urgent_since.map(|it| it.0),
            is_shut_out: terms.is_shut_out,
            size_bound: terms.size_bound.as_ref().map(Into::into),
            budget: terms.budget.as_ref().map(|it| BudgetRecord {
                gauge: Some((&it.gauge).into()),
                most_s: it.most_s,
                cost_s: it.cost_s,
            }),
            yielding: terms.yielding.map(|it| YieldingRecord {
                mode: mode_code(it.mode),
                grace_ms: it.grace.map(|span| span.0),
                guaranteed_runtime_ms: it.guaranteed_runtime.map(|span| span.0),
            }),
            boost: terms.boost.map(|it| BoostRecord {
                within_ms: it.within.0,
                most_points: it.most_points,
                steps: it.steps,
            }),
        }
    }
}

impl FairTermsRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<FairTerms> {
        Ok(FairTerms {
            quotas: self.quotas.into_iter().map(|it| it.load(sharing)).collect::<Fallible<_>>()?,
            flood_cap: self.flood_cap.map(|it| it.load(sharing)).transpose()?,
            equal_access: self.equal_access.map(|it| it.load(sharing)).transpose()?,
            is_urgent: self.is_urgent,
            urgent_since: self.urgent_since_ms.map(Time),
            is_shut_out: self.is_shut_out,
            size_bound: self.size_bound.map(SizeBoundRecord::load),
            budget: self.budget.map(|it| it.load(sharing)).transpose()?,
            yielding: self.yielding.map(YieldingRecord::load).transpose()?,
            boost: self.boost.map(|it| Boost {
                within: Span(it.within_ms),
                most_points: it.most_points,
                steps: it.steps,
            }),
        })
    }
}

impl From<&SizeBound> for SizeBoundRecord {
    fn from(bound: &SizeBound) -> Self {
        let take = |&NodeTake { gpus, memory_mib, cpus }| NodeTakeRecord { gpus, memory_mib, cpus };
        Self { most_nodes: bound.most_nodes, barred: bound.barred.iter().map(take).collect() }
    }
}

impl SizeBoundRecord {
    fn load(self) -> SizeBound {
        let take = |NodeTakeRecord { gpus, memory_mib, cpus }| NodeTake { gpus, memory_mib, cpus };
        SizeBound {
            most_nodes: self.most_nodes,
            barred: self.barred.into_iter().map(take).collect(),
        }
    }
}

impl From<&Quota> for QuotaRecord {
    fn from(Quota { counting, measure, limit }: &Quota) -> Self {
        let limits = Limits::from([((counting.per, measure.clone()), *limit)]);
        Self { rule: text(&counting.rule), limit: limit_records(&limits).pop() }
    }
}

impl QuotaRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Quota> {
        let only = load_limits(Vec::from_iter(self.limit), sharing)?.pop_first();
        let ((per, measure), limit) = required(only, "quota's limit")?;
        Ok(Quota { counting: Counting { rule: sharing.name(&self.rule), per }, measure, limit })
    }
}

impl From<&Gauge> for GaugeRecord {
    fn from(Gauge { counting, resource, window }: &Gauge) -> Self {
        Self {
            rule: text(&counting.rule),
            per: extent_code(counting.per),
            resource: Some(resource.into()),
            window_ms: window.0,
        }
    }
}

impl GaugeRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<Gauge> {
        Ok(Gauge {
            counting: Counting { rule: sharing.name(&self.rule), per: load_extent(self.per)? },
            resource: load_resource(self.resource, sharing)?,
            window: Span(self.window_ms),
        })
    }
}

impl BudgetRecord {
    fn load(self, sharing: &mut Sharing) -> Fallible<UrgentBudget> {
        let gauge = required(self.gauge, "budget's gauge")?.load(sharing)?;
        Ok(UrgentBudget { gauge, most_s: self.most_s, cost_s: self.cost_s })
    }
}

impl YieldingRecord {
    fn load(self) -> Fallible<Yielding> {
        Ok(Yielding {
            mode: load_mode(self.mode)?,
            grace: self.grace_ms.map(Span),
            guaranteed_runtime: self.guaranteed_runtime_ms.map(Span),
        })
    }
}

impl From<&Charge> for ChargeRecord {
    fn from(Charge { tab, until, amount_s }: &Charge) -> Self {
        let (holder, name, within) = holder_fields(&tab.holder);
        Self {
            holder,
            name,
            within,
            resource: Some((&tab.resource).into()),
            is_of_budget: tab.is_of_budget,
            until_ms: until.0,
            amount_s: *amount_s,
        }
    }
}

impl ChargeRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Charge> {
        let tab = Tab {
            holder: load_holder(self.holder, &self.name, &self.within, sharing)?,
            resource: load_resource(self.resource, sharing)?,
            is_of_budget: self.is_of_budget,
        };
        Ok(Charge { tab, until: Time(self.until_ms), amount_s: self.amount_s })
    }
}
