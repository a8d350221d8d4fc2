//! Duly's pure scheduling core. Internal: its interface may change in any release.
//!
//! [`admit`] turns a command into [`Fact`]s, [`State::apply`] folds facts into the state, and
//! [`decide()`] reads the state and returns more facts. Nothing here does I/O or reads a clock.

pub mod admit;
mod anomaly;
mod books;
mod caller;
mod change;
mod command;
mod decide;
mod fact;
mod filter;
pub mod forecast;
mod judge;
mod learned;
mod model;
mod paged;
mod plan;
mod policy;
mod priority;
mod shape;
mod site;
mod state;
mod steering;
pub mod telemetry;
mod view;

pub use anomaly::*;
pub use caller::{Caller, Role};
pub use change::{Amendment, Change, Receipt};
pub use command::*;
pub use decide::{Clearing, Decision, decide};
pub use fact::*;
pub use filter::*;
pub use learned::*;
pub use model::*;
pub use policy::*;
pub use shape::MAX_LIMIT;
pub use site::{MAX_AMOUNT, MAX_NODES, MAX_POOLS};
pub use state::{ApplyError, Header, Purse, State};
pub use steering::*;
pub use view::*;
