//! What `scontrol update` can change of a job.

use std::path::Path;

use duly_core::{Dependency, Join, Name, Per, Program, RefusalKind};

use self::Reach::{Any, Waiting};
use super::draft::{Draft, Edit, Objection, edit, edit_with};
use super::{error, resources, set_priority, times, wants};
use crate::report::Context;
use crate::report::scontrol::pairs::{Pair, Sign, unsupported};
use crate::sbatch::choices::MAX_TEXT_BYTES;
use crate::sbatch::spec::{MAX_PATH_BYTES, mail_events};
use crate::syntax::{digits, parse_dependency};
use crate::{Failure, labels};

const DEFAULT_NICE: i32 = 100;
const MAX_NICE: u64 = 2_147_483_645;

/// The jobs of which a key can be changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Waiting,
    Any,
}

pub struct Key {
    pub name: &'static str,
    /// The fewest letters that stand for it.
    shortest: usize,
    pub reach: Reach,
    pub read: Reader,
}

type Reader = fn(&Pair, &Context) -> Result<Edit, Failure>;

const fn key(name: &'static str, shortest: usize, reach: Reach, read: Reader) -> Key {
    Key { name, shortest, reach, read }
}

#[rustfmt::skip]
pub static KEYS: &[Key] = &[
    key("Name", 2, Any, name),
    key("Comment", 3, Any, |pair, _| comment(pair, labels::COMMENT)),
    key("AdminComment", 3, Any, |pair, _| comment(pair, labels::ADMIN_COMMENT)),
    key("MailUser", 5, Any, |pair, _| label(pair, labels::MAIL_USER)),
    key("MailType", 5, Any, mail_type),
    key("WCKey", 1, Waiting, |pair, _| label(pair, labels::WCKEY)),
    key("Partition", 2, Waiting, partitions),
    key("Account", 1, Waiting, |pair, _| optional(pair, |draft| &mut draft.spec.account)),
    key("QOS", 2, Waiting, |pair, _| optional(pair, |draft| &mut draft.spec.qos)),
    key("ReservationName", 3, Waiting, |pair, _| optional(pair, |draft| &mut draft.request.reservation)),
    key("TimeLimit", 5, Any, times::limit),
    key("EndTime", 2, Any, times::end),
    key("TimeMin", 5, Any, times::least_limit),
    key("StartTime", 3, Waiting, times::begin),
    key("Deadline", 3, Waiting, times::deadline),
    key("Dependency", 3, Waiting, dependency),
    key("ArrayTaskThrottle", 10, Any, throttle),
    key("Nice", 2, Any, nice),
    key("Priority", 2, Any, priority),
    key("Requeue", 4, Any, requeue),
    key("NumNodes", 4, Any, resources::nodes),
    key("NumTasks", 4, Waiting, resources::tasks),
    key("TasksPerNode", 2, Waiting, resources::tasks_per_node),
    key("CPUsPerTask", 5, Waiting, resources::cpus_per_task),
    key("NumCPUs", 4, Waiting, resources::cpus),
    key("MinCPUsNode", 4, Waiting, resources::cpus_per_node),
    key("MinMemoryNode", 10, Waiting, resources::memory_per_node),
    key("MinMemoryCPU", 10, Waiting, resources::memory_per_cpu),
    key("Features", 1, Waiting, resources::features),
    key("Gres", 2, Waiting, |pair, _| resources::gres(pair, Per::Node)),
    key("TresPerJob", 8, Waiting, |pair, _| resources::gres(pair, Per::Job)),
    key("TresPerTask", 8, Waiting, |pair, _| resources::gres(pair, Per::Task)),
    key("Prefer", 3, Waiting, wants::prefer),
    key("Hardware", 4, Waiting, wants::hardware),
    key("GpuMem", 4, Waiting, wants::gpu_memory),
    key("Datasets", 4, Waiting, wants::datasets),
    key("Bandwidth", 4, Waiting, wants::bandwidth),
    key("MaxCost", 5, Waiting, wants::max_cost),
    key("Licenses", 1, Waiting, resources::licences),
    key("ReqNodeList", 8, Waiting, resources::required_nodes),
    key("ExcNodeList", 3, Waiting, resources::excluded_nodes),
    key("OverSubscribe", 2, Waiting, resources::oversubscribe),
    key("Contiguous", 3, Waiting, resources::contiguous),
    key("Switches", 5, Waiting, resources::switches),
    key("wait-for-switch", 5, Waiting, resources::switch_wait),
    key("StdOut", 4, Waiting, |pair, _| file(pair, |program| &mut program.stdout)),
    key("StdErr", 4, Waiting, |pair, _| file(pair, |program| &mut program.stderr)),
    key("StdIn", 4, Waiting, |pair, _| file(pair, |program| &mut program.stdin)),
    key("WorkDir", 4, Waiting, work_dir),
];

