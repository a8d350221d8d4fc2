//! An export as rows of cells, however a spreadsheet has saved it.

use std::io::{self, BufRead, Cursor, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};
use flate2::bufread::MultiGzDecoder;

use super::ExportError;
use super::columns::Columns;

const DELIMITERS: [char; 4] = ['|', '\t', ';', ','];
/// Titles may come before the header, which is looked for in this much.
const HEAD_BYTES: u64 = 64 << 10;
const MAX_LINE_BYTES: usize = 4 << 20;
const MAX_UTF16_BYTES: u64 = 512 << 20;
const MAX_LINES: u64 = 200_000_000;

type Input<'a> = Box<dyn Read + 'a>;

pub(super) struct Table<'a> {
    pub columns: Columns,
    pub delimiter: char,
    /// Counts from 1.
    pub header_line: u64,
    reader: Reader<Input<'a>>,
    record: ByteRecord,
}

/// Whether a file that begins so is an export, and not a trace or a scenario.
pub fn is_export(start: &[u8]) -> bool {
    let Ok(text) = text_of(start) else { return false };
    // What was read before a compressed stream broke off is enough.
    let mut head = Vec::new();
    _ = text.take(HEAD_BYTES).read_to_end(&mut head);
    let head = String::from_utf8_lossy(&head);
    let is_named = |columns: Columns| columns.missing().len() <= 4;
    let mut lines = head.lines().filter(|line| !line.starts_with(['#', ';']));
    lines.any(|line| header_in(line).is_some_and(|(columns, _)| is_named(columns)))
}

fn header_in(line: &str) -> Option<(Columns, char)> {
    let header = |delimiter| Columns::of(&line.split(delimiter).collect::<Vec<_>>());
    DELIMITERS.into_iter().find_map(|delimiter| Some((header(delimiter)?, delimiter)))
}

fn text_of<'a>(mut input: impl BufRead + 'a) -> io::Result<Input<'a>> {
    let input: Input = match input.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(input)),
        &[first @ (0xff | 0xfe), 0xfe | 0xff, ..] => {
            let unit = if first == 0xff { u16::from_le_bytes } else { u16::from_be_bytes };
            let mut bytes = Vec::new();
            if input.take(MAX_UTF16_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_UTF16_BYTES {
                return Err(io::Error::other("it is too large for UTF-16; save it as UTF-8"));
            }
            let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
            Box::new(Cursor::new(String::from_utf16_lossy(&units)))
        }
        _ => Box::new(input),
    };
    Ok(Box::new(Lines { input, after_return: false, length: 0 }))
}

impl<'a> Table<'a> {
    pub fn open(input: impl BufRead + 'a) -> Result<Self, ExportError> {
        let unread = |error| ExportError::new(1, format!("it cannot be read: {error}"));
        let (mut input, mut head) = (text_of(input).map_err(unread)?, Vec::new());
        input.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(unread)?;
        let mut offset = 0;
        for (header_line, line) in (1..).zip(head.split_inclusive(|byte| *byte == b'\n')) {
            offset += line.len();
            let Some((columns, delimiter)) = header_in(&String::from_utf8_lossy(line)) else {
                continue;
            };
            let rest = Cursor::new(head[offset..].to_vec()).chain(input).chain(&b"\n"[..]);
            let reader = ReaderBuilder::new()
                .delimiter(delimiter as u8)
                // `sacct` itself never quotes.
                .quoting(delimiter != '|' || line.contains(&b'"'))
                .has_headers(false)
                .flexible(true)
                .buffer_capacity(1 << 16)
                .from_reader(Box::new(rest) as Input);
            return Ok(Self { columns, delimiter, header_line, reader, record: ByteRecord::new() });
        }
        let head = String::from_utf8_lossy(&head);
        let is_padded =
            |line: &str| Columns::of(&Vec::from_iter(line.split_whitespace())).is_some();
        let cause = match () {
            _ if head.trim().is_empty() => "it is empty",
            _ if head.starts_with("PK\u{3}\u{4}") => "it is a workbook; save its sheet as CSV",
            _ if head.lines().any(is_padded) => {
                "its columns are padded with spaces, and may be cut short; give sacct -P"
            }
            _ => "no line names sacct's columns, such as JobID and Submit; do not give sacct -n",
        };
        Err(ExportError::new(1, cause))
    }

