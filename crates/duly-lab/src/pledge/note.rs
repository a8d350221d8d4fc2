//! A promise, as cards and the ledger show it.

use duly_core::{Basis, Caller, Private, PromiseKind, Sight, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pledge, Standing, Term};
use crate::{Stamp, rough_length};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PromiseNote {
    pub promised: Stamp,
    pub promise: Standing,
    pub kind: String,
    pub basis: String,
    pub made: Stamp,
    pub made_by: u32,
    /// Only for operators and the job's owner.
    pub contract: Option<String>,
    pub started: Option<Stamp>,
    /// Of a missed promise, once there is a start. It is between the two times as they are shown.
    pub late_s: Option<i64>,
    pub remark: Option<String>,
    pub forced_by: Option<u32>,
    pub forced: Option<String>,
    pub causes: Vec<String>,
    pub joint_causes: Vec<String>,
}

/// What the ledger reads of an audit.
#[derive(Default, Deserialize)]
struct Verdict {
    causes: Option<Vec<String>>,
    joint_causes: Option<Vec<String>>,
}

impl Pledge {
    pub fn shows_contracts_to(&self, caller: &Caller) -> bool {
        caller.is_operator() || self.owner.as_ref().is_some_and(|owner| caller.is(owner.uid))
    }

    pub fn is_seen(&self, sight: &Sight) -> bool {
        match &self.owner {
            Some(owner) => {
                let account = self.accounts.first().map(|it| &**it);
                sight.caller.is(owner.uid) || sight.sees_jobs_of(&owner.name, account)
            }
            None => sight.sees_reservation_for(&self.users, &self.accounts),
        }
    }

    pub fn notes(&self, sight: &Sight) -> Vec<PromiseNote> {
        self.terms.iter().map(|term| self.note(term, sight)).collect()
    }

    pub fn note(&self, term: &Term, sight: &Sight) -> PromiseNote {
        // The act that was forced, and what endangers a reservation, may be others' business.
        let is_discreet = sight.hides_any(&[Private::Jobs, Private::Reservations, Private::Nodes]);
        let names_others = self.owner.is_none() && term.standing == Standing::AtRisk;
        let forced = |words: String| match is_discreet {
            true => "an operator forced an act past it".to_owned(),
            false => words,
        };
        let (promise, is_missed) = (&term.promise, term.standing == Standing::Missed);
        let finding = term.finding.as_ref().filter(|_| is_missed);
        let verdict: Verdict =
            finding.and_then(|it| serde_json::from_str(&it.report).ok()).unwrap_or_default();
        let kind = match promise.kind {
            PromiseKind::Guaranteed => "guaranteed",
            PromiseKind::External => "external",
        };
        let basis = match promise.basis {
            Basis::Asked => "asked",
            Basis::Deadline => "deadline",
            Basis::Standing => "standing",
            Basis::Policy => "policy",
        };
        PromiseNote {
            promised: Stamp(promise.by),
            promise: term.standing,
            kind: kind.into(),
            basis: basis.into(),
            made: Stamp(promise.made),
            made_by: promise.made_by.0,
            contract: promise
                .contract
                .as_deref()
                .filter(|_| self.shows_contracts_to(sight.caller))
                .map(Into::into),
            started: term.started.map(Stamp),
            late_s: term
                .started
                .filter(|_| is_missed)
                .map(|at| at.as_seconds() - promise.by.as_seconds()),
            remark: term.remark.clone().filter(|_| !(is_discreet && names_others)),
            forced_by: term.forced_by.map(|uid| uid.0),
            forced: term.forced.clone().map(forced),
            causes: verdict.causes.unwrap_or_default(),
            joint_causes: verdict.joint_causes.unwrap_or_default(),
        }
    }
}

impl PromiseNote {
    /// Each cause that alone explains its miss or, as one, those that do together.
    pub fn cause_names(&self) -> Vec<String> {
        match self.causes.is_empty() && !self.joint_causes.is_empty() {
            true => vec![self.joint_causes.join("+")],
            false => self.causes.clone(),
        }
    }

    /// `missed by 1 h`
    pub fn fate(&self) -> String {
        let late = self.late_s.map(|late| match late {
            0 => " by under a second".to_owned(),
            _ => format!(" by {}", rough_length(Span::seconds(late))),
        });
        format!("{}{}", self.promise.word(), late.unwrap_or_default())
    }

    /// All else that bears on its fate.
    pub fn remarks(&self) -> Vec<String> {
        let causes = Some(self.cause_names().join(", ")).filter(|it| !it.is_empty());
        [causes.map(|it| format!("cause: {it}")), self.remark.clone(), self.forced.clone()]
            .into_iter()
            .flatten()
            .collect()
    }
}
