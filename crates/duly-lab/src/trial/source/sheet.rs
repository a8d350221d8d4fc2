//! A CSV file with named columns, perhaps as a spreadsheet has saved it again.

use csv::StringRecord;

use crate::TraceError;
use crate::ledger::import::{DELIMITERS, HEADER_WITHIN, rows};

/// Keeps times within the calendar, and sums within their types.
const LARGEST: f64 = 3e9;

pub(super) fn bare(name: &str) -> String {
    name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "")
}

pub(super) struct Row<'a> {
    cells: StringRecord,
    columns: &'a [(&'static str, usize)],
    has_decimal_commas: bool,
}

/// Visits each row that is neither blank nor the header again. `text` has LF for every line end.
pub(super) fn each_row(
    text: &str,
    names: &[&'static str],
    mut visit: impl FnMut(&Row) -> Result<(), String>,
) -> Result<(), TraceError> {
    let find = |row: &StringRecord| -> Vec<(&'static str, usize)> {
        let place = |name: &str| row.iter().position(|cell| bare(cell) == bare(name));
        names.iter().filter_map(|name| Some((*name, place(name)?))).collect()
    };
    let starts = DELIMITERS.iter().flat_map(|delimiter| {
        rows(text, *delimiter).take(HEADER_WITHIN).map(move |(line, row)| (*delimiter, line, row))
    });
    let best = starts.min_by_key(|(.., row)| names.len() - find(row).len());
    let (delimiter, first, header) = best.unwrap_or((b',', 1, StringRecord::new()));
    let columns = find(&header);
    if let Some(name) = names.iter().find(|name| columns.iter().all(|(found, _)| found != *name)) {
        return Err(TraceError { line: first, cause: format!("the column {name} is missing") });
    }
    let width = columns.iter().map(|(_, place)| place + 1).max().unwrap_or(0);
    for (line, cells) in rows(text, delimiter).skip_while(|(line, _)| *line <= first) {
        let is_blank = |cell: &str| cell.trim_matches(['\0', '\x1a']).is_empty();
        if cells.iter().all(is_blank) || cells == header {
            continue;
        }
        // Its sums would pass for one more job or node.
        if cells.get(0).is_some_and(|it| ["total", "totals", "sum"].contains(&&*bare(it))) {
            return Err(TraceError {
                line,
                cause: "this is a row of totals; remove it".to_owned(),
            });
        }
        let result = match cells.len() < width || !cells.iter().skip(header.len()).all(is_blank) {
            true => Err(format!(
                "the header has {} cells, and this row has {}",
                header.len(),
                cells.len()
            )),
            false => {
                visit(&Row { cells, columns: &columns, has_decimal_commas: delimiter != b',' })
            }
        };
        result.map_err(|cause| TraceError { line, cause })?;
    }
    Ok(())
}

impl Row<'_> {
    pub fn text(&self, name: &str) -> &str {
        let place = self.columns.iter().find(|(known, _)| *known == name);
        place.and_then(|(_, place)| self.cells.get(*place)).unwrap_or_default()
    }

    /// `None` for an empty cell. A fraction is rounded up.
    pub fn optional(&self, name: &str) -> Result<Option<u64>, String> {
        let text = self.text(name);
        let shown = || text.chars().take(40).collect::<String>();
        if text
            .rsplit_once(['.', ','])
            .is_some_and(|(whole, rest)| rest.len() == 3 && whole.len() <= 3)
        {
            return Err(format!(
                "{name} is {:?}, which may have thousands or decimals; save plain numbers",
                shown()
            ));
        }
        let plain = if self.has_decimal_commas { text.replace(',', ".") } else { text.to_owned() };
        match plain.parse::<f64>() {
            _ if text.is_empty() => Ok(None),
            Ok(value) if (0.0..=LARGEST).contains(&value) => Ok(Some(value.ceil() as u64)),
            _ => Err(format!("{name} is {:?}, not a plain number from 0 to {LARGEST}", shown())),
        }
    }

    pub fn number(&self, name: &str) -> Result<u64, String> {
        self.optional(name)?.ok_or_else(|| format!("{name} is empty"))
    }
}
