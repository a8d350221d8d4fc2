//! A policy is a few shared parts that steer the one scheduler.

mod file;

pub use file::PolicyError;

use crate::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub name: Name,
    pub order: Order,
    /// How many waiting jobs of each partition hold a slot. `u32::MAX` is all of them.
    pub slots: u32,
    /// A lasting slot only ever moves earlier. Others are planned afresh at each pass.
    pub persist: bool,
    /// Whether a job may start ahead of one that outranks it.
    pub backfill: bool,
    /// The file that it was read from, as written.
    pub text: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Submission,
    ShortestLimit,
}

const SHIPPED: [(&str, &str); 4] = [
    ("conservative", include_str!("../../policies/conservative.toml")),
    ("easy", include_str!("../../policies/easy.toml")),
    ("fcfs", include_str!("../../policies/fcfs.toml")),
    ("sjf", include_str!("../../policies/sjf.toml")),
];

impl Policy {
    pub fn shipped(name: &str) -> Option<Self> {
        let (_, text) = SHIPPED.iter().find(|(shipped, _)| *shipped == name)?;
        Some(Self::parse(text).expect("shipped policies are valid"))
    }

    pub fn shipped_names() -> impl Iterator<Item = &'static str> {
        SHIPPED.iter().map(|(name, _)| *name)
    }
}

impl Default for Policy {
    /// The policy of a cluster that names none.
    fn default() -> Self {
        Self::shipped("easy").expect("easy is shipped")
    }
}
