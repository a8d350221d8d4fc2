//! Rates, and the lists that `--bandwidth`, `--data` and `--hardware` take.

use duly_core::{BANDWIDTH_SUFFIX, Flow, MAX_AMOUNT, Name, Refusal, Wants};

use super::{SyntaxError, parse_mib};

const MAX_NAME_BYTES: usize = 128;

/// As [`parse_mib`], of something that there must be some of.
pub fn parse_size(text: &str) -> Result<u64, SyntaxError> {
    above_zero(text, text, "a size", "write a number of MiB above 0, or add M, G or T, as in 16G")
}

/// In MiB a second: `200M`, `1.5G` or `200MiB/s`.
pub fn parse_rate(text: &str) -> Result<u64, SyntaxError> {
    let advice = "write a number of MiB a second above 0, or add M or G, as in 200M";
    let amount = text.trim().strip_suffix("/s").unwrap_or(text);
    if is_in_bits(amount) {
        let advice = "it is in bits; write bytes a second, an eighth as many, as in 1200M for 10Gb";
        return Err(SyntaxError::new(text, "a bandwidth", advice));
    }
    above_zero(amount, text, "a bandwidth", advice)
}

/// As `10Gb`, `1Gbit` and `100Mbps` are.
fn is_in_bits(amount: &str) -> bool {
    let amount = amount.trim();
    amount.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && (amount.ends_with('b')
            || amount.ends_with("bps")
            || amount.to_ascii_lowercase().contains("bit"))
}

fn above_zero(amount: &str, text: &str, what: &str, advice: &str) -> Result<u64, SyntaxError> {
    match parse_mib(amount) {
        Ok(mib @ 1..=MAX_AMOUNT) => Ok(mib),
        Ok(0) | Err(_) => Err(SyntaxError::new(text, what, advice)),
        Ok(_) => {
            Err(SyntaxError::new(text, what, format!("the most is {}", size_text(MAX_AMOUNT))))
        }
    }
}

/// In the largest unit that says it exactly.
pub fn size_text(mib: u64) -> String {
    let is_whole = |(_, unit): &(char, u64)| mib > 0 && mib.is_multiple_of(*unit);
    let (letter, unit) =
        [('T', 1 << 20), ('G', 1 << 10)].into_iter().find(is_whole).unwrap_or(('M', 1));
    format!("{}{letter}", mib / unit)
}

/// `80G`, or `a100:80G,1g.10gb:10G`.
pub fn gpu_memory_text(sizes: &[(Option<Name>, u64)]) -> String {
    let item = |(kind, mib): &(Option<Name>, u64)| match kind {
        Some(kind) => format!("{kind}:{}", size_text(*mib)),
        None => size_text(*mib),
    };
    sizes.iter().map(item).collect::<Vec<_>>().join(",")
}

/// `disk=200M,scratch=2G`, ascending by channel. A name may come with the suffix of its resource.
pub fn parse_flows(text: &str) -> Result<Vec<Flow>, SyntaxError> {
    let error = |advice: &str| SyntaxError::new(text, "a list of bandwidths", advice);
    let mut flows = Vec::<Flow>::new();
    for item in text.split(',') {
        let named = item.split_once(['=', ':']).map(|(name, rate)| (name.trim(), rate));
        let (name, rate) = named
            .filter(|(name, _)| is_name(name) && is_bare(channel_name(name)))
            .ok_or_else(|| {
            error("write NAME=RATE, where NAME is disk, net, mem or a file system, as in disk=200M")
        })?;
        let channel = Name::from(format!("{}{BANDWIDTH_SUFFIX}", channel_name(name)));
        if flows.iter().any(|flow| flow.channel == channel) {
            return Err(error(&format!("it names {name} twice")));
        }
        if flows.len() == Wants::MOST {
            return Err(error(&format!("it may name at most {}", Wants::MOST)));
        }
        flows.push(Flow { channel, mib_per_s: parse_rate(rate)?, is_inferred: false });
    }
    flows.sort_unstable();
    Ok(flows)
}

/// What users call the resource or the licence: `disk` for `disk_bw`.
pub fn channel_name(channel: &str) -> &str {
    channel.strip_suffix(BANDWIDTH_SUFFIX).unwrap_or(channel)
}

/// The controller names a bandwidth that it lacks as a counted resource, which users never type.
pub fn bandwidth_hint(refusal: &Refusal) -> Option<String> {
    refusal.message.contains("there is no bandwidth ").then(|| {
        let name = channel_name(&refusal.subject);
        format!(
            "write disk, net, mem or a file system that the cluster declares, in place of {name}"
        )
    })
}

/// As [`parse_flows`] reads them.
pub fn flows_text<'a>(flows: impl Iterator<Item = &'a Flow>) -> String {
    let item = |it: &Flow| format!("{}={}", channel_name(&it.channel), size_text(it.mib_per_s));
    flows.map(item).collect::<Vec<_>>().join(",")
}

/// Names between any of the `separators`, in the order given and each once.
pub fn parse_wanted_names(text: &str, separators: &[char]) -> Result<Vec<Name>, SyntaxError> {
    let error = |advice: &str| SyntaxError::new(text, "a list of names", advice);
    let mut names = Vec::<Name>::new();
    for name in text.split(separators).map(str::trim) {
        if !is_name(name) {
            return Err(error("write one name, or several with commas between them"));
        }
        if !names.iter().any(|it| **it == *name) {
            names.push(name.into());
        }
        if names.len() > Wants::MOST {
            return Err(error(&format!("it may name at most {}", Wants::MOST)));
        }
    }
    Ok(names)
}

/// As the name of a channel is, without its suffix.
fn is_bare(name: &str) -> bool {
    !name.is_empty() && !name.ends_with(BANDWIDTH_SUFFIX)
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && !text.contains(|c: char| c.is_control() || c.is_whitespace() || c == '\u{fffd}')
}
