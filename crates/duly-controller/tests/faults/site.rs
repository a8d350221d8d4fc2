//! Random configurations, and what operators do to them.

use std::path::Path;

use duly_core::*;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;

use crate::economy;

pub const USERS: [&str; 2] = ["ada", "bob"];
/// Each with its parent, which comes before it.
pub const ACCOUNTS: [(&str, &str); 4] = [
    ("science", ROOT_ACCOUNT),
    ("physics", "science"),
    ("biology", "science"),
    ("arts", ROOT_ACCOUNT),
];
/// Each may preempt those before it.
pub const QOS: [&str; 3] = ["low", NORMAL_QOS, "high"];
pub const RESERVATIONS: [&str; 2] = ["class", "repair"];
pub const LICENCE: &str = "solver";

/// A suspension is of use least often, since it frees no memory.
const MODES: [PreemptMode; 6] = {
    use PreemptMode::*;
    [Cancel, Requeue, Suspend, Suspend, Suspend, Checkpoint]
};

pub fn pick<T: Clone>(random: &mut ChaCha8Rng, choices: &[T]) -> T {
    choices.choose(random).unwrap().clone()
}

pub fn hardware(random: &mut ChaCha8Rng, fewest: usize) -> Vec<Node> {
    let count = random.random_range(fewest..=5);
    let node = |number| {
        let (cpus, memory_mib) = (random.random_range(2..=8), 1000 * random.random_range(4..=12));
        let pools = [(GPU, "a100"), ("disk", "ssd"), (GPU, "v100")].map(|(name, kind)| Pool {
            name: name.into(),
            kind: Some(kind.into()),
            count: random.random_range(0..=2),
        });
        let mut node = Node {
            pools: pools.into(),
            ..Node::new(format!("n{number}").into(), cpus, memory_mib)
        };
        economy::equip(random, number, &mut node);
        node
    };
    (0..count).map(node).collect()
}

/// A cluster in which any job that was ever accepted can run.
pub fn cluster(random: &mut ChaCha8Rng, hardware: &[Node]) -> Cluster {
    let mut nodes = hardware.to_vec();
    nodes.iter_mut().for_each(|node| node.weight = random.random_range(1..=2));
    if random.random_ratio(1, 6) {
        nodes.reverse();
    }
    let ids = |some: &[Node]| {
        let is_among = |node: &Node| some.iter().any(|it| it.name == node.name);
        (0..).zip(&nodes).filter(|(_, node)| is_among(node)).map(|(id, _)| NodeId(id)).collect()
    };
    let (lower, upper) = hardware.split_at(hardware.len() / 2);
    let mut partition = |name: &str, nodes, tier| Partition {
        is_default: name == "all",
        tier,
        job_factor: random.random_range(1..=3),
        preempt_mode: random.random_ratio(3, 4).then(|| pick(random, &MODES)),
        grace: Span::seconds(pick(random, &[0, 20])),
        billing: pick(random, &[Weights::new(), [(Resource::Cpu, 0)].into(), gpu_heavy()]),
        ..Partition::new(name.into(), nodes)
    };
    let partitions = vec![
        partition("all", ids(hardware), 1),
        partition("upper", ids(upper), 1),
        partition("urgent", ids(hardware), 2),
    ];
    let switch = |name: &str, parent, nodes| Switch { name: name.into(), parent, nodes };
    let switches = vec![
        switch("lower", Some(2), ids(lower)),
        switch("upper", Some(2), ids(upper)),
        switch("top", None, Vec::new()),
    ];
    let licences = [(LICENCE, 2), (economy::SCRATCH, economy::SCRATCH_MIB_PER_S)];
    Cluster {
        name: "model".into(),
        nodes,
        partitions,
        switches,
        licences: licences
            .map(|(name, count)| Pool { name: name.into(), kind: None, count })
            .into(),
        datasets: economy::datasets(random, hardware),
        settings: settings(random),
    }
}

/// A cluster with less than it had, which running jobs may forbid.
pub fn reduced_cluster(random: &mut ChaCha8Rng, hardware: &[Node]) -> Cluster {
    let mut cluster = cluster(random, hardware);
    match random.random_range(0..4) {
        0 => cluster.nodes[0].cpus -= 1,
        1 => cluster.licences[0].count = 1,
        2 => economy::reduce(random, &mut cluster),
        _ => cluster.partitions[1].state = PartitionState::Down,
    }
    cluster
}

fn gpu_heavy() -> Weights {
    [(Resource::Cpu, WHOLE_WEIGHT), (Resource::Gres(GPU.into(), None), 4 * WHOLE_WEIGHT)].into()
}

