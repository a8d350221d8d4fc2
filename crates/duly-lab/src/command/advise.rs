//! `duly advise` and `duly avail`

use std::ffi::OsString;
use std::path::Path;

use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::report::Named;

use super::{Desk, Reply, failure};
use crate::Inquiry;
use crate::advice::{Advice, Avail, Draft};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the advice as JSON
    #[arg(long)]
    json: bool,
    /// For an operator: go by this user's jobs, for a script
    #[arg(long, value_name = "USER")]
    owner: Option<String>,
    /// A job's id, an array task as JOB_INDEX, or a script
    #[arg(value_name = "JOB|SCRIPT")]
    subject: OsString,
    /// Options as for sbatch, which beat the script's directives
    #[arg(value_name = "SBATCH_ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct AvailArguments {
    /// Only these partitions
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    partition: Vec<String>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Stop> {
        let (json, arguments): (Vec<_>, Vec<_>) =
            self.arguments.into_iter().partition(|it| it == "--json");
        let inquiry = match self.subject.to_str().filter(|it| Named::parse(it).is_ok()) {
            Some(job) if arguments.is_empty() && self.owner.is_none() => {
                Inquiry::Advice(job.into())
            }
            Some(job) => {
                let cause = "--owner and sbatch's options go with a script, and not with a job";
                let hint = format!("hint: for a script of that name, write ./{job}");
                return Err(failure(cause).because(hint).into());
            }
            None => {
                let submission = desk.read_script(Path::new(&self.subject), &arguments)?;
                Inquiry::AdviceOnDraft(Box::new(
                    Draft::new(&submission, self.owner).map_err(failure)?,
                ))
            }
        };
        Ok(desk.show(&inquiry, self.json || !json.is_empty(), |it: &Advice, _| it.text())?)
    }
}

impl AvailArguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let mut avail: Avail = desk.ask(&Inquiry::Avail)?;
        let is_known = |name: &&String| avail.partitions.iter().any(|it| it.name == **name);
        if let Some(name) = self.partition.iter().find(|name| !is_known(name)) {
            return Err(failure(format!("there is no partition {name:?}")));
        }
        avail
            .partitions
            .retain(|it| self.partition.is_empty() || self.partition.contains(&it.name));
        Ok(desk.reply(&avail, self.json, Avail::text))
    }
}
