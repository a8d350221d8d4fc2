//! The controller's end of an agent's link.

use tokio::sync::mpsc;
use tonic::{Status, Streaming};

use super::answer::{self, Answer, Outlet};
use super::{Service, Stopping};
use crate::bounds::PATIENCE;
use crate::convert::Wire;
use crate::{Fault, Hello, Order, Peer, Report, pb};

const REPORTS_AHEAD: usize = 256;

pub(super) async fn attach(
    service: &impl Service,
    peer: Peer,
    mut inbound: Streaming<pb::Report>,
    stopping: Stopping,
) -> Result<Answer<pb::Order>, Status> {
    let first = tokio::time::timeout(PATIENCE, inbound.message()).await.unwrap_or(Ok(None))?;
    let hello = Hello::from_wire(first.unwrap_or_default())?;
    let (reporter, reports) = mpsc::channel(REPORTS_AHEAD);
    let orders = service.attach(peer, hello, reports).await?;
    Ok(answer::spawn(|outlet| {
        stopping.interrupt(async {
            tokio::select! {
                ended = pass_reports(inbound, reporter) => ended,
                ended = pass_orders(orders, outlet) => ended,
            }
        })
    }))
}

async fn pass_reports(
    mut inbound: Streaming<pb::Report>,
    reporter: mpsc::Sender<Report>,
) -> Result<(), Fault> {
    let unreadable = |status: Status| Fault::Invalid(status.message().to_owned());
    while let Some(message) = inbound.message().await.map_err(unreadable)? {
        if reporter.send(Report::from_wire(message)?).await.is_err() {
            break;
        }
    }
    Ok(())
}

async fn pass_orders(
    mut orders: mpsc::UnboundedReceiver<Order>,
    outlet: Outlet<pb::Order>,
) -> Result<(), Fault> {
    while let Some(order) = orders.recv().await {
        outlet.send(order.to_wire()).await?;
    }
    Ok(())
}
