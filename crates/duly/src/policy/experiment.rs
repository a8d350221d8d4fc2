//! `duly policy compare` and `duly policy tune`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use duly_core::Time;
use duly_lab::trial::{Answer, By, Candidate, Experiment, Question, Search, WhatIf, Workload};
use duly_lab::{Inquiry, Stamp, StoredChronicle, public_json};
use duly_slurm::syntax::parse_plain_past_time;
use duly_wire::Layout;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;

use crate::config;
use crate::error::{Error, OnFile, Result};
use crate::records::Records;
use crate::slurm::session;
use crate::terminal::{print, say, shell_word};
use crate::workload::{self, Input, needing_nodes};

const CURRENT: &str = "current";

#[derive(clap::Args)]
pub struct Compare {
    /// A shipped policy, a file, or `current`; the others are measured against the first
    #[arg(long, value_name = "NAME|FILE", required = true)]
    policy: Vec<PathBuf>,
    /// What to give waits by
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "account,qos,size,partition,rule"
    )]
    by: Vec<By>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub struct Tune {
    /// The policy to begin from: a shipped one, a file, or `current`
    #[arg(long, value_name = "NAME|FILE", default_value = CURRENT)]
    policy: PathBuf,
    /// Write the winning policy here [default: after the report]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    search: Search,
}

#[derive(clap::Args)]
struct Shared {
    /// An SWF, Philly or Alibaba trace, a scenario, an sacct export, or the directory of a saved run [default: the cluster's own history]
    workload: Option<PathBuf>,
    /// The cluster to play it on [default: the workload's own]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Count only the jobs from this time on [default for a live cluster: the last 30 days]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Play only the jobs before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also write the comparison as one HTML page, with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    what_if: WhatIf,
    #[command(flatten)]
    options: workload::Options,
}

pub fn compare(layout: &Layout, Compare { policy, by, shared }: Compare) -> Result<ExitCode> {
    shared.check_outputs([], &policy)?;
    let policies = policy.iter().map(|it| candidate(it)).collect::<Result<_>>()?;
    let Answer::Comparison(comparison) = shared.ask(layout, Question::Compare { policies, by })?
    else {
        return Err(Error::new("the controller answered another question"));
    };
    shared
        .html
        .iter()
        .try_for_each(|path| fs::write(path, comparison.html()).cannot("write", path))?;
    print(&if shared.json { public_json(&comparison) } else { comparison.text() })?;
    Ok(ExitCode::SUCCESS)
}

pub fn tune(layout: &Layout, Tune { policy, out, shared, search }: Tune) -> Result<ExitCode> {
    shared.check_outputs(&out, std::slice::from_ref(&policy))?;
    let question = Question::Tune { policy: candidate(&policy)?, search };
    let Answer::Tuning(tuning) = shared.ask(layout, question)? else {
        return Err(Error::new("the controller answered another question"));
    };
    print(&if shared.json { public_json(&tuning) } else { tuning.text() })?;
    let Some(winner) = &tuning.winner else {
        for path in out.iter().chain(&shared.html) {
            say(format!("duly: there is no winner, so {} was not written", path.display()));
        }
        return Ok(ExitCode::SUCCESS);
    };
    let write = |path: &PathBuf, text: &str| fs::write(path, text).cannot("write", path);
    shared.html.iter().try_for_each(|path| write(path, &winner.comparison.html()))?;
    match &out {
        Some(path) => {
            write(path, &winner.policy)?;
            say(format!("Written. To check it: duly policy check {}", shell_word(path)));
        }
        None if shared.json => {}
        None => {
            let lines = winner.policy.lines().map(duly_slurm::report::harmless);
            print(&lines.fold("\n".to_owned(), |text, line| text + &line + "\n"))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn candidate(name: &Path) -> Result<Candidate> {
    if name == Path::new(CURRENT) {
        return Ok(Candidate::Current);
    }
    Ok(Candidate::Text(config::load_policy(name, Path::new(""))?.text.to_string()))
}

impl Shared {
    /// So that a bad path costs neither a long run nor an input.
    fn check_outputs<'a>(
        &'a self,
        more: impl IntoIterator<Item = &'a PathBuf>,
        policies: &[PathBuf],
    ) -> Result<()> {
        let inputs = policies.iter().chain(&self.workload).chain(&self.config);
        let inputs: Vec<_> = inputs.filter_map(|it| it.canonicalize().ok()).collect();
        for path in self.html.iter().chain(more) {
            if path.canonicalize().is_ok_and(|it| inputs.contains(&it)) {
                return Err("it is one of the inputs").cannot("write", path);
            }
            let dir = path.parent().filter(|it| !it.as_os_str().is_empty());
            dir.map(fs::metadata).transpose().cannot("write", path)?;
        }
        Ok(())
    }

    fn experiment(&self, question: Question, now: Time) -> Result<Experiment> {
        let zone = TimeZone::system();
        let time = |text: &Option<String>| {
            text.as_ref().map(|text| parse_plain_past_time(text, now, &zone).map(Stamp)).transpose()
        };
        let (since, until) = (time(&self.since)?, time(&self.until)?);
        Ok(Experiment { since, until, what_if: self.what_if.clone(), question })
    }

    fn ask(&self, layout: &Layout, question: Question) -> Result<Answer> {
        let config = self.config.as_deref();
        let records = match &self.workload {
            Some(dir) if dir.is_dir() => Records::open(&Layout::new(dir))?,
            Some(file) => {
                let workload = Input::open(file)?.workload(config, &self.options)?;
                return run(&self.experiment(question, workload.period().1)?, workload);
            }
            None => Records::open(layout)
                .map_err(|it| it.hint("name a workload, or a cluster or a saved run with --dir"))?,
        };
        match records {
            Records::Live(_) if config.is_some() => {
                Err(Error::new("a live cluster's history is played on its own configuration")
                    .hint("change its hardware with --add-nodes and --remove-nodes"))
            }
            Records::Live(mut client) => {
                let inquiry =
                    Inquiry::Experiment(Box::new(self.experiment(question, session::now())?));
                Ok(serde_json::from_slice(&client.inquire(inquiry.to_json()?)?)?)
            }
            Records::Saved(history) => {
                let present = history.present()?;
                let (state, length) = (&present.state, present.length);
                let chronicle =
                    StoredChronicle { history: &history, state, length, is_wanted: &|| true };
                let experiment = self.experiment(question, state.now())?;
                let [since, until] =
                    [experiment.since, experiment.until].map(|it| it.map(|it| it.0));
                let mut workload = Workload::of_history(&chronicle, since, until)?;
                if config.is_some() {
                    let config = config::load(config, needing_nodes("the record"))?;
                    workload.move_to(config.cluster, config.accounts, config.policy);
                }
                run(&experiment, workload)
            }
        }
    }
}

fn run(experiment: &Experiment, workload: Workload) -> Result<Answer> {
    // It shows only on a terminal.
    let style = ProgressStyle::with_template("{spinner} {human_pos} jobs played");
    let bar = ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    let answer = experiment.run(workload, &|ended| {
        bar.inc(ended);
        true
    });
    bar.finish_and_clear();
    Ok(answer?)
}
