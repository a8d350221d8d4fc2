//! The fields that more than one command's table holds.

use std::path::Path;

use duly_core::{Span, TaskSet};

use super::{JobRow, rank, reference_to, spell_reference};
use crate::report::Context;
use crate::report::context::Units;
use crate::report::engine::Value;
use crate::syntax::fold_hosts;
use crate::{JobFiles, job_files, labels, syntax};

/// Defines functions of the type `Getter<JobRow>`.
macro_rules! getters {
    ($($(#[$doc:meta])* $name:ident($row:pat, $context:pat) => $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name<'a>($row: &'a JobRow, $context: &'a Context) -> Value<'a> {
            $value
        }
    )*};
}
pub(super) use getters;

getters! {
    /// As in `7`, `7_2`, `7_[3-9%2]` and `7_2.batch`.
    id(row, context) => Value::Ranked(rank(&row.job), spell_id(row, context).into());
    /// As `id`, but the step of a heterogeneous job goes by its component's own id.
    step_id(row, context) => match row.job.array {
        Some(_) => Value::Ranked(step_rank(row), spell_id(row, context).into()),
        None => Value::Ranked(step_rank(row), format!("{}.{}", row.job.id, row.step_id().unwrap_or_default()).into()),
    };
    /// The record's own id, which differs from task to task.
    raw_id(row, _) => match row.step_id() {
        Some(step) => format!("{}.{step}", row.job.id).into(),
        None => Value::number(row.job.id.0),
    };
    tasks(row, context) => row.job.array.as_ref().map_or(Value::Null, |array| {
        let list = task_list(&array.indexes, array.throttle, context.task_list_limit);
        Value::Ranked(array.indexes.min().unwrap_or(0).into(), list.into())
    });
    leader(row, _) => row.job.leader().map_or(Value::Null, |id| Value::number(id.0));
    component(row, _) => row.job.spec.part.map_or(Value::Null, |part| Value::number(part.offset));
    components(row, _) => row.job.spec.part.map_or(Value::Null, |part| {
        let leader = part.leader(row.job.id);
        format!("{leader}-{}", part.members(row.job.id).last().unwrap_or(leader)).into()
    });
    name(row, _) => Value::typed(Some(match row.step() {
        Some(step) => &step.name,
        None if row.is_step() => "batch",
        None => &row.job.spec.name,
    }));
    user(row, _) => Value::typed(Some(&row.job.spec.owner.name));
    uid(row, _) => Value::number(row.job.spec.owner.uid.0);
    gid(row, _) => Value::number(row.job.spec.owner.gid);
    group(row, context) => {
        let gid = row.job.spec.owner.gid;
        let name = context.names_groups.then(|| context.names.group(gid)).flatten();
        Value::Typed(name.map_or_else(|| gid.to_string(), |name| name.to_string()).into())
    };
    account(row, _) => Value::typed(row.job.spec.account.as_deref());
    qos(row, _) => Value::typed(row.job.spec.qos.as_deref());
    cluster(_, context) => Value::typed(context.cluster.as_deref());
    partition(row, _) => match row.job.partitions() {
        [only] => Value::typed(Some(only)),
        several => several.join(",").into(),
    };
    admin_comment(row, _) => row.label(labels::ADMIN_COMMENT);
    comment(row, _) => row.label(labels::COMMENT);
    container(row, _) => Value::typed(
        [labels::CONTAINER, labels::CONTAINER_IMAGE].into_iter().find_map(|it| row.job.spec.labels.get(it)),
    );
    wckey(row, _) => row.label(labels::WCKEY);
    /// What it waits for, why it could not be launched, how it was lost, or why it was interrupted.
    note(row, _) => match row.detail() {
        Some(detail) => Value::Typed(detail.to_string().into()),
        None => {
            let note = row.job.ending().and_then(|ending| ending.note.as_deref());
            match row.interruption().filter(|_| note.is_none()) {
                Some(cause) => Value::Typed(cause.into()),
                None => Value::typed(note),
            }
        }
    };
    batch_flag(row, _) => Value::number(!row.job.spec.is_interactive);
    priority(row, _) => Value::number(row.priority());
    nice(row, _) => Value::number(row.job.spec.nice);
    restarts(row, _) => Value::number(row.job.restarts);

    submitted(row, _) => Value::Time(Some(row.job.submitted));
    eligible(row, _) => Value::Time(row.job.eligible);
    accrue_time(row, context) => Value::Time(row.job.eligible.filter(|at| *at <= context.now));
    /// The plan is always current, so a waiting job was last considered now.
    last_considered(row, context) => Value::Time(row.started().or(Some(context.now)));
    expected_start(row, context) => Value::Time(row.expected_start().or(row.begin_ahead(context.now)));
    expected_end(row, _) => Value::Time(row.expected_end());
    elapsed(row, context) => row.elapsed(context.now).into();
    deadline(row, _) => {
        let deadline = row.job.spec.timing.as_ref().and_then(|timing| timing.deadline);
        deadline.map_or("N/A".into(), |time| Value::Time(Some(time)))
    };
    time_limit(row, _) => Value::Span(row.limit());
    time_left(row, context) => {
        Value::Span(row.limit().map(|it| Span(it.0.saturating_sub(row.elapsed(context.now).0))))
    };

    cpus(row, _) => Value::number(row.cpus());
    /// The script keeps no CPUs from the other steps.
    step_cpus(row, _) => Value::number(row.step().map_or(0, |_| row.cpus()));
    node_count(row, _) => match row.is_step() {
        true => Value::number(row.node_names().count() as u64),
        false => Value::number(row.size().nodes),
    };
    task_count(row, _) => Value::number(row.tasks());
    nodes(row, _) => Value::text_or_null(fold_hosts(row.node_names()));
    planned_nodes(row, _) => {
        Value::text_or_null(fold_hosts(row.planned().into_iter().flat_map(|it| &it.nodes)))
    };
    /// Even `--noconvert` leaves this converted.
    tres(row, _) => row.tres().text(Units::Shortest).into();

    command(row, _) => row.job.spec.program.as_ref().map_or(Value::Null, |program| {
        let Some(source) = &program.source else { return Value::Null };
        let script = if row.job.spec.is_interactive { source.to_path_buf() } else { program.work_dir.join(source) };
        let words = [script.as_os_str()].into_iter().chain(program.arguments.iter().map(|it| &**it));
        Value::Typed(words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ").into())
    });
    work_dir(row, _) => {
        let program = row.job.spec.program.as_ref();
        program.map_or(Value::Null, |it| Value::Typed(it.work_dir.to_string_lossy()))
    };
    stdin(row, _) => file(row, |files| &files.stdin);
    stdout(row, _) => file(row, |files| &files.stdout);
    stderr(row, _) => file(row, |files| &files.stderr);
}

/// The script comes after its job's numbered steps.
fn step_rank(row: &JobRow) -> i128 {
    rank(&row.job) << 32 | i128::from(row.step().map_or(u32::MAX, |step| step.number))
}

fn file(row: &JobRow, choose: fn(&JobFiles) -> &Path) -> Value<'static> {
    let spell = |files| Value::Typed(choose(&files).to_string_lossy().into_owned().into());
    job_files(&row.job).filter(|_| !row.job.spec.is_interactive).map_or(Value::Null, spell)
}

fn spell_id(row: &JobRow, context: &Context) -> String {
    let mut id = match &row.job.array {
        None => spell_reference(&reference_to(&row.job), true),
        Some(array) => {
            let list = task_list(&array.indexes, array.throttle, context.task_list_limit);
            let is_one = array.indexes.len() == 1;
            if is_one { format!("{}_{list}", array.id) } else { format!("{}_[{list}]", array.id) }
        }
    };
    id.extend(row.step_id().map(|step| format!(".{step}")));
    id
}

/// As in `3` or `1-9%2`. A list of `limit` characters or more is cut, and ends in `...`.
pub fn task_list(indexes: &TaskSet, throttle: Option<u32>, limit: usize) -> String {
    let mut list = syntax::format_tasks(indexes);
    if indexes.len() > 1 {
        if list.len() >= limit {
            list.truncate(limit.saturating_sub(4));
            list.push_str("...");
        }
        list.extend(throttle.map(|most| format!("%{most}")));
    }
    list
}
