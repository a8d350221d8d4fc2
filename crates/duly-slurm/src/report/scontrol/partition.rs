//! Makes, changes and deletes partitions, until the configuration is read again.

use std::collections::{BTreeSet, HashMap};

use duly_core::{
    Change, Cluster, JobFilter, JobQuery, Memory, Name, NodeId, Partition, PartitionState, Span,
};

use super::pairs::{Pair, Sign, change};
use crate::Failure;
use crate::report::Backend;
use crate::syntax::{abbreviates, digits, expand_hosts, parse_limit, parse_mib};

/// `None` if the value is not one that the key takes.
type Setter = fn(&mut Partition, &Pair) -> Option<()>;

/// Each key with the fewest letters that stand for it, and what it takes.
#[rustfmt::skip]
const KEYS: &[(&str, usize, &str, Setter)] = &[
    ("State", 2, "UP, DOWN, DRAIN and INACTIVE", |it, pair| set(&mut it.state, state(pair.text()))),
    ("Default", 7, YES_OR_NO, |it, pair| set(&mut it.is_default, pair.yes_or_no())),
    ("Hidden", 1, YES_OR_NO, |it, pair| set(&mut it.is_hidden, pair.yes_or_no())),
    ("MaxTime", 4, LIMITS, |it, pair| set(&mut it.max_time, parse_limit(pair.text()).ok())),
    ("DefaultTime", 8, LIMITS, |it, pair| set(&mut it.default_time, unless("NONE", pair, |text| parse_limit(text).ok()))),
    ("MaxNodes", 4, "counts and UNLIMITED", |it, pair| set(&mut it.max_nodes, unless("UNLIMITED", pair, digits))),
    ("MinNodes", 2, COUNTS, |it, pair| set(&mut it.min_nodes, digits(pair.text()))),
    ("PriorityTier", 9, RANKS, |it, pair| set(&mut it.tier, digits(pair.text()))),
    ("PriorityJobFactor", 9, RANKS, |it, pair| set(&mut it.job_factor, digits(pair.text()))),
    ("GraceTime", 5, "seconds", |it, pair| set(&mut it.grace, digits::<u32>(pair.text()).map(|it| Span::seconds(it.into())))),
    ("OverSubscribe", 5, "NO and EXCLUSIVE", |it, pair| set(&mut it.is_exclusive, is_exclusive(pair.text()))),
    ("DefMemPerCPU", 10, SIZES, |it, pair| set(&mut it.default_memory, memory(pair, Memory::PerCpu))),
    ("DefMemPerNode", 10, SIZES, |it, pair| set(&mut it.default_memory, memory(pair, Memory::PerNode))),
    ("QoS", 3, NAMES, |it, pair| set(&mut it.qos, Some(names(pair).pop()))),
    ("AllowGroups", 6, NAMES, |it, pair| set(&mut it.access.allowed_groups, Some(names(pair)))),
    ("AllowAccounts", 6, NAMES, |it, pair| set(&mut it.access.allowed_accounts, Some(names(pair)))),
    ("AllowQos", 6, NAMES, |it, pair| set(&mut it.access.allowed_qos, Some(names(pair)))),
    ("DenyAccounts", 5, NAMES, |it, pair| set(&mut it.access.denied_accounts, denied(pair))),
    ("DenyQos", 5, NAMES, |it, pair| set(&mut it.access.denied_qos, denied(pair))),
];
const MAX_NAME_BYTES: usize = 64;
const YES_OR_NO: &str = "YES and NO";
const LIMITS: &str = "time limits";
const COUNTS: &str = "counts";
const RANKS: &str = "0 to 65535";
const SIZES: &str = "sizes";
const NAMES: &str = "names";

pub const NOT_CREATED: &str = "Error creating the partition";
const UNKNOWN: &str = "Invalid partition name specified";

pub struct PartitionUpdate {
    pub is_new: bool,
    name: String,
    pairs: Vec<Pair>,
}

