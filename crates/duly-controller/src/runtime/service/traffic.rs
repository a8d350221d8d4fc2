//! Counts and times the calls, for `sdiag`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use duly_core::Uid;
use duly_slurm::report::{CallCount, Statistics};
use duly_wire::CallKind;

use crate::runtime::lock;

/// Later callers are counted only by the kind of their calls.
const MAX_USERS: usize = 4096;

#[derive(Default)]
pub(super) struct Traffic {
    under_way: AtomicU64,
    done: Mutex<Done>,
    /// As in `done`, but never reset.
    ever: Mutex<BTreeMap<CallKind, (u64, Duration)>>,
}

#[derive(Default)]
struct Done {
    by_kind: BTreeMap<CallKind, (u64, Duration)>,
    by_user: BTreeMap<Uid, (u64, Duration)>,
}

/// A call, which is counted when this is dropped.
pub(super) struct Timer {
    traffic: Arc<Traffic>,
    user: Uid,
    kind: CallKind,
    began: Instant,
}

impl Traffic {
    pub fn begin(self: &Arc<Self>, user: Uid, kind: CallKind) -> Timer {
        self.under_way.fetch_add(1, Ordering::Relaxed);
        Timer { traffic: Arc::clone(self), user, kind, began: Instant::now() }
    }

    fn done(&self) -> MutexGuard<'_, Done> {
        lock(&self.done)
    }

    pub fn reset(&self) {
        *self.done() = Done::default();
    }

    pub fn totals(&self) -> Vec<(String, u64, Duration)> {
        let ever = lock(&self.ever);
        ever.iter().map(|(kind, it)| (format!("{kind:?}"), it.0, it.1)).collect()
    }

    /// Users go by number, and whoever asked looks up their names.
    pub fn fill_in(&self, statistics: &mut Statistics) {
        let count = |(name, id): (&str, u32), (count, took): &(u64, Duration)| CallCount {
            name: name.to_owned(),
            id,
            count: *count,
            total_time: took.as_micros() as u64,
        };
        let done = self.done();
        statistics.server_thread_count = self.under_way.load(Ordering::Relaxed);
        statistics.rpcs_by_message_type =
            done.by_kind.iter().map(|(kind, it)| count(message_type(*kind), it)).collect();
        statistics.rpcs_by_user =
            done.by_user.iter().map(|(user, it)| count(("", user.0), it)).collect();
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        let took = self.began.elapsed();
        let add =
            |(count, total): &mut (u64, Duration)| (*count, *total) = (*count + 1, *total + took);
        self.traffic.under_way.fetch_sub(1, Ordering::Relaxed);
        add(lock(&self.traffic.ever).entry(self.kind).or_default());
        let mut done = self.traffic.done();
        add(done.by_kind.entry(self.kind).or_default());
        if done.by_user.len() < MAX_USERS || done.by_user.contains_key(&self.user) {
            add(done.by_user.entry(self.user).or_default());
        }
    }
}

/// The name and number that `sdiag` has for the like call in Slurm, where there is one.
fn message_type(kind: CallKind) -> (&'static str, u32) {
    match kind {
        CallKind::Attach => ("MESSAGE_NODE_REGISTRATION_STATUS", 1002),
        CallKind::Jobs => ("REQUEST_JOB_INFO", 2003),
        CallKind::Cluster => ("REQUEST_NODE_INFO", 2007),
        CallKind::Accounts => ("REQUEST_SHARE_INFO", 2022),
        CallKind::Priorities => ("REQUEST_PRIORITY_FACTORS", 2026),
        CallKind::Statistics => ("REQUEST_STATS_INFO", 2035),
        CallKind::Script => ("REQUEST_BATCH_SCRIPT", 2051),
        CallKind::Submit => ("REQUEST_SUBMIT_BATCH_JOB", 4003),
        CallKind::Trial => ("REQUEST_JOB_WILL_RUN", 4012),
        CallKind::StartStep => ("REQUEST_JOB_STEP_CREATE", 5001),
        CallKind::EndStep => ("REQUEST_STEP_COMPLETE", 5016),
        CallKind::Control => ("DULY_CONTROL_JOBS", 20001),
        CallKind::Change => ("DULY_MAKE_CHANGE", 20002),
        CallKind::Verify => ("DULY_VERIFY_JOURNAL", 20003),
        CallKind::Inquire => ("DULY_INQUIRE", 20004),
        CallKind::Wait => ("DULY_AWAIT_JOB", 20005),
        CallKind::AwaitNodes => ("DULY_AWAIT_NODES", 20006),
        CallKind::Shutdown => ("DULY_SHUTDOWN", 20007),
        CallKind::Hosts => ("DULY_MANAGE_HOSTS", 20008),
        CallKind::Tokens => ("DULY_MANAGE_TOKENS", 20009),
    }
}