fn settings(random: &mut ChaCha8Rng) -> Settings {
    let hook = || Path::new("/hook").into();
    let preemption = Preemption {
        by: random.random_ratio(5, 6).then(|| pick(random, &[PreemptBy::Tier, PreemptBy::Qos])),
        mode: pick(random, &MODES),
        guaranteed_runtime: Span::seconds(pick(random, &[0, 0, 45])),
        checkpoints_if_warned: random.random(),
        suspend_hooks: random
            .random_ratio(3, 4)
            .then(|| SuspendHooks { suspend: hook(), resume: hook() }),
    };
    let accounting = Accounting {
        requires_membership: random.random_ratio(1, 4),
        requires_granted_qos: random.random_ratio(1, 4),
        half_life: random.random_ratio(3, 4).then_some(Span::minutes(5)),
        bills_heaviest: random.random(),
    };
    let max_switch_wait = Span::minutes(1);
    let health = Health {
        silence: Some(Span::minutes(1)),
        holds_after_prolog: random.random_ratio(2, 3),
        returns_to_service: random.random_ratio(5, 6),
        ..Health::default()
    };
    let on_nodes = NodeRules { health, ..NodeRules::default() };
    Settings { preemption, accounting, max_switch_wait, on_nodes, ..Settings::default() }
}

/// A shipped policy, one with rules, or another mix of their parts.
pub fn policy(random: &mut ChaCha8Rng) -> Policy {
    let shipped: Vec<_> = Policy::shipped_names().collect();
    if random.random_ratio(1, 8) {
        return Policy::shipped(pick(random, &shipped)).unwrap();
    }
    let (parent, economy) = (pick(random, &shipped), economy::text(random, false));
    if random.random_ratio(3, 4) {
        let rules = if random.random() { crate::rules::text(random) } else { String::new() };
        let text = format!("name = 'own'\nextends = '{parent}'\n{rules}{economy}");
        return Policy::parse(&text).unwrap();
    }
    let order = pick(random, &["submission", "shortest-limit", "multifactor"]);
    let (slots, persist) = (pick(random, &["1", "3", "'all'"]), random.random::<bool>());
    let mut text = format!(
        "name = 'mix'\nqueue.order = '{order}'\nplan = {{ slots = {slots}, persist = {persist} }}\n"
    );
    if order == "multifactor" {
        text += "priority = { age = 500, fair_share = 1000, qos = 300, size = 50, \
                 max_age_minutes = 10, period_minutes = 1 }\n";
    }
    Policy::parse(&(text + &economy)).unwrap()
}

fn limits(random: &mut ChaCha8Rng) -> Limits {
    if random.random_ratio(2, 3) {
        return Limits::new();
    }
    let extent = pick(random, &[Extent::Group, Extent::EachUser]);
    let (limited, range) = match random.random_range(0..6) {
        0 => ((extent, Measure::RunningJobs), 1..3),
        1 => ((extent, Measure::SubmittedJobs), 5..30),
        2 => ((extent, Measure::Amount(Resource::Cpu)), 4..12),
        3 => ((extent, Measure::Amount(Resource::Gres(GPU.into(), None))), 1..4),
        4 => ((Extent::Group, Measure::Minutes(Resource::Cpu)), 40..200),
        _ => ((Extent::EachJob, Measure::WallMinutes), 4..7),
    };
    [(limited, random.random_range(range))].into()
}

fn terms(random: &mut ChaCha8Rng) -> Terms {
    Terms {
        shares: pick(
            random,
            &[Shares::Count(1), Shares::Count(3), Shares::Count(10), Shares::Parent],
        ),
        qos: Some(QOS.map(Name::from).into()),
        limits: limits(random),
        ..Terms::default()
    }
}

/// Every entry of a registry, in an order in which they can be made.
fn entries(random: &mut ChaCha8Rng) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (rank, name) in QOS.into_iter().enumerate() {
        let qos = Qos {
            priority: rank as u32,
            usage_factor: WHOLE_WEIGHT * rank as u64,
            preempts: QOS[..rank].iter().map(|name| Name::from(*name)).collect(),
            preempt_mode: random.random::<bool>().then(|| pick(random, &MODES)),
            grace: random.random_ratio(1, 3).then_some(Span::seconds(10)),
            guaranteed_runtime: random.random_ratio(1, 4).then_some(Span::seconds(30)),
            denies_on_limit: random.random(),
            promises: PromiseTerms {
                may_ask: None,
                start_within: random.random_ratio(1, 6).then_some(Span::minutes(8)),
            },
            limits: limits(random),
            ..Qos::default()
        };
        edits.push(Edit::Qos(name.into(), Some(qos)));
    }
    for (name, parent) in ACCOUNTS {
        let account =
            Account { parent: Some(parent.into()), terms: terms(random), ..Account::default() };
        edits.push(Edit::Account(name.into(), Some(account)));
        edits.extend(USERS.map(|user| Edit::Member {
            account: name.into(),
            user: user.into(),
            terms: Some(terms(random)),
        }));
    }
    edits.extend(USERS.map(|user| Edit::User(user.into(), Some(pick(random, &ACCOUNTS).0.into()))));
    edits
}

