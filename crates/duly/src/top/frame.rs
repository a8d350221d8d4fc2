//! One frame, as lines.

use crossterm::style::Color;
use duly_core::Span;
use duly_lab::top::{Cell, JobRow, NodeRow, Plan, Rows, Top, Use};

use super::line::{Line, Tone, padded};
use super::table::{self, length};
use super::view::{NAME_WIDTH, Pane, View};

const HELP: &str = "q quit  Tab list  ↑↓ scroll  +- zoom  ←→ time  n now  m mine";

/// With `is_followed`, it fills the window and has a last line about keys.
pub fn draw(view: &View, is_followed: bool) -> Vec<Line> {
    let Some(top) = &view.top else { return Vec::new() };
    let (columns, rows) = view.size;
    let heading = |pane: Pane, title: &str, (first, shown): (usize, usize), count: usize| {
        let tone = if is_followed && view.focus == pane { Tone::Focused } else { Tone::Strong };
        let range = match (count, shown) {
            (0, _) => "none".to_owned(),
            _ if shown == count || shown == 0 => count.to_string(),
            _ => format!("{}-{} of {count}", first + 1, first + shown),
        };
        Line::of(tone, title).and(Tone::Plain, &format!("  {range}"))
    };
    let mut lines = totals(view, top);
    for (pane, title, list) in
        [(Pane::Waiting, "WAITING", &top.waiting), (Pane::Running, "RUNNING", &top.running)]
    {
        let (first, shown): (_, &[JobRow]) = part(view, pane, list);
        let heading = heading(pane, title, (first, shown.len()), list.count);
        lines.extend([
            Line::default(),
            heading.and(Tone::Plain, if top.is_mine { ", your own" } else { "" }),
        ]);
        if !shown.is_empty() {
            lines.extend(table::jobs(shown, top.as_of, &view.zone, columns));
        }
    }
    if let Some(plan) = &top.plan {
        let (first, shown) = part(view, Pane::Plan, &plan.nodes);
        let heading = heading(Pane::Plan, "PLAN", (first, shown.len()), plan.nodes.count);
        let unit = if plan.nodes.count == 1 { " node" } else { " nodes" };
        lines.extend([Line::default(), legend(heading.and(Tone::Plain, unit), shown)]);
        lines.extend(shown.first().map(|row| axis(plan, row.cells.len())));
        lines.extend(shown.iter().map(node));
    }
    if is_followed {
        if lines.len() >= rows {
            lines.retain(|line| !line.plain().is_empty());
        }
        lines.resize_with(rows.saturating_sub(1), Line::default);
        lines.push(match &view.problem {
            Some(problem) => Line::of(Tone::On(Color::Red), &format!("Not up to date: {problem}")),
            None => Line::of(Tone::Faint, HELP),
        });
    }
    lines.into_iter().map(|line| line.within(columns)).collect()
}

/// The rows to show, and the number of the first. Until an answer comes, they are the nearest at hand.
fn part<'a, T>(view: &View, pane: Pane, list: &'a Rows<T>) -> (usize, &'a [T]) {
    let height = view.heights()[pane as usize].min(list.rows.len());
    let first = view.first(pane).saturating_sub(list.skipped).min(list.rows.len() - height);
    (list.skipped + first, &list.rows[first..first + height])
}

