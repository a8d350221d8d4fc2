//! Reading jobs from a published state and from history. The engine plays no part.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use duly_core::{
    BlobId, Caller, JobFilter, JobId, JobQuery, JobView, Program, Refusal, State, Submission, Time,
    Trial, admit,
};
use duly_lab::{Inquiry, InquiryError, StoredChronicle, Verifier, each_finished};
use duly_store::{History, Location, StoreError};
use duly_wire::{Fault, Listing, Verification, Violation};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::lock;

const CHUNK: usize = 512;
/// Each page of the journal is read in a transaction of its own, which keeps the log short.
const JOURNAL_PAGE: usize = 1024;
/// A reader that takes nothing for this long loses its listing, and frees its thread.
const STALL: Duration = Duration::from_secs(30);

/// Connections to the history, one for each reader at a time.
pub(super) struct Histories {
    store: Location,
    idle: Mutex<Vec<History>>,
}

impl Histories {
    pub fn new(store: Location) -> Self {
        Self { store, idle: Mutex::default() }
    }

    pub fn lend<T>(
        &self,
        read: impl FnOnce(&History) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let history = lock(&self.idle).pop();
        let history = history.map_or_else(|| History::at(&self.store), Ok)?;
        let result = read(&history)?;
        lock(&self.idle).push(history);
        Ok(result)
    }
}

fn unreadable(error: StoreError) -> Fault {
    Fault::Invalid(format!("the history cannot be read: {error}"))
}

/// All that is known of a job or an array.
pub(super) fn whole_job(job: JobId) -> JobQuery {
    JobQuery {
        filter: JobFilter::for_job(job),
        ended_since: Some(Time::MIN),
        ..JobQuery::default()
    }
}

/// Visits the jobs as they stood in `state`, though history may have moved on since.
fn each(
    state: &State,
    history: &Histories,
    query: &JobQuery,
    mut visit: impl FnMut(JobView) -> ControlFlow<()>,
) -> Result<(), StoreError> {
    if state.views(query).try_for_each(&mut visit).is_break() || query.ended_since.is_none() {
        return Ok(());
    }
    history.lend(|history| each_finished(state, history, query, visit))
}

/// The same, but a listing that may be long comes by submission, so that its reader need not keep it.
fn each_in_order(
    state: &State,
    history: &Histories,
    query: &JobQuery,
    mut visit: impl FnMut(JobView) -> ControlFlow<()>,
) -> Result<(), StoreError> {
    if query.ended_since.is_none() || !query.filter.jobs.is_empty() {
        return each(state, history, query, visit);
    }
    let (mut live, mut flow) =
        (state.views_by_submission(query).peekable(), ControlFlow::Continue(()));
    let merge = |job: JobView| {
        let mut earlier =
            std::iter::from_fn(|| live.next_if(|it| it.submission() < job.submission()));
        flow = earlier.try_for_each(&mut visit);
        flow?;
        flow = visit(job);
        flow
    };
    history.lend(|history| each_finished(state, history, query, merge))?;
    if flow.is_continue() {
        _ = live.try_for_each(visit);
    }
    Ok(())
}

pub(super) fn inquire(
    (state, length): (State, u64),
    history: &Histories,
    caller: &Caller,
    question: &[u8],
    is_wanted: &dyn Fn() -> bool,
) -> Result<Vec<u8>, Fault> {
    let answer = |history: &History| {
        let chronicle = StoredChronicle { history, state: &state, length, is_wanted };
        Ok(Inquiry::read(question).and_then(|inquiry| inquiry.answer(&chronicle, caller)))
    };
    history.lend(answer).map_err(unreadable)?.map_err(|error| match error {
        InquiryError::Denied(cause) => Fault::Denied(cause),
        InquiryError::NotFound(cause) => Fault::NotFound(cause),
        InquiryError::Invalid(cause) => Fault::Invalid(cause),
        InquiryError::Store(error) => unreadable(error),
    })
}

