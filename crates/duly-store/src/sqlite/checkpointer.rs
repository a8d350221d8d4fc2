//! Moves the WAL into the database on a thread of its own, so that commits seldom wait for that.
//!
//! The WAL can begin anew only when all of it has been moved, which a busy writer never lets this
//! thread see. So the writer still makes a checkpoint when the WAL is long, but finds little left.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::connect;

/// How long commits gather before a checkpoint. It is also the writer's chance to make its own.
const PAUSE: Duration = Duration::from_millis(50);
/// The length of the WAL at which the writer does, in pages.
pub(super) const WRITERS_TURN: i64 = 16_000;

/// Dropping it closes its connection.
#[derive(Debug)]
pub(super) struct Checkpointer {
    /// To wake the thread, and by closing to end it.
    signals: Option<(SyncSender<()>, mpsc::Sender<()>)>,
    thread: Option<JoinHandle<()>>,
    /// Written since the thread was last woken.
    bytes: usize,
}

impl Checkpointer {
    /// Less than this is not worth an `fsync` that commits would queue behind.
    const LEAST_BYTES: usize = 2 << 20;
    /// What a commit writes beside its contents.
    const BYTES_OF_A_COMMIT: usize = 24 << 10;

    /// If the thread cannot start, the writer makes every checkpoint itself.
    pub fn start(database: &Path) -> Self {
        let ((wake, woken), (alive, ended)) = (mpsc::sync_channel(1), mpsc::channel());
        let database = database.to_owned();
        let thread = thread::Builder::new().name("checkpointer".into());
        let thread = thread.spawn(move || run(&database, &woken, &ended)).ok();
        Self { signals: Some((wake, alive)), thread, bytes: 0 }
    }

    /// Returns whether it has woken the thread.
    pub fn note_commit(&mut self, bytes: usize) -> bool {
        self.bytes += bytes + Self::BYTES_OF_A_COMMIT;
        let is_due = self.bytes >= Self::LEAST_BYTES;
        if let Some((wake, _)) = self.signals.as_ref().filter(|_| is_due) {
            (_, self.bytes) = (wake.try_send(()), 0);
        }
        is_due
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        self.signals = None;
        self.thread.take().map(JoinHandle::join);
    }
}

/// A checkpoint that fails loses nothing, and is left to the writer.
fn run(database: &Path, woken: &Receiver<()>, ended: &Receiver<()>) {
    let mut db = None;
    while woken.recv().is_ok() {
        db = db.or_else(|| {
            let db = connect::for_writing(database).ok()?;
            db.pragma_update(None, "synchronous", "FULL").ok().map(|()| db)
        });
        db.iter().for_each(|db| _ = db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"));
        if ended.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}
