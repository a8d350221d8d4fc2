//! Finding room for what Slurm ran.
//!
//! Slurm reports a job's nodes and its totals, but not how much it held on each. The floor is a dry
//! run over all the starts and ends. It spreads each job evenly, moves amounts between a job's nodes
//! where that leaves one overfull, and enlarges a node only while nothing else helps.

mod layout;
mod pauses;
mod spells;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use duly_core::{Cluster, JobId, Name, NodeId, Span, State, Time};
use layout::Layout;
use pauses::Pause;
use spells::Spell;

use super::row::{Amounts, CPUS, GPUS, MEMORY, Row};
use super::scribe::{Event, Kind};

pub(super) type Pieces = Vec<(NodeId, Amounts)>;

/// All that must be known before the first fact is written.
pub(super) struct Draft {
    pub cluster: Cluster,
    pub events: Vec<Event>,
    pub notes: Vec<String>,
    pub spells: Vec<Spell>,
    lists: HashMap<Name, Arc<[NodeId]>>,
    /// By row: those that are not spread evenly over their listed nodes.
    uneven: HashMap<usize, Pieces>,
}

impl Draft {
    /// `state` has what runs already. Its nodes are the first of the cluster's.
    pub fn new(
        cluster: Cluster,
        state: &State,
        rows: &[Row],
        events: Vec<Event>,
        until: Time,
    ) -> Self {
        let layout = Layout::new(cluster, rows, state.running_jobs().next().is_none());
        let nodes = layout.size.len();
        let mut floor = Floor {
            layout,
            used: vec![[0; 3]; nodes],
            wide: vec![Vec::new(); nodes],
            running: HashMap::new(),
            uneven: HashMap::new(),
            events: Vec::with_capacity(events.len()),
            pausable: vec![Vec::new(); nodes],
            timers: BTreeSet::new(),
            spells: Vec::new(),
            stretched: BTreeMap::new(),
        };
        for job in state.running_jobs() {
            held_by(state, job.id).into_iter().for_each(|(node, it)| floor.add(node, it));
        }
        for event in events {
            let (at, place, row) = (event.at, event.row as usize, &rows[event.row as usize]);
            // At one instant, a job returns after the ends and before the starts.
            floor.pause_before(if event.kind == Kind::Start { at + Span(1) } else { at });
            let freed = match event.kind {
                Kind::Start => {
                    floor.start(at, place, row, Pause::of(row, until));
                    Vec::new()
                }
                Kind::End if row.has_begun => held_by(state, row.id),
                Kind::End => floor.end(place),
                _ => Vec::new(),
            };
            floor.events.push(event);
            if !freed.is_empty() {
                floor.vacate(freed.clone());
                freed.iter().for_each(|(node, _)| floor.let_back(at, *node));
                floor.close_spell(at);
            }
        }
        floor.pause_before(until + Span(1));
        floor.unstretch();
        floor
            .running
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| _ = floor.end(it));
        let Floor { layout, events, spells, uneven, .. } = floor;
        let (cluster, lists, notes) = layout.finish();
        Self { cluster, events, notes, spells, lists, uneven }
    }

    /// Ascending by node.
    pub fn pieces(&self, place: usize, row: &Row) -> Pieces {
        let listed = || row.nodes.as_ref().and_then(|list| self.lists.get(list));
        let even = || evenly(listed().map_or(&[], |it| &**it), row.amounts);
        self.uneven.get(&place).cloned().unwrap_or_else(even)
    }
}

/// A suspended job holds no CPUs.
fn held_by(state: &State, id: JobId) -> Pieces {
    let Some(run) = state.job(id).and_then(|job| job.run.as_ref()) else { return Vec::new() };
    let shares = run.allocation.shares.iter();
    let cpus = |cpus: u32| if run.suspension.is_some() { 0 } else { cpus.into() };
    shares.map(|it| (it.node, [cpus(it.cpus), it.memory_mib, it.gpus.len().into()])).collect()
}

