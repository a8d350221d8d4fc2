//! The value of `--constraint`.

use duly_core::{Features, Name};

use super::SyntaxError;

const MAX_BYTES: usize = 1024;
const MAX_CHOICES: usize = 64;
const MAX_DEPTH: usize = 16;
const FORMS: &str = "join features with & (and) or | (or), and group them with parentheses";

/// Any one of these lists, with all of its features.
type Choices = Vec<Vec<Name>>;

/// `a&(b|c)`. A comma means `&`. As in Slurm, operators apply from left to right, with no precedence.
pub fn parse_features(text: &str) -> Result<Features, SyntaxError> {
    let error = |advice: String| SyntaxError::new(text, "a constraint that Duly can meet", advice);
    if text.len() > MAX_BYTES {
        return Err(error(format!("it may have at most {MAX_BYTES} bytes")));
    }
    if text.contains(['[', ']', '*']) {
        return Err(error(format!("brackets and counts are not supported; {FORMS}")));
    }
    let mut rest = text.trim();
    if rest.is_empty() {
        return Ok(Features::default());
    }
    let choices = read_expression(&mut rest, 0).map_err(error)?;
    if rest.is_empty() { Ok(Features(choices)) } else { Err(error(FORMS.into())) }
}

fn read_expression(rest: &mut &str, depth: usize) -> Result<Choices, String> {
    let mut choices = read_operand(rest, depth)?;
    while let Some((operator @ ("&" | "," | "|"), after)) = rest.split_at_checked(1) {
        *rest = after;
        let others = read_operand(rest, depth)?;
        if operator == "|" {
            choices.extend(others);
        } else {
            let with_each = |one: &Vec<Name>| {
                others.iter().map(|other| [&one[..], other].concat()).collect::<Choices>()
            };
            choices = choices.iter().flat_map(with_each).collect();
        }
        choices.iter_mut().for_each(tidy);
        tidy(&mut choices);
        if choices.len() > MAX_CHOICES {
            return Err(format!("it may allow at most {MAX_CHOICES} combinations of features"));
        }
    }
    Ok(choices)
}

/// Equal constraints then compare equal, however they were typed.
fn tidy<T: Ord>(list: &mut Vec<T>) {
    list.sort();
    list.dedup();
}

fn read_operand(rest: &mut &str, depth: usize) -> Result<Choices, String> {
    if let Some(inside) = rest.trim_start().strip_prefix('(') {
        if depth == MAX_DEPTH {
            return Err(format!("parentheses may nest at most {MAX_DEPTH} deep"));
        }
        *rest = inside;
        let choices = read_expression(rest, depth + 1)?;
        *rest = rest.strip_prefix(')').ok_or(FORMS)?.trim_start();
        return Ok(choices);
    }
    let (name, after) = rest.split_at(rest.find(['&', ',', '|', '(', ')']).unwrap_or(rest.len()));
    *rest = after;
    match name.trim() {
        "" => Err(FORMS.into()),
        name => Ok(vec![vec![name.into()]]),
    }
}
