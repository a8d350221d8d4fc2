//! What every page has around it.

use duly_core::Private;
use maud::{DOCTYPE, Markup, html};

use super::visit::Visit;
use super::{parts, words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Overview,
    Plan,
    Mine,
    Jobs,
    Nodes,
    Ledger,
    Shares,
    Cost,
    Policy,
    None,
}

const SECTIONS: [(Section, &str, &str); 9] = [
    (Section::Overview, "/", "Overview"),
    (Section::Plan, "/plan", "Plan"),
    (Section::Mine, "/mine", "My jobs"),
    (Section::Jobs, "/jobs", "Jobs"),
    (Section::Nodes, "/nodes", "Nodes"),
    (Section::Ledger, "/ledger", "Ledger"),
    (Section::Shares, "/shares", "Fair-share"),
    (Section::Cost, super::cost::PATH, "Cost"),
    (Section::Policy, "/policy", "Policy"),
];

pub(super) struct Content {
    pub section: Section,
    pub title: String,
    pub body: Markup,
    /// Nothing that happens can change it, so it is not fetched again.
    pub is_settled: bool,
}

impl Content {
    pub fn new(section: Section, title: &str, body: Markup) -> Self {
        Self { section, title: words::short(title, 100), body, is_settled: false }
    }
}

pub(super) fn around(visit: &Visit, content: Content) -> String {
    let (look, cluster) = (visit.look, &visit.state.cluster().name);
    let is_shown = |section: Section| match section {
        _ if look.is_anonymous => false,
        Section::Plan | Section::Nodes => !visit.sight.hides(Private::Nodes),
        Section::Cost => visit.state.policy().economy.cost.is_set() || content.section == section,
        _ => true,
    };
    let bar = html! {
        nav.tabs aria-label="Pages" {
            @for (section, path, name) in SECTIONS.into_iter().filter(|it| is_shown(it.0)) {
                a href=(path) aria-current=[(section == content.section).then_some("page")] { (name) }
            }
        }
        div.tools {
            @if look.is_anonymous { a.button href="/sign-in" { "Sign in" } } @else {
                form action="/jobs" role="search" aria-label="All jobs" {
                    input id="search" type="search" name="q" placeholder="Find a job" aria-label="Find a job" aria-keyshortcuts="/";
                }
            }
            span id="status" role="status" data-follows[look.is_live && !content.is_settled] {
                @if look.is_live { "As of " (visit.clock(visit.now)) } @else { "Saved run" }
            }
            (theme_button())
        }
    };
    let footer = html! {
        span { (if look.is_live { "As of " } else { "The run ends on " }) (visit.dated(visit.now)) }
        span { "Times are in " (visit.zone.iana_name().unwrap_or("the server's zone")) }
        @if !look.is_anonymous {
            @let name = look.caller.name.clone().or_else(|| visit.chronicle.user_name(look.caller.uid));
            span { "Signed in as " @match name { Some(name) => (parts::text(&name)), None => { "user " (look.caller.uid.0) } } }
            a href="/sign-out" { "Sign out" }
        }
    };
    // A cluster that nobody has named has the product's name.
    let name = (!cluster.eq_ignore_ascii_case("duly")).then(|| words::short(cluster, 60));
    let title = Vec::from_iter([Some(content.title), name.clone()].into_iter().flatten());
    let name = html! { @if let Some(name) = name { span.soft { (name) } } };
    document(&title.join(" · "), name, bar, content.body, footer)
}

/// For a page that knows nothing of the cluster.
pub(super) fn bare(title: &str, body: Markup) -> String {
    document(title, html! {}, html! { div.tools { (theme_button()) } }, body, html! {})
}

fn theme_button() -> Markup {
    html! { button id="theme" type="button" title="Light or dark" aria-label="Switch between light and dark" hidden {} }
}

fn document(title: &str, cluster: Markup, bar: Markup, body: Markup, footer: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Duly" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/duly.css";
                script src="/assets/duly.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.bar { div {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="26" height="26"; "Duly" (cluster) }
                    (bar)
                } }
                main id="main" tabindex="-1" { (body) }
                footer id="footer" { (footer) }
            }
        }
    };
    page.into_string()
}
