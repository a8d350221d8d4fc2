//! When reservations let a job use a node.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::plan::Reach;
use crate::{Name, NodeId, Reservation, Time};

/// How many occurrences a search steps over before it gives up on a node.
const MAX_STEPS: usize = 1000;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Calendar {
    /// By name.
    pub reservations: Vec<Arc<Reservation>>,
    /// For each node, positions in `reservations`. Empty if there are none.
    on_node: Vec<Vec<usize>>,
}

impl Calendar {
    pub fn new(mut reservations: Vec<Arc<Reservation>>, nodes: &BTreeMap<Name, NodeId>) -> Self {
        reservations.sort_by(|a, b| a.name.cmp(&b.name));
        let mut on_node = vec![Vec::new(); if reservations.is_empty() { 0 } else { nodes.len() }];
        for (position, reservation) in reservations.iter().enumerate() {
            for node in reservation.nodes.iter().filter_map(|name| nodes.get(name)) {
                on_node[node.index()].push(position);
            }
        }
        Self { reservations, on_node }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.reservations.iter().position(|reservation| *reservation.name == *name)
    }

    pub fn on(&self, node: NodeId) -> &[usize] {
        self.on_node.get(node.index()).map_or(&[], Vec::as_slice)
    }

    /// Those on the node that keep out a job whose own reservation is `own`.
    pub fn foreign(&self, node: NodeId, own: Option<usize>) -> impl Iterator<Item = &Reservation> {
        let is_shared = move |other: &Reservation| {
            let own = own.map(|own| &self.reservations[own]);
            own.is_some_and(|own| {
                !other.is_maintenance
                    && (own.is_maintenance || own.may_overlap || other.may_overlap)
            })
        };
        let others = self.on(node).iter().filter(move |position| Some(**position) != own);
        others.map(|position| &*self.reservations[*position]).filter(move |it| !is_shared(it))
    }

    /// The first time from `start` that lies within the job's own reservation, if it has one, and
    /// from which it crosses no other on the node.
    pub fn next_start(
        &self,
        node: NodeId,
        own: Option<usize>,
        mut start: Time,
        reach: Reach,
    ) -> Option<Time> {
        if self.on(node).is_empty() {
            return Some(start);
        }
        for _ in 0..MAX_STEPS {
            if let Some(own) = own {
                start = start.max(self.reservations[own].occurrence_after(start)?.0);
            }
            match self.crossed(node, own, start, reach) {
                None => return Some(start),
                Some((it, _))
                    if it.repeat.is_some_and(|period| {
                        period < it.duration + (reach.end(start) - start)
                    }) =>
                {
                    return None;
                }
                Some((_, (_, end))) => start = end,
            }
        }
        None
    }

    /// A reservation that a job from `start` would run into, and that occurrence.
    pub fn crossed(
        &self,
        node: NodeId,
        own: Option<usize>,
        start: Time,
        reach: Reach,
    ) -> Option<(&Reservation, (Time, Time))> {
        let next = self.foreign(node, own).filter_map(|it| Some((it, it.occurrence_after(start)?)));
        next.filter(|(_, (begins, _))| *begins < reach.end(start))
            .min_by_key(|(_, (begins, _))| *begins)
    }
}
