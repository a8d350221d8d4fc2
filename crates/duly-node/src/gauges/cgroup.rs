//! What the kernel counts for a job's cgroups.

use std::path::Path;

use duly_wire::Totals;

use super::{entry, number, stall_us, text};

/// Every cgroup of v2 counts CPU time and stalls, with no controller. Those of v1 have no stalls.
pub fn read_unified(dir: &Path, totals: &mut Totals) {
    let cpu_us = text(dir.join("cpu.stat")).and_then(|stat| entry(&stat, "usage_usec"));
    totals.cpu_us = totals.cpu_us.max(cpu_us);
    [totals.cpu_stall_us, totals.memory_stall_us, totals.io_stall_us] =
        ["cpu.pressure", "memory.pressure", "io.pressure"].map(|name| stall_us(dir.join(name)));
}

/// What a job needs, which leaves out the page cache that the kernel could take back.
#[derive(Debug, PartialEq, Eq)]
pub struct CgroupMemory {
    pub now_kib: u64,
    /// It has been at least this much.
    pub peak_kib: u64,
}

impl CgroupMemory {
    /// The kernel's peak counts cache too. That was at most what the job has read from disks and
    /// written, which is `disk_bytes`, so the peak is exact for a job that did little of either.
    pub fn read(dir: &Path, is_unified: bool, disk_bytes: u64) -> Option<Self> {
        let stat = text(dir.join("memory.stat"))?;
        let (names, peak) = match is_unified {
            true => (["anon", "shmem", "file_mapped", "file"], "memory.peak"),
            false => (
                ["total_rss", "total_shmem", "total_mapped_file", "total_cache"],
                "memory.max_usage_in_bytes",
            ),
        };
        let [own, shared, mapped, cached] = names.map(|name| entry(&stat, name));
        let kernels = match is_unified {
            true => entry(&stat, "slab"),
            false => number(dir.join("memory.kmem.max_usage_in_bytes")),
        };
        let now = own?.saturating_add(shared.max(mapped).unwrap_or(0));
        let cache = cached?.saturating_sub(shared.unwrap_or(0)).max(disk_bytes);
        let peak = number(dir.join(peak)).unwrap_or(0);
        let peak = peak.saturating_sub(cache).saturating_sub(kernels.unwrap_or(0));
        Some(Self { now_kib: now / 1024, peak_kib: peak.max(now) / 1024 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gauges::directory_with;

    #[test]
    fn under_v2_memory_leaves_out_the_cache_and_a_stall_that_is_not_kept_is_missing() {
        let stat =
            "anon_thp 7\nanon 102400\nfile 51200\nshmem 10240\nfile_mapped 2048\nslab 1024\n";
        let pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total=77\nfull avg10=0.00 total=5\n";
        let dir = directory_with(&[
            ("memory.stat", stat),
            ("memory.peak", "1024000\n"),
            ("cpu.stat", "usage_usec 1500\nuser_usec 1000\n"),
            ("io.pressure", pressure),
        ]);
        let memory = |disk_kib: u64| CgroupMemory::read(dir.path(), true, disk_kib * 1024).unwrap();
        assert_eq!(memory(0), CgroupMemory { now_kib: 110, peak_kib: 959 });
        assert_eq!([memory(500).peak_kib, memory(5000).peak_kib], [499, 110]);
        assert_eq!(CgroupMemory::read(dir.path(), false, 0), None);

        let mut totals = Totals::default();
        read_unified(dir.path(), &mut totals);
        assert_eq!(
            totals,
            Totals { cpu_us: Some(1500), io_stall_us: Some(77), ..Totals::default() }
        );
    }
}
