//! The promises and forecasts in the sample of format 1.

use std::sync::Arc;

use duly_core::*;

use crate::sample_settings::policy;
use crate::sample_values::{OWNER, dependency, ending, plain_spec, time, usual_request};
use crate::sample_wants;

pub fn promise(kind: PromiseKind, basis: Basis) -> Box<Promise> {
    let contract = (kind == PromiseKind::External).then(|| "C-17".into());
    let (by, made, made_by) = (time(600), time(3), Uid(7));
    Box::new(Promise { by, kind, basis, made, made_by, contract, is_at_risk: false })
}

fn forecast(cause: ForecastCause) -> Forecast {
    Forecast { at: time(5), p50: time(70), p90: time(900), raw_wait: Span::seconds(80), cause }
}

/// The facts of the last entry.
pub fn after_snapshot() -> Vec<Fact> {
    use ForecastCause::*;
    let causes = [First, EarlyEnds, LongRuns, Arrivals, ClusterChanged, JobChanged];
    let promised = |basis| Fact::Promised {
        job: JobId(104),
        promise: promise(PromiseKind::Guaranteed, basis),
    };
    let audited = |subject| {
        let (planner, report) = ("0.1.0".into(), r#"{"causes":["fault"]}"#.into());
        Fact::Audited(Box::new(Finding { subject, by: time(1), planner, report }))
    };
    let [sliced, moved, gauged] = sample_wants::facts();
    vec![
        Fact::SlotDropped { job: JobId(101) },
        Fact::PlanCompressed,
        Fact::Launched { job: JobId(100) },
        Fact::Acted(Box::new(duly_core::Act {
            by: Uid(7),
            host: Some("login1".into()),
            action: "Drain Nodes".into(),
            subject: "n1".into(),
            info: "a fan".into(),
        })),
        Fact::Foretold(vec![duly_core::Foretelling {
            job: JobId(103),
            at: time(2),
            start: Some(time(9)),
            nodes: "n[1-2]".into(),
            reason: "Resources".into(),
        }]),
        Fact::Forecasted(causes.map(|cause| (JobId(103), forecast(cause))).into()),
        promised(Basis::Deadline),
        promised(Basis::Standing),
        promised(Basis::Policy),
        Fact::Forced { by: Uid(7), broken: vec![JobId(102)] },
        Fact::LimitChanged { job: JobId(103), limit: Limit::Finite(Span::minutes(9)), by: OWNER },
        Fact::PromiseVoided { job: JobId(102) },
        Fact::LimitCut { job: JobId(103), limit: Span::minutes(8) },
        Fact::Amended(Box::new(Amended {
            job: JobId(103),
            spec: Arc::new(JobSpec { priority: 77.try_into().ok(), ..(*plain_spec()).clone() }),
            request: sample_wants::checkpointable(),
            priority: 77,
            dependency: dependency(Join::All),
            by: Uid(7),
        })),
        sliced,
        moved,
        gauged,
        Fact::Throttled { array: JobId(101), throttle: Some(9), by: OWNER },
        Fact::Ended { job: JobId(102), ending: ending(Outcome::Deadline) },
        Fact::Revived(Box::new(Revived {
            job: JobId(102),
            spec: plain_spec(),
            request: usual_request(),
            submitted: time(2),
            priority: 5,
            restarts: 1,
            hold: Some(Hold::Operator),
            tasks: Some(Tasks { array: JobId(102), indexes: [4].into() }),
            array: Some(Array {
                id: JobId(102),
                throttle: Some(2),
                progress: Progress {
                    all: [3, 4].into(),
                    begun: [3, 4].into(),
                    last_begun: time(3),
                    succeeded: [3].into(),
                    failed: [4].into(),
                },
            }),
            dependency: dependency(Join::Any),
            by: Uid(7),
        })),
        Fact::ReservationReady { name: "class".into() },
        audited(Subject::Job(JobId(104))),
        audited(Subject::Reservation("class".into())),
        Fact::PolicyActivated(policy(Order::Predicted, true)),
        Fact::PolicyActivated(Arc::new(crate::sample_steering::canary().into_policy())),
        crate::sample_steering::steered(),
        Fact::Noticed(crate::sample_anomaly::anomaly(Some(time(1)))),
        Fact::PolicyActivated(sample_wants::priced_policy()),
        Fact::PolicyActivated(crate::sample_rules::policy()),
        crate::sample_rules::reviewed(),
        Fact::NextId(JobId(200)),
    ]
}

/// It does not follow from the entries, so that the way of learning is free to change.
pub fn learned() -> Learned {
    let mut learned = Learned { cluster_changed: time(0), ..Learned::default() };
    (learned.likes, learned.usual) = (sample_wants::likes(), sample_wants::usual());
    let job = PastJob { traits: Traits { limit_s: 1_800, hint_s: 60, size: 5, name: 6 }, run_s: 2 };
    let habits = Habits { last_end: time(4), jobs: [job].into() };
    learned.run_times.users.insert(OWNER, Arc::new(habits));
    (learned.run_times.with_limit[1], learned.run_times.without_limit[2]) = (3, 4);
    for (job, is_outdated) in [(JobId(101), false), (JobId(102), true)] {
        learned.board.post(job, Posted { forecast: forecast(ForecastCause::First), is_outdated });
    }
    (learned.calibration.likely, learned.calibration.safe) = (-5, 6);
    learned
        .calibration
        .bets
        .insert(JobId(101), Bet { p50: time(70), p90: time(900), likely: 1, safe: -2 });
    learned
}
