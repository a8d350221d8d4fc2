//! People's commands.

use std::collections::BTreeSet;

use duly_core::admit::Enqueued;
use duly_core::admit::step::{self, StepRefusal, StepRequest};
use duly_core::{
    Action, ApplyError, Caller, Change, Control, Dependency, Ending, Fact, JobFilter, JobId,
    JobQuery, JobView, Name, Status, Submission, Time, admit,
};
use duly_slurm::report::acts_in;
use duly_store::{Store, StoreError};
use duly_wire::{Fault, StepEnd, StepVerdict, SubmitRequest};

use super::doubt::unrecorded;
use super::draft::Draft;
use super::{Answer, Call, Engine};

/// A step's note comes from its user, and a longer one is cut.
const MAX_NOTE_CHARS: usize = 1000;

/// What admission needs from the store.
enum Lookup {
    /// The submission is a retry.
    Known(JobId),
    /// The finished jobs that it depends on.
    Past(Vec<JobView>),
}

impl<S: Store> Engine<S> {
    pub(super) fn answer(
        &mut self,
        draft: &mut Draft,
        caller: &Caller,
        call: Call,
    ) -> Result<Result<Answer, Fault>, ApplyError> {
        match call {
            Call::Submit(request) => self.submit(draft, caller, *request),
            Call::Control(control) => {
                let past = match admit::past_for(&draft.state, &control, |ids| {
                    self.finished(draft, ids)
                }) {
                    Ok(past) => past,
                    Err(error) => return Ok(Err(unrecorded(&error))),
                };
                let controlled =
                    admit::control_with_past(&draft.state, draft.now, caller, &control, &past);
                record_acts(draft, caller, controlled.facts)?;
                Ok(Ok(Answer::Controlled(controlled.problems)))
            }
            Call::StartStep(request) => {
                Ok(Ok(Answer::StepStarted(Box::new(start_step(draft, caller, &request)?))))
            }
            Call::EndStep(end) => end_step(draft, caller, end).map(|()| Ok(Answer::Done)),
            Call::Change(change) => self.change(draft, caller, change),
            Call::Forecast(mut forecasts) => {
                let waits = |job| draft.state.job(job).is_some_and(|job| job.run.is_none());
                forecasts.retain(|(job, _)| waits(*job));
                if !forecasts.is_empty() {
                    draft.record(vec![Fact::Forecasted(forecasts)])?;
                }
                Ok(Ok(Answer::Done))
            }
            Call::Audit(finding) => {
                draft.record(vec![Fact::Audited(finding)]).map(|()| Ok(Answer::Done))
            }
            Call::Survey(seen) => {
                let facts = admit::respond(&draft.state, draft.now, caller.uid, seen);
                record_acts(draft, caller, facts).map(|()| Ok(Answer::Done))
            }
            Call::Gauge(news) => {
                let state = &draft.state;
                let runs = |job| state.job(job).is_some_and(|job| job.run.is_some());
                let is_wanted = |job| runs(job) && state.policy().economy.infers_bandwidth();
                let fact = |(job, flows)| is_wanted(job).then_some(Fact::Gauged { job, flows });
                draft.record(news.into_iter().filter_map(fact).collect()).map(|()| Ok(Answer::Done))
            }
            Call::Pressure(nodes) => {
                let news = |(name, is_pressed): (Name, bool)| {
                    let node = draft.state.node_id(&name)?;
                    (draft.state.is_pressed(node) != is_pressed)
                        .then_some(Fact::NodePressure { node, is_pressed })
                };
                let facts = nodes.into_iter().filter_map(news).collect();
                draft.record(facts).map(|()| Ok(Answer::Done))
            }
            Call::File(papers) => {
                draft.batch.papers.extend(papers);
                Ok(Ok(Answer::Done))
            }
            Call::Record(act, papers) => {
                draft.batch.papers.extend(papers);
                draft.record(vec![Fact::Acted(act)]).map(|()| Ok(Answer::Done))
            }
            Call::Halt | Call::Resume if !caller.is_owner() => {
                Ok(Err(Fault::Denied("only the cluster's owner may stop it".into())))
            }
            Call::Halt => {
                self.halt();
                let statuses = vec![Status::Running, Status::Suspended];
                let filter = JobFilter { statuses, ..JobFilter::default() };
                let cancel = Control { action: Action::Cancel, filter, is_forced: true };
                draft.record(admit::control(&draft.state, draft.now, caller, &cancel).facts)?;
                let act = caller.act("Stop Cluster", &draft.state.cluster().name, "");
                draft.record(vec![Fact::Acted(Box::new(act))])?;
                Ok(Ok(Answer::Done))
            }
            Call::Resume => {
                (self.is_halted, self.next_pass) = (false, Some(draft.now));
                Ok(Ok(Answer::Done))
            }
        }
    }

