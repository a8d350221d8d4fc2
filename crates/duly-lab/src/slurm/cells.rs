//! The values in Slurm's cells, also as a spreadsheet leaves them.

use duly_core::{Exit, JobId, Limit, MAX_LIMIT, Outcome, Span, Uid};
use duly_slurm::syntax::{parse_array, parse_mib, parse_span};

use super::row::{Amounts, CPUS, Fate, GPUS, MEMORY, Tasks};

/// Why a row cannot be used.
#[derive(Debug)]
pub(super) enum Flaw {
    /// It is left out, for this reason and with this detail.
    Row(String, Option<String>),
    /// Any reading of the file could be wrong.
    File(String),
}

impl Flaw {
    pub fn row(reason: &str, detail: impl ToString) -> Self {
        Self::Row(reason.to_owned(), Some(detail.to_string()))
    }

    pub fn plain(reason: &str) -> Self {
        Self::Row(reason.to_owned(), None)
    }

    pub fn unread(column: &str, cell: &str) -> Self {
        Self::row(&format!("its {column} cannot be read"), shown(cell))
    }
}

pub(super) fn shown(cell: &str) -> String {
    format!("{:?}", cell.chars().take(60).collect::<String>())
}

/// `4`, `4.0`, `1,024`, `1 024` or `1.50K`.
pub(super) fn count(cell: &str) -> Option<u64> {
    let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    if is_digits(cell) {
        return cell.parse().ok();
    }
    if let Some(number) = cell.strip_suffix('K') {
        return parse_mib(&format!("{number}G")).ok();
    }
    let whole = [".0", ".00", ",0", ",00"].iter().find_map(|it| cell.strip_suffix(it));
    let groups: Vec<_> =
        whole.unwrap_or(cell).split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}', '’']).collect();
    let are_thousands =
        groups.len() == 1 || (groups[0].len() <= 3 && groups[1..].iter().all(|it| it.len() == 3));
    (are_thousands && groups.iter().all(|it| is_digits(it)))
        .then(|| groups.concat().parse().ok())?
}

/// As a spreadsheet writes one, such as `0,0868` or `4.29E+09`.
pub(super) fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite)
}

/// Slurm's ids have 32 bits.
pub(super) fn job_id(cell: &str) -> Option<JobId> {
    count(cell).filter(|id| (1..=u32::MAX.into()).contains(id)).map(JobId)
}

pub(super) struct Label {
    pub origin: JobId,
    pub tasks: Tasks,
    pub throttle: Option<u32>,
    /// Of a component of a heterogeneous job. `origin` is then the component's id.
    pub offset: Option<u8>,
}

/// `7`, `7_3`, `7_[4-9%2]` or `7+1`.
pub(super) fn label(cell: &str) -> Option<Label> {
    let plain = |origin| Label { origin, tasks: Tasks::None, throttle: None, offset: None };
    if let Some((leader, offset)) = cell.split_once('+') {
        let offset: u8 = offset.parse().ok()?;
        let origin = JobId(job_id(leader)?.0 + u64::from(offset));
        return Some(Label { offset: Some(offset), ..plain(origin) });
    }
    let Some((origin, tasks)) = cell.split_once('_') else { return job_id(cell).map(plain) };
    let (tasks, throttle) = task_list(tasks)?;
    Some(Label { tasks, throttle, ..plain(job_id(origin)?) })
}

/// With the throttle.
pub(super) fn task_list(text: &str) -> Option<(Tasks, Option<u32>)> {
    if let Ok(index) = text.parse() {
        return Some((Tasks::One(index), None));
    }
    let array = parse_array(text.trim_start_matches('[').trim_end_matches(']')).ok()?;
    (!array.indexes.is_empty()).then(|| (Tasks::of(array.indexes), array.throttle))
}

/// `owner` cancelled it unless the cell says who did. With no `knows_uids`, only root is told apart.
pub(super) fn fate(cell: &str, owner: Uid, knows_uids: bool) -> Result<Fate, Flaw> {
    let upper = cell.to_ascii_uppercase();
    let mut words = upper.split_whitespace();
    let state = words.next().unwrap_or_default().trim_end_matches('+');
    let by = words.nth(1).and_then(|uid| uid.parse().ok()).filter(|uid| knows_uids || *uid == 0);
    Ok(Fate::Ended(match state {
        "COMPLETED" => Outcome::Completed,
        "FAILED" => Outcome::Failed,
        "TIMEOUT" => Outcome::TimedOut,
        "OUT_OF_MEMORY" | "OUT_OF_ME" => Outcome::OutOfMemory,
        "CANCELLED" => Outcome::Cancelled { by: by.map_or(owner, Uid) },
        "DEADLINE" => Outcome::Deadline,
        "NODE_FAIL" | "BOOT_FAIL" => Outcome::NodeFailed,
        // Slurm does not record for whom.
        "PREEMPTED" => Outcome::Preempted { by: JobId::MIN },
        "REQUEUED" | "REQUEUE_HOLD" | "REQUEUE_FED" | "SPECIAL_EXIT" => return Ok(Fate::Requeued),
        "RESIZING" => return Ok(Fate::Resized),
        "PENDING" | "RUNNING" | "SUSPENDED" | "COMPLETING" | "CONFIGURING" | "STOPPED"
        | "SIGNALING" | "STAGE_OUT" | "RESV_DEL_HOLD" => return Ok(Fate::Unfinished),
        "REVOKED" => return Err(Flaw::plain("it ran on another cluster of a federation")),
        _ => return Err(Flaw::unread("State", cell)),
    }))
}

