//! Values as a policy file spells them.

use std::borrow::Cow;

use jiff::SpanRelativeTo;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::{MAX_AMOUNT, MAX_LIMIT, Span};

/// Gives a type that has `read(&Value)` its place in a file and in the schema. The schema's
/// `title` is what the reference calls its form.
macro_rules! spelled {
    ($type:ident, $schema:tt) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Self::read(&Value::deserialize(from)?).map_err(D::Error::custom)
            }
        }

        impl JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}
pub(crate) use spelled;

/// For a module that has values of its own.
pub(super) mod spelling {
    pub use std::borrow::Cow;

    pub use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
    pub use serde::de::Error as _;
    pub use serde::{Deserialize, Deserializer};
    pub use toml::Value;

    pub(crate) use super::spelled;
}

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Length(pub Span);

impl Length {
    fn read(value: &Value) -> Result<Self, String> {
        let written = value.as_str().and_then(|text| text.trim().parse::<jiff::Span>().ok());
        let length =
            written.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        match length.and_then(|it| i64::try_from(it.as_millis()).ok()).map(Span) {
            Some(span) if (Span::ZERO..=MAX_LIMIT).contains(&span) => Ok(Self(span)),
            Some(_) => Err(format!("{value} is not from 0 to 100 years")),
            None => Err(format!(
                "{value} is not a length of time; write it with its units, as in \"90m\", \"2h30m\" or \"7d\""
            )),
        }
    }
}

spelled!(Length, { "title": "length of time", "type": "string", "examples": ["90m", "2h30m", "7d"] });

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mebibytes(pub u64);

impl Mebibytes {
    fn read(value: &Value) -> Result<Self, String> {
        let text = value.as_str().unwrap_or_default().trim().to_ascii_uppercase();
        let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let shift = match unit.trim_end_matches('B').trim_end_matches('I') {
            "M" => Some(0),
            "G" => Some(10),
            "T" => Some(20),
            _ => None,
        };
        let mib =
            shift.zip(count.trim().parse::<f64>().ok()).map(|(by, it)| it * f64::from(1 << by));
        match mib {
            Some(mib) if (1.0..=MAX_AMOUNT as f64).contains(&mib) => Ok(Self(mib as u64)),
            Some(_) => Err(format!("{value} is not from 1 to {MAX_AMOUNT} MiB")),
            None => Err(format!(
                "{value} is not an amount of memory; write it with its unit, as in \"512M\", \"64G\" or \"1.5T\""
            )),
        }
    }
}

spelled!(Mebibytes, { "title": "memory", "type": "string", "examples": ["512M", "64G", "1.5T"] });

/// A part of a whole, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Proportion(pub u32);

impl Proportion {
    pub const WHOLE: Self = Self(1_000_000);

    fn read(value: &Value) -> Result<Self, String> {
        let percent =
            value.as_str().and_then(|it| it.trim().strip_suffix('%')?.trim().parse().ok());
        match percent.filter(|it: &f64| (0.0..=100.0).contains(it)) {
            Some(percent) => Ok(Self((percent * 10_000.0 + 0.5) as u32)),
            None => Err(format!("{value} is not a percentage from \"0%\" to \"100%\", in quotes")),
        }
    }

    /// From 0 to 1.
    pub fn as_fraction(self) -> f64 {
        f64::from(self.0) / f64::from(Self::WHOLE.0)
    }
}

spelled!(Proportion, { "title": "percentage", "type": "string", "pattern": "%$", "examples": ["85%"] });

/// One name or several. In each, `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names(pub Vec<String>);

impl Names {
    const MOST: usize = 10_000;

    fn read(value: &Value) -> Result<Self, String> {
        let all = value.as_array().map_or(std::slice::from_ref(value), |all| all);
        if all.len() > Self::MOST {
            return Err(format!("a list may have at most {} names", Self::MOST));
        }
        let names = all.iter().map(|it| it.as_str().map(str::to_owned)).collect::<Option<_>>();
        names.map(Self).ok_or_else(|| "expected a name in quotes, or a list of them".to_owned())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| fits(pattern, name))
    }

    /// Those with no `*`.
    pub fn exact(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|it| !it.contains('*'))
    }
}

spelled!(Names, { "title": "names", "type": ["string", "array"], "items": { "type": "string" } });

fn fits(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(first).and_then(|it| it.strip_suffix(last));
    let after = |text: &'_ str, piece: &str| text.find(piece).map(|at| at + piece.len());
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |it, piece| Some(&it[after(it, piece)?..]))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in
            [("a", "a"), ("*", ""), ("a*", "ab"), ("*b", "ab"), ("a*b*c", "a-b-c")]
        {
            assert!(fits(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("a", "ab"), ("a*a", "a"), ("a*b*c", "ac"), ("*b*b*", "b")] {
            assert!(!fits(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn values_are_read_with_their_units() {
        let text = |it: &str| Value::from(it);
        assert_eq!(Length::read(&text("2h30m")), Ok(Length(Span::minutes(150))));
        assert_eq!(Length::read(&text("1 week")), Ok(Length(Span::days(7))));
        assert_eq!(Mebibytes::read(&text("1.5 GiB")), Ok(Mebibytes(1536)));
        assert_eq!(Proportion::read(&text("99.5%")), Ok(Proportion(995_000)));
        for wrong in [Value::from(30), text("30"), text("-1h"), text("1 month"), text("é")] {
            assert!(Length::read(&wrong).is_err() && Mebibytes::read(&wrong).is_err(), "{wrong}");
        }
    }
}
