//! What a job's last attempt has used, against what it holds.

use duly_core::telemetry::Probe;
use duly_core::{JobView, Time};
use duly_lab::InquiryError;
use maud::{Markup, html};

use crate::pages::chart::Axis;
use crate::pages::parts::{Tile, Tone, empty, panel};
use crate::pages::readings::{self, Stock};
use crate::pages::visit::Visit;
use crate::pages::words;

/// Of a wider job, only these can be chosen by a link.
const MOST_NODES: usize = 8;

pub(super) fn section(visit: &Visit, job: &JobView) -> Result<Markup, InquiryError> {
    let Some(run) = &job.run else { return Ok(html! {}) };
    let chosen =
        visit.address.get("node").and_then(|name| run.shares.iter().find(|it| *it.node == *name));
    let telemetry = visit.chronicle.telemetry();
    let (Some(share), Some(all)) =
        (chosen.or(run.shares.first()), telemetry.footprint(job.id, run.attempt)?)
    else {
        let why = if visit.look.is_live {
            "Its nodes have sent no readings of it."
        } else {
            "This run has no readings of it."
        };
        return Ok(panel("usage", "Usage", "", empty("Not measured", why)));
    };
    let probe = Probe::Job { job: job.id, attempt: run.attempt, node: share.node.clone() };
    let series = telemetry.series(&probe, Time::MIN, Time::MAX)?;
    let axis = Axis::new(run.started, job.ending().map_or(visit.now, |it| it.at));

    let tile = |title, part: Option<f64>, about: String| Tile {
        id: title,
        title,
        figure: part.map(words::percent),
        meter: part.map(|part| (part, Tone::Blue)),
        about,
        link: None,
    };
    let unmeasured = || "Not measured".to_owned();
    let cpus = all.load.cpu_milli.map(|it| it as f64 / 1000.0);
    let (peak, held) = (
        all.load.peak_memory_kib.map(|it| it / 1024),
        run.shares.iter().map(|it| it.memory_mib).max(),
    );
    let memory = match (peak, held.filter(|it| *it > 0)) {
        (Some(peak), Some(held)) => tile(
            "Memory",
            words::part(peak, held),
            format!("A peak of {}, of {}", words::mib(peak), words::mib(held)),
        ),
        (Some(peak), None) => Tile {
            figure: Some(words::mib(peak)),
            ..tile("Memory", None, "At its peak".to_owned())
        },
        (None, _) => tile("Memory", None, unmeasured()),
    };
    let gpus = match all.gpus_used {
        _ if job.size.gpus == 0 => "It holds none".to_owned(),
        Some(used) => format!("{used} of {} did any work", job.size.gpus),
        None => unmeasured(),
    };
    let nodes: Vec<_> =
        run.shares.iter().take(MOST_NODES).map(|it| (&*it.node, &*it.node, &it.node)).collect();
    let stock = Stock { cpus: share.cpus, memory_mib: share.memory_mib, word: "Held" };
    Ok(html! {
        div.heading id="usage" {
            h2 { "Usage" }
            @if nodes.len() > 1 { (crate::pages::parts::choices(&visit.address, ("node", "Node"), &nodes, &share.node)) }
        }
        div.tiles {
            (tile("CPUs", cpus.map(|it| it / job.size.cpus.max(1) as f64), cpus.map_or_else(unmeasured, |it| format!("{} of {} at work", words::decimal(it), job.size.cpus))))
            (memory)
            (tile("GPUs", all.gpu_busy_permille.map(|it| it as f64 / 1000.0), gpus))
            (Tile { figure: Some(words::length(all.measured)), ..tile("Measured", None, format!("Of a run of {}", words::length(axis.until - axis.from))) })
        }
        (readings::charts(visit, axis, &series, &stock))
    })
}
