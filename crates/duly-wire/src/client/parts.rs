//! Reading answers that come in many messages.

use duly_core::JobView;
use tonic::{Response, Status, Streaming};

use super::connection::{Failure, promptly};
use crate::convert::{Decoded, chunk};
use crate::pb;

#[derive(Clone, Copy)]
pub(super) enum Silence {
    Bounded,
    Unbounded,
}

impl Silence {
    async fn during<T>(self, step: impl Future<Output = Result<T, Status>>) -> Result<T, Failure> {
        match self {
            Self::Bounded => promptly(step).await,
            Self::Unbounded => Ok(step.await?),
        }
    }
}

/// Hands each part to `take`, until that says that it was the last.
pub(super) async fn read<T>(
    call: impl Future<Output = Result<Response<Streaming<T>>, Status>>,
    silence: Silence,
    mut take: impl FnMut(T) -> Decoded<bool>,
) -> Result<(), Failure> {
    let mut parts = silence.during(call).await?.into_inner();
    while let Some(part) = silence.during(parts.message()).await? {
        if take(part)? {
            // Reading to the end closes the call, where dropping it would reset it.
            let _ = promptly(parts.message()).await;
            return Ok(());
        }
    }
    Err(Failure::Lost("the answer was cut short".into()))
}

pub(super) async fn gather(
    call: impl Future<Output = Result<Response<Streaming<pb::Chunk>>, Status>>,
    silence: Silence,
) -> Result<Vec<JobView>, Failure> {
    let mut listing = Vec::new();
    let take = |chunk: pb::Chunk| {
        let is_last = chunk.last;
        chunk::decode_into(&mut listing, chunk).map(|()| is_last)
    };
    read(call, silence, take).await?;
    Ok(listing)
}
