//! What some processes have used, living or ended.

use duly_core::{Span, TaskExtras, Usage};
use duly_wire::step::TaskExit;

use super::counts::Counts;
use super::sys::Reaped;
use crate::gauges::{TICK_MS, entry, text};

#[derive(Clone, Copy, Default)]
pub struct Account {
    pub usage: Usage,
    pub counts: Counts,
    /// The kernel keeps none for a process that has ended, so only a look finds it.
    pub max_virtual_kib: Option<u64>,
}

/// Living processes, at one moment.
#[derive(Clone, Copy, Default)]
pub struct Look {
    /// Its peaks are of single processes.
    pub account: Account,
    pub rss_kib: u64,
    pub virtual_kib: u64,
}

/// As it is reported.
pub struct Used {
    pub usage: Usage,
    pub extras: TaskExtras,
}

impl Account {
    pub fn of(child: &Reaped) -> Self {
        Self { usage: child.usage, counts: child.counts, max_virtual_kib: None }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            usage: self.usage + other.usage,
            counts: self.counts.and(other.counts),
            max_virtual_kib: self.max_virtual_kib.max(other.max_virtual_kib),
        }
    }

    pub fn used(self) -> Used {
        let (counts, has_bytes) = (self.counts, Counts::have_bytes());
        let extras = TaskExtras {
            read_bytes: has_bytes.then_some(counts.read_bytes),
            written_bytes: has_bytes.then_some(counts.written_bytes),
            major_faults: Some(counts.major_faults),
            max_virtual_kib: self.max_virtual_kib,
            ..TaskExtras::default()
        };
        Used { usage: self.usage, extras }
    }
}

impl Look {
    /// A process's counts include those of the children that it has waited for.
    pub fn at(pids: &[i32]) -> Self {
        pids.iter().map(|pid| Self::at_one(*pid)).fold(Self::default(), Self::and)
    }

    fn at_one(pid: i32) -> Self {
        let [stat, status, io] = ["stat", "status", "io"]
            .map(|name| text(format!("/proc/{pid}/{name}")).unwrap_or_default());
        let fields = Vec::from_iter(stat.rsplit(')').next().unwrap_or_default().split_whitespace());
        let sum =
            |at: [usize; 2]| at.iter().filter_map(|&at| fields.get(at)?.parse::<u64>().ok()).sum();
        let time = |ticks: u64| Span((ticks * TICK_MS) as i64);
        let [max_rss_kib, rss_kib, virtual_kib] =
            ["VmHWM:", "VmRSS:", "VmSize:"].map(|name| entry(&status, name).unwrap_or(0));
        let (user_cpu, system_cpu) = (time(sum([11, 13])), time(sum([12, 14])));
        let account = Account {
            usage: Usage { user_cpu, system_cpu, max_rss_kib },
            counts: Counts { major_faults: sum([9, 10]), ..Counts::parse(&io) },
            max_virtual_kib: entry(&status, "VmPeak:"),
        };
        Self { account, rss_kib, virtual_kib }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            account: self.account.and(other.account),
            rss_kib: self.rss_kib + other.rss_kib,
            virtual_kib: self.virtual_kib + other.virtual_kib,
        }
    }

    /// With the peaks of all of them together.
    pub fn together(self) -> Account {
        let usage = Usage { max_rss_kib: self.rss_kib, ..Usage::default() };
        let max_virtual_kib = (self.virtual_kib > 0).then_some(self.virtual_kib);
        self.account.and(Account { usage, max_virtual_kib, ..Account::default() })
    }
}

impl Used {
    pub fn add_to(self, exit: &mut TaskExit) {
        let (own, earlier) = (self.extras, exit.extras.get_or_insert_default());
        let peaks = earlier.join(&own, u64::max);
        **earlier = TaskExtras {
            max_virtual_kib: peaks.max_virtual_kib,
            gpu_percent: peaks.gpu_percent,
            max_gpu_memory_mib: peaks.max_gpu_memory_mib,
            ..earlier.join(&own, u64::saturating_add)
        };
        exit.usage = exit.usage + self.usage;
    }
}
