//! Seeded values of every type that travels, with every variant and with extreme numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duly_core::admit::step::{StepAmount, StepRefusal, StepRequest};
use duly_core::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::{
    Attempt, Cause, Diagnosis, Examination, Finished, Hello, Launch, Order, OrderKind, Report,
    StepEnd, StopOrder, StopReason, SubmitRequest, Violation,
};
use crate::{
    Cpu, Declared, Enforcement, Gpu, GpuExcess, GpuMemoryRule, Hardware, MemoryKills, MigInstance,
};

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub fn any<T: Random>(&mut self) -> T {
        T::random(self)
    }
}

pub trait Random {
    fn random(dice: &mut Dice) -> Self;
}

macro_rules! random {
    ($dice:ident: $($type:ty => $value:expr;)+) => {$(
        impl Random for $type {
            fn random($dice: &mut Dice) -> Self {
                $value
            }
        }
    )+};
}

macro_rules! records {
    ($($type:ident { $($field:ident)+ })+) => {
        random!(dice: $($type => Self { $($field: dice.any()),+ };)+);
    };
}

macro_rules! one_of {
    ($dice:ident: $($choice:expr),+) => {{
        let choices = [$($choice),+];
        let chosen = $dice.below(choices.len());
        choices.into_iter().nth(chosen).unwrap()
    }};
}

macro_rules! plain_enums {
    ($($type:ident { $($variant:ident)+ })+) => {
        random!(dice: $($type => one_of!(dice: $(Self::$variant),+);)+);
    };
}

impl<T: Random> Random for Option<T> {
    fn random(dice: &mut Dice) -> Self {
        dice.any::<bool>().then(|| dice.any())
    }
}

impl<T: Random> Random for Vec<T> {
    fn random(dice: &mut Dice) -> Self {
        (0..dice.below(4)).map(|_| dice.any()).collect()
    }
}

impl<T: Random> Random for Box<T> {
    fn random(dice: &mut Dice) -> Self {
        Self::new(dice.any())
    }
}

impl<T: Random> Random for Arc<T> {
    fn random(dice: &mut Dice) -> Self {
        Self::new(dice.any())
    }
}

impl<A: Random, B: Random> Random for (A, B) {
    fn random(dice: &mut Dice) -> Self {
        (dice.any(), dice.any())
    }
}

impl<T: Random, E: Random> Random for Result<T, E> {
    fn random(dice: &mut Dice) -> Self {
        if dice.any() { Ok(dice.any()) } else { Err(dice.any()) }
    }
}

impl<T: Random + Ord> Random for BTreeSet<T> {
    fn random(dice: &mut Dice) -> Self {
        dice.any::<Vec<T>>().into_iter().collect()
    }
}

impl<K: Random + Ord, V: Random> Random for BTreeMap<K, V> {
    fn random(dice: &mut Dice) -> Self {
        dice.any::<Vec<(K, V)>>().into_iter().collect()
    }
}

fn some_of(nodes: &[Node], dice: &mut Dice) -> Vec<NodeId> {
    (0..nodes.len() as u32).filter(|_| dice.any()).map(NodeId).collect()
}

