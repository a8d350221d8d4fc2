//! How closely a replay follows a schedule that Slurm made.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::{Limit, Margins, Span, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::factor::Factors;
use crate::fork::Fork;
use crate::prose::counted;
use crate::rough_length;

/// Slurm may take this long over a start that Duly makes at once, or to enforce a limit.
const CLOSE: Span = Span::minutes(1);
/// Slurm's times are whole seconds.
const RESOLUTION: Span = Span::seconds(1);
const NEVER: Span = Span(i64::MAX);

/// Of the other jobs that the record or the unchanged fork starts, while the subject waits, on
/// nodes that it could have used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fidelity {
    pub starts: usize,
    /// Those that the two start within a minute of each other.
    pub close_starts: usize,
    /// `None` if only one of the two starts some job, or if there are none.
    pub worst_off_s: Option<i64>,
    /// Those whose priority is unknown, and the subject if its own is.
    pub unranked: usize,
    /// The jobs in its way that ran over a minute past their limits.
    pub overran: usize,
    /// No cause is named if a replay comes this near to the promised time. `None` is any distance.
    pub margin_s: Option<i64>,
    /// What the record's import left out or assumed.
    pub notes: Vec<String>,
}

impl Fidelity {
    /// With the margin. `drift` is how far off the fork starts the subject.
    pub(super) fn of(factors: &Factors, fork: &Fork, drift: Span) -> (Self, Span) {
        let Factors { case, evidence, tape, .. } = *factors;
        let played: BTreeMap<_, _> = fork.first_starts().collect();
        let near = || evidence.occupants.iter().filter(|it| evidence.is_in_reach(it));
        let own_start = fork.starts.of(&case.subject);
        // A job that only the fork starts is the one sign of a drain or a limit that the record lacks.
        let in_fork = played.iter().filter(|(_, it)| {
            own_start.or(evidence.withdrawn).is_none_or(|own| it.chosen < own)
                && it.nodes.iter().any(|node| evidence.usable.contains(node))
        });
        let on_record = near().filter(|it| !it.was_there).map(|it| it.task);
        let others: BTreeSet<_> = on_record.chain(in_fork.map(|(task, _)| *task)).collect();
        let offset = |task| {
            let both = played.get(task).zip(fork.slurms_start_of(*task));
            both.map_or(NEVER, |(played, recorded)| {
                let off = |at: Time| Span((at - recorded).0.abs());
                played.made.map_or(NEVER, off).max(off(played.chosen))
            })
        };
        let offsets: Vec<_> = others.iter().map(offset).collect();
        let worst = offsets.iter().max().copied();

        // Rank says which of two jobs passed the other, and every replay goes by it.
        let is_own_unknown =
            !others.is_empty() && case.origin().is_some_and(|it| fork.is_unranked(it));
        let rivals = others.iter().filter(|task| Some(task.origin) != case.origin());
        let unranked =
            rivals.filter(|task| played.get(task).is_some_and(|it| it.is_unranked)).count()
                + usize::from(is_own_unknown);
        let margin = match unranked {
            0 => drift.max(worst.unwrap_or_default()).max(RESOLUTION),
            _ => NEVER,
        };
        let late: BTreeSet<_> = tape.fates.late(Margins::NONE).collect();
        let overran = near().filter(|it| {
            late.contains(&it.task)
                && matches!(it.limit, Limit::Finite(limit) if tape.fates.seen(it.task) > limit + CLOSE)
        });
        let seconds = |span: Span| (span < NEVER).then(|| span.as_seconds());
        let fidelity = Self {
            starts: offsets.len(),
            close_starts: offsets.iter().filter(|it| **it <= CLOSE).count(),
            worst_off_s: worst.and_then(seconds),
            unranked,
            overran: overran.count(),
            margin_s: seconds(margin),
            notes: Vec::new(),
        };
        (fidelity, margin)
    }

    /// `fork` goes on from "it".
    pub(super) fn words(&self, fork: &str) -> String {
        let length = |seconds| rough_length(Span::seconds(seconds));
        let worst = match self.worst_off_s {
            Some(worst) => format!("the worst is {} off", length(worst)),
            None => "only one of the two starts some".to_owned(),
        };
        let sentences = [
            Some(format!(
                "Slurm made this schedule, so the replay only approximates it. Unchanged, it {fork}."
            )),
            (self.starts > 0).then(|| {
                format!(
                    "While it waits, the record or the replay starts {} on nodes that it could use. \
                     They agree within a minute on {}, and {worst}.",
                    counted(self.starts, "other job"),
                    self.close_starts
                )
            }),
            (self.overran > 0).then(|| {
                format!(
                    "Slurm let {} in its way run past the time limit, which counts under `fault`.",
                    counted(self.overran, "job")
                )
            }),
            Some(match self.margin_s {
                Some(margin) => format!("No cause is named if an error of {} could overturn it.", length(margin)),
                None if self.unranked > 0 => format!(
                    "No cause is named: the record lacks the priority of {} here, so backfill cannot \
                     be told from rank.",
                    counted(self.unranked, "job")
                ),
                None => "No cause is named from a replay that is so far off.".to_owned(),
            }),
        ];
        Vec::from_iter(sentences.into_iter().flatten().chain(self.notes.iter().cloned())).join(" ")
    }
}
