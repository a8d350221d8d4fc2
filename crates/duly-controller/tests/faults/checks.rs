//! What must hold, judged from the model nodes and from the store.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::*;
use duly_store::Store;

use crate::disk::Disk;
use crate::node::Node;
use crate::work::Script;

/// The processes that really run never hold more than a node has, or pass an array's throttle.
pub fn nothing_is_over_allocated(cluster: &Cluster, nodes: &[Node], now: Time) {
    let processes = nodes.iter().flat_map(|node| node.attempts.values()).filter(|it| it.ends > now);
    let jobs: Vec<&JobView> = processes.filter_map(|process| process.job.as_ref()).collect();
    for node in &cluster.nodes {
        let shares = jobs.iter().flat_map(|job| &job.run.as_ref().unwrap().shares);
        let shares: Vec<_> = shares.filter(|share| share.node == node.name).collect();
        assert!(shares.iter().map(|share| share.cpus).sum::<u32>() <= node.cpus);
        assert!(shares.iter().map(|share| share.memory_mib).sum::<u64>() <= node.memory_mib);
        let pools = || shares.iter().flat_map(|share| &share.pools);
        for pool in &node.pools {
            let held = pools().filter(|held| (&held.name, &held.kind) == (&pool.name, &pool.kind));
            assert!(held.map(|held| held.count).sum::<u64>() <= pool.count);
        }
        let devices: BTreeSet<_> = shares.iter().flat_map(|share| share.gpus.iter()).collect();
        let gpus: u64 = pools().filter(|held| *held.name == *GPU).map(|held| held.count).sum();
        assert_eq!(devices.len() as u64, gpus, "a GPU is shared");
    }
    for array in jobs.iter().filter_map(|job| job.array.as_ref()) {
        let running = jobs.iter().filter(|job| job.origin() == array.id).count();
        assert!(array.throttle.is_none_or(|most| running <= most as usize));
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
/// Nothing else is there, so a retry made no second job and a refusal made none.
pub fn everything_is_accounted_for(
    disk: &Disk,
    accepted: &BTreeMap<JobId, Submission>,
    nodes: &[Node],
) -> Vec<JobView> {
    let history =
        disk.finished(&JobQuery { ended_since: Some(Time::MIN), ..JobQuery::default() }).unwrap();
    let indexes =
        |set: Option<&TaskSet>| set.map_or(vec![None], |set| set.iter().map(Some).collect());
    let tasks = |id, set| indexes(set).into_iter().map(move |index| (id, index));
    let mut found: Vec<_> = history
        .iter()
        .flat_map(|job| tasks(job.origin(), job.array.as_ref().map(|it| &it.indexes)))
        .collect();
    found.sort_unstable();
    let expected =
        accepted.iter().flat_map(|(id, job)| tasks(*id, job.array.as_ref().map(|it| &it.indexes)));
    assert_eq!(found, expected.collect::<Vec<_>>());

    let mut started = BTreeMap::<JobId, Script>::new();
    for (attempt, script) in nodes.iter().flat_map(|node| &node.starts) {
        assert!(started.insert(attempt.job, *script).is_none(), "{attempt:?} started twice");
    }
    for job in &history {
        let (ending, script) = (job.ending().unwrap(), started.remove(&job.id));
        match ending.outcome {
            Outcome::Completed | Outcome::Failed => {
                let script = script.expect("it ran");
                assert_eq!(ending.exit, Exit { code: script.exit_code, signal: 0 });
                assert_eq!(ending.outcome == Outcome::Completed, script.exit_code == 0);
                assert!(ending.at - job.run.as_ref().unwrap().started >= script.runs);
            }
            Outcome::TimedOut => {
                assert!(Limit::Finite(script.unwrap().runs) > job.request.time_limit())
            }
            Outcome::Cancelled { .. } => {}
            Outcome::DependencyFailed => assert_eq!(script, None),
            Outcome::LaunchFailed | Outcome::NodeFailed => panic!("job {} was lost", job.id),
        }
        if let Some(run) = &job.run {
            assert!(job.spec.begin.is_none_or(|begin| begin <= run.started));
            dependency_held(job, run.started, &accepted[&job.origin()], &history);
        }
    }
    assert_eq!(started, BTreeMap::new(), "these ran, and are not in history");
    history
}

fn dependency_held(job: &JobView, start: Time, submission: &Submission, history: &[JobView]) {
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
                    it.run.as_ref().map_or(it.ending().unwrap().at, |run| run.started)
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
