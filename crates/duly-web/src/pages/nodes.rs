//! Nodes and their GPUs: what is held, and what is measured.

use duly_core::telemetry::{Probe, Reading};
use duly_core::{Closure, ClosureKind, ClusterView, Node, NodeId, NodeView, Private, Span};
use duly_lab::InquiryError;
use maud::{Markup, html};

use super::address::Address;
use super::chart::Axis;
use super::frame::{Content, Section};
use super::parts::{
    self, Tile, Tone, badge, empty, heading, meter, node_address, or_missing, panel,
};
use super::readings::{self, Stock};
use super::visit::Visit;
use super::{findings, jobs, words};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    All,
    Gpus,
    Idle,
    Out,
}

const SHOWN: [(&str, &str, Shown); 4] = [
    ("all", "All", Shown::All),
    ("gpus", "With GPUs", Shown::Gpus),
    ("idle", "Idle", Shown::Idle),
    ("out", "Out of service", Shown::Out),
];
const SPANS: [(&str, &str, Span); 4] = [
    ("10m", "10 min", Span::minutes(10)),
    ("1h", "1 h", Span::minutes(60)),
    ("1d", "1 d", Span::days(1)),
    ("7d", "7 d", Span::days(7)),
];
const HEADS: [&str; 7] =
    ["Node", "State", "CPUs held", "?Memory held", "GPUs held", "?#CPUs at work", "?#GPU use"];
/// The table shows fewer at a glance.
const LEAST_FOR_A_MAP: usize = 16;
const MOST_CELLS: usize = 4096;
const MOST_GPUS_DRAWN: u64 = 16;

type Pair<'a> = (&'a Node, &'a NodeView);

pub(super) fn out_of_service(closure: Option<&Closure>, is_ready: bool) -> Option<&'static str> {
    match closure.map(|it| it.kind) {
        Some(ClosureKind::Down) => Some("Down"),
        Some(ClosureKind::Drained) => Some("Drained"),
        None => (!is_ready).then_some("Out of touch"),
    }
}

fn is_out(view: &NodeView) -> bool {
    out_of_service(view.closure.as_ref(), view.is_ready).is_some()
}

fn state_badge((node, view): Pair) -> Markup {
    match out_of_service(view.closure.as_ref(), view.is_ready) {
        Some("Drained") => {
            badge(Tone::Amber, if view.used_cpus > 0 { "Draining" } else { "Drained" })
        }
        Some(word) => badge(Tone::Red, word),
        None if view.used_cpus == 0 => badge(Tone::Grey, "Idle"),
        None => badge(Tone::Blue, if view.used_cpus < node.cpus { "Part used" } else { "Full" }),
    }
}

