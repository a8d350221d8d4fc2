//! The documents for people.

use jiff::tz::TimeZone;

use super::{Bill, Budgets, CostReport, CostRow, Grouping, PriceList, Sum};
use crate::counted;
use crate::prose::Page;

const NO_PRICES: &str =
    "This cluster's policy has no prices, so nothing costs anything. [[cost.price]] sets them.";
const PARTIAL: &str = "Some usage is private here, so this has only what you may see.";
/// Of a longer list, the last are shown.
const MOST_ATTEMPTS: usize = 30;
const MOST_NAME_CHARS: usize = 32;

/// The heads come first. One that begins with `#` is of numbers, which are set to the right.
fn table(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let titles = heads.iter().map(|it| it.trim_start_matches('#').to_owned()).collect();
    let mut all: Vec<Vec<String>> = [titles].into_iter().chain(rows).collect();
    for column in (0..heads.len()).filter(|at| heads[*at].starts_with('#')) {
        let width = all.iter().map(|row| row[column].len()).max().unwrap_or(0);
        all.iter_mut().for_each(|row| row[column] = format!("{:>width$}", row[column]));
    }
    all
}

fn in_currency(currency: &str) -> String {
    if currency.is_empty() { String::new() } else { format!(", in {currency}") }
}

impl CostReport {
    pub fn text(&self, zone: &TimeZone) -> String {
        let mut page = Page::default();
        let until = self.until.map_or(self.as_of, |until| until.min(self.as_of)).max(self.since);
        let period = format!("from {} to {}", self.since.local(zone), until.local(zone));
        if self.total.attempts == 0 && !self.has_prices {
            page.paragraph(NO_PRICES);
            return page.finish();
        } else if self.total.attempts == 0 {
            page.paragraph(&format!("Nothing was billed {period}."));
        } else {
            let of_job =
                if self.by == Grouping::Job { &["name", "user", "account"][..] } else { &[] };
            let row = |it: &CostRow| {
                let about = [&it.job_name, &it.user, &it.account].into_iter().take(of_job.len());
                let about =
                    about.map(|it| it.iter().flat_map(|it| it.chars()).take(MOST_NAME_CHARS));
                let sums = [it.billed, it.running, it.cost].map(|it| it.to_string());
                let names = [it.name.clone()].into_iter().chain(about.map(String::from_iter));
                names.chain([it.attempts.to_string()]).chain(sums).collect()
            };
            let sums = ["#attempts", "#billed", "#running", "#cost"];
            page.table(
                &format!("Cost by {} {period}{}", self.by.word(), in_currency(&self.currency)),
                table(
                    &[&[self.by.word()], of_job, &sums].concat(),
                    self.rows.iter().chain([&self.total]).map(row),
                ),
            );
        }
        if self.rows_left_out > 0 {
            let rest = counted(self.rows_left_out, "more row");
            page.note(&format!("The total counts {rest}, which --all lists."));
        }
        if self.unpriced_attempts > 0 {
            page.note(&format!(
                "{} ran under no prices.",
                counted(self.unpriced_attempts, "attempt")
            ));
        }
        if self.is_partial {
            page.note(PARTIAL);
        }
        page.finish()
    }
}

impl Bill {
    pub fn text(&self, zone: &TimeZone) -> String {
        let (mut page, Self { job, name, .. }) = (Page::default(), self);
        let Some(cost) = &self.cost else {
            page.paragraph(&match (self.has_prices, self.attempts.is_empty()) {
                (false, _) => NO_PRICES.to_owned(),
                (_, true) => format!("Job {job} ({name}) has not run, and has cost nothing."),
                (_, false) => format!("Job {job} ({name}) ran under no prices."),
            });
            return page.finish();
        };
        page.list(&format!("Job {job} ({name})"), cost.lines());
        let hidden = self.attempts.len().saturating_sub(MOST_ATTEMPTS);
        let rows = self.attempts.iter().skip(hidden).map(|it| {
            vec![
                it.job.clone(),
                it.state.clone(),
                it.started.local(zone),
                it.ended.map(|it| it.local(zone)).unwrap_or_default(),
                it.hardware.join(","),
                it.cost.as_ref().map_or("none".to_owned(), Sum::to_string),
            ]
        });
        if !self.attempts.is_empty() {
            let heads = ["job", "state", "started", "ended", "hardware", "#cost"];
            page.table("Attempts", table(&heads, rows));
        }
        if hidden > 0 {
            page.note(&format!("--csv lists the {hidden} before these too."));
        }
        page.list("Budgets", cost.warnings.iter().cloned());
        page.finish()
    }
}

impl Budgets {
    pub fn text(&self, _: &TimeZone) -> String {
        let mut page = Page::default();
        let rows = self.budgets.iter().map(|it| {
            let sums = [it.amount, it.billed, it.running, it.left].map(|it| it.to_string());
            let used = format!("{:.0}%", (it.part_used() * 100.0).floor());
            let refuses = if it.refuses { "refuses" } else { "warns" };
            let names = [it.account.clone(), it.period.clone()].into_iter();
            names.chain(sums).chain([used, it.state.clone(), refuses.to_owned()]).collect()
        });
        let heads = [
            "account", "period", "#amount", "#billed", "#running", "#left", "#used", "state",
            "kind",
        ];
        match (self.has_prices, self.budgets.is_empty(), self.is_partial) {
            (false, ..) => page.paragraph(NO_PRICES),
            (_, true, true) => page.paragraph("There is no budget that you may see."),
            (_, true, _) => page.paragraph("There are no budgets. [[cost.budget]] sets them."),
            _ => {
                page.table(&format!("Budgets{}", in_currency(&self.currency)), table(&heads, rows))
            }
        }
        if self.is_partial && !self.budgets.is_empty() {
            page.note(PARTIAL);
        }
        page.finish()
    }
}

impl PriceList {
    pub fn text(&self, zone: &TimeZone) -> String {
        let mut page = Page::default();
        if self.prices.is_empty() {
            page.paragraph(NO_PRICES);
            return page.finish();
        }
        let rows = self.prices.iter().map(|it| {
            let now = it.during.as_ref().map(|_| if it.in_force { "(now)" } else { "(not now)" });
            it.cells().into_iter().chain([now.unwrap_or_default().to_owned()]).collect()
        });
        page.table(&format!("Prices{}", in_currency(&self.currency)), rows);
        page.paragraph(
            "For each resource the last price that applies holds, times each factor that does.",
        );
        if let Some(time) = self.next_change {
            let (own, time) = (&self.time_zone, time.local(zone));
            page.note(&format!("Days and hours are in {own}. The next change is at {time}."));
        }
        page.finish()
    }
}
