//! Slurm's queue, from `squeue`.

use std::collections::BTreeSet;

use duly_core::{Exit, JobId, Name, Outcome, Part, Time, Uid, User};
use duly_slurm::syntax::{expand_hosts, parse_span};

use super::Slurm;
use crate::counted;
use crate::slurm::cells::{self, Flaw, count};
use crate::slurm::row::{Amounts, CPUS, Fate, Live, Names, Row, Tasks};

const FIELDS: [&str; 29] = [
    "JobID",
    "ArrayJobID",
    "ArrayTaskID",
    "UserName",
    "UserID",
    "GroupID",
    "Account",
    "Partition",
    "QOS",
    "State",
    "Reason",
    "SubmitTime",
    "EligibleTime",
    "StartTime",
    "EndTime",
    "TimeLimit",
    "tres-alloc",
    "tres-per-node",
    "NodeList",
    "SchedNodes",
    "ReqNodes",
    "Feature",
    "Reservation",
    "PriorityLong",
    "exit_code",
    "OverSubscribe",
    "NumCPUs",
    "HetJobOffset",
    "Name",
];
/// The most jobs of one round whose share of each node is looked up.
const MOST_LOOKED_UP: usize = 8;

/// Each cell ends with the separator, so users' text may have any character in it.
pub(super) fn cells_of<'a>(text: &'a str, separator: &str, width: usize) -> Option<Vec<&'a str>> {
    let mut cells: Vec<_> = text.split(separator).map(str::trim).collect();
    (cells.pop()?.is_empty() && cells.len().is_multiple_of(width)).then_some(cells)
}

pub(super) struct Queue {
    /// With the jobs that ended lately.
    pub rows: Vec<Row>,
    /// The submissions that have a row which cannot be read.
    pub unread: BTreeSet<JobId>,
}

pub(super) fn list(
    slurm: &mut dyn Slurm,
    separator: &str,
    notes: &mut Vec<String>,
) -> Result<Queue, String> {
    let format = FIELDS.map(|field| format!("{field}:{separator}")).join(",");
    let text =
        slurm.ask("squeue", &["--all", "--noheader", "--states=all", "--Format", &format])?;
    let cells = cells_of(&text, separator, FIELDS.len())
        .ok_or("squeue's answer does not have the columns that were asked for")?;
    let (mut names, mut rows, mut unread) = (Names::default(), Vec::new(), Vec::new());
    for cells in cells.as_chunks().0 {
        match row(cells, &mut names) {
            Some(row) => rows.push(row),
            None => unread.push([cells[0], cells[1]]),
        }
    }
    if let Some([first, _]) = unread.first() {
        let jobs = counted(unread.len() as u64, "job");
        notes.push(format!("{jobs} that squeue lists cannot be read, such as {first}"));
    }
    Ok(Queue { rows, unread: unread.into_iter().flatten().filter_map(cells::job_id).collect() })
}