/// Each with its fewest letters, and the key that it stands for.
const ALIASES: &[(&str, usize, &str)] = &[
    ("JobName", 4, "Name"),
    ("EligibleTime", 2, "StartTime"),
    ("ReqNodes", 8, "NumNodes"),
    ("ReqProcs", 4, "NumTasks"),
    ("TresPerNode", 8, "Gres"),
    ("NodeList", 5, "ReqNodeList"),
    ("Shared", 2, "OverSubscribe"),
];

/// The pair's place in [`KEYS`].
pub fn find(pair: &Pair) -> Result<usize, Failure> {
    let alias = ALIASES.iter().find(|(alias, shortest, _)| pair.is(alias, *shortest));
    let is_meant = |key: &Key| alias.map_or(pair.is(key.name, key.shortest), |it| it.2 == key.name);
    let at = KEYS.iter().position(is_meant);
    match (at.map(|at| (at, KEYS[at].name)), &pair.value, pair.sign) {
        (Some((at, "Nice")), None, _) | (Some((at, "TimeLimit" | "Datasets")), Some(_), _) => {
            Ok(at)
        }
        (Some((at, _)), Some(_), Sign::Set) => Ok(at),
        (_, None, _) if !pair.is("ResetAccrueTime", 5) => {
            let failure = Failure::new(1, format!("Invalid input: {}", pair.word));
            Err(failure.then("Request aborted").because("write KEY=VALUE"))
        }
        _ => Err(unsupported(pair).because(advice())),
    }
}

pub fn advice() -> String {
    let names: Vec<_> = KEYS.iter().map(|key| key.name).collect();
    format!("these can be set: {}; for anything else, submit the job again", names.join(", "))
}

pub(super) fn invalid(key: &str, pair: &Pair) -> Failure {
    error(format!("Invalid {key} value: {}", pair.text()))
}

fn bounded(pair: &Pair, most_bytes: usize) -> Result<&str, Failure> {
    let too_long = || {
        error("Pathname of a file, directory or other parameter too long")
            .because(format!("{} may have at most {most_bytes} bytes", pair.key))
    };
    Some(pair.text()).filter(|text| text.len() <= most_bytes).ok_or_else(too_long)
}

fn name(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let name = Name::from(bounded(pair, MAX_TEXT_BYTES)?);
    if name.is_empty() {
        return Err(invalid("Name", pair).because("a job's name cannot be empty"));
    }
    edit(move |draft| draft.spec.name = name.clone())
}

/// An empty one is still a comment.
fn comment(pair: &Pair, key: &'static str) -> Result<Edit, Failure> {
    let text = bounded(pair, MAX_TEXT_BYTES)?.to_owned();
    edit(move |draft| draft.set_label(key, Some(&text)))
}

fn label(pair: &Pair, key: &'static str) -> Result<Edit, Failure> {
    let text = bounded(pair, MAX_TEXT_BYTES)?.to_owned();
    edit(move |draft| draft.label(key, &text))
}

/// An empty value asks for the default.
fn optional(
    pair: &Pair,
    place: for<'a> fn(&'a mut Draft) -> &'a mut Option<Name>,
) -> Result<Edit, Failure> {
    let name = Some(Name::from(bounded(pair, MAX_TEXT_BYTES)?)).filter(|it| !it.is_empty());
    edit(move |draft| place(draft).clone_from(&name))
}

