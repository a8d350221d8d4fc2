//! From two sets of totals to the means between them.

use std::time::Duration;

use duly_core::telemetry::Load;
use duly_core::{GpuSet, Span};
use duly_wire::Totals;

/// Of a job that has only just been launched.
pub const NOTHING_YET: Totals = Totals {
    elapsed: Span::ZERO,
    cpu_us: Some(0),
    memory_kib: None,
    peak_memory_kib: None,
    disk_read_bytes: Some(0),
    disk_written_bytes: Some(0),
    received_bytes: Some(0),
    sent_bytes: Some(0),
    cpu_stall_us: Some(0),
    memory_stall_us: Some(0),
    io_stall_us: Some(0),
    gpus: GpuSet(0),
};

pub fn span(duration: Duration) -> Span {
    Span(duration.as_millis().try_into().unwrap_or(i64::MAX))
}

/// A count that has fallen has lost a part, such as an interface, and says nothing of the stretch.
pub fn gain(earlier: Option<u64>, later: Option<u64>) -> Option<u64> {
    later?.checked_sub(earlier?)
}

/// For each millisecond.
pub fn rate(gain: Option<u64>, span: Span) -> Option<u64> {
    gain?.checked_div(span.0.try_into().ok()?)
}

pub fn between(earlier: &Totals, later: &Totals) -> (Span, Load) {
    let span = Span(later.elapsed.0.saturating_sub(earlier.elapsed.0).max(0));
    let gain = |of: fn(&Totals) -> Option<u64>| gain(of(earlier), of(later));
    let per_second = |bytes: Option<u64>| rate(bytes.map(|it| it.saturating_mul(1000)), span);
    let permille = |stall_us| rate(stall_us, span).map(|it| it.min(1000));
    let load = Load {
        cpu_milli: rate(gain(|it| it.cpu_us), span),
        memory_kib: later.memory_kib,
        peak_memory_kib: later.peak_memory_kib,
        disk_read_bytes_per_s: per_second(gain(|it| it.disk_read_bytes)),
        disk_written_bytes_per_s: per_second(gain(|it| it.disk_written_bytes)),
        received_bytes_per_s: per_second(gain(|it| it.received_bytes)),
        sent_bytes_per_s: per_second(gain(|it| it.sent_bytes)),
        cpu_stall_permille: permille(gain(|it| it.cpu_stall_us)),
        memory_stall_permille: permille(gain(|it| it.memory_stall_us)),
        io_stall_permille: permille(gain(|it| it.io_stall_us)),
    };
    (span, load)
}
