//! The replays of one audit, and the verdict that they add up to.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Span, Time};

use super::evidence::{Evidence, Occupant};
use super::factor::{Factors, remove};
use super::fewest::fewest;
use super::{Assumed, Assumptions, Audit, Case, Cause, Counterfactual, Fidelity, StandIn};
use crate::Standing;
use crate::fork::{Fork, Halt, Tape, Task, Twist, Undo, Work};

/// How far past the present a job that still waits is followed, at the least.
const OUTLOOK: Span = Span::days(7);
const MOST_ASSUMED_NAMED: usize = 10;

pub(super) struct Trials<'a> {
    pub factors: Factors<'a>,
    work: &'a Work,
    horizon: Time,
    /// How far the unchanged fork is from the record.
    drift: Span,
    /// Some trial came out within `drift` of the promised time.
    is_close: bool,
    assumed: BTreeMap<Task, Option<Span>>,
}

impl<'a> Trials<'a> {
    pub fn new(
        case: &'a Case,
        evidence: &'a Evidence,
        tape: &'a Tape,
        undone: Vec<Undo>,
        now: Time,
        work: &'a Work,
    ) -> Self {
        let ahead = || now.max(case.by.unwrap_or(now)) + (now - case.submitted).max(OUTLOOK);
        Self {
            factors: Factors { case, evidence, tape, undone },
            work,
            horizon: evidence.horizon().unwrap_or_else(ahead),
            drift: Span::ZERO,
            is_close: false,
            assumed: BTreeMap::new(),
        }
    }

    pub fn run(&mut self, report: &mut Audit, stage: &mut String) -> Result<(), Halt> {
        let Factors { case, evidence, tape, .. } = self.factors;
        "playing the unchanged fork".clone_into(stage);
        report.forced = self.factors.has_forced_acts();
        let unchanged = Twist::default();
        let mut baseline = Fork::new(tape, &unchanged, self.work)?;
        self.compare(&mut baseline, report)?;
        let is_in_time = self.judge(&mut baseline)?;
        let is_sure = self.drift == Span::ZERO
            || (tape.is_foreign && report.replay.reproduces_start && !self.is_close);
        if is_in_time && evidence.started.is_none() && is_sure {
            report.outcome = Standing::Open;
        }

        let bearing: Vec<_> =
            Cause::FACTORS.into_iter().filter(|it| self.factors.bears(*it)).collect();
        let twists: Vec<_> = bearing.iter().map(|it| self.factors.twist(&[*it])).collect();
        let (mut forks, mut causes) = (Vec::new(), Vec::new());
        for (factor, twist) in bearing.iter().zip(&twists) {
            *stage = format!(
                "trying {}, after {} of {} factors",
                factor.name(),
                forks.len(),
                bearing.len()
            );
            let mut fork = Fork::new(tape, twist, self.work)?;
            fork.minded = case.origin().filter(|_| *factor == Cause::Backfill);
            match self.judge(&mut fork)? {
                true => causes.push(*factor),
                false if fork.minded.take().is_some() => {
                    report.backfill.stand_in = self.stand_in(&fork);
                }
                false => {}
            }
            report.counterfactuals.push(self.counterfactual(*factor, &fork, true));
            if report.is_to_explain() && self.drift == Span::ZERO {
                report.causes.clone_from(&causes);
            }
            forks.push(fork);
        }
        if report.is_to_explain() {
            "looking for a joint cause".clone_into(stage);
            self.conclude(causes, &bearing, report)?;
            "looking for the fewest culprits".clone_into(stage);
            let guess = bearing.iter().position(|it| *it == Cause::Backfill).map(|it| &forks[it]);
            self.name_culprits(guess.and_then(|fork| fork.starts.of(&case.subject)), report)?;
        }

        "following the forks to their starts".clone_into(stage);
        baseline.play_for_starts(self.horizon, self.work)?;
        report.replay.start = baseline.starts.of(&case.subject).map(Into::into);
        forks.iter_mut().try_for_each(|fork| fork.play_for_starts(self.horizon, self.work))?;
        let of = |factor| match bearing.iter().position(|it| *it == factor) {
            Some(position) => self.counterfactual(factor, &forks[position], true),
            None => self.counterfactual(factor, &baseline, false),
        };
        report.counterfactuals = Cause::FACTORS.map(of).into();
        forks.iter().chain([&baseline]).for_each(|fork| self.assumed.extend(&fork.assumed));
        "trying remedies".clone_into(stage);
        self.prescribe(report)
    }

