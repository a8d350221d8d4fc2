//! Numbers and names as pages spell them.

use duly_core::{Hold, Reason, Size, Span};
use duly_lab::rough_length;
use duly_slurm::report::harmless;

/// `12,345`
pub(super) fn count(number: u64) -> String {
    let digits = number.to_string().into_bytes();
    let groups: Vec<_> = digits.rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(super) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Only all is `100%`, and only nothing is `0%`.
pub(super) fn percent(part: f64) -> String {
    match part * 100.0 {
        high if high > 99.0 && high < 100.0 => format!("{:.1}%", (high * 10.0).floor() / 10.0),
        low if low > 0.0 && low < 0.5 => "<1%".to_owned(),
        whole => format!("{whole:.0}%"),
    }
}

pub(super) fn part(some: u64, all: u64) -> Option<f64> {
    (all > 0).then(|| some as f64 / all as f64)
}

/// Seconds are left out from ten minutes on.
pub(super) fn length(span: Span) -> String {
    match span.as_seconds().max(0) {
        seconds @ ..600 => rough_length(Span::seconds(seconds)),
        seconds => rough_length(Span::minutes(seconds / 60)),
    }
}

pub(super) fn seconds(count: f64) -> String {
    length(Span::seconds(count.round() as i64))
}

/// With at most one decimal, and none from 100 on.
pub(super) fn decimal(number: f64) -> String {
    match number {
        100.0.. => count(number.round() as u64),
        _ => ((number * 10.0).round() / 10.0).to_string(),
    }
}

pub(super) fn bytes(amount: f64) -> String {
    const UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    let power = ((amount.max(1.0).log2() / 10.0) as usize).min(UNITS.len() - 1);
    format!("{} {}", decimal(amount / 1024_f64.powi(power as i32)), UNITS[power])
}

pub(super) fn mib(amount: u64) -> String {
    bytes(amount as f64 * 1024.0 * 1024.0)
}

pub(super) fn size(size: &Size) -> String {
    let nodes = (size.nodes > 1).then(|| counted(size.nodes.into(), "node"));
    let gpus = (size.gpus > 0).then(|| counted(size.gpus, "GPU"));
    let parts: Vec<_> =
        [nodes, Some(counted(size.cpus, "CPU")), gpus].into_iter().flatten().collect();
    parts.join(", ")
}

/// Somebody's own text, without the characters that would reorder or hide what is around it.
pub(super) fn short(text: &str, most: usize) -> String {
    let text = harmless(text);
    match text.char_indices().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.into_owned(),
    }
}

/// A name of digits alone, as in a trace, would read as more of the id.
pub(super) fn telling_name(name: &str) -> &str {
    if name.bytes().all(|it| it.is_ascii_digit()) { "" } else { name }
}

/// What every search box means by a match.
pub(super) fn mentions(text: &str, typed: &str) -> bool {
    typed.is_empty() || text.to_lowercase().contains(&typed.to_lowercase())
}

/// It goes on from "waiting" or "it waits", and fits a column.
pub(super) fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Resources => "for resources",
        Reason::Priority => "behind other jobs",
        Reason::Held(Hold::User) => "on its owner's hold",
        Reason::Held(_) => "on an operator's hold",
        Reason::BeginTime => "for its begin time",
        Reason::Dependency => "for another job",
        Reason::DependencyFailed => "in vain: dependency failed",
        Reason::ArrayThrottle => "for its array's throttle",
        Reason::TooLong => "in vain: too long",
        Reason::TooWide => "in vain: too large",
        Reason::NodesUnavailable => "for nodes to return",
        Reason::OverLimit => "because of a limit",
        Reason::Licences => "for licences",
        Reason::ReservationAhead => "for its reservation",
        Reason::ReservationGone => "in vain: reservation gone",
        Reason::Reserved => "for reserved nodes",
        Reason::Maintenance => "because of maintenance",
        Reason::PartitionDown => "for its partition to open",
    }
}

pub(super) fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub(super) fn sentence(text: &str) -> String {
    format!("{}.", capital(harmless(text).trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_hides_neither_a_miss_nor_a_use() {
        let spelled = [0.0, 0.001, 0.5, 0.9996, 1.0].map(percent);
        assert_eq!(spelled, ["0%", "<1%", "50%", "99.9%", "100%"]);
        assert_eq!([0, 999, 1_234_567].map(count), ["0", "999", "1,234,567"]);
        assert_eq!([0, 1536].map(mib), ["0 B", "1.5 GiB"]);
    }
}
