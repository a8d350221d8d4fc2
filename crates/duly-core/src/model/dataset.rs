use super::{Name, Node, Span};

/// Data that jobs name. Duly places jobs by it, and never reads or copies it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dataset {
    pub name: Name,
    /// Any text. Manifests record it.
    pub version: Option<Name>,
    pub size_mib: u64,
    /// The nodes that hold it, beside those of the zones in `held_in`.
    pub nodes: Vec<Name>,
    pub held_in: Vec<Name>,
    /// With any, a job that uses it runs only on nodes in one of these zones.
    pub only_in: Vec<Name>,
    /// How fast a node that lacks it can fetch it.
    pub transfer_mib_per_s: u64,
}

/// What an attempt ran under.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    pub policy_version: u32,
    /// Its GPU types, or else the classes of its nodes. Ascending.
    pub hardware: Vec<Name>,
    pub datasets: Vec<DatasetUse>,
}

/// A dataset as it was when an attempt started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatasetUse {
    pub name: Name,
    pub version: Option<Name>,
    pub size_mib: u64,
    /// What fetching it is expected to take. It is zero if all of the attempt's nodes hold it.
    pub transfer: Span,
}

impl Dataset {
    pub const MOST: usize = 4096;
    /// About what a 1 Gbit/s link carries.
    pub const USUAL_MIB_PER_S: u64 = 100;

    pub fn new(name: Name, size_mib: u64) -> Self {
        let (version, nodes, held_in, only_in) = Default::default();
        let transfer_mib_per_s = Self::USUAL_MIB_PER_S;
        Self { name, version, size_mib, nodes, held_in, only_in, transfer_mib_per_s }
    }

    pub fn may_be_used_on(&self, node: &Node) -> bool {
        self.only_in.is_empty() || node.zones.iter().any(|zone| self.only_in.contains(zone))
    }

    pub fn transfer_time(&self) -> Span {
        let seconds = self.size_mib.div_ceil(self.transfer_mib_per_s.max(1));
        Span::seconds(seconds.min(u32::MAX.into()) as i64)
    }
}
