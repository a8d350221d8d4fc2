//! Whom the nodes that look idle are held for.

use std::collections::BTreeMap;

use duly_core::{Job, JobId, Limit, Name, NodeId, State, Time};
use duly_slurm::syntax::fold_hosts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Stamp;
use crate::audit::{Party, service_state};

const MOST_GROUPS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Idle {
    pub nodes: String,
    #[serde(flatten)]
    pub held: Held,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "held_for", rename_all = "snake_case")]
pub enum Held {
    Job {
        #[serde(flatten)]
        party: Party,
        from: Option<Stamp>,
        promised: bool,
    },
    Reservation {
        /// `None` for one that the reader may not know.
        name: Option<String>,
        from: Stamp,
    },
    Itself,
    OutOfService {
        state: String,
    },
    /// They lack something that it asks for, or it has ruled them out.
    Unsuitable,
    /// They are free, and are not all that it needs.
    Nobody,
    /// They are free, and it waits for something other than nodes.
    NotAwaited,
    /// It would end later there, would pay too much, or would take what is kept for GPUs.
    PassedUp,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Job(Time, JobId),
    Reservation(Time, Name),
    Itself,
    OutOfService(&'static str),
    Unsuitable,
    Nobody,
}

pub(super) fn explain(state: &State, own: &Job, awaits_nodes: bool) -> Vec<Idle> {
    let (view, usable) = (state.cluster_view(), state.nodes_of_use_to(own.id));
    let until = match own.request.time_limit() {
        Limit::Finite(limit) => state.now() + limit + view.cluster.settings.margins.total(),
        Limit::Unlimited => Time::MAX,
    };
    // For each node, the first claim on it that the job would run into.
    let mut claims = BTreeMap::<NodeId, (Time, Key)>::new();
    let mut claim = |node, from: Time, key| {
        if claims.get(&node).is_none_or(|(first, _)| from < *first) {
            claims.insert(node, (from, key));
        }
    };
    for (id, slot) in state.held_slots().filter(|(id, slot)| *id == own.id || slot.start < until) {
        for share in &slot.allocation.shares {
            match id == own.id {
                true => claim(share.node, Time::MAX, Key::Itself),
                false => claim(share.node, slot.start, Key::Job(slot.start, id)),
            }
        }
    }
    for it in
        view.reservations.iter().filter(|it| Some(&it.name) != own.request.reservation.as_ref())
    {
        if let Some((from, _)) = it.occurrence_after(state.now()).filter(|(from, _)| *from < until)
        {
            let nodes = it.nodes.iter().filter_map(|name| state.node_id(name));
            nodes.for_each(|node| claim(node, from, Key::Reservation(from, it.name.clone())));
        }
    }

    let partitions =
        view.cluster.partitions.iter().filter(|it| own.request.partitions.contains(&it.name));
    let mut nodes: Vec<_> = partitions.flat_map(|it| &it.nodes).copied().collect();
    nodes.sort_unstable();
    nodes.dedup();
    let mut groups = BTreeMap::<Key, Vec<&Name>>::new();
    for id in nodes {
        let (node, used) = (&view.cluster.nodes[id.index()], view.nodes[id.index()].used_cpus);
        let key = match (service_state(state, id), claims.remove(&id)) {
            _ if used >= node.cpus => continue,
            _ if usable.binary_search(&id).is_err() => Key::Unsuitable,
            (Some(word), _) => Key::OutOfService(word),
            (None, Some((_, key))) => key,
            (None, None) => Key::Nobody,
        };
        if used == 0 || matches!(key, Key::Job(..) | Key::Reservation(..)) {
            groups.entry(key).or_default().push(&node.name);
        }
    }
    let is_passed_up =
        state.forgone_start(own.id, state.now()).is_some_and(|it| it.start == state.now())
            || state.kept_for_gpus(own.id, state.now()).is_some()
            || state.waits_for_price(own.id, state.now());
    let idle = |(key, nodes)| {
        let held = match key {
            Key::Nobody | Key::Itself if is_passed_up => Held::PassedUp,
            key => held(state, key, awaits_nodes)?,
        };
        Some(Idle { nodes: fold_hosts(nodes), held })
    };
    groups.into_iter().filter_map(idle).take(MOST_GROUPS).collect()
}

fn held(state: &State, key: Key, awaits_nodes: bool) -> Option<Held> {
    Some(match key {
        Key::Job(_, id) => {
            let (job, view) = (state.job(id)?, state.view(id)?);
            let duly_core::Phase::Waiting { planned, .. } = view.phase else { return None };
            let from = planned?.start.map(Into::into);
            Held::Job { party: Party::of(job), from, promised: job.promise.is_some() }
        }
        Key::Reservation(from, name) => {
            Held::Reservation { name: Some(name.to_string()), from: from.into() }
        }
        Key::Itself => Held::Itself,
        Key::OutOfService(word) => Held::OutOfService { state: word.to_owned() },
        Key::Unsuitable => Held::Unsuitable,
        Key::Nobody if awaits_nodes => Held::Nobody,
        Key::Nobody => Held::NotAwaited,
    })
}
