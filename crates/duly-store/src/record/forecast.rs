use duly_core::{Forecast, Foretelling, JobId, Span, Time};

use crate::error::Fallible;

message!(
    /// The quantiles are differences, which take few bytes.
    ForecastRecord {
        1 => job: u64 [uint64],
        2 => at_ms: i64 [int64],
        3 => p50_after_at_ms: i64 [sint64],
        4 => p90_after_p50_ms: i64 [sint64],
        5 => raw_wait_ms: i64 [int64],
        6 => cause: u32 [uint32],
    }
);

codes!(cause_code, load_cause, ForecastCause {
    1 => First, 2 => EarlyEnds, 3 => LongRuns, 4 => Arrivals, 5 => ClusterChanged, 6 => JobChanged,
});

impl From<&(JobId, Forecast)> for ForecastRecord {
    fn from((job, forecast): &(JobId, Forecast)) -> Self {
        Self {
            job: job.0,
            at_ms: forecast.at.0,
            p50_after_at_ms: forecast.p50.0.wrapping_sub(forecast.at.0),
            p90_after_p50_ms: forecast.p90.0.wrapping_sub(forecast.p50.0),
            raw_wait_ms: forecast.raw_wait.0,
            cause: cause_code(forecast.cause),
        }
    }
}

impl ForecastRecord {
    pub fn load(self) -> Fallible<(JobId, Forecast)> {
        let p50 = self.at_ms.wrapping_add(self.p50_after_at_ms);
        let forecast = Forecast {
            at: Time(self.at_ms),
            p50: Time(p50),
            p90: Time(p50.wrapping_add(self.p90_after_p50_ms)),
            raw_wait: Span(self.raw_wait_ms),
            cause: load_cause(self.cause)?,
        };
        Ok((JobId(self.job), forecast))
    }
}

message!(ForetellingRecord {
    1 => job: u64 [uint64],
    2 => at_ms: i64 [int64],
    3 => start_ms: Option<i64> [int64, optional],
    4 => nodes: String [string],
    5 => reason: String [string],
});

impl From<&Foretelling> for ForetellingRecord {
    fn from(Foretelling { job, at, start, nodes, reason }: &Foretelling) -> Self {
        let (nodes, reason) = (nodes.to_string(), reason.to_string());
        Self { job: job.0, at_ms: at.0, start_ms: start.map(|it| it.0), nodes, reason }
    }
}

impl From<ForetellingRecord> for Foretelling {
    fn from(ForetellingRecord { job, at_ms, start_ms, nodes, reason }: ForetellingRecord) -> Self {
        let (nodes, reason) = (nodes.into(), reason.into());
        Self { job: JobId(job), at: Time(at_ms), start: start_ms.map(Time), nodes, reason }
    }
}
