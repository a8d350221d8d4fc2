//! The FIFO that carries an agent's instructions to a supervisor, and tells of its death.
//!
//! The agent opens the reading end and passes it as the supervisor's standard input. So there is no
//! instant at which a live supervisor looks dead, an instruction sent before it has started waits
//! for it, and no agent ever needs a supervisor's pid.
//!
//! An instruction is a letter and a byte. Its details go before it, each byte behind a `+`. Jobs
//! outlive upgrades, and a supervisor skips the pairs that it does not know.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use duly_core::{Limit, Signal, SignalScope, Span, SuspendHooks};
use duly_wire::{GpuNews, StopOrder, StopReason};
use rustix::fs::{CWD, Mode, mkfifoat};

const DETAIL: u8 = b'+';

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Instruction {
    Begin,
    Stop(StopOrder),
    Suspend(Option<SuspendHooks>),
    Resume,
    Signal(Signal),
    Limit(Limit),
    Gpus(GpuNews),
    /// On the GPU that the job shares, be they its own or not.
    GpuHolders(Vec<GpuHolder>),
}

/// A process, and how much of a GPU's memory it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuHolder {
    pub pid: u32,
    pub mib: u32,
}

impl GpuHolder {
    /// A FIFO takes so many in one piece, so that no other instruction can come between them.
    pub const MOST: usize = (libc::PIPE_BUF / 2 - 1) / size_of::<u64>();

    fn encode(&self) -> [u8; 8] {
        (u64::from(self.pid) << 32 | u64::from(self.mib)).to_le_bytes()
    }

    fn decode(bytes: &[u8; 8]) -> Self {
        let both = u64::from_le_bytes(*bytes);
        Self { pid: (both >> 32) as u32, mib: both as u32 }
    }
}

impl Instruction {
    fn encode(&self) -> Vec<u8> {
        let (pair, details) = match self {
            Self::Begin => ([b'B', 0], Vec::new()),
            Self::Stop(order) => ([b'Q', 0], order.encode()),
            Self::Suspend(None) => ([b'Z', 0], Vec::new()),
            Self::Suspend(Some(SuspendHooks { suspend, resume })) => {
                ([b'Z', 0], [suspend, resume].map(|it| it.as_os_str().as_bytes()).join(&0))
            }
            Self::Gpus(news) => ([b'G', 0], news.encode()),
            Self::GpuHolders(all) => ([b'H', 0], all.iter().flat_map(GpuHolder::encode).collect()),
            Self::Resume => ([b'R', 0], Vec::new()),
            Self::Limit(Limit::Finite(span)) => ([b'L', 0], span.0.to_le_bytes().into()),
            Self::Limit(Limit::Unlimited) => ([b'U', 0], Vec::new()),
            Self::Signal(Signal { number, scope }) => match scope {
                SignalScope::Steps => ([b'T', *number], Vec::new()),
                SignalScope::Step(step) => ([b'N', *number], step.to_le_bytes().into()),
                SignalScope::Script => ([b'S', *number], Vec::new()),
                SignalScope::All => ([b'A', *number], Vec::new()),
            },
        };
        details.into_iter().flat_map(|byte| [DETAIL, byte]).chain(pair).collect()
    }

    fn decode([kind, number]: [u8; 2], details: &[u8]) -> Option<Self> {
        let scope = match kind {
            b'B' => return Some(Self::Begin),
            b'Q' => {
                let plain = StopOrder::at_once(StopReason::Cancelled);
                return Some(Self::Stop(StopOrder::decode(details).unwrap_or(plain)));
            }
            b'Z' => {
                let mut paths = details.split(|&byte| byte == 0);
                let mut path = || Some(Path::new(OsStr::from_bytes(paths.next()?)).into());
                let hooks = path().zip(path());
                let hooks = hooks.map(|(suspend, resume)| SuspendHooks { suspend, resume });
                return Some(Self::Suspend(hooks));
            }
            b'G' => return GpuNews::decode(details).ok().map(Self::Gpus),
            b'H' => {
                let all = details.as_chunks().0.iter().map(GpuHolder::decode);
                return Some(Self::GpuHolders(all.collect()));
            }
            b'R' => return Some(Self::Resume),
            b'L' => {
                let span = Span(i64::from_le_bytes(details.try_into().ok()?));
                return Some(Self::Limit(Limit::Finite(span)));
            }
            b'U' => return Some(Self::Limit(Limit::Unlimited)),
            b'T' => SignalScope::Steps,
            b'N' => SignalScope::Step(u32::from_le_bytes(details.try_into().ok()?)),
            b'S' => SignalScope::Script,
            b'A' => SignalScope::All,
            _ => return None,
        };
        Some(Self::Signal(Signal { number, scope }))
    }

    /// Never blocks.
    pub fn send(&self, fifo: impl AsFd) -> io::Result<()> {
        let bytes = self.encode();
        let is_whole = rustix::io::write(fifo, &bytes)? == bytes.len();
        if is_whole { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }

    /// All that are waiting. `details` keeps those of one that has not yet come whole.
    pub fn receive(mut fifo: &File, details: &mut Vec<u8>) -> Vec<Self> {
        let (mut bytes, mut instructions) = (Vec::new(), Vec::new());
        // The read always ends in `WouldBlock`, and keeps what came before.
        let _ = fifo.read_to_end(&mut bytes);
        for &pair in bytes.as_chunks().0 {
            match pair {
                [DETAIL, byte] => details.push(byte),
                _ => instructions.extend(Self::decode(pair, &std::mem::take(details))),
            }
        }
        instructions
    }
}

/// Returns the supervisor's end. It is open for writing too, so it sees no end of file when an
/// agent dies.
pub fn create(path: &Path) -> io::Result<File> {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    OpenOptions::new().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Returns the agent's end, unless the supervisor is dead. It polls as an error once that is so.
pub fn connect(path: &Path) -> io::Result<Option<File>> {
    match OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Ok(fifo) => Ok(Some(fifo)),
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENOENT)) => Ok(None),
        Err(error) => Err(error),
    }
}
