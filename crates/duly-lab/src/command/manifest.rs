//! `duly manifest`

use std::path::PathBuf;

use duly_core::JobId;
use duly_slurm::Failure;

use super::{Desk, Reply};
use crate::manifest::{Contents, Manifest};
use crate::{Inquiry, public_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job's or an array's id, tasks as JOB_INDEX or JOB_[1-9], or a component as JOB+OFFSET
    job: String,
    /// Print the manifest as JSON
    #[arg(long)]
    json: bool,
    /// Write it as JSON to a new file, or to standard output for -, without its secrets
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "with_secrets"])]
    export: Option<PathBuf>,
    /// Show tokens, keys and passwords too
    #[arg(long)]
    with_secrets: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let (mut manifest, _) = gather(desk, &self.job)?;
        if !self.with_secrets {
            manifest.leave_secrets_out();
        }
        let Some(file) = self.export else {
            return Ok(desk.reply(&manifest, self.json, Manifest::text));
        };
        if file.as_os_str() == "-" {
            return Ok(Reply { out: public_json(&manifest), has_failed: false });
        }
        desk.write_private(&file, &public_json(&manifest))?;
        Ok(Reply { out: manifest.receipt(&file.to_string_lossy()), has_failed: false })
    }
}

/// The controller's part, with the contents and what this host's files show.
pub(super) fn gather(
    desk: &mut dyn Desk,
    job: &str,
) -> Result<(Manifest, Option<Contents>), Failure> {
    let mut manifest: Manifest = desk.ask(&Inquiry::Manifest(job.to_owned()))?;
    let read = manifest.program.as_ref().map(|_| desk.contents(JobId(manifest.id)));
    let contents = read.transpose().unwrap_or_else(|Failure { causes, .. }| {
        manifest.missing = Some(format!(
            "its script and environment cannot be read, as after `duly store prune --scripts` ({})",
            causes.join("; ")
        ));
        None
    });
    contents.iter().for_each(|it| manifest.add_contents(it));
    manifest.compare_with_files(contents.as_ref().map(|it| &*it.script));
    Ok((manifest, contents))
}
