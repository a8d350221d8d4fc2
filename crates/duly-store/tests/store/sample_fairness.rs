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
        is_urgent: true,
        budget: Some(budget),
        yielding: Some(Yielding {
            mode: PreemptMode::Checkpoint,
            grace: Some(Span::minutes(2)),
            guaranteed_runtime: Some(Span::minutes(30)),
        }),
        boost: Some(Boost { within: Span::minutes(360), most_points: 1000, steps: 3 }),
    }
}

pub fn charges(until: Time) -> Vec<Charge> {
    let rule = || Name::from("fair");
    let holders = [
        Holder::Rule(rule()),
        Holder::RuleUser { rule: rule(), user: "ada".into() },
        Holder::RuleAccount { rule: rule(), account: "physics".into() },
    ];
    let charge = |holder| {
        let tab = Tab { is_of_budget: holder == Holder::Rule(rule()), holder, resource: gpus() };
        Charge { tab, until, amount_s: 5400 }
    };
    holders.map(charge).into()
}
