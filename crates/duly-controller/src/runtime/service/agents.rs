//! Taking an agent's link.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use duly_wire::{Fault, Hello, Order, Peer, Report};
use tokio::sync::mpsc;

use super::Front;
use crate::{Input, LinkId};

impl Front {
    /// The links that end from now on were ended by this controller, so their nodes are not lost.
    /// What it still orders is brought up again by their greetings to the next, as after a crash.
    pub fn hand_over(&self) {
        self.is_handing_over.store(true, Ordering::SeqCst);
    }

    pub(super) fn link(
        &self,
        peer: &Peer,
        hello: Hello,
        mut reports: mpsc::Receiver<Box<Report>>,
    ) -> Result<mpsc::UnboundedReceiver<Order>, Fault> {
        // Over TLS, only a host's own agent gets here, and only for its own node.
        if peer.via.is_none() && !self.access.is_local_owner(peer) {
            return Err(Fault::Denied("only the cluster's owner may run its agents".into()));
        }
        if !self.tenure.is_sure() || self.published.borrow().is_in_doubt {
            return Err(Fault::Unavailable("the controller cannot reach its database".into()));
        }
        if self.published.borrow().state.node_id(&hello.node).is_none() {
            return Err(Fault::NotFound(format!("the cluster has no node {}", hello.node)));
        }
        let link = LinkId(self.links_made.fetch_add(1, Ordering::Relaxed));
        let (sender, orders) = mpsc::unbounded_channel();
        let (mailbox, is_handing_over) = (self.mailbox.clone(), Arc::clone(&self.is_handing_over));
        let inlet = self.readings.open(&hello);
        mailbox.attach(link, hello, sender);
        tokio::spawn(async move {
            while let Some(report) = reports.recv().await {
                match *report {
                    Report::Measured(measurements) => inlet.take(measurements),
                    report => mailbox.send(Input::Reported(link, report)),
                }
            }
            if !is_handing_over.load(Ordering::SeqCst) {
                mailbox.send(Input::Detached(link));
            }
        });
        Ok(orders)
    }
}
