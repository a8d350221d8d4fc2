//! Lengths of time.

use duly_core::{Limit, Span};

use super::{SyntaxError, digits, scale, split_number};

const SECOND_MS: u64 = 1000;
const MINUTE_MS: u64 = 60 * SECOND_MS;
const HOUR_MS: u64 = 60 * MINUTE_MS;
const DAY_MS: u64 = 24 * HOUR_MS;
const MAX_DAYS: u64 = 36_500;

const FORMS: &str = "write MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS, \
    DAYS-HOURS[:MINUTES[:SECONDS]], or numbers with units, as in 90s, 2h or 1d12h";

/// A time limit, rounded up to whole minutes. `0`, `-1`, `UNLIMITED` and `INFINITE` mean none.
pub fn parse_limit(text: &str) -> Result<Limit, SyntaxError> {
    if ["-1", "unlimited", "infinite"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)) {
        return Ok(Limit::Unlimited);
    }
    Ok(match read_ms(text, "a time limit")?.div_ceil(MINUTE_MS) {
        0 => Limit::Unlimited,
        minutes => Limit::Finite(Span::minutes(minutes as i64)),
    })
}

/// The forms of [`parse_limit`], not rounded. A bare number is minutes here too.
pub fn parse_span(text: &str) -> Result<Span, SyntaxError> {
    read_ms(text, "a length of time").map(|ms| Span(ms as i64))
}

fn read_ms(text: &str, what: &str) -> Result<u64, SyntaxError> {
    let ms = clock_form(text.trim()).or_else(|| unit_form(text.trim()));
    let ms = ms.ok_or_else(|| SyntaxError::new(text, what, FORMS))?;
    let ms = u64::try_from(ms).ok().filter(|ms| *ms <= MAX_DAYS * DAY_MS);
    ms.ok_or_else(|| SyntaxError::new(text, what, format!("the most is {MAX_DAYS} days")))
}

fn clock_form(text: &str) -> Option<u128> {
    let (days, clock) =
        text.split_once('-').map_or((None, text), |(days, rest)| (Some(days), rest));
    let units: &[u64] = match (days, clock.split(':').count()) {
        (None, 1 | 2) => &[MINUTE_MS, SECOND_MS],
        (_, 1..=3) => &[HOUR_MS, MINUTE_MS, SECOND_MS],
        _ => return None,
    };
    let fields = clock.split(':').zip(units.iter().copied()).chain(days.map(|days| (days, DAY_MS)));
    fields.map(|(field, unit)| Some(u128::from(digits::<u64>(field)?) * u128::from(unit))).sum()
}

/// `2h`, `1.5h`, `1h 30m`.
pub(super) fn unit_form(mut text: &str) -> Option<u128> {
    let mut total = None;
    while !text.is_empty() {
        let (number, rest) = split_number(text);
        let rest = rest.trim_start();
        let end = rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len());
        let (unit, rest) = rest.split_at(end);
        total = Some(scale(number, unit_ms(unit)?)?.saturating_add(total.unwrap_or(0)));
        text = rest.trim_start();
    }
    total
}

fn unit_ms(unit: &str) -> Option<u64> {
    Some(match unit.to_ascii_lowercase().as_str() {
        "ms" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND_MS,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE_MS,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR_MS,
        "d" | "day" | "days" => DAY_MS,
        "w" | "week" | "weeks" => 7 * DAY_MS,
        _ => return None,
    })
}
