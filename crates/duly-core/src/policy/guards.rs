//! How much worse a candidate may do than the policy that it is to replace. No pass reads these.

use std::fmt;
use std::str::FromStr;

use super::value::Length;
use super::value::spelling::*;
use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Guards {
    /// Each stage lasts at least so long. The default is a day.
    pub stage_length: Length,
    /// No stage ends, and only promises are judged, until it has had so many jobs. The default is 50.
    pub min_jobs: u32,
    /// How much longer the p90 and p99 waits may be. The default is 25%.
    pub tail_wait: Tolerance,
    /// How many points less of the CPUs or the GPUs may be in use. The default is 10%.
    pub utilisation: Tolerance,
    /// How much longer the mean wait of one account, or one user, may be. The default is 100%.
    pub fairness: Tolerance,
    /// How many of the submissions that the baseline accepts may be refused. The default is 5%.
    pub refusals: Tolerance,
    /// How many submissions may be left unable to start for a week, even on an idle cluster. The
    /// default is 1%.
    pub stranded: Tolerance,
    /// How many more promises may be missed. The default is 0.
    pub missed_promises: u32,
    /// A wait that is longer by no more than this trips no guard. The default is 10 minutes.
    pub wait_slack: Length,
}

impl Default for Guards {
    fn default() -> Self {
        Self {
            stage_length: Length(Span::days(1)),
            min_jobs: 50,
            tail_wait: Tolerance(Some(25)),
            utilisation: Tolerance(Some(10)),
            fairness: Tolerance(Some(100)),
            refusals: Tolerance(Some(5)),
            stranded: Tolerance(Some(1)),
            missed_promises: 0,
            wait_slack: Length(Span::minutes(10)),
        }
    }
}

const SHORTEST_TELLING_STAGE: Span = Span::minutes(10);
const FEWEST_TELLING_JOBS: u32 = 10;

impl Guards {
    /// Settings under which a rollout would show nothing.
    pub fn warnings(&self) -> Vec<&'static str> {
        let all = [self.tail_wait, self.utilisation, self.fairness, self.refusals, self.stranded];
        let warnings = [
            (
                self.stage_length.0 < SHORTEST_TELLING_STAGE,
                "stage_length is under 10 minutes, so a stage can end before any harm shows",
            ),
            (
                self.min_jobs < FEWEST_TELLING_JOBS,
                "min_jobs is under 10, which is too few to tell harm from chance",
            ),
            (all.iter().all(|it| it.0.is_none()), "every guard but missed_promises is off"),
        ];
        warnings.into_iter().filter(|it| it.0).map(|it| it.1).collect()
    }

    /// Reads a length of time as a policy file spells it.
    pub fn length(text: &str) -> Result<Length, String> {
        Length::deserialize(Value::from(text)).map_err(|error| error.message().to_owned())
    }
}

/// In percent. Without it, the guard is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tolerance(pub Option<u32>);

impl Tolerance {
    fn read(value: &Value) -> Result<Self, String> {
        value.as_str().unwrap_or_default().parse().map_err(|cause| format!("{cause}, in quotes"))
    }

    pub fn as_fraction(self) -> Option<f64> {
        self.0.map(|percent| f64::from(percent) / 100.0)
    }
}

impl FromStr for Tolerance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.trim().strip_suffix('%').and_then(|it| it.trim().parse().ok());
        match percent {
            None if text != "off" => Err("expected a whole percentage such as 25%, or off"),
            percent => Ok(Self(percent)),
        }
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(percent) => write!(f, "{percent}%"),
            None => f.write_str("off"),
        }
    }
}

spelled!(Tolerance, {
    "title": "percentage or `\"off\"`",
    "type": "string",
    "pattern": "^([0-9]+%|off)$"
});
