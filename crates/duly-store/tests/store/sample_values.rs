//! What the sample of format 1 holds: every kind of fact and every stored code. When the model
//! gains a field, give it here the value that old records decode to, and change nothing else.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use duly_core::*;
use duly_store::blob_id;

pub const SCRIPT: &[u8] = b"#!/bin/sh\necho sample\n";
pub const ENVIRONMENT: &[u8] = b"HOME=/home/ada\0";
pub const OWNER: Uid = Uid(1000);
pub const KEY: SubmissionKey = SubmissionKey(*b"0123456789abcdef");
/// How many of the entries the snapshot covers.
pub const SNAPSHOT_LENGTH: u64 = 6;

fn time(seconds: i64) -> Time {
    Time(1_800_000_000_123) + Span::seconds(seconds)
}

fn pool(name: &str, kind: Option<&str>, count: u64) -> Pool {
    Pool { name: name.into(), kind: kind.map(Into::into), count }
}

fn cluster() -> Arc<Cluster> {
    let node = |name: &str| Node {
        name: name.into(),
        cpus: 16,
        memory_mib: 65_536,
        pools: vec![pool("gpu", Some("a100"), 4), pool("scratch", None, 900)],
        features: vec!["fast".into(), "big".into()],
    };
    let partition = |name: &str, is_default, max_time, default_time| Partition {
        name: name.into(),
        nodes: vec![NodeId(0), NodeId(1), NodeId(2)],
        is_default,
        max_time,
        default_time,
    };
    Arc::new(Cluster {
        name: "sample".into(),
        nodes: vec![node("n1"), node("n2"), node("n3")],
        partitions: vec![
            partition("long", false, Limit::Unlimited, None),
            partition(
                "main",
                true,
                Limit::Finite(Span::days(2)),
                Some(Limit::Finite(Span(60_000))),
            ),
        ],
        settings: Settings {
            first_job_id: JobId(100),
            max_array_size: 1001,
            default_memory_per_cpu_mib: Some(512),
            refuse_oversized: true,
            margins: Margins { launch: Span(1_000), grace: Span(20_000), cleanup: Span(3_000) },
        },
    })
}

fn policy(order: Order, persist: bool) -> Arc<Policy> {
    let text = "no parser reads this".into();
    Arc::new(Policy { name: "site".into(), order, slots: 7, persist, backfill: true, text })
}

fn plain_spec() -> Arc<JobSpec> {
    Arc::new(JobSpec {
        owner: User { uid: OWNER, gid: 50, name: "ada".into() },
        name: "plain".into(),
        account: None,
        qos: None,
        nice: 0,
        begin: None,
        program: None,
        labels: Labels::default(),
    })
}

fn full_spec() -> Arc<JobSpec> {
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
        program: Some(Box::new(program)),
        labels: Labels::from_iter([("comment", "it's a sample")]),
        ..(*plain_spec()).clone()
    })
}

fn request(memory: Memory, per: Per) -> Arc<Request> {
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
    })
}

fn usual_request() -> Arc<Request> {
    request(Memory::PerNode(2_048), Per::Node)
}

fn allocation(gpus: u64) -> Allocation {
    let pools = vec![PoolShare { pool: 0, count: 2 }, PoolShare { pool: 1, count: 10 }];
    let share =
        Share { node: NodeId(1), tasks: 2, cpus: 6, memory_mib: 2_048, pools, gpus: GpuSet(gpus) };
    Allocation { partition: PartitionId(1), shares: [share].into() }
}

fn slot() -> Slot {
    Slot { start: time(2_000), allocation: allocation(0) }
}

