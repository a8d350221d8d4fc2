//! The messages as bytes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use prost::Message;

use super::server::Call;
use super::{
    Binding, Event, Input, MAX_FRAME_BYTES, MAX_INPUT_BYTES, Output, Pty, Request, Run, Stream,
    Task, TaskExit, WindowSize,
};
use crate::convert::telemetry::{from_boxed, to_boxed};
use crate::convert::{Decoded, Wire};
use crate::pb::{
    self, supervisor_call as call, supervisor_event as event, task_binding as binding,
};
use crate::{DecodeError, bounds};

pub const HEADER_BYTES: usize = 4;
const EMPTY: pb::Empty = pb::Empty {};

pub fn frame(message: &impl Message) -> Decoded<Vec<u8>> {
    let length = message.encoded_len();
    bounds::check("message", length, MAX_FRAME_BYTES)?;
    Ok([&(length as u32).to_le_bytes()[..], &message.encode_to_vec()].concat())
}

pub fn length(header: [u8; HEADER_BYTES]) -> Decoded<usize> {
    let length = u32::from_le_bytes(header) as usize;
    bounds::check("message", length, MAX_FRAME_BYTES).map(|()| length)
}

pub fn decode<T: Wire<Message: Message + Default>>(body: &[u8]) -> Decoded<T> {
    let damaged = |cause| DecodeError(format!("the message is damaged: {cause}"));
    T::from_wire(T::Message::decode(body).map_err(damaged)?)
}

fn unknown_kind() -> DecodeError {
    DecodeError("the message is of a kind that this release of Duly does not know".into())
}

fn bytes(text: impl AsRef<OsStr>) -> Vec<u8> {
    text.as_ref().as_bytes().to_vec()
}

impl Wire for Call {
    type Message = pb::SupervisorCall;

    fn to_wire(&self) -> pb::SupervisorCall {
        let kind = match self {
            Self::Step(Request::Run(Run { step, tasks, mpi, memory_mib })) => {
                let (tasks, mpi) = (tasks.to_wire(), mpi.as_ref().map(Wire::to_wire));
                call::Kind::Run(pb::RunTasks { step: *step, tasks, mpi, memory_mib: *memory_mib })
            }
            Self::Step(Request::Input(bytes)) => call::Kind::Input(bytes.clone()),
            Self::Step(Request::EndInput) => call::Kind::EndInput(EMPTY),
            Self::Step(Request::Resize(size)) => call::Kind::Resize(size.to_wire()),
            Self::Step(Request::Signal(number)) => call::Kind::Signal((*number).into()),
            Self::Step(Request::Kill) => call::Kind::Kill(EMPTY),
            Self::Step(Request::Peer { from, bytes }) => {
                call::Kind::Peer(pb::PeerBytes { node: *from, bytes: bytes.clone() })
            }
            Self::Step(Request::HoldOutput(is_held)) => call::Kind::HoldOutput(*is_held),
            Self::Sample => call::Kind::Sample(EMPTY),
            Self::Notify(text) => call::Kind::Notify(text.clone()),
            Self::Deposit(end) => call::Kind::Deposit(end.to_wire()),
            Self::Hold => call::Kind::Hold(EMPTY),
            Self::Release(exit) => call::Kind::Release(exit.to_wire()),
            Self::Probe => call::Kind::Probe(EMPTY),
        };
        pb::SupervisorCall { kind: Some(kind) }
    }

