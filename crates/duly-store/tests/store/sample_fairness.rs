//! The sample's quotas, urgency and turns.

use duly_core::*;

fn counting(per: Extent) -> Counting {
    Counting { rule: "fair".into(), per }
}

fn gpus() -> Resource {
    Resource::Gres(GPU.into(), None)
}

pub fn terms() -> FairTerms {
    let quota = |per, measure, limit| Quota { counting: counting(per), measure, limit };
    let gauge = |per, resource| Gauge { counting: counting(per), resource, window: Span::days(1) };
    let budget =
        UrgentBudget { gauge: gauge(Extent::Group, Resource::Cpu), most_s: 7200, cost_s: 600 };
    FairTerms {
        quotas: vec![
            quota(Extent::EachUser, Measure::Amount(gpus()), 8),
            quota(Extent::EachAccount, Measure::SubmittedJobs, 500),
        ],
        flood_cap: Some(quota(Extent::Group, Measure::RunningJobs, 20)),
        equal_access: Some(gauge(Extent::EachUser, gpus())),
        is_shut_out: true,
        size_bound: Some(SizeBound {
            most_nodes: Some(64),
            barred: vec![NodeTake { gpus: 8, memory_mib: 1 << 20, cpus: 256 }],
        }),
        is_urgent: true,
        urgent_since: Some(Time(1_000)),
        budget: Some(budget),
        yielding: Some(Yielding {
            mode: PreemptMode::Checkpoint,
            grace: Some(Span::minutes(2)),
            guaranteed_runtime: Some(Span::minutes(30)),
        }),
        boost: Some(Boost { within: Span::minutes(360), most_points: 1000, steps: 3 }),
    }
}

/// What job 103 used, in the two seconds before it `ended`.
pub fn charges(ended: Time) -> Vec<Charge> {
    let hour = Span::minutes(60).0;
    let until = Time((ended.0 / hour + 25) * hour);
    let charge = |holder, resource, is_of_budget, amount_s| Charge {
        tab: Tab { holder, resource, is_of_budget },
        until,
        amount_s,
    };
    vec![
        charge(Holder::Rule("fair".into()), Resource::Cpu, true, 12),
        charge(Holder::RuleUser { rule: "fair".into(), user: "ada".into() }, gpus(), false, 4),
    ]
}
