//! The fairness audit flags a group that a rule keeps behind, and none that brings its wait on itself.

use std::fmt::Write;

use duly_core::{
    Caller, Cluster, Margins, Node, NodeId, Partition, Policy, Private, State, Time, Uid,
};
use duly_lab::fairness::{FairnessVerdict, GroupRow, Grouping, ShiftOf};
use duly_lab::{Drift, Fairness, FairnessQuery, Memory, Replay, Stamp, Trace, TraceJob, replay};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::played;

const ROOT: Caller = Caller::owner(Uid(0));
const BIAS: &str = "[[rule]]\nname = 'bias'\nmatch = { user = 'user102' }\npriority = -1000\n";
const QUOTA: &str = "[[rule]]\nname = 'cap'\nquota = { per = 'user', running_jobs = 3 }\n";

/// Groups 1 to 3 are alike. Group 4's jobs are big, and group 5's come twenty at a time.
fn workload() -> Trace {
    let (mut random, mut jobs, mut submit_s) = (ChaCha8Rng::seed_from_u64(1), Vec::new(), 0);
    for turn in 0..900 {
        submit_s += random.random_range(1..1600);
        let (group, width, count) = match turn % 90 {
            0 => (5, 4, 20),
            turn if turn % 15 == 7 => (4, 16, 1),
            _ => (random.random_range(1..=3), 4, 1),
        };
        for _ in 0..count {
            let (number, run_s, user) =
                (jobs.len() as i64, random.random_range(600..3000), 100 + group);
            jobs.push(TraceJob { number, submit_s, run_s, limit_s: 3600, width, user, group });
        }
    }
    Trace { processors: Some(16), epoch: Time(0), jobs, dropped: 0 }
}

fn run(policy: &str, rule: &str, private: &[Private]) -> (Memory, State) {
    let partition =
        Partition { is_default: true, ..Partition::new("main".into(), vec![NodeId(0)]) };
    let mut cluster =
        Cluster::new("test".into(), vec![Node::new("n".into(), 16, 0)], vec![partition]);
    cluster.settings.margins = Margins::NONE;
    cluster.settings.private_data.extend(private);
    let text = format!("{}\n{rule}", Policy::shipped(policy).unwrap().text);
    let mut memory = Memory::default();
    let schedule = replay(Replay {
        trace: &workload(),
        cluster,
        policy: Policy::parse(&text).unwrap(),
        accounts: Vec::new(),
        forecasts: false,
        recorder: Some(&mut memory),
        progress: &|_| {},
    });
    let state = schedule.unwrap().state;
    (memory, state)
}

fn audit((memory, state): &(Memory, State), caller: &Caller, query: FairnessQuery) -> Fairness {
    Fairness::of(&memory.chronicle(state.clone()), caller, &query).unwrap()
}

fn group<'a>(audit: &'a Fairness, name: &str) -> &'a GroupRow {
    audit.period.groups.iter().find(|it| it.waits.name == name).unwrap()
}

#[test]
fn a_planted_bias_is_flagged_and_nothing_else_is() {
    for policy in ["default", "easy"] {
        let record = run(policy, BIAS, &[]);
        let biased = audit(&record, &ROOT, FairnessQuery::default());
        assert_eq!(biased.by, Grouping::Group);
        assert_eq!(biased.period.flagged, ["group 2"], "{policy}: {:#?}", biased.period.groups);
        let drift = Drift::take(&record.0.chronicle(record.1.clone())).unwrap();
        assert_eq!(drift.newly_flagged, ["group 2"]);
    }
}

#[test]
fn big_jobs_and_floods_wait_longer_and_are_not_flagged() {
    for (policy, rule) in [("default", ""), ("easy", ""), ("easy", QUOTA)] {
        let even = audit(&run(policy, rule, &[]), &ROOT, FairnessQuery::default());
        assert!(even.period.flagged.is_empty(), "{policy} {rule}: {:#?}", even.period.groups);
        let [usual, big, flood] = ["group 2", "group 4", "group 5"].map(|it| group(&even, it));
        assert_eq!(usual.like_jobs.verdict, FairnessVerdict::NotFlagged);
        for other in [big, flood] {
            assert!(
                other.waits.mean_wait_s > usual.waits.mean_wait_s,
                "{policy} {rule}: {other:?}"
            );
        }
    }
}

