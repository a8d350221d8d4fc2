//! What each stage should ask for, and where.

use duly_core::{Features, GPU, Limit, Memory, Name, Request, SHARD, Span};

use super::phases::Phase;
use crate::advice::amounts::{cpus_for, is_worthwhile, round_time, with_margin};
use crate::advice::lines::Edit;
use crate::advice::memory::round_mib;
use crate::advice::past::FEWEST_RUNS;
use crate::advice::tryout::{Tryout, Wish};

/// One phase, as each run had it.
pub(super) struct Need<'a> {
    pub phases: Vec<&'a Phase>,
    /// The longest of all like runs, and of those that these phases are from.
    pub longest: (Span, Span),
}

pub(super) struct Placed {
    pub request: Request,
    pub wait: Option<Span>,
}

impl Need<'_> {
    pub fn uses_gpus(&self) -> bool {
        self.phases.iter().any(|it| it.uses_gpus)
    }

    pub fn typical_length(&self) -> Span {
        let mut lengths: Vec<_> = self.phases.iter().map(|it| it.length).collect();
        lengths.sort_unstable();
        lengths.get(lengths.len() / 2).copied().unwrap_or_default()
    }

    fn is_well_known(&self) -> bool {
        self.phases.len() >= FEWEST_RUNS
    }

    fn with_margin(&self, amount: u64) -> u64 {
        let runs = self.phases.len();
        if self.is_well_known() { with_margin(amount, runs) } else { amount.saturating_mul(2) }
    }

    /// It grows by as much as a run of unknown phases was longer.
    fn limit(&self, wish: &Wish) -> Limit {
        let most = self.phases.iter().map(|it| it.length + it.doubt).max().unwrap_or_default();
        let (any, known) = self.longest;
        let grown = i128::from(most.0) * i128::from(any.0) / i128::from(known.0.max(1));
        let needed = self.with_margin(grown.try_into().unwrap_or(0)) + wish.signal_lead.0 as u64;
        Limit::Finite(round_time(needed)).min(wish.request.time_limit())
    }

    /// Only if every run has the figure.
    fn peak(&self, of: impl Fn(&Phase) -> Option<u64>) -> Option<u64> {
        self.phases.iter().try_fold(0, |most, it| Some(of(it)?.max(most)))
    }

    /// Less is asked for only on one node, where a peak says what the whole job needs.
    fn request(&self, wish: &Wish) -> Request {
        let Wish { size, .. } = wish;
        let mut request = if self.uses_gpus() { wish.request.clone() } else { without_gpus(wish) };
        (request.limit, request.least_limit) = (Some(self.limit(wish)), None);
        let may_lower = self.is_well_known() && size.nodes == 1;
        let mut edits = Vec::new();
        let is_own_count = size.tasks == 1 && !request.exclusive && request.cpus_per_gpu.is_none();
        let cpus = self.peak(|it| it.peak_cpu_milli).map(cpus_for);
        let cpus = cpus.filter(|it| is_worthwhile(*it, request.cpus_per_task.into()));
        edits.extend(cpus.filter(|_| may_lower && is_own_count).map(|it| Edit::Cpus(it as u32)));
        let peak = self.peak(|it| it.peak_memory_kib);
        let mib = peak.map(|kib| round_mib(self.with_margin(kib.div_ceil(1024))));
        let mib = mib.filter(|mib| match request.memory {
            // Another partition's default could be too little.
            Memory::Unspecified => !self.uses_gpus(),
            _ => may_lower && is_worthwhile(*mib, size.memory_mib),
        });
        edits.extend(mib.map(|mib| Edit::Memory(Memory::PerNode(mib))));
        Edit::all(&edits, &request)
    }

    /// GPU work stays where it is. The rest goes where it would start soonest, but not where it
    /// could newly be preempted, and beside GPUs only if that saves it its own length.
    pub fn place(&self, tryout: &Tryout, others: &[Name], is_guest: bool) -> Option<Placed> {
        let (request, cluster) = (self.request(tryout.wish), tryout.state.cluster());
        if self.uses_gpus() {
            return Some(Placed { wait: tryout.admit(&request).ok()?.wait(), request });
        }
        let offers = request.partitions.iter().chain(others).filter_map(|name| {
            let moved = Edit::all(&[Edit::Partition(name.clone())], &request);
            // A constraint that only GPU nodes meet was meant for the GPUs.
            let freed = Request { features: Features::default(), ..moved.clone() };
            let (admitted, request) =
                [moved, freed].into_iter().find_map(|it| Some((tryout.admit(&it).ok()?, it)))?;
            (is_guest || admitted.job.preemptible.is_none()).then_some(())?;
            let nodes = &cluster.partitions.iter().find(|it| it.name == *name)?.nodes;
            let has_gpus = nodes.iter().all(|it| cluster.nodes[it.index()].gpu_pools().count() > 0);
            let (wait, toll) = (admitted.wait(), has_gpus.then(|| self.typical_length()));
            let rank = (wait.is_none(), wait.unwrap_or_default() + toll.unwrap_or_default());
            Some((rank, Placed { request, wait }))
        });
        offers.min_by_key(|(rank, _)| *rank).map(|(_, placed)| placed)
    }
}

/// With the same tasks, CPUs and memory, and none of what ties it to GPUs. Its datasets stay.
fn without_gpus(wish: &Wish) -> Request {
    let (mut request, size) = (wish.request.clone(), wish.size);
    request.gres.retain(|it| ![GPU, SHARD].contains(&&*it.name));
    request.change_wants(|wants| {
        (wants.gpu_memory_mib, wants.hardware, wants.prefer) = Default::default();
    });
    if request.cpus_per_gpu.is_some() || request.exclusive {
        let each = size.cpus / u64::from(size.tasks.max(1));
        request.cpus_per_task = each.try_into().unwrap_or(u32::MAX).max(1);
    }
    if request.exclusive || matches!(request.memory, Memory::PerGpu(_) | Memory::All) {
        let each = size.memory_mib.div_ceil(size.nodes.max(1).into());
        request.memory = if each > 0 { Memory::PerNode(each) } else { Memory::Unspecified };
    }
    (request.cpus_per_gpu, request.exclusive, request.required_nodes) = Default::default();
    request
}
