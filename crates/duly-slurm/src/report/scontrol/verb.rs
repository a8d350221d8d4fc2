//! The words after `scontrol`.

use std::ffi::OsString;
use std::path::PathBuf;

use duly_core::{Action, JobId};

use super::drain::NodeUpdate;
use super::pairs::Pair;
use super::partition::PartitionUpdate;
use super::show::Show;
use super::terms::Terms;
use super::update::JobUpdate;
use crate::options::Stop;
use crate::report::Context;
use crate::report::asked::Clusters;
use crate::report::options::SCONTROL;
use crate::syntax::{abbreviates, parse_job_ref};
use crate::{Failure, SLURM_VERSION};

pub enum Verb {
    Show(Entity, Option<String>),
    Hosts(HostForm, String),
    Control(Action, Vec<String>),
    WriteScript(JobId, Option<PathBuf>),
    Reserve(Box<Terms>),
    Unreserve(String),
    UpdateNodes(NodeUpdate),
    UpdateJobs(JobUpdate),
    UpdatePartition(PartitionUpdate),
    DeletePartition(String),
    Top(String),
    /// A job or a step, and a node.
    ListPids(Option<String>, Option<String>),
    Wait(String),
    PidInfo(String),
    /// A job, and a message.
    Notify(String, String),
    Completing,
    Cluster(Clusters),
    Reconfigure,
    Ping,
    /// It holds for the commands that follow on standard input.
    Set(fn(&mut Show)),
}

