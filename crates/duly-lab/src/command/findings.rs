//! `duly findings`

use duly_slurm::Failure;

use super::{Desk, Reply};
use crate::{Findings, FindingsQuery, Inquiry};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only those that name this job or array, or an array task as JOB_INDEX
    job: Option<String>,
    /// Only those on this node
    #[arg(long)]
    node: Option<String>,
    /// Leave out those that have ended
    #[arg(long)]
    open: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let query = FindingsQuery { job: self.job, node: self.node, is_open_only: self.open };
        desk.show(&Inquiry::Findings(query), self.json, Findings::text)
    }
}