/// Undoes a spreadsheet's `12:30:00 AM` and `1:00:00 PM`.
fn on_24_hours(cell: &str) -> Option<String> {
    let (clock, half) = cell.rsplit_once([' ', '\u{202f}'])?;
    let after = ["AM", "PM"].iter().position(|it| it.eq_ignore_ascii_case(half))?;
    let (hour, rest) = clock.split_once(':')?;
    Some(format!("{}:{rest}", hour.parse::<usize>().ok()? % 12 + 12 * after))
}

/// `CODE:SIGNAL`, which a spreadsheet takes for hours and minutes.
pub(super) fn exit(cell: &str) -> Option<Exit> {
    if cell.is_empty() {
        return Some(Exit::default());
    }
    let mended = on_24_hours(cell);
    let mut fields = mended.as_deref().unwrap_or(cell).split(':');
    let mut field = || fields.next().map_or(Some(0), |it| it.parse::<u32>().ok());
    Some(Exit { code: field()? as u8, signal: field()? as u8 })
}

/// `is_verbatim` says that no spreadsheet wrote it, to which `1:30` is an hour and a half.
pub(super) fn length(column: &str, cell: &str, is_verbatim: bool) -> Result<Span, Flaw> {
    let mended = on_24_hours(cell);
    let text = mended.as_deref().unwrap_or(cell);
    if !is_verbatim && !text.contains('-') && text.matches(':').count() == 1 {
        return Err(Flaw::File(format!(
            "the {column} {} may be hours and minutes, or minutes and seconds: format the column \
             as [h]:mm:ss, or export {column}Raw",
            shown(cell)
        )));
    }
    parse_span(text).map_err(|_| Flaw::unread(column, cell))
}

/// `None` is its partition's.
pub(super) fn limit(
    cell: &str,
    read: impl FnOnce(&str) -> Result<Span, Flaw>,
) -> Result<Option<Limit>, Flaw> {
    let is_any = |words: &[&str]| words.iter().any(|it| it.eq_ignore_ascii_case(cell));
    Ok(match () {
        _ if is_any(&["", "Partition_Limit", "NOT_SET", "INVALID"]) => None,
        _ if is_any(&["UNLIMITED", "INFINITE"]) => Some(Limit::Unlimited),
        _ => Some(match read(cell)? {
            span if span <= Span::ZERO || span > MAX_LIMIT => Limit::Unlimited,
            span => Limit::Finite(span),
        }),
    })
}

#[derive(Default)]
pub(super) struct Tres<'a> {
    pub amounts: Amounts,
    pub nodes: u64,
    pub gpu_kind: Option<&'a str>,
}

/// `cpu=4,gres/gpu:a100=1,gres/gpu=1,mem=16G,node=1`
pub(super) fn tres(cell: &str) -> Option<Tres<'_>> {
    let (mut tres, mut by_kind) = (Tres::default(), 0_u64);
    for pair in cell.split(',').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.trim().split_once('=')?;
        match name {
            "cpu" => tres.amounts[CPUS] = count(value)?,
            "mem" => tres.amounts[MEMORY] = parse_mib(value).ok()?,
            "node" => tres.nodes = count(value)?,
            "gres/gpu" => tres.amounts[GPUS] = count(value)?,
            _ if name.starts_with("gres/gpu:") => {
                tres.gpu_kind = name.split_once(':').map(|it| it.1).filter(|_| by_kind == 0);
                by_kind = by_kind.saturating_add(count(value)?);
            }
            _ => {}
        }
    }
    tres.amounts[GPUS] = tres.amounts[GPUS].max(by_kind);
    Some(tres)
}

/// `ReqMem`, in all. Before Slurm 21.08 it ended with `c` for each CPU, or `n` for each node.
pub(super) fn memory(cell: &str, cpus: u64, nodes: u64) -> Option<u64> {
    let (amount, times) = match cell.as_bytes() {
        [] | [.., b'?'] => return Some(0),
        [.., b'c'] => (&cell[..cell.len() - 1], cpus),
        [.., b'n'] => (&cell[..cell.len() - 1], nodes),
        _ => (cell, 1),
    };
    Some(parse_mib(amount).ok().or_else(|| count(amount))?.saturating_mul(times))
}
