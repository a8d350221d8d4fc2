//! Which of a node's CPUs are a job's.
//!
//! The controller counts CPUs and names none. So a supervisor takes one by locking the byte of that
//! number in a file of the node's, and the kernel gives it back however the supervisor ends.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use duly_wire::Cpu;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_setaffinity};

use super::kernel::{lock_byte, prefer_local_memory};
use crate::process::Cgroup;

pub struct Wish {
    /// What the node counts as one CPU: a thread, or a core with all its threads.
    units: Vec<Vec<Cpu>>,
    count: usize,
    /// The CPUs that are near its own GPUs.
    near: Vec<u32>,
    /// Those near any GPU, which the jobs with GPUs will want.
    coveted: Vec<u32>,
}

pub struct OwnCores {
    wish: Wish,
    file: PathBuf,
    claim: Option<File>,
    cpus: Vec<Cpu>,
    /// Without it there is only the affinity, which a job can widen.
    cgroup: Option<Cgroup>,
}

impl Wish {
    /// A node that declares no more CPUs than it has cores gives out whole cores.
    pub fn new(machine: Vec<Cpu>, declared: u32, count: u32) -> Self {
        let cores = machine.chunk_by(|one, next| one.core == next.core);
        let units = match declared as usize <= cores.clone().count() {
            true => cores.map(<[Cpu]>::to_vec).collect(),
            false => machine.iter().map(|cpu| vec![*cpu]).collect(),
        };
        Self { units, count: count.max(1) as usize, near: Vec::new(), coveted: Vec::new() }
    }

    pub fn by_gpus(self, near: Vec<u32>, coveted: Vec<u32>) -> Self {
        Self { near, coveted, ..self }
    }

    pub fn is_for_all(&self) -> bool {
        self.count >= self.units.len()
    }

    /// Best first: those that it had, those near its GPUs, and then a NUMA node that holds the rest of
    /// the job, or else the roomiest. Of several that hold it, one with no GPU comes first, and then
    /// the one with the least to spare. A job that fills whole cores takes free ones, and any other
    /// fills up a broken one. Where too few are free, the rest are shared.
    fn rank(&self, is_free: impl Fn(&Cpu) -> bool, former: &[Cpu]) -> Vec<&[Cpu]> {
        let mut near_and_free = 0;
        let (mut in_domain, mut in_core) =
            (BTreeMap::<u32, usize>::new(), BTreeMap::<u32, usize>::new());
        for cpu in self.units.iter().map(|unit| &unit[0]).filter(|cpu| is_free(cpu)) {
            *in_domain.entry(cpu.domain).or_default() += 1;
            *in_core.entry(cpu.core).or_default() += 1;
            near_and_free += usize::from(self.near.contains(&cpu.number));
        }
        let whole = in_core.values().copied().max().unwrap_or(1);
        let mut units = Vec::from_iter(self.units.iter().map(Vec::as_slice));
        units.sort_by_cached_key(|unit| {
            let cpu = &unit[0];
            let room = in_domain.get(&cpu.domain).copied().unwrap_or(0);
            let is_far = !self.near.contains(&cpu.number);
            let need = self.count.saturating_sub(if is_far { near_and_free } else { 0 });
            let fit = match room >= need {
                true => (false, self.coveted.contains(&cpu.number), room),
                false => (true, false, usize::MAX - room),
            };
            let is_whole = in_core.get(&cpu.core) == Some(&whole);
            (
                !is_free(cpu),
                !former.contains(cpu),
                is_far,
                fit,
                cpu.domain,
                is_whole != (self.count >= whole),
            )
        });
        units
    }
}

impl OwnCores {
    /// `cgroup` comes with whether it is of v2.
    pub fn take(wish: Wish, node_dir: &Path, cgroup: Option<(Cgroup, bool)>) -> io::Result<Self> {
        if let Some((cgroup, false)) = &cgroup {
            // Under v1, a new one has no memory nodes.
            let nodes = fs::read_to_string(cgroup.path().with_file_name("cpuset.mems"))?;
            cgroup.set("cpuset.mems", &nodes)?;
        }
        let (file, cgroup) = (node_dir.join("cores"), cgroup.map(|(cgroup, _)| cgroup));
        let mut cores = Self { wish, file, claim: None, cpus: Vec::new(), cgroup };
        cores.choose()?;
        Ok(cores)
    }

    pub fn cpus(&self) -> &[Cpu] {
        &self.cpus
    }

    fn choose(&mut self) -> io::Result<()> {
        let open = || OpenOptions::new().append(true).create(true).mode(0o600).open(&self.file);
        // One supervisor chooses at a time, and what it has only tried is free again before the next.
        let turn = File::open(self.file.parent().unwrap_or(&self.file).join("spool"))?;
        turn.lock()?;
        let (trial, mut free) = (open()?, Vec::new());
        for cpu in self.wish.units.iter().flatten() {
            free.extend(lock_byte(trial.as_fd(), cpu.number)?.then_some(cpu.number));
        }
        drop(trial);
        let ranked = self.wish.rank(|cpu| free.contains(&cpu.number), &self.cpus);
        let mut cpus = Vec::from_iter(ranked.into_iter().take(self.wish.count).flatten().copied());
        cpus.sort();
        let claim = open()?;
        cpus.iter().try_for_each(|cpu| lock_byte(claim.as_fd(), cpu.number).map(drop))?;
        drop(turn);
        if let Some(cgroup) = self.cgroup.as_ref().filter(|_| cpus != self.cpus) {
            let numbers = Vec::from_iter(cpus.iter().map(|cpu| cpu.number.to_string()));
            cgroup.set("cpuset.cpus", &numbers.join(","))?;
        }
        (self.cpus, self.claim) = (cpus, Some(claim));
        Ok(())
    }

