//! `duly policy apply`

use std::path::PathBuf;
use std::sync::Arc;

use duly_core::{Guards, Length, Manoeuvre};
use duly_slurm::Failure;
use duly_slurm::syntax::with_zoned_times;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Desk, Reply, load, steer};
use crate::prose::Page;
use crate::steering::Preview;
use crate::{Inquiry, PolicyQuery};

#[derive(clap::Args)]
pub struct Arguments {
    /// A policy file, or a shipped policy's name
    #[arg(value_name = "NAME|FILE")]
    policy: PathBuf,
    /// Why, for the log
    #[arg(short, long, required_unless_present = "dry_run")]
    message: Option<String>,
    /// Show what it would do, and change nothing. Exit 1 if it would be refused
    #[arg(long)]
    dry_run: bool,
    /// On a terminal, do not ask before putting it in force
    #[arg(short, long)]
    yes: bool,
    /// How much history to replay
    #[arg(long, value_name = "LENGTH", default_value = "7d", value_parser = Guards::length)]
    history: Length,
    /// Replay nothing, as when a change cannot wait
    #[arg(long, conflicts_with = "history")]
    no_replay: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Applied {
    /// The one that it made.
    version: Option<u32>,
    #[serde(flatten)]
    preview: Preview,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let policy = load(desk, &self.policy)?;
        let history_s = (!self.no_replay).then(|| self.history.0.as_seconds());
        let query = PolicyQuery::Preview { text: policy.text.to_string(), history_s };
        let preview: Preview = desk.ask(&Inquiry::Policy(query))?;
        let reason = self.message.filter(|_| !self.dry_run && !preview.is_in_force);
        let mut answer = None;
        if reason.is_some() && preview.refusal.is_none() && !self.yes && !self.json {
            let mut page = Page::default();
            preview.write(&mut page);
            answer = desk.consult(&page.finish(), "Put it in force?")?;
        }
        let mut version = None;
        if let Some(reason) = reason.filter(|_| answer != Some(false)) {
            steer(desk, preview.baseline_version, &reason, Manoeuvre::Apply(Arc::new(policy)))?;
            version = Some(preview.baseline_version + 1);
        }
        let has_failed = version.is_none() && (preview.refusal.is_some() || answer.is_some());
        let text = |it: &Applied, zone: &_| it.text(zone, answer.is_none());
        let reply = desk.reply(&Applied { version, preview }, self.json, text);
        Ok(Reply { has_failed, ..reply })
    }
}

impl Applied {
    fn text(&self, zone: &TimeZone, with_preview: bool) -> String {
        let Preview { policy, baseline_version: old, is_in_force, refusal, .. } = &self.preview;
        let mut page = Page::default();
        if with_preview {
            self.preview.write(&mut page);
        }
        page.paragraph(&match (self.version, refusal) {
            (Some(new), _) => format!(
                "Policy {policy} is in force as version {new}. `duly policy rollback` takes it back."
            ),
            _ if *is_in_force => format!("Policy {policy} is in force already, as version {old}."),
            (None, Some(cause)) => {
                format!("It would be refused: {}.", with_zoned_times(cause, || zone.clone()))
            }
            (None, None) => format!("Nothing has changed: version {old} is still in force."),
        });
        page.finish()
    }
}
