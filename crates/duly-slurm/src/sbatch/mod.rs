//! `sbatch`, without its I/O: from a command line, an environment and a script to a submission.

pub(crate) mod choices;
mod components;
mod cores;
mod directives;
mod environment;
mod foreign;
mod gres;
mod key;
mod line;
mod lint;
pub(crate) mod listed;
mod neighbours;
mod outlook;
mod promise;
mod reply;
pub(crate) mod request;
mod review;
mod script;
pub(crate) mod spec;
mod steps;
mod submitter;
mod summary;
pub(crate) mod table;
mod tres;
pub(crate) mod unsupported;
pub(crate) mod wants;

use std::ffi::OsString;
use std::fmt::Display;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duly_core::{BlobId, JobSpec, Name, Program, Refusal, RefusalKind, Submission, Time, User};
use jiff::tz::TimeZone;

use self::choices::Choices;
pub use self::environment::{Environment, LIMIT_PREFIX, LIMITS};
pub use self::line::{CommandLine, Source};
pub use self::outlook::{forecast_note, trial_failure, trial_line};
pub use self::reply::{Manner, job_notes, resource_help, wait_status};
pub use self::review::Review;
pub use self::submitter::Submitter;
pub use self::table::{Key, SBATCH};
use crate::Failure;
use crate::syntax::parse_array;

/// Who submits, where and when.
pub struct Surroundings<'a> {
    pub owner: User,
    pub environment: &'a [(OsString, OsString)],
    /// Absolute.
    pub work_dir: &'a Path,
    pub host: &'a str,
    pub umask: u32,
    pub now: Time,
    /// Called only for options that are times, because finding the zone is slow.
    pub zone: fn() -> TimeZone,
}

/// A submission that is ready to send. Its key is not set, and its blob ids are zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prepared {
    pub submission: Submission,
    pub script: Vec<u8>,
    pub environment: Environment,
    pub manner: Manner,
    /// The value of `--dir`.
    pub dir: Option<PathBuf>,
    /// Slurm's own lines for standard error.
    pub warnings: Vec<String>,
    /// Duly's, for a person.
    pub notes: Vec<String>,
}

impl Prepared {
    pub fn work_dir(&self) -> &Path {
        self.submission.spec.program.as_ref().map_or(Path::new("."), |program| &program.work_dir)
    }
}

/// A job with no script, which lasts as long as its submitter holds it.
pub(crate) fn interactive(
    submitter: Submitter,
    choices: &mut Choices,
    around: &Surroundings,
    arguments: &[OsString],
    default_name: Name,
) -> Result<Prepared, Failure> {
    let line = spec::submit_line(submitter.name(), arguments);
    let mut prepared = assemble(submitter, choices, around, line, default_name, &[])?;
    prepared.warnings.iter_mut().for_each(|line| submitter.reword_line(line));
    let spec = Arc::make_mut(&mut prepared.submission.spec);
    spec.is_interactive = true;
    if let Some(program) = &mut spec.program {
        (program.stdin, program.stdout, program.stderr) = (None, None, None);
    }
    Ok(prepared)
}

