//! A date and time, as a spreadsheet writes them in any country.

use duly_core::Time;
use duly_slurm::syntax::parse_start_by;
use jiff::civil::Date;
use jiff::tz::TimeZone;

const FORMS: &str =
    "write YYYY-MM-DD HH:MM[:SS], with Z or an offset such as +01:00 unless it is local";
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How a date such as 01/02/2030 is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
    /// Year first, as in 30/01/02
    Ymd,
}

/// It needs its whole date and its time of day, so that it means the same whenever it is read.
pub fn read(cell: &str, zone: &TimeZone, order: Option<DateOrder>) -> Result<Time, String> {
    let shown = format!("{:?}", cell.chars().take(60).collect::<String>());
    let unread = || format!("{shown} is not a date and a time of day: {FORMS}");
    let colon = cell.find(':').ok_or_else(unread)?;
    let day = cell[..colon].trim_end_matches(|it: char| it.is_ascii_digit());
    let (hour, rest) = (&cell[day.len()..colon], cell[colon..].replace(char::is_whitespace, ""));
    let day = day.strip_suffix(['T', 't']).unwrap_or(day);
    let date = match dates(day, order)[..] {
        [date] => date,
        [one, other, ..] => {
            return Err(format!(
                "{shown} may be on {one} or on {other}: add --date-order dmy, mdy or ymd, or {FORMS}"
            ));
        }
        _ => return Err(unread()),
    };
    let rest = rest.strip_suffix("UTC").map_or(rest.clone(), |rest| format!("{rest}Z"));
    // Spreadsheets add fractions of a second, which Slurm's forms lack.
    let rest = match rest.split_once('.') {
        Some((whole, fraction)) => {
            [whole, fraction.trim_start_matches(|it: char| it.is_ascii_digit())].concat()
        }
        None => rest,
    };
    let text = format!("{date}T{hour:0>2}{rest}");
    match parse_start_by(&text, Time(0), zone, true) {
        Ok(Some(time)) if !hour.is_empty() => Ok(time),
        Err(unclear) if parse_start_by(&text, Time(0), &TimeZone::UTC, true).is_ok() => {
            Err(unclear.to_string())
        }
        _ => Err(unread()),
    }
}

/// Each date that the text can stand for.
fn dates(text: &str, order: Option<DateOrder>) -> Vec<Date> {
    let fields: Vec<_> =
        text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let is_name = |field: &str| field.starts_with(char::is_alphabetic);
    let date = |year: &str, month: &str, day: &str| {
        let year = match year.len() {
            2 => 2000 + year.parse::<i16>().ok()?,
            4 => year.parse().ok()?,
            _ => return None,
        };
        let lower = month.to_lowercase();
        let named =
            (1..).zip(MONTHS).find(|(_, name)| lower.len() >= 3 && name.starts_with(&lower));
        Date::new(year, named.map(|it| it.0).or(month.parse().ok())?, day.parse().ok()?).ok()
    };
    let readings = match (&fields[..], order) {
        ([year, month, day], _) if year.len() == 4 && !is_name(year) => {
            vec![date(year, month, day)]
        }
        ([month, day, year], _) if is_name(month) => vec![date(year, month, day)],
        ([day, month, year], _) if is_name(month) => vec![date(year, month, day)],
        ([year, month, day], Some(DateOrder::Ymd)) => vec![date(year, month, day)],
        ([day, month, year], Some(DateOrder::Dmy)) | ([month, day, year], Some(DateOrder::Mdy)) => {
            vec![date(year, month, day)]
        }
        // Nobody writes the month first with dots.
        ([day, month, year], None) if text.contains('.') => vec![date(year, month, day)],
        ([one, other, last], None) => {
            vec![date(last, other, one), date(last, one, other), date(one, other, last)]
        }
        _ => Vec::new(),
    };
    let mut dates = Vec::new();
    for date in readings.into_iter().flatten() {
        dates.extend((!dates.contains(&date)).then_some(date));
    }
    dates
}
