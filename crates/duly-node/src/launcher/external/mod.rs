//! Programs that a vendor's launch layer runs, within a reservation of the job's share of the node.
//!
//! A note of the reservation is on disk before it is asked for, and goes only once it is released.
//! The attempt does not end while that note is there, so whoever finds the attempt releases it.

mod adapter;
mod kit;
mod outage;
mod protocol;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use duly_core::Exit;
use duly_wire::Launch;
use nix::sys::signal::{SigSet, Signal};
use rustix::stdio::{stderr, stdin, stdout};
use serde::{Deserialize, Serialize};

use super::minder::{Program, text};
use super::{Failure, Launcher, Scope, cannot};
use crate::process::sys;
use crate::spool::{AttemptDir, create_passable};
use crate::{complain, stuck};
use adapter::Adapter;
pub use kit::check_adapter;
pub use outage::Outage;
use protocol::{Done, Invocation, Refusal, Request, Share, Signalled, Status};

const NOTE_FILE: &str = "reservation";
/// Holds the node's reason, while a release keeps failing.
const UNRELEASED_FILE: &str = "unreleased";
const FAILED_RELEASES_TO_DRAIN: u32 = 5;
const CONFIRM_WITHIN_MS: u64 = 120_000;
const STATUS_WAIT_MS: u64 = 30_000;
/// How long a program's status may be unknown before it is given up.
const STATUS_PATIENCE: Duration = Duration::from_secs(300);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Note {
    adapter: Adapter,
    id: String,
}

/// It is released when it is dropped.
pub struct Reservation {
    note: Note,
    dir: AttemptDir,
}

impl Reservation {
    pub fn take(launch: &Launch, dir: &AttemptDir) -> Result<Self, Failure> {
        let program = launch.rules.launchers.external.as_deref();
        let program =
            program.ok_or("the partition needs an external launcher, and none is configured")?;
        let share = share(launch).ok_or("the job has no share of this node")?;
        let spool = dir.path().parent().unwrap_or(dir.path());
        let adapter =
            Adapter { program: program.into(), state_dir: spool.with_file_name("launcher") };
        create_passable(&adapter.state_dir).map_err(cannot("make the launcher's directory"))?;

        let prefix = format!("{}:{}:", launch.cluster, share.node);
        let inventory = outage::inventory(&adapter, &share.node, spool)?;
        // A node that has lost its spool has no other way to learn of these.
        let is_orphan = |id: &&String| {
            id.strip_prefix(&prefix).is_some_and(|it| !spool.join(it).join(NOTE_FILE).exists())
        };
        for reservation in inventory.reservations.iter().filter(is_orphan) {
            adapter.call::<Done>(&Request::Release { reservation }).map_err(failed("release"))?;
        }

        let id = format!("{prefix}{}.{}", launch.attempt.job, launch.attempt.number);
        let this = Self { note: Note { adapter, id }, dir: dir.clone() };
        this.note.write(dir).map_err(cannot("write to the spool"))?;
        let Note { adapter, id: reservation } = &this.note;
        adapter
            .call::<Done>(&Request::Reserve { reservation, share: &share })
            .map_err(failed("reserve"))?;
        adapter.call::<Done>(&Request::Confirm { reservation }).map_err(failed("confirm"))?;
        Ok(this)
    }

    fn await_end(&self, launch: &str) -> Result<Exit, Refusal> {
        let Note { adapter, id: reservation } = &self.note;
        let (mut known, mut pause) = (Instant::now(), FIRST_RETRY);
        loop {
            let asked = Instant::now();
            let status =
                adapter.call(&Request::Status { reservation, launch, wait_ms: STATUS_WAIT_MS });
            while let Ok(Some(_)) = sys::reap() {}
            match status {
                Ok(Status::Exited { code }) => return Ok(Exit { code, signal: 0 }),
                Ok(Status::Signalled { signal }) => {
                    return Ok(Exit { code: 0, signal: signal.get() });
                }
                Ok(Status::Running) => (known, pause) = (Instant::now(), FIRST_RETRY),
                Err(it) if it.code == "not_found" || known.elapsed() > STATUS_PATIENCE => {
                    return Err(it);
                }
                Err(_) => pause = LONGEST_RETRY.min(pause * 2),
            }
            // An adapter need not wait.
            thread::sleep(pause.saturating_sub(asked.elapsed()));
        }
    }
}

