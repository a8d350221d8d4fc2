//! What must hold, judged from the model nodes and from the store.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::*;
use duly_lab::{AuditRequest, Audited, Memory, Recorder, Verifier, Work, audit};
use duly_store::Store;
use duly_wire::Attempt;

use crate::disk::Disk;
use crate::events;
use crate::node::{Node, Process};
use crate::work::Script;

/// The processes that really run never hold more than a node or the cluster has, or pass an array's
/// throttle. No job has two attempts at once.
pub fn nothing_is_over_allocated(
    hardware: &[duly_core::Node],
    licence_count: u64,
    nodes: &[Node],
    now: Time,
) {
    let mut jobs = BTreeMap::<JobId, (Attempt, &JobView)>::new();
    for (declared, node) in hardware.iter().zip(nodes) {
        node_is_not_over_allocated(
            declared,
            &node.counted(now).map(|(_, it)| it).collect::<Vec<_>>(),
        );
        for (attempt, process) in node.counted(now) {
            let other = jobs.insert(attempt.job, (attempt, process.job.as_ref().unwrap()));
            assert!(other.is_none_or(|(other, _)| other == attempt), "{attempt:?} has a twin");
        }
    }
    let jobs = || jobs.values().map(|(_, job)| job);
    let licences = jobs().flat_map(|job| &job.request.licences).map(|(_, count)| count);
    assert!(licences.sum::<u64>() <= licence_count, "too many licences are in use");
    for array in jobs().filter_map(|job| job.array.as_ref()) {
        let running = jobs().filter(|job| job.origin() == array.id).count();
        assert!(array.throttle.is_none_or(|most| running <= most as usize));
    }
}

/// A suspended process keeps all but its CPUs, and the GPUs that a hook has freed.
fn node_is_not_over_allocated(node: &duly_core::Node, processes: &[&Process]) {
    let shares = |holds: fn(&Process) -> bool| {
        processes.iter().filter(move |it| holds(it)).map(|it| it.share().unwrap())
    };
    let jobs = || processes.iter().flat_map(|it| &it.job).map(|job| job.id).collect::<Vec<_>>();
    let cpus: u32 = shares(|it| !it.is_suspended).map(|share| share.cpus).sum();
    assert!(cpus <= node.cpus, "{} runs {cpus} CPUs, for {:?}", node.name, jobs());
    assert!(shares(|_| true).map(|share| share.memory_mib).sum::<u64>() <= node.memory_mib);
    let mut gpus = 0;
    for pool in &node.pools {
        let is_gpu = *pool.name == *GPU;
        let holders = if is_gpu { shares(|it| !it.has_lent_gpus) } else { shares(|_| true) };
        let held = holders.flat_map(|share| &share.pools);
        let held = held.filter(|held| (&held.name, &held.kind) == (&pool.name, &pool.kind));
        let count: u64 = held.map(|held| held.count).sum();
        assert!(count <= pool.count, "{} holds {count} of {pool:?}", node.name);
        gpus += if is_gpu { count } else { 0 };
    }
    let whole = shares(|it| !it.has_lent_gpus).filter(|it| it.gpu_share.is_none());
    let devices: BTreeSet<_> = whole.flat_map(|it| it.gpus.iter()).collect();
    assert_eq!(devices.len() as u64, gpus, "a whole GPU is shared");
    let mut parts = BTreeMap::<_, u64>::new();
    for (share, part) in shares(|_| true).filter_map(|it| Some((it, it.gpu_share?))) {
        let device = share.gpus.iter().next().unwrap();
        let used = parts.entry(device).or_default();
        *used += part.shards;
        assert!(*used <= part.of && !devices.contains(&device), "GPU {device} is overfull");
    }
}

