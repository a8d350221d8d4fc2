//! `sbatch`: queues a script.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use duly_core::{JobId, JobView, Phase, Submission, Trial, Uid, User, forecast};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::sbatch::{
    CommandLine, LIMIT_PREFIX, LIMITS, Prepared, Source, Submitter, Surroundings, forecast_note,
    resource_help, trial_failure, trial_line, wait_status,
};
use duly_wire::{Client, Layout, MAX_SCRIPT_BYTES, SubmitRequest, Until, fresh_key};
use jiff::tz::TimeZone;
use rustix::fs::Mode;
use rustix::process::{Resource, getegid, geteuid, getpriority_process, getrlimit, umask};

use super::session::{self, client_failure};

/// How long a person is kept waiting for a forecast, and how often it is asked for.
const FORECAST_PATIENCE: Duration = Duration::from_secs(1);
const FORECAST_ASKS: Duration = Duration::from_millis(25);

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let chosen = std::env::var("SLURM_EXIT_ERROR").ok().and_then(|text| text.parse().ok());
    session::finish(queue(&arguments).map_err(|stop| match (stop, chosen) {
        (Stop::Fail(failure), Some(status @ 1..)) if failure.status == 1 => {
            Failure { status, ..failure }.into()
        }
        (stop, _) => stop,
    }))
}

/// Submits a script as `sbatch SCRIPT` would, and prints only errors. `extra_environment` is set in
/// the job whatever the script exports.
pub fn submit_script(
    client: &mut Client,
    script: &Path,
    extra_environment: &[(OsString, OsString)],
) -> Result<JobId, ExitCode> {
    let mut prepared = prepare_file(script)?;
    extra_environment.iter().for_each(|(name, value)| prepared.environment.set(name, value));
    submit(client, Submitter::Sbatch, prepared).map_err(session::fail)
}

/// Reads a script as `sbatch SCRIPT` would, with no cluster, and prints only errors.
pub fn check_script(script: &Path) -> Result<(), ExitCode> {
    prepare_file(script).map(drop)
}

fn prepare_file(script: &Path) -> Result<Prepared, ExitCode> {
    let arguments = ["--".into(), script.into()];
    CommandLine::parse(&arguments).and_then(prepare).map_err(|stop| session::finish(Err(stop)))
}

fn queue(arguments: &[OsString]) -> Result<ExitCode, Stop> {
    let line = CommandLine::parse(arguments)?;
    if let Some(dir) = line.asks_for_resources() {
        return Err(Stop::Print(resources(dir)?));
    }
    let mut prepared = prepare(line)?;
    let (manner, mut notes) = (prepared.manner.clone(), std::mem::take(&mut prepared.notes));
    prepared.warnings.iter().for_each(session::say);
    let layout = Layout::find(prepared.dir.as_deref());
    prepared.environment.ensure_path(&layout.bin());
    let lead = Submitter::Sbatch.lead();
    let mut client = Client::connect(&layout).map_err(|it| client_failure(lead, it))?;
    let check = |names| session::check_cluster(&mut client, "sbatch", lead, names);
    let cluster = manner.clusters.as_deref().map(check).transpose()?;
    let has_reader = !manner.parsable && !manner.quiet && session::has_person();
    if manner.is_trial {
        let Trial { job, cost, .. } =
            try_out(&mut client, &prepared.submission).map_err(trial_failure)?;
        if has_reader {
            session::show_notes(&notes);
            session::show_notes(forecast_note(&job, &TimeZone::system()).as_slice());
            session::show_notes(&duly_lab::cost::outlook_lines(cost.as_ref()));
        }
        return Ok(ExitCode::SUCCESS);
    }
    if has_reader {
        notes.extend(session::dependency_notes(&mut client, &prepared.submission));
    }
    let job = submit(&mut client, Submitter::Sbatch, prepared)?;
    session::print(&manner.receipt(job, cluster.as_deref()))
        .map_err(|failure| failure.because(format!("job {job} was submitted all the same")))?;
    if has_reader {
        session::show_notes(&notes);
        if let Some(job) = view_with_forecast(&mut client, job) {
            session::show_job_notes(&mut client, &job);
            session::show_notes(forecast_note(&job, &TimeZone::system()).as_slice());
        }
    }
    if manner.wait { wait(&mut client, job) } else { Ok(ExitCode::SUCCESS) }
}

fn resources(dir: Option<&Path>) -> Result<String, Failure> {
    let lead = "sbatch: error";
    let view = session::connect(dir, lead)?.cluster().map_err(|it| client_failure(lead, it))?;
    let pools = view.cluster.nodes.iter().flat_map(|node| &node.pools);
    Ok(resource_help(pools.map(|pool| &*pool.name)))
}

fn try_out(client: &mut Client, submission: &Submission) -> Result<Trial, Failure> {
    let trial =
        client.trial(submission).map_err(|it| client_failure(Submitter::Sbatch.lead(), it))??;
    session::say(trial_line(&trial, &TimeZone::system()));
    Ok(trial)
}

/// Waits a moment for a forecast, if one is to come.
fn view_with_forecast(client: &mut Client, id: JobId) -> Option<JobView> {
    let (began, mut are_made) = (Instant::now(), None);
    loop {
        let job = session::job_view(client, id)?;
        let is_awaited = matches!(&job.phase, Phase::Waiting { forecast: None, reason, detail, .. }
            if !forecast::is_unbounded(*reason, detail.as_deref()));
        let ask = || client.cluster().is_ok_and(|view| view.cluster.settings.forecasts);
        if !is_awaited || began.elapsed() > FORECAST_PATIENCE || !*are_made.get_or_insert_with(ask)
        {
            return Some(job);
        }
        thread::sleep(FORECAST_ASKS);
    }
}

