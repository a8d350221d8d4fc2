//! How much time, CPUs and GPUs the like jobs needed. Every run is a lower bound, and only
//! those that completed can show that less will do.

use std::collections::BTreeSet;

use duly_core::{Limit, Name, Outcome, Per, ShareView, Span, State};

use super::lines::{Edit, GpuForm, gpus_of};
use super::past::{FEWEST_RUNS, Past, Run};
use super::tryout::Wish;
use super::{Idea, Topic};
use crate::prose::counted;
use crate::rough_length;

/// With this many runs the margin is a quarter, and with fewer a half.
const MANY_RUNS: usize = 10;
/// Less is advised only if it is at most this part of what is asked for.
const WORTHWHILE_PERCENT: u64 = 80;
pub(super) const NO_BOUND: &str = "How much was needed is not known, so less is not advised.";

pub(super) struct Sizer<'a> {
    pub wish: &'a Wish,
    pub past: &'a Past,
    pub state: &'a State,
    /// Where it might go, if its own partition cannot give what it needs.
    pub partitions: &'a [Name],
    pub notes: &'a mut Vec<String>,
    /// What it is known to ask too little of.
    pub lacks: Vec<Topic>,
}

pub(super) fn with_margin(amount: u64, runs: usize) -> u64 {
    amount.saturating_add(amount.div_ceil(if runs >= MANY_RUNS { 4 } else { 2 }))
}

pub(super) fn is_worthwhile(needed: u64, asked: u64) -> bool {
    u128::from(needed) * 100 <= u128::from(asked) * u128::from(WORTHWHILE_PERCENT)
}

/// A sample of one busy thread can read a little over one CPU.
pub(super) fn cpus_for(milli: u64) -> u64 {
    (milli - milli / 20).div_ceil(1000).max(1)
}

pub(super) fn round_time(millis: u64) -> Span {
    let minutes = millis.div_ceil(60_000).max(1);
    let step = [(60, 5), (360, 15)].iter().find(|(most, _)| minutes <= *most).map_or(60, |it| it.1);
    Span::minutes(minutes.next_multiple_of(step) as i64)
}

fn millis(span: Span) -> u64 {
    span.0.max(0) as u64
}