    /// Holds the unchanged fork against the record.
    fn compare(&mut self, baseline: &mut Fork, report: &mut Audit) -> Result<(), Halt> {
        let Factors { case, evidence, tape, .. } = self.factors;
        if tape.is_foreign {
            baseline.note_every_start();
        }
        // The last instant on record may not have had its pass yet.
        let until = evidence.horizon().unwrap_or(evidence.last_entry - Span(1));
        baseline.play_for_starts(until, self.work)?;
        let replayed = baseline.starts.of(&case.subject);
        self.drift = match (replayed, evidence.started) {
            (Some(replayed), Some(recorded)) => Span((replayed - recorded).0.abs()),
            (None, None) => Span::ZERO,
            _ => Span(i64::MAX),
        };
        report.replay.start = replayed.map(Into::into);
        report.replay.reproduces_start = self.drift == Span::ZERO;
        report.replay.off_s = (self.drift.0 < i64::MAX).then(|| self.drift.as_seconds_f64());
        report.replay_exact = self.drift == Span::ZERO && evidence.first_difference.is_none();
        if tape.is_foreign {
            let (fidelity, margin) = Fidelity::of(&self.factors, baseline, self.drift);
            (report.replay.of_slurm, report.replay_exact) = (Some(fidelity), false);
            self.drift = margin;
        }
        Ok(())
    }

    fn counterfactual(&self, factor: Cause, fork: &Fork, applies: bool) -> Counterfactual {
        let case = self.factors.case;
        let start = fork.starts.of(&case.subject);
        Counterfactual {
            factor,
            start: start.map(Into::into),
            keeps_promise: case.is_in_time(start),
            applies,
        }
    }

    /// The first that passes it only in this fork, and on a node of one that was removed.
    fn stand_in(&self, fork: &Fork) -> Option<StandIn> {
        let Factors { case, evidence, .. } = self.factors;
        let on_record: BTreeSet<_> = evidence.occupants.iter().map(|it| it.task).collect();
        let freed = evidence.passers().into_iter().flat_map(|it| &it.nodes);
        let freed: BTreeSet<_> = freed.filter(|node| evidence.usable.contains(*node)).collect();
        let mut new = fork.passers.iter().filter(|it| !on_record.contains(&it.task));
        new.find(|it| {
            case.is_in_time(Some(it.started)) && it.nodes.iter().any(|node| freed.contains(node))
        })
        .map(Into::into)
    }

    /// Plays the fork only as far as it takes to tell whether it keeps the promise.
    fn judge(&mut self, fork: &mut Fork) -> Result<bool, Halt> {
        let case = self.factors.case;
        let Some(deadline) = case.deadline() else { return Ok(false) };
        fork.play_for_starts((deadline + self.drift).min(self.horizon), self.work)?;
        let start = fork.starts.of(&case.subject);
        self.is_close |= self.drift > Span::ZERO
            && start.map_or(deadline + self.drift > self.horizon, |start| {
                Span((start - deadline).0.abs()) <= self.drift
            });
        self.assumed.extend(&fork.assumed);
        Ok(case.is_in_time(start))
    }

    /// The start, if it is in time.
    pub fn try_twist(&mut self, twist: &Twist) -> Result<Option<Time>, Halt> {
        let mut fork = Fork::new(self.factors.tape, twist, self.work)?;
        let keeps = self.judge(&mut fork)?;
        Ok(fork.starts.of(&self.factors.case.subject).filter(|_| keeps))
    }

