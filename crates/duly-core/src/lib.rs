//! Duly's pure scheduling core. Internal: its interface may change in any release.
//!
//! Admission turns a command into [`Fact`]s, `State::apply` folds facts into the state, and
//! `decide` reads the state and returns more facts. Nothing here does I/O or reads a clock.

mod command;
mod fact;
mod filter;
mod model;
mod policy;
mod view;

pub use command::*;
pub use fact::*;
pub use filter::*;
pub use model::*;
pub use policy::*;
pub use view::*;