#[test]
fn with_private_jobs_a_user_sees_only_their_own_row() {
    let record = run("easy", BIAS, &[Private::Jobs]);
    let by_user = FairnessQuery { by: Some(Grouping::User), ..FairnessQuery::default() };
    let user = &Caller::named(Uid(101), "user101".into(), record.1.registry());
    let seen = audit(&record, user, by_user.clone());
    assert!(seen.is_partial && seen.period.all.is_none() && seen.period.sizes.is_empty());
    assert_eq!(Vec::from_iter(seen.period.groups.iter().map(|it| &*it.waits.name)), ["user101"]);
    assert!(!serde_json::to_string(&seen).unwrap().contains("user102"));
    assert_eq!(audit(&record, user, FairnessQuery::default()), seen);
    let by_group = FairnessQuery { by: Some(Grouping::Group), ..FairnessQuery::default() };
    assert!(audit(&record, user, by_group).period.groups.is_empty());
    assert_eq!(audit(&record, &ROOT, by_user).period.flagged, ["user102"]);
}

#[test]
fn waits_shares_and_periods_come_out_as_worked_by_hand() {
    let mut day = "08:00 sacctmgr add account big fairshare=3\n08:00 sacctmgr add account small\n\
                   08:00 sacctmgr add qos rush priority=10\n"
        .to_owned();
    // The small account waits for an hour in the morning, and for half of one in the afternoon.
    for (hour, late) in [(9, "00"), (13, "30")] {
        writeln!(day, "{hour:02}:00 user=ann sbatch -A big -n4 -t 60").unwrap();
        writeln!(day, "{hour:02}:{late} user=bob sbatch -A small -n1 -t 20").unwrap();
    }
    day += "15:00 user=ann sbatch -A big --qos=rush -n4 -t 30\n";
    let record =
        played("NodeName=n1 CPUs=4\nPartitionName=main Nodes=ALL Default=YES\n", "fcfs", &day);
    let minutes = |seconds: Option<f64>| (seconds.unwrap() / 60.0).round();

    let whole = audit(&record, &ROOT, FairnessQuery::default());
    let [big, small] = ["big", "small"].map(|it| group(&whole, it));
    assert_eq!((whole.by, big.share_due, small.share_due), (Grouping::Account, 0.75, 0.25));
    assert!((small.share_received - 40.0 / 640.0).abs() < 1e-3, "{small:?}");
    assert_eq!((minutes(big.waits.mean_wait_s), minutes(small.waits.mean_wait_s)), (0.0, 45.0));
    assert_eq!(small.like_jobs.verdict, FairnessVerdict::Untested);
    let sizes: Vec<_> = whole.period.sizes.iter().map(|it| (&*it.name, it.started)).collect();
    assert_eq!(sizes, [("1 CPU", 2), ("2-4 CPUs", 3)]);
    let counts = [&whole.period.small_groups, &whole.period.urgent]
        .map(|pair| pair.as_ref().unwrap().each_ref().map(|it| it.started));
    assert_eq!(counts, [[2, 3], [1, 4]]);

    let noon: Stamp = serde_json::from_value("2030-01-01T12:00:00Z".into()).unwrap();
    let split = audit(&record, &ROOT, FairnessQuery { split: Some(noon), ..Default::default() });
    let shift =
        split.shifts.iter().find(|it| it.of == ShiftOf::Group && it.name == "small").unwrap();
    let waits = [shift.mean_wait_before_s, shift.mean_wait_s].map(|it| minutes(Some(it)));
    assert_eq!((waits, shift.is_clear), ([60.0, 30.0], false));
}
