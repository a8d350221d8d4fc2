//! Keeps text that people typed from acting as anything but text.

use std::borrow::Cow;

/// Whether a character could end a line, drive a terminal or reorder what is shown.
pub fn acts(it: char) -> bool {
    it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with a `?` for each character that is more than text.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if text.contains(acts) { text.replace(acts, "?").into() } else { text.into() }
}

/// Changes `cell` so that a reader finds no delimiter before the one that follows it.
pub(super) fn mask_delimiter(cell: &mut String, delimiter: &str) {
    let Some(first) = delimiter.chars().next().filter(|first| cell.contains(*first)) else {
        return;
    };
    let mask = "?_*".chars().find(|it| !delimiter.contains(*it)).unwrap_or('\u{fffd}');
    // A delimiter such as `||` can also be made of a cell's end and the start of the real one.
    let followed = format!("{cell}{delimiter}");
    let starts_one = |at: usize, it: char| it == first && followed[at..].starts_with(delimiter);
    *cell =
        cell.char_indices().map(|(at, it)| if starts_one(at, it) { mask } else { it }).collect();
}
