//! The controller's regular audit. It is kept as a paper, so that reading it costs little.

use duly_core::{Caller, Span};
use duly_store::Paper;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fairness, SHORTEST_BY_DEFAULT, ShiftOf, beginning, too_many};
use crate::inquiry::document;
use crate::{Chronicle, InquiryError};

const PAPER: &str = "fairness/last";
const WINDOW: Span = Span::days(28);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    /// The last four weeks, beside the four before them.
    pub audit: Fairness,
    /// These two are since the audit before.
    pub newly_flagged: Vec<String>,
    pub cleared: Vec<String>,
    /// The groups whose mean wait has clearly grown, while that of all jobs has not.
    pub falling_behind: Vec<String>,
}

impl Drift {
    /// As the controller last filed it. A saved run has none.
    pub fn last(chronicle: &dyn Chronicle, caller: &Caller) -> Result<Option<Self>, InquiryError> {
        let sight = &chronicle.state().sight(caller);
        Ok(Self::filed(chronicle)?.map(|mut drift| {
            let by = drift.audit.by;
            drift.audit.conceal(sight);
            for names in [&mut drift.newly_flagged, &mut drift.cleared, &mut drift.falling_behind] {
                names.retain(|name| by.shows(sight, name));
            }
            drift
        }))
    }

    /// One of another release's counts as none, and is soon replaced.
    fn filed(chronicle: &dyn Chronicle) -> Result<Option<Self>, InquiryError> {
        Ok(chronicle.paper(PAPER)?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Makes the next one. On a cluster with very many jobs the periods are shorter.
    pub fn take(chronicle: &dyn Chronicle) -> Result<Self, InquiryError> {
        let (first, until) = (beginning(chronicle)?, chronicle.state().now() + Span(1));
        let mut window = WINDOW;
        let audit = loop {
            let since = first.max(until - window);
            let before = (first < since).then(|| (first.max(since - window), since));
            match Fairness::over(chronicle, None, (since, until), before)? {
                Some(audit) => break audit,
                None if window < SHORTEST_BY_DEFAULT => return Err(too_many()),
                None => window = Span(window.min(until - first).0 / 4),
            }
        };
        let known = Self::filed(chronicle)?.map(|it| it.audit.period.flagged).unwrap_or_default();
        Ok(Self::since(&known, audit))
    }

    fn since(known: &[String], audit: Fairness) -> Self {
        let lacking = |these: &[String], those: &[String]| {
            these.iter().filter(|it| !those.contains(it)).cloned().collect::<Vec<_>>()
        };
        let grown = |of: ShiftOf| {
            let clear = audit.shifts.iter().filter(|it| it.of == of && it.is_clear);
            let longer = clear.filter(|it| it.mean_wait_s > it.mean_wait_before_s);
            longer.map(|it| it.name.clone()).collect::<Vec<_>>()
        };
        let is_general = !grown(ShiftOf::All).is_empty();
        Self {
            newly_flagged: lacking(&audit.period.flagged, known),
            cleared: lacking(known, &audit.period.flagged),
            falling_behind: if is_general { Vec::new() } else { grown(ShiftOf::Group) },
            audit,
        }
    }

    pub fn paper(&self) -> Result<Paper, InquiryError> {
        Ok(Paper { name: PAPER.to_owned(), content: Some(document(self)?) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fairness::{FairnessPeriod, Grouping, WaitShift};

    #[test]
    fn drift_is_what_changed_for_some_and_not_for_all() {
        let shift = |of, name: &str, mean_wait_s, is_clear| WaitShift {
            of,
            name: name.to_owned(),
            mean_wait_before_s: 100.0,
            mean_wait_s,
            is_clear,
        };
        let drift = |is_general| {
            let audit = Fairness {
                as_of: Default::default(),
                by: Grouping::Account,
                is_partial: false,
                period: FairnessPeriod {
                    flagged: vec!["a".into(), "b".into()],
                    ..Default::default()
                },
                before: None,
                shifts: vec![
                    shift(ShiftOf::All, "all jobs", 150.0, is_general),
                    shift(ShiftOf::Group, "a", 900.0, true),
                    shift(ShiftOf::Group, "b", 900.0, false),
                    shift(ShiftOf::Group, "c", 10.0, true),
                ],
                notes: Vec::new(),
            };
            let Drift { newly_flagged, cleared, falling_behind, .. } =
                Drift::since(&["b".into(), "c".into()], audit);
            [newly_flagged, cleared, falling_behind].map(|names| names.concat())
        };
        assert_eq!([false, true].map(drift), [["a", "c", "a"], ["a", "c", ""]]);
    }
}
