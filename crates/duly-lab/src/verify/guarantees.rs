//! No guarantee may be lost without a fault or a forced act.

use std::collections::BTreeMap;

use duly_core::{JobId, Promise, PromiseKind, Time};

use super::jobs::HeldSlot;
use super::{Books, Rule};

/// The jobs that wait under a promise.
#[derive(Default)]
pub struct Promises {
    open: BTreeMap<JobId, Open>,
    /// Those whose promise or slot the entry at hand has changed.
    touched: Vec<JobId>,
    /// Each that has started, with its promise, which a node's failure can open again.
    started: BTreeMap<JobId, Open>,
}

#[derive(Clone, Copy)]
struct Open {
    by: Time,
    /// It is a guarantee, and nothing has happened that could excuse its loss.
    must_hold: bool,
}

impl Promises {
    pub fn has(&self, job: JobId) -> bool {
        self.open.contains_key(&job)
    }

    pub fn must_hold(&self, job: JobId) -> bool {
        self.open.get(&job).is_some_and(|open| open.must_hold)
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Whether the job is running on the strength of a promise.
    pub fn let_start(&self, job: JobId) -> bool {
        self.started.contains_key(&job)
    }

    pub fn make(&mut self, job: JobId, promise: &Promise) {
        let must_hold = promise.kind == PromiseKind::Guaranteed;
        self.open.insert(job, Open { by: promise.by, must_hold });
        self.touched.push(job);
    }

    /// One that was made before the first entry that is read, and may have an excuse already.
    pub fn adopt(&mut self, job: JobId, promise: &Promise, has_started: bool) {
        let all = if has_started { &mut self.started } else { &mut self.open };
        all.insert(job, Open { by: promise.by, must_hold: false });
    }

    pub fn touch(&mut self, job: JobId) {
        self.touched.extend(self.has(job).then_some(job));
    }

    pub fn close(&mut self, job: JobId) {
        self.open.remove(&job);
        self.started.remove(&job);
    }

    pub fn reopen(&mut self, job: JobId) {
        let open = self.started.remove(&job);
        self.open.extend(open.map(|it| (job, Open { must_hold: false, ..it })));
    }

    /// One promise's trouble can move any other.
    pub fn excuse_all(&mut self) {
        self.open.values_mut().for_each(|open| open.must_hold = false);
    }
}

impl Books {
    /// Comes before an entry's facts. A slot that has passed means that the controller was away.
    /// One on a lost node counts on its return, which may not come.
    pub(super) fn note_lateness(&mut self) {
        if self.promises.is_empty() {
            return;
        }
        let launch = self.site.cluster.settings.margins.launch;
        let is_in_doubt = |held: &HeldSlot| {
            let mut shares = held.promised.iter().flat_map(|slot| &slot.allocation.shares);
            held.start + launch < self.now
                || shares.any(|it| !self.site.nodes[it.node.index()].is_ready)
        };
        if self.promises.open.keys().filter_map(|job| self.queue.slots.get(job)).any(is_in_doubt) {
            self.promises.excuse_all();
        }
    }

    /// The start of any of an array's tasks keeps its promise.
    pub(super) fn keep_promise(&mut self, id: JobId, origin: JobId, is_task: bool) {
        let is_kept = |job: &&JobId| self.jobs.get(job).is_some_and(|it| it.origin == origin);
        let kept: Vec<_> = match is_task {
            true => self.promises.open.keys().filter(is_kept).copied().collect(),
            false => vec![id],
        };
        for job in kept {
            let Some(open) = self.promises.open.remove(&job) else { continue };
            self.pass
                .vacated
                .extend(self.queue.drop_slot(&mut self.stock, job).filter(|_| job != id));
            self.promises.started.insert(id, open);
            if open.must_hold && self.now > open.by && !self.has_overrun() {
                self.broken
                    .push((Rule::Guarantee, format!("job {id} starts after its guaranteed time")));
            }
        }
    }

    pub(super) fn check_guarantees(&mut self) {
        for job in std::mem::take(&mut self.promises.touched) {
            let Some(open) = self.promises.open.get(&job).filter(|it| it.must_hold) else {
                continue;
            };
            if self.queue.slots.get(&job).is_some_and(|slot| slot.start <= open.by) {
                continue;
            }
            if self.has_overrun() {
                self.promises.excuse_all();
            } else {
                self.promises.open.entry(job).and_modify(|open| open.must_hold = false);
                let message =
                    format!("job {job} has a guarantee and no slot in time, with no fault");
                self.broken.push((Rule::Guarantee, message));
            }
        }
    }

    pub(super) fn has_overrun(&self) -> bool {
        let mut first_releases =
            self.stock.counters.iter().filter_map(|it| it.releases.keys().next());
        first_releases.any(|(release_by, _)| *release_by <= self.now)
    }
}
