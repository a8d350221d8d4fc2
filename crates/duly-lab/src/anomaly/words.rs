//! Findings for people.

use duly_core::{Anomaly, AnomalyKind, Deed, Figure, Party, Quantity, Span};
use duly_slurm::syntax::fold_hosts;
use jiff::tz::TimeZone;

use super::{Finding, Findings, Involved};
use crate::prose::{Clock, Page, counted, listed};
use crate::rough_length;

/// In text. JSON has them all.
const MOST_NAMED: usize = 6;
const MOST_ENDED: usize = 20;

pub fn label(party: &Party) -> String {
    party.task.map_or(party.job.to_string(), |(array, index)| format!("{array}_{index}"))
}

pub fn headline(anomaly: &Anomaly) -> String {
    let job = anomaly.job.as_ref().map(label).unwrap_or_default();
    let (place, nodes) = (anomaly.place.as_deref().unwrap_or_default(), &anomaly.nodes);
    let value = |quantity| anomaly.figure(quantity).map_or(0, |it| it.value);
    let slowed = counted(anomaly.affected.len(), "job");
    match anomaly.kind {
        AnomalyKind::Switch => format!("Switch {place} is saturated, and has slowed {slowed}"),
        AnomalyKind::FileSystem => {
            format!("A shared file system is saturated, and has slowed {slowed}")
        }
        AnomalyKind::SlowNode => format!("Node {place} is slow for everyone"),
        AnomalyKind::Straggler => {
            format!("Task {job} on {} is far behind its siblings", fold_hosts(nodes))
        }
        AnomalyKind::SlowRank => {
            let rank = value(Quantity::Rank);
            format!("Rank {rank} of job {job} on {} is far behind the others", fold_hosts(nodes))
        }
        AnomalyKind::IdleGpu => {
            let idle = counted(value(Quantity::IdleGpus) as usize, "idle GPU");
            format!("Job {job} holds {idle} on {}", fold_hosts(nodes))
        }
    }
}

fn rate(bytes_per_s: u64) -> String {
    match bytes_per_s as f64 {
        bytes @ 1e9.. => format!("{:.1} GB/s", bytes / 1e9),
        bytes @ 1e7.. => format!("{:.0} MB/s", bytes / 1e6),
        bytes => format!("{:.1} MB/s", bytes / 1e6),
    }
}

fn percent(permille: u64) -> String {
    format!("{:.0}%", permille as f64 / 10.0)
}

pub fn figure(&Figure { quantity, value, usual }: &Figure) -> String {
    let beside = |what: &str, spell: fn(u64) -> String| {
        let usual = usual.map(|it| format!(" (usually {})", spell(it))).unwrap_or_default();
        format!("{what} {}{usual}", spell(value))
    };
    let stall = |what| format!("the node waits for {what} {} of the time", percent(value));
    let of = usual.unwrap_or(value);
    match quantity {
        Quantity::CpuMilli => beside("CPUs in use", |it| format!("{:.2}", it as f64 / 1000.0)),
        Quantity::GpuBusyPermille => beside("GPU use", percent),
        Quantity::NetworkBytesPerS => beside("network traffic", rate),
        Quantity::StorageBytesPerS => beside("file traffic", rate),
        Quantity::RunTimeS => beside("run time", |it| rough_length(Span::seconds(it as i64))),
        Quantity::PacePermille => format!("at {} of their usual pace", percent(value)),
        Quantity::CpuStallPermille => stall("a CPU"),
        Quantity::MemoryStallPermille => stall("memory"),
        Quantity::IoStallPermille => stall("I/O"),
        Quantity::Siblings => format!("compared with {}", counted(value as usize, "other")),
        Quantity::Rank => format!("rank {value}"),
        Quantity::SlowedJobs => format!("{value} of {of} comparable jobs are slowed"),
        Quantity::IdleGpus => format!("{value} of {} idle", counted(of as usize, "GPU")),
        Quantity::GpuMemoryMib => format!("GPU memory {value} MiB"),
    }
}

