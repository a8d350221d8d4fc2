//! Running one command.

use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::Pid;

use super::{DEADLINE, assert_has};

pub struct Running {
    pub pid: Pid,
    line: String,
    output: Receiver<Output>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (pid, (sender, output)) = (Pid::from_child(&child), mpsc::channel());
        thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        Self { pid, line: format!("{:?}", command.get_args().collect::<Vec<_>>()), output }
    }

    /// It also waits for the pipes to close, so a daemon that keeps one fails the test.
    pub fn finish(self) -> Outcome {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (code, out, err) = match self.output.recv_timeout(DEADLINE) {
            Ok(output) => (output.status.code(), text(&output.stdout), text(&output.stderr)),
            Err(_) => (None, String::new(), "(it has not ended)".to_owned()),
        };
        Outcome { line: self.line, code, out, err }
    }
}

#[derive(Debug)]
#[must_use]
pub struct Outcome {
    line: String,
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}\n{}{}", self.line, self.out, self.err);
        self
    }

    /// Checks standard error.
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        assert_has(&self.err, parts);
        self
    }

    /// It failed, gave no data, and named the cause.
    #[track_caller]
    pub fn is_refusal(&self, parts: &[&str]) {
        assert_eq!(self.exits(1).says(parts).out, "");
    }
}
