//! Cost: budgets, what a period's jobs have cost, and the price list.

use duly_core::{BudgetLevel, Span, Time};
use duly_lab::cost::{BudgetRow, Budgets, CostReport, CostRow, Grouping, PriceList, ReportQuery};
use duly_lab::{InquiryError, Stamp};
use maud::{Markup, html};

use super::frame::{Content, Section};
use super::parts::{self, Tone, badge, empty, heading, meter, notice, panel};
use super::visit::Visit;
use super::words;

pub(super) const PATH: &str = "/cost";
const MOST_ROWS: usize = 1000;
const MOST_BUDGETS: usize = 50;
const GROUPINGS: [(&str, &str, Grouping); 6] = [
    ("account", "Account", Grouping::Account),
    ("user", "User", Grouping::User),
    ("job", "Job", Grouping::Job),
    ("qos", "QOS", Grouping::Qos),
    ("partition", "Partition", Grouping::Partition),
    ("hardware", "Hardware", Grouping::Hardware),
];
/// Each with how far it reaches back, unless that is to the start of the month.
const PERIODS: [(&str, &str, Option<Span>); 4] = [
    ("1d", "Day", Some(Span::days(1))),
    ("7d", "Week", Some(Span::days(7))),
    ("month", "This month", None),
    ("all", "All", Some(Span::days(365_000))),
];

pub(super) fn page(visit: &Visit) -> Result<Content, InquiryError> {
    let (address, caller) = (&visit.address, visit.look.caller);
    let reach = address.choice("period", &PERIODS)?.flatten();
    let query = ReportQuery {
        since: reach.map(|it| Stamp((visit.now - it).max(Time(0)))),
        by: address.choice("by", &GROUPINGS)?.unwrap_or_default(),
        accounts: Vec::from_iter(address.get("account").map(String::from)),
        most_rows: MOST_ROWS,
        ..ReportQuery::default()
    };
    let report = CostReport::of(visit.chronicle, caller, &query)?;
    let (budgets, prices) = (Budgets::of(visit.state, caller), PriceList::of(visit.state));
    let about = html! {
        "What jobs have cost" @if !report.currency.is_empty() { ", in " (parts::text(&report.currency)) } "."
        @if report.is_partial { " Some usage is private here, so this has only what you may see." }
    };
    let body = html! {
        (heading("Cost", about, parts::choices(address, ("period", "Period"), &PERIODS, reach)))
        @if !budgets.budgets.is_empty() { (budget_panel(visit, &budgets)) }
        (report_panel(visit, &report)?)
        @if !prices.prices.is_empty() { (price_panel(visit, &prices)) }
    };
    Ok(Content::new(Section::Cost, "Cost", body))
}

fn is_at(budget: &BudgetRow, level: BudgetLevel) -> bool {
    budget.state == level.word()
}

/// For the overview.
pub(super) fn alert(visit: &Visit) -> Markup {
    let all = Budgets::of(visit.state, visit.look.caller).budgets;
    let levels = [(BudgetLevel::Spent, "spent"), (BudgetLevel::Warning, "nearly spent")];
    let counts =
        levels.map(|(level, word)| (all.iter().filter(|it| is_at(it, level)).count(), word));
    let counts = counts.into_iter().filter(|it| it.0 > 0).map(|it| format!("{} {}", it.0, it.1));
    let counts = Vec::from_iter(counts).join(", ");
    html! { @if !counts.is_empty() {
        div id="budgets" { (notice(Tone::Amber, html! {
            span { strong { "Budgets: " } (counts) "." }
            a href=(PATH) { "See which" }
        })) }
    } }
}

