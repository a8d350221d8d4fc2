//! The sample's rules, and what they have made of a job.

use std::sync::Arc;

use duly_core::*;

use crate::sample_values::time;

pub fn policy() -> Arc<Policy> {
    let text = "name='r'\nextends='easy'\nrule=[{name='lift',priority=5}]";
    Arc::new(Policy::parse(text).unwrap())
}

pub fn reviewed() -> Fact {
    let touch = |bearing| Touch { rule: "lift".into(), effects: "priority = 5".into(), bearing };
    let treatment = Arc::new(Treatment {
        touches: [Bearing::Holds, Bearing::Failed("no".into()), Bearing::Lapsed, Bearing::Bounds]
            .map(touch)
            .into(),
        priority: -5,
        start_within: Some(Span::minutes(1)),
        finish_within: Some(Span::minutes(2)),
        finish_by: Some(time(3)),
        isolates_network: true,
        ..Treatment::default()
    });
    let jobs = vec![Treated { job: JobId(103), treatment, priority: 78 }];
    Fact::Reviewed(Box::new(Reviewed { jobs, due: Some(time(6)), cursor: Some(JobId(104)) }))
}