#[derive(Clone, Copy)]
pub enum Entity {
    Job,
    Step,
    Node,
    Partition,
    Config,
    Reservation,
    Licenses,
    Topology,
    Data,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostForm {
    Expanded,
    Folded,
    Sorted,
}

/// A word of Slurm's that Duly lacks, and what to do instead.
type Lacking = (&'static str, &'static str);

const OTHER_VERBS: &[Lacking] = &[
    ("abort", STOPPING),
    ("cancel_reboot", REBOOTING),
    ("errnumstr", "errors have no numbers; each message names its cause"),
    ("fsdampeningfactor", "shares follow Fair Tree, which has no such factor"),
    ("getent", "jobs use the node's own users and groups; run getent there"),
    ("power", "drain the node, and switch it off or on by other means"),
    ("reboot", REBOOTING),
    ("schedloglevel", "duly why says why a job waits, and duly audit why it was late"),
    ("setdebug", LOGGING),
    ("setdebugflags", LOGGING),
    ("shutdown", STOPPING),
    ("takeover", "stop the leading controller, and a standby takes over"),
    ("token", "a caller is known by its own user id, and needs no token"),
];
const OTHER_ENTITIES: &[Lacking] = &[
    ("aliases", "a node has one name; sinfo -N lists them"),
    ("assoc_mgr", "sacctmgr show assoc and show qos give the limits, and sshare -l the usage"),
    ("bbstat", NO_BURST_BUFFER),
    ("burstbuffer", NO_BURST_BUFFER),
    ("daemons", "scontrol ping asks the controller, and sinfo shows which agents answer"),
    ("dwstat", NO_BURST_BUFFER),
    ("federation", "a cluster belongs to no federation"),
    ("frontend", NO_FRONT_END),
    ("slurmd", "scontrol show node says what the controller knows of a node"),
];
const STOPPING: &str = "duly down stops a cluster and its jobs";
const REBOOTING: &str = "drain the node, reboot it by other means, and then resume it";
const LOGGING: &str = "the daemons' logs are in the log folder of the cluster's directory";
const NO_BURST_BUFFER: &str = "there are no burst buffers";
const NO_FRONT_END: &str = "scripts run on the nodes themselves; there are no front ends";
const RECONFIGURE: &str = "edit the configuration, and run scontrol reconfigure";
const ADVICE: &str = "scontrol --help lists what it does";

impl Verb {
    pub fn read(
        operands: &[OsString],
        own_nodes: Option<&str>,
        context: &Context,
    ) -> Result<Self, Stop> {
        let words: Vec<_> = operands.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        let (verb, rest) = words.split_first().map_or(("", &[][..]), |(it, rest)| (&**it, rest));
        let is = |word, shortest| abbreviates(verb, word, shortest);
        let control = |action| match rest {
            [] => Err(too("few", verb)),
            _ => Ok(Self::Control(action, rest.to_vec())),
        };
        let alone = |read| if rest.is_empty() { Ok(read) } else { Err(too("many", verb)) };
        let argument = || match rest {
            [only] => Ok(only.clone()),
            _ => Err(too(if rest.is_empty() { "few" } else { "many" }, verb)),
        };
        Ok(match () {
            () if is("show", 3) => read_show(rest, own_nodes)?,
            () if is("hold", 4) => control(Action::Hold)?,
            () if is("uhold", 5) || is("holdu", 5) => control(Action::UserHold)?,
            () if is("release", 3) => control(Action::Release)?,
            () if is("suspend", 2) => control(Action::Suspend)?,
            () if is("resume", 3) => control(Action::Resume)?,
            () if is("requeue", 3) => control(Action::Requeue)?,
            () if is("requeuehold", 8) => control(Action::RequeueHeld)?,
            () if is("top", 3) => Self::Top(argument()?),
            () if is("wait_job", 2) => Self::Wait(argument()?),
            () if is("listpids", 1) && rest.len() > 2 => return Err(too("many", verb).into()),
            () if is("listpids", 1) => Self::ListPids(rest.first().cloned(), rest.get(1).cloned()),
            () if is("pidinfo", 3) && rest.is_empty() => {
                return Err(invalid(&format!("missing argument for keyword:{verb}")).into());
            }
            () if is("pidinfo", 3) => Self::PidInfo(argument()?),
            () if is("notify", 1) && rest.len() < 2 => return Err(too("few", verb).into()),
            () if is("notify", 1) => Self::Notify(rest[0].clone(), rest[1..].join(" ")),
            () if is("completing", 2) => alone(Self::Completing)?,
            () if is("cluster", 3) => Self::Cluster(Clusters(vec![argument()?.into()])),
            () if is("create", 2) => read_create(&pairs("create", rest)?, context)?,
            () if is("update", 1) => read_update(&pairs("update", rest)?, context)?,
            () if is("delete", 1) => read_delete(&pairs("delete", rest)?)?,
            () if is("reconfigure", 3) => alone(Self::Reconfigure)?,
            () if is("write", 5) => read_write(rest, operands.get(3))?,
            () if is("ping", 3) => alone(Self::Ping)?,
            () if is("all", 2) => alone(Self::Set(|it| it.shows_hidden = true))?,
            () if is("hide", 2) => alone(Self::Set(|it| it.shows_hidden = false))?,
            () if is("details", 3) => alone(Self::Set(|it| it.manner.details = true))?,
            () if is("oneliner", 1) => alone(Self::Set(|it| it.manner.one_line = true))?,
            () if is("quiet", 4) => alone(Self::Set(|it| it.is_quiet = true))?,
            () if is("verbose", 4) => alone(Self::Set(|it| it.is_quiet = false))?,
            () if is("exit", 1) || is("quit", 4) => alone(Self::Set(|_| {}))?,
            () if is("version", 4) => return Err(Stop::Print(format!("slurm {SLURM_VERSION}\n"))),
            () if is("help", 2) => return Err(Stop::Print(SCONTROL.help())),
            () => {
                return Err(match find(verb, OTHER_VERBS) {
                    Some((known, advice)) => unsupported(known, advice).into(),
                    None => invalid(&format!("invalid keyword: {verb}")).into(),
                });
            }
        })
    }
}

fn read_show(words: &[String], own_nodes: Option<&str>) -> Result<Verb, Failure> {
    // These may be followed by any number of words.
    if let Some((known, advice)) = words.first().and_then(|word| find(word, OTHER_ENTITIES)) {
        return Err(unsupported(&format!("show {known}"), advice));
    }
    let (entity, name) = match words {
        [] => return Err(too("few", "show")),
        [word] => word.split_once('=').map_or((&**word, None), |(it, name)| (it, Some(name))),
        [entity, name] => (&**entity, Some(&**name)),
        _ => return Err(too("many", "show")),
    };
    let is = |word, shortest| abbreviates(entity, word, shortest);
    let show = |entity| Ok(Verb::Show(entity, name.map(String::from)));
    let fold =
        |form| name.map(|it| Verb::Hosts(form, it.to_owned())).ok_or_else(|| too("few", "show"));
    match () {
        () if is("jobs", 1) || is("jobid", 1) => show(Entity::Job),
        () if is("nodes", 1) || is("nodename", 1) => show(Entity::Node),
        () if is("partitions", 2) || is("partitionname", 2) => show(Entity::Partition),
        () if is("config", 1) => show(Entity::Config),
        () if is("reservations", 1) || is("reservationname", 1) => show(Entity::Reservation),
        () if is("licenses", 1) => show(Entity::Licenses),
        () if is("steps", 2) => show(Entity::Step),
        () if is("topology", 1) => show(Entity::Topology),
        () if is("datasets", 3) => show(Entity::Data),
        () if is("hostlist", 5) => fold(HostForm::Folded),
        () if is("hostlistsorted", 9) => fold(HostForm::Sorted),
        () if is("hostnames", 5) && name == Some("") => Err(nothing_done("the list is empty")),
        () if is("hostnames", 5) => {
            Ok(Verb::Hosts(HostForm::Expanded, name.or(own_nodes).unwrap_or_default().to_owned()))
        }
        () => Err(invalid(&format!("invalid entity:{entity} for keyword:show "))),
    }
}

fn pairs(verb: &str, words: &[String]) -> Result<Vec<Pair>, Failure> {
    if words.is_empty() {
        return Err(invalid(&format!("too few arguments for {verb} keyword")));
    }
    Ok(words.iter().map(|word| Pair::read(word)).collect())
}

fn read_create(pairs: &[Pair], context: &Context) -> Result<Verb, Failure> {
    if pairs.iter().any(Pair::names_reservation) {
        return Ok(Verb::Reserve(Box::new(Terms::read(pairs, true, context)?)));
    }
    if pairs.iter().any(|pair| pair.is("PartitionName", 3)) {
        return PartitionUpdate::read(pairs, true).map(Verb::UpdatePartition);
    }
    let first = pairs.first().map_or("", |pair| &pair.word);
    Err(of_configuration("create", pairs).unwrap_or_else(|| {
        Failure::error(1, "scontrol", format!("Invalid creation entity: {first}")).because(ADVICE)
    }))
}

fn read_update(pairs: &[Pair], context: &Context) -> Result<Verb, Failure> {
    let has = |key| pairs.iter().any(|pair| pair.is(key, 3));
    match () {
        () if has("StepId") => {
            Err(unsupported("update of a step", "give srun a --time, or end the step with scancel"))
        }
        () if has("JobId") || has("JobName") => {
            JobUpdate::read(pairs, context).map(Verb::UpdateJobs)
        }
        () if has("ReservationName") => {
            Ok(Verb::Reserve(Box::new(Terms::read(pairs, false, context)?)))
        }
        () if has("NodeName") => NodeUpdate::read(pairs).map(Verb::UpdateNodes),
        () if has("PartitionName") => {
            PartitionUpdate::read(pairs, false).map(Verb::UpdatePartition)
        }
        () if has("SlurmctldDebug") => Err(unsupported("update of SlurmctldDebug", LOGGING)),
        () if has("FrontendName") => Err(unsupported("update of a front end", NO_FRONT_END)),
        () => Err(invalid("No valid entity in update command").then(
            "Input line must include \"NodeName\", \"PartitionName\", \"Reservation\", \
             \"JobId\", or \"SlurmctldDebug\"",
        )),
    }
}

fn read_delete(pairs: &[Pair]) -> Result<Verb, Failure> {
    let is_partition = pairs.first().is_some_and(|pair| pair.is("PartitionName", 3));
    let is_entity =
        |pair: &Pair| pair.is(if is_partition { "PartitionName" } else { "ReservationName" }, 3);
    let name = match pairs {
        [only] if is_entity(only) => only.value.clone(),
        [entity, name] if is_entity(entity) && entity.value.is_none() => {
            let named = name.value.clone().filter(|_| is_entity(name));
            Some(named.unwrap_or_else(|| name.word.clone()))
        }
        [first, ..] if !is_entity(first) => {
            let unknown = || invalid(&format!("Invalid deletion entity: {}", first.word));
            return Err(of_configuration("delete", pairs).unwrap_or_else(unknown));
        }
        _ => return Err(too("many", "delete")),
    };
    name.map(if is_partition { Verb::DeletePartition } else { Verb::Unreserve })
        .ok_or_else(|| too("few", "delete"))
}

/// Refuses a change to what only the configuration says.
fn of_configuration(verb: &str, pairs: &[Pair]) -> Option<Failure> {
    let is_node = pairs.iter().any(|pair| pair.is("NodeName", 3));
    is_node.then(|| unsupported(&format!("{verb} of a node"), RECONFIGURE))
}

fn read_write(words: &[String], file: Option<&OsString>) -> Result<Verb, Failure> {
    match words {
        [what, ..] if abbreviates(what, "config", 6) => {
            Err(unsupported("write config", "scontrol show config prints the settings"))
        }
        [what, ..] if !abbreviates(what, "batch_script", 5) => {
            Err(invalid(&format!("invalid write argument:{what}")))
        }
        [] => Err(too("few", "write")),
        [_] => Err(nothing_done("name a job")),
        [_, job] | [_, job, _] => {
            let job = parse_job_ref(job).map_err(|cause| super::no_script().because(cause))?;
            Ok(Verb::WriteScript(job.id, file.map(PathBuf::from)))
        }
        _ => Err(too("many", "write")),
    }
}

fn find(typed: &str, words: &[Lacking]) -> Option<Lacking> {
    words.iter().copied().find(|(word, _)| abbreviates(typed, word, 3))
}

fn too(few_or_many: &str, keyword: &str) -> Failure {
    invalid(&format!("too {few_or_many} arguments for keyword:{keyword}"))
}

/// Slurm says nothing, and exits with 0.
fn nothing_done(cause: &str) -> Failure {
    Failure { status: 0, lines: Vec::new(), causes: vec![cause.to_owned()] }
}

fn invalid(line: &str) -> Failure {
    Failure::new(1, line).because(ADVICE)
}

fn unsupported(what: &str, advice: &str) -> Failure {
    Failure::error(1, "scontrol", format!("{what} is not supported")).because(advice)
}
