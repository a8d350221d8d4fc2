//! Datasets: as they are declared, and as an attempt found them.

use duly_core::{Dataset, DatasetUse, Span};

use super::Sharing;
use super::field::{text, texts};

message!(DatasetRecord {
    1 => name: String [string],
    2 => version: Option<String> [string, optional],
    3 => size_mib: u64 [uint64],
    4 => nodes: Vec<String> [string, repeated],
    5 => held_in: Vec<String> [string, repeated],
    6 => only_in: Vec<String> [string, repeated],
    7 => transfer_mib_per_s: u64 [uint64],
});

message!(DatasetUseRecord {
    1 => name: String [string],
    2 => version: Option<String> [string, optional],
    3 => size_mib: u64 [uint64],
    4 => transfer_ms: i64 [int64],
});

impl From<&Dataset> for DatasetRecord {
    fn from(dataset: &Dataset) -> Self {
        Self {
            name: text(&dataset.name),
            version: dataset.version.as_ref().map(text),
            size_mib: dataset.size_mib,
            nodes: texts(&dataset.nodes),
            held_in: texts(&dataset.held_in),
            only_in: texts(&dataset.only_in),
            transfer_mib_per_s: dataset.transfer_mib_per_s,
        }
    }
}

impl DatasetRecord {
    pub fn load(self, sharing: &mut Sharing) -> Dataset {
        Dataset {
            name: sharing.name(&self.name),
            version: sharing.optional(self.version),
            size_mib: self.size_mib,
            nodes: sharing.names(&self.nodes),
            held_in: sharing.names(&self.held_in),
            only_in: sharing.names(&self.only_in),
            transfer_mib_per_s: self.transfer_mib_per_s,
        }
    }
}

impl From<&DatasetUse> for DatasetUseRecord {
    fn from(used: &DatasetUse) -> Self {
        Self {
            name: text(&used.name),
            version: used.version.as_ref().map(text),
            size_mib: used.size_mib,
            transfer_ms: used.transfer.0,
        }
    }
}

pub(super) fn load_uses(records: Vec<DatasetUseRecord>, sharing: &mut Sharing) -> Vec<DatasetUse> {
    let load = |it: DatasetUseRecord| DatasetUse {
        name: sharing.name(&it.name),
        version: sharing.optional(it.version),
        size_mib: it.size_mib,
        transfer: Span(it.transfer_ms),
    };
    records.into_iter().map(load).collect()
}
