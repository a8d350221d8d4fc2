//! The names of nodes, and the lists that refer to them, in either form of a configuration.

use std::collections::BTreeMap;

use duly_core::{MAX_NODES, Name, NodeId};

use super::values::quoted;
use crate::syntax::expand_hosts;

type Result<T> = std::result::Result<T, String>;

pub const MAX_PARTITIONS: usize = 1000;
/// Short lines can stand for many names, so a file's size does not bound the work.
const MAX_NAMES_IN_ALL: usize = 10_000_000;

/// Names go into paths, host lists and columns, so they are kept plain.
pub fn check_name(name: &str) -> Result<Name> {
    let rule = "up to 64 letters, digits, dots, dashes and underscores, from a letter or digit";
    let is_plain = name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    match is_plain {
        true => Ok(name.into()),
        false => Err(format!("{} cannot be a name: use {rule}", quoted(name))),
    }
}

pub(super) fn undeclared<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> String {
    let start: String = name.chars().take(64).collect();
    let nearest = known.min_by_key(|known| strsim::osa_distance(&start, known));
    let nearest = nearest.map(|it| format!("; the nearest is {it}")).unwrap_or_default();
    format!("{what} {} is not declared{nearest}", start.escape_debug())
}

/// The nodes that have been declared, in order, and named sets of them.
#[derive(Default)]
pub struct NodeIndex {
    ids: BTreeMap<Name, NodeId>,
    sets: BTreeMap<Name, Vec<NodeId>>,
    names_seen: usize,
}

impl NodeIndex {
    pub fn declare(&mut self, name: &str) -> Result<Name> {
        let (name, id) = (check_name(name)?, self.ids.len());
        if id == MAX_NODES {
            return Err(format!("a cluster may have {MAX_NODES} nodes at most"));
        }
        match self.ids.insert(name.clone(), NodeId(id as u32)) {
            None => Ok(name),
            Some(_) => Err(format!("node {name} is declared twice")),
        }
    }

    pub(super) fn declare_set(&mut self, name: &str, nodes: Vec<NodeId>) -> Result<()> {
        let name = check_name(name)?;
        if self.ids.contains_key(&name) || self.sets.insert(name.clone(), nodes).is_some() {
            return Err(format!("{name} is the name of a node or of another set"));
        }
        Ok(())
    }

    pub(super) fn id(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    pub(super) fn count_names(&mut self, more: usize) -> Result<()> {
        self.names_seen += more;
        match self.names_seen {
            ..=MAX_NAMES_IN_ALL => Ok(()),
            _ => Err(format!("the lists may stand for {MAX_NAMES_IN_ALL} names in all")),
        }
    }

    /// The names of a host list, whatever they are of.
    pub fn expand(&mut self, list: &str) -> Result<Vec<String>> {
        let names = expand_hosts(list).map_err(|cause| cause.to_string())?;
        self.count_names(names.len())?;
        Ok(names)
    }

    /// A host list of nodes and sets, or `ALL`. The result ascends.
    pub fn resolve(&mut self, list: &str) -> Result<Vec<NodeId>> {
        if list.eq_ignore_ascii_case("ALL") {
            self.count_names(self.ids.len())?;
            return Ok((0..).take(self.ids.len()).map(NodeId).collect());
        }
        let mut nodes = Vec::new();
        for name in self.expand(list)? {
            match (self.id(&name), self.sets.get(&*name)) {
                (Some(id), _) => nodes.push(id),
                (None, Some(set)) => {
                    nodes.extend(set);
                    self.count_names(set.len())?;
                }
                (None, None) => {
                    let known = self.ids.keys().chain(self.sets.keys());
                    return Err(undeclared("node", &name, known.map(|it| &**it)));
                }
            }
        }
        nodes.sort_unstable();
        nodes.dedup();
        Ok(nodes)
    }
}
