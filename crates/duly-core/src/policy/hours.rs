//! Whether quotas that hold only at times ever leave a job a time to start.

use super::{PolicyRule, Profile, Rulebook};
use crate::Time;

/// After so many stretches of hours with no gap, the week is taken to have none.
const MOST_STRETCHES: usize = 64;

impl Rulebook {
    /// Whether these jobs, which start together, are over some quota at all times to come.
    pub(crate) fn shuts_out(&self, now: Time, jobs: &[Profile]) -> bool {
        let excludes = |rule: &&PolicyRule| {
            rule.quota.iter().flat_map(|it| it.limits()).any(|(measure, limit)| {
                let own = jobs.iter().filter(|job| rule.matches_if(job, || true) != Ok(false));
                own.fold(0, |sum, job| job.amount(&measure).saturating_add(sum)) > limit
            })
        };
        let windows = self.rules.iter().filter(excludes).map(|rule| rule.during.as_ref());
        let Some(windows) = windows.collect::<Option<Vec<_>>>() else { return true };
        let has_gap_from = |mut time: Time| {
            for _ in 0..MOST_STRETCHES {
                let open = windows.iter().filter(|it| it.is_open(&self.zone, time));
                match open.map(|it| it.next_change(&self.zone, time).unwrap_or(Time::MAX)).max() {
                    None => return true,
                    Some(end) if end == Time::MAX => break,
                    Some(end) => time = end,
                }
            }
            false
        };
        let ends = windows.iter().map(|it| it.dates(&self.zone).end);
        !ends.filter(|end| (now..Time::MAX).contains(end)).chain([now]).any(has_gap_from)
    }
}
