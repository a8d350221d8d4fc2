//! What follows a telling word. A script may be in any language, so all the rest of the statement
//! is taken for secret. The likely values in it are marked too, to be looked for elsewhere.

use std::ops::Range;

use super::secrets::{Cause, Find, is_of_name, stretches};
use super::telling::{is_client, is_secret_name};

const QUOTES: [char; 2] = ['"', '\''];
const OPERATORS: [&str; 10] = [":-", ":=", "==", "!=", "+=", "<-", "=>", "=", ":", ","];
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "token "];
const PROGRAMS: [&str; 5] = [".py", ".sh", ".R", ".jl", ".x"];
/// So that a long line of telling words takes no time by its square.
const LONGEST_VALUE: usize = 1024;

/// Where a secret may begin, and what led to it.
struct Lead {
    start: usize,
    /// It is a space after an option, and empty after any other bare word.
    operator: &'static str,
}

pub(super) fn find(text: &str) -> Vec<Find> {
    let (mut found, mut start, mut hidden_to) = (Vec::new(), 0, 0);
    while start < text.len() {
        let end = joined_end(text, start);
        let line = &text[start..end];
        let (has_document, mut fed) = (line.contains("<<"), Vec::<Range<usize>>::new());
        let (mut has_told, mut is_first) = (false, true);
        for word in stretches(line, is_of_name).map(|it| it.start + start..it.end + start) {
            let name = &text[word.clone()];
            if ["echo", "printf"].contains(&name) && fed.last().is_none_or(|it| it.end < word.end) {
                fed.push(printed(&text[..end], word.end));
            }
            let tells = is_secret_name(name) || is_client(name);
            if tells {
                let before = fed.partition_point(|it| it.end < word.start);
                for range in fed.drain(..before).filter(|it| !is_reference(&text[it.clone()])) {
                    found.extend(values(text, range.start, "=").into_iter().map(named));
                    found.push((range, Cause::Beside));
                }
            }
            let lead = match tells {
                true => after_name(text, &word, has_document),
                false => after_option(text, &word, has_told),
            };
            has_told |= tells;
            let Some(lead) = lead.filter(|it| has_document || !is_reference(&text[it.start..]))
            else {
                continue;
            };
            // One on the last line of another's statement may go on further.
            let may_go_on =
                std::mem::take(&mut is_first) || is_blank(&text[lead.start..end.max(lead.start)]);
            if lead.start >= hidden_to || (end >= hidden_to && may_go_on) {
                hidden_to = hidden_to.max(statement_end(text, start, &lead));
                let rest = lead.start..lead.start + text[lead.start..hidden_to].trim_end().len();
                if !is_blank(&text[rest.clone()]) {
                    found.extend(quoted(text, rest.clone()).into_iter().map(named));
                    found.push((rest, Cause::Beside));
                }
            }
            let own = values(&text[..hidden_to], lead.start, lead.operator);
            found.extend(own.into_iter().map(named));
        }
        start = end;
    }
    found.retain(|(range, cause)| *cause == Cause::Beside || !is_reference(&text[range.clone()]));
    found
}

fn named(range: Range<usize>) -> Find {
    (range, Cause::Named)
}

fn is_blank(text: &str) -> bool {
    text.chars().all(|it| it.is_whitespace() || "\"'()[]{},;:\\".contains(it))
}

/// Past the line feed.
fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |at| from + at + 1)
}

/// Past the lines that a shell reads as one.
fn joined_end(text: &str, start: usize) -> usize {
    let mut end = line_end(text, start);
    while end < text.len() && text[start..end].trim_end().ends_with(['\\', '|']) {
        end = line_end(text, end);
    }
    end
}

fn past_spaces(text: &str, from: usize) -> usize {
    text.len() - text[from..].trim_start_matches([' ', '\t']).len()
}

fn past_breaks(text: &str, from: usize) -> usize {
    let mut rest = text[from..].trim_start();
    while let Some(more) = rest.strip_prefix('\\').filter(|it| it.starts_with(['\r', '\n'])) {
        rest = more.trim_start();
    }
    text.len() - rest.len()
}

