//! `duly ledger`, and `duly ledger check`.

use duly_slurm::Failure;
use duly_slurm::syntax::parse_plain_past_time;
use serde::Serialize;

use super::{Desk, Reply, failure, import};
use crate::ledger::{Ledger, MOST_ROWS, Period, Row, Scope, Totals, Zone};
use crate::{Inquiry, Review, Stamp, public_json};

/// How many promises are listed for a person.
const ROWS_SHOWN: usize = 30;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    choice: Choice,
    /// What totals by period are made for [default: month]
    #[arg(long, value_enum)]
    period: Option<Period>,
    /// List every promise, and not only 30
    #[arg(long)]
    all: bool,
    /// Print the ledger as JSON
    #[arg(long)]
    json: bool,
    /// Print every promise as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Exit with 1 if any promise was missed, and name those at risk
    Check {
        #[command(flatten)]
        choice: Choice,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Replay the misses under other settings, and show what each saves and costs
    Review {
        #[command(flatten)]
        choice: Choice,
        /// Print the review as JSON
        #[arg(long)]
        json: bool,
    },
    /// Record promises that were made elsewhere, from a CSV file
    Import(import::Arguments),
}

/// Which promises are meant.
#[derive(clap::Args)]
pub struct Choice {
    /// Only promises for this time or later
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only promises for before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only promises to these accounts
    #[arg(long, value_name = "ACCOUNT", value_delimiter = ',')]
    account: Vec<String>,
}

#[derive(Serialize)]
struct Checked {
    passed: bool,
    totals: Totals,
    promises: Vec<Row>,
    promises_left_out: u64,
}

/// Reads `--since` and `--until`.
pub(super) fn read_period(
    desk: &mut dyn Desk,
    since: Option<&str>,
    until: Option<&str>,
) -> Result<(Option<Stamp>, Option<Stamp>), Failure> {
    let (now, zone) = (desk.now()?, desk.zone());
    let read = |text: Option<&str>| {
        let time = text.map(|text| parse_plain_past_time(text, now, &zone).map(Stamp));
        time.transpose().map_err(failure)
    };
    let (since, until) = (read(since)?, read(until)?);
    if let Some((since, until)) = since.zip(until).filter(|(since, until)| since >= until) {
        let (since, until) = (since.local(&zone), until.local(&zone));
        return Err(failure(format!("--since is {since}, which is not before --until, {until}")));
    }
    Ok((since, until))
}

impl Choice {
    pub fn scope(self, desk: &mut dyn Desk) -> Result<Scope, Failure> {
        let (since, until) = read_period(desk, self.since.as_deref(), self.until.as_deref())?;
        let zone = Zone::new(&desk.zone(), Stamp(desk.now()?));
        Ok(Scope { since, until, accounts: self.account, zone, ..Scope::default() })
    }
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let Choice { since, until, account } = &self.choice;
        let has_choice = since.is_some() || until.is_some() || !account.is_empty();
        let has_options = has_choice || self.period.is_some() || self.all || self.json || self.csv;
        if self.action.is_some() && has_options {
            return Err(failure("put the options last, as in `duly ledger check --json`"));
        }
        match self.action {
            None => self.list(desk),
            Some(Action::Check { choice, json }) => check(desk, choice, json),
            Some(Action::Review { choice, json }) => {
                let scope = choice.scope(desk)?;
                desk.show(&Inquiry::Review(scope), json, Review::text)
            }
            Some(Action::Import(arguments)) => arguments.run(desk),
        }
    }

    fn list(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        let most_rows = if self.all || self.json || self.csv { MOST_ROWS } else { ROWS_SHOWN };
        let scope = Scope {
            period: self.period.unwrap_or_default(),
            most_rows,
            has_gains: !self.csv,
            ..self.choice.scope(desk)?
        };
        let ledger: Ledger = desk.ask(&Inquiry::Ledger(scope))?;
        if (self.all || self.csv) && ledger.promises_left_out > 0 {
            let cause = format!(
                "there are {} promises, and at most {MOST_ROWS} are listed",
                ledger.totals.all()
            );
            return Err(
                failure(cause).because("hint: take a shorter period, with --since and --until")
            );
        }
        Ok(match self.csv {
            true => Reply { out: ledger.csv().map_err(failure)?, has_failed: false },
            false => desk.reply(&ledger, self.json, Ledger::text),
        })
    }
}

fn check(desk: &mut dyn Desk, choice: Choice, is_json: bool) -> Result<Reply, Failure> {
    let most_rows = if is_json { MOST_ROWS } else { ROWS_SHOWN };
    let scope = Scope { most_rows, is_check: true, ..choice.scope(desk)? };
    let ledger: Ledger = desk.ask(&Inquiry::Ledger(scope))?;
    let passed = ledger.totals.missed == 0;
    let out = if is_json {
        let Ledger { totals, promises, promises_left_out, .. } = ledger;
        public_json(&Checked { passed, totals, promises, promises_left_out })
    } else {
        ledger.check_text(&desk.zone())
    };
    Ok(Reply { out, has_failed: !passed })
}
