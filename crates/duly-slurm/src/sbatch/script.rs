//! Checks that a file is a script, and undoes what editors add to one.

use super::error;
use crate::Failure;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) fn wrap(command: &[u8]) -> Vec<u8> {
    [b"#!/bin/sh\n# This script was created by sbatch --wrap.\n\n", command, b"\n"].concat()
}

pub(super) fn clean(saved: &[u8], notes: &mut Vec<String>) -> Result<Vec<u8>, Failure> {
    let text = saved.strip_prefix(BYTE_ORDER_MARK).unwrap_or(saved);
    check(text)?;
    if text.len() < saved.len() {
        notes.push("the script's byte order mark is left out".into());
    }
    let script = without_carriage_returns(text);
    if script.len() < text.len() {
        notes.push("the script's CRLF line ends are read as LF".into());
    }
    Ok(script)
}

fn check(text: &[u8]) -> Result<(), Failure> {
    if text.is_empty() {
        return Err(error("Batch script is empty!"));
    }
    if text.trim_ascii().is_empty() {
        return Err(error("Batch script contains only whitespace!"));
    }
    if !text.starts_with(b"#!") {
        let failure = error("This does not look like a batch script.  The first")
            .then("sbatch: error: line must start with #! followed by the path to an interpreter.")
            .then("sbatch: error: For instance: #!/bin/sh");
        return Err(match text {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
                failure.because("it is UTF-16; save it as UTF-8")
            }
            [0x7F, b'E', b'L', b'F', ..] => failure.because("it is a program; run it with --wrap"),
            _ => failure,
        });
    }
    let first_line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if first_line.trim_ascii_end().contains(&b'\r') {
        return Err(error("Batch script contains DOS line breaks (\\r\\n)")
            .because("its lines end in CR alone; save it with LF or CRLF"));
    }
    if text.contains(&0) {
        return Err(error("The Slurm controller does not allow scripts that")
            .then("sbatch: error: contain a NULL character '\\0'."));
    }
    Ok(())
}

/// A file whose first line ends in CRLF was saved that way throughout. In any other, everything
/// from the first line that is not text may be data that the script unpacks, and is left alone.
fn without_carriage_returns(text: &[u8]) -> Vec<u8> {
    if !text.contains(&b'\r') {
        return text.to_vec();
    }
    let lines = || text.split_inclusive(|byte| *byte == b'\n');
    let is_dos = lines().next().is_some_and(|first| first.ends_with(b"\r\n"));
    let (mut script, mut read) = (Vec::with_capacity(text.len()), 0);
    for line in lines().take_while(|line| is_dos || is_text(line)) {
        let body = line.strip_suffix(b"\n").unwrap_or(line);
        let kept = body.iter().rposition(|byte| *byte != b'\r').map_or(0, |last| last + 1);
        script.extend(&body[..kept]);
        script.extend(&line[body.len()..]);
        read += line.len();
    }
    script.extend(&text[read..]);
    script
}

fn is_text(line: &[u8]) -> bool {
    let is_binary = |c: char| c.is_control() && !c.is_whitespace() && c != '\x1b';
    std::str::from_utf8(line).is_ok_and(|line| !line.contains(is_binary))
}