/// The part that falls to one of `count`. The first ones get what is left over.
pub(super) fn part_of(total: u64, count: usize, place: usize) -> u64 {
    total / count as u64 + u64::from((place as u64) < total % count as u64)
}

fn evenly(nodes: &[NodeId], amounts: Amounts) -> Pieces {
    let piece = |(place, node): (usize, &NodeId)| {
        let mut own = amounts.map(|total| part_of(total, nodes.len(), place));
        own[CPUS] = own[CPUS].max(1);
        (*node, own)
    };
    nodes.iter().enumerate().map(piece).collect()
}

struct Tenant {
    pieces: Pieces,
    /// For each piece, the least that its node has had free since the start.
    slack: Vec<Amounts>,
    is_uneven: bool,
    pause: Option<Pause>,
}

struct Floor {
    layout: Layout,
    used: Vec<Amounts>,
    /// For each node, the rows and pieces that can be moved: those of jobs on several nodes.
    wide: Vec<Vec<(usize, usize)>>,
    running: HashMap<usize, Tenant>,
    uneven: HashMap<usize, Pieces>,
    /// Those that are done, with the suspensions and the spells among them.
    events: Vec<Event>,
    /// For each node, the rows that were suspended at some time.
    pausable: Vec<Vec<usize>>,
    timers: BTreeSet<(Time, usize)>,
    spells: Vec<Spell>,
    /// The nodes of the present spell, with the CPUs that they really have.
    stretched: BTreeMap<NodeId, u64>,
}

impl Floor {
    fn free(&self, node: NodeId) -> Amounts {
        let (size, used) = (self.layout.size[node.index()], self.used[node.index()]);
        [CPUS, MEMORY, GPUS].map(|it| size[it].saturating_sub(used[it]))
    }

    fn add(&mut self, node: NodeId, amounts: Amounts) {
        self.used[node.index()].iter_mut().zip(amounts).for_each(|(used, more)| *used += more);
    }

    fn vacate(&mut self, pieces: Pieces) {
        for (node, amounts) in pieces {
            let used = self.used[node.index()].iter_mut();
            used.zip(amounts).for_each(|(used, less)| *used = used.saturating_sub(less));
        }
    }

    fn start(&mut self, at: Time, place: usize, row: &Row, pause: Option<Pause>) {
        let known = self.layout.known_pieces(row);
        let listed = row.nodes.as_ref().and_then(|list| self.layout.lists.get(list)).cloned();
        let is_uneven = known.is_some() || listed.is_none();
        let can_move = known.is_none() && pause.is_none();
        let pieces = known.unwrap_or_else(|| match listed {
            Some(nodes) => evenly(&nodes, row.amounts),
            None => evenly(&self.choose(row), row.amounts),
        });
        let nodes: Vec<_> = pieces.iter().map(|(node, _)| *node).collect();
        self.layout.admit(row, &nodes);
        pieces.iter().for_each(|(node, amounts)| self.add(*node, *amounts));
        let slack = nodes.iter().map(|node| self.free(*node)).collect();
        if let Some(pause) = &pause {
            self.timers.extend(pause.due().map(|due| (due, place)));
            nodes.iter().for_each(|node| self.pausable[node.index()].push(place));
        }
        self.running.insert(place, Tenant { pieces, slack, is_uneven, pause });
        for (piece, node) in nodes.iter().enumerate() {
            self.make_way(at, *node, place);
            self.note_free(*node);
            if can_move && nodes.len() > 1 {
                self.wide[node.index()].push((place, piece));
            }
        }
        for node in nodes {
            for resource in [CPUS, MEMORY, GPUS] {
                self.relieve(at, node, resource);
            }
        }
    }

    fn note_free(&mut self, node: NodeId) {
        let free = self.free(node);
        self.limit_slack(node, |resource, slack| slack.min(free[resource]));
    }

    fn excess(&self, node: NodeId, resource: usize) -> u64 {
        self.used[node.index()][resource].saturating_sub(self.layout.size[node.index()][resource])
    }

