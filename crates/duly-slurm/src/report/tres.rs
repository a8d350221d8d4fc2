//! Lists of trackable resources, such as `cpu=4,mem=8000M,node=1`.

use std::collections::BTreeMap;

use duly_core::{Name, Pool};

use super::context::Units;
use super::engine::amount;

#[derive(Clone, Debug, Default)]
pub struct Tres<'a> {
    pub cpus: u64,
    pub memory_mib: u64,
    pub nodes: u64,
    pub billing: u64,
    pub gres: BTreeMap<&'a str, u64>,
    pub licences: &'a [(Name, u64)],
}

impl<'a> Tres<'a> {
    pub fn add_node(
        &mut self,
        cpus: u32,
        memory_mib: u64,
        pools: impl Iterator<Item = (&'a Pool, u64)>,
    ) {
        self.nodes += 1;
        self.cpus += u64::from(cpus);
        self.memory_mib = self.memory_mib.saturating_add(memory_mib);
        for (pool, count) in pools {
            let total = self.gres.entry(&pool.name).or_default();
            *total = total.saturating_add(count);
        }
    }

    /// The type, name and count of each resource of which there is any.
    pub fn items(&self) -> impl Iterator<Item = (&'static str, Option<&'a str>, u64)> {
        let billing = self.billing;
        [("cpu", self.cpus), ("mem", self.memory_mib), ("node", self.nodes), ("billing", billing)]
            .into_iter()
            .map(|(kind, count)| (kind, None, count))
            .chain(self.gres.iter().map(|(name, count)| ("gres", Some(*name), *count)))
            .chain(self.licences.iter().map(|(name, count)| ("license", Some(&**name), *count)))
            .filter(|(_, _, count)| *count > 0)
    }

    pub fn text(&self, units: Units) -> String {
        self.spelled(units).join(",")
    }

    /// Accounting lists the resources by name.
    pub fn sorted_text(&self, units: Units) -> String {
        let mut items = self.spelled(units);
        items.sort_unstable();
        items.join(",")
    }

    fn spelled(&self, units: Units) -> Vec<String> {
        let spell = |(kind, name, count)| match (kind, name) {
            ("mem", _) => format!("mem={}", amount(count, Units::MIB, units)),
            (_, Some(name)) => format!("{kind}/{name}={count}"),
            (_, None) => format!("{kind}={count}"),
        };
        self.items().map(spell).collect()
    }
}
