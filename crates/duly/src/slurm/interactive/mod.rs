//! `srun` and `salloc`, which stay with their jobs, and `sbcast`.

mod allocation;
mod companion;
mod copy;
mod deputy;
mod equip;
mod inbox;
mod launch;
mod local;
mod relay;
pub mod salloc;
pub mod sbcast;
pub mod srun;
mod tally;
mod tty;
mod watch;
mod wiring;
mod x11;

pub use companion::accompany;
