use duly_core::{
    Ask, CostOutlook, Estimate, Forecast, ForecastCause, JobId, Money, PromiseSettings,
    PromiseTerms, Receipt, Refusal, Time, Timing, Trial,
};

use super::{Decoded, Wire, present};
use crate::pb::{self, trial::Quote, trial_reply::Answer};

enumeration!(ForecastCause, ForecastCause, "cause of a forecast":
    First, EarlyEnds, LongRuns, Arrivals, ClusterChanged, JobChanged);

record!(Ask, Ask { by, is_external, contract });
record!(Forecast, Forecast { at, p50, p90, cause } renamed { raw_wait: raw_wait_ms });
record!(PromiseSettings, PromiseSettings { are_open_to_all, most_open, mail_program, webhook });
record!(PromiseTerms, PromiseTerms { may_ask } renamed { start_within: start_within_ms });
record!(Receipt, Receipt { reservation, promised, at_risk });
record!(Timing, Timing { deadline } renamed { expected: expected_ms });

impl Wire for (JobId, Ask) {
    type Message = pb::JobAsk;

    fn to_wire(&self) -> pb::JobAsk {
        pb::JobAsk { job: self.0.0, ask: Some(self.1.to_wire()) }
    }

    fn from_wire(message: pb::JobAsk) -> Decoded<Self> {
        Ok((Wire::from_wire(message.job)?, Wire::required(message.ask, "promise")?))
    }
}

impl Wire for (JobId, Time) {
    type Message = pb::JobTime;

    fn to_wire(&self) -> pb::JobTime {
        pb::JobTime { job: self.0.0, time: self.1.0 }
    }

    fn from_wire(message: pb::JobTime) -> Decoded<Self> {
        Ok((Wire::from_wire(message.job)?, Time(message.time)))
    }
}

impl Wire for CostOutlook {
    type Message = pb::CostOutlook;

    fn to_wire(&self) -> pb::CostOutlook {
        let Estimate { likely, at_limit } = self.estimate;
        pb::CostOutlook {
            currency: self.currency.to_wire(),
            likely: likely.0,
            least_at_limit: at_limit.map(|(least, _)| least.0),
            most_at_limit: at_limit.map(|(_, most)| most.0),
            warnings: self.warnings.to_wire(),
        }
    }

    fn from_wire(message: pb::CostOutlook) -> Decoded<Self> {
        let at_limit = message.least_at_limit.map(Money).zip(message.most_at_limit.map(Money));
        Ok(Self {
            currency: Wire::from_wire(message.currency)?,
            estimate: Estimate { likely: Money(message.likely), at_limit },
            warnings: Wire::from_wire(message.warnings)?,
        })
    }
}

impl Wire for Result<Trial, Refusal> {
    type Message = pb::TrialReply;

    fn to_wire(&self) -> pb::TrialReply {
        let answer = match self {
            Ok(Trial { job, followers, quote, cost }) => Answer::Trial(Box::new(pb::Trial {
                job: Some(job.to_wire()),
                followers: followers.to_wire(),
                cost: cost.to_wire(),
                quote: Some(match quote {
                    Ok(earliest) => Quote::Earliest(earliest.0),
                    Err(refusal) => Quote::Refusal(refusal.to_wire()),
                }),
            })),
            Err(refusal) => Answer::Refusal(refusal.to_wire()),
        };
        pb::TrialReply { answer: Some(answer) }
    }

    fn from_wire(message: pb::TrialReply) -> Decoded<Self> {
        Ok(match present(message.answer, "answer to the trial")? {
            Answer::Trial(trial) => Ok(Trial {
                job: Wire::required(trial.job, "job")?,
                followers: Wire::from_wire(trial.followers)?,
                cost: Wire::from_wire(trial.cost)?,
                quote: match present(trial.quote, "quote")? {
                    Quote::Earliest(time) => Ok(Time(time)),
                    Quote::Refusal(refusal) => Err(Wire::from_wire(refusal)?),
                },
            }),
            Answer::Refusal(refusal) => Err(Wire::from_wire(refusal)?),
        })
    }
}
