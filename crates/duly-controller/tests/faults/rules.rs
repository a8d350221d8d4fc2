//! Random rules for a policy.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use crate::site::pick;

const SELECTORS: [&str; 6] = [
    "",
    "match.user = 'ada'",
    "match.account = 'science'",
    "match.min_gpus = 1",
    "when = 'job.name == \"a\"'",
    "when = '4 / job.gpus > 1'",
];

const EFFECTS: [&str; 14] = [
    "priority = 'job.cpus * 10'",
    "start_within = '8m'",
    "finish_within = '20m'\ndeadline_boost = { within = '10m', points = 100 }",
    "quota = { running_jobs = 2 }",
    "quota = { per = 'account', cpus = 12 }",
    "flood_cap = { running_jobs = 1 }",
    "equal_access = { to = 'cpus', window = '24m' }",
    "urgent = true",
    "urgent = true\nurgent_budget = { cpu_hours = 1, window = '24m' }",
    "preemptible = { mode = 'requeue', grace = '10s' }",
    "preemptible = { mode = 'suspend', guaranteed_runtime = '30s' }",
    "apart = 'name'",
    "alone = 'user'",
    "defaults = { time = '3m' }",
];

/// A few `[[rule]]` tables. Their names recur, so one policy changes another's rules.
pub fn text(random: &mut ChaCha8Rng) -> String {
    let rule = |number| {
        let (selector, effect) = (pick(random, &SELECTORS), pick(random, &EFFECTS));
        format!("[[rule]]\nname = 'r{number}'\n{selector}\n{effect}\n")
    };
    let rules: Vec<_> = (0..4).map(rule).collect();
    rules[..random.random_range(1..=rules.len())].concat()
}
