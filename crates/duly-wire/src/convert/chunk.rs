//! Listings, cut by encoded size so that no message passes the bound.

use duly_core::JobView;
use prost::Message;

use super::Decoded;
use super::job::{decode_after, encode_after};
use crate::bounds::CHUNK_BYTES;
use crate::pb;

/// Encodes each chunk only when it is wanted.
pub(crate) fn encode(mut rest: &[JobView]) -> impl Iterator<Item = pb::Chunk> {
    std::iter::from_fn(move || {
        let (mut jobs, mut size, mut previous) = (Vec::new(), 0, None);
        while let Some((job, later)) = rest.split_first() {
            let message = encode_after(previous, job);
            size += message.encoded_len();
            if size > CHUNK_BYTES && !jobs.is_empty() {
                break;
            }
            jobs.push(message);
            (previous, rest) = (Some(job), later);
        }
        (!jobs.is_empty()).then_some(pb::Chunk { jobs })
    })
}

pub(crate) fn decode_into(listing: &mut Vec<JobView>, chunk: pb::Chunk) -> Decoded<()> {
    let first = listing.len();
    for message in chunk.jobs {
        listing.push(decode_after(listing[first..].last(), message)?);
    }
    Ok(())
}
