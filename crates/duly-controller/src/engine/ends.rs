//! When an attempt has ended on all its nodes, and how.

use std::collections::BTreeSet;
use std::ops::Add;

use duly_core::{
    Ailment, ApplyError, Caller, ClosureKind, Ending, Exit, Fact, Job, JobId, Limit, Name, Outcome,
    Run, Span, State, TaskSpread, Time, Usage, admit,
};
use duly_wire::{Attempt, Cause, Finished, StepEnd};

use super::calls::end_step;
use super::draft::Draft;
use super::links::Links;
use super::parts::{attempt_of, nodes_of};

/// A node's failure can break the script this long before the node has cleared up and reports it.
const FAULT_DELAY: Span = Span::seconds(2);
/// A job with this many restarts is not requeued for a lost attempt: it may be what kills its nodes.
const MAX_RESTARTS_AFTER_LOSS: u32 = 5;

impl Links {
    /// Records the end of each attempt that is over. Returns whether there was one.
    pub fn record_ends(&self, draft: &mut Draft) -> Result<bool, ApplyError> {
        let mut jobs: BTreeSet<JobId> = self.news.jobs.clone();
        for fact in draft.facts() {
            match fact {
                Fact::CancelRequested { job, .. } | Fact::StopRequested { job, .. } => {
                    jobs.insert(*job);
                }
                Fact::NodeClosed { node, .. } => {
                    jobs.extend(draft.state.jobs_on(*node).map(|job| job.id));
                }
                _ => {}
            }
        }
        let mut has_ended_one = false;
        for id in jobs {
            let job = draft.state.job(id);
            if let Some(ending) = job.and_then(|job| self.ending(&draft.state, job, draft.now)) {
                self.record_step_ends(draft, id)?;
                let ending = self.arrange_requeue(draft, id, ending)?;
                let job = draft.state.job(id);
                let mut facts =
                    vec![match job.and_then(|it| self.was_told_to_save(&draft.state, it)) {
                        Some(true) => admit::attempt_ended_after_signal(&draft.state, id, ending),
                        _ => admit::attempt_ended(&draft.state, id, ending),
                    }];
                self.mark_memory_kills(&draft.state, &mut facts[0]);
                if let [Fact::Ended { ending, .. }] = &facts[..]
                    && matches!(ending.outcome, Outcome::NodeFailed | Outcome::LaunchFailed)
                {
                    let failed = |job| admit::component_failed(&draft.state, draft.now, job);
                    facts.extend(job.into_iter().flat_map(failed));
                }
                draft.record(facts)?;
                has_ended_one = true;
            }
        }
        Ok(has_ended_one)
    }

    /// Those that were left with the script's node. They are the owner's word, for this attempt only.
    fn record_step_ends(&self, draft: &mut Draft, id: JobId) -> Result<(), ApplyError> {
        let left = draft.state.job(id).and_then(|job| {
            let (node, attempt) =
                (nodes_of(&draft.state, job.run.as_deref()?).next()?, attempt_of(job)?);
            let ends = self.parts.result(attempt, node)?.0.step_ends.clone();
            Some((Caller::user(job.spec.owner.uid), attempt.number, ends))
        });
        let Some((owner, attempt, ends)) = left else { return Ok(()) };
        ends.into_iter()
            .try_for_each(|end| end_step(draft, &owner, StepEnd { job: id, attempt, ..end }))
    }

    /// As the script's node says, if it has reported.
    fn was_told_to_save(&self, state: &State, job: &Job) -> Option<bool> {
        let node = nodes_of(state, job.run.as_deref()?).next()?;
        Some(self.parts.result(attempt_of(job)?, node)?.0.was_told_to_save)
    }

    /// A job whose attempt was lost, or whose prolog failed, runs again if it may.
    fn arrange_requeue(
        &self,
        draft: &mut Draft,
        id: JobId,
        ending: Ending,
    ) -> Result<Ending, ApplyError> {
        let (state, job) = (&draft.state, draft.state.job(id));
        let running = job.and_then(|job| Some((job, job.run.as_deref()?, attempt_of(job)?)));
        let Some((job, run, attempt)) = running else { return Ok(ending) };
        let results = nodes_of(state, run).filter_map(|node| self.parts.result(attempt, node));
        let has_prolog_failed = results
            .filter_map(|(finished, _)| finished.diagnosis.as_ref())
            .any(|diagnosis| diagnosis.ailment == Ailment::Prolog);
        let unplanned = job.restarts.saturating_sub(job.request.course().saves);
        let is_to_hold = match ending.outcome {
            Outcome::LaunchFailed if has_prolog_failed => {
                state.cluster().settings.on_nodes.health.holds_after_prolog
            }
            Outcome::NodeFailed if unplanned < MAX_RESTARTS_AFTER_LOSS => false,
            _ => return Ok(ending),
        };
        let facts = admit::requeue_after_fault(state, draft.now, job, is_to_hold);
        let is_on_order = !facts.is_empty() || run.stop.is_some() || run.cancelled_by.is_some();
        draft.record(facts)?;
        Ok(if is_on_order { Ending { outcome: Outcome::NodeFailed, ..ending } } else { ending })
    }

