//! Runs one line of a scenario, through the parser that a live cluster's command uses.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use duly_core::{Caller, Change, JobId, Receipt, Refusal, Submission, Time, Trial};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::report::{
    Backend, Context, Names, Report, Sacct, Sacctmgr, Scontrol, Sinfo, Sprio, Squeue, Sreport,
    Sshare, Trouble, harmless,
};
use duly_slurm::sbatch::{CommandLine, Prepared, Surroundings, trial_failure, trial_line};
use duly_slurm::scancel::Order;
use jiff::tz::TimeZone;

use super::controller::Controller;
use super::read::{Line, quoted};
use super::users::{HOST, OPERATOR, Users};
use crate::trial::make_checkpointable;
use crate::world::Setting;
use crate::{Desk, Inquiry, failure};

pub(super) const KNOWN: &str =
    "sbatch, scancel, scontrol, sacctmgr, squeue, sinfo, sacct, sshare, sprio, sreport";

/// Reads a file's text, or says why it cannot.
pub type Files<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

pub struct Command<'a, 'c> {
    pub line: &'a Line,
    pub users: &'a Users,
    pub files: Files<'a>,
    pub controller: &'a mut Controller<'c>,
    pub out: &'a mut Vec<u8>,
}

impl Command<'_, '_> {
    pub fn run(mut self) -> Result<(), Failure> {
        let uid = self.users.named(&self.line.user).uid;
        let registry = self.controller.simulation.state().registry();
        self.controller.caller = match *self.line.user == *OPERATOR {
            true => Caller::owner(uid),
            false => Caller::named(uid, self.line.user.clone(), registry),
        };
        let outcome = match (self.line.command.as_str(), &self.line.arguments[..]) {
            ("sbatch", _) => self.sbatch(),
            ("scancel", _) => self.scancel(),
            ("scontrol", _) => self.report::<Scontrol>(),
            ("sacctmgr", _) => self.report::<Sacctmgr>(),
            ("squeue", _) => self.report::<Squeue>(),
            ("sinfo", _) => self.report::<Sinfo>(),
            ("sacct", _) => self.report::<Sacct>(),
            ("sshare", _) => self.report::<Sshare>(),
            ("sreport", _) => self.report::<Sreport>(),
            ("sprio", _) => self.report::<Sprio>(),
            ("world", _) => self.world(),
            ("duly", [verb, ..]) if crate::Command::names().iter().any(|it| verb == &**it) => {
                self.duly()
            }
            (command, arguments) => {
                let verb =
                    arguments.first().filter(|_| command == "duly").and_then(|it| it.to_str());
                let name = quoted(&verb.map_or(command.to_owned(), |verb| format!("duly {verb}")));
                let own = crate::Command::names().join("|");
                Err(failure(format!(
                    "a scenario has no command {name}; it has world, {KNOWN} and duly {own}"
                ))
                .into())
            }
        };
        match outcome {
            Ok(()) => {}
            Err(Stop::Print(text)) => self.out.extend(text.as_bytes()),
            Err(Stop::Fail(failure)) => return Err(failure),
        }
        Ok(())
    }

    fn sbatch(&mut self) -> Result<(), Stop> {
        let Prepared { submission, manner, .. } = self.prepare(&self.line.arguments)?;
        if manner.is_trial {
            let trial = self.controller.trial(submission).map_err(|it| trial_failure(it.into()))?;
            self.out.extend((trial_line(&trial, &TimeZone::UTC) + "\n").as_bytes());
            let notes = crate::cost::outlook_lines(trial.cost.as_ref()).into_iter();
            self.out.extend(notes.flat_map(|it| format!("duly: {}\n", harmless(&it)).into_bytes()));
            return Ok(());
        }
        Ok(self.enqueue(submission)?.map(drop).map_err(Failure::from)?)
    }

    /// The line says how the job runs.
    pub(super) fn enqueue(
        &mut self,
        submission: Submission,
    ) -> Result<Result<JobId, Refusal>, Failure> {
        if let Some(speeds) = &self.line.nature.speeds {
            speeds.check(self.controller.simulation.state().cluster()).map_err(failure)?;
        }
        let job = match self.controller.submit(submission, self.line.runs)? {
            Ok(job) => job,
            Err(refusal) => return Ok(Err(refusal)),
        };
        if let Some(course) = self.line.course().filter(|it| !it.saves) {
            self.controller.simulation.set_course((job, None), course);
        }
        let Controller { simulation, world, .. } = &mut *self.controller;
        world.admit(simulation, job, &self.line.nature, self.line.runs);
        Ok(Ok(job))
    }

