//! The newest leader that this node has obeyed.

use std::fs;
use std::path::{Path, PathBuf};

pub struct NewestEpoch {
    file: PathBuf,
    newest: u64,
}

impl NewestEpoch {
    pub fn recall(node_dir: &Path) -> Self {
        let file = node_dir.join("epoch");
        let newest = fs::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok());
        Self { file, newest: newest.unwrap_or(0) }
    }

    /// False for a deposed leader's. A controller that can have no rival has epoch 0.
    pub fn admit(&mut self, epoch: u64) -> bool {
        if epoch > self.newest {
            self.newest = epoch;
            // The store fences a deposed leader too, so a full disk is no reason to refuse this one.
            if let Err(error) = fs::write(&self.file, format!("{epoch}\n")) {
                tracing::warn!("cannot write {}: {error}", self.file.display());
            }
        }
        epoch == 0 || epoch == self.newest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_leader_is_known_even_after_a_restart() {
        let dir = tempfile::TempDir::new().unwrap();
        let mut epochs = NewestEpoch::recall(dir.path());
        assert_eq!([5, 5, 7, 5].map(|epoch| epochs.admit(epoch)), [true, true, true, false]);
        let mut epochs = NewestEpoch::recall(dir.path());
        assert_eq!([6, 0, 7].map(|epoch| epochs.admit(epoch)), [false, true, true]);
    }
}
