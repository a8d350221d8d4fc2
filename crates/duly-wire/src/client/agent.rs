//! An agent's end of its link to the controller.

use std::path::PathBuf;

use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use super::connection::{Connection, Failure, promptly, unreachable};
use crate::convert::Wire;
use crate::{ClientError, Hello, Layout, Order, Report, pb};

/// Dropping it closes the connection.
pub struct Link {
    /// Holds at most one report for each attempt that the node has run on this link.
    reports: mpsc::UnboundedSender<pb::Report>,
    orders: Streaming<pb::Order>,
    socket: PathBuf,
    _connection: Connection,
}

impl Link {
    /// Returns once the controller has accepted the hello.
    pub async fn open(layout: &Layout, hello: Hello) -> Result<Self, ClientError> {
        let socket = layout.socket();
        let mut connection = Connection::open(&socket, None).await?;
        let (reports, later) = mpsc::unbounded_channel();
        let outbound =
            tokio_stream::once(hello.to_wire()).chain(UnboundedReceiverStream::new(later));
        let answer = promptly(connection.stub.attach(outbound)).await;
        let orders = answer.map_err(|failure| failure.at(&socket))?.into_inner();
        Ok(Self { reports, orders, socket, _connection: connection })
    }

    /// Never blocks. A report that is lost with its connection belongs in the next [`Hello`].
    pub fn send(&self, report: Report) {
        let _ = self.reports.send(report.to_wire());
    }

    /// Cancel-safe. An error means that the link is over.
    pub async fn next(&mut self) -> Result<Order, ClientError> {
        match self.orders.message().await {
            Ok(Some(order)) => Ok(Order::from_wire(order)?),
            Ok(None) => Err(unreachable(&self.socket, "it closed the link")),
            Err(status) => Err(Failure::from(status).at(&self.socket)),
        }
    }
}
