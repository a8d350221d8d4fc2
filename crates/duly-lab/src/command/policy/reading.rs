//! `duly policy log`, `diff`, `show` and `status`

use std::path::{Path, PathBuf};

use duly_core::Policy;
use duly_slurm::Failure;
use duly_slurm::report::harmless;

use super::{Desk, Reply, failure, load, policy_of, version};
use crate::prose::listed;
use crate::steering::{Diff, Log, Status, VersionText};
use crate::{Inquiry, PolicyQuery};

#[derive(clap::Args)]
pub struct LogArguments {
    /// Show only the last so many
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    last: usize,
    /// Print the log as JSON
    #[arg(long)]
    json: bool,
}

impl LogArguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        desk.show(&Inquiry::Policy(PolicyQuery::Log(self.last)), self.json, Log::text)
    }
}

#[derive(clap::Args)]
pub struct StatusArguments {
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

impl StatusArguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        desk.show(&Inquiry::Policy(PolicyQuery::Status { judges: true }), self.json, Status::text)
    }
}

#[derive(clap::Args)]
pub struct ShowArguments {
    /// [default: the one in force]
    version: Option<u32>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl ShowArguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let line = |it: &str| format!("{}\n", harmless(&it.replace('\t', " ")));
        let text = |it: &VersionText, _: &_| it.text.lines().map(line).collect();
        desk.show(&Inquiry::Policy(PolicyQuery::Version(self.version)), self.json, text)
    }
}

#[derive(clap::Args)]
pub struct DiffArguments {
    /// With none: the last change. With one version: from it to the one in force. With one
    /// policy: from the one in force to it. With two: from the first to the second
    #[arg(value_name = "VERSION|NAME|FILE", num_args = 0..=2)]
    sides: Vec<PathBuf>,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

/// A policy, and what to call it.
type Side = (String, Policy);

fn number(word: &Path) -> Option<u32> {
    word.to_str()?.parse().ok()
}

fn numbered(desk: &mut dyn Desk, number: Option<u32>) -> Result<Side, Failure> {
    let found = version(desk, number)?;
    let place = match &found.partitions[..] {
        [] => String::new(),
        names => format!(", in {}", listed(names)),
    };
    Ok((format!("version {}{place}", found.version), policy_of(&found)?))
}

fn named(desk: &mut dyn Desk, word: &Path) -> Result<Side, Failure> {
    match number(word) {
        None => Ok((word.display().to_string(), load(desk, word)?)),
        number => numbered(desk, number),
    }
}

impl DiffArguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let ((from, old), (to, new)) = match &self.sides[..] {
            [] => {
                let last = version(desk, None)?.version;
                if last <= 1 {
                    return Err(failure("there is only one version")
                        .because("hint: name a policy or a file to hold it against"));
                }
                (numbered(desk, Some(last - 1))?, numbered(desk, Some(last))?)
            }
            [old] if number(old).is_some() => (named(desk, old)?, numbered(desk, None)?),
            [new] => (numbered(desk, None)?, named(desk, new)?),
            [old, new, ..] => (named(desk, old)?, named(desk, new)?),
        };
        Ok(desk.reply(&Diff::between((from, &old), (to, &new)), self.json, |it, _| it.text()))
    }
}
