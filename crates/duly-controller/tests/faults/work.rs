//! Random clusters, jobs and commands.

use std::path::Path;
use std::sync::Arc;

use duly_core::*;
use duly_store::blob_id;
use duly_wire::SubmitRequest;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;

/// All that a model job does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Script {
    pub runs: Span,
    pub exit_code: u8,
}

impl Script {
    pub fn decode(bytes: &[u8]) -> Self {
        Self { runs: Span(i64::from_le_bytes(bytes[1..].try_into().unwrap())), exit_code: bytes[0] }
    }

    fn encode(self) -> Vec<u8> {
        [&[self.exit_code][..], &self.runs.0.to_le_bytes()].concat()
    }
}

pub fn cluster(random: &mut ChaCha8Rng) -> Cluster {
    let count = random.random_range(1..=5);
    let node = |number| Node {
        name: format!("n{number}").into(),
        cpus: random.random_range(2..=8),
        memory_mib: 1000 * random.random_range(2..=8),
        pools: [(GPU, "a100"), ("disk", "ssd"), (GPU, "v100")]
            .map(|(name, kind)| Pool {
                name: name.into(),
                kind: Some(kind.into()),
                count: random.random_range(0..=2),
            })
            .into(),
        features: Vec::new(),
    };
    let nodes = (0..count).map(node).collect();
    let partition = |name: &str, first| Partition {
        name: name.into(),
        nodes: (first..count).map(NodeId).collect(),
        is_default: first == 0 && name == "all",
        max_time: Limit::Unlimited,
        default_time: None,
    };
    let partitions = vec![partition("all", 0), partition("upper", count / 2)];
    Cluster { name: "model".into(), nodes, partitions, settings: Settings::default() }
}

/// A shipped policy, or another mix of their parts.
pub fn policy(random: &mut ChaCha8Rng) -> Policy {
    let shipped: Vec<_> = Policy::shipped_names().collect();
    if random.random_ratio(2, 3) {
        return Policy::shipped(shipped.choose(random).unwrap()).unwrap();
    }
    let order = ["submission", "shortest-limit"].choose(random).unwrap();
    let (slots, persist) = (["1", "3", "'all'"].choose(random).unwrap(), random.random::<bool>());
    let text = format!(
        "name = 'mix'\nqueue.order = '{order}'\nplan = {{ slots = {slots}, persist = {persist} }}"
    );
    Policy::parse(&text).unwrap()
}

fn request(random: &mut ChaCha8Rng) -> Request {
    let mut request = Request {
        tasks: random.random_ratio(3, 4).then(|| random.random_range(1..=6)),
        limit: random
            .random_ratio(9, 10)
            .then(|| Limit::Finite(Span::minutes(random.random_range(1..=6)))),
        cpus_per_task: random.random_range(1..=2),
        exclusive: random.random_ratio(1, 10),
        memory: *[Memory::Unspecified, Memory::PerCpu(700), Memory::PerNode(1500), Memory::All]
            .choose(random)
            .unwrap(),
        ..Request::default()
    };
    let partitions: [&[&str]; 4] = [&[], &[], &["upper"], &["upper", "all"]];
    request.partitions =
        partitions.choose(random).unwrap().iter().map(|name| Name::from(*name)).collect();
    if random.random_ratio(1, 5) {
        (request.min_nodes, request.max_nodes) = (2, Some(random.random_range(2..=3)));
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

pub fn submission(random: &mut ChaCha8Rng, now: Time, known: &[JobId]) -> SubmitRequest {
    let exit_code = if random.random_ratio(1, 4) { random.random_range(1..=9) } else { 0 };
    let script = Script { runs: Span(random.random_range(1..240_000)), exit_code }.encode();
    let program = Program {
        script: blob_id(&script),
        environment: blob_id(&[]),
        source: None,
        arguments: Box::default(),
        work_dir: Path::new("/").into(),
        stdin: None,
        stdout: None,
        stderr: None,
        append_output: false,
        umask: 0o022,
    };
    let spec = JobSpec {
        owner: User { uid: Uid(random.random_range(1..=2)), gid: 1, name: "user".into() },
        name: (*["a", "b", "c"].choose(random).unwrap()).into(),
        account: None,
        qos: None,
        nice: i32::from(random.random_ratio(1, 10)),
        begin: random
            .random_ratio(1, 10)
            .then(|| now + Span::seconds(random.random_range(-60..300))),
        program: Some(Box::new(program)),
        labels: Labels::default(),
    };
    let array = random.random_ratio(1, 4).then(|| ArraySpec {
        indexes: (0..random.random_range(1..=6)).collect(),
        throttle: random.random_ratio(1, 2).then(|| random.random_range(1..=2)),
    });
    let submission = Submission {
        key: Some(SubmissionKey(random.random())),
        spec: Arc::new(spec),
        request: request(random),
        held: random.random_ratio(1, 15),
        array: array.map(Box::new),
        dependency: random.random_ratio(1, 4).then(|| Box::new(dependency(random, known))),
    };
    SubmitRequest { submission, script, environment: Vec::new() }
}

pub fn control(random: &mut ChaCha8Rng, known: &[JobId]) -> Option<Control> {
    let signal = Action::Signal(Signal { number: 10, scope: SignalScope::All });
    let action =
        *[Action::Cancel, Action::Hold, Action::Release, Action::Release, signal].choose(random)?;
    let id = *known[known.len().saturating_sub(12)..].choose(random)?;
    let tasks = random.random_ratio(1, 3).then(|| TaskSet::from([1, random.random_range(0..6)]));
    Some(Control {
        action,
        filter: JobFilter { jobs: vec![JobRef { id, tasks }], ..JobFilter::default() },
    })
}
