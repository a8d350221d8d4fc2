//! Lists of jobs: everybody's, and the reader's own.

mod find;
mod row;

use duly_core::{JobId, Uid};
use duly_lab::InquiryError;
use find::{MOST_READ, Search, Stage};
use maud::{Markup, html};
pub(super) use row::Row;

use super::frame::{Content, Section};
use super::parts::{self, empty, heading};
use super::visit::Visit;
use super::words;

const STAGES: [(&str, &str, Stage); 4] = [
    ("all", "All", Stage::Any),
    ("waiting", "Waiting", Stage::Waiting),
    ("running", "Running", Stage::Running),
    ("finished", "Finished", Stage::Finished),
];

pub(super) fn page(visit: &Visit, is_own: bool) -> Result<Content, InquiryError> {
    let address = &visit.address;
    let stage = address.choice("state", &STAGES)?.unwrap_or(Stage::Any);
    let owner = if is_own { Some(visit.look.caller.uid) } else { address.number("uid")?.map(Uid) };
    let found = Search::run(visit, stage, owner)?;
    let mut rows = Vec::new();
    for (id, finished) in found.jobs {
        match finished {
            Some(job) => rows.push(Row::of_finished(visit, job)?),
            None => rows.extend(Row::of_live(visit, id)),
        }
    }

    let (section, title) =
        if is_own { (Section::Mine, "My jobs") } else { (Section::Jobs, "Jobs") };
    let is_narrowed =
        stage != Stage::Any || ["q", "before", "uid"].iter().any(|it| address.get(it).is_some());
    let body = html! {
        (heading(title, "Newest first. An array is one row, and a time after “about” is a forecast.", ""))
        section.panel id="jobs" aria-label=(title) {
            div.controls.spread {
                div.controls {
                    (parts::choices(address, ("state", "State"), &STAGES, stage))
                    (parts::filter_chip(address, "uid", "User id"))
                }
                (parts::search(address, "Name, user or id"))
            }
            @if !rows.is_empty() { (table(visit, title, &rows)) }
            @else if is_narrowed || found.is_partial { (empty("No job matches", html! { a href=(address.path) { "Show all" } })) }
            @else if !visit.look.is_live { (empty(if is_own { "You have no jobs in this run" } else { "This run has no jobs" }, html! { a href="/jobs" { "Show everybody's" } })) }
            @else { (empty("No jobs yet", html! { "Submit one with " code { "sbatch --wrap 'sleep 60'" } ", and it appears here." })) }
            @if found.next.is_some() || address.get("before").is_some() {
                nav.pager aria-label="Pages" {
                    p { @if found.is_partial {
                        "About " (words::count(MOST_READ as u64)) " jobs were searched in full, and older ones only by name and user."
                    } }
                    @if address.get("before").is_some() { a.button href=(address.without("before")) { "Newest" } }
                    @if let Some(next) = found.next {
                        a.button rel="next" href=(address.with("before", next)) { (if found.is_partial { "Search further back" } else { "Older" }) }
                    }
                }
            }
        }
    };
    Ok(Content::new(section, title, body))
}

fn table(visit: &Visit, label: &str, rows: &[Row]) -> Markup {
    parts::table(label, &row::HEADS, html! { @for row in rows { (row.draw(visit)) } })
}

/// Of these records, those that the reader may see, with one row for each array.
pub(super) fn table_of_live(
    visit: &Visit,
    label: &str,
    ids: impl IntoIterator<Item = JobId>,
) -> Option<Markup> {
    let mut origins = Vec::new();
    for origin in ids.into_iter().filter_map(|id| Some(visit.state.job(id)?.origin())) {
        if !origins.contains(&origin) && origins.len() < parts::ROWS_ON_A_PAGE {
            origins.push(origin);
        }
    }
    let rows: Vec<_> = origins.into_iter().filter_map(|id| Row::of_live(visit, id)).collect();
    (!rows.is_empty()).then(|| table(visit, label, &rows))
}