pub(super) fn list(visit: &Visit) -> Result<Content, InquiryError> {
    visit.require(Private::Nodes)?;
    let (address, view) = (&visit.address, visit.sight.cluster());
    let (shown, text) = (
        address.choice("show", &SHOWN)?.unwrap_or(Shown::All),
        address.get("q").unwrap_or_default(),
    );
    let all: Vec<Pair> = view.cluster.nodes.iter().zip(&view.nodes).collect();
    let partition = view.cluster.partitions.iter().find(|it| *it.name == *text);
    let is_wanted = |(id, (node, view)): &(u32, Pair)| {
        let kinds = node.pools.iter().filter_map(|it| it.kind.as_ref());
        let is_named = [&node.name]
            .into_iter()
            .chain(&node.features)
            .chain(kinds)
            .any(|it| words::mentions(it, text));
        (is_named || partition.is_some_and(|it| it.nodes.binary_search(&NodeId(*id)).is_ok()))
            && match shown {
                Shown::All => true,
                Shown::Gpus => node.gpu_count() > 0,
                Shown::Idle => view.used_cpus == 0 && !is_out(view),
                Shown::Out => is_out(view),
            }
    };
    let wanted: Vec<_> = (0..).zip(all.iter().copied()).filter(is_wanted).map(|it| it.1).collect();
    let (page, pager) =
        parts::paged(address, address.number("page")?.unwrap_or(1), &wanted, wanted.len());
    let rows: Vec<_> = page.iter().map(|it| row(visit, *it)).collect::<Result<_, _>>()?;
    let body = html! {
        (heading("Nodes and GPUs", "What jobs hold, beside what the agents measure.", ""))
        (end_of_run(visit))
        (tiles(in_service(&all), &all))
        (super::fragmentation::section(visit))
        @if all.len() >= LEAST_FOR_A_MAP { (panel("map", "Every node", "Filled as far as its CPUs are held, and hatched if out of service", map(&all))) }
        @if view.cluster.partitions.len() > 1 { (panel("partitions", "Partitions", "", partitions(&view, &all))) }
        section.panel id="nodes" aria-label="Nodes" {
            div.controls.spread {
                (parts::choices(address, ("show", "Nodes to show"), &SHOWN, shown))
                (parts::search(address, "Name, feature or GPU"))
            }
            @if rows.is_empty() { (empty("No node matches", html! { a href="/nodes" { "Show all" } })) }
            @else { (parts::table("Nodes", &HEADS, html! { @for row in rows { (row) } })) (pager) }
        }
    };
    Ok(Content::new(Section::Nodes, "Nodes and GPUs", body))
}

/// Of CPUs, of memory and of GPUs: what is held, and what there is.
fn sums<'a>(nodes: impl Iterator<Item = Pair<'a>>) -> [(u64, u64); 3] {
    nodes.fold([(0, 0); 3], |[cpus, memory, gpus], (node, view)| {
        [
            (cpus.0 + u64::from(view.used_cpus), cpus.1 + u64::from(node.cpus)),
            (memory.0 + view.used_memory_mib, memory.1.saturating_add(node.memory_mib)),
            (gpus.0 + u64::from(view.used_gpus.len()), gpus.1 + node.gpu_count()),
        ]
    })
}

fn end_of_run(visit: &Visit) -> Markup {
    html! { @if !visit.look.is_live { (parts::notice(Tone::Grey, html! {
        span { "This is how the run ends, on " (visit.when(visit.now)) "." }
        a href="/plan" { "See the nodes at work" }
    })) } }
}

fn in_service(nodes: &[Pair]) -> Tile<'static> {
    let (all, out) = (nodes.len() as u64, nodes.iter().filter(|it| is_out(it.1)).count() as u64);
    let tone = if out > 0 { Tone::Amber } else { Tone::Green };
    Tile {
        id: "service",
        title: "Nodes in service",
        figure: Some(words::count(all - out)),
        meter: words::part(all - out, all).map(|it| (it, tone)),
        about: format!("Of {}", words::count(all)),
        link: None,
    }
}

fn tiles(first: Tile, nodes: &[Pair]) -> Markup {
    let [cpus, memory, gpus] = sums(nodes.iter().copied());
    let held = |(id, title), (held, all), spell: fn(u64) -> String| {
        let part = words::part(held, all);
        let about = if all > 0 {
            format!("{} of {}", spell(held), spell(all))
        } else {
            "There are none".to_owned()
        };
        Tile {
            id,
            title,
            figure: part.map(words::percent),
            meter: part.map(|it| (it, Tone::Blue)),
            about,
            link: None,
        }
    };
    html! { div.tiles {
        (first)
        (held(("cpus", "CPUs held"), cpus, words::count))
        (held(("memory", "Memory held"), memory, words::mib))
        (held(("gpus", "GPUs held"), gpus, words::count))
    } }
}

