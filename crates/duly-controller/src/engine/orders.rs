//! What the agents are told once a step is on disk: the gap between the state and what they know.

use duly_core::{
    Exit, Fact, Job, JobId, JobView, Name, Run, Signal, SignalScope, Span, State, StopCause, Time,
};
use duly_store::{Store, StoreError};
use duly_wire::{Attempt, Cause, Finished, Launch, Order, OrderKind, StopOrder, StopReason};

use super::draft::Draft;
use super::ends::is_fault;
use super::health::examination;
use super::links::Links;
use super::machines::enforcement;
use super::parts::{attempt_of, nodes_of};
use super::{Engine, LinkId};

type Due = Vec<(Name, OrderKind)>;

/// Why a launch cannot be ordered.
enum Hindrance {
    Away(StoreError),
    Lasting(String),
}

impl<S: Store> Engine<S> {
    /// An order for an agent that is away is left out: its next greeting brings it up again.
    pub(super) fn orders(&mut self, draft: &Draft) -> Vec<(LinkId, Order)> {
        let mut news = self.links.take_news();
        news.jobs.extend(draft.facts().filter_map(job_concerned));
        let (state, mut due) = (&draft.state, news.strays);
        let examinations = news.examinations.into_iter();
        due.extend(examinations.map(|(node, is_resumed)| (node, examination(state, is_resumed))));
        let concerned = news.jobs.iter().filter_map(|id| state.job(*id));
        let others: Vec<_> =
            concerned.flat_map(|it| state.components(it)).map(|it| it.id).collect();
        news.jobs.extend(others);
        // A component that has ended no longer keeps its leader waiting.
        news.jobs.extend(draft.batch.finished.iter().filter_map(JobView::leader));
        for id in news.jobs {
            let job = state.job(id);
            let over = self.links.parts.take_over(id, job.and_then(attempt_of));
            due.extend(over.into_iter().map(|(attempt, node, part)| match part.result {
                Some(_) => (node, OrderKind::Forget(attempt)),
                None => (node, OrderKind::Stop(attempt, StopOrder::at_once(StopReason::Over))),
            }));
            if let Some((job, run)) = job.and_then(|job| Some((job, job.run.as_deref()?))) {
                let attempt = Attempt { job: job.id, number: run.attempt };
                let stop = self.links.stop_due(state, attempt, run, draft.now);
                if stop.is_none() && run.suspension.is_none() && self.doubt.is_none() {
                    self.launch_parts(draft, job, run, &mut due);
                }
                self.links.steer_parts(draft, job, run, stop, &mut due);
            }
        }
        for fact in draft.facts() {
            if let Fact::Signalled { job, signal, .. } = fact {
                due.extend(state.job(*job).into_iter().flat_map(|it| signals(state, it, *signal)));
            }
        }
        // A node holds a launch back only for the suspensions that it has heard of.
        due.sort_by_key(|(_, kind)| !matches!(kind, OrderKind::Suspend(..)));
        let (as_of, epoch) = (self.journal_length, self.epoch);
        let address =
            |(node, kind): (Name, _)| Some((self.links.of(&node)?, Order { as_of, epoch, kind }));
        due.into_iter().filter_map(address).collect()
    }

