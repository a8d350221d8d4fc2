//! Answers that come in many messages.

use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use super::Listing;
use crate::bounds::HEARTBEAT;
use crate::convert::chunk;
use crate::{Fault, pb};

/// A slow reader holds up the producer, and costs no more memory than this many messages.
const MESSAGES_AHEAD: usize = 4;

pub(super) type Answer<T> = ReceiverStream<Result<T, Status>>;

/// The sending end of an [`Answer`].
pub(super) struct Outlet<T>(mpsc::Sender<Result<T, Status>>);

/// Runs `produce` until it is done or the caller has left.
pub(super) fn spawn<T, F>(produce: impl FnOnce(Outlet<T>) -> F) -> Answer<T>
where
    T: Send + 'static,
    F: Future<Output = Result<(), Fault>> + Send + 'static,
{
    let (sender, receiver) = mpsc::channel(MESSAGES_AHEAD);
    let work = produce(Outlet(sender.clone()));
    tokio::spawn(async move {
        let done = tokio::select! {
            done = work => done,
            () = sender.closed() => return,
        };
        if let Err(fault) = done {
            // This fails only if the caller has left.
            let _ = sender.send(Err(fault.into())).await;
        }
    });
    ReceiverStream::new(receiver)
}

impl<T> Outlet<T> {
    pub(super) async fn send(&self, message: T) -> Result<(), Fault> {
        self.0.send(Ok(message)).await.map_err(|_| Fault::Unavailable("the caller left".into()))
    }
}

impl Outlet<pb::Chunk> {
    pub(super) async fn list(&self, mut listing: Listing) -> Result<(), Fault> {
        while let Some(batch) = listing.recv().await {
            for chunk in chunk::encode(&batch?) {
                self.send(chunk).await?;
            }
        }
        self.finish().await
    }

    pub(super) async fn finish(&self) -> Result<(), Fault> {
        self.send(pb::Chunk { jobs: Vec::new(), last: true }).await
    }
}

impl<M: Default> Outlet<M> {
    /// Sends empty chunks while `work` lasts, so that the caller can tell slow from frozen.
    pub(super) async fn with_heartbeat<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        let mut beats = tokio::time::interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                done = &mut work => return done,
                // If the channel is full, the caller has enough to hear.
                _ = beats.tick() => drop(self.0.try_send(Ok(M::default()))),
            }
        }
    }
}
