//! Parameters in the path, the query and the headers. Each kind has its check beside its schema.

use std::collections::BTreeMap;
use std::ops::Range;

use duly_core::Time;
use duly_lab::Stamp;
use jiff::civil::{DateTime, date};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::route::Route;
use crate::problem::{Code, Problem};
use crate::server::Visit;

const MAX_TEXT_CHARS: usize = 1024;
/// Any number of so many digits fits in 64 bits.
const MAX_DIGITS: usize = 19;
const USUAL_LIMIT: u64 = 100;
/// The start of the year 9999. Documents repeat the times that were asked about.
const LAST_TIME: Time = Time::from_seconds(253_370_764_800);

pub(super) const JOB: Param = Param::path(
    "job",
    Kind::Numbers { separators: "_+", counts: &[1, 2] },
    "A job's id, an array's task as `7_3`, or a component as `7+1`.",
);
pub(super) const LIMIT: Param =
    Param::query("limit", Kind::Number(1, 1000), "The most rows to give. The default is 100.");
/// For lists that are paged by position.
pub(super) const POSITION: Param = Param::query(
    "cursor",
    Kind::Numbers { separators: ".", counts: &[1] },
    "The `next` of the page before.",
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Path,
    Query,
    Header,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// With its least and its most.
    Number(u64, u64),
    /// One of these counts of numbers, with a separator between each two.
    Numbers {
        separators: &'static str,
        counts: &'static [usize],
    },
    Flag,
    Choice(fn() -> Vec<&'static str>),
    Text,
    /// Printable ASCII with no space.
    Word,
    Time,
}

pub(super) struct Param {
    pub name: &'static str,
    pub place: Place,
    pub kind: Kind,
    pub about: &'static str,
}

/// Those that a request has, each checked.
pub(super) struct Values(BTreeMap<&'static str, String>);

impl Param {
    pub const fn path(name: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { name, place: Place::Path, kind, about }
    }

    pub const fn query(name: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { name, place: Place::Query, kind, about }
    }

    pub const fn header(name: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { name, place: Place::Header, kind, about }
    }
}

impl Kind {
    pub fn schema(self) -> Value {
        let text = |pattern: &str| json!({"type": "string", "pattern": pattern, "minLength": 1, "maxLength": MAX_TEXT_CHARS});
        match self {
            Self::Number(least, most) => {
                json!({"type": "integer", "minimum": least, "maximum": most})
            }
            Self::Numbers { separators, counts } => {
                let number = format!("[0-9]{{1,{MAX_DIGITS}}}");
                let form = |count: &usize| vec![&*number; *count].join(&format!("[{separators}]"));
                let forms: Vec<_> = counts.iter().map(form).collect();
                json!({"type": "string", "pattern": format!("^({})$", forms.join("|"))})
            }
            Self::Flag => json!({"type": "boolean"}),
            Self::Choice(words) => json!({"type": "string", "enum": words()}),
            Self::Text => text("^[^\\x00]+$"),
            Self::Word => text("^[!-~]+$"),
            Self::Time => json!({"type": "string", "format": "date-time"}),
        }
    }

    /// Says what the text should have been, unless it is that.
    fn flaw(self, text: &str) -> Option<String> {
        let is_short = (1..=MAX_TEXT_CHARS).contains(&text.chars().count());
        let (fits, wanted) = match self {
            Self::Number(least, most) => (
                number(text).is_some_and(|it| (least..=most).contains(&it)),
                format!("a whole number from {least} to {most}"),
            ),
            Self::Numbers { separators, counts } => {
                let parts: Vec<_> = text.split(|it| separators.contains(it)).map(number).collect();
                let fits = counts.contains(&parts.len()) && parts.iter().all(Option::is_some);
                (fits, "as this API gives it".into())
            }
            Self::Flag => (matches!(text, "true" | "false"), "true or false".into()),
            Self::Choice(words) => {
                (words().contains(&text), format!("one of {}", words().join(", ")))
            }
            Self::Text => (
                is_short && !text.contains('\0'),
                format!("1 to {MAX_TEXT_CHARS} characters, and no zero byte"),
            ),
            Self::Word => (
                is_short && text.bytes().all(|byte| byte.is_ascii_graphic()),
                format!("1 to {MAX_TEXT_CHARS} printable characters of ASCII, and no space"),
            ),
            Self::Time => (time(text).is_some(), "in RFC 3339, as in 2030-01-01T09:00:00Z".into()),
        };
        (!fits).then_some(wanted)
    }
}

fn number(text: &str) -> Option<u64> {
    let is_plain = text.len() <= MAX_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| is_plain)
}

/// RFC 3339 and no more, where `jiff` reads much else. Fractions of a second are dropped.
fn time(text: &str) -> Option<Time> {
    let fits = |text: &str, form: &str| {
        let same = |(it, own): (u8, u8)| {
            if own == b'0' { it.is_ascii_digit() } else { it.eq_ignore_ascii_case(&own) }
        };
        text.len() == form.len() && text.bytes().zip(form.bytes()).all(same)
    };
    let (civil, rest) = text.split_at_checked(19).filter(|it| fits(it.0, "0000-00-00T00:00:00"))?;
    let zone = match rest.strip_prefix('.') {
        Some(fraction) => fraction
            .strip_prefix(|it: char| it.is_ascii_digit())?
            .trim_start_matches(|it: char| it.is_ascii_digit()),
        None => rest,
    };
    let offset_s = match zone.split_at_checked(1)? {
        ("Z" | "z", "") => 0,
        (sign @ ("+" | "-"), clock) if fits(clock, "00:00") => {
            let hours = number(&clock[..2]).filter(|it| *it < 24)?;
            let seconds = (hours * 60 + number(&clock[3..]).filter(|it| *it < 60)?) as i64 * 60;
            if sign == "+" { seconds } else { -seconds }
        }
        _ => return None,
    };
    let since_epoch =
        civil.parse::<DateTime>().ok()?.duration_since(date(1970, 1, 1).at(0, 0, 0, 0));
    Some(Time::from_seconds(since_epoch.as_secs() - offset_s).clamp(Time(0), LAST_TIME))
}

impl Values {
    /// A misspelt filter must not pass for no filter, so an unknown name in the query is an error.
    pub fn read(route: &Route, path: &str, visit: &Visit) -> Result<Self, Problem> {
        let of = |place| route.params.iter().filter(move |it| it.place == place);
        let mut given = Vec::new();
        for (own, segment) in route.segments(path) {
            let param = of(Place::Path).find(|it| own == format!("{{{}}}", it.name));
            given.extend(param.map(|it| (it, percent_decode_str(segment).decode_utf8_lossy())));
        }
        for (name, value) in form_urlencoded::parse(visit.query().as_bytes()) {
            let unknown = || {
                let known: Vec<_> = of(Place::Query).map(|it| it.name).collect();
                let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                Code::Malformed
                    .because(format!("there is no parameter {name:?}; this path has {known}"))
            };
            given.push((of(Place::Query).find(|it| it.name == name).ok_or_else(unknown)?, value));
        }
        for param in of(Place::Header) {
            let lines = visit.head.headers.get_all(param.name).iter();
            given.extend(lines.map(|line| (param, String::from_utf8_lossy(line.as_bytes()))));
        }
        let mut values = BTreeMap::new();
        for (Param { name, kind, .. }, value) in given {
            if let Some(wanted) = kind.flaw(&value) {
                return Err(
                    Code::Malformed.because(format!("{name} must be {wanted}, and is {value:?}"))
                );
            }
            if values.insert(*name, value.into_owned()).is_some() {
                return Err(Code::Malformed.because(format!("{name} is given twice")));
            }
        }
        Ok(Self(values))
    }

    pub fn text(&self, param: &Param) -> Option<String> {
        self.0.get(param.name).cloned()
    }

    pub fn number(&self, param: &Param) -> Option<u64> {
        number(self.0.get(param.name)?)
    }

    /// None if it is not given.
    pub fn numbers(&self, param: &Param) -> Vec<u64> {
        let parts = self
            .0
            .get(param.name)
            .into_iter()
            .flat_map(|it| it.split(|it: char| !it.is_ascii_digit()));
        parts.filter_map(number).collect()
    }

    pub fn flag(&self, param: &Param) -> bool {
        self.0.get(param.name).is_some_and(|it| it == "true")
    }

    pub fn time(&self, param: &Param) -> Option<Stamp> {
        time(self.0.get(param.name)?).map(Stamp)
    }

    pub fn limit(&self) -> usize {
        self.number(&LIMIT).unwrap_or(USUAL_LIMIT) as usize
    }

    /// The positions of the rows that are asked for.
    pub fn page(&self) -> Range<usize> {
        let first = self.number(&POSITION).unwrap_or(0).min(u32::MAX.into()) as usize;
        first..first.saturating_add(self.limit())
    }
}

/// Leaves the page's rows, and gives the cursor of the next.
pub(super) fn cut_to<T>(page: Range<usize>, rows: &mut Vec<T>) -> Option<String> {
    let next = (rows.len() > page.end).then(|| page.end.to_string());
    rows.truncate(page.end);
    rows.drain(..page.start.min(rows.len()));
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_rfc_3339_has_it_and_in_no_other_form() {
        let read = |text| time(text).map(|it| Stamp(it).to_string());
        for (text, utc) in [
            ("2030-01-01T09:00:00Z", "2030-01-01T09:00:00Z"),
            ("2030-01-01t09:00:00.1234567890123+01:30", "2030-01-01T07:30:00Z"),
            ("2030-06-30T23:59:60z", "2030-06-30T23:59:59Z"),
            ("0000-01-01T00:00:00+23:59", "1970-01-01T00:00:00Z"),
            ("9999-12-31T23:59:59-23:59", "9999-01-01T00:00:00Z"),
        ] {
            assert_eq!(read(text).as_deref(), Some(utc));
        }
        for text in [
            "",
            "2030-01-01",
            "2030-01-01T09:00:00",
            "2030-01-01 09:00:00Z",
            "2030-02-30T09:00:00Z",
            "2030-01-01T09:00:00.Z",
            "2030-01-01T09:00:00+24:00",
            "2030-01-01T09:00:00Z[UTC]",
            "2030-01-01T09:00:0\u{e9}Z",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
