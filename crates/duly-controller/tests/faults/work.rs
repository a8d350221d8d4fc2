//! Random jobs, steps and commands.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use duly_controller::Call;
use duly_core::admit::step::StepRequest;
use duly_core::*;
use duly_store::blob_id;
use duly_wire::{StepEnd, SubmitRequest};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;

use crate::economy;
use crate::site::{ACCOUNTS, LICENCE, QOS, RESERVATIONS, USERS, pick};

/// All that a model job does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Script {
    pub runs: Span,
    pub exit_code: u8,
    pub when_told: Habit,
}

/// What it does when it is told to save.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Saves,
    /// It saves, and asks to be requeued.
    Requeues,
    Ignores,
    Dies,
}

const HABITS: [Habit; 4] = [Habit::Saves, Habit::Requeues, Habit::Ignores, Habit::Dies];

impl Script {
    pub fn decode(bytes: &[u8]) -> Self {
        let runs = Span(i64::from_le_bytes(bytes[2..].try_into().unwrap()));
        Self { runs, exit_code: bytes[0], when_told: HABITS[bytes[1] as usize] }
    }

    fn encode(self) -> Vec<u8> {
        [&[self.exit_code, self.when_told as u8][..], &self.runs.0.to_le_bytes()].concat()
    }
}

fn request(random: &mut ChaCha8Rng) -> Request {
    let mut request = Request {
        tasks: random.random_ratio(3, 4).then(|| random.random_range(1..=6)),
        limit: random
            .random_ratio(9, 10)
            .then(|| Limit::Finite(Span::minutes(random.random_range(1..=6)))),
        cpus_per_task: random.random_range(1..=2),
        exclusive: random.random_ratio(1, 10),
        memory: *[
            Memory::Unspecified,
            Memory::PerCpu(300),
            Memory::PerCpu(700),
            Memory::PerNode(1500),
            Memory::All,
        ]
        .choose(random)
        .unwrap(),
        licences: random
            .random_ratio(1, 8)
            .then(|| (LICENCE.into(), random.random_range(1..=2)))
            .into_iter()
            .collect(),
        reservation: random.random_ratio(1, 10).then(|| RESERVATIONS[0].into()),
        least_limit: random.random_ratio(1, 4).then(|| Span::minutes(1)),
        ..Request::default()
    };
    let partitions: [&[&str]; 6] =
        [&[], &[], &["upper"], &["upper", "all"], &["urgent"], &["all", "urgent"]];
    request.partitions =
        partitions.choose(random).unwrap().iter().map(|name| Name::from(*name)).collect();
    if random.random_ratio(1, 5) {
        (request.min_nodes, request.max_nodes) = (2, Some(random.random_range(2..=3)));
        let max_wait = random.random::<bool>().then_some(Span::seconds(20));
        request.switches = random.random::<bool>().then_some(Switches { count: 1, max_wait });
    }
    if random.random_ratio(1, 3) {
        let kind = [None, None, Some("a100"), Some("v100")].choose(random).unwrap().map(Name::from);
        let per = *[Per::Node, Per::Task, Per::Job].choose(random).unwrap();
        request.gres.push(GresRequest {
            name: GPU.into(),
            kind,
            count: random.random_range(1..=3),
            per,
        });
    }
    if random.random_ratio(1, 8) {
        request.gres.push(GresRequest {
            name: "disk".into(),
            kind: None,
            count: 1,
            per: Per::Node,
        });
    }
    if random.random_ratio(1, 3) {
        economy::add_wants(random, &mut request);
    }
    request
}

/// One that needs little, so that it finds gaps, and has a choice of nodes.
fn small_request(random: &mut ChaCha8Rng) -> Request {
    let limit = Some(Limit::Finite(Span::minutes(2)));
    let mut request =
        Request { tasks: Some(pick(random, &[1, 1, 2, 4])), limit, ..Request::default() };
    match random.random_range(0..4) {
        0 => request.change_wants(|wants| wants.data = vec![economy::BULKY.into()]),
        1 => economy::add_wants(random, &mut request),
        _ => {}
    }
    request
}

