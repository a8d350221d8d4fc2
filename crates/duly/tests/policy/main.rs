//! `duly policy` and the workloads that it plays, through the real binary and with no cluster.

mod check;
mod compare;
mod gains;
mod gpu_traces;
mod import;
mod mismatch;
mod observe;
mod records;
mod slices;
mod tune;

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Said {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// It finds no cluster but one that the arguments name.
pub fn duly(dir: &Path, arguments: &[&str]) -> Said {
    let mut duly = Command::new(env!("CARGO_BIN_EXE_duly"));
    duly.args(arguments).current_dir(dir).env_clear().env("TZ", "UTC").env("DULY_DIR", "absent");
    let output = duly.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Said {
        code: output.status.code().unwrap(),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}
