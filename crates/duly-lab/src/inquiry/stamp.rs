//! Times in documents, and in words.

use std::borrow::Cow;
use std::fmt;

use duly_core::Time;
use duly_slurm::syntax::offset_text;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// It is written in RFC 3339, in UTC and whole seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(pub Time);

impl Stamp {
    /// Within the calendar.
    pub fn timestamp(self) -> Timestamp {
        let (first, last) = (Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
        Timestamp::from_second(self.0.as_seconds().clamp(first, last)).unwrap_or_default()
    }

    pub fn local(self, zone: &TimeZone) -> String {
        local_time(self.0, zone)
    }
}

/// `2030-01-01 09:00:00`, with its offset if the zone's clocks show that time twice.
pub fn local_time(time: Time, zone: &TimeZone) -> String {
    let instant = Stamp(time).timestamp();
    let local = zone.to_datetime(instant);
    match zone.to_ambiguous_timestamp(local).is_ambiguous() {
        true => format!("{}{}", local.strftime("%F %T"), offset_text(zone.to_offset(instant))),
        false => local.strftime("%F %T").to_string(),
    }
}

impl From<Time> for Stamp {
    fn from(time: Time) -> Self {
        Self(time)
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl Serialize for Stamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Stamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let instant: Timestamp =
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)?;
        Ok(Self(Time(instant.as_millisecond())))
    }
}

impl JsonSchema for Stamp {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Stamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_that_comes_twice_is_told_apart() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let shown = |utc: &str| serde_json::from_value::<Stamp>(utc.into()).unwrap().local(&zone);
        assert_eq!(shown("2030-10-26T23:30:00Z"), "2030-10-27 01:30:00");
        assert_eq!(shown("2030-10-27T00:30:00Z"), "2030-10-27 02:30:00+02:00");
        assert_eq!(shown("2030-10-27T01:30:00Z"), "2030-10-27 02:30:00+01:00");
        assert_eq!(shown("2030-10-27T02:30:00Z"), "2030-10-27 03:30:00");
    }
}
