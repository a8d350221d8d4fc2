//! The HTTP server and its API.

mod bad_input;
mod client;
mod cost;
mod events;
mod jobs;
mod rights;
mod schemathesis;
mod serving;
