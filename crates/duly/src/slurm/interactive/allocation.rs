//! Getting an interactive job, holding it, and giving it back.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use duly_core::{
    Action, Cluster, Control, Exit, JobFilter, JobId, JobQuery, JobView, Outcome, Phase, Submission,
};
use duly_slurm::Failure;
use duly_slurm::options::Stop;
use duly_slurm::sbatch::{Prepared, Submitter, trial_failure, trial_line};
use duly_slurm::srun::words;
use duly_wire::step::Lifeline;
use duly_wire::{Attempt, Client, ClientError, Layout, Until};
use jiff::tz::TimeZone;

use super::inbox::{Cut, Errand, Inbox, trouble};
use crate::slurm::sbatch::submit;
use crate::slurm::session::{self, client_failure};

/// A job that has not started by now is said to be queued. A shorter `--immediate` waits in silence.
const MOMENT: Duration = Duration::from_secs(1);
/// How long the command stays to see its job end, so that the next command finds it over.
const FAREWELL: Duration = Duration::from_secs(3);

/// What both commands need throughout.
pub struct Desk {
    pub submitter: Submitter,
    pub layout: Layout,
    pub inbox: Inbox,
    pub quiet: bool,
    /// Why a node did not start the step. The user has been told.
    pub refusal: Option<String>,
    client: Client,
}

/// A running job, which ends when this is dropped.
pub struct Held {
    /// The job, or all of its components. The first is the one that is held.
    pub family: Vec<JobView>,
    pub lifeline: Lifeline,
}

impl Desk {
    pub fn open(submitter: Submitter, prepared: &Prepared) -> Result<Self, Failure> {
        prepared.warnings.iter().for_each(session::say);
        let (layout, lead) = (Layout::find(prepared.dir.as_deref()), submitter.lead());
        let mut client = Client::unconnected(&layout).map_err(|it| client_failure(lead, it))?;
        if let Some(names) = &prepared.manner.clusters {
            session::check_cluster(&mut client, submitter.name(), lead, names)?;
        }
        let quiet = prepared.manner.quiet;
        let desk = Self { submitter, layout, inbox: Inbox::open()?, quiet, refusal: None, client };
        desk.note(&prepared.notes);
        Ok(desk)
    }

    /// One of Slurm's lines that is no error.
    pub fn inform(&self, text: impl std::fmt::Display) {
        if !self.quiet {
            session::say(format!("{}: {text}", self.submitter.name()));
        }
    }

    fn note(&self, notes: &[String]) {
        if !self.quiet {
            session::show_notes(notes);
        }
    }

    fn note_job(&mut self, job: &JobView) {
        if !self.quiet {
            session::show_job_notes(&mut self.client, job);
        }
    }

    pub fn failure(&self, error: ClientError) -> Failure {
        client_failure(self.submitter.lead(), error)
    }

