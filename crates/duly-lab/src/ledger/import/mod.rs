//! Promises made elsewhere, from CSV as a spreadsheet saves it.

pub(crate) mod time;

use csv::{ReaderBuilder, StringRecord, Trim};
use jiff::tz::TimeZone;
pub use time::DateOrder;
pub(crate) use time::read as read_time;

use super::Claim;
use super::export::plain;
use crate::Stamp;

pub const MOST_IMPORTED: usize = 10_000;
const MAX_CONTRACT_BYTES: usize = 256;
/// The header is looked for in this many rows, since titles may come first.
pub(crate) const HEADER_WITHIN: usize = 50;
pub(crate) const DELIMITERS: &[u8] = b",;\t|";

/// The names that a column goes by, best first, without case, spaces or punctuation.
const JOB: &[&str] = &["job", "jobid", "jobnumber", "id"];
const TIME: &[&str] = &["startby", "promised", "promisedstart"];
const CONTRACT: &[&str] = &["contract", "contractreference", "contractref", "reference"];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ImportError {
    /// As a spreadsheet numbers it.
    pub row: u64,
    pub message: String,
}

struct Columns {
    job: usize,
    time: usize,
    contract: Option<usize>,
    /// The ledger's own export has it.
    reservation: Option<usize>,
    count: usize,
}

/// Each with its row. `text` has LF for every line end.
pub fn read_promises(
    text: &str,
    zone: &TimeZone,
    order: Option<DateOrder>,
) -> Result<Vec<(u64, Claim)>, ImportError> {
    let header = |delimiter: &u8| {
        let mut rows = rows(text, *delimiter);
        let columns = rows.by_ref().take(HEADER_WITHIN).find_map(|(_, row)| Columns::of(&row))?;
        Some((columns, rows))
    };
    let (columns, rows) = DELIMITERS.iter().find_map(header).ok_or_else(|| ImportError {
        row: 1,
        message: "no row names the columns; write job,start_by or job,start_by,contract".into(),
    })?;
    let mut claims = Vec::new();
    for (row, cells) in rows {
        let fail = |message| ImportError { row, message };
        claims.extend(columns.read(&cells, zone, order).map_err(fail)?.map(|claim| (row, claim)));
        if claims.len() > MOST_IMPORTED {
            return Err(fail(format!("a file may have at most {MOST_IMPORTED} promises")));
        }
    }
    Ok(claims)
}

/// With their numbers. An empty line is a row, and a cell of several lines makes no more rows.
pub(crate) fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    // Text in memory, in rows of any length, cannot fail to be read.
    reader.into_records().map_while(Result::ok).scan(0, move |number, row| {
        let from = row.position().map_or(0, |position| position.byte() as usize);
        *number +=
            1 + text.as_bytes()[from..].iter().take_while(|byte| **byte == b'\n').count() as u64;
        Some((*number, row))
    })
}

impl Columns {
    fn of(header: &StringRecord) -> Option<Self> {
        let bare = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let names: Vec<_> = header.iter().map(bare).collect();
        let find =
            |known: &[&str]| known.iter().find_map(|it| names.iter().position(|name| name == it));
        Some(Self {
            job: find(JOB)?,
            time: find(TIME)?,
            contract: find(CONTRACT),
            reservation: find(&["reservation"]),
            count: names.len(),
        })
    }

    /// There is none in a blank row, a repeated header or a reservation's row.
    fn read(
        &self,
        row: &StringRecord,
        zone: &TimeZone,
        order: Option<DateOrder>,
    ) -> Result<Option<Claim>, String> {
        let cell = |column: usize| row.get(column).unwrap_or_default().trim_end_matches('\0');
        let (job, time) = (cell(self.job), cell(self.time));
        let is_reservation =
            job.is_empty() && self.reservation.is_some_and(|it| !cell(it).is_empty());
        if row.iter().all(str::is_empty) || is_reservation || Self::of(row).is_some() {
            return Ok(None);
        }
        if row.iter().skip(self.count).any(|cell| !cell.is_empty()) {
            return Err(
                "it has more cells than the header; put a cell that has the delimiter in quotes"
                    .into(),
            );
        }
        let contract = self.contract.map(|it| plain(cell(it))).filter(|it| !it.is_empty());
        match contract.as_deref() {
            _ if job.is_empty() => Err("it names no job".into()),
            _ if time.is_empty() => Err("it has no time".into()),
            Some(it) if it.contains('\n') => {
                Err("its contract has several lines; is a quote left open?".into())
            }
            Some(it) if it.contains(char::REPLACEMENT_CHARACTER) => {
                Err("its contract is not Unicode text; save the file as \"CSV UTF-8\"".into())
            }
            Some(it) if it.len() > MAX_CONTRACT_BYTES => {
                Err(format!("its contract has over {MAX_CONTRACT_BYTES} bytes"))
            }
            _ => {
                // A column of numbers may be shown with decimals.
                let whole = [".0", ".00", ",0", ",00"].iter().find_map(|it| job.strip_suffix(it));
                let by = Some(Stamp(time::read(time, zone, order)?));
                Ok(Some(Claim { job: whole.unwrap_or(job).into(), by, contract }))
            }
        }
    }
}
