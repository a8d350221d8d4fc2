//! What operators have set in the sample of format 1.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use duly_core::*;

use crate::sample_values::time;

pub fn pool(name: &str, kind: Option<&str>, count: u64) -> Pool {
    Pool { name: name.into(), kind: kind.map(Into::into), count }
}

fn names<C: FromIterator<Name>>(texts: &[&str]) -> C {
    texts.iter().map(|text| Name::from(*text)).collect()
}

fn nodes() -> Vec<Node> {
    let node = |name: &str, declared_closed| Node {
        pools: vec![pool("gpu", Some("a100"), 4), pool("scratch", None, 900)],
        features: names(&["fast", "big"]),
        weight: 20,
        hardware: Some("icelake".into()),
        zones: names(&["eu"]),
        gpu_memory_mib: vec![(None, 16_384), (Some("a100".into()), 81_920)],
        sockets: Some(Sockets { count: 1, cores_each: 8, threads_a_core: 2 }),
        declared_closed,
        ..Node::new(name.into(), 16, 65_536)
    };
    vec![node("n1", None), node("n2", None), node("n3", Some((ClosureKind::Down, "new".into())))]
}

fn partitions() -> Vec<Partition> {
    let partition = |name: &str, state, preempt_mode| Partition {
        state,
        preempt_mode,
        ..Partition::new(name.into(), vec![NodeId(0), NodeId(1), NodeId(2)])
    };
    let main = Partition {
        is_default: true,
        max_time: Limit::Finite(Span::days(2)),
        default_time: Some(Limit::Finite(Span(60_000))),
        ..partition("main", PartitionState::Up, Some(PreemptMode::Suspend))
    };
    let private = Partition {
        is_hidden: true,
        tier: 3,
        job_factor: 65_535,
        min_nodes: 2,
        max_nodes: Some(4),
        is_exclusive: true,
        default_memory: Memory::PerGpu(700),
        default_cpus_per_gpu: Some(5),
        access: Access {
            allowed_groups: names(&["staff"]),
            allowed_accounts: names(&["root"]),
            denied_accounts: names(&["physics"]),
            allowed_qos: names(&["high"]),
            denied_qos: names(&["normal"]),
        },
        qos: Some("high".into()),
        grace: Span(45_000),
        launching: duly_core::Launching {
            image: Some("site/base:1".into()),
            mounts: vec![duly_core::Mount {
                source: "/data".into(),
                target: "/mnt".into(),
                is_read_only: true,
            }],
            work_dir: Some("/mnt".into()),
            isolates_network: true,
            ..Default::default()
        },
        billing: weights(),
        ..partition("private", PartitionState::Inactive, Some(PreemptMode::Off))
    };
    vec![
        partition("long", PartitionState::Draining, None),
        main,
        private,
        partition("spare", PartitionState::Down, Some(PreemptMode::Cancel)),
    ]
}

fn weights() -> Weights {
    let resources = [
        Resource::Cpu,
        Resource::Memory,
        Resource::Node,
        Resource::Gres("gpu".into(), None),
        Resource::Gres("gpu".into(), Some("a100".into())),
        Resource::Licence("matlab".into()),
    ];
    resources.into_iter().zip(1..).collect()
}

pub fn cluster(by: PreemptBy) -> Arc<Cluster> {
    let is_by_qos = by == PreemptBy::Qos;
    let (suspend, resume) = (Path::new("/etc/pause").into(), Path::new("/etc/go").into());
    let settings = Settings {
        first_job_id: JobId(100),
        max_array_size: 1001,
        default_memory_per_cpu_mib: Some(512),
        refuse_oversized: true,
        margins: Margins { launch: Span(1_000), grace: Span(20_000), cleanup: Span(3_000) },
        accounting: Accounting {
            requires_membership: true,
            requires_granted_qos: is_by_qos,
            half_life: (!is_by_qos).then_some(Span::days(3)),
            bills_heaviest: !is_by_qos,
        },
        preemption: Preemption {
            by: Some(by),
            mode: PreemptMode::Requeue,
            guaranteed_runtime: Span(500),
            checkpoints_if_warned: true,
            suspend_hooks: Some(SuspendHooks { suspend, resume }),
        },
        requeues: is_by_qos,
        cancels_failed_dependents: !is_by_qos,
        max_switch_wait: Span(9_000),
        promises: PromiseSettings {
            are_open_to_all: is_by_qos,
            most_open: 3,
            mail_program: Some("/bin/mail".into()),
            webhook: is_by_qos.then(|| "http://localhost/hook".into()),
        },
        forecasts: is_by_qos,
        default_mpi: is_by_qos.then(|| "pmix".into()),
        withheld_limits: vec!["MEMLOCK".into()],
        private_data: duly_core::Private::ALL.into(),
        mail_domain: Some("example.org".into()),
        on_nodes: NodeRules {
            confinement: duly_core::Confinement {
                cores: is_by_qos,
                memory: !is_by_qos,
                memory_percent: 110,
                swap_percent: is_by_qos.then_some(25),
                devices: is_by_qos,
                max_processes: Some(4096),
                private_tmp: true,
                tmp_base: Some(std::path::Path::new("/local").into()),
            },
            health: health(),
            sampling: duly_core::Sampling {
                interval: is_by_qos.then_some(Span(1500)),
                pressure_percent: (!is_by_qos).then_some(25),
                max_size_mib: 64,
            },
            ..NodeRules::default()
        },
    };
    let switches = vec![
        Switch { name: "leaf".into(), parent: Some(1), nodes: vec![NodeId(0), NodeId(1)] },
        Switch { name: "top".into(), parent: None, nodes: Vec::new() },
    ];
    let licences = vec![pool("ansys", None, 1), pool("matlab", None, 30)];
    let (nodes, partitions) = (nodes(), partitions());
    let datasets = vec![crate::sample_wants::dataset()];
    Arc::new(Cluster {
        name: "sample".into(),
        nodes,
        datasets,
        partitions,
        switches,
        licences,
        settings,
    })
}

