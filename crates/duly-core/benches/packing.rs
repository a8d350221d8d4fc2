//! How much GPU capacity Duly's placement leaves unallocated on Alibaba's GPU trace of 2023, against
//! random placement and best fit.
//!
//!     cargo bench -p duly-core --bench packing -- NODES.csv.gz PODS.csv.gz [SEEDS]
//!
//! Pods are drawn with replacement until their GPU demand reaches the capacity. None ends, and one
//! that does not fit is dropped. The trace counts thousandths of a CPU, so it is played twice: with
//! those as the unit, and with each pod rounded up to whole CPUs, as a real cluster would give them.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::process::ExitCode;

use duly_core::forecast::scramble;
use duly_core::*;

const WHOLE: u64 = 1000;
/// Of what random placement and best fit leave, and of the pods with several GPUs.
const TARGETS: [f64; 3] = [0.45, 0.92, 0.10];

/// A node's or a pod's. GPUs are in thousandths.
#[derive(Clone, Copy)]
struct Amount {
    cpus: u64,
    memory_mib: u64,
    gpus: u64,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    allocated: u64,
    multi_gpu_dropped: u64,
}

fn read(
    path: &str,
    gpus: impl Fn(&dyn Fn(&str) -> u64) -> u64,
) -> Result<Vec<Amount>, Box<dyn Error>> {
    let file = File::open(path).map_err(|error| format!("{path}: {error}"))?;
    let mut all = Vec::new();
    for row in csv::Reader::from_reader(flate2::read::GzDecoder::new(file)).deserialize() {
        let row: BTreeMap<String, String> = row?;
        let number = |column: &str| row.get(column).and_then(|it| it.parse().ok()).unwrap_or(0);
        all.push(Amount {
            cpus: number("cpu_milli"),
            memory_mib: number("memory_mib"),
            gpus: gpus(&number),
        });
    }
    match all.iter().any(|it| it.gpus > 0) {
        true => Ok(all),
        false => Err(format!("{path} has no GPUs; give the nodes first, and then the pods").into()),
    }
}

fn dice(seed: u64) -> impl FnMut(usize) -> usize {
    let mut state = scramble(seed);
    move |sides| {
        state = scramble(state);
        (state % sides as u64) as usize
    }
}

fn tally(pods: &[Amount], mut place: impl FnMut(Amount) -> bool) -> Tally {
    pods.iter().fold(Tally::default(), |sum, pod| match place(*pod) {
        true => Tally { allocated: sum.allocated + pod.gpus, ..sum },
        false => {
            Tally { multi_gpu_dropped: sum.multi_gpu_dropped + u64::from(pod.gpus > WHOLE), ..sum }
        }
    })
}

/// `pick` chooses a node, and then a GPU, by how much GPU each of those that would do has left.
fn baseline(nodes: &[Amount], pods: &[Amount], mut pick: impl FnMut(&[u64]) -> usize) -> Tally {
    let mut free: Vec<_> =
        nodes.iter().map(|it| (*it, vec![WHOLE; (it.gpus / WHOLE) as usize])).collect();
    tally(pods, |pod| {
        let (each, count) = (pod.gpus.min(WHOLE), pod.gpus.div_ceil(WHOLE) as usize);
        let fits = |(node, gpus): &&mut (Amount, Vec<u64>)| {
            node.cpus >= pod.cpus
                && node.memory_mib >= pod.memory_mib
                && gpus.iter().filter(|left| **left >= each).count() >= count
        };
        let mut roomy: Vec<_> = free.iter_mut().filter(fits).collect();
        if roomy.is_empty() {
            return false;
        }
        let (node, gpus) =
            roomy.swap_remove(pick(&Vec::from_iter(roomy.iter().map(|it| it.0.gpus))));
        node.cpus -= pod.cpus;
        node.memory_mib -= pod.memory_mib;
        node.gpus -= pod.gpus;
        for _ in 0..count {
            let mut roomy: Vec<_> = gpus.iter_mut().filter(|left| **left >= each).collect();
            *roomy.swap_remove(pick(&Vec::from_iter(roomy.iter().map(|left| **left)))) -= each;
        }
        true
    })
}

