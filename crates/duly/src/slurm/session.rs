//! What every Slurm command does alike: print, fail, and reach the controller.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use duly_core::{JobFilter, JobId, JobQuery, JobView, Name, Private, Submission, Time};
use duly_lab::cost::{Bill, CostQuery, JobCost};
use duly_lab::{Card, Inquiry};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::sbatch::job_notes;
use duly_slurm::syntax::with_zoned_times;
use duly_store::History;
use duly_wire::{Client, ClientError, Fault, Layout};
use jiff::tz::TimeZone;

/// Prints what a command stopped with, and gives its exit code.
pub fn finish(result: Result<ExitCode, Stop>) -> ExitCode {
    match result {
        Ok(code) => code,
        Err(Stop::Print(text)) => print(&text).map_or_else(fail, |()| ExitCode::SUCCESS),
        Err(Stop::Fail(failure)) => fail(failure),
    }
}

pub fn fail(failure: Failure) -> ExitCode {
    failure.lines.iter().for_each(say);
    say_notes(failure.causes.iter().flat_map(|cause| cause.lines()));
    ExitCode::from(failure.status)
}

/// Writes one line to standard error. Users' text in it cannot steer the terminal.
pub fn say(line: impl Display) {
    // There is nowhere left to report a failure to report.
    _ = io::stderr().write_all(printable(line).as_bytes());
}

/// Writes Duly's own lines, each with its name in front and its times in the user's zone.
pub fn say_notes(notes: impl IntoIterator<Item: Display>) {
    for note in notes {
        say(with_zoned_times(&format!("duly: {note}"), TimeZone::system));
    }
}

/// With its control characters escaped, and a line end.
pub fn printable(line: impl Display) -> String {
    let mut shown = String::new();
    for c in line.to_string().chars() {
        if c.is_control() && c != '\t' {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown + "\n"
}

/// Tools read both streams as Slurm's, so a command that succeeds adds its notes only for a person.
pub fn show_notes(notes: &[String]) {
    if !notes.is_empty() && has_person() {
        say_notes(notes);
    }
}

/// What a person should know of a job that has just been accepted.
pub fn show_job_notes(client: &mut Client, job: &JobView) {
    if has_person() {
        let has_names = job.spec.account.is_some() || job.spec.qos.is_some();
        let accounts = has_names.then(|| client.accounts().ok()).flatten();
        say_notes(job_notes(job, accounts.as_ref().map(|view| &*view.registry)));
        if let Some(card) = card(client, job.origin()) {
            say_notes(card.promise_receipt(&TimeZone::system()));
            say_notes(card.sooner);
            if let Some(cost) = card.cost {
                say_notes(whole_cost(client, job).unwrap_or(cost).receipt("it will"));
            }
        }
    }
}

/// Names the jobs that a submission depends on and that never were, since that is most likely a slip.
pub fn dependency_notes(client: &mut Client, submission: &Submission) -> Vec<String> {
    let terms = submission.dependency.iter().flat_map(|dependency| &dependency.terms);
    let mut unknown: BTreeSet<_> = terms.map(|term| term.target.id()).collect();
    if unknown.is_empty() {
        return Vec::new();
    }
    let jobs = unknown.iter().map(|id| (*id).into()).collect();
    let filter = JobFilter { jobs, ..JobFilter::default() };
    let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
    let Ok(found) = client.jobs(&query) else { return Vec::new() };
    for id in found.iter().flat_map(|job| [job.id, job.origin()]) {
        unknown.remove(&id);
    }
    // One that was not found may be somebody else's.
    if !unknown.is_empty() && client.cluster().is_ok_and(|it| it.concealed.contains(&Private::Jobs))
    {
        return Vec::new();
    }
    let note = |id| format!("there is no job {id}, so the dependency on it counts as met");
    unknown.iter().map(note).collect()
}

fn card(client: &mut Client, job: JobId) -> Option<Card> {
    let question = Inquiry::Card(job.to_string()).to_json().ok()?;
    serde_json::from_slice(&client.inquire(question).ok()?).ok()
}

/// For a job of several records, of which a card has only one.
fn whole_cost(client: &mut Client, job: &JobView) -> Option<JobCost> {
    (job.array.is_some() || job.spec.part.is_some()).then_some(())?;
    let question = Inquiry::Cost(CostQuery::Job(job.origin().to_string())).to_json().ok()?;
    serde_json::from_slice::<Bill>(&client.inquire(question).ok()?).ok()?.cost
}

pub fn has_person() -> bool {
    io::stdout().is_terminal() && io::stderr().is_terminal()
}

/// A job that waits or runs, or else the first record of the array with this id.
pub fn job_view(client: &mut Client, id: JobId) -> Option<JobView> {
    let query = JobQuery { filter: JobFilter::for_job(id), ..JobQuery::default() };
    client.jobs(&query).ok()?.into_iter().min_by_key(|job| job.id != id)
}

pub fn print(text: &str) -> Result<(), Failure> {
    with_stdout(|out| out.write_all(text.as_bytes()))
}

/// Lends a buffered standard output, and flushes it. A reader that has gone, as `head` does, is no
/// failure.
pub fn with_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let cause = format!("cannot write to standard output: {error}");
            Err(Failure { status: 1, lines: Vec::new(), causes: vec![cause] })
        }
        _ => Ok(()),
    }
}

