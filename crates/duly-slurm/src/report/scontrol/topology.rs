//! `scontrol show topology`.

use duly_core::{Cluster, Name, NodeId};
use serde_json::{Value as Json, json};

use crate::syntax::fold_hosts;

pub struct SwitchRow<'a> {
    name: &'a Name,
    /// 0 for a switch with no other beneath it.
    level: u32,
    /// All that are beneath it, ascending.
    nodes: Vec<NodeId>,
    children: Vec<&'a Name>,
}

/// With a name, the switch of that name or else those above the node of that name.
pub fn rows<'a>(cluster: &'a Cluster, name: Option<&str>) -> Vec<SwitchRow<'a>> {
    let mut rows: Vec<_> = (cluster.switches.iter())
        .map(|it| SwitchRow { name: &it.name, level: 0, nodes: it.nodes.clone(), children: vec![] })
        .collect();
    // Each switch comes before its parent, so it is whole by the time that it is added to it.
    for (at, switch) in cluster.switches.iter().enumerate() {
        rows[at].nodes.sort_unstable();
        let (level, nodes) = (rows[at].level, rows[at].nodes.clone());
        if let Some(parent) = switch.parent.and_then(|parent| rows.get_mut(parent as usize)) {
            parent.level = parent.level.max(level + 1);
            parent.nodes.extend(nodes);
            parent.children.push(&switch.name);
        }
    }
    if let Some(name) = name {
        let is_switch = rows.iter().any(|row| **row.name == *name);
        rows.retain(|row| match is_switch {
            true => **row.name == *name,
            false => row.node_names(cluster).any(|node| **node == *name),
        });
    }
    rows
}

impl SwitchRow<'_> {
    fn node_names<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Name> {
        self.nodes.iter().filter_map(|id| Some(&cluster.nodes.get(id.index())?.name))
    }

    pub fn line(&self, cluster: &Cluster) -> String {
        let (Self { name, level, children, .. }, nodes) =
            (self, fold_hosts(self.node_names(cluster)));
        let mut line = format!("SwitchName={name} Level={level} LinkSpeed=1 Nodes={nodes}");
        line.extend((*level > 0).then(|| format!(" Switches={}", fold_hosts(children))));
        line
    }

    pub fn json(&self, cluster: &Cluster) -> Json {
        json!({
            "name": **self.name,
            "level": self.level,
            "nodes": fold_hosts(self.node_names(cluster)),
            "switches": fold_hosts(&self.children),
        })
    }
}
