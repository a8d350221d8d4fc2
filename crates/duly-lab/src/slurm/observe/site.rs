//! Slurm's nodes, partitions and reservations, from `scontrol`.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use duly_core::{
    Closure, ClosureKind, Cluster, Fact, Name, Policy, Reservation, Span, State, Time, Uid,
};
use duly_slurm::conf;
use duly_slurm::syntax::expand_hosts;

use super::Slurm;
use crate::SimError;
use crate::slurm::export::{as_of_slurm, ranked_by_slurm};
use crate::slurm::scribe::Scribe;

const SETTINGS: [&str; 4] = ["ClusterName", "SchedulerType", "SelectType", "SelectTypeParameters"];
const PREEMPTION: [&str; 3] = ["PreemptType", "PreemptMode", "PreemptExemptTime"];
const OF_PARTITIONS: [&str; 6] =
    ["PartitionName", "Nodes", "Default", "MaxTime", "PriorityTier", "State"];
const OF_VICTIMS: [&str; 2] = ["PreemptMode", "GraceTime"];

/// In a line of `scontrol -o`. Free text comes last there, so the first that is found is Slurm's.
fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let found = line.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
    found.filter(|it| !matches!(*it, "" | "(null)"))
}

/// Slurm's configuration, as far as a replay needs it.
#[derive(Clone)]
pub(super) struct Survey {
    /// As a `slurm.conf`.
    pub text: String,
    pub cluster: Cluster,
    pub policy: Policy,
    /// How long `squeue` lists a job after its end.
    pub lists_for: Span,
    pub notes: Vec<String>,
}

impl Survey {
    pub fn take(slurm: &mut dyn Slurm, nodes: &str) -> Result<Self, String> {
        let config = slurm.ask("scontrol", &["show", "config"])?;
        let partitions = slurm.ask("scontrol", &["-a", "-o", "show", "partition"])?;
        let setting = |key: &str| {
            let pairs = config.lines().filter_map(|line| line.split_once('='));
            let found = pairs.into_iter().find(|(name, _)| name.trim() == key);
            found.map(|(_, value)| value.trim()).filter(|it| !matches!(*it, "" | "(null)" | "NONE"))
        };
        let read = |with_preemption: bool| {
            let keys = SETTINGS.iter().chain(PREEMPTION.iter().filter(|_| with_preemption));
            let mut lines: Vec<_> =
                keys.filter_map(|key| Some(format!("{key}={}", setting(key)?))).collect();
            lines.push("GresTypes=gpu".to_owned());
            lines.extend(nodes.lines().filter_map(node_line));
            for line in partitions.lines().filter(|line| line.starts_with("PartitionName=")) {
                let keys =
                    OF_PARTITIONS.iter().chain(OF_VICTIMS.iter().filter(|_| with_preemption));
                let pairs = keys.filter_map(|key| Some(format!("{key}={}", value(line, key)?)));
                lines.push(pairs.collect::<Vec<_>>().join(" "));
            }
            let text = lines.join("\n");
            let conf = conf::read(Path::new("slurm.conf"), &text, &mut |_| {
                Err(io::ErrorKind::NotFound.into())
            });
            conf.map(|conf| (text, conf))
        };
        let (text, mut conf) = read(true)
            .or_else(|_| read(false))
            .map_err(|it| format!("Slurm's nodes and partitions cannot be read: {}", it.cause))?;
        as_of_slurm(&mut conf.cluster);
        let age = setting("MinJobAge").and_then(|it| it.split(' ').next()?.parse().ok());
        let is_private = setting("PrivateData").is_some_and(|it| it.contains("jobs"));
        let note = "Slurm has PrivateData=jobs, so only an operator sees everybody's jobs";
        Ok(Self {
            text,
            policy: ranked_by_slurm(Some(&conf.policy)),
            cluster: conf.cluster,
            lists_for: Span::seconds(age.filter(|it| *it > 0).unwrap_or(300)),
            notes: Vec::from_iter(is_private.then(|| note.to_owned())),
        })
    }
}

fn node_line(line: &str) -> Option<String> {
    let cpus = value(line, "CPUEfctv").or_else(|| value(line, "CPUTot"))?;
    let mut text = format!("NodeName={} CPUs={cpus}", value(line, "NodeName")?);
    for (own, key) in
        [("RealMemory", "RealMemory"), ("Weight", "Weight"), ("Features", "AvailableFeatures")]
    {
        text.extend(value(line, key).map(|it| format!(" {own}={it}")));
    }
    // `gpu:a100:4(S:0,1),nvme:1`
    let pools =
        value(line, "Gres").unwrap_or_default().split(',').filter(|it| it.starts_with("gpu:"));
    let pools: Vec<_> = pools.filter_map(|pool| pool.split('(').next()).collect();
    text.extend((!pools.is_empty()).then(|| format!(" Gres={}", pools.join(","))));
    Some(text)
}

pub(super) fn down_nodes(nodes: &str) -> BTreeSet<&str> {
    let is_down = |line: &&str| value(line, "State").is_some_and(|it| it.contains("DOWN"));
    nodes.lines().filter(is_down).filter_map(|line| value(line, "NodeName")).collect()
}