pub fn policy(order: Order, persist: bool) -> Arc<Policy> {
    let weights = PriorityWeights {
        age: 11,
        fair_share: 12,
        size: 13,
        partition: 14,
        qos: 15,
        resources: weights(),
        max_age: Span::days(2),
        favours_small: persist,
        size_by_time: !persist,
        period: Span::minutes(3),
    };
    let (name, text) = ("site".into(), "no parser reads this".into());
    let has_pools = order == Order::Submission;
    let promises_all = order == Order::Predicted;
    Arc::new(Policy {
        name,
        order,
        weights,
        has_pools,
        promises_all,
        slots: 7,
        persist,
        backfill: true,
        book: Arc::default(),
        economy: Arc::new(Economy::default().with_heritage([
            Some(persist),
            None,
            Some(false),
            None,
        ])),
        canary: None,
        text,
    })
}

fn limits() -> Limits {
    let limited = [
        (Extent::Group, Measure::Minutes(Resource::Billing)),
        (Extent::Group, Measure::Amount(Resource::Cpu)),
        (Extent::EachUser, Measure::RunningJobs),
        (Extent::EachAccount, Measure::SubmittedJobs),
        (Extent::EachJob, Measure::WallMinutes),
    ];
    limited.into_iter().zip(9_000..).collect()
}

/// Each kind of entry is set, and one of each is removed again.
pub fn edits() -> Vec<Edit> {
    let terms = Terms {
        shares: Shares::Count(60),
        qos: Some(names(&["high", "normal"])),
        default_qos: Some("high".into()),
        limits: [((Extent::Group, Measure::RunningJobs), 50)].into(),
        promises: PromiseTerms { may_ask: Some(false), start_within: None },
    };
    let account = Account {
        parent: Some(ROOT_ACCOUNT.into()),
        description: "stars".into(),
        organization: "science".into(),
        terms,
    };
    let qos = Qos {
        description: "urgent".into(),
        priority: 100,
        usage_factor: 2 * WHOLE_WEIGHT,
        preempts: names(&["normal"]),
        preempt_mode: Some(PreemptMode::Checkpoint),
        grace: Some(Span(7_000)),
        guaranteed_runtime: Some(Span::ZERO),
        denies_on_limit: true,
        other_flags: names(&["NoDecay"]),
        limits: limits(),
        promises: PromiseTerms { may_ask: Some(true), start_within: Some(Span::minutes(240)) },
    };
    let member =
        |user: &str, terms| Edit::Member { account: "physics".into(), user: user.into(), terms };
    let granted_none = Terms { qos: Some(BTreeSet::new()), ..Terms::default() };
    vec![
        Edit::Qos("high".into(), Some(qos)),
        Edit::Account("physics".into(), Some(account.clone())),
        member("ada", Some(Terms { shares: Shares::Parent, ..Terms::default() })),
        Edit::User("ada".into(), Some("physics".into())),
        Edit::Level("ada".into(), Some(duly_core::AdminLevel::Administrator)),
        Edit::Level("ada".into(), None),
        Edit::Level("ada".into(), Some(duly_core::AdminLevel::Operator)),
        Edit::Coordinator { user: "ada".into(), account: "root".into(), is_one: false },
        Edit::Coordinator { user: "ada".into(), account: "physics".into(), is_one: true },
        Edit::Qos("old".into(), Some(Qos::default())),
        Edit::Account("old".into(), Some(account)),
        member("bob", Some(granted_none)),
        Edit::User("bob".into(), Some("physics".into())),
        Edit::User("bob".into(), None),
        member("bob", None),
        Edit::Account("old".into(), None),
        Edit::Qos("old".into(), None),
    ]
}

pub fn reservation(name: &str, is_maintenance: bool) -> Arc<Reservation> {
    Arc::new(Reservation {
        name: name.into(),
        start: time(90_000),
        duration: Span::minutes(60),
        repeat: Some(Span::days(7)),
        nodes: names(&["n1"]),
        has_named_nodes: true,
        partition: Some("main".into()),
        users: names(&["ada"]),
        accounts: names(&["physics"]),
        is_maintenance,
        ignores_jobs: !is_maintenance,
        may_overlap: true,
    })
}

pub fn closure(kind: ClosureKind, reason: &str, by: Uid) -> Closure {
    Closure { kind, reason: reason.into(), by, at: time(0), ailment: None }
}

fn health() -> Health {
    let path = |name: &str| Some(std::path::Path::new("/etc/duly").join(name).into());
    Health {
        prolog: path("prolog"),
        epilog: path("epilog"),
        task_prolog: path("task-prolog"),
        task_epilog: path("task-epilog"),
        hook_timeout: Span::seconds(11),
        holds_after_prolog: false,
        check: path("check"),
        check_interval: Span::seconds(12),
        check_drains: false,
        silence: Some(Span::seconds(13)),
        returns_to_service: false,
        unkillable_after: Span::seconds(14),
        unkillable_program: None,
        set_aside_after: Some(15),
    }
}
