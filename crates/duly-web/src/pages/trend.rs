//! The trends, over the period that a reader has chosen.

use duly_core::{Span, Time};
use duly_lab::InquiryError;
use duly_lab::trends::{Activity, Stretch};
use maud::Markup;

use super::address::Address;
use super::chart::{Axis, Chart, Point, Series, Stroke, Unit};
use super::parts::{self, Tone};
use super::visit::Visit;

const MOST_POINTS: usize = 120;
/// A record is never this long.
const ALL: Span = Span::days(365_000);
const PERIODS: [(&str, &str, Span); 5] = [
    ("1h", "Hour", Span::minutes(60)),
    ("1d", "Day", Span::days(1)),
    ("7d", "Week", Span::days(7)),
    ("30d", "Month", Span::days(30)),
    ("all", "All", ALL),
];

/// It ends at the present.
#[derive(Clone, Copy)]
pub(super) struct Period {
    length: Span,
    pub since: Time,
}

pub(super) struct Course {
    pub axis: Axis,
    pub stretches: Vec<Stretch>,
}

impl Period {
    /// Unless the reader says otherwise, a saved run is shown whole.
    pub fn chosen(visit: &Visit, if_live: Span) -> Result<Self, InquiryError> {
        let length = visit.address.choice("period", &PERIODS)?;
        let length = length.unwrap_or(if visit.look.is_live { if_live } else { ALL });
        Ok(Self { length, since: if length == ALL { Time::MIN } else { visit.now - length } })
    }

    pub fn choices(self, visit: &Visit) -> Markup {
        parts::choices(&visit.address, ("period", "Period"), &PERIODS, self.length)
    }

    /// The same period on another page.
    pub fn on(self, path: &str) -> Address {
        Address::new(path)
            .with("period", PERIODS.iter().find(|it| it.2 == self.length).map_or("", |it| it.0))
    }

    pub fn course(self, visit: &Visit) -> Course {
        Course::since(visit, self.since, MOST_POINTS)
    }
}

impl Course {
    pub fn since(visit: &Visit, since: Time, most: usize) -> Self {
        let stretches = visit.look.trends.series(since, most);
        let from = stretches.first().map_or(visit.now, |it| it.from);
        Self { axis: Axis::new(from, visit.now), stretches }
    }

    pub fn series<'a>(
        &self,
        (name, tone, stroke): (&'a str, Tone, Stroke),
        read: impl Fn(&Activity) -> Option<f64>,
    ) -> Series<'a> {
        let point = |it: &Stretch| {
            Some(Point { from: it.from, until: it.until, value: read(&it.activity)? })
        };
        Series { name, tone, stroke, points: self.stretches.iter().filter_map(point).collect() }
    }

    /// The length of a whole stretch. Those at the ends may be shorter.
    pub fn step(&self) -> Span {
        self.stretches.iter().map(|it| it.activity.span).max().unwrap_or_default()
    }
}

/// When the most jobs were running or waiting.
pub(super) fn busiest_moment(visit: &Visit) -> Option<Time> {
    let jobs = |it: &Stretch| it.activity.levels().running + it.activity.levels().ready;
    let stretches = visit.look.trends.series(Time::MIN, usize::from(u8::MAX));
    let busiest =
        stretches.iter().filter(|it| jobs(it) > 0.0).max_by(|a, b| jobs(a).total_cmp(&jobs(b)))?;
    Some(Time::from_seconds(
        (busiest.from + Span((busiest.until - busiest.from).0 / 2)).as_seconds(),
    ))
}

/// The queue over the whole record, as a way to any moment of it.
pub(super) fn navigator(visit: &Visit, marked: Time, link: &dyn Fn(Time) -> Address) -> Markup {
    let course = Course::since(visit, Time::MIN, MOST_POINTS);
    let waiting =
        course.series(("Waiting", Tone::Amber, Stroke::Area), |it| Some(it.levels().waiting));
    let chart = Chart::new(course.axis, Unit::Count, [waiting]);
    Chart { height: 80.0, marked: Some(marked), link: Some(link), ..chart }
        .draw(visit, "No time passes in this run")
}
