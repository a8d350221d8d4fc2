//! By when a waiting job is sure to be eligible.

use crate::state::{Standing, Waiting};
use crate::{Condition, Job, JobId, Reason, State, Target, Term, Time, Verdict};

/// Why no time can be put on a job's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unbounded {
    KeptBack(Reason),
    /// It depends on this job, whose course is not sure.
    Dependency(JobId),
    Namesake,
    Guest,
    Heterogeneous,
    /// It needs what a job with no time limit, or a suspended one, holds or will.
    Endless,
    NoPlace,
}

pub(super) fn by(
    state: &State,
    now: Time,
    job: &Job,
    waiting: &Waiting,
) -> Result<Time, Unbounded> {
    match (waiting.standing, waiting.shape.obstacle, &job.dependency) {
        _ if job.spec.part.is_some() => Err(Unbounded::Heterogeneous),
        (Standing::Queued, ..) => Ok(Time::MIN),
        (Standing::Timed(time), ..) => Ok(time),
        (Standing::KeptBack(Reason::Dependency), None, Some(dependency)) => {
            if dependency.singleton && !state.is_first_of_its_name(job) {
                return Err(Unbounded::Namesake);
            }
            // Even where any one term will do, that may be the last.
            dependency.terms.iter().try_fold(job.spec.begin.unwrap_or(Time::MIN), |time, term| {
                let settled = settled_by(state, now, job, term);
                Ok(time.max(settled.ok_or(Unbounded::Dependency(term.target.id()))?))
            })
        }
        (Standing::KeptBack(Reason::Dependency), Some(reason), _)
        | (Standing::KeptBack(reason), ..) => Err(Unbounded::KeptBack(reason)),
        (Standing::Doomed, ..) => Err(Unbounded::KeptBack(Reason::DependencyFailed)),
    }
}

/// Another owner could hold the target, or requeue it, so only the job's own owner's count.
fn settled_by(state: &State, now: Time, job: &Job, term: &Term) -> Option<Time> {
    let record = match (&term.verdict, term.target) {
        (Verdict::Met(time), _) => return Some(*time),
        (Verdict::Failed, _) => return Some(Time::MIN),
        (Verdict::Open, Target::Job(id)) => state.jobs.get(&id)?,
        _ => return None,
    };
    let target = Some(&record.job).filter(|it| it.spec.owner.uid == job.spec.owner.uid)?;
    let is_guest = |partition| state.site.preemptible(&target.spec, partition).is_some();
    if let Some(run) = &target.run {
        let is_sure = run.suspension.is_none()
            && run.stop.is_none_or(|stop| !stop.requeue)
            && !is_guest(run.allocation.partition)
            && target.spec.part.is_none()
            && !target.request.is_in_slice();
        return is_sure.then(|| run.expected_end(now));
    }
    // One that has just been held has its slot until the next pass.
    let waiting = record.waiting.as_ref().filter(|_| target.hold.is_none())?;
    let slot = &state.slots.get(&waiting.rank)?.slot;
    let start = target.promise.as_ref()?.by.max(slot.start);
    match term.condition {
        Condition::Begun(delay) => Some(start + delay),
        _ if waiting.shape.scopes.iter().any(|scope| is_guest(scope.partition)) => None,
        _ => Some(start + waiting.shape.window),
    }
}
