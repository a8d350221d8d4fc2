//! The documents as CSV. Amounts have every digit, and no currency.

use super::{Bill, Budgets, CostReport, Grouping, PriceList, Sum};
use crate::ledger::export::{cell, inert};

fn table(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> csv::Result<String> {
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    writer.write_record(heads)?;
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    writer.flush()?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl CostReport {
    pub fn csv(&self) -> csv::Result<String> {
        let of_job = if self.by == Grouping::Job { &["name", "user", "account"][..] } else { &[] };
        let sums = ["attempts", "billed", "running", "cost", "currency"];
        let rows = self.rows.iter().map(|it| {
            let names = [&it.job_name, &it.user, &it.account].into_iter().flatten();
            let names = [&it.name].into_iter().chain(names).map(|it| inert(it));
            let sums = [it.billed, it.running, it.cost].map(Sum::exact);
            names
                .chain([it.attempts.to_string()])
                .chain(sums)
                .chain([inert(&self.currency)])
                .collect()
        });
        table(&[&[self.by.word()], of_job, &sums].concat(), rows)
    }
}

impl Bill {
    pub fn csv(&self) -> csv::Result<String> {
        let heads = ["job", "attempt", "state", "started", "ended", "hardware", "cost", "currency"];
        let rows = self.attempts.iter().map(|it| {
            vec![
                inert(&it.job),
                it.attempt.to_string(),
                inert(&it.state),
                it.started.to_string(),
                cell(it.ended),
                inert(&it.hardware.join(",")),
                cell(it.cost.map(Sum::exact)),
                cell(self.cost.as_ref().map(|it| &it.currency)),
            ]
        });
        table(&heads, rows)
    }
}

impl Budgets {
    pub fn csv(&self) -> csv::Result<String> {
        let names = ["account", "period", "since", "state", "refuses"];
        let sums = ["amount", "warn_at", "billed", "running", "left", "currency"];
        let rows = self.budgets.iter().map(|it| {
            let (account, period, state) =
                (inert(&it.account), inert(&it.period), inert(&it.state));
            let names = [account, period, cell(it.since), state, it.refuses.to_string()];
            let sums = [it.amount, it.warn_at, it.billed, it.running, it.left].map(Sum::exact);
            names.into_iter().chain(sums).chain([inert(&self.currency)]).collect()
        });
        table(&[&names[..], &sums].concat(), rows)
    }
}

impl PriceList {
    pub fn csv(&self) -> csv::Result<String> {
        let heads =
            ["resource", "per_hour", "factor", "hardware", "qos", "during", "in_force", "currency"];
        let rows = self.prices.iter().map(|it| {
            vec![
                cell(it.resource.as_ref()),
                cell(it.per_hour.map(Sum::exact)),
                cell(it.factor.map(Sum::exact)),
                cell(it.hardware.as_ref().map(|names| names.join(","))),
                cell(it.qos.as_ref().map(|names| names.join(","))),
                cell(it.during.as_ref()),
                it.in_force.to_string(),
                inert(&self.currency),
            ]
        });
        table(&heads, rows)
    }
}