    fn limit_slack(&mut self, node: NodeId, limit: impl Fn(usize, u64) -> u64) {
        for (row, piece) in &self.wide[node.index()] {
            let slack = self.running.get_mut(row).map(|tenant| &mut tenant.slack[*piece]);
            slack.into_iter().flatten().enumerate().for_each(|(at, it)| *it = limit(at, *it));
        }
    }

    /// An amount moves only to a node that has had room for it ever since its job started.
    fn relieve(&mut self, at: Time, node: NodeId, resource: usize) {
        if self.excess(node, resource) == 0 {
            return;
        }
        let movable = if self.layout.is_declared(node) {
            self.wide[node.index()].clone()
        } else {
            Vec::new()
        };
        for (row, from) in movable.into_iter().rev() {
            for to in 0..self.running.get(&row).map_or(0, |it| it.pieces.len()) {
                let wanted = self.excess(node, resource);
                let Some(tenant) = self.running.get_mut(&row).filter(|_| wanted > 0) else { break };
                let spare = tenant.pieces[from].1[resource] - u64::from(resource == CPUS);
                let amount = wanted.min(spare).min(tenant.slack[to][resource]);
                if amount > 0 && to != from {
                    tenant.pieces[from].1[resource] -= amount;
                    tenant.pieces[to].1[resource] += amount;
                    tenant.is_uneven = true;
                    let other = tenant.pieces[to].0;
                    self.used[node.index()][resource] -= amount;
                    self.used[other.index()][resource] += amount;
                    let less = |at| if at == resource { amount } else { 0 };
                    self.limit_slack(other, |at, slack| slack.saturating_sub(less(at)));
                }
            }
        }
        // GPUs cannot be numbered anew beneath a job, and memory is not always scheduled.
        match resource == CPUS && self.layout.is_declared(node) {
            true if self.excess(node, CPUS) > 0 => self.stretch(at, node),
            _ => self.layout.enlarge(node, resource, self.used[node.index()][resource]),
        }
    }

    /// Returns what it held.
    fn end(&mut self, place: usize) -> Pieces {
        let Some(Tenant { mut pieces, is_uneven, pause, .. }) = self.running.remove(&place) else {
            return Vec::new();
        };
        for (node, _) in pieces.iter().filter(|_| pieces.len() > 1) {
            self.wide[node.index()].retain(|(row, _)| *row != place);
        }
        if is_uneven {
            self.uneven.insert(place, pieces.clone());
        }
        for (node, amounts) in pieces.iter_mut().filter(|_| pause.is_some()) {
            self.pausable[node.index()].retain(|row| *row != place);
            amounts[CPUS] *= u64::from(!pause.as_ref().is_some_and(Pause::is_suspended));
        }
        pieces
    }

    /// For a job whose nodes are not listed: the first that have room, or else the emptiest.
    fn choose(&self, row: &Row) -> Vec<NodeId> {
        let candidates = self.layout.nodes_for(row);
        let count = (row.node_count as usize).clamp(1, candidates.len().max(1));
        let share = row.amounts.map(|total| total.div_ceil(count as u64));
        let has_room = |node: &NodeId| self.free(*node).iter().zip(share).all(|(a, b)| *a >= b);
        let fitting: Vec<_> = candidates.iter().copied().filter(has_room).take(count).collect();
        if fitting.len() == count {
            return fitting;
        }
        let mut emptiest = candidates;
        emptiest.sort_by_key(|node| std::cmp::Reverse(self.free(*node)[CPUS]));
        let (mut chosen, mut cpus) = (BTreeSet::new(), 0);
        for node in emptiest.into_iter().take(row.amounts[CPUS] as usize) {
            let free = self.free(node)[CPUS];
            if chosen.len() >= count && (cpus >= row.amounts[CPUS] || free == 0) {
                break;
            }
            chosen.insert(node);
            cpus += free;
        }
        chosen.into_iter().collect()
    }
}
