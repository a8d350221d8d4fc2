//! The ledger as CSV.

use duly_slurm::report::harmless;

use super::{Ledger, Row};

const COLUMNS: [&str; 19] = [
    "job",
    "reservation",
    "name",
    "user",
    "account",
    "promised",
    "started",
    "promise",
    "late_s",
    "causes",
    "kind",
    "basis",
    "contract",
    "made",
    "made_by",
    "forced_by",
    "also_promised",
    "remark",
    "forced",
];
/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(FORMULA_STARTS)
}

/// A quote mark in front keeps it text. So does one after a semicolon, where some locales split.
pub(crate) fn inert(text: &str) -> String {
    let piece =
        |piece: &str| if is_formula(piece) { format!("'{piece}") } else { piece.to_owned() };
    harmless(text).split(';').map(piece).collect::<Vec<_>>().join(";")
}

/// Undoes [`inert`].
pub(super) fn plain(cell: &str) -> String {
    let pieces =
        cell.split(';').map(|it| it.strip_prefix('\'').filter(|it| is_formula(it)).unwrap_or(it));
    pieces.collect::<Vec<_>>().join(";")
}

pub(crate) fn cell(value: Option<impl ToString>) -> String {
    value.map(|it| inert(&it.to_string())).unwrap_or_default()
}

fn cells(
    Row { job, reservation, name, user, account, note, also_promised }: &Row,
) -> [String; COLUMNS.len()] {
    let others: Vec<_> = also_promised.iter().map(ToString::to_string).collect();
    [
        cell(*job),
        cell(reservation.as_ref()),
        inert(name),
        cell(user.as_ref()),
        cell(account.as_ref()),
        note.promised.to_string(),
        cell(note.started),
        note.promise.word().replace(' ', "_"),
        cell(note.late_s),
        inert(&note.cause_names().join(" ")),
        inert(&note.kind),
        inert(&note.basis),
        cell(note.contract.as_ref()),
        note.made.to_string(),
        note.made_by.to_string(),
        cell(note.forced_by),
        others.join(" "),
        cell(note.remark.as_ref()),
        cell(note.forced.as_ref()),
    ]
}

impl Ledger {
    pub fn csv(&self) -> csv::Result<String> {
        let mut bytes = Vec::new();
        let mut writer = csv::Writer::from_writer(&mut bytes);
        writer.write_record(COLUMNS)?;
        self.promises.iter().try_for_each(|row| writer.write_record(cells(row)))?;
        writer.flush()?;
        drop(writer);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula_and_each_reads_back() {
        for (text, written) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("a;-2", "a;'-2"),
            ("C-17", "C-17"),
            ("'tis", "'tis"),
        ] {
            assert_eq!((&*inert(text), &*plain(written)), (written, text));
        }
        assert_eq!(inert("\t=1\r\n"), "?=1??");
    }
}