fn map(nodes: &[Pair]) -> Markup {
    html! {
        // The table has the same nodes, for the keyboard and for those who cannot see this.
        div.cells.many[nodes.len() > 300] aria-hidden="true" {
            @for (node, view) in nodes.iter().take(MOST_CELLS) {
                @let fullness = match (view.used_cpus, u64::from(view.used_cpus) * 8 / u64::from(node.cpus.max(1))) {
                    _ if is_out(view) => "out",
                    (0, _) => "idle",
                    (_, ..3) => "quarter",
                    (_, ..5) => "half",
                    (_, ..8) => "most",
                    _ => "full",
                };
                a.cell.(fullness) href=(node_address(&node.name)) tabindex="-1" title={ (node.name) ": " (view.used_cpus) " of " (node.cpus) " CPUs" } {}
            }
        }
        @if nodes.len() > MOST_CELLS { p.soft { "These are the first " (words::count(MOST_CELLS as u64)) "." } }
    }
}

fn held((held, all): (u64, u64), spell: fn(u64) -> String) -> Markup {
    html! { @match words::part(held, all) {
        Some(part) => { (meter(part, None, Tone::Blue)) (spell(held)) span.soft { " / " (spell(all)) } }
        None => span.soft { "none" },
    } }
}

fn partitions(view: &ClusterView, nodes: &[Pair]) -> Markup {
    let rows = html! { @for it in view.cluster.partitions.iter().filter(|it| !it.is_hidden) {
        @let [cpus, memory, gpus] = sums(it.nodes.iter().map(|node| nodes[node.index()]));
        tr {
            td { a href=(Address::new("/plan").with("partition", &it.name)) { (parts::name(&it.name)) } }
            td.number { (words::count(it.nodes.len() as u64)) }
            td { (held(cpus, words::count)) }
            td.optional { (held(memory, words::mib)) }
            td { (held(gpus, words::count)) }
        }
    } };
    parts::table(
        "Partitions",
        &["Partition", "#Nodes", "CPUs held", "?Memory held", "GPUs held"],
        rows,
    )
}

fn latest(visit: &Visit, node: &Node) -> Result<Option<Reading>, InquiryError> {
    Ok(visit.chronicle.telemetry().latest(&Probe::Node(node.name.clone()), visit.now)?)
}

fn reason(visit: &Visit, view: &NodeView) -> Option<String> {
    view.closure
        .as_ref()
        .filter(|_| !visit.sight.hides(Private::Events))
        .map(|it| it.reason.to_string())
}

fn row(visit: &Visit, pair @ (node, view): Pair) -> Result<Markup, InquiryError> {
    let ([cpus, memory, gpus], reading) = (sums([pair].into_iter()), latest(visit, node)?);
    let at_work = reading
        .as_ref()
        .and_then(|it| it.load.cpu_milli)
        .map(|it| words::decimal(it as f64 / 1000.0));
    let busy: Vec<_> =
        reading.iter().flat_map(|it| &it.gpus).filter_map(|it| it.busy_permille).collect();
    let kinds: Vec<_> = node.gpu_pools().filter_map(|it| it.kind.as_deref()).collect();
    Ok(html! { tr id={ "node-" (node.name) } {
        td { a href=(node_address(&node.name)) { (parts::name(&node.name)) } }
        td { (state_badge(pair)) @if let Some(reason) = reason(visit, view) { span.soft.optional { " " (parts::name(&reason)) } } }
        td { (held(cpus, words::count)) }
        td.optional { (held(memory, words::mib)) }
        td { @if (1..=MOST_GPUS_DRAWN).contains(&gpus.1) {
            span.gpus aria-hidden="true" { @for number in 0..gpus.1 { i.held[view.used_gpus.0 >> number & 1 == 1] {} } }
            (gpus.0) span.soft { " / " (gpus.1) span.optional { " " (parts::text(&kinds.join(", "))) } }
        } @else { (held(gpus, words::count)) } }
        td.optional.number { (or_missing(at_work)) }
        td.optional.number { @if gpus.1 > 0 { (or_missing(words::part(busy.iter().sum(), 1000 * busy.len() as u64).map(words::percent))) } }
    } })
}