fn dependency(join: Join) -> Option<Box<Dependency>> {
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

fn ending(outcome: Outcome) -> Ending {
    Ending {
        at: time(4),
        outcome,
        exit: Exit { code: 3, signal: 15 },
        usage: Some(Usage { user_cpu: Span(1_500), system_cpu: Span(250), max_rss_kib: 9_000 }),
        note: Some("a note".into()),
    }
}

fn submitted(id: u64) -> Submitted {
    Submitted {
        job: JobId(id),
        key: None,
        spec: plain_spec(),
        request: usual_request(),
        held: false,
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
        source: Source::Pass { policy_version: 2 },
        ..input(seconds, facts)
    };
    let signal = |scope| Fact::Signalled {
        job: JobId(100),
        signal: Signal { number: 10, scope },
        by: OWNER,
    };
    let array = Some(Box::new(ArraySpec { indexes: [1, 3, 5].into(), throttle: Some(2) }));
    let set_up = vec![
        Fact::Configured(cluster()),
        Fact::PolicyActivated(policy(Order::ShortestLimit, false)),
        Fact::PolicyActivated(policy(Order::Submission, true)),
        Fact::NodeReady(NodeId(1)),
        Fact::NodeReady(NodeId(2)),
        Fact::NodeLost(NodeId(2)),
    ];
    let submissions = [
        Submitted { key: Some(KEY), spec: full_spec(), ..submitted(100) },
        Submitted { array, ..submitted(101) },
        Submitted { held: true, dependency: dependency(Join::All), ..submitted(102) },
    ];
    let split = |job, task| Fact::TasksSplit { from: JobId(101), tasks: [task].into(), job };
    let first_pass = vec![
        Fact::BecameEligible { job: JobId(100) },
        started(100, 0b0101, StartReason::InTurn),
        split(JobId(103), 1),
        started(103, 0b1010, StartReason::Backfill),
    ];
    let commands = vec![
        signal(SignalScope::Steps),
        signal(SignalScope::Script),
        signal(SignalScope::All),
        Fact::CancelRequested { job: JobId(100), by: OWNER },
        Fact::Released { job: JobId(102), by: OWNER },
        Fact::Held { job: JobId(102), hold: Hold::User, by: OWNER },
        Fact::Held { job: JobId(102), hold: Hold::Operator, by: Uid(7) },
    ];
    let ends = vec![
        split(JobId(104), 3),
        Fact::Ended { job: JobId(104), ending: ending(Outcome::Cancelled { by: OWNER }) },
        Fact::Ended { job: JobId(103), ending: ending(Outcome::Completed) },
    ];
    vec![
        input(0, set_up),
        input(1, submissions.map(Fact::Submitted).into()),
        pass(2, first_pass),
        input(3, commands),
        input(4, ends),
        pass(5, vec![Fact::SlotHeld { job: JobId(101), slot: slot() }]),
        pass(6, vec![Fact::SlotDropped { job: JobId(101) }, Fact::PlanCompressed]),
    ]
}

type Image = (Header, Vec<Array>, Vec<(Job, Option<Slot>)>);

/// What the snapshot holds.
pub fn image() -> Image {
    let header = Header {
        now: time(5),
        next_job: JobId(105),
        cluster: cluster(),
        ready_nodes: vec![false, true, false],
        away_nodes: vec![(NodeId(2), time(60))],
        policy: policy(Order::Submission, true),
        policy_version: 2,
        plan_is_loose: true,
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
        tasks: None,
        dependency: None,
        run: None,
    };
    let run = Some(Box::new(Run {
        attempt: 1,
        started: time(2),
        release_by: time(1_827),
        allocation: allocation(0b0101),
        cancelled_by: Some(OWNER),
    }));
    let tasks = Some(Box::new(Tasks { array: JobId(101), indexes: [5].into() }));
    let jobs = vec![
        (Job { spec: full_spec(), eligible: Some(time(2)), run, ..job(100) }, None),
        (Job { eligible: Some(time(1)), tasks, ..job(101) }, Some(slot())),
        (Job { hold: Some(Hold::Operator), dependency: dependency(Join::All), ..job(102) }, None),
    ];
    (header, vec![Array { id: JobId(101), throttle: Some(2), progress }], jobs)
}

/// In the order of reports. They are chosen for their variety, and do not follow from the entries.
pub fn finished() -> Vec<JobView> {
    let bare = |id, request, outcome| JobView {
        id: JobId(id),
        spec: plain_spec(),
        request,
        size: Size { nodes: 1, tasks: 2, cpus: 6, memory_mib: 2_048, gpus: 3 },
        submitted: time(-20),
        eligible: None,
        array: None,
        dependency: None,
        run: None,
        phase: Phase::Ended(Ending::bare(time(-10), outcome)),
    };
    let share = ShareView {
        node: "n2".into(),
        tasks: 2,
        cpus: 6,
        memory_mib: 2_048,
        pools: vec![pool("gpu", Some("a100"), 2)],
        gpus: GpuSet(1 << 63 | 1),
    };
    let run =
        RunView { attempt: 2, started: time(2), partition: "main".into(), shares: vec![share] };
    let array = ArrayView {
        id: JobId(87),
        indexes: [3, 70_001].into(),
        throttle: Some(4),
        count: 35_001,
        min: 1,
        max: 70_001,
        step: 2,
    };
    let limited = |limit| Arc::new(Request { limit, ..Request::default() });
    vec![
        bare(81, limited(None), Outcome::Completed),
        bare(82, limited(Some(Limit::Unlimited)), Outcome::LaunchFailed),
        bare(83, request(Memory::PerCpu(100), Per::Task), Outcome::TimedOut),
        bare(84, request(Memory::PerGpu(200), Per::Job), Outcome::Cancelled { by: Uid(7) }),
        bare(85, request(Memory::All, Per::Node), Outcome::DependencyFailed),
        bare(86, limited(Some(Limit::Finite(Span::ZERO))), Outcome::NodeFailed),
        JobView {
            spec: full_spec(),
            eligible: Some(time(-15)),
            array: Some(Box::new(array)),
            dependency: dependency(Join::Any),
            run: Some(run),
            phase: Phase::Ended(ending(Outcome::Failed)),
            ..bare(88, usual_request(), Outcome::Failed)
        },
    ]
}
