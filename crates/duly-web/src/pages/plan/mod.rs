//! The plan: nodes against time, now or as it stood at any moment of the journal.

mod bands;
mod blocks;
mod gather;
mod pack;

use duly_core::{NodeId, Private, Span, State, Time};
use duly_lab::{InquiryError, Stamp};
use duly_slurm::syntax::{expand_hosts, fold_hosts};
use gather::{Holder, Kind, MOST_READ, Measure, Sheet};
use maud::{Markup, html};

use super::address::Address;
use super::chart::Axis;
use super::frame::{Content, Section};
use super::parts::{self, Tone, empty, heading, panel};
use super::visit::Visit;
use super::{trend, words};

pub(super) const PAST: &str = "/plan/past";
const SPANS: [(&str, &str, Span); 6] = [
    ("30m", "30 min", Span::minutes(30)),
    ("3h", "3 h", Span::minutes(180)),
    ("12h", "12 h", Span::minutes(720)),
    ("1d", "1 d", Span::days(1)),
    ("3d", "3 d", Span::days(3)),
    ("9d", "9 d", Span::days(9)),
];
const MEASURES: [(&str, &str, Measure); 2] =
    [("cpus", "CPUs", Measure::Cpus), ("gpus", "GPUs", Measure::Gpus)];

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    visit.require(Private::Nodes)?;
    let asked = visit.time("at")?.filter(|_| visit.address.path == PAST);
    // A run that is over has nothing in its plan.
    let is_over = !visit.look.is_live && visit.state.running_jobs().next().is_none();
    let busiest = (is_over && asked.is_none()).then(|| trend::busiest_moment(visit)).flatten();
    let past =
        asked.or(busiest).filter(|at| *at < visit.now).map(|at| state_at(visit, at)).transpose()?;
    let state = past.as_ref().unwrap_or(visit.state);

    let span = visit.address.choice("span", &SPANS)?.unwrap_or_else(|| fitting_span(state));
    let measure = visit.address.choice("by", &MEASURES)?.unwrap_or(Measure::Cpus);
    let (then, third) = (state.now(), Span(span.0 / 3));
    let axis = Axis::new(then - third, then + third + third);
    let sheet = Sheet::gather(visit, state, (axis, measure), rows(visit, state, measure)?)?;
    let about = match (&past, busiest) {
        (None, _) => {
            "What has run, what runs, and what the scheduler has set aside room for.".to_owned()
        }
        (_, None) => format!("As it stood on {}.", visit.dated(then)),
        (_, Some(_)) => format!("As it stood on {}, when this run was busiest.", visit.dated(then)),
    };
    let address = &visit.address;
    let has_gpus = state.cluster().nodes.iter().any(|it| it.gpu_count() > 0);
    let controls = html! {
        @if has_gpus { (parts::choices(address, ("by", "Rows show"), &MEASURES, measure)) }
        (parts::choices(address, ("span", "Length of time"), &SPANS, span))
    };
    let link = |time: Time| moved_to(visit, time);
    let body = html! {
        (heading("The plan", about, controls))
        section.panel id="plan" aria-label="Nodes against time" {
            div.controls.spread { (travel(visit, then, third, past.is_some())) (node_choice(visit, state)) }
            (figure(visit, &sheet, past.is_some()))
        }
        @if !visit.look.is_live {
            (panel("run", "The whole run", "Jobs waiting. Click to see the plan as it stood then.", trend::navigator(visit, then, &link)))
        }
        (work(visit, &sheet)?)
    };
    Ok(Content::new(Section::Plan, "The plan", body))
}

fn state_at(visit: &Visit, at: Time) -> Result<State, InquiryError> {
    // The first entry has the nodes.
    let length = visit.chronicle.length_before(at + Span(1))?.max(1);
    Ok(visit.chronicle.state_after(length)?.as_of(at))
}

