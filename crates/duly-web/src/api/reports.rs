//! The documents that the commands print with `--json`.

use duly_lab::ledger::{Ledger, MOST_ROWS, Period, Scope};
use duly_lab::{
    Audit, AuditRequest, Audited, Card, Inquiry, PolicyLog, PolicyQuery, PolicyStatus, PublicAudit,
    Stamp, VersionText, Why,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::Call;
use super::answer::{Json, Page};
use super::params::{Kind, LIMIT, POSITION, Param, cut_to};
use crate::Pace;
use crate::problem::Problem;

pub(super) const BY: Param =
    Param::query("by", Kind::Time, "Hold the start against this time, and not its promise.");
pub(super) const AUDIENCE: Param =
    Param::query("for", Kind::Text, "Make a report for this account, which names no other.");
pub(super) const VERSION: Param =
    Param::path("version", Kind::Number(1, u32::MAX as u64), "As the log numbers it.");

const SINCE: Param =
    Param::query("since", Kind::Time, "Only those promised for this time or later.");
const UNTIL: Param = Param::query("until", Kind::Time, "Only those promised for before this time.");
const ACCOUNT: Param = Param::query("account", Kind::Text, "Only those of this account.");
const PERIOD: Param = Param::query(
    "period",
    Kind::Choice(|| vec!["day", "week", "month", "year"]),
    "What `by_period` totals. The default is a month.",
);
const TROUBLE: Param = Param::query("trouble", Kind::Flag, "List only those missed or at risk.");
const GAINS: Param = Param::query(
    "gains",
    Kind::Flag,
    "Also measure backfill and forecasts, which reads the journal.",
);
pub(super) const LEDGER_SCOPE: &[Param] =
    &[SINCE, UNTIL, ACCOUNT, PERIOD, TROUBLE, GAINS, LIMIT, POSITION];

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    uid: u32,
    user: Option<String>,
    /// As of now: `user`, `coordinator`, `operator`, `administrator` or `owner`.
    role: String,
    /// Where the token was made, unless on a controller's machine.
    host: Option<String>,
    read_only: bool,
    expires: Stamp,
}

pub(super) async fn me(call: Call) -> Result<Json<Me>, Problem> {
    let (read_only, expires) = (call.pass.is_read_only, Stamp(call.pass.holder.expires));
    call.read(Pace::Quick, move |chronicle, caller| {
        let user = caller.name.clone().or_else(|| chronicle.user_name(caller.uid));
        Ok(Json::of(&Me {
            uid: caller.uid.0,
            user: user.as_deref().map(Into::into),
            role: format!("{:?}", caller.role).to_lowercase(),
            host: caller.host.as_deref().map(Into::into),
            read_only,
            expires,
        }))
    })
    .await
}

pub(super) async fn card(call: Call) -> Result<Json<Card>, Problem> {
    call.inquire(Inquiry::Card(call.job())).await
}

pub(super) async fn why(call: Call) -> Result<Json<Why>, Problem> {
    call.inquire(Inquiry::Why(call.job())).await
}

pub(super) async fn audit(call: Call) -> Result<Json<PublicAudit<'static>>, Problem> {
    let (by, account) = (call.values.time(&BY), call.values.text(&AUDIENCE));
    let inquiry = Inquiry::Audit(AuditRequest { subject: Audited::Job(call.job()), by, account });
    Ok(Json::already_written(call.document::<Audit>(inquiry).await?.json().into()))
}

/// The totals count every page.
pub(super) async fn ledger(call: Call) -> Result<Json<Page<Ledger>>, Problem> {
    let values = &call.values;
    let scope = Scope {
        since: values.time(&SINCE),
        until: values.time(&UNTIL),
        accounts: Vec::from_iter(values.text(&ACCOUNT)),
        period: match values.text(&PERIOD).as_deref() {
            Some("day") => Period::Day,
            Some("week") => Period::Week,
            Some("year") => Period::Year,
            _ => Period::Month,
        },
        most_rows: MOST_ROWS,
        is_check: values.flag(&TROUBLE),
        has_gains: values.flag(&GAINS),
        ..Scope::default()
    };
    let page = values.page();
    call.read(Pace::Slow, move |chronicle, caller| {
        let mut report = Ledger::of(chronicle, caller, &scope)?;
        let next = cut_to(page, &mut report.promises);
        Ok(Json::of(&Page { report, next }))
    })
    .await
}

pub(super) async fn policy(call: Call) -> Result<Json<PolicyStatus>, Problem> {
    call.inquire(Inquiry::Policy(PolicyQuery::Status { judges: true })).await
}

pub(super) async fn policy_log(call: Call) -> Result<Json<Page<PolicyLog>>, Problem> {
    let page = call.values.page();
    let mut report: PolicyLog = call.document(Inquiry::Policy(PolicyQuery::Log(page.end))).await?;
    let next = (report.events_left_out > 0).then(|| page.end.to_string());
    cut_to(page, &mut report.events);
    Ok(Json::of(&Page { report, next }))
}

pub(super) async fn policy_version(call: Call) -> Result<Json<VersionText>, Problem> {
    let version = call.values.number(&VERSION).map(|it| it as u32);
    call.inquire(Inquiry::Policy(PolicyQuery::Version(version))).await
}
