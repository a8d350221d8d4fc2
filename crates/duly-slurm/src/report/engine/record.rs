//! `Key=Value` records, as `scontrol show` prints them.

use std::io::{self, Write};

use super::{Getter, Style, Value};
use crate::report::Context;

pub enum Line<R: 'static> {
    /// Left out if all of its values are. A key may have fixed pairs before it: `Reboot=0 ExitCode`.
    Pairs(&'static [(&'static str, Getter<R>)]),
    /// Settings that Duly does not have, with the values that say so.
    Unset(&'static str),
    /// Whole lines that `--details` adds.
    Details(fn(&R) -> Vec<String>),
}

pub struct Record<R: 'static> {
    pub lines: &'static [Line<R>],
    /// What follows the last value on many lines, and on one.
    pub endings: (&'static str, &'static str),
}

#[derive(Clone, Copy)]
pub struct Manner {
    pub one_line: bool,
    pub details: bool,
}

const STYLE: Style =
    Style { null: "(null)", no_time: "Unknown", unlimited: "UNLIMITED", pads_spans: true };

impl<R> Record<R> {
    pub fn print(
        &self,
        row: &R,
        Manner { one_line, details }: Manner,
        context: &Context,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (between, ending) =
            if one_line { (" ", self.endings.1) } else { ("\n   ", self.endings.0) };
        let mut lines = Vec::new();
        for line in self.lines {
            match line {
                Line::Pairs(pairs) => lines.push(self.pairs(pairs, row, context)),
                Line::Unset(text) => lines.push((*text).to_owned()),
                Line::Details(get) if details => {
                    lines.extend(get(row).iter().map(|line| super::harmless(line).into_owned()));
                }
                Line::Details(_) => {}
            }
        }
        lines.retain(|line| !line.is_empty());
        write!(out, "{}{ending}", lines.join(between))
    }

    fn pairs(&self, pairs: &[(&str, Getter<R>)], row: &R, context: &Context) -> String {
        let mut line = String::new();
        for (key, get) in pairs {
            let value = get(row, context);
            if value == Value::Omitted {
                continue;
            }
            line.extend([if line.is_empty() { "" } else { " " }, key, "="]);
            let start = line.len();
            value.write(&STYLE, context, &mut line);
            if matches!(value, Value::Typed(_)) && line[start..].contains('=') {
                let text = line.split_off(start);
                line.push_str(&self.mask_keys(text));
            }
        }
        line
    }

    /// A job named `x JobState=COMPLETED` must not pass for finished.
    fn mask_keys(&self, mut text: String) -> String {
        for line in self.lines {
            let Line::Pairs(pairs) = line else { continue };
            for (key, _) in *pairs {
                let key = key.rsplit(' ').next().unwrap_or(key);
                let pair = format!("{key}=");
                if text.contains(&pair) {
                    text = text.replace(&pair, &format!("{key}?"));
                }
            }
        }
        text
    }
}
