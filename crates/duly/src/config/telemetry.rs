//! The `[telemetry]` table.

use duly_core::Sampling;
use duly_slurm::syntax::parse_mib;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::reader::{Reader, span_with_unit};
use super::write::Table;
use crate::error::Result;

/// One tebibyte.
const MAX_SIZE_MIB: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    interval: Option<Spanned<Value>>,
    pressure_percent: Option<Spanned<Value>>,
    max_size: Option<Spanned<Value>>,
}

pub fn read(reader: &Reader, form: &Form) -> Result<Sampling> {
    let usual = Sampling::default();
    let interval = reader.optional(&form.interval, |text| {
        Sampling::checked_interval(span_with_unit(text)?).map_err(str::to_owned)
    })?;
    let percent = reader.optional(&form.pressure_percent, |text| match text.parse::<u32>() {
        Ok(percent @ 0..=100) => Ok((percent > 0).then_some(percent)),
        _ => Err("write a whole number from 1 to 100, or 0 to take no notice of pressure"),
    })?;
    let size = reader.optional(&form.max_size, |text| match parse_mib(text) {
        Ok(mib @ 1..=MAX_SIZE_MIB) => Ok(mib),
        Ok(_) => Err("it must be from 1M to 1T".to_owned()),
        Err(cause) => Err(cause.to_string()),
    })?;
    Ok(Sampling {
        interval: interval.unwrap_or(usual.interval),
        pressure_percent: percent.unwrap_or(usual.pressure_percent),
        max_size_mib: size.unwrap_or(usual.max_size_mib),
    })
}

pub(super) fn table(sampling: &Sampling) -> Table {
    let (mut table, usual) = (Table::default(), Sampling::default());
    let both = [*sampling, usual];
    let [own, other] = both.map(|it| it.interval.unwrap_or_default());
    table.spelt("interval", &own, &other);
    let [own, other] = both.map(|it| it.pressure_percent.unwrap_or(0));
    table.unless("pressure_percent", own, other);
    let [own, other] = both.map(|it| format!("{}M", it.max_size_mib));
    table.unless("max_size", own, other);
    table
}
