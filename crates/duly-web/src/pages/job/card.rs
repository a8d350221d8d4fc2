//! A job's card, with what it has used.

use duly_core::{Limit, Memory, Phase, Status};
use duly_lab::{Inquiry, InquiryError, PromiseNote, Stamp, Standing};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Subject, timeline, usage};
use crate::pages::jobs::Row;
use crate::pages::parts::{self, Tone, notice, or_missing, panel};
use crate::pages::visit::Visit;
use crate::pages::{findings, plan, prose, words};

/// Of a longer list, the last ones are shown.
const MOST_LISTED: usize = 12;

/// What is read of `duly card --json`.
#[derive(Deserialize)]
pub(super) struct Card {
    pub reason: String,
    pub outcome: String,
    pub detail: Option<String>,
    pub sooner: Option<String>,
    pub notes: Vec<String>,
    pub rules: Vec<Rule>,
    pub policy: Option<Version>,
    pub submitted: Stamp,
    pub eligible: Option<Stamp>,
    pub deadline: Option<Stamp>,
    pub promised: Option<Stamp>,
    pub promise: Standing,
    pub promises: Vec<PromiseNote>,
    pub planned: Option<Stamp>,
    pub planned_nodes: Option<String>,
    pub slots: Vec<Slot>,
    pub forecasts: Vec<Forecast>,
    pub started: Option<Stamp>,
    pub ended: Option<Stamp>,
    pub nodes: Option<String>,
    pub attempts: Vec<Attempt>,
    pub preemptible: Option<Preemption>,
}

#[derive(Deserialize)]
pub(super) struct Rule {
    name: String,
    effects: String,
    applies: bool,
}

