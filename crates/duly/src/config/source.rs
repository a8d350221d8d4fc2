//! A text file that a person wrote, and errors that point into it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::{Error, OnFile, Result};

const MAX_BYTES: u64 = 16 << 20;

pub struct Source {
    pub path: PathBuf,
    /// With LF for every line end, and no byte order mark.
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), text: Self::text_of(path).cannot("read", path)? })
    }

    pub fn text_of(path: &Path) -> io::Result<String> {
        Self::text_from(File::open(path)?)
    }

    pub fn text_from(file: impl Read) -> io::Result<String> {
        let mut bytes = Vec::new();
        if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20)));
        }
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
            String::from_utf16_lossy(&units)
        };
        // Only comments and reasons can hold letters outside ASCII, so an old code page does no harm.
        let text = match &bytes[..] {
            [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
        };
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// Where the relative paths in it start.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn error(&self, offset: usize, cause: impl Display) -> Error {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        Error::at(&self.path, line, cause)
    }
}
