//! The callers' side of the protocol.

pub(crate) mod agent;
mod commands;
pub(crate) mod connection;
pub(crate) mod submitter;

pub use agent::Link;
pub use commands::Client;
pub use submitter::Submitter;
