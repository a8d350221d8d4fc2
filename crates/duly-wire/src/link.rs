//! What an agent and the controller say to each other.
//!
//! The exchange is level-triggered: each connection begins with the agent's whole truth, and the
//! controller answers with whatever is missing. So any message may be lost with its connection,
//! and any may be repeated.
//!
//! A job on several nodes has a supervisor on each. The later nodes get their `Launch` first. Once
//! each has reported `Up`, the first node gets its own and the others get `Begin`. Every node then
//! reports `Finished`, and keeps its result until the whole attempt has ended.

use duly_core::{
    Ailment, Exit, Health, JobId, JobView, Launching, Limit, Name, NodeRules, PreemptMode,
    ShareView, Signal, Span, SuspendHooks, TaskExtras, Usage,
};

use crate::{
    Declared, Enforcement, GpuExcess, Hardware, Measurement, MemoryKills, StepEnd, Totals,
};

/// One try at running a job. It is started at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attempt {
    pub job: JobId,
    pub number: u32,
}

/// An agent's first message on each connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hello {
    pub node: Name,
    /// The attempts that run here.
    pub running: Vec<Attempt>,
    /// The latest on each ailment that the agent has looked for.
    pub diagnoses: Vec<Diagnosis>,
    /// The attempts that have ended here and have not been forgotten.
    pub ended: Vec<Finished>,
    /// An agent that claims whatever is declared, as those of `duly up` do, tells of none.
    pub hardware: Option<Hardware>,
}

/// An agent's later messages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "most are ends, which a box would only slow")]
pub enum Report {
    /// The supervisor on a node other than the script's is ready for steps or, after `Confirm`,
    /// the script has started. It is said again on each connection.
    Up(Attempt),
    Finished(Finished),
    Diagnosis(Diagnosis),
    /// It is no part of the exchange, and is never said again. An attempt's last comes before its end.
    Measured(Vec<Measurement>),
}

/// What is known of one ailment of a node. Where there is none, the node stays open or closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub ailment: Ailment,
    /// Without it, the node is free of the ailment.
    pub reason: Option<Name>,
}

/// The agent is to look at its node now, and from now on by these rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Examination {
    pub rules: Health,
    /// An operator has opened the node, so what cannot be looked at again counts as mended.
    pub is_resumed: bool,
    /// Between readings. Without it, the agent takes none.
    pub interval: Option<Span>,
    /// The cluster has no other node, so this one has its machine to itself.
    pub is_only_node: bool,
}

/// No process of the attempt is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub attempt: Attempt,
    /// How long ago, by the node's clock, so that skew does no harm.
    pub ago: Span,
    pub cause: Cause,
    pub exit: Exit,
    /// Why the node is to be drained: its prolog or its epilog has failed.
    pub diagnosis: Option<Diagnosis>,
    pub usage: Option<Usage>,
    pub note: Option<Name>,
    pub memory_kills: Option<MemoryKills>,
    /// The node has stopped it for this.
    pub gpu_excess: Option<GpuExcess>,
    /// It was signalled for the end of its slice, so its exit does not mean that it has finished.
    pub was_told_to_save: bool,
    /// Those that `srun` left with the first node, since the controller did not answer.
    pub step_ends: Vec<StepEnd>,
    /// Of the container that the script ran in.
    pub container_digest: Option<Name>,
    /// The script's.
    pub extras: Option<Box<TaskExtras>>,
    /// From the supervisor to the agent, which makes a last reading of them and sends them no further.
    pub totals: Option<Box<Totals>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The script ended by itself.
    Exited,
    TimedOut,
    /// It was stopped on an order.
    Stopped,
    /// The script never ran; the note says why.
    LaunchFailed,
    /// Its supervisor died without leaving a result.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// The journal's length when this was sent. An agent ignores a `Launch` that is older than a
    /// `Forget` it has obeyed, so a late copy can never start a finished attempt again.
    pub as_of: u64,
    /// Grows with each change of leader. An agent leaves a controller whose epoch is older than one
    /// it has obeyed. It is 0 where the store admits only one controller.
    pub epoch: u64,
    pub kind: OrderKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OrderKind {
    /// It waits for the suspensions that were ordered before it, as `Resume` does.
    Launch(Box<Launch>),
    /// The script is starting on another node, so the time limit counts from now.
    Begin(Attempt),
    /// A later one can only bring TERM forward.
    Stop(Attempt, StopOrder),
    Suspend(Attempt, Option<SuspendHooks>),
    Resume(Attempt),
    Signal(Attempt, Signal),
    /// The time limit, in place of the launch's.
    Limit(Attempt, Limit),
    /// The script's node is to say `Up` too.
    Confirm(Attempt),
    /// It comes on each link, and after each reconfiguration.
    Examine(Box<Examination>),
    /// The controller has the attempt's result on disk.
    Forget(Attempt),
}

/// TERM after `grace`, and KILL after the launch's own grace time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StopOrder {
    pub reason: StopReason,
    /// What is left of it.
    pub grace: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Cancelled,
    TimeLimit,
    Preempted {
        by: JobId,
        mode: PreemptMode,
    },
    Requeued,
    /// The time limit of a slice.
    SliceOver,
    /// It is to save, and goes on elsewhere.
    Moved {
        by: JobId,
    },
    /// One of its nodes was set down, or has failed it.
    NodeDown,
    /// Its script has ended, or the controller has no such attempt.
    Over,
}

impl Finished {
    /// One that has just ended with no status, and of which nothing more is known.
    pub fn bare(attempt: Attempt, cause: Cause) -> Self {
        Self {
            attempt,
            ago: Span::ZERO,
            cause,
            exit: Exit::default(),
            diagnosis: None,
            usage: None,
            note: None,
            memory_kills: None,
            gpu_excess: None,
            was_told_to_save: false,
            step_ends: Vec::new(),
            container_digest: None,
            extras: None,
            totals: None,
        }
    }
}

impl StopOrder {
    pub const fn at_once(reason: StopReason) -> Self {
        Self { reason, grace: Span::ZERO }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub attempt: Attempt,
    /// This node's position among the job's. Only the first gets the script and the environment.
    pub share: u32,
    pub cluster: Name,
    /// Running, and with a program.
    pub job: JobView,
    pub script: Vec<u8>,
    pub environment: Vec<u8>,
    /// The job's own wishes, over its partition's.
    pub launching: Launching,
    /// Between TERM and KILL.
    pub grace: Span,
    /// For the node that runs a heterogeneous job's script: each component, the leader first.
    pub components: Vec<JobView>,
    /// The resource limits that the site does not carry over from a submitter.
    pub withheld_limits: Vec<Name>,
    pub rules: NodeRules,
    /// Without it the node shares a machine with others, so no core or GPU there is its own.
    pub declared: Option<Declared>,
    pub enforcement: Enforcement,
}

impl Launch {
    pub fn own_share(&self) -> Option<&ShareView> {
        self.job.run.as_ref()?.shares.get(self.share as usize)
    }

    /// Whether this node runs the script, or is where `srun` or `salloc` holds the job. Any other
    /// says `Up`, waits for `Begin`, and serves steps until it is stopped.
    pub fn leads(&self) -> bool {
        self.share == 0 && !self.job.spec.is_follower()
    }
}
