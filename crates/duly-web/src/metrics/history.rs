//! Counters of what has happened to jobs, promises and forecasts.

use duly_core::{Name, Span};
use duly_lab::trends::{Counters, Waits};

use super::seconds;
use super::sheet::{Family, Sheet};

/// In seconds: up to a week.
const WAIT_BOUNDS: [i64; 13] =
    [1, 10, 60, 300, 900, 1800, 3600, 7200, 14_400, 43_200, 86_400, 259_200, 604_800];

pub(super) fn report(sheet: &mut Sheet, counters: &Counters, partitions: &[&Name]) {
    let all = &counters.activity;
    for (name, help, count) in [
        ("jobs_submitted", "Jobs that were accepted. Each task of an array is one.", all.submitted),
        ("jobs_started", "Attempts that were started.", all.started),
        ("jobs_backfilled", "Attempts that started ahead of their turn.", all.backfilled),
        ("jobs_requeued", "Attempts that ended in a requeue.", all.requeued),
        ("jobs_preempted", "Attempts that were ended or suspended to make way.", all.preempted),
        ("jobs_withdrawn", "Jobs that ended while they waited.", all.withdrawn),
        ("slices", "Attempts that were cut to fit a gap.", all.slices),
        ("slices_lost", "Attempts that did not save when they were told to.", all.slices_lost),
        ("moves", "Running jobs that were told to save and go on elsewhere.", all.moves),
        ("forecasts_scored", "First forecasts whose outcomes are known.", all.forecasts_scored),
    ] {
        sheet.counter(name, help).count(&[], count);
    }
    sheet
        .counter("forecasts_held", "Those forecasts whose job started by the bound.")
        .count(&[("bound", "p50")], all.p50_held)
        .count(&[("bound", "p90")], all.p90_held);
    let ends = sheet.counter("jobs_ended", "Jobs that ended for good.");
    for (outcome, count) in all.ends.by_word() {
        ends.count(&[("outcome", outcome)], count);
    }
    sheet
        .counter("promises_settled", "Promises that were kept or missed for good.")
        .count(&[("outcome", "kept")], all.promises_kept)
        .count(&[("outcome", "missed")], all.promises_missed);

    let help = "Time from when a job might start until its first start.";
    put_waits(sheet.histogram("job_wait_seconds", help), &[], &all.waits);
    let (family, none) = (sheet.histogram("partition_job_wait_seconds", help), Waits::default());
    for name in partitions {
        let waits = counters.waits_by_partition.get(*name).unwrap_or(&none);
        put_waits(family, &[("partition", name)], waits);
    }
}

fn put_waits(family: &mut Family, labels: &[(&'static str, &str)], waits: &Waits) {
    let mut below = 0;
    let buckets = WAIT_BOUNDS.map(|bound| {
        let within = waits.within(Span::seconds(bound));
        (bound as f64, within - std::mem::replace(&mut below, within))
    });
    family.buckets(labels, (seconds(waits.sum()), waits.count()), buckets.into());
}
