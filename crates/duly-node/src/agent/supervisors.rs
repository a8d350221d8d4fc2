//! Starting supervisors, and learning what became of them.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use duly_core::Span;
use duly_wire::step::server::listen;
use duly_wire::{Attempt, Cause, Launch, Layout};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::AgentConfig;
use crate::control::{self, Instruction};
use crate::spool::{AttemptDir, Ended};
use crate::{DIR_VARIABLE, process, site, stuck};

/// The agent's hold on a supervisor, be it its own child or an earlier agent's.
#[derive(Clone)]
pub struct Supervisor(Option<Arc<pipe::Sender>>);

impl Supervisor {
    /// An error means that none was started, and says why in words for the job's owner.
    pub fn start(config: &AgentConfig, dir: &AttemptDir, launch: &Launch) -> Result<Self, String> {
        let (own, owner) = (rustix::process::geteuid(), launch.job.spec.owner.uid.0);
        if !own.is_root() && own.as_raw() != owner {
            let own = own.as_raw();
            return Err(format!("the agent runs as uid {own} and cannot run a job of uid {owner}"));
        }
        let (program, arguments) =
            config.supervisor.split_first().ok_or("the agent has no supervisor program")?;
        let prepare = || {
            dir.prepare(launch)?;
            // Callers can queue at once, and are turned away as soon as the supervisor is dead.
            let socket = OwnedFd::from(listen(dir.path(), launch.job.spec.owner.uid)?);
            Ok((control::create(&dir.control())?, socket, Self::adopt(dir)?))
        };
        let (control, socket, supervisor) = prepare().map_err(|error: io::Error| {
            format!("cannot write to the spool {:?}: {error}", dir.path())
        })?;
        let mut command = Command::new(program);
        command.args(arguments).arg(dir.path()).env(DIR_VARIABLE, config.layout.dir());
        // The runtime reaps a child that is dropped.
        match command.stdin(control).stdout(socket).spawn() {
            Ok(_) => Ok(supervisor),
            Err(error) => Err(format!("cannot start the supervisor {program:?}: {error}")),
        }
    }

    pub fn adopt(dir: &AttemptDir) -> io::Result<Self> {
        let fifo = control::connect(&dir.control())?;
        let fifo = fifo.map(pipe::Sender::from_file).transpose()?;
        Ok(Self(fifo.map(Arc::new)))
    }

    pub fn was_found_dead(&self) -> bool {
        self.0.is_none()
    }

    /// A dead supervisor needs no instruction: its job has ended, or is being killed.
    pub fn tell(&self, instruction: &Instruction) -> io::Result<()> {
        match self.0.as_ref().map(|fifo| instruction.send(fifo)) {
            Some(Err(error)) if error.kind() != ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns when the supervisor is gone, and every process of its job.
    pub async fn outcome(self, attempt: Attempt, dir: AttemptDir, layout: Layout) -> Ended {
        if let Some(fifo) = &self.0 {
            // It fails only when the runtime shuts down, and that says nothing of the supervisor.
            if fifo.ready(Interest::ERROR).await.is_err() {
                return std::future::pending().await;
            }
        }
        let lost = |note: String| Ended::bare(attempt, Cause::Lost, Some(note));
        let mut ended = match dir.read_result() {
            Ok(ended) if stuck::reason(&ended).is_none() => return ended,
            Ok(early) => early,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                lost("its supervisor died without leaving a result".to_owned())
            }
            Err(error) => lost(format!("cannot read the result in {:?}: {error}", dir.path())),
        };
        let launch = dir.read_launch().ok();
        let rules = launch.as_ref().map(|it| it.rules.health.clone()).unwrap_or_default();
        sweep(&dir, &ended, rules.unkillable_after, &layout).await;
        (ended.at, ended.finished.diagnosis) = (SystemTime::now(), None);
        if let Some(launch) = launch.filter(|_| rules.epilog.is_some() && dir.is_claimed()) {
            let exit = ended.finished.exit;
            let epilog = spawn_blocking(move || site::run_epilog(&launch, exit, Some(&layout)));
            ended.finished.diagnosis = epilog.await.ok().flatten();
        }
        ended
    }
}

/// Does for a dead supervisor what that would have done, also about a process that will not die.
async fn sweep(dir: &AttemptDir, ended: &Ended, patience: Span, layout: &Layout) {
    let own = dir.clone();
    let mut sweep = spawn_blocking(move || {
        process::sweep(&own);
        crate::launcher::release_reservation(&own);
    });
    let patience = Duration::from_millis(patience.0.try_into().unwrap_or(0));
    let swept = match timeout(patience, &mut sweep).await {
        Ok(swept) => swept,
        Err(_) => {
            let ended = Ended { at: SystemTime::now(), ..ended.clone() };
            let (dir, layout) = (dir.clone(), layout.clone());
            let _ = spawn_blocking(move || give_up(&dir, ended, &layout)).await;
            sweep.await
        }
    };
    if let Err(error) = swept {
        tracing::error!("cannot look for the processes of {}: {error}", dir.path().display());
    }
}

fn give_up(dir: &AttemptDir, ended: Ended, layout: &Layout) {
    let pids = process::survivors(dir);
    if pids.is_empty() {
        return;
    }
    if let Err(error) = stuck::give_up(dir, ended, &pids) {
        tracing::warn!("cannot write in {}: {error}", dir.path().display());
    }
    if let Ok(launch) = dir.read_launch() {
        site::run_for_unkillable(&launch, &pids, Some(layout));
    }
}
