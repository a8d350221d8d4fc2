//! `srun` and `salloc`, which stay with their jobs.

mod allocation;
mod companion;
mod inbox;
mod launch;
mod relay;
pub mod salloc;
pub mod srun;
mod tty;
mod watch;

pub use companion::{COMPANION, accompany};
