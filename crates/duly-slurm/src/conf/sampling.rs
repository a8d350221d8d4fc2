//! How often jobs and nodes are measured.

use duly_core::{Sampling, Span};

use super::Result;
use super::notes::Notes;
use super::record::Record;
use super::values::quoted;
use crate::syntax::parse_span;

const KEY: &str = "JobAcctGatherFrequency";
/// Slurm's profiling plug-ins have intervals of their own.
const OTHER_KINDS: [&str; 3] = ["energy", "filesystem", "network"];

pub fn read(site: &Record, notes: &mut Notes) -> Result<Sampling> {
    let usual = Sampling::default();
    let interval = site.value(KEY, |list| {
        let mut interval = usual.interval;
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (kind, seconds) = item.split_once('=').unwrap_or(("task", item));
            match &*kind.to_ascii_lowercase() {
                "task" => interval = Sampling::checked_interval(parse_seconds(seconds)?)?,
                other if OTHER_KINDS.contains(&other) => {
                    notes.needless(KEY, other, &format!("{KEY}={other}"))
                }
                _ => {
                    return Err(format!(
                        "{} is not task, {}",
                        quoted(kind),
                        OTHER_KINDS.join(", ")
                    ));
                }
            }
        }
        Ok(interval)
    })?;
    Ok(Sampling { interval: interval.unwrap_or(usual.interval), ..usual })
}

fn parse_seconds(text: &str) -> std::result::Result<Span, String> {
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let span = parse_span(&format!("{text}s")).ok().filter(|_| is_number);
    span.ok_or_else(|| format!("{} is not a number of seconds", quoted(text)))
}
