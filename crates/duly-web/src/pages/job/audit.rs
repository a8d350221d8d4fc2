//! A job's audit: the verdict, and when it would have started with one thing changed.

use duly_core::{Span, Time};
use duly_lab::{Audit, AuditRequest, Audited, Inquiry, InquiryError, Passage, Stamp, Standing};
use maud::{Markup, html};

use super::Subject;
use crate::pages::chart::Axis;
use crate::pages::parts::{self, Tone, badge, panel};
use crate::pages::visit::Visit;
use crate::pages::{prose, words};

/// In pixels.
const ROW: f64 = 44.0;

pub(super) fn section(visit: &Visit, subject: &Subject) -> Result<Markup, InquiryError> {
    let by = visit.time("by")?.map(Stamp);
    let request = AuditRequest { subject: Audited::Job(subject.label.clone()), by, account: None };
    let audit: Audit = visit.ask(&Inquiry::Audit(request))?;
    let mut passages = audit.passages(&visit.zone);
    if let Some(Passage::Paragraph(verdict)) = passages.first_mut() {
        *verdict = verdict.replace("a time with --by", "a time below");
    }
    let has_waited = audit.started.is_none_or(|it| it.0 - audit.submitted.0 >= Span::seconds(1));
    let (verdict, details) = passages.split_at(passages.len().min(1));
    let proposed = audit.by.unwrap_or(audit.submitted).0;
    Ok(html! {
        section.panel id="verdict" aria-label="Verdict" {
            div.controls {
                @if audit.outcome != Standing::None { (parts::promise_badge(audit.outcome, audit.outcome.word())) }
                @for cause in &audit.causes { (badge(Tone::Amber, &format!("Cause: {}", cause.name()))) }
                @for cause in &audit.joint_causes { (badge(Tone::Amber, &format!("Joint cause: {}", cause.name()))) }
                @if audit.replay_exact { (badge(Tone::Green, "Exact replay")) } @else { (badge(Tone::Grey, "The replay is not exact")) }
                @if audit.provisional { (badge(Tone::Grey, "Provisional")) }
            }
            (prose::with_lead(verdict))
            div.controls { form action=(subject.address("audit")) {
                label.soft for="by" { "Could it have started by" }
                input id="by" type="datetime-local" name="by" required value=(visit.local(proposed).strftime("%FT%R").to_string());
                button { "Audit" }
            } }
        }
        @if has_waited && audit.counterfactuals.iter().any(|it| it.applies) {
            (panel("forks", "Its wait, with one thing changed", "Each row is a replay from its submission", forks(visit, &audit)))
        }
        (panel("evidence", "Evidence and remedies", "", prose::passages(details)))
    })
}

fn forks(visit: &Visit, audit: &Audit) -> Markup {
    let real = ("as it was", "", audit.started, audit.outcome == Standing::Kept);
    let tried = audit.counterfactuals.iter().filter(|it| it.applies);
    let rows: Vec<_> = [real]
        .into_iter()
        .chain(tried.map(|it| (it.factor.name(), it.factor.change(), it.start, it.keeps_promise)))
        .collect();
    let (submitted, by) = (audit.submitted.0, audit.by.map(|it| it.0));
    let seen_until = audit.started.or(audit.withdrawn).map_or(visit.now, |it| it.0);
    let last = rows.iter().filter_map(|it| Some(it.2?.0)).chain(by).fold(seen_until, Time::max);
    let first = by.map_or(submitted, |by| by.min(submitted));
    let axis = Axis::new(first, last + Span((last - first).0 / 12));
    let height = ROW * rows.len() as f64 + 6.0;
    html! {
        div.chart.labelled {
            svg height=(height) role="img" aria-label="The starts that are listed below" {
                (axis.draw(&visit.zone, height, true))
                @if let Some(by) = by { g.mark.violet { (axis.mark(by, if audit.promised { "◆ Promised" } else { "◆ Asked" }, height)) } }
                @for (row, (name, change, start, is_in_time)) in rows.into_iter().enumerate() {
                    @let (y, until) = (ROW * row as f64 + 30.0, start.map_or(axis.until, |it| it.0));
                    g.(if is_in_time { Tone::Green } else { Tone::Grey }) {
                        text.side.strong x="-10" y=(y + 4.0) text-anchor="end" { (words::short(&words::capital(name), 14)) }
                        text x="2" y=(y - 11.0) {
                            tspan.strong {
                                @match start {
                                    Some(start) => { (if is_in_time { "✓ " } else { "" }) (visit.clock(start.0)) }
                                    None => (if row == 0 && audit.withdrawn.is_none() { "Still waits" } else { "No start" }),
                                }
                            }
                            tspan.minor { " " (change) }
                        }
                        rect.band x=(axis.x(submitted)) width=(axis.width(submitted, until)) y=(y - 5.0) height="10" rx="3" {}
                        @if start.is_some() { circle.solid cx=(axis.x(until)) cy=(y) r="6" {} }
                    }
                }
            }
        }
    }
}
