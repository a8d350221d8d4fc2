//! `duly cost`

use duly_slurm::Failure;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::read_period;
use super::{Desk, Reply, failure};
use crate::Inquiry;
use crate::cost::{
    Bill, Budgets, CostQuery, CostReport, Grouping, MOST_ROWS, PriceList, ReportQuery,
};

/// How many rows are listed for a person.
const ROWS_SHOWN: usize = 30;
const OF_REPORT: [&str; 6] = ["since", "until", "by", "account", "user", "all"];

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("other").conflicts_with_all(OF_REPORT))]
pub struct Arguments {
    /// Show the bill and the estimate of this job or array, or of a task as JOB_INDEX
    #[arg(group = "other")]
    job: Option<String>,
    /// Show each budget, with what is spent and left
    #[arg(long, group = "other")]
    budgets: bool,
    /// Show the price list
    #[arg(long, group = "other")]
    prices: bool,
    /// Only attempts that ended at this time or later [default: the start of the month]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only attempts that ended before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// What a row is [default: account]
    #[arg(long, value_enum)]
    by: Option<Grouping>,
    /// Only these accounts, and those beneath them
    #[arg(long, value_delimiter = ',')]
    account: Vec<String>,
    /// Only these users
    #[arg(long, value_delimiter = ',')]
    user: Vec<String>,
    /// List every row, and not only the dearest 30
    #[arg(long)]
    all: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    /// Print every row as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

impl Arguments {
    pub fn run(self, desk: &mut dyn Desk) -> Result<Reply, Failure> {
        if let Some(job) = &self.job {
            return self.show(desk, CostQuery::Job(job.clone()), Bill::text, Bill::csv);
        } else if self.budgets {
            return self.show(desk, CostQuery::Budgets, Budgets::text, Budgets::csv);
        } else if self.prices {
            return self.show(desk, CostQuery::Prices, PriceList::text, PriceList::csv);
        }
        let (since, until) = read_period(desk, self.since.as_deref(), self.until.as_deref())?;
        let query = ReportQuery {
            since,
            until,
            by: self.by.unwrap_or_default(),
            accounts: self.account.clone(),
            users: self.user.clone(),
            most_rows: if self.all || self.json || self.csv { MOST_ROWS } else { ROWS_SHOWN },
        };
        self.show(desk, CostQuery::Report(query), CostReport::text, CostReport::csv)
    }

    fn show<T: Serialize + DeserializeOwned>(
        &self,
        desk: &mut dyn Desk,
        query: CostQuery,
        text: fn(&T, &TimeZone) -> String,
        csv: fn(&T) -> csv::Result<String>,
    ) -> Result<Reply, Failure> {
        let document = desk.ask(&Inquiry::Cost(query))?;
        Ok(match self.csv {
            true => Reply { out: csv(&document).map_err(failure)?, has_failed: false },
            false => desk.reply(&document, self.json, text),
        })
    }
}