    /// Makes a call that may take long, on a connection and a thread of its own.
    pub fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Client) -> Result<T, ClientError> + Send + 'static,
    ) -> Result<Errand<Result<T, ClientError>>, Failure> {
        let layout = self.layout.clone();
        self.inbox.start(move || call(&mut Client::unconnected(&layout)?))
    }

    pub fn cluster(&mut self) -> Result<Arc<Cluster>, Failure> {
        self.client.cluster().map(|view| view.cluster).map_err(|error| self.failure(error))
    }

    pub fn view(&mut self, job: JobId) -> Option<JobView> {
        session::job_view(&mut self.client, job)
    }

    /// All the components of the job, or else the job alone.
    pub fn family(&mut self, job: JobView) -> Result<Vec<JobView>, Failure> {
        if job.leader().is_none() {
            return Ok(vec![job]);
        }
        let family = family(&mut self.client, job.id).map_err(|error| self.failure(error))?;
        let is_whole = job.spec.part.is_some_and(|part| family.len() == usize::from(part.count));
        is_whole.then_some(family).ok_or_else(|| self.revoked(job.id))
    }

    /// Says when the job would start.
    pub fn try_out(&mut self, submission: &Submission) -> Result<(), Failure> {
        let lead = Submitter::Sbatch.lead();
        let verdict = self.client.trial(submission).map_err(|error| client_failure(lead, error));
        let trial = verdict.and_then(|verdict| Ok(verdict?)).map_err(trial_failure)?;
        let line = trial_line(&trial, &TimeZone::system());
        session::say(line.replacen(Submitter::Sbatch.name(), self.submitter.name(), 1));
        Ok(())
    }

    pub fn allocate(
        &mut self,
        prepared: Prepared,
        patience: Option<Duration>,
    ) -> Result<Held, Failure> {
        let is_on_hold = prepared.submission.held;
        let id = submit(&mut self.client, self.submitter, prepared)?;
        if is_on_hold && may_wait(patience) {
            self.inform(words::HELD);
        }
        let held = self.await_start(id, patience).and_then(|job| self.hold(job));
        if held.is_err() {
            // If this fails too, the job ends soon after its start, as nothing holds it.
            _ = self.client.control(&Control {
                action: Action::Cancel,
                filter: JobFilter::for_job(id),
                is_forced: false,
            });
        }
        held
    }

    fn await_start(&mut self, id: JobId, patience: Option<Duration>) -> Result<JobView, Failure> {
        let began = Instant::now();
        let start = self.ask(move |client| client.wait(id, Until::Started))?;
        let mut answer = self.inbox.finish(&start, Some(began + MOMENT));
        let mut is_queued = false;
        if matches!(answer, Err(Cut::TimedOut)) && may_wait(patience) {
            if let Some(job) = self.view(id).filter(|job| job.run.is_none()) {
                if let Some(obstacle) = words::obstacle(&job).filter(|it| *it != words::HELD) {
                    self.inform(obstacle);
                }
                if self.submitter == Submitter::Salloc {
                    self.inform(format!("Pending job allocation {id}"));
                }
                self.inform(format!("job {id} queued and waiting for resources"));
                self.note_job(&job);
                is_queued = true;
            }
            answer = self.inbox.finish(&start, patience.map(|patience| began + patience));
        }
        let job = match answer {
            Ok(records) => {
                records.map_err(|error| self.failure(error))?.into_iter().find(|job| job.id == id)
            }
            Err(Cut::Interrupted) => None,
            Err(Cut::TimedOut) => match self.view(id) {
                Some(job) if job.run.is_some() => Some(job),
                job => return Err(self.give_up(id, job.as_ref(), may_wait(patience))),
            },
        };
        match job {
            Some(job) if matches!(job.phase, Phase::Running | Phase::Suspended(_)) => {
                match is_queued {
                    true => self.inform(format!("job {id} has been allocated resources")),
                    false => self.note_job(&job),
                }
                Ok(job)
            }
            job => {
                let mut failure = match job.as_ref().is_some_and(|job| job.run.is_none()) {
                    true => self.with_revocation(id, words::never_started(self.submitter)),
                    false => self.revoked(id),
                };
                let note = job.and_then(|job| job.ending()?.note.clone());
                failure.causes.extend(note.as_deref().map(String::from));
                Err(failure)
            }
        }
    }

    fn revoked(&self, id: JobId) -> Failure {
        Failure::new(1, words::revoked(self.submitter, id))
    }

    fn with_revocation(&self, id: JobId, failure: Failure) -> Failure {
        match self.submitter == Submitter::Salloc && !self.quiet {
            true => failure.then(words::revoked(self.submitter, id)),
            false => failure,
        }
    }

    /// `--immediate` has run out. A script may choose the status that says "try again later".
    fn give_up(&self, id: JobId, job: Option<&JobView>, has_waited: bool) -> Failure {
        let at_once = job.filter(|_| !has_waited);
        let failure = at_once.and_then(|job| words::not_eligible(self.submitter, job));
        let failure = failure.unwrap_or_else(|| {
            choose_status(
                words::not_in_time(self.submitter, job, has_waited),
                "SLURM_EXIT_IMMEDIATE",
            )
        });
        self.with_revocation(id, failure)
    }

    fn hold(&mut self, job: JobView) -> Result<Held, Failure> {
        let first = job.run.as_ref().and_then(|run| Some((run.attempt, run.shares.first()?)));
        let (number, share) = first.ok_or_else(|| self.revoked(job.id))?;
        let (layout, node) = (self.layout.clone(), share.node.clone());
        let attempt = Attempt { job: job.id, number };
        let opening = self.inbox.start(move || Lifeline::open(&layout, &node, attempt))?;
        let lifeline = self.await_link(&opening, job.id).map_err(|_| self.revoked(job.id))?;
        let lifeline = lifeline.map_err(|error| match self.see_off(job.id) {
            causes if causes.is_empty() => trouble("cannot hold the job", error),
            causes => Failure { causes, ..self.revoked(job.id) },
        })?;
        Ok(Held { family: self.family(job)?, lifeline })
    }

    /// A node that has failed to start the job, and has forgotten it, looks like one that has yet
    /// to start it. So a long wait also listens for the job's end.
    pub fn await_link<T>(
        &self,
        opening: &Errand<io::Result<T>>,
        id: JobId,
    ) -> Result<io::Result<T>, Cut> {
        let mut end = None;
        loop {
            match self.inbox.finish(opening, Some(Instant::now() + MOMENT)) {
                Err(Cut::TimedOut) => {}
                opened => return opened,
            }
            let end = end.get_or_insert_with(|| self.ask(move |it| it.wait(id, Until::Ended)));
            if let Ok(Some(Ok(_))) = end.as_ref().map(Errand::result) {
                return Ok(Err(io::Error::other(format!("job {id} has ended"))));
            }
        }
    }

    pub fn release(&self, held: Held, exit: Exit) {
        // It fails only if the job is over already.
        _ = held.lifeline.release(exit);
        let is_new = |note: &&String| self.refusal.as_ref().is_none_or(|it| !note.contains(it));
        for note in self.see_off(held.family[0].id).iter().filter(is_new) {
            session::say(format!("duly: {note}"));
        }
    }

    /// Waits a little for the job's end. Gives the cause if a node could not start it.
    fn see_off(&self, id: JobId) -> Vec<String> {
        let end = self.ask(move |client| client.wait(id, Until::Ended)).ok();
        let deadline = Some(Instant::now() + FAREWELL);
        let jobs = end.and_then(|end| self.inbox.finish(&end, deadline).ok()?.ok());
        let endings = jobs.iter().flatten().filter_map(JobView::ending);
        let failed = endings.filter(|ending| ending.outcome == Outcome::LaunchFailed);
        failed.filter_map(|ending| ending.note.as_deref().map(String::from)).collect()
    }
}

