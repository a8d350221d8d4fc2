//! The card for people.

use duly_core::Span;
use duly_slurm::report::harmless;
use duly_slurm::syntax::fold_hosts;
use jiff::tz::TimeZone;

use super::parts::{Attempt, Forecast, Share};
use super::slots::SlotNote;
use super::{Card, RuleNote, SlurmPrediction, counted, rough_length};
use crate::{PromiseNote, Stamp, Standing};

/// Of a longer list, only the first and the last are shown.
const MOST_ATTEMPTS: usize = 8;
const MOST_UPDATES: usize = 5;
const MOST_NODES: usize = 4;
const UNFORESEEN: &str = "after a job with no time limit";

/// Named rows of a card.
#[derive(Default)]
pub(super) struct Rows(pub String);

impl Rows {
    /// The name goes beside the first value.
    pub fn add(&mut self, name: &str, values: impl IntoIterator<Item = String>) {
        for (position, value) in values.into_iter().enumerate() {
            let name = if position == 0 { name } else { "" };
            self.0 += &format!("{name:<12}{}\n", harmless(&value));
        }
    }

    pub fn add_promises(&mut self, notes: &[PromiseNote], zone: &TimeZone) {
        let lines = |note: &PromiseNote| {
            let mut about = vec![note.kind.clone()];
            about.extend(match &*note.basis {
                "deadline" => Some("for its deadline".to_owned()),
                "standing" => Some("by its QOS, its account or a rule".to_owned()),
                "policy" => Some("by the policy".to_owned()),
                _ => None,
            });
            about.extend(note.contract.as_ref().map(|it| format!("contract {it}")));
            let head =
                format!("{}  {} ({})", note.promised.local(zone), note.fate(), about.join(", "));
            [head].into_iter().chain(note.remarks().into_iter().map(|it| format!("  {it}")))
        };
        let is_shown = |(position, note): &(usize, &PromiseNote)| {
            *position == 0
                || notes.len() - position < MOST_UPDATES
                || note.promise == Standing::Missed
        };
        let shown = notes.iter().enumerate().filter(is_shown).take(2 * MOST_UPDATES);
        self.add("promised", shown.flat_map(|(_, note)| lines(note)));
    }
}

/// The first and the last of them, with a line for those between.
fn abridged<T>(items: &[T], most: usize, line: impl Fn(&T) -> String) -> Vec<String> {
    if items.len() <= most {
        return items.iter().map(line).collect();
    }
    let last = items[items.len() + 2 - most..].iter().map(&line);
    [line(&items[0]), "...".to_owned()].into_iter().chain(last).collect()
}

