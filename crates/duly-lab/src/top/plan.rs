//! Some nodes against time, in cells.

use std::ops::Range;

use duly_core::{Job, NodeId, Sight, Span, State, Time};
use serde::{Deserialize, Serialize};

use super::{DEEPEST, LARGEST, Rows, TopQuery, window};

/// How far a plan can reach, in minutes.
const SPANS: [i64; 12] = [4, 20, 60, 120, 240, 480, 720, 1440, 2880, 5760, 11_520, 40_320];
/// Unasked, it reaches no further than this.
const LONGEST_UNASKED: Span = Span::days(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub span_s: i64,
    pub nodes: Rows<NodeRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeRow {
    pub node: String,
    /// Equal parts of the span, from now on.
    pub cells: Vec<Cell>,
    /// Jobs' ids, each with its first cell. None overlaps another, or outlasts its job.
    pub labels: Vec<(usize, String)>,
}

/// Where several meet, the last of these shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    Free,
    OutOfService,
    Reserved,
    /// Jobs hold some of its CPUs.
    Shared,
    Running,
    Planned,
    Promised,
}

/// A job's part of one node.
struct Bar<'a> {
    job: &'a Job,
    time: Range<Time>,
    cpus: u32,
    kind: Cell,
}

struct Axis {
    now: Time,
    span: Span,
    columns: usize,
}

impl Plan {
    /// The next span that is longer or shorter, in seconds.
    pub fn zoomed(&self, is_longer: bool) -> i64 {
        let mut spans = SPANS.into_iter().map(|minutes| minutes * 60);
        let next = match is_longer {
            true => spans.find(|it| *it > self.span_s),
            false => spans.rfind(|it| *it < self.span_s),
        };
        next.unwrap_or(self.span_s)
    }

    pub(super) fn of(state: &State, sight: &Sight, query: &TopQuery) -> Self {
        let (nodes, now) = (&state.cluster().nodes, state.now());
        let shown = window(&query.nodes, nodes.len());
        let bars = bars(state, &shown);
        let spans = SPANS.map(Span::minutes);
        let span = query.span_s.map_or_else(
            || {
                let reach = bars.iter().flatten().map(|bar| bar.time.end - now).max();
                let reach = reach.map_or(spans[2], |it| it.min(LONGEST_UNASKED));
                spans.into_iter().find(|it| *it >= reach).unwrap_or(reach)
            },
            |asked| Span::seconds(asked).clamp(Span::minutes(1), Span::days(366)),
        );
        let axis = Axis { now, span, columns: query.columns.clamp(1, LARGEST) };
        let mut rows: Vec<_> = (shown.clone().zip(&bars))
            .map(|(node, bars)| row(state, sight, NodeId(node as u32), bars, &axis))
            .collect();
        mark_reservations(state, &shown, &axis, &mut rows);
        Self {
            span_s: span.as_seconds(),
            nodes: Rows { count: nodes.len(), skipped: shown.start, rows },
        }
    }
}

/// For each of the nodes.
fn bars<'a>(state: &'a State, nodes: &Range<usize>) -> Vec<Vec<Bar<'a>>> {
    let now = state.now();
    let running = |node: NodeId| {
        let bar = |job: &'a Job| {
            let run = job.run.as_ref().filter(|run| run.suspension.is_none())?;
            let cpus = run.allocation.shares.iter().find(|it| it.node == node)?.cpus;
            Some(Bar {
                job,
                time: now..run.release_by.max(now + Span(1)),
                cpus,
                kind: Cell::Running,
            })
        };
        state.jobs_on(node).filter_map(bar).collect()
    };
    let mut bars: Vec<Vec<_>> = nodes.clone().map(|node| running(NodeId(node as u32))).collect();
    for (id, slot) in state.held_slots().take(DEEPEST) {
        for share in slot.allocation.shares.iter().filter(|it| nodes.contains(&it.node.index())) {
            let Some(job) = state.job(id) else { continue };
            let kind = if job.promise.is_some() { Cell::Promised } else { Cell::Planned };
            let time = slot.start..slot.start + state.window(job.request.time_limit());
            bars[share.node.index() - nodes.start].push(Bar { job, time, cpus: share.cpus, kind });
        }
    }
    bars
}

fn row(state: &State, sight: &Sight, id: NodeId, bars: &[Bar], axis: &Axis) -> NodeRow {
    let node = &state.cluster().nodes[id.index()];
    let takes_work = state.is_ready(id) && state.closure(id).is_none();
    let mut cells = vec![if takes_work { Cell::Free } else { Cell::OutOfService }; axis.columns];
    let (mut held, mut labels) = (vec![0; axis.columns], Vec::<(usize, String)>::new());
    for bar in bars {
        for column in axis.cells(&bar.time) {
            held[column] += if bar.kind == Cell::Running { bar.cpus } else { 0 };
            let is_shared = bar.kind == Cell::Running && held[column] < node.cpus;
            cells[column] = cells[column].max(if is_shared { Cell::Shared } else { bar.kind });
        }
    }
    let mut largest_first: Vec<_> = bars.iter().filter(|it| sight.sees_job(&it.job.spec)).collect();
    largest_first.sort_by_key(|bar| std::cmp::Reverse((bar.kind, bar.cpus)));
    for bar in largest_first {
        let (own, text) = (axis.cells(&bar.time), bar.job.origin().to_string());
        let is_apart = |(first, other): &(usize, String)| {
            own.start > first + other.len() || *first > own.start + text.len()
        };
        if text.len() < own.len() && labels.iter().all(is_apart) {
            labels.push((own.start, text));
        }
    }
    NodeRow { node: node.name.to_string(), cells, labels }
}

fn mark_reservations(state: &State, nodes: &Range<usize>, axis: &Axis, rows: &mut [NodeRow]) {
    for reservation in state.reservations() {
        let is_reserved = |column: &usize| {
            let next = reservation.occurrence_after(axis.start_of(*column));
            next.is_some_and(|(start, _)| start < axis.start_of(column + 1))
        };
        let columns: Vec<_> = (0..axis.columns).filter(is_reserved).collect();
        let own = reservation.nodes.iter().filter_map(|name| state.node_id(name));
        for node in own.filter(|node| nodes.contains(&node.index())) {
            let cells = &mut rows[node.index() - nodes.start].cells;
            columns.iter().for_each(|it| cells[*it] = cells[*it].max(Cell::Reserved));
        }
    }
}

impl Axis {
    fn start_of(&self, column: usize) -> Time {
        self.now + Span(self.span.0 * column as i64 / self.columns as i64)
    }

    /// Those whose middles it covers, and at least one if it is on the axis at all.
    fn cells(&self, time: &Range<Time>) -> Range<usize> {
        if time.start - self.now >= self.span || time.end <= self.now {
            return 0..0;
        }
        let nearest = |time: Time| {
            let since = (time - self.now).clamp(Span::ZERO, self.span);
            ((since.0 * self.columns as i64 + self.span.0 / 2) / self.span.0) as usize
        };
        let first = nearest(time.start).min(self.columns - 1);
        first..nearest(time.end).max(first + 1)
    }
}