    /// The script's node comes last, once all the others are up, those of other components too.
    fn launch_parts(&mut self, draft: &Draft, job: &Job, run: &Run, due: &mut Due) {
        let (state, attempt) = (&draft.state, Attempt { job: job.id, number: run.attempt });
        let is_up = |job: &Job, skipped| {
            let Some((run, attempt)) = job.run.as_ref().zip(attempt_of(job)) else { return false };
            let mut nodes = nodes_of(state, run).skip(skipped);
            nodes.all(|node| self.links.parts.get(attempt, node).is_some_and(|it| it.is_up))
        };
        let may_begin = job.spec.is_follower()
            || (is_up(job, 1) && state.components(job).skip(1).all(|other| is_up(other, 0)));
        for (share, node) in (0..).zip(nodes_of(state, run)).skip(usize::from(!may_begin)) {
            if self.links.of(node).is_none() || self.links.parts.get(attempt, node).is_some() {
                continue;
            }
            match self.launch(draft, attempt, share) {
                Ok(launch) => {
                    let told = &mut self.links.parts.entry(attempt, node).told;
                    told.is_suspended = Some(false);
                    told.limit = Some(launch.job.request.time_limit());
                    due.push((node.clone(), OrderKind::Launch(Box::new(launch))));
                }
                Err(Hindrance::Away(away)) => {
                    // Every link is now closed, and the node's next greeting brings the launch up again.
                    self.doubt = Some(away);
                    return;
                }
                Err(Hindrance::Lasting(note)) => {
                    let (exit, note) = (Exit { code: 1, signal: 0 }, Some(note.into()));
                    let finished =
                        Finished { exit, note, ..Finished::bare(attempt, Cause::LaunchFailed) };
                    return self.links.note_end(state, node, finished, draft.now);
                }
            }
        }
    }

    fn launch(&self, draft: &Draft, attempt: Attempt, share: u32) -> Result<Launch, Hindrance> {
        let lacks = |cause: &str| Hindrance::Lasting(cause.into());
        let job = self.state.view(attempt.job).ok_or_else(|| lacks("the job is gone"))?;
        let program = job.spec.program.as_ref().ok_or_else(|| lacks("the job has no script"))?;
        let leads = share == 0 && !job.spec.is_follower();
        let blob = |id| match draft.batch.blobs.iter().find(|(known, _)| *known == id) {
            _ if !leads => Ok(Vec::new()),
            Some((_, content)) => Ok(content.clone()),
            None => self.store.blob(id).map_err(|error| match error {
                StoreError::Away(_) => Hindrance::Away(error),
                _ => Hindrance::Lasting(error.to_string()),
            }),
        };
        let members = job.spec.part.filter(|_| leads).map(|part| part.members(job.id));
        let components = members.into_iter().flatten().filter_map(|id| self.state.view(id));
        let (script, environment) = (blob(program.script)?, blob(program.environment)?);
        let cluster = self.state.cluster();
        let grace = cluster.settings.margins.grace;
        let partition =
            cluster.partitions.iter().find(|it| job.partitions().first() == Some(&it.name));
        let partition = partition.ok_or_else(|| lacks("the job's partition is gone"))?;
        let mut wishes = duly_slurm::launching::of_job(&job.spec).map_err(Hindrance::Lasting)?;
        wishes.isolates_network |=
            job.spec.treatment.as_ref().is_some_and(|it| it.isolates_network);
        Ok(Launch {
            attempt,
            share,
            cluster: cluster.name.clone(),
            launching: wishes.over(&partition.launching),
            components: components.collect(),
            withheld_limits: cluster.settings.withheld_limits.clone(),
            rules: cluster.settings.on_nodes.clone(),
            declared: self.links.declared(&self.state, attempt, share),
            enforcement: enforcement(&self.state, attempt, share).unwrap_or_default(),
            job,
            script,
            environment,
            grace,
        })
    }
}