/// `dir` is the value of `--dir`. See [`client_failure`] for `lead`.
pub fn connect(dir: Option<&Path>, lead: &str) -> Result<Client, Failure> {
    let layout = Layout::find(dir);
    Client::connect(&layout).map_err(|error| {
        let mut failure = client_failure(lead, error);
        let kind = History::open(&layout.store()).map(|history| history.kind());
        if let Some(kind) = kind.ok().filter(|kind| kind.is_saved()) {
            let dir = layout.dir().display();
            failure.causes = vec![format!("{dir} holds {kind}; `sacct` reads it")];
        }
        failure
    })
}

pub fn is_saved_run(layout: &Layout) -> bool {
    History::open(&layout.store()).is_ok_and(|history| history.kind().is_saved())
}

/// `lead` is the start of the command's line in Slurm, such as `slurm_load_jobs error`. Tools match
/// the rest of it to tell a controller that is away from a job that is gone.
pub fn client_failure(lead: &str, error: ClientError) -> Failure {
    let (words, hint) = match &error {
        _ if error.was_never_sent() => {
            ("Unable to contact slurm controller (connect failure)", None)
        }
        // The controller is there, and has given its cause.
        ClientError::Fault(Fault::Unavailable(_)) => {
            ("Unable to contact slurm controller (connect failure)", None)
        }
        ClientError::Unreachable { .. } => (
            "Unable to contact slurm controller (connect failure)",
            crate::standby::hint(&error).or(Some(
                "start a cluster with `duly up`, or name a running one with --dir or DULY_DIR",
            )),
        ),
        ClientError::TimedOut => ("Socket timed out on send/recv operation", None),
        ClientError::Fault(Fault::Denied(_)) => ("Access/permission denied", None),
        ClientError::Fault(Fault::NotFound(_)) => ("Invalid job id specified", None),
        ClientError::Fault(Fault::Invalid(_)) => ("Invalid argument", None),
        ClientError::Fault(Fault::Storage(_)) => (
            "I/O error writing script/environment to file",
            Some("nothing was recorded; try again once the controller's disk has room"),
        ),
        ClientError::Fault(Fault::DatabaseAway(_)) => (
            "Unable to connect to database",
            Some(
                "nothing was recorded, and running jobs go on; try again once the database is back",
            ),
        ),
        ClientError::Protocol(_) => (
            "Incompatible versions of client and server code",
            Some("use the same release of Duly for the commands and the controller"),
        ),
    };
    let mut failure = Failure::new(1, format!("{lead}: {words}")).because(error);
    failure.causes.extend(hint.map(String::from));
    failure
}

/// The cluster's name, if `names`, the value of `--clusters`, stands for it and for no other.
pub fn check_cluster(
    client: &mut Client,
    command: &str,
    lead: &str,
    names: &str,
) -> Result<Name, Failure> {
    let own = client.cluster().map_err(|error| client_failure(lead, error))?.cluster.name.clone();
    let is_own = |name: &str| ["all", &own].iter().any(|it| it.eq_ignore_ascii_case(name));
    let Some(other) = names.split(',').find(|name| !is_own(name)) else { return Ok(own) };
    Err(Failure::unknown_cluster(command, other, names, &own))
}

/// By the controller's clock, on a host that has measured its own against it.
pub fn now() -> Time {
    static SKEW: std::sync::OnceLock<duly_core::Span> = std::sync::OnceLock::new();
    let skew = *SKEW.get_or_init(|| duly_wire::host::clock_offset(&Layout::find(None)));
    duly_wire::now() - skew
}
