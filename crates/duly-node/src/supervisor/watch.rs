//! When a job's processes are asked to end, and when they are made to.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use duly_core::{Limit, SignalScope, Span, Time};
use duly_slurm::stop_notice;
use duly_wire::{Cause, Launch};

use super::inbox::Inbox;
use crate::launcher::{Failure, Job, Progress};
use crate::spool::Ended;

/// What a script leaves behind has this long to end by itself, as a `tee` of its output does.
const SETTLING: Span = Span(250);
/// It then gets TERM, and this long before KILL. The job's grace time bounds the two together.
const STRAGGLERS_GRACE: Span = Span(1000);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    Settling,
    Terminating,
    Killing,
}

/// Returns when no process of the job is left.
pub fn watch(mut job: impl Job, launch: &Launch, inbox: &mut Inbox) -> Result<Ended, Failure> {
    let settling = SETTLING.min(launch.grace);
    let mut stage = Stage::Running;
    let mut cause = Cause::Exited;
    let mut deadline = match launch.job.request.time_limit() {
        Limit::Finite(limit) => after(limit),
        Limit::Unlimited => None,
    };
    loop {
        let progress = job.progress();
        if progress == Progress::NothingLeft {
            break;
        }
        for signal in inbox.signals.drain(..) {
            job.signal(signal.number.into(), signal.scope);
        }
        let is_due = deadline.is_some_and(|deadline| deadline <= Instant::now());
        match stage {
            Stage::Running if progress == Progress::Stragglers => {
                (stage, deadline) = (Stage::Settling, after(settling));
            }
            Stage::Running if is_due || inbox.is_stopped => {
                cause = if inbox.is_stopped { Cause::Stopped } else { Cause::TimedOut };
                let notice = stop_notice(&launch.job, now(), cause == Cause::TimedOut);
                job.announce(&format!("{}\n", notice.trim_end()));
                terminate(&job);
                (stage, deadline) = (Stage::Terminating, after(launch.grace));
            }
            Stage::Settling if is_due => {
                terminate(&job);
                let grace = STRAGGLERS_GRACE.min(Span(launch.grace.0 - settling.0));
                (stage, deadline) = (Stage::Terminating, after(grace));
            }
            Stage::Terminating if is_due => (stage, deadline) = (Stage::Killing, None),
            _ => {}
        }
        if stage == Stage::Killing {
            job.kill();
        }
        inbox.wait(job.events(), deadline);
    }
    let (exit, usage) = job.finish()?;
    let note = inbox.note().filter(|_| cause == Cause::Stopped);
    let mut ended = Ended::bare(launch.attempt, cause, note);
    (ended.finished.exit, ended.finished.usage) = (exit, usage);
    Ok(ended)
}

/// A stopped process acts on TERM only once it runs again. TERM goes first, or such a process could
/// wake and start another that misses it.
fn terminate(job: &impl Job) {
    job.signal(libc::SIGTERM, SignalScope::All);
    job.signal(libc::SIGCONT, SignalScope::All);
}

/// `None` if that is further off than the clock can count.
fn after(span: Span) -> Option<Instant> {
    Instant::now().checked_add(Duration::from_millis(span.0.try_into().unwrap_or(0)))
}

fn now() -> Time {
    let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Time(since.as_millis().try_into().unwrap_or(i64::MAX))
}
