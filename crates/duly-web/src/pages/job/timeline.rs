//! A job's life on one axis, over the forecasts that were made on the way.

use duly_core::{Limit, Phase, Span, Time};
use duly_lab::Stamp;
use maud::{Markup, html};

use super::Subject;
use super::card::{Card, Forecast};
use crate::pages::chart::Axis;
use crate::pages::visit::Visit;
use crate::pages::words;

/// The first, and then the last ones.
const MOST_FORECASTS: usize = 6;
/// These are in pixels.
const LIFE: f64 = 56.0;
const ROW: f64 = 26.0;

/// The one that stands while it waits. After that the first, which is what its owner went by.
pub(super) fn told(visit: &Visit, subject: &Subject, card: &Card) -> Option<Forecast> {
    match &subject.job.phase {
        Phase::Waiting { forecast: None, .. } if !visit.chronicle.is_foreign() => None,
        Phase::Waiting { .. } => card.forecasts.last().copied(),
        _ => card.forecasts.first().copied(),
    }
}

pub(super) fn draw(visit: &Visit, subject: &Subject, card: &Card) -> Markup {
    let mut forecasts = card.forecasts.clone();
    forecasts.dedup_by_key(|it| (it.p50, it.p90));
    if forecasts.len() > MOST_FORECASTS {
        forecasts.drain(1..=forecasts.len() - MOST_FORECASTS);
    }
    let (submitted, last) = (card.submitted.0, card.ended.map_or(visit.now, |it| it.0));
    let limit = match subject.job.request.time_limit() {
        Limit::Finite(limit) if card.ended.is_none() => Some(limit),
        _ => None,
    };
    let running_since = card.attempts.last().filter(|it| it.ended.is_none()).map(|it| it.started.0);
    let ahead = match (running_since, card.planned) {
        (Some(since), _) => limit.map(|limit| ("Until its limit", last, since + limit)),
        (None, Some(Stamp(start))) => {
            Some(("Planned", start, start + limit.unwrap_or(Span::days(365))))
        }
        (None, None) => None,
    };
    let starts = forecasts
        .iter()
        .map(|it| it.p90)
        .chain(card.promised)
        .chain(card.planned)
        .chain(card.started);
    let axis = axis(
        card,
        starts.map(|it| it.0).chain(card.started.is_none().then_some(last)).max(),
        ahead.map_or(last, |it| it.2),
    );
    let height = LIFE + ROW * forecasts.len() as f64 + 6.0;
    let bar = |from: Time, until: Time, class: &str, words: String| {
        html! {
            rect class=(class) x=(axis.x(from)) width=(axis.width(from, until)) y="12" height="30" rx="3" { title { (words) } }
            @if axis.width(from, until).0 > 0.12 {
                svg.tag.minor[axis.width(from, until).0 < 0.45] x=(axis.x(from)) width=(axis.width(from, until)) y="12" height="30" {
                    text x="8" y="19" { (words) }
                }
            }
        }
    };
    html! {
        figure {
            div.chart.labelled {
                svg height=(height) role="img" aria-label="The job's times, which are listed below" {
                    (axis.draw(&visit.zone, height, true))
                    text.side.strong x="-10" y="31" text-anchor="end" { "The job" }
                    g.grey {
                        @let first_start = card.started.map_or(last, |it| it.0);
                        (bar(submitted, first_start, "band", format!("Waited {}", words::length(first_start - submitted))))
                    }
                    @for attempt in &card.attempts {
                        @let (from, until) = (attempt.started.0, attempt.ended.map_or(last, |it| it.0));
                        g.running { (bar(from, until, "work", format!("Ran {}{}", words::length(until - from), if until > axis.until { " →" } else { "" }))) }
                    }
                    @if let Some((words, from, until)) = ahead {
                        g.planned { (bar(from, until.max(from), "work", words.to_owned())) }
                    }
                    @for (row, it) in forecasts.iter().enumerate() { (band(visit, axis, it, LIFE + ROW * (row as f64 + 0.5))) }
                    @if let Some(Stamp(time)) = card.promised { g.mark.violet { (axis.mark(time, "◆ Promised", height)) } }
                    @if card.ended.is_none() && axis.has(visit.now) {
                        @let is_crowded = card.promised.is_some_and(|it| (axis.part(it.0) - axis.part(visit.now)).abs() < 0.2);
                        g.mark.goal { (axis.mark(visit.now, if is_crowded { "" } else { "Now" }, height)) }
                    }
                }
            }
            @if !forecasts.is_empty() {
                ul.legend aria-hidden="true" {
                    li { svg.teal { circle.solid cx="10" cy="6" r="5" {} } "Forecast: the likely start" }
                    li { svg.teal { rect.band width="20" height="12" rx="3" {} } "9 times in 10, it starts by the end of this" }
                }
            }
        }
    }
}

/// A long run is cut short, so that the wait and all that was said of it can be read.
fn axis(card: &Card, last_start: Option<Time>, end: Time) -> Axis {
    let first = card.promised.map_or(card.submitted, |it| it.min(card.submitted)).0;
    let last_start = last_start.unwrap_or(first).max(card.submitted.0);
    let wait = last_start - first;
    let has_story = card.promised.is_some() || !card.forecasts.is_empty() || card.started.is_none();
    let end = if has_story && wait > Span::ZERO { end.min(last_start + wait + wait) } else { end };
    let until = end.max(last_start);
    Axis::new(first, until + Span((until - first).0 / 50))
}

fn band(visit: &Visit, axis: Axis, &Forecast { at, p50, p90 }: &Forecast, y: f64) -> Markup {
    html! {
        g.teal {
            title { "At " (visit.clock(at.0)) ": likely " (visit.clock(p50.0)) ", safe " (visit.clock(p90.0)) }
            text.side x="-10" y=(y + 4.0) text-anchor="end" { "As of " (visit.local(at.0).strftime("%H:%M").to_string()) }
            line.dotted x1=(axis.x(at.0)) x2=(axis.x(p50.0)) y1=(y) y2=(y) {}
            rect.band x=(axis.x(p50.0)) width=(axis.width(p50.0, p90.0)) y=(y - 7.0) height="14" rx="3" {}
            circle.solid cx=(axis.x(p50.0)) cy=(y) r="5" {}
        }
    }
}
