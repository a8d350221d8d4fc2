//! Writing an answer. A slow reader holds up whatever produces it.

use prost::Message;
use tokio::io::AsyncWrite;
use tokio::sync::Mutex;

use crate::bounds::HEARTBEAT;
use crate::pulse::beats;
use crate::{Fault, frames, pb};

/// The frame for one part of an answer.
pub(super) fn frame(part: &impl Message, is_last: bool) -> Vec<u8> {
    frames::of(&pb::Reply { part: Some(part.encode_to_vec()), is_last, refusal: None })
}

pub(crate) fn refusal(refusal: pb::CallRefusal) -> Vec<u8> {
    frames::of(&pb::Reply { part: None, is_last: true, refusal: Some(refusal) })
}

/// The sending half of a caller's connection.
pub(super) struct Outlet<W>(Mutex<Sending<W>>);

struct Sending<W> {
    stream: W,
    /// A send was given up halfway, so nothing more can be understood.
    is_torn: bool,
}

impl<W: AsyncWrite + Unpin> Outlet<W> {
    pub fn new(stream: W) -> Self {
        Self(Mutex::new(Sending { stream, is_torn: false }))
    }

    pub fn into_inner(self) -> W {
        self.0.into_inner().stream
    }

    pub async fn send(&self, frames: &[u8]) -> Result<(), Fault> {
        let Sending { stream, is_torn } = &mut *self.0.lock().await;
        if std::mem::replace(is_torn, true) || frames::send(stream, frames).await.is_err() {
            return Err(Fault::Unavailable("the caller left".into()));
        }
        *is_torn = false;
        Ok(())
    }

    pub async fn part(&self, part: &impl Message) -> Result<(), Fault> {
        self.send(&frame(part, false)).await
    }

    /// Sends empty replies while `work` lasts, so that the caller can tell slow from frozen.
    pub async fn with_heartbeat<T>(&self, work: impl Future<Output = T>) -> T {
        let done = tokio::sync::Notify::new();
        let working = async {
            let value = work.await;
            done.notify_one();
            value
        };
        let beating = async {
            let mut beats = beats(HEARTBEAT);
            loop {
                tokio::select! {
                    biased;
                    () = done.notified() => return,
                    _ = beats.tick() => drop(self.send(&frames::of(&pb::Reply::default())).await),
                }
            }
        };
        tokio::join!(working, beating).0
    }
}
