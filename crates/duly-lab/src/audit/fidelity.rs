//! How closely a replay follows a schedule that Slurm made.

use std::collections::BTreeSet;

use duly_core::Span;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use crate::fork::Fork;
use crate::prose::counted;
use crate::rough_length;

/// Slurm may take this long over a start that Duly makes at once.
const CLOSE: Span = Span::minutes(1);
/// Slurm's times are whole seconds.
const RESOLUTION: Span = Span::seconds(1);
const NEVER: Span = Span(i64::MAX);

/// Of the other jobs that started, while the subject waited, on nodes that it could have used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fidelity {
    pub starts: usize,
    /// Those that the unchanged fork starts within a minute of the record.
    pub close_starts: usize,
    /// `None` if the fork does not start the middle one, or if there are none.
    pub median_off_s: Option<i64>,
    /// No cause is named if a replay comes this near to the promised time. `None` is any distance.
    pub margin_s: Option<i64>,
}

impl Fidelity {
    /// With the margin. `drift` is how far off the fork starts the subject.
    pub(super) fn of(evidence: &Evidence, fork: &Fork, drift: Span) -> (Self, Span) {
        let mut seen = BTreeSet::new();
        let meanwhile = evidence.occupants.iter().filter(|it| seen.insert(it.task));
        // Those that ran already have no start in the fork.
        let meanwhile = meanwhile.filter(|it| !it.was_there && evidence.is_in_reach(it));
        let mut offsets: Vec<_> = meanwhile
            .map(|it| {
                fork.first_start_of(it.task).map_or(NEVER, |at| Span((at - it.started).0.abs()))
            })
            .collect();
        offsets.sort_unstable();
        let median = offsets.get(offsets.len() / 2).copied();
        let margin = drift.max(median.unwrap_or_default()).max(RESOLUTION);
        let seconds = |span: Span| (span < NEVER).then(|| span.as_seconds());
        let fidelity = Self {
            starts: offsets.len(),
            close_starts: offsets.partition_point(|it| *it <= CLOSE),
            median_off_s: median.and_then(seconds),
            margin_s: seconds(margin),
        };
        (fidelity, margin)
    }

    /// `fork` goes on from "it".
    pub(super) fn words(&self, fork: &str) -> String {
        let length = |seconds| rough_length(Span::seconds(seconds));
        let median = self.median_off_s.map(|it| format!(", and the median is {} off", length(it)));
        let others = (self.starts > 0).then(|| {
            format!(
                " Of {} that started on nodes of use to it while it waited, the replay starts {} \
                 within a minute of the record{}.",
                counted(self.starts, "other job"),
                self.close_starts,
                median.unwrap_or_default()
            )
        });
        let margin = match self.margin_s {
            Some(margin) => format!("if an error of {} could overturn it", length(margin)),
            None => "from a replay that is so far off".to_owned(),
        };
        format!(
            "Slurm made this schedule, so the replay only approximates it. Unchanged, it {fork}.{} \
             No cause is named {margin}.",
            others.unwrap_or_default()
        )
    }
}
