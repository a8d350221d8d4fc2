//! How much memory the like jobs needed. Only the peak on a run's fullest node is known, so what is
//! surely needed and what is surely enough differ where its tasks lay otherwise than the next's may.

use duly_core::{GPU, Memory, Outcome, Per, ShareView};

use super::amounts::{NO_BOUND, Sizer, is_worthwhile, with_margin};
use super::lines::{Edit, gpus_of, spell_mib};
use super::past::{FEWEST_RUNS, Run};
use super::tryout::Wish;
use super::{Idea, Topic};
use crate::prose::counted;

const LEAST_MIB: u64 = 64;

pub(super) fn round_mib(mib: u64) -> u64 {
    let step = [(1024, LEAST_MIB), (4096, 256)].into_iter().find(|(most, _)| mib <= *most);
    mib.max(1).checked_next_multiple_of(step.map_or(1024, |it| it.1)).unwrap_or(mib)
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

/// The CPUs of the tasks on its fullest node.
fn crowd(run: &Run) -> u64 {
    let tasks = run.shares.iter().map(|it| it.tasks).max().unwrap_or(1);
    (u64::from(tasks) * u64::from(run.request.cpus_per_task)).max(1)
}

impl Sizer<'_> {
    /// How many times the amount that it names would have gone to each of the run's nodes.
    fn units(&self, run: &Run) -> impl Iterator<Item = u64> {
        let Wish { request, size, .. } = self.wish;
        let each = u64::from(request.cpus_per_task);
        // As on whole nodes.
        let has_spare = size.cpus > u64::from(size.tasks) * each;
        let least = if has_spare { size.cpus / u64::from(size.nodes.max(1)) } else { 0 };
        let on_node = move |share: &ShareView| match (request.memory, gpus_of(request)) {
            (Memory::PerCpu(_), _) => {
                u64::from(share.cpus).min(least.max(u64::from(share.tasks) * each))
            }
            (Memory::PerGpu(_), Some(asked)) => {
                let gpus = share.pools.iter().filter(|it| *it.name == *GPU);
                let had: u64 = gpus.map(|it| it.count).sum();
                had.min(match asked.per {
                    Per::Node => asked.count,
                    Per::Task => asked.count.saturating_mul(share.tasks.into()),
                    Per::Job => asked.count.saturating_mul(had) / run.gpus.max(1),
                })
            }
            _ => 1,
        };
        run.shares.iter().map(move |share| on_node(share).max(1))
    }

    /// The most CPUs that its tasks could take on one node, of any partition that it might move to.
    fn largest_crowd(&self) -> u64 {
        let request = &self.wish.request;
        let largest = self.state.cluster().nodes.iter().map(|it| it.cpus).max().unwrap_or(1);
        let tasks = match request.tasks {
            Some(all) => all.saturating_sub(request.min_nodes.saturating_sub(1)),
            None => request.tasks_per_node.unwrap_or(1),
        };
        let room = largest / request.cpus_per_task.max(1);
        let tasks = tasks.min(request.tasks_per_node.unwrap_or(u32::MAX)).min(room).max(1);
        u64::from(tasks) * u64::from(request.cpus_per_task)
    }

    pub fn memory(&mut self) -> Option<Idea> {
        let (Wish { request, size, .. }, past) = (self.wish, self.past);
        let (asked, form, each): (u64, fn(u64) -> Memory, _) = match request.memory {
            Memory::PerNode(mib) => (mib, Memory::PerNode, ""),
            Memory::PerCpu(mib) => (mib, Memory::PerCpu, " for each CPU"),
            Memory::PerGpu(mib) => (mib, Memory::PerGpu, " for each GPU"),
            // One that is refused has no size.
            Memory::All => (size.memory_mib.checked_div(size.nodes.into())?, Memory::PerNode, ""),
            // It holds none, and so has no limit to mend.
            Memory::Unspecified => return None,
        };
        let peaks: Vec<_> = past.runs.iter().filter_map(|it| Some((it, Peak::of(it)?))).collect();
        let complete = || peaks.iter().filter(|(run, _)| run.is_complete);
        // Memory for each CPU or GPU grows with the tasks on a node by itself.
        let largest = if each.is_empty() { self.largest_crowd() } else { 0 };
        let needs = |run: &Run, mib: u64| mib.div_ceil(self.units(run).max().unwrap_or(1));
        let suffices = |run: &Run, mib: u64| {
            let packed = mib.saturating_mul(largest).div_ceil(crowd(run)).max(mib);
            packed.div_ceil(self.units(run).min().unwrap_or(1))
        };
        let outgrown = complete().map(|(_, peak)| peak.seen).max().unwrap_or(0);
        let held = |run: &Run| run.shares.iter().map(|it| it.memory_mib).max().unwrap_or(0);
        let killed = past.runs.iter().filter(|run| run.outcome == Some(Outcome::OutOfMemory));
        let killed: Vec<_> = killed.filter(|run| held(run) >= outgrown).collect();
        let killed_at = killed.iter().map(|run| needs(run, held(run))).max();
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
        let mut evidence = format!("{cause} It asks for {}{each}.", spell_mib(asked));
        let least = peaks.iter().map(|(run, it)| needs(run, it.seen)).max().unwrap_or(0);
        let most = peaks.iter().map(|(run, it)| suffices(run, it.bound)).max().unwrap_or(0);
        let (enough, all) = (needed(most), past.completed().count());
        let choices = if killed_at >= Some(asked) || least > asked {
            self.lacks.push(Topic::Memory);
            self.anywhere(Edit::Memory(form(needed(least))))
        } else if all < FEWEST_RUNS {
            return None;
        } else if count < all {
            let unknown = all - count;
            self.notes
                .push(format!("Memory was not measured in {unknown} of {all} completed runs."));
            return None;
        } else if !is_worthwhile(enough, asked) {
            return None;
        } else if killed_at.is_some() {
            self.notes.push(format!("{evidence} {NO_BOUND}"));
            return None;
        } else {
            if let Some(fewest) = peaks.iter().map(|(run, _)| crowd(run)).min()
                && fewest < largest
            {
                evidence += &format!(
                    " This allows for {largest} of its CPUs on one node, where a run had {fewest}."
                );
            }
            vec![vec![Edit::Memory(form(enough))]]
        };
        Some(Idea { topic: Topic::Memory, choices, evidence })
    }
}
