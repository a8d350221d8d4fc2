//! A policy's rules together, and what they come to for one job.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::tz::TimeZone;

use super::profile::Field;
use super::{Guards, Objectives, PolicyRule, Profile, Vigilance, Waiver};
use crate::{Bearing, JobSpec, Measure, Refusal, RefusalKind, Request, Time, Touch, Treatment};

/// Of the rules that once touched a job, it remembers so many.
const MOST_LAPSED: usize = 16;
const MOST_SHARED: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rulebook {
    pub rules: Vec<PolicyRule>,
    pub objectives: Objectives,
    pub guards: Guards,
    pub findings: Vigilance,
    pub(super) zone: TimeZone,
    pub(super) waiver: Waiver,
    pub(super) shared: Shared,
}

impl Default for Rulebook {
    fn default() -> Self {
        let (rules, objectives, guards, findings, waiver, shared) = Default::default();
        Self { rules, objectives, guards, findings, zone: TimeZone::UTC, waiver, shared }
    }
}

#[derive(Default, PartialEq)]
pub(crate) struct Judgement {
    pub treatment: Option<Arc<Treatment>>,
    /// It counts only at admission.
    pub refusal: Option<Refusal>,
}

impl Judgement {
    /// Whether a job that the rules would judge as `other` gains nothing by keeping this.
    pub fn stands_for(&self, other: &Self) -> bool {
        let terms = |it: &Self| {
            let mut terms = it.treatment.as_deref().cloned().unwrap_or_default();
            let cost_s = terms.fair.budget.as_mut().map(|it| std::mem::take(&mut it.cost_s));
            (terms.priority, cost_s, Treatment { touches: Vec::new(), priority: 0, ..terms })
        };
        let ((points, cost_s, rest), (its_points, its_cost_s, its_rest)) =
            (terms(self), terms(other));
        (self.refusal.is_some() || other.refusal.is_none())
            && points <= its_points
            && cost_s >= its_cost_s
            && rest == its_rest
    }
}

impl Rulebook {
    pub fn rule(&self, name: &str) -> Option<&PolicyRule> {
        self.rules.iter().find(|rule| *rule.name == *name)
    }

    /// `earlier` are the rules that have touched the job so far.
    pub(crate) fn judge(&self, now: Time, job: &Profile, earlier: &[Touch]) -> Judgement {
        let (mut treatment, mut refusal) = (Treatment::default(), None);
        for rule in &self.rules {
            let treated = match rule.matches(&self.zone, now, job) {
                Ok(false) => continue,
                Ok(true) => {
                    refusal = refusal.or_else(|| refusal_by(rule, job));
                    rule.treat(&self.zone, job, &mut treatment)
                }
                Err(cause) => Err(cause),
            };
            let bearing = treated.map_or_else(|it| Bearing::Failed(it.into()), |()| Bearing::Holds);
            if bearing != Bearing::Holds {
                rule.restrict(&mut treatment);
            }
            rule.place(job, bearing == Bearing::Holds, &mut treatment);
            treatment.touches.push(rule.touch(bearing));
        }
        if let Some(budget) = &mut treatment.fair.budget {
            let amount = job.amount(&Measure::Amount(budget.gauge.resource.clone()));
            budget.cost_s = amount.saturating_mul(job.count(Field::TimeMinutes) as u64 * 60);
        }
        job.names(Field::User).iter().for_each(|it| self.waiver.apply(it, &mut treatment.fair));
        let is_over = |old: &&Touch| treatment.touches.iter().all(|new| new.rule != old.rule);
        let lapsed = |old: &Touch| Touch { bearing: Bearing::Lapsed, ..old.clone() };
        let lapsed: Vec<_> = earlier.iter().filter(is_over).take(MOST_LAPSED).map(lapsed).collect();
        treatment.touches.extend(lapsed);
        let treatment = (!treatment.touches.is_empty()).then(|| self.shared.share(treatment));
        Judgement { treatment, refusal }
    }

    pub(crate) fn share(&self, treatment: Treatment) -> Arc<Treatment> {
        self.shared.share(treatment)
    }

    /// Whether a job's size can bear on what the rules come to.
    pub(crate) fn reads_size(&self) -> bool {
        self.rules.iter().any(PolicyRule::reads_size)
    }

    pub(crate) fn gives_defaults(&self) -> bool {
        self.rules.iter().any(|rule| rule.defaults.is_some())
    }

    /// The last rule goes first, so that it wins, as it does for other settings.
    pub(crate) fn give_defaults(
        &self,
        now: Time,
        job: &Profile,
        spec: &mut JobSpec,
        request: &mut Request,
    ) {
        for rule in self.rules.iter().rev() {
            if let Some(defaults) = &rule.defaults
                && rule.matches(&self.zone, now, job) == Ok(true)
                && defaults.give(spec, request)
                && spec.touches().iter().all(|touch| touch.rule != rule.name)
            {
                let treatment = Arc::make_mut(spec.treatment.get_or_insert_default());
                treatment.touches.insert(0, rule.touch(Bearing::Holds));
            }
        }
    }

    pub(crate) fn next_change(&self, after: Time) -> Option<Time> {
        let windows = self.rules.iter().filter_map(|rule| rule.during.as_ref());
        windows.filter_map(|window| window.next_change(&self.zone, after)).min()
    }
}

fn refusal_by(rule: &PolicyRule, job: &Profile) -> Option<Refusal> {
    let cause = rule.refuse.clone().or_else(|| rule.ceilings.as_ref()?.passed_by(job))?;
    let message = format!("{cause} (rule {})", rule.name);
    Some(Refusal { subject: rule.name.to_string(), ..Refusal::new(RefusalKind::ByRule, message) })
}

/// Lets jobs that are treated alike share one allocation. It changes no result.
#[derive(Default)]
pub(super) struct Shared(Mutex<BTreeSet<Arc<Treatment>>>);

impl Shared {
    fn share(&self, treatment: Treatment) -> Arc<Treatment> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(same) = known.get(&treatment) {
            return Arc::clone(same);
        }
        if known.len() >= MOST_SHARED {
            known.clear();
        }
        let treatment = Arc::new(treatment);
        known.insert(Arc::clone(&treatment));
        treatment
    }
}

impl Clone for Shared {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Shared {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Shared {}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
