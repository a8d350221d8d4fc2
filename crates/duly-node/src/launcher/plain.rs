//! A job's processes on this node, beneath the supervisor, which is their subreaper.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use duly_core::{Exit, GpuSet, Name, Usage, User};
use duly_wire::step::{Task, TaskSample};
use duly_wire::{GpuNews, Launch, Totals};
use nix::sys::resource::{UsageWho, getrusage};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Signal};

use super::dispatch::Dispatch;
use super::preparation::Preparation;
use super::script::{become_script, detach};
use super::task::{Setting, Sockets, Streams, TaskProcess, become_task};
use super::{Failure, Job, Progress, Reach, cannot, identity, runs_script};
use crate::confinement::{Enclosure, Memory};
use crate::process::{self as processes, Family, Meter, Trail, Used, descendants, sys};
use crate::spool::AttemptDir;
use crate::{complain, gauges};

const ANNOUNCE_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

pub struct ProcessTree {
    owner: User,
    dir: AttemptDir,
    trail: Trail,
    enclosure: Enclosure,
    /// How many kills for memory the script's error file has been told of.
    announced_kills: Cell<u64>,
    script: Option<Script>,
    withheld_limits: Vec<Name>,
    is_spread: bool,
    has_own_network: bool,
    meter: RefCell<Meter>,
    dispatch: Dispatch,
}

struct Script {
    /// Also the number of its process group. It cannot be recycled until `exit` is set.
    pid: i32,
    exit: Option<Exit>,
    preparation: Preparation,
}

impl ProcessTree {
    /// Starts the script, if one runs on this node. It waits for nothing that the job's owner can
    /// hold up. A failure that shows only later comes from [`Job::finish`].
    pub fn start(launch: &Launch, dir: &AttemptDir, trail: Trail) -> Result<Self, Failure> {
        // First, so that a daemon which an adapter starts is not taken for the job's.
        let dispatch = Dispatch::new(launch, dir)?;
        process::set_child_subreaper(Some(process::getpid())).map_err(cannot("adopt orphans"))?;
        let enclosure = Enclosure::new(launch, dir, &trail)?;
        let owner = launch.job.spec.owner.clone();
        let mut tree = ProcessTree {
            owner,
            dir: dir.clone(),
            trail,
            enclosure,
            announced_kills: Cell::new(0),
            script: None,
            withheld_limits: launch.withheld_limits.clone(),
            is_spread: launch.job.size.nodes > 1 || launch.job.spec.part.is_some(),
            has_own_network: launch.launching.isolates_network,
            meter: RefCell::default(),
            dispatch,
        };
        match runs_script(launch).then(|| tree.start_script(launch)).transpose() {
            Ok(script) => tree.script = script,
            Err(failure) => {
                tree.enclosure.release();
                return Err(failure);
            }
        }
        Ok(tree)
    }

    fn start_script(&self, launch: &Launch) -> Result<Script, Failure> {
        let route = self.dispatch.script_route()?;
        let (preparation, reporter) = Preparation::new().map_err(cannot("make a socket"))?;
        let pid = self.enclosure.fork(None, |entered| {
            let gpus = self.enclosure.script_variables();
            let Err(failure) = entered.and_then(|()| {
                become_script(launch, &self.dir, &self.trail, &route, &reporter, gpus)
            });
            reporter.fail(&failure);
            // By now this may be the job's own error file, where its owner looks first.
            complain(failure);
        })?;
        self.dispatch.note_start(pid, route);
        Ok(Script { pid, exit: None, preparation })
    }

    /// A step that has its own limit tells of its own.
    fn announce_memory_kills(&self) {
        let kills = self.enclosure.memory_kills_in(None);
        if let Some(kills) = kills.filter(|it| self.announced_kills.replace(it.count) < it.count) {
            self.announce(&self.enclosure.memory_notice("batch", kills));
        }
    }

    fn running_script(&self) -> Option<i32> {
        self.script.as_ref().filter(|script| script.exit.is_none()).map(|script| script.pid)
    }
}

impl Job for ProcessTree {
    fn enclosure(&self) -> Option<&Enclosure> {
        Some(&self.enclosure)
    }

    /// Every orphan comes to a subreaper, so with no child there is no descendant.
    fn progress(&mut self) -> Progress {
        let mut reaped = Vec::new();
        let has_processes = loop {
            let child = sys::reap();
            child.iter().flatten().for_each(|child| self.meter.get_mut().note_exit(child));
            child.iter().flatten().for_each(|child| self.dispatch.note_exit(child.pid));
            match (child, &mut self.script) {
                (Ok(Some(child)), Some(script))
                    if (child.pid, None) == (script.pid, script.exit) =>
                {
                    script.exit = Some(child.exit);
                }
                (Ok(Some(child)), _) => reaped.push(child),
                (Ok(None), _) => break true,
                (Err(_), _) => break false,
            }
        };
        let has_script_ended = self.script.as_mut().is_some_and(|script| {
            script.preparation.receive();
            script.exit.is_some()
        });
        Progress { reaped, has_script_ended, has_processes }
    }

