//! A state directory, a working directory beside it, and commands that run there.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::gate::Gate;
use super::{Outcome, Running, comes_to_hold, process, until};

/// Users with no entry and no files. Each one's group has the same number.
pub const STRANGERS: [u32; 2] = [54_321, 54_322];

pub struct Cluster {
    pub dir: PathBuf,
    /// Where commands and jobs run. Every user can write here.
    pub work: PathBuf,
    program: PathBuf,
    owner: Option<u32>,
    _root: TempDir,
}

impl Cluster {
    /// Starts nothing.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("duly-").tempdir().unwrap();
        let base = root.path().canonicalize().unwrap();
        let (dir, work) = (base.join("state"), base.join("work"));
        fs::create_dir(&work).unwrap();
        fs::set_permissions(&base, Permissions::from_mode(0o755)).unwrap();
        fs::set_permissions(&work, Permissions::from_mode(0o777)).unwrap();
        Self { dir, work, program: env!("CARGO_BIN_EXE_duly").into(), owner: None, _root: root }
    }

    pub fn up(config: &str) -> Self {
        let cluster = Self::new();
        cluster.configure(config).exits(0);
        cluster
    }

    /// One whose commands run as `uid`. That user may be unable to reach the build's own program.
    pub fn owned_by(uid: u32, program: &Path) -> Self {
        let mut cluster = Self::new();
        fs::create_dir(&cluster.dir).unwrap();
        fs::set_permissions(&cluster.dir, Permissions::from_mode(0o755)).unwrap();
        chown(&cluster.dir, Some(uid), Some(uid)).unwrap();
        (cluster.program, cluster.owner) = (program.into(), Some(uid));
        cluster
    }

    pub fn configure(&self, config: impl AsRef<[u8]>) -> Outcome {
        self.write("cluster.toml", config);
        self.run("duly up --detach --config cluster.toml")
    }

    pub fn up_again(&self) {
        self.run("duly up --detach").exits(0);
    }

    /// `line` is split as a shell would. Its first word is `sh`, or a name that Duly answers to.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(&self.program, self.owner, line)
    }

    pub fn command_as(&self, uid: u32, line: &str) -> Command {
        self.command_of(&self.dir.join("bin/duly"), Some(uid), line)
    }

    fn command_of(&self, program: &Path, uid: Option<u32>, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(if words[0] == "sh" { "/bin/sh".as_ref() } else { program });
        command.arg0(&words[0]).args(&words[1..]).current_dir(&self.work).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("TZ", "UTC");
        command.env("HOME", &self.work).env("DULY_DIR", &self.dir);
        if let Some(uid) = uid {
            command.uid(uid).gid(uid);
        }
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    pub fn run_as(&self, uid: u32, line: &str) -> Outcome {
        Running::start(&mut self.command_as(uid, line)).finish()
    }

    /// The output of a command that must succeed, less its last line end.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).exits(0).out.trim_end().to_owned()
    }

    #[track_caller]
    pub fn submit(&self, options: &str, script: &str) -> u64 {
        let script = shlex::try_quote(script).unwrap();
        self.ok(&format!("sbatch --parsable {options} --wrap {script}")).parse().unwrap()
    }

    /// Returns once the script has begun.
    #[track_caller]
    pub fn launch(&self, options: &str, script: &str) -> u64 {
        let job = self.submit(options, &format!("echo $$ > pid-$SLURM_JOB_ID; {script}"));
        self.script_pid(job);
        job
    }

    /// For a job from [`Self::launch`].
    pub fn script_pid(&self, job: u64) -> Pid {
        process::parse(&self.await_line(&format!("pid-{job}")))
    }

    #[track_caller]
    pub fn queued(&self, job: u64, format: &str) -> String {
        self.ok(&format!("squeue -h -j {job} -o '{format}'"))
    }

    #[track_caller]
    pub fn accounted(&self, job: u64, fields: &str) -> String {
        self.ok(&format!("sacct -XPn -j {job} -o {fields}"))
    }

    /// Waits for the end of a job or an array, and gives `STATE|CODE:SIGNAL` for each record.
    #[track_caller]
    pub fn ending(&self, job: u64) -> String {
        let is_queued = || self.ok("squeue -h -o %F").lines().any(|id| id == job.to_string());
        until(&format!("job {job} has ended"), || !is_queued());
        self.accounted(job, "state,exitcode")
    }

    #[track_caller]
    pub fn await_empty_queue(&self) {
        until("the queue is empty", || self.ok("squeue -h -o %i").is_empty());
    }

    pub fn gate(&self, name: &str) -> Gate {
        Gate::new(&self.work.join(name))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.work.join(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        self.work.join(name).exists()
    }

    /// Waits for a file to hold a whole line.
    #[track_caller]
    pub fn await_line(&self, name: &str) -> String {
        until(&format!("{name} is written"), || self.has(name) && self.read(name).ends_with('\n'));
        self.read(name).trim_end().to_owned()
    }

    pub fn controller(&self) -> Pid {
        process::parse(&fs::read_to_string(self.dir.join("controller.pid")).unwrap())
    }

    pub fn agent(&self, node: &str) -> Pid {
        let file = self.dir.join("nodes").join(node).join("agent.pid");
        process::parse(&fs::read_to_string(file).unwrap())
    }

    /// Its daemons, supervisors, jobs and commands.
    pub fn processes(&self) -> Vec<Pid> {
        process::naming(&self.dir)
    }

    /// A supervisor ends once its job's result is on the node's disk.
    pub fn await_no_supervisor(&self) {
        until("the supervisors have ended", || process::naming(&self.dir.join("nodes")).is_empty());
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let has_failed = std::thread::panicking();
        if has_failed {
            for log in fs::read_dir(self.dir.join("log")).into_iter().flatten().flatten() {
                let text = fs::read_to_string(log.path()).unwrap_or_default();
                eprintln!("--- {}\n{text}", log.file_name().display());
            }
        }
        let down = self.run("duly down");
        let is_clean = !has_failed && comes_to_hold(|| self.processes().is_empty());
        self.processes().into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
        assert!(is_clean || has_failed, "processes are left after {down:?}");
    }
}
