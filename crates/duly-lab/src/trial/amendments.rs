//! Changes that no submission can carry: to some tasks of an array, or to a job of the opening state.

use std::collections::BTreeMap;
use std::sync::Arc;

use duly_core::{Amended, Fact, Job, JobId, Request, Submitted, TaskSet, Uid, admit};

use super::{Event, site};
use crate::simulation::saving::carried_over;
use crate::{Recorder, SimError, Simulation};

/// By submission: each request, with the tasks that ended up with it. A plain job is the task 0.
#[derive(Default)]
pub(super) struct Amendments(BTreeMap<JobId, Vec<(Arc<Request>, TaskSet)>>);

impl Amendments {
    pub fn note(&mut self, job: &Job, request: Request) {
        let tasks = job.tasks.as_ref().map_or_else(|| [0].into(), |it| it.indexes.clone());
        let own = self.0.entry(job.origin()).or_default();
        own.iter_mut().for_each(|(_, others)| *others -= &tasks);
        own.retain(|(_, others)| !others.is_empty());
        match own.iter_mut().find(|(known, _)| **known == request) {
            Some((_, others)) => *others |= tasks,
            None => own.push((Arc::new(request), tasks)),
        }
    }

    /// For a submission that was changed as a whole since.
    pub fn forget(&mut self, origin: JobId) {
        self.0.remove(&origin);
    }

    pub fn into_events(self) -> impl Iterator<Item = (JobId, Event)> {
        self.0.into_iter().flat_map(|(origin, all)| {
            let job = origin.0 as i64;
            all.into_iter()
                .map(move |(request, tasks)| (origin, Event::Amend { job, tasks, request }))
        })
    }
}

/// A job that runs takes only the time limit.
pub(super) fn enact<R: Recorder>(
    to: &mut Simulation<R>,
    origin: JobId,
    tasks: &TaskSet,
    request: &Arc<Request>,
) -> Result<(), SimError> {
    let records: Vec<_> = to.state().records_of(origin).cloned().collect();
    for record in records {
        let all = record.tasks.as_ref().map(|it| &it.indexes);
        let part = all.filter(|all| !all.is_subset(tasks)).map(|all| all & tasks);
        let mut job = record.id;
        match part {
            Some(tasks) if tasks.is_empty() => continue,
            Some(tasks) => {
                job = to.state().next_job_id();
                to.input(vec![Fact::TasksSplit { from: record.id, tasks, job }])?;
            }
            None => {}
        }
        let request = Arc::new(carried_over(request, &record.request));
        let (spec, by) = (record.spec, Uid(0));
        let fact = if record.run.is_some() {
            Fact::LimitChanged { job, limit: request.uncut_limit(), by }
        } else {
            let (key, held, priority, array, dependency) = Default::default();
            let anew = Submitted {
                omitted: Default::default(),
                job,
                key,
                spec,
                request,
                held,
                priority,
                array,
                dependency,
            };
            let Submitted { spec, request, priority, .. } =
                admit::again(to.state(), to.now(), anew, &[]);
            // Only an order by time limits ranks it otherwise for the change.
            let is_by_limit = to.state().policy().order == duly_core::Order::ShortestLimit;
            let priority = if is_by_limit { priority } else { record.priority };
            Fact::Amended(Box::new(Amended { job, spec, request, priority, dependency: None, by }))
        };
        if site::applies(to, &fact) {
            to.input(vec![fact])?;
        }
    }
    Ok(())
}
