//! Metrics of the process: its engine, its store and its callers.

use duly_core::{Span, Time};

use super::sheet::Sheet;
use super::{requests, seconds};
use crate::Vitals;

pub(super) fn report(sheet: &mut Sheet, vitals: Option<&Vitals>, is_whole: bool) {
    sheet
        .gauge("scrape_complete", "0 if the record could not be read, and most metrics are absent.")
        .count(&[], is_whole.into());
    sheet
        .gauge("build_info", "Always 1, with the release as a label.")
        .count(&[("version", env!("CARGO_PKG_VERSION"))], 1);
    requests::report(sheet);
    let Some(vitals) = vitals else { return };
    for (name, help, holds) in [
        ("healthy", "1 unless scheduling has stalled, as /healthz says.", vitals.health().ok),
        ("ready", "1 if the controller takes work, as /readyz says.", vitals.readiness().ok),
        (
            "store_writable",
            "0 while the store is away, or has just failed a commit.",
            !(vitals.lacks_store() || vitals.is_failing),
        ),
    ] {
        sheet.gauge(name, help).count(&[], holds.into());
    }
    for (name, help, time) in [
        ("start_time_seconds", "When this controller began to lead.", Some(vitals.began)),
        ("last_pass_timestamp_seconds", "When the last pass was made.", vitals.last_pass),
        ("last_commit_timestamp_seconds", "When the last commit was made.", vitals.last_commit),
    ] {
        let family = sheet.gauge(name, help);
        if let Some(Time(millis)) = time {
            family.put(&[], seconds(Span(millis)));
        }
    }
    sheet
        .gauge("engine_busy_seconds", "For how long the engine has been at its present step.")
        .put(&[], seconds(vitals.busy_for));
    sheet
        .gauge("pass_overdue_seconds", "By how much the next pass is late.")
        .put(&[], seconds(vitals.overdue()));
    sheet
        .histogram("pass_duration_seconds", "Time that one step spent on scheduling passes.")
        .timings(&vitals.passes);
    sheet
        .histogram("store_commit_duration_seconds", "Time that a commit took to reach the disk.")
        .timings(&vitals.commits);
    sheet.counter("store_failed_commits", "Commits that failed.").count(&[], vitals.failed_commits);
    sheet.gauge("agents_connected", "Agents that are in touch.").count(&[], vitals.agents);
    let calls = sheet.counter("calls", "Calls from commands, agents and the API.");
    for (call, count, _) in &vitals.calls {
        calls.count(&[("call", call)], *count);
    }
    let times = sheet.counter("call_seconds", "Time that those calls took.");
    for (call, _, took) in &vitals.calls {
        times.put(&[("call", call)], took.as_secs_f64());
    }
}