/// What runs on a node that is out of touch is given up when that is set down, or has long been
/// silent. Either way it is closed.
pub fn excuse_abandoned(before: &State, after: &State, nodes: &mut [Node]) {
    let closures = [before, after].into_iter().flat_map(|state| {
        state.header().closures.into_iter().map(|(id, _)| &state.cluster().nodes[id.index()].name)
    });
    for name in closures.filter(|name| !after.is_ready(after.node_id(name).unwrap())) {
        let attempts = |state: &State| -> BTreeSet<_> {
            let jobs = state.jobs_on(state.node_id(name).unwrap());
            jobs.map(|job| Attempt { job: job.id, number: job.run.as_ref().unwrap().attempt })
                .collect()
        };
        let node = nodes.iter_mut().find(|node| node.name == *name).unwrap();
        node.excused.extend(attempts(before).difference(&attempts(after)));
    }
}

/// A job that is to end before a node has heard of its suspension is only told to stop.
pub fn excuse_unsuspended(state: &State, node: &mut Node) {
    let is_suspended = |attempt: &Attempt| {
        let run = state.job(attempt.job).and_then(|job| job.run.as_ref());
        run.is_some_and(|run| run.attempt == attempt.number && run.suspension.is_some())
    };
    let unsuspended = node.attempts.iter().filter(|(_, it)| !it.is_suspended).map(|(id, _)| *id);
    node.excused.extend(unsuspended.filter(|it| node.doomed.contains(it) && is_suspended(it)));
}

pub fn sickness_closes(state: &State, node: &Node, now: Time) {
    let is_open = state.node_id(&node.name).is_some_and(|id| state.closure(id).is_none());
    assert!(!(is_open && now < node.sick_until), "{} is sick and open", node.name);
}

pub fn limits_have_arrived(state: &State, node: &Node, now: Time) {
    for (attempt, process) in node.alive(now) {
        let runs = |job: &&Job| job.run.as_ref().is_some_and(|run| run.attempt == attempt.number);
        let limit = state.job(attempt.job).filter(runs).map(|job| job.request.time_limit());
        assert!(limit.is_none_or(|it| it == process.limit), "{attempt:?} has an old limit");
    }
}

/// An attempt that started under a promise and came to its own end was `Launched` once. No other
/// was launched more often, or without its script, and no node was asked of one with no promise.
pub fn promised_launches_are_recorded(disk: &Disk, nodes: &[Node]) {
    let (mut state, mut launches) = (State::default(), BTreeMap::new());
    let starts = nodes.iter().flat_map(|node| &node.starts);
    let scripts: BTreeSet<_> = starts.filter(|it| it.1.is_some()).map(|it| it.0).collect();
    for entry in disk.entries(1, usize::MAX).unwrap() {
        for fact in &entry.facts {
            let attempt =
                |job: &JobId| Attempt { job: *job, number: state.job(*job).unwrap().restarts + 1 };
            match fact {
                Fact::Started(Started { job, .. }) => {
                    let origin = state.job(*job).unwrap().origin();
                    let mut kin = state.jobs_from(origin).map(|(it, _)| it);
                    if kin
                        .any(|it| it.origin() == origin && it.run.is_none() && it.promise.is_some())
                    {
                        launches.insert(attempt(job), 0);
                    }
                }
                Fact::Launched { job } => {
                    let count = launches.get_mut(&attempt(job)).expect("it had a promise");
                    *count += 1;
                    assert!(*count == 1 && scripts.contains(&attempt(job)), "{fact:?}");
                }
                Fact::Ended { job, ending } => {
                    let has_run = matches!(ending.outcome, Outcome::Completed | Outcome::Failed);
                    assert!(!has_run || launches.get(&attempt(job)) != Some(&0), "{fact:?}");
                }
                _ => {}
            }
            state.apply(entry.at, fact).unwrap();
        }
    }
    assert!(nodes.iter().flat_map(|it| &it.confirmations).all(|it| launches.contains_key(it)));
}