/// Through admission and `decide`, under the default policy.
fn duly(nodes: &[Amount], pods: &[Amount]) -> Tally {
    let pool = |name: &str, count| Pool { name: name.into(), kind: None, count };
    let node = |(number, it): (usize, &Amount)| {
        let pools = [pool(GPU, it.gpus / WHOLE), pool(SHARD, it.gpus)];
        let bare = Node::new(format!("n{number}").into(), it.cpus as u32, it.memory_mib);
        Node { pools: pools.into_iter().filter(|pool| pool.count > 0).collect(), ..bare }
    };
    let ids: Vec<_> = (0..nodes.len() as u32).map(NodeId).collect();
    let main = Partition { is_default: true, ..Partition::new("main".into(), ids.clone()) };
    let cluster =
        Cluster::new("alibaba".into(), nodes.iter().enumerate().map(node).collect(), vec![main]);
    let mut state = State::default();
    let mut facts = admit::configure(&state, cluster, Policy::default()).unwrap();
    facts.extend(ids.into_iter().map(Fact::NodeReady));
    settle(&mut state, facts);

    let owner = User { uid: Uid(1000), gid: 1000, name: "pods".into() };
    tally(pods, |pod| {
        let (name, count) =
            if pod.gpus < WHOLE { (SHARD, pod.gpus) } else { (GPU, pod.gpus / WHOLE) };
        let request = Request {
            cpus_per_task: pod.cpus.max(1) as u32,
            memory: Memory::PerNode(pod.memory_mib.max(1)),
            gres: vec![GresRequest { name: name.into(), kind: None, count, per: Per::Node }],
            max_nodes: Some(1),
            limit: Some(Limit::Finite(Span::days(1))),
            ..Request::default()
        };
        let submission = Submission::new(JobSpec::new(owner.clone(), "pod".into()), request);
        let Ok(admitted) =
            admit::enqueue(&state, Time(0), &Caller::user(owner.uid), submission, &[])
        else {
            return false;
        };
        settle(&mut state, admitted.facts);
        let has_started = state.job(admitted.job).is_some_and(|job| job.run.is_some());
        if !has_started {
            let ending = Ending::bare(Time(0), Outcome::Cancelled { by: owner.uid });
            settle(&mut state, vec![Fact::Ended { job: admitted.job, ending }]);
        }
        has_started
    })
}

fn settle(state: &mut State, mut facts: Vec<Fact>) {
    let mut next = Some(Time(0));
    loop {
        facts.iter().for_each(|fact| state.apply_and_forget(Time(0), fact).unwrap());
        if next != Some(Time(0)) {
            return;
        }
        Decision { facts, next } = decide(state, Time(0));
    }
}

fn run() -> Result<bool, Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let (nodes, pods, seeds) = match &arguments[..] {
        [nodes, pods] => (nodes, pods, 10),
        [nodes, pods, seeds] => (nodes, pods, seeds.parse::<std::num::NonZeroU64>()?.get()),
        _ => return Err("usage: packing NODES.csv.gz PODS.csv.gz [SEEDS]".into()),
    };
    let nodes = read(nodes, |number| number("gpu") * WHOLE)?;
    let pods = read(pods, |number| number("num_gpu") * number("gpu_milli"))?;
    let mut all_met = true;
    for (unit, name) in [(1, "thousandths of a CPU"), (WHOLE, "whole CPUs")] {
        let in_units = |all: &[Amount]| {
            Vec::from_iter(all.iter().map(|it| Amount { cpus: it.cpus.div_ceil(unit), ..*it }))
        };
        println!("In {name}:");
        all_met &= compare(&in_units(&nodes), &in_units(&pods), seeds);
    }
    Ok(all_met)
}

/// Returns whether the targets are met.
fn compare(nodes: &[Amount], pods: &[Amount], seeds: u64) -> bool {
    let capacity: u64 = nodes.iter().map(|it| it.gpus).sum();

    let (mut left, mut dropped, mut multi_gpu) = ([0; 3], [0; 3], 0);
    for seed in 1..=seeds {
        let (mut draw, mut demand, mut drawn) = (dice(seed), 0, Vec::new());
        while demand < capacity {
            drawn.push(pods[draw(pods.len())]);
            demand += drawn[drawn.len() - 1].gpus;
        }
        multi_gpu += drawn.iter().filter(|pod| pod.gpus > WHOLE).count();
        let least = |all: &[u64]| (0..all.len()).min_by_key(|it| all[*it]).unwrap_or(0);
        let random = baseline(nodes, &drawn, |all| draw(all.len()));
        for (way, tally) in
            [random, baseline(nodes, &drawn, least), duly(nodes, &drawn)].iter().enumerate()
        {
            left[way] += capacity - tally.allocated;
            dropped[way] += tally.multi_gpu_dropped;
        }
    }
    let parts = dropped.map(|count| count as f64 / multi_gpu.max(1) as f64);
    for (way, name) in ["random", "best fit", "Duly"].iter().enumerate() {
        let gpus = left[way] as f64 / (WHOLE * seeds) as f64;
        let percent = parts[way] * 100.0;
        println!("{name:<9}{gpus:7.1} GPUs unallocated, {percent:4.1}% of multi-GPU pods dropped");
    }
    let figures = [left[2] as f64 / left[0] as f64, left[2] as f64 / left[1] as f64, parts[2]];
    for (place, name) in
        ["against random", "against best fit", "multi-GPU pods dropped"].iter().enumerate()
    {
        println!("{name}: {:.3} (at most {})", figures[place], TARGETS[place]);
    }
    figures.iter().zip(TARGETS).all(|(figure, target)| *figure <= target)
}

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}
