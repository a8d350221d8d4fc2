//! The engine and the real store, with model nodes and clients, in virtual time. Controllers and
//! agents crash, commits fail, and messages are lost, late and repeated.
//!
//! A failure prints its seed. `DULY_SEEDS=17..18` plays that one, and `0..5000` plays many.

mod checks;
mod disk;
mod node;
mod work;
mod world;

use std::collections::BTreeMap;

use world::World;

#[test]
fn nothing_is_lost_started_twice_or_over_allocated() {
    let seeds = std::env::var("DULY_SEEDS").ok();
    let (first, end) = seeds.as_deref().unwrap_or("0..40").split_once("..").expect("FIRST..END");
    let mut seen = BTreeMap::<_, u64>::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        for (event, count) in World::new(seed).play() {
            *seen.entry(event).or_default() += count;
        }
    }
    println!("{seen:#?}");
    // Otherwise the test could pass by never meeting a fault.
    let unmet: Vec<_> = world::EVENTS.iter().filter(|event| !seen.contains_key(*event)).collect();
    assert!(seeds.is_some() || unmet.is_empty(), "never happened: {unmet:?}");
}
