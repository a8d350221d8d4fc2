//! Running this program on a job's node, as its owner and outside any step.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use duly_core::{Exit, JobView};
use duly_wire::step::{
    Event, MAX_INPUT_BYTES, NO_STEP, Request, Run, StepLink, StepSender, Stream, Task,
};
use duly_wire::{Attempt, Layout};

/// The deputy's standard input, which is closed when this is dropped.
pub struct Orders {
    link: StepSender,
    taken: Receiver<()>,
    /// The node has yet to say that it has taken the last piece.
    is_pending: bool,
}

/// Its standard output. Where it fails, reading gives the error in place of the end: a deputy's
/// exit status is the error's number.
pub struct Answers {
    pieces: Receiver<io::Result<Vec<u8>>>,
    held: VecDeque<u8>,
}

pub fn attempt(job: &JobView) -> Attempt {
    Attempt { job: job.id, number: job.run.as_ref().map_or(1, |run| run.attempt) }
}

/// `arguments` are those of a [companion](super::accompany).
pub fn start(
    layout: &Layout,
    node: &str,
    attempt: Attempt,
    arguments: Vec<OsString>,
    umask: u32,
) -> io::Result<(Orders, Answers)> {
    let mut link = StepLink::open(layout, node, attempt)?;
    let task = Task { arguments, umask, ..Task::default() };
    link.send(Request::Run(Run { step: NO_STEP, tasks: vec![task], ..Run::default() }))?;
    let ((took, taken), (output, pieces)) = (mpsc::channel(), mpsc::sync_channel(16));
    let orders = Orders { link: link.sender(), taken, is_pending: false };
    thread::Builder::new().stack_size(super::inbox::STACK_BYTES).spawn(move || {
        let failure = loop {
            match link.receive() {
                Ok(Some(Event::Output { stream: Stream::Stdout, bytes, .. })) => {
                    _ = output.send(Ok(bytes))
                }
                Ok(Some(Event::InputTaken)) => _ = took.send(()),
                Ok(Some(Event::Exited(task))) => match (task.failure, task.exit) {
                    (Some(failure), _) => break io::Error::other(failure),
                    (None, Exit { code: 0, signal: 0 }) => return,
                    (None, Exit { code, signal: 0 }) => {
                        break io::Error::from_raw_os_error(code.into());
                    }
                    (None, _) => break io::Error::other("the job has stopped it"),
                },
                Ok(Some(Event::Refused(reason))) => break io::Error::other(reason),
                Ok(Some(_)) => {}
                Ok(None) => break io::Error::other("the job has ended there"),
                Err(error) => break error,
            }
        };
        _ = output.send(Err(failure));
    })?;
    Ok((orders, Answers { pieces, held: VecDeque::new() }))
}

impl Write for Orders {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        let piece = &bytes[..bytes.len().min(MAX_INPUT_BYTES)];
        self.link.send(Request::Input(piece.into()))?;
        self.is_pending = true;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match std::mem::take(&mut self.is_pending) {
            true => self.taken.recv().map_err(|_| io::ErrorKind::BrokenPipe.into()),
            false => Ok(()),
        }
    }
}

impl Drop for Orders {
    fn drop(&mut self) {
        _ = self.link.send(Request::EndInput);
    }
}

impl Read for Answers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.held.is_empty() {
            let Ok(piece) = self.pieces.recv() else { return Ok(0) };
            self.held = piece?.into();
        }
        self.held.read(buffer)
    }
}

/// How a deputy ends.
pub fn exit_code(result: io::Result<()>) -> std::process::ExitCode {
    let number = |error: io::Error| error.raw_os_error().unwrap_or(libc::EIO);
    result.map_or_else(|error| u8::try_from(number(error)).unwrap_or(1), |()| 0).into()
}
