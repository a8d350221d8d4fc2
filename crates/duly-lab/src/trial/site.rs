//! Changing the cluster in the middle of a play, where other jobs run than in the record.

use std::sync::Arc;

use duly_core::{Caller, Change, ClosureKind, Cluster, Fact, Name, NodeId, Uid, admit};

use super::Event;
use crate::{Recorder, SimError, Simulation};

pub(super) const OPERATOR: Caller = Caller::owner(Uid(0));

/// What makes no sense here, as for a node that is gone, is passed over.
pub(super) fn enact<R: Recorder>(to: &mut Simulation<R>, event: &Event) -> Result<(), SimError> {
    let node = |name: &Name| to.state().node_id(name);
    let fact = match event {
        Event::Close(name, kind) => return close(to, vec![name.clone()], *kind),
        Event::Configure(cluster) => return configure(to, Cluster::clone(cluster)),
        Event::Open(name) => node(name).map(|node| Fact::NodeOpened { node, by: Uid(0) }),
        Event::Lose(name) => node(name).map(Fact::NodeLost),
        Event::Regain(name) => node(name).map(Fact::NodeReady),
        Event::Site(fact) => applies(to, fact).then(|| fact.clone()),
        Event::Control { .. } | Event::Promise { .. } | Event::Amend { .. } | Event::World(_) => {
            None
        }
    };
    fact.map_or(Ok(()), |fact| to.input(vec![fact]))
}

pub(super) fn applies<R: Recorder>(to: &Simulation<R>, fact: &Fact) -> bool {
    to.state().clone().apply_and_forget(to.now(), fact).is_ok()
}

fn close<R: Recorder>(
    to: &mut Simulation<R>,
    nodes: Vec<Name>,
    kind: ClosureKind,
) -> Result<(), SimError> {
    let change = Change::CloseNodes { nodes, kind, reason: "played".into() };
    let changed = admit::change(to.state(), to.now(), &OPERATOR, change);
    to.input(changed.map(|it| it.facts).unwrap_or_default())?;
    to.advance_to(to.now())
}

/// Jobs that are in the way are stopped, as by a failure. New nodes are ready at once.
pub(super) fn configure<R: Recorder>(
    to: &mut Simulation<R>,
    mut new: Cluster,
) -> Result<(), SimError> {
    let old = Arc::clone(to.state().cluster());
    new.settings.first_job_id = old.settings.first_job_id;
    if *old == new {
        return Ok(());
    }
    let added =
        (0..).map(NodeId).zip(&new.nodes).filter(|(_, it)| to.state().node_id(&it.name).is_none());
    let ready: Vec<_> = added.map(|(node, _)| Fact::NodeReady(node)).collect();
    let new = Arc::new(new);
    let fact = Fact::Configured(Arc::clone(&new));
    // First from the nodes that change, and then from all.
    for spares_the_same in [true, false] {
        if applies(to, &fact) {
            break;
        }
        let busy = (0..).map(NodeId).zip(&old.nodes).filter(|(id, node)| {
            to.state().jobs_on(*id).next().is_some()
                && !(spares_the_same && new.nodes.contains(node))
        });
        let busy: Vec<_> = busy.map(|(id, _)| id).collect();
        to.input(admit::abandon_nodes(to.state(), to.now(), &busy))?;
        to.advance_to(to.now())?;
    }
    to.input([fact].into_iter().chain(ready).collect())
}