    /// The next row that has anything in it, with its line.
    pub fn next(&mut self) -> Result<Option<(u64, Vec<String>)>, ExportError> {
        loop {
            let read = self.reader.read_byte_record(&mut self.record);
            let last = self.header_line + self.reader.position().line() - 1;
            let unread = |it| ExportError::new(last + 1, format!("cannot read on from here: {it}"));
            if !read.map_err(unread)? {
                return Ok(None);
            }
            let breaks = memchr::memchr_iter(b'\n', self.record.as_slice()).count() as u64;
            let line = last.saturating_sub(breaks);
            let delimiters = |cell| memchr::memchr_iter(self.delimiter as u8, cell).count();
            let holds_rows = |cell| delimiters(cell) + 1 >= self.columns.count;
            if breaks > 0 && self.record.iter().any(holds_rows) {
                return Err(ExportError::new(
                    line,
                    "a quote is left open, and takes in other rows",
                ));
            }
            if line > MAX_LINES {
                return Err(ExportError::new(
                    line,
                    format!("it may have {MAX_LINES} lines at most"),
                ));
            }
            // DOS ends a file with the byte 26.
            let is_blank = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, 0 | 26);
            if !self.record.as_slice().iter().all(is_blank) {
                let cells = self.record.iter().map(|it| String::from_utf8_lossy(it).into_owned());
                return Ok(Some((line, self.unwrapped(cells.collect()))));
            }
        }
    }

    /// A spreadsheet that did not split the lines saves each as one quoted cell.
    fn unwrapped(&self, mut cells: Vec<String>) -> Vec<String> {
        match &mut cells[..] {
            [line] if self.delimiter == '|' => return line.split('|').map(String::from).collect(),
            [first, .., last]
                if self.delimiter == '|' && first.starts_with('"') && last.ends_with('"') =>
            {
                first.remove(0);
                last.pop();
                cells.iter_mut().for_each(|cell| *cell = cell.replace("\"\"", "\""));
            }
            _ => {}
        }
        cells
    }
}

/// Ends each line with LF alone, and bounds its length.
struct Lines<'a> {
    input: Input<'a>,
    after_return: bool,
    length: usize,
}

impl Read for Lines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.input.read(buffer)?;
            let mut kept = read;
            if self.after_return || memchr::memchr(b'\r', &buffer[..read]).is_some() {
                kept = 0;
                for place in 0..read {
                    let byte = buffer[place];
                    if !(std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n')
                    {
                        buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                        kept += 1;
                    }
                }
            }
            let last_break = memchr::memrchr(b'\n', &buffer[..kept]);
            self.length = last_break.map_or(self.length + kept, |place| kept - place);
            if self.length > MAX_LINE_BYTES {
                return Err(io::Error::other(format!("a line has over {MAX_LINE_BYTES} bytes")));
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}

/// For a row with too many cells: joins those that commas within a host list or a list of resources
/// have parted.
pub(super) fn rejoin_lists(cells: Vec<String>) -> Vec<String> {
    let key = |cell: &str| Some(cell.split_once('=')?.0.to_owned()).filter(|it| !it.contains(' '));
    let mut joined: Vec<String> = Vec::new();
    for cell in cells {
        let goes_on = |last: &&mut String| {
            let keys: Option<Vec<_>> = last.split(',').map(key).collect();
            last.matches('[').count() > last.matches(']').count()
                || keys.zip(key(&cell)).is_some_and(|(keys, new)| !keys.contains(&new))
        };
        match joined.last_mut().filter(goes_on) {
            Some(last) => *last += &format!(",{cell}"),
            None => joined.push(cell),
        }
    }
    joined
}

/// The ways in which the cells that are too many can belong to one or two columns of free text.
pub(super) fn readings<'a>(
    cells: &'a [String],
    columns: &'a Columns,
    delimiter: char,
) -> impl Iterator<Item = Vec<String>> {
    const MOST_SHARED_OUT: usize = 16;
    let surplus = cells.len() - columns.count;
    let text = &columns.free_text;
    let pairs =
        text.iter().flat_map(|a| text.iter().filter(move |b| a < *b).map(move |b| (*a, *b)));
    let split = move |(a, b)| (1..surplus.min(MOST_SHARED_OUT)).map(move |count| (a, count, b));
    let ways = text.iter().map(move |it| (*it, surplus, usize::MAX)).chain(pairs.flat_map(split));
    ways.map(move |(one, count, other)| {
        let mut rest = cells;
        let mut take = |place| {
            let more = match place {
                _ if place == one => count,
                _ if place == other => surplus - count,
                _ => 0,
            };
            let own;
            (own, rest) = rest.split_at(1 + more);
            own.join(&delimiter.to_string())
        };
        (0..columns.count).map(&mut take).collect()
    })
}
