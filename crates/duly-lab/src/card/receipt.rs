//! What a submitter is told of a new job's promise.

use jiff::tz::TimeZone;

use super::Card;
use crate::Standing;

impl Card {
    pub fn promise_receipt(&self, zone: &TimeZone) -> Option<String> {
        let id = self.id;
        let Some(note) = self.promises.last() else {
            let deadline = self
                .deadline
                .filter(|_| self.started.is_none() && self.ended.is_none())?
                .local(zone);
            return Some(format!(
                "job {id} has no promise, and is withdrawn if it cannot end by {deadline}"
            ));
        };
        let verb = if note.kind == "guaranteed" { "guaranteed" } else { "promised" };
        let basis = match &*note.basis {
            "deadline" => ", to meet its deadline",
            "standing" => ", as its QOS, its account or a rule says",
            "policy" => ", as every job here is",
            _ => "",
        };
        let risk = if note.promise == Standing::AtRisk { "; that is at risk" } else { "" };
        Some(format!("job {id} is {verb} a start by {}{basis}{risk}", note.promised.local(zone)))
    }
}
