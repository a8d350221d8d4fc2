//! The memory limit of one cgroup, and the kernel's count of the processes that it has killed for it.

use std::path::Path;
use std::{fs, io};

use duly_core::Confinement;
use duly_wire::MemoryKills;

use crate::process::Cgroup;

/// With less, a job could be killed before it had opened the file in which to say so.
const LEAST_KIB: u64 = 30 << 10;

pub struct Memory {
    cgroup: Cgroup,
    pub(super) is_unified: bool,
    pub(super) limit_kib: Option<u64>,
    /// If it is one step's own.
    pub(super) step: Option<u32>,
}

impl Memory {
    /// A job that holds no memory has no limit, but the kernel may still kill a process of it.
    pub fn limit(
        cgroup: Cgroup,
        is_unified: bool,
        held_mib: u64,
        rules: &Confinement,
    ) -> io::Result<Self> {
        let limit_kib = limit_kib(held_mib, rules);
        if let Some(limit) = limit_kib {
            let set = |file, kib: u64| cgroup.set(file, &kib.saturating_mul(1024).to_string());
            set(if is_unified { "memory.max" } else { "memory.limit_in_bytes" }, limit)?;
            let swap = rules.swap_percent.map(|percent| part_kib(held_mib, percent));
            let limited = swap.map(|swap| match is_unified {
                true => set("memory.swap.max", swap),
                false => set("memory.memsw.limit_in_bytes", limit.saturating_add(swap)),
            });
            match limited {
                // This kernel does not count swap. Under v1 it can still be told to use none.
                Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => {
                    if !is_unified && swap == Some(0) {
                        cgroup.set("memory.swappiness", "0")?;
                    }
                }
                other => other.unwrap_or(Ok(()))?,
            }
        }
        Ok(Self { cgroup, is_unified, limit_kib, step: None })
    }

    pub fn cgroup(&self) -> &Cgroup {
        &self.cgroup
    }

    pub fn kill_count(&self) -> u64 {
        match self.is_unified {
            true => kills_in(&self.cgroup.path().join("memory.events")),
            // Under v1 a kill is counted only in the victim's own cgroup.
            false => {
                self.cgroup.tree().iter().map(|it| kills_in(&it.join("memory.oom_control"))).sum()
            }
        }
    }

    pub fn kills(&self) -> Option<MemoryKills> {
        self.describe(self.kill_count())
    }

    /// So many kills, beside this cgroup's peak and limit.
    pub fn describe(&self, count: u64) -> Option<MemoryKills> {
        (count > 0).then(|| {
            let peak = if self.is_unified { "memory.peak" } else { "memory.max_usage_in_bytes" };
            let peak = fs::read_to_string(self.cgroup.path().join(peak)).ok();
            let peak_kib =
                peak.and_then(|text| text.trim().parse::<u64>().ok()).map(|it| it / 1024);
            MemoryKills { count, peak_kib, limit_kib: self.limit_kib, step: self.step }
        })
    }
}

pub fn limit_kib(held_mib: u64, rules: &Confinement) -> Option<u64> {
    (held_mib > 0).then(|| part_kib(held_mib, rules.memory_percent).max(LEAST_KIB))
}

fn part_kib(held_mib: u64, percent: u32) -> u64 {
    held_mib.saturating_mul(1024).saturating_mul(percent.into()) / 100
}

/// Whether their limit explains them. If not, something around it ran short.
pub fn is_at_limit(kills: &MemoryKills) -> bool {
    kills.limit_kib.is_some_and(|limit| kills.peak_kib.is_none_or(|peak| peak >= limit / 10 * 9))
}

fn kills_in(file: &Path) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
}

/// An agent may be shielded from the kernel's killer. A job that inherited that would hang at its limit.
pub fn become_killable() {
    const FILE: &str = "/proc/self/oom_score_adj";
    if fs::read(FILE).is_ok_and(|score| score.starts_with(b"-")) {
        // Raising it takes no privilege.
        let _ = fs::write(FILE, "0");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_v2_the_limits_and_the_kills_are_in_its_own_files() {
        let parent = tempfile::TempDir::new().unwrap();
        let cgroup = Cgroup::create(parent.path(), "1", |_| Ok(())).unwrap();
        let file = |name| cgroup.path().join(name);
        let events = |kills| format!("max 40\noom 1\noom_kill {kills}\noom_group_kill 0\n");
        for (name, text) in
            [("memory.max", ""), ("memory.swap.max", ""), ("memory.events", &events(0))]
        {
            fs::write(file(name), text).unwrap();
        }
        let rules =
            Confinement { memory_percent: 150, swap_percent: Some(10), ..Default::default() };
        let memory = Memory::limit(cgroup.clone(), true, 100, &rules).unwrap();
        let limits =
            ["memory.max", "memory.swap.max"].map(|it| fs::read_to_string(file(it)).unwrap());
        assert_eq!(limits, [150 << 20, 10 << 20].map(|bytes: u64| bytes.to_string()));
        assert_eq!(memory.kills(), None);

        fs::write(file("memory.events"), events(2)).unwrap();
        let said = || memory.kills().unwrap().to_string();
        assert_eq!(said(), "2 processes killed, peak unknown, limit 150 MiB");
        fs::write(file("memory.peak"), "157286400\n").unwrap();
        assert_eq!(said(), "2 processes killed, peak 150 MiB, limit 150 MiB");
    }
}
