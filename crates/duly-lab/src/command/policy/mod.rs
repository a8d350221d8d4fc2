//! The commands of `duly policy` that read or change a cluster's versions.

mod apply;
mod reading;
mod rollback;
mod rollout;

use std::path::Path;

use duly_core::{Change, Manoeuvre, Policy, Steer};
use duly_slurm::Failure;

use super::{Desk, Reply, failure};
use crate::steering::{Log, Status, VersionText};
use crate::{Inquiry, PolicyQuery};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Replay recent history under a policy, show who gains and who loses, and put it in force
    Apply(apply::Arguments),
    /// List the policy's versions and the steps of rollouts, with who, when and why
    Log(reading::LogArguments),
    /// Show what differs between two versions, or a version and a file
    Diff(reading::DiffArguments),
    /// Print a version's file
    Show(reading::ShowArguments),
    /// Put an earlier version in force again, or end a rollout
    Rollback(rollback::Arguments),
    /// Run a policy in shadow, then in some partitions, then everywhere, under guards
    Rollout(rollout::Arguments),
    /// Say which version is in force, how a rollout is doing, and which rules fail
    Status(reading::StatusArguments),
}

impl PolicyCommand {
    pub(super) fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        match self {
            Self::Apply(arguments) => arguments.run(desk),
            Self::Log(arguments) => arguments.run(desk),
            Self::Diff(arguments) => arguments.run(desk),
            Self::Show(arguments) => arguments.run(desk),
            Self::Rollback(arguments) => arguments.run(desk),
            Self::Rollout(arguments) => arguments.run(desk),
            Self::Status(arguments) => arguments.run(desk),
        }
    }
}

/// A shipped policy by its name, or a file.
fn load(desk: &mut dyn Desk, name: &Path) -> Result<Policy, Failure> {
    if let Some(policy) = name.to_str().and_then(Policy::shipped) {
        return Ok(policy);
    }
    let text = desk.read_text(name).map_err(|unread| {
        let shipped: Vec<_> = Policy::shipped_names().collect();
        unread.because(format!("hint: the shipped policies are {}", shipped.join(", ")))
    })?;
    Policy::parse(&text).map_err(|error| {
        let line = text.get(..error.offset).unwrap_or(&text).matches('\n').count() + 1;
        failure(format!("{}:{line}: {error}", name.display()))
            .because(format!("hint: `duly policy check {}` shows the place", name.display()))
    })
}

/// Without a number, the one in force.
fn version(desk: &mut dyn Desk, number: Option<u32>) -> Result<VersionText, Failure> {
    desk.ask(&Inquiry::Policy(PolicyQuery::Version(number)))
}

fn policy_of(version: &VersionText) -> Result<Policy, Failure> {
    Policy::parse(&version.text)
        .map_err(|cause| failure(format!("version {} cannot be read: {cause}", version.version)))
}

/// It replays nothing.
fn status(desk: &mut dyn Desk) -> Result<Status, Failure> {
    desk.ask(&Inquiry::Policy(PolicyQuery::Status { judges: false }))
}

fn steer(
    desk: &mut dyn Desk,
    version: u32,
    reason: &str,
    manoeuvre: Manoeuvre,
) -> Result<(), Failure> {
    let steer = Steer { version, judged: None, reason: reason.into(), manoeuvre };
    let verdict = desk.make_change(&Change::Steer(Box::new(steer)))?;
    verdict.map(drop).map_err(|it| failure(format!("nothing has changed: {}", desk.reason(&it))))
}

/// The log's newest event, as the answer to a change.
fn last_event(desk: &mut dyn Desk, is_json: bool) -> Result<Reply, Failure> {
    let log: Log = desk.ask(&Inquiry::Policy(PolicyQuery::Log(1)))?;
    let event = log.events.first().ok_or_else(|| failure("the log has no entry"))?;
    Ok(desk.reply(event, is_json, |event, _| {
        let version = event.version.map(|it| format!("Version {it}: ")).unwrap_or_default();
        format!("{version}{}.\n", duly_slurm::report::harmless(&event.words()))
    }))
}