fn budget_panel(visit: &Visit, all: &Budgets) -> Markup {
    let mut fullest: Vec<_> = all.budgets.iter().collect();
    fullest.sort_by(|one, other| other.part_used().total_cmp(&one.part_used()));
    let rows = html! { @for it in fullest.iter().take(MOST_BUDGETS) {
        @let (tone, word) = match () {
            () if is_at(it, BudgetLevel::Spent) => (Tone::Red, "Spent"),
            () if is_at(it, BudgetLevel::Warning) => (Tone::Amber, "Nearly spent"),
            () => (Tone::Green, "Within"),
        };
        @let warning = words::part(it.warn_at.0.0, it.amount.0.0);
        tr {
            td { a href=(visit.address.with("account", &it.account).without("page")) { (parts::name(&it.account)) } }
            td.optional { (words::capital(&it.period)) @if it.refuses { span.soft { ", refuses jobs" } } }
            td.wide { (meter(it.part_used().min(1.0), warning, tone)) (format!("{:.0}%", (it.part_used() * 100.0).floor())) }
            td.optional { (badge(tone, word)) }
            td.optional.number { (it.amount.to_string()) }
            td.number { (it.left.to_string()) }
        }
    } };
    let heads = ["Account", "?Period", "Used", "?State", "?#Amount", "#Left"];
    let about = html! {
        "In their present periods. The stroke marks the warning level."
        @if fullest.len() > MOST_BUDGETS { " These are the fullest " (MOST_BUDGETS) "." }
    };
    panel("budgets", "Budgets", about, parts::table("Budgets", &heads, rows))
}

fn report_panel(visit: &Visit, report: &CostReport) -> Result<Markup, InquiryError> {
    let (address, all) = (&visit.address, report.rows.len() + report.rows_left_out as usize);
    let page = address.number("page")?.unwrap_or(1);
    let (shown, pager) = parts::paged(address, page, &report.rows, report.rows.len());
    let sums = |it: &CostRow| {
        html! {
            td.optional.number { (words::count(it.attempts)) }
            td.optional.number { (it.billed.to_string()) }
            td.optional.number { (it.running.to_string()) }
            td.number { (it.cost.to_string()) }
        }
    };
    let rows = html! {
        @for it in shown { tr {
            td { @match &it.job_name { Some(name) => (parts::named_job_link(&it.name, name)), None => (parts::name(&it.name)) } }
            td.wide { @if let Some(part) = words::part(it.cost.0.0, report.total.cost.0.0) { (meter(part, None, Tone::Blue)) (words::percent(part)) } }
            (sums(it))
        } }
        tr { td { strong { "Total" } } td { @if all > MOST_ROWS { span.soft { "of " (words::count(all as u64)) } } } (sums(&report.total)) }
    };
    let head = GROUPINGS.iter().find(|it| it.2 == report.by).map_or("", |it| it.1);
    let heads = [head, "Part", "?#Attempts", "?#Billed", "?#Running", "#Cost"];
    Ok(html! { section.panel id="report" aria-label="What jobs have cost" {
        div.controls.spread {
            (parts::choices(address, ("by", "Rows"), &GROUPINGS, report.by))
            (parts::filter_chip(address, "account", "Account"))
        }
        @if report.total.attempts > 0 { (parts::table("Cost", &heads, rows)) (pager) }
        @else if report.has_prices { (empty("Nothing was billed in this period", "An attempt counts in the period in which it ends.")) }
        @else { (empty("This cluster has no prices", html! { "Set them in its policy, with " code { "[[cost.price]]" } "." })) }
    } })
}

fn price_panel(visit: &Visit, list: &PriceList) -> Markup {
    let rows = html! { @for it in &list.prices {
        @let [resource, amount, terms] = it.cells();
        tr {
            td { (parts::name(&resource)) }
            td { (amount) }
            td.words { (parts::text(&terms)) @if it.during.is_some() && it.in_force { " " (badge(Tone::Green, "Now")) } }
        }
    } };
    let about = html! {
        "The last price that applies holds, times each factor that does."
        @if let Some(time) = list.next_change { " Hours are in " (list.time_zone) ". The next change is at " (visit.when(time.0)) "." }
    };
    panel(
        "prices",
        "Prices",
        about,
        parts::table("Prices", &["Resource", "Price", "Applies"], rows),
    )
}
