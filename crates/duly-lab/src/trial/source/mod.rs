//! Workloads from scenarios, and from the published GPU traces.

mod alibaba;
mod philly;
mod scenario;
mod sheet;

pub use alibaba::{alibaba_nodes, read_alibaba};
use duly_core::{Cluster, Edit, Limit, Margins, Node, NodeId, Partition, Span};
pub use philly::read_philly;
pub use scenario::read_scenario;

use super::Workload;

/// A cluster that a configuration gives, with its accounts.
pub type Site = (Cluster, Vec<Edit>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuTrace {
    Philly,
    AlibabaPods,
    AlibabaNodes,
}

impl GpuTrace {
    /// From the first lines of a file. One telling column is enough, so that a missing one is named.
    pub fn of(start: &str) -> Option<Self> {
        let lines = start.lines().filter(|line| !line.starts_with('#') && !line.starts_with("; "));
        let words: Vec<_> =
            lines.flat_map(|line| line.split([',', ';', '\t', '|'])).map(sheet::bare).collect();
        let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
        if has(&["creationtime", "deletiontime", "gpumilli"]) {
            Some(Self::AlibabaPods)
        } else if has(&["cpumilli"]) {
            Some(Self::AlibabaNodes)
        } else {
            has(&["numgpus", "gputime"]).then_some(Self::Philly)
        }
    }
}

/// The time limits of jobs whose trace has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Limits {
    /// The run time, rounded up to 1, 4 or 12 hours, to 1 or 3 days, or to whole weeks
    #[default]
    Rounded,
    /// The run time itself
    Exact,
    /// No limit, which leaves backfill, sjf and promises nothing to go by
    None,
}

impl Limits {
    fn of(self, run_s: i64) -> Option<Limit> {
        const WEEK_S: i64 = 7 * 86_400;
        let usual =
            [1, 4, 12, 24, 72].map(|hours| hours * 3600).into_iter().find(|it| *it >= run_s);
        let seconds = match self {
            Self::Rounded => usual.unwrap_or((run_s + WEEK_S - 1) / WEEK_S * WEEK_S),
            Self::Exact => run_s,
            Self::None => return None,
        };
        Some(Limit::Finite(Span::seconds(seconds)))
    }

    fn note(self, workload: &mut Workload) {
        let how = match self {
            Self::Rounded => "its run time rounded up",
            Self::Exact => "its run time",
            Self::None => return,
        };
        workload
            .notes
            .push(format!("The trace has no time limits, so each job's is {how} (--limits)."));
    }
}

/// One partition, and no margins.
fn cluster_of(name: &str, nodes: Vec<Node>) -> Cluster {
    let all = (0..).map(NodeId).take(nodes.len()).collect();
    let partition = Partition { is_default: true, ..Partition::new("main".into(), all) };
    let mut cluster = Cluster::new(name.into(), nodes, vec![partition]);
    cluster.settings.margins = Margins::NONE;
    cluster
}