    fn conclude(
        &mut self,
        causes: Vec<Cause>,
        bearing: &[Cause],
        report: &mut Audit,
    ) -> Result<(), Halt> {
        let joint = match causes.is_empty() && !self.is_close {
            true => self.joint_causes(bearing)?,
            false => Vec::new(),
        };
        (report.causes, report.joint_causes) = match (causes.is_empty(), joint.is_empty()) {
            _ if self.is_close => (vec![Cause::Unexplained], Vec::new()),
            (true, true) => (vec![Cause::Capacity], Vec::new()),
            _ => (causes, joint),
        };
        if !report.joint_causes.is_empty() {
            let twist = self.factors.twist(&report.joint_causes);
            report.joint_start = self.try_twist(&twist)?.map(Into::into);
        }
        Ok(())
    }

    /// One factor can undo what another gains, so if all together fail, each set is tried.
    fn joint_causes(&mut self, bearing: &[Cause]) -> Result<Vec<Cause>, Halt> {
        let mut sets: Vec<u32> =
            (0..1_u32 << bearing.len()).filter(|it| it.count_ones() > 1).collect();
        sets.sort_by_key(|set| (set.count_ones() as usize != bearing.len(), set.count_ones()));
        let mut keeps =
            |set: &[Cause]| Ok::<_, Halt>(self.try_twist(&self.factors.twist(set))?.is_some());
        for set in sets {
            let members = (0..).zip(bearing).filter(|(bit, _)| set >> bit & 1 == 1);
            let members: Vec<_> = members.map(|(_, factor): (u32, _)| *factor).collect();
            if keeps(&members)? {
                return fewest(members, |set| Ok(set.len() > 1 && keeps(set)?));
            }
        }
        Ok(Vec::new())
    }

    /// The twist of the joint causes but this one.
    pub fn twist_beside(&self, factor: Cause, report: &Audit) -> Twist {
        let others = report.joint_causes.iter().copied().filter(|it| *it != factor);
        self.factors.twist(&others.collect::<Vec<_>>())
    }

    /// `cleared` is when it starts with none of those that passed it.
    fn name_culprits(&mut self, cleared: Option<Time>, report: &mut Audit) -> Result<(), Halt> {
        let Factors { case, evidence, .. } = self.factors;
        let Some(by) = case.by.filter(|_| report.blames(Cause::Backfill)) else { return Ok(()) };
        let beside = self.twist_beside(Cause::Backfill, report);
        let mut keeps = |without: &[&Occupant]| {
            let mut twist = beside.clone();
            remove(&mut twist, without);
            Ok(!without.is_empty() && self.try_twist(&twist)?.is_some())
        };
        // Most often it is those that were there when it could have started.
        let mut suspects = evidence.passers();
        let from = cleared.unwrap_or(by).min(by);
        let present = suspects.iter().copied().filter(|it| evidence.is_in_reach(it));
        let present: Vec<_> = present.filter(|it| it.runs_at(from) || it.runs_at(by)).collect();
        if present.len() < suspects.len() && keeps(&present)? {
            suspects = present;
        }
        let culprits = fewest(suspects, keeps)?;
        report.culprits = culprits.iter().map(|it| it.id.0).collect();
        report.backfill.culprits = culprits.into_iter().map(Into::into).collect();
        Ok(())
    }

    pub fn assumptions(&self) -> Assumptions {
        let Factors { case, evidence, tape, .. } = self.factors;
        let known: BTreeMap<_, _> = evidence.occupants.iter().map(|it| (it.task, it)).collect();
        let others = self.assumed.iter().filter(|(task, _)| Some(task.origin) != case.origin());
        let named = others.clone().filter_map(|(task, runs)| {
            Some(Assumed {
                party: (*known.get(task)?).into(),
                seen_s: tape.fates.seen(*task).as_seconds(),
                assumed_s: runs.map(Span::as_seconds),
            })
        });
        Assumptions {
            count: others.clone().count(),
            jobs: named.take(MOST_ASSUMED_NAMED).collect(),
        }
    }
}
