//! Advice, what is free, fairness and findings.

use duly_lab::fairness::Grouping;
use duly_lab::{Advice, Avail, Drift, Fairness, FairnessQuery, Findings, FindingsQuery, Inquiry};

use super::Call;
use super::answer::{Json, Page};
use super::params::{JOB, Kind, LIMIT, POSITION, Param, cut_to};
use crate::Pace;
use crate::problem::Problem;

const SINCE: Param = Param::query("since", Kind::Time, "The start of the period.");
const UNTIL: Param = Param::query("until", Kind::Time, "Its end.");
const BY: Param = Param::query(
    "by",
    Kind::Choice(|| vec!["account", "group", "user"]),
    "What a group is. The default is the first of these that tells the jobs apart.",
);
const SPLIT: Param =
    Param::query("split", Kind::Time, "Sets what came before this time beside what came after.");
const VERSION: Param = Param::query(
    "policy_version",
    Kind::Number(1, u32::MAX as u64),
    "Sets the time of this version beside that of the one before it.",
);
const AGAINST_SINCE: Param =
    Param::query("against_since", Kind::Time, "The start of a period to set beside it.");
const AGAINST_UNTIL: Param =
    Param::query("against_until", Kind::Time, "That period's end. The default is `since`.");
pub(super) const PERIODS: &[Param] =
    &[SINCE, UNTIL, BY, SPLIT, VERSION, AGAINST_SINCE, AGAINST_UNTIL];

const OF_JOB: Param = Param::query("job", JOB.kind, "Only those that name this job or array.");
const ON_NODE: Param = Param::query("node", Kind::Text, "Only those on this node.");
const OPEN: Param = Param::query("open", Kind::Flag, "Leave out those that have ended.");
pub(super) const FINDINGS: &[Param] = &[OF_JOB, ON_NODE, OPEN, LIMIT, POSITION];

pub(super) async fn advice(call: Call) -> Result<Json<Advice>, Problem> {
    call.inquire(Inquiry::Advice(call.job())).await
}

pub(super) async fn availability(call: Call) -> Result<Json<Avail>, Problem> {
    call.inquire(Inquiry::Avail).await
}

pub(super) async fn fairness(call: Call) -> Result<Json<Fairness>, Problem> {
    let values = &call.values;
    let query = FairnessQuery {
        since: values.time(&SINCE),
        until: values.time(&UNTIL),
        by: values.text(&BY).map(|word| match &*word {
            "account" => Grouping::Account,
            "group" => Grouping::Group,
            _ => Grouping::User,
        }),
        split: values.time(&SPLIT),
        policy_version: values.number(&VERSION).map(|it| it as u32),
        against_since: values.time(&AGAINST_SINCE),
        against_until: values.time(&AGAINST_UNTIL),
    };
    call.inquire(Inquiry::Fairness(query)).await
}

pub(super) async fn drift(call: Call) -> Result<Json<Drift>, Problem> {
    call.inquire(Inquiry::Drift).await
}

pub(super) async fn findings(call: Call) -> Result<Json<Page<Findings>>, Problem> {
    let (job, node) = (call.values.text(&OF_JOB), call.values.text(&ON_NODE));
    let query = FindingsQuery { job, node, is_open_only: call.values.flag(&OPEN) };
    let reading = call
        .read(Pace::Slow, move |chronicle, caller| Ok(Findings::of(chronicle, caller, &query)?));
    let mut report = reading.await?;
    let next = cut_to(call.values.page(), &mut report.findings);
    Ok(Json::of(&Page { report, next }))
}