impl Launcher for Reservation {
    fn run(&self, program: &Program) -> Result<Exit, Failure> {
        let (Note { adapter, id: reservation }, launch) =
            (&self.note, &std::process::id().to_string());
        if program.has_terminal {
            // The program is to control it. Letting go sends HUP.
            let _ = SigSet::from(Signal::SIGHUP).thread_block();
            sys::leave_terminal(stdin());
        }
        let files = [&[stdin(), stdout(), stderr()], &program.files[..]].concat();
        let invocation = Invocation {
            command: program.text_words()?,
            environment: program.text_variables().map(|(a, b)| (a.into(), b.into())).collect(),
            work_dir: text(program.work_dir)?.into(),
            umask: program.umask,
            terminal: program.has_terminal,
            files: files.len(),
        };
        let request = Request::Launch { reservation, launch, program: &invocation };
        adapter.call_with::<Done>(&request, &files).map_err(failed("launch"))?;
        program.note_start();
        self.await_end(launch).map_err(failed("status"))
    }

    fn signal(&self, minders: &[i32], signal: i32, scope: Scope) -> Vec<i32> {
        let Note { adapter, id: reservation } = &self.note;
        let launches = &Vec::from_iter(minders.iter().map(i32::to_string));
        let scope = if scope == Scope::First { "first" } else { "all" };
        let unreached =
            match adapter.call(&Request::Signal { reservation, launches, signal, scope }) {
                Ok(Signalled { unknown }) => unknown,
                Err(refusal) => {
                    complain(failed("signal")(refusal));
                    // With its minder gone, the release ends the program.
                    if signal == libc::SIGKILL { launches.clone() } else { Vec::new() }
                }
            };
        minders.iter().copied().filter(|pid| unreached.contains(&pid.to_string())).collect()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        release(&self.dir);
    }
}

impl Note {
    fn write(&self, dir: &AttemptDir) -> io::Result<()> {
        let mut file = File::create_new(note_file(dir))?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.sync_all()?;
        File::open(dir.path())?.sync_all()
    }
}

fn note_file(dir: &AttemptDir) -> PathBuf {
    dir.path().join(NOTE_FILE)
}

/// Returns once the attempt has no reservation, however long the adapter takes to agree.
pub fn release(dir: &AttemptDir) {
    let (mut pause, mut last, mut failures) = (FIRST_RETRY, String::new(), 0_u32);
    let unreleased = dir.path().join(UNRELEASED_FILE);
    while let Err(cause) = try_release(&note_file(dir)) {
        if cause != last {
            complain(format_args!("{}: {cause}; trying again", dir.path().display()));
        }
        failures = failures.saturating_add(1);
        if let Some(attempt) = dir.attempt().filter(|_| failures >= FAILED_RELEASES_TO_DRAIN) {
            let (draft, job) = (unreleased.with_extension("new"), attempt.job);
            let _ = fs::write(&draft, format!("Release failed (job {job}): {cause}"))
                .and_then(|()| fs::rename(&draft, &unreleased));
            stuck::ring(dir);
        }
        thread::sleep(pause);
        (pause, last) = (LONGEST_RETRY.min(pause * 2), cause);
    }
    if fs::remove_file(unreleased).is_ok() {
        stuck::ring(dir);
    }
}

/// Why the attempt's reservation is still held, if its release keeps failing.
pub fn unreleased(dir: &AttemptDir) -> Option<String> {
    fs::read_to_string(dir.path().join(UNRELEASED_FILE)).ok()
}

fn try_release(file: &Path) -> Result<(), Failure> {
    let bytes = match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        bytes => bytes.map_err(cannot(format_args!("read {file:?}")))?,
    };
    // Nothing was asked for before the note was whole.
    if let Ok(Note { adapter, id }) = serde_json::from_slice(&bytes) {
        adapter.call::<Done>(&Request::Release { reservation: &id }).map_err(failed("release"))?;
    }
    // One that stays is only released again.
    let _ = fs::remove_file(file);
    Ok(())
}

fn share(launch: &Launch) -> Option<Share> {
    let (shares, owner) = (&launch.job.run.as_ref()?.shares, &launch.job.spec.owner);
    let own = shares.get(launch.share as usize)?;
    Some(Share {
        node: own.node.to_string(),
        job: launch.job.id.0,
        job_nodes: shares.iter().map(|share| share.node.to_string()).collect(),
        uid: owner.uid.0,
        gid: owner.gid,
        cpus: own.cpus,
        memory_mib: own.memory_mib,
        gpus: (0..u64::BITS).filter(|gpu| own.gpus.0 >> gpu & 1 == 1).collect(),
        confirm_within_ms: CONFIRM_WITHIN_MS,
    })
}

fn failed<E: std::fmt::Display>(operation: &'static str) -> impl Fn(E) -> Failure {
    move |cause| format!("the external launcher's {operation} failed: {cause}")
}
