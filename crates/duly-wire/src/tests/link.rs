use std::task::{Context, Waker};

use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use super::mock::{Call, Server, expect_call, runtime, state_dir};
use super::random::Dice;
use crate::client::agent::understand;
use crate::convert::Wire;
use crate::frames;
use crate::{Cause, ClientError, Fault, Hello, Link, Order, OrderKind, Report, pb};

struct Linked {
    link: Link,
    agent: Runtime,
    server: Server,
    reports: mpsc::Receiver<Box<Report>>,
    orders: mpsc::UnboundedSender<Order>,
    _dir: TempDir,
}

fn linked() -> Linked {
    let (_dir, layout) = state_dir();
    let (server, agent) = (Server::start(&layout), runtime());
    let hello: Hello = Dice::new(1).any();
    let sent = hello.clone();
    let opening = agent.spawn(async move { Link::open(&layout, sent).await });
    expect_call!(server, Call::Attach(received, reports, reply));
    assert_eq!(received, hello);
    let (orders, to_obey) = mpsc::unbounded_channel();
    reply.send(Ok(to_obey)).unwrap();
    let link = agent.block_on(opening).unwrap().unwrap();
    Linked { link, agent, server, reports, orders, _dir }
}

#[test]
fn reports_and_orders_pass_in_order() {
    let mut it = linked();
    let mut dice = Dice::new(2);
    let pairs: Vec<(Report, Order)> = (0..500).map(|_| (dice.any(), dice.any())).collect();
    for (report, order) in pairs.clone() {
        it.link.send(report);
        it.orders.send(order).unwrap();
    }
    for (report, order) in pairs {
        assert_eq!(it.agent.block_on(it.link.next()), Ok(order));
        assert_eq!(it.reports.blocking_recv(), Some(Box::new(report)));
    }
}

#[test]
fn an_order_is_not_lost_when_the_wait_for_it_is_cancelled() {
    let mut it = linked();
    let mut dice = Dice::new(3);
    let launch = crate::Launch { script: vec![7; crate::MAX_SCRIPT_BYTES], ..dice.any() };
    let order = Order { as_of: 1, epoch: 0, kind: crate::OrderKind::Launch(Box::new(launch)) };
    it.orders.send(order.clone()).unwrap();
    let received = loop {
        let next = std::pin::pin!(it.link.next());
        match next.poll(&mut Context::from_waker(Waker::noop())) {
            std::task::Poll::Ready(received) => break received,
            std::task::Poll::Pending => std::thread::yield_now(),
        }
    };
    assert!(received == Ok(order));
}

#[test]
fn the_controller_hears_when_the_agent_leaves() {
    let mut it = linked();
    drop(it.link);
    assert_eq!(it.reports.blocking_recv(), None);
    it.agent.block_on(it.orders.closed());
}

#[test]
fn dropping_the_sender_of_orders_ends_the_link_after_the_last() {
    let mut it = linked();
    let order: Order = Dice::new(4).any();
    it.orders.send(order.clone()).unwrap();
    drop(it.orders);
    assert_eq!(it.agent.block_on(it.link.next()), Ok(order));
    assert!(matches!(it.agent.block_on(it.link.next()), Err(ClientError::Unreachable { .. })));
    assert_eq!(it.reports.blocking_recv(), None);
}

#[test]
fn the_agent_hears_of_a_crash_and_of_a_stop() {
    for end in [drop, Server::stop] {
        let mut it = linked();
        end(it.server);
        assert!(it.agent.block_on(it.link.next()).is_err());
        it.link.send(Dice::new(5).any());
    }
}

#[test]
fn a_refused_hello_fails_the_opening() {
    let (_dir, layout) = state_dir();
    let (server, agent) = (Server::start(&layout), runtime());
    let opening = agent.spawn(async move { Link::open(&layout, Dice::new(1).any()).await.err() });
    expect_call!(server, Call::Attach(_, _, reply));
    let fault = Fault::NotFound("there is no such node".into());
    reply.send(Err(fault.clone())).unwrap();
    assert_eq!(agent.block_on(opening).unwrap(), Some(fault.into()));
}

#[test]
fn a_link_begins_with_one_hello_of_a_known_version() {
    let hello = pb::Hello { protocol_version: 99, ..pb::Hello::default() };
    let newer = pb::Report { kind: Some(pb::report::Kind::Hello(hello)) };
    let error = Hello::from_wire(newer).unwrap_err().to_string();
    assert!(error.contains("speaks protocol version 99 and the controller 5"), "{error}");
    let mut dice = Dice::new(1);
    assert!(Hello::from_wire(dice.any::<Report>().to_wire()).is_err());
    assert!(Report::from_wire(dice.any::<Hello>().to_wire()).is_err());
}

#[test]
fn an_order_of_a_newer_release_is_skipped_or_answered() {
    let attempt = Some(pb::Attempt { job: 3, number: 1 });
    let order = |kind| understand(pb::Order { as_of: 1, kind, ..Default::default() });
    assert_eq!(order(None), Err(None));

    let stop = Some(pb::StopOrder { reason: 999, ..Default::default() });
    let stop = order(Some(pb::order::Kind::Stop(pb::StopAttempt { attempt, order: stop })));
    assert!(matches!(stop.unwrap().kind, OrderKind::Stop(..)));

    let launch = Box::new(pb::Launch { attempt, ..Default::default() });
    let answer = order(Some(pb::order::Kind::Launch(launch))).unwrap_err().unwrap();
    let Ok(Report::Finished(finished)) = Report::from_wire(*answer) else { panic!() };
    assert_eq!((finished.attempt.job.0, finished.cause), (3, Cause::LaunchFailed));
}

/// This agent sends no beats.
#[test]
fn reports_of_a_newer_release_keep_a_link_and_silence_ends_it() {
    let (_dir, layout) = state_dir();
    let server = Server::start(&layout);
    let mut dice = Dice::new(1);
    let finished = pb::Finished { cause: 999, ..dice.any::<crate::Finished>().to_wire() };
    let finished = pb::Report { kind: Some(pb::report::Kind::Finished(finished)) };
    let said = [dice.any::<Hello>().to_wire(), pb::Report::default(), finished];
    let mut bytes = frames::of(&pb::Petition {
        call: Some(pb::petition::Call::Attach(said[0].clone().into())),
    });
    said[1..].iter().for_each(|it| frames::append(&mut bytes, it));
    let mut agent = std::os::unix::net::UnixStream::connect(layout.socket()).unwrap();
    std::io::Write::write_all(&mut agent, &bytes).unwrap();
    expect_call!(server, Call::Attach(_, mut reports, reply));
    let (_orders, to_obey) = mpsc::unbounded_channel();
    reply.send(Ok(to_obey)).unwrap();
    let Report::Finished(finished) = *reports.blocking_recv().unwrap() else { panic!() };
    assert_eq!(finished.cause, Cause::Exited);
    assert_eq!(reports.blocking_recv(), None);
}