/// What the options make of a job, whoever submits it. `operands` are a script and its arguments.
fn assemble(
    submitter: Submitter,
    choices: &mut Choices,
    around: &Surroundings,
    line: String,
    default_name: Name,
    operands: &[OsString],
) -> Result<Prepared, Failure> {
    if choices.has(Key::Verbose) && choices.has(Key::Quiet) {
        return Err(error("don't specify both --verbose (-v) and --quiet (-Q)"));
    }
    let mut request = request::read(submitter, choices, around)?;
    // `srun` still needs the count of tasks, for its step.
    let overcommits = choices.has(Key::Overcommit) && submitter != Submitter::Srun;
    let overcommitted = overcommits.then(|| request::overcommit(&mut request)).flatten();
    lint::check_placeholders(choices)?;
    choices.specification(Key::WaitAllNodes, |text| match text {
        "0" | "1" => Ok(()),
        _ => Err("write 0 or 1"),
    })?;
    let priority = spec::priority(choices)?;
    let append = spec::append_output(choices)?;
    let program = program(choices, around, operands, append == Some(true))?;
    let name = |key| Ok::<_, Failure>(choices.text(key)?.map(Name::from));
    let spec = JobSpec {
        owner: around.owner.clone(),
        name: name(Key::JobName)?.unwrap_or(default_name),
        account: name(Key::Account)?,
        qos: name(Key::Qos)?,
        nice: spec::nice(choices)?,
        priority: priority.and_then(NonZeroU32::new),
        part: None,
        begin: spec::time(choices, Key::Begin, around)?,
        timing: spec::timing(choices, promise::deadline(choices, around)?)?,
        requeue: spec::requeue(choices),
        warning: spec::warning(choices)?,
        is_interactive: false,
        program: Some(Box::new(program)),
        labels: spec::labels(choices, &request, overcommitted, around, line)?,
        treatment: None,
    };
    let array = |text: &str| match text {
        "" => Ok(None),
        _ => parse_array(text).map(Some).map_err(refused(RefusalKind::BadArray)),
    };
    let submission = Submission {
        held: choices.has(Key::Hold) || priority == Some(0),
        array: choices.read(Key::Array, array)?.flatten().map(Box::new),
        dependency: spec::dependency(choices)?.map(Box::new),
        promise: promise::ask(choices, around)?,
        ..Submission::new(spec, request)
    };
    let manner = Manner {
        parsable: choices.has(Key::Parsable),
        quiet: choices.has(Key::Quiet),
        wait: submitter == Submitter::Sbatch && choices.has(Key::Wait),
        is_trial: choices.has(Key::TestOnly),
        clusters: choices.text(Key::Clusters)?.map(String::from),
    };
    let environment = Environment::read(submitter, choices, around, append)?;
    for (long, shown) in [("core-spec", "-S"), ("thread-spec", "--thread-spec")] {
        if choices.named(long).is_some() {
            choices.warnings.push(format!(
                "sbatch: error: Ignoring {shown} since it's not allowed by configuration \
                 (AllowSpecResourcesUsage = No)"
            ));
        }
    }
    if choices.has(Key::Verbose) {
        let table = summary::defined_options(choices);
        choices.warnings.extend(table);
    }
    lint::options(choices, &submission).into_iter().for_each(|note| choices.note(note));
    Ok(Prepared {
        submission,
        script: Vec::new(),
        environment,
        manner,
        dir: choices.dir.take(),
        warnings: std::mem::take(&mut choices.warnings),
        notes: std::mem::take(&mut choices.notes),
    })
}

impl Surroundings<'_> {
    /// The id of the job that the submitter is in.
    pub(crate) fn present_job(&self) -> Option<OsString> {
        let id = self.variable("SLURM_JOB_ID").or_else(|| self.variable("SLURM_JOBID"));
        id.filter(|id| !id.is_empty())
    }

    pub(crate) fn variable(&self, name: &str) -> Option<OsString> {
        let find = |name: &str| self.environment.iter().find(|(it, _)| it == name);
        let general = || match name {
            "SBATCH_CLUSTERS" => find("SLURM_CLUSTERS"),
            "SBATCH_HINT" => find("SLURM_HINT"),
            _ => None,
        };
        find(name).or_else(general).map(|(_, value)| value.clone())
    }
}

fn program(
    choices: &Choices,
    around: &Surroundings,
    operands: &[OsString],
    append_output: bool,
) -> Result<Program, Failure> {
    let absolute =
        |path: &Path| around.work_dir.join(path).components().collect::<PathBuf>().into();
    Ok(Program {
        script: BlobId([0; 32]),
        environment: BlobId([0; 32]),
        source: operands.first().map(|file| absolute(file.as_ref())),
        arguments: operands.iter().skip(1).map(|argument| argument.as_os_str().into()).collect(),
        work_dir: absolute(spec::path(choices, Key::Chdir)?.as_deref().unwrap_or(around.work_dir)),
        stdin: spec::path(choices, Key::Input)?,
        stdout: spec::path(choices, Key::Output)?,
        stderr: spec::path(choices, Key::Error)?,
        append_output,
        umask: spec::umask(around)?,
    })
}

pub(crate) fn error(text: impl Display) -> Failure {
    Failure::error(1, "sbatch", text)
}

fn misuse(text: impl Display) -> Failure {
    Failure::error(255, "sbatch", text)
}

fn rejected(words: &str) -> Failure {
    Failure::new(1, format!("{}: {words}", Submitter::Sbatch.lead()))
}

/// For the faults that Slurm leaves to its controller, and so words as refusals.
fn refused<E: Display>(kind: RefusalKind) -> impl Fn(E) -> Failure {
    move |cause| Refusal::new(kind, cause.to_string()).into()
}
