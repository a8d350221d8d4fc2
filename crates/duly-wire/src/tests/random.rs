//! Seeded values of every type that travels, with every variant and with extreme numbers.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use duly_core::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::{Attempt, Cause, Finished, Hello, Launch, Order, OrderKind, Report, SubmitRequest};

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

random! { d:
    bool => d.0.random();
    u8 => d.0.random();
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
    Uid => Self(d.any());
    Time => Self(d.any());
    Span => Self(d.any());
    GpuSet => Self(d.any());
    BlobId => Self(d.0.random());
    Features => Self(d.any());
    TaskSet => {
        let mut set: Self = d.any::<Vec<u32>>().into_iter().collect();
        let first = d.below(200_000) as u32;
        set.insert_range(first..first + one_of!(d: 0, 0, 1, 10, 100_000));
        set
    };
    Limit => one_of!(d: Self::Finite(d.any()), Self::Unlimited);
    Memory => one_of!(d: Self::Unspecified, Self::PerNode(d.any()), Self::PerCpu(d.any()),
        Self::PerGpu(d.any()), Self::All);
    Condition => one_of!(d: Self::Begun(d.any()), Self::Ended, Self::Succeeded, Self::Failed,
        Self::SameIndexSucceeded);
    Target => one_of!(d: Self::Job(d.any()), Self::Array(d.any()), Self::Task(d.any(), d.any()));
    Verdict => one_of!(d: Self::Open, Self::Met(d.any()), Self::Failed,
        Self::ByTask { met: d.any(), failed: d.any() });
    Outcome => one_of!(d: Self::Completed, Self::Failed, Self::LaunchFailed, Self::TimedOut,
        Self::Cancelled { by: d.any() }, Self::DependencyFailed, Self::NodeFailed);
    Reason => one_of!(d: Self::Resources, Self::Priority, Self::Held(Hold::User),
        Self::Held(Hold::Operator), Self::BeginTime, Self::Dependency, Self::DependencyFailed,
        Self::ArrayThrottle, Self::TooLong, Self::TooWide, Self::NodesUnavailable);
    Phase => one_of!(d: Self::Waiting { reason: d.any(), priority: d.any(), planned: d.any() },
        Self::Running, Self::Stopping { by: d.any() }, Self::Ended(d.any()));
    Action => one_of!(d: Self::Cancel, Self::Hold, Self::UserHold, Self::Release,
        Self::Signal(d.any()));
    OrderKind => one_of!(d: Self::Launch(d.any()), Self::Stop(d.any()),
        Self::Signal(d.any(), d.any()), Self::Forget(d.any()));
    Report => Self::Finished(d.any());
    Result<JobId, Refusal> => one_of!(d: Ok(d.any()), Err(d.any()));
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
        let submission = Submission { key, spec, request, held, array, dependency };
        Self { submission, script: d.any(), environment: d.any() }
    };
    ClusterView => {
        let nodes: Vec<Node> = d.any();
        let uses = nodes.iter().map(|node| NodeView {
            is_ready: d.any(),
            used_cpus: d.any(),
            used_memory_mib: d.any(),
            used_pools: node.pools.iter().map(|_| d.any()).collect(),
            used_gpus: d.any(),
        }).collect();
        let partitions = (0..d.below(3)).map(|_| Partition {
            name: d.any(),
            nodes: (0..nodes.len() as u32).filter(|_| d.any()).map(NodeId).collect(),
            is_default: d.any(),
            max_time: d.any(),
            default_time: d.any(),
        }).collect();
        let cluster = Arc::new(Cluster { name: d.any(), nodes, partitions, settings: d.any() });
        Self { cluster, nodes: uses, policy: d.any(), policy_text: d.any() }
    };
}

plain_enums! {
    Per { Node Task Job }
    Join { All Any }
    SignalScope { Steps Script All }
    Cause { Exited TimedOut Stopped LaunchFailed Lost }
    ProblemKind { UnknownJob AlreadyFinished NotPermitted NotRunning }
    Status { Waiting Running Stopping Completed Failed TimedOut Cancelled NodeFailed }
    RefusalKind {
        UnknownPartition UnknownNode UnknownFeature UnknownResource CpusPerNode MemoryPerNode
        NoSuchNodes TooWide TooLong BadArray BadDependency NotPermitted Malformed
    }
}

records! {
    Request {
        tasks limit cpus_per_task tasks_per_node min_nodes max_nodes memory exclusive partitions
        gres features required_nodes excluded_nodes
    }
    GresRequest { name kind count per }
    Dependency { join terms singleton cancel_if_failed }
    Term { condition target verdict }
    User { uid gid name }
    JobSpec { owner name account qos nice begin program labels }
    JobView { id spec request size submitted eligible array dependency run phase }
    Size { nodes tasks cpus memory_mib gpus }
    ArraySpec { indexes throttle }
    ArrayView { id indexes throttle count min max step }
    RunView { attempt started partition shares }
    ShareView { node tasks cpus memory_mib pools gpus }
    Pool { name kind count }
    Planned { start nodes }
    Ending { at outcome exit usage note }
    Exit { code signal }
    Usage { user_cpu system_cpu max_rss_kib }
    Node { name cpus memory_mib pools features }
    Settings { first_job_id max_array_size default_memory_per_cpu_mib refuse_oversized margins }
    Margins { launch grace cleanup }
    Control { action filter }
    Signal { number scope }
    Problem { job kind }
    Refusal { kind subject message }
    JobFilter { jobs users names partitions accounts qos statuses nodes }
    JobRef { id tasks }
    JobQuery { filter ended_since submitted_until }
    Attempt { job number }
    Hello { node running ended }
    Finished { attempt ago cause exit usage note }
    Order { as_of kind }
    Launch { attempt cluster job script environment grace }
}
