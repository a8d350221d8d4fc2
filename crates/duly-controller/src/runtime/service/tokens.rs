//! From a caller to a token, and from a token back to its caller.

use std::sync::Arc;

use duly_core::{Role, Time, Uid};
use duly_web::{Holder, TokenReply, TokenRequest};
use duly_wire::{Fault, Peer};

use super::{Front, blocking, stopping};
use crate::runtime::tokens::{Maker, MakersHost};

const MAX_IDS: usize = 1000;

impl Front {
    pub(super) async fn manage_tokens(&self, peer: &Peer, json: &[u8]) -> Result<Vec<u8>, Fault> {
        let invalid = |cause: serde_json::Error| Fault::Invalid(cause.to_string());
        let caller = self.caller(peer).await?;
        if caller.role == Role::Visitor {
            let host = caller.host.as_deref().unwrap_or_default();
            let cause = format!("host {host} is not trusted to speak for user {}", peer.uid.0);
            return Err(Fault::Denied(cause));
        }
        let request: TokenRequest = serde_json::from_slice(json).map_err(invalid)?;
        let (tokens, url) = self.tokens.get().ok_or_else(stopping)?;
        let (tokens, url, asker) = (Arc::clone(tokens), url.clone(), self.maker(peer).await?);
        let turn = self.reads.turn(&caller, json.len()).await?;
        let manage = move || match request {
            TokenRequest::Make(_) if url.is_none() => Err(Fault::Invalid(
                "the controller serves no HTTP; start it with --http ADDRESS".into(),
            )),
            TokenRequest::Make(terms) => {
                let (secret, row) = tokens.make(&caller, asker, terms)?;
                Ok(TokenReply { secret: Some(secret.to_string()), url, tokens: vec![row] })
            }
            TokenRequest::List { of_everybody: true } if !caller.is_operator() => {
                Err(Fault::Denied("only an operator may list everybody's tokens".into()))
            }
            TokenRequest::List { of_everybody } => {
                let tokens = tokens.list(&caller, &asker, of_everybody);
                Ok(TokenReply { secret: None, url, tokens })
            }
            TokenRequest::Revoke { ids, .. } if ids.len() > MAX_IDS => {
                Err(Fault::Invalid(format!("name at most {MAX_IDS} tokens")))
            }
            TokenRequest::Revoke { ids, user } => {
                let tokens = tokens.revoke(&caller, &asker, &ids, user.as_deref())?;
                Ok(TokenReply { secret: None, url, tokens })
            }
        };
        serde_json::to_vec(&blocking(turn, manage).await??).map_err(invalid)
    }

    async fn maker(&self, peer: &Peer) -> Result<Maker, Fault> {
        let host = peer.via.as_ref().map(|host| {
            let membership = self.membership(&host.name);
            let gone = || Fault::Denied(format!("host {} has left the cluster", host.name));
            let (name, is_trusted) = (host.name.to_string(), host.is_trusted);
            membership
                .map(|membership| MakersHost { name, membership, is_trusted })
                .ok_or_else(gone)
        });
        let (host, user) = (host.transpose()?, self.access.name_of(peer.uid).await?.to_string());
        Ok(Maker { uid: peer.uid.0, gid: peer.gid, user, host })
    }

    fn membership(&self, host: &str) -> Option<u64> {
        self.hosts.get()?.membership(host)
    }

    pub(super) async fn holder(&self, digest: &str) -> Result<Option<Holder>, Fault> {
        // Another controller may have revoked it.
        if !self.tenure.is_sure() {
            return Err(Fault::Unavailable("this controller may have lost the lead".into()));
        }
        self.last_holder(digest).await
    }

    /// A token ends with the membership of the host that it was made on, and with its user's entry
    /// in the directory.
    pub(super) async fn last_holder(&self, digest: &str) -> Result<Option<Holder>, Fault> {
        let (tokens, _) = self.tokens.get().ok_or_else(stopping)?;
        let Some(grant) = tokens.find(digest) else { return Ok(None) };
        let Maker { uid, user, host, .. } = &grant.maker;
        let is_valid =
            host.as_ref().is_none_or(|it| self.membership(&it.name) == Some(it.membership))
                && *self.access.name_of(Uid(*uid)).await? == **user;
        Ok(is_valid.then(|| Holder { peer: grant.maker.peer(), expires: Time(grant.expires_ms) }))
    }
}
