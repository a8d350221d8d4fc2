//! The terms on which one listener serves.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::http::uri::Authority;

use super::Tls;

#[derive(Clone)]
pub struct Door {
    pub tls: Option<Arc<Tls>>,
    /// The overview's totals, the metrics and the API's description need no token.
    pub is_public: bool,
    /// The address by which people reach it, perhaps through a proxy. See [`check_url`].
    pub known_as: Option<String>,
    /// This machine's name, for a listener on all of its addresses.
    pub host: String,
}

impl Door {
    /// That of `duly up`.
    pub fn local() -> Self {
        Self { tls: None, is_public: true, known_as: None, host: String::new() }
    }

    pub fn url(&self, address: SocketAddr) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        match &self.known_as {
            Some(url) => url.clone(),
            None if address.ip().is_unspecified() => {
                format!("{scheme}://{}:{}", self.host, address.port())
            }
            None => format!("{scheme}://{address}"),
        }
    }

    /// Whether browsers reach it over TLS.
    pub(crate) fn is_secure(&self) -> bool {
        self.tls.is_some() || self.known_as.as_ref().is_some_and(|it| it.starts_with("https:"))
    }

    /// Another site can point a name of its own at this address, and would then be of one origin
    /// with it. Under TLS the certificate rules that out. Any port will do, for tunnels.
    pub(super) fn answers_to(&self, host: &Authority) -> bool {
        let known = self.known_as.as_deref().and_then(authority_of);
        self.tls.is_some()
            || is_loopback(host)
            || known.is_some_and(|it| it.host().eq_ignore_ascii_case(host.host()))
    }
}

fn is_loopback(host: &Authority) -> bool {
    let address = host.host().trim_matches(['[', ']']).parse::<IpAddr>();
    host.host().eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
}

/// Of `SCHEME://HOST[:PORT]`.
pub(super) fn authority_of(origin: &str) -> Option<Authority> {
    let host = origin.strip_prefix("https://").or(origin.strip_prefix("http://"))?;
    host.parse().ok().filter(|_| !host.contains('@'))
}

pub fn check_url(text: &str) -> Result<String, String> {
    let url = text.trim_end_matches('/');
    match authority_of(url) {
        Some(host) if url.starts_with("https:") || is_loopback(&host) => Ok(url.to_owned()),
        Some(_) => Err("beyond loopback it must begin with https://".into()),
        None => Err("write https://HOST or https://HOST:PORT, with no path".into()),
    }
}
