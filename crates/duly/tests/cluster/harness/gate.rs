//! Where jobs wait for the test.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};

/// A FIFO. A script waits at it with `read _ < NAME`, and each line lets one script pass, whether
/// it has arrived yet or not.
#[must_use]
pub struct Gate(File);

impl Gate {
    pub fn new(path: &Path) -> Self {
        mkfifoat(CWD, path, Mode::RWXU).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
        Self(File::options().read(true).write(true).open(path).unwrap())
    }

    pub fn admit(&self, scripts: usize) {
        (&self.0).write_all(&b"\n".repeat(scripts)).unwrap();
    }
}
