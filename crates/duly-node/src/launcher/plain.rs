//! Jobs as plain processes beneath the supervisor, which is their subreaper.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;

use duly_core::{Exit, SignalScope, Span, Usage, User};
use duly_wire::Launch;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Signal, WaitOptions};

use super::preparation::Preparation;
use super::script::{become_script, detach};
use super::{Failure, Job, Launcher, Progress, cannot, identity};
use crate::complain;
use crate::process::{Cgroup, Trail, descendants, sys};
use crate::spool::AttemptDir;

const ANNOUNCE_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

pub struct PlainProcesses;

pub struct ProcessTree {
    owner: User,
    /// Also the number of its process group. It cannot be recycled until `exit` is set.
    script: i32,
    exit: Option<Exit>,
    preparation: Preparation,
    cgroup: Option<Cgroup>,
}

impl Launcher for PlainProcesses {
    type Job = ProcessTree;

    fn start(&self, launch: &Launch, dir: &AttemptDir, trail: Trail) -> Result<Self::Job, Failure> {
        process::set_child_subreaper(Some(process::getpid())).map_err(cannot("adopt orphans"))?;
        let (preparation, reporter) = Preparation::new().map_err(cannot("make a socket"))?;
        // Several clusters may share one parent cgroup, and each has a job 1.
        let claim = trail.0.metadata().map_err(cannot("read the claim"))?;
        let name = format!("{}-{}-{}", launch.attempt.job, std::process::id(), claim.ino());
        let cgroup = Cgroup::create(&name, |path| trail.record_cgroup(path));
        let target = cgroup.as_ref().and_then(|cgroup| cgroup.open().ok());

        let forked = sys::fork(target.as_ref().map(AsFd::as_fd), |is_placed| {
            if let Some(cgroup) = cgroup.as_ref().filter(|_| !is_placed) {
                // If it may not, the subreaper still holds the job.
                let _ = cgroup.join();
            }
            let Err(failure) = become_script(launch, dir, &trail, &reporter);
            reporter.fail(&failure);
            // By now this may be the job's own error file, where its owner looks first.
            complain(failure);
        });
        match forked {
            Ok(script) => {
                let owner = launch.job.spec.owner.clone();
                Ok(ProcessTree { owner, script, exit: None, preparation, cgroup })
            }
            Err(error) => {
                release(cgroup);
                Err(cannot("start a process")(error))
            }
        }
    }
}

impl Job for ProcessTree {
    /// Every orphan comes to a subreaper, so with no child there is no descendant.
    fn progress(&mut self) -> Progress {
        let has_children = loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid.as_raw_pid() == self.script => {
                    self.exit.get_or_insert(Exit {
                        code: status.exit_status().unwrap_or(0) as u8,
                        signal: status.terminating_signal().unwrap_or(0) as u8,
                    });
                }
                Ok(Some(_)) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        self.preparation.receive();
        match (has_children, self.exit) {
            (false, _) => Progress::NothingLeft,
            (true, Some(_)) => Progress::Stragglers,
            (true, None) => Progress::ScriptRuns,
        }
    }

    fn events(&self) -> Option<BorrowedFd<'_>> {
        self.preparation.events()
    }

    /// A child writes it, as the owner: the write may hang, and root's would pass quotas and checks.
    fn announce(&self, text: &str) {
        let (Some(stderr), Ok((done, busy))) = (&self.preparation.stderr, io::pipe()) else {
            return;
        };
        let writer = sys::fork(None, |_| {
            let _ = detach(&[stderr.as_fd(), busy.as_fd()])
                .and_then(|()| identity::assume(&self.owner, &[]))
                .and_then(|()| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?))
                .and_then(|()| Ok(rustix::io::write(stderr, text.as_bytes())?));
        });
        drop(busy);
        if let Ok(writer) = writer {
            let _ = poll(&mut [PollFd::new(&done, PollFlags::IN)], Some(&ANNOUNCE_TIMEOUT));
            sys::kill(writer, libc::SIGKILL);
        }
    }

    fn signal(&self, signal: i32, scope: SignalScope) {
        let script_runs = self.exit.is_none();
        match scope {
            SignalScope::Script if script_runs => drop(sys::kill(self.script, signal)),
            SignalScope::Script | SignalScope::Steps => {}
            SignalScope::All => {
                // The list comes first, so that what a handler starts is spared. The script's group
                // gets the signal in one step, which no fork slips past.
                let listed: Vec<_> = descendants().collect();
                let reached_group = script_runs && sys::kill(-self.script, signal);
                for process in listed {
                    let is_in_group = process.group == self.script || process.pid == self.script;
                    if !(reached_group && is_in_group) {
                        process.signal(signal);
                    }
                }
            }
        }
    }

    fn kill(&self) {
        if let Some(cgroup) = &self.cgroup {
            cgroup.kill();
        }
        let own = process::getpid().as_raw_pid();
        for process in descendants() {
            if process.parent == own {
                // An unreaped child keeps its pid, and any group of that number is the one it made.
                sys::kill(process.pid, libc::SIGKILL);
                sys::kill(-process.pid, libc::SIGKILL);
            } else {
                process.signal(libc::SIGKILL);
            }
        }
    }

    fn finish(self) -> Result<(Exit, Option<Usage>), Failure> {
        release(self.cgroup);
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok().map(|usage| Usage {
            user_cpu: Span(usage.user_time().num_milliseconds()),
            system_cpu: Span(usage.system_time().num_milliseconds()),
            max_rss_kib: usage.max_rss().try_into().unwrap_or(0),
        });
        self.preparation.failure.map_or(Ok((self.exit.unwrap_or_default(), usage)), Err)
    }
}

fn release(cgroup: Option<Cgroup>) {
    if let Some(Err(error)) = cgroup.map(Cgroup::remove) {
        complain(format_args!("cannot remove a job's cgroup: {error}"));
    }
}
