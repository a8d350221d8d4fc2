//! Alibaba's GPU trace of 2023: one CSV file of pods, and one of nodes.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{
    Cluster, Features, GPU, GresRequest, JobSpec, Memory, Name, Node, Per, Pool, Request, SHARD,
    Span, Submission, Time, Uid, User,
};

use super::{Limits, Site, cluster_of, sheet};
use crate::TraceError;
use crate::trial::{Arrival, Workload};

/// The trace counts parts of a CPU or a GPU in these.
const THOUSANDTHS: u64 = 1000;

/// A GPU's model is also a feature of its node.
pub fn alibaba_nodes(text: &str) -> Result<Cluster, TraceError> {
    let mut nodes = Vec::new();
    sheet::each_row(text, &["sn", "cpu_milli", "memory_mib", "gpu", "model"], |row| {
        let (cpus, gpus) = (row.number("cpu_milli")? / THOUSANDTHS, row.number("gpu")?);
        let mut node = Node::new(row.text("sn").into(), cpus as u32, row.number("memory_mib")?);
        if node.name.is_empty() {
            return Err("sn, the node's name, is empty".to_owned());
        }
        if gpus > 0 {
            let kind = Some(row.text("model")).filter(|it| !it.is_empty()).map(Name::from);
            let pool = |name: &str, count| Pool { name: name.into(), kind: kind.clone(), count };
            node.pools = vec![pool(GPU, gpus), pool(SHARD, gpus * THOUSANDTHS)];
            node.features.extend(kind);
        }
        node.check().map(|()| nodes.push(node))
    })?;
    let cluster = cluster_of("alibaba", nodes);
    let checked =
        if cluster.nodes.is_empty() { Err("it lists no node".to_owned()) } else { cluster.check() };
    checked.map(|()| cluster).map_err(|cause| TraceError { line: 1, cause })
}

/// A pod's number is its place in the file. Each class of service is a QOS, and one user.
pub fn read_alibaba(
    text: &str,
    (cluster, accounts): Site,
    limits: Limits,
) -> Result<Workload, TraceError> {
    let shards_a_gpu = cluster.nodes.iter().find_map(|node| {
        let shards = node.pools.iter().find(|pool| *pool.name == *SHARD)?;
        shards.count.checked_div(node.gpu_count())
    });
    let features = cluster.nodes.iter().flat_map(|node| &node.features);
    let known: BTreeSet<_> = features.cloned().collect();
    let mut workload = Workload::new(cluster, accounts, Time(0));
    let (mut number, mut unscheduled, mut empty, mut uids) = (0, 0, 0, BTreeMap::new());
    let columns = [
        "name",
        "cpu_milli",
        "memory_mib",
        "num_gpu",
        "gpu_milli",
        "gpu_spec",
        "qos",
        "creation_time",
        "deletion_time",
        "scheduled_time",
    ];
    sheet::each_row(text, &columns, |row| {
        number += 1;
        let (created, deleted) = (row.number("creation_time")?, row.number("deletion_time")?);
        let run_s = match row.optional("scheduled_time")? {
            Some(scheduled) if scheduled < deleted => (deleted - scheduled) as i64,
            scheduled => {
                *(if scheduled.is_some() { &mut empty } else { &mut unscheduled }) += 1;
                return Ok(());
            }
        };
        let gres = |name: &str, count| GresRequest {
            name: name.into(),
            kind: None,
            count,
            per: Per::Node,
        };
        let gres = match (row.number("num_gpu")?, row.number("gpu_milli")?, shards_a_gpu) {
            (1, part @ 1..THOUSANDTHS, Some(shards)) => {
                gres(SHARD, (part * shards).div_ceil(THOUSANDTHS))
            }
            (gpus, ..) => gres(GPU, gpus),
        };
        let mut models: Vec<_> =
            row.text("gpu_spec").split('|').filter(|it| !it.is_empty()).collect();
        // Admission refuses a feature that no node has, even among others that would do.
        if models.iter().any(|it| known.contains(*it)) {
            models.retain(|it| known.contains(*it));
        }
        let request = Request {
            cpus_per_task: row.number("cpu_milli")?.div_ceil(THOUSANDTHS).max(1) as u32,
            memory: Memory::PerNode(row.number("memory_mib")?.max(1)),
            gres: vec![gres],
            features: Features(models.into_iter().map(|model| vec![model.into()]).collect()),
            limit: limits.of(run_s),
            ..Request::default()
        };
        let class = Some(row.text("qos")).filter(|it| !it.is_empty()).unwrap_or("normal");
        let (class, next) = (Name::from(class.to_lowercase()), 1000 + uids.len() as u32);
        let uid = *uids.entry(class.clone()).or_insert(next);
        let owner = User { uid: Uid(uid), gid: uid, name: class.clone() };
        let spec = JobSpec { qos: Some(class), ..JobSpec::new(owner, row.text("name").into()) };
        let (at, submission) = (Time::from_seconds(created as i64), Submission::new(spec, request));
        workload.jobs.push(Arrival::new(number, at, submission, Span::seconds(run_s)));
        Ok(())
    })?;
    workload.jobs.sort_by_key(|job| job.at);
    workload.leave_out(unscheduled, "never scheduled, so with no run time");
    workload.leave_out(empty, "deleted as soon as scheduled");
    limits.note(&mut workload);
    Ok(workload)
}
