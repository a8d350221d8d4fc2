//! The mail that jobs ask for with `--mail-type`.
//!
//! One thread follows the journal, which is thus the only lasting queue: the engine hands it nothing,
//! and after a restart it goes on from its bookmark, which stays before the oldest mail that is due.
//! What the journal has no fact for, such as a part of a time limit gone by, it finds by looking over
//! the state. Users take turns, and each mail in hand has a thread of its own.

mod bookmark;
mod event;
mod finding;
mod lanes;
mod letter;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use duly_core::{JobId, JobView, Name, Span, State, Time, Uid};
use duly_store::StoreError;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

use super::mail::{self, Letter};
use crate::runtime::papers::Papers;
use crate::runtime::reads::Histories;
use crate::runtime::stepper::Published;
use crate::runtime::{ControllerError, now};
use bookmark::Bookmark;
use event::{Event, Wishes};
use lanes::{Due, Lanes};

/// Between rounds, so that a busy engine wakes this thread seldom.
const REST: Duration = Duration::from_millis(50);
/// Looking over the state takes at most one part in this many of a thread's time.
const REST_PER_LOOK: u32 = 20;
const RETRY_READING_AFTER: Duration = Duration::from_secs(10);
/// A backlog is bounded by age: mail this late is dropped.
const LATEST: Span = Span::days(1);

struct News {
    job: JobView,
    event: Event,
    at: Time,
}

struct Postman {
    history: Arc<Histories>,
    bookmark: Bookmark<Papers>,
    /// How many entries of the journal have been offered to the lanes.
    head: u64,
    lanes: Lanes<News>,
    /// The users whose mail the program is done with. It holds no more than are in hand.
    done: (Sender<Uid>, Receiver<Uid>),
}

/// The thread ends with the engine.
pub fn start(
    papers: &Papers,
    published: watch::Receiver<Published>,
) -> Result<(), ControllerError> {
    let length = published.borrow().journal_length;
    let bookmark = Bookmark::open(papers.clone(), length)?;
    let postman = Postman {
        history: Arc::clone(&papers.history),
        head: bookmark.read,
        bookmark,
        lanes: Lanes::new(),
        done: mpsc::channel(),
    };
    let runtime = Builder::new_current_thread().enable_time().build()?;
    let run = move || postman.run(&runtime, published);
    Ok(thread::Builder::new().name("job mail".into()).spawn(run).map(drop)?)
}

impl Postman {
    fn run(mut self, runtime: &Runtime, mut published: watch::Receiver<Published>) {
        loop {
            let Published { state, journal_length, .. } = published.borrow_and_update().clone();
            let next = match &state.cluster().settings.promises.mail_program {
                Some(program) => self.round(program, &state, journal_length),
                None => {
                    self.head = journal_length;
                    self.bookmark.put_away(journal_length);
                    self.lanes.clear();
                    thread::sleep(REST);
                    Ok(None)
                }
            };
            drop(state);
            let next = next.unwrap_or_else(|error| {
                tracing::error!("no mail about jobs can be sent for now: {error}");
                thread::sleep(RETRY_READING_AFTER);
                Some(now())
            });
            let wait = next.map(|at| Duration::from_millis((at - now()).0.max(0).unsigned_abs()));
            let changed = runtime.block_on(async {
                match wait {
                    Some(wait) => tokio::time::timeout(wait, published.changed()).await.ok(),
                    None => Some(published.changed().await),
                }
            });
            if matches!(changed, Some(Err(_))) {
                return;
            }
        }
    }

    /// Finds what is due, and sends while it rests. Returns when to come back if nothing changes.
    fn round(
        &mut self,
        program: &Name,
        state: &State,
        length: u64,
    ) -> Result<Option<Time>, StoreError> {
        self.follow_journal(state, length)?;
        self.bookmark.tidy(length, |job| state.records_of(job).next().is_some());
        let began = Instant::now();
        let next = self.look_over(state);
        let rested = Instant::now() + REST.max(began.elapsed() * REST_PER_LOOK);
        loop {
            self.hand_out(program, state)?;
            let left = rested.checked_duration_since(Instant::now());
            let Some(user) = left.and_then(|left| self.done.1.recv_timeout(left).ok()) else {
                return Ok(if self.lanes.is_idle() { next } else { Some(now()) });
            };
            self.lanes.finish(user);
        }
    }

    /// The bookmark goes first, so that nothing is sent twice whenever the controller dies.
    fn hand_out(&mut self, program: &Name, state: &State) -> Result<(), StoreError> {
        let mut dropped = 0;
        while let Some(due) = self.lanes.first() {
            let is_late = now() - due.news.at > LATEST;
            let is_told = !is_late && !self.bookmark.has(due.mark) && !is_early(state, &due.news);
            let letter = if is_told { self.letter(state, &due.news)? } else { None };
            let Some(Due { mark, news, .. }) = self.lanes.take() else { break };
            dropped += u64::from(is_late);
            if is_told {
                self.bookmark.note(mark);
            }
            match letter {
                Some(letter) => self.post(program, state, mark.job, news.job, letter),
                None => self.lanes.finish(news.job.spec.owner.uid),
            }
        }
        if dropped > 0 {
            tracing::warn!("the mail about {dropped} events is over a day late, and is dropped");
        }
        Ok(())
    }

    fn letter(&self, state: &State, news: &News) -> Result<Option<Letter>, StoreError> {
        let News { job, event, at } = news;
        let Some(wishes) = Wishes::of(&job.spec) else { return Ok(None) };
        Ok(match summed_array(job) {
            None => letter::of_job(job, *event, wishes, *at),
            Some(_) if *event != Event::Ended => Some(letter::of_array(job, *event)),
            Some(array) => {
                let mut tally = letter::Tally::default();
                self.each_finished(state, array, false, |task| {
                    tally.add(&task);
                    ControlFlow::Continue(())
                })?;
                letter::of_array_end(job, &tally, wishes)
            }
        })
    }

    fn post(&mut self, program: &Name, state: &State, id: JobId, job: JobView, letter: Letter) {
        let (program, cluster) = (program.clone(), Arc::clone(state.cluster()));
        let (user, done) = (job.spec.owner.uid, self.done.0.clone());
        let post = move || {
            if let Err(cause) = mail::post(&program, &cluster, id, &job.spec, &letter) {
                tracing::error!(
                    event = "mail_failed",
                    job = id.0,
                    "the mail about job {id} failed: {cause}"
                );
            }
            _ = done.send(user);
        };
        if let Err(cause) = thread::Builder::new().name("mail program".into()).spawn(post) {
            tracing::error!(
                event = "mail_failed",
                job = id.0,
                "the mail about job {id} failed: {cause}"
            );
            self.lanes.finish(user);
        }
    }
}

/// The job's array, if that gets one mail for all of its tasks.
fn summed_array(job: &JobView) -> Option<JobId> {
    let is_summed = Wishes::of(&job.spec).is_some_and(|wishes| !wishes.is_for_each_task());
    job.array.as_ref().filter(|_| is_summed).map(|array| array.id)
}

/// Whether it is the end of a task, and the mail is for the end of the last.
fn is_early(state: &State, news: &News) -> bool {
    let goes_on = |array| state.records_of(array).next().is_some();
    news.event == Event::Ended && summed_array(&news.job).is_some_and(goes_on)
}