/// Takes away the CPUs that nodes were given for a while, once their jobs can do without.
pub(super) fn restore_sizes(scribe: &mut Scribe, real: &Cluster, at: Time) -> Result<(), SimError> {
    let state = &scribe.state;
    let enlarged = real.nodes.iter().filter_map(|node| {
        let place = state.node_id(&node.name)?.index();
        (state.cluster().nodes[place].cpus > node.cpus).then_some((place, node.cpus))
    });
    let enlarged: Vec<_> = enlarged.collect();
    if !enlarged.is_empty() {
        let mut cluster = Cluster::clone(state.cluster());
        enlarged.into_iter().for_each(|(place, cpus)| cluster.nodes[place].cpus = cpus);
        scribe.write_if_it_can(at, Fact::Configured(cluster.into()))?;
    }
    Ok(())
}

pub(super) fn note_nodes(scribe: &mut Scribe, nodes: &str, at: Time) -> Result<(), SimError> {
    let (state, by, mut facts) = (&scribe.state, Uid(0), Vec::new());
    let at = at.max(state.now());
    for line in nodes.lines() {
        let node = value(line, "NodeName").and_then(|name| state.node_id(name));
        let Some((node, flags)) = node.zip(value(line, "State")) else { continue };
        let has = |flag| flags.split('+').any(|it| it.trim_end_matches('*') == flag);
        let kind = match () {
            _ if has("DOWN") || has("FUTURE") => Some(ClosureKind::Down),
            _ if has("DRAIN") || has("FAIL") => Some(ClosureKind::Drained),
            _ => None,
        };
        // `Reason=a fan [root@2030-01-01T09:00:00]`
        let reason = line.split_once(" Reason=").map_or("", |(_, rest)| rest);
        let reason = Name::from(reason.rsplit_once(" [").map_or(reason, |(reason, _)| reason));
        match (kind, state.closure(node)) {
            (Some(kind), old)
                if old.is_none_or(|old| (old.kind, &old.reason) != (kind, &reason)) =>
            {
                facts.push(Fact::NodeClosed {
                    node,
                    closure: Closure { kind, reason, by, at, ailment: None },
                });
            }
            (None, Some(_)) => facts.push(Fact::NodeOpened { node, by }),
            _ => {}
        }
        match (has("NOT_RESPONDING") || flags.contains('*'), state.is_ready(node)) {
            (true, true) => facts.push(Fact::NodeLost(node)),
            (false, false) => facts.push(Fact::NodeReady(node)),
            _ => {}
        }
    }
    scribe.write(at, facts)
}

/// One that recurs is written down anew for each occurrence.
fn reservation(line: &str) -> Option<Reservation> {
    let time = |key| value(line, key)?.parse().ok().map(Time::from_seconds);
    let names = |key| {
        let all = value(line, key).unwrap_or_default().split(',');
        all.filter(|it| !it.is_empty() && !it.starts_with('-')).map(Name::from).collect()
    };
    let has = |flag| value(line, "Flags").is_some_and(|all| all.split(',').any(|it| it == flag));
    let start = time("StartTime")?;
    Some(Reservation {
        name: value(line, "ReservationName")?.into(),
        start,
        duration: Some(time("EndTime")? - start).filter(|it| *it > Span::ZERO)?,
        repeat: None,
        nodes: expand_hosts(value(line, "Nodes")?).ok()?.into_iter().map(Into::into).collect(),
        has_named_nodes: has("SPEC_NODES"),
        partition: value(line, "PartitionName").map(Into::into),
        users: names("Users"),
        accounts: names("Accounts"),
        is_maintenance: has("MAINT"),
        ignores_jobs: has("IGNORE_JOBS"),
        may_overlap: has("OVERLAP"),
    })
}

pub(super) fn note_reservations(scribe: &mut Scribe, text: &str, at: Time) -> Result<(), SimError> {
    let is_over = |it: &Reservation| it.start + it.duration <= at;
    let listed: Vec<_> = text.lines().filter_map(reservation).filter(|it| !is_over(it)).collect();
    let names: BTreeSet<_> = listed.iter().map(|it| &it.name).collect();
    let mut facts = Vec::new();
    for old in scribe.state.header().reservations {
        if is_over(&old) || !names.contains(&old.name) {
            let by = (!is_over(&old)).then_some(Uid(0));
            facts.push(Fact::Unreserved { name: old.name.clone(), by });
        }
    }
    let new = listed
        .iter()
        .filter(|it| scribe.state.reservation(&it.name).is_none_or(|old| **old != **it));
    facts.extend(new.map(|it| Fact::Reserved { reservation: Arc::new(it.clone()), by: Uid(0) }));
    scribe.write(at, facts)?;
    let awaited = scribe.state.header().awaited_reservations;
    let begun = listed.iter().filter(|it| it.start <= at && awaited.contains(&it.name));
    let ready = begun.filter(|it| is_clear(&scribe.state, it));
    let ready = ready.map(|it| Fact::ReservationReady { name: it.name.clone() }).collect();
    scribe.write(at, ready)
}

fn is_clear(state: &State, reservation: &Reservation) -> bool {
    let own = Some(&reservation.name);
    reservation.nodes.iter().filter_map(|name| state.node_id(name)).all(|node| {
        state.is_ready(node)
            && state.closure(node).is_none()
            && state.jobs_on(node).all(|job| job.request.reservation.as_ref() == own)
    })
}
