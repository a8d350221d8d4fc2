//! `duly policy rollout`

use std::path::PathBuf;
use std::sync::Arc;

use duly_core::{Guards, Length, Manoeuvre, Tolerance};
use duly_slurm::Failure;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Desk, Reply, last_event, load, status, steer};
use crate::prose::Page;
use crate::steering::{Preview, Status, Stranded};
use crate::{Inquiry, PolicyQuery};

#[derive(clap::Args)]
pub struct Arguments {
    /// The candidate: a policy file, or a shipped policy's name
    #[arg(value_name = "NAME|FILE", required_unless_present = "advance")]
    policy: Option<PathBuf>,
    /// Why, for the log
    #[arg(short, long, required_unless_present = "advance")]
    message: Option<String>,
    /// Where it holds after its time in shadow, before it goes everywhere
    #[arg(short, long, value_name = "NAME,...", value_delimiter = ',', alias = "partition")]
    partitions: Vec<String>,
    /// Take the rollout that is under way to its next stage, without waiting for the guards
    #[arg(long, conflicts_with_all = ["policy", "partitions", "guards"])]
    advance: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    guards: GuardOptions,
}

#[derive(clap::Args)]
#[group(id = "guards")]
#[command(next_help_heading = "Guards, in the place of the candidate's [guards]")]
struct GuardOptions {
    /// Each stage lasts at least so long [default: 1d]
    #[arg(long, value_name = "LENGTH", value_parser = Guards::length)]
    stage_length: Option<Length>,
    /// No stage ends, and only promises are judged, until it has had so many jobs [default: 50]
    #[arg(long, value_name = "N")]
    min_jobs: Option<u32>,
    /// How much longer the p90 and p99 waits may be [default: 25%]
    #[arg(long, value_name = "N%|off")]
    tail_wait: Option<Tolerance>,
    /// How many points less of the CPUs or the GPUs may be in use [default: 10%]
    #[arg(long, value_name = "N%|off", alias = "utilization")]
    utilisation: Option<Tolerance>,
    /// How much longer the mean wait of one account, or one user, may be [default: 100%]
    #[arg(long, value_name = "N%|off")]
    fairness: Option<Tolerance>,
    /// How many of the submissions that the baseline accepts may be refused [default: 5%]
    #[arg(long, value_name = "N%|off")]
    refusals: Option<Tolerance>,
    /// How many submissions may be left unable to start for a week [default: 1%]
    #[arg(long, value_name = "N%|off")]
    stranded: Option<Tolerance>,
    /// How many more promises may be missed [default: 0]
    #[arg(long, value_name = "N")]
    missed_promises: Option<u32>,
    /// A wait that is longer by no more than this trips no guard [default: 10m]
    #[arg(long, value_name = "LENGTH", value_parser = Guards::length)]
    wait_slack: Option<Length>,
}

impl GuardOptions {
    fn over(self, file: Guards) -> Guards {
        Guards {
            stage_length: self.stage_length.unwrap_or(file.stage_length),
            min_jobs: self.min_jobs.unwrap_or(file.min_jobs),
            tail_wait: self.tail_wait.unwrap_or(file.tail_wait),
            utilisation: self.utilisation.unwrap_or(file.utilisation),
            fairness: self.fairness.unwrap_or(file.fairness),
            refusals: self.refusals.unwrap_or(file.refusals),
            stranded: self.stranded.unwrap_or(file.stranded),
            missed_promises: self.missed_promises.unwrap_or(file.missed_promises),
            wait_slack: self.wait_slack.unwrap_or(file.wait_slack),
        }
    }
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let candidate = self.policy.map(|name| load(desk, &name)).transpose()?;
        let version = status(desk)?.version;
        let reason = self.message.as_deref().unwrap_or("It did not wait for the guards.");
        let Some(candidate) = candidate.map(Arc::new) else {
            steer(desk, version, reason, Manoeuvre::Advance)?;
            return last_event(desk, self.json);
        };
        let guards = self.guards.over(candidate.book.guards);
        let partitions = self.partitions.into_iter().map(Into::into).collect();
        let query = PolicyQuery::Preview { text: candidate.text.to_string(), history_s: None };
        steer(desk, version, reason, Manoeuvre::Begin { candidate, partitions, guards })?;
        let Preview { mut warnings, stranded, .. } = desk.ask(&Inquiry::Policy(query))?;
        warnings.extend(guards.warnings().into_iter().map(String::from));
        let begun = Begun { status: status(desk)?, warnings, stranded };
        Ok(desk.reply(&begun, self.json, Begun::text))
    }
}

#[derive(Serialize)]
struct Begun {
    #[serde(flatten)]
    status: Status,
    warnings: Vec<String>,
    stranded: Stranded,
}

impl Begun {
    fn text(&self, zone: &TimeZone) -> String {
        let mut page = Page::default();
        self.status.write(&mut page, zone);
        self.stranded.write(&mut page);
        page.list("Warnings", self.warnings.iter().cloned());
        page.finish()
    }
}
