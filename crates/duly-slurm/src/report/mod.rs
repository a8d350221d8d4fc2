//! The commands that report, such as `squeue`, `sinfo`, `sacct` and `scontrol`.
//!
//! Nothing here does I/O or reads a clock. A [`Report`] is read from arguments and variables, asks a
//! [`Backend`] for what it needs, and writes text.

mod asked;
mod context;
mod dialogue;
mod engine;
mod guarded;
mod job;
mod json;
mod measured;
mod options;
mod reference;
mod reservations;
mod sacct;
mod sacctmgr;
mod scontrol;
mod sdiag;
mod seff;
mod sinfo;
mod sprio;
mod squeue;
mod sreport;
mod sshare;
mod sstat;
mod tres;

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use duly_core::{
    AccountsView, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobView,
    PrioritiesView, Private, Problem, Receipt, Refusal, Settings, Span, Time,
};

pub(crate) use asked::also_in_lower_case;
pub(crate) use context::timestamp;
pub use context::{Context, Names};
pub use engine::{acts, harmless, read_formats};
pub use guarded::risk_warnings;
pub use job::{Named, reference_to, spell_reference};
pub use reference::{accounting_reference, reference};
pub use sacct::{Sacct, SavedRun};
pub use sacctmgr::{
    AccountsFile, AccountsFileError, KeyFate, KeyUse, Sacctmgr, TrailQuery, TrailRow, acts_in,
    read_accounts, write_accounts,
};
pub use scontrol::Scontrol;
pub use sdiag::{CallCount, Sdiag, Statistics};
pub use seff::{GpuFootprint, Seff};
pub use sinfo::Sinfo;
pub use sinfo::nodes::Snapshot as NodeSnapshot;
pub use sprio::Sprio;
pub use squeue::Squeue;
pub use sreport::{Capacity, Spent, Sreport, UsageQuery, UsageReport};
pub use sshare::Sshare;
pub use sstat::{Sample, Sstat};

use crate::Failure;
use crate::options::{Manual, Stop};

/// How long a finished job stays in `squeue --states=all`: Slurm's `MinJobAge`.
const MIN_JOB_AGE: Span = Span::seconds(300);

/// Slurm's word for why a job waits, or for how it ended.
pub fn reason_of(job: &JobView) -> String {
    job::JobRow::from(job.clone()).reason().into_owned()
}

/// The options of each command.
pub fn manuals() -> Vec<Manual> {
    let tables = [
        &sacct::SACCT,
        &sacctmgr::OPTIONS,
        &options::SCONTROL,
        &sdiag::OPTIONS,
        &seff::OPTIONS,
        &options::SINFO,
        &sprio::OPTIONS,
        &options::SQUEUE,
        &sreport::OPTIONS,
        &sshare::OPTIONS,
        &sstat::OPTIONS,
    ];
    tables.iter().map(|table| table.manual()).collect()
}

/// Looks up a variable of the environment.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub trait Report: Sized {
    /// Takes the arguments after the command's name.
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop>;

    /// How Slurm's line starts when the controller cannot be reached.
    fn trouble_prefix(&self) -> &'static str;

    fn print(
        &mut self,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble>;
}

/// A command line that was understood.
pub struct Invocation<R> {
    pub report: R,
    pub dir: Option<PathBuf>,
    /// Print it again after each such pause.
    pub interval: Option<Duration>,
    /// Slurm's own lines about mistakes that do not stop it.
    pub complaints: Vec<String>,
    /// One for each option that is ignored.
    pub notes: Vec<String>,
}

