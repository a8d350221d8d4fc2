//! Notes on what a script's author probably did not mean, though Slurm accepts it.

use std::ffi::OsString;

use duly_core::{Limit, Memory, Refusal, RefusalKind, Submission};

use super::choices::{Choice, Choices, Origin};
use super::directives::Line;
use super::table::Key;
use super::{SBATCH, refused};
use crate::Failure;
use crate::syntax::{parse_mib, parse_span};

/// A bare number below this is more likely to mean GiB.
const FEW_MIB: u64 = 65;
/// Likewise. A program takes more than this of a GPU before it has done anything.
const FEW_GPU_MIB: u64 = 200;

/// A comment in the header that looks like a directive. `##SBATCH` is the way to turn one off.
pub(super) fn lookalike(line: Line) -> Option<String> {
    let text = String::from_utf8_lossy(line.text);
    let body = text.trim_start().strip_prefix('#')?;
    let mut words = body.trim_start_matches(['!', '$']).split_whitespace();
    let (keyword, first) = (words.next()?, words.next()?);
    if keyword.starts_with('#') || keyword.len() > 8 || !first.starts_with('-') && first != "hetjob"
    {
        return None;
    }
    let cause = match keyword {
        "SBATCH" | "DULY" if !text.starts_with('#') => "it is indented".to_owned(),
        "SBATCH" | "DULY" => format!("nothing may come between # and {keyword}"),
        // With a blank before it, this is how a script says how to submit it.
        "sbatch" if !body.starts_with("sbatch") => return None,
        _ if keyword.eq_ignore_ascii_case("SBATCH") => "SBATCH must be in capitals".to_owned(),
        _ if strsim::osa_distance(keyword, "SBATCH") <= 2 => {
            format!("{keyword} may be a misspelt SBATCH")
        }
        _ => return None,
    };
    Some(line.place(format!("this is a comment and no directive: {cause}")))
}

/// Directives after the first command, but for those of a script within the script.
pub(super) fn late_directives<'a>(
    command: Line<'a>,
    rest: impl Iterator<Item = Line<'a>>,
) -> Option<String> {
    let (mut document_end, mut late) = (here_document(command.text), Vec::new());
    for line in rest {
        match document_end {
            Some(end) if line.text.trim_ascii() == end => document_end = None,
            Some(_) => {}
            None if line.options().is_some() => late.push(line),
            None => document_end = here_document(line.text).filter(|_| !line.is_comment()),
        }
    }
    let what = match late.len().saturating_sub(1) {
        0 => "this directive is".to_owned(),
        more => format!("this directive and {more} more are"),
    };
    let first = late.first()?;
    let cause = match pasted(&String::from_utf8_lossy(command.text)) {
        Some(pasted) => format!("counts as a command, and holds {pasted}"),
        None => "is a command".to_owned(),
    };
    Some(first.place(format!("{what} not read, because line {} {cause}", command.number)))
}

/// The word that ends the here-document which this line begins.
fn here_document(text: &[u8]) -> Option<&[u8]> {
    let at = text.windows(2).position(|pair| pair == b"<<")?;
    let rest = &text[at + 2..];
    let rest = &rest[rest.iter().position(|byte| !b"- \t\\'\"".contains(byte))?..];
    let word = rest.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()?;
    word.first().is_some_and(|first| !first.is_ascii_digit()).then_some(word)
}

/// `-output=x` is `-o` with the value `utput=x`.
pub(super) fn one_dash(line: Line, words: &[OsString]) -> Option<String> {
    words.iter().filter_map(|word| word.to_str()?.strip_prefix('-')).find_map(|word| {
        let name =
            word.split('=').next().filter(|name| name.len() > 2 && !name.starts_with('-'))?;
        let (letter, value) = word.split_at_checked(1)?;
        SBATCH.rows().any(|row| row.long == name).then(|| {
            line.place(format!("with one dash this is -{letter} {value}; did you mean --{name}?"))
        })
    })
}

