//! Carrying bytes between this command's streams and the tasks'. Each node's output has a thread,
//! so a reader that stalls holds up tasks, and never a signal.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};

use duly_slurm::srun::Lines;
use duly_wire::step::{Event, MAX_INPUT_BYTES, Request, StepLink, StepSender, Stream, TaskExit};
use nix::sys::signal::{SigSet, Signal};
use rustix::event::{PollFd, PollFlags, poll};

use super::inbox::{Closing, News};
use crate::slurm::session;

/// A file that tasks take turns to write. It is empty once a write has failed.
#[derive(Clone)]
pub struct Sink(Arc<Mutex<Option<File>>>);

/// One stream of one task.
pub struct Outlet {
    pub lines: Lines,
    pub sink: Sink,
}

/// By a task's number: its standard output and error, where they come here.
pub type Outlets = BTreeMap<u32, [Option<Outlet>; 2]>;

/// A node with tasks that read this command's input.
pub struct Reader {
    pub link: StepSender,
    /// One message for each piece that its tasks have taken.
    pub taken: Receiver<()>,
}

impl Sink {
    pub fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(Some(file))))
    }

    fn write(&self, mut bytes: &[u8], news: &Sender<News>) {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(mut file) = slot.as_ref().filter(|_| !bytes.is_empty()) {
            let written = patiently(file, PollFlags::OUT, || file.write(bytes));
            match written
                .and_then(|it| if it > 0 { Ok(it) } else { Err(ErrorKind::WriteZero.into()) })
            {
                Ok(count) => bytes = &bytes[count..],
                Err(error) => {
                    *slot = None;
                    _ = news.send(News::OutputFailed(error));
                }
            }
        }
    }
}

/// Another process may have made a shared stream non-blocking.
fn patiently(
    file: &File,
    readiness: PollFlags,
    mut transfer: impl FnMut() -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match transfer() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                _ = poll(&mut [PollFd::new(file, readiness)], None);
            }
            result => return result,
        }
    }
}

/// What comes from one node, and where it goes.
pub struct Receiving {
    /// Its position in the step.
    pub node: usize,
    pub link: StepLink,
    pub taken: Sender<()>,
    /// The links to all of the step's nodes.
    pub peers: Arc<[StepSender]>,
}

/// What must be shown in the order in which it came.
pub enum Shown {
    Output { rank: u32, stream: Stream, bytes: Vec<u8> },
    Exited(TaskExit),
    Closed(Closing),
}

impl Receiving {
    /// Returns when the node has closed the link.
    pub fn run(mut self, news: &Sender<News>, mut show: impl FnMut(Shown)) {
        let cause = loop {
            match self.link.receive() {
                Ok(Some(Event::Output { rank, stream, bytes })) => {
                    show(Shown::Output { rank, stream, bytes });
                }
                Ok(Some(Event::Exited(task))) => show(Shown::Exited(task)),
                Ok(Some(Event::InputTaken)) => _ = self.taken.send(()),
                Ok(Some(Event::Stopping(order))) => _ = news.send(News::Stopping(order)),
                Ok(Some(Event::Message(text))) => _ = news.send(News::Message(text)),
                Ok(Some(Event::Peer { to, bytes })) => {
                    // A link that fails is about to be reported as closed.
                    if let Some(peer) = self.peers.get(to as usize) {
                        _ = peer.send(Request::Peer { from: self.node as u32, bytes });
                    }
                }
                Ok(Some(Event::Aborted { code, message, .. })) => {
                    _ = news.send(News::Aborted { code, message });
                }
                Ok(Some(Event::Refused(reason))) => break Closing::Refused(reason),
                Ok(None) => break Closing::Ended,
                Err(error) => break Closing::Broken(error),
            }
        };
        show(Shown::Closed(cause));
    }
}

/// Writes what one node's tasks have written.
pub struct Printer {
    pub node: usize,
    pub outlets: Outlets,
    /// Lines that go before all else, each with its task.
    pub remarks: Vec<(u32, String)>,
}

