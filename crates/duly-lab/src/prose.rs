//! Laying out explanations: paragraphs, lists, tables and times.

use duly_slurm::report::harmless;
use jiff::tz::TimeZone;

use crate::Stamp;

const WIDTH: usize = 100;

/// Shows times in a zone, and leaves out the date on the day that a text is about.
pub(crate) struct Clock {
    zone: TimeZone,
    day: Stamp,
}

impl Clock {
    pub fn new(zone: &TimeZone, day: Stamp) -> Self {
        Self { zone: zone.clone(), day }
    }

    pub fn at(&self, time: Stamp) -> String {
        let day = |it: Stamp| {
            (self.zone.to_datetime(it.timestamp()).date(), self.zone.to_offset(it.timestamp()))
        };
        if day(time) == day(self.day) { self.hour(time) } else { self.dated(time) }
    }

    pub fn dated(&self, time: Stamp) -> String {
        let (date, offset) = (
            self.zone.to_datetime(time.timestamp()).date(),
            self.zone.to_offset_info(time.timestamp()),
        );
        format!("{date} {} {}", self.hour(time), offset.abbreviation())
    }

    fn hour(&self, time: Stamp) -> String {
        let local = self.zone.to_datetime(time.timestamp());
        local.strftime(if local.second() == 0 { "%H:%M" } else { "%T" }).to_string()
    }
}

/// A part of an explanation, which a terminal and a browser each lay out in their own way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passage {
    Paragraph(String),
    /// Goes under the one before.
    Note(String),
    List {
        heading: String,
        items: Vec<String>,
    },
    Table {
        heading: String,
        rows: Vec<Vec<String>>,
    },
}

/// Passages with a blank line between them. Whatever is put in stays text.
#[derive(Default)]
pub(crate) struct Page(Vec<Passage>);

impl Page {
    pub fn paragraph(&mut self, text: &str) {
        self.0.push(Passage::Paragraph(text.to_owned()));
    }

    /// Goes under the last block.
    pub fn note(&mut self, text: &str) {
        self.0.push(Passage::Note(text.to_owned()));
    }

    /// With no items, nothing is written.
    pub fn list(&mut self, heading: &str, items: impl IntoIterator<Item = String>) {
        let (heading, items) = (heading.to_owned(), Vec::from_iter(items));
        if !items.is_empty() {
            self.0.push(Passage::List { heading, items });
        }
    }

    pub fn table(&mut self, heading: &str, rows: impl IntoIterator<Item = Vec<String>>) {
        let (heading, rows) = (heading.to_owned(), Vec::from_iter(rows));
        if !rows.is_empty() {
            self.0.push(Passage::Table { heading, rows });
        }
    }

    pub fn passages(self) -> Vec<Passage> {
        self.0
    }

    pub fn finish(self) -> String {
        lay_out(&self.0)
    }
}

/// For a terminal.
pub(crate) fn lay_out(passages: &[Passage]) -> String {
    let mut out = String::new();
    for passage in passages {
        if !out.is_empty() && !matches!(passage, Passage::Note(_)) {
            out.push('\n');
        }
        match passage {
            Passage::Paragraph(text) => wrap(&mut out, "", "", text),
            Passage::Note(text) => wrap(&mut out, "  ", "  ", text),
            Passage::List { heading, items } => {
                wrap(&mut out, "", "", &format!("{heading}:"));
                items.iter().for_each(|item| wrap(&mut out, "  - ", "    ", item));
            }
            Passage::Table { heading, rows } => {
                wrap(&mut out, "", "", &format!("{heading}:"));
                tabulate(&mut out, rows);
            }
        }
    }
    out
}

fn wrap(out: &mut String, first: &str, rest: &str, text: &str) {
    let mut line = first.to_owned();
    for (position, word) in harmless(text).split(' ').enumerate() {
        if position > 0 && line.chars().count() + 1 + word.chars().count() > WIDTH {
            *out += &std::mem::replace(&mut line, rest.to_owned());
            out.push('\n');
        } else if position > 0 {
            line.push(' ');
        }
        line += word;
    }
    *out += &line;
    out.push('\n');
}

fn tabulate(out: &mut String, rows: &[Vec<String>]) {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    for row in rows {
        let cell = |(column, text)| format!("  {text:<0$}", width(column).unwrap_or(0));
        let line: String = row.iter().map(|text| harmless(text)).enumerate().map(cell).collect();
        *out += line.trim_end();
        out.push('\n');
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    crate::counted(count as u64, noun)
}

/// `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        items => items.concat(),
    }
}
