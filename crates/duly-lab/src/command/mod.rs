//! Duly's commands about promises. A terminal and a scenario both run them from here.

mod advise;
mod audit;
mod card;
mod cost;
mod fairness;
mod findings;
mod import;
mod ledger;
mod manifest;
mod policy;
mod promise;
mod quote;
mod rerun;
mod why;

use std::ffi::OsString;
use std::path::Path;

use clap::Parser;
use duly_core::{
    Change, ClusterView, JobId, JobQuery, JobView, Receipt, Refusal, Submission, Time, Trial, User,
};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::syntax::with_zoned_times;
use jiff::tz::TimeZone;
pub use policy::PolicyCommand;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Contents, Inquiry, public_json};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show all that is known of a job or a reservation
    Card(card::Arguments),
    /// Say why a job waits, and what would start it sooner
    Why(why::Arguments),
    /// Say what a job or a script should ask for, going by its owner's like jobs
    Advise(advise::Arguments),
    /// Show what is free in each partition, now and as forecast
    Avail(advise::AvailArguments),
    /// Show who waited how long and got what share, and flag groups that were kept behind
    Fairness(fairness::Arguments),
    /// Show by replay what caused a missed promise or a long wait
    Audit(audit::Arguments),
    /// Show stragglers, slow nodes, saturated switches and file systems, and idle GPUs
    Findings(findings::Arguments),
    /// Promise a job a start, or record a promise that was made elsewhere
    Promise(promise::Arguments),
    /// Give the earliest start that could be guaranteed, without submitting anything
    Quote(quote::Arguments),
    /// List and total the promises that were kept and missed
    Ledger(ledger::Arguments),
    /// Show what jobs have cost, what is left of budgets, and the prices
    Cost(cost::Arguments),
    /// Show what a job was given and what it ran on, and what has changed since
    Manifest(manifest::Arguments),
    /// Submit a job again as it was, on the same class of hardware
    Rerun(rerun::Arguments),
    /// The program has more of these, so it gives them their place itself.
    #[command(skip)]
    Policy(PolicyCommand),
}

/// A cluster, and the surroundings of whoever asks it.
pub trait Desk {
    /// For a saved run, the time at which it ended.
    fn now(&mut self) -> Result<Time, Failure>;
    fn zone(&self) -> TimeZone;
    /// The answer is JSON.
    fn inquire(&mut self, inquiry: &Inquiry) -> Result<Vec<u8>, Failure>;
    fn make_change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure>;
    /// Tries the job that `sbatch` would make of the arguments. It needs no script.
    fn trial(&mut self, arguments: &[OsString]) -> Result<Result<Trial, Refusal>, Stop>;
    /// What `sbatch` would make of the script, under those options.
    fn read_script(&mut self, _script: &Path, _options: &[OsString]) -> Result<Submission, Stop> {
        Err(failure("no script can be read here").into())
    }
    /// With LF for every line end, and no byte order mark.
    fn read_text(&mut self, path: &Path) -> Result<String, Failure>;
    /// Shows a person some text, and gets their yes or no. With nobody there, it shows nothing.
    fn consult(&mut self, _text: &str, _question: &str) -> Result<Option<bool>, Failure> {
        Ok(None)
    }
    /// To a new file, which only its owner may read.
    fn write_private(&mut self, _path: &Path, _text: &str) -> Result<(), Failure> {
        Err(failure("no file can be written here"))
    }
    /// For a job that has a program.
    fn contents(&mut self, _job: JobId) -> Result<Contents, Failure> {
        Err(failure("jobs have no scripts here"))
    }
    fn submitter(&mut self) -> Result<&mut dyn Submitter, Failure> {
        Err(failure("no job can be submitted here"))
    }
}

/// A cluster that takes jobs.
pub trait Submitter {
    /// Whose they would be.
    fn user(&self) -> User;
    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure>;
    fn cluster_view(&mut self) -> Result<ClusterView, Failure>;
    fn try_out(&mut self, submission: Submission) -> Result<Result<Trial, Refusal>, Failure>;
    /// A simulated job has no contents.
    fn submit(
        &mut self,
        submission: Submission,
        contents: Option<Contents>,
    ) -> Result<Result<JobId, Refusal>, Failure>;
}

