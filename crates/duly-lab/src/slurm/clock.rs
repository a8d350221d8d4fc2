//! The times of an export: `sacct`'s own forms, and a spreadsheet's.

use duly_core::Time;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::cells::{Flaw, count, is_number, shown};
use crate::ledger::{DateOrder, read_time};

/// From 1973 until 2286. A smaller number is a spreadsheet's count of days.
const EPOCH_SECONDS: std::ops::Range<u64> = 100_000_000..10_000_000_000;
const EXPORT_AGAIN: &str = "format the column as YYYY-MM-DD HH:MM:SS, or import sacct's own file";

pub(super) struct Clock {
    pub zone: TimeZone,
    pub order: Option<DateOrder>,
    pub accepts_minutes: bool,
    /// How many times the zone's clocks show twice, and how many they skip.
    pub repeated: u64,
    pub skipped: u64,
}

/// What the dates so far say about the order of their parts.
pub(super) struct Evidence {
    possible: Vec<DateOrder>,
    /// The first date that has more than one reading, with its line.
    pub unclear: Option<(u64, String)>,
}

fn is_unknown(cell: &str) -> bool {
    ["", "Unknown", "None", "N/A"].iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// `2030-01-02T09:05:00`, as nearly every time is.
fn plain(cell: &str) -> Option<DateTime> {
    (cell.len() == 19 && cell.as_bytes()[4] == b'-' && cell.as_bytes()[16] == b':')
        .then(|| cell.parse().ok())?
}

impl Evidence {
    pub fn new() -> Self {
        Self { possible: vec![DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd], unclear: None }
    }

    /// Returns the order, once only one is left.
    pub fn weigh(&mut self, line: u64, cell: &str) -> Option<DateOrder> {
        if !cell.contains(':') || cell.as_bytes().get(4) == Some(&b'-') {
            return None;
        }
        let read = |order| read_time(cell, &TimeZone::UTC, order).is_ok();
        let fitting: Vec<_> = self.possible.iter().copied().filter(|it| read(Some(*it))).collect();
        match fitting[..] {
            [] => return None,
            [order] => {
                self.unclear = None;
                return Some(order);
            }
            _ if read(None) => {}
            _ => _ = self.unclear.get_or_insert_with(|| (line, cell.to_owned())),
        }
        self.possible = fitting;
        None
    }

    /// For the message that asks for the order.
    pub fn doubt(&self) -> (String, String) {
        let words = self.possible.iter().map(|order| match order {
            DateOrder::Dmy => ("its day", "dmy"),
            DateOrder::Mdy => ("its month", "mdy"),
            DateOrder::Ymd => ("its year", "ymd"),
        });
        let (parts, options): (Vec<_>, Vec<_>) = words.unzip();
        (parts.join(" or "), options.join(" or "))
    }
}

impl Clock {
    /// Of a time that the clocks show twice, it takes the first that is not before `after`.
    pub fn read(&mut self, cell: &str, after: Option<Time>) -> Result<Option<Time>, Flaw> {
        if is_unknown(cell) {
            return Ok(None);
        }
        if let Some(local) = plain(cell) {
            return self.place(local, after);
        }
        let Some(colon) = cell.find(':') else { return Self::number(cell) };
        let read = read_time(cell, &TimeZone::UTC, self.order);
        let time = read.map_err(|cause| Flaw::row("a time cannot be read", cause))?;
        let (clock, offset) = match cell[colon..].find(['Z', 'z', '+', '-', 'U']) {
            Some(end) => (&cell[colon..colon + end], true),
            None => (&cell[colon..], false),
        };
        if clock.matches(':').count() < 2 && !self.accepts_minutes {
            return Err(Flaw::File(format!(
                "{} has lost its seconds: {EXPORT_AGAIN}, or add --whole-minutes to go on without",
                shown(cell)
            )));
        }
        match Timestamp::from_millisecond(time.0) {
            Ok(stamp) if !offset => self.place(Offset::UTC.to_datetime(stamp), after),
            _ => Ok(Some(time)),
        }
    }

    fn number(cell: &str) -> Result<Option<Time>, Flaw> {
        match count(cell) {
            Some(seconds) if EPOCH_SECONDS.contains(&seconds) => {
                Ok(Some(Time::from_seconds(seconds as i64)))
            }
            Some(0) => Ok(None),
            _ if is_number(cell) => Err(Flaw::row(
                "a time is a spreadsheet's number, which may be rounded",
                format!("{}; {EXPORT_AGAIN}", shown(cell)),
            )),
            _ => Err(Flaw::row(
                "a time cannot be read",
                format!("{} is not a date with a time of day; {EXPORT_AGAIN}", shown(cell)),
            )),
        }
    }

    fn place(&mut self, local: DateTime, after: Option<Time>) -> Result<Option<Time>, Flaw> {
        let ambiguous = self.zone.to_ambiguous_timestamp(local);
        let time = |it: Result<Timestamp, jiff::Error>| match it {
            Ok(stamp) => Ok(Some(Time::from_seconds(stamp.as_second()))),
            Err(cause) => Err(Flaw::row("a time cannot be read", cause)),
        };
        match ambiguous.offset() {
            AmbiguousOffset::Unambiguous { .. } => {}
            AmbiguousOffset::Gap { .. } => self.skipped += 1,
            AmbiguousOffset::Fold { .. } => {
                self.repeated += 1;
                if time(ambiguous.earlier())? < after {
                    return time(ambiguous.later());
                }
            }
        }
        time(ambiguous.compatible())
    }
}
