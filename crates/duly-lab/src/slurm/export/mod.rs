//! Reading an export of `sacct`'s, and making a record of it.

mod line;
mod site;

use std::io::BufRead;

use duly_core::{Fact, JobId, State, Time};
use jiff::tz::TimeZone;
use line::{Parsed, Parser};
pub use site::Site;
pub(super) use site::{as_of_slurm, ranked_by_slurm};

use super::cells::Flaw;
use super::clock::Evidence;
use super::columns::{Column, Columns};
use super::row::{Row, StepRow};
use super::scribe::Scribe;
use super::table::{Table, readings, rejoin_lists};
use super::tally::{Imported, Tally};
use super::{remarks, tidy};
use crate::ledger::DateOrder;
use crate::prose::listed;
use crate::{Recorder, SimError, Stamp, counted};

/// Rows wait for a date that tells day from month. After this many, the order must be given.
const MOST_HELD_BACK: usize = 200_000;
const MAX_ROWS: usize = 50_000_000;
const TIMES: [Column; 4] = [Column::Submit, Column::Eligible, Column::Start, Column::End];

/// What an export does not say of itself.
#[derive(Clone, Debug)]
pub struct Reading {
    /// That of the machine on which `sacct` ran.
    pub zone: TimeZone,
    pub date_order: Option<DateOrder>,
    /// Times may have lost their seconds.
    pub whole_minutes: bool,
    /// The one to take, of an export that has several.
    pub cluster: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct ExportError {
    /// Counts from 1.
    pub line: u64,
    pub cause: String,
}

impl ExportError {
    pub(super) fn new(line: u64, cause: impl ToString) -> Self {
        Self { line, cause: cause.to_string() }
    }
}

/// It holds a few hundred bytes for each row, and none of the text.
pub struct Export {
    /// In order.
    pub(super) rows: Vec<Row>,
    columns: Columns,
    cluster: Option<String>,
    summary: Imported,
}

struct Gathering<'a> {
    parser: Parser<'a>,
    delimiter: char,
    rows: Vec<Row>,
    steps: Vec<((JobId, u32), u64, StepRow)>,
    tally: Tally,
    summary: Imported,
}

impl Export {
    pub fn read(input: impl BufRead, reading: &Reading) -> Result<Self, ExportError> {
        let export = Self::read_any(input, reading)?;
        match (export.rows.is_empty(), export.summary.left_out.first()) {
            (false, _) => Ok(export),
            (true, None) => Err(ExportError::new(1, "it has no jobs; did sacct get -a and -S?")),
            (true, Some(it)) => {
                let cause = format!("no row can be used. Left out, {}", it.words());
                Err(ExportError::new(it.first_line, cause))
            }
        }
    }

    /// It may have no jobs.
    pub(super) fn read_any(input: impl BufRead, reading: &Reading) -> Result<Self, ExportError> {
        let mut table = Table::open(input)?;
        let columns = table.columns.clone();
        if let missing @ [_, ..] = &columns.missing()[..] {
            let noun = if missing.len() > 1 { "columns" } else { "column" };
            let cause = format!("the header lacks the {noun} {}", listed(missing));
            return Err(ExportError::new(table.header_line, cause));
        }
        let mut all = Gathering {
            parser: Parser::new(&columns, reading, table.delimiter == '|'),
            delimiter: table.delimiter,
            rows: Vec::new(),
            steps: Vec::new(),
            tally: Tally::default(),
            summary: Imported::default(),
        };
        let (mut held_back, mut evidence) = (Vec::new(), Evidence::new());
        while let Some((line, cells)) = table.next()? {
            for cell in TIMES.iter().filter_map(|it| cells.get(columns.place(*it)?)) {
                let order = &mut all.parser.clock.order;
                *order = order.or_else(|| evidence.weigh(line, cell.trim()));
            }
            held_back.push((line, cells));
            if evidence.unclear.is_none() {
                held_back.drain(..).try_for_each(|(line, cells)| all.take(line, cells))?;
            } else if held_back.len() > MOST_HELD_BACK {
                break;
            }
        }
        if let Some((line, cell)) = &evidence.unclear {
            let (parts, options) = evidence.doubt();
            let cause = format!(
                "the date {cell:?} may have {parts} first, and no other tells which: \
                 add --date-order {options}"
            );
            return Err(ExportError::new(*line, cause));
        }
        let Gathering { parser, rows, steps, mut tally, mut summary, .. } = all;
        let mut rows = tidy::rows(rows, &mut tally);
        summary.steps = tidy::attach(&mut rows, steps, &mut tally);
        summary.left_out = tally.into_list();
        summary.rows_left_out = summary.left_out.iter().map(|it| it.rows).sum();
        summary.notes = parser.notes();
        summary.until = Stamp(parser.latest);
        let cluster = parser.cluster;
        Ok(Self { rows, columns, cluster, summary })
    }

    /// How many rows `record` has to write.
    pub fn attempts(&self) -> u64 {
        self.rows.len() as u64
    }