pub(super) fn one(visit: &Visit) -> Result<Content, InquiryError> {
    visit.require(Private::Nodes)?;
    let (name, cluster) = (visit.address.get("name").unwrap_or_default(), visit.sight.cluster());
    let id = visit
        .state
        .node_id(name)
        .ok_or_else(|| InquiryError::NotFound(format!("there is no node {name:?}")))?;
    let pair @ (node, view) = (&cluster.cluster.nodes[id.index()], &cluster.nodes[id.index()]);
    let span = visit.address.choice("span", &SPANS)?.unwrap_or(SPANS[1].2);
    let axis = Axis::new(visit.now - span, visit.now);
    let series = visit.chronicle.telemetry().series(
        &Probe::Node(node.name.clone()),
        axis.from,
        axis.until,
    )?;
    let partitions =
        cluster.cluster.partitions.iter().filter(|it| it.nodes.binary_search(&id).is_ok());
    let partitions = partitions.map(|it| format!("partition {}", it.name));
    let labels: Vec<_> = partitions.chain(node.features.iter().map(ToString::to_string)).collect();
    let controls = html! {
        a.button href=(Address::new("/plan").with("nodes", name)) { "Its plan" }
        (parts::choices(&visit.address, ("span", "Length of time"), &SPANS, span))
    };
    let count = visit.state.jobs_on(id).count() as u64;
    let jobs = Tile {
        id: "count",
        title: "Jobs running",
        figure: Some(words::count(count)),
        ..Tile::default()
    };
    let none = if count == 0 { "No job runs here" } else { "Its jobs are private" };
    let running =
        jobs::table_of_live(visit, "Jobs on this node", visit.state.jobs_on(id).map(|job| job.id));
    let body = html! {
        (heading(html! { (parts::text(name)) " " (state_badge(pair)) }, parts::text(&labels.join(" · ")), controls))
        @if let Some((closure, reason)) = view.closure.as_ref().zip(reason(visit, view)) {
            (parts::notice(Tone::Amber, html! { span { strong { "Out of service since " (visit.when(closure.at)) ": " } (parts::text(&reason)) } }))
        }
        (end_of_run(visit))
        (tiles(jobs, &[pair]))
        (findings::about_node(visit, name)?)
        (panel("running", "Running here", "", running.unwrap_or_else(|| empty(none, ""))))
        @if node.gpu_count() > 0 { (panel("devices", "GPUs", "", devices(visit, id, latest(visit, node)?))) }
        (readings::charts(visit, axis, &series, &Stock { cpus: node.cpus, memory_mib: node.memory_mib, word: "Capacity" }))
    };
    Ok(Content::new(Section::Nodes, &format!("Node {name}"), body))
}

fn devices(visit: &Visit, id: NodeId, reading: Option<Reading>) -> Markup {
    let pools = visit.state.cluster().nodes[id.index()].gpu_pools();
    let kinds =
        pools.flat_map(|pool| std::iter::repeat_n(pool.kind.as_deref(), pool.count as usize));
    let holders = |number: u32| {
        visit.state.jobs_on(id).filter(move |job| {
            let mut shares = job.run.iter().flat_map(|run| &run.allocation.shares);
            shares.any(|it| it.node == id && it.gpus.iter().any(|it| it == number))
        })
    };
    let rows = html! { @for (number, kind) in (0_u32..).zip(kinds) {
        @let load = reading.iter().flat_map(|it| &it.gpus).find(|it| it.number == number);
        tr {
            td { (number) " " span.soft { (parts::text(kind.unwrap_or_default())) } }
            td {
                @for job in holders(number) { @if visit.sight.sees_job(&job.spec) { (parts::job_link(job.id)) " " } @else { "someone else's job " } }
                @if holders(number).next().is_none() { span.soft { "nobody" } }
            }
            td { (or_missing(load.and_then(|it| words::part(it.busy_permille?, 1000)).map(|it| html! { (meter(it, None, Tone::Violet)) (words::percent(it)) }))) }
            td.number { (or_missing(load.and_then(|it| it.memory_mib).map(words::mib))) }
        }
    } };
    parts::table("GPUs", &["GPU", "Held by", "Use", "#Memory"], rows)
}
