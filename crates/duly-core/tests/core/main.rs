//! The core, through its public interface.

mod admission;
mod arrays;
mod control;
mod dependencies;
mod oracle;
mod placement;
mod policies;
mod random;
mod reconfiguring;
mod world;