    fn change(
        &self,
        draft: &mut Draft,
        caller: &Caller,
        mut change: Change,
    ) -> Result<Result<Answer, Fault>, ApplyError> {
        if let Some(amendment) = change.amendment_mut() {
            match self.past(draft, amendment.dependency.as_deref()) {
                Ok(past) => amendment.past = past,
                Err(error) => return Ok(Err(self.fault_of(&error))),
            }
        }
        Ok(Ok(Answer::Changed(match admit::change(&draft.state, draft.now, caller, change) {
            Ok(changed) => {
                record_acts(draft, caller, changed.facts).map(|()| Ok(changed.receipt))?
            }
            Err(refusal) => Err(refusal),
        })))
    }

    fn submit(
        &self,
        draft: &mut Draft,
        caller: &Caller,
        request: SubmitRequest,
    ) -> Result<Result<Answer, Fault>, ApplyError> {
        let SubmitRequest { submission, script, environment } = request;
        let past = match self.look_up(draft, &submission) {
            Ok(Lookup::Known(job)) => return Ok(Ok(Answer::Submitted(Ok(job)))),
            _ if self.is_halted => {
                return Ok(Err(Fault::Unavailable(
                    "the cluster is stopping, or its controller was started with --halted".into(),
                )));
            }
            Ok(Lookup::Past(past)) => past,
            Err(error) => return Ok(Err(self.fault_of(&error))),
        };
        let key = submission.key.map(|key| (submission.spec.owner.uid, key));
        let blobs = submission
            .spec
            .program
            .as_ref()
            .map(|it| [(it.script, script), (it.environment, environment)]);
        let Enqueued { job, facts } =
            match admit::enqueue(&draft.state, draft.now, caller, submission, &past) {
                Ok(enqueued) => enqueued,
                Err(refusal) => return Ok(Ok(Answer::Submitted(Err(refusal)))),
            };
        draft.keys.extend(key.map(|key| (key, job)));
        draft.batch.blobs.extend(blobs.into_iter().flatten());
        draft.record(facts)?;
        Ok(Ok(Answer::Submitted(Ok(job))))
    }

    fn look_up(&self, draft: &Draft, submission: &Submission) -> Result<Lookup, StoreError> {
        if let Some(key) = submission.key {
            let owner = submission.spec.owner.uid;
            let drafted = draft.keys.get(&(owner, key)).copied();
            if let Some(job) = drafted.or(self.store.job_for_key(owner, key)?) {
                return Ok(Lookup::Known(job));
            }
        }
        self.past(draft, submission.dependency.as_deref()).map(Lookup::Past)
    }

    /// The finished records that the dependency names.
    fn past(
        &self,
        draft: &Draft,
        dependency: Option<&Dependency>,
    ) -> Result<Vec<JobView>, StoreError> {
        self.finished(draft, &admit::past_targets(&draft.state, dependency))
    }

    fn finished(
        &self,
        draft: &Draft,
        targets: &BTreeSet<JobId>,
    ) -> Result<Vec<JobView>, StoreError> {
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let filter = JobFilter {
            jobs: targets.iter().map(|id| (*id).into()).collect(),
            ..JobFilter::default()
        };
        let query = JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() };
        let mut past = self.store.finished(&query)?;
        let is_target =
            |job: &&JobView| targets.contains(&job.id) || targets.contains(&job.origin());
        past.extend(draft.batch.finished.iter().filter(is_target).cloned());
        Ok(admit::last_attempts(&draft.state, past))
    }
}

/// The acts get an entry of their own, so that listing them reads nothing else.
pub(super) fn record_acts(
    draft: &mut Draft,
    caller: &Caller,
    facts: Vec<Fact>,
) -> Result<(), ApplyError> {
    let acts = acts_in(&draft.state, caller, &facts);
    draft.record(facts)?;
    draft.record(acts)
}

fn start_step(
    draft: &mut Draft,
    caller: &Caller,
    request: &StepRequest,
) -> Result<StepVerdict, ApplyError> {
    let step = match step::start_step(&draft.state, draft.now, caller, request) {
        Ok(step) => step,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let run = draft.state.job(request.job).and_then(|job| job.run.as_ref());
    if run.is_some_and(|run| run.steps.len() == step.number as usize) {
        draft.record(vec![Fact::StepStarted { job: request.job, step: Box::new(step.clone()) }])?;
    }
    Ok(draft.state.view(request.job).map(|job| (job, step)).ok_or(StepRefusal::Finished))
}

pub(super) fn end_step(draft: &mut Draft, caller: &Caller, end: StepEnd) -> Result<(), ApplyError> {
    let StepEnd { job, attempt, number, ending } = end;
    let cut = |note: &str| note.chars().take(MAX_NOTE_CHARS).collect::<String>().into();
    let ending =
        Ending { at: ending.at.min(draft.now), note: ending.note.as_deref().map(cut), ..ending };
    let fact = step::end_step(&draft.state, caller, job, attempt, number, ending);
    draft.record(fact.into_iter().collect())
}
