//! What a program's container was made of, for its job's manifest.

use duly_core::Name;

const MOST_BYTES: usize = 200;

/// It comes from a process of the job's owner, and everybody's reports may show it.
pub fn checked(bytes: &[u8]) -> Option<Name> {
    let text = str::from_utf8(bytes).ok().filter(|it| it.len() <= MOST_BYTES)?;
    let is_word = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphanumeric());
    text.split_once(':').filter(|(method, hash)| is_word(method) && is_word(hash))?;
    Some(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_method_and_a_hash_pass() {
        assert_eq!(checked(b"sha256:0af3").as_deref(), Some("sha256:0af3"));
        let long = format!("sha256:{}", "0".repeat(MOST_BYTES));
        for wrong in ["", "sha256:", "0af3", "sha256:0a\x1b[2J", &long] {
            assert_eq!(checked(wrong.as_bytes()), None, "{wrong:?}");
        }
    }
}