    fn world(&mut self) -> Result<(), Stop> {
        let setting = Setting::parse(&self.line.arguments).map_err(failure)?;
        let Controller { simulation, world, .. } = &mut *self.controller;
        let chronicle = simulation.recorder().memory.chronicle(simulation.state().clone());
        Ok(world.set(setting, simulation.state(), Some(&chronicle)).map_err(failure)?)
    }

    fn prepare(&self, arguments: &[OsString]) -> Result<Prepared, Stop> {
        self.prepare_line(CommandLine::parse(arguments)?, None)
    }

    fn prepare_line(&self, line: CommandLine, script: Option<&[u8]>) -> Result<Prepared, Stop> {
        let around = Surroundings {
            owner: self.users.named(&self.line.user),
            environment: &[],
            work_dir: Path::new("/"),
            host: HOST,
            umask: 0o022,
            now: self.line.at,
            zone: || TimeZone::UTC,
        };
        let mut prepared = line.prepare(script, &around)?;
        Arc::make_mut(&mut prepared.submission.spec).program = None;
        prepared.submission.groups = vec![self.line.user.clone()];
        if let Some(over) = self.line.checkpointable_over {
            make_checkpointable(&mut prepared.submission, over);
        }
        Ok(prepared)
    }

    /// Unlike its exit status, this counts a job that is unknown or over as a refusal.
    fn scancel(&mut self) -> Result<(), Stop> {
        let caller = self.controller.caller.uid;
        let order = Order::parse(&self.line.arguments, |_| None, caller, |it| self.users.uid(it))?;
        let Some(control) = &order.control else { return Ok(()) };
        let problems = self.controller.control(control)?;
        let Some(first) = problems.first() else { return Ok(()) };
        let report = order.report(&problems);
        let silent = || failure(format!("job {} neither waits nor runs", first.job));
        Err(if report.lines.is_empty() { silent() } else { report }.into())
    }

    fn report<R: Report>(&mut self) -> Result<(), Stop> {
        let names = Box::new(self.users.clone());
        let mut context =
            Context::new(self.line.at, TimeZone::UTC, self.controller.caller.uid, names);
        let mut asked = R::parse(&self.line.arguments, &|_| None, &mut context)?;
        let outcome = asked.report.print(self.controller, &mut context, self.out);
        self.out
            .extend(context.warnings.iter().flat_map(|it| format!("duly: {it}\n").into_bytes()));
        match outcome {
            Err(Trouble::Failed(failure)) => Err(failure.into()),
            Err(Trouble::Output(error)) => Err(failure(error).into()),
            Ok(()) if asked.complaints.is_empty() => Ok(()),
            Ok(()) => {
                Err(Failure { status: 0, lines: asked.complaints, causes: Vec::new() }.into())
            }
        }
    }

    /// A proof that fails is an answer, and not a refusal.
    fn duly(&mut self) -> Result<(), Stop> {
        let reply = crate::Command::parse(&self.line.arguments)?.run(self)?;
        self.out.extend(reply.out.as_bytes());
        Ok(())
    }
}

impl Desk for Command<'_, '_> {
    fn now(&mut self) -> Result<Time, Failure> {
        Ok(self.line.at)
    }

    fn zone(&self) -> TimeZone {
        TimeZone::UTC
    }

    fn inquire(&mut self, inquiry: &Inquiry) -> Result<Vec<u8>, Failure> {
        inquiry.answer(&self.controller.chronicle(), &self.controller.caller).map_err(failure)
    }

    fn make_change(&mut self, change: &Change) -> Result<Result<Receipt, Refusal>, Failure> {
        self.controller.change(change)
    }

    fn trial(&mut self, arguments: &[OsString]) -> Result<Result<Trial, Refusal>, Stop> {
        Ok(self.controller.trial(self.prepare(arguments)?.submission))
    }

    fn read_script(&mut self, script: &Path, options: &[OsString]) -> Result<Submission, Stop> {
        let (text, line) = (self.read_text(script)?, CommandLine::parse(options)?);
        Ok(self.prepare_line(line.with_script(script), Some(text.as_bytes()))?.submission)
    }

    fn submitter(&mut self) -> Result<&mut dyn crate::Submitter, Failure> {
        Ok(self)
    }

    fn read_text(&mut self, path: &Path) -> Result<String, Failure> {
        (self.files)(path).map_err(failure)
    }
}