impl Sizer<'_> {
    /// Those that completed on hardware that it could get, and with no more of it, and so ran no faster.
    fn telling(&self) -> impl Iterator<Item = &Run> {
        let Wish { request, size, .. } = self.wish;
        let (cluster, kind) =
            (self.state.cluster(), gpus_of(request).and_then(|it| it.kind.as_ref()));
        let own = cluster.partitions.iter().filter(|it| request.partitions.contains(&it.name));
        let own: BTreeSet<_> = own.flat_map(|it| &it.nodes).collect();
        self.past.completed().filter(move |run| {
            let has_same_terms = run.request.features == request.features
                && (request.partitions.is_empty() || request.partitions.contains(&run.partition));
            let could_get = |share: &ShareView| {
                self.state.node_id(&share.node).is_some_and(|node| {
                    own.contains(&node)
                        && request.features.allow(&cluster.nodes[node.index()].features)
                })
            };
            run.request.cpus_per_task <= request.cpus_per_task
                && run.gpus <= size.gpus
                && (kind.is_none() || run.gpu_kind() == kind)
                && (has_same_terms || run.shares.iter().all(could_get))
        })
    }

    /// As it is, and then in each other partition.
    pub fn anywhere(&self, edit: Edit) -> Vec<Vec<Edit>> {
        let moved =
            self.partitions.iter().map(|it| vec![edit.clone(), Edit::Partition(it.clone())]);
        [vec![edit.clone()]].into_iter().chain(moved).collect()
    }

    pub fn time(&mut self) -> Option<Idea> {
        let (runs, count) = (&self.past.runs, self.telling().count());
        let longest = runs.iter().map(Run::worked).max()?;
        let outlasted = self.past.completed().map(|run| run.ran).max().unwrap_or_default();
        // A run that was cut off needed more by an unknown amount, unless a longer one has completed.
        let timed_out = runs.iter().filter(|run| run.outcome == Some(Outcome::TimedOut));
        let cut: Vec<_> = timed_out.filter(|run| run.worked() >= outlasted).collect();
        let limit_of = |run: &&Run| match run.request.as_submitted().time_limit() {
            Limit::Finite(limit) => limit,
            Limit::Unlimited => run.ran,
        };
        let cut_at = cut.iter().map(limit_of).max();
        let doubled = cut_at.map_or(0, |limit| millis(limit).saturating_mul(2));
        // Its signal may end it, and so must not come before the work is done.
        let lead = self.wish.signal_lead;
        let needed = round_time((with_margin(millis(longest), count) + millis(lead)).max(doubled));
        let mut evidence = match cut_at {
            Some(limit) => format!(
                "{} of {} reached a limit of up to {}, and needed more.",
                cut.len(),
                counted(runs.len(), "run"),
                rough_length(limit)
            ),
            None => {
                format!(
                    "The longest of {} took {}.",
                    counted(runs.len(), "run"),
                    rough_length(longest)
                )
            }
        };
        let asked = self.wish.request.time_limit().finite();
        evidence += &asked.map_or(" It has no limit.".to_owned(), |limit| {
            format!(" It asks for {}.", rough_length(limit))
        });
        if lead > Span::ZERO {
            evidence += &format!(" Its --signal comes {} before the limit.", rough_length(lead));
        }
        let too_short = asked.filter(|asked| cut_at >= Some(*asked) || outlasted > *asked);
        let choices = if let Some(asked) = too_short {
            let own = self.state.cluster().partitions.iter();
            let own = own.filter(|it| self.wish.request.partitions.contains(&it.name));
            let mut choices = self.anywhere(Edit::Time(needed));
            if let Some(Limit::Finite(most)) = own.map(|it| it.max_time).max()
                && most > asked.max(longest)
            {
                choices.insert(1, vec![Edit::Time(most)]);
            }
            self.lacks.push(Topic::Time);
            choices
        } else if self.past.completed().count() < FEWEST_RUNS
            || asked.is_some_and(|asked| !is_worthwhile(millis(needed), millis(asked)))
        {
            return None;
        } else if cut_at.is_some() {
            self.notes.push(format!("{evidence} {NO_BOUND}"));
            return None;
        } else if count < FEWEST_RUNS {
            self.notes.push(format!(
                "No shorter limit is advised: fewer than {FEWEST_RUNS} like jobs completed on the \
                 hardware that it asks for, and with no more CPUs and GPUs."
            ));
            return None;
        } else {
            vec![vec![Edit::Time(needed)]]
        };
        Some(Idea { topic: Topic::Time, choices, evidence })
    }

    pub fn cpus(&mut self) -> Option<Idea> {
        let Wish { request, size, .. } = self.wish;
        // In thousandths of a CPU. A mean hides bursts, so four times that is allowed for.
        let busiest = |run: &Run| {
            let cpu: u64 = run.usages.iter().map(|it| millis(it.user_cpu + it.system_cpu)).sum();
            let mean = cpu.saturating_mul(1000) / millis(run.ran).max(1);
            let sampled = run.footprint.as_ref().and_then(|it| it.peak_cpu_milli);
            match (sampled, run.measured()) {
                (Some(peak), Some(_)) => Some((peak.max(mean), true)),
                _ => (cpu > 0).then_some((mean.saturating_mul(4).max(sampled.unwrap_or(0)), false)),
            }
        };
        let known: Vec<_> = self.past.runs.iter().filter_map(busiest).collect();
        // A run with fewer CPUs could not have shown a use for more.
        let had_all =
            self.past.completed().filter(|it| it.request.cpus_per_task >= request.cpus_per_task);
        if had_all.filter_map(busiest).count() < FEWEST_RUNS {
            return None;
        }
        let most = known.iter().map(|it| it.0).max()?;
        let needed = cpus_for(most);
        let (runs, is_measured) = (counted(known.len(), "run"), known.iter().all(|it| it.1));
        if is_measured && needed == 1 && size.tasks > 1 {
            self.notes.push(format!(
                "It has {} tasks, and none of {runs} kept more than one CPU busy. If its program \
                 is not parallel, --ntasks=1 will do.",
                size.tasks
            ));
        }
        // With the guessed count a run takes a quarter longer at worst, which its limit must cover.
        let longest = self.past.runs.iter().map(|run| run.ran).max()?;
        let has_time =
            is_measured || Limit::Finite(longest + Span(longest.0 / 4)) <= request.time_limit();
        let is_own_count = !request.exclusive && request.cpus_per_gpu.is_none();
        if !(has_time && is_own_count && is_worthwhile(needed, request.cpus_per_task.into())) {
            return None;
        }
        let cpus = most as f64 / 1000.0;
        let cause = match is_measured {
            true => format!("At their busiest, {runs} used {cpus:.1} CPUs."),
            false => format!(
                "Allowing for bursts of four times their mean, {runs} used at most {cpus:.1} CPUs."
            ),
        };
        let evidence = format!("{cause} It asks for {} for each task.", request.cpus_per_task);
        Some(Idea { topic: Topic::Cpus, choices: vec![vec![Edit::Cpus(needed as u32)]], evidence })
    }

    pub fn gpus(&mut self) -> Option<Idea> {
        let Wish { request, size, .. } = self.wish;
        let asked = gpus_of(request)?;
        let had_all = self.past.completed().filter(|run| run.gpus >= size.gpus);
        if had_all.filter_map(|run| run.measured()?.gpus_used).count() < FEWEST_RUNS {
            return None;
        }
        let used: Vec<_> =
            self.past.runs.iter().filter_map(|run| run.footprint.as_ref()?.gpus_used).collect();
        let (most, runs) = (u64::from(*used.iter().max()?), counted(used.len(), "run"));
        if most == 0 {
            self.notes.push(format!("None of {runs} did any work on a GPU. It may need none."));
        }
        // Which of several nodes' or tasks' GPUs were idle is not known.
        if size.nodes != 1 || asked.per == Per::Task || most.max(1) >= asked.count {
            return None;
        }
        let evidence =
            format!("{runs} used at most {most} of their GPUs. It asks for {}.", asked.count);
        if self.wish.gpu_form == GpuForm::Tied || request.cpus_per_gpu.is_some() {
            self.notes
                .push(format!("{evidence} Other options go by that count, so no line is given."));
            return None;
        }
        Some(Idea { topic: Topic::Gpus, choices: vec![vec![Edit::Gpus(most.max(1))]], evidence })
    }
}
