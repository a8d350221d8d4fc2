//! Submitting from async code, for a program that speaks for many users at once.

use std::path::PathBuf;

use duly_core::{JobId, Refusal, Uid};
use prost::Message;
use tokio::io::{ReadHalf, WriteHalf};

use super::connection::{self, Failure};
use crate::bounds::{MAX_REPLY_BYTES, REQUEST_WITHIN};
use crate::convert::{Wire, submit};
use crate::frames::{self, Frames};
use crate::host::dial::{self, Stream};
use crate::pb::host_greeting::Purpose;
use crate::pb::petition::Call;
use crate::{ClientError, Fault, Layout, SubmitRequest, pb};

/// One user's connection, made as a host's relay makes it. It repeats nothing.
pub struct Submitter {
    replies: Frames<ReadHalf<Stream>>,
    requests: WriteHalf<Stream>,
    socket: PathBuf,
}

impl Submitter {
    /// It takes the key of the host that has joined in `layout`, whose word the controller takes.
    pub async fn vouched(layout: &Layout, uid: Uid, gid: u32) -> Result<Self, ClientError> {
        let purpose = Purpose::Caller(pb::HostCaller { uid: uid.0, gid });
        Ok(Self::over(dial::as_host(layout, purpose).await.map_err(dial::fault)?, layout.socket()))
    }

    pub(crate) fn over(stream: Stream, socket: PathBuf) -> Self {
        let (replies, requests) = tokio::io::split(stream);
        Self { replies: Frames::new(replies, MAX_REPLY_BYTES), requests, socket }
    }

    pub async fn submit(
        &mut self,
        request: &SubmitRequest,
    ) -> Result<Result<JobId, Refusal>, ClientError> {
        let message = submit::encode(request).map_err(Fault::from)?;
        Ok(Wire::from_wire(self.ask(Call::Submit(message.into())).await?)?)
    }

    /// For a call that has one reply, and no heartbeat.
    pub(crate) async fn ask<M: Message + Default>(&mut self, call: Call) -> Result<M, ClientError> {
        let exchange = async {
            frames::send(&mut self.requests, &frames::of(&pb::Petition { call: Some(call) }))
                .await?;
            let answer = self.replies.next().await?.map(connection::open).transpose()?;
            answer
                .and_then(|(part, _)| part)
                .ok_or(Failure::Lost("the answer was cut short".into()))
        };
        let answer = tokio::time::timeout(REQUEST_WITHIN, exchange).await;
        answer.map_err(|_| ClientError::TimedOut)?.map_err(|failure| failure.at(&self.socket))
    }
}
