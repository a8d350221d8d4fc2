//! Listing jobs, a page at a time. A page costs nothing for the jobs before it.

use std::ops::ControlFlow;

use duly_core::{
    Caller, JobFilter, JobId, JobQuery, JobView, Limit, Name, Phase, Private, Role, State, Status,
    Time,
};
use duly_lab::{Chronicle, InquiryError, Stamp, find_job};
use duly_slurm::report::{Named, reason_of};
use duly_slurm::syntax::{STATE_NAMES, fold_hosts, format_tasks, parse_state, state_name};
use duly_store::Place;
use schemars::JsonSchema;
use serde::Serialize;

use super::Call;
use super::answer::{Json, Script};
use super::params::{Kind, LIMIT, Param};
use crate::Pace;
use crate::problem::Problem;

/// With so many passed over, a page ends short.
const MOST_LOOKED_AT: usize = 20_000;
const LIVE: [Status; 4] = [Status::Waiting, Status::Running, Status::Suspended, Status::Stopping];

const CURSOR: Param = Param::query(
    "cursor",
    Kind::Numbers { separators: ".", counts: &[1, 3] },
    "The `next` of the page before. Repeat the other parameters with it.",
);
const STATE: Param =
    Param::query("state", Kind::Choice(states), "Only those in this state, of any age.");
const ENDED_SINCE: Param =
    Param::query("ended_since", Kind::Time, "Adds those that ended at or after this time.");
const ID: Param =
    Param::query("id", Kind::Number(0, 1 << 53), "Only this job or array, of any age.");
const MINE: Param = Param::query("mine", Kind::Flag, "Only the caller's.");
const USER: Param = Param::query("user", Kind::Text, "Only those of the user with this name.");
const ACCOUNT: Param = Param::query("account", Kind::Text, "Only those of this account.");
const PARTITION: Param = Param::query("partition", Kind::Text, "Only those of this partition.");
const NAME: Param = Param::query("name", Kind::Text, "Only those with this name.");
const NODE: Param = Param::query("node", Kind::Text, "Only those that run or ran on this node.");
pub(super) const FILTERS: &[Param] =
    &[STATE, ENDED_SINCE, ID, MINE, USER, ACCOUNT, PARTITION, NAME, NODE, LIMIT, CURSOR];

#[derive(Serialize, JsonSchema)]
pub(super) struct Jobs {
    jobs: Vec<Job>,
    /// The cursor of the next page. Only the last page has none, though others may be short.
    next: Option<String>,
}

/// A job, or those tasks of an array that share one record.
#[derive(Serialize, JsonSchema)]
struct Job {
    /// As paths take it.
    job: String,
    id: u64,
    array: Option<u64>,
    /// As in `0-9`.
    tasks: Option<String>,
    name: String,
    user: String,
    uid: u32,
    account: Option<String>,
    qos: Option<String>,
    partition: String,
    /// As Slurm names it, and so is the reason.
    state: &'static str,
    reason: String,
    submitted: Stamp,
    /// While a promise is open.
    promised: Option<Stamp>,
    planned: Option<Stamp>,
    /// The forecast start.
    p50: Option<Stamp>,
    p90: Option<Stamp>,
    started: Option<Stamp>,
    ended: Option<Stamp>,
    exit_code: Option<u8>,
    signal: Option<u8>,
    time_limit_s: Option<i64>,
    /// A host list.
    nodes: Option<String>,
    node_count: u32,
    cpus: u64,
    memory_mib: u64,
    gpus: u64,
}

/// After which record a page begins.
#[derive(Clone, Copy)]
enum Cursor {
    Live(Option<JobId>),
    Ended(Place),
}

fn states() -> Vec<&'static str> {
    let of_jobs = STATE_NAMES.iter().filter(|row| row.2.is_some_and(|it| it != Status::Requeued));
    of_jobs.map(|row| row.0).collect()
}

pub(super) async fn list(call: Call) -> Result<Json<Jobs>, Problem> {
    let values = &call.values;
    let names = |param: &Param| Vec::from_iter(values.text(param).map(Name::from));
    let status = values.text(&STATE).and_then(|it| parse_state(&it).ok()?);
    let id = values.number(&ID).map(JobId);
    let filter = JobFilter {
        jobs: Vec::from_iter(id.map(Into::into)),
        users: Vec::from_iter(values.flag(&MINE).then(|| call.peer().uid)),
        names: names(&NAME),
        partitions: names(&PARTITION),
        accounts: names(&ACCOUNT),
        nodes: names(&NODE),
        statuses: Vec::from_iter(status),
        ..JobFilter::default()
    };
    let of_any_age = (status.is_some() || id.is_some()).then_some(Time::MIN);
    let ended_since = values.time(&ENDED_SINCE).map(|it| it.0).or(of_any_age);
    let ended_since = ended_since.filter(|_| status.is_none_or(|it| !LIVE.contains(&it)));
    let cursor = match values.numbers(&CURSOR)[..] {
        [origin, task, id] => {
            Cursor::Ended(Place { origin, first_task: task.try_into().unwrap_or(u32::MAX), id })
        }
        ref id => Cursor::Live(id.first().copied().map(JobId)),
    };
    let query = JobQuery { filter, ended_since, ..JobQuery::default() };
    let (user, limit) = (values.text(&USER), values.limit());
    call.read(Pace::Quick, move |chronicle, caller| {
        Ok(Json::of(&page(chronicle, caller, (query, user), cursor, limit)?))
    })
    .await
}