fn after_name(text: &str, word: &Range<usize>, has_document: bool) -> Option<Lead> {
    let (before, name, rest) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
    let closed = text.len() - rest.trim_start_matches(['"', '\'', ']']).len();
    let at = past_spaces(text, closed);
    let operator = OPERATORS.into_iter().find(|it| text[at..].starts_with(it)).unwrap_or_default();
    let is_path = before.ends_with('/') && !is_client(name) || rest.starts_with('/');
    let is_mention = is_path
        || before.ends_with('$')
        || before.ends_with("${")
        || rest.starts_with("()")
        || PROGRAMS.iter().any(|it| name.ends_with(it));
    let is_listed = ["", ","].contains(&operator) || (is_path && operator == ":");
    if is_mention && is_listed && !has_document {
        return None;
    }
    let start = past_spaces(text, at + operator.len());
    Some(Lead {
        start,
        operator: if operator.is_empty() && name.starts_with('-') { " " } else { operator },
    })
}

/// As in `curl -u ada:x`, `curl -uada:x`, and `-p x` or `-px` once a word has told.
fn after_option(text: &str, word: &Range<usize>, has_told: bool) -> Option<Lead> {
    let name = &text[word.clone()];
    let letters = name.strip_prefix('-')?;
    if has_told && letters.starts_with('p') {
        return Some(Lead { start: past_spaces(text, word.start + 2), operator: " " });
    }
    let is_short = !letters.starts_with('-');
    let start = match text[word.end..].chars().next()? {
        ':' | '@' | '"' | '\'' if letters.starts_with(['u', 'U']) => word.start + 2,
        ' ' | '\t' | '=' if name.ends_with("-user") || is_short && name.ends_with(['u', 'U']) => {
            past_breaks(text, word.end + 1)
        }
        _ => return None,
    };
    let (user, password) = text[start..word_end(text, start)].split_once(':')?;
    let is_group = user.trim_start_matches(QUOTES).bytes().all(|it| it.is_ascii_digit());
    (!is_group && !password.starts_with("//"))
        .then_some(Lead { start: start + user.len() + 1, operator: "=" })
}

/// Whether it begins with a value that only says where the secret comes from.
fn is_reference(text: &str) -> bool {
    let inner = text.strip_prefix('"').unwrap_or(text);
    let value = SCHEMES.iter().find_map(|it| inner.strip_prefix(it)).unwrap_or(inner);
    let Some(variable) = value.strip_prefix('$') else { return false };
    let rest = match ["(cat ", "(<"].iter().find_map(|it| variable.strip_prefix(it)) {
        Some(file) => {
            let is_of_path = |it: char| it.is_alphanumeric() || " ~/._-$\"{}".contains(it);
            file.trim_start_matches(is_of_path).strip_prefix(')')
        }
        None => {
            let bare = variable.strip_prefix('{').unwrap_or(variable);
            let rest = bare.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
            let name = &bare[..bare.len() - rest.len()];
            // A password that begins with `$` is likelier than a variable in mixed case.
            let has_one_case = name == name.to_uppercase() || name == name.to_lowercase();
            Some(rest.strip_prefix('}').unwrap_or(rest))
                .filter(|_| has_one_case && !name.is_empty())
        }
    };
    let rest = rest.and_then(|rest| match inner.len() < text.len() {
        true => rest.strip_prefix('"'),
        false => Some(rest.strip_prefix('"').unwrap_or(rest)),
    });
    rest.is_some_and(|it| it.chars().next().is_none_or(|it| it.is_whitespace() || it == ';'))
}

/// The first of the bytes that is outside quotes and has no backslash before it.
fn unquoted(text: &str, mut is_wanted: impl FnMut(usize, u8) -> bool) -> Option<usize> {
    let (mut quote, mut is_escaped) = (None, false);
    text.bytes().enumerate().position(|(at, byte)| {
        match (std::mem::take(&mut is_escaped), quote, byte) {
            (true, ..) => {}
            (_, _, b'\\') => is_escaped = true,
            (_, Some(open), _) => quote = quote.filter(|_| byte != open),
            (_, None, b'"' | b'\'') => quote = Some(byte),
            _ => return is_wanted(at, byte),
        }
        false
    })
}

fn word_end(text: &str, start: usize) -> usize {
    let most = (0..=text.len().min(start + LONGEST_VALUE)).rfind(|at| text.is_char_boundary(*at));
    let near = &text[start..most.unwrap_or(start)];
    start + unquoted(near, |_, byte| byte.is_ascii_whitespace()).unwrap_or(near.len())
}