/// Names the first of the dashes, quotes and spaces that word processors put in place of plain ones.
pub(super) fn pasted(text: &str) -> Option<String> {
    let found = text.chars().find(|c| {
        matches!(
            c,
            '\u{A0}' | '\u{AD}' | '\u{2000}'..='\u{201F}' | '\u{202F}' | '\u{2212}' | '\u{FEFF}'
        )
    })?;
    Some(format!("U+{:04X}, as pasted text may; type it again", u32::from(found)))
}

/// A name that is empty, or that a guide left for its reader to fill in, can be nobody's.
pub(super) fn check_placeholders(choices: &Choices) -> Result<(), Failure> {
    let kinds = [
        (Key::Account, RefusalKind::UnknownAccount),
        (Key::Qos, RefusalKind::UnknownQos),
        (Key::Partition, RefusalKind::UnknownPartition),
        (Key::Reservation, RefusalKind::UnknownReservation),
    ];
    for (key, kind) in kinds {
        let is_missing = |text: &str| text.is_empty() && key != Key::Reservation;
        let empty = || "the name is empty; is a shell variable unset?".to_owned();
        choices.read(key, |text| {
            match is_missing(text).then(empty).or_else(|| placeholder(text)) {
                Some(cause) if kind == RefusalKind::UnknownPartition => {
                    let refusal = Refusal::new(kind, cause);
                    Err(Refusal {
                        subject: if text.is_empty() { "(null)" } else { text }.into(),
                        ..refusal
                    }
                    .into())
                }
                cause => cause.map_or(Ok(()), |cause| Err(refused(kind)(cause))),
            }
        })?;
    }
    Ok(())
}

fn placeholder(text: &str) -> Option<String> {
    let start = text.find('<')?;
    let word = &text[start..=start + text[start..].find('>')?];
    Some(format!("{word} is a placeholder; put your own value in its place"))
}

/// Notes on the options of one component, which have been found valid.
pub(super) fn options(choices: &Choices, submission: &Submission) -> Vec<String> {
    let mut seen = Vec::new();
    let mut notes = Vec::new();
    for choice in choices.all.iter().rev().filter(|choice| !choice.is_carried) {
        let winner = seen.iter().find(|it: &&&Choice| it.given.row.long == choice.given.row.long);
        let note = match winner {
            Some(winner) => replaced(choice, winner),
            None => {
                seen.push(choice);
                unexpanded(choice).or_else(|| spelling(choice, submission))
            }
        };
        notes.extend(note.map(|note| choice.origin.place(note)));
    }
    notes.reverse();
    notes.extend(shared_file(choices, submission));
    notes.extend(never_sliced(choices, submission));
    notes
}

fn replaced(choice: &Choice, winner: &Choice) -> Option<String> {
    let (Origin::Directive(_), name) = (choice.origin, choice.name()) else { return None };
    if choice.given.value == winner.given.value {
        return None;
    }
    match (winner.origin, choice.given.id) {
        (Origin::Variable, _) => {
            Some(format!("the variable {} overrides {name}", winner.given.variable?))
        }
        (
            Origin::Directive(later),
            Key::Gres
            | Key::Bandwidth
            | Key::Hardware
            | Key::Export
            | Key::Constraint
            | Key::Licenses
            | Key::Dependency,
        ) => Some(format!(
            "this {name} is lost: line {} replaces it; give one list with commas",
            later.number
        )),
        _ => None,
    }
}

