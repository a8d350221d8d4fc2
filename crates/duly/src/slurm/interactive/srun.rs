//! `srun`: runs tasks as a step, of the present job or of a new one.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use duly_core::admit::step::{StepRefusal, StepRequest};
use duly_core::{Cluster, Ending, Exit, JobId, JobView, Name, Outcome};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::sbatch::{Environment, Submitter};
use duly_slurm::srun::{Displays, MpiType, NodePlan, Placed, Srun, words};
use duly_wire::step::deposit;
use duly_wire::{Client, ClientError, Fault, StepEnd, StepVerdict, Until, fresh_key};

use super::allocation::{Desk, with_chosen_status};
use super::companion::Shepherd;
use super::deputy::attempt;
use super::equip::{Shipment, forward_displays, not_forwarded};
use super::inbox::Cut;
use super::launch::launch;
use super::local::{find_program, run_hook};
use super::watch::Watch;
use super::x11::{Forwarding, Screen};
use crate::slurm::sbatch::with_surroundings;
use crate::slurm::session;

/// With no more patience than this, a step does not wait for others.
const NO_PATIENCE: Duration = Duration::from_secs(1);
/// How long the command stays to see its step's end recorded, and then to leave that with a node.
const FAREWELL: Duration = Duration::from_secs(3);
const FAILED: Exit = Exit { code: 1, signal: 0 };

pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let exit = run_tasks(&arguments).map_err(with_chosen_status);
    session::finish(exit.map(|exit| words::exit_status(exit).into()))
}

fn run_tasks(arguments: &[OsString]) -> Result<Exit, Stop> {
    let srun = with_surroundings(Submitter::Srun, |around| Srun::parse(arguments, around))?;
    let mut desk = Desk::open(Submitter::Srun, &srun.prepared)?;
    if srun.prepared.manner.is_trial {
        desk.try_out(&srun.prepared.submission)?;
        return Ok(Exit::default());
    }
    if let Some(id) = srun.job.filter(|_| Client::connect(&desk.layout).is_err()) {
        // It waits for the controller, which the job's last step may have ended without.
        find(&mut desk, id)?;
    }
    let mut course = Course::new(&mut desk, &srun)?;
    if let Some(id) = srun.job {
        let job = find(&mut desk, id)?;
        let family = desk.family(job)?;
        return Ok(course.run(&mut desk, &family)?);
    }
    let held = desk.allocate(srun.prepared.clone(), srun.conduct.patience)?;
    let exit = course.run(&mut desk, &held.family);
    desk.release(held, *exit.as_ref().unwrap_or(&FAILED));
    Ok(exit?)
}

fn find(desk: &mut Desk, id: JobId) -> Result<JobView, Failure> {
    let refused = |refusal| words::step_refused(id, &refusal);
    match desk.view(id) {
        Some(job) if job.run.is_some() => return Ok(job),
        Some(_) => return Err(words::unconfirmed(id, "Job is pending execution")),
        None => {}
    }
    // It has ended, it never was, or the controller is away. This call tells which.
    let lookup = desk.ask(move |client| client.wait(id, Until::Started))?;
    match desk.inbox.finish(&lookup, None).map_err(|_| withdrawn(id))? {
        Ok(records) if records.is_empty() => Err(refused(StepRefusal::UnknownJob)),
        Ok(records) => {
            let job = records.into_iter().find(|job| job.id == id && job.ending().is_none());
            job.ok_or_else(|| refused(StepRefusal::Finished))
        }
        Err(ClientError::Fault(Fault::NotFound(_))) => Err(refused(StepRefusal::UnknownJob)),
        Err(error) => Err(desk.failure(error)),
    }
}

/// A step, from before it is asked for until its end is recorded.
struct Course<'a> {
    srun: &'a Srun,
    cluster: Arc<Cluster>,
    mpi: MpiType,
    shipments: Vec<Shipment>,
    screen: Option<(Displays, Arc<Screen>)>,
    /// The components that have been laid out so far.
    placed: Vec<Placed>,
    shepherds: Vec<Shepherd>,
    /// The first node's, once the prolog has had it.
    environment: Option<Environment>,
}

