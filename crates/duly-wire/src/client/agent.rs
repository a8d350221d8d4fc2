//! An agent's end of its link to the controller.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::connection::{self, local_stream, unreachable};
use crate::bounds::{BEAT, MAX_REPLY_BYTES};
use crate::convert::Wire;
use crate::frames::{self, Frames};
use crate::host::dial;
use crate::pb::petition::Call;
use crate::pulse::{Pulse, beats};
use crate::version::Versions;
use crate::{ClientError, DecodeError, Hello, Layout, Order, Report, pb};

/// Dropping it closes the connection.
pub struct Link {
    /// Holds at most one report for each attempt that the node has run on this link, and
    /// readings, which come at a steady pace.
    reports: mpsc::UnboundedSender<Vec<u8>>,
    orders: Frames<Pin<Box<dyn AsyncRead + Send + Sync>>>,
    pulse: Pulse,
    socket: PathBuf,
    reporter: AbortHandle,
}

impl Link {
    /// Returns once the controller has accepted the hello.
    pub async fn open(layout: &Layout, hello: Hello) -> Result<Self, ClientError> {
        Self::open_with(layout, || hello).await
    }

    /// The hello is made once a controller is found, since it says how long ago jobs ended. A joined
    /// host's agent goes straight to the leader, under the host's own certificate.
    pub async fn open_with(
        layout: &Layout,
        hello: impl FnOnce() -> Hello,
    ) -> Result<Self, ClientError> {
        let socket = layout.socket();
        if !layout.is_joined() {
            let stream = tokio::net::UnixStream::from_std(local_stream(&socket, None)?);
            let stream = stream.map_err(|error| unreachable(&socket, error))?;
            return Self::over(stream, hello(), socket).await;
        }
        let stream = dial::as_agent(layout).await.map_err(dial::fault)?;
        Self::over(stream, hello(), socket).await
    }

    pub(crate) async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static,
        hello: Hello,
        socket: PathBuf,
    ) -> Result<Self, ClientError> {
        let (inbound, mut outbound) = tokio::io::split(stream);
        let mut orders = Frames::new(Box::pin(inbound) as Pin<Box<_>>, MAX_REPLY_BYTES);
        let opening =
            frames::of(&pb::Petition { call: Some(Call::Attach(hello.to_wire().into())) });
        let greeting = async {
            frames::send(&mut outbound, &opening).await?;
            orders.next().await
        };
        let welcome = Pulse::new(BEAT).hear(greeting).await.ok_or(ClientError::TimedOut)?;
        let (welcome, _) =
            connection::open(heard(welcome, &socket)?).map_err(|it| it.at(&socket))?;
        let beat = admitted(welcome.unwrap_or_default())?;
        let (reports, unsent) = mpsc::unbounded_channel();
        let reporter = tokio::spawn(report(unsent, outbound, beat)).abort_handle();
        Ok(Self { reports, orders, pulse: Pulse::new(beat), socket, reporter })
    }

    /// Never blocks. A report that is lost with its connection belongs in the next [`Hello`].
    pub fn send(&self, report: Report) {
        let _ = self.reports.send(frames::of(&report.to_wire()));
    }

    /// Cancel-safe. An error means that the link is over.
    pub async fn next(&mut self) -> Result<Order, ClientError> {
        loop {
            let silent = || unreachable(&self.socket, "it has fallen silent");
            let order = self.pulse.hear(self.orders.next()).await.ok_or_else(silent)?;
            let order: pb::Order = heard(order, &self.socket)?;
            if order != pb::Order::default() {
                match understand(order) {
                    Ok(order) => return Ok(order),
                    Err(answer) => {
                        answer.iter().for_each(|it| _ = self.reports.send(frames::of(it)))
                    }
                }
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.reporter.abort();
    }
}

fn heard<M>(message: io::Result<Option<M>>, socket: &Path) -> Result<M, ClientError> {
    message
        .map_err(|cause| unreachable(socket, format!("the connection was lost ({cause})")))?
        .ok_or_else(|| unreachable(socket, "it closed the link"))
}

/// Returns the time between beats.
fn admitted(welcome: pb::LinkWelcome) -> Result<Duration, ClientError> {
    let versions = Versions { oldest: welcome.oldest_version, newest: welcome.newest_version };
    versions.check("controller", "agent")?;
    Ok(Duration::from_millis(welcome.beat_ms.into()).max(BEAT))
}

/// If the connection fails, the reader of orders hears of that too.
async fn report(
    mut unsent: mpsc::UnboundedReceiver<Vec<u8>>,
    mut outbound: impl AsyncWrite + Unpin,
    beat: Duration,
) -> Option<()> {
    let mut beats = beats(beat);
    loop {
        let frame = tokio::select! {
            frame = unsent.recv() => frame?,
            _ = beats.tick() => frames::of(&pb::Report::default()),
        };
        frames::send(&mut outbound, &frame).await.ok()?;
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