fn page(
    chronicle: &dyn Chronicle,
    caller: &Caller,
    (mut query, user): (JobQuery, Option<String>),
    from: Cursor,
    limit: usize,
) -> Result<Jobs, Problem> {
    let (state, mut jobs) = (chronicle.state(), Vec::new());
    let sight = state.sight(caller);
    if sight.hides(Private::Jobs) && caller.role < Role::Coordinator {
        query.filter.users = vec![caller.uid];
    }
    let (mut last, mut looked_at, mut has_more) = (from, 0, false);
    let mut visit = |job: JobView, cursor: Cursor| {
        let job = sight
            .job(job)
            .filter(|it| user.as_deref().is_none_or(|name| *it.spec.owner.name == *name));
        // A next page must not tell that the filters match a private job.
        has_more = (job.is_some() && jobs.len() == limit) || looked_at == MOST_LOOKED_AT;
        if has_more {
            return ControlFlow::Break(());
        }
        looked_at += 1;
        if job.is_some() || looked_at == MOST_LOOKED_AT {
            last = cursor;
        }
        jobs.extend(job.map(|it| Job::of(&it, state)));
        ControlFlow::Continue(())
    };
    let place = match from {
        Cursor::Ended(place) => Some(place),
        Cursor::Live(after) => {
            let first = JobId(after.map_or(0, |it| it.0.saturating_add(1)));
            let live = state.views_from(&query.filter, first).try_for_each(|job| {
                let cursor = Cursor::Live(Some(job.id));
                visit(job, cursor)
            });
            live.is_continue().then(Place::default)
        }
    };
    if let Some(place) = place {
        chronicle.each_ended_after(&query, place, &mut |job| {
            let cursor = Cursor::Ended(Place::of(&job));
            visit(job, cursor)
        })?;
    }
    let next = has_more.then(|| match last {
        Cursor::Live(id) => id.unwrap_or(JobId::MIN).to_string(),
        Cursor::Ended(Place { origin, first_task, id }) => format!("{origin}.{first_task}.{id}"),
    });
    Ok(Jobs { jobs, next })
}

impl Job {
    fn of(job: &JobView, state: &State) -> Self {
        let (planned, forecast) = match &job.phase {
            Phase::Waiting { planned, forecast, .. } => (planned.as_ref(), forecast.as_deref()),
            _ => (None, None),
        };
        let is_many = job.array.as_ref().is_some_and(|array| array.indexes.len() > 1);
        let exit = job.ending().filter(|_| job.run.is_some()).map(|ending| ending.exit);
        let nodes =
            job.run.as_ref().map(|run| Vec::from_iter(run.shares.iter().map(|it| it.node.clone())));
        Self {
            job: if is_many { job.id.to_string() } else { Named::of(job).spell() },
            id: job.id.0,
            array: job.array.as_ref().map(|array| array.id.0),
            tasks: job.array.as_ref().map(|array| format_tasks(&array.indexes)),
            name: job.spec.name.to_string(),
            user: job.spec.owner.name.to_string(),
            uid: job.spec.owner.uid.0,
            account: job.spec.account.as_deref().map(Into::into),
            qos: job.spec.qos.as_deref().map(Into::into),
            partition: job.partitions().join(","),
            state: state_name(job.status()),
            reason: reason_of(job),
            submitted: Stamp(job.submitted),
            promised: state.job(job.id).and_then(|it| it.promise.as_ref()).map(|it| Stamp(it.by)),
            planned: planned.and_then(|it| it.start).map(Stamp),
            p50: forecast.map(|it| Stamp(it.p50)),
            p90: forecast.map(|it| Stamp(it.p90)),
            started: job.run.as_ref().map(|run| Stamp(run.started)),
            ended: job.ending().map(|ending| Stamp(ending.at)),
            exit_code: exit.map(|it| it.code),
            signal: exit.map(|it| it.signal),
            time_limit_s: match job.request.time_limit() {
                Limit::Finite(limit) => Some(limit.as_seconds()),
                Limit::Unlimited => None,
            },
            nodes: nodes.map(|it| fold_hosts(&it)),
            node_count: job.size.nodes,
            cpus: job.size.cpus,
            memory_mib: job.size.memory_mib,
            gpus: job.size.gpus,
        }
    }
}

/// The one that the path names. One that is private is not found.
pub(super) async fn find(call: &Call) -> Result<JobView, Problem> {
    let label = call.job();
    call.read(Pace::Quick, move |chronicle, caller| {
        let job = chronicle.state().sight(caller).job(find_job(chronicle, &label)?.0);
        let label = Named::parse(&label).map_or(label, |it| it.spell());
        Ok(job.ok_or_else(|| InquiryError::NotFound(format!("there is no job {label}")))?)
    })
    .await
}

pub(super) async fn script(call: Call) -> Result<Script, Problem> {
    let job = find(&call).await?;
    Ok(Script(call.backend.script(call.peer(), job.id).await?))
}
