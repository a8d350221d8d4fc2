//! What is different in a workload that comes from a record of Slurm's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{
    Account, Amended, ApplyError, Edit, Fact, JobId, JobSpec, Name, Order, Policy, ROOT_ACCOUNT,
    Registry, Span, State, Submission, Terms, Time, Uid,
};
use serde::{Deserialize, Serialize};

use super::results::seconds;
use super::{Metric, Workload};
use crate::prose::counted;

#[derive(Clone, Debug, Default)]
pub struct OfSlurm {
    /// The record's policy, if that stands for the priorities that Slurm gave.
    pub(super) ranking: Option<Name>,
    /// Of each job that started: when it came, and how long it waited.
    pub(super) waits: Vec<(Time, Span)>,
}

/// The waits that the jobs really had, as in [`Figures`](super::Figures).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AsRecorded {
    pub jobs: u64,
    pub mean_wait_s: f64,
    pub median_wait_s: f64,
    pub p90_wait_s: f64,
    pub p99_wait_s: f64,
    pub max_wait_s: f64,
}

impl AsRecorded {
    pub(super) fn of(workload: &Workload) -> Option<Self> {
        let period = workload.counts_from..=workload.period().1;
        let counted =
            workload.of_slurm.as_ref()?.waits.iter().filter(|(at, _)| period.contains(at));
        let mut waits: Vec<_> = counted.map(|(_, wait)| seconds(*wait)).collect();
        waits.sort_unstable_by(f64::total_cmp);
        let (max_wait_s, count) = (*waits.last()?, waits.len());
        let at = |percent: usize| waits[count * percent / 100];
        Some(Self {
            jobs: count as u64,
            mean_wait_s: waits.iter().sum::<f64>() / count as f64,
            median_wait_s: at(50),
            p90_wait_s: at(90),
            p99_wait_s: at(99),
            max_wait_s,
        })
    }

    pub(super) fn figure(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::MeanWait => Some(self.mean_wait_s),
            Metric::MedianWait => Some(self.median_wait_s),
            Metric::P90Wait => Some(self.p90_wait_s),
            Metric::P99Wait => Some(self.p99_wait_s),
            Metric::MaxWait => Some(self.max_wait_s),
            _ => None,
        }
    }
}

fn without_priorities(state: &State) -> Result<State, ApplyError> {
    let mut bare = state.clone();
    for (job, _) in state.jobs_from(JobId::MIN).filter(|(job, _)| job.spec.priority.is_some()) {
        let spec = Arc::new(JobSpec { priority: None, ..JobSpec::clone(&job.spec) });
        let (request, priority) = (Arc::clone(&job.request), job.priority);
        let amended =
            Amended { job: job.id, spec, request, priority, dependency: None, by: Uid(0) };
        bare.apply_and_forget(state.now(), &Fact::Amended(Box::new(amended)))?;
    }
    Ok(bare)
}

impl Workload {
    /// The record has Slurm's priorities as if an operator had set them, which would bind every policy.
    pub(super) fn part_from_priorities(&mut self) -> Result<(), ApplyError> {
        let mut has_any = false;
        for Submission { spec, components, .. } in
            self.jobs.iter_mut().map(|job| &mut job.submission)
        {
            let specs = components.iter_mut().map(|it| &mut it.spec).chain([spec]);
            specs.for_each(|spec| has_any |= Arc::make_mut(spec).priority.take().is_some());
        }
        let ranking = has_any.then(|| self.policy.name.clone());
        self.of_slurm.get_or_insert_default().ranking = ranking;
        self.opening = self.opening.as_ref().map(without_priorities).transpose()?;
        self.guess_priorities();
        Ok(())
    }

    /// Whether jobs keep Slurm's priorities under the policy.
    pub(super) fn is_ranked_by_slurm(&self, policy: &Policy) -> bool {
        let ranking = self.of_slurm.as_ref().and_then(|it| it.ranking.as_ref());
        ranking == Some(&policy.name) && policy.order == Order::Submission
    }

    /// A job whose priority is unknown takes that of its owner's last job, or else of anybody's.
    fn guess_priorities(&mut self) {
        let known = self.jobs.iter().map(|job| job.slurms_priority).find(|it| *it > 0);
        let (Some(mut last), mut of_owners) = (known, BTreeMap::new()) else { return };
        for job in &mut self.jobs {
            let own = of_owners.entry(job.submission.spec.owner.uid).or_insert(last);
            match job.slurms_priority {
                0 => job.slurms_priority = *own,
                known => (*own, last) = (known, known),
            }
        }
    }

    /// The accounts that a play begins with.
    pub(super) fn registry(&self) -> Registry {
        let opening = self.opening.as_ref().map(|state| Registry::clone(state.registry()));
        opening.unwrap_or_default().edited(&self.accounts)
    }

    /// Slurm's reports name accounts and do not describe them. Pools and fair shares need them.
    pub fn add_slurms_accounts(&mut self) {
        if self.of_slurm.is_none() {
            return;
        }
        let registry = self.registry();
        let specs =
            self.jobs.iter().map(|job| &job.submission).flat_map(|it| {
                it.components.iter().map(|component| &component.spec).chain([&it.spec])
            });
        let members: BTreeSet<_> =
            specs.filter_map(|it| Some((it.account.as_ref()?, &it.owner.name))).collect();
        let is_new = |name: &Name| {
            !registry.accounts.contains_key(name)
                && !registry.accounts.contains_key(&*name.to_lowercase())
        };
        let members: Vec<_> = members.into_iter().filter(|(account, _)| is_new(account)).collect();
        let new: BTreeSet<_> = members.iter().map(|(account, _)| *account).collect();
        let account = Account { parent: Some(ROOT_ACCOUNT.into()), ..Account::default() };
        self.accounts
            .extend(new.iter().map(|name| Edit::Account(Name::clone(name), Some(account.clone()))));
        self.accounts.extend(members.iter().map(|(account, user)| Edit::Member {
            account: Name::clone(account),
            user: Name::clone(user),
            terms: Some(Terms::default()),
        }));
        if !new.is_empty() {
            self.notes.push(format!(
                "Slurm's shares, limits and QOS terms are not in the record, so {} made, with one share each (--config).",
                match new.len() {
                    1 => "1 account was".to_owned(),
                    count => format!("{} were", counted(count, "account")),
                }
            ));
        }
    }
}