fn totals(view: &View, top: &Top) -> Vec<Line> {
    let list = |counts: &[(u64, &str)]| {
        let some = counts.iter().filter(|(count, _)| *count > 0);
        some.map(|(count, word)| format!(", {count} {word}")).collect::<String>()
    };
    let (jobs, time) = (&top.jobs, top.as_of.local(&view.zone));
    let others = jobs.waiting.saturating_sub(jobs.ready + jobs.held);
    let details =
        [(jobs.held, "held"), (others, "otherwise kept back"), (jobs.promised, "promised")];
    let details =
        list(&details).strip_prefix(", ").map(|it| format!(" ({it})")).unwrap_or_default();
    let suspended = list(&[(jobs.suspended, "suspended")]);
    let nodes: Vec<_> = top.nodes.iter().map(|(state, count)| format!("{count} {state}")).collect();
    let resources = [
        ("CPUs", top.cpus, 1, ""),
        ("Memory", top.memory_mib, 1024, "G"),
        ("GPUs", top.gpus, 1, ""),
    ];
    let mut gauges = Line::default();
    for (name, Use { used, all }, unit, suffix) in resources.into_iter().filter(|it| it.1.all > 0) {
        let cells = (view.size.0.saturating_sub(66) / 3).min(20);
        let full = ((used as f64 / all as f64 * cells as f64).round() as usize).min(cells);
        gauges = gauges
            .and(Tone::Strong, &format!("{name:<5} "))
            .and(Tone::Coloured(Color::Green), &"█".repeat(full))
            .and(Tone::Faint, &"·".repeat(cells - full))
            .and(
                Tone::Plain,
                &format!(" {}/{}{suffix}  ", used.div_ceil(unit), all.div_ceil(unit)),
            );
    }
    vec![
        Line::of(Tone::Strong, &top.cluster)
            .and(Tone::Plain, &format!("  {time}"))
            .and(Tone::Coloured(Color::Yellow), if top.is_present { "" } else { " (the past)" })
            .and(Tone::Plain, &format!("  policy {}, version {}", top.policy, top.policy_version)),
        Line::of(Tone::Strong, "Jobs  ")
            .and(
                Tone::Plain,
                &format!("{} running{suspended}, {} waiting{details}", jobs.running, jobs.waiting),
            )
            .and(Tone::Coloured(Color::Red), &list(&[(jobs.at_risk, "at risk")])),
        Line::of(Tone::Strong, "Nodes ").and(Tone::Plain, &nodes.join(", ")).and(
            Tone::Coloured(Color::Yellow),
            &top.fragmentation.words().map(|it| format!("  stranded: {it}")).unwrap_or_default(),
        ),
        gauges,
    ]
}

/// No two differ by colour alone.
fn look(cell: Cell) -> (&'static str, Color, &'static str) {
    match cell {
        Cell::Free => ("·", Color::DarkGrey, "free"),
        Cell::OutOfService => ("x", Color::Red, "out of service"),
        Cell::Reserved => ("/", Color::Yellow, "reserved"),
        Cell::Shared => ("▄", Color::Green, "partly in use"),
        Cell::Running => ("█", Color::Green, "running"),
        Cell::Planned => ("░", Color::Cyan, "planned"),
        Cell::Promised => ("▓", Color::Magenta, "promised"),
    }
}

fn legend(heading: Line, rows: &[NodeRow]) -> Line {
    let kinds = rows.iter().flat_map(|row| &row.cells).filter(|it| **it != Cell::Free);
    let kinds: std::collections::BTreeSet<_> = kinds.collect();
    kinds.into_iter().fold(heading, |line, kind| {
        let (mark, colour, word) = look(*kind);
        line.and(Tone::Coloured(colour), &format!("  {mark}")).and(Tone::Faint, &format!(" {word}"))
    })
}

fn axis(plan: &Plan, cells: usize) -> Line {
    let mark = |quarter: usize| {
        let ahead = length(Span::seconds(plan.span_s * quarter as i64 / 4));
        let text = if quarter == 0 { "|now".to_owned() } else { format!("|+{ahead}") };
        padded(&text, cells * (quarter + 1) / 4 - cells * quarter / 4, false)
    };
    Line::of(Tone::Faint, &(" ".repeat(NAME_WIDTH) + &(0..4).map(mark).collect::<String>()))
}

fn node(row: &NodeRow) -> Line {
    let name = Line::of(Tone::Plain, &(padded(&row.node, NAME_WIDTH - 1, false) + " "));
    row.cells.iter().enumerate().fold(name, |line, (column, cell)| {
        let (mark, colour, _) = look(*cell);
        let digit = row
            .labels
            .iter()
            .find_map(|(first, text)| text.get(column.checked_sub(*first)?..=column - first));
        match digit {
            Some(digit) => line.and(Tone::On(colour), digit),
            None => line.and(Tone::Coloured(colour), mark),
        }
    })
}
