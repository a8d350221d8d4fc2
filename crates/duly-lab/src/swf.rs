//! The Standard Workload Format of the Parallel Workloads Archive, plain or gzipped.

use std::io::{self, BufRead, BufReader};

use duly_core::{MAX_LIMIT, Time};
use flate2::bufread::MultiGzDecoder;

const MAX_LINES: u64 = 50_000_000;
const MAX_LINE_BYTES: usize = 64 << 10;
/// Keeps every time within the years that a calendar can show.
const MAX_SECONDS: i64 = 100_000_000_000;
/// The format has 18 fields. The last that decides a schedule is the 9th.
const FEWEST_FIELDS: usize = 9;
const ALL_FIELDS: usize = 18;

/// A cleaned trace. Times are in seconds from `epoch`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// The header's `MaxProcs`.
    pub processors: Option<u32>,
    pub epoch: Time,
    /// By submission, and then by place in the file.
    pub jobs: Vec<TraceJob>,
    /// Records with no width, run time, limit or submission time, or too wide for the machine.
    pub dropped: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceJob {
    pub number: i64,
    pub submit_s: i64,
    /// No more than the limit.
    pub run_s: i64,
    pub limit_s: i64,
    pub width: u32,
    /// 0 if unknown, as is `group`.
    pub user: u32,
    pub group: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct TraceError {
    /// Counts from 1.
    pub line: u64,
    pub cause: String,
}

pub fn read_swf(mut input: impl BufRead) -> Result<Trace, TraceError> {
    let start =
        input.fill_buf().map_err(|error| TraceError { line: 1, cause: error.to_string() })?;
    match start {
        [0x1f, 0x8b, ..] => {
            read_text(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(input)))
        }
        _ => read_text(input),
    }
}

fn read_text(mut input: impl BufRead) -> Result<Trace, TraceError> {
    if let Ok([0xff, 0xfe, ..] | [0xfe, 0xff, ..]) = input.fill_buf() {
        let cause = "the file is in UTF-16; save it as UTF-8 or ASCII".to_owned();
        return Err(TraceError { line: 1, cause });
    }
    let (mut parser, mut text) = (Parser::default(), Vec::new());
    for line in 1.. {
        let result = match read_line(&mut input, &mut text) {
            Ok(false) => break,
            Ok(true) if line > MAX_LINES => {
                Err(format!("a trace may have {MAX_LINES} lines at most"))
            }
            Ok(true) => parser.line(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)),
            Err(error) => Err(format!("cannot read on from here: {error}")),
        };
        result.map_err(|cause| TraceError { line, cause })?;
    }
    Ok(parser.finish())
}

/// A line ends with LF, CRLF or CR. Returns false at the end of the input.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    loop {
        let buffer = input.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let (length, ending) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
        line.extend_from_slice(&buffer[..length]);
        input.consume(length + usize::from(ending.is_some()));
        if line.len() > MAX_LINE_BYTES {
            return Err(io::Error::other(format!("the line is over {MAX_LINE_BYTES} bytes long")));
        }
        match ending {
            Some(b'\r') if input.fill_buf()?.first() == Some(&b'\n') => {
                input.read_exact(&mut [0])?
            }
            Some(_) => {}
            None if length == 0 => return Ok(!line.is_empty()),
            None => continue,
        }
        return Ok(true);
    }
}

#[derive(Default)]
struct Parser {
    trace: Trace,
    /// For each job, the larger of its two processor counts.
    largest_counts: Vec<i64>,
    /// How many fields the first record has.
    fields: Option<usize>,
}

impl Parser {
    fn line(&mut self, line: &[u8]) -> Result<(), String> {
        match line.trim_ascii() {
            // DOS ends a file with this byte.
            [] | [0x1a] => Ok(()),
            [b';', comment @ ..] => self.header(comment),
            record => self.record(record),
        }
    }

    fn header(&mut self, comment: &[u8]) -> Result<(), String> {
        let Some(colon) = comment.iter().position(|byte| *byte == b':') else { return Ok(()) };
        let key = comment[..colon].trim_ascii();
        let word = comment[colon + 1..].trim_ascii().split(u8::is_ascii_whitespace).next();
        let value = word.and_then(integer);
        if key.eq_ignore_ascii_case(b"MaxProcs") {
            let count =
                value.and_then(|count| u32::try_from(count).ok()).filter(|count| *count > 0);
            let shown = || shown(word.unwrap_or_default());
            let cause = || format!("MaxProcs is {}, not a number from 1 to {}", shown(), u32::MAX);
            self.trace.processors = Some(count.ok_or_else(cause)?);
        } else if key.eq_ignore_ascii_case(b"UnixStartTime") {
            // It only names the dates, so a trace that has none is played from 1970.
            let seconds = value.filter(|seconds| (0..MAX_SECONDS).contains(seconds));
            self.trace.epoch = Time::from_seconds(seconds.unwrap_or(0));
        }
        Ok(())
    }

