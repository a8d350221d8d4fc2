//! The verdict, in words that a customer could read.

use duly_core::Span;

use super::words::stay;
use super::{Audit, Cause, Misjudged, Withdrawal};
use crate::prose::{Clock, counted};
use crate::{Stamp, Standing, rough_length};

impl Cause {
    /// What its fork changes.
    pub fn change(self) -> &'static str {
        match self {
            Self::Backfill => "without the jobs that passed it",
            Self::Duration => "with every limit equal to its run time",
            Self::Topology => "without its placement constraints",
            Self::Reservation => "without others' reservations and promises",
            Self::Fault => "with nothing down, drained or late",
            Self::Priority => "without later jobs of a higher rank",
            Self::Quota => "without limits on its user, account and QOS",
            Self::GuaranteedRuntime => "without guaranteed runtimes",
            Self::Dependency => "without its dependency, holds and begin time",
            Self::Operator => "without an operator's overriding acts",
            Self::Capacity | Self::Unexplained => "",
        }
    }
}

impl Audit {
    /// For a customer: what happened, why, and what part backfill had.
    pub(super) fn verdict(&self, clock: &Clock) -> String {
        let mut sentences = vec![self.course(clock)];
        if self.is_to_explain() {
            sentences.push(self.blame(clock));
            sentences.extend(self.on_backfill(clock));
        }
        if self.provisional && self.outcome != Standing::None {
            sentences.push("This verdict is provisional while it waits.".to_owned());
        }
        sentences.join(" ")
    }

