//! What an operator should look at: promises in trouble, and the longest waits.

use std::cmp::Reverse;

use duly_core::{Census, JobId, JobSpec, Span, Subject, Time};
use duly_lab::trends::Activity;
use duly_lab::{InquiryError, Pledge, Standing, pledges};
use maud::{Markup, html};

use crate::pages::parts::{self, empty, panel};
use crate::pages::trend::{Course, Period};
use crate::pages::visit::Visit;
use crate::pages::words;

const MOST_LISTED: usize = 5;
/// Of promises, for those to come and again for those that are past. The ledger reads them all.
const MOST_READ: usize = 500;

pub(super) fn promises(
    visit: &Visit,
    period: Period,
    course: &Course,
    census: &Census,
) -> Result<Markup, InquiryError> {
    let mut troubled = Vec::new();
    if census.at_risk > 0 {
        read(visit, (visit.now, Time::MAX), MOST_READ, &mut troubled)?;
    }
    let mut left = MOST_READ;
    // The trends say in which stretches to look. The first has all that was promised for before it.
    for (position, it) in course.stretches.iter().enumerate().rev() {
        if it.activity.promises_missed > 0 && troubled.len() < MOST_LISTED && left > 0 {
            let from = if position == 0 { Time::MIN } else { it.from };
            left -= read(visit, (from, it.until + Span(1)), left, &mut troubled)?;
        }
    }
    troubled.sort_by_key(|it| Reverse((it.binding().promise.by, it.subject.clone())));
    troubled.dedup_by(|a, b| a.subject == b.subject);
    let list = html! { ul.items { @for pledge in troubled.iter().take(MOST_LISTED) {
        @let note = pledge.note(pledge.binding(), &visit.sight);
        li {
            span {
                @match &pledge.subject {
                    Subject::Job(id) => (parts::named_job_link(id, &pledge.name)),
                    Subject::Reservation(name) => { "Reservation " (parts::name(name)) }
                }
                small { "Due " (visit.when(note.promised.0)) @for cause in note.cause_names() { " · " (cause) } }
            }
            (parts::promise_badge(note.promise, &note.fate()))
        }
    } } };
    let body = if troubled.is_empty() {
        empty("None to show", "Missed and endangered promises appear here.")
    } else {
        list
    };
    Ok(panel(
        "late",
        "Late and at risk",
        html! { a href=(period.on("/ledger")) { "The ledger" } },
        body,
    ))
}

/// Returns how many it read.
fn read(
    visit: &Visit,
    (since, until): (Time, Time),
    most: usize,
    troubled: &mut Vec<Pledge>,
) -> Result<usize, InquiryError> {
    let all = visit.chronicle.promised(since, until)?;
    let newest = &all[all.len().saturating_sub(most)..];
    let is_wanted = |it: &Pledge| {
        matches!(it.standing(), Standing::Missed | Standing::AtRisk) && it.is_seen(&visit.sight)
    };
    troubled.extend(pledges(visit.chronicle, newest)?.into_iter().filter(is_wanted));
    Ok(newest.len())
}

pub(super) fn outliers(visit: &Visit, total: &Activity) -> Markup {
    let still = visit.state.oldest_ready().take(MOST_LISTED);
    let still = still
        .map(|job| (visit.now - job.eligible.unwrap_or(job.submitted), job.id, &*job.spec, None));
    let past = total.outliers.iter().map(|it| (it.wait, it.job, &*it.spec, Some(it.started)));
    let mut all: Vec<(Span, JobId, &JobSpec, Option<Time>)> =
        still.chain(past).filter(|it| visit.sight.sees_job(it.2)).collect();
    all.sort_by_key(|it| Reverse(it.0));
    let list = html! { ul.items { @for (wait, id, spec, started) in all.iter().take(MOST_LISTED) { li {
        span {
            (parts::named_job_link(id, &spec.name))
            small { (parts::name(&spec.owner.name)) " · " @match started { Some(time) => { "started " (visit.when(*time)) } None => "still waits" } }
        }
        strong { (words::length(*wait)) }
    } } } };
    panel(
        "outliers",
        "Longest waits",
        "",
        if all.is_empty() { empty("Nobody has waited", "") } else { list },
    )
}
