//! Logging that a rule's expression failed, once for each rule and version of the policy.

use std::collections::BTreeSet;

use duly_core::{Bearing, Fact, JobId, Name, Touch};

use super::draft::Draft;

#[derive(Default)]
pub(super) struct RuleFailures {
    version: u32,
    logged: BTreeSet<Name>,
}

impl RuleFailures {
    pub fn log(&mut self, draft: &Draft) {
        if draft.state.policy().book.rules.is_empty() {
            return;
        }
        if self.version != draft.state.policy_version() {
            *self = Self { version: draft.state.policy_version(), logged: BTreeSet::new() };
        }
        for fact in draft.facts() {
            match fact {
                Fact::Submitted(it) => self.note(it.job, it.spec.touches()),
                Fact::Revived(it) => self.note(it.job, it.spec.touches()),
                Fact::Amended(it) => self.note(it.job, it.spec.touches()),
                Fact::Reviewed(reviewed) => {
                    reviewed.jobs.iter().for_each(|it| self.note(it.job, &it.treatment.touches))
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, job: JobId, touches: &[Touch]) {
        for Touch { rule, bearing, .. } in touches {
            if let Bearing::Failed(cause) = bearing
                && self.logged.insert(rule.clone())
            {
                tracing::warn!(
                    "rule {rule} of policy version {} failed on job {job}: {cause:?}; \
                     `duly policy status` counts such jobs",
                    self.version
                );
            }
        }
    }
}
