//! A comparison in words: the same tables for a terminal and for a page.

mod html;
mod plot;
mod tuning;

use std::cmp::Reverse;

use clap::ValueEnum;

use super::hardware::describe;
use super::metric::Unit;
use super::{By, Comparison, Entry, Figures, Metric, Played};
use crate::prose::{Page, counted};

/// Of each kind, those with the most jobs.
const MOST_GROUPS_SHOWN: usize = 15;
/// So many QOS have their waits among the figures, and more have a table of their own.
const MOST_QOS_AMONG_FIGURES: usize = 4;
const NONE: &str = "-";

/// The first row names the policies, and each row's first cell says what it is.
struct Table {
    title: String,
    rows: Vec<Vec<String>>,
}

impl Comparison {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        self.write(&mut page);
        page.finish()
    }

    fn write(&self, page: &mut Page) {
        page.paragraph(&self.headline());
        self.notes().iter().for_each(|note| page.note(note));
        self.tables().into_iter().for_each(|table| page.table(&table.title, table.rows));
        page.paragraph(&self.legend());
    }

    fn headline(&self) -> String {
        let Played { jobs, since, until, nodes, cpus, gpus, .. } = self.workload;
        let (jobs, size) = (counted(jobs, "job"), describe(nodes, cpus, gpus));
        format!("{jobs}, submitted from {since} to {until}, on {size}.")
    }

    fn notes(&self) -> Vec<String> {
        let refusals = self.policies.iter().filter_map(|it| {
            Some(format!(
                "The first refusal under {} is of {}.",
                it.name,
                it.first_refusal.as_ref()?
            ))
        });
        let ran = |entry: &Entry| entry.figures.jobs;
        let differ = self.policies.iter().any(|it| ran(it) != ran(&self.policies[0]));
        let warning =
            "Waits are of the jobs that started, which are not the same under each policy.";
        let losses = self.policies.iter().filter_map(|it| {
            let lost = it.figures.refused + it.figures.never_started;
            (lost > 0).then(|| {
                format!(
                    "Under {}, {lost} of the {} never start. No wait counts them, so the waits look shorter than they are.",
                    it.name,
                    counted(self.workload.jobs, "job")
                )
            })
        });
        self.workload
            .notes
            .iter()
            .cloned()
            .chain(losses)
            .chain(refusals)
            .chain(differ.then(|| warning.to_owned()))
            .collect()
    }

    fn legend(&self) -> String {
        match self.blocks {
            0 => "There are too few submissions for confidence intervals.".to_owned(),
            blocks if self.policies.len() == 1 => {
                format!("In brackets: 95% intervals, from resampling {blocks} stretches of time.")
            }
            blocks => format!(
                "In brackets: 95% intervals, from resampling {blocks} stretches of time. A change \
                 with * is clear: its interval leaves out 0."
            ),
        }
    }

    /// Those that say something here.
    fn metrics(&self) -> Vec<Metric> {
        let figures = || self.policies.iter().map(|it| &it.figures);
        let matters = |metric: &Metric| match metric {
            Metric::MeanTotalWait | Metric::MaxTotalWait => {
                figures().any(|it| it.mean_total_wait_s > it.mean_wait_s + 0.001)
            }
            _ if *metric <= Metric::CpuUse => true,
            Metric::PromisesKept => figures().any(|it| it.promises > 0),
            _ => figures().any(|it| metric.of(it) > Some(0.0)),
        };
        Metric::value_variants().iter().copied().filter(matters).collect()
    }

    fn tables(&self) -> Vec<Table> {
        let (all, metrics) = (&self.policies[..], self.metrics());
        let figures = metrics.iter().map(|metric| {
            let mut cells = row(metric.label(), all, |it| {
                let value = metric.of(&it.figures).filter(|_| it.has(*metric))?;
                Some(metric.unit().show(value, it.intervals.get(metric).copied()))
            });
            let recorded = self.as_recorded.as_ref().and_then(|it| it.figure(*metric));
            cells.extend(recorded.map(|value| metric.unit().show(value, None)));
            cells
        });
        let mut groups: Vec<_> =
            all[0].waits_by.keys().map(|by| (*by, self.waits_by(*by))).collect();
        let of_qos = groups
            .iter_mut()
            .find(|(by, it)| *by == By::Qos && it.rows.len() <= MOST_QOS_AMONG_FIGURES + 1);
        let mut of_qos = of_qos.map(|(_, it)| it.rows.split_off(1)).unwrap_or_default();
        of_qos.iter_mut().for_each(|cells| cells[0].insert_str(0, "mean wait, "));
        let mut started = row("jobs started", all, |it| Some(it.figures.jobs.to_string()));
        started.extend(self.as_recorded.as_ref().map(|it| it.jobs.to_string()));
        let count = |label: &str, of: fn(&Figures) -> u64| {
            let is_any = all.iter().any(|it| of(&it.figures) > 0);
            is_any.then(|| row(label, all, |it| Some(of(&it.figures).to_string())))
        };
        let counts = [
            count("promises", |it| it.promises),
            count("preemptions", |it| it.preemptions),
            count("slices", |it| it.slices),
            count("moves", |it| it.moves),
            Some(started),
            count("jobs refused", |it| it.refused),
            count("jobs withdrawn", |it| it.withdrawn),
            count("jobs never started", |it| it.never_started),
            count("jobs killed", |it| it.killed),
        ];
        let changes = metrics.iter().filter(|_| all.len() > 1).map(|metric| {
            row(metric.label(), &all[1..], |it| {
                let change = it
                    .differences
                    .get(metric)
                    .filter(|_| it.has(*metric) && all[0].has(*metric))?;
                let shown = metric.unit().show(change.value, change.interval);
                let (sign, mark) = (change.value > 0.0, change.is_clear());
                Some(format!(
                    "{}{shown}{}",
                    if sign { "+" } else { "" },
                    if mark { " *" } else { "" }
                ))
            })
        });
        let mut figures =
            table("Figures", all, figures.chain(of_qos).chain(counts.into_iter().flatten()));
        if self.as_recorded.is_some() {
            figures.rows[0].push("as recorded".to_owned());
            figures.rows.iter_mut().for_each(|cells| cells.resize(all.len() + 2, NONE.to_owned()));
        }
        let mut tables = vec![
            figures,
            table(&format!("Change from {}", all[0].name), &all[1..], changes),
            self.objectives(),
        ];
        tables.extend(groups.into_iter().map(|(_, table)| table));
        tables.retain(|table| table.rows.len() > 1);
        tables
    }

    fn objectives(&self) -> Table {
        let mut wanted = Vec::new();
        for objective in self.policies.iter().flat_map(|it| &it.objectives) {
            let key = (&objective.name, objective.is_wait, objective.wanted);
            wanted.extend((!wanted.contains(&key)).then_some(key));
        }
        let rows = wanted.into_iter().map(|(name, is_wait, wanted)| {
            let (unit, bound) = if is_wait { (Unit::Seconds, "<=") } else { (Unit::Part, ">=") };
            row(&format!("{name} {bound} {}", unit.show(wanted, None)), &self.policies, |entry| {
                let own =
                    entry.objectives.iter().find(|it| it.name == *name && it.wanted == wanted)?;
                (entry.figures.jobs > 0 || !is_wait).then_some(())?;
                let verdict = if own.is_met { "met" } else { "MISSED" };
                Some(format!("{verdict}: {}", unit.show(own.got, None)))
            })
        });
        table("Objectives", &self.policies, rows)
    }

    fn waits_by(&self, by: By) -> Table {
        let mut groups = Vec::<(&String, u64)>::new();
        for group in self.policies.iter().filter_map(|it| it.waits_by.get(&by)).flatten() {
            match groups.iter_mut().find(|(name, _)| **name == group.name) {
                Some((_, jobs)) => *jobs = group.jobs.max(*jobs),
                None => groups.push((&group.name, group.jobs)),
            }
        }
        let mut largest = groups.clone();
        largest.sort_by_key(|(_, jobs)| Reverse(*jobs));
        largest.truncate(if groups.len() == 1 && by != By::Rule { 0 } else { MOST_GROUPS_SHOWN });
        let rows = groups.iter().filter(|it| largest.contains(it)).map(|(name, jobs)| {
            row(&format!("{name} ({})", crate::counted(*jobs, "job")), &self.policies, |entry| {
                let group = entry.waits_by.get(&by)?.iter().find(|it| it.name == **name)?;
                Some(Unit::Seconds.show(group.mean_wait_s, group.mean_wait_interval_s))
            })
        });
        let kind = match by {
            By::Account => "account",
            By::Qos => "QOS",
            By::Size => "size",
            By::Partition => "partition",
            By::Rule => "rule",
            By::User => "user",
        };
        let cut = format!(", for the {MOST_GROUPS_SHOWN} with most jobs");
        let cut = if groups.len() > MOST_GROUPS_SHOWN { &cut } else { "" };
        table(&format!("Mean wait by {kind}{cut}"), &self.policies, rows)
    }
}

impl Entry {
    /// Where no job started there is no wait, though its figure is 0.
    fn has(&self, metric: Metric) -> bool {
        self.figures.jobs > 0 || metric > Metric::Slowdown
    }
}

fn row(label: &str, policies: &[Entry], cell: impl Fn(&Entry) -> Option<String>) -> Vec<String> {
    let cells = policies.iter().map(|it| cell(it).unwrap_or_else(|| NONE.to_owned()));
    [label.to_owned()].into_iter().chain(cells).collect()
}

fn table(title: &str, policies: &[Entry], rows: impl Iterator<Item = Vec<String>>) -> Table {
    let names = row("", policies, |it| Some(it.name.clone()));
    Table { title: title.to_owned(), rows: [names].into_iter().chain(rows).collect() }
}