fn unexpanded(choice: &Choice) -> Option<String> {
    let Origin::Directive(_) = choice.origin else { return None };
    let (name, value) = (choice.name(), choice.given.text());
    let is_path = matches!(choice.given.id, Key::Output | Key::Error | Key::Input | Key::Chdir);
    let after_dollar = value.split('$').skip(1);
    let mut starts = after_dollar.filter_map(|rest| rest.chars().next());
    if starts.any(|c| c.is_ascii_alphanumeric() || "_{(".contains(c)) || value.contains('`') {
        let advice = if is_path { "; use %j, %x or %u, or" } else { ";" };
        return Some(format!(
            "variables and commands are not expanded, so {name} is {value}{advice} give it on the \
             command line"
        ));
    }
    if is_path && value.starts_with('~') {
        return Some(format!("~ is not expanded, so {name} is below a directory of that name"));
    }
    let pasted = pasted(&value).map(|pasted| format!("the value of {name} holds {pasted}"));
    pasted.or_else(|| placeholder(&value))
}

/// Values that Duly reads and Slurm does not, and one that both read too literally.
fn spelling(choice: &Choice, submission: &Submission) -> Option<String> {
    let (name, text) = (choice.name(), choice.given.text());
    let lower = text.trim().to_ascii_lowercase();
    let is_number = lower.bytes().all(|byte| byte.is_ascii_digit());
    let plain = match (choice.given.id, submission.request.memory) {
        (Key::Time | Key::TimeMin, _) => {
            let has_units = lower.starts_with(|c: char| c.is_ascii_digit() || c == '.')
                && lower.contains(|c: char| c.is_ascii_alphabetic());
            let minutes = parse_span(&text).ok()?.0.unsigned_abs().div_ceil(60_000);
            has_units.then(|| format!("{}:{:02}:00", minutes / 60, minutes % 60))
        }
        (Key::Mem, Memory::PerNode(mib))
        | (Key::MemPerCpu, Memory::PerCpu(mib))
        | (Key::MemPerGpu, Memory::PerGpu(mib))
            if is_number && mib < FEW_MIB =>
        {
            return Some(format!("{name}={text} is {mib} MiB; did you mean {mib}G?"));
        }
        (Key::GpuMem, _) if is_number => {
            let mib = submission.request.wants().gpu_memory_mib.filter(|mib| *mib < FEW_GPU_MIB)?;
            return Some(format!("{name}={text} is {mib} MiB; did you mean {mib}G?"));
        }
        (Key::Mem | Key::MemPerCpu | Key::MemPerGpu, _) if lower.contains(['.', 'i', ' ']) => {
            parse_mib(&text).ok().map(|mib| format!("{mib}M"))
        }
        _ => None,
    };
    plain.map(|plain| format!("Slurm would refuse {name}={text}; both systems read {plain}"))
}

fn never_sliced(choices: &Choices, submission: &Submission) -> Option<String> {
    let (request, choice) = (&submission.request, choices.last(Key::Checkpointable)?);
    let least = request.checkpointing()?.least_slice.map(Limit::Finite);
    let cause = match request.wants() {
        wants if wants.max_cost.is_some() => "a job with --max-cost is neither sliced nor moved",
        wants if wants.seeks_cheapest => "a job with --cheapest is neither sliced nor moved",
        _ if least.zip(request.limit).is_some_and(|(least, limit)| least >= limit) => {
            "its least slice is no shorter than the time limit"
        }
        _ => return None,
    };
    Some(choice.origin.place(format!("--checkpointable has no effect: {cause}")))
}

fn shared_file(choices: &Choices, submission: &Submission) -> Vec<String> {
    let is_array = submission.array.as_ref().is_some_and(|array| array.indexes.len() > 1);
    let appends = submission.spec.program.as_ref().is_some_and(|program| program.append_output);
    let note = |choice: &Choice| {
        let pattern = choice.given.text();
        let mut symbols = pattern.split('%').skip(1);
        let differs =
            symbols.any(|it| it.trim_start_matches(char::is_numeric).starts_with(['a', 'j', 'J']));
        let is_file = !matches!(&*pattern, "" | "none") && !pattern.starts_with("/dev/");
        let note = format!("every task of the array writes over {pattern}; put %a in its name");
        (is_array && is_file && !differs && !appends).then(|| choice.origin.place(note))
    };
    [Key::Output, Key::Error].into_iter().filter_map(|key| note(choices.last(key)?)).collect()
}