impl PartitionUpdate {
    pub fn read(pairs: &[Pair], is_new: bool) -> Result<Self, Failure> {
        let (names, pairs): (Vec<_>, Vec<_>) =
            pairs.iter().cloned().partition(|pair| pair.is("PartitionName", 3));
        let name = names.last().map(Pair::text).unwrap_or_default().to_owned();
        if is_new && name.eq_ignore_ascii_case("default") {
            return Err(error("PartitionName cannot be \"DEFAULT\"."));
        }
        if pairs.is_empty() && !is_new {
            return Err(error("No changes specified").because(advice()));
        }
        // A mistake is told of whether or not there is a cluster.
        let mut trial = Partition::new(Name::default(), Vec::new());
        let mut others = pairs.iter().filter(|it| !is_nodes(it));
        let tried = others.try_for_each(|pair| edit(&mut trial, pair));
        tried.map_err(|it| if is_new { it } else { it.then("slurm_update error: No error") })?;
        Ok(Self { is_new, name, pairs })
    }

    pub fn apply(&self, backend: &mut dyn Backend) -> Result<(), Failure> {
        let view = backend.cluster()?;
        let mut cluster = Cluster::clone(&view.cluster);
        let at = cluster.partitions.iter().position(|it| *it.name == *self.name);
        let lead = if self.is_new { NOT_CREATED } else { "slurm_update error" };
        let failure = |words: &str| Failure::new(1, format!("{lead}: {words}"));
        let is_plain = |it: char| it.is_alphanumeric() || "_-.".contains(it);
        let at = match (at, self.is_new) {
            (Some(at), false) => at,
            (None, false) => return Err(failure(UNKNOWN).because("sinfo -a lists them")),
            (Some(_), true) => return Err(failure(UNKNOWN).because("it exists already")),
            (None, true)
                if !(1..=MAX_NAME_BYTES).contains(&self.name.len())
                    || !self.name.chars().all(is_plain) =>
            {
                let cause =
                    format!("a name has up to {MAX_NAME_BYTES} letters, digits and any of _-.");
                return Err(failure(UNKNOWN).because(cause));
            }
            (None, true) => {
                cluster.partitions.push(Partition::new((*self.name).into(), Vec::new()));
                cluster.partitions.len() - 1
            }
        };
        let partition = &mut cluster.partitions[at];
        for pair in &self.pairs {
            match is_nodes(pair) {
                true => edit_nodes(&mut partition.nodes, pair, &view.cluster, &failure)?,
                false => edit(partition, pair)?,
            }
        }
        if partition.is_default {
            cluster
                .partitions
                .iter_mut()
                .enumerate()
                .for_each(|(own, it)| it.is_default = own == at);
        }
        change(&Change::Rearrange(Box::new(cluster)), backend, failure).map(drop)
    }
}

pub fn delete(name: &str, backend: &mut dyn Backend) -> Result<(), Failure> {
    let failure =
        |words: &str| Failure::new(1, format!("delete_partition PartitionName={name}: {words}"));
    let view = backend.cluster()?;
    let mut cluster = Cluster::clone(&view.cluster);
    let at = cluster.partitions.iter().position(|it| *it.name == *name);
    cluster.partitions.remove(at.ok_or_else(|| failure(UNKNOWN).because("sinfo -a lists them"))?);
    let filter = JobFilter { partitions: vec![name.into()], ..JobFilter::default() };
    if !backend.jobs(&JobQuery { filter, ..JobQuery::default() })?.is_empty() {
        return Err(
            failure("Partition is in use").because(format!("squeue -p {name} lists its jobs"))
        );
    }
    change(&Change::Rearrange(Box::new(cluster)), backend, failure).map(drop)
}

/// Makes Slurm's line of its words for what went wrong.
type Fail<'a> = &'a dyn Fn(&str) -> Failure;