fn dependency(random: &mut ChaCha8Rng, known: &[JobId]) -> Dependency {
    use Condition::*;
    let conditions =
        [Begun(Span::ZERO), Begun(Span::minutes(1)), Ended, Succeeded, Failed, SameIndexSucceeded];
    let terms = (0..random.random_range(0..=2)).filter_map(|_| {
        let id = *known[known.len().saturating_sub(8)..].choose(random)?;
        let target = if random.random_ratio(1, 8) { Target::Task(id, 1) } else { Target::Job(id) };
        Some(Term { condition: *conditions.choose(random)?, target, verdict: Verdict::Open })
    });
    Dependency {
        terms: terms.collect(),
        join: if random.random_ratio(1, 4) { Join::Any } else { Join::All },
        singleton: random.random_ratio(1, 5),
        cancel_if_failed: random.random(),
    }
}

/// In a `thrifty` world most jobs are made to be sliced, moved, priced or compared with their likes.
pub fn submission(
    random: &mut ChaCha8Rng,
    now: Time,
    state: &State,
    known: &[JobId],
    is_thrifty: bool,
) -> SubmitRequest {
    let exit_code = if random.random_ratio(1, 4) { random.random_range(1..=9) } else { 0 };
    let when_told = if random.random() { Habit::Saves } else { pick(random, &HABITS) };
    let mut script = Script { runs: Span(random.random_range(1..240_000)), exit_code, when_told };
    let mut submission = any_submission(random, now, known);
    if random.random_ratio(if is_thrifty { 5 } else { 1 }, 6) && submission.components.is_empty() {
        make_thrifty(random, now, state, &mut submission, &mut script);
    }
    let script = script.encode();
    Arc::make_mut(&mut submission.spec).program = Some(Box::new(program(&script)));
    let spec = &submission.spec;
    submission.components.iter_mut().for_each(|it| it.spec = Arc::clone(spec));
    SubmitRequest { submission, script, environment: Vec::new() }
}

fn make_thrifty(
    random: &mut ChaCha8Rng,
    now: Time,
    state: &State,
    job: &mut Submission,
    script: &mut Script,
) {
    let spec = Arc::make_mut(&mut job.spec);
    if random.random_ratio(3, 4) {
        (job.request, job.promise, job.dependency) = (small_request(random), None, None);
    }
    match (random.random_range(0..10), economy::whole_node(random, state)) {
        (0..6, Some(request)) => {
            (job.request, job.array, script.runs) = (request, None, Span::seconds(20));
        }
        (5 | 6, _) if random.random() => {
            let limit = Some(Limit::Finite(Span::minutes(3)));
            (spec.name, job.request) =
                (economy::FUSSY.into(), Request { limit, cpus_per_task: 2, ..Request::default() });
            job.array = Some(Box::new(ArraySpec { indexes: (0..12).collect(), throttle: None }));
            (script.runs, script.exit_code) = (Span::seconds(20), 0);
        }
        (7, _) => {
            let deadline = Some(now + Span::minutes(random.random_range(10..25)));
            spec.timing = Some(Box::new(Timing { deadline, ..Timing::default() }));
            (job.array, job.promise) = (None, None);
            job.request.change_wants(|wants| wants.seeks_cheapest = true);
        }
        _ => {
            economy::checkpointable(random, &mut job.request);
            (spec.requeue, script.runs) = (None, script.runs + Span::seconds(60));
        }
    }
}

fn program(script: &[u8]) -> Program {
    Program {
        script: blob_id(script),
        environment: blob_id(&[]),
        source: None,
        arguments: Box::default(),
        work_dir: Path::new("/").into(),
        stdin: None,
        stdout: None,
        stderr: None,
        append_output: false,
        umask: 0o022,
    }
}

