//! Holding a job against the rules of the site's policy.

use std::sync::Arc;

use super::Site;
use crate::policy::{Judgement, Profile};
use crate::shape::ShapeKey;
use crate::{JobSpec, Request, Time};

impl Site {
    /// The request must have its defaults.
    pub fn judge(
        &self,
        now: Time,
        spec: &JobSpec,
        request: &Arc<Request>,
        array_size: u64,
    ) -> Judgement {
        if self.policy.book.rules.is_empty() && spec.treatment.is_none() {
            return Judgement::default();
        }
        self.policy.book.judge(now, &self.profile(spec, request, array_size), spec.touches())
    }

    /// Its size is what it would really take, so `--exclusive` and `--mem=0` slip past no rule.
    pub fn profile(&self, spec: &JobSpec, request: &Arc<Request>, array_size: u64) -> Profile {
        let size = self.shape(ShapeKey::new(Arc::clone(request), None, false)).size;
        Profile::of(spec, request, size, array_size, &self.registry)
    }

    /// When the hours of some rule next begin or end.
    pub fn next_rule_change(&self, after: Time) -> Option<Time> {
        self.policy.book.next_change(after)
    }
}
