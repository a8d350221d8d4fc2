//! All that is not the API: the dashboard, the metrics and health.

mod sign_in;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{Method, StatusCode};

use crate::auth::{Pass, no_token};
use crate::problem::{Code, Problem};
use crate::server::{JSON, Outlet, RequestBody, Response, Visit, respond};
use crate::{Backend, api};

const BETWEEN_CHANGES: Duration = Duration::from_secs(1);

/// A cluster, for as long as it is served.
pub(crate) struct Site {
    pub backend: Arc<dyn Backend>,
}

impl Site {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend }
    }
}

pub(crate) async fn answer(visit: Visit, body: &mut RequestBody) -> Result<Response, Problem> {
    let reads = [Method::GET, Method::HEAD].contains(&visit.head.method);
    match visit.head.uri.path() {
        "/sign-in" if reads => sign_in::by_link(&visit).await,
        "/sign-in" if visit.head.method == Method::POST => sign_in::by_form(&visit, body).await,
        "/sign-in" => Err(Problem::wrong_method("GET, POST")),
        _ if !reads => Err(Problem::wrong_method("GET")),
        "/sign-out" => Ok(sign_in::out(&visit)),
        "/openapi.json" => {
            public(&visit).await.map(|_| respond(StatusCode::OK, JSON, api::description()))
        }
        "/changes" => {
            let pass = public(&visit).await?;
            Ok(Outlet::open(Arc::clone(&visit.site()?.backend), pass, tell_of_changes))
        }
        _ => Err(Code::NotFound.because("there is no such path")),
    }
}

/// For what a public door shows to anybody.
async fn public(visit: &Visit) -> Result<Option<Pass>, Problem> {
    let pass = Pass::of(visit, &*visit.site()?.backend).await?;
    if pass.is_some() || visit.door.is_public { Ok(pass) } else { Err(no_token()) }
}

/// It tells only the journal's length, and a page then fetches itself again.
async fn tell_of_changes(outlet: Outlet) -> Result<Infallible, Problem> {
    let mut length = outlet.backend.length();
    loop {
        outlet.send(format!("data: {length}\n\n")).await?;
        tokio::time::sleep(BETWEEN_CHANGES).await;
        length = outlet.next_length(length).await?;
    }
}
