//! JSON under `/api/v1`. One table of routes both answers requests and describes them.

mod acts;
mod answer;
mod cost;
mod events;
mod insights;
mod jobs;
mod nodes;
mod openapi;
mod params;
mod reports;
mod route;
mod routes;
mod submit;
mod usage;

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::Method;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use duly_core::Caller;
use duly_lab::{Chronicle, Inquiry};
use duly_wire::Peer;
pub(crate) use openapi::description;
use serde::de::DeserializeOwned;

use self::answer::Json;
use self::params::Values;
use self::routes::ROUTES;
use crate::auth::{Pass, no_token};
use crate::backend::consult;
use crate::problem::{Code, Problem};
use crate::server::{EVENT_STREAM, JSON, RequestBody, Response, Visit};
use crate::{Backend, Pace};

const PREFIX: &str = "/api/v1";
/// Room for the largest script and the largest environment.
const MAX_BODY_BYTES: usize = 10 << 20;

/// A request that fits its route, from somebody who may make it.
struct Call {
    backend: Arc<dyn Backend>,
    pass: Pass,
    from: IpAddr,
    values: Values,
    body: Vec<u8>,
    wants_stream: bool,
}

pub(crate) fn covers(path: &str) -> bool {
    path == "/api" || path.starts_with("/api/")
}

/// What a request counts under in the metrics.
pub(crate) fn route_of(head: &Parts) -> &'static str {
    let path = head.uri.path().strip_prefix(PREFIX).unwrap_or_default();
    let route = ROUTES.iter().find(|route| route.method == head.method && route.has_path(path));
    route.map_or("api", |route| route.name)
}

pub(crate) async fn answer(visit: Visit, body: &mut RequestBody) -> Result<Response, Problem> {
    let path = visit.head.uri.path().strip_prefix(PREFIX).unwrap_or_default();
    let routes: Vec<_> = ROUTES.iter().filter(|route| route.has_path(path)).collect();
    let method =
        if visit.head.method == Method::HEAD { Method::GET } else { visit.head.method.clone() };
    let Some(route) = routes.iter().find(|route| route.method == method) else {
        let allowed: Vec<_> = routes.iter().map(|route| route.method.as_str()).collect();
        return Err(match allowed.is_empty() {
            true => Code::NotFound.because("there is no such path; /openapi.json lists them"),
            false => Problem::wrong_method(&allowed.join(", ")),
        });
    };
    let backend = Arc::clone(&visit.site()?.backend);
    let pass = Pass::of(&visit, &*backend).await?.ok_or_else(no_token)?;
    if route.needs_full_token && pass.is_read_only {
        return Err(Code::Denied
            .because("this needs a bearer token that is not read-only; `duly token` makes one"));
    }
    let values = Values::read(route, path, &visit)?;
    let (mut content, mut room) = (Vec::new(), None);
    if route.body.is_some() {
        let media_type = visit.header(CONTENT_TYPE).and_then(|it| it.split(';').next());
        if !media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case(JSON)) {
            return Err(Code::WrongType.because(format!("send the body as {JSON}")));
        }
        room = visit.seat.room_for(&pass.holder.peer, body.size_within(MAX_BODY_BYTES)?).await;
        content = body.read(MAX_BODY_BYTES).await?;
        // The client chooses when its body arrives.
        pass.check_again(&*backend).await?;
    }
    let wants_stream = visit.header(ACCEPT).is_some_and(|it| it.contains(EVENT_STREAM));
    let call = Call { backend, pass, from: visit.from, values, body: content, wants_stream };
    let answered = (route.handle)(call).await;
    drop(room);
    answered
}

/// Serde would also take an array for a structure.
fn read_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Code::Malformed.because("the body must be a JSON object"));
    }
    serde_json::from_slice(body)
        .map_err(|cause| Code::Malformed.because(format!("in the body, {cause}")))
}

impl Call {
    fn peer(&self) -> Peer {
        self.pass.holder.peer.clone()
    }

    /// The one that the path names.
    fn job(&self) -> String {
        self.values.text(&params::JOB).unwrap_or_default()
    }

    async fn read<T: Send + 'static>(
        &self,
        pace: Pace,
        work: impl FnOnce(&dyn Chronicle, &Caller) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        consult(&*self.backend, self.pass.reader(), pace, work).await?
    }

    /// `T` is the document that answers it.
    async fn inquire<T>(&self, inquiry: Inquiry) -> Result<Json<T>, Problem> {
        let answer =
            self.read(Pace::Slow, move |chronicle, caller| Ok(inquiry.answer(chronicle, caller)?));
        Ok(Json::already_written(answer.await?))
    }

    /// As `inquire`, for a document that is changed before it is given.
    async fn document<T: DeserializeOwned + Send + 'static>(
        &self,
        inquiry: Inquiry,
    ) -> Result<T, Problem> {
        self.read(Pace::Slow, move |chronicle, caller| {
            let document = serde_json::from_slice(&inquiry.answer(chronicle, caller)?);
            document.map_err(|cause| Code::Unavailable.because(cause))
        })
        .await
    }
}
