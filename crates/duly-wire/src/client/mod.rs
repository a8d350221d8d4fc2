//! The callers' side of the protocol.

mod agent;
mod commands;
mod connection;
mod parts;

pub use agent::Link;
pub use commands::Client;
