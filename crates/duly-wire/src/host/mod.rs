//! Machines other than the controller's: how they join, and how they reach it and each other.
//!
//! Every connection is TLS 1.3 under the cluster's own authority, and begins with one greeting that
//! says what it is for. The controller's [`Gate`] takes them. Each host's [`relay`] makes them for
//! local callers, whom it knows by their peer credentials.

mod admin;
mod authority;
pub(crate) mod dial;
mod gate;
pub(crate) mod greeting;
mod identity;
mod join;
mod ordinary;
mod porch;
pub mod relay;
mod splice;
#[cfg(test)]
mod tests;
mod tls;
mod token;

use crate::now;
pub use admin::{HostReply, HostRequest, HostRow, Invitation, Sighting};
pub use authority::{Authority, Badge, Membership};
pub use gate::{Gate, Roll};
pub use identity::{Identity, clock_offset, own_address, remember_controllers};
pub use join::join;
pub use ordinary::OrdinaryIds;
pub use token::{Token, TokenDigest, check_address};

pub const CONTROLLER_PORT: u16 = 7817;
pub const RELAY_PORT: u16 = 7818;

fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}
