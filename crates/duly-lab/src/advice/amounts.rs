//! How much time, memory, CPUs and GPUs the like jobs needed. Every run is a lower bound, and only
//! those that completed can show that less will do.

use duly_core::{GPU, Limit, Memory, Name, Outcome, Per, Span, State};

use super::lines::{Edit, gpus_of, spell_mib};
use super::past::{FEWEST_RUNS, Past, Run};
use super::tryout::Wish;
use super::{Idea, Topic};
use crate::prose::counted;
use crate::rough_length;

/// With this many runs the margin is a quarter, and with fewer a half.
const MANY_RUNS: usize = 10;
/// Less is advised only if it is at most this part of what is asked for.
const WORTHWHILE_PERCENT: u64 = 80;
const LEAST_MIB: u64 = 64;

pub(super) struct Sizer<'a> {
    pub wish: &'a Wish,
    pub past: &'a Past,
    pub state: &'a State,
    /// Where it might go, if its own partition cannot give what it needs.
    pub partitions: &'a [Name],
    pub notes: &'a mut Vec<String>,
}

fn with_margin(amount: u64, runs: usize) -> u64 {
    amount.saturating_add(amount.div_ceil(if runs >= MANY_RUNS { 4 } else { 2 }))
}

fn is_worthwhile(needed: u64, asked: u64) -> bool {
    u128::from(needed) * 100 <= u128::from(asked) * u128::from(WORTHWHILE_PERCENT)
}

fn round_time(millis: u64) -> Span {
    let minutes = millis.div_ceil(60_000).max(1);
    let step = [(60, 5), (360, 15)].iter().find(|(most, _)| minutes <= *most).map_or(60, |it| it.1);
    Span::minutes(minutes.next_multiple_of(step) as i64)
}

fn round_mib(mib: u64) -> u64 {
    let step = [(1024, LEAST_MIB), (4096, 256)].into_iter().find(|(most, _)| mib <= *most);
    mib.max(1).checked_next_multiple_of(step.map_or(1024, |it| it.1)).unwrap_or(mib)
}

fn millis(span: Span) -> u64 {
    span.0.max(0) as u64
}

/// What a run had on its fullest node, in MiB.
#[derive(Clone, Copy)]
struct Peak {
    /// It surely had this much.
    seen: u64,
    /// It is taken to have had no more.
    bound: u64,
    is_measured: bool,
}

impl Peak {
    fn of(run: &Run) -> Option<Self> {
        let process = run.usages.iter().map(|it| it.max_rss_kib.div_ceil(1024)).max().unwrap_or(0);
        let sampled = run.footprint.as_ref().and_then(|it| it.load.peak_memory_kib);
        let seen = process.max(sampled.unwrap_or(0).div_ceil(1024));
        let is_measured = sampled.is_some() && run.measured().is_some();
        // Only the largest process is known, so each CPU may have had two such.
        let cpus = run.shares.iter().map(|it| it.cpus).max().unwrap_or(1);
        let guess = seen.max(process.saturating_mul(2 * u64::from(cpus)));
        let bound = if is_measured { seen } else { guess };
        (is_measured || process > 0).then_some(Self { seen, bound, is_measured })
    }
}

