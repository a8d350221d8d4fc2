//! Holding what jobs got under a candidate against what the same jobs got under the baseline.
//!
//! Where the baseline meets an objective, that is the limit. Elsewhere the limit is the baseline's
//! own figure and the guard's tolerance.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Cluster, Guards, Length, Name, Objectives, Proportion, Rollout, Span};

use super::reading::{Reading, Unit, holds_in_resamples};
use super::shut_out::is_within;
use super::{partition_words, strings};
use crate::fork::{Service, Wait};

/// A p99 rests on a tenth of the jobs that a p90 does.
const JOBS_FOR_P99: usize = 10;
/// One account or one rule is judged on this part of the jobs that the whole is.
const JOBS_FOR_GROUP: usize = 5;
/// A loss of use that is no larger trips no guard, whatever the objective.
const USE_SLACK: f64 = 0.02;
/// In what percentage of resamples a wait must be past its limit. Each early look is one more
/// chance of a fluke, so those ask for more.
const SURE: usize = 95;
const SURE_EARLY: usize = 99;

/// One stretch, under each of the two policies.
pub(super) struct Contest<'a> {
    pub rollout: &'a Rollout,
    pub cluster: &'a Cluster,
    pub length: Span,
    pub candidate: &'a Service,
    pub baseline: &'a Service,
}

/// A job's wait under the candidate, and its seconds under the candidate and the baseline.
type Pair<'a> = (&'a Wait, [f64; 2]);
type Figure = fn(&[Pair]) -> [f64; 2];

fn seconds(span: Span) -> f64 {
    span.as_seconds_f64()
}

fn means(pairs: &[Pair]) -> [f64; 2] {
    [0, 1].map(|side| pairs.iter().map(|it| it.1[side]).sum::<f64>() / pairs.len().max(1) as f64)
}

/// By nearest rank.
fn percentiles(pairs: &[Pair], percent: usize) -> [f64; 2] {
    [0, 1].map(|side| {
        let mut waits: Vec<_> = pairs.iter().map(|it| it.1[side]).collect();
        let rank = (waits.len() * percent).div_ceil(100).checked_sub(1);
        rank.map_or(0.0, |rank| *waits.select_nth_unstable_by(rank, f64::total_cmp).1)
    })
}

impl<'a> Contest<'a> {
    fn guards(&self) -> &Guards {
        &self.rollout.guards
    }

    /// The candidate's, or else the baseline's.
    fn objective<T>(&self, of: impl Fn(&Objectives) -> Option<T>) -> Option<T> {
        let canary = &self.rollout.canary;
        of(&canary.candidate.book.objectives).or_else(|| of(&canary.baseline.book.objectives))
    }

