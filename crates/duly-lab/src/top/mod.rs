//! What `duly top` shows: totals, and one window each on the queue, the running jobs and the plan.
//! It costs the nodes, the running jobs and the rows asked for, and not the queue.

mod fragmentation;
mod plan;
mod rows;

use std::ops::Range;

use duly_core::{Caller, Hindrance, NodeState, Private, State, Supply};
pub use fragmentation::Fragmentation;
pub use plan::{Cell, NodeRow, Plan};
pub use rows::{JobRow, Rows};
use serde::{Deserialize, Serialize};

use crate::{Chronicle, InquiryError, Stamp};

/// No list is read further than this.
pub const DEEPEST: usize = 10_000;
/// The most rows of one list in an answer, and the most columns of the plan.
pub const LARGEST: usize = 500;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TopQuery {
    /// Without it, the present.
    pub at: Option<Stamp>,
    /// Only the caller's jobs are listed.
    pub is_mine: bool,
    pub waiting: Range<usize>,
    pub running: Range<usize>,
    pub nodes: Range<usize>,
    pub columns: usize,
    /// How far ahead the plan reaches. Without it, far enough to show what it has.
    pub span_s: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Top {
    pub cluster: String,
    pub as_of: Stamp,
    /// That time is now, or the end of a saved run.
    pub is_present: bool,
    pub policy: String,
    pub policy_version: u32,
    /// The lists have only the caller's jobs, because that was asked for or the rest are private.
    pub is_mine: bool,
    pub jobs: Jobs,
    /// The states that some node is in, each with its count.
    pub nodes: Vec<(String, u64)>,
    pub cpus: Use,
    pub memory_mib: Use,
    pub gpus: Use,
    pub fragmentation: Fragmentation,
    /// In the order of their turns, and then those that are kept back.
    pub waiting: Rows<JobRow>,
    /// The first to reach its limit is first.
    pub running: Rows<JobRow>,
    /// There is none where the nodes are private.
    pub plan: Option<Plan>,
}

/// Each task of an array is one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Jobs {
    pub running: u64,
    pub suspended: u64,
    pub waiting: u64,
    /// The rest are among those that wait.
    pub ready: u64,
    pub held: u64,
    pub promised: u64,
    pub at_risk: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Use {
    pub used: u64,
    pub all: u64,
}

impl Top {
    pub fn of(
        chronicle: &dyn Chronicle,
        caller: &Caller,
        query: &TopQuery,
    ) -> Result<Self, InquiryError> {
        // What is private now is private in the past too.
        let sight = chronicle.state().sight(caller);
        let state = &state_at(chronicle, query.at)?;
        let census = state.census();
        let (all, is_mine) = (&census.all, query.is_mine || sight.hides(Private::Jobs));
        let owner = is_mine.then_some(caller.uid);
        let nodes = NodeState::ALL.map(|it| (it.word().to_owned(), all.nodes_in(it)));
        let of = |part: fn(&Supply) -> u64| Use { used: part(&all.used), all: part(&all.capacity) };
        Ok(Self {
            cluster: state.cluster().name.to_string(),
            as_of: Stamp(state.now()),
            is_present: state.now() == chronicle.state().now(),
            policy: state.policy().name.to_string(),
            policy_version: state.policy_version(),
            is_mine,
            jobs: Jobs {
                running: all.running.jobs,
                suspended: all.suspended,
                waiting: all.waiting.jobs,
                ready: all.ready.jobs,
                held: all.hindered_by(Hindrance::Held),
                promised: census.promised,
                at_risk: census.at_risk,
            },
            nodes: nodes.into_iter().filter(|(_, count)| *count > 0).collect(),
            cpus: of(|it| it.cpus),
            memory_mib: of(|it| it.memory_mib),
            gpus: of(|it| it.gpus),
            fragmentation: Fragmentation::of(state),
            waiting: rows::waiting(state, &sight, owner, &query.waiting),
            running: rows::running(state, &sight, owner, &query.running),
            plan: (!sight.hides(Private::Nodes)).then(|| Plan::of(state, &sight, query)),
        })
    }
}

fn state_at(chronicle: &dyn Chronicle, at: Option<Stamp>) -> Result<State, InquiryError> {
    let Some(Stamp(time)) = at.filter(|at| at.0 < chronicle.state().now()) else {
        return Ok(chronicle.state().clone());
    };
    match chronicle.length_before(time + duly_core::Span(1))? {
        0 => Err(InquiryError::Invalid(format!("the record begins after {}", Stamp(time)))),
        length => Ok(chronicle.state_after(length)?.as_of(time)),
    }
}

/// The part of `all` rows that is shown. A window past the end is moved back.
fn window(wanted: &Range<usize>, all: usize) -> Range<usize> {
    let count = wanted.len().min(LARGEST).min(all);
    let first = wanted.start.min(all - count);
    first..first + count
}
