//! Runs a report, such as `squeue`, against the controller, the clock and this machine.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use duly_core::{
    AccountsView, Change, ClusterView, Control, JobFilter, JobId, JobQuery, JobView, Name,
    PrioritiesView, Problem, Receipt, Refusal, Uid,
};
use duly_lab::{Inquiry, failure};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::report::{
    Backend, Context, Entered, GpuFootprint, Invocation, Names, Report, Sample, Statistics,
    TrailQuery, TrailRow, Trouble, UsageQuery, UsageReport,
};
use duly_wire::{Client, ClientError, Layout};
use jiff::tz::TimeZone;
use nix::unistd::{Gid, Group, User};
use serde::de::DeserializeOwned;

use super::session;

const MAX_ANSWER_BYTES: u64 = 1024;
const MAX_LINE_BYTES: u64 = 64 << 10;
const PAUSE: Duration = Duration::from_millis(500);

pub fn run<R: Report>(arguments: Vec<OsString>) -> ExitCode {
    session::finish(read::<R>(&arguments).and_then(|(asked, context)| show(asked, context, None)))
}

pub fn read<R: Report>(arguments: &[OsString]) -> Result<(Invocation<R>, Context), Stop> {
    let caller = Uid(rustix::process::geteuid().as_raw());
    let names = Box::new(MachineNames::default());
    let mut context = Context::new(session::now(), TimeZone::system(), caller, names);
    let asked = R::parse(arguments, &|name| std::env::var_os(name), &mut context)?;
    asked.complaints.iter().for_each(session::say);
    Ok((asked, context))
}

/// Without a client, it connects when the report first needs the controller, if it ever does.
pub fn show<R: Report>(
    asked: Invocation<R>,
    mut context: Context,
    client: Option<Client>,
) -> Result<ExitCode, Stop> {
    let Invocation { mut report, dir, interval, notes, .. } = asked;
    let mut backend = Controller { dir: dir.as_deref(), lead: report.trouble_prefix(), client };
    let code = print(&notes, |out| {
        loop {
            let outcome = report.print(&mut backend, &mut context, out);
            session::say_notes(context.warnings.drain(..));
            outcome?;
            let Some(interval) = interval else { return Ok(()) };
            writeln!(out)?;
            out.flush()?;
            std::thread::sleep(interval);
            // The controller may have been restarted in the meantime.
            backend.client = None;
            context.now = session::now();
        }
    })?;
    session::show_notes(&context.notes);
    Ok(code)
}

/// What was written before a failure is still shown.
pub fn print(
    notes: &[String],
    write: impl FnOnce(&mut dyn Write) -> Result<(), Trouble>,
) -> Result<ExitCode, Stop> {
    let mut outcome = Ok(());
    session::with_stdout(|out| {
        match write(out) {
            Err(Trouble::Output(error)) => return Err(error),
            Err(Trouble::Failed(failure)) => outcome = Err(failure),
            Ok(()) => {}
        }
        Ok(())
    })?;
    outcome?;
    session::show_notes(notes);
    Ok(ExitCode::SUCCESS)
}

struct Controller<'a> {
    dir: Option<&'a Path>,
    lead: &'static str,
    client: Option<Client>,
}

impl Controller<'_> {
    fn decode<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Failure> {
        serde_json::from_slice(json).map_err(|cause| {
            session::client_failure(self.lead, ClientError::Protocol(cause.to_string()))
        })
    }

    /// The store is looked at only when no controller answers.
    fn inquire<T: DeserializeOwned>(&mut self, inquiry: &Inquiry) -> Result<T, Failure> {
        let (question, layout) = (inquiry.to_json().map_err(failure)?, Layout::find(self.dir));
        let json = match self.ask(|client| client.inquire(question)) {
            Err(_) if session::is_saved_run(&layout) => super::sacct::inquire(&layout, inquiry)?,
            json => json?,
        };
        self.decode(&json)
    }

    fn ask<T>(
        &mut self,
        call: impl FnOnce(&mut Client) -> Result<T, ClientError>,
    ) -> Result<T, Failure> {
        let client =
            self.client.take().map_or_else(|| session::connect(self.dir, self.lead), Ok)?;
        call(self.client.insert(client)).map_err(|error| session::client_failure(self.lead, error))
    }
}

