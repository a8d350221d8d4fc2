//! The loop around Duly's core. Internal: its interface may change in any release.
//!
//! The [`Engine`] holds all of the logic and runs as well in virtual time as in real. [`run`] gives
//! it a clock, a thread and a socket.

mod engine;
mod runtime;

pub use engine::{Answer, Call, Engine, EngineError, Input, LinkId, Output};
pub use runtime::{
    ControllerError, Http, JOB_ID_GAP, Listening, MAX_CERTIFICATE_LIFE, MAX_SEATS, Options,
    Predecessor, Restoration, Restored, Retention, Setup, run,
};
