//! Keeping a job to what it was given.
//!
//! A limit for which the host has no means is left out, as `duly doctor` says. One for which it has
//! the means either holds, or the job does not start.

mod cgroups;
mod cores;
mod devices;
mod disks;
pub mod doctor;
mod gpus;
mod job_memory;
mod kernel;
mod memory;
mod scratch;

use std::borrow::Cow;
use std::cell::RefCell;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use duly_core::{GpuSet, JobId, Name, ShareView};
use duly_slurm::srun::words;
use duly_wire::step::Task;
use duly_wire::{Cpu, Declared, Launch, MemoryKills, Totals};

use crate::gauges::{self, CgroupMemory};
use crate::launcher::{Failure, cannot};
use crate::process::{Cgroup, Meter, Trail, sys};
use crate::spool::AttemptDir;
use crate::{complain, hardware};
use cgroups::Cgroups;
use cores::OwnCores;
use gpus::OwnGpus;
use job_memory::JobMemory;
use scratch::Scratch;

pub use memory::Memory;
pub use scratch::remove as remove_scratch;

/// All that holds one attempt on one node.
pub struct Enclosure {
    job: JobId,
    node: Name,
    cgroups: Cgroups,
    memory: Option<JobMemory>,
    cores: Option<RefCell<OwnCores>>,
    gpus: OwnGpus,
    scratch: Option<Scratch>,
}

impl Enclosure {
    pub fn new(launch: &Launch, dir: &AttemptDir, trail: &Trail) -> Result<Self, Failure> {
        let share = launch.own_share().ok_or("the job has no share of this node")?;
        // Several clusters may share one parent cgroup, and each has a job 1.
        let claim = trail.0.metadata().map_err(cannot("read the claim"))?;
        let name = format!("{}-{}-{}", launch.attempt.job, std::process::id(), claim.ino());
        let mut enclosure = Self {
            job: launch.job.id,
            node: share.node.clone(),
            cgroups: Cgroups::new(name, trail),
            memory: None,
            cores: None,
            gpus: OwnGpus::default(),
            scratch: None,
        };
        match enclosure.fit_out(launch, share, dir, trail) {
            Ok(()) => Ok(enclosure),
            Err(failure) => {
                enclosure.release();
                Err(failure)
            }
        }
    }

    fn fit_out(
        &mut self,
        launch: &Launch,
        share: &ShareView,
        dir: &AttemptDir,
        trail: &Trail,
    ) -> Result<(), Failure> {
        let rules = &launch.rules.confinement;
        if rules.memory
            && let Some((cgroup, is_unified)) = self.cgroups.with("memory", trail)?
        {
            let memory = Memory::limit(cgroup, is_unified, share.memory_mib, rules);
            self.memory = Some(JobMemory::new(memory.map_err(cannot("limit its memory"))?, rules));
        }
        if let Some(most) = rules.max_processes
            && let Some((cgroup, _)) = self.cgroups.with("pids", trail)?
        {
            cgroup.set("pids.max", &most.to_string()).map_err(cannot("limit its processes"))?;
        }
        if let Some(rate) = launch.enforcement.disk_mib_per_s {
            self.limit_disks(rate, trail)?;
        }
        // Under an external launcher too: profiles, task prologs and epilogs never pass through it.
        if let Some(declared) = launch.declared {
            self.take_hardware(launch, share, declared, dir.node_dir(), trail)?;
        }
        self.gpus.settle_memory(share.gpu_share, launch.enforcement.smallest_gpu_mib);
        if rules.private_tmp && scratch::is_possible() {
            let scratch = Scratch::new(self.job, rules.tmp_base.as_deref(), trail);
            self.scratch = Some(scratch.map_err(cannot("make its own /tmp"))?);
        }
        Ok(())
    }

    fn limit_disks(&mut self, mib_per_s: u64, trail: &Trail) -> Result<(), Failure> {
        for controller in disks::CONTROLLERS {
            if let Some((cgroup, is_unified)) = self.cgroups.with(controller, trail)? {
                let limited = disks::limit(&cgroup, is_unified, &disks::local(), mib_per_s);
                return limited.map_err(cannot("limit its use of the disks"));
            }
        }
        Ok(())
    }

    /// A node that claims more than its machine has cannot say which part is a job's.
    fn take_hardware(
        &mut self,
        launch: &Launch,
        share: &ShareView,
        declared: Declared,
        node_dir: &Path,
        trail: &Trail,
    ) -> Result<(), Failure> {
        let rules = &launch.rules.confinement;
        let machine = hardware::recall(node_dir).map_err(cannot("read the node's hardware"))?;
        let beside_gpus = Vec::from_iter(machine.gpus.iter().flat_map(|it| &it.near_cpus).copied());
        if (1..=machine.gpus.len()).contains(&(declared.gpus as usize)) {
            let is_own = |(number, _): &(u32, _)| share.gpus.iter().any(|own| own == *number);
            let (own, others): (Vec<_>, Vec<_>) = (0..).zip(machine.gpus).partition(is_own);
            let others = devices::barred(&own, &others);
            let is_fenced = rules.devices && devices::deny(&others, &mut self.cgroups, trail)?;
            self.gpus = OwnGpus::new(own, is_fenced);
        }
        if rules.cores && declared.cpus as usize <= machine.cpus.len() {
            let wish = cores::Wish::new(machine.cpus, declared.cpus, share.cpus)
                .by_gpus(self.gpus.near_cpus(), beside_gpus);
            let cgroup =
                if wish.is_for_all() { None } else { self.cgroups.with("cpuset", trail)? };
            let cores =
                OwnCores::take(wish, node_dir, cgroup).map_err(cannot("give it its cores"))?;
            self.cores = Some(cores.into());
        }
        Ok(())
    }

