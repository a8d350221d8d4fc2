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
        (heading("Findings", "What the measurements show to be wrong. Those that are open come first.", ""))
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

/// A run that is over has none open, and shows those that it had.
pub(super) fn summary(visit: &Visit) -> Result<Markup, InquiryError> {
    let all = match visit.look.is_live {
        true => Findings::open(visit.state, visit.look.caller),
        false => Findings::of(visit.chronicle, visit.look.caller, &FindingsQuery::default())?,
    }
    .findings;
    let list = html! { ul.items { @for it in all.iter().take(MOST_IN_SUMMARY) { li { span {
        a href=(job_address(it).unwrap_or_else(|| "/findings".to_owned())) { (words::short(&it.headline, 120)) }
        small { (times(visit, it)) @if let Some(evidence) = it.evidence.first() { " · " (parts::text(&evidence.text)) } }
    } } } } };
    let more = html! { a href="/findings" { @if all.len() > MOST_IN_SUMMARY { "All " (all.len()) } @else { "All findings" } } };
    let none = if visit.look.is_live { "None is open" } else { "Nothing was found" };
    let body = if all.is_empty() { empty(none, WHAT_THEY_ARE) } else { list };
    Ok(panel("findings", "Findings", more, body))
}

fn job_address(finding: &Finding) -> Option<String> {
    finding.job.as_ref().map(|job| format!("/jobs/{}", job.id))
}

fn times(visit: &Visit, finding: &Finding) -> Markup {
    let since = visit.when(finding.since.0);
    html! { @match finding.ended {
        Some(ended) => { (since) " to " (visit.when(ended.0)) }
        None => { "Since " (since) }
    } }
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
            h3 { @match job_address(it) {
                Some(address) => a href=(address) { (parts::text(&it.headline)) },
                None => (prose::inline(&it.headline)),
            } }
            p.soft { (times(visit, it)) }
            ul { @for line in it.lines(&visit.zone).iter().skip(1) { li { (prose::inline(line)) } } }
        }
        @if it.ended.is_some() { (badge(Tone::Grey, "Ended")) } @else { (badge(Tone::Amber, "Open")) }
    } } } }
}