    /// Those of these partitions, or with none, all.
    pub fn jobs_in(&self, partitions: &[Name]) -> Vec<Pair<'a>> {
        let waits = self.candidate.waits.iter();
        let waits = waits.filter(|(_, wait)| is_within(&wait.request.partitions, partitions));
        let pair = |(task, wait): (_, &'a Wait)| {
            Some((wait, [wait.length, self.baseline.waits.get(task)?.length].map(seconds)))
        };
        waits.filter_map(pair).collect()
    }

    /// Of waits and use in these partitions. With too few jobs, there are none.
    pub fn readings(&self, partitions: &[Name]) -> Vec<Reading> {
        let pairs = self.jobs_in(partitions);
        if pairs.len() < self.guards().min_jobs.max(1) as usize {
            return Vec::new();
        }
        let mut all = self.tails(&pairs);
        all.extend(self.uses(partitions));
        all.extend(self.fairness(&pairs));
        if !partitions.is_empty() {
            let place = partition_words(&strings(partitions));
            all.iter_mut().for_each(|it| it.figure += &format!(" in {place}"));
        }
        all
    }

    fn longest_wait(&self, baseline: f64, tolerance: f64, objective: Option<Length>) -> f64 {
        let met = objective.map(|it| seconds(it.0)).filter(|it| baseline <= *it);
        let slack = seconds(self.guards().wait_slack.0);
        met.unwrap_or(baseline * (1.0 + tolerance)).max(baseline + slack)
    }

    pub fn is_early(&self) -> bool {
        self.length < self.guards().stage_length.0
    }

    pub fn sureness(&self) -> usize {
        if self.is_early() { SURE_EARLY } else { SURE }
    }

    pub fn is_enough_for_a_group<T>(&self, jobs: &[T]) -> bool {
        jobs.len() * JOBS_FOR_GROUP >= self.guards().min_jobs.max(1) as usize
    }

    /// `limit` is worked out from the baseline's figure.
    fn wait_reading(
        &self,
        names: (&str, String),
        pairs: &[Pair],
        figure: Figure,
        limit: impl Fn(f64) -> f64,
    ) -> Reading {
        let is_past = |pairs: &[Pair]| {
            let [candidate, baseline] = figure(pairs);
            candidate > limit(baseline)
        };
        let percent = self.sureness();
        let [candidate, baseline] = figure(pairs);
        let values = [candidate, baseline, limit(baseline)];
        Reading::new(names, Unit::Seconds, values, || holds_in_resamples(pairs, percent, is_past))
    }

    fn tails(&self, pairs: &[Pair]) -> Vec<Reading> {
        let Some(tolerance) = self.guards().tail_wait.as_fraction() else { return Vec::new() };
        let read = |name: &str, pairs: &[Pair], figure: Figure, objective| {
            let limit = |baseline| self.longest_wait(baseline, tolerance, objective);
            self.wait_reading(("tail_wait", name.into()), pairs, figure, limit)
        };
        let p90_wait = self.objective(|it| it.p90_wait);
        let mut all = vec![read("the p90 wait", pairs, |it| percentiles(it, 90), p90_wait)];
        if pairs.len() >= JOBS_FOR_P99 * self.guards().min_jobs as usize {
            let objective = self.objective(|it| it.p99_wait).or(p90_wait);
            all.push(read("the p99 wait", pairs, |it| percentiles(it, 99), objective));
        }
        let mean = self.objective(|it| it.mean_wait);
        all.extend(mean.map(|_| read("the mean wait", pairs, means, mean)));
        if let most @ Some(_) = self.objective(|it| it.max_wait) {
            // One job is enough to miss this objective.
            let [candidate, baseline] = percentiles(pairs, 100);
            let values = [candidate, baseline, self.longest_wait(baseline, tolerance, most)];
            let names = ("tail_wait", "the longest wait".to_owned());
            all.push(Reading::new(names, Unit::Seconds, values, || true));
        }
        let rules = &self.rollout.canary.candidate.book.rules;
        for rule in rules.iter().filter(|rule| rule.acceptable_wait.is_some()) {
            let is_own = |it: &&Pair| {
                let mut names = it.0.spec.touches().iter().map(|it| it.rule.split('@').next());
                names.any(|name| name == Some(&*rule.name))
            };
            let own: Vec<_> = pairs.iter().filter(is_own).copied().collect();
            if self.is_enough_for_a_group(&own) {
                let figure = format!("the p90 wait under rule {}", rule.name);
                all.push(read(&figure, &own, |it| percentiles(it, 90), rule.acceptable_wait));
            }
        }
        all
    }

    fn uses(&self, partitions: &[Name]) -> Vec<Reading> {
        let Some(tolerance) = self.guards().utilisation.as_fraction() else { return Vec::new() };
        let is_chosen = |name: &Name| partitions.is_empty() || partitions.contains(name);
        let chosen = self.cluster.partitions.iter().filter(|it| is_chosen(&it.name));
        let nodes: BTreeSet<_> = chosen.flat_map(|it| &it.nodes).collect();
        let nodes = || nodes.iter().map(|id| &self.cluster.nodes[id.index()]);
        let offers: Vec<_> =
            nodes().map(|it| [u64::from(it.cpus), it.gpu_count(), it.memory_mib]).collect();
        let memory_use = self.objective(|it| it.memory_use);
        let resources = [
            (0, "CPUs", self.objective(|it| it.cpu_use)),
            (1, "GPUs", self.objective(|it| it.gpu_use)),
        ];
        let resources = resources.into_iter().chain(memory_use.map(|_| (2, "memory", memory_use)));
        let read = |(column, name, objective): (usize, &str, Option<Proportion>)| {
            let offered =
                offers.iter().map(|it| it[column] as f64).sum::<f64>() * self.length.0 as f64;
            let [candidate, baseline] = [self.candidate, self.baseline].map(|service| {
                let used = nodes().filter_map(|node| service.used.get(&node.name));
                used.map(|it| it[column]).fold(0.0, |sum, it| sum + it) / offered
            });
            let met = objective.map(Proportion::as_fraction).filter(|it| baseline >= *it);
            let limit = met.unwrap_or(baseline - tolerance).min(baseline - USE_SLACK).max(0.0);
            let (figure, values) = (format!("the use of {name}"), [candidate, baseline, limit]);
            // Over a short time, packing alone moves it. So a whole stage's allowance must be lost.
            let part =
                seconds(self.length) / seconds(self.length.max(self.guards().stage_length.0));
            let is_sure = || {
                self.sure_loss(column, (baseline - candidate) * offered) * part
                    > (baseline - limit) * offered
            };
            (offered > 0.0)
                .then(|| Reading::new(("utilisation", figure), Unit::Fraction, values, is_sure))
        };
        resources.filter_map(read).collect()
    }

    /// Of the use that some nodes lost, what neither moved to other nodes nor is owed to a single
    /// job, which may only have been pushed past the stretch's end.
    fn sure_loss(&self, column: usize, lost: f64) -> f64 {
        let total = |service: &Service| service.used.values().map(|it| it[column]).sum::<f64>();
        let under_candidate = |task| self.candidate.used_by.get(task).map_or(0.0, |it| it[column]);
        let losses =
            self.baseline.used_by.iter().map(|(task, it)| it[column] - under_candidate(task));
        lost.min(total(self.baseline) - total(self.candidate)) - losses.fold(0.0, f64::max)
    }

    /// Of the group that is worst off. To lose a privilege is not unfair, so a wait that is no
    /// longer than everybody's mean is within the limit.
    fn fairness(&self, pairs: &[Pair]) -> Option<Reading> {
        let tolerance = self.guards().fairness.as_fraction()?;
        let accounts: BTreeSet<_> = pairs.iter().map(|it| &it.0.spec.account).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for pair in pairs {
            let group = match pair.0.spec.account.as_ref().filter(|_| accounts.len() > 1) {
                Some(account) => ("account", account),
                None => ("user", &pair.0.spec.owner.name),
            };
            groups.entry(group).or_default().push(*pair);
        }
        let acceptable = self.objective(|it| it.mean_wait.or(it.p90_wait));
        let floor = means(pairs)[0].max(acceptable.map_or(0.0, |it| seconds(it.0)));
        let judged = groups.iter().filter(|(_, own)| self.is_enough_for_a_group(own));
        let readings = judged.map(|((kind, name), own)| {
            let limit = |baseline| self.longest_wait(baseline, tolerance, None).max(floor);
            self.wait_reading(
                ("fairness", format!("the mean wait of {kind} {name}")),
                own,
                means,
                limit,
            )
        });
        let excess = |it: &Reading| it.candidate - it.limit;
        readings.max_by(|a, b| a.verdict.cmp(&b.verdict).then(excess(a).total_cmp(&excess(b))))
    }

    /// A miss is no noise, so this needs no count of jobs.
    pub fn promises(&self) -> Reading {
        let (missed, baseline) = (self.candidate.promises_missed, self.baseline.promises_missed);
        let due = (missed + self.candidate.promises_kept) as f64;
        let kept = self.objective(|it| it.promises_kept).map_or(1.0, Proportion::as_fraction);
        let allowed = (baseline + u64::from(self.guards().missed_promises)) as f64;
        let limit = allowed.max((due * (1.0 - kept) + 1e-6).floor());
        let values = [missed as f64, baseline as f64, limit];
        Reading::new(
            ("missed_promises", "the promises missed".to_owned()),
            Unit::Count,
            values,
            || true,
        )
    }
}
