//! What the sample of format 1 holds: every kind of fact and every stored code. When the model
//! gains a field, give it here the value that old records decode to, and change nothing else.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use duly_core::*;
use duly_store::blob_id;

use crate::sample_promises::{after_snapshot, learned, promise};
use crate::sample_settings::{closure, cluster, edits, policy, reservation};
use crate::sample_wants::{berth, dataset_use, purse};

pub const SCRIPT: &[u8] = b"#!/bin/sh\necho sample\n";
pub const ENVIRONMENT: &[u8] = b"HOME=/home/ada\0";
pub const OWNER: Uid = Uid(1000);
pub const KEY: SubmissionKey = SubmissionKey(*b"0123456789abcdef");
/// How many of the entries the snapshot covers.
pub const SNAPSHOT_LENGTH: u64 = 6;
pub const PREEMPTED: StopCause =
    StopCause::Preempted { by: JobId(100), mode: PreemptMode::Checkpoint };
pub const ASKED: StopCause = StopCause::Asked { by: Uid(7) };

pub fn time(seconds: i64) -> Time {
    Time(1_800_000_000_123) + Span::seconds(seconds)
}

pub fn plain_spec() -> Arc<JobSpec> {
    Arc::new(JobSpec::new(User { uid: OWNER, gid: 50, name: "ada".into() }, "plain".into()))
}

pub fn full_spec() -> Arc<JobSpec> {
    let path = |bytes: &[u8]| Box::from(Path::new(OsStr::from_bytes(bytes)));
    let program = Program {
        script: blob_id(SCRIPT),
        environment: blob_id(ENVIRONMENT),
        source: Some(path(b"/home/ada/job.sh")),
        arguments: [OsStr::from_bytes(b"\xff").into(), OsStr::new("").into()].into(),
        work_dir: path(b"/home/ada/caf\xe9"),
        stdin: Some(path(b"in")),
        stdout: Some(path(b"out-%j")),
        stderr: Some(path(b"err-%j")),
        append_output: true,
        umask: 0o027,
    };
    Arc::new(JobSpec {
        name: "modèle".into(),
        account: Some("physics".into()),
        qos: Some("high".into()),
        nice: -5,
        begin: Some(time(2)),
        timing: Some(Box::new(Timing {
            expected: Some(Span::minutes(20)),
            deadline: Some(time(90_000)),
        })),
        requeue: Some(true),
        warning: Some(Warning {
            signal: Signal { number: 12, scope: SignalScope::Script },
            lead_s: 90,
        }),
        program: Some(Box::new(program)),
        labels: Labels::from_iter([("comment", "it's a sample")]),
        treatment: Some(Arc::new(Treatment {
            fair: crate::sample_fairness::terms(),
            bonds: [
                (BondKind::Together, Some("user ada")),
                (BondKind::Apart, Some("all")),
                (BondKind::Alone, None),
            ]
            .map(|(kind, group)| Bond { kind, rule: "placed".into(), group: group.map(Into::into) })
            .into(),
            shares_gpu_with: Circle::Account,
            shards: Some(2),
            ..Treatment::default()
        })),
        ..(*plain_spec()).clone()
    })
}

pub fn request(memory: Memory, per: Per) -> Arc<Request> {
    let gpus = GresRequest { name: "gpu".into(), kind: Some("a100".into()), count: 2, per };
    Arc::new(Request {
        tasks: Some(2),
        limit: Some(Limit::Finite(Span::minutes(30))),
        cpus_per_task: 3,
        tasks_per_node: Some(4),
        min_nodes: 1,
        max_nodes: Some(5),
        memory,
        exclusive: memory == Memory::All,
        partitions: vec!["main".into(), "long".into()],
        gres: vec![gpus],
        features: Features(vec![vec!["fast".into(), "big".into()], vec!["big".into()]]),
        required_nodes: vec!["n2".into()],
        excluded_nodes: vec!["n3".into()],
        cpus_per_gpu: Some(2),
        least_limit: Some(Span::minutes(5)),
        threads_per_core: Some(1),
        least_cpus: Some(2),
        licences: vec![("matlab".into(), 3)],
        reservation: (per == Per::Task).then(|| "class".into()),
        switches: Some(Switches { count: 1, max_wait: Some(Span(1_000)) }),
        wants: Some(Box::new(Wants { data: vec!["genome".into()], ..Wants::default() })),
        neighbours: (per == Per::Task).then(|| {
            let (near, apart_from) = (vec![JobId(7)], vec![JobId(8), JobId(9)]);
            Box::new(Neighbours { near, apart_from, is_exempt: false })
        }),
    })
}

pub fn usual_request() -> Arc<Request> {
    request(Memory::PerNode(2_048), Per::Node)
}

