//! Time across a chart, and amounts up it.

use duly_core::{Span, Time};
use duly_lab::Stamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::{Markup, Render, html};

use crate::pages::words;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const MONTH: i64 = 31 * DAY;
/// Lengths that people count in, in seconds.
const STEPS: [i64; 18] = [
    1,
    2,
    5,
    10,
    30,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    7 * DAY,
];
const MOST_TICKS: i64 = 8;
const MOST_RULES: f64 = 4.0;

/// A part of a chart's width.
#[derive(Clone, Copy)]
pub(in crate::pages) struct Across(pub f64);

impl Render for Across {
    fn render_to(&self, out: &mut String) {
        let part = if self.0.is_nan() { 0.0 } else { self.0.clamp(0.0, 1.0) };
        format_args!("{:.2}%", part * 100.0).render_to(out);
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::pages) struct Axis {
    pub from: Time,
    pub until: Time,
}

impl Axis {
    pub fn new(from: Time, until: Time) -> Self {
        Self { from, until: until.max(from + Span::seconds(1)) }
    }

    pub fn part(self, time: Time) -> f64 {
        ((time - self.from).0 as f64 / (self.until - self.from).0 as f64).clamp(0.0, 1.0)
    }

    pub fn x(self, time: Time) -> Across {
        Across(self.part(time))
    }

    pub fn width(self, from: Time, until: Time) -> Across {
        Across(self.part(until) - self.part(from))
    }

    pub fn has(self, time: Time) -> bool {
        (self.from..=self.until).contains(&time)
    }

    /// At round times of the zone's clocks.
    fn ticks(self, zone: &TimeZone) -> Vec<(Time, String)> {
        let least = (self.until - self.from).as_seconds() / MOST_TICKS;
        let first = zone.to_datetime(Stamp(self.from).timestamp());
        let local: Vec<_> = match STEPS.into_iter().find(|step| *step > least) {
            Some(step) => by_seconds(first, step),
            None => by_months(first, least / MONTH + 1),
        };
        let placed = local.into_iter().filter_map(|(local, form)| {
            let time = Time(zone.to_timestamp(local).ok()?.as_millisecond());
            self.has(time).then(|| (time, local.strftime(form).to_string()))
        });
        placed.collect()
    }

    /// Under a plot of this height. A narrow one leaves out every other label, but no date
    /// for the sake of a time of day.
    pub fn draw(self, zone: &TimeZone, height: f64, has_grid: bool) -> Markup {
        let ticks = self.ticks(zone);
        let first_date = ticks.iter().position(|(_, label)| !label.contains(':')).unwrap_or(0);
        html! {
            g {
                line.rule.base x2="100%" y1=(height) y2=(height) {}
                @for (position, (time, label)) in ticks.iter().enumerate() {
                    @let x = self.x(*time);
                    line.rule.base[!has_grid] x1=(x) x2=(x) y1=(if has_grid { 0.0 } else { height }) y2=(height + 4.0) {}
                    text.minor[ticks.len() > 4 && position % 2 != first_date % 2] x=(x) y=(height + 18.0) text-anchor=(anchor(x)) { (label) }
                }
            }
        }
    }

    /// An upright line with a word over it.
    pub fn mark(self, time: Time, word: &str, height: f64) -> Markup {
        let x = self.x(time);
        html! {
            line x1=(x) x2=(x) y1="-6" y2=(height) {}
            text x=(x) y="-11" text-anchor=(anchor(x)) { (word) }
        }
    }
}

/// Keeps a label at the right edge within the chart.
fn anchor(x: Across) -> &'static str {
    if x.0 > 0.96 { "end" } else { "middle" }
}

fn by_seconds(first: DateTime, step: i64) -> Vec<(DateTime, &'static str)> {
    // Counted from a Monday, so that ticks stay where they are as the window moves.
    let monday = jiff::civil::datetime(2001, 1, 1, 0, 0, 0, 0);
    let skipped = first.duration_since(monday).as_secs().div_euclid(step);
    let tick = |number: i64| {
        let local =
            monday.checked_add(jiff::SignedDuration::from_secs((skipped + number) * step)).ok()?;
        let form = match step {
            ..MINUTE => "%T",
            _ if local.time() == jiff::civil::Time::midnight() => "%-d %b",
            _ => "%H:%M",
        };
        Some((local, form))
    };
    (0..MOST_TICKS + 3).filter_map(tick).collect()
}

