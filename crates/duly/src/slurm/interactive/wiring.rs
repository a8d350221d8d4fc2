//! From the tasks as they are planned to what their nodes are sent, and the files that are opened here.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use duly_slurm::Failure;
use duly_slurm::srun::{Cpus, Lines, NodePlan, Route, Srun, TaskPlan};
use duly_wire::step::{Binding, Input, Output, Pty, Task};

use super::inbox::system_words;
use super::relay::{Outlet, Outlets, Sink};
use super::tty::window_size;
use crate::slurm::session;

const STREAM_NAMES: [&str; 2] = ["stdout", "stderr"];

/// Decides which files the nodes open, and opens the rest here.
pub struct Wiring<'a> {
    srun: &'a Srun,
    task_count: u32,
    appends: bool,
    /// How many tasks write each file whose name depends on the task.
    writers: HashMap<&'a Path, u32>,
    files: HashMap<PathBuf, Sink>,
    own_streams: [Option<Sink>; 2],
    pub source: Option<File>,
    /// For task 0.
    pub pty: Option<Pty>,
}

impl<'a> Wiring<'a> {
    /// A job that goes on from a save keeps what its steps wrote before.
    pub fn new(srun: &'a Srun, plans: &'a [NodePlan], has_saved: bool) -> Self {
        let (mut writers, mut task_count) = (HashMap::new(), 0);
        for TaskPlan { routes: [_, out, error], .. } in plans.iter().flat_map(|plan| &plan.tasks) {
            task_count += 1;
            for route in [Some(out), Some(error).filter(|error| *error != out)] {
                if let Some(Route::Own(path)) = route {
                    *writers.entry(path.as_path()).or_default() += 1;
                }
            }
        }
        let size = window_size().filter(|_| srun.conduct.pty);
        if srun.conduct.pty && size.is_none() {
            session::say("srun: error: ioctl(TIOCGWINSZ): Inappropriate ioctl for device");
            session::say("srun: error: Not using a pseudo-terminal, disregarding --pty option");
        }
        let pty = size.map(|size| Pty { size, term: std::env::var_os("TERM").unwrap_or_default() });
        let (files, own_streams) = Default::default();
        let appends = srun.conduct.appends || has_saved;
        Self { srun, task_count, appends, writers, files, own_streams, source: None, pty }
    }

    pub fn node(&mut self, plan: &NodePlan) -> Result<(Vec<Task>, Outlets), Failure> {
        let (mut tasks, mut outlets) = (Vec::new(), Outlets::new());
        let component = &self.srun.components[plan.component];
        for TaskPlan { rank, command, variables, routes: [input, out, error], cpus, .. } in
            &plan.tasks
        {
            let mut environment: BTreeMap<_, _> =
                plan.environment.iter().map(|(name, it)| (name.clone(), it.clone())).collect();
            environment.extend(variables.iter().map(|(name, it)| (name.into(), it.into())));
            environment.extend(self.pty.iter().flat_map(pty_variables));
            let stdin = self.input(input)?;
            let (stdout, out) = self.output(*rank, 0, out)?;
            let (stderr, error) = self.output(*rank, 1, error)?;
            outlets.insert(*rank, [out, error]);
            let mut words = command.iter().cloned();
            tasks.push(Task {
                rank: *rank,
                program: words.next().unwrap_or_default(),
                arguments: words.collect(),
                environment: environment.into_iter().collect(),
                work_dir: component.work_dir.clone(),
                umask: component.umask,
                launching: component.launching.clone(),
                is_helper: false,
                stdin,
                stdout,
                stderr,
                pty: self.pty.clone().filter(|_| *rank == 0),
                binding: match cpus.clone() {
                    Cpus::Any => Binding::None,
                    Cpus::Count(count) => Binding::Count(count),
                    Cpus::Listed(cpus) => Binding::Cpus(cpus),
                    Cpus::Sockets(sockets) => Binding::Sockets(sockets),
                    Cpus::Domains(domains) => Binding::Domains(domains),
                },
                reports_binding: plan.reports_cpus,
                prolog: component.task_prolog.clone(),
                epilog: component.task_epilog.clone(),
                site_hooks: Default::default(),
            });
        }
        Ok((tasks, outlets))
    }

    fn input(&mut self, route: &Route) -> Result<Input, Failure> {
        let source = match route {
            Route::Nothing => return Ok(Input::None),
            Route::Own(path) => return Ok(Input::File(path.clone())),
            _ if self.source.is_some() => return Ok(Input::Pipe),
            Route::Shared(path) if path.is_dir() => Err(rustix::io::Errno::ISDIR.into()),
            Route::Shared(path) => File::open(path),
            Route::Srun => duplicate(io::stdin()),
        };
        self.source = Some(source.map_err(|error| not_opened("stdin", route, error))?);
        Ok(Input::Pipe)
    }

    /// `stream` is 0 for standard output, and 1 for standard error.
    fn output(
        &mut self,
        rank: u32,
        stream: usize,
        route: &Route,
    ) -> Result<(Output, Option<Outlet>), Failure> {
        let conduct = &self.srun.conduct;
        let sink = match route {
            Route::Nothing => return Ok((Output::None, None)),
            Route::Own(path) if !conduct.labels && self.writers.get(path.as_path()) == Some(&1) => {
                return Ok((Output::File { path: path.clone(), append: self.appends }, None));
            }
            Route::Own(path) | Route::Shared(path) => self.file(path),
            Route::Srun => self.own_stream(stream),
        };
        let sink = sink.map_err(|error| not_opened(STREAM_NAMES[stream], route, error))?;
        // One task has nobody to mix its lines with.
        let is_buffered = !conduct.unbuffered && self.task_count > 1;
        let lines = Lines::new(conduct.labels.then_some((rank, self.task_count)), is_buffered);
        Ok((Output::Pipe, Some(Outlet { lines, sink })))
    }

    fn file(&mut self, path: &Path) -> io::Result<Sink> {
        if let Some(sink) = self.files.get(path) {
            return Ok(sink.clone());
        }
        let emptying = if self.appends { 0 } else { libc::O_TRUNC };
        let file = File::options().append(true).create(true).custom_flags(emptying).open(path)?;
        Ok(self.files.entry(path.into()).or_insert(Sink::new(file)).clone())
    }

    fn own_stream(&mut self, stream: usize) -> io::Result<Sink> {
        if let Some(sink) = &self.own_streams[stream] {
            return Ok(sink.clone());
        }
        let file = if stream == 0 { duplicate(io::stdout()) } else { duplicate(io::stderr()) }?;
        Ok(self.own_streams[stream].insert(Sink::new(file)).clone())
    }
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

fn not_opened(stream: &str, route: &Route, error: io::Error) -> Failure {
    let words = system_words(&error);
    let failure = Failure::error(1, "srun", format!("Could not open {stream} file: {words}"));
    match route {
        Route::Own(path) | Route::Shared(path) => {
            failure.because(format!("it is {}", path.display()))
        }
        Route::Srun | Route::Nothing => failure,
    }
}

/// Login scripts tell an interactive step by the port. Nothing listens, so it is 0.
fn pty_variables(pty: &Pty) -> impl Iterator<Item = (OsString, OsString)> {
    let sizes = [("SLURM_PTY_WIN_COL", pty.size.columns), ("SLURM_PTY_WIN_ROW", pty.size.rows)];
    let known = sizes.into_iter().filter(|(_, size)| *size > 0);
    known.chain([("SLURM_PTY_PORT", 0)]).map(|(name, it)| (name.into(), it.to_string().into()))
}
