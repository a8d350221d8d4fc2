//! The thread that keeps agents' readings. They never reach the engine, which hears only that a node
//! has come under pressure or out of it. So whatever befalls this thread, scheduling goes on.

mod intake;
mod pressure;

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use duly_core::{Span, State, Time};
use duly_store::{Location, Measured, StoreError, TelemetryWriter};
use duly_wire::{Fault, Layout};
use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::{oneshot, watch};

use self::intake::Arrival;
pub(super) use self::intake::Intake;
use self::pressure::Pressures;
use super::stepper::{Mailbox, Published};
use super::{lower_priority, now, owner};
use crate::{Answer, Call, Input};

/// Beyond so many that wait, readings are lost.
const MOST_WAITING: usize = 32_768;
/// After each write, so that a burst of short jobs makes few transactions.
const REST: Duration = Duration::from_millis(100);
const BETWEEN_THINNINGS: Span = Span::minutes(1);
/// While some node is under pressure, whose readings may stop.
const BETWEEN_LOOKS: Span = Span::seconds(1);
/// The last of a disk is left to the journal.
const LEAST_FREE_MIB: u64 = 64;

pub(super) struct Collector {
    arrivals: Receiver<Arrival>,
    published: watch::Receiver<Published>,
    mailbox: Mailbox,
    dir: PathBuf,
    writer: TelemetryWriter,
    pressures: Pressures,
    /// To the last call about pressure, until it has come.
    answer: Option<oneshot::Receiver<Result<Answer, Fault>>>,
    /// Why the last readings could not be kept.
    trouble: Option<StoreError>,
}

impl Collector {
    /// The thread ends with the last clone of what is returned.
    pub fn start(
        store: &Location,
        layout: &Layout,
        published: watch::Receiver<Published>,
        mailbox: Mailbox,
    ) -> io::Result<Intake> {
        let dir = if let Location::Dir(dir) = store { dir.clone() } else { layout.store() };
        let (sender, arrivals) = mpsc::channel();
        let state = published.borrow().state.clone();
        let intake = Intake::new(sender, MOST_WAITING, published.clone());
        let collector = Self {
            arrivals,
            published,
            mailbox,
            writer: TelemetryWriter::new(&dir, state.next_job_id()),
            dir,
            pressures: Pressures::as_recorded(&state, now()),
            answer: None,
            trouble: None,
        };
        thread::Builder::new().name("collector".into()).spawn(|| collector.run())?;
        Ok(intake)
    }

    fn run(mut self) {
        lower_priority();
        let (mut thinned, mut is_thinning) = (now(), false);
        while let Some(arrivals) = self.gather(is_thinning) {
            let (state, time) = (self.published.borrow().state.clone(), now());
            let has_readings = !arrivals.is_empty();
            arrivals.iter().for_each(|arrival| {
                self.pressures.note(&state, &arrival.measured, arrival.is_host)
            });
            self.report_pressure(&state, time);
            let max_size_mib = state.cluster().settings.on_nodes.sampling.max_size_mib;
            drop(state);
            if has_readings {
                let all = Vec::from_iter(arrivals.into_iter().map(|it| it.measured));
                self.keep(&all, time, max_size_mib);
            }
            if is_thinning || time - thinned >= BETWEEN_THINNINGS {
                is_thinning = self.has_room() && self.thin(time);
                thinned = time;
            } else if has_readings {
                thread::sleep(REST);
            }
        }
    }

    /// `None` means that the term is over.
    fn gather(&self, has_chores: bool) -> Option<Vec<Arrival>> {
        let is_pressed = || {
            self.answer.is_some() || self.published.borrow().state.pressed_nodes().next().is_some()
        };
        let patience = match has_chores {
            true => Span::ZERO,
            false if is_pressed() => BETWEEN_LOOKS,
            false => BETWEEN_THINNINGS,
        };
        match self.arrivals.recv_timeout(Duration::from_millis(patience.0.unsigned_abs())) {
            Err(RecvTimeoutError::Disconnected) => None,
            first => Some(first.into_iter().chain(self.arrivals.try_iter()).collect()),
        }
    }

    /// What the engine could not record still differs the next time, and is said again.
    fn report_pressure(&mut self, state: &State, time: Time) {
        if self.answer.as_mut().is_some_and(|it| matches!(it.try_recv(), Err(TryRecvError::Empty)))
        {
            return;
        }
        self.answer = None;
        let news = self.pressures.news(state, time);
        if !news.is_empty() {
            let (ticket, answer) = oneshot::channel();
            self.mailbox.send(Input::Call { ticket, caller: owner(), call: Call::Pressure(news) });
            self.answer = Some(answer);
        }
    }

    fn keep(&mut self, all: &[Measured], time: Time, max_size_mib: u64) {
        let trouble = match self.has_room() {
            true => self.writer.add(all, time, max_size_mib).err(),
            false => Some(StoreError::Full),
        };
        match &trouble {
            _ if trouble == self.trouble => {}
            Some(cause) => tracing::warn!("readings are lost: {cause}"),
            None => tracing::info!("readings are kept again"),
        }
        self.trouble = trouble;
    }

    /// Any other trouble comes again with the next readings, and is told then.
    fn thin(&mut self, time: Time) -> bool {
        let outcome = self.writer.thin(time);
        if let Err(cause @ StoreError::Damaged { .. }) = &outcome {
            tracing::warn!("readings are lost: {cause}");
        }
        outcome.unwrap_or(false)
    }

    fn has_room(&self) -> bool {
        let disk = rustix::fs::statvfs(&self.dir).ok().filter(|disk| disk.f_blocks > 0);
        disk.is_none_or(|it| it.f_bavail.saturating_mul(it.f_frsize) >= LEAST_FREE_MIB << 20)
    }
}
