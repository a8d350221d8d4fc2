//! The supervisor's hold on a step's MPI server: starting it, and carrying its notes.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use duly_core::{Exit, Span};
use duly_wire::step::server::Call;
use duly_wire::step::{Event, Mpi, MpiKind, Request, Run, Task};

use super::admission::OWN_PROGRAM;
use super::clock::{after, has_passed};
use super::connection::Connection;
use super::inbox::{Interests, Ready};
use crate::launcher::{Failure, Job, Reach, Sockets, TaskProcess, cannot, entries};
use crate::mpi::{Abort, Note, Peer, ROLE, RankExit, SOCKETS_VARIABLE};

/// How long the server has to tidy up after the last rank.
const LAST_WORDS: Span = Span::seconds(5);
/// For what other nodes have sent and the server has not read.
const MAX_BACKLOG_BYTES: usize = 256 << 20;

pub struct MpiServer {
    link: Connection,
    first_rank: u32,
    stage: Stage,
    process: Option<TaskProcess>,
    /// Under PMI, each rank's end of its socket.
    rank_sockets: Vec<OwnedFd>,
}

enum Stage {
    /// With the server's ends of its sockets.
    Unstarted(Vec<OwnedFd>),
    Starting,
    /// With each rank's variables.
    Ready(Vec<Vec<u8>>),
    Failed(Failure),
    Serving,
    Ending(Option<Instant>),
    Over,
}

impl MpiServer {
    /// What other nodes send can queue from now on.
    pub fn new(mpi: Mpi, task_count: usize) -> Result<Self, Failure> {
        if mpi.local_ranks().len() != task_count {
            return Err("the step's MPI ranks do not match its tasks".into());
        }
        let count = if mpi.kind == MpiKind::Pmi2 { task_count } else { 0 };
        let pair = || UnixStream::pair().map(|(a, b)| (OwnedFd::from(a), OwnedFd::from(b)));
        let pairs: io::Result<(Vec<_>, Vec<_>)> = (0..=count).map(|_| pair()).collect();
        let (mut near, far) = pairs.map_err(cannot("make sockets for MPI"))?;
        let (mut link, first_rank) = (Connection::new(near.remove(0).into()), mpi.local_ranks()[0]);
        let wiring = Call::Step(Request::Run(Run { mpi: Some(mpi), ..Run::default() }));
        link.send_frame(wiring.frame().map_err(|error| error.to_string())?);
        Ok(Self {
            link,
            first_rank,
            stage: Stage::Unstarted(far),
            process: None,
            rank_sockets: near,
        })
    }

    /// Starts the server if need be. Once that is ready, it adds to the tasks' environments, and
    /// gives the sockets that each is to inherit.
    pub fn prepare(
        &mut self,
        job: &impl Job,
        tasks: &mut [Task],
    ) -> Result<Option<Vec<Sockets>>, Failure> {
        match std::mem::replace(&mut self.stage, Stage::Over) {
            Stage::Unstarted(files) => {
                let sockets = Sockets { variable: SOCKETS_VARIABLE, files };
                self.process = Some(job.start_task(&server_task(&tasks[0]), &sockets, None)?);
                self.stage = Stage::Starting;
            }
            Stage::Ready(environments) => {
                let text = |bytes: Vec<u8>| OsStr::from_bytes(&bytes).to_owned();
                for (task, added) in tasks.iter_mut().zip(environments) {
                    task.environment.retain(|(name, _)| !is_for_a_rank(name));
                    task.environment
                        .extend(entries(&added).map(|(name, it)| (text(name), text(it))));
                }
                self.stage = Stage::Serving;
                let sockets = |file| Sockets { variable: "PMI_FD", files: vec![file] };
                return Ok(Some(self.rank_sockets.drain(..).map(sockets).collect()));
            }
            Stage::Failed(failure) => return Err(failure),
            other => self.stage = other,
        }
        Ok(None)
    }