/// The job if it waits or runs, with all other components of it, in order.
pub fn family(client: &mut Client, id: JobId) -> Result<Vec<JobView>, ClientError> {
    let mut ask =
        |id| client.jobs(&JobQuery { filter: JobFilter::for_job(id), ..JobQuery::default() });
    let mut jobs = ask(id)?;
    match jobs.iter().find(|job| job.id == id).and_then(JobView::leader) {
        Some(leader) if leader != id => jobs = ask(leader)?,
        Some(_) => {}
        None => jobs.retain(|job| job.id == id),
    }
    jobs.sort_by_key(|job| job.id);
    Ok(jobs)
}

/// A script may choose the status of the command's own errors, to tell them from its tasks'.
pub fn with_chosen_status(stop: Stop) -> Stop {
    match stop {
        Stop::Fail(failure) if failure.status == 1 => {
            choose_status(failure, "SLURM_EXIT_ERROR").into()
        }
        stop => stop,
    }
}

fn may_wait(patience: Option<Duration>) -> bool {
    patience.is_none_or(|it| it > MOMENT)
}

fn choose_status(failure: Failure, variable: &str) -> Failure {
    let chosen = std::env::var(variable).ok().and_then(|text| text.parse().ok());
    Failure { status: chosen.filter(|status| *status > 0).unwrap_or(failure.status), ..failure }
}
