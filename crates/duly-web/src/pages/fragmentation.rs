//! How much of what is free the usual jobs could not use.

use duly_lab::top::Fragmentation;
use maud::{Markup, html};

use super::parts::{Tone, meter, panel};
use super::visit::Visit;
use super::words;

pub(super) fn section(visit: &Visit) -> Markup {
    let (all, cluster) = (Fragmentation::of(visit.state), visit.state.cluster());
    let racks = cluster.switches.iter().filter(|it| !it.nodes.is_empty()).count() as u64;
    let has_gpus = cluster.nodes.iter().any(|node| node.gpu_count() > 0);
    let body = html! { dl.facts {
        @for (name, stranded, free) in all.parts().into_iter().take(1 + usize::from(has_gpus)) {
            dt { "Stranded " (name) }
            dd.wide { @if free > 0.0 {
                (meter(stranded / free, None, Tone::Amber))
                (words::decimal(stranded)) " of " (words::decimal(free)) " free "
                span.soft { "(" (words::percent(stranded / free)) ")" }
            } @else { "None is free" } }
        }
        dt { "Idle" }
        dd { (words::counted(all.idle_nodes.into(), "node")) @if racks > 0 { ", and " (words::counted(all.idle_racks.into(), "whole rack")) } }
    } };
    let about =
        "What is free, and yet of no use to a job like those that this cluster usually gets";
    panel("fragmentation", "Fragmentation", about, body)
}
