//! Two policies in force at once: a candidate in some partitions, and a baseline in the rest.

use std::sync::Arc;

use super::profile::{Field, Profile};
use super::{Aligned, Order, Policy, PolicyRule, Rulebook, align};
use crate::{Cluster, Name, Partition};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Canary {
    pub partitions: Arc<[Name]>,
    pub baseline: Arc<Policy>,
    pub candidate: Arc<Policy>,
}

/// The jobs that one of the two policies is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Side {
    partitions: Arc<[Name]>,
    is_inside: bool,
}

impl Side {
    pub fn has(&self, job: &Profile) -> bool {
        let mut own = job.names(Field::Partitions).iter();
        own.all(|own| self.partitions.iter().any(|it| **it == **own)) == self.is_inside
    }
}

impl Canary {
    /// A job that may also run elsewhere stays under the baseline.
    pub fn covers(&self, partitions: &[Name]) -> bool {
        !partitions.is_empty() && partitions.iter().all(|it| self.partitions.contains(it))
    }

    /// The baseline's settings, and one book with the rules of both.
    pub fn into_policy(self) -> Policy {
        let (old, new) = (&self.baseline.book, &self.candidate.book);
        let zone = if old.rules.is_empty() { &new.zone } else { &old.zone };
        let book = Rulebook {
            rules: self.rules(),
            objectives: old.objectives.clone(),
            findings: old.findings,
            zone: zone.clone(),
            ..Rulebook::default()
        };
        let baseline = Policy::clone(&self.baseline);
        Policy { book: Arc::new(book), canary: Some(Arc::new(self)), ..baseline }
    }

    /// A rule that both have stays one, so that what it counts is not split in two.
    fn rules(&self) -> Vec<PolicyRule> {
        let unplaced = |policy: &Policy| -> Vec<_> {
            let mut rules = policy.book.rules.clone();
            rules.iter_mut().for_each(|rule| rule.offset = 0);
            rules
        };
        let (old, new) = (unplaced(&self.baseline), unplaced(&self.candidate));
        let on_side = |rule: &PolicyRule, is_inside| {
            let mut rule = rule.clone();
            rule.side = Some(Side { partitions: Arc::clone(&self.partitions), is_inside });
            if is_inside && self.baseline.book.rule(&rule.name).is_some() {
                // No file can give a rule such a name.
                rule.name = format!("{}@candidate", rule.name).into();
            }
            rule
        };
        let placed = |it| match it {
            Aligned::Both(rule) => PolicyRule::clone(rule),
            Aligned::Old(rule) => on_side(rule, false),
            Aligned::New(rule) => on_side(rule, true),
        };
        align(&old, &new).into_iter().map(placed).collect()
    }

    /// Why the two cannot be in force side by side on this cluster.
    pub(crate) fn obstacle(&self, cluster: &Cluster) -> Option<String> {
        let (old, new) = (&*self.baseline, &*self.candidate);
        let has_rules = |it: &Policy| !it.book.rules.is_empty();
        let of_all = [
            ("queue.pools", old.has_pools != new.has_pools),
            ("plan.persist", old.persist != new.persist),
            ("plan.promise_all", old.promises_all != new.promises_all),
            ("time_zone", has_rules(old) && has_rules(new) && old.book.zone != new.book.zone),
        ];
        let keys: Vec<_> = of_all.iter().filter(|it| it.1).map(|it| it.0).collect();
        if !keys.is_empty() {
            return Some(format!("{} cannot differ between partitions", keys.join(" and ")));
        }
        let key = match old.order == new.order {
            true if old.weights == new.weights => return None,
            true => "[priority]",
            false => "queue.order",
        };
        // Priorities on two scales would be held against each other there.
        let (inside, outside): (Vec<_>, Vec<_>) =
            cluster.partitions.iter().partition(|it| self.partitions.contains(&it.name));
        let compete = |one: &Partition, other: &Partition| {
            one.tier == other.tier
                && one.nodes.iter().any(|it| other.nodes.binary_search(it).is_ok())
        };
        inside.iter().find_map(|one| {
            let other = outside.iter().find(|other| compete(one, other))?;
            Some(format!(
                "{key} cannot differ between {} and {}, which share nodes in one tier",
                one.name, other.name
            ))
        })
    }
}

impl Policy {
    /// The one whose order and plan settings hold for a job with these partitions.
    #[inline]
    pub fn over(&self, partitions: &[Name]) -> &Self {
        match &self.canary {
            Some(canary) if canary.covers(partitions) => &canary.candidate,
            _ => self,
        }
    }

    /// Itself, and the candidate that is in force beside it.
    pub fn sides(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.canary.as_deref().map(|it| &*it.candidate))
    }

    #[inline]
    pub fn ranks_any_by(&self, order: Order) -> bool {
        self.order == order || self.canary.as_ref().is_some_and(|it| it.candidate.order == order)
    }
}