/// The whole journal keeps every rule of `duly verify`. Returns the events in it.
pub fn the_journal_is_sound(disk: &Disk) -> Vec<&'static str> {
    let (mut verifier, mut state, mut seen) = (Verifier::default(), State::default(), Vec::new());
    let entries = disk.entries(1, usize::MAX).unwrap();
    let mut after_pruning = Vec::new();
    for (length, entry) in entries.iter().enumerate() {
        if length > 0 && length % entries.len().div_ceil(4) == 0 {
            after_pruning.push(Verifier::resume(&state, length as u64));
        }
        after_pruning.iter_mut().chain([&mut verifier]).for_each(|it| it.check(entry));
        seen.extend(events::of_pass(&state, entry));
        for fact in &entry.facts {
            seen.extend(events::of_fact(&state, fact));
            if let Fact::NodeClosed { node, closure: Closure { ailment: Some(_), .. } } = fact {
                let is_passing = |it: &Closure| it.ailment.is_some_and(Ailment::is_passing);
                assert!(state.closure(*node).is_none_or(is_passing), "{fact:?} overwrites");
            }
            state.apply(entry.at, fact).unwrap();
        }
    }
    assert_eq!(verifier.finish(), []);
    after_pruning.into_iter().for_each(|it| assert_eq!(it.finish(), [], "after pruning"));
    seen
}

/// However the controller and the nodes failed meanwhile, the longest waits replay exactly.
pub fn waits_replay_exactly(disk: &Disk) {
    let (mut memory, mut state) = (Memory::default(), State::default());
    for entry in disk.entries(1, usize::MAX).unwrap() {
        let mut finished = Vec::new();
        entry.facts.iter().for_each(|fact| finished.extend(state.apply(entry.at, fact).unwrap()));
        memory.record(entry, &mut finished).unwrap();
    }
    let wait = |job: &JobView| Some((job.run.as_ref()?.started - job.submitted, job.id));
    let waits: BTreeSet<_> = memory.finished().filter_map(wait).collect();
    let chronicle = memory.chronicle(state);
    for (_, job) in waits.into_iter().rev().step_by(8).take(2) {
        let subject = Audited::Job(job.to_string());
        let request = AuditRequest { subject, by: None, account: None };
        let found = audit(&chronicle, &request, &Work::default()).unwrap();
        assert!(found.replay_exact && found.unfinished.is_none(), "{}", found.json());
    }
}

/// A state that was read back from the store at some step, and has followed the journal since.
pub struct Shadow {
    pub state: State,
    pub length: u64,
}

impl Shadow {
    /// Each recorded pass must be what this state would have decided.
    pub fn follow(&mut self, disk: &Disk, live: &State) {
        for entry in disk.entries(self.length + 1, usize::MAX >> 1).unwrap() {
            if let Source::Pass { policy_version } = entry.source {
                assert_eq!(decide(&self.state, entry.at).facts, entry.facts);
                assert_eq!(policy_version, self.state.policy_version());
            }
            for fact in &entry.facts {
                self.state.apply(entry.at, fact).unwrap();
            }
            self.length += 1;
        }
        assert!(self.state == *live, "the restored state differs from the live one");
    }
}

