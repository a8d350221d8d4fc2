//! Microsoft's Philly trace, as CSV: `timestamp,duration,num_gpus,gpu_time,cluster`.

use std::collections::BTreeMap;

use duly_core::{
    Account, Edit, GPU, GresRequest, JobSpec, MAX_NODES, Name, Node, Per, Pool, ROOT_ACCOUNT,
    Request, Shares, Span, Submission, Terms, Time, Uid, User,
};
use jiff::tz::TimeZone;

use super::{Limits, Site, cluster_of, sheet};
use crate::TraceError;
use crate::ledger::import::{DateOrder, time};
use crate::trial::{Arrival, Workload};

const GPUS_A_NODE: u64 = 8;
/// The file does not say what the machine was, so it is made as large as gives this load.
const LOAD: f64 = 0.7;

struct Record {
    number: i64,
    at: Time,
    run_s: i64,
    gpus: u64,
    group: Name,
}

/// A job's number is its place in the file. Each virtual cluster is one user and one account.
pub fn read_philly(
    text: &str,
    site: Option<Site>,
    limits: Limits,
    order: Option<DateOrder>,
) -> Result<Workload, TraceError> {
    let (mut records, mut empty, mut number) = (Vec::new(), 0, 0);
    sheet::each_row(text, &["timestamp", "duration", "num_gpus", "cluster"], |row| {
        let at = time::read(row.text("timestamp"), &TimeZone::UTC, order)?;
        let (run_s, gpus) = (row.optional("duration")?, row.optional("num_gpus")?);
        let group = Some(row.text("cluster")).filter(|it| !it.is_empty()).unwrap_or("unknown");
        number += 1;
        match run_s.zip(gpus) {
            Some((run_s @ 1.., gpus @ 1..)) => {
                let (run_s, group) = (run_s as i64, group.to_lowercase().into());
                records.push(Record { number, at, run_s, gpus, group });
            }
            _ => empty += 1,
        }
        Ok(())
    })?;
    records.sort_by_key(|it| it.at);
    let mut work = BTreeMap::<Name, f64>::new();
    for record in &records {
        *work.entry(record.group.clone()).or_default() += record.gpus as f64 * record.run_s as f64;
    }
    let uids: BTreeMap<_, _> = work.keys().zip(1000..).collect();

    let is_made_up = site.is_none();
    let (cluster, accounts) = site.unwrap_or_else(|| {
        (cluster_of("philly", nodes(&records, work.values().sum())), Vec::new())
    });
    let accounts = if accounts.is_empty() { accounts_of(&work) } else { accounts };
    let gpus_a_node = cluster.nodes.iter().map(Node::gpu_count).max().unwrap_or(0).max(1);
    let mut workload =
        Workload::new(cluster, accounts, records.first().map_or(Time(0), |it| it.at));
    for Record { number, at, run_s, gpus, group } in records {
        let owner = User { uid: Uid(uids[&group]), gid: uids[&group], name: group.clone() };
        let spec =
            JobSpec { account: Some(group), ..JobSpec::new(owner, number.to_string().into()) };
        let nodes = gpus.div_ceil(gpus_a_node) as u32;
        let request = Request {
            tasks: Some(gpus as u32),
            min_nodes: nodes,
            max_nodes: Some(nodes),
            gres: vec![GresRequest { name: GPU.into(), kind: None, count: 1, per: Per::Task }],
            limit: limits.of(run_s),
            ..Request::default()
        };
        workload.jobs.push(Arrival::new(
            number,
            at,
            Submission::new(spec, request),
            Span::seconds(run_s),
        ));
    }
    workload.leave_out(empty, "no run time or no GPUs");
    limits.note(&mut workload);
    if is_made_up {
        let note = format!(
            "The trace names no machine, so this one is sized for a load of {:.0}% (--config).",
            LOAD * 100.0
        );
        workload.notes.push(note);
    }
    Ok(workload)
}

fn nodes(records: &[Record], gpu_seconds: f64) -> Vec<Node> {
    let span_s = records.first().zip(records.last()).map_or(0, |(a, b)| (b.at - a.at).as_seconds());
    let most = |of: fn(&Record) -> u64| records.iter().map(of).max().unwrap_or(1);
    let span_s = (span_s as u64).max(most(|it| it.run_s as u64));
    let gpus = ((gpu_seconds / span_s as f64 / LOAD) as u64).max(most(|it| it.gpus));
    let node = |number| Node {
        pools: vec![Pool { name: GPU.into(), kind: None, count: GPUS_A_NODE }],
        ..Node::new(format!("gpu{number}").into(), GPUS_A_NODE as u32, 0)
    };
    (1..=gpus.div_ceil(GPUS_A_NODE).min(MAX_NODES as u64)).map(node).collect()
}

/// Each has shares for its part of the work, in thousandths.
fn accounts_of(work: &BTreeMap<Name, f64>) -> Vec<Edit> {
    let all: f64 = work.values().sum();
    let account = |(name, own): (&Name, &f64)| {
        let terms =
            Terms { shares: Shares::Count((own / all * 1000.0).ceil() as u32), ..Terms::default() };
        let account = Account { parent: Some(ROOT_ACCOUNT.into()), terms, ..Account::default() };
        [
            Edit::Account(name.clone(), Some(account)),
            Edit::Member {
                account: name.clone(),
                user: name.clone(),
                terms: Some(Terms::default()),
            },
            Edit::User(name.clone(), Some(name.clone())),
        ]
    };
    work.iter().filter(|(name, _)| ***name != *ROOT_ACCOUNT).flat_map(account).collect()
}
