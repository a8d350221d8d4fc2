//! All that is not the API: the dashboard, the metrics and health.

mod looks;
mod scrape;
mod sign_in;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{Method, StatusCode};
pub(crate) use looks::Site;

use crate::auth::{Pass, no_token};
use crate::problem::{Code, Problem};
use crate::server::{JSON, Outlet, RequestBody, Response, Visit, respond};
use crate::{Health, Pace, Vitals, api, pages};

const BETWEEN_CHANGES: Duration = Duration::from_secs(1);

pub(crate) async fn answer(visit: Visit, body: &mut RequestBody) -> Result<Response, Problem> {
    let reads = [Method::GET, Method::HEAD].contains(&visit.head.method);
    match visit.head.uri.path() {
        "/sign-in" if reads => sign_in::by_link(&visit).await,
        "/sign-in" if visit.head.method == Method::POST => sign_in::by_form(&visit, body).await,
        "/sign-in" => Err(Problem::wrong_method("GET, POST")),
        _ if !reads => Err(Problem::wrong_method("GET")),
        "/sign-out" => Ok(sign_in::out(&visit)),
        "/healthz" => Ok(health(&visit, Vitals::health, None)),
        "/readyz" => Ok(health(&visit, Vitals::readiness, Some("this controller does not lead"))),
        "/metrics" => scrape::answer(&visit).await,
        "/openapi.json" => {
            public(&visit).await.map(|_| respond(StatusCode::OK, JSON, api::description()))
        }
        "/changes" => {
            let pass = public(&visit).await?;
            Ok(Outlet::open(Arc::clone(&visit.site()?.backend), pass, tell_of_changes))
        }
        path if path.starts_with("/assets/") => {
            let unknown = || Code::NotFound.because("there is no such file");
            let (content_type, content) = pages::asset(path).ok_or_else(unknown)?;
            Ok(respond(StatusCode::OK, content_type, content))
        }
        _ => page(&visit).await,
    }
}

/// What a request counts under in the metrics. It is never a path that a caller chose.
pub(crate) fn route_of(path: &str) -> &'static str {
    let own = ["/changes", "/healthz", "/metrics", "/openapi.json", "/readyz", "/sign-in"];
    own.into_iter().find(|it| *it == path).unwrap_or("dashboard")
}

/// It needs no token and takes no turn, so it answers when all else is held up.
fn health(visit: &Visit, judge: fn(&Vitals) -> Health, as_standby: Option<&str>) -> Response {
    let health = match visit.site() {
        Ok(site) => site.backend.vitals().map_or(Health::of(Vec::new()), |it| judge(&it)),
        Err(_) => Health::of(Vec::from_iter(as_standby.map(String::from))),
    };
    let status = if health.ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    respond(status, JSON, serde_json::to_vec(&health).unwrap_or_default())
}

async fn page(visit: &Visit) -> Result<Response, Problem> {
    let (site, path) = (visit.site()?, visit.head.uri.path().to_owned());
    let pass = Pass::of(visit, &*site.backend).await?;
    if pass.is_none() && !(visit.door.is_public && path == "/") {
        return Ok(show(pages::sign_in(None)));
    }
    let pace = if pages::is_slow(&path) { Pace::Slow } else { Pace::Quick };
    let query = visit.query().to_owned();
    Ok(show(site.look(pass, pace, move |look| pages::render(look, &path, &query)).await?))
}

fn show(page: pages::Page) -> Response {
    let status = StatusCode::from_u16(page.status).unwrap_or(StatusCode::OK);
    respond(status, "text/html; charset=utf-8", page.html)
}

/// For what a public door shows to anybody.
async fn public(visit: &Visit) -> Result<Option<Pass>, Problem> {
    let pass = Pass::of(visit, &*visit.site()?.backend).await?;
    if pass.is_some() || visit.door.is_public { Ok(pass) } else { Err(no_token()) }
}

/// It tells only the journal's length, and a page then fetches itself again.
async fn tell_of_changes(mut outlet: Outlet) -> Result<Infallible, Problem> {
    let mut length = outlet.backend.length();
    loop {
        outlet.send(format!("data: {length}\n\n")).await?;
        tokio::time::sleep(BETWEEN_CHANGES).await;
        length = outlet.next_length(length, ":\n\n").await?;
    }
}
