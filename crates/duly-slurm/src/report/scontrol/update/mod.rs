//! `scontrol update JobId=...`: reads each record, edits it, and sends it back whole.

mod draft;
mod keys;
mod resources;
mod times;
mod wants;

use duly_core::{
    Action, Change, Control, Hold, JobFilter, JobQuery, JobRef, JobView, Limit, Name, Phase,
    Problem, Reason, RefusalKind, Uid,
};

pub use self::draft::Draft;
use self::draft::{Edit, Objection};
use self::keys::{KEYS, Reach};
use super::hold::by_task;
use super::pairs::{Pair, Sign, slurm_words};
use super::{joined, query_for};
use crate::Failure;
use crate::report::asked::find_user;
use crate::report::job::Named;
use crate::report::{Backend, Context, reference_to};
use crate::syntax::format_tasks;

/// A record that somebody else changes meanwhile is read again, this often at most.
const MAX_TRIES: usize = 5;

pub struct JobUpdate {
    jobs: Jobs,
    /// In the order of [`KEYS`], since a count of CPUs is shared out among the new count of tasks.
    edits: Vec<(Reach, Edit)>,
    /// It adds to the time limit, or takes from it.
    is_relative: bool,
    sets_only_limit: bool,
}

enum Jobs {
    Listed(Vec<Named>),
    Named(Name, Option<Uid>),
}

impl JobUpdate {
    pub fn read(pairs: &[Pair], context: &Context) -> Result<Self, Failure> {
        let has_ids = pairs.iter().any(|pair| pair.is("JobId", 3));
        let (mut jobs, mut user, mut is_relative) = (None, None, false);
        let (mut edits, mut pairs) = (Vec::new(), pairs.iter());
        while let Some(pair) = pairs.next() {
            match pair.value.as_deref() {
                Some(list) if pair.is("JobId", 3) => jobs = Some(listed(list)?),
                None if pair.is("JobId", 3) => {
                    jobs = Some(listed(pairs.next().map_or("", |it| &it.word))?);
                }
                Some(name) if pair.is("JobName", 4) && !has_ids => {
                    jobs = Some(Jobs::Named(name.into(), None));
                }
                Some(name) if pair.is("UserId", 3) => {
                    let unknown = || Failure::new(1, format!("Invalid UserID: {name}"));
                    user = Some(find_user(name, context).ok_or_else(unknown)?);
                }
                _ => {
                    let at = keys::find(pair)?;
                    is_relative |= KEYS[at].name == "TimeLimit" && times::sign(pair).0 != Sign::Set;
                    edits.push((at, (KEYS[at].read)(pair, context)?));
                }
            }
        }
        if let Some(Jobs::Named(_, owner)) = &mut jobs {
            *owner = user;
        }
        edits.sort_by_key(|(at, _)| *at);
        let sets_only_limit = edits.iter().all(|(at, _)| KEYS[*at].name == "TimeLimit");
        let edits: Vec<_> = edits.into_iter().map(|(at, edit)| (KEYS[at].reach, edit)).collect();
        let nothing = || Failure::new(1, "No changes specified").because(keys::advice());
        let jobs = jobs.filter(|_| !edits.is_empty()).ok_or_else(nothing)?;
        Ok(Self { jobs, edits, is_relative, sets_only_limit })
    }

    /// A job that cannot be changed does not keep the others from being changed.
    pub fn apply(&self, backend: &mut dyn Backend) -> Result<(), Failure> {
        let jobs = match &self.jobs {
            Jobs::Listed(jobs) => jobs.clone(),
            Jobs::Named(name, owner) => named(name, *owner, backend)?,
        };
        joined(jobs.iter().filter_map(|job| self.apply_to_all(job, backend).err()))
    }

    /// The tasks that have finished are reported, once the others have been changed.
    fn apply_to_all(&self, named: &Named, backend: &mut dyn Backend) -> Result<(), Failure> {
        let records = named.records(backend)?;
        self.apply_to(named, backend)?;
        let lines = by_task(records.iter(), |it| it.ending().map(|_| "Job has already finished"));
        if lines.is_empty() {
            Ok(())
        } else {
            Err(Failure { status: 1, lines, causes: Vec::new() })
        }
    }

    fn apply_to(&self, named: &Named, backend: &mut dyn Backend) -> Result<(), Failure> {
        let (job, label, mut records) = (&named.job, named.spell(), named.live(backend)?);
        let fail = |words: &str| match label.contains('_') {
            true => Failure::new(1, format!("{label}: {words}")),
            false => Failure::new(1, format!("{words} for job {label}")),
        };
        let unknown = slurm_words(RefusalKind::UnknownJob);
        match &records[..] {
            [] if !named.records(backend)?.is_empty() => {
                return Err(fail("Job has already finished"));
            }
            [] if self.is_relative => {
                let text = format!("Could not load state information for job {label}: {unknown}");
                return Err(error(text));
            }
            [] => return Err(fail(unknown)),
            [first, _, ..] if self.is_relative && first.array.is_some() => {
                return Err(error("TimeLimit increment/decrement not supported for job arrays"));
            }
            _ => {}
        }
        let tell = |record: &JobView, objection| match (objection, &record.array) {
            (Objection::Said(failure), _) => failure,
            (Objection::Words(words, cause), Some(array)) => {
                let tasks = format_tasks(&array.indexes);
                Failure::new(1, format!("{}_{tasks}: {words}", array.id)).because(cause)
            }
            (Objection::Words(words, cause), None) => fail(words).because(cause),
        };
        // A new limit alone is one change, even for all the records of an array.
        if self.sets_only_limit && job.tasks.is_none() && records[0].spec.part.is_none() {
            let set = self.edited(&records[0]).and_then(|draft| {
                send(&Change::SetLimit { job: job.id, limit: draft.request.time_limit() }, backend)
            });
            return set.map_err(|objection| tell(&records[0], objection));
        }
        records.sort_by_key(has_the_arrays_id);
        joined(
            records
                .iter()
                .filter_map(|it| Some(tell(it, self.amend(it, MAX_TRIES, backend).err()?))),
        )
    }

