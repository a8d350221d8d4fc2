//! Signing a browser in and out.

use axum::http::header::{LOCATION, REFERER, SET_COOKIE};
use axum::http::{HeaderValue, StatusCode, Uri};

use super::show;
use crate::auth::{Pass, bad_token, set_cookie};
use crate::problem::Problem;
use crate::server::{RequestBody, Response, Visit, respond};
use crate::{Secret, pages};

const MAX_FORM_BYTES: usize = 4096;

pub(super) async fn by_link(visit: &Visit) -> Result<Response, Problem> {
    sign_in(visit, visit.query().as_bytes(), "/").await
}

/// The form stands in the place of the page that was asked for, and leads on to that.
pub(super) async fn by_form(visit: &Visit, body: &mut RequestBody) -> Result<Response, Problem> {
    let page = visit.header(REFERER).and_then(|it| it.parse::<Uri>().ok());
    let page = page.as_ref().and_then(Uri::path_and_query).map(|it| it.as_str());
    let page = page.filter(|it| is_own_page(it)).unwrap_or("/");
    sign_in(visit, &body.read(MAX_FORM_BYTES).await?, page).await
}

/// To a browser, `//host` and `/\host` are other sites.
fn is_own_page(address: &str) -> bool {
    let begins_as_a_name = |rest: &str| rest.starts_with(|it: char| it.is_ascii_alphabetic());
    address.strip_prefix('/').is_some_and(begins_as_a_name) && !address.starts_with("/sign-")
}

async fn sign_in(visit: &Visit, form: &[u8], then: &str) -> Result<Response, Problem> {
    let Some((_, token)) = form_urlencoded::parse(form).find(|(name, _)| name == "token") else {
        return Ok(show(pages::sign_in(None)));
    };
    if let Some(secret) = Secret::parse(token.trim())
        && let Some(pass) = Pass::check(&secret, &*visit.site()?.backend).await?
    {
        return Ok(go_to(then, &set_cookie(visit, Some((&secret, &pass)))));
    }
    Ok(show(pages::sign_in(Some(&bad_token().message))))
}

pub(super) fn out(visit: &Visit) -> Response {
    go_to("/", &set_cookie(visit, None))
}

fn go_to(page: &str, cookie: &str) -> Response {
    let mut response = respond(StatusCode::SEE_OTHER, "text/plain", "");
    for (name, value) in [(LOCATION, page), (SET_COOKIE, cookie)] {
        if let Ok(value) = HeaderValue::from_str(value) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