impl Card {
    pub fn text(&self, zone: &TimeZone) -> String {
        let when = |time: Stamp| time.local(zone);
        // Times beside one that has its date need not repeat it.
        let beside = |time: Stamp, other: Stamp| {
            let (time, other) = (when(time), when(other));
            let day = other.split_inclusive(' ').next().unwrap_or_default();
            time.strip_prefix(day).unwrap_or(&time).to_owned()
        };
        let mut rows = Rows::default();
        rows.add("job", [format!("{} ({})", self.job, self.name)]);
        rows.add("user", [self.user.clone()]);
        rows.add("account", self.account.clone());
        rows.add("QOS", self.qos.clone());
        rows.add("partition", [self.partition.clone()]);
        rows.add("state", [self.state_words()]);
        rows.add("because", self.detail.clone());
        rows.add("rules", self.rules.iter().map(RuleNote::words));
        rows.add("size", [self.size_words()]);
        rows.add("placement", self.company.words());
        self.wants.rows().into_iter().for_each(|(name, lines)| rows.add(name, lines));
        rows.add("nodes", self.nodes.clone());
        rows.add(
            "allocation",
            abridged(&allocation_lines(&self.allocation), MOST_NODES, String::clone),
        );
        self.cost_rows().into_iter().for_each(|(name, lines)| rows.add(name, lines));
        rows.add("submitted", [when(self.submitted)]);
        rows.add("eligible", self.eligible.filter(|it| *it > self.submitted).map(when));
        rows.add("deadline", self.deadline.map(when));
        rows.add("finish by", self.rule_deadline.map(|it| format!("{}, by a rule", when(it))));
        rows.add_promises(&self.promises, zone);
        let predicted = |it: &Forecast| {
            format!("{}  likely, and 9 times in 10 by {}", when(it.p50), beside(it.p90, it.p50))
        };
        let is_own = self.slurm_predictions.is_none();
        rows.add("predicted", self.prediction().filter(|_| is_own).map(predicted));
        let said = |it: &SlurmPrediction| format!("{}  {}", when(it.at), it.words(zone));
        let sayings = self.slurm_predictions.as_deref().unwrap_or_default();
        rows.add("Slurm said", abridged(sayings, MOST_ATTEMPTS, said));
        let planned =
            |nodes| format!("{}, on {nodes}", self.planned.map_or(UNFORESEEN.into(), when));
        rows.add("planned", self.planned_nodes.as_ref().filter(|_| is_own).map(planned));
        rows.add("sooner", self.sooner.clone());
        rows.add("started", self.started.map(when));
        rows.add(
            "policy",
            self.policy.iter().map(|it| format!("{}, version {}", it.name, it.version)),
        );
        rows.add("ended", self.ended.map(when));
        rows.add("timeline", self.timeline(zone).into_iter().flatten());

        let update = |it: &Forecast| {
            let (p50, p90) = (beside(it.p50, it.at), beside(it.p90, it.at));
            format!("{}  p50 {p50}, p90 {p90}: {}", when(it.at), it.cause.words())
        };
        let mut updates = self.forecasts.clone();
        updates.dedup_by_key(|it| (it.p50, it.p90));
        if updates.len() > 1 && is_own {
            rows.add("forecasts", abridged(&updates, MOST_UPDATES, update));
        }
        let slot = |it: &SlotNote| {
            let start =
                it.start.map_or(UNFORESEEN.into(), |start| format!("for {}", beside(start, it.at)));
            let place =
                it.nodes.as_ref().map_or("none".into(), |nodes| format!("{start} on {nodes}"));
            format!("{}  {place}: {}", when(it.at), it.cause)
        };
        rows.add("slot", abridged(&self.slots, MOST_UPDATES, slot));

        if self.ended.is_none() && is_own {
            let terms = self.preemptible.as_ref();
            rows.add(
                "preemption",
                [terms.map_or("it cannot be preempted".into(), |it| it.terms.clone())],
            );
            rows.add(
                "safe until",
                terms.filter(|it| it.guaranteed_runtime_s > 0).and_then(|it| it.from).map(when),
            );
        }
        for finding in self.findings.iter().take(MOST_UPDATES) {
            rows.add("finding", finding.lines(zone));
        }
        self.notes.iter().for_each(|note| rows.add("note", [note.clone()]));
        let hidden = self.attempts.len().saturating_sub(MOST_ATTEMPTS);
        for attempt in self.attempts.iter().skip(hidden).filter(|_| self.restarts > 0) {
            let Attempt { started, ended, nodes, outcome, .. } = attempt;
            let until = ended.map(|it| format!(" to {}", when(it))).unwrap_or_default();
            let course = format!("{}{until} on {nodes}: {outcome}", when(*started));
            rows.add(&format!("attempt {}", attempt.attempt), [course]);
        }
        rows.0
    }

    /// The latest while it waits. After that the first, which is what its owner went by.
    pub(super) fn prediction(&self) -> Option<&Forecast> {
        if self.state == "PENDING" { self.forecasts.last() } else { self.forecasts.first() }
    }

    fn state_words(&self) -> String {
        match &*self.outcome {
            "waiting" => format!("{} ({})", self.state, self.reason),
            "running" => self.state.clone(),
            outcome => format!("{}: {outcome}", self.state),
        }
    }

    fn size_words(&self) -> String {
        let size = &self.size;
        let mut parts = amounts(size.nodes, size.tasks, size.cpus, size.gpus, size.memory_mib);
        parts.push(match self.time_limit_s {
            Some(limit) => format!("for up to {}", rough_length(Span::seconds(limit))),
            None => "with no time limit".to_owned(),
        });
        parts.join(", ")
    }
}

fn amounts(nodes: u32, tasks: u32, cpus: u64, gpus: u64, memory_mib: u64) -> Vec<String> {
    let counts = [(nodes.into(), "node"), (tasks.into(), "task"), (cpus, "CPU"), (gpus, "GPU")];
    let counts = counts.into_iter().filter(|it| it.0 > 0).map(|(count, unit)| counted(count, unit));
    counts.chain((memory_mib > 0).then(|| format!("{memory_mib} MiB"))).collect()
}

fn share_words(share: &Share) -> String {
    let mut parts = amounts(0, share.tasks, share.cpus.into(), 0, share.memory_mib);
    parts.extend(share.gres.iter().map(|it| {
        let kind = it.kind.as_ref().map(|kind| format!(":{kind}")).unwrap_or_default();
        format!("{}{kind}:{}", it.name, it.count)
    }));
    let devices: Vec<_> = share.gpu_devices.iter().map(u32::to_string).collect();
    parts.extend((!devices.is_empty()).then(|| format!("GPU devices {}", devices.join(","))));
    parts.join(", ")
}

/// One for each run of nodes with equal shares.
fn allocation_lines(shares: &[Share]) -> Vec<String> {
    let worded: Vec<_> = shares.iter().map(|it| (&it.node, share_words(it))).collect();
    let line = |run: &[(&String, String)]| {
        let each = if run.len() > 1 { " each" } else { "" };
        format!("{}{each}: {}", fold_hosts(run.iter().map(|it| it.0)), run[0].1)
    };
    worded.chunk_by(|one, other| one.1 == other.1).map(line).collect()
}
