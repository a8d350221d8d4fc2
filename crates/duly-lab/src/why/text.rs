//! The answer in plain words.

use jiff::tz::TimeZone;

use super::Why;
use super::idle::{Held, Idle};
use crate::prose::{Clock, Page, Passage, counted, lay_out};

impl Why {
    pub fn text(&self, zone: &TimeZone) -> String {
        lay_out(&self.passages(zone))
    }

    pub fn passages(&self, zone: &TimeZone) -> Vec<Passage> {
        let (clock, mut page) = (Clock::new(zone, self.now), Page::default());
        let job = self.party.job.as_deref().unwrap_or_default();
        // An audit is of one task.
        let audited = job.split_once("_[").map_or(job.to_owned(), |(array, tasks)| {
            format!("{array}_{}", String::from_iter(tasks.chars().take_while(char::is_ascii_digit)))
        });
        let Some(waits_for) = &self.waits_for else {
            let started = self.started.map(|it| format!(", and started at {}", clock.at(it)));
            page.paragraph(&format!(
                "Job {job} does not wait: it is {}{}. `duly audit {audited}` explains the wait that it had.",
                self.state,
                started.unwrap_or_default()
            ));
            return page.passages();
        };
        if waits_for == super::WAITS_UNDER_SLURM {
            let said = self.slurm_prediction.as_ref();
            let said =
                said.map(|it| format!(" At {}, Slurm said: {}.", clock.at(it.at), it.words(zone)));
            page.paragraph(&format!(
                "Job {job} waits {waits_for}.{} `duly audit {audited}` replays its wait so far.",
                said.unwrap_or_default()
            ));
            return page.passages();
        }
        let sentences = [
            Some(format!("Job {job} waits {waits_for}.")),
            self.eligible
                .filter(|it| *it > self.now)
                .map(|it| format!("It may start from {}.", clock.at(it))),
            self.promised.map(|by| match clock.at(by) {
                time if by < self.now => format!("It was promised a start by {time}, and is late."),
                time if self.at_risk => format!(
                    "Its promise of a start by {time} is at risk: the plan has no slot for it by then."
                ),
                time => format!("It is promised a start by {time}."),
            }),
            self.deadline.zip(self.last_start).map(|(deadline, last)| {
                format!(
                    "Its deadline is {}, so it leaves the queue unless it starts by {}.",
                    clock.at(deadline),
                    clock.at(last)
                )
            }),
            self.rule_deadline.map(|it| format!("A rule wants it done by {}.", clock.at(it))),
            self.planned_nodes.as_ref().map(|nodes| match self.planned {
                Some(start) => format!(
                    "Going by time limits, it is planned for {} on {nodes}.",
                    clock.at(start)
                ),
                None => format!("It is planned on {nodes}, after a job that has no time limit."),
            }),
            self.likely_start.map(|start| {
                format!(
                    "If nothing more arrives and jobs run as predicted, it starts at {}.",
                    clock.at(start)
                )
            }),
        ];
        page.paragraph(&sentences.into_iter().flatten().collect::<Vec<_>>().join(" "));
        page.list(
            "Rules of the policy",
            self.rules.iter().map(|rule| rule.words()).chain(self.notes.iter().cloned()),
        );
        page.list("What the plan weighs", self.weighed.iter().map(|it| it.words.clone()));
        let running = self.running.iter().map(|it| {
            let end = it.ends_by.map(|end| format!(", until {} at the latest", clock.at(end)));
            let guest = it
                .preemptible_from
                .map(|from| format!(", which can be preempted from {}", clock.at(from)));
            format!("{} on {}{}", it.party.words(), it.nodes, guest.or(end).unwrap_or_default())
        });
        page.list("Running on its nodes", running);
        let ahead =
            self.ahead.iter().map(|it| format!("{}: {}", it.party.words(), it.factor.words()));
        let more = self.ahead_count.saturating_sub(self.ahead.len());
        page.list("Ahead of it", ahead.chain((more > 0).then(|| counted(more, "more job"))));
        page.list("Nodes that look idle", self.idle_nodes.iter().map(|it| idle(it, &clock)));
        let suggestions = self.suggestions.iter().map(|it| {
            let start = if it.starts_now {
                "now".to_owned()
            } else {
                format!("at about {}", clock.at(it.start))
            };
            let how =
                it.command.as_ref().map_or("submit it again".to_owned(), |it| format!("`{it}`"));
            format!("{} it starts {start} ({how})", it.change)
        });
        page.list("What would start it sooner", suggestions);
        if self.suggestions.is_empty() && self.likely_start.is_none_or(|start| start > self.now) {
            page.paragraph("No change that was tried would start it sooner.");
        }
        page.passages()
    }
}

fn idle(Idle { nodes, held }: &Idle, clock: &Clock) -> String {
    let why = match held {
        Held::Job { party, from, promised } => {
            let whom = if *promised { "promised to" } else { "held for" };
            let from = from.map(|it| format!(" from {}", clock.at(it))).unwrap_or_default();
            format!("{whom} {}{from}, which this job would run into", party.words())
        }
        Held::Reservation { name: None, from } => {
            format!("held for a reservation from {}", clock.at(*from))
        }
        Held::Reservation { name: Some(name), from } => {
            format!("held for reservation {name} from {}", clock.at(*from))
        }
        Held::Itself => "held for this job, until the rest of what it needs is free".to_owned(),
        Held::OutOfService { state } => state.clone(),
        Held::Unsuitable => "not what this job asks for".to_owned(),
        Held::Nobody => "free, but not enough to start it".to_owned(),
        Held::NotAwaited => "free, but nodes are not what it waits for".to_owned(),
        Held::PassedUp => "free, but passed up for what the plan weighs".to_owned(),
    };
    format!("{nodes}: {why}")
}
