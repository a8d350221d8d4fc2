//! The process that stands in for a program which a runtime or an adapter starts.
//!
//! It is the owner's, holds the program's streams, adopts whatever the launcher leaves, and ends as
//! the program did. So the supervisor waits for it and measures it as it would a plain process.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use duly_core::Exit;
use nix::sys::signal::{SigSet, Signal};
use rustix::io::Errno;
use rustix::process::{self, Resource, Rlimit, WaitOptions, setrlimit};

use super::command::Variables;
use super::preparation::Reporter;
use super::{Failure, Launcher, Sockets, cannot};
use crate::complain;
use crate::process::sys;

/// A script or a task, ready to run. Its streams are the calling process's.
pub struct Program<'a> {
    /// The program, and then its arguments.
    pub words: Vec<OsString>,
    pub variables: Variables,
    /// The program is to have these from descriptor 3 on.
    pub files: Vec<BorrowedFd<'a>>,
    pub work_dir: &'a Path,
    pub umask: u32,
    pub has_terminal: bool,
    reporter: &'a Reporter,
    has_started: Cell<bool>,
}

impl<'a> Program<'a> {
    pub fn new(
        words: Vec<OsString>,
        variables: Variables,
        work_dir: &'a Path,
        umask: u32,
        reporter: &'a Reporter,
    ) -> Self {
        let (files, has_terminal, has_started) = Default::default();
        Self { words, variables, files, work_dir, umask, has_terminal, reporter, has_started }
    }

    pub fn with_sockets(mut self, sockets: &'a Sockets) -> Self {
        self.files = sockets.files.iter().map(AsFd::as_fd).collect();
        let numbers: Vec<_> = (3..).take(self.files.len()).map(|it: i32| it.to_string()).collect();
        if !numbers.is_empty() {
            self.variables.insert(sockets.variable.into(), numbers.join(",").into());
        }
        self
    }

    /// JSON carries only text.
    pub fn text_words(&self) -> Result<Vec<String>, Failure> {
        self.words.iter().map(|word| text(word).map(Into::into)).collect()
    }

    /// Those that are not UTF-8 are left out.
    pub fn text_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.variables.iter();
        pairs.filter_map(|(name, value)| str::from_utf8(name).ok().zip(str::from_utf8(value).ok()))
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(name.as_bytes()).map(|value| OsStr::from_bytes(value))
    }

    /// Of the container that it is about to run in.
    pub fn note_digest(&self, digest: &str) {
        self.reporter.pass_digest(digest);
    }

    /// From now on the job counts as launched, and no failure is one of its launch.
    pub fn note_start(&self) {
        self.has_started.set(true);
        self.reporter.finish();
    }
}

pub fn text<T: AsRef<OsStr> + ?Sized>(word: &T) -> Result<&str, Failure> {
    let word = word.as_ref();
    word.to_str().ok_or_else(|| format!("this launcher cannot pass {word:?}, which is not UTF-8"))
}

pub fn mind(launcher: &dyn Launcher, program: &Program) -> Failure {
    let adopting = process::set_child_subreaper(Some(process::getpid()));
    match adopting.map_err(cannot("adopt orphans")).and_then(|()| launcher.run(program)) {
        Ok(exit) => end_as(exit),
        Err(failure) if program.has_started.get() => {
            complain(failure);
            sys::exit(1)
        }
        Err(failure) => failure,
    }
}

fn end_as(exit: Exit) -> ! {
    if exit.signal == 0 {
        sys::exit(exit.code.into());
    }
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    // Any other that is pending must stay so.
    let own = Signal::try_from(i32::from(exit.signal)).map_or(SigSet::all(), SigSet::from);
    let _ = own.thread_unblock();
    sys::kill(process::getpid().as_raw_pid(), exit.signal.into());
    sys::exit(128 + i32::from(exit.signal))
}

/// Reaps children until this one has ended. Without `WaitOptions::NOHANG` it always gives an exit.
pub fn reap_until(pid: i32, options: WaitOptions) -> io::Result<Option<Exit>> {
    loop {
        match process::wait(options) {
            Ok(Some((child, status))) if child.as_raw_pid() == pid => {
                let code = status.exit_status().unwrap_or(0) as u8;
                let signal = status.terminating_signal().unwrap_or(0) as u8;
                return Ok(Some(Exit { code, signal }));
            }
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return Ok(None),
            Err(error) => return Err(error.into()),
        }
    }
}
