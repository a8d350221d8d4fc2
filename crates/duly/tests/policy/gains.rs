//! The examples of bandwidth, mixed hardware and locality: each gains where it is needed, and loses
//! nothing where it is not.

use crate::compare::json_of;
use crate::repository;

/// The mean turnaround with the feature, as a part of that without it.
fn ratio(example: &str, scenario: &str, load: f64) -> f64 {
    let line = format!(
        "policy compare {scenario}.scenario --config cluster.toml --policy off.toml --policy default --load {load}"
    );
    let report = json_of(&repository().join("examples").join(example), &line);
    let [off, on] = [0, 1].map(|it| &report["policies"][it]);
    assert_eq!((&on["jobs"], &on["refused"]), (&off["jobs"], &0.into()), "{line}");
    on["mean_turnaround_s"].as_f64().unwrap() / off["mean_turnaround_s"].as_f64().unwrap()
}

/// On the cluster as it is, and on a busy one.
fn holds(example: &str, scenario: &str, at_most: [f64; 2]) {
    let ratios = [1.0, 1.5].map(|load| ratio(example, scenario, load));
    assert!(ratios[0] <= at_most[0] && ratios[1] <= at_most[1], "{scenario}: {ratios:?}");
}

/// Any change of order in a queue moves its mean by about a hundredth.
const NO_LOSS: [f64; 2] = [1.01; 2];

#[test]
fn bandwidth_gains_among_heavy_users_and_costs_light_ones_nothing() {
    holds("bandwidth", "heavy", [0.95, 0.9]);
    holds("bandwidth", "light", NO_LOSS);
}

#[test]
fn mixed_hardware_gains_where_speeds_differ_and_costs_nothing_elsewhere() {
    holds("mixed-hardware", "uneven", [0.97, 0.85]);
    holds("mixed-hardware", "even", NO_LOSS);
}

#[test]
fn locality_gains_with_large_datasets_and_costs_nothing_with_small_ones() {
    holds("data-locality", "large", [0.8, 0.95]);
    holds("data-locality", "small", NO_LOSS);
}
