//! What the cluster has learned from its own journal: run times, and the errors of forecasts.

mod board;
mod calibration;
mod likes;
mod prediction;
mod run_times;
mod usual;

pub use board::{Board, Posted};
pub use calibration::{Bet, Calibration};
pub use likes::{Like, Likeness, Likes};
pub(crate) use prediction::Prediction;
pub use run_times::{Habits, PastJob, RunTimes, Traits};
pub(crate) use usual::WHOLE_GPU;
pub use usual::{JobKind, Usual};

use crate::state::Standing;
use crate::{Ending, Fact, Forecast, ForecastCause, Job, JobId, Outcome, State, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Learned {
    pub run_times: RunTimes,
    pub likes: Likes,
    pub usual: Usual,
    /// `decide` never reads these three.
    pub board: Board,
    pub calibration: Calibration,
    /// When nodes, reservations, limits or the policy last changed.
    pub cluster_changed: Time,
}

impl Learned {
    /// The latest for a waiting job.
    pub fn forecast(&self, job: JobId) -> Option<Forecast> {
        self.board.get(job).filter(|posted| !posted.is_outdated).map(|posted| posted.forecast)
    }

    fn stop_waiting(&mut self, job: JobId, now: Time, has_started: bool) {
        self.calibration.settle(job, now, has_started);
        self.board.remove(job);
    }

    /// The job is not what was forecast for, so the error would teach nothing.
    fn outdate(&mut self, job: JobId) {
        self.calibration.bets.remove(&job);
        if let Some(posted) = self.board.get(job) {
            self.board.post(job, Posted { is_outdated: true, ..posted });
        }
    }

    pub(crate) fn predict(&self, job: &Job) -> Prediction {
        self.run_times.predict(job.spec.owner.uid, Traits::of(&job.spec, &job.request))
    }
}

impl State {
    pub fn board(&self) -> &Board {
        &self.learned.board
    }

    /// Comes before the fact is applied, with the state's time already the fact's.
    pub(crate) fn learn(&mut self, fact: &Fact) {
        let (learned, now) = (&mut self.learned, self.now);
        let has_forecasts = !learned.board.is_empty() || !learned.calibration.bets.is_empty();
        match *fact {
            Fact::Ended { job, ref ending } => {
                if has_forecasts {
                    learned.stop_waiting(job, now, false);
                }
                self.learn_from_end(job, ending);
                if self.site.is_mixed && self.site.policy.economy.heeds_speeds() {
                    self.learn_speed(job, ending);
                }
            }
            Fact::Started(ref it) if has_forecasts => learned.stop_waiting(it.job, now, true),
            // An array's forecast is for its next task.
            Fact::TasksSplit { from, job, .. } if has_forecasts => {
                let bets = &mut learned.calibration.bets;
                bets.remove(&from).map(|bet| bets.insert(job, bet));
            }
            Fact::Held { job, .. }
            | Fact::LimitChanged { job, .. }
            | Fact::Promised { job, .. } => learned.outdate(job),
            Fact::Gauged { job, ref flows } => self.learn_flows(job, flows),
            Fact::Amended(ref amended) => learned.outdate(amended.job),
            Fact::Reviewed(ref reviewed) => {
                reviewed.jobs.iter().for_each(|treated| learned.outdate(treated.job))
            }
            Fact::Forecasted(ref forecasts) => {
                forecasts.iter().for_each(|(job, forecast)| self.post(*job, *forecast))
            }
            Fact::Configured(_)
            | Fact::PolicyActivated(_)
            | Fact::NodeReady(_)
            | Fact::NodeLost(_)
            | Fact::NodeClosed { .. }
            | Fact::NodeOpened { .. }
            | Fact::RegistryEdited { .. }
            | Fact::Reserved { .. }
            | Fact::Unreserved { by: Some(_), .. } => learned.cluster_changed = now,
            _ => {}
        }
    }

    fn post(&mut self, job: JobId, forecast: Forecast) {
        let Some(waiting) = self.jobs.get(&job).and_then(|it| it.waiting.as_ref()) else { return };
        if forecast.cause == ForecastCause::First && waiting.standing == Standing::Queued {
            self.learned.calibration.open(job, &forecast);
        }
        self.learned.board.post(job, Posted { forecast, is_outdated: false });
    }

    fn learn_from_end(&mut self, id: JobId, ending: &Ending) {
        let Some(job) = self.jobs.get(&id).map(|record| &record.job) else { return };
        // A run that the cluster cut short says nothing of its owner's habits.
        let is_telling = matches!(
            ending.outcome,
            Outcome::Completed
                | Outcome::Failed
                | Outcome::TimedOut
                | Outcome::OutOfMemory
                | Outcome::Cancelled { .. }
        );
        if let Some(run) = job.run.as_ref().filter(|_| is_telling) {
            let (traits, ran) = (
                Traits::of(&job.spec, &job.request),
                run.run_time(ending.at) + job.request.course().saved,
            );
            self.learned.run_times.add(self.now, job.spec.owner.uid, traits, ran);
        }
    }
}