    /// What the cause was, in this case.
    fn noun(&self, cause: Cause) -> &'static str {
        let is_cancelled =
            self.left_early() && matches!(self.withdrawal, Some(Withdrawal::Operator { .. }));
        match cause {
            Cause::Backfill => self.passing(),
            Cause::Duration => match self.limits {
                Some(Misjudged::TooLong) => "time limits that were longer than the jobs needed",
                Some(Misjudged::TooShort) => "time limits that were too short and were extended",
                Some(Misjudged::Both) | None => "time limits that were far from the real run times",
            },
            Cause::Topology => "the job's own placement constraints",
            Cause::Reservation => "nodes that were reserved or promised to others",
            Cause::Fault => "a fault or an outage in the cluster",
            Cause::Priority => "later jobs of a higher rank",
            Cause::Quota => "a limit on its user, account or QOS",
            Cause::GuaranteedRuntime => "the guaranteed runtime of jobs that it could preempt",
            Cause::Dependency => "its own dependency, hold or begin time",
            Cause::Operator if is_cancelled && self.forced => {
                "that cancellation and an act that an operator forced past a promise"
            }
            Cause::Operator if is_cancelled => "that cancellation",
            Cause::Operator => "an act that an operator forced past a promise",
            Cause::Capacity | Cause::Unexplained => cause.name(),
        }
    }

    /// The `backfill` factor removes every job that passed it, however that came to start.
    fn passing(&self) -> &'static str {
        let culprits = &self.backfill.culprits;
        match culprits.iter().filter(|it| it.promised).count() {
            _ if culprits.is_empty() => "lower-ranked work that started first",
            _ if culprits.iter().any(|it| it.backfilled) => {
                "backfill, which let lower-ranked jobs start first"
            }
            0 => "lower-ranked work that started first in its own turn",
            all if all == culprits.len() => {
                "lower-ranked work that started first under a promise of its own"
            }
            _ => "lower-ranked work that started first in its own turn or under a promise",
        }
    }

    fn departure(&self, at: &str) -> String {
        match &self.withdrawal {
            Some(Withdrawal::Owner) => format!("was cancelled by its owner at {at}"),
            Some(Withdrawal::Operator { name }) => {
                format!("was cancelled by {} at {at}", name.as_deref().unwrap_or("an operator"))
            }
            Some(Withdrawal::Deadline) => {
                format!("never started: from {at} it could no longer end by its deadline")
            }
            Some(Withdrawal::Dependency) => {
                format!("was cancelled at {at}, since its dependency could never hold")
            }
            None => format!("was withdrawn at {at}"),
        }
    }

    fn course(&self, clock: &Clock) -> String {
        let (name, began) = match &self.reservation {
            Some(name) => (format!("Reservation {name}"), "was ready"),
            None => (format!("Job {}", self.party.job.as_deref().unwrap_or_default()), "started"),
        };
        let between = |from: Stamp, to: Stamp| match to.0 - from.0 {
            span if span < Span::seconds(1) => "under a second".to_owned(),
            span => rough_length(span),
        };
        let fate = match (self.started, self.withdrawn, self.by) {
            (Some(start), _, Some(by)) if self.outcome == Standing::Missed => {
                format!("{began} at {}, {} late", clock.at(start), between(by, start))
            }
            (Some(start), _, Some(_)) if self.outcome == Standing::Kept => {
                format!("{began} in time, at {}", clock.at(start))
            }
            (Some(start), ..) => {
                format!("{began} at {}, after {}", clock.at(start), between(self.submitted, start))
            }
            (None, Some(at), _) => self.departure(&clock.at(at)),
            (None, None, _) if self.unfinished.is_some() && self.replay.off_s.is_none() => {
                "still waited as far as the audit read".to_owned()
            }
            (None, None, _) => match self.replay.start.filter(|_| self.replay.reproduces_start) {
                Some(start) => format!("still waits, and would start at about {}", clock.at(start)),
                None => "still waits".to_owned(),
            },
        };
        let Some(by) = self.by.map(|by| clock.dated(by)) else {
            return format!(
                "{name} {fate}. It has no promise: name a time with --by for a verdict."
            );
        };
        let owed = if self.promised { "was promised a start" } else { "was wanted" };
        let coda = match self.outcome {
            Standing::Void => " The promise is void: it was undone before its time.",
            Standing::Open => " It is on course.",
            _ => "",
        };
        format!("{name} {owed} by {by}, and {fate}.{coda}")
    }

    fn blame(&self, clock: &Clock) -> String {
        let would = |start: Option<Stamp>| match start {
            Some(start) => format!("it would have started at {}", clock.at(start)),
            None => "it would have been in time".to_owned(),
        };
        let without = |cause: Cause| would(self.counterfactual(cause).and_then(|it| it.start));
        match (&self.causes[..], &self.joint_causes[..]) {
            ([Cause::Unexplained], _)
                if (self.replay.reproduces_start && self.replay.of_slurm.is_none())
                    || self.unfinished.is_some() =>
            {
                "The audit did not get far enough to name a cause.".to_owned()
            }
            ([Cause::Unexplained], _)
                if self.replay.of_slurm.as_ref().is_some_and(|it| it.unranked > 0) =>
            {
                "No cause is named: the record lacks a priority that could overturn one.".to_owned()
            }
            ([Cause::Unexplained], _) => {
                "No cause is named: the replay differs from the record by enough to overturn one."
                    .to_owned()
            }
            ([Cause::Capacity], _) if self.by.is_some_and(|by| by < self.submitted) => format!(
                "That time had passed when it was submitted, at {}, so nothing could have kept it.",
                clock.at(self.submitted)
            ),
            ([Cause::Capacity], _)
                if self.left_early() && self.withdrawal == Some(Withdrawal::Owner) =>
            {
                "No change would have started it before it was cancelled.".to_owned()
            }
            ([Cause::Capacity], _) => {
                "The cluster had no room for it by then, whatever is changed: \
                                       that time should never have been sold."
                    .to_owned()
            }
            ([], joint) => {
                let mut nouns: Vec<_> = joint.iter().map(|it| self.noun(*it)).collect();
                let last = nouns.pop().unwrap_or_default();
                format!(
                    "No one thing caused it, but these together: {}; and {last}. But for {}, {}.",
                    nouns.join("; "),
                    if nouns.len() == 1 { "both" } else { "all of them" },
                    would(self.joint_start)
                )
            }
            ([cause], _) => {
                format!("The cause was {}. But for that, {}.", self.noun(*cause), without(*cause))
            }
            (causes, _) => {
                let each = causes
                    .iter()
                    .map(|it| format!("But for {}, {}.", self.noun(*it), without(*it)));
                format!(
                    "There were {} causes. {}",
                    causes.len(),
                    each.collect::<Vec<_>>().join(" ")
                )
            }
        }
    }

    fn on_backfill(&self, clock: &Clock) -> Option<String> {
        let without =
            self.counterfactual(Cause::Backfill).filter(|_| !self.blames(Cause::Unexplained));
        if self.blames(Cause::Backfill) {
            let culprits = &self.backfill.culprits;
            let others = culprits.len().checked_sub(1)?;
            let more = (others > 0).then(|| format!(", and by {}", counted(others, "other job")));
            let plan = match culprits[0].planned_then {
                _ if self.replay.of_slurm.is_some() => {
                    "Its card has any start that Slurm was seen to predict for it.".to_owned()
                }
                Some(planned) => {
                    format!("The plan then had its own start at {}.", clock.at(planned))
                }
                None => "The plan then had no start for it to protect.".to_owned(),
            };
            let (first, more) = (stay(&culprits[0], clock), more.unwrap_or_default());
            return Some(format!("It was passed by {first}{more}. {plan}"));
        }
        let passed = counted(self.backfill.jobs, "lower-ranked job");
        let stand_in = self.backfill.stand_in.as_ref().map(|it| {
            format!(
                " In that replay, {} took the place of that work at {}.",
                it.party.words(),
                clock.at(it.started)
            )
        });
        let late = match without?.start {
            _ if self.reservation.is_some() => {
                return Some("Backfill was not the cause.".to_owned());
            }
            _ if self.backfill.jobs == 0 => {
                let none = "no lower-ranked job started while it waited";
                return Some(format!("Backfill was not the cause: {none}."));
            }
            Some(start) => format!("have started at {}, which is still too late", clock.at(start)),
            None => "still have been too late".to_owned(),
        };
        Some(format!(
            "Backfill was not the cause: {passed} started while it waited, and without that work \
             it would {late}.{}",
            stand_in.unwrap_or_default()
        ))
    }

    pub(super) fn on_replay(&self, clock: &Clock) -> String {
        let replay = &self.replay;
        let passes = match replay.differs_at_entry {
            None => format!(
                "the scheduler repeats its {}",
                counted(replay.passes as usize, "recorded decision")
            ),
            Some(entry) => {
                format!("the scheduler decides otherwise than the record at entry {entry}")
            }
        };
        let fork = match (replay.off_s, replay.start) {
            _ if replay.reproduces_start && self.started.is_none() => {
                "does not start it either".to_owned()
            }
            _ if replay.reproduces_start => "reproduces the start".to_owned(),
            (Some(off), Some(start)) => format!("starts it at {}, {off} s off", clock.at(start)),
            (_, Some(start)) => format!("starts it at {}, as the record does not", clock.at(start)),
            (_, None) if self.unfinished.is_some() => "was not played to the end".to_owned(),
            (_, None) => "does not start it".to_owned(),
        };
        if let Some(fidelity) = &replay.of_slurm {
            return fidelity.words(&fork);
        }
        let grade = if self.replay_exact { "exact" } else { "not exact" };
        format!("The replay is {grade}: {passes}, and the unchanged fork {fork}.")
    }
}
