//! The user's terminal, while a task has it.

use std::io::{self, stdin};

use duly_wire::step::WindowSize;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};

/// Every key goes to the task until this is dropped.
pub struct RawTerminal {
    before: Termios,
    raw: Termios,
}

impl RawTerminal {
    pub fn enter() -> io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self { before, raw })
    }

    /// Lends the terminal back, for lines of this command's own.
    pub fn cooked(&self, write: impl FnOnce()) {
        _ = tcsetattr(stdin(), OptionalActions::Drain, &self.before);
        write();
        _ = tcsetattr(stdin(), OptionalActions::Drain, &self.raw);
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        _ = tcsetattr(stdin(), OptionalActions::Drain, &self.before);
    }
}

/// `None` if standard input is no terminal.
pub fn window_size() -> Option<WindowSize> {
    let size = tcgetwinsize(stdin()).ok()?;
    Some(WindowSize { rows: size.ws_row, columns: size.ws_col })
}
