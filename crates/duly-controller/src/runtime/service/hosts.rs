//! The controller's face toward other hosts.

use std::sync::Arc;

use duly_wire::host::{Gate, HostReply, HostRequest};
use duly_wire::{Fault, Peer};

use super::{Front, stopping};
use crate::runtime::ControllerError;
use crate::runtime::hosts::{Hosts, Listening};
use crate::runtime::papers::Papers;

impl Front {
    pub async fn listen(
        &self,
        listening: Listening,
        papers: Papers,
    ) -> Result<(Gate, Arc<Hosts>), ControllerError> {
        let (gate, hosts) =
            Hosts::open(listening, papers, self.published.clone(), self.tenure.clone()).await?;
        Ok((gate, Arc::clone(self.hosts.get_or_init(|| hosts))))
    }

    pub(super) async fn manage_hosts(
        &self,
        peer: &Peer,
        request: HostRequest,
    ) -> Result<HostReply, Fault> {
        let caller = self.caller(peer).await?;
        if request == HostRequest::List && !caller.is_operator() {
            return Err(Fault::Denied("only operators may list the cluster's hosts".into()));
        }
        // A trusted host speaks for root, so no lesser role may invite one.
        if request != HostRequest::List && !caller.is_owner() {
            return Err(Fault::Denied(
                "only the cluster's owner may invite and revoke hosts".into(),
            ));
        }
        let closed = "the controller takes no other hosts; start it with --listen";
        let hosts = self.hosts.get().cloned().ok_or_else(|| Fault::Invalid(closed.into()))?;
        let managed = tokio::task::spawn_blocking(move || hosts.manage(caller, request));
        managed.await.map_err(|_| stopping())?
    }
}