impl<'a> Course<'a> {
    /// Whatever can fail here does so before there is a job to wait for.
    fn new(desk: &mut Desk, srun: &'a Srun) -> Result<Self, Failure> {
        let mut shipments = Vec::new();
        for (position, component) in srun.components.iter().enumerate() {
            if srun.conduct.tests_program && component.has_one_program() {
                find_program(&component.command[0], &component.work_dir)?;
            }
            shipments.extend(Shipment::of(position, component)?);
        }
        let screen =
            srun.conduct.displays.map(|it| Screen::find().map(|screen| (it, screen.into())));
        let cluster = desk.cluster()?;
        let usual =
            || cluster.settings.default_mpi.as_deref().map_or(Ok(MpiType::None), MpiType::parse);
        Ok(Self {
            srun,
            mpi: srun.conduct.mpi.map_or_else(usual, Ok)?,
            cluster,
            shipments,
            screen: screen.transpose().map_err(not_forwarded)?,
            placed: Vec::new(),
            shepherds: Vec::new(),
            environment: None,
        })
    }

    fn run(&mut self, desk: &mut Desk, family: &[JobView]) -> Result<Exit, Failure> {
        let ended = self.place(desk, family).and_then(|()| self.carry_out(desk, family));
        let endings =
            ended.as_ref().map(|(_, endings)| endings.clone()).unwrap_or_else(|failure| {
                let ending = Ending {
                    exit: FAILED,
                    note: failure.causes.first().map(|cause| cause.as_str().into()),
                    ..Ending::bare(session::now(), Outcome::LaunchFailed)
                };
                vec![ending; self.placed.len()]
            });
        self.record(desk, endings);
        if let (Some(epilog), Some(environment)) = (&self.srun.conduct.epilog, &self.environment)
            && let status @ 1.. = run_hook(&desk.inbox, epilog, self.command(), environment)?
        {
            session::say(format!("srun: error: srun epilog failed status={status}"));
        }
        ended.map(|(exit, _)| exit)
    }

    fn place(&mut self, desk: &Desk, family: &[JobView]) -> Result<(), Failure> {
        for job in self.srun.jobs(family)? {
            let (request, warnings) = self.srun.step_request(&self.placed, job, &self.cluster)?;
            warnings.iter().for_each(session::say);
            let placed = create(desk, request, self.srun.conduct.patience)?;
            let (attempt, number) = (attempt(&placed.job), placed.step.number);
            let node = first_node(&placed.job);
            self.placed.push(placed);
            // A job of this command's own ends with it, and takes its step along.
            if self.srun.job.is_some() {
                self.shepherds.push(Shepherd::start(&desk.layout, &node, attempt, number)?);
            }
        }
        Ok(())
    }

    /// Gives the command's exit, and each component's ending.
    fn carry_out(
        &mut self,
        desk: &mut Desk,
        family: &[JobView],
    ) -> Result<(Exit, Vec<Ending>), Failure> {
        let plans = self.srun.plan(&self.placed, family, &self.cluster)?;
        self.environment = plans.first().map(|plan| plan.environment.clone());
        if let (Some(prolog), Some(environment)) = (&self.srun.conduct.prolog, &self.environment)
            && let status @ 1.. = run_hook(&desk.inbox, prolog, self.command(), environment)?
        {
            let line = format!("srun prolog failed rc = {status}. Aborting step.");
            return Err(Failure::error(1, "srun", line));
        }
        let (plans, _displays) = self.equip(desk, plans)?;
        let launched = launch(desk, self.srun, self.mpi, &self.placed, &plans)?;
        let grace = self.cluster.settings.margins.grace;
        Ok(Watch::new(desk, self.srun, grace, &self.placed, launched).run())
    }

    fn equip(
        &mut self,
        desk: &Desk,
        mut plans: Vec<NodePlan>,
    ) -> Result<(Vec<NodePlan>, Vec<Forwarding>), Failure> {
        let (shipments, screen) = (std::mem::take(&mut self.shipments), self.screen.take());
        if shipments.is_empty() && screen.is_none() {
            return Ok((plans, Vec::new()));
        }
        let (layout, placed) = (desk.layout.clone(), self.placed.clone());
        let errand = desk.inbox.start(move || {
            shipments.iter().try_for_each(|it| it.send(&layout, &placed, &mut plans))?;
            let displays = screen.map(|it| forward_displays(&layout, it, &placed, &mut plans));
            Ok((plans, displays.transpose()?.unwrap_or_default()))
        })?;
        desk.inbox.finish(&errand, None).map_err(|_| withdrawn(self.placed[0].job.id))?
    }

