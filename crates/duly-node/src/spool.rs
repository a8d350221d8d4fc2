//! The files through which an agent and a supervisor hand an attempt to each other.
//!
//! ```text
//! spool/JOB.NUMBER/launch      the order, written by the agent
//! spool/JOB.NUMBER/control     a FIFO that the supervisor reads for as long as it lives
//! spool/JOB.NUMBER/result      written by the supervisor; its modification time is the job's end
//! spool/JOB.NUMBER/result.new  room for that, which the agent takes while the disk has some
//! spool/JOB.NUMBER/SCRIPT      the script, on the job's first node only
//! spool/JOB.NUMBER/steps.sock  where the supervisor takes steps
//! spool/JOB.NUMBER/stop        why the job is being stopped, once it is
//! spool/JOB.NUMBER.started     the claim: made once, and on disk before the script runs
//! ```
//!
//! The job's owner can open the script, the socket and the stop file, and nothing else.
//! The claim lies beside the directory so that one `fsync` of the spool covers both.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use duly_core::{Exit, JobId, Span, Uid};
use duly_slurm::SCRIPT_FILE_NAME;
use duly_wire::step::server::{attempt_dir, spool_dir};
use duly_wire::{Attempt, Cause, Finished, Launch};

const CLAIM_SUFFIX: &str = ".started";
const RESULT_DRAFT: &str = "result.new";
const RESULT_ROOM: [u8; 4096] = [0; 4096];
/// It is more than the largest script and environment take.
const LEAST_FREE_MIB: u64 = 16;

#[derive(Clone)]
pub struct Spool(PathBuf);

impl Spool {
    pub fn open(node_dir: &Path) -> io::Result<Self> {
        let dir = spool_dir(node_dir);
        create_passable(&dir)?;
        Ok(Self(dir))
    }

    pub fn attempt(&self, attempt: Attempt) -> AttemptDir {
        AttemptDir(attempt_dir(&self.0, attempt))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Why no job can be started from here, if that is so.
    pub fn fault(&self) -> Option<String> {
        let written = tempfile::tempfile_in(&self.0).and_then(|mut it| it.write_all(&RESULT_ROOM));
        let fault = |error: io::Error| {
            let error =
                error.raw_os_error().map_or(error.kind().into(), io::Error::from_raw_os_error);
            format!("Spool error: cannot write in {}: {error}", self.0.display())
        };
        self.shortage().or(written.err().map(fault))
    }

    /// The part of [`Self::fault`] that costs one system call.
    pub fn shortage(&self) -> Option<String> {
        let disk = rustix::fs::statvfs(&self.0).ok().filter(|disk| disk.f_blocks > 0)?;
        (disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE_MIB << 20).then(|| {
            format!("Spool error: under {LEAST_FREE_MIB} MiB is free in {}", self.0.display())
        })
    }

    /// Every attempt that has left anything here.
    pub fn attempts(&self) -> io::Result<BTreeSet<Attempt>> {
        let mut attempts = BTreeSet::new();
        for entry in fs::read_dir(&self.0)? {
            attempts.extend(entry?.file_name().to_str().and_then(parse_attempt));
        }
        Ok(attempts)
    }
}

/// Whether any attempt on the node is without a result.
pub fn has_running_jobs(node_dir: &Path) -> bool {
    let spool = Spool(spool_dir(node_dir));
    let runs = |attempt| spool.attempt(attempt).read_result().is_err();
    spool.attempts().is_ok_and(|attempts| attempts.into_iter().any(runs))
}

fn parse_attempt(name: &str) -> Option<Attempt> {
    let (job, number) = name.strip_suffix(CLAIM_SUFFIX).unwrap_or(name).split_once('.')?;
    Some(Attempt { job: JobId(job.parse().ok()?), number: number.parse().ok()? })
}

/// Durably makes a directory and its missing parents, which a job's owner can pass through on the
/// way to the script whatever the umask is.
pub fn create_passable(dir: &Path) -> io::Result<()> {
    let Some(parent) = dir.parent().filter(|_| !dir.is_dir()) else { return Ok(()) };
    create_passable(parent)?;
    match create_one_passable(dir) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made.and_then(|()| File::open(parent)?.sync_all()),
    }
}

fn create_one_passable(dir: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o711).create(dir)?;
    fs::set_permissions(dir, Permissions::from_mode(0o711))
}

fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().append(true).create_new(true).mode(mode).open(path)
}

fn write_for(owner: Uid, path: &Path, mode: u32, bytes: &[u8]) -> io::Result<()> {
    let mut file = create_new(path, mode)?;
    file.write_all(bytes)?;
    // Whoever owns a file can make it grow, and so fill the spool's disk. That is the last resort.
    if owner.0 != rustix::process::geteuid().as_raw() && grant(&file, owner, mode).is_err() {
        fchown(&file, Some(owner.0), None)?;
    }
    Ok(())
}

