//! The ledger: every promise and what became of it, and how well forecasts held.

use std::cmp::Reverse;

use duly_core::{Span, Time};
use duly_lab::ledger::{self, Group, Ledger, Row, Scope, Totals, Zone};
use duly_lab::trends::Activity;
use duly_lab::{InquiryError, Stamp, Standing};
use maud::{Markup, html};

use super::chart::{Chart, Stroke, Unit};
use super::frame::{Content, Section};
use super::parts::{self, ROWS_ON_A_PAGE, Tile, Tone, empty, heading, meter, or_missing, panel};
use super::trend::{Course, Period};
use super::visit::Visit;
use super::{prose, words};

const SHOWN: [(&str, &str, bool); 2] =
    [("all", "All", false), ("trouble", "Missed or at risk", true)];
const HEADS: [&str; 7] = ["Job", "?Name", "?User", "Promised", "?Started", "Outcome", "?Notes"];
const MOST_GROUPS: usize = 8;
/// Each needs many forecasts to mean much.
const CALIBRATION_POINTS: usize = 30;

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let (address, period) = (&visit.address, Period::chosen(visit, Span::days(30))?);
    let (is_check, page) = (
        address.choice("show", &SHOWN)?.unwrap_or(false),
        address.number("page")?.unwrap_or(1_usize),
    );
    let text = address.get("q");
    let scope = Scope {
        since: (period.since > Time::MIN).then_some(Stamp(period.since)),
        accounts: address.get("account").map(String::from).into_iter().collect(),
        period: if period.since > Time::MIN { ledger::Period::Day } else { ledger::Period::Month },
        zone: Zone::new(&visit.zone, Stamp(visit.now)),
        most_rows: if text.is_some() {
            usize::MAX
        } else {
            page.max(1).saturating_mul(ROWS_ON_A_PAGE)
        },
        is_check,
        ..Scope::default()
    };
    let mut ledger = Ledger::of(visit.chronicle, visit.look.caller, &scope)?;
    ledger.promises.retain(|row| text.is_none_or(|text| has_text(row, text)));
    ledger.promises.sort_by_key(|it| {
        Reverse((
            matches!(it.note.promise, Standing::Missed | Standing::AtRisk),
            it.note.promised,
            it.job,
        ))
    });
    let all =
        ledger.promises.len() + if text.is_some() { 0 } else { ledger.promises_left_out as usize };
    let (shown, pager) = parts::paged(address, page, &ledger.promises, all);
    let total = visit.look.trends.total(period.since);
    let body = html! {
        (heading("The ledger", "Every start that was promised, and what became of it.", html! { (parts::filter_chip(address, "account", "Account")) (period.choices(visit)) }))
        (tiles(ledger.totals, &total))
        div.columns {
            (panel("calibration", "Forecast calibration", "How often the first forecast held", calibration(visit, period, &total)))
            (panel("causes", "Why promises were missed", "Each shown by replay", causes(&ledger)))
        }
        section.panel id="promises" aria-label="Promises" {
            @if ledger.totals.all() == 0 {
                (empty("No start was promised in this period", html! { "Ask for one with " code { "sbatch --start-by 11:30" } ", or record a contract with " code { "duly promise" } "." }))
            } @else {
                div.controls.spread { (parts::choices(address, ("show", "Promises to show"), &SHOWN, is_check)) (parts::search(address, "Name, user or id")) }
                @if shown.is_empty() { (empty("No promise matches", "")) }
                @else { (parts::table("Promises", &HEADS, html! { @for it in shown { (row(visit, it)) } })) (pager) }
            }
        }
        @if ledger.by_account.len() > 1 || ledger.by_period.len() > 1 {
            div.columns {
                (panel("accounts", "By account", "Those with the most misses", groups(visit, "Account", &ledger.by_account)))
                (panel("periods", "By date", "Those with the most misses", groups(visit, "Date", &ledger.by_period)))
            }
        }
    };
    Ok(Content::new(Section::Ledger, "The ledger", body))
}

fn has_text(row: &Row, text: &str) -> bool {
    words::mentions(&row.name, text)
        || row.job.is_some_and(|job| text.parse() == Ok(job))
        || [&row.user, &row.account].iter().any(|it| it.as_deref() == Some(text))
}

