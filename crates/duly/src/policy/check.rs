//! `duly policy check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use duly_core::{Cluster, Policy, PolicyError, Registry};
use duly_lab::{counted, public_json};
use duly_slurm::report::harmless;
use duly_wire::Layout;
use serde::Serialize;

use crate::config::{self, Defaults, Source};
use crate::error::Result;
use crate::records::Records;
use crate::slurm::session;
use crate::terminal::print;

/// Of a line that is shown.
const MOST_SHOWN_CHARS: usize = 160;

#[derive(clap::Args)]
pub struct Arguments {
    /// A policy file, or a shipped policy's name
    #[arg(value_name = "NAME|FILE")]
    policy: PathBuf,
    /// Hold its names and sizes against this cluster [default: the one that runs, if any]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    name: Option<String>,
    rules: usize,
    prices: usize,
    budgets: usize,
    /// The one that names were held against.
    cluster: Option<String>,
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    line: usize,
    column: usize,
    message: String,
}

pub fn run(layout: &Layout, arguments: &Arguments) -> Result<ExitCode> {
    let path = arguments.policy.clone();
    let source = match path.exists() {
        true => Source::read(&path)?,
        false => Source { text: config::load_policy(&path, Path::new(""))?.text.to_string(), path },
    };
    let site = site(layout, arguments.config.as_deref())?;
    let (policy, place) =
        (Policy::parse(&source.text), |it: &PolicyError| Finding::of(it, &source.text));
    let against = site.as_ref().map(|(cluster, registry)| (&**cluster, &**registry));
    let warnings = policy.iter().flat_map(|it| it.warnings(session::now(), against));
    let of_guards = policy.iter().flat_map(|it| it.book.guards.warnings()).map(|it| PolicyError {
        offset: source.text.find("[guards]").or(source.text.find("guards")).unwrap_or(0),
        message: it.to_owned(),
    });
    let errors = match (&policy, against) {
        (Err(error), _) => vec![place(error)],
        (Ok(policy), Some((cluster, all))) => {
            policy.mistakes(cluster, all).iter().map(place).collect()
        }
        (Ok(_), None) => Vec::new(),
    };
    let report = Report {
        valid: errors.is_empty(),
        name: policy.as_ref().ok().map(|it| it.name.to_string()),
        rules: policy.as_ref().map_or(0, |it| it.book.rules.len()),
        prices: policy.as_ref().map_or(0, |it| it.economy.cost.prices.len()),
        budgets: policy.as_ref().map_or(0, |it| it.economy.cost.budgets.len()),
        cluster: against.map(|(cluster, _)| cluster.name.to_string()),
        errors,
        warnings: warnings.chain(of_guards).map(|it| place(&it)).collect(),
    };
    print(&if arguments.json { public_json(&report) } else { report.text(&source) })?;
    let passes = report.valid && (!arguments.strict || report.warnings.is_empty());
    Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn site(layout: &Layout, config: Option<&Path>) -> Result<Option<(Arc<Cluster>, Arc<Registry>)>> {
    if config.is_some() {
        let config = config::read(config, Defaults::live())?;
        let registry = Registry::default().edited(&config.accounts);
        return Ok(Some((Arc::new(config.cluster), Arc::new(registry))));
    }
    // A directory with no store has no controller to wait for.
    Ok(match layout.dir().exists().then(|| Records::open(layout)) {
        Some(Ok(Records::Live(mut client))) => {
            Some((client.cluster()?.cluster, client.accounts()?.registry))
        }
        Some(Ok(Records::Saved(history))) => {
            let state = history.present()?.state;
            Some((Arc::clone(state.cluster()), Arc::clone(state.registry())))
        }
        _ => None,
    })
}

impl Finding {
    fn of(error: &PolicyError, text: &str) -> Self {
        let before = text.get(..error.offset).unwrap_or(text);
        Self {
            line: before.matches('\n').count() + 1,
            column: before.rsplit('\n').next().unwrap_or_default().chars().count() + 1,
            message: error.message.clone(),
        }
    }

    fn text(&self, kind: &str, source: &Source) -> String {
        let Self { line, column, message } = self;
        let written = source.text.lines().nth(line - 1).unwrap_or_default().replace('\t', " ");
        let skipped = column.saturating_sub(MOST_SHOWN_CHARS);
        let shown: String = written.chars().skip(skipped).take(MOST_SHOWN_CHARS).collect();
        format!(
            "{}:{line}:{column}: {kind}: {}\n{line:>5} | {}\n      | {:>width$}\n",
            source.path.display(),
            harmless(message),
            harmless(&shown),
            "^",
            width = column - skipped
        )
    }
}

impl Report {
    fn text(&self, source: &Source) -> String {
        let errors = self.errors.iter().map(|it| it.text("error", source));
        let mut text: String =
            errors.chain(self.warnings.iter().map(|it| it.text("warning", source))).collect();
        if let Some(name) = self.name.as_ref().filter(|_| self.valid) {
            let (rules, warnings) = (
                counted(self.rules as u64, "rule"),
                counted(self.warnings.len() as u64, "warning"),
            );
            let cost = [(self.prices, "price"), (self.budgets, "budget")].into_iter();
            let cost = cost.filter(|it| it.0 > 0).map(|it| counted(it.0 as u64, it.1) + ", ");
            let cost: String = cost.collect();
            text += &format!("Policy {} is valid: {rules}, {cost}{warnings}.", harmless(name));
            text += &match &self.cluster {
                _ if self.rules + self.prices == 0 => "\n".to_owned(),
                Some(cluster) => {
                    format!(" Names were held against cluster {}.\n", harmless(cluster))
                }
                None => " To check its names too, give --config FILE.\n".to_owned(),
            };
        }
        text
    }
}