/// Gives the user the rights that `mode` gives the file's owner, by an access control list.
fn grant(file: &File, user: Uid, mode: u32) -> rustix::io::Result<()> {
    // As in the kernel's `posix_acl_xattr.h`: a version, and then a tag, rights and an id for each of
    // the owner, the user, the group, the mask and all others.
    let (rights, nobody) = ((mode >> 6) as u16, u32::MAX);
    let entries: [(u16, u16, u32); 5] = [
        (0x01, rights, nobody),
        (0x02, rights, user.0),
        (0x04, 0, nobody),
        (0x10, rights, nobody),
        (0x20, 0, nobody),
    ];
    let mut list = 2_u32.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        list.extend(
            tag.to_le_bytes().into_iter().chain(rights.to_le_bytes()).chain(id.to_le_bytes()),
        );
    }
    rustix::fs::fsetxattr(file, "system.posix_acl_access", &list, rustix::fs::XattrFlags::empty())
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// An attempt's result, and when it ended.
#[derive(Clone)]
pub struct Ended {
    pub finished: Finished,
    pub at: SystemTime,
}

#[derive(Clone)]
pub struct AttemptDir(PathBuf);

impl AttemptDir {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn attempt(&self) -> Option<Attempt> {
        parse_attempt(self.0.file_name()?.to_str()?)
    }

    pub fn node_dir(&self) -> &Path {
        self.0.ancestors().nth(2).unwrap_or(&self.0)
    }

    pub fn script(&self) -> PathBuf {
        self.0.join(SCRIPT_FILE_NAME)
    }

    pub fn control(&self) -> PathBuf {
        self.0.join("control")
    }

    pub fn claim_file(&self) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(CLAIM_SUFFIX);
        path.into()
    }

    /// Nothing here is synced: an attempt that is not claimed can be prepared again.
    pub fn prepare(&self, launch: &Launch) -> io::Result<()> {
        create_one_passable(&self.0)?;
        create_new(&self.0.join("launch"), 0o600)?.write_all(&launch.encode())?;
        create_new(&self.0.join(RESULT_DRAFT), 0o600)?.write_all(&RESULT_ROOM)?;
        match launch.leads() {
            true => write_for(launch.job.spec.owner.uid, &self.script(), 0o500, &launch.script),
            false => Ok(()),
        }
    }

    pub fn stop_file(&self) -> PathBuf {
        self.0.join("stop")
    }

    /// A reader finds either the old text or the new.
    pub fn write_stop_file(&self, text: &str, owner: Uid) -> io::Result<()> {
        let draft = self.0.join("stop.new");
        unless_missing(fs::remove_file(&draft))?;
        write_for(owner, &draft, 0o400, text.as_bytes())?;
        fs::rename(draft, self.stop_file())
    }

    pub fn read_launch(&self) -> io::Result<Launch> {
        Launch::decode(&fs::read(self.0.join("launch"))?).map_err(io::Error::other)
    }

    /// Succeeds once for each attempt, even across a loss of power.
    pub fn claim(&self) -> io::Result<File> {
        let claim = create_new(&self.claim_file(), 0o600)?;
        File::open(self.0.parent().unwrap_or(&self.0))?.sync_all()?;
        Ok(claim)
    }

    /// In doubt, it is.
    pub fn is_claimed(&self) -> bool {
        self.claim_file().try_exists().unwrap_or(true)
    }

    pub fn write_result(&self, ended: &Ended) -> io::Result<()> {
        let draft = self.0.join(RESULT_DRAFT);
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&draft)?;
        let record = ended.finished.encode();
        file.write_all(&record)?;
        file.set_len(record.len() as u64)?;
        file.set_modified(ended.at)?;
        file.sync_all()?;
        fs::rename(draft, self.0.join("result"))?;
        File::open(&self.0)?.sync_all()
    }

    pub fn read_result(&self) -> io::Result<Ended> {
        let path = self.0.join("result");
        let finished = Finished::decode(&fs::read(&path)?).map_err(io::Error::other)?;
        if Some(finished.attempt) != self.attempt() {
            return Err(io::Error::other("it is not this attempt's"));
        }
        Ok(Ended { finished, at: fs::metadata(path)?.modified()? })
    }

    /// The claim goes first, so that a removal that is cut short never looks like a lost job.
    pub fn remove(&self) -> io::Result<()> {
        unless_missing(fs::remove_file(self.claim_file()))?;
        unless_missing(fs::remove_dir_all(&self.0))
    }
}

impl Ended {
    /// An end, as of now, with no exit status and no usage.
    pub fn bare(attempt: Attempt, cause: Cause, note: Option<String>) -> Self {
        let finished = Finished {
            attempt,
            ago: Span::ZERO,
            cause,
            exit: Exit::default(),
            diagnosis: None,
            usage: None,
            memory_kills: None,
            gpu_excess: None,
            was_told_to_save: false,
            step_ends: Vec::new(),
            container_digest: None,
            extras: None,
            totals: None,
            note: note.map(Into::into),
        };
        Self { finished, at: SystemTime::now() }
    }
}