    /// A step's own limit, unless the job has none or that one is as low.
    pub fn limit_step(&self, number: u32, held_mib: u64) -> Result<Option<Rc<Memory>>, Failure> {
        let limited = self.memory.as_ref().map_or(Ok(None), |it| it.limit_step(number, held_mib));
        limited.map_err(cannot("limit the step's memory"))
    }

    /// Runs `body` in a copy of this process, and returns the copy's pid. `body` is told whether the
    /// copy is inside, and must run nothing of the job's if it is not.
    pub fn fork(
        &self,
        step: Option<&Memory>,
        body: impl FnOnce(Result<(), Failure>),
    ) -> Result<i32, Failure> {
        let inner = step.map(Memory::cgroup).or_else(|| self.memory.as_ref()?.rest());
        let cradle = self.cgroups.open_unified(inner);
        let forked = sys::fork(cradle.as_ref().map(AsFd::as_fd), |is_placed| {
            body(self.enter(inner, is_placed))
        });
        forked.map_err(cannot("start a process"))
    }

    fn enter(&self, inner: Option<&Cgroup>, is_placed: bool) -> Result<(), Failure> {
        self.cgroups.join(inner, is_placed)?;
        if self.memory.is_some() {
            memory::become_killable();
        }
        if let Some(cores) = &self.cores {
            cores.borrow().enter().map_err(cannot("move to its cores"))?;
        }
        self.scratch.iter().try_for_each(Scratch::enter).map_err(cannot("enter its own /tmp"))
    }

    /// If it is kept to some.
    pub fn cpus(&self) -> Option<Vec<Cpu>> {
        self.cores.as_ref().map(|cores| cores.borrow().cpus().to_vec())
    }

    /// For a job that is suspended, since the next one is given the same CPUs.
    pub fn yield_cores(&self) {
        self.cores.iter().for_each(|cores| cores.borrow_mut().give_up());
    }

    pub fn retake_cores(&self, pids: impl FnOnce() -> Vec<i32>) {
        if let Some(Err(error)) = self.cores.as_ref().map(|cores| cores.borrow_mut().retake(pids)) {
            complain(format_args!("job {} goes on on its former cores: {error}", self.job));
        }
    }

    /// They take the place of those that name the job's GPUs by the node's numbers.
    pub fn script_variables(&self) -> Vec<(&'static str, String)> {
        self.gpus.script_variables()
    }

    /// The task, with its GPUs as it will see them.
    pub fn place<'a>(&self, task: &'a Task) -> Cow<'a, Task> {
        self.gpus.place(task)
    }

    /// Its share, or all of its smallest GPU.
    pub fn gpu_memory_mib(&self) -> Option<u64> {
        self.gpus.memory_mib()
    }

    /// Only real devices count.
    pub fn gpus_of(&self, task: &Task) -> GpuSet {
        self.gpus.numbers(Some(task))
    }

    /// The meter's, and better figures where the job's cgroups have them.
    pub fn totals(&self, meter: &mut Meter) -> Totals {
        let unified = self.cgroups.unified();
        let limited =
            self.memory.as_ref().map(JobMemory::whole).map(|it| (it.cgroup(), it.is_unified));
        let mut totals = meter.totals(|disk_bytes| {
            let (cgroup, is_unified) = limited.or(unified.map(|it| (it, true)))?;
            CgroupMemory::read(cgroup.path(), is_unified, disk_bytes)
        });
        unified.iter().for_each(|cgroup| gauges::read_unified(cgroup.path(), &mut totals));
        Totals { gpus: self.gpus.numbers(None), ..totals }
    }

    pub fn memory_kills(&self) -> Option<MemoryKills> {
        self.memory.as_ref()?.kills()
    }

    /// Those in one step that has its own limit, or else those outside all such steps.
    pub fn memory_kills_in(&self, step: Option<&Memory>) -> Option<MemoryKills> {
        self.memory.as_ref()?.kills_in(step)
    }

    /// For the standard error of a step, which is a number or `batch`.
    pub fn memory_notice(&self, step: &str, kills: MemoryKills) -> String {
        let (job, node) = (self.job, &self.node);
        let advice = match memory::is_at_limit(&kills) {
            true => "ask for more with --mem",
            false => "the node itself ran short",
        };
        let slurms = words::memory_kills(job, step, kills.count);
        format!("{slurms}\nduly: job {job} ran out of memory on {node}: {kills}; {advice}\n")
    }

    pub fn kill(&self) {
        self.cgroups.kill();
    }

    /// Kills whatever is left inside.
    pub fn release(self) {
        self.cgroups.remove();
        if let Some(Err(error)) = self.scratch.map(Scratch::remove) {
            complain(format_args!("cannot remove the /tmp of job {}: {error}", self.job));
        }
    }
}
