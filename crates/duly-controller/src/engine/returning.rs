//! The nodes that were ready when the last controller went, while their agents look for this one.
//!
//! The state has them as lost, so nothing starts there. This only keeps reports from calling
//! them down before they have had the time to call.

use std::collections::BTreeSet;
use std::sync::Arc;

use duly_core::{ClusterView, Name, NodeId, Private, Span, State, Time};

/// An agent takes 6 s to miss a leader that is paused or cut off, and then has to find the next.
const GRACE: Span = Span::seconds(10);

#[derive(Clone, Default)]
pub(crate) struct Returning {
    nodes: Arc<BTreeSet<Name>>,
    until: Time,
}

impl Returning {
    pub(super) fn after_restart(state: &State, clock: Time) -> Self {
        let nodes = (0..).map(NodeId).zip(&state.cluster().nodes);
        let ready = nodes.filter(|(id, _)| state.is_ready(*id)).map(|(_, it)| it.name.clone());
        Self { nodes: Arc::new(ready.collect()), until: clock + GRACE }
    }

    /// From now on, the state says all that there is to say of it.
    pub(super) fn welcome(&mut self, node: &str) {
        if self.nodes.contains(node) {
            Arc::make_mut(&mut self.nodes).remove(node);
        }
    }

    pub fn excuse(&self, view: &mut ClusterView, clock: Time) {
        if clock < self.until && !view.concealed.contains(&Private::Nodes) {
            for (node, used) in view.cluster.nodes.iter().zip(&mut view.nodes) {
                used.is_ready |= self.nodes.contains(&node.name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use duly_core::{Caller, Cluster, Fact, Node, Uid};

    use super::*;

    #[test]
    fn only_a_node_that_was_ready_is_excused_until_it_calls_or_its_time_is_up() {
        let mut state = State::default();
        let nodes = ["n1", "n2", "n3"].map(|name| Node::new(name.into(), 1, 1000)).into();
        let cluster = Cluster { nodes, ..Cluster::clone(state.cluster()) };
        state.apply(Time(0), &Fact::Configured(Arc::new(cluster))).unwrap();
        let ready = [NodeId(0), NodeId(1)];
        ready.iter().for_each(|it| _ = state.apply(Time(0), &Fact::NodeReady(*it)).unwrap());
        let mut returning = Returning::after_restart(&state, Time(0));
        ready.iter().for_each(|it| _ = state.apply(Time(0), &Fact::NodeLost(*it)).unwrap());
        let shown = |returning: &Returning, clock| {
            let mut view = state.sight(&Caller::user(Uid(1000))).cluster();
            returning.excuse(&mut view, clock);
            Vec::from_iter(view.nodes.iter().map(|it| it.is_ready))
        };
        assert_eq!(shown(&returning, Time(9999)), [true, true, false]);
        assert_eq!(shown(&returning, Time(10_000)), [false; 3]);
        returning.welcome("n1");
        assert_eq!(shown(&returning, Time(1)), [false, true, false]);
    }
}
