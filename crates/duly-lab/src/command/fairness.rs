//! `duly fairness`

use duly_slurm::Failure;
use duly_slurm::syntax::parse_plain_past_time;

use super::{Desk, Reply, failure};
use crate::fairness::{Drift, Fairness, FairnessQuery, Grouping};
use crate::{Inquiry, Stamp};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only jobs that became eligible at this time or later [default: the record's start]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only jobs that became eligible before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Whose jobs count together [default: the first of these that tells the jobs apart]
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    /// Set what came before this time beside what came after
    #[arg(long, value_name = "TIME")]
    split: Option<String>,
    /// Set the time of this version of the policy beside that of the one before
    #[arg(long, value_name = "VERSION")]
    policy_version: Option<u32>,
    /// Set the period beside one that begins at this time
    #[arg(long, value_name = "TIME")]
    against_since: Option<String>,
    /// Set the period beside one that ends at this time [default: --since]
    #[arg(long, value_name = "TIME")]
    against_until: Option<String>,
    /// Show the controller's last regular audit
    #[arg(long, conflicts_with_all = [
        "since", "until", "by", "split", "policy_version", "against_since", "against_until",
    ])]
    last: bool,
    /// List every group, and not only 20
    #[arg(long)]
    all: bool,
    /// Print the audit as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        if self.last {
            return desk
                .show(&Inquiry::Drift, self.json, |it: &Drift, zone| it.text(zone, self.all));
        }
        let (now, zone) = (desk.now()?, desk.zone());
        let read = |text: &Option<String>| {
            let time = text.as_ref().map(|text| parse_plain_past_time(text, now, &zone).map(Stamp));
            time.transpose().map_err(failure)
        };
        let inquiry = Inquiry::Fairness(FairnessQuery {
            since: read(&self.since)?,
            until: read(&self.until)?,
            by: self.by,
            split: read(&self.split)?,
            policy_version: self.policy_version,
            against_since: read(&self.against_since)?,
            against_until: read(&self.against_until)?,
        });
        desk.show(&inquiry, self.json, |it: &Fairness, zone| it.text(zone, self.all))
    }
}
