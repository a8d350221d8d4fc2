//! What an agent learns of its machine as it starts.

use std::io;
use std::path::Path;

use duly_wire::Hardware;

use crate::confinement::doctor;
use crate::hardware;
use crate::process::{Hierarchies, delegate};

/// Readies its cgroup for jobs, and leaves what supervisors and `duly doctor` read.
pub fn survey(hierarchies: &Hierarchies, node_dir: &Path) -> io::Result<Hardware> {
    if let Err(error) = delegate(hierarchies) {
        tracing::warn!("cannot enable the controllers of the agent's cgroup: {error}");
    }
    let found = hardware::find();
    let findings = doctor::findings(hierarchies, &found, false);
    for finding in findings.iter().filter(|it| it.remedy.is_some()) {
        tracing::info!(
            "not enforced: {:?}: {}; see `duly doctor`",
            finding.subject,
            finding.detail
        );
    }
    if let Err(error) = doctor::save(&findings, node_dir) {
        tracing::warn!("cannot leave its findings for `duly doctor`: {error}");
    }
    hardware::save(&found, node_dir)?;
    Ok(found)
}
