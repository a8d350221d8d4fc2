//! The audit: what caused a missed promise or a long wait, shown by replay.

mod blockers;
mod case;
mod evidence;
mod factor;
mod fewest;
mod fidelity;
mod forced;
mod privacy;
mod remedies;
mod report;
mod text;
mod trials;
mod unasked;
mod verdict;
mod words;

pub(crate) use blockers::service_state;
use case::Case;
pub(crate) use case::named_job;
use duly_core::{Finding, Uid};
use duly_store::StoreError;
use evidence::Evidence;
pub use factor::Cause;
pub use fidelity::Fidelity;
pub use report::*;
use serde::{Deserialize, Serialize};
pub use text::PublicAudit;
use trials::Trials;
pub use unasked::{audit_if_missed, audits_left_over, subjects_to_audit};

use crate::chronicle::Roster;
use crate::fork::{Halt, Reel, Starts};
use crate::{Chronicle, InquiryError, Stamp, Work};

/// The version of Duly whose planner makes the replays.
const PLANNER: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Audited {
    /// An id, or an array task as `JOB_INDEX`.
    Job(String),
    Reservation(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditRequest {
    pub subject: Audited,
    /// In the place of the promised time.
    pub by: Option<Stamp>,
    /// The report names nobody outside this account.
    pub account: Option<String>,
}

pub fn audit(
    chronicle: &dyn Chronicle,
    request: &AuditRequest,
    work: &Work,
) -> Result<Audit, InquiryError> {
    let case = Case::find(chronicle, &request.subject, request.by.map(|by| by.0))?;
    let audience = request.account.as_deref().map(|account| {
        privacy::Audience::new(chronicle.state().registry(), account).entitled_to(&case)
    });
    let audience = audience.transpose()?;
    let stored = case.finding.as_ref().and_then(read_finding);
    let mut report = match (investigate(chronicle, &case, work), stored) {
        (Ok(fresh), Some(stored)) if !fresh.replay_exact && stored.planner != PLANNER => stored,
        (Err(InquiryError::Store(StoreError::Abandoned)), _) => Err(StoreError::Abandoned)?,
        (Err(_), Some(stored)) => stored,
        (fresh, _) => fresh?,
    };
    audience.inspect(|audience| audience.redact(&mut report));
    Ok(report)
}

fn read_finding(finding: &Finding) -> Option<Audit> {
    let report: Audit = serde_json::from_str(&finding.report).ok()?;
    Some(Audit { stored: true, planner: finding.planner.to_string(), ..report })
}

fn investigate(chronicle: &dyn Chronicle, case: &Case, work: &Work) -> Result<Audit, InquiryError> {
    let gone =
        || InquiryError::NotFound("the journal no longer reaches back to its submission".into());
    let first_entry = match (case.first_entry, chronicle.horizon()?) {
        (None, Some(horizon)) => return Err(StoreError::Pruned(horizon).into()),
        (first_entry, _) => first_entry.ok_or_else(gone)?,
    };
    let mut report = Audit::opening(case, PLANNER);
    report.replay.of_slurm = chronicle.is_foreign().then(Fidelity::default);
    let mut stage = String::new();
    match examine(chronicle, case, first_entry, work, &mut report, &mut stage) {
        Ok(()) => {}
        Err(Halt::Store(error)) => return Err(error.into()),
        Err(halt) => {
            report.unfinished = Some(format!("The audit stopped while {stage}: {halt}."));
            if report.is_to_explain() && report.causes.is_empty() && report.joint_causes.is_empty()
            {
                report.causes = vec![Cause::Unexplained];
            }
        }
    }
    if let Some(fidelity) = &mut report.replay.of_slurm {
        fidelity.notes = crate::slurm::notes_of(chronicle)?;
    }
    report.work = work.spent();
    Ok(report)
}

/// Fills in the report as it goes, the most telling parts first, so that a halt loses the least.
fn examine(
    chronicle: &dyn Chronicle,
    case: &Case,
    first_entry: u64,
    work: &Work,
    report: &mut Audit,
    stage: &mut String,
) -> Result<(), Halt> {
    "reading the journal".clone_into(stage);
    let (now, mut watched) = (chronicle.state().now(), Starts::default());
    watched.watch(&case.subject, case.index);
    let mut reel = Reel::open(chronicle, (first_entry, case.submitted), watched, work)?;
    let mut evidence = Evidence::new(case);
    let read = evidence.gather(&mut reel, now);
    let roster = Roster::new(chronicle);
    report.note_record(case, &evidence, now, read.is_ok());
    report.withdrawal = Withdrawal::of(case, &evidence, &roster);
    if read.is_err() {
        *stage = format!("reading the journal, at {}", Stamp::from(reel.state.now()));
    }
    read?;
    let tape = reel.finish(now)?;
    report.blockers = blockers::list(case, &evidence, &tape);
    let undone = forced::before(chronicle, first_entry, &tape, work)?;
    let mut trials = Trials::new(case, &evidence, &tape, undone, now, work);
    let tried = trials.run(report, stage);
    report.assumptions = trials.assumptions();
    for remedy in &mut report.remedies {
        if let Remedy::RenegotiateBeforeForcing { by_uid, by, .. } = remedy {
            *by = by_uid.map(|uid| roster.name(Uid(uid), case.owner()));
        }
    }
    tried
}