fn row(cells: &[&str; FIELDS.len()], names: &mut Names) -> Option<Row> {
    let &[
        id,
        origin,
        tasks,
        user,
        uid,
        gid,
        account,
        partitions,
        qos,
        state,
        reason,
        submit,
        eligible,
        start,
        end,
        limit,
        tres,
        per_node,
        nodes,
        planned,
        required,
        features,
        reservation,
        priority,
        status,
        sharing,
        cpus,
        offset,
        name,
    ] = cells;
    let time = |cell: &str| cell.parse().ok().filter(|it| *it > 0).map(Time::from_seconds);
    let id = cells::job_id(id)?;
    let (origin, (tasks, throttle)) = match tasks {
        "N/A" => (id, (Tasks::None, None)),
        tasks => (cells::job_id(origin)?, cells::task_list(tasks)?),
    };
    let owner = User { uid: Uid(uid.parse().ok()?), gid: gid.parse().ok()?, name: names.of(user) };
    let mut row = Row { id, throttle, ..Row::new(origin, tasks, owner, time(submit)?) };
    row.part = offset.parse().ok().map(|offset| Part { offset, count: 0 });
    // It is a status as `wait` gives it.
    let status = count(status).unwrap_or(0);
    row.exit = Exit { code: (status >> 8) as u8, signal: (status & 0x7f) as u8 };
    let read = |cell: &str| parse_span(cell).map_err(|_| Flaw::unread("TimeLimit", cell));
    row.limit = cells::limit(limit, read).ok()?;
    row.nodes = names.if_any(nodes);
    let is_completing = state == "COMPLETING";
    row.fate = match cells::fate(state, row.owner.uid, true).ok()? {
        // It waits again, and its times are those of its next attempt.
        Fate::Requeued | Fate::Resized => Fate::Unfinished,
        _ if is_completing && time(start) <= time(end) && time(start).is_some() => {
            Fate::Ended(match (reason, row.exit) {
                ("TimeLimit", _) => Outcome::TimedOut,
                (_, Exit { code: 0, signal: 0 }) => Outcome::Completed,
                _ => Outcome::Failed,
            })
        }
        fate => fate,
    };
    let is_over = row.fate != Fate::Unfinished;
    let is_waiting = matches!(state, "PENDING" | "RESV_DEL_HOLD" | "SPECIAL_EXIT")
        || state.starts_with("REQUEUE")
        || (is_completing && !is_over)
        || row.nodes.is_none();
    row.start = time(start).filter(|_| !is_waiting).map(|it| it.max(row.submit));
    row.end = is_over.then(|| time(end).unwrap_or(row.submit).max(row.start.unwrap_or(row.submit)));
    // The throttle is recorded as such.
    let is_free = row.start.is_some() || reason == "JobArrayTaskLimit";
    row.eligible = time(eligible).or(is_free.then_some(row.submit));
    row.eligible = row.eligible.map(|it| it.clamp(row.submit, row.start.unwrap_or(Time::MAX)));

    let tres = cells::tres(tres)?;
    let listed =
        row.nodes.as_ref().map_or(Some(0), |it| Some(expand_hosts(it).ok()?.len() as u64))?;
    let node_count = if listed > 0 { listed } else { tres.nodes.max(1) };
    row.amounts = tres.amounts;
    row.amounts[CPUS] = row.amounts[CPUS].max(count(cpus)?).max(node_count);
    row.node_count = node_count.try_into().ok()?;
    row.least_nodes = row.node_count;
    let holds_unasked = sharing == "NO" && row.start.is_some() && !per_node.contains("gpu");
    row.asked_gpus = holds_unasked.then_some(0);
    // `gres:gpu:a100:2`
    let kind = per_node.split_once("gpu:").and_then(|(_, rest)| rest.split([':', ',']).next());
    row.gpu_kind = tres.gpu_kind.or(kind.filter(|it| count(it).is_none())).map(|it| names.of(it));
    (row.account, row.qos, row.features) =
        (names.if_any(account), names.if_any(qos), names.if_any(features));
    (row.name, row.partitions) = (names.of(name), names.if_any(partitions)?);
    row.priority = count(priority)?.try_into().ok()?;
    let required = names.if_any(required).and_then(|list| expand_hosts(&list).ok());
    row.live = Some(Box::new(Live {
        reason: names.of(reason),
        predicted: time(start).filter(|_| is_waiting),
        planned_nodes: names.if_any(planned).unwrap_or_default(),
        required_nodes: required.into_iter().flatten().map(Name::from).collect(),
        reservation: names.if_any(reservation),
        is_exclusive: sharing == "NO",
        is_suspended: state == "SUSPENDED",
        is_completing: is_completing && is_over,
        ..Live::default()
    }));
    Some(row)
}

/// Asks what the first few jobs that have newly started on several nodes hold on each.
pub(super) fn look_up_shares(slurm: &mut dyn Slurm, rows: &mut [Row], until: Time) {
    let is_new = |row: &&mut Row| {
        let has_started = row.start.is_some_and(|start| start <= until);
        has_started && !row.has_begun && row.end.is_none() && row.node_count > 1
    };
    for row in rows.iter_mut().filter(is_new).take(MOST_LOOKED_UP) {
        let JobId(id) = row.id;
        // The job may be gone by now. Its share of each node is then a guess, like the others'.
        let Ok(text) = slurm.ask("scontrol", &["--details", "show", "job", &id.to_string()]) else {
            return;
        };
        let shares = text.lines().filter_map(shares_in).flatten().collect();
        row.live.get_or_insert_default().shares = shares;
    }
}

/// `Nodes=n[3-4] CPU_IDs=0-2,5 Mem=3000 GRES=gpu:a100:1(IDX:0)`
fn shares_in(line: &str) -> Option<Vec<(String, Amounts)>> {
    let line = line.trim_start().strip_prefix("Nodes=")?;
    let value = |key| line.split(' ').find_map(|pair: &str| pair.strip_prefix(key));
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(u64::from(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
    };
    let cpus = value("CPU_IDs=")?.split(',').map(length).sum::<Option<u64>>()?;
    let pools = value("GRES=").unwrap_or_default().split("gpu").skip(1);
    let gpus =
        pools.filter_map(|it| it.split(['(', ',']).next()?.rsplit(':').next()?.parse::<u32>().ok());
    let amounts = [cpus, value("Mem=")?.parse::<u32>().ok()?.into(), gpus.map(u64::from).sum()];
    let hosts = expand_hosts(line.split(' ').next()?).ok()?;
    Some(hosts.into_iter().map(|host| (host, amounts)).collect())
}
