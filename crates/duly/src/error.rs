//! How Duly's own commands fail.

use std::fmt::Display;
use std::path::Path;

/// A cause, and perhaps what to do about it.
#[derive(Debug)]
pub struct Error {
    pub cause: String,
    pub hint: Option<String>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), hint: None }
    }

    pub fn at(file: &Path, line: impl Display, cause: impl Display) -> Self {
        Self::new(format!("{}:{line}: {cause}", file.display()))
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

/// Names the file in an error that does not.
pub trait OnFile<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> OnFile<T> for std::result::Result<T, E> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(format!("cannot {verb} {}: {cause}", path.display())))
    }
}
