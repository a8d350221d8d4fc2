//! The spells in which declared nodes hold more CPUs than they have, as where Slurm oversubscribes.

use std::collections::BTreeMap;

use duly_core::{NodeId, Time};

use super::Floor;
use crate::slurm::row::CPUS;
use crate::slurm::scribe::{Event, Kind};

/// Each writes the cluster down twice. The last goes on to the end of the record.
const MOST_SPELLS: usize = 100;

/// The nodes that are enlarged, with their CPUs.
pub(in crate::slurm) type Spell = BTreeMap<NodeId, u32>;

impl Floor {
    pub(super) fn stretch(&mut self, at: Time, node: NodeId) {
        if self.stretched.is_empty() {
            self.events.push(Event::new(at, self.spells.len(), Kind::Enlarge));
            self.spells.push(Spell::new());
        }
        self.stretched.entry(node).or_insert(self.layout.size[node.index()][CPUS]);
        self.layout.enlarge(node, CPUS, self.used[node.index()][CPUS]);
        let cpus = self.layout.size[node.index()][CPUS] as u32;
        self.spells.last_mut().into_iter().for_each(|spell| _ = spell.insert(node, cpus));
    }

    /// Ends the spell, if every node can do with its own CPUs again.
    pub(super) fn close_spell(&mut self, at: Time) {
        let fits = |(node, own): (&NodeId, &u64)| self.used[node.index()][CPUS] <= *own;
        if !self.stretched.is_empty()
            && self.spells.len() < MOST_SPELLS
            && self.stretched.iter().all(fits)
        {
            self.unstretch();
            self.events.push(Event::new(at, 0, Kind::Restore));
        }
    }

    pub(super) fn unstretch(&mut self) {
        for (node, own) in std::mem::take(&mut self.stretched) {
            self.layout.size[node.index()][CPUS] = own;
            self.note_free(node);
        }
    }
}
