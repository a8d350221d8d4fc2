//! Reaching another machine, and finding the leader among the controllers.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::time::Duration;

use duly_core::Span;
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, CertificateError};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Identity;
use super::greeting::{self, GREETING_WITHIN, MAX_GREETING_BYTES, forbidden, within};
use super::identity::load_news;
use super::tls::{self, CONTROLLER_NAME};
use crate::pb::host_greeting::Purpose;
use crate::{Fault, Layout, pb};

/// It outlasts a failover, and is less than a command's patience.
const SEARCH_FOR: Duration = Duration::from_secs(6);
/// The head start that each address has over the next.
const STAGGER: Duration = Duration::from_millis(200);
/// How long a controller that is sure is waited for, once one in doubt has answered.
const SECOND_OPINION: Duration = Duration::from_millis(600);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// How a failed search begins to say so. Nothing that the caller sent has left the host.
pub(crate) const NO_CONTROLLER: &str = "no controller answers";

pub(crate) type Stream = TlsStream<TcpStream>;

pub(crate) struct Reached {
    pub stream: Stream,
    pub welcome: pb::HostWelcome,
    pub address: String,
}

pub(super) async fn connect(
    connector: &TlsConnector,
    address: &str,
    server: &'static str,
) -> io::Result<Stream> {
    let handshake = async {
        let stream = TcpStream::connect(address).await?;
        tls::tune(&stream)?;
        connector.connect(ServerName::try_from(server).map_err(io::Error::other)?, stream).await
    };
    handshake.await.map_err(explain)
}

pub(super) async fn greet(stream: &mut Stream, purpose: Purpose) -> io::Result<pb::HostWelcome> {
    // If it cannot be sent, the reason is there to be read.
    _ = greeting::send(stream, &greeting::greeting(purpose)).await;
    greeting::admitted(greeting::receive(stream, MAX_GREETING_BYTES).await.map_err(explain)?)
}

/// The network's own kinds of error are dropped, so that none passes for a refusal's.
fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::AlertReceived(AlertDescription::CertificateExpired)) => {
            forbidden("this host's certificate has expired; join it again with a new token")
        }
        Some(rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        )) => io::Error::other("it belongs to another cluster"),
        _ if error.kind() == ErrorKind::UnexpectedEof => io::Error::other("it hung up"),
        _ => io::Error::other(error.to_string()),
    }
}

pub(super) async fn ask(
    connector: &TlsConnector,
    address: &str,
    purpose: Purpose,
) -> io::Result<Reached> {
    let mut stream = connect(connector, address, CONTROLLER_NAME).await?;
    let welcome = greet(&mut stream, purpose).await?;
    Ok(Reached { stream, welcome, address: address.into() })
}

/// Tries the addresses side by side, so that a frozen controller does not hide its successor.
pub(super) async fn find_leader(
    connector: &TlsConnector,
    addresses: &[String],
    purpose: Purpose,
) -> io::Result<Reached> {
    let (sender, mut answers) = mpsc::channel(1);
    let mut callers = JoinSet::new();
    for (position, address) in (0..).zip(addresses.iter().cloned()) {
        let (connector, purpose, sender) = (connector.clone(), purpose.clone(), sender.clone());
        callers.spawn(async move {
            sleep(STAGGER * position).await;
            let mut pause = FIRST_PAUSE;
            loop {
                let asked = ask(&connector, &address, purpose.clone());
                let answer = within(GREETING_WITHIN, asked).await;
                let is_reached = answer.is_ok();
                if sender.send((address.clone(), answer)).await.is_err() || is_reached {
                    return;
                }
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        });
    }
    drop(sender);
    let mut causes: BTreeMap<_, _> =
        addresses.iter().map(|address| (address.clone(), "no answer".to_owned())).collect();
    let (mut deadline, mut doubtful) = (Instant::now() + SEARCH_FOR, None);
    while let Ok(Some((address, answer))) = timeout_at(deadline, answers.recv()).await {
        match answer {
            Ok(reached) if !reached.welcome.is_in_doubt => return Ok(reached),
            Ok(reached) => {
                doubtful = Some(reached);
                deadline = deadline.min(Instant::now() + SECOND_OPINION);
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            Err(error) => drop(causes.insert(address, error.to_string())),
        }
    }
    doubtful.ok_or_else(|| no_controller(causes))
}

pub(super) fn no_controller(causes: impl IntoIterator<Item = (String, String)>) -> io::Error {
    let causes: Vec<_> = causes.into_iter().map(|(at, cause)| format!("{at}: {cause}")).collect();
    io::Error::other(format!("{NO_CONTROLLER} ({})", causes.join("; ")))
}

/// The files are read each time, since the relay renews them.
pub(crate) async fn as_agent(layout: &Layout) -> io::Result<Stream> {
    as_host(layout, Purpose::Attach(true)).await
}

pub(crate) async fn as_host(layout: &Layout, purpose: Purpose) -> io::Result<Stream> {
    let connector = Identity::load(layout)?.connector(Span::ZERO)?;
    let controllers = load_news(layout)?.controllers;
    Ok(find_leader(&connector, &controllers, purpose).await?.stream)
}

pub(crate) fn fault(error: io::Error) -> Fault {
    match error.kind() {
        ErrorKind::PermissionDenied => Fault::Denied(error.to_string()),
        _ => Fault::Unavailable(error.to_string()),
    }
}
