//! Which releases can work together.
//!
//! A new field, order or report needs no new version, since a peer skips what it does not know. A
//! change that would mislead such a peer raises `newest`. `oldest` follows at least a release later,
//! so that controllers and hosts can be upgraded in any order.

use std::fmt;

use crate::DecodeError;

/// The versions of the protocol that a program speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Versions {
    pub oldest: u32,
    pub newest: u32,
}

impl Versions {
    pub const OWN: Self = Self { oldest: 5, newest: 5 };

    /// Whether the `peer` that speaks these, and this program, have one in common.
    pub fn check(self, peer: &str, this: &str) -> Result<(), DecodeError> {
        if self.oldest.max(Self::OWN.oldest) <= self.newest.min(Self::OWN.newest) {
            return Ok(());
        }
        let (own, behind) = (Self::OWN, if self.newest < Self::OWN.oldest { peer } else { this });
        Err(DecodeError(format!(
            "the {peer} speaks protocol version {self} and the {this} {own}; upgrade the {behind}"
        )))
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.oldest == self.newest {
            true => write!(out, "{}", self.newest),
            false => write!(out, "{}-{}", self.oldest, self.newest),
        }
    }
}
