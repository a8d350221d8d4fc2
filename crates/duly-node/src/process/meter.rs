//! Whose use is whose: each task's, with all that it has started, the script's, and the whole job's.

use std::collections::{HashMap, HashSet};

use duly_core::{GpuSet, GpuUse, TaskExtras};
use duly_wire::step::TaskSample;
use duly_wire::{GpuNews, Totals};

use super::account::{Account, Look, Used};
use super::counts::Counts;
use super::gpu_meter::GpuMeter;
use super::sys::Reaped;
use super::table::descendants;
use crate::gauges::CgroupMemory;

/// A task's pid. What belongs to no task is the script's.
pub type Family = Option<i32>;

#[derive(Default)]
pub struct Meter {
    /// The use of members that the supervisor has reaped, and the most memory seen.
    accounts: HashMap<Family, Account>,
    /// Each task's session, and those that its descendants have been seen in.
    sessions: HashMap<i32, i32>,
    /// Their accounts close once nothing of them is left.
    settled: HashSet<i32>,
    gpus: GpuMeter,
    /// Of the whole job.
    reaped: Account,
    /// Likewise, at the last look.
    living: Option<Look>,
    /// The most that all its processes were seen to have, with a shared page once for each.
    peak_rss_kib: u64,
    /// The most that it is known to have needed.
    peak_kib: u64,
    has_had_tasks: bool,
}

impl Meter {
    pub fn open(&mut self, task: i32, gpus: GpuSet) {
        self.accounts.insert(Some(task), Account::default());
        self.sessions.insert(task, task);
        self.settled.remove(&task);
        self.gpus.open(task, gpus);
        self.has_had_tasks = true;
    }

    pub fn note_exit(&mut self, child: &Reaped) {
        let family =
            [child.pid, child.session].iter().find_map(|it| self.sessions.get(it)).copied();
        for account in [self.accounts.entry(family).or_default(), &mut self.reaped] {
            *account = account.and(Account::of(child));
        }
        // What was seen of it is counted now, and must not be twice.
        self.living = None;
    }

    pub fn note_gpus(&mut self, news: &GpuNews) {
        self.gpus.note(news);
    }

    /// What ended members of these tasks have used since the last call. `is_last` adds what their
    /// living members have, which are about to be killed.
    pub fn settle(&mut self, tasks: &[i32], is_last: bool) -> Used {
        let families = if is_last { self.families() } else { HashMap::new() };
        let (mut total, mut gpu) = (Account::default(), GpuUse::default());
        for &task in tasks {
            let account = self.accounts.get_mut(&Some(task)).map(std::mem::take);
            let living = families.get(&Some(task)).map(|pids| Look::at(pids).together());
            total = account.into_iter().chain(living).fold(total, Account::and);
            let own = self.gpus.close(Some(task));
            gpu = if own == GpuUse::default() { gpu } else { own };
        }
        self.settled.extend(tasks.iter().filter(|_| is_last));
        with_gpu(total.used(), gpu)
    }

    /// Once it has ended.
    pub fn settle_script(&mut self) -> Used {
        let account = self.accounts.get(&None).copied().unwrap_or_default();
        with_gpu(account.used(), self.gpus.close(None))
    }

    /// Each family that has a process, with its totals so far. Looking is what finds the peak of
    /// several processes together, as the kernel keeps only each one's own.
    pub fn look(&mut self) -> HashMap<Family, TaskSample> {
        let families = self.families();
        for task in self.settled.extract_if(|task| !families.contains_key(&Some(*task))) {
            self.accounts.remove(&Some(task));
        }
        self.sessions.retain(|_, task| self.accounts.contains_key(&Some(*task)));
        let mut all = Look::default();
        let sample = |(family, pids): (Family, Vec<i32>)| {
            let (look, account) = (Look::at(&pids), self.accounts.entry(family).or_default());
            let Account { usage, counts, max_virtual_kib } = look.together().and(*account);
            (account.usage.max_rss_kib, account.max_virtual_kib) =
                (usage.max_rss_kib, max_virtual_kib);
            all = all.and(look);
            let (gpu, peak_gpu) = self.gpus.of(family);
            let sample = TaskSample {
                pids: pids.into_iter().map(|pid| pid as u32).collect(),
                usage,
                rss_kib: look.rss_kib,
                virtual_kib: look.virtual_kib,
                max_virtual_kib: max_virtual_kib.unwrap_or(0),
                major_faults: counts.major_faults,
                read_bytes: counts.read_bytes,
                written_bytes: counts.written_bytes,
                gpu,
                peak_gpu,
                ..TaskSample::default()
            };
            (family, sample)
        };
        let samples = families.into_iter().map(sample).collect();
        (self.living, self.peak_rss_kib) = (Some(all), self.peak_rss_kib.max(all.rss_kib));
        samples
    }

    /// Of the whole job, right after a look or once no process is left. `in_cgroup` is told how many
    /// bytes have come from disks or gone to them.
    pub fn totals(&mut self, in_cgroup: impl FnOnce(u64) -> Option<CgroupMemory>) -> Totals {
        let Account { usage, counts, .. } =
            self.reaped.and(self.living.unwrap_or_default().account);
        let memory = in_cgroup(counts.disk_read_bytes.saturating_add(counts.disk_written_bytes));
        let together = memory.as_ref().map_or(self.peak_rss_kib, |it| it.peak_kib);
        self.peak_kib = self.peak_kib.max(together).max(usage.max_rss_kib);
        if !self.has_had_tasks {
            let script = &mut self.accounts.entry(None).or_default().usage;
            script.max_rss_kib = script.max_rss_kib.max(self.peak_kib);
        }
        let has_bytes = Counts::have_bytes();
        Totals {
            cpu_us: Some((usage.user_cpu + usage.system_cpu).0.unsigned_abs().saturating_mul(1000)),
            memory_kib: self.living.map(|look| memory.map_or(look.rss_kib, |it| it.now_kib)),
            peak_memory_kib: Some(self.peak_kib),
            disk_read_bytes: has_bytes.then_some(counts.disk_read_bytes),
            disk_written_bytes: has_bytes.then_some(counts.disk_written_bytes),
            ..Totals::default()
        }
    }

    fn families(&mut self) -> HashMap<Family, Vec<i32>> {
        let (mut families, mut tasks) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for process in descendants() {
            let by_session =
                [process.pid, process.session].iter().find_map(|it| self.sessions.get(it));
            let family = tasks.get(&process.parent).or(by_session).copied();
            if let Some(task) = family {
                tasks.insert(process.pid, task);
                // A task that has only just been forked is still in the supervisor's session.
                self.sessions
                    .extend((process.session == process.pid).then_some((process.pid, task)));
            }
            families.entry(family).or_default().push(process.pid);
        }
        families
    }
}

fn with_gpu(Used { usage, extras }: Used, gpu: GpuUse) -> Used {
    let extras =
        TaskExtras { gpu_percent: gpu.percent, max_gpu_memory_mib: gpu.memory_mib, ..extras };
    Used { usage, extras }
}
