//! Duly's wire protocol and transport. Internal: its interface may change in any release.

mod layout;
mod link;

pub use layout::Layout;
pub use link::{Attempt, Cause, Finished, Hello, Launch, Order, OrderKind, Report};