    /// For a process that has just joined the job's cgroups.
    pub fn enter(&self) -> io::Result<()> {
        prefer_local_memory();
        match self.cgroup {
            Some(_) => Ok(()),
            None => Ok(sched_setaffinity(None, &self.set())?),
        }
    }

    fn set(&self) -> CpuSet {
        let mut set = CpuSet::new();
        self.cpus.iter().for_each(|cpu| set.set(cpu.number as usize));
        set
    }

    pub fn give_up(&mut self) {
        self.claim = None;
    }

    /// The job's processes must be stopped. If they have to move, their tasks' bindings are lost.
    pub fn retake(&mut self, pids: impl FnOnce() -> Vec<i32>) -> io::Result<()> {
        let former = self.cpus.clone();
        if self.claim.is_none() {
            self.choose()?;
        }
        for pid in if self.cpus == former { Vec::new() } else { pids() } {
            for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten()
            {
                let id = thread.file_name().to_str().and_then(|it| Pid::from_raw(it.parse().ok()?));
                // One that has just been killed needs none.
                let _ = id.map(|id| sched_setaffinity(Some(id), &self.set()));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Two NUMA nodes, each with two cores of two threads. CPU N and N + 4 share a core.
    struct Node(TempDir);

    impl Node {
        fn new() -> Self {
            let dir = TempDir::new().unwrap();
            fs::create_dir(dir.path().join("spool")).unwrap();
            Self(dir)
        }

        fn job(&self, declared: u32, count: u32, near: &[u32]) -> OwnCores {
            let cpu = |number| Cpu { socket: 0, core: number % 4, number, domain: number % 4 / 2 };
            let wish = Wish::new([0, 4, 1, 5, 2, 6, 3, 7].map(cpu).into(), declared, count);
            OwnCores::take(wish.by_gpus(near.into(), Vec::new()), self.0.path(), None).unwrap()
        }
    }

    fn numbers(cores: &OwnCores) -> Vec<u32> {
        cores.cpus().iter().map(|cpu| cpu.number).collect()
    }

    #[test]
    fn jobs_keep_to_one_numa_node_and_to_whole_cores_where_they_can() {
        let node = Node::new();
        let jobs = [1, 2, 4, 1].map(|count| node.job(8, count, &[]));
        assert_eq!(jobs.each_ref().map(numbers), [&[0][..], &[1, 5], &[2, 6, 3, 7], &[4]]);
        // With none free, a job still has no more than its count.
        assert_eq!(numbers(&node.job(8, 2, &[])).len(), 2);
        drop(jobs);
        assert_eq!(numbers(&node.job(8, 2, &[3, 7])), [3, 7]);
    }

    /// The NUMA node of each CPU that a job gets. Node N has CPUs 10N and up, as many as are free.
    fn domains(free: &[u32], count: u32, own_gpus: &[u32], all_gpus: &[u32]) -> Vec<u32> {
        let cpu = |number| Cpu { socket: 0, core: number, number, domain: number / 10 };
        let beside = |all: &[u32]| all.iter().flat_map(|it| it * 10..it * 10 + 10).collect();
        let machine = (0..free.len() as u32 * 10).map(cpu).collect();
        let wish = Wish::new(machine, 1, count).by_gpus(beside(own_gpus), beside(all_gpus));
        let ranked = wish.rank(|cpu| cpu.number % 10 < free[cpu.domain as usize], &[]);
        ranked[..count as usize].iter().map(|unit| unit[0].domain).collect()
    }

    #[test]
    fn a_job_is_beside_its_gpus_and_on_few_numa_nodes_and_leaves_others_theirs() {
        assert_eq!(domains(&[4, 9, 2], 2, &[1], &[1]), [1, 1]);
        assert_eq!(domains(&[2, 9, 3], 3, &[0, 1], &[0, 1]), [1, 1, 1]);
        // What does not fit beside its GPU breaks up no roomier node than it must.
        assert_eq!(domains(&[2, 9, 2], 4, &[0], &[0]), [0, 0, 2, 2]);
        assert_eq!(domains(&[2, 9], 2, &[], &[0]), [1, 1]);
        assert_eq!(domains(&[3, 2, 2], 3, &[], &[0]), [0, 0, 0]);
        assert_eq!(domains(&[1, 2, 3], 5, &[], &[]), [2, 2, 2, 1, 1]);
    }

    #[test]
    fn a_node_that_counts_cores_gives_all_their_threads() {
        assert_eq!(numbers(&Node::new().job(4, 2, &[])), [0, 4, 1, 5]);
    }

    #[test]
    fn a_suspended_job_lends_its_cores_and_takes_the_same_or_others() {
        let node = Node::new();
        let (first, mut suspended) = (node.job(8, 2, &[]), node.job(8, 2, &[]));
        drop(first);
        suspended.give_up();
        suspended.retake(|| panic!("it need not move")).unwrap();
        assert_eq!(numbers(&suspended), [1, 5]);
        suspended.give_up();
        let other = node.job(8, 4, &[]);
        suspended.retake(Vec::new).unwrap();
        assert_eq!([numbers(&other), numbers(&suspended)], [&[0, 4, 1, 5][..], &[2, 6]]);
    }
}