impl Backend for Controller<'_> {
    fn jobs(&mut self, query: &JobQuery) -> Result<Vec<JobView>, Failure> {
        self.ask(|client| client.jobs(query))
    }

    fn each_job(
        &mut self,
        query: &JobQuery,
        take: &mut dyn FnMut(Vec<JobView>) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        self.ask(|client| client.each_job(query, take))
    }

    fn cluster(&mut self) -> Result<ClusterView, Failure> {
        self.ask(Client::cluster)
    }

    fn outline(&mut self) -> Result<ClusterView, Failure> {
        self.ask(Client::outline)
    }

    fn control(&mut self, control: &Control) -> Result<Vec<Problem>, Failure> {
        self.ask(|client| client.control(control))
    }

    fn script(&mut self, job: JobId) -> Result<Vec<u8>, Failure> {
        self.ask(|client| client.script(job))
    }

    fn change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure> {
        self.ask(|client| client.change(change))
    }

    fn accounts(&mut self) -> Result<AccountsView, Failure> {
        self.ask(Client::accounts)
    }

    fn priorities(&mut self, filter: &JobFilter) -> Result<PrioritiesView, Failure> {
        self.ask(|client| client.priorities(filter))
    }

    /// The answer may come from a pipe, as in `echo y | sacctmgr ...`. No answer is no.
    fn confirm(&mut self, question: &str) -> bool {
        let mut answer = String::new();
        session::print(question).is_ok()
            && io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer).is_ok()
            && ["y", "yes"].iter().any(|yes| yes.eq_ignore_ascii_case(answer.trim()))
    }

    fn reconfigure(&mut self, is_forced: bool) -> Result<Receipt, Failure> {
        // A controller that is away is reported in Slurm's words.
        self.cluster()?;
        let failure = Failure::new(1, format!("{}: Invalid argument", self.lead));
        crate::up::reconfigure(self.dir, is_forced).map_err(|error| {
            error.hint.into_iter().fold(failure.because(error.cause), Failure::because)
        })
    }

    fn read_file(&mut self, path: &Path, most_bytes: u64) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        File::open(path)?.take(most_bytes).read_to_end(&mut content)?;
        Ok(content)
    }

    fn write_file(&mut self, path: &Path, content: &[u8]) -> io::Result<()> {
        fs::write(path, content)
    }

    /// No part of a line that is too long is obeyed, and nor is what follows it.
    fn read_line(&mut self) -> Option<Entered> {
        let mut line = Vec::new();
        let length = io::stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()?;
        if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            session::say_notes([format!("a command has at most {MAX_LINE_BYTES} bytes")]);
            return None;
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
        let is_echoed = io::stdin().is_terminal();
        (length > 0).then(|| Entered { text, is_echoed, at: session::now() })
    }

    fn complain(&mut self, failure: &Failure) {
        session::fail(failure.clone());
    }

    fn pause(&mut self) {
        std::thread::sleep(PAUSE);
    }

    fn is_here(&self, node: &str) -> bool {
        !Layout::find(self.dir).is_elsewhere(node)
    }

    fn samples(&mut self, job: &JobView, node: &str) -> Result<Vec<Sample>, Failure> {
        super::samples::take(&Layout::find(self.dir), job, node, self.lead)
    }

    fn gpu_footprint(&mut self, job: JobId, attempt: u32) -> Result<GpuFootprint, Failure> {
        self.inquire(&Inquiry::GpuFootprint { job: job.0, attempt })
    }

    fn notify(&mut self, job: &JobView, node: &str, text: &str) -> Result<bool, Failure> {
        super::samples::notify(&Layout::find(self.dir), job, node, text)
    }

    fn environment(&mut self, job: JobId) -> Result<Vec<u8>, Failure> {
        self.ask(|client| client.environment(job))
    }

    fn statistics(&mut self, resets: bool) -> Result<Statistics, Failure> {
        let json = self.ask(|client| client.statistics(resets))?;
        self.decode(&json)
    }

    fn usage(&mut self, query: &UsageQuery) -> Result<UsageReport, Failure> {
        self.inquire(&Inquiry::Usage(query.clone()))
    }

    fn trail(&mut self, query: &TrailQuery) -> Result<Vec<TrailRow>, Failure> {
        self.inquire(&Inquiry::Trail(query.clone()))
    }

    fn full_name(&mut self, user: &str) -> Option<String> {
        let entry = User::from_name(user).ok()??.gecos;
        entry.to_string_lossy().split(',').next().map(str::to_owned)
    }
}

/// Each name is looked up once, since each lookup may go over the network.
#[derive(Default)]
struct MachineNames {
    users: RefCell<HashMap<Uid, Option<Name>>>,
    groups: RefCell<HashMap<u32, Option<Name>>>,
}

impl Names for MachineNames {
    fn host(&self) -> String {
        nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn uid(&self, user: &str) -> Option<Uid> {
        Some(Uid(User::from_name(user).ok()??.uid.as_raw()))
    }

    fn user(&self, uid: Uid) -> Option<Name> {
        let look_up = || Some(User::from_uid(uid.0.into()).ok()??.name.into());
        self.users.borrow_mut().entry(uid).or_insert_with(look_up).clone()
    }

    fn gid(&self, group: &str) -> Option<u32> {
        Some(Group::from_name(group).ok()??.gid.as_raw())
    }

    fn is_in_group(&self, gid: u32) -> bool {
        let own = rustix::process::getgroups().unwrap_or_default();
        own.into_iter().chain([rustix::process::getegid()]).any(|it| it.as_raw() == gid)
    }

    fn group(&self, gid: u32) -> Option<Name> {
        let look_up = || Some(Group::from_gid(Gid::from_raw(gid)).ok()??.name.into());
        self.groups.borrow_mut().entry(gid).or_insert_with(look_up).clone()
    }
}