    fn record(&mut self, line: &[u8]) -> Result<(), String> {
        let (mut fields, mut count) = ([&[][..]; ALL_FIELDS], 0);
        let mut rest = line;
        while count < ALL_FIELDS && !rest.is_empty() {
            let text = &rest[run_of(rest, false)..];
            (fields[count], rest) = text.split_at(run_of(text, true));
            count += usize::from(!text.is_empty());
        }
        let expected =
            *self.fields.get_or_insert(if count < FEWEST_FIELDS { ALL_FIELDS } else { count });
        if count < expected {
            return Err(format!(
                "a record has {expected} fields with spaces between them, and this line has {count}; \
                 a comment starts with ';'"
            ));
        }
        let field = |number: usize, name: &str, most: i64| match integer(fields[number - 1]) {
            Some(value) if value <= most => Ok(value),
            Some(value) => Err(format!("field {number} ({name}) is {value}; the most is {most}")),
            None => Err(format!(
                "field {number} ({name}) is {}, not a whole number",
                shown(fields[number - 1])
            )),
        };
        let number = field(1, "job number", i64::MAX)?;
        let submit_s = field(2, "submit time", MAX_SECONDS)?;
        let run_s = field(4, "run time", i64::MAX)?;
        let allocated = field(5, "allocated processors", i64::MAX)?;
        let requested = field(8, "requested processors", i64::MAX)?;
        let limit_s = field(9, "requested time", MAX_LIMIT.as_seconds())?;
        let id = |number: usize| {
            integer(fields[number - 1]).and_then(|id| id.try_into().ok()).unwrap_or(0)
        };

        let width = if requested > 0 { requested } else { allocated };
        match u32::try_from(width) {
            Ok(width @ 1..) if run_s > 0 && limit_s > 0 && submit_s >= 0 => {
                let (run_s, user, group) = (run_s.min(limit_s), id(12), id(13));
                self.trace.jobs.push(TraceJob {
                    number,
                    submit_s,
                    run_s,
                    limit_s,
                    width,
                    user,
                    group,
                });
                self.largest_counts.push(allocated.max(requested));
            }
            _ => self.trace.dropped += 1,
        }
        Ok(())
    }

    fn finish(self) -> Trace {
        let Self { mut trace, largest_counts, .. } = self;
        let size = trace.processors.map_or(i64::MAX, i64::from);
        let mut fits = largest_counts.iter().map(|count| *count <= size);
        trace.jobs.retain(|_| fits.next() == Some(true));
        trace.dropped += largest_counts.len() - trace.jobs.len();
        trace.jobs.sort_by_key(|job| job.submit_s);
        trace
    }
}

/// How many bytes at the start are all text, or else all spaces and control characters. It looks at
/// eight at a time, since splitting lines is otherwise a twentieth of a whole simulation.
#[inline(always)]
fn run_of(bytes: &[u8], is_text: bool) -> usize {
    const EACH: u64 = u64::MAX / 0xff;
    let mut length = 0;
    while let Some(chunk) = bytes[length..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let text = ((word & (0x7f * EACH)) + u64::from(0x7f - b' ') * EACH) | word;
        let others = (if is_text { !text } else { text }) & (0x80 * EACH);
        if others != 0 {
            return length + others.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + bytes[length..].iter().take_while(|byte| (**byte > b' ') == is_text).count()
}

/// Some logs write whole numbers as `12.00`.
fn integer(field: &[u8]) -> Option<i64> {
    let (sign, digits) = match field {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let mut value = 0_i64;
    for (place, byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' if place < 18 => value = value * 10 + i64::from(byte - b'0'),
            b'0'..=b'9' => value = value.checked_mul(10)?.checked_add((byte - b'0').into())?,
            b'.' if place > 0 && digits[place + 1..].iter().all(|it| *it == b'0') => break,
            _ => return None,
        }
    }
    (!digits.is_empty()).then_some(sign * value)
}

fn shown(field: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&field[..field.len().min(40)]))
}
