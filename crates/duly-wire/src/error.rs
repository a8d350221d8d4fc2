//! How a call fails, and how a failure travels.

use std::path::PathBuf;

use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

/// Tells the controller's own statuses from those that the transport makes with the same codes.
const FAULT_MARK: &str = "duly-fault";
/// A status travels in a header, where room is short and a byte may be escaped into three.
const MAX_FAULT_CHARS: usize = 1000;

/// Why the controller did not do what it was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    /// Nothing was recorded, as when the disk is full.
    #[error("{0}")]
    Storage(String),
    /// Nothing was recorded, because the controller cannot reach its database.
    #[error("{0}")]
    DatabaseAway(String),
    /// The controller is stopping, or the outcome is uncertain. A retry is right.
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClientError {
    #[error("cannot reach the controller at {}: {cause}", socket.display())]
    Unreachable { socket: PathBuf, cause: String },
    #[error("timed out waiting for the controller; whether it acts on the request is unknown")]
    TimedOut,
    #[error(transparent)]
    Fault(#[from] Fault),
    #[error("the controller and this program do not understand each other: {0}")]
    Protocol(String),
}

/// What is wrong with a message or a spooled record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(pub(crate) String);

impl Fault {
    fn into_status(self) -> Status {
        let (code, text) = match self {
            Self::Denied(text) => (Code::PermissionDenied, text),
            Self::NotFound(text) => (Code::NotFound, text),
            Self::Invalid(text) => (Code::InvalidArgument, text),
            Self::Storage(text) => (Code::ResourceExhausted, text),
            Self::DatabaseAway(text) => (Code::Aborted, text),
            Self::Unavailable(text) => (Code::Unavailable, text),
        };
        let mut status = Status::new(code, text.chars().take(MAX_FAULT_CHARS).collect::<String>());
        status.metadata_mut().insert(FAULT_MARK, MetadataValue::from_static("1"));
        status
    }

    pub(crate) fn from_status(status: &Status) -> Option<Self> {
        let kind = match status.code() {
            Code::PermissionDenied => Self::Denied,
            Code::NotFound => Self::NotFound,
            Code::InvalidArgument => Self::Invalid,
            Code::ResourceExhausted => Self::Storage,
            Code::Aborted => Self::DatabaseAway,
            Code::Unavailable => Self::Unavailable,
            _ => return None,
        };
        status.metadata().contains_key(FAULT_MARK).then(|| kind(status.message().to_owned()))
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        fault.into_status()
    }
}

impl From<DecodeError> for Status {
    fn from(error: DecodeError) -> Self {
        Fault::from(error).into_status()
    }
}

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        Self::Invalid(error.0)
    }
}

impl From<DecodeError> for ClientError {
    fn from(error: DecodeError) -> Self {
        Self::Protocol(error.0)
    }
}
