//! Tokens as text, and what is kept of them.
//!
//! ```text
//! token --hash--> read-only token --hash--> digest
//! ```
//!
//! Only the digest is stored. A link and a cookie hold only the read-only token, since a browser
//! remembers the one and sends the other to every port of the host.

use std::{fmt, io};

const FULL: &str = "duly_";
const READ_ONLY: &str = "duly_read_";
const ID_CHARS: usize = 12;

#[derive(Clone)]
pub struct Secret {
    key: [u8; 32],
    is_read_only: bool,
}

impl Secret {
    pub fn fresh() -> io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|cause| io::Error::other(cause.to_string()))?;
        Ok(Self { key, is_read_only: false })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let read_only = text.strip_prefix(READ_ONLY);
        let key = blake3::Hash::from_hex(read_only.or(text.strip_prefix(FULL))?).ok()?;
        Some(Self { key: key.into(), is_read_only: read_only.is_some() })
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// It stands for the same token, which cannot be worked out from it.
    pub fn reader(&self) -> Self {
        match self.is_read_only {
            true => self.clone(),
            false => Self {
                key: blake3::derive_key("duly read-only token 1", &self.key),
                is_read_only: true,
            },
        }
    }

    pub fn digest(&self) -> String {
        let digest = blake3::derive_key("duly token digest 1", &self.reader().key);
        blake3::Hash::from(digest).to_string()
    }

    /// The id of the token that has this digest.
    pub fn id_of(digest: &str) -> &str {
        digest.get(..ID_CHARS).unwrap_or(digest)
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_read_only { READ_ONLY } else { FULL };
        write!(f, "{prefix}{}", blake3::Hash::from(self.key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_read_only_token_nor_a_digest_can_pass_for_more() {
        let token = Secret::fresh().unwrap();
        let (reader, digest) = (token.reader().to_string(), token.digest());
        let read =
            |text: &str| Secret::parse(text).map(|it| (it.digest() == digest, it.is_read_only));
        assert_eq!(read(&token.to_string()), Some((true, false)));
        assert_eq!(read(&reader), Some((true, true)));
        assert_eq!(read(&reader.replace(READ_ONLY, FULL)), Some((false, false)));
        assert_eq!(read(&format!("{READ_ONLY}{digest}")), Some((false, true)));
        assert_eq!([&digest, "", FULL, &reader[..reader.len() - 1]].map(read), [None; 4]);
    }
}
