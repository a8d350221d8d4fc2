//! Gauges of how the queue, the nodes and their resources stand.

use duly_core::{Headcount, Hindrance, Name, NodeState, Span, Supply};
use duly_lab::Chronicle;

use super::sheet::Sheet;
use super::{MOST_NAMED, seconds};

const MIB: f64 = 1024.0 * 1024.0;

/// Each with its name in a metric, its name in words, and its amount in that metric's unit.
type Resource = (&'static str, &'static str, fn(&Supply) -> f64);

const RESOURCES: [Resource; 3] = [
    ("cpus", "CPUs", |it| it.cpus as f64),
    ("memory_bytes", "Memory", |it| it.memory_mib as f64 * MIB),
    ("gpus", "GPUs", |it| it.gpus as f64),
];

/// `partitions` are the first of the cluster's.
pub(super) fn report(sheet: &mut Sheet, chronicle: &dyn Chronicle, partitions: &[&Name]) {
    let (state, census) = (chronicle.state(), chronicle.state().census());
    report_counts(sheet, "", &[(None, &census.all)]);
    let named = partitions.iter().zip(&census.partitions).map(|(name, it)| (Some(&***name), it));
    report_counts(sheet, "partition_", &named.collect::<Vec<_>>());

    let reasons = sheet.gauge("jobs_waiting", "Waiting jobs, by what keeps them back.");
    for hindrance in Hindrance::ALL {
        reasons.count(&[("reason", hindrance.word())], census.all.hindered_by(hindrance));
    }
    sheet.gauge("jobs_planned", "Waiting jobs that hold a slot.").count(&[], census.planned);
    let since = state.oldest_ready().filter_map(|job| job.eligible).min();
    sheet
        .gauge("queue_oldest_wait_seconds", "The longest wait so far of a job that may start.")
        .put(&[], seconds(since.map_or(Span::ZERO, |since| state.now() - since)));
    sheet
        .gauge("promises", "Promises of jobs that wait.")
        .count(&[("state", "open")], census.promised.saturating_sub(census.at_risk))
        .count(&[("state", "at_risk")], census.at_risk);

    let licences = sheet.gauge("licences", "Licences, in use or not.");
    if !state.cluster().licences.is_empty() {
        let pools = state.cluster().licences.iter().take(MOST_NAMED);
        for (pool, used) in pools.zip(state.cluster_view().used_licences) {
            licences
                .count(&[("licence", &pool.name), ("state", "used")], used)
                .count(&[("licence", &pool.name), ("state", "free")], pool.count - used);
        }
    }
    sheet
        .gauge("policy_version", "The version of the policy that is in force.")
        .count(&[], state.policy_version().into());
    sheet.gauge("journal_entries", "The journal's length.").count(&[], chronicle.length());
}

/// A node may be in several partitions, so their metrics are apart from the cluster's.
fn report_counts(sheet: &mut Sheet, prefix: &str, counts: &[(Option<&str>, &Headcount)]) {
    type Values = Vec<(Option<&'static str>, f64)>;
    let mut gauge = |name: &str, help: &str, values: &dyn Fn(&Headcount) -> Values| {
        let family = sheet.gauge(&format!("{prefix}{name}"), help);
        for (partition, count) in counts {
            for (state, value) in values(count) {
                let labels = [partition.map(|it| ("partition", it)), state.map(|it| ("state", it))];
                family.put(&labels.into_iter().flatten().collect::<Vec<_>>(), value);
            }
        }
    };
    gauge("jobs", "Jobs that wait or run. Each task of an array is one.", &|it| {
        let jobs = [
            ("ready", it.ready.jobs),
            ("kept_back", it.waiting.jobs - it.ready.jobs),
            ("running", it.running.jobs),
            ("suspended", it.suspended),
        ];
        jobs.map(|(state, count)| (Some(state), count as f64)).into()
    });
    gauge("nodes", "Nodes, by state.", &|it| {
        NodeState::ALL.map(|state| (Some(state.word()), it.nodes_in(state) as f64)).into()
    });
    for (name, words, amount) in RESOURCES {
        gauge(name, &format!("{words}: held by jobs, free, or idle and out of service."), &|it| {
            let (used, free) = (amount(&it.used), amount(&it.free));
            let rest = amount(&it.capacity) - used - free;
            vec![(Some("used"), used), (Some("free"), free), (Some("unavailable"), rest)]
        });
        gauge(&format!("wanted_{name}"), &format!("{words} that ready jobs ask for."), &|it| {
            let (cpus, memory_mib, gpus) = (it.ready.cpus, it.ready.memory_mib, it.ready.gpus);
            vec![(None, amount(&Supply { cpus, memory_mib, gpus }))]
        });
    }
}
