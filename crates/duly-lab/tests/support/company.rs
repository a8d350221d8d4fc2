//! Random co-location and shares of GPUs, for a quarter of the random days. They have sources of
//! their own, so that the rest of a day is the same with or without them.

use duly_core::Policy;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// A policy has a rule from each of some of these.
const EFFECTS: [&[&str]; 4] = [
    &["apart = 'user'", "apart = 'rule'"],
    &["alone = 'job'", "alone = 'user'", "alone = 'rule'"],
    &["together = 'user'", "gpu_sharing = { shards = 2 }"],
    &["gpu_sharing = { with = 'user' }", "gpu_sharing = { with = 'never' }"],
];

const MATCHES: [&str; 4] = ["user = 'ann'", "max_time = '20m'", "min_cpus = 3", "min_gpus = 1"];

const SHARES: [&str; 5] =
    ["--gres=shard:1", "--gres=shard:1", "--gres=shard:2", "--gres=shard:3", "--gres=gpu:1"];

fn is_met(seed: u64) -> bool {
    matches!(seed % 12, 2 | 5 | 11)
}

pub fn policy(plain: Policy, seed: u64) -> Policy {
    let (random, mut text) = (&mut ChaCha8Rng::seed_from_u64(seed << 20), plain.text.to_string());
    for (number, effects) in EFFECTS.iter().enumerate() {
        if is_met(seed) && random.random() {
            let [jobs, effect] = [&MATCHES[..], effects].map(|it| it.choose(random).unwrap());
            text += &format!("\n[[rule]]\nname = 'c{number}'\nmatch = {{ {jobs} }}\n{effect}\n");
        }
    }
    if *text == *plain.text { plain } else { Policy::parse(&text).unwrap() }
}

/// More options for a job that has these, and is the day's `number`th or thereabouts.
pub fn options(own: &str, seed: u64, number: u64) -> String {
    if !is_met(seed) {
        return String::new();
    }
    let random = &mut ChaCha8Rng::seed_from_u64(seed << 20 | number);
    let may_share = ["gpu", "-G", "small", "quiet", "-N"].iter().all(|it| !own.contains(it));
    let share = SHARES.choose(random).filter(|_| may_share).unwrap_or(&"");
    let other = number.saturating_sub(random.random_range(1..6));
    match ["", "", "--near", "--apart-from"].choose(random).filter(|it| other > 0 && !it.is_empty())
    {
        Some(option) => format!(" {share} {option} {other}"),
        None => format!(" {share}"),
    }
}
