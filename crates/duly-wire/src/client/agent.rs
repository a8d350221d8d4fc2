//! An agent's end of its link to the controller.

use std::path::PathBuf;

use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::{IntervalStream, UnboundedReceiverStream};
use tonic::Streaming;

use super::connection::{Connection, Failure, unreachable};
use crate::convert::Wire;
use crate::pulse::{Pulse, beats};
use crate::version::Versions;
use crate::{ClientError, DecodeError, Hello, Layout, Order, Report, pb};

/// Dropping it closes the connection.
pub struct Link {
    /// Holds at most one report for each attempt that the node has run on this link, and
    /// readings, which come at a steady pace.
    reports: mpsc::UnboundedSender<pb::Report>,
    orders: Streaming<pb::Order>,
    pulse: Pulse,
    socket: PathBuf,
    _connection: Connection,
}

impl Link {
    /// Returns once the controller has accepted the hello.
    pub async fn open(layout: &Layout, hello: Hello) -> Result<Self, ClientError> {
        Self::open_with(layout, || hello).await
    }

    /// The hello is made once a controller is found, since it says how long ago jobs ended.
    pub async fn open_with(
        layout: &Layout,
        hello: impl FnOnce() -> Hello,
    ) -> Result<Self, ClientError> {
        let socket = layout.socket();
        let mut connection = Connection::of_agent(layout).await?;
        let (reports, later) = mpsc::unbounded_channel();
        let beats = IntervalStream::new(beats()).map(|_| pb::Report::default());
        let later = UnboundedReceiverStream::new(later).merge(beats);
        let outbound = tokio_stream::once(hello().to_wire()).chain(later);
        let mut pulse = Pulse::new();
        let answer = pulse.hear(connection.stub.attach(outbound)).await;
        let answer = answer.ok_or(ClientError::TimedOut)?;
        let answer = answer.map_err(|status| Failure::from(status).at(&socket))?;
        let versions = answer.metadata().get(Versions::HEADER);
        let versions = versions.and_then(|it| Versions::parse(it.to_str().ok()?));
        versions.unwrap_or(Versions { oldest: 0, newest: 0 }).check("controller", "agent")?;
        Ok(Self { reports, orders: answer.into_inner(), pulse, socket, _connection: connection })
    }

    /// Never blocks. A report that is lost with its connection belongs in the next [`Hello`].
    pub fn send(&self, report: Report) {
        let _ = self.reports.send(report.to_wire());
    }

    /// Cancel-safe. An error means that the link is over.
    pub async fn next(&mut self) -> Result<Order, ClientError> {
        loop {
            let order = match self.pulse.hear(self.orders.message()).await {
                Some(Ok(Some(order))) => order,
                Some(Ok(None)) => return Err(unreachable(&self.socket, "it closed the link")),
                Some(Err(status)) => return Err(Failure::from(status).at(&self.socket)),
                None => return Err(unreachable(&self.socket, "it has fallen silent")),
            };
            if order != pb::Order::default() {
                match understand(order) {
                    Ok(order) => return Ok(order),
                    Err(answer) => answer.into_iter().for_each(|it| _ = self.reports.send(*it)),
                }
            }
        }
    }
}

/// An order that only a newer release knows would come again on a new link, so it is no reason to
/// hang up. A launch is answered as failed, and any other is skipped.
pub(crate) fn understand(mut order: pb::Order) -> Result<Order, Option<Box<pb::Report>>> {
    let mut launched = None;
    match &mut order.kind {
        Some(pb::order::Kind::Launch(launch)) => launched = launch.attempt,
        Some(pb::order::Kind::Stop(pb::StopAttempt { order: Some(stop), .. }))
            if pb::StopReason::try_from(stop.reason).is_err() =>
        {
            stop.set_reason(pb::StopReason::Cancelled);
        }
        _ => {}
    }
    Order::from_wire(order).map_err(|DecodeError(cause)| {
        tracing::warn!("an order needs a newer release of Duly on this node: {cause}");
        let finished = pb::Finished {
            attempt: Some(launched?),
            cause: pb::Cause::LaunchFailed.into(),
            exit: Some(pb::Exit::default()),
            note: Some(format!("the node's agent needs an upgrade: {cause}")),
            ..Default::default()
        };
        Some(Box::new(pb::Report { kind: Some(pb::report::Kind::Finished(finished)) }))
    })
}
