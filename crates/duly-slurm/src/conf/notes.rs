//! Naming, once each, the things in a configuration that are not acted on.

use super::keys::{Fate, Scope};
use super::lines::{Line, Pair};

/// Of each group. A file that is past this is no `slurm.conf`.
const MOST_NAMED: usize = 120;
const MOST_CHARS_OF_A_VALUE: usize = 60;

#[derive(Default)]
pub struct Notes {
    remarks: Group,
    unknown: Group,
    unheeded: Group,
    needless: Group,
}

#[derive(Default)]
struct Group(Vec<String>);

impl Group {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|named| named.eq_ignore_ascii_case(name))
    }

    fn add(&mut self, name: String) {
        if self.0.len() <= MOST_NAMED && !self.has(&name) {
            self.0.push(name);
        }
    }

    fn line(mut self, lead: &str) -> Option<String> {
        if let Some(past) = self.0.get_mut(MOST_NAMED) {
            *past = "and more".to_owned();
        }
        (!self.0.is_empty()).then(|| format!("{lead}: {}", self.0.join(", ")))
    }
}

impl Notes {
    /// Names the keys of which no value is acted on.
    pub fn survey(&mut self, lines: &[Line], scope_of: impl Fn(&Line) -> Scope) {
        for line in lines {
            let scope = scope_of(line);
            for Pair { key, value, .. } in line.pairs() {
                match scope.fate(key) {
                    Fate::ActedOn => {}
                    Fate::Needless => self.needless(key),
                    Fate::Unheeded if asks_for_nothing(value) => self.needless(key),
                    Fate::Unheeded => self.unheeded(key),
                    Fate::Unknown if self.unknown.0.len() > MOST_NAMED => {}
                    Fate::Unknown => self.unknown.add(match scope.meant_by(key) {
                        Some(meant) => format!("{key} (the nearest is {meant})"),
                        None => key.clone(),
                    }),
                }
            }
        }
    }

    pub fn needless(&mut self, key: &str) {
        self.needless.add(key.to_owned());
    }

    pub fn unheeded(&mut self, key: &str) {
        self.unheeded.add(key.to_owned());
    }

    /// For a key of which other values are acted on.
    pub fn unheeded_value(&mut self, key: &str, value: &str) {
        let value: String = value.chars().take(MOST_CHARS_OF_A_VALUE).collect();
        self.unheeded.add(format!("{key}={value}"));
    }

    pub fn remark(&mut self, sentence: impl Into<String>) {
        self.remarks.add(sentence.into());
    }

    pub fn into_lines(self) -> Vec<String> {
        let Self { remarks, unknown, unheeded, mut needless } = self;
        needless.0.retain(|key| !unheeded.has(key));
        let groups = [
            needless.line("keys that Duly has no need of"),
            unheeded.line("not acted on, so behaviour may differ from Slurm's"),
            unknown.line("unknown keys, left out"),
        ];
        groups.into_iter().flatten().chain(remarks.0).collect()
    }
}

/// As `InactiveLimit=0` and `SwitchType=switch/none` do.
fn asks_for_nothing(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    value.ends_with("/none") || ["", "0", "no", "none"].contains(&&*value)
}
