//! Conversions of single fields.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use duly_core::{Limit, Name, Span, TaskSet};

use crate::error::{Fallible, Fault};

impl From<prost::DecodeError> for Fault {
    fn from(error: prost::DecodeError) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub(super) fn required<T>(field: Option<T>, what: &str) -> Fallible<T> {
    field.ok_or_else(|| Fault::Damaged(format!("it lacks its {what}")))
}

pub(super) fn unknown(what: &str, code: u32) -> Fault {
    Fault::Damaged(format!("it has an unknown {what}, {code}"))
}

pub(super) fn byte(value: u32, what: &str) -> Fallible<u8> {
    u8::try_from(value).map_err(|_| unknown(what, value))
}

pub(super) fn short(value: u32, what: &str) -> Fallible<u16> {
    u16::try_from(value).map_err(|_| unknown(what, value))
}

pub(super) fn fixed<const LENGTH: usize>(bytes: &[u8], what: &str) -> Fallible<[u8; LENGTH]> {
    bytes.try_into().map_err(|_| Fault::Damaged(format!("its {what} is not {LENGTH} bytes long")))
}

pub(super) fn text(name: &Name) -> String {
    String::from(&**name)
}

pub(super) fn texts<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<String> {
    names.into_iter().map(text).collect()
}

pub(super) fn records<'a, T: 'a, R: From<&'a T>>(items: impl IntoIterator<Item = &'a T>) -> Vec<R> {
    items.into_iter().map(R::from).collect()
}

pub(super) fn path_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().into()
}

pub(super) fn load_path(bytes: Vec<u8>) -> Box<Path> {
    PathBuf::from(OsString::from_vec(bytes)).into()
}

/// In Roaring's portable format, which is fixed by a published specification.
pub(super) fn task_bytes(tasks: &TaskSet) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(tasks.serialized_size());
    tasks.serialize_into(&mut bytes).expect("writing to memory cannot fail");
    bytes
}

pub(super) fn load_tasks(bytes: &[u8]) -> Fallible<TaskSet> {
    TaskSet::deserialize_from(bytes)
        .map_err(|error| Fault::Damaged(format!("its array indexes are unreadable: {error}")))
}

message!(LimitRecord {
    /// Absent if unlimited.
    1 => finite_ms: Option<i64> [int64, optional],
});

impl From<Limit> for LimitRecord {
    fn from(limit: Limit) -> Self {
        match limit {
            Limit::Finite(span) => Self { finite_ms: Some(span.0) },
            Limit::Unlimited => Self { finite_ms: None },
        }
    }
}

impl LimitRecord {
    pub fn load(self) -> Limit {
        self.finite_ms.map_or(Limit::Unlimited, |ms| Limit::Finite(Span(ms)))
    }
}
