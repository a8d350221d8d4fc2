//! Who is at the other end of a connection.

use duly_core::{Name, Uid};
use tokio::net::UnixStream;

use super::CallKind;
use crate::{Fault, Peer};

/// The transport's word on who calls.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub peer: Peer,
    /// It is another host's agent itself, and not somebody for whom that vouches.
    pub is_agent: bool,
}

/// A user as one host vouches for them, so that no host can use up a user's share on another.
pub(super) type Caller = (Uid, Option<Name>);

impl Origin {
    /// By the credentials that the caller had when it connected.
    pub(super) fn local(stream: &UnixStream) -> Option<Self> {
        let who = stream.peer_cred().ok()?;
        Some(Self {
            peer: Peer { uid: Uid(who.uid()), gid: who.gid(), via: None },
            is_agent: false,
        })
    }

    pub(super) fn caller(&self) -> Caller {
        (self.peer.uid, self.peer.via.as_ref().map(|host| host.name.clone()))
    }

    pub(super) fn may_call(&self, kind: CallKind) -> Result<(), Fault> {
        match (self.peer.via.is_some(), self.is_agent, kind == CallKind::Attach) {
            (true, false, true) => {
                Err(Fault::Denied("only a host's agent may serve a node".into()))
            }
            (true, true, false) => {
                Err(Fault::Denied("an agent's link carries no other call".into()))
            }
            _ => Ok(()),
        }
    }
}