    fn events(&self) -> Option<BorrowedFd<'_>> {
        self.script.as_ref()?.preparation.events()
    }

    fn has_launched(&self) -> bool {
        let is_over = |it: &Preparation| it.events().is_none() && it.failure.is_none();
        self.script.as_ref().is_none_or(|script| is_over(&script.preparation))
    }

    fn script_exit(&self) -> Option<Exit> {
        self.script.as_ref()?.exit
    }

    fn container_digest(&self) -> Option<Name> {
        self.script.as_ref()?.preparation.container_digest.clone()
    }

    fn start_task(
        &self,
        task: &Task,
        sockets: &Sockets,
        memory: Option<&Memory>,
    ) -> Result<TaskProcess, Failure> {
        let route = self.dispatch.task_route(task)?;
        let (preparation, reporter) = Preparation::new().map_err(cannot("make a socket"))?;
        let (own, other) = Streams::open(task, &self.owner).map_err(cannot("make its streams"))?;
        let Self { owner, dir, trail, withheld_limits, .. } = self;
        let setting = Setting { owner, dir, trail, withheld_limits, is_spread: self.is_spread };
        let pid = self.enclosure.fork(memory, |entered| match entered {
            Ok(()) => become_task(
                &self.enclosure.place(task),
                &setting,
                &route,
                &other,
                sockets,
                &reporter,
            ),
            Err(failure) => reporter.fail(&failure),
        })?;
        let gpus = if task.is_helper { GpuSet::default() } else { self.enclosure.gpus_of(task) };
        self.meter.borrow_mut().open(pid, gpus);
        self.dispatch.note_start(pid, route);
        Ok(TaskProcess::new(pid, own, preparation))
    }

    fn settle(&self, tasks: &[i32], is_last: bool) -> Used {
        self.meter.borrow_mut().settle(tasks, is_last)
    }

    fn measure(&self) -> HashMap<Family, TaskSample> {
        let mut samples = self.meter.borrow_mut().look();
        for (family, sample) in &mut samples {
            let own = family.or(self.running_script());
            sample.pids.sort_by_key(|&pid| Some(pid as i32) != own);
        }
        samples.retain(|family, _| family.is_some() || self.running_script().is_some());
        self.announce_memory_kills();
        samples
    }

    fn totals(&self) -> Totals {
        let mut totals = self.enclosure.totals(&mut self.meter.borrow_mut());
        if self.has_own_network {
            let traffic = descendants().find_map(|it| gauges::read_own_network(it.pid));
            [totals.received_bytes, totals.sent_bytes] = traffic.unwrap_or_default();
        }
        totals
    }

    fn note_gpus(&self, news: &GpuNews) {
        self.meter.borrow_mut().note_gpus(news);
    }

    /// A child writes it, as the owner: the write may hang, and root's would pass quotas and checks.
    fn announce(&self, text: &str) {
        let stderr = self.script.as_ref().and_then(|script| script.preparation.stderr.as_ref());
        let (Some(stderr), Ok((done, busy))) = (stderr, io::pipe()) else { return };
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

    fn signal(&self, signal: i32, reach: Reach) {
        let has_minder = self.dispatch.signal(signal, reach, self.running_script());
        let mut is_minded = self.dispatch.minded();
        match reach {
            Reach::Script if has_minder => {}
            Reach::Script => drop(self.running_script().map(|script| sys::kill(script, signal))),
            Reach::Tasks(tasks) => {
                let mut members: HashSet<i32> = tasks.iter().copied().collect();
                processes::signal_descendants(signal, |process| {
                    let ties = [process.pid, process.parent, process.session];
                    let is_member = ties.iter().any(|pid| members.contains(pid));
                    members.extend(is_member.then_some(process.pid));
                    !is_minded(process) && is_member
                });
            }
            Reach::All => processes::signal_descendants(signal, |it| !is_minded(it)),
        }
    }

    fn pids(&self) -> Vec<i32> {
        descendants().filter(|process| !process.has_ended).map(|process| process.pid).collect()
    }

    fn freeze(&self) {
        self.dispatch.signal(libc::SIGSTOP, Reach::All, None);
        processes::stop_descendants();
        self.enclosure.yield_cores();
    }

    fn thaw(&self) {
        self.enclosure.retake_cores(|| self.pids());
        processes::continue_descendants();
        self.dispatch.signal(libc::SIGCONT, Reach::All, None);
    }

    fn kill(&self) {
        if self.dispatch.kill() {
            let mut is_minded = self.dispatch.minded();
            return processes::signal_descendants(libc::SIGKILL, |it| !is_minded(it));
        }
        self.enclosure.kill();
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

    fn finish(self) -> Result<(Exit, Option<Used>), Failure> {
        self.announce_memory_kills();
        self.enclosure.release();
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok().map(|it| sys::usage(it.as_ref()));
        let own = self.meter.borrow_mut().settle_script();
        let max_rss_kib = own.usage.max_rss_kib;
        let usage = usage.map(|all| Used { usage: Usage { max_rss_kib, ..all }, ..own });
        let Some(script) = self.script else { return Ok((Exit::default(), usage)) };
        script.preparation.failure.map_or(Ok((script.exit.unwrap_or_default(), usage)), Err)
    }
}
