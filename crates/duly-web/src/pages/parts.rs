//! What pages are built from.

use duly_core::Status;
use duly_lab::Standing;
use duly_slurm::report::harmless;
use maud::{Markup, Render, html};

use super::address::Address;
use super::chart::Across;
use super::words;

pub(super) const ROWS_ON_A_PAGE: usize = 50;

/// A class that sets a colour and, on a badge, a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Blue,
    Teal,
    Violet,
    Amber,
    Red,
    Green,
    Grey,
}

impl Render for Tone {
    fn render_to(&self, out: &mut String) {
        out.push_str(match self {
            Self::Blue => "blue",
            Self::Teal => "teal",
            Self::Violet => "violet",
            Self::Amber => "amber",
            Self::Red => "red",
            Self::Green => "green",
            Self::Grey => "grey",
        });
    }
}

pub(super) fn heading(title: impl Render, about: impl Render, controls: impl Render) -> Markup {
    html! { div.heading { div { h1 { (title) } p { (about) } } div.controls { (controls) } } }
}

pub(super) fn panel(id: &str, title: impl Render, about: impl Render, body: Markup) -> Markup {
    html! { section.panel id=(id) { header { h2 { (title) } p { (about) } } (body) } }
}

pub(super) fn empty(what: &str, next: impl Render) -> Markup {
    html! { div.empty { strong { (what) } p { (next) } } }
}

pub(super) fn notice(tone: Tone, body: Markup) -> Markup {
    html! { div.notice.(tone) { (body) } }
}

/// A figure that is not known, which is not to say that it is zero.
pub(super) fn missing() -> Markup {
    html! { span.soft title="Not known" { span aria-hidden="true" { "–" } span.unseen { "not known" } } }
}

pub(super) fn or_missing(value: Option<impl Render>) -> Markup {
    value.map_or_else(missing, |it| it.render())
}

/// What a user has named. It is cut to fit its column.
pub(super) fn name(text: &str) -> Markup {
    let text = words::short(text, 200);
    html! { bdi.name title=(text) { (text) } }
}

pub(super) fn text(text: &str) -> Markup {
    html! { bdi { (harmless(text)) } }
}

pub(super) fn job_link(id: impl ToString) -> Markup {
    let id = id.to_string();
    html! { a href={ "/jobs/" (id) } { (id) } }
}

pub(super) fn named_job_link(id: impl ToString, job_name: &str) -> Markup {
    let id = id.to_string();
    html! { a href={ "/jobs/" (id) } { (id) " " (name(words::telling_name(job_name))) } }
}

pub(super) fn node_address(node: &str) -> Address {
    Address::new("/node").with("name", node)
}

#[derive(Default)]
pub(super) struct Tile<'a> {
    pub id: &'a str,
    pub title: &'a str,
    pub figure: Option<String>,
    pub meter: Option<(f64, Tone)>,
    pub about: String,
    pub link: Option<Address>,
}

impl Render for Tile<'_> {
    fn render(&self) -> Markup {
        let body = html! {
            h2 { (self.title) }
            strong { (or_missing(self.figure.as_ref())) }
            @if let Some((part, tone)) = self.meter { (meter(part, None, tone)) }
            p { (self.about) }
        };
        html! {
            @match &self.link {
                Some(link) => a.tile id=(self.id) href=(link) { (body) },
                None => div.tile id=(self.id) { (body) },
            }
        }
    }
}

/// The figure is always written beside it. A stroke marks the `goal`.
pub(super) fn meter(part: f64, goal: Option<f64>, tone: Tone) -> Markup {
    html! {
        svg.meter.(tone) aria-hidden="true" {
            rect width=(Across(part)) height="100%" rx="3" {}
            @if let Some(goal) = goal { line x1=(Across(goal)) x2=(Across(goal)) y1="-3" y2="9" {} }
        }
    }
}

pub(super) fn badge(tone: Tone, word: &str) -> Markup {
    html! { span.badge.(tone) { (word) } }
}

