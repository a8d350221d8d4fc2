//! A request's body, which is read only once it is clear that it is wanted.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use axum::http::header::EXPECT;
use axum::http::request::Parts;
use hyper::body::{Body, Bytes, Incoming};
use tokio::time::timeout;

use crate::problem::{Code, Problem};

const ARRIVES_WITHIN: Duration = Duration::from_secs(30);
const DISCARDED_WITHIN: Duration = Duration::from_secs(2);

pub(crate) struct RequestBody {
    incoming: Incoming,
    /// The client sends nothing until it is read.
    is_held_back: bool,
}

impl RequestBody {
    pub(super) fn new(incoming: Incoming, head: &Parts) -> Self {
        Self { incoming, is_held_back: head.headers.contains_key(EXPECT) }
    }

    /// How many bytes reading it may take.
    pub fn size_within(&self, most: usize) -> Result<usize, Problem> {
        match self.incoming.size_hint().exact() {
            Some(size) if size > most as u64 => Err(too_large(most)),
            size => Ok(size.map_or(most, |it| it as usize)),
        }
    }

    pub async fn read(&mut self, most: usize) -> Result<Vec<u8>, Problem> {
        self.size_within(most)?;
        self.is_held_back = false;
        let read = async {
            let mut whole = Vec::new();
            while let Some(part) = self.next().await {
                whole.extend_from_slice(&part.map_err(|cause| Code::Malformed.because(cause))?);
                if whole.len() > most {
                    return Err(too_large(most));
                }
            }
            Ok(whole)
        };
        let late = |_| Code::TooSlow.because(format!("a body has {ARRIVES_WITHIN:?} to arrive"));
        timeout(ARRIVES_WITHIN, read).await.map_err(late)?
    }

    /// A connection that is closed with input unread is reset, and its client would miss the answer.
    pub(super) async fn discard(mut self) {
        if !self.is_held_back && !self.incoming.is_end_stream() {
            let drain = async { while let Some(Ok(_)) = self.next().await {} };
            _ = timeout(DISCARDED_WITHIN, drain).await;
        }
    }

    async fn next(&mut self) -> Option<hyper::Result<Bytes>> {
        let frame = poll_fn(|context| Pin::new(&mut self.incoming).poll_frame(context)).await?;
        Some(frame.map(|it| it.into_data().unwrap_or_default()))
    }
}

fn too_large(most: usize) -> Problem {
    Code::TooLarge.because(format!("the body may have at most {most} bytes"))
}
