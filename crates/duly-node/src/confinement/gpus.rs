//! How a job's processes name its GPUs.
//!
//! A vendor's runtime numbers only the devices that it can open. So behind a fence the job's first
//! GPU is 0, whatever its number on the node. Beside MIG, GPUs are named by their UUIDs.

use std::borrow::Cow;

use duly_core::{GpuSet, GpuShare};
use duly_slurm::{CLOSEST_GPUS_VARIABLE, DEVICE_LISTS, GPU_MEMORY_VARIABLE};
use duly_wire::Gpu;
use duly_wire::step::{Binding, Task};

/// By the node's numbers.
const STEP_VARIABLE: &str = "SLURM_STEP_GPUS";
const CUDA_VARIABLE: &str = DEVICE_LISTS[0];

#[derive(Default)]
pub struct OwnGpus {
    /// With their numbers on the node. There are none where the node's are only declared.
    gpus: Vec<(u32, Gpu)>,
    is_fenced: bool,
    memory_mib: Option<u64>,
}

impl OwnGpus {
    pub fn new(gpus: Vec<(u32, Gpu)>, is_fenced: bool) -> Self {
        Self { gpus, is_fenced, memory_mib: None }
    }

    /// What the node declares comes first, since the plan has counted that.
    pub fn settle_memory(&mut self, share: Option<GpuShare>, smallest_mib: Option<u64>) {
        let whole = self.gpus.iter().map(|(_, gpu)| gpu.memory_mib).min().flatten();
        self.memory_mib = match share {
            Some(GpuShare { shards, of, memory_mib }) => {
                memory_mib.or_else(|| whole?.checked_mul(shards)?.checked_div(of))
            }
            None => smallest_mib.or(whole),
        };
    }

    pub fn memory_mib(&self) -> Option<u64> {
        self.memory_mib
    }

    pub fn near_cpus(&self) -> Vec<u32> {
        self.gpus.iter().flat_map(|(_, gpu)| &gpu.near_cpus).copied().collect()
    }

    pub fn script_variables(&self) -> Vec<(&'static str, String)> {
        self.variables(&Vec::from_iter(0..self.gpus.len()))
    }

    /// By the node's numbers: one task's, or else all.
    pub fn numbers(&self, task: Option<&Task>) -> GpuSet {
        let chosen = task.map_or_else(|| (0..self.gpus.len()).collect(), |it| self.choose(it).0);
        GpuSet(chosen.iter().fold(0, |set, &at| set | 1 << self.gpus[at].0))
    }

    /// The positions of the task's GPUs, and whether it has asked for the closest.
    fn choose(&self, task: &Task) -> (Vec<usize>, bool) {
        let value = |name: &str| task.environment.iter().find(|it| it.0 == name)?.1.to_str();
        let wants_closest = value(CLOSEST_GPUS_VARIABLE).is_some();
        let position = |number: &str| self.gpus.iter().position(|it| number.parse() == Ok(it.0));
        let mut chosen =
            Vec::from_iter(value(STEP_VARIABLE).unwrap_or("").split(',').filter_map(position));
        if let (true, Binding::Cpus(cpus)) = (wants_closest, &task.binding) {
            let is_near =
                |at: &usize| self.gpus[*at].1.near_cpus.iter().any(|cpu| cpus.contains(cpu));
            if chosen.iter().any(is_near) {
                chosen.retain(is_near);
            }
        }
        (chosen, wants_closest)
    }

