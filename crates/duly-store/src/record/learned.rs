//! What the cluster has learned from its own journal, as a snapshot holds it.

use std::sync::Arc;

use duly_core::{
    Bet, Board, Calibration, Habits, JobId, Learned, PastJob, Posted, RunTimes, Time, Traits, Uid,
};

use super::Sharing;
use super::forecast::ForecastRecord;
use super::likes::{KindRecord, LikeRecord, kind_records, like_records, load_likes, load_usual};
use crate::error::{Fallible, Fault};

message!(LearnedRecord {
    1 => users: Vec<HabitsRecord> [message, repeated],
    2 => with_limit: Vec<u32> [uint32, repeated],
    3 => without_limit: Vec<u32> [uint32, repeated],
    4 => forecasts: Vec<ForecastRecord> [message, repeated],
    5 => outdated_forecasts: Vec<ForecastRecord> [message, repeated],
    6 => likely_scale: i32 [sint32],
    7 => safe_scale: i32 [sint32],
    8 => bets: Vec<BetRecord> [message, repeated],
    9 => cluster_changed_ms: i64 [int64],
    10 => likes: Vec<LikeRecord> [message, repeated],
    11 => usual: Vec<KindRecord> [message, repeated],
    12 => last_gpu_job_ms: Option<i64> [int64, optional],
});

message!(BetRecord {
    1 => job: u64 [uint64],
    2 => p50_ms: i64 [int64],
    3 => p90_ms: i64 [int64],
    4 => likely_scale: i32 [sint32],
    5 => safe_scale: i32 [sint32],
});

message!(HabitsRecord {
    1 => uid: u32 [uint32],
    2 => last_end_ms: i64 [int64],
    3 => jobs: Vec<PastJobRecord> [message, repeated],
});

message!(PastJobRecord {
    1 => run_s: u32 [uint32],
    2 => limit_s: u32 [uint32],
    3 => hint_s: u32 [uint32],
    4 => size: u32 [fixed32],
    5 => name: u32 [fixed32],
});

impl From<&Learned> for LearnedRecord {
    fn from(
        Learned { run_times, likes, usual, board, calibration, cluster_changed }: &Learned,
    ) -> Self {
        let job = |&PastJob { traits: Traits { limit_s, hint_s, size, name }, run_s }: &PastJob| {
            PastJobRecord { run_s, limit_s, hint_s, size, name }
        };
        let users = run_times.users.iter().map(|(uid, habits)| HabitsRecord {
            uid: uid.0,
            last_end_ms: habits.last_end.0,
            jobs: habits.jobs.iter().map(job).collect(),
        });
        let forecasts = |is_outdated| {
            let wanted = board.iter().filter(|(_, posted)| posted.is_outdated == is_outdated);
            wanted.map(|(job, posted)| (&(job, posted.forecast)).into()).collect()
        };
        let bets = calibration.bets.iter().map(|(job, bet)| BetRecord {
            job: job.0,
            p50_ms: bet.p50.0,
            p90_ms: bet.p90.0,
            likely_scale: bet.likely,
            safe_scale: bet.safe,
        });
        Self {
            forecasts: forecasts(false),
            outdated_forecasts: forecasts(true),
            likely_scale: calibration.likely,
            safe_scale: calibration.safe,
            bets: bets.collect(),
            cluster_changed_ms: cluster_changed.0,
            users: users.collect(),
            likes: like_records(likes),
            usual: kind_records(usual),
            last_gpu_job_ms: usual.last_gpu_job.map(|it| it.0),
            with_limit: run_times.with_limit.into(),
            without_limit: run_times.without_limit.into(),
        }
    }
}

impl LearnedRecord {
    pub fn load(self, sharing: &mut Sharing) -> Fallible<Learned> {
        let job = |PastJobRecord { run_s, limit_s, hint_s, size, name }| PastJob {
            traits: Traits { limit_s, hint_s, size, name },
            run_s,
        };
        let users = self.users.into_iter().map(|user| {
            let jobs = user.jobs.into_iter().map(job).collect();
            (Uid(user.uid), Arc::new(Habits { last_end: Time(user.last_end_ms), jobs }))
        });
        let run_times = RunTimes {
            users: users.collect(),
            with_limit: tally(self.with_limit)?,
            without_limit: tally(self.without_limit)?,
        };
        let mut board = Board::default();
        for (records, is_outdated) in [(self.forecasts, false), (self.outdated_forecasts, true)] {
            for record in records {
                let (job, forecast) = record.load()?;
                board.post(job, Posted { forecast, is_outdated });
            }
        }
        let bets = self.bets.into_iter().map(|it| {
            let (p50, p90) = (Time(it.p50_ms), Time(it.p90_ms));
            (JobId(it.job), Bet { p50, p90, likely: it.likely_scale, safe: it.safe_scale })
        });
        let calibration =
            Calibration { likely: self.likely_scale, safe: self.safe_scale, bets: bets.collect() };
        Ok(Learned {
            run_times,
            likes: load_likes(self.likes, sharing),
            usual: load_usual(self.usual, self.last_gpu_job_ms.map(Time)),
            board,
            calibration,
            cluster_changed: Time(self.cluster_changed_ms),
        })
    }
}

fn tally<const BINS: usize>(counts: Vec<u32>) -> Fallible<[u32; BINS]> {
    if counts.is_empty() {
        return Ok([0; BINS]);
    }
    counts.try_into().map_err(|_| Fault::Damaged(format!("a tally does not have {BINS} bins")))
}
