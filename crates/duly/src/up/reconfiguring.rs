//! Giving a running cluster a new configuration.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use duly_core::{Change, Cluster, ClusterView, Edit, Policy, Receipt, Registry};
use duly_wire::{Client, Layout};
use rustix::process::geteuid;

use super::daemon::{log_notes, start_agents};
use super::{check_size, install, node_names};
use crate::config::{Config, Origin};
use crate::error::{Error, OnFile, Result};
use crate::slurm::session::show_notes;

/// Reads the cluster's file again and applies it. A file that is refused changes nothing.
pub fn reconfigure(dir: Option<&Path>, is_forced: bool) -> Result<Receipt> {
    let found = Layout::find(dir);
    let (mut client, is_relayed) = (Client::connect(&found)?, found.is_joined());
    // A host has no file, but a controller beside it does, whether that leads or stands by.
    let layout = &if is_relayed { Layout::machines_controller() } else { found };
    if is_relayed && !layout.dir().exists() {
        return Err(Error::new(format!(
            "this host has no controller in {}",
            layout.dir().display()
        ))
        .hint(
            "reconfigure on a controller's machine, or name its directory in DULY_CONTROLLER_DIR",
        ));
    }
    if layout.dir().metadata().cannot("open", layout.dir())?.uid() != geteuid().as_raw() {
        return Err(Error::new("only the user who started the cluster may reconfigure it"));
    }
    let layout = &install::resolve(layout)?;
    let _claim = install::claim(layout)?;
    let config = Origin::recall(layout)?.read()?;
    if is_relayed && client.cluster()?.cluster.name != config.cluster.name {
        let (dir, name) = (layout.dir().display(), &config.cluster.name);
        return Err(Error::new(format!(
            "the file of {dir} is for {name}, which this host is not in"
        ))
        .hint("to rename the cluster, reconfigure on the leader with --dir for its directory"));
    }
    let (notes, accounts) = (config.notes.clone(), config.accounts.clone());
    let policy = config.policy.clone();
    // Only `duly up` puts a program here. Whoever starts daemons by hand starts new agents too.
    let program = Some(layout.bin().join("duly")).filter(|it| !is_relayed && it.exists());
    if program.is_some() {
        check_size(&config)?;
    }
    let receipt = apply(layout, &mut client, config, is_forced)?;
    let view = client.cluster()?;
    show_notes(&notes);
    show_notes(check_policy(&view, &policy).as_slice());
    show_notes(check_accounts(&mut client, &accounts)?.as_slice());
    show_notes(&check_partitions(layout, &mut client, &view.cluster)?);
    if let Some(program) = program {
        start_agents(layout, &program, &mut client, &node_names(&view))?;
    }
    Ok(receipt.unwrap_or_default())
}

/// There is a receipt if anything had to change. The notes on the file go to the controller's log.
pub(super) fn apply(
    layout: &Layout,
    client: &mut Client,
    config: Config,
    is_forced: bool,
) -> Result<Option<Receipt>> {
    let Config { cluster, policy, accounts, notes } = config;
    let view = client.cluster()?;
    let is_same_cluster = cluster == *view.cluster;
    // Even a policy that is in force is sent, so that the controller knows what the file says.
    let change = Change::Configure { cluster: Box::new(cluster), policy: Box::new(policy) };
    let change = if is_forced { Change::Forced(Box::new(change)) } else { change };
    let refused = |refusal| Error::new(format!("nothing has changed: {refusal}"));
    let mut receipt = Some(client.change(&change)?.map_err(refused)?);
    if is_same_cluster && client.cluster()?.policy_text == view.policy_text {
        receipt = None;
    }
    if !accounts.is_empty() && client.accounts()?.registry.version == 0 {
        let refused = |refusal| Error::new(format!("the accounts cannot take effect: {refusal}"));
        let seeded = client.change(&Change::Registry { version: 0, edits: accounts })?;
        receipt = receipt.or(Some(seeded.map_err(refused)?));
    }
    log_notes(layout, &notes);
    Ok(receipt)
}

/// A note, if a policy that was applied stays in the place of the configuration's.
pub(super) fn check_policy(view: &ClusterView, configured: &Policy) -> Option<String> {
    (view.policy_text != configured.text).then(|| {
        format!(
            "the cluster keeps policy {:?}, which `duly policy` put in force: the file's takes its \
             place only once it is changed",
            view.policy
        )
    })
}

/// A note, if the configuration has accounts and the cluster has others.
pub(super) fn check_accounts(client: &mut Client, edits: &[Edit]) -> Result<Option<String>> {
    if edits.is_empty() {
        return Ok(None);
    }
    let present = client.accounts()?.registry;
    let wanted = Registry { version: present.version, ..Registry::default().edited(edits) };
    let note = "the cluster keeps its accounts, which differ from the file's: that only fills a new \
        cluster, and `sacctmgr` changes them afterwards";
    Ok((wanted != *present).then(|| note.to_owned()))
}

/// Logs and gives a note on each account and QOS that a partition names, and that does not exist.
pub(super) fn check_partitions(
    layout: &Layout,
    client: &mut Client,
    cluster: &Cluster,
) -> Result<Vec<String>> {
    let notes = client.accounts()?.registry.partition_notes(cluster);
    log_notes(layout, &notes);
    Ok(notes)
}