impl Printer {
    pub fn show(&mut self, shown: Shown, news: &Sender<News>) {
        let node = self.node;
        for (rank, line) in std::mem::take(&mut self.remarks) {
            self.remark(rank, line, news);
        }
        let flush = |streams: [Option<Outlet>; 2]| {
            streams
                .into_iter()
                .flatten()
                .for_each(|mut it| it.sink.write(&it.lines.finish(), news));
        };
        match shown {
            Shown::Output { rank, stream, bytes } => {
                let at = usize::from(stream == Stream::Stderr);
                if let Some(outlet) = self.outlets.get_mut(&rank).and_then(|it| it[at].as_mut()) {
                    outlet.sink.write(&outlet.lines.push(&bytes), news);
                }
            }
            Shown::Exited(task) => {
                if let Some(failure) = &task.failure {
                    self.remark(task.rank, format!("slurmstepd: error: {failure}"), news);
                }
                self.outlets.remove(&task.rank).into_iter().for_each(flush);
                _ = news.send(News::Exited { node, task });
            }
            Shown::Closed(cause) => {
                std::mem::take(&mut self.outlets).into_values().for_each(flush);
                _ = news.send(News::Closed { node, cause });
            }
        }
    }

    /// A line about a task, for where its standard error goes.
    fn remark(&mut self, rank: u32, line: String, news: &Sender<News>) {
        match self.outlets.get_mut(&rank).and_then(|it| it[1].as_mut()) {
            Some(Outlet { lines, sink }) => {
                sink.write(&lines.push(session::printable(line).as_bytes()), news);
            }
            None => session::say(line),
        }
    }
}

/// Counts the output that waits between a node's two threads. Over a bound, the node holds the
/// rest back, so that the link can always be read and no rank's message waits behind output.
pub struct Backlog {
    link: StepSender,
    /// In bytes, and whether the node has been told to hold its output.
    state: Mutex<(usize, bool)>,
}

impl Backlog {
    const MOST_BYTES: usize = 512 << 10;

    pub fn new(link: StepSender) -> Self {
        Self { link, state: Mutex::default() }
    }

    pub fn add(&self, shown: &Shown) {
        self.change(shown, usize::saturating_add);
    }

    pub fn remove(&self, shown: &Shown) {
        self.change(shown, usize::saturating_sub);
    }

    fn change(&self, shown: &Shown, apply: fn(usize, usize) -> usize) {
        let Shown::Output { bytes, .. } = shown else { return };
        let (waiting, is_held) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        *waiting = apply(*waiting, bytes.len() + size_of::<Shown>());
        let holds = *waiting > if *is_held { Self::MOST_BYTES / 2 } else { Self::MOST_BYTES };
        if std::mem::replace(is_held, holds) != holds {
            _ = self.link.send(Request::HoldOutput(holds));
        }
    }
}

/// Goes at the pace of the slowest task.
pub fn relay_input(source: File, mut readers: Vec<Reader>) {
    // In the background of a terminal, a read then fails instead of stopping the process.
    _ = SigSet::from(Signal::SIGTTIN).thread_block();
    let mut piece = vec![0; MAX_INPUT_BYTES];
    while !readers.is_empty() {
        let read = patiently(&source, PollFlags::IN, || (&source).read(&mut piece));
        let count = match read {
            Ok(0) => break,
            Ok(count) => count,
            Err(_) if source.is_terminal() => break,
            Err(error) => {
                session::say(format!("srun: error: Unable to read the tasks' input: {error}"));
                break;
            }
        };
        readers.retain(|reader| reader.link.send(Request::Input(piece[..count].to_vec())).is_ok());
        readers.retain(|reader| reader.taken.recv().is_ok());
    }
    readers.iter().for_each(|reader| _ = reader.link.send(Request::EndInput));
}
