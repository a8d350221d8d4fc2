//! Charts of what an agent has measured, of a job or of its node.

use duly_core::telemetry::Reading;
use maud::{Markup, html};

use super::chart::{Axis, Chart, Point, Series, Stroke, Unit};
use super::parts::{Tone, panel};
use super::visit::Visit;

const KIB: f64 = 1024.0;

/// What the readings are held against.
pub(super) struct Stock {
    pub cpus: u32,
    pub memory_mib: u64,
    pub word: &'static str,
}

type Line = (&'static str, fn(&Reading) -> Option<u64>);
/// Its title, its lines, their unit, what one of a reading's own units is in that, and a goal.
type Topic = (&'static str, &'static [Line], Unit, f64, Option<f64>);

const CPU: [Line; 1] = [("At work", |it| it.load.cpu_milli)];
const MEMORY: [Line; 2] =
    [("Mean", |it| it.load.memory_kib), ("Peak", |it| it.load.peak_memory_kib)];
const GPUS: [Line; 2] = [
    ("Mean", |it| busy(it).sum::<u64>().checked_div(busy(it).count() as u64)),
    ("Least busy", |it| busy(it).min()),
];
const GPU_MEMORY: [Line; 1] =
    [("Fullest", |it| it.gpus.iter().filter_map(|gpu| gpu.memory_mib).max())];
const DISK: [Line; 2] = [
    ("Read", |it| it.load.disk_read_bytes_per_s),
    ("Written", |it| it.load.disk_written_bytes_per_s),
];
const NETWORK: [Line; 2] =
    [("Received", |it| it.load.received_bytes_per_s), ("Sent", |it| it.load.sent_bytes_per_s)];
const STALLS: [Line; 3] = [
    ("For a CPU", |it| it.load.cpu_stall_permille),
    ("For memory", |it| it.load.memory_stall_permille),
    ("For I/O", |it| it.load.io_stall_permille),
];
const LOOKS: [(Tone, Stroke); 3] =
    [(Tone::Blue, Stroke::Area), (Tone::Amber, Stroke::Dashed), (Tone::Teal, Stroke::Dotted)];

fn busy(reading: &Reading) -> impl Iterator<Item = u64> {
    reading.gpus.iter().filter_map(|gpu| gpu.busy_permille)
}

/// What was never measured is named, and has no chart.
pub(super) fn charts(visit: &Visit, axis: Axis, readings: &[Reading], stock: &Stock) -> Markup {
    let memory = Some(stock.memory_mib as f64 * KIB * KIB).filter(|it| *it > 0.0);
    let all: [Topic; 7] = [
        ("CPUs at work", &CPU, Unit::Amount, 0.001, Some(stock.cpus.into())),
        ("Memory", &MEMORY, Unit::Bytes, KIB, memory),
        ("GPU use", &GPUS, Unit::Part, 0.001, None),
        ("GPU memory", &GPU_MEMORY, Unit::Bytes, KIB * KIB, None),
        ("Disk traffic a second", &DISK, Unit::Bytes, 1.0, None),
        ("Network traffic a second", &NETWORK, Unit::Bytes, 1.0, None),
        ("Time stalled", &STALLS, Unit::Part, 0.001, None),
    ];
    let charts = all.map(|(title, lines, unit, scale, goal)| {
        let series = lines.iter().zip(LOOKS).map(|((name, read), (tone, stroke))| {
            let point = |it: &Reading| {
                Some(Point { from: it.at - it.span, until: it.at, value: read(it)? as f64 * scale })
            };
            Series { name, tone, stroke, points: readings.iter().filter_map(point).collect() }
        });
        let goal = goal.map(|level| (level, stock.word));
        (title, Chart { goal, height: 120.0, ..Chart::new(axis, unit, series) })
    });
    let (lacking, measured): (Vec<_>, Vec<_>) =
        charts.iter().partition(|it| it.1.series.is_empty());
    html! {
        @if !measured.is_empty() {
            div.columns { @for (title, chart) in measured { (panel(&title.replace(' ', "-"), title, "", chart.draw(visit, ""))) } }
        }
        @if !lacking.is_empty() {
            p.soft { "No readings of: " (lacking.iter().map(|it| it.0).collect::<Vec<_>>().join(" · ")) }
        }
    }
}