fn by_months(first: DateTime, least: i64) -> Vec<(DateTime, &'static str)> {
    let step = [1, 2, 3, 6].into_iter().find(|it| *it >= least).unwrap_or((least + 11) / 12 * 12);
    let skipped = (i64::from(first.year()) * 12 + i64::from(first.month()) - 1).div_euclid(step);
    let tick = |number: i64| {
        let months = (skipped + number) * step;
        let (year, month) =
            (i16::try_from(months.div_euclid(12)).ok()?, months.rem_euclid(12) as i8 + 1);
        Some((
            DateTime::new(year, month, 1, 0, 0, 0, 0).ok()?,
            if step < 12 { "%b %Y" } else { "%Y" },
        ))
    };
    (0..MOST_TICKS + 3).filter_map(tick).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::pages) enum Unit {
    Count,
    /// Such as CPUs at work, which need not be whole.
    Amount,
    /// From 0 to 1.
    Part,
    Seconds,
    Bytes,
}

impl Unit {
    pub fn spell(self, value: f64) -> String {
        match self {
            Self::Amount if value < 1.0 => ((value * 100.0).round() / 100.0).to_string(),
            Self::Count | Self::Amount => words::decimal(value),
            Self::Part => words::percent(value),
            Self::Seconds => words::seconds(value),
            Self::Bytes => words::bytes(value),
        }
    }

    /// Round values from zero to one that is at least `most`.
    pub fn rules(self, most: f64) -> Vec<f64> {
        let decimal = |least: f64| {
            let power = 10_f64.powf(least.log10().floor());
            [1.0, 2.0, 5.0]
                .map(|it| it * power)
                .into_iter()
                .find(|it| *it >= least)
                .unwrap_or(10.0 * power)
        };
        let least = most / MOST_RULES;
        let step = match self {
            Self::Part => return vec![0.0, 0.25, 0.5, 0.75, 1.0],
            Self::Count => decimal(least.max(1.0)),
            Self::Amount => decimal(least.max(0.05)),
            Self::Seconds => (STEPS.into_iter().map(|it| it as f64).find(|it| *it >= least))
                .unwrap_or_else(|| decimal(least / DAY as f64) * DAY as f64),
            Self::Bytes => least.max(1024.0).log2().ceil().exp2(),
        };
        (0..=((most / step).ceil() as u32).max(1)).map(|it| f64::from(it) * step).collect()
    }

    /// On an axis, where there is little room.
    pub fn label(self, value: f64, step: f64) -> String {
        match self {
            _ if value == 0.0 => "0".to_owned(),
            Self::Seconds => {
                let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "min")];
                let (size, word) =
                    units.into_iter().find(|it| step >= it.0 as f64).unwrap_or((1, "s"));
                format!("{} {word}", value / size as f64)
            }
            Self::Count if step >= 1e6 => format!("{}M", value / 1e6),
            Self::Count if step >= 1e3 => format!("{}k", value / 1e3),
            _ => self.spell(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_in_the_readers_zone_and_few_at_any_length() {
        let zone = TimeZone::posix("IST-5:30").unwrap();
        let from = Time::from_seconds(1_893_499_200);
        let labels = |length| -> Vec<_> {
            Axis::new(from, from + length).ticks(&zone).into_iter().map(|it| it.1).collect()
        };
        assert_eq!(labels(Span::minutes(600)), ["18:00", "20:00", "22:00", "2 Jan", "02:00"]);
        assert_eq!(labels(Span::days(100)), ["Feb 2030", "Mar 2030", "Apr 2030"]);
        for power in 13..44 {
            let count = labels(Span(1 << power)).len();
            assert!((1..=9).contains(&count), "{count} ticks in 2^{power} ms");
        }
    }

    #[test]
    fn a_narrow_axis_keeps_its_dates() {
        for hour in [8, 20] {
            let from = Time::from_seconds(1_893_456_000 + hour * HOUR);
            let svg = Axis::new(from, from + Span::days(3)).draw(&TimeZone::UTC, 9.0, false).0;
            let minor: Vec<_> = svg.split("<text").filter(|it| it.contains("minor")).collect();
            assert!(minor.len() == 3 && minor.iter().all(|it| it.contains("12:00")), "{svg}");
        }
    }

    #[test]
    fn rules_are_round_and_reach_the_highest_value() {
        assert_eq!(Unit::Count.rules(0.0), [0.0, 1.0]);
        assert_eq!(Unit::Count.rules(130.0), [0.0, 50.0, 100.0, 150.0]);
        assert_eq!(Unit::Seconds.rules(9000.0), [0.0, 3600.0, 7200.0, 10_800.0]);
    }
}
