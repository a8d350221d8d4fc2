//! The nodes, as `sinfo` and `scontrol` describe them.

use duly_core::{ClusterView, Private, Time};
use duly_lab::top::Fragmentation;
use duly_slurm::report::NodeSnapshot;
use schemars::JsonSchema;
use serde::Serialize;

use super::Call;
use super::answer::Json;
use super::params::{Kind, LIMIT, POSITION, Param};
use crate::Pace;
use crate::problem::{Code, Problem};

pub(super) const NODE: Param = Param::path("node", Kind::Text, "A node's name.");
const PARTITION: Param = Param::query("partition", Kind::Text, "Only those of this partition.");
pub(super) const FILTERS: &[Param] = &[PARTITION, LIMIT, POSITION];

#[derive(Serialize, JsonSchema)]
pub(super) struct Nodes {
    nodes: Vec<Node>,
    /// The cursor of the next page. The last has none.
    next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Node {
    name: String,
    /// `idle`, `mixed`, `allocated` or `down`.
    state: &'static str,
    /// As Slurm names them, such as `DRAIN` and `NOT_RESPONDING`.
    flags: Vec<&'static str>,
    /// Why it is out of service.
    reason: Option<String>,
    partitions: Vec<String>,
    features: Vec<String>,
    /// Its class, as `--hardware` and prices name it.
    hardware: String,
    zones: Vec<String>,
    cpus: u32,
    used_cpus: u32,
    memory_mib: u64,
    used_memory_mib: u64,
    gres: Vec<NodeResource>,
}

#[derive(Serialize, JsonSchema)]
struct NodeResource {
    name: String,
    kind: Option<String>,
    count: u64,
    used: u64,
}

/// With the cluster's present.
async fn view(call: &Call) -> Result<(ClusterView, Time), Problem> {
    let view = call.backend.cluster(call.peer()).await?;
    if view.concealed.contains(&Private::Nodes) {
        return Err(Code::Denied.because("only an operator may see the nodes"));
    }
    Ok((view, call.read(Pace::Quick, |chronicle, _| Ok(chronicle.state().now())).await?))
}

pub(super) async fn list(call: Call) -> Result<Json<Nodes>, Problem> {
    let ((view, now), limit) = (view(&call).await?, call.values.limit());
    let mut positions: Vec<_> = match call.values.text(&PARTITION) {
        None => (0..view.nodes.len()).collect(),
        Some(name) => {
            let partitions = view.cluster.partitions.iter().filter(|it| *it.name == *name);
            partitions.flat_map(|it| &it.nodes).map(|id| id.index()).collect()
        }
    };
    let first = call.values.number(&POSITION).unwrap_or(0);
    positions.retain(|at| *at as u64 >= first);
    let snapshot = NodeSnapshot::new(view, now);
    let nodes = positions.iter().take(limit).filter_map(|at| Node::of(&snapshot, *at)).collect();
    Ok(Json::of(&Nodes { nodes, next: positions.get(limit).map(ToString::to_string) }))
}

pub(super) async fn show(call: Call) -> Result<Json<Node>, Problem> {
    let ((view, now), name) = (view(&call).await?, call.values.text(&NODE).unwrap_or_default());
    let at = view.cluster.nodes.iter().position(|node| *node.name == *name);
    let node = at.and_then(|at| Node::of(&NodeSnapshot::new(view, now), at));
    let unknown = || Code::NotFound.because(format!("there is no node {}", name.escape_debug()));
    Ok(Json::of(&node.ok_or_else(unknown)?))
}

pub(super) async fn fragmentation(call: Call) -> Result<Json<Fragmentation>, Problem> {
    call.read(Pace::Quick, |chronicle, _| Ok(Json::of(&Fragmentation::of(chronicle.state())))).await
}

impl Node {
    fn of(snapshot: &NodeSnapshot, at: usize) -> Option<Self> {
        let found = snapshot.node(at)?;
        let (node, used, state) = (found.node, found.used, found.state());
        let partitions = snapshot.view.cluster.partitions.iter();
        let partitions =
            partitions.filter(|it| it.nodes.binary_search_by_key(&at, |id| id.index()).is_ok());
        let pools = node.pools.iter().zip(&used.used_pools);
        let gres = pools.map(|(pool, used)| NodeResource {
            name: pool.name.to_string(),
            kind: pool.kind.as_deref().map(Into::into),
            count: pool.count,
            used: *used,
        });
        Some(Self {
            name: node.name.to_string(),
            state: state.base_name(),
            flags: state.flags().collect(),
            reason: found.reason().map(Into::into),
            partitions: partitions.map(|it| it.name.to_string()).collect(),
            features: node.features.iter().map(ToString::to_string).collect(),
            hardware: node.class().to_string(),
            zones: node.zones.iter().map(ToString::to_string).collect(),
            cpus: node.cpus,
            used_cpus: used.used_cpus,
            memory_mib: node.memory_mib,
            used_memory_mib: used.used_memory_mib,
            gres: gres.collect(),
        })
    }
}
