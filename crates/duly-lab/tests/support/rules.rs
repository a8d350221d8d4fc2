//! Random rules, for the random days.

use duly_core::Policy;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// A policy has a rule from each of some of these.
const EFFECTS: &[&[&str]] = &[
    &["quota = { cpus = 12 }", "quota = { per = 'account', running_jobs = 3, gpus = 4 }"],
    &["quota = { per = 'rule', nodes = 4 }", "quota = { memory = '9G', submitted_jobs = 12 }"],
    &[
        "preemptible = {}",
        "preemptible = { mode = 'cancel', grace = '3m' }",
        "preemptible = { mode = 'suspend' }",
        "preemptible = { mode = 'checkpoint', guaranteed_runtime = '8m' }",
        "preemptible = { mode = 'off' }",
    ],
    &["urgent = true", "urgent = true\nurgent_budget = { cpu_hours = 4, window = '1h' }"],
    &["flood_cap = { cpus = 6 }", "flood_cap = { gpus = 2 }", "flood_cap = { running_jobs = 1 }"],
    &["equal_access = { window = '1h' }", "equal_access = { to = 'nodes', window = '20m' }"],
    &["finish_within = '2h'\ndeadline_boost = { within = '90m', points = 500 }"],
];

const MATCHES: &[&str] =
    &["", "", "user = 'ann'", "user = ['bob', 'cy']", "max_time = '30m'", "min_cpus = 3"];

const HOURS: &[&str] = &["", "", "during.hours = '00:40-01:30'", "during.hours = '01:10-00:20'"];

/// A shipped policy, with rules if the seed is odd. They have a source of their own, so that the
/// rest of a day is the same with any.
pub fn policy(name: &str, seed: u64) -> Policy {
    if seed.is_multiple_of(2) {
        return Policy::shipped(name).unwrap();
    }
    let random = &mut ChaCha8Rng::seed_from_u64(!seed);
    let mut text = format!("name = 'ruled'\nextends = '{name}'\n");
    for (number, effects) in EFFECTS.iter().enumerate() {
        if random.random() {
            let [jobs, hours, effect] =
                [MATCHES, HOURS, effects].map(|it| it.choose(random).unwrap());
            text +=
                &format!("[[rule]]\nname = 'r{number}'\nmatch = {{ {jobs} }}\n{hours}\n{effect}\n");
        }
    }
    Policy::parse(&text).unwrap()
}
