//! How fast a job really goes on each kind of hardware.

use std::sync::Arc;

use duly_core::{Allocation, Cluster, GPU, Name, Node, SHARD, Share};

use super::words::shown;

const SLOWEST: f64 = 0.01;
const FASTEST: f64 = 100.0;
const USUAL: u32 = 1000;

/// GPU types, classes of node or features, each with its speed in thousandths. The first that
/// fits holds. On any other hardware a job takes as long as its `runs=` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Speeds(Arc<[(Name, u32)]>);

impl Speeds {
    /// `h100:3,a100:1.5`
    pub fn parse(text: &str) -> Result<Self, String> {
        let one = |item: &str| {
            let (name, factor) = item.rsplit_once(':').filter(|it| !it.0.is_empty())?;
            let factor = factor.parse().ok().filter(|it| (SLOWEST..=FASTEST).contains(it))?;
            Some((name.into(), (factor * f64::from(USUAL)).round() as u32))
        };
        let wrong = |item| {
            let item = shown(item);
            format!(
                "{item} is not hardware and a speed from {SLOWEST} to {FASTEST}, as in h100:2.5"
            )
        };
        let all = text.split(',').map(|item| one(item).ok_or_else(|| wrong(item)));
        all.collect::<Result<_, _>>().map(Self)
    }

    /// A misspelt name would leave the job at its usual speed, in silence.
    pub fn check(&self, cluster: &Cluster) -> Result<(), String> {
        let has = |node: &Node, name: &Name| {
            node.answers_to(name) || node.gpu_pools().any(|it| it.kind.as_ref() == Some(name))
        };
        match self.0.iter().find(|(name, _)| !cluster.nodes.iter().any(|node| has(node, name))) {
            Some((name, _)) => Err(format!("speed= names {}, which no node has", shown(name))),
            None => Ok(()),
        }
    }

    /// A job goes at the pace of its slowest node.
    pub fn on(&self, cluster: &Cluster, allocation: &Allocation) -> f64 {
        let of_share = |share: &Share| {
            let node = &cluster.nodes[share.node.index()];
            let pools = share.pools.iter().map(|it| &node.pools[it.pool as usize]);
            let gpus = pools.filter(|it| [GPU, SHARD].contains(&&*it.name));
            let fits = |name: &Name| {
                node.answers_to(name) || gpus.clone().any(|it| it.kind.as_ref() == Some(name))
            };
            self.0.iter().find(|(name, _)| fits(name)).map_or(USUAL, |(_, speed)| *speed)
        };
        f64::from(allocation.shares.iter().map(of_share).min().unwrap_or(USUAL)) / f64::from(USUAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speed_needs_a_name_and_a_number_in_range() {
        let speeds = Speeds::parse("h100:3,1g.10gb:0.25").unwrap();
        assert_eq!(Vec::from_iter(speeds.0.iter().map(|it| it.1)), [3000, 250]);
        for wrong in ["", "h100", ":2", "h100:0", "h100:nan", "h100:1e9", "h100:2,"] {
            assert!(Speeds::parse(wrong).is_err(), "{wrong}");
        }
    }
}
