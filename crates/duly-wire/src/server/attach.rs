//! The controller's end of an agent's link.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use super::{CallKind, Origin, Service, answer};
use crate::convert::Wire;
use crate::frames::{self, Frames};
use crate::pulse::{Pulse, beats};
use crate::version::Versions;
use crate::{Fault, Hello, Order, Report, pb};

const REPORTS_AHEAD: usize = 256;
/// Orders that are ready go out together, until they come to this much.
const SENT_AT_ONCE: usize = 64 << 10;

type Ends = (mpsc::Sender<Box<Report>>, mpsc::UnboundedReceiver<Order>);

/// Lasts as long as the link.
pub(super) async fn serve(
    service: &impl Service,
    origin: Origin,
    hello: Box<pb::Report>,
    inbound: Frames<impl AsyncRead + Unpin>,
    mut outbound: impl AsyncWrite + Unpin,
) -> Result<(), Fault> {
    // On the heap, so that the link does not keep the room that its opening needed.
    let (opened, beat) = (Box::pin(open(service, origin, hello)).await, service.beat());
    let welcome = pb::LinkWelcome {
        oldest_version: Versions::OWN.oldest,
        newest_version: Versions::OWN.newest,
        beat_ms: beat.as_millis().try_into().unwrap_or(u32::MAX),
    };
    let reply = match &opened {
        Ok(_) => answer::frame(&welcome, true),
        Err(fault) => answer::refusal(fault.clone().into()),
    };
    if frames::send(&mut outbound, &reply).await.is_ok() {
        let (reporter, orders) = opened?;
        tokio::select! {
            _ = pass_reports(inbound, reporter, beat) => {}
            _ = pass_orders(orders, outbound, beat) => {}
        }
    }
    Ok(())
}

async fn open(
    service: &impl Service,
    origin: Origin,
    hello: Box<pb::Report>,
) -> Result<Ends, Fault> {
    origin.may_call(CallKind::Attach)?;
    let peer = origin.peer;
    drop(service.visit(&peer, CallKind::Attach));
    let hello = Hello::from_wire(with_known_causes(*hello))?;
    if let Some(host) = peer.via.as_ref().filter(|host| host.name != hello.node) {
        return Err(Fault::Denied(format!("host {} may serve only its own node", host.name)));
    }
    let (reporter, reports) = mpsc::channel(REPORTS_AHEAD);
    Ok((reporter, service.attach(peer, hello, reports).await?))
}

/// Ends when the agent leaves, falls silent or says what cannot be read.
async fn pass_reports(
    mut inbound: Frames<impl AsyncRead + Unpin>,
    reporter: mpsc::Sender<Box<Report>>,
    beat: Duration,
) -> Option<()> {
    let mut pulse = Pulse::new(beat);
    loop {
        let message: pb::Report = pulse.hear(inbound.next()).await?.ok()??;
        // A beat, or a kind that only a newer release knows.
        if message.kind.is_none() {
            continue;
        }
        let report = Report::from_wire(with_known_causes(message)).map(Box::new);
        let report =
            report.inspect_err(|it| tracing::warn!("an agent's report is unreadable: {it}"));
        reporter.send(report.ok()?).await.ok()?;
    }
}

/// An attempt is over, even if only a newer release could say why.
fn with_known_causes(mut report: pb::Report) -> pb::Report {
    let results = match &mut report.kind {
        Some(pb::report::Kind::Hello(hello)) => &mut hello.ended[..],
        Some(pb::report::Kind::Finished(finished)) => std::slice::from_mut(finished),
        _ => &mut [],
    };
    for result in results.iter_mut().filter(|it| pb::Cause::try_from(it.cause).is_err()) {
        result.set_cause(pb::Cause::Exited);
    }
    report
}

async fn pass_orders(
    mut orders: mpsc::UnboundedReceiver<Order>,
    mut outbound: impl AsyncWrite + Unpin,
    beat: Duration,
) -> io::Result<()> {
    let mut beats = beats(beat);
    loop {
        let mut ready = tokio::select! {
            order = orders.recv() => match order {
                Some(order) => frames::of(&order.to_wire()),
                None => return Ok(()),
            },
            _ = beats.tick() => frames::of(&pb::Order::default()),
        };
        while ready.len() < SENT_AT_ONCE
            && let Ok(order) = orders.try_recv()
        {
            frames::append(&mut ready, &order.to_wire());
        }
        frames::send(&mut outbound, &ready).await?;
    }
}
