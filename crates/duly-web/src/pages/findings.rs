//! Stragglers and anomalies, each with its evidence.

use duly_lab::anomaly::Finding;
use duly_lab::{Findings, FindingsQuery, InquiryError};
use maud::{Markup, html};

use super::frame::{Content, Section};
use super::parts::{self, Tone, badge, empty, heading, panel};
use super::visit::Visit;
use super::{prose, words};

const MOST_IN_SUMMARY: usize = 5;
const MOST_IN_A_PANEL: usize = 10;
const WHAT_THEY_ARE: &str = "Stragglers, slow nodes, saturated switches and idle GPUs appear here.";

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let all = Findings::of(visit.chronicle, visit.look.caller, &FindingsQuery::default())?.findings;
    let (shown, pager) =
        parts::paged(&visit.address, visit.address.number("page")?.unwrap_or(1), &all, all.len());
    let body = html! {
        (heading("Findings", "What telemetry shows to be wrong: those that are open, and then those that have ended.", ""))
        section.panel id="findings" aria-label="Findings" {
            @if all.is_empty() { (empty("Nothing has been found", WHAT_THEY_ARE)) } @else { (list(visit, shown)) (pager) }
        }
    };
    Ok(Content::new(Section::Overview, "Findings", body))
}

/// It names nobody.
pub(super) fn count(visit: &Visit) -> String {
    words::counted(Findings::counts(visit.state).values().sum::<usize>() as u64, "open finding")
}

pub(super) fn summary(visit: &Visit) -> Markup {
    let open = Findings::open(visit.state, visit.look.caller).findings;
    let list = html! { ul.items { @for it in open.iter().take(MOST_IN_SUMMARY) { li { span {
        a href=(it.job.as_ref().map_or("/findings".to_owned(), |job| format!("/jobs/{}", job.id))) { (words::short(&it.headline, 120)) }
        small { "Since " (visit.when(it.since.0)) @if let Some(evidence) = it.evidence.first() { " · " (evidence.text) } }
    } } } } };
    let more = html! { a href="/findings" { @if open.len() > MOST_IN_SUMMARY { "All " (open.len()) } @else { "All findings" } } };
    panel(
        "findings",
        "Findings",
        more,
        if open.is_empty() { empty("None is open", WHAT_THEY_ARE) } else { list },
    )
}

pub(super) fn about_job(visit: &Visit, job: &str) -> Result<Markup, InquiryError> {
    about(visit, &FindingsQuery { job: Some(job.to_owned()), ..FindingsQuery::default() })
}

pub(super) fn about_node(visit: &Visit, node: &str) -> Result<Markup, InquiryError> {
    about(visit, &FindingsQuery { node: Some(node.to_owned()), ..FindingsQuery::default() })
}

fn about(visit: &Visit, query: &FindingsQuery) -> Result<Markup, InquiryError> {
    let all = Findings::of(visit.chronicle, visit.look.caller, query)?.findings;
    let shown = &all[..all.len().min(MOST_IN_A_PANEL)];
    Ok(
        html! { @if !all.is_empty() { (panel("findings", "Findings", html! { a href="/findings" { "All findings" } }, list(visit, shown))) } },
    )
}

fn list(visit: &Visit, findings: &[Finding]) -> Markup {
    html! { ul.items { @for it in findings { li {
        div.prose {
            h3 { (prose::inline(&it.headline)) }
            p.soft { "Since " (visit.when(it.since.0)) @if let Some(ended) = it.ended { ", until " (visit.when(ended.0)) } }
            ul { @for line in it.lines(&visit.zone).iter().skip(1) { li { (prose::inline(line)) } } }
        }
        @if it.ended.is_some() { (badge(Tone::Grey, "Ended")) } @else { (badge(Tone::Amber, "Open")) }
    } } } }
}
