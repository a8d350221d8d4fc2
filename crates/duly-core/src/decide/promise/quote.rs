//! What admission asks of the plan: the earliest slot that can be promised, and which promises
//! the plan cannot hold.

use std::collections::{BTreeMap, BTreeSet};

use super::super::pass::Pass;
use super::find::Bounds;
use super::ready::{self, Unbounded};
use crate::shape::FOREVER;
use crate::{JobId, Slot, Span, State, Time};

/// Each with its promised time.
pub(crate) fn late_promises(state: &State, now: Time) -> BTreeMap<JobId, Time> {
    if state.promised.is_empty() {
        return BTreeMap::new();
    }
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(None);

    let late = pass.promises.jobs.iter().filter(|it| it.is_late());
    late.map(|it| (it.job.id, it.promise.by)).collect()
}

/// Those that are late and, unless slots `may_move`, those whose slots would.
pub(crate) fn unsettled_promises(state: &State, now: Time, may_move: bool) -> BTreeSet<JobId> {
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(None);
    let jobs = pass.promises.jobs.iter();
    let unsettled = jobs.filter(|it| it.is_late() || (!may_move && it.slot.as_deref() != it.old));
    unsettled.map(|it| it.job.id).collect()
}

/// The slot that the next pass would give a promised job.
pub(crate) fn promised_slot(state: &State, now: Time, id: JobId) -> Option<Slot> {
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(None);
    let assured = pass.promises.jobs.iter().find(|it| it.job.id == id)?;
    assured.slot.as_deref().cloned()
}

/// The earliest slot for a waiting job with no promise, behind every job that outranks it.
pub(crate) fn quote(state: &State, now: Time, id: JobId) -> Result<Slot, Unbounded> {
    quote_from(state, now, id, Time::MIN)
}

pub(crate) fn quote_from(
    state: &State,
    now: Time,
    id: JobId,
    from: Time,
) -> Result<Slot, Unbounded> {
    let record = state.jobs.get(&id).ok_or(Unbounded::NoPlace)?;
    let (job, waiting) = (&record.job, record.waiting.as_ref().ok_or(Unbounded::NoPlace)?);
    let (shape, ready) = (&*waiting.shape, ready::by(state, now, job, waiting)?);
    let mut pass = Pass::new(state, now, None);
    pass.lay_promises(Some(shape));
    pass.make_firm_plan();
    pass.lay_berths();
    let from = from.max(ready).max(pass.plan_jobs_ahead(waiting.rank, shape)?);
    let mut bounds = Bounds { job, shape, from, before: Time::MAX, old_start: None, class: None };
    // The jobs ahead may have counted on victims that this one cannot.
    if let Some(firm) = pass.promises.firm.take() {
        bounds.from = pass.find(bounds).ok_or(Unbounded::NoPlace)?.0.start;
        pass.promises.firm = Some(firm.clone());
        if let Some((slot, _)) = pass.find(bounds) {
            return foreseeable(slot, now);
        }
        (pass.plan, pass.claimed) = (firm, BTreeMap::new());
    }
    foreseeable(pass.find(bounds).ok_or(Unbounded::NoPlace)?.0, now)
}

fn foreseeable(slot: Slot, now: Time) -> Result<Slot, Unbounded> {
    (slot.start - now < Span(FOREVER.0 / 2)).then_some(slot).ok_or(Unbounded::Endless)
}
