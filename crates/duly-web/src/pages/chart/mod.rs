//! Series over time, in SVG. A stretch with no value is left blank.

mod axis;

use std::fmt::Write;

pub(super) use axis::{Across, Axis, Unit};
use duly_core::Time;
use maud::{Markup, html};

use super::address::Address;
use super::parts::{Tone, empty};
use super::visit::Visit;

/// Paths are drawn this wide, and stretched.
pub(super) const DRAWN_WIDTH: f64 = 1000.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub from: Time,
    pub until: Time,
    pub value: f64,
}

/// Series differ in this as well as in colour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stroke {
    Area,
    Line,
    Dashed,
    Dotted,
    Bars,
}

pub(super) struct Series<'a> {
    pub name: &'a str,
    pub tone: Tone,
    pub stroke: Stroke,
    /// In order of time.
    pub points: Vec<Point>,
}

pub(super) struct Chart<'a> {
    pub axis: Axis,
    pub unit: Unit,
    pub height: f64,
    pub series: Vec<Series<'a>>,
    /// A level to hold them against, such as what was asked for.
    pub goal: Option<(f64, &'a str)>,
    pub marked: Option<Time>,
    /// Where a click at a time leads.
    pub link: Option<&'a dyn Fn(Time) -> Address>,
}

impl Stroke {
    fn class(self) -> &'static str {
        match self {
            Self::Area | Self::Line => "line",
            Self::Dashed => "dashed",
            Self::Dotted => "dotted",
            Self::Bars => "band",
        }
    }
}

impl<'a> Chart<'a> {
    pub fn new(axis: Axis, unit: Unit, series: impl IntoIterator<Item = Series<'a>>) -> Self {
        let series = series.into_iter().filter(|it| !it.points.is_empty()).collect();
        Self { axis, unit, height: 150.0, series, goal: None, marked: None, link: None }
    }

    /// With no value at all, it says `lack`.
    pub fn draw(&self, visit: &Visit, lack: &str) -> Markup {
        let values = self.series.iter().flat_map(|it| &it.points).map(|it| it.value);
        let Some(most) = values.reduce(f64::max) else { return empty(lack, "") };
        let rules = self.unit.rules(self.goal.map_or(most, |(level, _)| most.max(level)));
        let (top, height) = (rules[rules.len() - 1], self.height);
        let y = |value: f64| (height * (1.0 - (value / top).clamp(0.0, 1.0)) * 10.0).round() / 10.0;
        html! {
            figure {
                div.chart {
                    svg height=(height) role="img" aria-label=(self.summary()) {
                        @for rule in &rules {
                            line.rule x2="100%" y1=(y(*rule)) y2=(y(*rule)) {}
                            text x="-8" y=(y(*rule) + 4.0) text-anchor="end" { (self.unit.label(*rule, rules[1])) }
                        }
                        (self.axis.draw(&visit.zone, height, false))
                        svg.trace viewBox={ "0 0 " (DRAWN_WIDTH) " " (height) } preserveAspectRatio="none" {
                            @for series in &self.series { g.(series.tone) { (self.trace(series, &y)) } }
                        }
                        @if let Some((level, word)) = self.goal {
                            g.mark.goal.grey {
                                line x2="100%" y1=(y(level)) y2=(y(level)) {}
                                text x="100%" y=(y(level) - 5.0) text-anchor="end" { (word) }
                            }
                        }
                        @if let Some(time) = self.marked { g.mark { (self.axis.mark(time, "", height)) } }
                        g { (self.spots(visit)) }
                    }
                }
                @if self.series.len() > 1 { (self.legend()) }
            }
        }
    }

    fn trace(&self, series: &Series, y: &dyn Fn(f64) -> f64) -> Markup {
        let x = |time: Time| (self.axis.part(time) * DRAWN_WIDTH * 10.0).round() / 10.0;
        let (mut line, mut area, floor) = (String::new(), String::new(), self.height);
        if series.stroke == Stroke::Bars {
            for it in series.points.iter().filter(|it| it.value > 0.0) {
                let (left, right) = (x(it.from), x(it.until));
                _ = write!(
                    area,
                    "M{left} {floor}V{}H{:.1}V{floor}Z",
                    y(it.value),
                    right - (right - left) / 6.0
                );
            }
            return html! { path.band d=(area) {} };
        }
        // Readings come a little apart. Half of one's length is no gap.
        let joins = |a: &Point, b: &Point| (b.from - a.until).0 <= (a.until - a.from).0 / 2;
        for run in series.points.chunk_by(joins) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let mut path = format!("M{} {}", x(first.from), y(first.value));
            for it in run {
                _ = write!(path, "L{:.1} {}", (x(it.from) + x(it.until)) / 2.0, y(it.value));
            }
            _ = write!(path, "H{}", x(last.until));
            _ = write!(area, "{path}V{floor}H{}Z", x(first.from));
            line += &path;
        }
        html! {
            @if series.stroke == Stroke::Area { path.area d=(area) {} }
            path.(series.stroke.class()) d=(line) {}
        }
    }

    /// Where the pointer shows the values.
    fn spots(&self, visit: &Visit) -> Markup {
        let fullest = self.series.iter().max_by_key(|it| it.points.len());
        let values = |at: &Point| {
            let mut lines = visit.clock(at.from);
            for series in &self.series {
                if let Ok(found) = series.points.binary_search_by_key(&at.from, |it| it.from) {
                    _ = write!(
                        lines,
                        "\n{}: {}",
                        series.name,
                        self.unit.spell(series.points[found].value)
                    );
                }
            }
            lines
        };
        html! {
            @for point in fullest.into_iter().flat_map(|it| &it.points) {
                @let spot = html! {
                    rect.spot x=(self.axis.x(point.from)) width=(self.axis.width(point.from, point.until)) height="100%" {
                        title { (values(point)) }
                    }
                };
                @match self.link {
                    Some(link) => a href=(link(point.from)) tabindex="-1" { (spot) },
                    None => (spot),
                }
            }
        }
    }

    fn legend(&self) -> Markup {
        html! {
            ul.legend aria-hidden="true" {
                @for Series { name, tone, stroke, .. } in &self.series {
                    li {
                        svg.(tone) {
                            @if *stroke == Stroke::Area { path.area d="M0 6H20V12H0Z" {} }
                            path.(stroke.class()) d=(if *stroke == Stroke::Bars { "M4 0H16V12H4Z" } else { "M0 6H20" }) {}
                        }
                        (name)
                    }
                }
            }
        }
    }

    /// For a reader who cannot see it.
    fn summary(&self) -> String {
        let describe = |series: &Series| {
            let values = || series.points.iter().map(|it| it.value);
            let [last, most] =
                [values().next_back()?, values().reduce(f64::max)?].map(|it| self.unit.spell(it));
            Some(format!("{}: last {last}, at most {most}.", series.name))
        };
        self.series.iter().filter_map(describe).collect::<Vec<_>>().join(" ")
    }
}
