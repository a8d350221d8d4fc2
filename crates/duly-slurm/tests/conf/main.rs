//! Reading a `slurm.conf` and its neighbours.

mod behaviour;
mod confinement;
mod equipment;
mod faults;
mod health;
mod sampling;
mod sites;
mod syntax;

use std::io;
use std::path::Path;

use duly_core::{Cluster, Node, Partition};
use duly_slurm::conf::{self, Conf, ConfError};

/// Two lines, for the tests that are about something else.
const SMALL: &str = "NodeName=n[1-4] CPUs=4 RealMemory=8000\nPartitionName=p Nodes=ALL\n";

/// `SMALL` in the text stands for those lines, and `--- NAME` begins another file.
fn try_read(text: &str) -> Result<Conf, ConfError> {
    let text = text.replace("SMALL\n", SMALL);
    let mut parts = text.split("--- ");
    let main = parts.next().unwrap();
    let others: Vec<_> = parts.filter_map(|part| part.split_once('\n')).collect();
    conf::read("etc/slurm.conf".as_ref(), main, &mut |path| {
        let file = others.iter().find(|(name, _)| Path::new("etc").join(name) == path);
        file.map(|(_, text)| text.to_string()).ok_or(io::ErrorKind::NotFound.into())
    })
}

#[track_caller]
fn read(text: &str) -> Conf {
    try_read(text).unwrap()
}

#[track_caller]
fn node<'a>(cluster: &'a Cluster, name: &str) -> &'a Node {
    cluster.nodes.iter().find(|node| *node.name == *name).unwrap()
}

#[track_caller]
fn partition<'a>(cluster: &'a Cluster, name: &str) -> &'a Partition {
    cluster.partitions.iter().find(|partition| *partition.name == *name).unwrap()
}

fn pools(node: &Node) -> String {
    let pools = node.pools.iter().map(|pool| match &pool.kind {
        Some(kind) => format!("{}:{kind}:{}", pool.name, pool.count),
        None => format!("{}:{}", pool.name, pool.count),
    });
    pools.collect::<Vec<_>>().join(",")
}