random! { d:
    bool => d.0.random();
    u8 => d.0.random();
    u16 => one_of!(d: 0, Self::MAX, d.0.random());
    f64 => one_of!(d: 0.0, Self::INFINITY, Self::MIN_POSITIVE, d.0.random());
    u32 => one_of!(d: 0, 1, Self::MAX, d.0.random());
    u64 => one_of!(d: 0, 1, Self::MAX, d.0.random());
    i32 => one_of!(d: 0, Self::MIN, Self::MAX, d.0.random());
    i64 => one_of!(d: 0, Self::MIN, Self::MAX, d.0.random());
    String => (0..d.below(6)).map(|_| one_of!(d: 'a', 'Z', ' ', '\0', '\n', 'é', '語')).collect();
    Name => d.any::<String>().into();
    Box<OsStr> => OsString::from_vec(d.any::<Vec<u8>>().iter().map(|b| b | 1).collect()).into();
    Box<Path> => PathBuf::from(d.any::<Box<OsStr>>().into_os_string()).into();
    Box<str> => d.any::<String>().into();
    Labels => (0..d.below(3)).map(|_| -> (Box<str>, Box<str>) { (d.any(), d.any()) }).collect();
    Box<[Box<OsStr>]> => d.any::<Vec<_>>().into();
    JobId => Self(d.any::<u64>() >> 1);
    NodeId => Self(d.any());
    Steps => d.any::<Vec<Step>>().into_iter().collect();
    Uid => Self(d.any());
    Time => Self(d.any());
    Span => Self(d.any());
    GpuSet => Self(d.any());
    Money => Self(d.any());
    BlobId => Self(d.0.random());
    Features => Self(d.any());
    TaskSet => {
        let mut set: Self = d.any::<Vec<u32>>().into_iter().collect();
        let first = d.below(200_000) as u32;
        set.insert_range(first..first + one_of!(d: 0, 0, 1, 10, 100_000));
        set
    };
    Launching => one_of!(d:
        Self { is_external: d.any(), ..Self::default() },
        Self { bundle: d.any(), mounts: d.any(), isolates_network: d.any(), ..Self::default() },
        Self { image: d.any(), work_dir: d.any(), ..Self::default() });
    Limit => one_of!(d: Self::Finite(d.any()), Self::Unlimited);
    Memory => one_of!(d: Self::Unspecified, Self::PerNode(d.any()), Self::PerCpu(d.any()),
        Self::PerGpu(d.any()), Self::All);
    Condition => one_of!(d: Self::Begun(d.any()), Self::Ended, Self::Succeeded, Self::Failed,
        Self::SameIndexSucceeded);
    Target => one_of!(d: Self::Job(d.any()), Self::Array(d.any()), Self::Task(d.any(), d.any()));
    Verdict => one_of!(d: Self::Open, Self::Met(d.any()), Self::Failed,
        Self::ByTask { met: d.any(), failed: d.any() });
    Outcome => one_of!(d: Self::Completed, Self::Failed, Self::LaunchFailed, Self::TimedOut,
        Self::Cancelled { by: d.any() }, Self::DependencyFailed, Self::NodeFailed,
        Self::Preempted { by: d.any() }, Self::Requeued(d.any()), Self::Deadline,
        Self::OutOfMemory);
    Reason => one_of!(d: Self::Resources, Self::Priority, Self::Held(Hold::User),
        Self::Held(Hold::Operator), Self::BeginTime, Self::Dependency, Self::DependencyFailed,
        Self::ArrayThrottle, Self::TooLong, Self::TooWide, Self::NodesUnavailable, Self::OverLimit,
        Self::Licences, Self::ReservationAhead, Self::ReservationGone, Self::Reserved,
        Self::Maintenance, Self::PartitionDown);
    Phase => one_of!(d:
        Self::Waiting {
            reason: d.any(), priority: d.any(), planned: d.any(), detail: d.any(), forecast: d.any()
        },
        Self::Running, Self::Suspended(d.any()), Self::Stopping { by: d.any() },
        Self::Ended(d.any()));
    Neighbours => Self { near: d.any(), apart_from: d.any(), is_exempt: false };
    Detail => one_of!(d: Self::Breach(d.any()), Self::Nodes(d.any()), Self::NeverFits(d.any()),
        Self::Switches { most: d.any(), wait: d.any() }, Self::Neighbours(d.any()),
        Self::InTheWay { reservation: d.any(), start: d.any(), longest_limit: d.any(),
            has_no_gap: d.any() });
    Action => one_of!(d: Self::Cancel, Self::Hold, Self::UserHold, Self::Release,
        Self::Signal(d.any()), Self::Suspend, Self::Resume, Self::Requeue, Self::RequeueHeld);
    SignalScope => one_of!(d: Self::Steps, Self::Step(d.any()), Self::Script, Self::All);
    StopCause => one_of!(d: Self::Preempted { by: d.any(), mode: d.any() },
        Self::Asked { by: d.any() }, Self::NodeDown, Self::LeaderEnded,
        Self::Moved { by: d.any() }, Self::SliceEnded, Self::SliceLost);
    std::num::NonZeroU32 => Self::MIN.saturating_add(d.any());
    Part => Self { offset: d.below(3) as u8, count: 3 };
    Amendment => Self {
        tasks: d.any(), spec: d.any(), request: d.any(), dependency: d.any(), throttle: d.any(),
        ..Self::of(&d.any())
    };
    Resource => one_of!(d: Self::Cpu, Self::Memory, Self::Node, Self::Billing,
        Self::Gres(d.any(), d.any()), Self::Licence(d.any()));
    Measure => one_of!(d: Self::RunningJobs, Self::SubmittedJobs, Self::WallMinutes,
        Self::Amount(d.any()), Self::Minutes(d.any()));
    Holder => one_of!(d: Self::Account(d.any()), Self::Member { account: d.any(), user: d.any() },
        Self::Qos(d.any()), Self::QosUser { qos: d.any(), user: d.any() },
        Self::QosAccount { qos: d.any(), account: d.any() }, Self::Rule(d.any()),
        Self::RuleUser { rule: d.any(), user: d.any() },
        Self::RuleAccount { rule: d.any(), account: d.any() });
    Shares => one_of!(d: Self::Count(d.any()), Self::Parent);
    Edit => one_of!(d: Self::Account(d.any(), d.any()), Self::User(d.any(), d.any()),
        Self::Member { account: d.any(), user: d.any(), terms: d.any() },
        Self::Qos(d.any(), d.any()), Self::Level(d.any(), d.any()),
        Self::Coordinator { user: d.any(), account: d.any(), is_one: d.any() });
    Policy => Self::shipped(one_of!(d: "easy", "multifactor", "static")).unwrap();
    Tolerance => Self(d.any());
    Guards => Self {
        stage_length: Length(Span(d.any::<u32>().into())), min_jobs: d.any(), tail_wait: d.any(),
        utilisation: d.any(), fairness: d.any(), missed_promises: d.any(),
        refusals: d.any(), stranded: d.any(), wait_slack: Length(Span(d.any::<u32>().into()))
    };
    Manoeuvre => one_of!(d: Self::Apply(d.any()), Self::Advance, Self::Abort,
        Self::Restore { policy: d.any(), version: d.any() },
        Self::Begin { candidate: d.any(), partitions: d.any(), guards: d.any() });
    Steer => Self { version: d.any(), judged: None, reason: d.any(), manoeuvre: d.any() };
    Change => one_of!(d: Self::Configure { cluster: d.any(), policy: d.any() },
        Self::Rearrange(d.any()), Self::Steer(d.any()),
        Self::Registry { version: d.any(), edits: d.any() },
        Self::Reserve {
            reservation: d.any(), node_count: d.any(), features: d.any(), is_new: d.any()
        },
        Self::Unreserve(d.any()), Self::OpenNodes(d.any()), Self::Promise(d.any()),
        Self::SetLimit { job: d.any(), limit: d.any() }, Self::Amend(d.any()),
        Self::Forced(Box::new(Self::SetLimit { job: d.any(), limit: d.any() })),
        Self::CloseNodes { nodes: d.any(), kind: d.any(), reason: d.any() });
    StepRefusal => one_of!(d: Self::UnknownJob, Self::Finished, Self::NotPermitted,
        Self::NotRunning, Self::TooLarge { what: d.any(), asked: d.any(), held: d.any() },
        Self::ForeignNode(d.any()), Self::Busy, Self::TooManySteps);
    StopReason => {
        let mode = one_of!(d: PreemptMode::Cancel, PreemptMode::Requeue, PreemptMode::Checkpoint);
        one_of!(d: Self::Cancelled, Self::TimeLimit, Self::Requeued, Self::NodeDown, Self::Over,
            Self::SliceOver, Self::Moved { by: d.any() }, Self::Preempted { by: d.any(), mode })
    };
    OrderKind => one_of!(d: Self::Launch(d.any()), Self::Begin(d.any()),
        Self::Stop(d.any(), d.any()), Self::Suspend(d.any(), d.any()), Self::Resume(d.any()),
        Self::Limit(d.any(), d.any()), Self::Confirm(d.any()), Self::Examine(d.any()),
        Self::Signal(d.any(), d.any()), Self::Forget(d.any()));
    Report => one_of!(d: Self::Up(d.any()), Self::Finished(d.any()), Self::Diagnosis(d.any()),
        Self::Measured(d.any()));
    Program => Self {
        script: d.any(),
        environment: d.any(),
        source: d.any(),
        arguments: d.any(),
        work_dir: d.any(),
        stdin: d.any(),
        stdout: d.any(),
        stderr: d.any(),
        append_output: d.any(),
        umask: d.below(0o1000) as u32,
    };
    SubmitRequest => {
        let spec = Arc::new(JobSpec { program: Some(d.any()), ..d.any() });
        let key = Some(SubmissionKey(d.0.random()));
        let (request, held, array, dependency) = (d.any(), d.any(), d.any(), d.any());
        let (groups, promise, components) = (d.any(), d.any(), d.any());
        let submission =
            Submission { key, spec, request, held, array, dependency, groups, promise, components };
        Self { submission, script: d.any(), environment: d.any() }
    };
    Cluster => {
        let nodes: Vec<Node> = d.any();
        let partitions =
            (0..d.below(3)).map(|_| Partition { nodes: some_of(&nodes, d), ..d.any() }).collect();
        let count = d.below(4) as u32;
        let switches = (1..=count).map(|next| Switch {
            name: d.any(),
            parent: (next..count).find(|_| d.any()),
            nodes: some_of(&nodes, d),
        }).collect();
        let (licences, datasets) = d.any();
        Self { name: d.any(), nodes, partitions, switches, licences, datasets, settings: d.any() }
    };
    ClusterView => {
        let cluster: Arc<Cluster> = d.any();
        let nodes = cluster.nodes.iter().map(|node| NodeView {
            used_pools: node.pools.iter().map(|_| d.any()).collect(),
            ..d.any()
        }).collect();
        let used_licences = cluster.licences.iter().map(|_| d.any()).collect();
        let (reservations, policy, policy_text) = (d.any(), d.any(), d.any());
        Self { cluster, nodes, reservations, used_licences, policy, policy_text, concealed: d.any() }
    };
}

mod shapes;
mod tasks;
