//! Telling a peer that is paused or cut off from one that has nothing to say.

use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::bounds::{BEAT, MISSED_BEATS};

/// The most beats a second that a controller asks of all of its agents together.
const MOST_BEATS: usize = 2500;

/// The time between beats on each link of a cluster with so many nodes.
pub fn beat_among(nodes: usize) -> Duration {
    BEAT * nodes.div_ceil(MOST_BEATS).clamp(1, u32::MAX as usize) as u32
}

/// It counts its own ticks and not the time. So when this process is the one that was paused or
/// starved, that costs the peer only one beat.
pub(crate) struct Pulse {
    ticks: Interval,
    missed: u32,
}

pub(crate) fn beats(beat: Duration) -> Interval {
    let mut ticks = interval_at(Instant::now() + beat, beat);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

impl Pulse {
    pub fn new(beat: Duration) -> Self {
        Self { ticks: beats(beat), missed: 0 }
    }

    /// `None` once the peer has been silent for too long. It is as cancel-safe as `word`.
    pub async fn hear<T>(&mut self, word: impl Future<Output = T>) -> Option<T> {
        let mut word = std::pin::pin!(word);
        while self.missed < MISSED_BEATS {
            tokio::select! {
                biased;
                heard = &mut word => {
                    self.missed = 0;
                    return Some(heard);
                }
                _ = self.ticks.tick() => self.missed += 1,
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_cluster_beats_less_often() {
        let seconds = [0, 1, 2500, 2501, 10_000].map(|nodes| beat_among(nodes).as_secs());
        assert_eq!(seconds, [1, 1, 1, 2, 4]);
    }
}
