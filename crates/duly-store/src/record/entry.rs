//! Journal entries.

use duly_core::{Entry, Source, Time};

use super::Sharing;
use super::envelope::Place;
use super::fact::FactRecord;
use super::field::{records, unknown};
use crate::error::Fallible;

message!(EntryRecord {
    1 => at_ms: i64 [int64],
    2 => source: u32 [uint32],
    3 => policy_version: u32 [uint32],
    4 => facts: Vec<FactRecord> [message, repeated],
});

pub(crate) fn encode_entry(seq: u64, entry: &Entry) -> Vec<u8> {
    let (source, policy_version) = match entry.source {
        Source::Input => (1, 0),
        Source::Pass { policy_version } => (2, policy_version),
    };
    let facts = records(&entry.facts);
    Place::Entry { seq }.seal(&EntryRecord { at_ms: entry.at.0, source, policy_version, facts })
}

pub(crate) fn decode_entry(seq: u64, record: &[u8], sharing: &mut Sharing) -> Fallible<Entry> {
    Place::Entry { seq }.open(record, |record: EntryRecord| {
        let source = match record.source {
            1 => Source::Input,
            2 => Source::Pass { policy_version: record.policy_version },
            code => return Err(unknown("source", code)),
        };
        let facts = record.facts.into_iter().map(|fact| fact.load(sharing));
        Ok(Entry { at: Time(record.at_ms), source, facts: facts.collect::<Fallible<_>>()? })
    })
}