    /// Writes it down as a journal. `progress` is told now and then how many attempts have ended.
    pub fn record(
        self,
        site: Option<Site>,
        recorder: &mut dyn Recorder,
        progress: &dyn Fn(u64),
    ) -> Result<(State, Imported), SimError> {
        let Self { mut rows, columns, cluster, mut summary } = self;
        let has_priorities = rows.iter().any(|row| row.priority > 0);
        let site = site::settle(site, cluster, &columns, &mut rows, &mut summary.notes);
        let since = rows.iter().map(|row| row.submit).min().unwrap_or(Time(0));
        let until = summary.until.0.max(since);
        for attempts in rows.chunk_by(|a, b| a.task() == b.task()) {
            let last = &attempts[attempts.len() - 1];
            let tasks = if last.start.is_some() { 1 } else { last.tasks.set().len() };
            summary.jobs += tasks;
            summary.earlier_attempts += attempts.len() as u64 - 1;
        }

        let spare = rows.iter().map(|row| row.id.max(row.origin)).max().unwrap_or(JobId::MIN);
        let mut scribe = Scribe::new(State::default(), recorder, JobId(spare.0 + 1));
        scribe.has_priorities = has_priorities;
        let Site { cluster, policy, accounts } = site;
        let draft = scribe.draft(cluster, &rows, until);
        summary.notes.extend(draft.notes.iter().cloned());
        scribe.configure(since, draft.cluster.clone(), Some(policy))?;
        let left_out = summary.left_out.iter();
        let left_out =
            left_out.map(|it| format!("{} left out, as {}", counted(it.rows, "row"), it.reason));
        let notes = left_out.chain(summary.notes.iter().cloned());
        scribe.write(since, notes.map(|it| remarks::note(&it)).collect())?;
        if !accounts.is_empty() {
            let by = duly_core::Uid(0);
            scribe.write(since, vec![Fact::RegistryEdited { edits: accounts, by }])?;
        }
        scribe.transcribe(&mut rows, &draft, progress)?;
        scribe.close(&mut rows, until)?;

        let state = scribe.state;
        let tasks = |job: &duly_core::Job| job.tasks.as_ref().map_or(1, |it| it.indexes.len());
        let live: u64 = state.jobs_from(JobId::MIN).map(|(job, _)| tasks(job)).sum();
        summary.running = state.running_jobs().count() as u64;
        (summary.waiting, summary.nodes) = (live - summary.running, state.cluster().nodes.len());
        (summary.since, summary.until) = (Stamp(since), Stamp(state.now()));
        Ok((state, summary))
    }
}

impl Gathering<'_> {
    fn take(&mut self, line: u64, cells: Vec<String>) -> Result<(), ExportError> {
        let columns = self.parser.columns;
        let state = columns.place(Column::State).and_then(|place| cells.get(place));
        // Exports that were put together have a header each.
        if state.is_some_and(|cell| cell.trim().eq_ignore_ascii_case("State")) {
            return Ok(());
        }
        self.summary.rows += 1;
        match self.parse(cells) {
            Ok(Parsed::Job(row)) => self.rows.push(Row { line, ..*row }),
            Ok(Parsed::Step(task, step)) => self.steps.push((task, line, step)),
            Ok(Parsed::Script) => self.summary.script_rows += 1,
            Err(Flaw::Row(reason, detail)) => self.tally.leave_out(line, &reason, detail),
            Err(Flaw::File(cause)) => return Err(ExportError::new(line, cause)),
        }
        if self.rows.len() + self.steps.len() > MAX_ROWS {
            let cause = format!("it may have {MAX_ROWS} jobs and steps at most; export less time");
            return Err(ExportError::new(line, cause));
        }
        Ok(())
    }

    fn parse(&mut self, mut cells: Vec<String>) -> Result<Parsed, Flaw> {
        let columns = self.parser.columns;
        let is_verbatim = self.delimiter == '|';
        let is_spare = |cells: &[String]| {
            cells.len() > columns.count && cells.last().is_some_and(|it| it.trim().is_empty())
        };
        let spare = if is_verbatim { usize::from(columns.ends_with_delimiter) } else { usize::MAX };
        if self.delimiter == ',' && cells.len() > columns.count {
            let ends_list = |it: &String| !it.trim().is_empty();
            if cells[columns.count..].iter().any(ends_list) || !columns.ends_with_delimiter {
                cells = rejoin_lists(cells);
            }
        }
        for _ in 0..spare.min(cells.len()) {
            if is_spare(&cells) {
                cells.pop();
            }
        }
        let sizes =
            || format!("{}, and the header {}", counted(cells.len() as u64, "cell"), columns.count);
        if cells.len() < columns.count && is_verbatim {
            return Err(Flaw::row("it has too few cells", sizes()));
        }
        if cells.len() <= columns.count {
            // A spreadsheet may leave out the empty cells that a row ends with.
            return self.parser.parse(&cells);
        }
        let mut ways = readings(&cells, columns, self.delimiter);
        let found = ways.find_map(|cells| self.parser.parse(&cells).ok());
        let whole = || is_spare(&cells).then(|| self.parser.parse(&cells).ok()).flatten();
        found.or_else(whole).ok_or_else(|| Flaw::row("it has too many cells", sizes()))
    }
}