fn edit(partition: &mut Partition, pair: &Pair) -> Result<(), Failure> {
    let key = KEYS.iter().find(|(key, shortest, ..)| pair.is(key, *shortest));
    let Some((key, _, values, set)) =
        key.filter(|_| pair.sign == Sign::Set && pair.value.is_some())
    else {
        let failure = error(&format!("Update of this parameter is not supported: {}", pair.word));
        return Err(failure.then("").then("scontrol: error: Request aborted").because(advice()));
    };
    let acceptable = format!("Acceptable {key} values are {values}");
    set(partition, pair).ok_or_else(|| match *values {
        LIMITS => error(&format!("Invalid input {}", pair.word)).because(acceptable),
        _ => error(&format!("Invalid input: {}", pair.word))
            .then(format!("scontrol: error: {acceptable}")),
    })
}

fn is_nodes(pair: &Pair) -> bool {
    pair.is("Nodes", 1) && pair.value.is_some()
}

fn edit_nodes(
    nodes: &mut Vec<NodeId>,
    pair: &Pair,
    cluster: &Cluster,
    failure: Fail,
) -> Result<(), Failure> {
    let unknown = || failure("Invalid node name specified");
    let places: HashMap<_, _> = cluster.nodes.iter().map(|it| &*it.name).zip(0..).collect();
    let named: BTreeSet<_> = if pair.text().eq_ignore_ascii_case("all") {
        places.into_values().map(NodeId).collect()
    } else {
        let hosts = expand_hosts(pair.text()).map_err(|cause| unknown().because(cause))?;
        let place = |host: &String| {
            let missing = || unknown().because(format!("there is no node {host}"));
            places.get(&**host).copied().map(NodeId).ok_or_else(missing)
        };
        hosts.iter().map(place).collect::<Result<_, _>>()?
    };
    let own = BTreeSet::from_iter(nodes.drain(..));
    nodes.extend(match pair.sign {
        Sign::Set => named,
        Sign::Add => &own | &named,
        Sign::Remove => &own - &named,
    });
    Ok(())
}

fn set<T>(place: &mut T, value: Option<T>) -> Option<()> {
    value.map(|value| *place = value)
}

/// The word stands for no value.
fn unless<T>(word: &str, pair: &Pair, read: fn(&str) -> Option<T>) -> Option<Option<T>> {
    if pair.text().eq_ignore_ascii_case(word) { Some(None) } else { read(pair.text()).map(Some) }
}

fn state(text: &str) -> Option<PartitionState> {
    use PartitionState::{Down, Draining, Inactive, Up};
    let all = [("up", 1, Up), ("down", 2, Down), ("drain", 2, Draining), ("inactive", 1, Inactive)];
    all.into_iter().find(|(word, shortest, _)| abbreviates(text, word, *shortest)).map(|it| it.2)
}

fn is_exclusive(text: &str) -> Option<bool> {
    let is_exclusive = abbreviates(text, "exclusive", 1);
    (is_exclusive || abbreviates(text, "no", 1)).then_some(is_exclusive)
}

fn memory(pair: &Pair, per: fn(u64) -> Memory) -> Option<Memory> {
    let mib = unless("UNLIMITED", pair, |text| parse_mib(text).ok())?;
    Some(mib.filter(|mib| *mib > 0).map_or(Memory::Unspecified, per))
}

/// None at all stands for `ALL`.
fn names(pair: &Pair) -> Vec<Name> {
    let names = pair.text().split(',').filter(|name| !name.is_empty());
    if pair.text().eq_ignore_ascii_case("all") {
        Vec::new()
    } else {
        names.map(Name::from).collect()
    }
}

fn denied(pair: &Pair) -> Option<Vec<Name>> {
    (!pair.text().eq_ignore_ascii_case("all")).then(|| names(pair))
}

fn advice() -> String {
    let keys: Vec<_> = KEYS.iter().map(|(key, ..)| *key).collect();
    format!("these can be set: Nodes, {}; for the rest, edit the configuration", keys.join(", "))
}

fn error(text: &str) -> Failure {
    Failure::error(1, "scontrol", text)
}