pub fn deed(deed: Deed) -> &'static str {
    match deed {
        Deed::Avoided => "the policy had new work keep away",
        Deed::Requeued => "the policy requeued it",
        Deed::Warned => "the policy warned that it would be cancelled",
        Deed::Reclaimed => "the policy cancelled it, to reclaim its GPUs",
        Deed::TooManyAvoided => "not avoided, as the policy lets no more nodes be",
        Deed::RequeuedBefore => "not requeued, as it has been once already",
        Deed::NotRequeueable => "not requeued, as it may not run twice",
        Deed::NotSlowed => "not requeued, as it may only have more to do",
        Deed::Guaranteed => {
            "left to run, for a promise, a deadline, a reservation or its guaranteed runtime"
        }
        Deed::PartlyBusy => "not reclaimed, as other parts of it may be at work",
    }
}

fn named(jobs: &[Involved], hidden: usize) -> Option<String> {
    let one = |Involved { job, user, evidence, .. }: &Involved| match evidence {
        Some(evidence) if jobs.len() == 1 => format!("job {job} of {user}, with {}", evidence.text),
        _ => format!("job {job} of {user}"),
    };
    let mut all: Vec<_> = jobs.iter().take(MOST_NAMED).map(one).collect();
    all.extend((jobs.len() > MOST_NAMED).then(|| format!("{} more", jobs.len() - MOST_NAMED)));
    all.extend((hidden > 0).then(|| counted(hidden, "private job")));
    (!all.is_empty()).then(|| listed(&all))
}

impl Finding {
    /// The headline with its times, and then the details.
    pub fn lines(&self, zone: &TimeZone) -> Vec<String> {
        self.worded(&|it| it.local(zone))
    }

    fn worded(&self, when: &dyn Fn(crate::Stamp) -> String) -> Vec<String> {
        let span = match self.ended {
            Some(ended) => format!("From {} to {}", when(self.since), when(ended)),
            None => format!("Since {}", when(self.since)),
        };
        let figures = self.evidence.iter().filter(|it| it.quantity != Quantity::Rank);
        let figures: Vec<_> = figures.map(|it| it.text.as_str()).collect();
        let mut lines = vec![
            format!("{span}: {}.", self.headline),
            format!("Evidence: {}.", figures.join("; ")),
        ];
        lines
            .extend(named(&self.affected, self.hidden_affected).map(|it| format!("Slowed: {it}.")));
        let causes = named(&self.neighbours, self.hidden_neighbours);
        lines.extend(causes.map(|it| format!("Likely cause: {it}.")));
        lines.extend(self.responses.iter().map(|it| format!("At {}: {}.", when(it.at), it.text)));
        let threat = |at| format!("It is cancelled at {} unless it uses its GPUs.", when(at));
        lines.extend(self.reclaim_at.map(threat));
        lines
    }
}

impl Findings {
    pub fn text(&self, zone: &TimeZone) -> String {
        let (mut page, clock) = (Page::default(), Clock::new(zone, self.as_of));
        let (open, ended): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|it| it.ended.is_none());
        if open.is_empty() {
            let window = rough_length(Span::seconds(self.window_s));
            page.paragraph(&format!(
                "No finding is open. Only what has fresh readings for the last {window} is judged."
            ));
        }
        for finding in open.iter().chain(ended.iter().take(MOST_ENDED)) {
            let mut lines = finding.worded(&|it| clock.at(it)).into_iter();
            page.paragraph(&lines.next().unwrap_or_default());
            lines.for_each(|line| page.note(&line));
        }
        if ended.len() > MOST_ENDED {
            page.paragraph(&format!(
                "--json has {} more that have ended.",
                ended.len() - MOST_ENDED
            ));
        }
        page.finish()
    }
}
