//! One process of a step, a task or its epilog, and its streams.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use duly_core::Span;
use duly_wire::step::{Event, Input, Output, Stream, Task, TaskExit};
use rustix::io::Errno;

use super::connection::Connection;
use super::cores::Seat;
use crate::launcher::{CONTEXT_VARIABLE, TaskProcess};

pub const CHUNK_BYTES: usize = 32 << 10;
const EPILOG_PATIENCE: Span = Span::seconds(10);

pub struct Member {
    pub rank: u32,
    pub process: TaskProcess,
    pub is_running: bool,
    /// How much of the step's input it has had.
    pub given: usize,
    pub role: Role,
}

pub enum Role {
    Task {
        /// Its position among the step's tasks here.
        local: usize,
        epilogs: Epilogs,
        _seats: Vec<Rc<Seat>>,
    },
    /// The task's exit is reported when this and the rest have ended. It is killed at the deadline.
    Epilog { exit: TaskExit, deadline: Option<Instant>, rest: Epilogs },
}

/// What is still to run after a task, from last to first, each with the time that it has.
pub type Epilogs = Vec<(Task, Span)>;

/// The user's runs first. Of the task's streams they share only its standard error.
pub fn epilogs_of(task: Task) -> Epilogs {
    let Task { rank, work_dir, umask, mut environment, stderr, epilog, site_hooks, .. } = task;
    environment.push((CONTEXT_VARIABLE.into(), "epilog_task".into()));
    let stderr = match stderr {
        Output::File { path, .. } => Output::File { path, append: true },
        other => other,
    };
    let (stdin, stdout) = (Input::None, Output::None);
    let rest = Task {
        rank,
        work_dir,
        umask,
        environment,
        stdin,
        stdout,
        stderr,
        launching: task.launching,
        is_helper: true,
        ..Task::default()
    };
    let epilogs = [(site_hooks.epilog, site_hooks.timeout), (epilog, EPILOG_PATIENCE)];
    let with_rest = |(program, time): (Option<PathBuf>, Span)| {
        Some((Task { program: program?.into(), ..rest.clone() }, time))
    };
    epilogs.into_iter().filter_map(with_rest).collect()
}

impl Member {
    pub fn new(rank: u32, process: TaskProcess, role: Role) -> Self {
        Self { rank, process, is_running: true, given: 0, role }
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.role {
            Role::Epilog { deadline, .. } if self.is_running => deadline,
            _ => None,
        }
    }

    /// Returns whether it has had all of it, or will take no more.
    pub fn give(&mut self, input: &[u8]) -> bool {
        let stdin = &mut self.process.streams.stdin;
        while let (Some(pipe), Some(rest @ [_, ..])) = (&*stdin, input.get(self.given..)) {
            match rustix::io::write(pipe, rest) {
                Ok(count) => self.given += count,
                Err(Errno::AGAIN) => return false,
                Err(_) => *stdin = None,
            }
        }
        true
    }

    /// Passes on up to about `most` bytes from each of the streams that are chosen.
    pub fn forward(
        &mut self,
        link: &mut Connection,
        most: usize,
        is_chosen: impl Fn(&OwnedFd) -> bool,
    ) {
        let streams = &mut self.process.streams;
        let outputs =
            [(Stream::Stdout, &mut streams.stdout), (Stream::Stderr, &mut streams.stderr)];
        for (stream, output) in outputs {
            let mut forwarded = 0;
            while forwarded < most {
                let Some(pipe) = output.as_ref().filter(|pipe| is_chosen(pipe)) else { break };
                let mut bytes = vec![0; CHUNK_BYTES];
                match rustix::io::read(pipe, &mut bytes) {
                    Ok(count @ 1..) => {
                        forwarded += count;
                        bytes.truncate(count);
                        link.send(&Event::Output { rank: self.rank, stream, bytes });
                    }
                    Err(Errno::AGAIN) => break,
                    Ok(0) | Err(_) => *output = None,
                }
            }
        }
    }
}
