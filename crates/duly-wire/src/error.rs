//! How a call fails, and how a failure travels.

use std::path::PathBuf;

use crate::pb::{self, CallRefusalKind};

/// A cause may quote what the caller sent.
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
    pub(crate) fn kind_of(kind: CallRefusalKind) -> Option<fn(String) -> Self> {
        Some(match kind {
            CallRefusalKind::Denied => Self::Denied,
            CallRefusalKind::NotFound => Self::NotFound,
            CallRefusalKind::Invalid => Self::Invalid,
            CallRefusalKind::Storage => Self::Storage,
            CallRefusalKind::DatabaseAway => Self::DatabaseAway,
            CallRefusalKind::Unavailable => Self::Unavailable,
            CallRefusalKind::Unspecified | CallRefusalKind::NotPassedOn => return None,
        })
    }
}

impl From<Fault> for pb::CallRefusal {
    fn from(fault: Fault) -> Self {
        let (kind, text) = match fault {
            Fault::Denied(text) => (CallRefusalKind::Denied, text),
            Fault::NotFound(text) => (CallRefusalKind::NotFound, text),
            Fault::Invalid(text) => (CallRefusalKind::Invalid, text),
            Fault::Storage(text) => (CallRefusalKind::Storage, text),
            Fault::DatabaseAway(text) => (CallRefusalKind::DatabaseAway, text),
            Fault::Unavailable(text) => (CallRefusalKind::Unavailable, text),
        };
        Self { kind: kind.into(), cause: text.chars().take(MAX_FAULT_CHARS).collect() }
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
