//! The server: its threads and its listeners, and what every request passes through.

mod body;
mod connection;
mod door;
mod guard;
mod patient;
mod seats;
mod stream;
mod tls;

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::header::{AsHeaderName, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Request, StatusCode};
pub(crate) use body::RequestBody;
pub use door::{Door, check_url};
use hyper::body::Incoming;
use seats::{Seat, Seats};
pub(crate) use stream::{EVENT_STREAM, Outlet};
pub use tls::Tls;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

use crate::problem::{Code, Problem};
use crate::site::Site;
use crate::{Backend, api, lock, metrics, site};

pub(crate) const JSON: &str = "application/json";
/// More than the turns that a backend gives out to users.
const READING_THREADS: usize = 64;
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

pub(crate) type Response = axum::http::Response<Body>;

/// It has threads of its own, so no flood of requests can hold up commands or agents.
pub struct Server {
    runtime: Option<Runtime>,
    handle: Handle,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    site: Mutex<Option<Arc<Site>>>,
    seats: Arc<Seats>,
}

/// A listener. Dropping it ends its connections, and returns once its port is free.
pub struct Opening {
    task: AbortHandle,
    closed: mpsc::Receiver<()>,
}

/// Until it is dropped, the server has a cluster. Without one, it answers only for its health.
pub struct Serving(Arc<Shared>);

/// One request, but for its body.
pub(crate) struct Visit {
    pub head: Parts,
    /// As the client names this server.
    pub host: Authority,
    pub from: IpAddr,
    pub door: Arc<Door>,
    pub seat: Arc<Seat>,
    site: Option<Arc<Site>>,
}

impl Server {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .max_blocking_threads(READING_THREADS)
            .enable_all()
            .build()?;
        let handle = runtime.handle().clone();
        Ok(Self { runtime: Some(runtime), handle, shared: Arc::default() })
    }

    pub fn serve(&self, backend: Arc<dyn Backend>) -> Serving {
        *lock(&self.shared.site) = Some(Arc::new(Site::new(backend)));
        Serving(Arc::clone(&self.shared))
    }

    pub fn open(&self, listener: TcpListener, door: Door) -> Opening {
        self.open_with(async { listener }, door)
    }

    /// Tries again for as long as the address cannot be had.
    pub fn open_when_free(&self, address: SocketAddr, door: Door) -> Opening {
        let (url, mut bound) = (door.url(address), TcpListener::bind(address));
        if let Err(cause) = &bound {
            tracing::warn!("cannot serve HTTP on {address} yet: {cause}");
        }
        let listener = async move {
            loop {
                if let Ok(listener) = bound {
                    tracing::info!("serving HTTP at {url}");
                    return listener;
                }
                tokio::time::sleep(BETWEEN_TRIES).await;
                bound = TcpListener::bind(address);
            }
        };
        self.open_with(listener, door)
    }

    fn open_with(
        &self,
        listener: impl Future<Output = TcpListener> + Send + 'static,
        door: Door,
    ) -> Opening {
        let ((open, closed), shared) = (mpsc::channel::<()>(), Arc::clone(&self.shared));
        let task = self.handle.spawn(async move {
            let _open = open;
            if let Err(cause) = connection::accept(listener.await, Arc::new(door), shared).await {
                tracing::warn!("cannot serve HTTP: {cause}");
            }
        });
        Opening { task: task.abort_handle(), closed }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        self.task.abort();
        _ = self.closed.recv_timeout(Duration::from_secs(1));
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        *lock(&self.0.site) = None;
    }
}

impl Visit {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    pub fn query(&self) -> &str {
        self.head.uri.query().unwrap_or_default()
    }

    pub fn site(&self) -> Result<&Arc<Site>, Problem> {
        self.site.as_ref().ok_or_else(|| Code::Unavailable.because("this controller does not lead"))
    }
}

pub(crate) fn respond(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Body>,
) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub(crate) fn respond_in_json(status: StatusCode, json: Vec<u8>) -> Response {
    respond(status, JSON, duly_lab::inert_json(String::from_utf8(json).unwrap_or_default()))
}

async fn answer(
    request: Request<Incoming>,
    (door, seat, from): (Arc<Door>, Arc<Seat>, IpAddr),
    shared: Arc<Shared>,
) -> Response {
    let (head, body) = request.into_parts();
    let mut body = RequestBody::new(body, &head);
    let (site, began) = (lock(&shared.site).clone(), Instant::now());
    let is_of_api = api::covers(head.uri.path());
    let route = if is_of_api { api::route_of(&head) } else { site::route_of(head.uri.path()) };
    let answered = match guard::admit(&head, &door) {
        Ok(host) => {
            let visit = Visit { head, host, from, door, seat, site };
            match is_of_api {
                true => api::answer(visit, &mut body).await,
                false => site::answer(visit, &mut body).await,
            }
        }
        Err(problem) => Err(problem),
    };
    body.discard().await;
    let response = guard::protect(answered.unwrap_or_else(Problem::into_response));
    metrics::count_request(route, response.status().as_u16(), began.elapsed());
    response
}
