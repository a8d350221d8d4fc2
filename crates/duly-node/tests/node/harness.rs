use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

use duly_core::*;
use duly_wire::{
    Attempt, Finished, Hello, Launch, Layout, OrderKind, Report, StopOrder, StopReason,
};
use rustix::process::{self, Pid};
use tempfile::TempDir;

use crate::controller::Controller;
use crate::roles::NODE;

pub const PATIENCE: Duration = Duration::from_secs(60);
/// Longer than any test waits, so a job that ends has not sat out its grace time.
pub const LONG: Span = Span::minutes(5);
/// The values of `DULY_CGROUPS`. Where a kind cannot be made, the job runs without.
pub const CGROUP_CHOICES: [&str; 3] = ["v2", "v1", "off"];

pub struct Rig {
    pub controller: Controller,
    pub layout: Layout,
    pub agent: Child,
    pub supervisor: Vec<OsString>,
    cgroups: &'static str,
    dir: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        Self::with_cgroups("")
    }

    pub fn with_cgroups(cgroups: &'static str) -> Self {
        let dir = TempDir::new_in("/tmp").unwrap();
        fs::set_permissions(dir.path(), Permissions::from_mode(0o755)).unwrap();
        let layout = Layout::new(dir.path().join("state"));
        for (path, mode) in [(layout.dir(), 0o755), (&dir.path().join("work"), 0o777)] {
            fs::create_dir(path).unwrap();
            fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        }
        let controller = Controller::start(&layout);
        let supervisor = vec![env::current_exe().unwrap().into(), "--supervise".into()];
        let agent = agent_command(&layout, &supervisor, cgroups).spawn().unwrap();
        let mut rig = Self { controller, layout, agent, supervisor, cgroups, dir };
        rig.controller.accept();
        rig
    }

    pub fn agent_command(&self) -> Command {
        agent_command(&self.layout, &self.supervisor, self.cgroups)
    }

    pub fn kill_agent(&mut self) {
        self.agent.kill().unwrap();
        self.agent.wait().unwrap();
    }

    pub fn start_agent(&mut self) -> Hello {
        self.agent = self.agent_command().spawn().unwrap();
        self.controller.accept()
    }

    /// A path in the jobs' working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join("work").join(name)
    }

    pub fn spool(&self) -> PathBuf {
        self.layout.node(NODE).join("spool")
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits until a job has written that many lines to a file.
    pub fn lines(&self, name: &str, count: usize) -> Vec<String> {
        wait_until(name, || self.read(name).matches('\n').count() >= count);
        self.read(name).lines().map(str::to_owned).collect()
    }

    /// A job of the test's own user, which writes to `out`.
    pub fn job(&self, id: u64, script: &str) -> Launch {
        let program = Program {
            script: BlobId([0; 32]),
            environment: BlobId([0; 32]),
            source: None,
            arguments: Box::default(),
            work_dir: self.dir.path().join("work").into(),
            stdin: None,
            stdout: path("out"),
            stderr: None,
            append_output: false,
            umask: 0o022,
        };
        let uid = Uid(process::geteuid().as_raw());
        let owner = User { uid, gid: process::getegid().as_raw(), name: "someone".into() };
        let spec =
            JobSpec { program: Some(Box::new(program)), ..JobSpec::new(owner, "test".into()) };
        let share = ShareView {
            node: NODE.into(),
            tasks: 1,
            cpus: 1,
            memory_mib: 0,
            pools: Vec::new(),
            gpus: GpuSet::default(),
            gpu_share: None,
        };
        let run = RunView {
            attempt: 1,
            started: Time(0),
            partition: "main".into(),
            shares: vec![share],
            stop: None,
            suspended_for: Span::ZERO,
            steps: Steps::new(),
            provenance: Default::default(),
            cost: None,
        };
        let job = JobView {
            id: JobId(id),
            spec: Arc::new(spec),
            request: Arc::default(),
            size: Size { nodes: 1, tasks: 1, cpus: 1, memory_mib: 0, gpus: 0, billing: 1 },
            submitted: Time(0),
            eligible: Some(Time(0)),
            array: None,
            dependency: None,
            restarts: 0,
            preemptible: None,
            run: Some(run),
            phase: Phase::Running,
        };
        Launch {
            attempt: attempt(id),
            share: 0,
            cluster: "test".into(),
            job,
            script: script.into(),
            environment: b"PATH=/usr/bin:/bin\0".to_vec(),
            grace: LONG,
            components: Vec::new(),
            withheld_limits: Vec::new(),
            launching: Default::default(),
            rules: Default::default(),
            declared: None,
            enforcement: Default::default(),
        }
    }

    /// A job whose script runs on another node.
    pub fn second_share(&self, id: u64) -> Launch {
        let mut launch = Launch { share: 1, environment: Vec::new(), ..self.job(id, "") };
        let shares = &mut launch.job.run.as_mut().unwrap().shares;
        shares.insert(0, ShareView { node: "n0".into(), ..shares[0].clone() });
        launch
    }

    pub fn bring_up(&mut self, launch: &Launch) {
        self.launch(launch);
        assert_eq!(self.controller.report(), Report::Up(launch.attempt));
    }

    pub fn launch(&self, launch: &Launch) {
        self.controller.order(OrderKind::Launch(Box::new(launch.clone())));
    }

    pub fn run(&mut self, launch: &Launch) -> Finished {
        self.launch(launch);
        let finished = self.controller.finished();
        assert_eq!(finished.attempt, launch.attempt);
        finished
    }

    /// Returns once the agent has obeyed every earlier order, none of which may have been answered.
    pub fn settle(&mut self) {
        let unknown = attempt(1 << 40);
        self.controller.order(cancel(unknown));
        assert_eq!(self.controller.finished().attempt, unknown);
        self.controller.order(OrderKind::Forget(unknown));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
    }
}

