//! What `sbatch` says of a submission, and how it exits.

use std::collections::BTreeSet;

use duly_core::{JobId, JobView, Outcome, Phase, Refusal, RefusalKind, Registry};

use super::{error, rejected};
use crate::Failure;
use crate::limits::reason_name;
use crate::syntax::bandwidth_hint;

const OVER_LIMIT: &str =
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
const BUSY: &str = "Requested nodes are busy";

/// What the submitter asked of the command itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manner {
    pub parsable: bool,
    pub quiet: bool,
    pub wait: bool,
    /// `--test-only`
    pub is_trial: bool,
    /// The value of `--clusters`.
    pub clusters: Option<String>,
}

impl Manner {
    /// The text for standard output. `cluster` is given if `--clusters` was.
    pub fn receipt(&self, job: JobId, cluster: Option<&str>) -> String {
        match (self.parsable, cluster) {
            _ if self.quiet => String::new(),
            (true, None) => format!("{job}\n"),
            (true, Some(cluster)) => format!("{job};{cluster}\n"),
            (false, None) => format!("Submitted batch job {job}\n"),
            (false, Some(cluster)) => format!("Submitted batch job {job} on cluster {cluster}\n"),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        const NO_SUCH_NODES: &str = "Requested node configuration is not available";
        let after = |first: &str, words| {
            let mut failure = error(first);
            failure.lines.extend(rejected(words).lines);
            failure
        };
        let failure = match refusal.kind {
            RefusalKind::UnknownPartition => after(
                &format!("invalid partition specified: {}", refusal.subject),
                "Invalid partition name specified",
            ),
            RefusalKind::UnknownNode => rejected("Invalid node name specified"),
            RefusalKind::UnknownFeature | RefusalKind::UnknownDataset => {
                rejected("Invalid feature specification")
            }
            RefusalKind::UnknownResource => error("Invalid generic resource (gres) specification"),
            RefusalKind::CpusPerNode => {
                after("CPU count per node can not be satisfied", NO_SUCH_NODES)
            }
            RefusalKind::MemoryPerNode => {
                after("Memory specification can not be satisfied", NO_SUCH_NODES)
            }
            RefusalKind::NoSuchNodes | RefusalKind::NoLegalNode => rejected(NO_SUCH_NODES),
            RefusalKind::TooWide => rejected("Node count specification invalid"),
            RefusalKind::TooLong | RefusalKind::PastDeadline => {
                rejected("Requested time limit is invalid (missing or exceeds some limit)")
            }
            RefusalKind::BadArray => rejected("Invalid job array specification"),
            RefusalKind::BadDependency => rejected("Job dependency problem"),
            RefusalKind::NotPermitted | RefusalKind::ByRule => rejected("Access/permission denied"),
            RefusalKind::UnknownAccount | RefusalKind::AccountDenied => {
                rejected("Invalid account or account/partition combination specified")
            }
            RefusalKind::UnknownQos | RefusalKind::QosDenied => {
                rejected("Invalid qos specification")
            }
            RefusalKind::UnknownReservation => rejected("Requested reservation is invalid"),
            RefusalKind::ReservationDenied => rejected("Access denied to requested reservation"),
            RefusalKind::UnknownLicence => rejected("Invalid license specification"),
            RefusalKind::PartitionClosed => {
                rejected("Required partition not available (inactive or drain)")
            }
            RefusalKind::GroupDenied => {
                rejected("User's group not permitted to use this partition")
            }
            RefusalKind::OverLimit | RefusalKind::TooDear => match &refusal.breach {
                Some(breach) => after(&reason_name(breach), OVER_LIMIT),
                None => rejected(OVER_LIMIT),
            },
            RefusalKind::UnknownJob => rejected("Invalid job id specified"),
            RefusalKind::NodesBusy | RefusalKind::BreaksPromises => rejected(BUSY),
            RefusalKind::CannotPromise => rejected(no_guarantee(&refusal.message)),
            RefusalKind::Malformed
            | RefusalKind::Outdated
            | RefusalKind::Duplicate
            | RefusalKind::InUse
            | RefusalKind::NotWaiting
            | RefusalKind::Overlap => rejected("Invalid argument"),
        };
        let hint = bandwidth_hint(&refusal);
        let mut failure = failure.because(refusal.message);
        failure.causes.extend(hint);
        if refusal.kind == RefusalKind::PastDeadline {
            failure = failure.because("a limit is never cut to fit; give a --time that does");
        }
        failure
    }
}

/// Slurm gives no guarantees, so this is the line of its own that comes nearest to the cause.
fn no_guarantee(cause: &str) -> &'static str {
    let lines = [
        ("the job is held", "Job is in held state, pending scheduler release"),
        ("it depends on", "Job dependency problem"),
        ("its dependency", "Job dependency problem"),
        ("of the same name", "Job dependency problem"),
        ("promises open", OVER_LIMIT),
        ("over a limit", OVER_LIMIT),
        ("its partition", "Required partition not available (inactive or drain)"),
        ("its reservation", "Requested reservation is invalid"),
        ("the earliest that can", BUSY),
        ("is in the way", BUSY),
    ];
    let line = lines.into_iter().find(|(words, _)| cause.contains(words));
    line.map_or("Requested operation is presently disabled", |(_, line)| line)
}

/// For `--gres=help`. `names` are those of the nodes' counted resources.
pub fn resource_help<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: BTreeSet<_> = names.collect();
    let forms = names.iter().map(|name| format!("{name}[[:type]:count]\n"));
    format!("Valid gres options are:\n{}", forms.collect::<String>())
}

/// What a person should know of a job that has just been accepted.
pub fn job_notes(job: &JobView, registry: Option<&Registry>) -> Vec<String> {
    let id = job.origin();
    let labels = registry.into_iter().flat_map(|registry| registry.label_notes(&job.spec));
    let terms = labels.chain(job.preemptible.map(|terms| terms.to_string()));
    let mut notes: Vec<_> = terms.map(|note| format!("job {id}: {note}")).collect();
    if let Phase::Waiting { detail: Some(detail), .. } = &job.phase {
        notes.push(format!("job {id} waits: {detail}"));
    }
    notes
}

/// The exit status of `sbatch --wait`: the highest among the records with a script. One that a signal
/// ended, or that has no status because it never ran or was lost, counts as 1.
pub fn wait_status(jobs: &[JobView]) -> u8 {
    let status = |job: &JobView| match job.ending().filter(|_| job.run.is_some()) {
        Some(ending) if ending.exit.signal == 0 => match ending.outcome {
            Outcome::LaunchFailed | Outcome::NodeFailed | Outcome::OutOfMemory => {
                ending.exit.code.max(1)
            }
            _ => ending.exit.code,
        },
        _ => 1,
    };
    jobs.iter().filter(|job| !job.spec.is_follower()).map(status).max().unwrap_or(1)
}
