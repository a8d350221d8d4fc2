//! The steps by which a copy of the supervisor becomes a task, and the streams between the two.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::fchown;

use duly_core::{Name, User};
use duly_wire::step::{Input, Output, Task};
use nix::errno::Errno;
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin, stdout};

use super::command::Variables;
use super::dispatch::Route;
use super::limits::{Limits, lift_locked_memory};
use super::minder::Program;
use super::preparation::{Preparation, Reporter};
use super::script::{enter, open_input, open_output};
use super::{Failure, affinity, cannot, command, prolog};
use crate::process::{Trail, sys};
use crate::spool::AttemptDir;

const DEFAULT_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin";

/// One side of a task's pipes or of its terminal. The supervisor's side does not block.
#[derive(Default)]
pub struct Streams {
    pub stdin: Option<OwnedFd>,
    pub stdout: Option<OwnedFd>,
    pub stderr: Option<OwnedFd>,
    pub terminal: Option<OwnedFd>,
}

/// For a task to inherit. The variable lists their numbers, in rising order with commas between.
#[derive(Default)]
pub struct Sockets {
    pub variable: &'static str,
    pub files: Vec<OwnedFd>,
}

/// What all of a job's tasks on this node have in common.
pub struct Setting<'a> {
    pub owner: &'a User,
    pub dir: &'a AttemptDir,
    pub trail: &'a Trail,
    pub withheld_limits: &'a [Name],
    /// Whether the job has supervisors on other nodes.
    pub is_spread: bool,
}

pub struct TaskProcess {
    /// Also the number of its session.
    pub pid: i32,
    pub streams: Streams,
    preparation: Preparation,
}

impl TaskProcess {
    pub(super) fn new(pid: i32, streams: Streams, preparation: Preparation) -> Self {
        Self { pid, streams, preparation }
    }

    /// Why its program never ran. It is known once the process has ended.
    pub fn failure(&mut self) -> Option<Failure> {
        self.preparation.receive();
        self.preparation.failure.take()
    }
}

impl Streams {
    /// The supervisor's side, and the task's.
    pub(super) fn open(task: &Task, owner: &User) -> io::Result<(Self, Self)> {
        let pair = |own: OwnedFd, other: OwnedFd| -> io::Result<_> {
            rustix::io::ioctl_fionbio(&own, true)?;
            // Or else the task could not open `/dev/stdout`.
            if rustix::process::geteuid().is_root() {
                fchown(&other, Some(owner.uid.0), None)?;
            }
            Ok((Some(own), Some(other)))
        };
        let (mut own, mut other) = (Self::default(), Self::default());
        if let Some(pty) = &task.pty {
            let (master, terminal) = sys::open_pty(pty.size)?;
            (own.stdin, own.stdout) = (Some(master.try_clone()?), Some(master.try_clone()?));
            (own.terminal, other.terminal) = pair(master, terminal)?;
            return Ok((own, other));
        }
        let output = || io::pipe().and_then(|(reader, writer)| pair(reader.into(), writer.into()));
        if task.stdin == Input::Pipe {
            let (reader, writer) = io::pipe()?;
            (own.stdin, other.stdin) = pair(writer.into(), reader.into())?;
        }
        if task.stdout == Output::Pipe {
            (own.stdout, other.stdout) = output()?;
        }
        if task.stderr == Output::Pipe {
            (own.stderr, other.stderr) = output()?;
        }
        Ok((own, other))
    }
}

pub fn become_task(
    task: &Task,
    setting: &Setting,
    route: &Route,
    streams: &Streams,
    sockets: &Sockets,
    reporter: &Reporter,
) {
    let ends = [&streams.stdin, &streams.stdout, &streams.stderr, &streams.terminal];
    let keep = ends.into_iter().flatten().chain([&reporter.0]).chain(&sockets.files);
    let keep: Vec<_> = keep.map(AsFd::as_fd).collect();
    let Setting { owner, dir, trail, withheld_limits, is_spread } = *setting;
    let run = || -> Result<Infallible, (Failure, i32)> {
        lift_locked_memory(withheld_limits);
        enter(owner, dir, trail, route, &keep, task.umask, &task.work_dir)
            .and_then(|()| connect(task, streams))
            .map_err(|failure| (failure, 1))?;
        let mut variables = variables(task, dir, is_spread);
        let limits = Limits::take(&mut variables, withheld_limits);
        affinity::bind(task, &variables);
        prolog::run_for_site(&task.site_hooks, &mut variables)?;
        task.prolog.iter().try_for_each(|prolog| prolog::run(prolog, &mut variables))?;
        if route.has_minder() {
            let words = [program(task)].into_iter().chain(task.arguments.clone()).collect();
            let mut program = Program::new(words, variables, &task.work_dir, task.umask, reporter);
            program.has_terminal = task.pty.is_some();
            limits.apply();
            return Err((route.mind(&program.with_sockets(sockets)), 1));
        }
        let error = (sockets.bequeath(&mut variables))
            .and_then(|()| execute(task, &variables, &limits))
            .map_err(|failure| (failure, 1))?;
        Err((format!("execve(): {}: {}", program(task).display(), error.desc()), error as i32))
    };
    let Err((failure, status)) = run();
    reporter.fail(&failure);
    sys::exit(status)
}

