//! Submitting, through the option engine of `sbatch`. All that the job gets comes from the
//! request: no variable, file or time zone of this process has a part in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use duly_core::{State, SubmissionKey, User};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::sbatch::{CommandLine, Manner, Prepared, Source, Surroundings};
use duly_wire::{Fault, MAX_ENVIRONMENT_BYTES, MAX_SCRIPT_BYTES, Peer, SubmitRequest, fresh_key};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answer::{Created, Json};
use super::params::{Kind, Param};
use super::{Call, read_body};
use crate::Pace;
use crate::problem::{Code, Problem};

const UMASK: u32 = 0o022;
const MAX_COMPONENTS: usize = 16;
/// Each for the options, and for the directives.
const MAX_OPTION_BYTES: usize = 128 << 10;
const MAX_ARGUMENT_BYTES: usize = 1 << 20;
/// What a word or a variable counts for beside its text, so that empty ones are not free.
const BYTES_A_WORD: usize = 16;

pub(super) const KEY: Param = Param::header(
    "Idempotency-Key",
    Kind::Word,
    "A later submission of this user's with the same key gives the first one's job, and makes none.",
);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({
    "script": "#!/bin/sh\n#SBATCH --time=10\nhostname\n",
    "options": ["--job-name", "hello"],
    "directory": "/tmp",
}))]
pub(super) struct Submit {
    /// With its `#SBATCH` and `#DULY` lines. Leave it out for `--wrap`.
    script: Option<String>,
    /// The options of `sbatch`, as a shell would split them. They beat the script's.
    #[serde(default)]
    options: Vec<String>,
    /// For the script.
    #[serde(default)]
    arguments: Vec<String>,
    /// The submitter's variables, which `--export` chooses from.
    #[serde(default)]
    environment: BTreeMap<String, String>,
    /// Where `sbatch` would have been run, as an absolute path.
    #[schemars(regex(pattern = "^/"))]
    directory: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Submitted {
    /// As paths take it.
    job: String,
    id: u64,
    /// What `sbatch` would have told a person.
    notes: Vec<String>,
}

pub(super) async fn submit(mut call: Call) -> Result<Created<Submitted>, Problem> {
    let (body, peer, host) = (std::mem::take(&mut call.body), call.peer(), call.from.to_string());
    let key = call.values.text(&KEY).map_or_else(fresh_key, |text| key_of(&text));
    let commands_dir = call.backend.commands_dir();
    let work = call.read(Pace::Quick, move |chronicle, _| {
        let mut prepared = read_body::<Submit>(&body)?.prepare(chronicle.state(), &peer, &host)?;
        if let Some(dir) = commands_dir {
            prepared.environment.ensure_path(&dir);
        }
        let Prepared { mut submission, script, environment, warnings, notes, .. } = prepared;
        submission.key = Some(key);
        let request = SubmitRequest { submission, script, environment: environment.to_blob() };
        Ok((request.as_sent_by(&peer).map_err(Fault::from)?, [warnings, notes].concat()))
    });
    let (request, notes) = work.await?;
    let job = call.backend.submit(call.peer(), request).await??;
    Ok(Created(Json::of(&Submitted { job: job.to_string(), id: job.0, notes })))
}

fn key_of(text: &str) -> SubmissionKey {
    let hash = blake3::derive_key("duly idempotency key 1", text.as_bytes());
    SubmissionKey(std::array::from_fn(|at| hash[at]))
}

fn no_file(_: &Path) -> io::Result<Vec<u8>> {
    Err(io::Error::other("no file is read for a job that comes over HTTP"))
}

fn refused(stop: Stop) -> Problem {
    Code::Refused.because(match stop {
        Stop::Fail(Failure { lines, causes, .. }) => [lines, causes].concat().join("\n"),
        Stop::Print(_) => "an option that only prints something submits no job".into(),
    })
}

impl Submit {
    fn prepare(&self, state: &State, peer: &Peer, host: &str) -> Result<Prepared, Problem> {
        if !self.directory.starts_with('/') {
            return Err(Code::Malformed.because("directory must be an absolute path"));
        }
        self.check_size()?;
        let mut words: Vec<OsString> = self.options.iter().map(Into::into).collect();
        self.check(CommandLine::parse(&words).map_err(refused)?.source())?;
        if !self.arguments.is_empty() {
            words.extend(["--", "/dev/stdin"].map(OsString::from));
            words.extend(self.arguments.iter().map(Into::into));
        }
        let variables = self.environment.iter().map(|(name, value)| (name.into(), value.into()));
        let variables: Vec<(OsString, OsString)> = variables.collect();
        let around = Surroundings {
            owner: User { uid: peer.uid, gid: peer.gid, name: "".into() },
            environment: &variables,
            work_dir: Path::new(&self.directory),
            host,
            umask: UMASK,
            now: state.now(),
            zone: || TimeZone::UTC,
        };
        let line = CommandLine::parse(&words).map_err(refused)?.with_files(no_file);
        let line = line.with_most_components(MAX_COMPONENTS);
        let prepared = line.prepare(self.script.as_deref().map(str::as_bytes), &around);
        let prepared = prepared.map_err(refused)?;
        check_manner(&prepared, &state.cluster().name).map(|()| prepared)
    }