fn tiles(Totals { kept, missed, at_risk, open, void }: Totals, total: &Activity) -> Markup {
    let part = words::part(kept, kept + missed);
    let tile = |id, title, figure: Option<String>, about: String| Tile {
        id,
        title,
        figure,
        about,
        ..Tile::default()
    };
    let kept = Tile {
        meter: part.map(|it| (it, if missed > 0 { Tone::Amber } else { Tone::Green })),
        ..tile(
            "kept",
            "Promises kept",
            part.map(words::percent),
            match kept + missed {
                0 => "None fell due".to_owned(),
                due => format!("{} of {} that fell due", words::count(kept), words::count(due)),
            },
        )
    };
    let backfilled = words::part(total.backfilled, total.started).map(words::percent);
    html! { div.tiles {
        (kept)
        (tile("missed", "Missed", Some(words::count(missed)), if void > 0 { format!("Not counting {} void", words::count(void)) } else { "Not started in time".to_owned() }))
        (tile("open", "Still to come", Some(words::count(open + at_risk)), if at_risk > 0 { format!("{} at risk", words::count(at_risk)) } else { "None at risk".to_owned() }))
        (tile("backfilled", "Starts by backfill", backfilled, format!("{} of {}", words::count(total.backfilled), words::counted(total.started, "start"))))
    } }
}

fn calibration(visit: &Visit, period: Period, total: &Activity) -> Markup {
    if total.forecasts_scored == 0 {
        let how = if visit.look.is_live {
            "A job's first forecast is scored when it starts."
        } else {
            "A simulation makes them with `--forecast`."
        };
        return empty("No forecast has been scored", prose::inline(how));
    }
    let course = Course::since(visit, period.since, CALIBRATION_POINTS);
    let series = [
        course.series(("Safe start", Tone::Teal, Stroke::Line), |it| {
            words::part(it.p90_held, it.forecasts_scored)
        }),
        course.series(("Likely start", Tone::Blue, Stroke::Dashed), |it| {
            words::part(it.p50_held, it.forecasts_scored)
        }),
    ];
    let rows = html! { @for (name, held, goal, tone) in [("Safe start", total.p90_held, 0.9, Tone::Teal), ("Likely start", total.p50_held, 0.5, Tone::Blue)] {
        @let part = held as f64 / total.forecasts_scored as f64;
        tr { td { (name) } td.wide { (meter(part, Some(goal), tone)) (words::percent(part)) } td.number { (words::percent(goal)) } }
    } };
    html! {
        (parts::table("Calibration", &[&words::counted(total.forecasts_scored, "forecast"), "Held", "#Should hold"], rows))
        (Chart { height: 110.0, ..Chart::new(course.axis, Unit::Part, series) }.draw(visit, ""))
    }
}

fn causes(ledger: &Ledger) -> Markup {
    if ledger.by_cause.is_empty() {
        return empty("No promise was missed", "");
    }
    let rows = html! { @for it in ledger.by_cause.iter().take(MOST_GROUPS) { tr {
        td.words { (words::capital(&it.name.replace('_', " ").replace('+', " with "))) }
        td.wide { (meter(it.missed as f64 / ledger.totals.missed as f64, None, Tone::Red)) (words::count(it.missed)) }
    } } };
    parts::table("Causes", &["Cause", "Misses"], rows)
}

fn groups(visit: &Visit, head: &str, all: &[Group]) -> Markup {
    let mut shown: Vec<_> = all.iter().rev().collect();
    shown.sort_by_key(|it| Reverse(it.totals.missed));
    let rows = html! { @for Group { name, totals } in shown.into_iter().take(MOST_GROUPS) { tr {
        td { @match name {
            Some(name) if head == "Account" && !name.contains(',') => a href=(visit.address.with("account", name).without("page")) { (parts::name(name)) },
            Some(name) => (parts::name(name)),
            None => span.soft { "none" },
        } }
        td { (or_missing(words::part(totals.kept, totals.kept + totals.missed).map(|it| html! { (meter(it, None, Tone::Green)) (words::percent(it)) }))) }
        td.number { (words::count(totals.missed)) }
        td.number { (words::count(totals.all())) }
    } } };
    parts::table(head, &[head, "Kept", "#Missed", "#All"], rows)
}

fn row(visit: &Visit, it: &Row) -> Markup {
    let contract = it.note.contract.as_ref().map(|it| format!("contract {it}"));
    let notes: Vec<_> = contract.into_iter().chain(it.note.remarks()).collect();
    html! { tr {
        td { @match it.job { Some(job) => (parts::job_link(job)), None => "Reservation" } }
        td.optional { (parts::name(&it.name)) }
        td.optional { (parts::name(it.user.as_deref().unwrap_or_default())) }
        td { (visit.when(it.note.promised.0)) }
        td.optional { (or_missing(it.note.started.map(|it| visit.when(it.0)))) }
        td { (parts::promise_badge(it.note.promise, &it.note.fate())) }
        td.optional.words {
            (prose::inline(&notes.join("; ")))
            @if let Some(job) = it.job.filter(|_| it.note.promise == Standing::Missed) { " " a href={ "/jobs/" (job) "/audit" } { "Audit" } }
        }
    } }
}
