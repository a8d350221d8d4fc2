//! What Slurm said of a job, in a record of Slurm's.

use duly_core::{Entry, Fact, JobId, Span};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Card;
use super::parts::{Cause, Forecast};
use crate::Stamp;

/// Slurm predicts a start in a year behind a job with no time limit.
const FORESEEABLE: Span = Span::days(360);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlurmPrediction {
    pub at: Stamp,
    pub start: Option<Stamp>,
    pub nodes: Option<String>,
    pub reason: String,
}

impl SlurmPrediction {
    /// Oldest first. `entries` are those about the job.
    pub(crate) fn all_of(job: JobId, entries: &[(u64, Entry)]) -> Vec<Self> {
        let facts = entries.iter().flat_map(|(_, entry)| &entry.facts);
        let told = facts.flat_map(|it| if let Fact::Foretold(all) = it { &all[..] } else { &[] });
        let mut all: Vec<_> = (told.filter(|it| it.job == job))
            .map(|it| Self {
                at: Stamp(it.at),
                start: it.start.map(Stamp),
                nodes: (!it.nodes.is_empty()).then(|| it.nodes.to_string()),
                reason: it.reason.to_string(),
            })
            .collect();
        // An observer that restarts writes them down again.
        all.dedup_by(|a, b| (a.start, &a.nodes, &a.reason) == (b.start, &b.nodes, &b.reason));
        all
    }

    pub(crate) fn words(&self, zone: &TimeZone) -> String {
        let nodes = self.nodes.as_ref().map(|it| format!(" on {it}")).unwrap_or_default();
        match self.start {
            None => format!("no start predicted ({})", self.reason),
            Some(start) if start.0 - self.at.0 > FORESEEABLE => {
                format!("no start within a year{nodes} ({})", self.reason)
            }
            Some(start) => format!("start at {}{nodes} ({})", start.local(zone), self.reason),
        }
    }
}

impl Card {
    /// Puts Slurm's word in the place of all that Duly's planner would say.
    pub(super) fn credit_to_slurm(&mut self, predictions: Vec<SlurmPrediction>) {
        if self.state == "PENDING" {
            let last = predictions.last();
            self.reason = last.map_or("None".to_owned(), |it| it.reason.clone());
            self.planned = last.and_then(|it| it.start);
            self.planned_nodes = last.and_then(|it| it.nodes.clone());
            self.detail = None;
        }
        let forecast = |it: &SlurmPrediction| {
            it.start.map(|start| Forecast {
                at: it.at,
                p50: start,
                p90: start,
                cause: Cause::Slurm,
            })
        };
        self.forecasts = predictions.iter().filter_map(forecast).collect();
        self.notes = vec!["Slurm scheduled this job, and Duly only wrote down what it did".into()];
        (self.slurm_predictions, self.policy) = (Some(predictions), None);
    }
}