/// A cluster's controller, and the caller's files.
pub trait Backend {
    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure>;
    /// The same in parts. Unless the query names jobs, one with finished jobs comes by submission.
    fn each_job(
        &mut self,
        query: &JobQuery,
        take: &mut dyn FnMut(Vec<JobView>) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        self.jobs(query).map(|jobs| _ = take(jobs))
    }
    fn cluster(&mut self) -> Result<ClusterView, Failure>;
    /// The same, perhaps with only its name, settings and partitions.
    fn outline(&mut self) -> Result<ClusterView, Failure> {
        self.cluster()
    }
    fn control(&mut self, control: &Control) -> Result<Vec<Problem>, Failure>;
    fn script(&mut self, job: JobId) -> Result<Vec<u8>, Failure>;
    fn change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure>;
    fn accounts(&mut self) -> Result<AccountsView, Failure>;
    fn priorities(&mut self, filter: &JobFilter) -> Result<PrioritiesView, Failure>;
    /// Prints the question, and says whether the answer was yes.
    fn confirm(&mut self, question: &str) -> bool;
    /// Reads the cluster's configuration again.
    fn reconfigure(&mut self, is_forced: bool) -> Result<Receipt, Failure>;
    /// Reads no more than `most_bytes`.
    fn read_file(&mut self, path: &Path, most_bytes: u64) -> io::Result<Vec<u8>>;
    fn write_file(&mut self, path: &Path, content: &[u8]) -> io::Result<()>;

    /// The next line of standard input, if there is one.
    fn read_line(&mut self) -> Option<Entered> {
        None
    }

    /// Tells at once of a failure that does not end the command.
    fn complain(&mut self, _failure: &Failure) {}

    /// Lets a moment pass before the same thing is asked again.
    fn pause(&mut self) {}

    /// Whether the node's processes are this machine's.
    fn is_here(&self, _node: &str) -> bool {
        true
    }

    /// The job's script and tasks on that node. There are none if it does not run there.
    fn samples(&mut self, _job: &JobView, _node: &str) -> Result<Vec<Sample>, Failure> {
        Err(lacks("processes"))
    }

    fn gpu_footprint(&mut self, _job: JobId, _attempt: u32) -> Result<GpuFootprint, Failure> {
        Err(lacks("telemetry"))
    }

    /// Shows the text to the job's owner. Returns whether the job runs on that node.
    fn notify(&mut self, _job: &JobView, _node: &str, _text: &str) -> Result<bool, Failure> {
        Err(lacks("processes"))
    }

    /// As it was submitted: `NAME=value` entries, each ended by a zero byte.
    fn environment(&mut self, _job: JobId) -> Result<Vec<u8>, Failure> {
        Err(lacks("environments"))
    }

    /// With `resets`, the controller first begins to count anew.
    fn statistics(&mut self, _resets: bool) -> Result<Statistics, Failure> {
        Err(lacks("counters"))
    }

    fn usage(&mut self, _query: &UsageQuery) -> Result<UsageReport, Failure> {
        Err(lacks("journal"))
    }

    fn trail(&mut self, _query: &TrailQuery) -> Result<Vec<TrailRow>, Failure> {
        Err(lacks("journal"))
    }

    /// As this machine's user database has it.
    fn full_name(&mut self, _user: &str) -> Option<String> {
        None
    }
}

/// `lead` is how Slurm's line starts.
fn check_shown(view: &ClusterView, kinds: &[Private], lead: &str) -> Result<(), Failure> {
    kinds.iter().find(|it| view.concealed.contains(it)).map_or(Ok(()), |kind| {
        let cause = format!("this site shows its {} only to operators (PrivateData)", kind.word());
        Err(Failure::new(1, format!("{lead}: Access/permission denied")).because(cause))
    })
}

/// As `scontrol show config` has it.
fn private_text(settings: &Settings) -> String {
    let words: Vec<_> = settings.private_data.iter().map(|it| it.word()).collect();
    if words.is_empty() { "none".to_owned() } else { words.join(",") }
}

fn lacks(what: &str) -> Failure {
    Failure { status: 1, lines: Vec::new(), causes: vec![format!("this cluster has no {what}")] }
}

/// A line of input, without its end.
pub struct Entered {
    pub text: String,
    /// It was typed at a terminal, which has shown it.
    pub is_echoed: bool,
    pub at: Time,
}

/// Why a report ends early.
#[derive(Debug)]
pub enum Trouble {
    Failed(Failure),
    Output(io::Error),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}