    pub fn place<'a>(&self, task: &'a Task) -> Cow<'a, Task> {
        let (chosen, wants_closest) = self.choose(task);
        if chosen.is_empty() && !wants_closest && self.memory_mib.is_none() {
            return Cow::Borrowed(task);
        }
        let mut own = self.variables(&chosen);
        own.extend((!chosen.is_empty()).then(|| (STEP_VARIABLE, self.list(&chosen, false))));
        let mut task = task.clone();
        task.environment
            .retain(|(name, _)| name != CLOSEST_GPUS_VARIABLE && own.iter().all(|it| name != it.0));
        task.environment.extend(own.into_iter().map(|(name, value)| (name.into(), value.into())));
        Cow::Owned(task)
    }

    /// For those at these positions among the job's.
    fn variables(&self, chosen: &[usize]) -> Vec<(&'static str, String)> {
        let mut all =
            Vec::from_iter(self.memory_mib.map(|it| (GPU_MEMORY_VARIABLE, it.to_string())));
        if chosen.is_empty() {
            return all;
        }
        let uuids: Option<Vec<_>> =
            chosen.iter().map(|&at| self.gpus[at].1.uuid.as_deref()).collect();
        all.extend(DEVICE_LISTS.map(
            |name| match uuids.as_ref().filter(|_| name == CUDA_VARIABLE) {
                Some(uuids) => (name, uuids.join(",")),
                None => (name, self.list(chosen, self.is_fenced)),
            },
        ));
        // Left to itself, CUDA numbers the fastest first.
        all.push(("CUDA_DEVICE_ORDER", "PCI_BUS_ID".to_owned()));
        all
    }

    fn list(&self, chosen: &[usize], is_renumbered: bool) -> String {
        let number = |&at: &usize| if is_renumbered { at as u32 } else { self.gpus[at].0 };
        chosen.iter().map(|at| number(at).to_string()).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn gpu(minor: u32) -> Gpu {
        Gpu {
            model: "".into(),
            file: Path::new("/dev/null").into(),
            major: 195,
            minor,
            near_cpus: vec![minor / 2],
            memory_mib: Some(8000),
            uuid: None,
            mig: None,
        }
    }

    /// For a job with GPUs 1, 2 and 3, of which the first is near CPU 0 and the others near CPU 1.
    fn seen(is_fenced: bool, of_step: &str, closest_to: Option<u32>) -> String {
        let gpus = OwnGpus::new((1..4).map(|number| (number, gpu(number))).collect(), is_fenced);
        let names = [STEP_VARIABLE, DEVICE_LISTS[0]]
            .into_iter()
            .chain(closest_to.map(|_| CLOSEST_GPUS_VARIABLE));
        let environment = names.map(|name| (name.into(), of_step.into())).collect();
        let binding = Binding::Cpus(Vec::from_iter(closest_to));
        let task = Task { environment, binding, ..Task::default() };
        let placed = gpus.place(&task);
        let values = |name| placed.environment.iter().filter(move |it| it.0 == name);
        let all =
            [DEVICE_LISTS[0], STEP_VARIABLE, CLOSEST_GPUS_VARIABLE].into_iter().flat_map(values);
        all.map(|it| it.1.to_str().unwrap()).collect::<Vec<_>>().join(" of ")
    }

    #[test]
    fn behind_a_fence_gpus_are_numbered_from_0() {
        assert_eq!(seen(true, "1,3", None), "0,2 of 1,3");
        assert_eq!(seen(false, "1,3", None), "1,3 of 1,3");
    }

    #[test]
    fn a_share_is_a_part_of_the_declared_memory_or_else_of_the_real() {
        let told = |real: &[u32], share: Option<Option<u64>>| {
            let mut gpus = OwnGpus::new(real.iter().map(|&it| (it, gpu(it))).collect(), true);
            let share = share.map(|memory_mib| GpuShare { shards: 1, of: 4, memory_mib });
            gpus.settle_memory(share, Some(1500));
            let task = Task::default();
            let variables = &gpus.place(&task).environment;
            variables.iter().find(|it| it.0 == GPU_MEMORY_VARIABLE)?.1.to_str()?.parse().ok()
        };
        let shares = [Some(Some(2048)), Some(None), None];
        assert_eq!(shares.map(|it| told(&[0], it)), [Some(2048), Some(2000), Some(1500)]);
        assert_eq!(shares.map(|it| told(&[], it)), [Some(2048), None, Some(1500)]);
        let mut undeclared = OwnGpus::new(vec![(0, gpu(0))], true);
        undeclared.settle_memory(None, None);
        assert_eq!(undeclared.memory_mib(), Some(8000));
    }

    #[test]
    fn the_closest_are_those_near_the_tasks_cpus_or_else_all() {
        assert_eq!(seen(true, "1,2,3", Some(0)), "0 of 1");
        assert_eq!(seen(true, "1,2,3", Some(1)), "1,2 of 2,3");
        assert_eq!(seen(true, "2,3", Some(0)), "1,2 of 2,3");
    }
}
