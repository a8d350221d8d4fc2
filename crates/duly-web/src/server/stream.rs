//! A stream of server-sent events. It lasts as long as its client, its token and its cluster do.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;

use super::{Response, respond};
use crate::Backend;
use crate::auth::Pass;
use crate::problem::{Code, Problem};

pub(crate) const EVENT_STREAM: &str = "text/event-stream";
/// Proxies close a connection that is silent for long.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub(crate) struct Outlet {
    pub backend: Arc<dyn Backend>,
    pass: Option<Pass>,
    sender: mpsc::Sender<Result<String, Infallible>>,
    last_sent: Instant,
}

impl Outlet {
    /// The stream's last event is `error`, with the cause of its end.
    pub fn open<F: Future<Output = Result<Infallible, Problem>> + Send + 'static>(
        backend: Arc<dyn Backend>,
        pass: Option<Pass>,
        fill: impl FnOnce(Self) -> F,
    ) -> Response {
        let (sender, receiver) = mpsc::channel(1);
        let filled =
            fill(Self { backend, pass, sender: sender.clone(), last_sent: Instant::now() });
        tokio::spawn(async move {
            let problem = tokio::select! {
                Err(problem) = filled => problem,
                () = sender.closed() => return,
            };
            let cause = serde_json::to_string(&problem).unwrap_or_default();
            _ = sender.send(Ok(format!("event: error\ndata: {cause}\n\n"))).await;
        });
        let body = Body::from_stream(ReceiverStream::new(receiver));
        let mut response = respond(StatusCode::OK, EVENT_STREAM, body);
        // So that nginx passes each event on at once.
        response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }

    /// Nothing is sent under a token that has ended.
    pub async fn send(&mut self, text: String) -> Result<(), Problem> {
        let place =
            self.sender.reserve().await.map_err(|cause| Code::Unavailable.because(cause))?;
        self.check().await?;
        place.send(Ok(text));
        self.last_sent = Instant::now();
        Ok(())
    }

    /// Sends the `sign` if nothing has been sent for long. The journal may be busy all the while,
    /// with what makes no event or is private.
    pub async fn keep_alive(&mut self, sign: &str) -> Result<(), Problem> {
        if self.last_sent.elapsed() < HEARTBEAT { Ok(()) } else { self.send(sign.into()).await }
    }

    /// Revoking a token is an entry too, so a stream learns of that at once.
    pub async fn next_length(&mut self, known: u64, sign: &str) -> Result<u64, Problem> {
        loop {
            let pause = HEARTBEAT.saturating_sub(self.last_sent.elapsed());
            let pause = self.pass.as_ref().map_or(pause, |it| it.time_left().min(pause));
            let grown = timeout(pause, self.backend.next_length(known)).await;
            self.check().await?;
            match grown {
                Ok(length) => return Ok(length?),
                Err(_) => self.keep_alive(sign).await?,
            }
        }
    }

    async fn check(&self) -> Result<(), Problem> {
        match &self.pass {
            Some(pass) => pass.check_again(&*self.backend).await,
            None => Ok(()),
        }
    }
}
