//! Duly's wire protocol and transport. Internal: its interface may change in any release.
//!
//! The protocol is as `proto/` defines it. Its messages stay in this crate: callers see only
//! the core's types and those exported here.

mod bounds;
mod call;
mod client;
mod clock;
mod convert;
mod enforcement;
mod error;
mod frames;
mod gpus;
pub mod host;
mod layout;
mod link;
mod machine;
mod measurement;
mod pulse;
mod quota;
mod server;
mod spool;
pub mod step;
#[cfg(test)]
mod tests;
mod unix;
mod version;

mod pb {
    include!(concat!(env!("OUT_DIR"), "/duly.v1.rs"));
}

pub use bounds::{MAX_ENVIRONMENT_BYTES, MAX_SCRIPT_BYTES};
pub use call::{
    Host, Peer, StepEnd, StepVerdict, SubmitRequest, Until, Verification, Violation, fresh_key,
};
pub use client::{Client, Link, Submitter};
pub use clock::now;
pub use enforcement::{Enforcement, GpuExcess, GpuMemoryRule};
pub use error::{ClientError, DecodeError, Fault};
pub use gpus::{Gpu, MigInstance};
pub use layout::{EnvChange, Layout};
pub use link::{
    Attempt, Cause, Diagnosis, Examination, Finished, Hello, Launch, Order, OrderKind, Report,
    StopOrder, StopReason,
};
pub use machine::{Cpu, Declared, Hardware, MemoryKills};
pub use measurement::{GpuNews, Measurement, Totals};
pub use pulse::beat_among;
pub use quota::{Quota, raise_descriptor_limit};
pub use server::{CallKind, Listing, Service, Visit, serve, serve_with};
pub use unix::{SocketFile, listen, listen_instead};