fn any_submission(random: &mut ChaCha8Rng, now: Time, known: &[JobId]) -> Submission {
    let user = random.random_range(0..USERS.len());
    let owner = User { uid: Uid(user as u32 + 1), gid: 1, name: USERS[user].into() };
    let warning = Warning { signal: Signal { number: 10, scope: SignalScope::Script }, lead_s: 15 };
    let spec = JobSpec {
        account: random.random_ratio(3, 4).then(|| pick(random, &ACCOUNTS).0.into()),
        qos: random.random_ratio(3, 4).then(|| pick(random, &QOS).into()),
        requeue: random.random_ratio(1, 8).then_some(false),
        warning: random.random::<bool>().then_some(warning),
        nice: i32::from(random.random_ratio(1, 10)),
        begin: random
            .random_ratio(1, 10)
            .then(|| now + Span::seconds(random.random_range(-60..300))),
        timing: random.random_ratio(1, 12).then(|| {
            let deadline = Some(now + Span::minutes(random.random_range(5..20)));
            Box::new(Timing { deadline, ..Timing::default() })
        }),
        ..JobSpec::new(owner, pick(random, &["a", "b", "c"]).into())
    };
    let array = random.random_ratio(1, 4).then(|| ArraySpec {
        indexes: (0..random.random_range(1..=6)).collect(),
        throttle: random.random_ratio(1, 2).then(|| random.random_range(1..=2)),
    });
    let count =
        if array.is_none() && random.random_ratio(1, 4) { random.random_range(1..=2) } else { 0 };
    // Half are small and plain, or few would start beside each other, let alone be preempted.
    let plain = Request { limit: Some(Limit::Finite(Span::minutes(5))), ..Request::default() };
    let is_plain = count > 0 && random.random();
    let request = |random: &mut ChaCha8Rng| if is_plain { plain.clone() } else { request(random) };
    let component = |_| {
        let request = Request { tasks: Some(random.random_range(1..=2)), ..request(random) };
        Component { spec: Arc::new(spec.clone()), request }
    };
    let components = (0..count).map(component).collect();
    Submission {
        key: Some(SubmissionKey(random.random())),
        spec: Arc::new(spec),
        request: request(random),
        held: random.random_ratio(1, 15),
        array: array.map(Box::new),
        dependency: random.random_ratio(1, 4).then(|| Box::new(dependency(random, known))),
        groups: Vec::new(),
        components,
        promise: random.random_ratio(1, 4).then(|| ask(random, now)),
    }
}

fn ask(random: &mut ChaCha8Rng, now: Time) -> Ask {
    let by = random.random::<bool>().then(|| now + Span::minutes(random.random_range(1..40)));
    Ask { by, ..Ask::default() }
}

/// A promise for a recent job: a guarantee, or one that was made elsewhere.
pub fn promise(random: &mut ChaCha8Rng, now: Time, known: &[JobId]) -> Option<Change> {
    let job = *known[known.len().saturating_sub(6)..].choose(random)?;
    Some(Change::Promise(vec![(job, Ask { is_external: random.random(), ..ask(random, now) })]))
}

/// Another limit for a job that runs, or for any other.
pub fn limit(random: &mut ChaCha8Rng, state: &State, known: &[JobId]) -> Option<Change> {
    let job = match random.random() {
        true => started_job(random, state)?.id,
        false => *known[known.len().saturating_sub(12)..].choose(random)?,
    };
    Some(Change::SetLimit { job, limit: Limit::Finite(Span::minutes(random.random_range(1..=6))) })
}

/// Another name, dependency, rank or request, for any job or for one task of an array.
pub fn amendment(random: &mut ChaCha8Rng, state: &State, known: &[JobId]) -> Option<Amendment> {
    let jobs: Vec<_> = state.jobs_from(JobId::MIN).map(|(job, _)| job.id).collect();
    let mut amendment = Amendment::of(&state.view(*jobs.choose(random)?)?);
    if random.random() {
        amendment.tasks = amendment.tasks.map(|tasks| tasks.min().into_iter().collect());
    }
    match random.random_range(0..7) {
        0 => amendment.spec.name = pick(random, &["a", "b", "c"]).into(),
        1 => {
            amendment.dependency = Some(Box::new(Dependency {
                singleton: false,
                ..dependency(
                    random,
                    &known[..known
                        .partition_point(|it| *it < state.job(amendment.job).unwrap().origin())],
                )
            }))
        }
        2 => amendment.spec.priority = std::num::NonZeroU32::new(random.random()),
        3 => amendment.spec.qos = Some(pick(random, &QOS).into()),
        4 => economy::add_wants(random, &mut amendment.request),
        5 => amendment.request.partitions = request(random).partitions,
        _ => amendment.request = request(random),
    }
    Some(amendment)
}

pub fn forced(call: Call) -> Call {
    match call {
        Call::Change(change) => Call::Change(Change::Forced(Box::new(change))),
        Call::Control(control) => Call::Control(Control { is_forced: true, ..control }),
        other => other,
    }
}

pub fn control(random: &mut ChaCha8Rng, known: &[JobId]) -> Option<Control> {
    let signal = Action::Signal(Signal { number: 10, scope: SignalScope::All });
    let action =
        *[Action::Cancel, Action::Hold, Action::Release, Action::Release, signal].choose(random)?;
    let id = *known[known.len().saturating_sub(12)..].choose(random)?;
    let tasks = random.random_ratio(1, 3).then(|| TaskSet::from([1, random.random_range(0..6)]));
    Some(Control {
        action,
        is_forced: false,
        filter: JobFilter { jobs: vec![JobRef { id, tasks }], ..JobFilter::default() },
    })
}

