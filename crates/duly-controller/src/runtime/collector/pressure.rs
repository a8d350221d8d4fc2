//! Which nodes are under pressure. One comes under it after several readings in a row at the site's
//! threshold, and out of it after as many below half of that, so the journal sees no flicker.

use std::collections::BTreeMap;

use duly_core::telemetry::{Load, Probe};
use duly_core::{Name, NodeId, Sampling, Span, State, Time};
use duly_store::Measured;

const IN_A_ROW: u32 = 3;
/// How much more than its jobs hold a host must be using for a wait for CPUs to count.
const SPILL_MILLI: u64 = 500;

/// Only the nodes that are under pressure, or on their way there.
pub(super) struct Pressures(BTreeMap<Name, Watch>);

struct Watch {
    is_pressed: bool,
    /// How many readings in a row have spoken against that.
    streak: u32,
    fresh_until: Time,
}

fn sampling(state: &State) -> Sampling {
    state.cluster().settings.on_nodes.sampling
}

fn name(state: &State, node: NodeId) -> &Name {
    &state.cluster().nodes[node.index()].name
}

/// The worst that was measured. A job that crowds its own cores does no harm to the next one's.
fn stall_permille(state: &State, node: NodeId, load: &Load, is_host: bool) -> Option<u64> {
    let spills = || {
        let runs = state.jobs_on(node).filter_map(|job| job.run.as_ref());
        let shares = runs.filter(|run| run.suspension.is_none()).flat_map(|run| {
            let shares = &run.allocation.shares;
            shares.binary_search_by_key(&node, |share| share.node).map(|at| &shares[at])
        });
        let held: u64 = shares.map(|share| u64::from(share.cpus)).sum();
        load.cpu_milli > Some(held * 1000 + SPILL_MILLI)
    };
    let cpu = load.cpu_stall_permille.filter(|_| !is_host || spills());
    cpu.max(load.memory_stall_permille).max(load.io_stall_permille)
}

impl Pressures {
    /// What an earlier controller recorded stands for as long as a reading would.
    pub fn as_recorded(state: &State, now: Time) -> Self {
        let fresh_until = now + sampling(state).interval.map_or(Span::ZERO, Sampling::freshness);
        let watch =
            |node| (name(state, node).clone(), Watch { is_pressed: true, streak: 0, fresh_until });
        Self(state.pressed_nodes().map(watch).collect())
    }

    pub fn note(&mut self, state: &State, measured: &Measured, is_host: bool) {
        let Probe::Node(name) = &measured.probe else { return };
        let Some((node, percent)) = state.node_id(name).zip(sampling(state).pressure_percent)
        else {
            return;
        };
        let (stall, threshold) =
            (stall_permille(state, node, &measured.reading.load, is_host), u64::from(percent) * 10);
        let known = self.0.remove(name).filter(|it| it.fresh_until >= measured.reading.at);
        let (was_pressed, streak) = known.map_or((false, 0), |it| (it.is_pressed, it.streak));
        let speaks_against = match was_pressed {
            true => stall < Some(threshold / 2),
            false => stall >= Some(threshold),
        };
        let (is_pressed, streak) = match speaks_against {
            true if streak + 1 == IN_A_ROW => (!was_pressed, 0),
            true => (was_pressed, streak + 1),
            false => (was_pressed, 0),
        };
        if is_pressed || streak > 0 {
            let watch = Watch { is_pressed, streak, fresh_until: measured.fresh_until };
            self.0.insert(name.clone(), watch);
        }
    }

    /// Where the state differs. With one node there is no other to prefer, so nothing is recorded.
    pub fn news(&mut self, state: &State, now: Time) -> Vec<(Name, bool)> {
        let matters = state.cluster().nodes.len() > 1 && sampling(state).pressure_percent.is_some();
        self.0.retain(|_, watch| matters && watch.fresh_until >= now);
        let is_pressed = |name: &Name| self.0.get(name).is_some_and(|watch| watch.is_pressed);
        let is_unrecorded = |name: &&Name| {
            is_pressed(name) && state.node_id(name).is_some_and(|node| !state.is_pressed(node))
        };
        let over = state.pressed_nodes().map(|node| name(state, node)).filter(|it| !is_pressed(it));
        let begun = self.0.keys().filter(is_unrecorded);
        over.chain(begun).map(|name| (name.clone(), is_pressed(name))).collect()
    }
}

#[cfg(test)]
mod tests {
    use duly_core::Fact;
    use duly_core::telemetry::Reading;

    use super::*;
    use crate::runtime::collector::intake::tests::with_a_job;

    /// Readings of `n1`, ten seconds apart, and after each whether the state has it under pressure.
    fn follow(state: &mut State, loads: impl IntoIterator<Item = Option<Load>>) -> String {
        let mut pressures = Pressures::as_recorded(state, state.now());
        let step = |load: Option<Load>| {
            let at = state.now() + Span::seconds(10);
            if let Some(load) = load {
                let reading = Reading { at, load, ..Reading::default() };
                let (probe, fresh_until) = (Probe::Node("n1".into()), at + Span::seconds(32));
                pressures.note(state, &Measured { probe, reading, fresh_until, nodes: 1 }, true);
            }
            *state = state.as_of(at);
            for (_, is_pressed) in pressures.news(state, at) {
                assert_ne!(is_pressed, state.is_pressed(NodeId(0)));
                state.apply(at, &Fact::NodePressure { node: NodeId(0), is_pressed }).unwrap();
            }
            if state.is_pressed(NodeId(0)) { '#' } else { '.' }
        };
        loads.into_iter().map(step).collect()
    }

    fn stalled(percent: u64) -> Option<Load> {
        Some(Load { memory_stall_permille: Some(percent * 10), ..Load::default() })
    }

    #[test]
    fn pressure_begins_and_ends_only_after_several_readings_in_a_row() {
        let percents = [90, 90, 39, 40, 40, 40, 20, 20, 20, 0, 0, 25, 19, 19, 19, 39];
        assert_eq!(follow(&mut with_a_job(), percents.map(stalled)), ".....#########..");
    }

    #[test]
    fn pressure_lapses_without_readings_and_after_a_restart_too() {
        let mut state = with_a_job();
        let begins = [stalled(90); 3];
        assert_eq!(follow(&mut state, begins.into_iter().chain([None; 4])), "..####.");
        assert_eq!(follow(&mut state, begins), "..#");
        assert_eq!(follow(&mut state, [None; 4]), "###.");
    }

    #[test]
    fn a_job_that_crowds_only_its_own_cores_puts_no_pressure_on_its_host() {
        let crowded = |cpu_milli| {
            Some(Load {
                cpu_milli: Some(cpu_milli),
                cpu_stall_permille: Some(900),
                ..Load::default()
            })
        };
        assert_eq!(follow(&mut with_a_job(), [crowded(2000); 3]), "...");
        assert_eq!(follow(&mut with_a_job(), [crowded(4000); 3]), "..#");
    }
}
