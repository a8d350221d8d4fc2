//! Fair-share: each account's and user's use, against their shares.

use duly_core::{ShareRow, Shares};
use duly_lab::InquiryError;
use maud::{Markup, html};

use super::frame::{Content, Section};
use super::parts::{self, Tone, empty, heading, meter, or_missing};
use super::visit::Visit;
use super::{fairness, words};

const HEADS: [&str; 6] =
    ["Account or user", "?#Shares", "#Due", "Used", "?#Billed hours", "#Factor"];
const MOST_INDENTS: u32 = 8;

pub(super) fn tabs(visit: &Visit) -> Markup {
    let current = |path| (visit.address.path == path).then_some("page");
    html! { nav.tabs aria-label="Fair-share" {
        a href="/shares" aria-current=[current("/shares")] { "Shares" }
        a href=(fairness::PATH) aria-current=[current(fairness::PATH)] { "Fairness audit" }
    } }
}

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let (address, view) =
        (&visit.address, visit.sight.accounts(visit.state.accounts_view(visit.now)));
    let text = address.get("q").unwrap_or_default();
    let is_named = |it: &&ShareRow| {
        words::mentions(&it.account, text)
            || it.user.as_ref().is_some_and(|it| words::mentions(it, text))
    };
    let wanted: Vec<_> = view.shares.iter().filter(|it| it.depth > 0).filter(is_named).collect();
    let (shown, pager) =
        parts::paged(address, address.number("page")?.unwrap_or(1), &wanted, wanted.len());
    let decay = match visit.state.cluster().settings.accounting.half_life {
        Some(half_life) => format!("Past use counts half after {}.", words::length(half_life)),
        None => "Past use never decays.".to_owned(),
    };
    let body = html! {
        (heading("Fair-share", "Who has had how much of the cluster, against what they are due.", ""))
        (tabs(visit))
        section.panel id="shares" aria-label="Shares" {
            @if wanted.is_empty() && text.is_empty() {
                (empty("There are no accounts to show", html! {
                    "Give out shares with " code { "sacctmgr add account NAME fairshare=N" } ". The "
                    a href=(fairness::PATH) { "fairness audit" } " works without them."
                }))
            } @else {
                div.controls.spread {
                    p.soft { "Each is set against its siblings, and the stroke marks what is due. A higher factor is favoured. " (decay) }
                    (parts::search(address, "Account or user"))
                }
                @if shown.is_empty() { (empty("Nobody matches", html! { a href="/shares" { "Show all" } })) }
                @else { (parts::table("Shares", &HEADS, html! { @for it in shown { (row(it)) } })) (pager) }
            }
        }
    };
    Ok(Content::new(Section::Shares, "Fair-share", body))
}

fn row(it: &ShareRow) -> Markup {
    let tone = if it.effective_usage > it.normal_shares { Tone::Amber } else { Tone::Blue };
    html! { tr {
        td {
            @for _ in 1..it.depth.min(MOST_INDENTS) { span.indent {} }
            @match &it.user { Some(user) => (parts::name(user)), None => strong { (parts::name(&it.account)) } }
        }
        td.optional.number { @match it.shares { Shares::Count(count) => (count), Shares::Parent => "parent's" } }
        td.number { (words::percent(it.normal_shares)) }
        td.wide { (meter(it.effective_usage, Some(it.normal_shares), tone)) (words::percent(it.effective_usage)) }
        td.optional.number { (words::decimal(it.usage / 3600.0)) }
        td.number { @if it.user.is_some() { (or_missing(it.fair_share.map(|it| format!("{it:.2}")))) } }
    } }
}
