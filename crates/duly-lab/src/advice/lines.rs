//! Changes to a request, and the directives that make them.

use duly_core::{
    Features, GPU, GresRequest, JobSpec, Limit, Memory, Name, Partition, Per, Request, Span, State,
};
use duly_slurm::labels;
use duly_slurm::syntax::parse_wanted_gres;
use serde::{Deserialize, Serialize};

use super::tryout::Wish;
use crate::why::slurm_time;

#[derive(Clone, Debug)]
pub(super) enum Edit {
    Time(Span),
    Memory(Memory),
    /// These two keep the job's memory where that goes by their count.
    Cpus(u32),
    Gpus(u64),
    Partition(Name),
    GpuKind(Option<Name>),
    Features(Features),
}

/// How the GPUs were asked for. `sbatch` refuses a second spelling beside the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum GpuForm {
    /// With `--gres`, `--gpus` or `--gpus-per-task`.
    Plain,
    PerNode,
    /// Several options must agree, so no one line can change it.
    Tied,
}

impl GpuForm {
    pub fn of(spec: &JobSpec) -> Self {
        let has = |label| labels::get(spec, label).is_some();
        let counts = [labels::TRES_PER_NODE, labels::TRES_PER_JOB, labels::TRES_PER_TASK];
        let typed =
            counts.into_iter().filter_map(|it| parse_wanted_gres(labels::get(spec, it)?).ok());
        let count = typed.filter(|pools| pools.iter().any(|it| *it.name == *GPU)).count();
        if count > 1 || has(labels::TRES_PER_SOCKET) || has(labels::NTASKS_PER_GPU) {
            Self::Tied
        } else if has(labels::GPUS_PER_NODE) {
            Self::PerNode
        } else {
            Self::Plain
        }
    }
}

pub(super) fn gpus_of(request: &Request) -> Option<&GresRequest> {
    request.gres.iter().find(|it| *it.name == *GPU)
}

impl Edit {
    pub fn all(edits: &[Self], request: &Request) -> Request {
        let mut request = request.clone();
        edits.iter().for_each(|edit| edit.make(&mut request));
        request
    }

    fn make(&self, request: &mut Request) {
        let spread =
            |mib: &mut u64, old: u64, new: u64| *mib = mib.saturating_mul(old).div_ceil(new);
        let gpus = request.gres.iter_mut().find(|it| *it.name == *GPU);
        match (self.clone(), gpus) {
            (Self::Time(limit), _) => {
                request.limit = Some(Limit::Finite(limit));
                request.least_limit = request.least_limit.map(|least| least.min(limit));
            }
            (Self::Memory(memory), _) => request.memory = memory,
            (Self::Cpus(count), _) => {
                if let Memory::PerCpu(mib) = &mut request.memory {
                    spread(mib, request.cpus_per_task.into(), count.into());
                }
                request.cpus_per_task = count;
            }
            (Self::Gpus(count), Some(gpus)) => {
                if let Memory::PerGpu(mib) = &mut request.memory {
                    spread(mib, gpus.count, count);
                }
                gpus.count = count;
            }
            (Self::Partition(name), _) => request.partitions = vec![name],
            (Self::GpuKind(kind), Some(gpus)) => gpus.kind = kind,
            (Self::Features(features), _) => request.features = features,
            (Self::Gpus(_) | Self::GpuKind(_), None) => {}
        }
    }
}

/// In whole GiB where it is that.
pub(super) fn spell_mib(mib: u64) -> String {
    if mib.is_multiple_of(1024) { format!("{}G", mib / 1024) } else { format!("{mib}M") }
}

pub(super) fn spell_time(span: Span) -> String {
    slurm_time((span.as_seconds().max(0) as u64).div_ceil(60))
}

pub(super) fn spell_limit(limit: Limit) -> String {
    limit.finite().map_or("UNLIMITED".to_owned(), spell_time)
}

pub(super) fn spell_memory(memory: Memory) -> Option<String> {
    match memory {
        Memory::PerNode(mib) => Some(format!("--mem={}", spell_mib(mib))),
        Memory::PerCpu(mib) => Some(format!("--mem-per-cpu={}", spell_mib(mib))),
        Memory::PerGpu(mib) => Some(format!("--mem-per-gpu={}", spell_mib(mib))),
        Memory::All => Some("--mem=0".to_owned()),
        Memory::Unspecified => None,
    }
}

pub(super) fn spell_features(Features(choices): &Features) -> String {
    let choice = |all: &Vec<Name>| match all.len() > 1 && choices.len() > 1 {
        true => format!("({})", all.join("&")),
        false => all.join("&"),
    };
    choices.iter().map(choice).collect::<Vec<_>>().join("|")
}

pub(super) fn spell_gpus(request: &Request, gpus: &GresRequest, form: GpuForm) -> String {
    let amount = |it: &GresRequest| match &it.kind {
        Some(kind) => format!("{kind}:{}", it.count),
        None => it.count.to_string(),
    };
    match gpus.per {
        Per::Task => format!("--gpus-per-task={}", amount(gpus)),
        Per::Job => format!("--gpus={}", amount(gpus)),
        Per::Node if form == GpuForm::PerNode => format!("--gpus-per-node={}", amount(gpus)),
        Per::Node => {
            let all = request.gres.iter().filter(|it| it.per == Per::Node);
            let all: Vec<_> = all.map(|it| format!("{}:{}", it.name, amount(it))).collect();
            format!("--gres={}", all.join(","))
        }
    }
}

/// As in `--time=1:00:00`.
pub(super) fn options(state: &State, wish: &Wish, new: &Request) -> Vec<String> {
    let old = &wish.request;
    // A script may leave these to its partition, and another's defaults could be too little.
    let first = |request: &Request| -> Option<&Partition> {
        state.cluster().partitions.iter().find(|it| request.partitions.first() == Some(&it.name))
    };
    let default_time = |request| first(request).map(|it| it.default_time.unwrap_or(it.max_time));
    let default_memory = |request| first(request).map(|it| it.default_memory);

    let mut options = Vec::new();
    if old.limit != new.limit || default_time(old) != default_time(new) {
        options.extend(new.limit.map(|limit| format!("--time={}", spell_limit(limit))));
    }
    if let Some(least) = new.least_limit.filter(|_| old.least_limit != new.least_limit) {
        options.push(format!("--time-min={}", spell_time(least)));
    }
    if old.memory != new.memory || default_memory(old) != default_memory(new) {
        options.extend(spell_memory(new.memory));
    }
    if old.cpus_per_task != new.cpus_per_task {
        options.push(format!("--cpus-per-task={}", new.cpus_per_task));
    }
    if let Some(gpus) = gpus_of(new).filter(|it| gpus_of(old) != Some(it)) {
        options.push(spell_gpus(new, gpus, wish.gpu_form));
    }
    if old.partitions != new.partitions {
        options.push(format!("--partition={}", new.partitions.join(",")));
    }
    if old.features != new.features {
        options.push(format!("--constraint=\"{}\"", spell_features(&new.features)));
    }
    options
}

pub(super) fn lines(state: &State, wish: &Wish, new: &Request) -> Vec<String> {
    options(state, wish, new).iter().map(|option| format!("#SBATCH {option}")).collect()
}
