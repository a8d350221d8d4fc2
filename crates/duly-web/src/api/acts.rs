//! Cancelling a job, and promising it a start.

use duly_core::{Action, Ask, Change, Control, JobFilter, JobId, Name, ProblemKind};
use duly_lab::ledger::{self, Claim};
use duly_lab::{Stamp, Standing};
use duly_slurm::report::Named;
use duly_slurm::syntax::parse_start_by;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{Created, Json};
use super::{Call, jobs, read_body};
use crate::Pace;
use crate::problem::{Code, Problem};

/// A running job has ended once its processes have.
#[derive(Serialize, JsonSchema)]
pub(super) struct Cancelled {
    job: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"start_by": "earliest"}))]
pub(super) struct Wish {
    /// RFC 3339, a time as `sbatch --begin` takes it, or `earliest`.
    start_by: String,
    /// It was made elsewhere, and is recorded whether or not it can be kept. For operators.
    #[serde(default)]
    external: bool,
    /// A reference to keep with it, which only operators and the job's owner see.
    contract: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Promised {
    job: String,
    promised: Stamp,
    promise: Standing,
    /// The other jobs whose promises it put at risk.
    at_risk: Vec<u64>,
}

pub(super) async fn cancel(call: Call) -> Result<Json<Cancelled>, Problem> {
    let job = call.job();
    // To the controller a task and a component are the same, so it is looked up as it was written.
    jobs::find(&call).await?;
    let named = Named::parse(&job).map_err(|cause| Code::Refused.because(cause))?;
    let filter = JobFilter { jobs: vec![named.job], ..JobFilter::default() };
    let control = Control { action: Action::Cancel, filter, is_forced: false };
    let problems = call.backend.control(call.peer(), control).await?;
    let (code, flaw) = match problems.first().map(|it| it.kind) {
        None => return Ok(Json::of(&Cancelled { job })),
        Some(ProblemKind::NotPermitted) => (Code::Denied, "is not yours"),
        Some(ProblemKind::BreaksPromise) => (Code::Refused, "cannot go without breaking a promise"),
        // It was found, so it is unknown only to the queue.
        Some(_) => (Code::Refused, "has already finished"),
    };
    Err(code.because(format!("job {job} {flaw}")))
}

pub(super) async fn promise(call: Call) -> Result<Created<Promised>, Problem> {
    let Wish { start_by, external, contract } = read_body(&call.body)?;
    let claim = Claim { job: call.job(), by: None, contract: None };
    jobs::find(&call).await?;
    let work = call.read(Pace::Slow, move |chronicle, caller| {
        let by = parse_start_by(&start_by, chronicle.state().now(), &TimeZone::UTC, external);
        let by = by.map_err(|cause| Code::Refused.because(cause))?;
        let found =
            ledger::look_up(chronicle, caller, &[claim])?.pop().unwrap_or(Err(String::new()));
        Ok((JobId(found.map_err(|cause| Code::Refused.because(cause))?.job), by))
    });
    let (job, by) = work.await?;
    if external && by.is_none() {
        return Err(Code::Refused.because("a promise that was made elsewhere has a time"));
    }
    let ask = Ask { by, is_external: external, contract: contract.map(Name::from) };
    let receipt = call.backend.change(call.peer(), Change::Promise(vec![(job, ask)])).await??;
    let promised = receipt.promised.first().map(|(_, time)| *time).or(by);
    let promised = promised.ok_or_else(|| Code::Refused.because("no time could be promised"))?;
    // The promise is made, so a failure to read it back is none of the request's.
    let card = call.read(Pace::Slow, move |chronicle, caller| {
        Ok(duly_lab::Card::of(chronicle, caller, &job.to_string())?.last_promise())
    });
    let (own, others): (Vec<_>, Vec<_>) =
        receipt.at_risk.iter().map(|it| it.0.0).partition(|it| *it == job.0);
    let promise = match card.await.ok().flatten() {
        Some(Standing::Open) | None if !own.is_empty() => Standing::AtRisk,
        standing => standing.unwrap_or(Standing::Open),
    };
    let (job, promised) = (job.to_string(), Stamp(promised));
    Ok(Created(Json::of(&Promised { job, promised, promise, at_risk: others })))
}
