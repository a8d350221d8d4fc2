//! Costs, budgets and prices.

use duly_lab::Inquiry;
use duly_lab::cost::{
    Bill, Budgets, CostQuery, CostReport, Grouping, MOST_ROWS, PriceList, ReportQuery,
};

use super::Call;
use super::answer::{Json, Page};
use super::params::{Kind, LIMIT, POSITION, Param, cut_to};
use crate::Pace;
use crate::problem::Problem;

const SINCE: Param = Param::query(
    "since",
    Kind::Time,
    "Only attempts that ended at this time or later. The default is the start of the month.",
);
const UNTIL: Param = Param::query("until", Kind::Time, "Only those that ended before this time.");
const BY: Param = Param::query(
    "by",
    Kind::Choice(|| Grouping::ALL.map(Grouping::word).into()),
    "What a row is. The default is an account.",
);
const ACCOUNT: Param =
    Param::query("account", Kind::Text, "Only this account, and those beneath it.");
const USER: Param = Param::query("user", Kind::Text, "Only this user.");
pub(super) const SCOPE: &[Param] = &[SINCE, UNTIL, BY, ACCOUNT, USER, LIMIT, POSITION];

/// The total counts every page.
pub(super) async fn report(call: Call) -> Result<Json<Page<CostReport>>, Problem> {
    let (values, by) = (&call.values, call.values.text(&BY).unwrap_or_default());
    let query = ReportQuery {
        since: values.time(&SINCE),
        until: values.time(&UNTIL),
        by: Grouping::ALL.into_iter().find(|it| it.word() == by).unwrap_or_default(),
        accounts: Vec::from_iter(values.text(&ACCOUNT)),
        users: Vec::from_iter(values.text(&USER)),
        most_rows: MOST_ROWS,
    };
    let page = values.page();
    call.read(Pace::Slow, move |chronicle, caller| {
        let mut report = CostReport::of(chronicle, caller, &query)?;
        let next = cut_to(page, &mut report.rows);
        Ok(Json::of(&Page { report, next }))
    })
    .await
}

pub(super) async fn bill(call: Call) -> Result<Json<Bill>, Problem> {
    call.inquire(Inquiry::Cost(CostQuery::Job(call.job()))).await
}

pub(super) async fn budgets(call: Call) -> Result<Json<Budgets>, Problem> {
    call.inquire(Inquiry::Cost(CostQuery::Budgets)).await
}

pub(super) async fn prices(call: Call) -> Result<Json<PriceList>, Problem> {
    call.inquire(Inquiry::Cost(CostQuery::Prices)).await
}
