//! What the kernel counts for a process, with the children that it has waited for.

use std::path::Path;

use crate::gauges::{entry, text};

const OWN_FILE: &str = "/proc/self/io";

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub major_faults: u64,
    /// By system calls, on files of any kind. These are Slurm's figures.
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// From and to storage, beyond the page cache.
    pub disk_read_bytes: u64,
    pub disk_written_bytes: u64,
}

impl Counts {
    /// Without it, all but the faults stay zero, and mean nothing.
    pub fn have_bytes() -> bool {
        Path::new(OWN_FILE).exists()
    }

    /// From a process's `io` file.
    pub fn parse(io: &str) -> Self {
        let [read_bytes, written_bytes, disk_read_bytes, disk_written_bytes] =
            ["rchar:", "wchar:", "read_bytes:", "write_bytes:"]
                .map(|it| entry(io, it).unwrap_or(0));
        Self { major_faults: 0, read_bytes, written_bytes, disk_read_bytes, disk_written_bytes }
    }

    /// Those of the child that `reap` waits for. Only root may read an ended process's own file, but
    /// the kernel adds its counts to its parent's.
    pub fn of_reaping<T>(reap: impl FnOnce() -> T) -> (T, Self) {
        let own = || text(OWN_FILE).unwrap_or_default();
        let (before, outcome, after) = (own(), reap(), own());
        let looking = Self { read_bytes: before.len() as u64, ..Self::default() };
        let before = Self::parse(&before).and(looking);
        (outcome, Self::parse(&after).join(before, u64::saturating_sub))
    }

    pub fn and(self, other: Self) -> Self {
        self.join(other, u64::saturating_add)
    }

    fn join(self, other: Self, join: fn(u64, u64) -> u64) -> Self {
        Self {
            major_faults: join(self.major_faults, other.major_faults),
            read_bytes: join(self.read_bytes, other.read_bytes),
            written_bytes: join(self.written_bytes, other.written_bytes),
            disk_read_bytes: join(self.disk_read_bytes, other.disk_read_bytes),
            disk_written_bytes: join(self.disk_written_bytes, other.disk_written_bytes),
        }
    }
}