fn allocation(gpus: u64) -> Allocation {
    let pools = vec![PoolShare { pool: 0, count: 2 }, PoolShare { pool: 1, count: 10 }];
    let share = Share {
        node: NodeId(1),
        tasks: 2,
        cpus: 6,
        memory_mib: 2_048,
        pools,
        gpus: GpuSet(gpus),
        company: Default::default(),
    };
    Allocation {
        partition: PartitionId(1),
        shares: [share].into(),
        licences: vec![PoolShare { pool: 1, count: 3 }],
    }
}

pub fn slot() -> Slot {
    Slot { start: time(2_000), allocation: allocation(0) }
}

pub fn dependency(join: Join) -> Option<Box<Dependency>> {
    let by_task = Verdict::ByTask { met: Box::new([1].into()), failed: Box::new([3].into()) };
    let terms = [
        (Condition::Begun(Span::minutes(1)), Target::Job(JobId(90)), Verdict::Met(time(-9))),
        (Condition::Ended, Target::Task(JobId(101), 5), Verdict::Open),
        (Condition::Succeeded, Target::Array(JobId(91)), Verdict::Met(time(-8))),
        (Condition::Failed, Target::Job(JobId(92)), Verdict::Failed),
        (Condition::SameIndexSucceeded, Target::Array(JobId(93)), by_task),
    ];
    let terms = terms.map(|(condition, target, verdict)| Term { condition, target, verdict });
    let (singleton, cancel_if_failed) = (join == Join::All, join == Join::Any);
    Some(Box::new(Dependency { join, terms: terms.into(), singleton, cancel_if_failed }))
}

pub fn ending(outcome: Outcome) -> Ending {
    Ending {
        at: time(4),
        outcome,
        exit: Exit { code: 3, signal: 15 },
        usage: Some(Usage { user_cpu: Span(1_500), system_cpu: Span(250), max_rss_kib: 9_000 }),
        spread: (outcome == Outcome::Completed).then(|| Box::new(spread())),
        note: Some("a note".into()),
        container_digest: (outcome == Outcome::Failed).then(|| "sha256:0af3".into()),
    }
}

/// Of two tasks, of which one has no GPU.
fn spread() -> duly_core::TaskSpread {
    let task = |figures, rank| {
        let usage = Usage { max_rss_kib: 800, ..Usage::default() };
        duly_core::TaskSpread::of_one(usage, Some(&duly_core::Extras::of(figures)), rank, rank)
    };
    let without_gpu = [Some(10), Some(20), Some(30), Some(40), None, None];
    task([1, 2, 3, 4, 5, 6].map(Some), 0).join(&task(without_gpu, 1))
}

pub fn step(number: u32, ending: Option<Ending>) -> Step {
    let share =
        StepShare { node: "n2".into(), tasks: 1, cpus: 3, memory_mib: 1_024, gpus: GpuSet(0b0100) };
    Step {
        labels: Labels::from_iter([("layout", "Block")]),
        number,
        name: "solve".into(),
        started: time(3),
        shares: vec![share],
        key: 77,
        overlaps: number > 0,
        ending,
    }
}

pub fn stop(cause: StopCause) -> Stop {
    Stop { cause, at: time(3), grace: Span(7_000), requeue: true }
}

fn suspension(by: Option<JobId>, since: Time) -> Suspension {
    Suspension { since, by, is_held: by.is_none(), frees_gpus: by.is_some() }
}

fn submitted(id: u64) -> Submitted {
    Submitted {
        omitted: duly_core::Omitted {
            limit: id == 100,
            memory: id <= 101,
            partition: id == 101,
            qos: id == 102,
            account: id >= 102,
        },
        job: JobId(id),
        key: None,
        spec: plain_spec(),
        request: usual_request(),
        held: false,
        priority: 40,
        array: None,
        dependency: None,
    }
}

fn started(id: u64, gpus: u64, reason: StartReason) -> Fact {
    let (job, allocation) = (JobId(id), allocation(gpus));
    Fact::Started(Started { job, attempt: 1, allocation, release_by: time(1_827), reason })
}