    fn from_wire(message: pb::SupervisorCall) -> Decoded<Self> {
        Ok(Self::Step(match message.kind.ok_or_else(unknown_kind)? {
            call::Kind::Run(run) => Request::Run(Run {
                step: run.step,
                tasks: Wire::from_wire(run.tasks)?,
                mpi: run.mpi.map(Wire::from_wire).transpose()?,
                memory_mib: run.memory_mib,
            }),
            call::Kind::Input(bytes) if bytes.len() > MAX_INPUT_BYTES => {
                return Err(DecodeError(format!("input is over {MAX_INPUT_BYTES} bytes")));
            }
            call::Kind::Input(bytes) => Request::Input(bytes),
            call::Kind::EndInput(_) => Request::EndInput,
            call::Kind::Resize(size) => Request::Resize(Wire::from_wire(size)?),
            call::Kind::Signal(number) => Request::Signal(
                (number.try_into()).map_err(|_| DecodeError(format!("{number} is no signal")))?,
            ),
            call::Kind::Kill(_) => Request::Kill,
            call::Kind::Peer(pb::PeerBytes { node, bytes }) => Request::Peer { from: node, bytes },
            call::Kind::HoldOutput(is_held) => Request::HoldOutput(is_held),
            call::Kind::Sample(_) => return Ok(Self::Sample),
            call::Kind::Notify(text) => return Ok(Self::Notify(text)),
            call::Kind::Deposit(end) => return Wire::from_wire(end).map(Self::Deposit),
            call::Kind::Hold(_) => return Ok(Self::Hold),
            call::Kind::Release(exit) => return Wire::from_wire(exit).map(Self::Release),
            call::Kind::Probe(_) => return Ok(Self::Probe),
        }))
    }
}

impl Wire for Task {
    type Message = pb::TaskToRun;

    fn to_wire(&self) -> pb::TaskToRun {
        let variable = |(name, value): &(OsString, OsString)| {
            [name.as_bytes(), b"=", value.as_bytes()].concat()
        };
        let output = |output: &Output| match output {
            Output::None => None,
            Output::Pipe => Some(pb::TaskStream::default()),
            Output::File { path, append } => {
                Some(pb::TaskStream { file: Some(bytes(path)), append: *append })
            }
        };
        pb::TaskToRun {
            rank: self.rank,
            program: bytes(&self.program),
            arguments: self.arguments.iter().map(bytes).collect(),
            environment: self.environment.iter().map(variable).collect(),
            work_dir: bytes(&self.work_dir),
            umask: self.umask,
            launching: Some(self.launching.to_wire()),
            stdin: match &self.stdin {
                Input::None => None,
                Input::Pipe => Some(pb::TaskStream::default()),
                Input::File(path) => {
                    Some(pb::TaskStream { file: Some(bytes(path)), append: false })
                }
            },
            stdout: output(&self.stdout),
            stderr: output(&self.stderr),
            pty: (self.pty.as_ref()).map(|pty| pb::TaskTerminal {
                size: Some(pty.size.to_wire()),
                term: bytes(&pty.term),
            }),
            binding: Some(self.binding.to_wire()),
            reports_binding: self.reports_binding,
            prolog: self.prolog.as_ref().map(bytes),
            epilog: self.epilog.as_ref().map(bytes),
        }
    }

    fn from_wire(message: pb::TaskToRun) -> Decoded<Self> {
        let text = OsString::from_vec;
        let variable = |entry: &Vec<u8>| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(|part| text(part.into()));
            (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
        };
        let output = |stream: Option<pb::TaskStream>| match stream {
            None => Output::None,
            Some(pb::TaskStream { file: None, .. }) => Output::Pipe,
            Some(pb::TaskStream { file: Some(path), append }) => {
                Output::File { path: text(path).into(), append }
            }
        };
        let pty = |pty: pb::TaskTerminal| {
            Ok(Pty { size: Wire::required(pty.size, "window size")?, term: text(pty.term) })
        };
        Ok(Self {
            rank: message.rank,
            program: text(message.program),
            arguments: message.arguments.into_iter().map(text).collect(),
            environment: message.environment.iter().map(variable).collect(),
            work_dir: text(message.work_dir).into(),
            umask: message.umask,
            launching: Option::from_wire(message.launching)?.unwrap_or_default(),
            is_helper: false,
            stdin: match message.stdin.map(|stream| stream.file) {
                None => Input::None,
                Some(None) => Input::Pipe,
                Some(Some(path)) => Input::File(text(path).into()),
            },
            stdout: output(message.stdout),
            stderr: output(message.stderr),
            pty: message.pty.map(pty).transpose()?,
            binding: Wire::from_wire(message.binding.unwrap_or_default())?,
            reports_binding: message.reports_binding,
            prolog: message.prolog.map(|path| text(path).into()),
            site_hooks: Default::default(),
            epilog: message.epilog.map(|path| text(path).into()),
        })
    }
}

