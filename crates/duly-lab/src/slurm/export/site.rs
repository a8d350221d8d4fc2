//! The cluster and the policy under which a record of Slurm's is kept.

use std::collections::BTreeMap;

use duly_core::{Access, Cluster, Edit, JobId, Margins, Name, Order, PartitionState, Policy};

use crate::prose::counted;
use crate::slurm::columns::{Column, Columns};
use crate::slurm::row::Row;

/// Slurm's backfill plans for about so many jobs of a partition.
const SLOTS: u32 = 100;
/// The one node of an export that names none, and its one partition.
const MACHINE: &str = "machine";
const PARTITION: &str = "all";

/// What a configuration says.
#[derive(Clone, Debug)]
pub struct Site {
    pub cluster: Cluster,
    pub policy: Policy,
    pub accounts: Vec<Edit>,
}

/// Slurm let each job in, and plans with no margins.
pub fn as_of_slurm(cluster: &mut Cluster) {
    let settings = &mut cluster.settings;
    (settings.margins, settings.first_job_id) = (Margins::NONE, JobId(1));
    settings.accounting.requires_membership = false;
    settings.accounting.requires_granted_qos = false;
    settings.private_data.clear();
    cluster.partitions.iter_mut().for_each(|it| it.access = Access::default());
}

/// Under the order of submission nothing moves a priority, so a job keeps the one that Slurm gave it.
pub fn ranked_by_slurm(policy: Option<&Policy>) -> Policy {
    let (slots, backfill) = policy.map_or((SLOTS, true), |it| (it.slots.min(SLOTS), it.backfill));
    let text = format!(
        "name = \"slurm\"\n\n[queue]\norder = \"submission\"\n\n[plan]\nslots = {slots}\nbackfill = {backfill}\n"
    );
    Policy::parse(&text).unwrap_or_default()
}

/// Fills in what the export and the configuration leave open, and notes what that means.
pub(super) fn settle(
    site: Option<Site>,
    name: Option<String>,
    columns: &Columns,
    rows: &mut [Row],
    notes: &mut Vec<String>,
) -> Site {
    let mut note = |text: &str| notes.push(text.to_owned());
    match (&site, columns.has(Column::NodeList)) {
        (None, true) => note(
            "with no --config, each node is taken to be as large as its busiest moment, and idle \
             nodes are unknown",
        ),
        (None, false) => note(
            "with no --config and no NodeList, the cluster is taken to be one node, as large as its \
             busiest moment",
        ),
        (Some(_), false) => note("with no NodeList, each job's nodes are a guess"),
        (Some(_), true) => {}
    }
    let has_priorities = rows.iter().any(|row| row.priority > 0);
    let unranked = rows.iter().filter(|row| row.priority == 0 && row.eligible.is_some()).count();
    if has_priorities && unranked > 0 {
        note(&format!(
            "the priority of {} is unknown; sacct keeps 0 for one that was submitted held",
            counted(unranked, "job")
        ));
    }
    let may_age = |it: &Site| it.policy.order == Order::Multifactor && it.policy.weights.age > 0;
    if has_priorities && site.as_ref().is_none_or(may_age) {
        note(
            "sacct's priorities lack what jobs gained by waiting, so a later job may seem to outrank one that it passed by backfill",
        );
    }
    let paused = rows.iter().filter(|row| row.paused.is_some()).count();
    if paused > 0 {
        note(&format!(
            "sacct says for how long and not when it was that Slurm suspended {}, so those times are a guess",
            counted(paused, "job")
        ));
    }
    if !has_priorities && site.as_ref().is_none_or(|it| it.policy.order != Order::Multifactor) {
        note("with no priorities, jobs are taken to rank by submission");
    }
    if site.is_none() {
        let machine = Name::from(MACHINE);
        for row in rows.iter_mut().filter(|row| row.nodes.is_none()) {
            if row.start.is_some() || !columns.has(Column::NodeList) {
                (row.nodes, row.node_count, row.least_nodes) = (Some(machine.clone()), 1, 1);
            }
        }
    }
    let mut site = site.unwrap_or_else(|| Site {
        cluster: Cluster::new(name.as_deref().unwrap_or("slurm").into(), Vec::new(), Vec::new()),
        policy: ranked_by_slurm(None),
        accounts: Vec::new(),
    });
    if has_priorities {
        site.policy = ranked_by_slurm(Some(&site.policy));
    }
    let cluster = &mut site.cluster;
    as_of_slurm(cluster);
    // The file says how things are today.
    cluster.nodes.iter_mut().for_each(|node| node.declared_closed = None);
    cluster.partitions.iter_mut().for_each(|it| it.state = PartitionState::Up);

    let default = cluster.partitions.iter().find(|it| it.is_default).or(cluster.partitions.first());
    let default = default.map_or_else(|| PARTITION.into(), |it| it.name.clone());
    let mut tidied = BTreeMap::new();
    for row in rows {
        let tidy = || {
            let names = row.partitions.split(',').map(str::trim).filter(|it| !it.is_empty());
            let names: Vec<_> = names.take(64).collect();
            if names.is_empty() { default.clone() } else { names.join(",").into() }
        };
        row.partitions = tidied.entry(row.partitions.clone()).or_insert_with(tidy).clone();
    }
    site
}
