//! What is looked at, and how keys change that.

use crossterm::event::KeyCode;
use duly_core::Span;
use duly_lab::Stamp;
use duly_lab::top::{DEEPEST, LARGEST, Top, TopQuery};
use jiff::tz::TimeZone;

/// The plan's column of names, with the gap after it.
pub const NAME_WIDTH: usize = 13;
/// The totals, each list's heading with the gap above it and its titles, and the last line.
const OTHER_LINES: usize = 4 + 3 * 3 + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    Waiting,
    Running,
    Plan,
}

pub struct View {
    /// Columns and rows.
    pub size: (usize, usize),
    pub zone: TimeZone,
    pub focus: Pane,
    pub at: Option<Stamp>,
    pub top: Option<Top>,
    /// Why the last update failed.
    pub problem: Option<String>,
    /// The first row of each pane.
    firsts: [usize; 3],
    is_mine: bool,
    span_s: Option<i64>,
}

impl View {
    pub fn new(size: (usize, usize), is_mine: bool, at: Option<Stamp>, zone: TimeZone) -> Self {
        let (focus, firsts) = (Pane::Waiting, [0; 3]);
        Self { size, zone, focus, at, top: None, problem: None, firsts, is_mine, span_s: None }
    }

    fn counts(&self) -> [usize; 3] {
        self.top.as_ref().map_or([usize::MAX; 3], |top| {
            [top.waiting.count, top.running.count, top.plan.as_ref().map_or(0, |it| it.nodes.count)]
        })
    }

    fn room(&self) -> usize {
        self.size.1.saturating_sub(OTHER_LINES).clamp(1, LARGEST)
    }

    /// Rows are dealt out in turn, so what one pane does not need goes to the others.
    pub fn heights(&self) -> [usize; 3] {
        let (counts, mut heights) = (self.counts(), [0; 3]);
        let turns = (0..3 * self.room()).map(|turn| (turn / 3, (turn + self.focus as usize) % 3));
        let wanted = turns.filter(|(row, pane)| *row < counts[*pane]);
        wanted.take(self.room()).for_each(|(_, pane)| heights[pane] += 1);
        heights
    }

    /// The first row that a pane shows.
    pub fn first(&self, pane: Pane) -> usize {
        let (pane, reach) =
            (pane as usize, if pane == Pane::Waiting { DEEPEST } else { usize::MAX });
        self.firsts[pane].min(self.counts()[pane].min(reach) - self.heights()[pane])
    }

    /// It asks for as many rows as any pane could get, since the counts may have changed.
    pub fn query(&self) -> TopQuery {
        let rows = |pane| self.first(pane)..self.first(pane) + self.room();
        TopQuery {
            at: self.at,
            is_mine: self.is_mine,
            waiting: rows(Pane::Waiting),
            running: rows(Pane::Running),
            nodes: rows(Pane::Plan),
            columns: self.size.0.saturating_sub(NAME_WIDTH),
            span_s: self.span_s,
        }
    }

    pub fn take(&mut self, top: Top) {
        if top.is_present {
            self.at = None;
        }
        (self.top, self.problem) = (Some(top), None);
    }

    pub fn press(&mut self, key: KeyCode) {
        let (pane, first) = (self.focus as usize, self.first(self.focus));
        let page = self.heights()[pane].max(1);
        let turned = |steps: usize| [Pane::Waiting, Pane::Running, Pane::Plan][(pane + steps) % 3];
        let plan = self.top.as_ref().and_then(|top| top.plan.as_ref());
        let step = Span::seconds(plan.map_or(3600, |it| it.span_s) / 4);
        let shown = self.top.as_ref().map(|top| top.as_of.0);
        match key {
            KeyCode::Tab => self.focus = turned(1),
            KeyCode::BackTab => self.focus = turned(2),
            KeyCode::Up | KeyCode::Char('k') => self.firsts[pane] = first.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.firsts[pane] = first + 1,
            KeyCode::PageUp => self.firsts[pane] = first.saturating_sub(page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.firsts[pane] = first + page,
            KeyCode::Home | KeyCode::Char('g') => self.firsts[pane] = 0,
            KeyCode::End | KeyCode::Char('G') => self.firsts[pane] = self.counts()[pane],
            KeyCode::Char('+' | '=') => self.span_s = plan.map(|it| it.zoomed(false)),
            KeyCode::Char('-') => self.span_s = plan.map(|it| it.zoomed(true)),
            KeyCode::Char('m') => self.is_mine = !self.is_mine,
            KeyCode::Left => self.at = shown.map(|time| Stamp(time - step)),
            KeyCode::Right => self.at = self.at.and(shown).map(|time| Stamp(time + step)),
            KeyCode::Char('n') => self.at = None,
            _ => {}
        }
    }
}
