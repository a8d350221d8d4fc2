//! Giving a running cluster a new configuration.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use duly_core::Change;
use duly_wire::{Client, Layout};
use rustix::process::geteuid;

use super::daemon::start_agents;
use super::{check_size, install, node_names};
use crate::config::{Config, Origin};
use crate::error::{Error, OnFile, Result};
use crate::slurm::session::show_notes;

/// Reads the cluster's file again and applies it. A file that is refused changes nothing.
pub fn reconfigure(dir: Option<&Path>) -> Result<()> {
    let layout = &Layout::find(dir);
    let mut client = Client::connect(layout)?;
    if layout.dir().metadata().cannot("open", layout.dir())?.uid() != geteuid().as_raw() {
        return Err(Error::new("only the user who started the cluster may reconfigure it"));
    }
    let layout = &install::resolve(layout)?;
    let _claim = install::claim(layout)?;
    let mut config = Origin::recall(layout)?.read()?;
    let notes = std::mem::take(&mut config.notes);
    // Only `duly up` puts a program here. Whoever starts daemons by hand starts new agents too.
    let program = Some(layout.bin().join("duly")).filter(|program| program.exists());
    if program.is_some() {
        check_size(&config)?;
    }
    apply(&mut client, config)?;
    show_notes(&notes);
    if let Some(program) = program {
        let view = client.cluster()?;
        start_agents(layout, &program, &mut client, &node_names(&view))?;
    }
    Ok(())
}

/// Returns whether anything had to change.
pub(super) fn apply(client: &mut Client, config: Config) -> Result<bool> {
    let Config { cluster, policy, .. } = config;
    let view = client.cluster()?;
    if cluster == *view.cluster && policy.text == view.policy_text {
        return Ok(false);
    }
    let change = Change::Configure { cluster: Box::new(cluster), policy: Box::new(policy) };
    match client.change(&change)? {
        Ok(_) => Ok(true),
        Err(refusal) => Err(Error::new(format!("nothing has changed: {}", refusal.message))),
    }
}
