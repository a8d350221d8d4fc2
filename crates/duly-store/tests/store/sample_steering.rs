//! The sample's rollout.

use std::sync::Arc;

use duly_core::{
    Canary, Fact, Guards, Length, Order, PolicyEvent, Rollout, Span, Stage, Steered, Steering,
    Time, Tolerance, Uid,
};

use crate::sample_settings::policy;

pub fn canary() -> Canary {
    Canary {
        partitions: ["debug".into(), "gpu".into()].into(),
        baseline: policy(Order::Multifactor, true),
        candidate: policy(Order::ShortestLimit, true),
    }
}

pub fn steering(stage: Stage) -> Arc<Steering> {
    let guards = Guards {
        stage_length: Length(Span(1)),
        min_jobs: 2,
        tail_wait: Tolerance(Some(3)),
        utilisation: Tolerance(Some(4)),
        fairness: Tolerance(Some(5)),
        refusals: Tolerance(Some(9)),
        stranded: Tolerance(Some(10)),
        missed_promises: 6,
        wait_slack: Length(Span(7)),
    };
    let rollout = Rollout { canary: canary(), baseline_version: 2, guards, stage, since: Time(8) };
    Arc::new(Steering { configured: Some("name = 'first'".into()), rollout: Some(rollout) })
}

pub fn steered() -> Fact {
    Fact::Steered(Box::new(Steered {
        event: PolicyEvent::Everywhere,
        restores: Some(1),
        by: Some(Uid(7)),
        author: Some("ada".into()),
        reason: "shorter waits".into(),
        steering: steering(Stage::Everywhere),
    }))
}
