//! Duly over HTTP: the dashboard, the API and the metrics, for a live cluster or a saved run.
//! Internal: its interface may change in any release.

mod api;
mod auth;
mod backend;
pub mod metrics;
pub mod pages;
mod problem;
mod saved;
mod server;
mod site;
mod vitals;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use auth::{
    MAX_TOKEN_LIFE, Secret, TokenReply, TokenRequest, TokenRow, TokenTerms, sign_in_link,
};
pub use backend::{ANYBODY, Backend, Holder, Pace, Pending, Reader, Work};
pub use saved::Saved;
pub use server::{Door, Opening, Server, Serving, Tls, check_url};
pub use vitals::{Health, STALLED_AFTER, Timings, Vitals};

/// What a page or a scrape is made from.
pub struct Look<'a> {
    pub chronicle: &'a dyn duly_lab::Chronicle,
    pub caller: &'a duly_core::Caller,
    /// It came with no token, and gets only totals.
    pub is_anonymous: bool,
    pub is_live: bool,
    pub trends: &'a duly_lab::Trends,
    /// Only a live controller has them.
    pub vitals: Option<&'a Vitals>,
}

/// What these locks guard is whole between any two statements, so a panic elsewhere spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