/// Every task of every acknowledged job is in history once, with the result that its node saw.
/// Nothing else is there but their earlier attempts, so a retry made no second job and a refusal
/// made none.
pub fn everything_is_accounted_for(
    disk: &Disk,
    accepted: &BTreeMap<JobId, Submission>,
    nodes: &[Node],
) -> Vec<JobView> {
    let query = JobQuery { ended_since: Some(Time::MIN), ..JobQuery::default() };
    let history = disk.finished(&query).unwrap();
    let attempts = disk.finished(&JobQuery { earlier_attempts: true, ..query }).unwrap();
    let indexes =
        |set: Option<&TaskSet>| set.map_or(vec![None], |set| set.iter().map(Some).collect());
    let tasks = |id, set| indexes(set).into_iter().map(move |index| (id, index));
    let mut found: Vec<_> = history
        .iter()
        .flat_map(|job| tasks(job.origin(), job.array.as_ref().map(|it| &it.indexes)))
        .collect();
    found.sort_unstable();
    let expected = accepted.iter().flat_map(|(id, job)| {
        let followers = (1..=job.components.len() as u64).map(|it| (JobId(id.0 + it), None));
        tasks(*id, job.array.as_ref().map(|it| &it.indexes)).chain(followers)
    });
    assert_eq!(found, expected.collect::<Vec<_>>());

    let mut started = BTreeMap::<Attempt, Vec<(&Name, Option<Script>)>>::new();
    for node in nodes {
        for (attempt, script) in &node.starts {
            let starts = started.entry(*attempt).or_default();
            assert!(starts.iter().all(|(on, _)| **on != node.name), "{attempt:?} started twice");
            starts.push((&node.name, *script));
        }
    }
    let is_revived = |it: &&JobView| it.status() != Status::Requeued && !history.contains(it);
    let revived: BTreeSet<_> = attempts.iter().filter(is_revived).map(JobView::origin).collect();
    for job in &history {
        let restarts = attempts.iter().filter(|it| it.id == job.id).map(|it| it.restarts);
        // A task that came back among others got its own id only after that.
        let first = if job.array.is_some() { restarts.clone().min().unwrap() } else { 0 };
        assert!(first == 0 || revived.contains(&job.origin()));
        assert!(restarts.eq(first..=job.restarts), "job {} lacks an attempt", job.id);
    }
    let facts = disk.entries(1, usize::MAX).unwrap().into_iter().flat_map(|entry| entry.facts);
    let amended: Vec<_> =
        facts.filter_map(|it| if let Fact::Amended(it) = it { Some(it) } else { None }).collect();
    let with_scripts: BTreeSet<_> = started
        .iter()
        .filter(|(_, on)| on.iter().any(|it| it.1.is_some()))
        .map(|(it, _)| *it)
        .collect();
    for job in &attempts {
        let Some(run) = &job.run else {
            assert!(matches!(job.status(), Status::Cancelled | Status::Deadline));
            continue;
        };
        let attempt = Attempt { job: job.id, number: run.attempt };
        let starts = started.remove(&attempt).unwrap_or_default();
        let mut scripts = starts.iter().filter_map(|(_, script)| *script);
        let script = scripts.next();
        assert_eq!(scripts.next(), None, "the script of {attempt:?} started twice");
        let has_leader_run =
            job.leader().is_some_and(|job| with_scripts.contains(&Attempt { job, ..attempt }));
        let may_be_absent = matches!(job.status(), Status::Cancelled);
        assert!(
            (script.is_none() && (!has_leader_run || may_be_absent))
                || starts.len() == run.shares.len(),
            "{attempt:?} started in part"
        );
        let was_failed = nodes.iter().any(|node| node.failed.contains(&attempt));
        let outcome = job.ending().unwrap().outcome;
        assert!(
            outcome != Outcome::Completed || nodes.iter().all(|it| !it.saves.contains(&attempt)),
            "{attempt:?} only saved, and is said to have completed"
        );
        if !(was_failed && matches!(outcome, Outcome::LaunchFailed | Outcome::NodeFailed)) {
            result_is_true(
                job,
                script,
                nodes
                    .iter()
                    .any(|it| it.timeouts.contains(&attempt) || it.saves.contains(&attempt)),
            );
        }
        assert!(job.spec.begin.is_none_or(|begin| begin <= run.started));
        // `duly verify` follows dependencies and names as they change. This knows the first only.
        let submission = &accepted[&job.leader().unwrap_or(job.origin())];
        let is_singleton = submission.dependency.as_ref().is_some_and(|it| it.singleton);
        let bears = |it: &Amended| {
            it.spec.owner == job.spec.owner && (is_singleton || it.dependency.is_some())
        };
        let mut terms = submission.dependency.iter().flat_map(|it| &it.terms);
        let has_second_end = (is_singleton && !revived.is_empty())
            || terms.any(|term| revived.contains(&term.target.id()));
        if !job.spec.is_follower() && !has_second_end && !amended.iter().any(|it| bears(it)) {
            dependency_held(job, run.started, submission, &history, &attempts);
        }
    }
    assert_eq!(started, BTreeMap::new(), "these ran, and are not in history");
    history
}