#[derive(Deserialize)]
pub(super) struct Version {
    version: u32,
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Slot {
    at: Stamp,
    start: Option<Stamp>,
    nodes: Option<String>,
    cause: String,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Forecast {
    pub at: Stamp,
    pub p50: Stamp,
    pub p90: Stamp,
}

#[derive(Deserialize)]
pub(super) struct Attempt {
    pub attempt: u32,
    pub started: Stamp,
    pub ended: Option<Stamp>,
    pub nodes: String,
    pub outcome: String,
}

#[derive(Deserialize)]
pub(super) struct Preemption {
    terms: String,
}

pub(super) fn section(visit: &Visit, subject: &Subject) -> Result<Markup, InquiryError> {
    let whole: duly_lab::Card = visit.ask(&Inquiry::Card(subject.label.clone()))?;
    let card = serde_json::to_value(&whole).and_then(serde_json::from_value::<Card>);
    let card = card.map_err(|cause| InquiryError::Invalid(cause.to_string()))?;
    let on_plan = plan::address_at(card.started.map_or(visit.now, |it| it.0));
    Ok(html! {
        (alerts(visit, subject, &card))
        (panel("timeline", "Timeline", html! { a href=(on_plan) { "See the plan" @if card.started.is_some() { " at its start" } } }, timeline::draw(visit, subject, &card)))
        div.columns {
            (panel("times", "Times", "", times(visit, subject, &card)))
            (panel("request", "Request", "", request(subject, &card, whole.terms())))
        }
        (findings::about_job(visit, &subject.label)?)
        (usage::section(visit, &subject.job)?)
        (history(visit, &card))
    })
}

fn alerts(visit: &Visit, subject: &Subject, card: &Card) -> Markup {
    let binding = card.promises.iter().find(|it| it.promise == card.promise);
    let trouble = binding.filter(|it| matches!(it.promise, Standing::Missed | Standing::AtRisk));
    let tasks = subject.array.as_ref().and(subject.job.array.as_ref()).map(|it| it.indexes.len());
    let who = match tasks {
        None => "It waits".to_owned(),
        Some(1) => "1 task waits".to_owned(),
        Some(count) => format!("{} tasks wait", words::count(count)),
    };
    let waits = |reason| {
        html! {
            span {
                strong { (who) " " (words::reason(reason)) } span.soft { " (" (parts::text(&card.reason)) ")" } "."
                @if let Some(detail) = &card.detail { " " (prose::inline(&words::sentence(detail))) }
                @if let Some(sooner) = &card.sooner { " " (prose::inline(&words::sentence(sooner))) }
            }
            a.button href=(subject.address("why")) { "Why, and what would start it sooner" }
        }
    };
    html! {
        @if let Some(note) = trouble {
            (notice(if note.promise == Standing::Missed { Tone::Red } else { Tone::Amber }, html! {
                span {
                    strong { "Its promise of a start by " (visit.when(note.promised.0)) (if note.promise == Standing::Missed { " was " } else { " is " }) (note.fate()) "." }
                    @for remark in note.remarks() { " " (prose::inline(&words::sentence(&remark))) }
                }
                a.button id="to-audit" href=(subject.address("audit")) { "See the audit" }
            }))
        }
        @if let Phase::Waiting { reason, .. } = &subject.job.phase { (notice(Tone::Grey, waits(*reason))) }
    }
}

fn times(visit: &Visit, subject: &Subject, card: &Card) -> Markup {
    let when = |time: Stamp| visit.when(time.0);
    let waits = subject.job.status() == Status::Waiting;
    let forecast = timeline::told(visit, subject, card);
    let is_overdue = waits && forecast.is_some_and(|it| it.p50.0 < visit.now);
    let plain = subject.job.array.is_none().then(|| Row::of_live(visit, subject.job.id)).flatten();
    html! {
        dl.facts {
            dt { "Submitted" } dd { (when(card.submitted)) }
            @if let Some(time) = card.eligible.filter(|it| *it > card.submitted) { dt { "Eligible" } dd { (when(time)) } }
            @for note in card.promises.iter().rev().take(MOST_LISTED).rev() {
                dt { "Promised" }
                dd {
                    (when(note.promised)) " " (parts::promise_badge(note.promise, &note.fate())) " "
                    span.soft { (note.kind) @if let Some(contract) = &note.contract { ", contract " (parts::text(contract)) } }
                }
            }
            @if waits || forecast.is_some() {
                dt { (if waits { "Forecast" } else { "First forecast" }) }
                dd { (or_missing(forecast.map(|it| html! { (when(it.p50)) span.soft { " likely, and 9 times in 10 by " (when(it.p90)) } }))) @if is_overdue { " " (parts::badge(Tone::Amber, "Overdue")) } }
            }
            @if let Some(nodes) = &card.planned_nodes {
                dt { "Planned" }
                dd { @match card.planned { Some(time) => (when(time)), None => "After a job with no time limit" } span.soft { " on " (parts::text(nodes)) } }
            }
            @if let Some(time) = card.started {
                dt { "Started" } dd { (when(time)) span.soft { " after " (words::length(time.0 - card.submitted.0)) } }
            }
            @if let Some(time) = plain.and_then(|it| it.likely_finish) { dt { "Likely finish" } dd { "about " (visit.when(time)) } }
            @if let Some(time) = card.deadline { dt { "Deadline" } dd { (when(time)) } }
            @if let Some(time) = card.ended {
                dt { "Ended" }
                dd { (when(time)) span.soft {
                    @if let Some(last) = card.attempts.last() { " after " (words::length(time.0 - last.started.0)) }
                    ": " (prose::inline(&card.outcome))
                    @if let Some(detail) = &card.detail { "; " (parts::text(detail)) }
                } }
            }
            @if let Some(array) = &subject.array {
                dt { "Array" } dd { (or_missing(array.tasks.map(|it| it.words()))) }
                @if let Some(time) = array.likely_finish { dt { "Likely finish" } dd { "about " (visit.when(time)) span.soft { " for its last task" } } }
            }
        }
    }
}

fn request(Subject { job, .. }: &Subject, card: &Card, terms: Vec<(&str, Vec<String>)>) -> Markup {
    let has_memory = job.request.memory != Memory::Unspecified || job.size.memory_mib > 0;
    html! {
        dl.facts {
            dt { "Size" }
            dd { (words::size(&job.size)) @if has_memory { ", " (words::mib(job.size.memory_mib)) } }
            dt { "Time limit" }
            dd { @match job.request.time_limit() { Limit::Finite(limit) => (words::length(limit)), Limit::Unlimited => "None" } }
            @if let Some(account) = &job.spec.account { dt { "Account" } dd { (parts::text(account)) } }
            @if let Some(qos) = &job.spec.qos { dt { "QOS" } dd { (parts::text(qos)) } }
            @if let Some(nodes) = &card.nodes { dt { "Nodes" } dd { (parts::text(nodes)) } }
            @for (name, lines) in &terms {
                dt { (words::capital(name)) } dd { @for line in lines { div { (prose::inline(line)) } } }
            }
            @if let Some(policy) = &card.policy {
                dt { "Started by" } dd { "policy " (parts::text(&policy.name)) ", version " (policy.version) }
            }
            @for rule in card.rules.iter().filter(|it| it.applies) {
                dt { "Rule" } dd { (parts::text(&rule.name)) span.soft { ": " (parts::text(&rule.effects)) } }
            }
            @if let Some(it) = card.preemptible.as_ref().filter(|_| card.ended.is_none()) {
                dt { "Preemption" } dd { (words::sentence(&it.terms)) }
            }
            @for note in &card.notes { dt { "Note" } dd { (prose::inline(&words::sentence(note))) } }
        }
    }
}

fn history(visit: &Visit, card: &Card) -> Markup {
    let when = |time: Option<Stamp>| or_missing(time.map(|it| visit.when(it.0)));
    let attempts = html! { @for it in card.attempts.iter().rev().take(MOST_LISTED) { tr {
        td { (it.attempt) } td { (when(Some(it.started))) } td { (when(it.ended)) }
        td.optional { (parts::name(&it.nodes)) } td.words { (prose::inline(&it.outcome)) }
    } } };
    let slots = html! { @for it in card.slots.iter().rev().take(MOST_LISTED) { tr {
        td { (when(Some(it.at))) }
        td { @if it.nodes.is_some() { (when(it.start)) } @else { "no slot" } }
        td.optional { (parts::name(it.nodes.as_deref().unwrap_or_default())) }
        td.words { (prose::inline(&it.cause)) }
    } } };
    html! {
        @if card.attempts.len() > 1 {
            (panel("attempts", "Attempts", "The latest first", parts::table("Attempts", &["Attempt", "Started", "Ended", "?Nodes", "Outcome"], attempts)))
        }
        @if !card.slots.is_empty() {
            (panel("slots", "How its slot moved", "The latest first", parts::table("Slots", &["At", "Planned for", "?Nodes", "Because"], slots)))
        }
    }
}
