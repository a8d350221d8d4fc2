//! The engine and the real store, with model nodes and clients, in virtual time. Controllers and
//! agents crash, commits fail, and messages are lost, late and repeated.
//!
//! A failure prints its seed and its journal. `DULY_SEEDS=17..18` plays that one,
//! and `0..5000` plays many.

mod checks;
mod disk;
mod economy;
mod events;
mod node;
mod rules;
mod site;
mod work;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use world::World;

#[test]
fn nothing_is_lost_started_twice_or_over_allocated() {
    let seeds = std::env::var("DULY_SEEDS").ok();
    let (first, end) = seeds.as_deref().unwrap_or("0..12").split_once("..").expect("FIRST..END");
    let unplayed: Mutex<Range<u64>> = Mutex::new(first.parse().unwrap()..end.parse().unwrap());
    let next_seed = || unplayed.lock().unwrap().next();
    let seen = Mutex::new(BTreeMap::<_, u64>::new());
    let play = || {
        while let Some(seed) = next_seed() {
            for (event, count) in World::new(seed).play() {
                *seen.lock().unwrap().entry(event).or_default() += count;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(play);
        }
    });
    let seen = seen.into_inner().unwrap();
    println!("{seen:#?}");
    let unmet: Vec<_> = events::EVENTS.iter().filter(|event| !seen.contains_key(*event)).collect();
    assert!(seeds.is_some() || unmet.is_empty(), "never happened: {unmet:?}");
}