pub fn entries() -> Vec<Entry> {
    let input = |seconds, facts| Entry { at: time(seconds), source: Source::Input, facts };
    let pass = |seconds, facts| Entry {
        source: Source::Pass { policy_version: 3 },
        ..input(seconds, facts)
    };
    let signal = |scope| Fact::Signalled {
        job: JobId(100),
        signal: Signal { number: 10, scope },
        by: OWNER,
    };
    let array = Some(Box::new(ArraySpec { indexes: [1, 3, 5].into(), throttle: Some(2) }));
    let set_up = vec![
        Fact::Configured(cluster(PreemptBy::Tier)),
        Fact::Configured(cluster(PreemptBy::Qos)),
        Fact::PolicyActivated(policy(Order::ShortestLimit, false)),
        Fact::PolicyActivated(policy(Order::Submission, true)),
        Fact::PolicyActivated(policy(Order::Multifactor, true)),
        Fact::NodeReady(NodeId(1)),
        Fact::NodeReady(NodeId(2)),
        Fact::NodeLost(NodeId(2)),
        Fact::NodeClosed {
            node: NodeId(1),
            closure: Closure {
                ailment: Some(Ailment::Check),
                ..closure(ClosureKind::Drained, "fan", Uid(7))
            },
        },
        Fact::NodeOpened { node: NodeId(1), by: Uid(7) },
        Fact::NodePressure { node: NodeId(1), is_pressed: true },
        Fact::NodeClosed { node: NodeId(2), closure: closure(ClosureKind::Down, "disk", Uid(7)) },
        Fact::RegistryEdited { edits: edits(), by: Uid(7) },
        Fact::Reserved { reservation: reservation("class", false), by: Uid(7) },
        Fact::Reserved { reservation: reservation("repair", true), by: Uid(7) },
        Fact::Unreserved { name: "repair".into(), by: Some(Uid(7)) },
    ];
    let submissions = [
        Submitted { key: Some(KEY), spec: full_spec(), ..submitted(100) },
        Submitted { array, ..submitted(101) },
        Submitted { held: true, dependency: dependency(Join::All), ..submitted(102) },
        Submitted { spec: full_spec(), ..submitted(103) },
    ];
    let split = |job, task| Fact::TasksSplit { from: JobId(101), tasks: [task].into(), job };
    let first_pass = vec![
        Fact::BecameEligible { job: JobId(100) },
        Fact::BecameEligible { job: JobId(103) },
        started(100, 0b0101, StartReason::InTurn),
        split(JobId(104), 1),
        started(104, 0b1010, StartReason::Backfill),
        Fact::Suspended { job: JobId(104), suspension: suspension(Some(JobId(103)), time(2)) },
        started(103, 0b1010, StartReason::Moved),
    ];
    let commands = vec![
        Fact::StepStarted { job: JobId(100), step: Box::new(step(0, None)) },
        Fact::StepStarted { job: JobId(100), step: Box::new(step(1, None)) },
        signal(SignalScope::Steps),
        signal(SignalScope::Script),
        signal(SignalScope::All),
        signal(SignalScope::Step(1)),
        Fact::Suspended { job: JobId(100), suspension: suspension(None, time(3)) },
        Fact::StopRequested { job: JobId(103), stop: stop(PREEMPTED), release_by: time(33) },
        Fact::Released { job: JobId(102), by: OWNER },
        Fact::Held { job: JobId(102), hold: Hold::User, by: OWNER },
        Fact::Held { job: JobId(102), hold: Hold::Operator, by: Uid(7) },
        Fact::Promised { job: JobId(102), promise: promise(PromiseKind::External, Basis::Asked) },
        Fact::PromiseRisk { job: JobId(102), is_at_risk: true },
    ];
    let ends = vec![
        Fact::Resumed { job: JobId(100), release_by: time(1_828) },
        Fact::StepEnded { job: JobId(100), number: 1, ending: ending(Outcome::Failed) },
        Fact::Suspended { job: JobId(100), suspension: suspension(None, time(4)) },
        Fact::StopRequested { job: JobId(100), stop: stop(ASKED), release_by: time(34) },
        Fact::CancelRequested { job: JobId(100), by: OWNER },
        Fact::Requeued { job: JobId(103), ending: ending(Outcome::Requeued(PREEMPTED)) },
        split(JobId(105), 3),
        Fact::Ended { job: JobId(105), ending: ending(Outcome::Cancelled { by: OWNER }) },
        Fact::Resumed { job: JobId(104), release_by: time(1_829) },
        Fact::Ended { job: JobId(104), ending: ending(Outcome::Completed) },
    ];
    let last_pass = vec![
        Fact::Reranked {
            begins_sweep: true,
            priorities: vec![(JobId(101), 77)],
            next: Some(JobId(102)),
        },
        Fact::SwitchWaitEnded { job: JobId(103) },
        Fact::SlotHeld { job: JobId(101), slot: slot() },
    ];
    vec![
        input(0, set_up),
        input(1, submissions.map(Fact::Submitted).into()),
        pass(2, first_pass),
        input(3, commands),
        input(4, ends),
        pass(5, last_pass),
        pass(6, after_snapshot()),
    ]
}

