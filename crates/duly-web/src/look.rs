//! What a page or a scrape is made from.

use duly_core::Caller;
use duly_lab::{Chronicle, Trends};

use crate::Vitals;

pub struct Look<'a> {
    pub chronicle: &'a dyn Chronicle,
    pub caller: &'a Caller,
    /// It came with no token, and gets only totals.
    pub is_anonymous: bool,
    pub is_live: bool,
    pub trends: &'a Trends,
    /// Only a live controller has them.
    pub vitals: Option<&'a Vitals>,
}
