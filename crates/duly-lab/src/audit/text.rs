//! An audit on a screen, and as JSON.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::words::{length, stay};
use super::{Audit, Counterfactual, Remedy};
use crate::prose::{Clock, Page, Passage, counted, lay_out};
use crate::{Standing, public_json};

impl Audit {
    pub fn text(&self, zone: &TimeZone) -> String {
        lay_out(&self.passages(zone))
    }

    pub fn passages(&self, zone: &TimeZone) -> Vec<Passage> {
        let (clock, mut page) =
            (Clock::new(zone, self.by.unwrap_or(self.submitted)), Page::default());
        page.paragraph(&self.verdict(&clock));
        self.unfinished.iter().for_each(|it| page.paragraph(it));
        if self.stored {
            page.paragraph(&format!(
                "This is the audit that Duly {} stored at the time. It cannot be repeated exactly now.",
                self.planner
            ));
        }
        let unstarted = if self.withdrawn.is_some() { "no start" } else { "later still" };
        let row = |it: &Counterfactual| {
            let start = it.start.map_or(unstarted.to_owned(), |start| clock.at(start));
            let verdict = match self.by {
                None => "",
                _ if it.keeps_promise => "in time",
                _ => "too late",
            };
            vec![
                it.factor.name().to_owned(),
                it.factor.change().to_owned(),
                start,
                verdict.to_owned(),
            ]
        };
        let (tried, idle): (Vec<_>, Vec<_>) =
            self.counterfactuals.iter().partition(|it| it.applies);
        page.table("When it starts, with one thing changed", tried.iter().copied().map(row));
        if tried.is_empty() && !idle.is_empty() {
            page.paragraph("No factor has anything to change, so none was played.");
        } else if !idle.is_empty() {
            let names: Vec<_> = idle.iter().map(|it| it.factor.name()).collect();
            page.note(&format!("Nothing to change for: {}.", names.join(", ")));
        }
        page.list(
            "Culprits: none can be left out",
            self.backfill.culprits.iter().map(|it| stay(it, &clock)),
        );
        let when = self.by.filter(|by| *by > self.submitted).unwrap_or(self.submitted);
        let when = if self.outcome == Standing::Missed {
            format!("at {}", clock.at(when))
        } else {
            String::new()
        };
        page.list(
            format!("In its way {when}").trim_end(),
            self.blockers.iter().map(|it| it.words(&clock)),
        );
        page.list("Remedies", self.remedies.iter().map(|it| it.words(self, &clock)));
        let assumed = self.assumptions.jobs.iter().map(|it| {
            let runs = it
                .assumed_s
                .map_or("never to end".to_owned(), |it| format!("to take {}", length(it)));
            format!(
                "{} was seen to run for {}, and is taken {runs}",
                it.party.words(),
                length(it.seen_s)
            )
        });
        let unnamed = self.assumptions.count.saturating_sub(self.assumptions.jobs.len());
        let rest = (unnamed > 0).then(|| {
            format!("a predicted run time stands in for {}", counted(unnamed, "other job"))
        });
        page.list(
            "Assumed, for jobs that were cut short or have not finished",
            assumed.chain(rest),
        );
        page.paragraph(&self.on_replay(&clock));
        page.passages()
    }

    /// With the sentences too, in UTC.
    pub fn json(&self) -> String {
        let clock = Clock::new(&TimeZone::UTC, self.by.unwrap_or(self.submitted));
        let remedies =
            self.remedies.iter().map(|remedy| Worded { remedy, text: remedy.words(self, &clock) });
        let rest = Self { remedies: Vec::new(), ..self.clone() };
        public_json(&PublicAudit {
            verdict: self.verdict(&clock),
            rest,
            remedies: remedies.collect(),
        })
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Audit")]
pub struct PublicAudit<'a> {
    verdict: String,
    #[serde(flatten)]
    rest: Audit,
    remedies: Vec<Worded<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct Worded<'a> {
    #[serde(flatten)]
    remedy: &'a Remedy,
    text: String,
}