    pub fn interests<'a>(&'a self, srun: &Connection, interests: &mut Interests<'a>) {
        if !srun.is_backed_up() {
            self.link.interests(interests);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        if let Stage::Ending(deadline) = self.stage { deadline } else { None }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Over)
    }

    pub fn hear(&mut self, job: &impl Job, ready: &Ready, srun: &mut Connection) {
        self.link.read(ready);
        while let Some(note) = Note::take(self.link.received()).transpose() {
            match note {
                Ok(Note::Ready(environments)) if matches!(self.stage, Stage::Starting) => {
                    self.stage = Stage::Ready(environments.ranks);
                }
                Ok(Note::Peer(Peer { node, bytes })) => srun.send(&Event::Peer { to: node, bytes }),
                Ok(Note::Aborted(Abort { rank, code, message })) => {
                    srun.send(&Event::Aborted { rank, code, message });
                }
                Ok(Note::Ready(_) | Note::Exited(_)) => {}
                Ok(Note::Failed(failure)) | Err(failure) => self.fail(failure, srun),
            }
        }
        if self.link.is_closed() {
            let failure = self.process.as_mut().and_then(TaskProcess::failure);
            self.fail(failure.unwrap_or("the step's MPI server has ended".into()), srun);
        } else if self.link.unsent_bytes() > MAX_BACKLOG_BYTES {
            self.fail("the step's MPI server does not keep up with the other nodes".into(), srun);
        } else if has_passed(self.deadline()) {
            let pids = Vec::from_iter(self.process.iter().map(|process| process.pid));
            job.signal(libc::SIGKILL, Reach::Tasks(&pids));
            self.stage = Stage::Over;
        }
    }

    fn fail(&mut self, message: Failure, srun: &mut Connection) {
        self.link.received().clear();
        self.link.close();
        self.stage = match std::mem::replace(&mut self.stage, Stage::Over) {
            Stage::Unstarted(_) | Stage::Starting | Stage::Ready(_) => Stage::Failed(message),
            Stage::Serving => {
                srun.send(&Event::Aborted { rank: self.first_rank, code: 1, message });
                Stage::Over
            }
            Stage::Ending(_) | Stage::Over => Stage::Over,
            failed @ Stage::Failed(_) => failed,
        };
    }

    pub fn pass_on(&mut self, from: u32, bytes: Vec<u8>) {
        if self.deadline().is_none() {
            self.link.send_frame(Note::Peer(Peer { node: from, bytes }).frame());
        }
    }

    pub fn note_exit(&mut self, local: usize, exit: Exit) {
        self.link.send_frame(Note::Exited(RankExit::new(local, exit)).frame());
    }

    /// With no rank left, the server is told to end. Until it has, it may yet report an abort.
    pub fn flush(&mut self, has_ranks: bool) {
        self.link.flush();
        if !has_ranks && matches!(self.stage, Stage::Serving) {
            self.stage = Stage::Ending(after(LAST_WORDS));
        }
        if self.deadline().is_some() && self.link.unsent_bytes() == 0 {
            self.link.end_sending();
        }
    }

    /// Lets the server go, once its step is over.
    pub fn dismiss(self, job: &impl Job) {
        job.settle(&Vec::from_iter(self.process.map(|process| process.pid)), true);
    }
}

/// An `srun` that is itself a rank would otherwise pass its own identity on.
fn is_for_a_rank(name: &OsStr) -> bool {
    let name = name.as_bytes();
    ["PMI_FD", "PMI_JOBID", "PMI_RANK", "PMI_SIZE"].iter().any(|it| it.as_bytes() == name)
        || name.starts_with(b"PMIX_") && !name.starts_with(b"PMIX_MCA_")
}

/// This program again, started as the supervisor was, and in the environment of a rank.
fn server_task(rank: &Task) -> Task {
    let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    arguments.pop();
    arguments.push(ROLE.into());
    let mut environment = rank.environment.clone();
    environment.retain(|(name, _)| {
        !is_for_a_rank(name) && name != "LD_PRELOAD" && !name.as_bytes().starts_with(b"SLURM_")
    });
    let (program, work_dir) = (OWN_PROGRAM.into(), "/".into());
    // It shares the ranks' network, if the step has one of its own.
    let helper = Task { launching: rank.launching.clone(), is_helper: true, ..Task::default() };
    Task { program, arguments, environment, work_dir, umask: 0o077, ..helper }
}
