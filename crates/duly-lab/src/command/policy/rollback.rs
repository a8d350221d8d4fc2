//! `duly policy rollback`

use std::sync::Arc;

use duly_core::Manoeuvre;
use duly_slurm::Failure;

use super::{Desk, Reply, failure, last_event, policy_of, status, steer, version};

#[derive(clap::Args)]
pub struct Arguments {
    /// The version to bring back [default: the one that this one replaced; in a rollout, its baseline]
    version: Option<u32>,
    /// Why, for the log
    #[arg(short, long, default_value = "No reason was given.")]
    message: String,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let status = status(desk)?;
        let manoeuvre = match self.version {
            None if status.rollout.is_some() => Manoeuvre::Abort,
            None => {
                let none = || failure("there is no earlier version to go back to");
                let previous = version(desk, Some(status.version))?.previous.ok_or_else(none)?;
                restoring(desk, previous)?
            }
            Some(number) => restoring(desk, number)?,
        };
        steer(desk, status.version, &self.message, manoeuvre)?;
        last_event(desk, self.json)
    }
}

fn restoring(desk: &mut dyn Desk, number: u32) -> Result<Manoeuvre, Failure> {
    let old = version(desk, Some(number))?;
    if !old.partitions.is_empty() {
        let baseline = old.previous.unwrap_or_default();
        return Err(failure(format!("version {number} was a rollout's stage for some partitions"))
            .because(format!("hint: its baseline is version {baseline}")));
    }
    Ok(Manoeuvre::Restore { policy: Arc::new(policy_of(&old)?), version: number })
}
