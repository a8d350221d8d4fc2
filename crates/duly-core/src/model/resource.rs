use std::collections::BTreeMap;
use std::fmt;

use super::Name;

/// Anything that is counted against a limit or weighed in a bill.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Cpu,
    /// In MiB.
    Memory,
    Node,
    /// The others, weighed by the partition.
    Billing,
    /// Of one kind, or of any.
    Gres(Name, Option<Name>),
    Licence(Name),
}

/// A resource that is absent counts as 0.
pub type Amounts = BTreeMap<Resource, u64>;

/// What one unit of each resource weighs, in billionths.
pub type Weights = BTreeMap<Resource, u64>;

/// A weight of 1.
pub const WHOLE_WEIGHT: u64 = 1_000_000_000;

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("CPUs"),
            Self::Memory => f.write_str("MiB of memory"),
            Self::Node => f.write_str("nodes"),
            Self::Billing => f.write_str("billing units"),
            Self::Gres(name, None) => f.write_str(name),
            Self::Gres(name, Some(kind)) => write!(f, "{name}:{kind}"),
            Self::Licence(name) => write!(f, "{name} licences"),
        }
    }
}