/// Jobs 100 and 103 ran for three seconds between them, at twice the cost.
fn meters() -> Vec<(Holder, Meter)> {
    let gres = |name: &str, kind: Option<&str>| Resource::Gres(name.into(), kind.map(Into::into));
    let held = [
        (Resource::Cpu, 6),
        (Resource::Memory, 2_048),
        (Resource::Node, 1),
        (Resource::Billing, 6),
        (gres("gpu", None), 2),
        (gres("gpu", Some("a100")), 2),
        (gres("scratch", None), 10),
        (Resource::Licence("matlab".into()), 3),
    ];
    let spent = held.map(|(resource, amount)| (resource, amount * 6_000)).into();
    let meter = Meter { as_of: time(4), spent };
    let member = |account: &str| Holder::Member { account: account.into(), user: "ada".into() };
    vec![
        (Holder::Account("physics".into()), meter.clone()),
        (Holder::Account("root".into()), meter.clone()),
        (member("physics"), meter.clone()),
        (member("root"), Meter { spent: Amounts::new(), ..meter }),
        (Holder::Qos("high".into()), meter.clone()),
        (Holder::QosUser { qos: "high".into(), user: "ada".into() }, meter.clone()),
        (Holder::QosAccount { qos: "high".into(), account: "physics".into() }, meter),
    ]
}

pub type Image = (Header, Vec<Array>, Vec<(Job, Option<Slot>)>);

/// What the snapshot holds.
pub fn image() -> Image {
    let header = Header {
        now: time(5),
        next_job: JobId(106),
        cluster: cluster(PreemptBy::Qos),
        ready_nodes: vec![false, true, false],
        away_nodes: vec![(NodeId(2), time(60))],
        pressed_nodes: vec![NodeId(1)],
        policy: policy(Order::Multifactor, true),
        policy_version: 3,
        steering: crate::sample_steering::steering(duly_core::Stage::Partitions),
        anomalies: vec![crate::sample_anomaly::anomaly(None)],
        plan_is_loose: true,
        closures: vec![(NodeId(2), closure(ClosureKind::Down, "disk", Uid(7)))],
        registry: Arc::new(Registry::default().edited(&edits())),
        reservations: vec![reservation("class", false)],
        meters: meters(),
        charges: crate::sample_fairness::charges(time(4)),
        ranking: Ranking {
            swept: Some(time(5)),
            cursor: Some((JobId(102), time(5))),
            fair_shares: Arc::new([(("physics".into(), "ada".into()), WHOLE_WEIGHT)].into()),
        },
        learned: learned(),
        review: RuleReview { returned: vec![JobId(103)], ..RuleReview::default() },
        awaited_reservations: vec!["class".into()],
        berths: vec![(JobId(100), berth())],
        moves: vec![MoveCharge { at: time(3), lost_cpu_s: 600 }],
        purse: purse(),
    };
    let progress = Progress {
        all: [1, 3, 5].into(),
        begun: [1, 3].into(),
        last_begun: time(4),
        succeeded: [1].into(),
        failed: [3].into(),
    };
    let job = |id| Job {
        id: JobId(id),
        spec: plain_spec(),
        request: usual_request(),
        submitted: time(1),
        eligible: None,
        hold: None,
        priority: 40,
        restarts: 0,
        tasks: None,
        promise: None,
        dependency: None,
        run: None,
    };
    let run = Some(Box::new(Run {
        awaits_launch: false,
        policy_version: 3,
        datasets: vec![dataset_use()],
        attempt: 1,
        started: time(2),
        release_by: time(27),
        allocation: allocation(0b0101),
        cancelled_by: Some(OWNER),
        stop: Some(stop(ASKED)),
        suspension: Some(suspension(None, time(4))),
        suspended_for: Span(1_000),
        steps: vec![step(0, None), step(1, Some(ending(Outcome::Failed)))].into(),
    }));
    let tasks = Some(Box::new(Tasks { array: JobId(101), indexes: [5].into() }));
    let anywhere = Arc::new(Request { switches: None, ..(*usual_request()).clone() });
    let at_risk = Promise { is_at_risk: true, ..*promise(PromiseKind::External, Basis::Asked) };
    let jobs = vec![
        (Job { spec: full_spec(), eligible: Some(time(2)), run, ..job(100) }, None),
        (Job { eligible: Some(time(1)), priority: 77, tasks, ..job(101) }, Some(slot())),
        (
            Job {
                promise: Some(Box::new(at_risk)),
                hold: Some(Hold::Operator),
                dependency: dependency(Join::All),
                ..job(102)
            },
            None,
        ),
        (
            Job {
                spec: full_spec(),
                request: anywhere,
                eligible: Some(time(2)),
                restarts: 1,
                ..job(103)
            },
            None,
        ),
    ];
    (header, vec![Array { id: JobId(101), throttle: Some(2), progress }], jobs)
}
