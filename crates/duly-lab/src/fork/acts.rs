//! Doing in a fork what people and nodes did in the record.

use std::collections::BTreeMap;

use duly_core::{
    Action, Allocation, Amended, Caller, Change, ClosureKind, Cluster, Control, Dependency, Ending,
    Fact, Flow, Job, JobFilter, JobId, JobRef, JobView, NodeId, Outcome, Share, Stop, Submitted,
    Target, TaskSet, Time, Uid, admit,
};

use super::other_policy::is_policys_doing;
use super::tape::{Act, Event};
use super::twist::Wish;
use super::{Fork, Halt, Task, Work};
use crate::simulation::saving::carried_over;

impl Fork<'_> {
    pub(super) fn enact(&mut self, event: &Event, work: &Work) -> Result<(), Halt> {
        let twist = self.twist;
        match &event.act {
            _ if event.is_forced && twist.undone.is_some() => Ok(()),
            Act::Pass { is_unprovoked } => {
                let is_due = self.next_pass.is_some_and(|due| due <= self.now);
                if is_due || *is_unprovoked { self.pass(work) } else { Ok(()) }
            }
            Act::Submit(submitted) => self.submit(submitted),
            Act::Revive(revived) => self.revive(revived),
            Act::Control { action: Action::Hold | Action::UserHold, jobs, .. }
                if twist.released == Some(jobs.id) =>
            {
                Ok(())
            }
            Act::Control { action: Action::Cancel, by, jobs }
                if twist.uncancelled == Some((jobs.id, *by)) =>
            {
                Ok(())
            }
            Act::Control { action, by, jobs } => self.control(*action, *by, jobs),
            Act::Lose { .. } if twist.has_no_faults => Ok(()),
            Act::Lose { task, nodes, stop } => self.lose(*task, nodes, *stop),
            Act::About { fact, .. } if twist.has_own_policy && is_policys_doing(fact) => Ok(()),
            Act::About { jobs, fact: Fact::Gauged { flows, .. } } => self.gauge(jobs, flows),
            Act::About { jobs, fact } => self.tell(jobs, fact, work),
            Act::Site(fact) => {
                work.spend(match fact {
                    Fact::NodeReady(_)
                    | Fact::NodeLost(_)
                    | Fact::NodeOpened { .. }
                    | Fact::NodePressure { .. } => 0,
                    _ => self.state.job_count() as u64,
                })?;
                twist.site_fact(fact, &self.state).map_or(Ok(()), |fact| self.change_site(&fact))
            }
        }
    }

    fn submit(&mut self, recorded: &Submitted) -> Result<(), Halt> {
        let (origin, mut submitted) = (recorded.job, recorded.clone());
        let Submitted { spec, request, dependency, array, held, .. } = &mut submitted;
        let indexes = array.as_ref().map(|array| &array.indexes);
        let wish = Wish { origin, indexes, spec, request, dependency, is_running: false };
        self.twist.alter(wish, self.tape, &self.state, self.now);
        self.rename_neighbours(request);
        *held &= self.twist.released != Some(origin);
        let past = self.retarget(dependency);
        if self.twist.has_own_policy {
            return self.submit_under_own_policy(submitted, &past);
        }
        let mut submitted = admit::again(&self.state, self.now, submitted, &past);
        if self.keeps_priorities() {
            submitted.priority = recorded.priority;
        }
        self.note_own_id(origin, submitted.job);
        self.apply(&Fact::Submitted(submitted))?;
        self.remove_absent(origin)
    }

    /// Gives the terms this fork's ids, and returns the finished records that they name.
    pub(super) fn retarget(&self, dependency: &mut Option<Box<Dependency>>) -> Vec<JobView> {
        let mut past = BTreeMap::new();
        for term in dependency.iter_mut().flat_map(|it| &mut it.terms) {
            let origin = self.own_id(self.tape.origin_of(term.target.id()));
            past.extend(self.past.get_key_value(&origin));
            term.target = self.own_target(term.target);
        }
        past.into_values().flatten().cloned().collect()
    }

    fn amend(&mut self, own: JobId, recorded: &Amended) -> Result<(), Halt> {
        let Some(job) = self.state.job(own) else { return Ok(()) };
        let mut amended = Amended { job: own, ..recorded.clone() };
        let Amended { spec, request, dependency, .. } = &mut amended;
        if request.checkpointing().is_some() {
            *request = carried_over(request, &job.request).into();
        }
        let (origin, is_running) = (self.task_of(job).origin, job.run.is_some());
        let indexes = job.tasks.as_ref().map(|tasks| &tasks.indexes);
        let wish = Wish { origin, indexes, spec, request, dependency, is_running };
        self.twist.alter(wish, self.tape, &self.state, self.now);
        self.rename_neighbours(request);
        let past = self.retarget(dependency);
        if let Some(dependency) = dependency {
            admit::judge_again(&self.state, self.now, dependency, indexes, &past);
        }
        if self.twist.has_own_policy {
            self.treat_amendment(&mut amended);
        }
        self.apply_if_it_can(&Fact::Amended(Box::new(amended)))
    }

    fn own_target(&self, target: Target) -> Target {
        let task = match target {
            Target::Array(id) => return Target::Array(self.own_id(id)),
            Target::Task(id, index) => return Target::Task(self.own_id(id), index),
            Target::Job(id) => match self.tape.split.get(&id) {
                Some(task) => task,
                None => return Target::Job(self.own_id(id)),
            },
        };
        // It was named by an id of its own. Here it may have another, or none yet.
        let origin = self.own_id(task.origin);
        let live = self
            .state
            .records_of(origin)
            .filter_map(|it| Some((it.id, &it.tasks.as_ref()?.indexes)));
        let past = self.past.get(&origin).into_iter().flatten();
        let mut all = live.chain(past.filter_map(|it| Some((it.id, &it.array.as_ref()?.indexes))));
        let own = all.find(|(id, all)| *id != origin && all.len() == 1 && all.contains(task.index));
        own.map_or(Target::Task(origin, task.index), |(id, _)| Target::Job(id))
    }

    /// They end as if they had succeeded, which releases what depends on their array.
    pub(super) fn remove_absent(&mut self, origin: JobId) -> Result<(), Halt> {
        let Some(tasks) = self.twist.absent.get(&origin) else { return Ok(()) };
        for job in self.records(origin, tasks)? {
            self.apply(&Fact::Ended { job, ending: Ending::bare(self.now, Outcome::Completed) })?;
        }
        Ok(())
    }

    /// The records of just these tasks, which are split from others where need be.
    fn records(&mut self, origin: JobId, wanted: &TaskSet) -> Result<Vec<JobId>, Halt> {
        let parts: Vec<_> = (self.state.records_of(self.own_id(origin)))
            .map(|job| {
                let all = job.tasks.as_ref().map(|tasks| &tasks.indexes);
                (job.id, all.filter(|all| !all.is_subset(wanted)).map(|all| all & wanted))
            })
            .collect();
        let mut records = Vec::new();
        for (from, part) in parts {
            match part {
                None => records.push(from),
                Some(tasks) if tasks.is_empty() => {}
                Some(tasks) => {
                    let job = self.state.next_job_id();
                    self.apply(&Fact::TasksSplit { from, tasks, job })?;
                    records.push(job);
                }
            }
        }
        Ok(records)
    }

    fn control(&mut self, action: Action, by: Uid, jobs: &JobRef) -> Result<(), Halt> {
        let jobs = vec![JobRef { id: self.own_id(jobs.id), tasks: jobs.tasks.clone() }];
        let filter = JobFilter { jobs, ..JobFilter::default() };
        let caller = &Caller::owner(by);
        let control = Control { action, filter, is_forced: true };
        self.apply_admitted(admit::control(&self.state, self.now, caller, &control).facts)
    }

    /// What the act did to promises follows on the tape.
    fn apply_admitted(&mut self, facts: Vec<Fact>) -> Result<(), Halt> {
        let is_on_tape = |fact: &&Fact| {
            matches!(
                fact,
                Fact::PromiseRisk { .. }
                    | Fact::PromiseVoided { .. }
                    | Fact::SlotHeld { .. }
                    | Fact::SlotDropped { .. }
            )
        };
        facts.iter().filter(|fact| !is_on_tape(fact)).try_for_each(|fact| self.apply(fact))
    }

    fn lose(
        &mut self,
        task: Task,
        nodes: &[NodeId],
        stop: Option<(Stop, Time)>,
    ) -> Result<(), Halt> {
        let mut there = nodes.iter().flat_map(|node| self.state.jobs_on(*node));
        let lost = there.find(|job| self.task_of(job) == task).map(|job| job.id);
        drop(there);
        let Some(job) = lost else { return Ok(()) };
        let run = self.state.job(job).and_then(|it| it.run.as_ref());
        match stop {
            None => self.end(job, Outcome::NodeFailed),
            Some(_) if run.is_some_and(|it| it.stop.is_some() || it.cancelled_by.is_some()) => {
                Ok(())
            }
            Some((stop, release_by)) => self.apply(&Fact::StopRequested { job, stop, release_by }),
        }
    }

    /// Only a job that runs here has readings.
    fn gauge(&mut self, jobs: &JobRef, flows: &[Flow]) -> Result<(), Halt> {
        let index = jobs.tasks.as_ref().and_then(TaskSet::min).unwrap_or(0);
        let is_it = |job: &&Job| job.run.is_some() && Task::of(job).index == index;
        let own = self.state.records_of(self.own_id(jobs.id)).find(is_it).map(|job| job.id);
        own.map_or(Ok(()), |job| self.apply(&Fact::Gauged { job, flows: flows.to_vec() }))
    }

    fn tell(&mut self, jobs: &JobRef, recorded: &Fact, work: &Work) -> Result<(), Halt> {
        let is_void = match recorded {
            Fact::LimitChanged { .. } => self.twist.limits.covers(jobs.id),
            Fact::Amended(_) | Fact::Throttled { .. } | Fact::Reranked { .. } => false,
            Fact::PromiseVoided { .. } if self.twist.released == Some(jobs.id) => true,
            _ => !self.twist.keeps_promise_of(jobs.id),
        };
        let records = match &jobs.tasks {
            _ if is_void => return Ok(()),
            Some(tasks) => self.records(jobs.id, tasks)?,
            None => vec![self.own_id(jobs.id)],
        };
        for own in records {
            if let Fact::Promised { promise, .. } = recorded {
                work.spend_on_plan(&self.state)?;
                let facts = admit::promise_again(&self.state, self.now, own, promise);
                facts.iter().try_for_each(|fact| self.apply(fact))?;
                continue;
            }
            if let Fact::Reranked { priorities, .. } = recorded {
                priorities.iter().try_for_each(|(_, priority)| self.rerank(own, *priority))?;
                continue;
            }
            if let Fact::Amended(amended) = recorded {
                self.amend(own, amended)?;
                continue;
            }
            let mut fact = recorded.clone();
            if let Fact::LimitChanged { job, .. }
            | Fact::Throttled { array: job, .. }
            | Fact::PromiseRisk { job, .. }
            | Fact::PromiseVoided { job }
            | Fact::SlotHeld { job, .. }
            | Fact::SlotDropped { job } = &mut fact
            {
                *job = own;
            }
            self.apply_if_it_can(&fact)?;
        }
        Ok(())
    }

    fn change_site(&mut self, fact: &Fact) -> Result<(), Halt> {
        match fact {
            Fact::NodeClosed { node, closure } if closure.kind == ClosureKind::Down => {
                let names = self.state.cluster().nodes.get(node.index()).map(|it| it.name.clone());
                let (nodes, reason) = (names.into_iter().collect(), closure.reason.clone());
                let change = Change::CloseNodes { nodes, kind: closure.kind, reason };
                let caller = &Caller::owner(closure.by);
                let changed = admit::change(&self.state, self.now, caller, change);
                self.apply_admitted(changed.map(|it| it.facts).unwrap_or_default())
            }
            Fact::Configured(cluster) => {
                // The record had no job in the way of this change. Those of the fork make way.
                if self.state.clone().apply(self.now, fact).is_err() {
                    let (state, running) = (&self.state, self.state.running_jobs());
                    let doomed = running.filter(|job| !survives(job, state.cluster(), cluster));
                    for job in doomed.map(|job| job.id).collect::<Vec<_>>() {
                        self.end(job, Outcome::NodeFailed)?;
                    }
                }
                self.apply(fact)?;
                let nodes = (0..).map(NodeId).take(cluster.nodes.len());
                let mut revived = nodes.filter(|_| self.twist.has_no_faults).map(Fact::NodeReady);
                revived.try_for_each(|fact| self.apply(&fact))
            }
            fact => self.apply(fact),
        }
    }
}

/// Whether a running job has all that it holds, unchanged and in order, in the new cluster.
fn survives(job: &Job, old: &Cluster, new: &Cluster) -> bool {
    let Some(Allocation { partition, shares, licences }) =
        job.run.as_ref().map(|it| &it.allocation)
    else {
        return true;
    };
    let position =
        |share: &Share| new.nodes.iter().position(|it| *it == old.nodes[share.node.index()]);
    let positions: Option<Vec<_>> = shares.iter().map(position).collect();
    positions.is_some_and(|positions| positions.is_sorted())
        && new.partitions.iter().any(|it| it.name == old.partitions[partition.index()].name)
        && (licences.is_empty() || old.licences == new.licences)
}