impl Sizer<'_> {
    /// Those that completed with no more CPUs or GPUs than it asks for, and so ran no faster.
    fn telling(&self) -> impl Iterator<Item = &Run> {
        let Wish { request, size, .. } = self.wish;
        let had_no_more = |run: &&Run| {
            run.request.cpus_per_task <= request.cpus_per_task && run.gpus <= size.gpus
        };
        self.past.completed().filter(had_no_more)
    }

    /// As it is, and then in each other partition.
    fn anywhere(&self, edit: Edit) -> Vec<Vec<Edit>> {
        let moved =
            self.partitions.iter().map(|it| vec![edit.clone(), Edit::Partition(it.clone())]);
        [vec![edit.clone()]].into_iter().chain(moved).collect()
    }

    pub fn time(&self) -> Option<Idea> {
        let (runs, count) = (&self.past.runs, self.telling().count());
        let longest = runs.iter().map(|run| run.ran).max()?;
        let outlasted = self.past.completed().map(|run| run.ran).max().unwrap_or_default();
        // A run that was cut off needed more by an unknown amount, unless a longer one has completed.
        let timed_out = runs.iter().filter(|run| run.outcome == Some(Outcome::TimedOut));
        let cut: Vec<_> = timed_out.filter(|run| run.ran >= outlasted).collect();
        let limit_of = |run: &&Run| match run.request.time_limit() {
            Limit::Finite(limit) => limit,
            Limit::Unlimited => run.ran,
        };
        let cut_at = cut.iter().map(limit_of).max();
        let doubled = cut_at.map_or(0, |limit| millis(limit).saturating_mul(2));
        let needed = round_time(with_margin(millis(longest), count).max(doubled));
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
        let asked = match self.wish.request.time_limit() {
            Limit::Finite(limit) => Some(limit),
            Limit::Unlimited => None,
        };
        evidence += &asked.map_or(" It has no limit.".to_owned(), |limit| {
            format!(" It asks for {}.", rough_length(limit))
        });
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
            choices
        } else if count >= FEWEST_RUNS
            && asked.is_none_or(|asked| is_worthwhile(millis(needed), millis(asked)))
        {
            vec![vec![Edit::Time(needed)]]
        } else {
            return None;
        };
        Some(Idea { topic: Topic::Time, choices, evidence })
    }

    /// How many times the amount that it names would have gone to each of the run's nodes.
    fn units(&self, run: &Run) -> u64 {
        let Wish { request, size, .. } = self.wish;
        let nodes = u64::from(size.nodes.max(1));
        let on_node = |share: &duly_core::ShareView| match request.memory {
            Memory::PerCpu(_) => u64::from(share.cpus).min(size.cpus / nodes),
            Memory::PerGpu(_) => {
                let gpus = share.pools.iter().filter(|it| *it.name == *GPU);
                gpus.map(|it| it.count).sum::<u64>().min(size.gpus / nodes)
            }
            _ => 1,
        };
        run.shares.iter().map(on_node).min().unwrap_or(1).max(1)
    }

    pub fn memory(&mut self) -> Option<Idea> {
        let (Wish { request, size, .. }, past) = (self.wish, self.past);
        let (asked, form, each): (u64, fn(u64) -> Memory, _) = match request.memory {
            Memory::PerNode(mib) => (mib, Memory::PerNode, ""),
            Memory::PerCpu(mib) => (mib, Memory::PerCpu, " for each CPU"),
            Memory::PerGpu(mib) => (mib, Memory::PerGpu, " for each GPU"),
            Memory::All => (size.memory_mib / u64::from(size.nodes.max(1)), Memory::PerNode, ""),
            // It holds none, and so has no limit to mend.
            Memory::Unspecified => return None,
        };
        let peaks: Vec<_> = past.runs.iter().filter_map(|it| Some((it, Peak::of(it)?))).collect();
        let complete = || peaks.iter().filter(|(run, _)| run.is_complete);
        let most = |amount: fn(&Peak) -> u64| {
            peaks.iter().map(|(run, it)| amount(it).div_ceil(self.units(run))).max().unwrap_or(0)
        };
        let outgrown = complete().map(|(_, peak)| peak.seen).max().unwrap_or(0);
        let held = |run: &Run| run.shares.iter().map(|it| it.memory_mib).max().unwrap_or(0);
        let killed = past.runs.iter().filter(|run| run.outcome == Some(Outcome::OutOfMemory));
        let killed: Vec<_> = killed.filter(|run| held(run) >= outgrown).collect();
        let killed_at = killed.iter().map(|run| held(run).div_ceil(self.units(run))).max();
        let (count, doubled) = (complete().count(), killed_at.unwrap_or(0).saturating_mul(2));
        let needed = |amount| round_mib(with_margin(amount, count).max(doubled));

        let seen = peaks.iter().map(|(_, peak)| peak.seen).max().unwrap_or(0);
        let (runs, peak) = (counted(peaks.len(), "run"), spell_mib(seen.max(1)));
        let cause = match killed.iter().map(|run| held(run)).max() {
            Some(mib) => format!(
                "{} of {} ran out of memory, with up to {} on a node.",
                killed.len(),
                counted(past.runs.len(), "run"),
                spell_mib(mib)
            ),
            None if peaks.iter().all(|(_, peak)| peak.is_measured) => {
                format!("The most that any of {runs} used on a node was {peak}.")
            }
            None => format!(
                "The most that was seen in {runs} was {peak}. Of some, only the largest process is \
                 known, so this allows for two such on each CPU."
            ),
        };
        let evidence = format!("{cause} It asks for {}{each}.", spell_mib(asked));
        let (least, enough) = (most(|it| it.seen), needed(most(|it| it.bound)));
        let choices = if killed_at >= Some(asked) || least > asked {
            self.anywhere(Edit::Memory(form(needed(least))))
        } else if count >= FEWEST_RUNS && count == past.completed().count() {
            is_worthwhile(enough, asked).then(|| vec![vec![Edit::Memory(form(enough))]])?
        } else {
            let (all, unknown) = (past.completed().count(), past.completed().count() - count);
            let note = format!("Memory was not measured in {unknown} of {all} completed runs.");
            self.notes.extend((all >= FEWEST_RUNS).then_some(note));
            return None;
        };
        Some(Idea { topic: Topic::Memory, choices, evidence })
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
        // A sample of one busy thread can read a little over one CPU.
        let needed = (most - most / 20).div_ceil(1000).max(1);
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
        let is_one_count =
            size.nodes == 1 && asked.per != Per::Task && request.cpus_per_gpu.is_none();
        (is_one_count && most.max(1) < asked.count).then(|| Idea {
            topic: Topic::Gpus,
            choices: vec![vec![Edit::Gpus(most.max(1))]],
            evidence: format!(
                "{runs} used at most {most} of their GPUs. It asks for {}.",
                asked.count
            ),
        })
    }
}
