//! Keeps other sites' pages from acting through a browser, or reading through it.

use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method};

use super::Response;
use super::door::{Door, authority_of};
use crate::api;
use crate::problem::{Code, Problem};

/// On every answer. No `Access-Control-*` header is ever sent.
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, a browser would not say that the sign-in form is of this origin.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Gives the name by which the request calls this server.
pub(super) fn admit(head: &Parts, door: &Door) -> Result<Authority, Problem> {
    let header = |name: &str| head.headers.get(name).map(|it| it.to_str().unwrap_or_default());
    let host = header(HOST.as_str()).filter(|it| !it.contains('@'));
    let host = host.filter(|_| head.headers.get_all(HOST).iter().count() == 1);
    let host: Authority = (host.and_then(|it| it.parse().ok()))
        .ok_or_else(|| Code::Malformed.because("the request needs one valid Host header"))?;
    if !door.answers_to(&host) {
        return Err(Code::Denied.because(format!(
            "this server does not go by the name {}; use localhost, or start it with --http-url",
            host.host()
        )));
    }
    let known = door.known_as.as_deref();
    let is_own =
        |origin: &str| known == Some(origin) || authority_of(origin).as_ref() == Some(&host);
    // Another port of this host is `same-site`, and may be anybody's.
    let is_from_elsewhere =
        header("sec-fetch-site").is_some_and(|it| it != "same-origin" && it != "none");
    let follows_link = head.method == Method::GET
        && (header("sec-fetch-mode"), header("sec-fetch-dest"))
            == (Some("navigate"), Some("document"))
        && !api::covers(head.uri.path())
        && head.uri.path() != "/sign-out";
    if !header(ORIGIN.as_str()).is_none_or(is_own) || (is_from_elsewhere && !follows_link) {
        return Err(Code::Denied.because("another site's page may not use this server"));
    }
    Ok(host)
}

pub(super) fn protect(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    fn admits(door: &Door, line: &str, headers: &[(&str, &str)]) -> bool {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(path);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        admit(&request.body(()).unwrap().into_parts().0, door).is_ok()
    }

    #[test]
    fn without_tls_it_answers_only_to_loopback_and_to_the_name_that_it_was_given() {
        let door = Door { known_as: Some("https://duly.example".into()), ..Door::local() };
        for host in ["localhost", "LocalHost:1", "127.0.0.1:80", "[::1]:9", "duly.example"] {
            assert!(admits(&door, "GET /", &[("host", host)]), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example", "a@localhost", "0.0.0.0", "a b"]
        {
            assert!(!admits(&door, "GET /", &[("host", host)]), "{host}");
        }
        assert!(!admits(&door, "GET /", &[]));
        assert!(!admits(&door, "GET /", &[("host", "localhost"), ("host", "other.example")]));
    }

    #[test]
    fn another_site_can_only_link_to_a_page() {
        let (door, host) = (&Door::local(), ("host", "localhost:7"));
        let from = |origin| admits(door, "POST /api/v1/jobs", &[host, ("origin", origin)]);
        assert!(from("http://localhost:7"));
        assert_eq!(
            ["http://localhost:8", "https://other.example", "null", ""].map(from),
            [false; 4]
        );
        for site in ["cross-site", "same-site"] {
            let opens = |line, mode, into| {
                let fetch =
                    [("sec-fetch-site", site), ("sec-fetch-mode", mode), ("sec-fetch-dest", into)];
                admits(door, line, &[&[host], &fetch[..]].concat())
            };
            assert!(opens("GET /jobs/1", "navigate", "document"));
            assert!(!opens("GET /jobs/1", "navigate", "iframe"));
            assert!(!opens("GET /metrics", "no-cors", "script"));
            for line in ["GET /api/v1/jobs", "GET /sign-out", "POST /sign-in"] {
                assert!(!opens(line, "navigate", "document"), "{line}");
            }
        }
    }
}
