//! In these tests, each search is also held against one that reads every node.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::*;

const NODES: u32 = 90;

fn pick(random: &mut ChaCha8Rng, among: &[u32]) -> u32 {
    *among.choose(random).unwrap()
}

/// With odd seeds it has switches, and jobs of one partition preempt those of the other.
fn cluster(seed: u64) -> Cluster {
    let pool = |name: &str, count| Pool { name: name.into(), kind: None, count };
    let node = |it: u32| Node {
        pools: match it % 9 {
            0 | 1 => vec![pool(GPU, 4)],
            2 => vec![pool(GPU, 2), pool("disk", 3)],
            _ => Vec::new(),
        },
        ..Node::new(format!("n{it}").into(), if it.is_multiple_of(7) { 24 } else { 16 }, 64_000)
    };
    let all = Partition {
        is_default: true,
        ..Partition::new("all".into(), (0..NODES).map(NodeId).collect())
    };
    let some = Partition {
        tier: 2,
        ..Partition::new("some".into(), (10..NODES - 9).map(NodeId).collect())
    };
    let mut cluster = Cluster::new("test".into(), (0..NODES).map(node).collect(), vec![all, some]);
    if seed % 2 == 1 {
        let nodes = |it: u32| (it * 15..(it + 1) * 15).map(NodeId).collect();
        let leaf = |it| Switch { name: format!("s{it}").into(), parent: Some(6), nodes: nodes(it) };
        let top = Switch { name: "top".into(), parent: None, nodes: Vec::new() };
        cluster.switches = (0..6).map(leaf).chain([top]).collect();
        cluster.settings.preemption.by = Some(PreemptBy::Tier);
        cluster.partitions[0].preempt_mode = Some(PreemptMode::Requeue);
    }
    cluster
}

fn submission(random: &mut ChaCha8Rng) -> Submission {
    let (nodes, gpus) = (pick(random, &[1, 1, 1, 1, 2, 5, 20]), pick(random, &[0, 0, 0, 1, 3]));
    let gres = GresRequest { name: GPU.into(), kind: None, count: gpus.into(), per: Per::Node };
    let request = Request {
        limit: Some(Limit::Finite(Span::minutes(pick(random, &[5, 20, 60, 300]).into()))),
        tasks: Some(nodes * pick(random, &[1, 1, 2, 4])),
        cpus_per_task: pick(random, &[1, 3, 4]),
        min_nodes: nodes,
        max_nodes: random.random_bool(0.8).then_some(nodes),
        exclusive: random.random_bool(0.4),
        memory: Memory::PerCpu(pick(random, &[500, 4000]).into()),
        gres: Vec::from_iter((gpus > 0).then_some(gres)),
        partitions: Vec::from_iter(random.random_bool(0.2).then(|| "some".into())),
        excluded_nodes: Vec::from_iter(random.random_bool(0.1).then(|| "n3".into())),
        ..Request::default()
    };
    let owner = User { uid: Uid(0), gid: 0, name: "root".into() };
    let promise = random.random_bool(0.03).then(Ask::default);
    Submission { promise, ..Submission::new(JobSpec::new(owner, "job".into()), request) }
}

#[test]
fn a_search_of_few_nodes_finds_what_one_of_all_does() {
    for seed in 0..4 {
        let (mut random, mut state, mut now) =
            (ChaCha8Rng::seed_from_u64(seed), State::default(), Time(0));
        let (mut starts, mut slots) = (0, 0);
        let mut facts =
            admit::configure(&state, cluster(seed), Policy::shipped("default").unwrap()).unwrap();
        facts.extend((0..NODES).map(NodeId).map(Fact::NodeReady));
        for step in 0..500 {
            facts.iter().for_each(|fact| state.apply_and_forget(now, fact).unwrap());
            now = now + Span::seconds(random.random_range(0..40));
            for fact in decide(&state, now).facts {
                starts += u32::from(matches!(fact, Fact::Started(_)));
                slots += u32::from(matches!(fact, Fact::SlotHeld { .. }));
                state.apply_and_forget(now, &fact).unwrap();
            }
            let running = Vec::from_iter(state.running_jobs().map(|job| job.id));
            let (node, ending) =
                (NodeId(random.random_range(0..NODES)), Ending::bare(now, Outcome::Completed));
            facts = match (random.random_range(0..20), running.choose(&mut random)) {
                (0, _) if state.is_ready(node) => vec![Fact::NodeLost(node)],
                (0, _) => vec![Fact::NodeReady(node)],
                (1..10, Some(job)) if step > 100 => {
                    vec![admit::attempt_ended(&state, *job, ending)]
                }
                _ => admit::enqueue(
                    &state,
                    now,
                    &Caller::owner(Uid(0)),
                    submission(&mut random),
                    &[],
                )
                .map_or_else(|_| Vec::new(), |it| it.facts),
            };
        }
        assert!(starts > 100 && slots > 10, "seed {seed}: {starts} starts and {slots} slots");
    }
}

#[test]
fn a_large_array_on_an_idle_cluster_starts_over_several_passes_at_one_instant() {
    let nodes = (0..NODES).map(|it| Node::new(format!("n{it}").into(), 64, 64_000)).collect();
    let cluster = Cluster { nodes, ..cluster(0) };
    let (mut state, now) = (State::default(), Time(0));
    let mut facts = admit::configure(&state, cluster, Policy::shipped("easy").unwrap()).unwrap();
    facts.extend((0..NODES).map(NodeId).map(Fact::NodeReady));
    facts.iter().for_each(|fact| state.apply_and_forget(now, fact).unwrap());
    let mut array = submission(&mut ChaCha8Rng::seed_from_u64(0));
    (array.request, array.promise) = (Request::default(), None);
    array.array = Some(Box::new(ArraySpec { indexes: (0..2300).collect(), throttle: None }));
    let submitted = admit::submit(&state, now, &Caller::owner(Uid(0)), array, &[]).unwrap();
    state.apply_and_forget(now, &Fact::Submitted(submitted)).unwrap();
    for (starts, next) in [(1000, Some(now)), (1000, Some(now)), (300, None)] {
        let decision = decide(&state, now);
        let started = decision.facts.iter().filter(|it| matches!(it, Fact::Started(_)));
        assert_eq!((started.count(), decision.next), (starts, next));
        decision.facts.iter().for_each(|fact| state.apply_and_forget(now, fact).unwrap());
    }
}
