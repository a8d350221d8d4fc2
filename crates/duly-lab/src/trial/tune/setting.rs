//! The settings that a search varies, and writing their values into a policy file.

use duly_core::Span;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use crate::trial::what_if::length;

/// Of a range.
const POINTS: i32 = 13;
const MOST_VALUES: usize = 100;

pub(super) struct Setting {
    pub key: String,
    pub values: Vec<Value>,
}

impl Setting {
    /// `KEY=A,B,C` or `KEY=LOW..HIGH`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let form = || format!("--vary {text:?} is neither KEY=A,B,C nor KEY=LOW..HIGH");
        let (key, given) = text.split_once('=').filter(|it| !it.0.is_empty()).ok_or_else(form)?;
        let mut values = Vec::new();
        for item in given.split(',').map(str::trim) {
            match item.split_once("..") {
                _ if item.is_empty() => return Err(form()),
                Some((low, high)) => values.extend(range(low.trim(), high.trim()).ok_or_else(|| {
                    format!("{item:?} is not a rising range of whole numbers, lengths of time or percentages")
                })?),
                None => values.push(item.parse().unwrap_or_else(|_| Value::from(item))),
            }
        }
        values.dedup();
        match values.len() > MOST_VALUES {
            true => Err(format!("{key} may have at most {MOST_VALUES} values")),
            false => Ok(Self { key: key.trim().to_owned(), values }),
        }
    }
}

fn range(low: &str, high: &str) -> Option<Vec<Value>> {
    let percent = |text: &str| text.strip_suffix('%')?.parse::<i64>().ok();
    let seconds = |text: &str| length(text).ok().map(Span::as_seconds);
    if let (Ok(low), Ok(high)) = (low.parse(), high.parse()) {
        return Some(points(low, high)?.map(Value::from).collect());
    }
    if let Some((low, high)) = percent(low).zip(percent(high)) {
        return Some(points(low, high)?.map(|it| format!("{it}%").into()).collect());
    }
    let (low, high) = (seconds(low)?, seconds(high)?);
    let is_in_minutes = low % 60 == 0 && high % 60 == 0;
    let (by, unit) = if is_in_minutes { (60, "m") } else { (1, "s") };
    Some(points(low / by, high / by)?.map(|it| format!("{it}{unit}").into()).collect())
}

/// A range over more than a power of ten is stepped by factors.
fn points(low: i64, high: i64) -> Option<impl Iterator<Item = i64>> {
    let (from, to) = (low as f64, high as f64);
    let point = move |step: i32| {
        let part = f64::from(step) / f64::from(POINTS - 1);
        let is_wide = from > 0.0 && to > 10.0 * from;
        (if is_wide { from * (to / from).powf(part) } else { from + (to - from) * part }).round()
            as i64
    };
    (low < high).then(|| (0..POINTS).map(point))
}

enum Step {
    Key(String),
    Index(usize),
}

/// The file with that value. Its comments and its order stay if it has the key already.
pub(super) fn with_value(text: &str, key: &str, value: &Value) -> Result<String, String> {
    let mut file = Value::Table(text.parse::<Table>().map_err(|it| it.message().to_owned())?);
    let path = path(&file, key)?;
    if let Some(span) = span_of(text, &path) {
        return Ok(format!("{}{value}{}", &text[..span.start], &text[span.end..]));
    }
    let mut place = &mut file;
    for step in path {
        place = match (step, place) {
            (Step::Index(index), Value::Array(rules)) => &mut rules[index],
            (Step::Key(name), Value::Table(table)) => {
                table.entry(name).or_insert(Table::new().into())
            }
            _ => return Err(format!("{key} is not a setting")),
        };
    }
    *place = value.clone();
    toml::to_string(&file).map_err(|it| it.to_string())
}

/// A rule goes by its name, which may have dots.
fn path(file: &Value, key: &str) -> Result<Vec<Step>, String> {
    let keys = |text: &str| text.split('.').map(|it| Step::Key(it.to_owned())).collect::<Vec<_>>();
    let Some(rest) = key.strip_prefix("rule.") else { return Ok(keys(key)) };
    let rules = file.get("rule").and_then(Value::as_array).into_iter().flatten().enumerate();
    let within = rules.filter_map(|(index, rule)| {
        Some((index, rest.strip_prefix(rule.get("name")?.as_str()?)?.strip_prefix('.')?))
    });
    let absent = || format!("{key} names no rule of the policy; write rule.NAME.KEY");
    let (index, rest) = within.min_by_key(|(_, rest)| rest.len()).ok_or_else(absent)?;
    Ok([Step::Key("rule".to_owned()), Step::Index(index)].into_iter().chain(keys(rest)).collect())
}

fn span_of(text: &str, path: &[Step]) -> Option<std::ops::Range<usize>> {
    let file = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut span) = (&file, None);
    for step in path {
        let found = match step {
            Step::Key(name) => value.get(name.as_str()),
            Step::Index(index) => value.get(*index),
        }?;
        (value, span) = (found.get_ref(), Some(found.span()));
    }
    span.filter(|_| !value.is_table())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> String {
        let values = Setting::parse(text).unwrap().values;
        values.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ranges_and_lists_become_values() {
        assert_eq!(values("a=1..4,all,true"), "1 2 3 4 \"all\" true");
        assert_eq!(values("a=1..4096"), "1 2 4 8 16 32 64 128 256 512 1024 2048 4096");
        assert_eq!(values("a=0..2m"), "\"0m\" \"1m\" \"2m\"");
        assert_eq!(values("a=9%..10%"), "\"9%\" \"10%\"");
        for wrong in ["a", "=1", "a=", "a=4..1", "a=1..x", "a=5..2h"] {
            assert!(Setting::parse(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_value_is_written_where_it_stood() {
        let text = "name = 'p'\n[[rule]]\nname = 'a.b' # why\nmatch = { min_gpus = 1 }\n";
        let set = |key| with_value(text, key, &Value::from(8));
        assert_eq!(set("rule.a.b.match.min_gpus").unwrap(), text.replace("= 1", "= 8"));
        let added: Table = set("plan.slots").unwrap().parse().unwrap();
        assert_eq!(added["plan"]["slots"], Value::from(8));
        assert_eq!(added["rule"][0]["name"], Value::from("a.b"));
        assert!(set("rule.c.priority").is_err() && set("name.first").is_err());
    }
}
