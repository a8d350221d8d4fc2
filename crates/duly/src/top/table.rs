//! The lists of jobs, with as many of their columns as the window has room for.

use crossterm::style::Color;
use duly_core::Span;
use duly_lab::Stamp;
use duly_lab::top::JobRow;
use jiff::tz::TimeZone;

use super::line::{Line, Tone, padded, width};

const WIDEST_CELL: usize = 24;
const GAP: &str = "  ";

struct Column {
    title: &'static str,
    /// The least needed go first.
    need: u8,
    is_number: bool,
    cells: Vec<String>,
}

/// In its two largest units, as `3m20s` or `2d5h`.
pub fn length(span: Span) -> String {
    let seconds = span.as_seconds().max(0);
    let parts = [
        (seconds / 86_400, 'd'),
        (seconds / 3600 % 24, 'h'),
        (seconds / 60 % 60, 'm'),
        (seconds % 60, 's'),
    ];
    let largest = parts.into_iter().skip_while(|(count, _)| *count == 0).take(2);
    let text: String =
        largest.filter(|it| it.0 > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { "0s".into() } else { text }
}

/// The titles, and a line for each row.
pub fn jobs(rows: &[JobRow], now: Stamp, zone: &TimeZone, room: usize) -> Vec<Line> {
    let local = |time: Stamp| zone.to_datetime(time.timestamp());
    let clock = |time: Option<Stamp>| match time.map(local) {
        Some(time) if time.date() == local(now).date() => time.strftime("%H:%M").to_string(),
        Some(time) if time.year() == local(now).year() => time.strftime("%b %-d %H:%M").to_string(),
        Some(time) => time.date().to_string(),
        None => String::new(),
    };
    let column = |title, need, is_number, cell: &dyn Fn(&JobRow) -> String| Column {
        title,
        need,
        is_number,
        cells: rows.iter().map(cell).collect(),
    };
    let are_waiting = rows.iter().any(|row| row.reason.is_some());
    let mut columns = vec![
        column("JOB", 9, false, &|it| it.job.clone()),
        column("USER", 8, false, &|it| it.user.clone()),
        column("NAME", 6, false, &|it| it.name.clone()),
        column("PARTITION", 1, false, &|it| it.partition.clone()),
        column("CPUS", 5, true, &|it| it.cpus.to_string()),
        column("GPUS", 5, true, &|it| {
            if it.gpus > 0 { it.gpus.to_string() } else { String::new() }
        }),
        column("LIMIT", 3, true, &|it| {
            it.limit_s.map_or("none".into(), |it| length(Span::seconds(it)))
        }),
        column(if are_waiting { "WAITED" } else { "TIME" }, 4, true, &|it| {
            length(now.0 - it.since.0)
        }),
        column("LIKELY", 7, false, &|it| clock(it.likely)),
        column("PLANNED", 2, false, &|it| clock(it.planned)),
        column("PROMISED", 7, false, &|it| {
            clock(it.promised) + if it.is_at_risk { " at risk" } else { "" }
        }),
        column("NODES", if are_waiting { 0 } else { 7 }, false, &|it| {
            it.nodes.clone().unwrap_or_default()
        }),
        column(if are_waiting { "REASON" } else { "STATE" }, 7, false, &|it| {
            it.reason.as_ref().unwrap_or(&it.state).clone()
        }),
    ];
    columns.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));
    while columns.iter().map(|it| it.width() + GAP.len()).sum::<usize>() > room + GAP.len()
        && columns.len() > 1
        && let Some(least) = (0..columns.len()).min_by_key(|index| columns[*index].need)
    {
        columns.remove(least);
    }
    let widths: Vec<_> = columns.iter().map(Column::width).collect();
    let line = |tone, row: Option<usize>| {
        let cells = columns.iter().zip(&widths).map(|(column, width)| {
            padded(row.map_or(column.title, |row| &column.cells[row]), *width, column.is_number)
        });
        Line::of(tone, &cells.collect::<Vec<_>>().join(GAP))
    };
    let tone = |row: &JobRow| if row.is_at_risk { Tone::Coloured(Color::Red) } else { Tone::Plain };
    let lines = rows.iter().enumerate().map(|(index, row)| line(tone(row), Some(index)));
    [line(Tone::Faint, None)].into_iter().chain(lines).collect()
}

impl Column {
    fn width(&self) -> usize {
        self.cells.iter().map(|it| width(it)).fold(self.title.len(), usize::max).min(WIDEST_CELL)
    }
}
