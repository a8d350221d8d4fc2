//! What the agents are told once a step is on disk.

use duly_core::{Exit, Fact, Job, JobId, NodeId, Span, Time};
use duly_store::Store;
use duly_wire::{Attempt, Cause, Finished, Launch, Order, OrderKind};

use super::draft::Draft;
use super::links::{attempt_of, run_of};
use super::{Engine, LinkId};

/// What a node must hear about an attempt.
enum Due {
    Launch(Attempt),
    Other(OrderKind),
}

impl<S: Store> Engine<S> {
    pub(super) fn orders(&mut self, draft: &Draft) -> Vec<(LinkId, Order)> {
        let news = self.links.take_news();
        let state = &self.state;
        let is_cancelled = |job: &Job| job.run.as_ref().is_some_and(|it| it.cancelled_by.is_some());
        let mut due = Vec::new();

        // An agent that has just attached gets all that it lacks, whenever that was decided.
        for (&node, running) in &news.greetings {
            for (job, attempt) in
                state.scripts_on(node).filter_map(|it| Some((it, attempt_of(it)?)))
            {
                if is_cancelled(job) {
                    due.push((node, Due::Other(OrderKind::Stop(attempt))));
                } else if !running.contains(&attempt) {
                    due.push((node, Due::Launch(attempt)));
                }
            }
            let stale = running.iter().filter(|attempt| run_of(state, node, **attempt).is_none());
            due.extend(stale.map(|attempt| (node, Due::Other(OrderKind::Stop(*attempt)))));
        }
        let running = |id: &JobId| {
            let job = state.job(*id)?;
            Some((job.run.as_ref()?.allocation.script_node()?, attempt_of(job)?))
        };
        let not_greeted = |id| running(id).filter(|(node, _)| !news.greetings.contains_key(node));
        due.extend(draft.facts().filter_map(|fact| match fact {
            Fact::Started(started) => {
                not_greeted(&started.job).map(|(node, it)| (node, Due::Launch(it)))
            }
            Fact::CancelRequested { job, .. } => {
                not_greeted(job).map(|(node, it)| (node, Due::Other(OrderKind::Stop(it))))
            }
            Fact::Signalled { job, signal, .. } => {
                running(job).map(|(node, it)| (node, Due::Other(OrderKind::Signal(it, *signal))))
            }
            _ => None,
        }));
        let forget = |(node, finished, _): &(_, Finished, _)| {
            (*node, Due::Other(OrderKind::Forget(finished.attempt)))
        };
        due.extend(news.ends.iter().map(forget));

        due.into_iter().filter_map(|(node, due)| self.address(node, due, draft.now)).collect()
    }

    /// An order for an agent that is away is dropped: its next greeting brings it up again.
    fn address(&mut self, node: NodeId, due: Due, now: Time) -> Option<(LinkId, Order)> {
        let link = self.links.of(node)?;
        let kind = match due {
            Due::Other(kind) => kind,
            Due::Launch(attempt) => match self.launch(attempt) {
                Ok(launch) => OrderKind::Launch(Box::new(launch)),
                Err(note) => {
                    let (cause, exit) = (Cause::LaunchFailed, Exit { code: 1, signal: 0 });
                    let note = Some(note.into());
                    let finished =
                        Finished { attempt, ago: Span::ZERO, cause, exit, usage: None, note };
                    self.links.note_end(node, finished, now);
                    return None;
                }
            },
        };
        Some((link, Order { as_of: self.journal_length, kind }))
    }

    fn launch(&self, attempt: Attempt) -> Result<Launch, String> {
        let job = self.state.view(attempt.job).ok_or("the job is gone")?;
        let program = job.spec.program.as_ref().ok_or("the job has no script")?;
        let blob = |id| self.store.blob(id).map_err(|error| error.to_string());
        let (script, environment) = (blob(program.script)?, blob(program.environment)?);
        let cluster = self.state.cluster();
        let grace = cluster.settings.margins.grace;
        Ok(Launch { attempt, cluster: cluster.name.clone(), job, script, environment, grace })
    }
}