/// What a command has to say.
#[derive(Debug, Default)]
pub struct Reply {
    pub out: String,
    /// The exit status is 1, as for a proof that fails.
    pub has_failed: bool,
}

#[derive(Parser)]
#[command(name = "duly", color = clap::ColorChoice::Never)]
enum Line {
    #[command(flatten)]
    Plain(Command),
    /// Apply, list and take back scheduling policies
    #[command(subcommand)]
    Policy(PolicyCommand),
}

impl Command {
    /// Takes the words after `duly`.
    pub fn parse(arguments: &[OsString]) -> Result<Self, Stop> {
        match Line::try_parse_from([&"duly".into()].into_iter().chain(arguments)) {
            Ok(Line::Plain(command)) => Ok(command),
            Ok(Line::Policy(command)) => Ok(Self::Policy(command)),
            Err(help) if !help.use_stderr() => Err(Stop::Print(help.to_string())),
            Err(error) => {
                let text = error.to_string();
                let cause = text.split("\n\n").next().unwrap_or_default();
                Err(failure(cause.trim_start_matches("error: ")).into())
            }
        }
    }

    pub fn names() -> Vec<String> {
        let line = <Line as clap::CommandFactory>::command();
        line.get_subcommands().map(|command| command.get_name().to_owned()).collect()
    }

    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Stop> {
        Ok(match self {
            Self::Card(arguments) => arguments.run(desk)?,
            Self::Why(arguments) => arguments.run(desk)?,
            Self::Advise(arguments) => arguments.run(desk)?,
            Self::Avail(arguments) => arguments.run(desk)?,
            Self::Fairness(arguments) => arguments.run(desk)?,
            Self::Audit(arguments) => arguments.run(desk)?,
            Self::Findings(arguments) => arguments.run(desk)?,
            Self::Promise(arguments) => arguments.run(desk)?,
            Self::Quote(arguments) => arguments.run(desk)?,
            Self::Ledger(arguments) => arguments.run(desk)?,
            Self::Cost(arguments) => arguments.run(desk)?,
            Self::Manifest(arguments) => arguments.run(desk)?,
            Self::Rerun(arguments) => arguments.run(desk)?,
            Self::Policy(command) => command.run(desk)?,
        })
    }
}

impl dyn Desk + '_ {
    pub fn ask<T: DeserializeOwned>(&mut self, inquiry: &Inquiry) -> Result<T, Failure> {
        serde_json::from_slice(&self.inquire(inquiry)?).map_err(|cause| {
            failure(format!("the controller's answer cannot be read: {cause}"))
                .because("hint: use the same release of Duly for the commands and the controller")
        })
    }

    /// Asks, and shows the answer as JSON or as `text` words it.
    pub fn show<T: Serialize + DeserializeOwned>(
        &mut self,
        inquiry: &Inquiry,
        is_json: bool,
        text: impl FnOnce(&T, &TimeZone) -> String,
    ) -> Result<Reply, Failure> {
        let document = self.ask(inquiry)?;
        Ok(self.reply(&document, is_json, text))
    }

    /// With its times in the user's zone.
    pub fn reason(&self, refusal: &Refusal) -> String {
        with_zoned_times(&refusal.message, || self.zone())
    }

    pub fn reply<T: Serialize>(
        &self,
        document: &T,
        is_json: bool,
        text: impl FnOnce(&T, &TimeZone) -> String,
    ) -> Reply {
        let out = if is_json { public_json(document) } else { text(document, &self.zone()) };
        Reply { out, has_failed: false }
    }
}

/// One that has no line of Slurm's.
pub fn failure(cause: impl ToString) -> Failure {
    Failure { status: 1, lines: Vec::new(), causes: vec![cause.to_string()] }
}
