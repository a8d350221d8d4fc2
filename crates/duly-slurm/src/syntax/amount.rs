//! Amounts of memory and of counted resources.

use duly_core::Pool;

use super::{SyntaxError, digits, scale, split_number};

/// An exbibyte, so that sums over a cluster cannot overflow.
const MAX_MIB: u64 = 1 << 40;
const MAX_POOLS: usize = 64;

/// `500` (MiB), `16G`, `16GB`, `16GiB`, `1.5G`. Every unit is binary. Rounds up.
pub fn parse_mib(text: &str) -> Result<u64, SyntaxError> {
    let error = |advice| SyntaxError::new(text, "an amount of memory", advice);
    let (number, unit) = split_number(text.trim());
    let unit = if unit.is_empty() { Some(1 << 20) } else { binary_unit(unit.trim_start()) };
    let bytes = unit.and_then(|unit| scale(number, unit));
    let bytes =
        bytes.ok_or_else(|| error("write a number of MiB, or add K, M, G or T, as in 16G"))?;
    let mib = u64::try_from(bytes.div_ceil(1 << 20)).ok().filter(|mib| *mib <= MAX_MIB);
    mib.ok_or_else(|| error("the most is 1024P"))
}

fn binary_unit(unit: &str) -> Option<u64> {
    let unit = unit.to_ascii_lowercase();
    let letter = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["k", "m", "g", "t", "p"].iter().position(|it| *it == letter)?;
    Some(1024 << (10 * power))
}

/// `NAME[:KIND][:COUNT],...`. The count is 1 unless given, and may end in K, M, G, T or P.
pub fn parse_gres(text: &str) -> Result<Vec<Pool>, SyntaxError> {
    read_pools(text, false)
}

/// As [`parse_gres`], where a kind may be a choice, as in `gpu:h100|a100:2`.
pub fn parse_wanted_gres(text: &str) -> Result<Vec<Pool>, SyntaxError> {
    read_pools(text, true)
}

fn read_pools(text: &str, takes_choices: bool) -> Result<Vec<Pool>, SyntaxError> {
    let error = |advice: String| SyntaxError::new(text, "a list of resources", advice);
    if text.is_empty() || text.eq_ignore_ascii_case("none") {
        return Ok(Vec::new());
    }
    if text.split(',').count() > MAX_POOLS {
        return Err(error(format!("it may name at most {MAX_POOLS}")));
    }
    let pools = text.split(',').map(|item| pool(item.trim(), takes_choices)).collect::<Option<_>>();
    pools.ok_or_else(|| {
        error("write NAME[:KIND][:COUNT], as in gpu:2 or gpu:a100:2,nvme:100".into())
    })
}

fn pool(item: &str, takes_choices: bool) -> Option<Pool> {
    let item = item.strip_prefix("gres:").or(item.strip_prefix("gres/")).unwrap_or(item);
    let parts: Vec<_> = item.splitn(4, ':').collect();
    let (name, kind, count) = match parts[..] {
        [name] => (name, None, 1),
        [name, last] => match count(last) {
            Some(count) => (name, None, count),
            // A kind may start with a digit, as in 1080ti or 1g.5gb, but it has a letter.
            None if last.contains(|c: char| c.is_ascii_alphabetic()) => (name, Some(last), 1),
            None => return None,
        },
        [name, kind, last] => (name, Some(kind), count(last)?),
        _ => return None,
    };
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.+".contains(c))
    };
    let is_kind = |kind: &str| is_word(kind) || takes_choices && kind.split('|').all(is_word);
    (is_word(name) && kind.is_none_or(is_kind)).then(|| Pool {
        name: name.into(),
        kind: kind.map(Into::into),
        count,
    })
}

fn count(text: &str) -> Option<u64> {
    let (number, unit) = split_number(text);
    digits::<u64>(number)?.checked_mul(if unit.is_empty() { 1 } else { binary_unit(unit)? })
}