    fn amend(
        &self,
        record: &JobView,
        tries: usize,
        backend: &mut dyn Backend,
    ) -> Result<(), Objection> {
        let mut draft = self.edited(record)?;
        let (hold, limit) = (draft.hold, draft.request.time_limit());
        let is_running_to_new_limit = record.run.is_some() && limit != record.request.uncut_limit();
        if record.run.is_some() {
            draft.request.limit = record.request.limit;
        }
        match draft.into_change().map(|it| backend.change(&it)).transpose()? {
            Some(Err(refusal)) if refusal.kind == RefusalKind::Outdated && tries > 1 => {
                let records = live(reference_to(record), backend)?;
                let gone = || Objection::new("Job has already finished", "it ended meanwhile");
                records.first().ok_or_else(gone)?;
                return records.iter().try_for_each(|it| self.amend(it, tries - 1, backend));
            }
            Some(Err(refusal)) => return Err(refusal.into()),
            _ => {}
        }
        if is_running_to_new_limit {
            set_limit(record, limit, backend)?;
        }
        hold.map_or(Ok(()), |action| control(action, reference_to(record), backend))
    }

    fn edited<'a>(&self, record: &'a JobView) -> Result<Draft<'a>, Objection> {
        let mut draft = Draft::of(record);
        // A limit is set for what is left of the job, and not for its slice.
        draft.request.limit = record.request.course().uncut.or(record.request.limit);
        for (reach, edit) in &self.edits {
            if *reach == Reach::Waiting && record.run.is_some() {
                let cause = "that can only be changed while the job waits";
                return Err(Objection::of_kind(RefusalKind::NotWaiting, cause));
            }
            edit(&mut draft)?;
        }
        times::check_least_limit(&draft)?;
        Ok(draft)
    }
}

fn has_the_arrays_id(record: &JobView) -> bool {
    record.array.is_some() && record.id == record.origin()
}

/// A limit that is set by an array's id is set for all of its tasks, and its last task has that id.
fn set_limit(record: &JobView, limit: Limit, backend: &mut dyn Backend) -> Result<(), Objection> {
    let differs = |it: &JobView| it.id != record.id && it.request.time_limit() != limit;
    if has_the_arrays_id(record) && live(record.id.into(), backend)?.iter().any(differs) {
        let cause = format!("this task has its array's id; change all of job {}", record.id);
        return Err(Objection::new("Requested operation is presently disabled", cause));
    }
    send(&Change::SetLimit { job: record.id, limit }, backend)
}

fn send(change: &Change, backend: &mut dyn Backend) -> Result<(), Objection> {
    Ok(backend.change(change)?.map(drop)?)
}

/// A priority of 0 is a hold, and any other lifts an operator's.
fn set_priority(draft: &mut Draft, priority: u32) -> Result<(), Objection> {
    let hold = match draft.record.phase {
        Phase::Waiting { reason: Reason::Held(hold), .. } => Some(hold),
        _ => None,
    };
    draft.hold = match (priority, hold) {
        (0, _) => Some(Action::Hold),
        (_, Some(Hold::Operator)) => Some(Action::Release),
        (_, Some(Hold::User)) => {
            let words = "Job is in held state, pending scheduler release";
            return Err(Objection::new(words, "scontrol release lifts its owner's hold"));
        }
        (_, None) => None,
    };
    if let Ok(priority) = priority.try_into() {
        draft.forget_requeued_hold();
        (draft.spec.priority, draft.spec.nice) = (Some(priority), 0);
    }
    Ok(())
}

fn control(action: Action, job: JobRef, backend: &mut dyn Backend) -> Result<(), Objection> {
    let filter = JobFilter { jobs: vec![job], ..JobFilter::default() };
    let problems = backend.control(&Control { action, filter, is_forced: false })?;
    let object = |it: &Problem| {
        Objection::new(super::hold::explain(action, it.kind), "a priority of 0 is a hold")
    };
    problems.first().map(object).map_or(Ok(()), Err)
}

/// The records that wait or run.
fn live(job: JobRef, backend: &mut dyn Backend) -> Result<Vec<JobView>, Failure> {
    backend.jobs(&JobQuery { ended_since: None, ..query_for(job) })
}

fn listed(list: &str) -> Result<Jobs, Failure> {
    let unknown = || Failure::new(1, format!("Invalid job id specified for job {list}"));
    let jobs = Named::list(list).map_err(|cause| unknown().because(cause))?;
    if jobs.is_empty() { Err(unknown()) } else { Ok(Jobs::Listed(jobs)) }
}

fn named(
    name: &Name,
    owner: Option<Uid>,
    backend: &mut dyn Backend,
) -> Result<Vec<Named>, Failure> {
    let (names, users) = (vec![name.clone()], Vec::from_iter(owner));
    let filter = JobFilter { names, users, ..JobFilter::default() };
    let mut records = backend.jobs(&JobQuery { filter, ..JobQuery::default() })?;
    records.sort_by_key(has_the_arrays_id);
    match records.is_empty() {
        true => Err(error(format!("No jobs with name '{name}'"))),
        false => Ok(records.iter().map(Named::of).collect()),
    }
}

fn error(text: impl std::fmt::Display) -> Failure {
    Failure::error(1, "scontrol", text)
}
