//! The factors, and the twist that each stands for.

use duly_core::{Action, Fact, JobId, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Case;
use super::case::About;
use super::evidence::{Evidence, Occupant};
use crate::fork::{Act, Limits, Tape, Twist, Undo};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Backfill,
    Duration,
    Topology,
    Reservation,
    Fault,
    Priority,
    Quota,
    GuaranteedRuntime,
    Dependency,
    Operator,
    /// No set of factors would have kept the promise.
    Capacity,
    /// The replay is not good enough for a verdict.
    Unexplained,
}

impl Cause {
    pub const FACTORS: [Self; 10] = [
        Self::Backfill,
        Self::Duration,
        Self::Topology,
        Self::Reservation,
        Self::Fault,
        Self::Priority,
        Self::Quota,
        Self::GuaranteedRuntime,
        Self::Dependency,
        Self::Operator,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Backfill => "backfill",
            Self::Duration => "duration",
            Self::Topology => "topology",
            Self::Reservation => "reservation",
            Self::Fault => "fault",
            Self::Priority => "priority",
            Self::Quota => "quota",
            Self::GuaranteedRuntime => "guaranteed_runtime",
            Self::Dependency => "dependency",
            Self::Operator => "operator",
            Self::Capacity => "capacity",
            Self::Unexplained => "unexplained",
        }
    }
}

pub(super) struct Factors<'a> {
    pub case: &'a Case,
    pub evidence: &'a Evidence<'a>,
    pub tape: &'a Tape,
    /// The forced acts from before the fork that still had effect.
    pub undone: Vec<Undo>,
}

pub(super) fn remove(twist: &mut Twist, occupants: &[&Occupant]) {
    for Occupant { task, .. } in occupants {
        twist.absent.entry(task.origin).or_default().insert(task.index);
    }
}

impl Factors<'_> {
    pub fn twist(&self, factors: &[Cause]) -> Twist {
        let mut twist = Twist::default();
        let origin = self.case.origin();
        let job = match &self.case.about {
            About::Job { spec, request, .. } => Some((spec, request)),
            About::Reservation { .. } => None,
        };
        for factor in factors {
            match factor {
                Cause::Backfill => remove(&mut twist, &self.evidence.passers()),
                Cause::Priority => {
                    for (origin, tasks) in &self.evidence.outranking {
                        *twist.absent.entry(*origin).or_default() |= tasks;
                    }
                }
                Cause::Duration => twist.limits = Limits::AllTrue,
                Cause::Topology => {
                    twist.lifted = origin.zip(job).map(|(origin, (_, request))| {
                        (origin, self.tape.constraints_on(origin, request))
                    });
                }
                Cause::Reservation => {
                    let own = job.and_then(|(_, request)| request.reservation.clone());
                    let own = own.map(Subject::Reservation);
                    twist.only = Some(own.into_iter().chain([self.case.subject.clone()]).collect());
                }
                Cause::Fault => twist.has_no_faults = true,
                Cause::Quota => {
                    twist.unlimited = job.map(|(spec, it)| (spec.clone(), it.partitions.clone()));
                }
                Cause::GuaranteedRuntime => twist.has_no_guaranteed_runtimes = true,
                Cause::Dependency => twist.released = origin,
                Cause::Operator => {
                    twist.undone = Some(self.undone.clone());
                    twist.uncancelled = origin.zip(self.evidence.cancelled_early_by());
                }
                Cause::Capacity | Cause::Unexplained => {}
            }
        }
        twist.absent.retain(|_, tasks| !tasks.is_empty());
        twist
    }

    /// Whether its twist would change anything at all.
    pub fn bears(&self, factor: Cause) -> bool {
        let (tape, twist) = (self.tape, self.twist(&[factor]));
        let acts = || tape.events.iter().map(|event| &event.act);
        let alters_site = || tape.sites.iter().any(|state| twist.alters_site(state));
        match factor {
            Cause::Backfill | Cause::Priority => !twist.absent.is_empty(),
            Cause::Duration => self.has_false_limits(),
            Cause::Topology => twist.lifted.is_some_and(|(_, constraints)| !constraints.is_empty()),
            Cause::Reservation => {
                tape.reservations.keys().any(|name| !twist.keeps_reservation(name))
                    || tape.promised.iter().any(|job| !twist.keeps_promise_of(*job))
            }
            Cause::Fault => alters_site() || self.has_faults(),
            Cause::Quota | Cause::GuaranteedRuntime => alters_site(),
            Cause::Dependency => acts().any(|act| match act {
                Act::Submit(it) if twist.released == Some(it.job) => {
                    it.held || it.dependency.is_some() || it.spec.begin.is_some()
                }
                Act::Control { action: Action::Hold | Action::UserHold, jobs, .. } => {
                    twist.released == Some(jobs.id)
                }
                _ => false,
            }),
            Cause::Operator => twist.uncancelled.is_some() || self.has_forced_acts(),
            Cause::Capacity | Cause::Unexplained => false,
        }
    }

    pub fn has_forced_acts(&self) -> bool {
        !self.undone.is_empty() || self.tape.events.iter().any(|it| it.is_forced)
    }

    fn has_false_limits(&self) -> bool {
        let Tape { start, events, fates, .. } = self.tape;
        let is_false = |origin, indexes, asked| fates.true_limit(origin, indexes, asked) != asked;
        // The tasks of an array may differ, whatever the longest took.
        start.jobs_from(JobId::MIN).any(|(job, _)| {
            job.tasks.is_some() || is_false(job.id, None, job.request.uncut_limit())
        }) || events.iter().any(|event| match &event.act {
            Act::Submit(it) => {
                it.array.is_some() || is_false(it.job, None, it.request.time_limit())
            }
            Act::About { fact: Fact::LimitChanged { .. }, .. } | Act::Revive(_) => true,
            _ => false,
        })
    }

    fn has_faults(&self) -> bool {
        let (tape, header) = (self.tape, self.tape.start.header());
        let is_fault = |act: &Act| {
            use Fact::{NodeClosed, NodeLost, NodeReady};
            matches!(
                act,
                Act::Lose { .. } | Act::Site(NodeLost(_) | NodeClosed { .. } | NodeReady(_))
            )
        };
        header.ready_nodes.contains(&false)
            || !header.closures.is_empty()
            || tape.events.iter().any(|event| is_fault(&event.act))
            || tape.outages().next().is_some()
            || tape.fates.late(header.cluster.settings.margins).next().is_some()
    }
}