/// `job` is an attempt that the controller started.
fn result_is_true(job: &JobView, script: Option<Script>, has_timed_out: bool) {
    let (ending, run) = (job.ending().unwrap(), job.run.as_ref().unwrap());
    let cause = run.stop.map(|stop| stop.cause);
    match ending.outcome {
        Outcome::Completed if job.spec.is_follower() => {
            assert_eq!(cause, Some(StopCause::LeaderEnded))
        }
        Outcome::Completed | Outcome::Failed => {
            let script = script.expect("it ran");
            assert_eq!(ending.exit, Exit { code: script.exit_code, signal: 0 });
            assert_eq!(ending.outcome == Outcome::Completed, script.exit_code == 0);
            assert!(ending.at - run.started >= script.runs);
        }
        Outcome::TimedOut => assert!(has_timed_out, "no node saw job {} time out", job.id),
        Outcome::Cancelled { .. } => {}
        Outcome::Preempted { by } => {
            assert!(matches!(cause, Some(StopCause::Preempted { by: it, .. }) if it == by))
        }
        Outcome::Requeued(StopCause::SliceEnded | StopCause::SliceLost) => {
            assert!(job.request.is_in_slice() || matches!(cause, Some(StopCause::Moved { .. })))
        }
        Outcome::Requeued(told) => {
            assert_eq!(cause, Some(told), "job {} was lost", job.id);
            assert_eq!(job.spec.requeue, Some(true));
        }
        Outcome::NodeFailed if cause == Some(StopCause::NodeDown) => {}
        Outcome::Deadline
        | Outcome::DependencyFailed
        | Outcome::LaunchFailed
        | Outcome::OutOfMemory
        | Outcome::NodeFailed => {
            panic!("job {} was lost: {ending:?}", job.id)
        }
    }
}

fn dependency_held(
    job: &JobView,
    start: Time,
    submission: &Submission,
    history: &[JobView],
    attempts: &[JobView],
) {
    let Some(dependency) =
        submission.dependency.as_ref().filter(|it| it.singleton || !it.terms.is_empty())
    else {
        return;
    };
    let has_ended = |it: &&JobView| it.ending().unwrap().at <= start;
    let has_succeeded = |it: &&JobView| has_ended(it) && it.status() == Status::Completed;
    let has_index =
        |it: &JobView, index| it.array.as_ref().is_some_and(|it| it.indexes.contains(index));
    let holds = |term: &Term| {
        let mut targets: Vec<_> =
            history.iter().filter(|it| it.origin() == term.target.id()).collect();
        let own_index = job.array.as_ref().and_then(|array| array.indexes.min());
        let index = match (term.target, term.condition) {
            (Target::Task(_, index), _) => Some(index),
            (_, Condition::SameIndexSucceeded) => {
                own_index.filter(|own| targets.iter().any(|it| has_index(it, *own)))
            }
            _ => None,
        };
        targets.retain(|it| index.is_none_or(|index| has_index(it, index)));
        match term.condition {
            Condition::Begun(delay) => {
                let begun = |it: &JobView| {
                    let first = attempts.iter().find(|attempt| attempt.id == it.id).unwrap();
                    first.run.as_ref().map_or(it.ending().unwrap().at, |run| run.started)
                };
                targets.iter().all(|it| begun(it) + delay <= start)
            }
            Condition::Ended => targets.iter().all(has_ended),
            Condition::Succeeded | Condition::SameIndexSucceeded => {
                targets.iter().all(has_succeeded)
            }
            Condition::Failed => {
                targets.iter().all(has_ended) && !targets.iter().all(has_succeeded)
            }
        }
    };
    let is_namesake =
        |it: &&JobView| (it.spec.owner.uid, &it.spec.name) == (job.spec.owner.uid, &job.spec.name);
    let mut earlier = history.iter().filter(is_namesake).filter(|it| it.origin() < job.origin());
    let singleton = dependency.singleton.then(|| earlier.all(|it| has_ended(&it)));
    let mut terms = dependency.terms.iter().map(holds).chain(singleton);
    let is_met = if dependency.join == Join::All { terms.all(|it| it) } else { terms.any(|it| it) };
    assert!(is_met, "job {} started against {dependency:?}", job.id);
}
