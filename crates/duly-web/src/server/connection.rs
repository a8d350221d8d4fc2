//! Accepting connections, and speaking HTTP/1.1 on each.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::patient::Patient;
use super::seats::Seat;
use super::{Door, Shared, answer};

/// For a handshake, for a request's head to arrive, and for a client to take more of an answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// With the request's line.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// As when descriptors have run out.
const AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Its connections end when it is dropped.
pub(super) async fn accept(
    listener: std::net::TcpListener,
    door: Arc<Door>,
    shared: Arc<Shared>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, mut connections) = (TcpListener::from_std(listener)?, JoinSet::new());
    loop {
        let Ok((stream, from)) = listener.accept().await else {
            tokio::time::sleep(AFTER_FAILURE).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let (seat, shared) = (shared.seats.take(), Arc::clone(&shared));
        let client = (Arc::clone(&door), Arc::clone(&seat), from.ip().to_canonical());
        connections.spawn(async move {
            tokio::select! {
                () = secure(stream, client, shared) => {}
                () = seat.lost() => {}
            }
        });
    }
}

async fn secure(stream: TcpStream, client: (Arc<Door>, Arc<Seat>, IpAddr), shared: Arc<Shared>) {
    _ = stream.set_nodelay(true);
    let stream = Patient::new(stream, PATIENCE);
    let Some(acceptor) = client.0.tls.as_ref().map(|tls| tls.acceptor()) else {
        return converse(stream, client, shared).await;
    };
    if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, acceptor.accept(stream)).await {
        converse(stream, client, shared).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    client: (Arc<Door>, Arc<Seat>, IpAddr),
    shared: Arc<Shared>,
) {
    let service = service_fn(move |request| {
        let response = answer(request, client.clone(), Arc::clone(&shared));
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_header_size(MAX_HEAD_BYTES);
    // A client that leaves, or does not speak HTTP, is its own affair.
    _ = builder.serve_connection(TokioIo::new(stream), service).await;
}