/// What an `echo` prints, up to the pipe or the file that it goes to.
fn printed(line: &str, from: usize) -> Range<usize> {
    let mut start = past_spaces(line, from);
    if ["-n ", "-e "].iter().any(|it| line[start..].starts_with(it)) {
        start = past_spaces(line, start + 2);
    }
    let end = unquoted(&line[start..], |_, byte| b"|>".contains(&byte));
    start..end.map_or(line.len(), |at| start + line[start..start + at].trim_end().len())
}

/// It goes on while a quote or a bracket is open, after a backslash, until a value has come, over
/// YAML's deeper lines, and to the end of a here-document.
fn statement_end(text: &str, start: usize, lead: &Lead) -> usize {
    let first = past_spaces(text, start);
    if text[first..].starts_with('#') {
        return joined_end(text, lead.start);
    }
    let (mut depth, mut has_value) = (0_usize, false);
    // A shell's `NAME=` sets it to nothing.
    let is_of_shell = text[..lead.start].ends_with('=') && !text[..lead.start].ends_with(" =");
    let awaits_value = !lead.operator.trim().is_empty() && !is_of_shell;
    let mut judged_to = lead.start;
    let is_end = |at: usize, byte: u8| {
        let at = start + at;
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'\n' if at >= lead.start && depth == 0 => {
                let own = text[judged_to..at].trim();
                has_value |= !is_blank(own) && !own.starts_with('#');
                judged_to = at;
                let next = text[at..].trim_start_matches(['\r', '\n']);
                let indent = past_spaces(next, 0);
                let is_deeper = indent > first - start || next[indent..].starts_with("- ");
                let is_nested = is_deeper && (lead.operator == ":" || !has_value);
                return !(is_nested || own.ends_with('\\') || awaits_value && !has_value);
            }
            _ => {}
        }
        false
    };
    let end = unquoted(&text[start..], is_end).map_or(text.len(), |at| start + at);
    document_end(text, start..end).unwrap_or(end)
}

fn document_end(text: &str, statement: Range<usize>) -> Option<usize> {
    let mark = text[statement.clone()].split_once("<<")?.1;
    let mark = mark.trim_start_matches(['-', ' ', '"', '\'', '\\']);
    let mark = mark.split(|it: char| !it.is_alphanumeric() && it != '_').next()?;
    let mut end = statement.end;
    let is_closed = text[end..].split_inclusive('\n').any(|line| {
        let is_last = !mark.is_empty() && line.trim() == mark;
        end += if is_last { 0 } else { line.len() };
        is_last
    });
    is_closed.then_some(end)
}

/// The first word, as a whole and up to a mark that may end it. In YAML, the line too.
fn values(text: &str, from: usize, operator: &str) -> Vec<Range<usize>> {
    let start = past_breaks(text, from);
    let scheme = SCHEMES.iter().find(|it| text[start..].starts_with(**it));
    let start = start + scheme.map_or(0, |it| it.len());
    let end = word_end(text, start);
    let word = &text[start..end];
    let after = text[end..].trim_start_matches([' ', '\t']);
    let is_last = after.is_empty() || after.starts_with(['\r', '\n', ';']);
    let is_prose =
        operator.is_empty() && !is_last && word.bytes().all(|it| it.is_ascii_alphabetic());
    let is_other = operator.trim().is_empty() && word.starts_with(['-', '<', '>', '|']);
    if is_prose || is_other || is_blank(word) {
        return Vec::new();
    }
    let part = word.find(|it| "\"',;&)}".contains(it)).map_or(end, |at| start + at);
    let mut all = vec![start..end, start..part];
    if operator == ":" {
        let line = text[start..].bytes().take(LONGEST_VALUE).position(|it| it == b'\n');
        let line = line.map_or(text.len(), |at| start + at);
        all.extend((line - start <= LONGEST_VALUE).then_some(start..line));
    }
    all
}

/// The strings in it, but for those that name a secret to look up, as in `environ["API_KEY"]`.
fn quoted(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (text, mut from, mut all) = (&text[..within.end], within.start, Vec::new());
    while let Some(open) = text[from..].find(QUOTES).map(|at| from + at) {
        let Some(length) = text[open + 1..].find(&text[open..=open]) else { break };
        let string = open + 1..open + 1 + length;
        from = string.end + 1;
        if !(text[..open].ends_with(['[', '(']) && is_secret_name(&text[string.clone()])) {
            all.push(string);
        }
    }
    all
}
