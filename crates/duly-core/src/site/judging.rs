//! Holding a job against the rules of the site's policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::leeway::Leeway;
use super::{Grant, Site};
use crate::policy::{Judgement, Profile};
use crate::shape::ShapeKey;
use crate::{Bearing, JobSpec, Name, Reason, Request, Size, SizeBound, Time, Touch};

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
        let book = &self.policy.book;
        let shape = self.shape(ShapeKey::new(Arc::clone(request), None, false));
        let profile = |size| Profile::of(spec, request, size, array_size, &self.registry);
        let judge = |size| book.judge(now, &profile(size), spec.touches());
        let (mut size, mut bounded) = (shape.size, None);
        let mut verdict = judge(size);
        let may_vary = book.reads_size() && shape.obstacle != Some(Reason::TooWide);
        if let Some(mut leeway) = may_vary.then(|| Leeway::of(self, &shape)).flatten() {
            bounded = bound(&leeway, &verdict, judge);
            let leaves_no_place = |(bound, _): &(SizeBound, _)| {
                let grant = Grant { size_bound: Some(Box::new(bound.clone())), ..Grant::default() };
                self.shape(ShapeKey::new(Arc::clone(request), Some(grant), false)).obstacle
                    != shape.obstacle
            };
            // It needs nodes of several kinds, and could get only the largest.
            if bounded.as_ref().is_some_and(leaves_no_place) {
                size = leeway.assume_largest().unwrap_or(size);
                verdict = judge(size);
                bounded = bound(&leeway, &verdict, judge);
            }
        }
        let quotas = verdict.treatment.as_ref().map_or(&[][..], |it| &it.fair.quotas);
        let is_shut_out = !quotas.is_empty() && {
            let job = profile(size);
            quotas.iter().any(|it| job.amount(&it.measure) > it.limit)
                && book.shuts_out(now, &[job])
        };
        if is_shut_out || bounded.is_some() {
            let mut treatment = verdict.treatment.as_deref().cloned().unwrap_or_default();
            treatment.fair.is_shut_out = is_shut_out;
            if let Some((bound, mut rules)) = bounded {
                treatment.fair.size_bound = Some(bound);
                treatment.binding_rules().for_each(|rule| drop(rules.remove(rule)));
                treatment.touches.retain(|it| !rules.contains_key(&it.rule));
                treatment.touches.extend(rules.into_values());
            }
            verdict.treatment = Some(book.share(treatment));
        }
        verdict
    }

    /// At the size that it would have on an idle cluster, on its fewest nodes.
    pub fn profile(&self, spec: &JobSpec, request: &Arc<Request>, array_size: u64) -> Profile {
        let size = self.shape(ShapeKey::new(Arc::clone(request), None, false)).size;
        Profile::of(spec, request, size, array_size, &self.registry)
    }

    /// When the hours of some rule next begin or end.
    pub fn next_rule_change(&self, after: Time) -> Option<Time> {
        self.policy.book.next_change(after)
    }
}

/// What keeps a job to the sizes at which its verdict stands, with the rules that match at others.
fn bound(
    leeway: &Leeway,
    verdict: &Judgement,
    judge: impl Fn(Size) -> Judgement,
) -> Option<(SizeBound, BTreeMap<Name, Touch>)> {
    let mut rules = BTreeMap::new();
    let bound = leeway.bound(|size| {
        let other = judge(size);
        let stands = verdict.stands_for(&other);
        let touches = other.treatment.iter().filter(|_| !stands).flat_map(|it| &it.touches);
        for touch in touches.filter(|it| it.binds()) {
            rules.insert(touch.rule.clone(), Touch { bearing: Bearing::Bounds, ..touch.clone() });
        }
        stands
    })?;
    Some((bound, rules))
}
