//! The thread that makes forecasts. It works on published states, so the engine never waits for it.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use duly_core::forecast::Forecaster;
use duly_core::{Caller, Span, Time};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::{oneshot, watch};

use super::stepper::{Mailbox, Published};
use super::{lower_priority, now};
use crate::{Call, Input};

/// It rests this many times as long as it has worked.
const REST_FOR_WORK: u32 = 9;
/// Each round may cost a commit, so a burst of submissions gets few rounds.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const RECORDED_AT_ONCE: usize = 512;
const BETWEEN_REVIEWS: Span = Span::seconds(2);

/// `changes` is told of each commit that had more than forecasts. Returns once the engine has stopped.
pub(super) fn run(
    changes: Receiver<()>,
    published: watch::Receiver<Published>,
    mailbox: Mailbox,
    caller: Caller,
) {
    lower_priority();
    let mut forecaster = Forecaster::reviewing(BETWEEN_REVIEWS);
    let mut due = Some(Time::MIN);
    loop {
        match sleep(&changes, due) {
            Ok(()) => forecaster.note_change(),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let (state, began) = (published.borrow().state.clone(), cpu_time());
        let is_on = state.cluster().settings.forecasts;
        let forecasts = if is_on { forecaster.round(&state, now()) } else { Vec::new() };
        drop(state);
        let rest = (cpu_time().saturating_sub(began) * REST_FOR_WORK).max(SHORTEST_REST);
        for part in forecasts.chunks(RECORDED_AT_ONCE) {
            let (ticket, answer) = oneshot::channel();
            mailbox.send(Input::Call {
                ticket,
                caller: caller.clone(),
                call: Call::Forecast(part.to_vec()),
            });
            // What could not be recorded is made again by the review that follows the next change.
            _ = answer.blocking_recv();
        }
        thread::sleep(rest);
        due = forecaster.due().filter(|_| is_on);
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn sleep(changes: &Receiver<()>, until: Option<Time>) -> Result<(), RecvTimeoutError> {
    match until.map(|until| (until - now()).max(Span::ZERO)) {
        Some(span) => changes.recv_timeout(Duration::from_millis(span.0.unsigned_abs())),
        None => Ok(changes.recv()?),
    }
}
