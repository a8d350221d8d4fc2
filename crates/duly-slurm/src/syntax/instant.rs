//! Points in time.

use duly_core::{Span, Time};
use jiff::civil::{self, Date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::duration::unit_form;
use super::{SyntaxError, digits};

const FORMS: &str = "write YYYY-MM-DD[THH:MM[:SS]], MM/DD[/YY], HH:MM[:SS][AM|PM], now+2hours, \
    today, tomorrow, midnight or noon";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct TimeError {
    /// Slurm's own line for this error, which names no command.
    pub slurm_line: String,
    cause: SyntaxError,
}

/// A time as `--begin` takes it. One without its day, or a day without its year, is the next such.
pub fn parse_time(text: &str, now: Time, zone: &TimeZone) -> Result<Time, TimeError> {
    resolve(text, now, zone, Lean::Future)
}

/// A time as `sacct -S` takes it. One without its day is today; a day without its year is the last such.
pub fn parse_past_time(text: &str, now: Time, zone: &TimeZone) -> Result<Time, TimeError> {
    resolve(text, now, zone, Lean::Past)
}

#[derive(Clone, Copy, PartialEq)]
enum Lean {
    Future,
    Past,
}

fn resolve(text: &str, now: Time, zone: &TimeZone, lean: Lean) -> Result<Time, TimeError> {
    let lower = text.trim().to_ascii_lowercase();
    let time = if let Some(offset) = lower.strip_prefix("now") {
        relative(offset.trim_start(), now).ok_or(0)
    } else if let Some(seconds) = lower.strip_prefix("uts") {
        digits(seconds).map(Time::from_seconds).ok_or(0)
    } else if let Ok(exact) = text.parse::<Timestamp>() {
        Ok(Time(exact.as_millisecond()))
    } else {
        on_calendar(&lower, now, zone, lean)
    };
    // Whatever is accepted can be shown again as a date.
    let time = time.and_then(|time| Timestamp::from_millisecond(time.0).map(|_| time).or(Err(0)));
    time.map_err(|position| TimeError {
        slurm_line: format!("Invalid time specification (pos={position}): {text}"),
        cause: SyntaxError::new(text, "a time", FORMS),
    })
}

fn relative(offset: &str, now: Time) -> Option<Time> {
    let span = |text: &str| match digits(text.trim()) {
        Some(seconds) => Some(Span::seconds(seconds)),
        None => i64::try_from(unit_form(text.trim())?).ok().map(Span),
    };
    match offset.split_at_checked(1) {
        Some(("+", rest)) => Some(now + span(rest)?),
        Some(("-", rest)) => Some(now - span(rest)?),
        _ => offset.is_empty().then_some(now),
    }
}

/// A day, a time of day, or both in either order. The error is the position of what was not read.
fn on_calendar(text: &str, now: Time, zone: &TimeZone, lean: Lean) -> Result<Time, usize> {
    let present = zone.to_datetime(Timestamp::from_millisecond(now.0).or(Err(0usize))?);
    let (mut day, mut clock) = (None, None);
    let mut rest = text;
    while !rest.is_empty() {
        if let Some((found, after)) = read_clock(rest).filter(|_| clock.is_none()) {
            (clock, rest) = (Some(found), after);
        } else if let Some((found, after)) =
            read_day(rest, present.date(), lean).filter(|_| day.is_none())
        {
            (day, rest) = (Some(found), after);
        } else {
            return Err(text.len() - rest.len());
        }
        rest = rest.strip_prefix(['t', '-']).filter(|it| starts_with_digit(it)).unwrap_or(rest);
        rest = rest.trim_start_matches([' ', '-']);
    }
    let day = match (day, clock) {
        (Some(day), _) => Some(day),
        (None, Some(clock)) if lean == Lean::Future && clock <= present.time() => {
            present.date().tomorrow().ok()
        }
        (None, clock) => clock.map(|_| present.date()),
    };
    let local = day.map(|day| day.to_datetime(clock.unwrap_or(civil::Time::midnight())));
    let instant = local.and_then(|local| zone.to_timestamp(local).ok());
    instant.map(|instant| Time(instant.as_millisecond())).ok_or(0)
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// Up to three runs of digits with `separator` between them, and what follows.
fn read_fields(mut text: &str, separator: char) -> (Vec<&str>, &str) {
    let mut fields = Vec::new();
    loop {
        let end = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
        let (field, rest) = text.split_at(end);
        fields.push(field);
        match rest.strip_prefix(separator).filter(|it| fields.len() < 3 && starts_with_digit(it)) {
            Some(next) => text = next,
            None => return (fields, rest),
        }
    }
}

fn read_clock(text: &str) -> Option<(civil::Time, &str)> {
    for (word, hour) in
        [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)]
    {
        if let Some(rest) = text.strip_prefix(word) {
            return Some((civil::time(hour, 0, 0, 0), rest));
        }
    }
    let (fields, rest) = read_fields(text, ':');
    let field = |at: usize| fields.get(at).map_or(Some(0), |field| digits::<i8>(field));
    let half_day = |word, start: i8| Some((start, rest.trim_start().strip_prefix(word)?));
    let (hour, rest) = match half_day("am", 0).or(half_day("pm", 12)) {
        Some((start, rest)) => (field(0).filter(|hour| *hour <= 12)? % 12 + start, rest),
        None if fields.len() > 1 => (field(0)?, rest),
        None => return None,
    };
    Some((civil::Time::new(hour, field(1)?, field(2)?, 0).ok()?, rest))
}

fn read_day(text: &str, today: Date, lean: Lean) -> Option<(Date, &str)> {
    for (word, days) in [("today", 0), ("tomorrow", 1), ("yesterday", -1)] {
        if let Some(rest) = text.strip_prefix(word).filter(|_| days >= 0 || lean == Lean::Past) {
            return Some((today.checked_add(days.days()).ok()?, rest));
        }
    }
    let separator = text.chars().find(|c| !c.is_ascii_digit()).filter(|c| "/.".contains(*c));
    let (fields, rest) = read_fields(text, separator.unwrap_or('-'));
    let (year, month, day, rest) = match (separator, &fields[..]) {
        (Some(_), [month, day]) => (None, *month, *day, rest),
        (Some(_), [month, day, year]) => (Some(*year), *month, *day, rest),
        (None, [year, month, day]) if year.len() == 4 => (Some(*year), *month, *day, rest),
        (None, [packed, ..]) if matches!(packed.len(), 4 | 6) => {
            let year = Some(&packed[4..]).filter(|year| !year.is_empty());
            (year, &packed[..2], &packed[2..4], &text[packed.len()..])
        }
        _ => return None,
    };
    let in_year = |year: i16| Date::new(year, digits(month)?, digits(day)?).ok();
    // The 29th of February may be eight years away.
    let mut years = 0..=8;
    let date = match (year, lean) {
        (Some(year), _) if year.len() <= 2 => in_year(2000 + digits::<i16>(year)?),
        (Some(year), _) => in_year(digits(year)?),
        (None, Lean::Future) => {
            years.find_map(|n| in_year(today.year() + n).filter(|it| *it >= today))
        }
        (None, Lean::Past) => {
            years.find_map(|n| in_year(today.year() - n).filter(|it| *it <= today))
        }
    };
    Some((date?, rest))
}
