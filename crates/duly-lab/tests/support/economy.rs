//! Random slices, moves, mixed hardware, data, bandwidth and prices, for the random days. They
//! have sources of their own.

use duly_core::{Cluster, DISK_BANDWIDTH, Dataset, Fact, Flow, JobId, Policy, Pool};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const SCRATCH: &str = "scratch_bw";

/// One is drawn from each.
const OPTIONS: [&[&str]; 4] = [
    &["", "", "", "--data=bulky", "--data=bulky", "--data=clinical", "--data=bulky,clinical"],
    &["", "", "", "", "--bandwidth=disk=300M", "--bandwidth=disk=100M,scratch=400M"],
    &["", "", "", "", "", "--hardware=new", "--hardware=old,new", "--prefer=ib"],
    &[
        "",
        "--checkpointable",
        "--checkpointable",
        "--checkpointable -t 100",
        "--checkpointable=10 -t 200",
        "--max-cost=6",
        "--cheapest --deadline=now+5hours",
    ],
];

const PRICES: &str = "[[cost.price]]\nresource = 'cpu'\nper_hour = 1\n\
                      [[cost.price]]\nresource = 'gpu'\nper_hour = 3\n\
                      [[cost.price]]\nhardware = 'new'\nfactor = 1.5\n\
                      [[cost.price]]\nduring.hours = '00:50-02:10'\nfactor = 4\n";

/// Every other node is new, and all but the last are in zone eu.
pub fn equip(cluster: &mut Cluster) {
    let last = cluster.nodes.len() - 1;
    for (position, node) in cluster.nodes.iter_mut().enumerate() {
        node.hardware = Some(["new", "old"][position % 2].into());
        node.features.extend((position % 3 == 1).then(|| "ib".into()));
        node.zones = vec![if position < last { "eu" } else { "us" }.into()];
        node.gpu_memory_mib = vec![(None, 40 * 1024)];
        node.pools.push(Pool { name: DISK_BANDWIDTH.into(), kind: None, count: 500 });
    }
    cluster.licences.push(Pool { name: SCRATCH.into(), kind: None, count: 1000 });
    cluster.datasets = vec![
        Dataset { held_in: vec!["us".into()], ..Dataset::new("bulky".into(), 200_000) },
        Dataset { only_in: vec!["eu".into()], ..Dataset::new("clinical".into(), 100) },
    ];
}

pub fn policy(plain: Policy, seed: u64) -> Policy {
    let random = &mut ChaCha8Rng::seed_from_u64(seed << 21);
    let [packs, counts, infers, speeds, keeps, locality] =
        [(); 6].map(|()| random.random_ratio(4, 5));
    let own = match Policy::shipped_names().any(|it| *it == *plain.name) {
        true => format!("name = 'own'\nextends = '{}'\n", plain.name),
        false => plain.text.to_string(),
    };
    let text = format!(
        "{own}\n[packing]\nenabled = {packs}\nmoves = true\nmove_every = '2m'\nmove_budget = '5%'\n\
         [slices]\nleast = '3m'\nsave = '20s'\nrestore = '10s'\n\
         [bandwidth]\nenabled = {counts}\ninfer = {infers}\n\
         [hardware]\nspeeds = {speeds}\nkeep_for_gpus = {keeps}\n\
         [data]\nlocality = {locality}\n{PRICES}"
    );
    Policy::parse(&text).unwrap()
}

/// More options for a job that has these, and is the day's `number`th or thereabouts.
pub fn options(own: &str, seed: u64, number: u64) -> String {
    let random = &mut ChaCha8Rng::seed_from_u64(seed << 21 | number);
    let may_share = ["gres", "-G", "small", "-N"].iter().all(|it| !own.contains(it));
    let share = if may_share && random.random_ratio(1, 4) { "--gpu-mem=15G" } else { "" };
    format!(" {share} {}", OPTIONS.map(|choices| *choices.choose(random).unwrap()).join(" "))
}

/// What a job's readings show.
pub fn gauged(job: JobId) -> Fact {
    let channel = [DISK_BANDWIDTH, SCRATCH][job.0 as usize % 2].into();
    Fact::Gauged { job, flows: vec![Flow { channel, mib_per_s: 350, is_inferred: true }] }
}