    /// For an attempt that is to end: whether the node has nothing of it left, or is past asking.
    pub fn is_clear(&self, state: &State, attempt: Attempt, node: &str) -> bool {
        match self.parts.get(attempt, node) {
            Some(part) if part.result.is_some() => true,
            None if self.of(node).is_some() => true,
            _ => {
                self.is_out_of_touch(node)
                    && (is_down(state, node) || self.health.silences.is_silent(node))
            }
        }
    }

    fn ending(&self, state: &State, job: &Job, now: Time) -> Option<Ending> {
        let (run, attempt) = (job.run.as_deref()?, attempt_of(job)?);
        let results = || nodes_of(state, run).map(|node| (node, self.parts.result(attempt, node)));
        let is_to_end = run.cancelled_by.is_some()
            || run.stop.is_some()
            || results().any(|(_, result)| result.is_some());
        if !is_to_end || !nodes_of(state, run).all(|node| self.is_clear(state, attempt, node)) {
            return None;
        }
        let script = results().next()?.1;
        let others: Vec<_> = results().skip(1).filter_map(|(node, it)| Some((node, it?))).collect();
        // The node that stopped it has brought about the end on all the others.
        let excess = results().find_map(|(node, result)| Some((node, result?.0.gpu_excess?)));
        let (outcome, note) = match excess {
            Some((node, excess)) => {
                let note = format!("out of GPU memory on {node}: {excess}");
                (Outcome::OutOfMemory, Some(note.into()))
            }
            None => verdict(job, run, script, &others),
        };
        let at = results().map(|(_, result)| result.map_or(now, |(_, at)| *at)).max()?;
        let usage = results().filter_map(|(_, result)| result?.0.usage).reduce(Usage::add);
        let exit = script.map(|(finished, _)| finished.exit).unwrap_or_default();
        let spread = script.and_then(|(it, _)| it.usage.zip(it.extras.as_deref()));
        let spread = spread.map(|(own, extras)| TaskSpread::of_one(own, Some(extras), 0, 0).into());
        let at = at.max(run.started);
        let container_digest = script.and_then(|(it, _)| it.container_digest.clone());
        Some(Ending { at, outcome, exit, usage, spread, note, container_digest })
    }
}

fn is_down(state: &State, node: &str) -> bool {
    let closure = state.node_id(node).and_then(|id| state.closure(id));
    closure.is_some_and(|closure| closure.kind == ClosureKind::Down)
}

/// The node has failed the job. A stop that no order explains comes with a note.
pub(super) fn is_fault(finished: &Finished) -> bool {
    match finished.cause {
        Cause::Lost | Cause::LaunchFailed => true,
        Cause::Stopped => finished.note.is_some(),
        Cause::Exited | Cause::TimedOut => false,
    }
}

/// `NodeFailed` also stands for a stop on an order, which the core tells apart.
///
/// What befalls the tasks on another node can end the script before its own node hears of it. Such
/// an exit is not the script's own doing.
fn verdict(
    job: &Job,
    run: &Run,
    script: Option<&(Finished, Time)>,
    others: &[(&Name, &(Finished, Time))],
) -> (Outcome, Option<Name>) {
    let note = script.and_then(|(finished, _)| finished.note.clone());
    let exited = match script.map(|(finished, at)| (finished.cause, finished.exit, *at)) {
        Some((Cause::TimedOut, ..)) => return (Outcome::TimedOut, note),
        Some((Cause::LaunchFailed, ..)) => return (Outcome::LaunchFailed, note),
        Some((Cause::Lost, ..)) => return (Outcome::NodeFailed, note),
        Some((Cause::Stopped, ..)) if note.is_some() => return (Outcome::NodeFailed, note),
        Some((Cause::Exited, exit, at)) => Some((exit == Exit::default(), at)),
        Some((Cause::Stopped, ..)) | None => None,
    };
    let ran_until = |time: Time| exited.is_none_or(|(_, at)| at >= time);
    let has_succeeded = exited.is_some_and(|(has_succeeded, _)| has_succeeded);

    let faults = others.iter().filter(|(_, (finished, _))| is_fault(finished));
    if let Some((node, (fault, at))) = faults.min_by_key(|(_, (_, at))| *at)
        && ran_until(if has_succeeded { *at } else { *at - FAULT_DELAY })
    {
        let never_ran = fault.cause == Cause::LaunchFailed;
        let outcome = if never_ran { Outcome::LaunchFailed } else { Outcome::NodeFailed };
        return (outcome, fault.note.as_ref().map(|note| format!("on {node}, {note}").into()));
    }
    if let Limit::Finite(limit) = job.request.time_limit()
        && others.iter().any(|(_, (finished, _))| finished.cause == Cause::TimedOut)
        && ran_until(run.started + limit + run.suspended_for)
    {
        return (Outcome::TimedOut, note);
    }
    let was_told = run.stop.is_some_and(|stop| ran_until(stop.at))
        || (run.cancelled_by.is_some() && !has_succeeded);
    match exited {
        None => (Outcome::NodeFailed, note),
        Some(_) if was_told && run.allocation.shares.len() > 1 => (Outcome::NodeFailed, note),
        Some((true, _)) => (Outcome::Completed, note),
        Some((false, _)) => (Outcome::Failed, note),
    }
}
