//! The one place where the main thread waits: for signals, for other threads and for time.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;
use std::{io, thread};

use duly_slurm::Failure;
use duly_wire::StopOrder;
use duly_wire::step::TaskExit;
use nix::sys::signal::{SigSet, Signal};

/// These ask the command itself to end.
const ENDING: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
const OTHERS: [Signal; 4] = [Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM, Signal::SIGWINCH];
/// There is a thread for each node.
pub const STACK_BYTES: usize = 512 << 10;

pub enum News {
    Signal(Signal),
    /// Some [`Errand`] has its result.
    Done,
    Stopping(StopOrder),
    /// From `scontrol notify`.
    Message(String),
    /// The job that this command holds is over.
    Revoked,
    /// `node` is a position in the step.
    Exited {
        node: usize,
        task: TaskExit,
    },
    /// Nothing more comes from the node.
    Closed {
        node: usize,
        cause: Closing,
    },
    OutputFailed(io::Error),
    /// A rank has given up on the whole step.
    Aborted {
        code: i32,
        message: String,
    },
}

pub struct Inbox {
    sender: Sender<News>,
    receiver: Receiver<News>,
}

/// A blocking call on a thread of its own. Dropping this abandons it.
pub struct Errand<T>(Receiver<T>);

pub enum Cut {
    Interrupted,
    TimedOut,
}

/// How a step's link to a node came to its end.
pub enum Closing {
    Ended,
    /// The node has started no task, for this reason.
    Refused(String),
    Broken(io::Error),
}

impl Inbox {
    /// Takes over the signals, so it must come before any other thread.
    pub fn open() -> Result<Self, Failure> {
        let signals: SigSet = ENDING.into_iter().chain(OTHERS).collect();
        signals.thread_block().map_err(|error| trouble("cannot take over signals", error))?;
        let (sender, receiver) = mpsc::channel();
        let inbox = Self { sender, receiver };
        inbox.spawn(move |news| {
            while signals.wait().is_ok_and(|signal| news.send(News::Signal(signal)).is_ok()) {}
        })?;
        Ok(inbox)
    }

    pub fn spawn(&self, work: impl FnOnce(Sender<News>) + Send + 'static) -> Result<(), Failure> {
        let news = self.sender.clone();
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || work(news));
        thread.map(drop).map_err(|error| trouble("cannot start a thread", error))
    }

    pub fn start<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Errand<T>, Failure> {
        let (news, (sender, result)) = (self.sender.clone(), mpsc::channel());
        let thread = thread::Builder::new().spawn(move || {
            _ = sender.send(call());
            _ = news.send(News::Done);
        });
        thread.map(|_| Errand(result)).map_err(|error| trouble("cannot start a thread", error))
    }

    /// `None` at the deadline.
    pub fn next(&self, deadline: Option<Instant>) -> Option<News> {
        match deadline {
            Some(at) => {
                self.receiver.recv_timeout(at.saturating_duration_since(Instant::now())).ok()
            }
            None => self.receiver.recv().ok(),
        }
    }

    /// For times when no tasks run, so that no other news matters.
    pub fn finish<T>(&self, errand: &Errand<T>, deadline: Option<Instant>) -> Result<T, Cut> {
        loop {
            if let Some(result) = errand.result() {
                return Ok(result);
            }
            match self.next(deadline) {
                Some(News::Signal(signal)) if ENDING.contains(&signal) => {
                    return Err(Cut::Interrupted);
                }
                Some(_) => {}
                None => return Err(Cut::TimedOut),
            }
        }
    }
}

impl<T> Errand<T> {
    pub fn result(&self) -> Option<T> {
        self.0.try_recv().ok()
    }
}

/// A failure for which Slurm has no line.
pub fn trouble(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure { status: 1, lines: Vec::new(), causes: vec![format!("{what}: {cause}")] }
}

/// What the C library calls an error, without its number.
pub fn system_words(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}
