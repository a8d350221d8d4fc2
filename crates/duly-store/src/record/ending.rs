use duly_core::{
    Dispersion, Ending, Exit, Extras, Extreme, JobId, Outcome, Span, TaskSpread, Time, Uid, Usage,
};

use super::field::{byte, required, text, unknown};
use super::preemption::{CauseRecord, load_cause};
use crate::error::Fallible;

message!(EndingRecord {
    1 => at_ms: i64 [int64],
    2 => outcome: u32 [uint32],
    3 => cancelled_by: u32 [uint32],
    4 => exit_code: u32 [uint32],
    5 => exit_signal: u32 [uint32],
    6 => usage: Option<UsageRecord> [message, optional],
    7 => note: Option<String> [string, optional],
    8 => preempted_by: u64 [uint64],
    9 => requeued_for: Option<CauseRecord> [message, optional],
    10 => spread: Option<SpreadRecord> [message, optional],
    11 => container_digest: Option<String> [string, optional],
});

message!(UsageRecord {
    1 => user_cpu_ms: i64 [int64],
    2 => system_cpu_ms: i64 [int64],
    3 => max_rss_kib: u64 [uint64],
});

message!(SpreadRecord {
    1 => tasks: u32 [uint32],
    2 => total_rss_kib: u64 [uint64],
    3 => least_rss_kib: Option<ExtremeRecord> [message, optional],
    4 => most_rss_kib: Option<ExtremeRecord> [message, optional],
    5 => least_cpu_ms: Option<ExtremeRecord> [message, optional],
    6 => most_cpu_ms: Option<ExtremeRecord> [message, optional],
    75 => extras: Vec<ExtraRecord> [message, repeated],
});

message!(ExtraRecord {
    /// Bytes read, bytes written, major faults, virtual memory, GPU use and GPU memory, from 0.
    1 => figure: u32 [uint32],
    2 => tasks: u32 [uint32],
    3 => total: u64 [uint64],
    /// Absent if it is the total, of rank 0 on the first node.
    4 => least: Option<ExtremeRecord> [message, optional],
    5 => most: Option<ExtremeRecord> [message, optional],
});

message!(ExtremeRecord {
    1 => amount: u64 [uint64],
    2 => rank: u32 [uint32],
    3 => node: u32 [uint32],
});

impl From<&TaskSpread> for SpreadRecord {
    fn from(spread: &TaskSpread) -> Self {
        let save = |Extreme { amount, rank, node }| Some(ExtremeRecord { amount, rank, node });
        let extra = |(figure, it): (u32, Option<Dispersion>)| {
            let Dispersion { tasks, total, least, most } = it?;
            let unless_whole = |it: Extreme| save(it).filter(|_| it != whole(total));
            let (least, most) = (unless_whole(least), unless_whole(most));
            Some(ExtraRecord { figure, tasks, total, least, most })
        };
        Self {
            extras: (0..).zip(spread.extras.figures()).filter_map(extra).collect(),
            tasks: spread.tasks,
            total_rss_kib: spread.total_rss_kib,
            least_rss_kib: save(spread.least_rss_kib),
            most_rss_kib: save(spread.most_rss_kib),
            least_cpu_ms: save(spread.least_cpu_ms),
            most_cpu_ms: save(spread.most_cpu_ms),
        }
    }
}

fn whole(amount: u64) -> Extreme {
    Extreme { amount, rank: 0, node: 0 }
}

impl ExtremeRecord {
    fn load(self) -> Extreme {
        Extreme { amount: self.amount, rank: self.rank, node: self.node }
    }
}

impl SpreadRecord {
    fn load(self) -> Fallible<TaskSpread> {
        let load = |record| required(record, "task's use").map(ExtremeRecord::load);
        let mut extras = [None; 6];
        for ExtraRecord { figure, tasks, total, least, most } in self.extras {
            let [least, most] =
                [least, most].map(|it| it.map_or(whole(total), ExtremeRecord::load));
            if let Some(place) = extras.get_mut(figure as usize) {
                *place = Some(Dispersion { tasks, total, least, most });
            }
        }
        Ok(TaskSpread {
            extras: Extras::of(extras),
            tasks: self.tasks,
            total_rss_kib: self.total_rss_kib,
            least_rss_kib: load(self.least_rss_kib)?,
            most_rss_kib: load(self.most_rss_kib)?,
            least_cpu_ms: load(self.least_cpu_ms)?,
            most_cpu_ms: load(self.most_cpu_ms)?,
        })
    }
}

impl From<&Ending> for EndingRecord {
    fn from(ending: &Ending) -> Self {
        let of = |outcome| Self { outcome, ..Self::default() };
        let outcome = match ending.outcome {
            Outcome::Completed => of(1),
            Outcome::Failed => of(2),
            Outcome::LaunchFailed => of(3),
            Outcome::TimedOut => of(4),
            Outcome::Cancelled { by } => Self { cancelled_by: by.0, ..of(5) },
            Outcome::DependencyFailed => of(6),
            Outcome::NodeFailed => of(7),
            Outcome::Preempted { by } => Self { preempted_by: by.0, ..of(8) },
            Outcome::Requeued(cause) => Self { requeued_for: Some(cause.into()), ..of(9) },
            Outcome::Deadline => of(10),
            Outcome::OutOfMemory => of(50),
        };
        Self {
            at_ms: ending.at.0,
            exit_code: ending.exit.code.into(),
            exit_signal: ending.exit.signal.into(),
            usage: ending.usage.map(|usage| UsageRecord {
                user_cpu_ms: usage.user_cpu.0,
                system_cpu_ms: usage.system_cpu.0,
                max_rss_kib: usage.max_rss_kib,
            }),
            spread: ending.spread.as_deref().map(Into::into),
            note: ending.note.as_ref().map(text),
            container_digest: ending.container_digest.as_ref().map(text),
            ..outcome
        }
    }
}

pub(super) fn load_ending(record: Option<EndingRecord>) -> Fallible<Ending> {
    required(record, "ending")?.load()
}

impl EndingRecord {
    pub fn load(self) -> Fallible<Ending> {
        Ok(Ending {
            at: Time(self.at_ms),
            outcome: match self.outcome {
                1 => Outcome::Completed,
                2 => Outcome::Failed,
                3 => Outcome::LaunchFailed,
                4 => Outcome::TimedOut,
                5 => Outcome::Cancelled { by: Uid(self.cancelled_by) },
                6 => Outcome::DependencyFailed,
                7 => Outcome::NodeFailed,
                8 => Outcome::Preempted { by: JobId(self.preempted_by) },
                9 => Outcome::Requeued(load_cause(self.requeued_for)?),
                10 => Outcome::Deadline,
                50 => Outcome::OutOfMemory,
                code => return Err(unknown("outcome", code)),
            },
            exit: Exit {
                code: byte(self.exit_code, "exit code")?,
                signal: byte(self.exit_signal, "signal")?,
            },
            usage: self.usage.map(|usage| Usage {
                user_cpu: Span(usage.user_cpu_ms),
                system_cpu: Span(usage.system_cpu_ms),
                max_rss_kib: usage.max_rss_kib,
            }),
            spread: self.spread.map(SpreadRecord::load).transpose()?.map(Box::new),
            note: self.note.map(Into::into),
            container_digest: self.container_digest.map(Into::into),
        })
    }
}