    /// What `sbatch` would read at its user's cost is read at the controller's, so this comes first.
    fn check_size(&self) -> Result<(), Problem> {
        let script = self.script.as_deref().unwrap_or_default();
        let is_directive = |line: &&str| matches!(line.as_bytes(), [b'#', b'A'..=b'Z', ..]);
        let directives = script.lines().filter(is_directive).map(str::len).sum();
        let size = |words: &[String]| words.iter().map(|it| it.len() + BYTES_A_WORD).sum();
        let variables = self.environment.iter().map(|it| it.0.len() + it.1.len() + BYTES_A_WORD);
        let sizes = [
            ("the script", script.len(), MAX_SCRIPT_BYTES),
            ("the script's directives", directives, MAX_OPTION_BYTES),
            ("the options", size(&self.options), MAX_OPTION_BYTES),
            ("the arguments", size(&self.arguments), MAX_ARGUMENT_BYTES),
            ("the environment", variables.sum(), MAX_ENVIRONMENT_BYTES),
            ("the directory", self.directory.len(), MAX_OPTION_BYTES),
        ];
        match sizes.into_iter().find(|(_, size, most)| size > most) {
            Some((what, _, most)) => {
                Err(Code::TooLarge.because(format!("{what} may take at most {most} bytes")))
            }
            None => Ok(()),
        }
    }

    /// What a command line could not hold, or would take another way.
    fn check(&self, source: Source) -> Result<(), Problem> {
        let variables = self.environment.iter().flat_map(|(name, value)| [name, value]);
        let mut texts = self.options.iter().chain(&self.arguments).chain(variables);
        let flaw = match (source, &self.script) {
            (Source::File(word), _) => {
                &format!("{word:?} is no option; it may belong in arguments")
            }
            (Source::Wrap(_), Some(_)) => "give a script or --wrap, and not both",
            (Source::StandardInput, None) => "give a script, or --wrap among the options",
            _ if texts.any(|text| text.contains('\0')) => {
                "no option, argument or variable may have a zero byte"
            }
            _ if self.environment.keys().any(|name| name.is_empty() || name.contains('=')) => {
                "a variable's name is not empty, and has no ="
            }
            _ => return Ok(()),
        };
        Err(Code::Refused.because(flaw))
    }
}

/// Options that ask something of the command, and not of the job.
fn check_manner(prepared: &Prepared, cluster: &str) -> Result<(), Problem> {
    let Manner { wait, is_trial, clusters, .. } = &prepared.manner;
    let is_other = |name: &str| !["all", cluster].iter().any(|it| it.eq_ignore_ascii_case(name));
    let flaw = if *wait {
        "--wait is for the command line; the stream of events tells of a job's end".into()
    } else if *is_trial {
        "--test-only is for the command line".into()
    } else if prepared.dir.is_some() || clusters.iter().flat_map(|it| it.split(',')).any(is_other) {
        format!("--dir and --clusters cannot name another cluster; the only one here is {cluster}")
    } else {
        return Ok(());
    };
    Err(Code::Refused.because(flaw))
}