impl Wire for Binding {
    type Message = pb::TaskBinding;

    fn to_wire(&self) -> pb::TaskBinding {
        let list = |numbers: &[u32]| binding::Numbers { numbers: numbers.to_vec() };
        let kind = match self {
            Self::None => None,
            Self::Count(count) => Some(binding::Kind::Count(*count)),
            Self::Cpus(cpus) => Some(binding::Kind::Cpus(list(cpus))),
            Self::Sockets(sockets) => Some(binding::Kind::Sockets(list(sockets))),
            Self::Domains(domains) => Some(binding::Kind::Domains(list(domains))),
        };
        pb::TaskBinding { kind }
    }

    fn from_wire(message: pb::TaskBinding) -> Decoded<Self> {
        Ok(match message.kind {
            None => Self::None,
            Some(binding::Kind::Count(count)) => Self::Count(count),
            Some(binding::Kind::Cpus(list)) => Self::Cpus(list.numbers),
            Some(binding::Kind::Sockets(list)) => Self::Sockets(list.numbers),
            Some(binding::Kind::Domains(list)) => Self::Domains(list.numbers),
        })
    }
}

impl Wire for WindowSize {
    type Message = pb::WindowSize;

    fn to_wire(&self) -> pb::WindowSize {
        pb::WindowSize { rows: self.rows.into(), columns: self.columns.into() }
    }

    fn from_wire(message: pb::WindowSize) -> Decoded<Self> {
        let bounded = |count: u32| count.try_into().unwrap_or(u16::MAX);
        Ok(Self { rows: bounded(message.rows), columns: bounded(message.columns) })
    }
}

impl Wire for Event {
    type Message = pb::SupervisorEvent;

    fn to_wire(&self) -> pb::SupervisorEvent {
        let kind = match self {
            Self::Output { rank, stream, bytes } => event::Kind::Output(pb::TaskOutput {
                rank: *rank,
                is_stderr: *stream == Stream::Stderr,
                bytes: bytes.clone(),
            }),
            Self::InputTaken => event::Kind::InputTaken(EMPTY),
            Self::Exited(task) => event::Kind::Exited(pb::TaskExit {
                rank: task.rank,
                exit: Some(task.exit.to_wire()),
                usage: Some(task.usage.to_wire()),
                extras: to_boxed(task.extras.as_deref()),
                failure: task.failure.clone(),
            }),
            Self::Stopping(order) => event::Kind::Stopping(order.to_wire()),
            Self::Message(text) => event::Kind::Message(text.clone()),
            Self::Refused(reason) => event::Kind::Refused(reason.clone()),
            Self::Peer { to, bytes } => {
                event::Kind::Peer(pb::PeerBytes { node: *to, bytes: bytes.clone() })
            }
            Self::Aborted { rank, code, message } => event::Kind::Aborted(pb::RankAbort {
                rank: *rank,
                code: *code,
                message: message.clone(),
            }),
        };
        pb::SupervisorEvent { kind: Some(kind) }
    }

    fn from_wire(message: pb::SupervisorEvent) -> Decoded<Self> {
        Ok(match message.kind.ok_or_else(unknown_kind)? {
            event::Kind::Output(pb::TaskOutput { rank, is_stderr, bytes }) => {
                let stream = if is_stderr { Stream::Stderr } else { Stream::Stdout };
                Self::Output { rank, stream, bytes }
            }
            event::Kind::InputTaken(_) => Self::InputTaken,
            event::Kind::Exited(task) => Self::Exited(TaskExit {
                rank: task.rank,
                exit: Wire::required(task.exit, "exit status")?,
                usage: Wire::required(task.usage, "usage")?,
                extras: from_boxed(task.extras)?,
                failure: task.failure,
            }),
            event::Kind::Stopping(order) => Self::Stopping(Wire::from_wire(order)?),
            event::Kind::Message(text) => Self::Message(text),
            event::Kind::Refused(reason) => Self::Refused(reason),
            event::Kind::Peer(pb::PeerBytes { node, bytes }) => Self::Peer { to: node, bytes },
            event::Kind::Aborted(pb::RankAbort { rank, code, message }) => {
                Self::Aborted { rank, code, message }
            }
        })
    }
}
