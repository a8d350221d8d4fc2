//! The `Key=Value` words of `create`, `update` and `delete`, and what a refusal of them is called.

use duly_core::{Change, Receipt, RefusalKind};

use crate::Failure;
use crate::report::Backend;
use crate::syntax::abbreviates;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Set,
    /// `+=`
    Add,
    /// `-=`
    Remove,
}

#[derive(Clone)]
pub struct Pair {
    /// As it was typed.
    pub word: String,
    pub key: String,
    pub sign: Sign,
    /// A word with no `=` has none.
    pub value: Option<String>,
}

impl Pair {
    pub fn read(word: &str) -> Self {
        let (key, value) = word.split_once('=').map_or((word, None), |(key, it)| (key, Some(it)));
        let (key, sign) = match (key.strip_suffix('+'), key.strip_suffix('-')) {
            (Some(key), _) => (key, Sign::Add),
            (_, Some(key)) => (key, Sign::Remove),
            _ => (key, Sign::Set),
        };
        Self { word: word.to_owned(), key: key.to_owned(), sign, value: value.map(String::from) }
    }

    /// A key may be cut short, to `shortest` letters.
    pub fn is(&self, key: &str, shortest: usize) -> bool {
        abbreviates(&self.key, key, shortest)
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    pub fn yes_or_no(&self) -> Option<bool> {
        let is = |word, digit| abbreviates(self.text(), word, 1) || self.text() == digit;
        (is("yes", "1") || is("no", "0")).then(|| is("yes", "1"))
    }

    pub fn names_reservation(&self) -> bool {
        self.is("ReservationName", 3)
    }
}

pub fn unsupported(pair: &Pair) -> Failure {
    Failure::new(1, format!("Update of this parameter is not supported: {}", pair.word))
        .then("Request aborted")
}

/// `fail` makes Slurm's lines of Slurm's words for a refusal.
pub fn change(
    change: &Change,
    backend: &mut dyn Backend,
    fail: impl Fn(&str) -> Failure,
) -> Result<Receipt, Failure> {
    backend.change(change)?.map_err(|refusal| fail(slurm_words(refusal.kind)).because(refusal))
}

pub fn slurm_words(kind: RefusalKind) -> &'static str {
    match kind {
        RefusalKind::NotPermitted => "Access/permission denied",
        RefusalKind::UnknownNode => "Invalid node name specified",
        RefusalKind::UnknownPartition => "Invalid partition name specified",
        RefusalKind::UnknownFeature | RefusalKind::UnknownDataset => {
            "Invalid feature specification"
        }
        RefusalKind::UnknownAccount | RefusalKind::AccountDenied => {
            "Invalid account or account/partition combination specified"
        }
        RefusalKind::UnknownQos | RefusalKind::QosDenied => "Invalid qos specification",
        RefusalKind::GroupDenied => "User's group not permitted to use this partition",
        RefusalKind::PartitionClosed => "Required partition not available (inactive or drain)",
        RefusalKind::UnknownResource => "Invalid generic resource (gres) specification",
        RefusalKind::UnknownLicence => "Invalid license specification",
        RefusalKind::BadDependency => "Job dependency problem",
        RefusalKind::ReservationDenied => "Access denied to requested reservation",
        RefusalKind::OverLimit | RefusalKind::TooDear => {
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
        }
        RefusalKind::UnknownReservation => "Requested reservation is invalid",
        RefusalKind::Duplicate => "Duplicate reservation name",
        RefusalKind::InUse => "Requested reservation is in use",
        RefusalKind::Overlap => "Requested reservation overlaps with another reservation",
        RefusalKind::NotWaiting => "Job is no longer pending execution",
        RefusalKind::UnknownJob => "Invalid job id specified",
        RefusalKind::TooLong | RefusalKind::PastDeadline => {
            "Requested time limit is invalid (missing or exceeds some limit)"
        }
        RefusalKind::NodesBusy | RefusalKind::BreaksPromises => "Requested nodes are busy",
        RefusalKind::NoSuchNodes
        | RefusalKind::NoLegalNode
        | RefusalKind::TooWide
        | RefusalKind::CpusPerNode
        | RefusalKind::MemoryPerNode => "Requested node configuration is not available",
        _ => "Invalid argument",
    }
}
