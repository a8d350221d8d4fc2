//! Holding figures against what a policy says that it wants.

use duly_core::{Length, Policy, Proportion};
use serde::{Deserialize, Serialize};

use super::results::seconds;
use super::{Figures, Group};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objective {
    /// Its key, or `rule NAME`.
    pub name: String,
    /// If so, the values are seconds and `wanted` is the most. If not, they are parts of 1, and it
    /// is the least.
    pub is_wait: bool,
    pub wanted: f64,
    pub got: f64,
    pub is_met: bool,
}

/// `rules` are the groups by rule. An objective that nothing bears on is left out.
pub fn objectives(policy: &Policy, figures: &Figures, rules: &[Group]) -> Vec<Objective> {
    let wait = |name: &str, most: Option<Length>, got: f64| {
        let wanted = seconds(most.filter(|_| figures.jobs > 0)?.0);
        Some(Objective { name: name.to_owned(), is_wait: true, wanted, got, is_met: got <= wanted })
    };
    let part = |name: &str, least: Option<Proportion>, got: Option<f64>| {
        let (wanted, got) = (least?.as_fraction(), got?);
        Some(Objective {
            name: name.to_owned(),
            is_wait: false,
            wanted,
            got,
            is_met: got >= wanted,
        })
    };
    let of_rules = rules.iter().map(|group| {
        let most = policy.book.rule(&group.name)?.acceptable_wait;
        wait(&format!("rule {}", group.name), most, group.p90_wait_s)
    });
    let wanted = &policy.book.objectives;
    let general = [
        wait("mean_wait", wanted.mean_wait, figures.mean_wait_s),
        wait("p90_wait", wanted.p90_wait, figures.p90_wait_s),
        wait("p99_wait", wanted.p99_wait, figures.p99_wait_s),
        wait("max_wait", wanted.max_wait, figures.max_wait_s),
        part("cpu_use", wanted.cpu_use, Some(figures.utilisation)),
        part("memory_use", wanted.memory_use, figures.memory_utilisation),
        part("gpu_use", wanted.gpu_use, figures.gpu_utilisation),
        part("promises_kept", wanted.promises_kept, figures.part_kept()),
    ];
    general.into_iter().chain(of_rules).flatten().collect()
}