/// The shortest in which most running jobs end and most slots begin.
fn fitting_span(state: &State) -> Span {
    let ends = state.running_jobs().filter_map(|job| Some(job.run.as_ref()?.release_by));
    let starts = state.held_slots().take(MOST_READ).map(|(_, slot)| slot.start);
    let mut times: Vec<_> = ends.chain(starts).map(|it| it - state.now()).collect();
    times.retain(|it| *it < Span::days(365));
    times.sort_unstable();
    let needed = times.get(times.len() * 4 / 5).map_or(SPANS[1].2, |it| Span(it.0 * 7 / 4));
    SPANS.into_iter().map(|it| it.2).find(|span| *span >= needed).unwrap_or(SPANS[5].2)
}

fn rows(visit: &Visit, state: &State, measure: Measure) -> Result<Vec<NodeId>, InquiryError> {
    let cluster = state.cluster();
    let mut rows: Vec<_> = (0..cluster.nodes.len() as u32).map(NodeId).collect();
    if let Some(list) = visit.address.get("nodes") {
        let names = expand_hosts(list).map_err(|cause| InquiryError::Invalid(cause.to_string()))?;
        rows = names.iter().filter_map(|name| state.node_id(name)).collect();
        rows.sort_unstable();
        rows.dedup();
    }
    if let Some(name) = visit.address.get("partition") {
        visit.require(Private::Partitions)?;
        let partition = cluster.partitions.iter().find(|it| *it.name == *name);
        let unknown = || InquiryError::NotFound(format!("there is no partition {name}"));
        let nodes = &partition.ok_or_else(unknown)?.nodes;
        rows.retain(|node| nodes.binary_search(node).is_ok());
    }
    rows.retain(|node| measure.of(&cluster.nodes[node.index()]) > 0);
    Ok(rows)
}

pub(super) fn address_at(time: Time) -> Address {
    Address::new(PAST).with("at", Stamp(time))
}

fn moved_to(visit: &Visit, time: Time) -> Address {
    let address = visit.address.without("page");
    match time >= visit.now && visit.look.is_live {
        true => address.at("/plan").without("at"),
        false => address.at(PAST).with("at", Stamp(time.min(visit.now))),
    }
}

fn travel(visit: &Visit, then: Time, step: Span, is_past: bool) -> Markup {
    // So that the scale stays as it is.
    let word = SPANS.iter().find(|it| it.2.0 / 3 == step.0).map_or("", |it| it.0);
    let stepped = |time| moved_to(visit, time).with("span", word);
    html! {
        form action=(PAST) {
            a.button id="earlier" href=(stepped(then - step)) { "← Earlier" }
            @if is_past { a.button id="later" href=(stepped(then + step)) { "Later →" } }
            @if is_past && visit.look.is_live { a.button href=(stepped(visit.now)) { "Now" } }
            (visit.address.hidden_fields(&["at", "page"]))
            input id="at" type="datetime-local" name="at" aria-label="Moment to show" required
                value=(visit.local(then).strftime("%FT%R").to_string());
            button { "Go" }
        }
    }
}

fn node_choice(visit: &Visit, state: &State) -> Markup {
    let (address, cluster) = (&visit.address, state.cluster());
    let has_partitions = cluster.partitions.len() > 1 && !visit.sight.hides(Private::Partitions);
    html! {
        @if cluster.nodes.len() > 1 {
            form action=(address.path) {
                (address.hidden_fields(&["nodes", "partition", "page"]))
                @if has_partitions {
                    select id="partition" name="partition" aria-label="Partition" {
                        option value="" { "All partitions" }
                        @for it in cluster.partitions.iter().filter(|it| !it.is_hidden) {
                            option selected[address.get("partition") == Some(&*it.name)] { (it.name) }
                        }
                    }
                }
                input id="filter" type="search" name="nodes" value=[address.get("nodes")] aria-label="Nodes, as a host list"
                    placeholder=(words::short(&fold_hosts(cluster.nodes.iter().take(4).map(|it| &it.name)), 24));
                button { "Show" }
            }
        }
    }
}