pub fn first_accounts(random: &mut ChaCha8Rng) -> Change {
    Change::Registry { version: 0, edits: entries(random) }
}

fn edit(random: &mut ChaCha8Rng) -> Edit {
    if random.random_ratio(1, 8) {
        let (account, user) = (pick(random, &ACCOUNTS).0.into(), pick(random, &USERS).into());
        return Edit::Member { account, user, terms: None };
    }
    let entries = entries(random);
    pick(random, &entries)
}

fn reserve(random: &mut ChaCha8Rng, now: Time, state: &State) -> Change {
    let name = pick(random, &RESERVATIONS);
    let is_maintenance = name == "repair";
    let named = random.random::<bool>().then(|| pick(random, &state.cluster().nodes).name);
    let reservation = Reservation {
        name: name.into(),
        start: now + Span::seconds(random.random_range(0..400)),
        duration: Span::minutes(if is_maintenance { 2 } else { 8 }),
        repeat: random.random_ratio(1, 2).then_some(Span::minutes(if is_maintenance {
            10
        } else {
            16
        })),
        nodes: named.iter().cloned().collect(),
        has_named_nodes: named.is_some(),
        partition: None,
        users: if is_maintenance { vec!["root".into()] } else { USERS.map(Name::from).into() },
        accounts: Vec::new(),
        is_maintenance,
        ignores_jobs: random.random(),
        may_overlap: random.random(),
    };
    Change::Reserve {
        is_new: state.header().reservations.iter().all(|it| *it.name != *name),
        reservation: Box::new(reservation),
        node_count: named.is_none().then_some(1),
        features: Features::default(),
    }
}

pub fn change(random: &mut ChaCha8Rng, now: Time, state: &State, hardware: &[Node]) -> Change {
    let nodes = vec![pick(random, hardware).name];
    let closed = state.header().closures;
    match random.random_range(0..16) {
        0..5 => Change::Registry { version: state.registry().version, edits: vec![edit(random)] },
        5..7 => reserve(random, now, state),
        7 => Change::Unreserve(pick(random, &RESERVATIONS).into()),
        8 => configure(cluster(random, hardware), random),
        9 => configure(reduced_cluster(random, hardware), random),
        10..12 => {
            let kind = pick(random, &[ClosureKind::Drained, ClosureKind::Down]);
            Change::CloseNodes { nodes, kind, reason: "test".into() }
        }
        _ if closed.is_empty() => Change::OpenNodes(nodes),
        _ => opening(state),
    }
}

pub fn configure(cluster: Cluster, random: &mut ChaCha8Rng) -> Change {
    Change::Configure { cluster: Box::new(cluster), policy: Box::new(policy(random)) }
}

/// The next step of a rollout, or else a new policy.
pub fn steer(random: &mut ChaCha8Rng, state: &State) -> Change {
    let candidate = std::sync::Arc::new(policy(random));
    let partitions = vec![pick(random, &state.cluster().partitions).name];
    let manoeuvre = match (state.rollout(), random.random_ratio(1, 5)) {
        (None, true) => Manoeuvre::Apply(candidate),
        (None, false) => Manoeuvre::Begin { candidate, partitions, guards: Guards::default() },
        (Some(_), true) => Manoeuvre::Abort,
        (Some(_), false) => Manoeuvre::Advance,
    };
    let version = state.policy_version();
    Change::Steer(Box::new(Steer { version, judged: None, reason: "test".into(), manoeuvre }))
}

fn opening(state: &State) -> Change {
    let name = |(node, _): &(NodeId, _)| state.cluster().nodes[node.0 as usize].name.clone();
    Change::OpenNodes(state.header().closures.iter().map(name).collect())
}

/// Undoes one thing that could keep a job waiting for ever. Limits stay.
pub fn relief(random: &mut ChaCha8Rng, state: &State, hardware: &[Node]) -> Option<Change> {
    let header = state.header();
    let cpus = |nodes: &[Node]| nodes.iter().map(|node| node.cpus).sum::<u32>();
    let is_reduced = cpus(&header.cluster.nodes) < cpus(hardware)
        || header.cluster.licences[0].count < 2
        || economy::is_reduced(&header.cluster)
        || header.cluster.partitions[1].state != PartitionState::Up;
    if is_reduced {
        Some(configure(cluster(random, hardware), random))
    } else if !header.closures.is_empty() {
        Some(opening(state))
    } else {
        let recurring = header.reservations.iter().find(|it| it.repeat.is_some());
        recurring.map(|it| Change::Unreserve(it.name.clone()))
    }
}
