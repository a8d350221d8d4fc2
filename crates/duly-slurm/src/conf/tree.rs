//! From switches that list what is plugged into them, to a tree.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Name, NodeId, Switch};

use super::names::undeclared;

const MAX_SWITCHES: usize = 65_536;
const MAX_LEVELS: usize = 32;

/// A switch as it is declared.
pub struct Branch {
    pub name: Name,
    pub nodes: Vec<NodeId>,
    pub switches: Vec<String>,
}

pub struct Tree {
    /// Each comes before its parent.
    pub switches: Vec<Switch>,
    /// The first branch that lists a node or a switch which an earlier one has. That one keeps it.
    pub first_to_share: Option<usize>,
}

pub struct Fault {
    /// A position among the branches.
    pub branch: usize,
    pub cause: String,
}

pub fn arrange(branches: &[Branch]) -> Result<Tree, Fault> {
    let children = children(branches)?;
    let order = children_first(branches, &children)?;
    check_levels(&order, &children)?;
    let mut positions = vec![0; branches.len()];
    order.iter().zip(0..).for_each(|(branch, position)| positions[*branch] = position);

    let bare =
        |it: &usize| Switch { name: branches[*it].name.clone(), parent: None, nodes: vec![] };
    let mut switches: Vec<_> = order.iter().map(bare).collect();
    let (mut plugged, mut first_to_share) = (BTreeSet::new(), None);
    for (at, branch) in branches.iter().enumerate() {
        let own: Vec<_> = branch.nodes.iter().copied().filter(|it| plugged.insert(*it)).collect();
        let mut shares = own.len() < branch.nodes.len();
        switches[positions[at] as usize].nodes = own;
        for child in &children[at] {
            let parent = &mut switches[positions[*child] as usize].parent;
            shares |= *parent.get_or_insert(positions[at]) != positions[at];
        }
        first_to_share = first_to_share.or(shares.then_some(at));
    }
    Ok(Tree { switches, first_to_share })
}

fn check_levels(order: &[usize], children: &[Vec<usize>]) -> Result<(), Fault> {
    let mut levels = vec![0; order.len()];
    for &branch in order {
        levels[branch] = 1 + children[branch].iter().map(|it| levels[*it]).max().unwrap_or(0);
        if levels[branch] > MAX_LEVELS {
            return Err(Fault {
                branch,
                cause: format!("switches may be {MAX_LEVELS} deep at most"),
            });
        }
    }
    Ok(())
}

fn children(branches: &[Branch]) -> Result<Vec<Vec<usize>>, Fault> {
    if branches.len() > MAX_SWITCHES {
        let cause = format!("a cluster may have {MAX_SWITCHES} switches at most");
        return Err(Fault { branch: MAX_SWITCHES, cause });
    }
    let mut by_name = BTreeMap::new();
    for (branch, Branch { name, .. }) in branches.iter().enumerate() {
        if by_name.insert(&**name, branch).is_some() {
            return Err(Fault { branch, cause: format!("switch {name} is declared twice") });
        }
    }
    let find = |branch, name: &str| {
        let fault = || Fault { branch, cause: undeclared("switch", name, by_name.keys().copied()) };
        by_name.get(name).copied().ok_or_else(fault)
    };
    let of = |(at, it): (usize, &Branch)| it.switches.iter().map(|name| find(at, name)).collect();
    branches.iter().enumerate().map(of).collect()
}

/// A walk with a stack of its own, since a file may chain any number of switches.
fn children_first(branches: &[Branch], children: &[Vec<usize>]) -> Result<Vec<usize>, Fault> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        OnPath,
        Done,
    }
    let (mut marks, mut order) = (vec![Mark::New; branches.len()], Vec::new());
    for root in 0..branches.len() {
        let mut path = Vec::from_iter((marks[root] == Mark::New).then_some((root, 0)));
        while let Some((branch, next)) = path.pop() {
            let Some(&child) = children[branch].get(next) else {
                marks[branch] = Mark::Done;
                order.push(branch);
                continue;
            };
            marks[branch] = Mark::OnPath;
            path.push((branch, next + 1));
            match marks[child] {
                Mark::New => path.push((child, 0)),
                Mark::Done => {}
                Mark::OnPath => {
                    let ring = path.iter().map(|(it, _)| *it).skip_while(|it| *it != child);
                    let ring: Vec<_> = ring.chain([child]).map(|it| &*branches[it].name).collect();
                    let cause = format!("the switches form a cycle: {}", ring.join(" -> "));
                    return Err(Fault { branch, cause });
                }
            }
        }
    }
    Ok(order)
}