fn figure(visit: &Visit, sheet: &Sheet, is_past: bool) -> Markup {
    if sheet.rows.is_empty() {
        return empty("No node matches", html! { a href="/plan" { "Show all nodes" } });
    }
    let has_blocks = blocks::can_draw(sheet);
    let (drawing, height) =
        if has_blocks { blocks::draw(visit, sheet) } else { bands::draw(visit, sheet) };
    let (then, noun) = (sheet.state.now(), sheet.measure.noun());
    let word = if is_past || !visit.look.is_live { visit.clock(then) } else { "Now".to_owned() };
    html! {
        figure {
            (patterns())
            ul.legend aria-hidden="true" { @for (class, name) in Kind::ALL.map(Kind::words) {
                li { svg class=(class) { rect.work width="20" height="12" rx="2" {} } (name) }
            } }
            div.chart.labelled {
                svg height=(height) role="group" aria-label="The plan. The table below lists what runs and is planned." {
                    (drawing)
                    g.mark { (sheet.axis.mark(then, &word, height)) }
                }
            }
            figcaption { small {
                @if sheet.blocks.is_empty() { "Nothing ran, runs or is planned here in this stretch. " }
                @if has_blocks { "A block's height is its " (noun) "s. " }
                @else { "Each band is filled as far as its " (noun) "s are taken. Choose a band, or a shorter time, to see jobs. " }
                "Right of the line, every job is taken to run to its time limit, and will often end sooner."
                @if sheet.is_cut { " There are over " (words::count(MOST_READ as u64)) " jobs here, so some are left out." }
            } }
        }
    }
}

/// The kinds of work differ in texture as well as in colour.
fn patterns() -> Markup {
    let hatchings = [
        ("rising", Tone::Violet, "M-2 2L2-2M0 8L8 0M6 10L10 6"),
        ("falling", Tone::Amber, "M6-2L10 2M0 0L8 8M-2 6L2 10"),
        ("crossed", Tone::Grey, "M0 0L8 8M8 0L0 8"),
    ];
    html! {
        svg.patterns aria-hidden="true" {
            @for (id, tone, lines) in hatchings {
                pattern.(tone) id=(id) width="8" height="8" patternUnits="userSpaceOnUse" {
                    rect width="8" height="8" {}
                    path d=(lines) {}
                }
            }
            pattern.teal id="dots" width="6" height="6" patternUnits="userSpaceOnUse" {
                rect width="6" height="6" {}
                circle cx="3" cy="3" r="0.8" {}
            }
        }
    }
}

/// What is drawn right of the line, in words.
fn work(visit: &Visit, sheet: &Sheet) -> Result<Markup, InquiryError> {
    let then = sheet.state.now();
    let mut blocks: Vec<_> = sheet.blocks.iter().filter(|it| it.until > then).collect();
    blocks.sort_by_key(|it| (it.from <= then, if it.from <= then { it.until } else { it.from }));
    let page = visit.address.number("page")?.unwrap_or(1);
    let (shown, pager) = parts::paged(&visit.address, page, &blocks, blocks.len());
    let rows = html! { @for block in shown { tr {
        @match &block.holder {
            Holder::Job(id, spec) => {
                td { (parts::job_link(id)) " " (parts::name(words::telling_name(&spec.name))) }
                td.optional { (parts::name(&spec.owner.name)) }
            }
            Holder::Other(words) => { td { (parts::name(words)) } td.optional {} }
        }
        td { (block.kind.words().1) }
        td.number.optional { (words::count(block.amounts.iter().map(|it| it.1).sum())) }
        td.optional { (parts::name(&fold_hosts(block.amounts.iter().map(|it| &sheet.node(it.0).name)))) }
        td { (visit.when(block.from)) }
        td.optional { (parts::or_missing((block.until - then < Span::days(3660)).then(|| visit.when(block.until)))) }
    } } };
    let amount = format!("?#{}s", sheet.measure.noun());
    let heads = ["Job", "?User", "Kind", &amount, "?Nodes", "From", "?Until, at most"];
    let body = html! { (parts::table("Planned and running work", &heads, rows)) (pager) };
    let about = "The next to start, and then the next to end";
    Ok(html! { @if !blocks.is_empty() { (panel("work", "Planned and running", about, body)) } })
}