/// The agent starts in a state that no job may inherit.
fn agent_command(layout: &Layout, supervisor: &[OsString], cgroups: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "trap '' HUP USR1; umask 077; exec \"$0\" \"$@\" 7</dev/null"]);
    command.arg(env::current_exe().unwrap()).arg("--agent").arg(layout.dir()).args(supervisor);
    command.env("DULY_CGROUPS", cgroups).env("AGENTS_OWN", "secret").stdin(Stdio::null());
    command
}

pub fn attempt(id: u64) -> Attempt {
    Attempt { job: JobId(id), number: 1 }
}

pub fn cancel(attempt: Attempt) -> OrderKind {
    OrderKind::Stop(attempt, StopOrder::at_once(StopReason::Cancelled))
}

pub fn spec(launch: &mut Launch) -> &mut JobSpec {
    Arc::make_mut(&mut launch.job.spec)
}

pub fn program(launch: &mut Launch) -> &mut Program {
    spec(launch).program.as_mut().unwrap()
}

pub fn set_limit(launch: &mut Launch, limit: Span) {
    Arc::make_mut(&mut launch.job.request).limit = Some(Limit::Finite(limit));
}

pub fn path(text: impl AsRef<OsStr>) -> Option<Box<Path>> {
    Some(Path::new(&text).into())
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn signal(pid: impl ToString, signal: process::Signal) {
    process::kill_process(Pid::from_raw(pid.to_string().parse().unwrap()).unwrap(), signal)
        .unwrap();
}

/// The letter that `ps` shows, if the process exists.
pub fn state(pid: &str) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit(") ").next()?.chars().next()
}

pub fn is_alive(pid: &str) -> bool {
    !matches!(state(pid), None | Some('Z' | 'X'))
}

pub fn mkfifo(path: &Path) {
    rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::RWXU).unwrap();
}

/// The cgroups that a job's supervisor has tried to make.
pub fn cgroups_of(rig: &Rig, id: u64) -> Vec<PathBuf> {
    let claim = fs::read_to_string(rig.spool().join(format!("{id}.1.started"))).unwrap();
    let paths = claim.lines().filter_map(|line| line.strip_prefix("cgroup "));
    paths.map(PathBuf::from).collect()
}