impl Sockets {
    /// Copies have low numbers, which suit any limit on open files, and they outlast `execve`.
    fn bequeath(&self, variables: &mut Variables) -> Result<(), Failure> {
        let copy = |file| rustix::io::dup(file).map(|copy| copy.into_raw_fd().to_string());
        let numbers: Result<Vec<_>, _> = self.files.iter().map(copy).collect();
        let numbers = numbers.map_err(cannot("pass its sockets"))?.join(",");
        variables.extend((!numbers.is_empty()).then(|| (self.variable.into(), numbers.into())));
        Ok(())
    }
}

fn variables(task: &Task, dir: &AttemptDir, is_spread: bool) -> Variables {
    let given = task.environment.iter();
    let mut variables: Variables =
        given.map(|(name, value)| (name.as_bytes().into(), value.as_bytes().into())).collect();
    if let Some(pty) = task.pty.as_ref().filter(|pty| !pty.term.is_empty()) {
        variables.insert("TERM".into(), pty.term.as_bytes().into());
    }
    // A job's nodes share a machine, and Open MPI names its shared memory's files after the host.
    // Its System V segments have no names to collide.
    if is_spread {
        variables.entry("OMPI_MCA_shmem_sysv_priority".into()).or_insert("100".into());
    }
    command::add_node_variables(&mut variables, dir);
    variables
}

fn connect(task: &Task, streams: &Streams) -> Result<(), Failure> {
    if let Some(terminal) = &streams.terminal {
        return (rustix::process::ioctl_tiocsctty(terminal))
            .and_then(|()| dup2_stdin(terminal))
            .and_then(|()| dup2_stdout(stdin()))
            .and_then(|()| dup2_stderr(stdin()))
            .map_err(cannot("take its terminal"));
    }
    (streams.stdin.iter().try_for_each(dup2_stdin))
        .and_then(|()| streams.stdout.iter().try_for_each(dup2_stdout))
        .and_then(|()| streams.stderr.iter().try_for_each(dup2_stderr))
        .map_err(cannot("take its pipes"))?;
    if let Output::File { path, append } = &task.stdout {
        (open_output(path, *append).and_then(|file| Ok(dup2_stdout(file)?)))
            .map_err(cannot(format_args!("open the output file {path:?}")))?;
    }
    if let Output::File { path, append } = &task.stderr {
        if task.stderr == task.stdout {
            dup2_stderr(stdout()).map_err(io::Error::from)
        } else {
            open_output(path, *append).and_then(|file| Ok(dup2_stderr(file)?))
        }
        .map_err(cannot(format_args!("open the error file {path:?}")))?;
    }
    match &task.stdin {
        Input::File(path) => open_input(path),
        Input::None | Input::Pipe => Ok(()),
    }
}

/// Returns why the program cannot be executed. The search is a shell's, on the task's own `PATH`.
fn execute(task: &Task, variables: &Variables, limits: &Limits) -> Result<Errno, Failure> {
    let search = variables.get(&b"PATH"[..]).map_or(DEFAULT_PATH, Vec::as_slice);
    let environment = command::environment(variables).map_err(cannot("pass the environment"))?;
    let program = program(task);
    let words = [&program].into_iter().chain(&task.arguments);
    let arguments: Result<Vec<_>, _> = words.map(|word| CString::new(word.as_bytes())).collect();
    let mut arguments = arguments.map_err(cannot("pass the arguments"))?;

    let (mut failure, paths) = (Errno::ENOENT, candidates(&program, search));
    let name = arguments[0].clone();
    limits.apply();
    for path in paths {
        let path = CString::new(path).map_err(cannot("pass the environment"))?;
        // As under Slurm, a program that is found on the `PATH` is told where.
        let found = path.as_bytes().starts_with(b"/").then(|| path.clone());
        arguments[0] = found.unwrap_or_else(|| name.clone());
        let Err::<Infallible, _>(error) = nix::unistd::execve(&path, &arguments, &environment);
        match error {
            Errno::ENOENT | Errno::ENOTDIR => {}
            Errno::EACCES => failure = error,
            _ => return Ok(error),
        }
    }
    Ok(failure)
}

/// As under Slurm, a path that begins with a dot gets the working directory in front.
fn program(task: &Task) -> OsString {
    let bytes = task.program.as_bytes();
    match bytes.starts_with(b".") && bytes.contains(&b'/') {
        true => task.work_dir.join(&task.program).into(),
        false => task.program.clone(),
    }
}

/// As under Slurm, the working directory is tried after the `PATH`.
fn candidates(program: &OsStr, search: &[u8]) -> Vec<Vec<u8>> {
    let program = program.as_bytes();
    if program.is_empty() || program.contains(&b'/') {
        return vec![program.to_vec()];
    }
    let dirs = search.split(|&byte| byte == b':').chain([&b"."[..]]);
    dirs.map(|dir| [if dir.is_empty() { b"." } else { dir }, b"/", program].concat()).collect()
}
