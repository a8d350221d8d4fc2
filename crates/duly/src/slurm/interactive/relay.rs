//! Carrying bytes between this command's streams and the tasks'. Each node's output has a thread,
//! so a reader that stalls holds up tasks, and never a signal.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};

use duly_slurm::srun::Lines;
use duly_wire::step::{Event, MAX_INPUT_BYTES, Request, StepLink, StepSender, Stream};
use nix::sys::signal::{SigSet, Signal};
use rustix::event::{PollFd, PollFlags, poll};

use super::inbox::News;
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

/// Returns when the node has closed the link.
pub fn relay_output(
    node: usize,
    mut link: StepLink,
    mut outlets: Outlets,
    taken: Sender<()>,
    news: Sender<News>,
) {
    let flush = |streams: [Option<Outlet>; 2]| {
        streams.into_iter().flatten().for_each(|mut it| it.sink.write(&it.lines.finish(), &news));
    };
    let cause = loop {
        match link.receive() {
            Ok(Some(Event::Output { rank, stream, bytes })) => {
                let at = usize::from(stream == Stream::Stderr);
                if let Some(outlet) = outlets.get_mut(&rank).and_then(|it| it[at].as_mut()) {
                    outlet.sink.write(&outlet.lines.push(&bytes), &news);
                }
            }
            Ok(Some(Event::Exited(task))) => {
                let mut streams = outlets.remove(&task.rank).unwrap_or_default();
                let line = task.failure.as_ref().map(|it| format!("slurmstepd: error: {it}"));
                match (line, &mut streams[1]) {
                    (Some(line), Some(Outlet { lines, sink })) => {
                        sink.write(&lines.push(session::printable(line).as_bytes()), &news);
                    }
                    (line, _) => line.into_iter().for_each(session::say),
                }
                flush(streams);
                _ = news.send(News::Exited { node, task });
            }
            Ok(Some(Event::InputTaken)) => _ = taken.send(()),
            Ok(Some(Event::Stopping(order))) => _ = news.send(News::Stopping(order)),
            Ok(Some(Event::Refused(reason))) => break Some(reason),
            Ok(None) => break None,
            Err(error) => break Some(error.to_string()),
        }
    };
    outlets.into_values().for_each(flush);
    _ = news.send(News::Closed { node, cause });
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
