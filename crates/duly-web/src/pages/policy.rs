//! The policy's versions, each with what was measured while it was in force.

use duly_core::{Span, Stage};
use duly_lab::trends::{Activity, Reign};
use duly_lab::trial::{Objective, objectives};
use duly_lab::{Inquiry, InquiryError, PolicyLog, PolicyQuery};
use duly_slurm::report::harmless;
use maud::{Markup, html};

use super::chart::Unit;
use super::frame::{Content, Section};
use super::parts::{self, Tone, badge, heading, notice, or_missing};
use super::visit::Visit;
use super::{fairness, prose, words};

const MOST_EVENTS: usize = 1000;

/// Its name, its unit and how it is read.
type Figure = (&'static str, Unit, fn(&Activity) -> Option<f64>);

const FIGURES: [Figure; 6] = [
    ("Mean wait", Unit::Seconds, |it| it.waits.mean().map(in_seconds)),
    ("9 in 10 start within", Unit::Seconds, |it| it.waits.quantile(0.9).map(in_seconds)),
    ("99 in 100 start within", Unit::Seconds, |it| it.waits.quantile(0.99).map(in_seconds)),
    ("Promises kept", Unit::Part, Activity::part_kept),
    ("CPU use", Unit::Part, Activity::cpu_use),
    ("GPU use", Unit::Part, Activity::gpu_use),
];

fn in_seconds(span: Span) -> f64 {
    span.as_seconds_f64()
}

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let log: PolicyLog = visit.ask(&Inquiry::Policy(PolicyQuery::Log(MOST_EVENTS)))?;
    let (shown, pager) = parts::paged(
        &visit.address,
        visit.address.number("page")?.unwrap_or(1),
        &log.events,
        log.events.len(),
    );
    let reign = |version: u32| visit.look.trends.reigns().find(|it| it.version == version);
    let body = html! {
        (heading("Policy", prose::inline("Each version, with what was measured under it. Each met other jobs: to try two on the same ones, use `duly policy compare`."), ""))
        (rollout(visit))
        @for event in shown {
            section.panel id=[event.version.map(|it| format!("version-{it}"))] {
                header {
                    h2 {
                        @if let Some(version) = event.version { span.soft { "Version " (version) } " " }
                        (parts::text(&event.words()))
                        @if event.version == Some(log.version) { " " (badge(Tone::Blue, "In force")) }
                    }
                    p {
                        (visit.when(event.time.0))
                        @if let Some(author) = &event.author { ", by " (parts::text(author)) } @else if event.by_guards { ", by the guards" }
                    }
                }
                p.prose { (parts::text(&event.reason.replace('\n', " "))) }
                @if let Some(version) = event.version {
                    @match reign(version) {
                        Some(own) => (effect(visit, own, version.checked_sub(1).and_then(reign))),
                        None => p.soft { "It is older than the measurements that are kept." },
                    }
                }
            }
        }
        (pager)
    };
    Ok(Content::new(Section::Policy, "Policy", body))
}

fn rollout(visit: &Visit) -> Markup {
    let Some(it) = visit.state.rollout() else { return html! {} };
    let stage = match it.stage {
        Stage::Shadow => "in shadow".to_owned(),
        Stage::Partitions => format!("in force in {}", it.canary.partitions.join(", ")),
        Stage::Everywhere => "in force everywhere".to_owned(),
    };
    notice(
        Tone::Blue,
        html! { span {
            strong { "A rollout is under way. " } (parts::text(&it.canary.candidate.name)) " has been " (parts::text(&stage))
            " since " (visit.when(it.since)) ", with version " (it.baseline_version) " as its baseline. "
            code { "duly policy status" } " shows its guards."
        } },
    )
}

fn effect(visit: &Visit, own: &Reign, before: Option<&Reign>) -> Markup {
    let rows = html! { @for (name, unit, read) in FIGURES {
        @let (now, then) = (read(&own.activity), before.and_then(|it| read(&it.activity)));
        @if now.or(then).is_some() { tr {
            td { (name) }
            td.number { (or_missing(now.map(|it| unit.spell(it)))) }
            @if before.is_some() {
                td.number.optional { (or_missing(then.map(|it| unit.spell(it)))) }
                td { (or_missing(now.zip(then).map(|(now, then)| change(unit, now, then)))) }
            }
        } }
    } };
    let span = format!(
        "{} in {}",
        words::counted(own.activity.waits.count(), "job"),
        words::length(own.activity.span)
    );
    let heads = [&*span, "#Measured", "?#Version before", "Change"];
    html! {
        div.columns {
            (parts::table("Figures", &heads[..if before.is_some() { 4 } else { 2 }], rows))
            (against_objectives(visit, own))
        }
        @if before.is_some() { p { a href={ (fairness::PATH) "?version=" (own.version) } { "Who gained and who lost" } } }
        details {
            summary { "Its file" }
            pre tabindex="0" { @for line in own.policy.text.lines() { (harmless(&line.replace('\t', " "))) "\n" } }
        }
    }
}

fn change(unit: Unit, now: f64, then: f64) -> Markup {
    let is_better = (now < then) == (unit == Unit::Seconds);
    let words = match unit {
        _ if unit.spell(now) == unit.spell(then) => return badge(Tone::Grey, "The same"),
        Unit::Seconds => format!(
            "{} {}",
            words::seconds((now - then).abs()),
            if is_better { "shorter" } else { "longer" }
        ),
        _ => format!(
            "{} points {}",
            words::decimal((now - then).abs() * 100.0),
            if is_better { "higher" } else { "lower" }
        ),
    };
    badge(if is_better { Tone::Green } else { Tone::Amber }, &words)
}

/// A version that states none is held against those of the version in force.
fn against_objectives(visit: &Visit, own: &Reign) -> Markup {
    let (head, all) = match own.policy.book.objectives == Default::default() {
        true => {
            ("Today's objective", objectives(visit.state.policy(), &own.activity.figures(), &[]))
        }
        false => ("Its objective", own.objectives()),
    };
    let row = |it: &Objective| {
        let (unit, bound) =
            if it.is_wait { (Unit::Seconds, "at most ") } else { (Unit::Part, "at least ") };
        html! { tr {
            td { code { (it.name) } }
            td.optional { span.soft { (bound) } (unit.spell(it.wanted)) }
            td.number { (unit.spell(it.got)) }
            td { @if it.is_met { (badge(Tone::Green, "Met")) } @else { (badge(Tone::Red, "Not met")) } }
        } }
    };
    match all.is_empty() {
        true => parts::empty(
            "No objective bears on it",
            prose::inline("A policy's file states them under `[objectives]`."),
        ),
        false => parts::table(
            "Objectives",
            &[head, "?Wanted", "#Measured", "Verdict"],
            html! { @for it in &all { (row(it)) } },
        ),
    }
}
