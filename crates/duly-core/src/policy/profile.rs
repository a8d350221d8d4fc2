//! What a rule can know of a job.

use crate::{
    GPU, JobSpec, Labels, Limit, MAX_LIMIT, Measure, Name, Registry, Request, Resource, SHARD, Size,
};

/// A longer comment is cut, so that no job can make an expression dear.
const MOST_COMMENT_CHARS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Bool,
    Int,
    Double,
    Text,
    Ints,
    Texts,
}

impl Kind {
    /// As CEL names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Double => "double",
            Self::Text => "string",
            Self::Ints => "list of int",
            Self::Texts => "list of string",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Datum {
    Bool(bool),
    Int(i64),
    Text(Name),
    Texts(Vec<Name>),
}

/// Declares each field once: its place in a profile, its name in an expression, and its meaning.
macro_rules! fields {
    ($($field:ident $name:literal $kind:ident $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Field { $($field,)* }

        pub(super) const FIELDS: &[(Field, &str, Kind, &str)] =
            &[$((Field::$field, $name, Kind::$kind, $meaning),)*];
    };
}

fields! {
    User "user" Text "Its owner's name.",
    Account "account" Text "Its account, or `root`.",
    Accounts "accounts" Texts "That account and all above it.",
    Qos "qos" Text "Its QOS, or `normal`.",
    Partitions "partitions" Texts "Those that it may run in.",
    Name "name" Text "Its name.",
    Comment "comment" Text "The first 1,024 characters of its `--comment`.",
    Reservation "reservation" Text "The one that it asks for, or an empty string.",
    Features "features" Texts "Those that its `--constraint` names.",
    GpuType "gpu_type" Text "The type that it asks for, or an empty string.",
    Nodes "nodes" Int "How many it takes at its smallest size.",
    Cpus "cpus" Int "How many it takes in all, at its smallest size.",
    Gpus "gpus" Int "How many it takes in all, at its smallest size. A GPU that it has a share of counts as one.",
    Shards "shards" Int "How many shards of one GPU it holds on each node, or 0.",
    MemoryMib "memory_mib" Int "How much it takes in all, at its smallest size. It is 0 for a job that holds none.",
    TimeMinutes "time_minutes" Int "Its time limit, rounded up. No limit counts as over 100 years.",
    ArrayTasks "array_tasks" Int "How many tasks its array has, or 0.",
    Interactive "interactive" Bool "Whether `srun` or `salloc` holds it.",
    Requeueable "requeueable" Bool "Whether it may be requeued.",
}

/// The name, the type and the meaning of each field of `job`.
pub fn job_fields() -> impl Iterator<Item = [&'static str; 3]> {
    FIELDS.iter().map(|&(_, name, kind, meaning)| [name, kind.name(), meaning])
}

impl Field {
    pub const OF_SIZE: [Self; 4] = [Self::Nodes, Self::Cpus, Self::Gpus, Self::MemoryMib];

    pub fn named(name: &str) -> Option<Self> {
        FIELDS.iter().find(|(_, known, ..)| *known == name).map(|(field, ..)| *field)
    }

    pub fn name(self) -> &'static str {
        FIELDS[self as usize].1
    }

    pub fn kind(self) -> Kind {
        FIELDS[self as usize].2
    }
}

/// One value for each field.
#[derive(Clone, Debug)]
pub(crate) struct Profile(Vec<Datum>);

impl Profile {
    pub fn of(
        spec: &JobSpec,
        request: &Request,
        size: Size,
        array_size: u64,
        registry: &Registry,
    ) -> Self {
        let account = spec.named_account();
        let int = |count: u64| Datum::Int(count.try_into().unwrap_or(i64::MAX));
        let optional = |name: Option<&Name>| Datum::Text(name.cloned().unwrap_or_default());
        let value = |field| match field {
            Field::User => Datum::Text(spec.owner.name.clone()),
            Field::Account => Datum::Text(account.clone()),
            Field::Accounts => {
                let above =
                    registry.lineage(&account).map(|(name, _)| name).filter(|it| **it != account);
                Datum::Texts([&account].into_iter().chain(above).cloned().collect())
            }
            Field::Qos => Datum::Text(spec.qos.clone().unwrap_or_else(|| crate::NORMAL_QOS.into())),
            Field::Partitions => Datum::Texts(request.partitions.clone()),
            Field::Name => Datum::Text(spec.name.clone()),
            Field::Comment => {
                let comment = spec.labels.get(Labels::COMMENT).unwrap_or_default();
                Datum::Text(comment.chars().take(MOST_COMMENT_CHARS).collect::<String>().into())
            }
            Field::Reservation => optional(request.reservation.as_ref()),
            Field::Features => Datum::Texts(request.features.0.concat()),
            Field::GpuType => {
                let gpus = request.gres.iter().find(|it| [GPU, SHARD].contains(&&*it.name));
                optional(gpus.and_then(|it| it.kind.as_ref()))
            }
            Field::Nodes => int(size.nodes.into()),
            Field::Cpus => int(size.cpus),
            Field::Gpus => int(request.shards().map_or(size.gpus, |_| size.nodes.into())),
            Field::Shards => int(request.shards().unwrap_or(0)),
            Field::MemoryMib => int(size.memory_mib),
            Field::TimeMinutes => Datum::Int(match request.time_limit() {
                Limit::Finite(limit) => (limit.0 + 59_999) / 60_000,
                Limit::Unlimited => MAX_LIMIT.0 / 60_000 + 1,
            }),
            Field::ArrayTasks => int(array_size),
            Field::Interactive => Datum::Bool(spec.is_interactive),
            Field::Requeueable => Datum::Bool(spec.is_requeueable()),
        };
        Self(FIELDS.iter().map(|(field, ..)| value(*field)).collect())
    }

    /// What it takes of a rule's quota by running.
    pub fn amount(&self, measure: &Measure) -> u64 {
        let field = match measure {
            Measure::Amount(Resource::Node) => Field::Nodes,
            Measure::Amount(Resource::Cpu) => Field::Cpus,
            Measure::Amount(Resource::Gres(..)) => Field::Gpus,
            Measure::Amount(Resource::Memory) => Field::MemoryMib,
            other => return u64::from(*other == Measure::RunningJobs),
        };
        self.count(field) as u64
    }

    /// Of no job, to be filled in.
    pub(super) fn blank() -> Self {
        Self(vec![Datum::Bool(false); FIELDS.len()])
    }

    pub(super) fn get(&self, field: Field) -> &Datum {
        &self.0[field as usize]
    }

    pub(super) fn set(&mut self, field: Field, value: Datum) {
        self.0[field as usize] = value;
    }

    pub(super) fn count(&self, field: Field) -> i64 {
        if let Datum::Int(count) = self.get(field) { *count } else { 0 }
    }

    pub(super) fn names(&self, field: Field) -> &[Name] {
        match self.get(field) {
            Datum::Text(name) => std::slice::from_ref(name),
            Datum::Texts(names) => names,
            _ => &[],
        }
    }
}
