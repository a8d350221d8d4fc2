//! Passes a local command's connection on to the leader, with the kernel's word on who made it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::sync::broadcast::error::RecvError;

use super::Relay;
use crate::bounds::PATIENCE;
use crate::host::splice::splice;
use crate::pb::host_greeting::Purpose;
use crate::server::answer;
use crate::{Fault, frames, pb};

pub(super) async fn carry(relay: Arc<Relay>, local: UnixStream, caller: pb::HostCaller) {
    let reached = match relay.find_leader(Purpose::Caller(caller)).await {
        Ok(reached) => reached,
        Err(error) => return refuse(local, &error).await,
    };
    // A call that waits would otherwise stay with a frozen controller for good.
    let mut abandoned = relay.abandoned.subscribe();
    let abandoning = async {
        loop {
            match abandoned.recv().await {
                Ok(address) if address != reached.address => {}
                Err(RecvError::Lagged(_)) => {}
                Ok(_) | Err(RecvError::Closed) => return,
            }
        }
    };
    tokio::select! {
        () = splice(local, reached.stream) => {}
        () = abandoning => {}
    }
}

/// Answers the caller's first call with the cause, so that the command can show it.
async fn refuse(mut local: UnixStream, error: &io::Error) {
    let refusal = match error.kind() {
        ErrorKind::PermissionDenied => Fault::Denied(error.to_string()).into(),
        _ => pb::CallRefusal {
            kind: pb::CallRefusalKind::NotPassedOn.into(),
            cause: error.to_string(),
        },
    };
    // All of the request is read first, or a large one could not be sent and would hear nothing.
    let exchange = async {
        let length = local.read_u32().await?;
        tokio::io::copy(&mut (&mut local).take(length.into()), &mut tokio::io::sink()).await?;
        frames::send(&mut local, &answer::refusal(refusal)).await
    };
    _ = tokio::time::timeout(PATIENCE, exchange).await;
}
