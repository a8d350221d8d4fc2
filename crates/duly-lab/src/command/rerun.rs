//! `duly rerun`

use std::path::{Path, PathBuf};

use duly_core::JobView;
use duly_slurm::Failure;

use super::manifest::gather;
use super::{Desk, Reply, failure};
use crate::manifest::Selection;
use crate::manifest::rerun::{Rerun, Terms, without_stale_variables};

#[derive(clap::Args)]
pub struct Arguments {
    /// A job's or an array's id, or tasks as JOB_INDEX or JOB_[1-9]
    job: String,
    /// Say what has changed and whether it would be accepted, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Let it run on other hardware, and drop any --hardware of its own
    #[arg(long)]
    any_hardware: bool,
    /// Run it in another working directory, which this host must have too
    #[arg(long, short = 'D', value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let (owner, named) = (desk.submitter()?.user(), records(desk, &self.job)?);
        let job = named.first().ok_or_else(|| failure(format!("there is no job {}", self.job)))?;
        if job.spec.owner.uid != owner.uid {
            return Err(failure(format!(
                "job {} is not yours, and only its owner may rerun it",
                self.job
            )));
        }
        if job.spec.is_interactive {
            return Err(failure(format!(
                "job {} was held by srun or salloc, so it has no script to run again",
                self.job
            )));
        }
        let names = match job.spec.part {
            Some(part) => part.members(job.id).map(|id| id.to_string()).collect(),
            None => vec![self.job.clone()],
        };
        let (mut parts, mut contents) = (Vec::new(), None);
        for name in names {
            let (manifest, own) = gather(desk, &name)?;
            if let (Some(_), None, Some(cause)) = (&manifest.program, &own, &manifest.missing) {
                return Err(failure(format!("job {name} cannot run again: {cause}")));
            }
            contents = contents.or(own);
            parts.push((manifest, records(desk, &name)?));
        }
        contents
            .iter_mut()
            .for_each(|it| it.environment = without_stale_variables(&it.environment));
        let work_dir = self.chdir.as_deref().map(directory).transpose()?;
        let cluster = &desk.submitter()?.cluster_view()?;
        let terms = Terms {
            owner,
            cluster,
            takes_any_hardware: self.any_hardware,
            work_dir: work_dir.as_deref(),
        };
        let (mut rerun, submission) = Rerun::plan(&parts, &terms).map_err(failure)?;
        let verdict = match self.dry_run {
            true => desk.submitter()?.try_out(submission)?.map(|_| None),
            false => desk.submitter()?.submit(submission, contents)?.map(|job| Some(job.0)),
        };
        rerun.job = verdict.map_err(|refusal| {
            let refused = failure(format!(
                "job {} cannot run again: {}",
                rerun.original,
                desk.reason(&refusal)
            ));
            rerun
                .changes
                .iter()
                .fold(refused, |all, change| all.because(format!("changed since: {change}")))
        })?;
        Ok(desk.reply(&rerun, self.json, Rerun::text))
    }
}

fn directory(path: &Path) -> Result<PathBuf, Failure> {
    // Only a directory has a `.` in it.
    let found = std::path::absolute(path).and_then(|it| it.join(".").metadata().map(|_| it));
    found.map_err(|cause| failure(format!("--chdir {path:?} names no directory: {cause}")))
}

fn records(desk: &mut dyn Desk, job: &str) -> Result<Vec<JobView>, Failure> {
    let selection = Selection::parse(job).map_err(failure)?;
    Ok(selection.records(desk.submitter()?.jobs(&selection.query())?))
}