fn wait(client: &mut Client, job: JobId) -> Result<ExitCode, Stop> {
    let lead = format!("sbatch: error: Currently unable to load job {job} state information");
    let records = client.wait(job, Until::Ended).map_err(|error| client_failure(&lead, error))?;
    // A job that could not be launched has no output file in which to say why.
    if let Some(note) = records.iter().find_map(|record| record.ending()?.note.as_ref()) {
        session::say(format!("duly: job {job}: {note}"));
    }
    Ok(ExitCode::from(wait_status(&records)))
}

pub(super) fn submit(
    client: &mut Client,
    submitter: Submitter,
    prepared: Prepared,
) -> Result<JobId, Failure> {
    let Prepared { mut submission, script, environment, .. } = prepared;
    submission.key = Some(fresh_key());
    let request = SubmitRequest { submission, script, environment: environment.to_blob() };
    let verdict = client.submit(&request).map_err(|it| client_failure(submitter.lead(), it))?;
    verdict.map_err(|refusal| submitter.reword(refusal.into()))
}

fn prepare(mut line: CommandLine) -> Result<Prepared, Stop> {
    let content = read(&mut line)?;
    with_surroundings(Submitter::Sbatch, |around| line.prepare(content.as_deref(), around))
}

/// The options beat the script's directives.
pub fn prepare_script(script: &Path, options: &[OsString]) -> Result<Prepared, Stop> {
    prepare(CommandLine::parse(options)?.with_script(script))
}

/// As for `sbatch`, but with no script named it reads none.
pub fn prepare_trial(arguments: &[OsString]) -> Result<Prepared, Stop> {
    let mut line = CommandLine::parse(arguments)?;
    let content = if line.source() == Source::StandardInput { None } else { read(&mut line)? };
    with_surroundings(Submitter::Sbatch, |around| line.prepare(content.as_deref(), around))
}

pub(super) fn with_surroundings<T>(
    submitter: Submitter,
    read: impl FnOnce(&Surroundings) -> Result<T, Stop>,
) -> Result<T, Stop> {
    let work_dir = std::env::current_dir().map_err(|error| {
        Failure::error(1, submitter.name(), "getcwd failed")
            .because(format!("cannot find the present directory: {error}"))
    })?;
    let host = nix::unistd::gethostname().unwrap_or_default();
    let around = Surroundings {
        owner: own_user(),
        environment: &environment(),
        work_dir: &work_dir,
        host: &host.to_string_lossy(),
        umask: present_umask(),
        now: session::now(),
        zone: TimeZone::system,
    };
    read(&around)
}

/// The controller puts in whoever is at this end of its socket.
pub fn own_user() -> User {
    User { uid: Uid(geteuid().as_raw()), gid: getegid().as_raw(), name: "".into() }
}

/// With this process's resource limits and nice value, which travel as variables.
fn environment() -> Vec<(OsString, OsString)> {
    use Resource::{As, Core, Cpu, Data, Fsize, Memlock, Nofile, Nproc, Rss, Stack};
    let resources: [_; LIMITS.len()] =
        [As, Core, Cpu, Data, Fsize, Memlock, Nofile, Nproc, Rss, Stack];
    let limits = LIMITS.into_iter().zip(resources).map(|(name, resource)| {
        let soft = getrlimit(resource).current.map_or("unlimited".into(), |it| it.to_string());
        (format!("{LIMIT_PREFIX}{name}"), soft)
    });
    let nice = getpriority_process(None).unwrap_or(0);
    let own = limits.chain([("SLURM_PRIO_PROCESS".to_owned(), nice.to_string())]);
    let own = own.map(|(name, value)| (name.into(), value.into()));
    std::env::vars_os().chain(own).collect::<BTreeMap<_, _>>().into_iter().collect()
}

/// A bare name that is not in the present directory may be on the `PATH`.
fn on_path(name: &Path) -> Option<PathBuf> {
    if name.as_os_str().as_encoded_bytes().contains(&b'/') || name.exists() {
        return None;
    }
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|it| it.join(name))
        .find(|it| it.is_file())
}

pub(super) fn read(line: &mut CommandLine) -> Result<Option<Vec<u8>>, Failure> {
    if let Source::File(name) = line.source()
        && let Some(path) = on_path(name)
    {
        line.found_at(&path);
    }
    // Standard input may be a socket, or another user's pipe, which /dev/stdin cannot open again.
    let (name, content) = match line.source() {
        Source::Wrap(_) => return Ok(None),
        Source::File(path) if path != Path::new("/dev/stdin") => {
            (path, File::open(path).and_then(read_bounded))
        }
        _ => (Path::new("/dev/stdin"), read_bounded(io::stdin())),
    };
    let content = content.map_err(|error| {
        Failure::error(1, "sbatch", format!("Unable to open file {}", name.display()))
            .because(error)
    })?;
    if content.len() > MAX_SCRIPT_BYTES {
        let cause = format!("a script may have at most {MAX_SCRIPT_BYTES} bytes");
        return Err(Failure::error(1, "sbatch", "Batch script is too large").because(cause));
    }
    Ok(Some(content))
}

/// Stops one byte past the bound.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    reader.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut content)?;
    Ok(content)
}

/// The mask can be read only by setting it.
fn present_umask() -> u32 {
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    mask.bits()
}
