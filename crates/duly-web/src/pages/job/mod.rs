//! One job: its card, why it waits, its audit and its advice.

mod advice;
mod audit;
mod card;
mod timeline;
mod usage;

use duly_core::{JobView, Status};
use duly_lab::{Inquiry, InquiryError, Why, find_job};
use duly_slurm::report::Named;
use maud::{Markup, html};

use super::frame::{Content, Section};
use super::jobs::Row;
use super::parts::{self, heading};
use super::visit::Visit;
use super::{prose, words};

/// The last part of each address, and its name.
const TABS: [(&str, &str); 4] =
    [("", "Card"), ("why", "Why it waits"), ("audit", "Audit"), ("advice", "Advice")];

/// The job that an address names.
struct Subject {
    /// As in the address.
    label: String,
    job: JobView,
    /// If the label is that of a whole array.
    array: Option<Row>,
}

/// `rest` is what follows `/jobs/`.
pub(super) fn page(visit: &Visit, rest: &str) -> Result<Content, InquiryError> {
    let (label, tab) = rest.split_once('/').unwrap_or((rest, ""));
    let Some((_, tab_name)) = TABS.iter().find(|it| it.0 == tab) else {
        return Err(super::no_such_page());
    };
    let subject = Subject::find(visit, label)?;
    let (mut is_settled, Subject { label, job, array }) = (false, &subject);
    let section = match tab {
        "why" => why(visit, &subject)?,
        "audit" => {
            is_settled = job.status() != Status::Waiting;
            audit::section(visit, &subject)?
        }
        "advice" => advice::section(visit, &subject)?,
        _ => card::section(visit, &subject)?,
    };
    let title = html! {
        span.soft { "Job " (label) " · " } (parts::text(&words::short(&job.spec.name, 120))) " "
        (array.as_ref().map_or_else(|| parts::status_badge(job.status()), Row::badge))
    };
    let about = html! {
        (parts::text(&job.spec.owner.name)) " · " (words::size(&job.size)) " · " (parts::text(&job.partitions().join(", ")))
        @if job.array.is_some() && array.is_none() { " · a task of array " (parts::job_link(job.origin())) }
    };
    let body = html! {
        (heading(title, about, ""))
        nav.tabs aria-label="This job" {
            @for (own, name) in TABS.iter().filter(|it| it.0 != "why" || tab == "why" || job.status() == Status::Waiting) {
                a href=(subject.address(own)) aria-current=[(*own == tab).then_some("page")] { (name) }
            }
        }
        (section)
    };
    Ok(Content {
        is_settled,
        ..Content::new(Section::Jobs, &format!("Job {label}: {tab_name}"), body)
    })
}

impl Subject {
    /// A job that is private gets the answer that an unknown one does.
    fn find(visit: &Visit, typed: &str) -> Result<Self, InquiryError> {
        let named = Named::parse(&typed.replace("%2B", "+"));
        let label = named.map_err(|cause| InquiryError::NotFound(cause.to_string()))?.spell();
        let unknown = || InquiryError::NotFound(format!("there is no job {label}"));
        let job = match find_job(visit.chronicle, &label) {
            Err(InquiryError::NotFound(_)) => return Err(unknown()),
            found => visit.sight.job(found?.0).ok_or_else(unknown)?,
        };
        let array = match job.array.is_some() && label == job.origin().to_string() {
            true => Some(match Row::of_live(visit, job.origin()) {
                Some(row) => row,
                None => Row::of_finished(visit, job.clone())?,
            }),
            false => None,
        };
        Ok(Self { label, job, array })
    }

    fn address(&self, tab: &str) -> String {
        format!("/jobs/{}{}{tab}", self.label, if tab.is_empty() { "" } else { "/" })
    }
}

fn why(visit: &Visit, subject: &Subject) -> Result<Markup, InquiryError> {
    let why: Why = visit.ask(&Inquiry::Why(subject.label.clone()))?;
    Ok(
        html! { section.panel id="why" aria-label="Why it waits" { (prose::with_lead(&why.passages(&visit.zone))) } },
    )
}