    /// Where the controller does not answer, a shepherd tells it later. The job's first node does so
    /// too, since the job may end first, and its shepherds with it.
    fn record(&mut self, desk: &Desk, endings: Vec<Ending>) {
        let end = |(it, ending): (&Placed, Ending)| {
            let attempt = attempt(&it.job);
            StepEnd { job: attempt.job, attempt: attempt.number, number: it.step.number, ending }
        };
        let ends: Vec<_> = self.placed.iter().zip(endings).map(end).collect();
        let shepherds = std::mem::take(&mut self.shepherds);
        let (layout, told) = (desk.layout.clone(), ends.clone());
        let record = desk.inbox.start(move || {
            let mut client = Client::connect(&layout)?;
            told.iter()
                .try_for_each(|it| client.end_step(it.job, it.attempt, it.number, &it.ending))
        });
        let soon = || Some(Instant::now() + FAREWELL);
        if record.is_ok_and(|it| matches!(desk.inbox.finish(&it, soon()), Ok(Ok(())))) {
            return;
        }
        shepherds.into_iter().zip(&ends).for_each(|(shepherd, end)| shepherd.entrust(end));
        let nodes: Vec<_> = self.placed.iter().map(|it| first_node(&it.job)).collect();
        let layout = desk.layout.clone();
        let deposits = desk.inbox.start(move || {
            // A node that does not take it has ended the job.
            nodes.iter().zip(&ends).for_each(|(node, end)| _ = deposit(&layout, node, end));
        });
        _ = deposits.map(|it| desk.inbox.finish(&it, soon()));
    }

    fn command(&self) -> &'a [OsString] {
        &self.srun.components[0].command
    }
}

fn first_node(job: &JobView) -> Name {
    let share = job.run.as_ref().and_then(|run| run.shares.first());
    share.map(|it| it.node.clone()).unwrap_or_default()
}

fn create(
    desk: &Desk,
    request: StepRequest,
    patience: Option<Duration>,
) -> Result<Placed, Failure> {
    let id = request.job;
    let ask = |request: StepRequest, deadline| -> Result<StepVerdict, Failure> {
        let verdict = desk.ask(move |client| client.start_step(&request))?;
        match desk.inbox.finish(&verdict, deadline) {
            Ok(verdict) => verdict.map_err(|error| {
                let lead = format!("srun: error: Unable to create step for job {id}");
                session::client_failure(&lead, error)
            }),
            Err(Cut::TimedOut) => Ok(Err(StepRefusal::Busy)),
            Err(Cut::Interrupted) => Err(withdrawn(id)),
        }
    };
    let request = StepRequest { key: u128::from_be_bytes(fresh_key().0) as u64, ..request };
    let mut verdict = ask(request.clone(), None)?;
    let hindrance = match verdict {
        Err(StepRefusal::Busy) => Some("Requested nodes are busy"),
        // A script goes on for a moment after its suspension is recorded, and must not fail for it.
        Err(StepRefusal::NotRunning) => Some("Requested operation is presently disabled"),
        _ => None,
    };
    if let Some(cause) = hindrance.filter(|_| patience.is_none_or(|it| it > NO_PATIENCE)) {
        desk.inform(format!("Job {id} step creation temporarily disabled, retrying ({cause})"));
        let deadline = patience.map(|patience| Instant::now() + patience);
        verdict = ask(StepRequest { wait: true, ..request }, deadline)?;
        if verdict.is_ok() {
            desk.inform(format!("Step created for job {id}"));
        }
    }
    match verdict {
        Ok((job, step)) => Ok(Placed { job, step }),
        Err(refusal) => Err(words::step_refused(id, &refusal)),
    }
}

pub(super) fn withdrawn(job: JobId) -> Failure {
    let line =
        format!("Unable to create step for job {job}: Job/step already completing or completed");
    Failure::error(1, "srun", line).because("srun was interrupted")
}
