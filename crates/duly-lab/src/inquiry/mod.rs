//! Questions about a cluster's record. They are answered beside the record, with documents that
//! are also the commands' public JSON, and put into words by whoever asked.

mod gate;
mod gpu_footprint;
mod stamp;

use duly_core::Caller;
use duly_slurm::report::{TrailQuery, UsageQuery, acts};
use duly_store::StoreError;
use serde::{Deserialize, Serialize};
pub use stamp::{Stamp, local_time};

use crate::advice::{Advice, Avail, Draft};
use crate::card::{Card, ReservationCard};
use crate::fairness::{Drift, Fairness, FairnessQuery};
use crate::ledger::{self, Claim, Ledger, Scope};
use crate::top::{Top, TopQuery};
use crate::trial::Experiment;
use crate::{AuditRequest, Chronicle, PolicyQuery, Review, Work, audit, trail, usage, why};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Inquiry {
    /// `JOB`, or the array task `JOB_INDEX`.
    Card(String),
    ReservationCard(String),
    Ledger(Scope),
    Claims(Vec<Claim>),
    Audit(AuditRequest),
    Why(String),
    Manifest(String),
    Findings(crate::FindingsQuery),
    Top(TopQuery),
    Advice(String),
    AdviceOnDraft(Box<Draft>),
    Avail,
    Fairness(FairnessQuery),
    /// The controller's last audit of fairness.
    Drift,
    Review(Scope),
    Experiment(Box<Experiment>),
    Usage(UsageQuery),
    GpuFootprint {
        job: u64,
        attempt: u32,
    },
    Trail(TrailQuery),
    Policy(PolicyQuery),
    Cost(crate::cost::CostQuery),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InquiryError {
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Inquiry {
    pub fn answer(
        &self,
        chronicle: &dyn Chronicle,
        caller: &Caller,
    ) -> Result<Vec<u8>, InquiryError> {
        let sight = &chronicle.state().sight(caller);
        gate::check(self, chronicle, sight)?;
        match self {
            Self::Card(job) => document(Card::of(chronicle, caller, job)?),
            Self::ReservationCard(name) => document(ReservationCard::of(chronicle, caller, name)?),
            Self::Ledger(scope) => document(Ledger::of(chronicle, caller, scope)?),
            Self::Claims(claims) => document(ledger::look_up(chronicle, caller, claims)?),
            Self::Audit(request) => {
                let mut report = audit(chronicle, request, &Work::default())?;
                report.conceal(sight);
                document(report)
            }
            Self::Why(job) => document(why(chronicle, caller, job)?),
            Self::Manifest(job) => document(crate::Manifest::of(chronicle, caller, job)?),
            Self::Findings(query) => document(crate::Findings::of(chronicle, caller, query)?),
            Self::Top(query) => document(Top::of(chronicle, caller, query)?),
            Self::Advice(job) => document(Advice::of(chronicle, caller, job)?),
            Self::AdviceOnDraft(draft) => document(Advice::of_draft(chronicle, caller, draft)?),
            Self::Avail => document(Avail::of(chronicle, caller)?),
            Self::Fairness(query) => document(Fairness::of(chronicle, caller, query)?),
            Self::Drift => document(Drift::last(chronicle, caller)?.ok_or_else(|| {
                InquiryError::NotFound("no controller has audited this cluster yet".to_owned())
            })?),
            Self::Review(scope) => document(Review::of(chronicle, scope, &Work::default())?),
            Self::Experiment(experiment) => document(experiment.answer(chronicle)?),
            Self::Usage(query) => document(usage::report(chronicle, caller, query)?),
            Self::GpuFootprint { job, attempt } => {
                document(gpu_footprint::of(chronicle, *job, *attempt)?)
            }
            Self::Trail(query) => document(trail::read(chronicle, query)?),
            Self::Policy(query) => query.answer(chronicle, caller),
            Self::Cost(query) => query.answer(chronicle, caller),
        }
    }

    pub fn read(json: &[u8]) -> Result<Self, InquiryError> {
        serde_json::from_slice(json).map_err(|cause| {
            InquiryError::Invalid(format!(
                "this release of Duly does not know the question: {cause}"
            ))
        })
    }

    pub fn to_json(&self) -> Result<Vec<u8>, InquiryError> {
        document(self)
    }
}

pub(crate) fn document(value: impl Serialize) -> Result<Vec<u8>, InquiryError> {
    serde_json::to_vec(&value).map_err(|cause| InquiryError::Invalid(cause.to_string()))
}

/// As `--json` prints it.
pub fn public_json(document: &impl Serialize) -> String {
    inert_json(serde_json::to_string_pretty(document).unwrap_or_default()) + "\n"
}

/// The same document. JSON lets some characters stand that a terminal would act on.
pub fn inert_json(plain: String) -> String {
    let must_go = |it: char| it != '\n' && acts(it);
    if !plain.contains(must_go) {
        return plain;
    }
    let mut json = String::with_capacity(plain.len());
    for it in plain.chars() {
        match must_go(it) {
            true => json += &format!("\\u{:04x}", u32::from(it)),
            false => json.push(it),
        }
    }
    json
}
