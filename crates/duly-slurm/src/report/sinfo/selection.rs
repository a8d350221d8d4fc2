//! The partitions and nodes that `sinfo`'s options choose.

use std::collections::HashSet;
use std::rc::Rc;

use duly_core::{ClusterView, Name};

use super::nodes::NodeState::{Allocated, Idle, Mixed, NotResponding};
use super::nodes::{NodeRow, NodeState, NodeUse};
use crate::Failure;
use crate::report::asked::Asked;
use crate::report::options::Key;

const ANY: &[NodeState] = &[Idle, Allocated, Mixed, NotResponding];
const WORDS: &[(&str, &[NodeState])] = &[
    ("all", ANY),
    ("idle", &[Idle]),
    ("allocated", &[Allocated, Mixed]),
    ("mixed", &[Mixed]),
    ("down", &[NotResponding]),
    ("no_respond", &[NotResponding]),
];
/// Slurm's other states, which no node here is ever in.
const OTHER_WORDS: &str = "cloud,completing,drained,draining,fail,future,maint,npc,perfctrs,planned,\
    power_down,power_up,powered_down,powering_down,powering_up,reboot,reboot_issued,\
    reboot_requested,reserved,resv,unknown";
const SHORTEST_WORD: usize = 3;

pub struct Selection {
    partitions: Vec<Name>,
    nodes: HashSet<Name>,
    states: Vec<NodeState>,
    pub lists_reasons: bool,
}

impl Selection {
    pub fn read(asked: &Asked) -> Result<Self, Failure> {
        let mut states = read_states(asked)?;
        let lists_reasons = asked.has(Key::Reasons);
        if asked.has(Key::Dead) || lists_reasons {
            states.retain(|state| *state == NotResponding);
        }
        if asked.has(Key::Responding) {
            states.retain(|state| *state != NotResponding);
        }
        let nodes = asked.hosts()?.into_iter().collect();
        Ok(Self { partitions: asked.list(Key::Partitions), nodes, states, lists_reasons })
    }

    /// Each chosen partition with its chosen nodes, which may be none.
    pub fn partitions(&self, view: &Rc<ClusterView>) -> Vec<NodeRow> {
        let is_chosen = |row: &NodeRow| {
            self.partitions.is_empty()
                || row.partition().is_some_and(|it| self.partitions.contains(&it.name))
        };
        let mut rows: Vec<_> = NodeRow::whole_partitions(view).filter(is_chosen).collect();
        rows.iter_mut().for_each(|row| row.nodes.retain(|node| self.has(view, *node)));
        rows
    }

    /// Without `--partition`, this includes the nodes that are in none.
    pub fn distinct_nodes(&self, view: &Rc<ClusterView>) -> Vec<NodeRow> {
        let members: HashSet<_> =
            self.partitions(view).into_iter().flat_map(|it| it.nodes).collect();
        let is_chosen = |node: &usize| match self.partitions.is_empty() {
            true => self.has(view, *node),
            false => members.contains(node),
        };
        (0..view.nodes.len()).filter(is_chosen).map(|it| NodeRow::of_node(view, it, None)).collect()
    }

    fn has(&self, view: &ClusterView, node: usize) -> bool {
        view.cluster.nodes.get(node).zip(view.nodes.get(node)).is_some_and(|(node, used)| {
            (self.nodes.is_empty() || self.nodes.contains(&node.name))
                && self.states.contains(&NodeUse { node, used }.state())
        })
    }
}

fn read_states(asked: &Asked) -> Result<Vec<NodeState>, Failure> {
    let Some(text) = asked.last(Key::States) else { return Ok(ANY.to_vec()) };
    let words = || WORDS.iter().copied().chain(OTHER_WORDS.split(',').map(|word| (word, &[][..])));
    let mut named = Vec::new();
    for item in text.split([',', '&']).filter(|item| !item.is_empty()) {
        let typed = item.to_lowercase();
        let found =
            words().find(|(word, _)| typed.len() >= SHORTEST_WORD && word.starts_with(&typed));
        let (_, states) = found.ok_or_else(|| {
            let valid = words().map(|(word, _)| word).collect::<Vec<_>>().join(",");
            let failure = asked.error(format_args!("Bad state string: \"{item}\""));
            failure.then(format!("sinfo: error: valid states: {valid}"))
        })?;
        named.push(states);
    }
    let needed = if text.contains('&') { named.len() } else { named.len().min(1) };
    let is_named =
        |state: &NodeState| named.iter().filter(|it| it.contains(state)).count() >= needed;
    Ok(ANY.iter().copied().filter(is_named).collect())
}
