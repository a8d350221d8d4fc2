//! The `#SBATCH` and `#DULY` lines at the head of a script.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::choices::{Choices, Origin};
use super::{SBATCH, error, heterogeneous, misuse};
use crate::Failure;
use crate::options::Stop;

const MAX_DIRECTIVE_BYTES: usize = 1 << 20;
const MOST_SHOWN_BYTES: usize = 200;

/// Where a directive is, for messages.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    file: &'a str,
    number: usize,
    text: &'a [u8],
}

/// What a header holds besides options.
#[derive(Default)]
pub(super) struct Header {
    /// Slurm complains of a bad value before it complains of a stray word, so this waits.
    pub stray_word: Option<Failure>,
    pub has_directives: bool,
    /// The keyword of another scheduler's directives, if there are any.
    pub foreign: Option<&'static str>,
}

pub(super) fn read<'a>(
    file: &'a str,
    script: &'a [u8],
    choices: &mut Choices<'a>,
) -> Result<Header, Stop> {
    let texts = script.split(|byte| *byte == b'\n');
    let mut lines = (1..).zip(texts).map(|(number, text)| Line { file, number, text });
    let (mut header, mut directives, mut bytes) = (Header::default(), Vec::new(), 0);
    while let Some(line) = lines.next() {
        if let Some(options) = line.options() {
            bytes += line.text.len();
            if bytes > MAX_DIRECTIVE_BYTES {
                let cause = format!("its directives may take at most {MAX_DIRECTIVE_BYTES} bytes");
                return Err(error("Batch script is too large").because(cause).into());
            }
            directives.push((line, line.split(options)?));
        } else if matches!(line.text.trim_ascii(), [] | [b'#', ..]) {
            let starts = |keyword: &&str| after_keyword(line.text, keyword).is_some();
            header.foreign = header.foreign.or(["#PBS", "#BSUB"].into_iter().find(starts));
        } else {
            if let Some(late) = lines.find(|later| later.options().is_some()) {
                let (late, first) = (late.number, line.number);
                let note =
                    format!("line {late} is not read as a directive: line {first} is a command");
                choices.notes.push(note);
            }
            break;
        }
    }
    directives.retain(|(_, words)| !words.is_empty());
    header.has_directives = !directives.is_empty();
    header.stray_word = parse(directives, choices)?;
    Ok(header)
}

/// Returns the complaint about the first word that is no option.
fn parse<'a>(
    directives: Vec<(Line<'a>, Vec<OsString>)>,
    choices: &mut Choices<'a>,
) -> Result<Option<Failure>, Stop> {
    let mut directives = directives.into_iter().peekable();
    while let Some((line, mut words)) = directives.next() {
        if let Some((_, next)) = directives.peek_mut().filter(|_| awaits_value(&words)) {
            next.splice(0..0, words.pop());
        }
        let parsed = SBATCH.parse(&words).map_err(|stop| match stop {
            Stop::Fail(failure) => line.blame(failure).into(),
            print => print,
        })?;
        let stray = parsed.operands.first().map(|word| word.to_string_lossy().into_owned());
        choices.add(parsed, Origin::Directive(line));
        match stray.as_deref() {
            None => {}
            Some("hetjob" | "packjob") => return Err(line.blame(heterogeneous()).into()),
            Some(word) => {
                let failure = misuse(format!("Invalid directive found in batch script: {word}"))
                    .because("put quotes around a value with blanks, and # before a remark");
                return Ok(Some(line.blame(failure)));
            }
        }
    }
    Ok(None)
}

/// The directives are one command line, so an option at the end of one takes the next word.
fn awaits_value(words: &[OsString]) -> bool {
    SBATCH.parse(words).is_err() && SBATCH.parse(&[words, &[OsString::new()]].concat()).is_ok()
}

fn after_keyword<'a>(text: &'a [u8], keyword: &str) -> Option<&'a [u8]> {
    let rest = text.strip_prefix(keyword.as_bytes())?;
    (!rest.first().is_some_and(u8::is_ascii_alphanumeric)).then_some(rest)
}

impl<'a> Line<'a> {
    fn options(self) -> Option<&'a [u8]> {
        self.text.strip_prefix(b"#SBATCH").or_else(|| after_keyword(self.text, "#DULY"))
    }

    /// Quotes group, a backslash escapes, and `#` starts a remark. Nothing is expanded.
    fn split(self, text: &[u8]) -> Result<Vec<OsString>, Failure> {
        let mut words = Vec::new();
        let (mut word, mut quote, mut word_from) = (None::<Vec<u8>>, None, 0);
        let mut bytes = text.iter().copied().enumerate();
        while let Some((at, byte)) = bytes.next() {
            match (byte, quote) {
                (b'\\', _) => word.get_or_insert_default().extend(bytes.next().map(|(_, it)| it)),
                (_, Some(open)) if byte == open => quote = None,
                (b'"' | b'\'', None) => {
                    quote = Some(byte);
                    word.get_or_insert_default();
                }
                (b'#', None) => break,
                (_, None) if byte.is_ascii_whitespace() => {
                    if let Some(done) = word.take() {
                        words.push(done);
                        word_from = at;
                    }
                }
                _ => word.get_or_insert_default().push(byte),
            }
        }
        if let Some(open) = quote.map(char::from) {
            let (Self { file, number, .. }, rest) =
                (self, String::from_utf8_lossy(&text[word_from..]));
            let line =
                format!("sbatch: fatal: {file}: line {number}: Unmatched `{open}` in [{rest}]");
            return Err(Failure::new(1, line));
        }
        Ok(words.into_iter().chain(word).map(OsString::from_vec).collect())
    }

    /// Adds the line to a failure, and the usual reasons why one that looks right is not.
    pub fn blame(self, mut failure: Failure) -> Failure {
        let text = String::from_utf8_lossy(&self.text[..self.text.len().min(MOST_SHOWN_BYTES)]);
        failure
            .causes
            .insert(0, format!("{}, line {}: {}", self.file, self.number, text.trim_end()));
        if let Some(c) = text.chars().find(|c| is_typographic(*c)) {
            let code = u32::from(c);
            failure = failure
                .because(format!("it holds U+{code:04X}, as pasted text may; type it again"));
        }
        if text.contains('$') {
            failure = failure.because("variables and commands are not expanded in directives");
        }
        failure
    }
}

/// The dashes, quotes and spaces that word processors put in place of plain ones.
fn is_typographic(c: char) -> bool {
    matches!(
        c,
        '\u{A0}' | '\u{AD}' | '\u{2000}'..='\u{201F}' | '\u{202F}' | '\u{2212}' | '\u{FEFF}'
    )
}
