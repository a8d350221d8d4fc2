use duly_core::{Ending, Exit, Outcome, Span, Time, Uid, Usage};

use super::field::{byte, required, text, unknown};
use crate::error::Fallible;

message!(EndingRecord {
    1 => at_ms: i64 [int64],
    2 => outcome: u32 [uint32],
    3 => cancelled_by: u32 [uint32],
    4 => exit_code: u32 [uint32],
    5 => exit_signal: u32 [uint32],
    6 => usage: Option<UsageRecord> [message, optional],
    7 => note: Option<String> [string, optional],
});

message!(UsageRecord {
    1 => user_cpu_ms: i64 [int64],
    2 => system_cpu_ms: i64 [int64],
    3 => max_rss_kib: u64 [uint64],
});

impl From<&Ending> for EndingRecord {
    fn from(ending: &Ending) -> Self {
        let (outcome, cancelled_by) = match ending.outcome {
            Outcome::Completed => (1, 0),
            Outcome::Failed => (2, 0),
            Outcome::LaunchFailed => (3, 0),
            Outcome::TimedOut => (4, 0),
            Outcome::Cancelled { by } => (5, by.0),
            Outcome::DependencyFailed => (6, 0),
            Outcome::NodeFailed => (7, 0),
        };
        Self {
            at_ms: ending.at.0,
            outcome,
            cancelled_by,
            exit_code: ending.exit.code.into(),
            exit_signal: ending.exit.signal.into(),
            usage: ending.usage.map(|usage| UsageRecord {
                user_cpu_ms: usage.user_cpu.0,
                system_cpu_ms: usage.system_cpu.0,
                max_rss_kib: usage.max_rss_kib,
            }),
            note: ending.note.as_ref().map(text),
        }
    }
}

pub(super) fn load_ending(record: Option<EndingRecord>) -> Fallible<Ending> {
    let record = required(record, "ending")?;
    Ok(Ending {
        at: Time(record.at_ms),
        outcome: match record.outcome {
            1 => Outcome::Completed,
            2 => Outcome::Failed,
            3 => Outcome::LaunchFailed,
            4 => Outcome::TimedOut,
            5 => Outcome::Cancelled { by: Uid(record.cancelled_by) },
            6 => Outcome::DependencyFailed,
            7 => Outcome::NodeFailed,
            code => return Err(unknown("outcome", code)),
        },
        exit: Exit {
            code: byte(record.exit_code, "exit code")?,
            signal: byte(record.exit_signal, "signal")?,
        },
        usage: record.usage.map(|usage| Usage {
            user_cpu: Span(usage.user_cpu_ms),
            system_cpu: Span(usage.system_cpu_ms),
            max_rss_kib: usage.max_rss_kib,
        }),
        note: record.note.map(Into::into),
    })
}
