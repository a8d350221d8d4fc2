//! What an import found, and what it left out.

use std::collections::BTreeMap;

use duly_slurm::report::harmless;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::{Stamp, counted};

const NEVER_ELIGIBLE: &str =
    "sacct -S lists no job that was never eligible, such as one still held";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Imported {
    /// Those with anything in them, but for titles and headers.
    pub rows: u64,
    /// Each task of an array counts.
    pub jobs: u64,
    /// Those that a later attempt followed.
    pub earlier_attempts: u64,
    pub steps: u64,
    /// The rows of `.batch`, `.extern` and `.interactive`, which stand for their job.
    pub script_rows: u64,
    /// When the record ends.
    pub waiting: u64,
    pub running: u64,
    pub nodes: usize,
    pub since: Stamp,
    pub until: Stamp,
    pub rows_left_out: u64,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    /// Goes on from "a row is left out if".
    pub reason: String,
    pub rows: u64,
    pub first_line: u64,
    /// What is wrong in that line.
    pub detail: Option<String>,
}

#[derive(Default)]
pub(super) struct Tally(BTreeMap<String, LeftOut>);

impl Tally {
    pub fn leave_out(&mut self, line: u64, reason: &str, detail: Option<String>) {
        let new = || LeftOut { reason: reason.into(), rows: 0, first_line: u64::MAX, detail: None };
        let known = self.0.entry(reason.to_owned()).or_insert_with(new);
        known.rows += 1;
        if line < known.first_line {
            (known.first_line, known.detail) = (line, detail);
        }
    }

    /// The commonest reason first.
    pub fn into_list(self) -> Vec<LeftOut> {
        let mut list: Vec<_> = self.0.into_values().collect();
        list.sort_by_key(|it| std::cmp::Reverse(it.rows));
        list
    }
}

impl LeftOut {
    pub fn words(&self) -> String {
        let detail = self.detail.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let first = if self.rows > 1 { "first in " } else { "" };
        let (rows, line) = (counted(self.rows, "row"), self.first_line);
        harmless(&format!("{rows}: {} ({first}line {line}{detail})", self.reason)).to_string()
    }
}

impl Imported {
    pub fn text(&self, zone: &TimeZone) -> String {
        let if_any = |count: u64| (count > 0).then(|| count.to_string());
        let rows = [
            ("jobs", Some(self.jobs.to_string())),
            ("still waiting", if_any(self.waiting)),
            ("still running", if_any(self.running)),
            ("requeues", if_any(self.earlier_attempts)),
            ("steps", if_any(self.steps)),
            ("nodes", Some(self.nodes.to_string())),
            ("from", Some(self.since.local(zone))),
            ("until", Some(self.until.local(zone))),
            ("rows read", Some(self.rows.to_string())),
            ("rows left out", Some(self.rows_left_out.to_string())),
        ];
        let rows = rows.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let reasons = self.left_out.iter().map(|it| ("", it.words()));
        let notes = self.notes.iter().map(|it| ("note", harmless(it).to_string()));
        let notes = notes.chain([("note", NEVER_ELIGIBLE.to_owned())]);
        rows.chain(reasons).chain(notes).map(|(name, it)| format!("{name:<16}{it}\n")).collect()
    }
}
