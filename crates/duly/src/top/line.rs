//! A line of the screen. Whatever is put in stays text, and is measured as a terminal shows it.

use std::fmt::Write;

use crossterm::style::{Color, ContentStyle, Stylize};
use duly_slurm::report::harmless;
use unicode_width::UnicodeWidthChar;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Focused,
    Coloured(Color),
    /// Text on a bar of the colour.
    On(Color),
}

#[derive(Default)]
pub struct Line(Vec<(Tone, String)>);

pub fn width(text: &str) -> usize {
    harmless(text).chars().map(|it| it.width().unwrap_or(0)).sum()
}

/// With `~` in the place of what does not fit.
pub fn cut(text: &str, most: usize) -> String {
    // Marks take no room, so the width alone would not bound a name.
    if width(text) <= most && text.chars().count() <= 4 * most {
        return harmless(text).into_owned();
    }
    let (text, mut used) = (harmless(text), 1);
    let fitting = text.chars().take(4 * most).take_while(|it| {
        used += it.width().unwrap_or(0);
        used <= most
    });
    fitting.chain((most > 0).then_some('~')).collect()
}

pub fn padded(text: &str, columns: usize, is_right: bool) -> String {
    let text = cut(text, columns);
    let gap = " ".repeat(columns.saturating_sub(width(&text)));
    if is_right { gap + &text } else { text + &gap }
}

impl Line {
    pub fn of(tone: Tone, text: &str) -> Self {
        Self::default().and(tone, text)
    }

    pub fn and(mut self, tone: Tone, text: &str) -> Self {
        match self.0.last_mut() {
            Some((last, so_far)) if *last == tone => so_far.push_str(&harmless(text)),
            _ => self.0.push((tone, harmless(text).into_owned())),
        }
        self
    }

    pub fn within(mut self, mut room: usize) -> Self {
        for (_, text) in &mut self.0 {
            *text = cut(text, room);
            room = room.saturating_sub(width(text));
        }
        self
    }

    pub fn plain(&self) -> String {
        self.0.iter().map(|(_, text)| &**text).collect::<String>().trim_end().to_owned()
    }

    /// `NO_COLOR` leaves the weights, and takes the colours away.
    pub fn styled(&self) -> String {
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        let mut out = String::new();
        for (tone, text) in &self.0 {
            let plain = ContentStyle::new();
            let style = match *tone {
                Tone::Faint => plain.dim(),
                Tone::Strong => plain.bold(),
                Tone::Focused => plain.bold().reverse(),
                Tone::Coloured(colour) if has_colour => plain.with(colour),
                Tone::On(colour) if has_colour => plain.with(colour).reverse(),
                Tone::On(_) => plain.reverse(),
                Tone::Plain | Tone::Coloured(_) => plain,
            };
            _ = write!(out, "{}", style.apply(text));
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_by_the_columns_that_it_takes_and_drives_nothing() {
        assert_eq!(padded("模拟计算", 6, false), "模拟~ ");
        assert_eq!(padded("ab", 4, true), "  ab");
        assert_eq!(cut("abc", 0), "");
        assert_eq!(cut(&"\u{301}".repeat(999), 2).chars().count(), 9);
        let line = Line::of(Tone::Plain, "a\x1b[2J\u{202e}").and(Tone::Strong, "\r\nlonger");
        assert_eq!(line.within(10).plain(), "a?[2J???l~");
    }
}