pub(super) fn status_badge(status: Status) -> Markup {
    let (tone, word) = match status {
        Status::Waiting => (Tone::Grey, "Waiting"),
        Status::Running => (Tone::Blue, "Running"),
        Status::Stopping => (Tone::Amber, "Stopping"),
        Status::Suspended => (Tone::Amber, "Suspended"),
        Status::Completed => (Tone::Green, "Completed"),
        Status::Failed => (Tone::Red, "Failed"),
        Status::TimedOut => (Tone::Red, "Timed out"),
        Status::OutOfMemory => (Tone::Red, "Out of memory"),
        Status::NodeFailed => (Tone::Red, "Node failed"),
        Status::Deadline => (Tone::Red, "Past deadline"),
        Status::Cancelled => (Tone::Amber, "Cancelled"),
        Status::Preempted => (Tone::Amber, "Preempted"),
        Status::Requeued => (Tone::Amber, "Requeued"),
    };
    badge(tone, word)
}

pub(super) fn promise_badge(standing: Standing, words: &str) -> Markup {
    let tone = match standing {
        Standing::Kept => Tone::Green,
        Standing::Missed => Tone::Red,
        Standing::AtRisk => Tone::Amber,
        Standing::Open => Tone::Violet,
        Standing::None | Standing::Void | Standing::Replaced => Tone::Grey,
    };
    badge(tone, &words::capital(words))
}

/// Links that set `key`. Each choice has its word in an address, its label and its value.
pub(super) fn choices<T: PartialEq>(
    address: &Address,
    (key, label): (&str, &str),
    all: &[(&str, &str, T)],
    chosen: T,
) -> Markup {
    let first_page = address.without("page").without("before");
    html! {
        nav.choices aria-label=(label) {
            @for (word, label, value) in all {
                a href=(first_page.with(key, word)) aria-current=[(*value == chosen).then_some("true")] { (label) }
            }
        }
    }
}

/// A head that begins with `#` is of numbers, and one with `?` is left out on a phone.
pub(super) fn table(label: &str, heads: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll role="region" aria-label=(label) tabindex="0" {
            table {
                thead { tr { @for head in heads {
                    th.number[head.contains('#')].optional[head.contains('?')] scope="col" {
                        (head.trim_start_matches(['#', '?']))
                    }
                } } }
                tbody { (rows) }
            }
        }
    }
}

/// The rows of one page, counted from 1, and the links to its neighbours.
pub(super) fn paged<'r, T>(
    address: &Address,
    page: usize,
    rows: &'r [T],
    all: usize,
) -> (&'r [T], Markup) {
    let page = page.clamp(1, rows.len().div_ceil(ROWS_ON_A_PAGE).max(1));
    let (first, end) = ((page - 1) * ROWS_ON_A_PAGE, rows.len().min(page * ROWS_ON_A_PAGE));
    let [first_shown, last_shown, total] = [first + 1, end, all].map(|it| words::count(it as u64));
    let pager = html! {
        @if all > ROWS_ON_A_PAGE {
            nav.pager aria-label="Pages" {
                p { (first_shown) " to " (last_shown) " of " (total) }
                @if page > 1 { a.button rel="prev" href=(address.with("page", page - 1)) { "Previous" } }
                @if end < all { a.button rel="next" href=(address.with("page", page + 1)) { "Next" } }
            }
        }
    };
    (&rows[first..end], pager)
}

pub(super) fn search(address: &Address, label: &str) -> Markup {
    html! {
        form action=(address.path) role="search" aria-label=(label) {
            (address.hidden_fields(&["q", "page", "before"]))
            input id="filter" type="search" name="q" value=[address.get("q")] placeholder=(label) aria-label=(label);
            button { "Search" }
        }
    }
}

/// A filter that is in force, as a link that lifts it.
pub(super) fn filter_chip(address: &Address, key: &str, label: &str) -> Markup {
    html! {
        @if let Some(value) = address.get(key) {
            a.button href=(address.without(key).without("page").without("before")) title="Lift this filter" {
                (label) " " (words::short(value, 30)) " ×"
            }
        }
    }
}
