//! The dashboard. A page is a function of a [`Look`] and an address, and reads no more of the
//! queue than it shows.

mod address;
mod chart;
mod cost;
mod fairness;
mod findings;
mod fragmentation;
mod frame;
mod job;
mod jobs;
mod ledger;
mod nodes;
mod overview;
mod parts;
mod plan;
mod policy;
mod prose;
mod readings;
mod shares;
mod trend;
mod visit;
mod words;

use address::Address;
use duly_lab::InquiryError;
use duly_store::StoreError;
use frame::{Content, Section};
use maud::html;
use parts::Tone;
use visit::Visit;

use crate::Look;

const ASSETS: [(&str, &str, &[u8]); 3] = [
    ("/assets/duly.css", "text/css; charset=utf-8", include_bytes!("../../assets/duly.css")),
    ("/assets/duly.js", "text/javascript; charset=utf-8", include_bytes!("../../assets/duly.js")),
    ("/assets/icon.svg", "image/svg+xml", include_bytes!("../../assets/icon.svg")),
];

pub struct Page {
    pub status: u16,
    pub html: String,
}

/// `query` is what follows the `?`. Whatever goes wrong is a page too.
pub fn render(look: &Look, path: &str, query: &str) -> Page {
    if look.is_anonymous && path != "/" {
        return sign_in(None);
    }
    let address = Address::read(path, query);
    let visit = Visit::new(look, address.clone().unwrap_or_else(|_| Address::new(path)));
    let (status, content) = match address.and_then(|_| route(&visit, path)) {
        Ok(content) => (200, content),
        Err(error) => failure(&error),
    };
    Page { status, html: frame::around(&visit, content) }
}

fn route(visit: &Visit, path: &str) -> Result<Content, InquiryError> {
    match path {
        "/" => overview::page(visit),
        "/plan" | plan::PAST => plan::page(visit),
        "/mine" => jobs::page(visit, true),
        "/jobs" => jobs::page(visit, false),
        "/nodes" => nodes::list(visit),
        "/node" => nodes::one(visit),
        "/findings" => findings::page(visit),
        "/ledger" => ledger::page(visit),
        "/shares" => shares::page(visit),
        fairness::PATH => fairness::page(visit),
        cost::PATH => cost::page(visit),
        "/policy" => policy::page(visit),
        _ => job::page(visit, path.strip_prefix("/jobs/").ok_or_else(no_such_page)?),
    }
}

/// Whether the page replays the scheduler, or reads a long stretch of the record.
pub fn is_slow(path: &str) -> bool {
    [plan::PAST, fairness::PATH, cost::PATH, "/ledger", "/findings"].contains(&path)
        || path.strip_prefix("/jobs/").is_some_and(|rest| rest.contains('/'))
}

/// With its content type.
pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    ASSETS.into_iter().find(|it| it.0 == path).map(|(_, kind, bytes)| (kind, bytes))
}

/// `problem` is what was wrong with the last token.
pub fn sign_in(problem: Option<&str>) -> Page {
    let body = html! {
        section.panel.alone {
            h1 { "Sign in" }
            p { "Run " code { "duly token --url" } " on the cluster and open the link that it prints. Or paste a token from " code { "duly token" } "." }
            @if let Some(problem) = problem { div role="alert" { (parts::notice(Tone::Red, prose::inline(&words::sentence(problem)))) } }
            form method="post" action="/sign-in" {
                label for="token" { "Token" }
                input id="token" type="password" name="token" autocomplete="off" required autofocus;
                button.primary { "Sign in" }
            }
            p.soft { "A browser only reads. You see what you would see on the command line." }
        }
    };
    Page { status: 401, html: frame::bare("Sign in", body) }
}

fn no_such_page() -> InquiryError {
    InquiryError::NotFound("there is no page at this address".into())
}

fn failure(error: &InquiryError) -> (u16, Content) {
    let (status, title) = match error {
        InquiryError::Invalid(_) => (400, "That cannot be shown"),
        InquiryError::Denied(_) => (403, "That is private"),
        InquiryError::NotFound(_) => (404, "Not found"),
        InquiryError::Store(StoreError::Pruned(_)) => (410, "That is no longer kept"),
        InquiryError::Store(_) => (503, "The record cannot be read"),
    };
    let body = html! {
        section.panel.alone {
            h1 { (title) }
            p.prose { (words::sentence(&words::short(&error.to_string(), 400))) }
            p { a href="/" { "Go to the overview" } }
        }
    };
    (status, Content { is_settled: status < 500, ..Content::new(Section::None, title, body) })
}