/// It keeps the `turn` for as long as it has a thread.
pub(super) fn list(
    state: State,
    history: Arc<Histories>,
    caller: Caller,
    query: JobQuery,
    turn: impl Send + 'static,
) -> Listing {
    // One place is kept for the last message, so that a cut listing never passes for a whole one.
    let (sender, listing) = mpsc::channel(3);
    let last = sender.clone().try_reserve_owned();
    super::in_background(move || {
        let (mut chunk, mut is_cut, _turn) = (Vec::new(), false, turn);
        let sight = state.sight(&caller);
        let read = each_in_order(&state, &history, &query, |job| {
            chunk.extend(sight.job(job));
            if chunk.len() == CHUNK {
                let sending = sender.send_timeout(Ok(std::mem::take(&mut chunk)), STALL);
                is_cut = Handle::current().block_on(sending).is_err();
            }
            if is_cut { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let message = match read {
            Ok(()) if is_cut => Err(Fault::Unavailable("the listing was not read in time".into())),
            Ok(()) => Ok(chunk),
            Err(error) => Err(unreadable(error)),
        };
        last.map(|last| last.send(message))
    });
    listing
}

/// A job's script or its environment, which only its owner and administrators may read. With it
/// comes whether it is the caller's own.
pub(super) fn blob(
    state: &State,
    history: &Histories,
    caller: &Caller,
    job: JobId,
    which: fn(&Program) -> BlobId,
) -> Result<(Vec<u8>, bool), Fault> {
    let mut spec = None;
    let first = |job: JobView| {
        spec = Some(job.spec);
        ControlFlow::Break(())
    };
    each(state, history, &whole_job(job), first).map_err(unreadable)?;
    let spec = spec.filter(|it| state.sight(caller).sees_job(it));
    let spec = spec.ok_or_else(|| Fault::NotFound(format!("there is no job {job}")))?;
    if !state.sight(caller).sees_script(&spec) {
        return Err(Fault::Denied(format!("job {job} is not yours")));
    }
    let program = spec.program.as_ref();
    let program = program.ok_or_else(|| Fault::NotFound(format!("job {job} has no script")))?;
    let content = history.lend(|history| history.blob(which(program))).map_err(unreadable)?;
    Ok((content, caller.owns(&spec)))
}

pub(super) fn trial(
    state: &State,
    history: &Histories,
    caller: &Caller,
    submission: Submission,
) -> Result<Result<Trial, Refusal>, Fault> {
    let (targets, mut past) =
        (admit::past_targets(state, submission.dependency.as_deref()), Vec::new());
    if !targets.is_empty() {
        let filter = JobFilter {
            jobs: targets.into_iter().map(Into::into).collect(),
            ..JobFilter::default()
        };
        let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
        let keep = |job| {
            past.push(job);
            ControlFlow::Continue(())
        };
        each(state, history, &query, keep).map_err(unreadable)?;
    }
    Ok(admit::trial(state, state.now(), caller, submission, &past))
}

/// Checks the journal up to its present end, for as long as the answer `is_wanted`.
pub(super) fn verify(
    history: &Histories,
    is_wanted: impl Fn() -> bool,
) -> Result<Verification, Fault> {
    let (mut verifier, pruned) = history.lend(Verifier::for_journal).map_err(unreadable)?;
    let mut entries = 0;
    loop {
        if !is_wanted() {
            return Err(Fault::Unavailable("the caller left".into()));
        }
        let page = history.lend(|history| history.entries(pruned + entries + 1, JOURNAL_PAGE));
        let page = page.map_err(unreadable)?;
        page.iter().for_each(|entry| verifier.check(entry));
        entries += page.len() as u64;
        if page.len() < JOURNAL_PAGE {
            break;
        }
    }
    let violations = verifier.finish().into_iter().map(|it| Violation {
        entry: it.entry,
        rule: it.rule.into(),
        message: it.message,
    });
    Ok(Verification { entries, pruned, violations: violations.collect() })
}
