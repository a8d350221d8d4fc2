//! The FIFO that carries an agent's instructions to a supervisor, and tells of its death.
//!
//! The agent opens the reading end and passes it as the supervisor's standard input. So there is no
//! instant at which a live supervisor looks dead, an instruction sent before it has started waits
//! for it, and no agent ever needs a supervisor's pid.

use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use duly_core::{Signal, SignalScope};
use rustix::fs::{CWD, Mode, mkfifoat};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    Stop,
    Signal(Signal),
}

impl Instruction {
    fn encode(self) -> [u8; 2] {
        match self {
            Self::Stop => [b'Q', 0],
            Self::Signal(Signal { number, scope: SignalScope::Steps }) => [b'T', number],
            Self::Signal(Signal { number, scope: SignalScope::Script }) => [b'S', number],
            Self::Signal(Signal { number, scope: SignalScope::All }) => [b'A', number],
        }
    }

    fn decode([kind, number]: [u8; 2]) -> Option<Self> {
        let scope = match kind {
            b'Q' => return Some(Self::Stop),
            b'T' => SignalScope::Steps,
            b'S' => SignalScope::Script,
            b'A' => SignalScope::All,
            _ => return None,
        };
        Some(Self::Signal(Signal { number, scope }))
    }

    /// Never blocks, and writes all or nothing.
    pub fn send(self, fifo: impl AsFd) -> io::Result<()> {
        rustix::io::write(fifo, &self.encode())?;
        Ok(())
    }

    /// All that are waiting.
    pub fn receive(mut fifo: &File) -> Vec<Self> {
        let mut bytes = Vec::new();
        // The read always ends in `WouldBlock`, and keeps what came before.
        let _ = fifo.read_to_end(&mut bytes);
        bytes.as_chunks().0.iter().copied().filter_map(Self::decode).collect()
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
