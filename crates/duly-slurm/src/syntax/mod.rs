//! The values of options and settings: host lists, times, sizes, resources, ids and states.

mod amount;
mod dependency;
mod duration;
mod features;
mod hosts;
mod instant;
mod reading;
mod signal;
mod state;
mod tasks;
mod wants;
mod zoned;

pub use amount::{parse_gres, parse_mib, parse_wanted_gres};
pub use dependency::parse_dependency;
pub use duration::{parse_limit, parse_span};
pub use features::{Constraint, parse_constraint, parse_features};
pub(crate) use hosts::host_order;
pub use hosts::{MAX_HOSTS, expand_hosts, fold_hosts, parse_host_file};
pub use instant::{TimeError, parse_past_time, parse_plain_past_time, parse_start_by, parse_time};
pub use reading::offset_text;
pub use signal::{parse_signal, signal_name};
pub use state::{STATE_NAMES, parse_state, parse_states, state_code, state_name};
pub use tasks::{format_tasks, parse_array, parse_job_ref, parse_job_refs, parse_tasks};
pub use wants::{
    bandwidth_hint, channel_name, flows_text, gpu_memory_text, parse_flows, parse_rate, parse_size,
    parse_wanted_names, size_text,
};
pub use zoned::{with_zoned_times, zoned_text};

/// Says what was typed, what it should have been, and how to write that.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(String);

impl SyntaxError {
    pub(crate) fn new(text: &str, what: &str, advice: impl std::fmt::Display) -> Self {
        const MOST_SHOWN: usize = 60;
        let shown: String = text.chars().take(MOST_SHOWN).collect();
        let more = if shown.len() < text.len() { "..." } else { "" };
        Self(format!("\"{}{more}\" is not {what}: {advice}", shown.escape_debug()))
    }
}

/// Whether `typed` is the start of `word`, in any case, with at least `fewest` of its letters.
pub(crate) fn abbreviates(typed: &str, word: &str, fewest: usize) -> bool {
    typed.len() >= fewest.min(word.len())
        && word.get(..typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(typed))
}

/// Decimal digits and nothing else: no sign and no space.
pub(crate) fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Splits `1.5G` into `1.5` and `G`.
fn split_number(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

/// A decimal number times `unit`, rounded up.
fn scale(number: &str, unit: u64) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let places = u32::try_from(fraction.len()).ok().filter(|places| *places <= 18)?;
    let times_unit = |text| Some(u128::from(digits::<u64>(text)?) * u128::from(unit));
    times_unit(whole)?.checked_add(times_unit(fraction)?.div_ceil(10u128.pow(places)))
}

/// Splits at the commas that are outside brackets, and leaves out empty pieces.
pub(crate) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |c: char| {
        inside = (inside || c == '[') && c != ']';
        !inside && (c == ',' || c.is_ascii_whitespace())
    };
    text.split(separates).filter(|piece| !piece.is_empty())
}
