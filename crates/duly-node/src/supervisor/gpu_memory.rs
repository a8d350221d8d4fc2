//! When a job is warned, and when it is stopped, for using more than its share of a GPU's memory.

use duly_core::Span;
use duly_wire::{GpuExcess, GpuMemoryRule};

/// After so long without a reading, the job may have been within its share in between.
const LONGEST_SILENCE: Span = Span::seconds(30);

pub struct GpuMemoryGuard {
    share_mib: u64,
    rule: GpuMemoryRule,
    /// Both are on the job's clock, which stands while it is suspended.
    warned_at: Option<Span>,
    read_at: Span,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Warn(GpuExcess),
    Stop(GpuExcess),
}

impl GpuMemoryGuard {
    pub fn new(share_mib: u64, rule: GpuMemoryRule) -> Self {
        Self { share_mib, rule, warned_at: None, read_at: Span::ZERO }
    }

    /// A warning stands for the whole grace, and is then settled by one reading. So a job whose use
    /// swings is warned once in each grace at most. One that is never stopped is warned once.
    pub fn judge(&mut self, used_mib: u64, now: Span) -> Option<Verdict> {
        let is_unbroken = now <= std::mem::replace(&mut self.read_at, now) + LONGEST_SILENCE;
        let excess = GpuExcess { used_mib, share_mib: self.share_mib };
        let is_over = used_mib > self.share_mib;
        match self.warned_at {
            Some(at) if !self.rule.stops || now < at + self.rule.grace => None,
            Some(_) if is_over && is_unbroken => Some(Verdict::Stop(excess)),
            _ => {
                self.warned_at = is_over.then_some(now);
                is_over.then_some(Verdict::Warn(excess))
            }
        }
    }

    /// What follows the amounts in a warning.
    pub fn outlook(&self) -> String {
        let seconds = self.rule.grace.0.unsigned_abs().div_ceil(1000);
        match self.rule.stops {
            true => {
                format!("it is stopped if that is still so in {} s", seconds)
            }
            false => "the other jobs on that GPU may run short".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For readings at these seconds, with a share of 100 MiB and 10 seconds of grace.
    fn verdicts(stops: bool, readings: &[(i64, u64)]) -> String {
        let mut guard = GpuMemoryGuard::new(100, GpuMemoryRule { stops, grace: Span::seconds(10) });
        let letter = |&(second, mib): &(i64, u64)| match guard.judge(mib, Span::seconds(second)) {
            None => '.',
            Some(Verdict::Warn(_)) => 'w',
            Some(Verdict::Stop(_)) => 's',
        };
        readings.iter().map(letter).collect()
    }

    #[test]
    fn a_job_is_stopped_only_if_it_is_still_over_when_its_grace_ends() {
        assert_eq!(verdicts(true, &[(0, 100), (2, 101), (11, 500), (12, 101)]), ".w.s");
        assert_eq!(verdicts(true, &[(0, 101), (10, 100), (12, 101), (22, 101)]), "w.ws");
    }

    #[test]
    fn a_dip_within_the_grace_earns_no_new_one() {
        assert_eq!(verdicts(true, &[(0, 101), (4, 0), (8, 101), (10, 101)]), "w..s");
    }

    #[test]
    fn a_warning_lapses_while_there_are_no_readings() {
        assert_eq!(verdicts(true, &[(0, 101), (60, 101), (70, 101)]), "wws");
    }

    #[test]
    fn a_job_that_is_only_to_be_warned_hears_once() {
        assert_eq!(verdicts(false, &[(0, 101), (20, 101), (40, 0), (60, 101)]), "w...");
    }
}
