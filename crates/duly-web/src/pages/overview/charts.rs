//! The overview's four charts.

use duly_core::Census;
use duly_lab::trends::Activity;
use maud::{Markup, html};

use crate::pages::chart::{Chart, Stroke, Unit};
use crate::pages::parts::{Tone, panel};
use crate::pages::trend::Course;
use crate::pages::visit::Visit;
use crate::pages::words;

const TOO_EARLY: &str = "Nothing has been recorded yet";

pub(super) fn all(visit: &Visit, course: &Course, census: &Census, total: &Activity) -> Markup {
    let draw = |unit, series: Vec<_>, lack| Chart::new(course.axis, unit, series).draw(visit, lack);
    let depth = vec![
        course.series(("Waiting", Tone::Amber, Stroke::Area), |it| Some(it.levels().waiting)),
        course.series(("Running", Tone::Blue, Stroke::Dashed), |it| Some(it.levels().running)),
    ];
    let wait = |it: &Activity, part| Some(it.waits.quantile(part)?.as_seconds_f64());
    let waits = vec![
        course.series(("9 in 10 started within", Tone::Violet, Stroke::Bars), |it| wait(it, 0.9)),
        course.series(("Median", Tone::Blue, Stroke::Line), |it| wait(it, 0.5)),
    ];
    // Where no job asks for memory, none is held, and a line at zero would say that none is used.
    let has_memory = total.memory_use().is_some_and(|it| it > 0.0);
    let saturation = vec![
        course.series(("CPUs", Tone::Blue, Stroke::Area), Activity::cpu_use),
        course.series(("Memory", Tone::Teal, Stroke::Dotted), |it| {
            it.memory_use().filter(|_| has_memory)
        }),
        course.series(("GPUs", Tone::Violet, Stroke::Dashed), Activity::gpu_use),
    ];
    let has_churn = total.submitted + total.ends.all() > 0;
    let count = |count: u64| has_churn.then_some(count as f64);
    let failed = |it: &Activity| it.ends.all() - it.ends.completed - it.ends.cancelled;
    let churn = vec![
        course.series(("Submitted", Tone::Blue, Stroke::Bars), |it| count(it.submitted)),
        course.series(("Cancelled", Tone::Amber, Stroke::Dotted), |it| {
            count(it.ends.cancelled).filter(|_| total.ends.cancelled > 0)
        }),
        course.series(("Failed or stopped", Tone::Red, Stroke::Line), |it| {
            count(failed(it)).filter(|_| failed(total) > 0)
        }),
    ];
    let step = words::length(course.step());
    let withdrawn = match total.withdrawn {
        0 => format!("Jobs in each {step}"),
        some => format!("Jobs in each {step}; {} withdrawn unstarted", words::count(some)),
    };
    html! {
        (panel("depth", "Queue depth", "Jobs, on average", draw(Unit::Count, depth, TOO_EARLY)))
        (panel("waits", "Waits", "By when jobs started", draw(Unit::Seconds, waits, "No job started in this period")))
        (panel("saturation", "Saturation", demand(visit, census), draw(Unit::Part, saturation, TOO_EARLY)))
        (panel("churn", "Submissions", if has_churn { &*withdrawn } else { "" }, draw(Unit::Count, churn, "No job was submitted in this period")))
    }
}

fn demand(visit: &Visit, Census { all, .. }: &Census) -> String {
    let wanted =
        [(all.ready.cpus, all.capacity.cpus, "CPUs"), (all.ready.gpus, all.capacity.gpus, "GPUs")];
    let times = wanted.into_iter().filter(|it| it.0 > 0 && visit.look.is_live);
    let times = times.filter_map(|(wanted, all, name)| {
        Some(format!("{} of the {name}", words::percent(words::part(wanted, all)?)))
    });
    match Vec::from_iter(times).join(" and ") {
        none if none.is_empty() => "How much jobs hold".to_owned(),
        some => format!("The queue asks for {some}"),
    }
}