fn mail_type(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let invalid =
        |cause| Failure::new(1, format!("Invalid MailType: {}", pair.text())).because(cause);
    let events = mail_events(pair.text()).map_err(invalid)?.unwrap_or_default();
    edit(move |draft| draft.label(labels::MAIL_TYPE, &events))
}

fn partitions(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let mut names = Vec::new();
    for name in bounded(pair, MAX_TEXT_BYTES)?.split(',').map(Name::from) {
        names.extend((!name.is_empty() && !names.contains(&name)).then_some(name));
    }
    let names = Some(names).filter(|it| !it.is_empty()).ok_or("name a partition");
    edit_with(names, RefusalKind::UnknownPartition, |draft, names| {
        draft.request.partitions.clone_from(names);
    })
}

fn dependency(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    edit_with(parse_dependency(pair.text()), RefusalKind::BadDependency, |draft, new| {
        let none = Dependency {
            join: Join::All,
            terms: Vec::new(),
            singleton: false,
            cancel_if_failed: false,
        };
        draft.dependency = Some(Box::new(new.clone().unwrap_or(none)));
    })
}

fn throttle(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let most: u32 = digits(pair.text()).ok_or_else(|| invalid("ArrayTaskThrottle", pair))?;
    edit(move |draft| draft.throttle = draft.record.array.is_some().then_some(most))
}

fn nice(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let value = pair.value.as_deref().map_or(Ok(DEFAULT_NICE.into()), str::parse::<i64>);
    let value = value.map_err(|_| invalid("Nice", pair).because("write a whole number"))?;
    let nice = i32::try_from(value).ok().filter(|_| value.unsigned_abs() <= MAX_NICE);
    let too_far = || error(format!("Nice value out of range (+/- {MAX_NICE}). Value ignored"));
    let nice = nice.ok_or_else(too_far)?;
    edit(move |draft| draft.spec.nice = nice)
}

fn priority(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let priority = digits(pair.text()).ok_or_else(|| invalid("Priority", pair))?;
    Ok(Box::new(move |draft| set_priority(draft, priority)))
}

fn requeue(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let invalid = || invalid("Requeue", pair).because("write 0 or 1");
    let number: u16 = digits(pair.text()).ok_or_else(invalid)?;
    Ok(Box::new(move |draft| {
        if number == 0 && draft.request.checkpointing().is_some() {
            let cause = "a checkpointable job is requeued to go on; scancel ends it";
            return Err(Objection::of_kind(RefusalKind::Malformed, cause));
        }
        draft.spec.requeue = Some(number > 0);
        Ok(())
    }))
}

fn file(pair: &Pair, place: fn(&mut Program) -> &mut Option<Box<Path>>) -> Result<Edit, Failure> {
    let pattern = Some(bounded(pair, MAX_PATH_BYTES)?).filter(|it| !it.is_empty());
    let pattern = pattern.map(|it| Box::<Path>::from(Path::new(it)));
    of_script(move |program| place(program).clone_from(&pattern))
}

fn work_dir(pair: &Pair, _: &Context) -> Result<Edit, Failure> {
    let dir = Box::<Path>::from(Path::new(bounded(pair, MAX_PATH_BYTES)?));
    if !dir.is_absolute() {
        return Err(invalid("WorkDir", pair).because("write the whole path, from /"));
    }
    of_script(move |program| {
        // The script is shown by the path that it was read from.
        program.source = program.source.take().map(|it| program.work_dir.join(it).into());
        program.work_dir.clone_from(&dir);
    })
}

fn of_script(change: impl Fn(&mut Program) + 'static) -> Result<Edit, Failure> {
    Ok(Box::new(move |draft| {
        let is_batch = !draft.spec.is_interactive;
        let program = draft.spec.program.as_deref_mut().filter(|_| is_batch);
        let cause = "only a batch job has files and a directory of its own";
        program.map(&change).ok_or_else(|| Objection::of_kind(RefusalKind::Malformed, cause))
    }))
}