impl Links {
    /// Why the attempt is to be stopped, if it is, and the grace time that is left.
    fn stop_due(&self, state: &State, attempt: Attempt, run: &Run, now: Time) -> Option<StopOrder> {
        let results = || nodes_of(state, run).filter_map(|node| self.parts.result(attempt, node));
        let has_fault = results().any(|(finished, _)| is_fault(finished));
        let has_timed_out = results().any(|(finished, _)| finished.cause == Cause::TimedOut);
        let is_in_slice = || state.job(attempt.job).is_some_and(|job| job.request.is_in_slice());
        let reason = match (run.cancelled_by, run.stop.map(|stop| stop.cause)) {
            (Some(_), _) => StopReason::Cancelled,
            (_, Some(StopCause::Preempted { by, mode })) => StopReason::Preempted { by, mode },
            (_, Some(StopCause::Moved { by })) => StopReason::Moved { by },
            (_, Some(StopCause::Asked { .. })) => StopReason::Requeued,
            (_, Some(StopCause::NodeDown)) => StopReason::NodeDown,
            (_, Some(StopCause::LeaderEnded)) => StopReason::Over,
            _ if has_timed_out && is_in_slice() => StopReason::SliceOver,
            _ if has_timed_out => StopReason::TimeLimit,
            _ if has_fault => StopReason::NodeDown,
            _ => results().next().map(|_| StopReason::Over)?,
        };
        let can_use_grace = run.cancelled_by.is_none()
            && run.suspension.is_none()
            && !has_fault
            && nodes_of(state, run).next().is_some_and(|it| !self.is_clear(state, attempt, it));
        let left = run.stop.filter(|_| can_use_grace).map(|stop| stop.at + stop.grace - now);
        Some(StopOrder { reason, grace: left.unwrap_or_default().max(Span::ZERO) })
    }

    /// Tells the nodes on which the attempt runs whatever they have not heard.
    fn steer_parts(
        &mut self,
        draft: &Draft,
        job: &Job,
        run: &Run,
        stop: Option<StopOrder>,
        due: &mut Due,
    ) {
        let (state, attempt) = (&draft.state, Attempt { job: job.id, number: run.attempt });
        let is_launched = |leader: &Job| {
            let node = nodes_of(state, leader.run.as_ref()?).next()?;
            self.parts.get(attempt_of(leader)?, node)
        };
        let has_begun = is_launched(state.components(job).next().unwrap_or(job)).is_some();
        let (is_suspended, limit) = (run.suspension.is_some(), job.request.time_limit());
        for (share, node) in nodes_of(state, run).enumerate() {
            let is_linked = self.of(node).is_some();
            let part = self.parts.get_mut(attempt, node);
            let Some(part) = part.filter(|it| is_linked && it.result.is_none()) else { continue };
            let told = &mut part.told;
            let mut order = |kind| due.push((node.clone(), kind));
            if told.limit.replace(limit) != Some(limit) {
                order(OrderKind::Limit(attempt, limit));
            }
            let follows = share > 0 || job.spec.is_follower();
            if follows && has_begun && !std::mem::replace(&mut told.has_begun, true) {
                order(OrderKind::Begin(attempt));
            }
            if share == 0 && run.awaits_launch && !std::mem::replace(&mut told.is_to_confirm, true)
            {
                order(OrderKind::Confirm(attempt));
            }
            if told.is_suspended.replace(is_suspended) != Some(is_suspended) {
                if !is_suspended {
                    order(OrderKind::Resume(attempt));
                } else if stop.is_none() {
                    let hooks = &state.cluster().settings.preemption.suspend_hooks;
                    order(OrderKind::Suspend(attempt, hooks.clone()));
                }
            }
            if let Some(stop) = stop {
                let term_at = draft.now + stop.grace;
                if told.term_at.is_none_or(|earlier| term_at < earlier) {
                    told.term_at = Some(term_at);
                    order(OrderKind::Stop(attempt, stop));
                }
            }
        }
    }
}

fn job_concerned(fact: &Fact) -> Option<JobId> {
    match fact {
        Fact::Started(started) => Some(started.job),
        Fact::CancelRequested { job, .. }
        | Fact::StopRequested { job, .. }
        | Fact::LimitChanged { job, .. }
        | Fact::Suspended { job, .. }
        | Fact::Resumed { job, .. }
        | Fact::Requeued { job, .. }
        | Fact::Ended { job, .. } => Some(*job),
        _ => None,
    }
}

fn signals(state: &State, job: &Job, signal: Signal) -> Due {
    let (Some(run), Some(attempt)) = (&job.run, attempt_of(job)) else { return Due::new() };
    let reach = if signal.scope == SignalScope::Script { 1 } else { usize::MAX };
    let nodes = nodes_of(state, run).take(reach);
    nodes.map(|node| (node.clone(), OrderKind::Signal(attempt, signal))).collect()
}