fn about(job: JobView, action: Action) -> Control {
    let named = JobRef { id: job.origin(), tasks: job.array.map(|array| array.indexes) };
    Control {
        action,
        filter: JobFilter { jobs: vec![named], ..JobFilter::default() },
        is_forced: false,
    }
}

/// Suspends, resumes or requeues a job that has started.
pub fn interruption(random: &mut ChaCha8Rng, state: &State) -> Option<Control> {
    let job = state.view(started_job(random, state)?.id)?;
    let action = match job.phase {
        Phase::Suspended(_) => pick(random, &[Action::Resume, Action::Resume, Action::Requeue]),
        _ => pick(random, &[Action::Suspend, Action::Resume, Action::Requeue, Action::RequeueHeld]),
    };
    Some(about(job, action))
}

/// What a script does once it has saved.
pub fn own_requeue(job: JobView) -> (Caller, Call) {
    (Caller::user(job.spec.owner.uid), Call::Control(about(job, Action::Requeue)))
}

pub fn gauge(random: &mut ChaCha8Rng, state: &State) -> Option<Call> {
    let job = started_job(random, state)?.id;
    Some(economy::gauge(random, job))
}

/// Requeues a job that has finished, or some tasks of an array.
pub fn revival(random: &mut ChaCha8Rng, state: &State, known: &[JobId]) -> Option<Control> {
    let is_apt = |id: &JobId| state.job(*id).is_none_or(|job| job.tasks.is_some());
    let apt: Vec<_> = known.iter().copied().filter(is_apt).collect();
    let id = (!apt.is_empty()).then(|| pick(random, &apt))?;
    let tasks = random.random_bool(0.3).then(|| (0..random.random_range(1..4)).collect());
    Some(Control {
        action: pick(random, &[Action::Requeue, Action::Requeue, Action::RequeueHeld]),
        filter: JobFilter { jobs: vec![JobRef { id, tasks }], ..JobFilter::default() },
        is_forced: false,
    })
}

/// Lets go what is held, and cancels only what can never start. So a job that the scheduler has
/// overlooked fails the test, as does one that is told in vain that waiting will help.
pub fn unblocking(
    job: JobView,
    accepted: &BTreeMap<JobId, Submission>,
    is_idle: bool,
) -> Option<Control> {
    // Admission does not ask whether any nodes could run a held job.
    let came_held = accepted.get(&job.origin()).is_some_and(|it| it.held);
    let action = match &job.phase {
        Phase::Suspended(suspension) if suspension.is_held => Action::Resume,
        Phase::Waiting { reason, detail, .. } => match (reason, detail.as_deref()) {
            (Reason::Held(_), _) => Action::Release,
            (Reason::DependencyFailed | Reason::ReservationGone, _) => Action::Cancel,
            (Reason::TooWide, _) if job.spec.part.is_some() || came_held => Action::Cancel,
            // Prices may have risen past its cap.
            (_, _) if job.request.wants().max_cost.is_some() && is_idle => Action::Cancel,
            (_, Some(Detail::Breach(breach))) if !breach.waiting_helps => Action::Cancel,
            _ => return None,
        },
        _ => return None,
    };
    Some(about(job, action))
}

fn started_job<'a>(random: &mut ChaCha8Rng, state: &'a State) -> Option<&'a Job> {
    let jobs = state.jobs_from(JobId::MIN).map(|(job, _)| job);
    jobs.filter(|job| job.run.is_some()).collect::<Vec<_>>().choose(random).copied()
}

/// Starts a step, or ends one.
pub fn step(random: &mut ChaCha8Rng, now: Time, state: &State) -> Option<Call> {
    let job = started_job(random, state)?;
    let run = job.run.as_ref()?;
    if let Some(step) = run.steps.iter().find(|step| step.ending.is_none())
        && random.random()
    {
        let ending = Ending::bare(now, pick(random, &[Outcome::Completed, Outcome::Failed]));
        return Some(Call::EndStep(StepEnd {
            job: job.id,
            attempt: run.attempt,
            number: step.number,
            ending,
        }));
    }
    Some(Call::StartStep(Box::new(StepRequest {
        tasks: random.random::<bool>().then(|| random.random_range(1..=3)),
        min_nodes: random.random_range(1..=2),
        gpus: random.random_ratio(1, 4).then_some((1, Per::Node)),
        key: random.random(),
        exact: random.random(),
        overlap: random.random_ratio(1, 4),
        ..StepRequest::new(job.id, "step".into())
    })))
}
