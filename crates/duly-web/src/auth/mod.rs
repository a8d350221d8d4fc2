//! Who is asking: by a bearer token, or by a browser's cookie, which only ever reads.

mod request;
mod secret;

use std::time::Duration;

use axum::http::header::{AUTHORIZATION, COOKIE};
use duly_core::Time;
pub use request::{MAX_TOKEN_LIFE, TokenReply, TokenRequest, TokenRow, TokenTerms, sign_in_link};
pub use secret::Secret;

use crate::problem::{Code, Problem};
use crate::server::Visit;
use crate::{Backend, Holder, Reader};

/// A token that was valid when it was last checked.
#[derive(Clone)]
pub(crate) struct Pass {
    pub holder: Holder,
    pub is_read_only: bool,
    digest: String,
}

pub(crate) fn no_token() -> Problem {
    Code::Unauthenticated.because("send a token from `duly token` as `Authorization: Bearer TOKEN`")
}

pub(crate) fn bad_token() -> Problem {
    Code::Unauthenticated
        .because("the token is unknown, too old or revoked; `duly token` makes a new one")
}

impl Pass {
    /// A bearer token that is not valid is an error, and such a cookie counts as none.
    pub async fn of(visit: &Visit, backend: &dyn Backend) -> Result<Option<Self>, Problem> {
        let pass = match visit.head.headers.contains_key(AUTHORIZATION) {
            true => {
                let secret = bearer(visit).ok_or_else(bad_token)?;
                Some(Self::check(&secret, backend).await?.ok_or_else(bad_token)?)
            }
            false => match cookie(visit) {
                Some(secret) => Self::check(&secret.reader(), backend).await?,
                None => None,
            },
        };
        if let Some(pass) = &pass {
            visit.seat.give_to(&pass.holder.peer)?;
        }
        Ok(pass)
    }

    pub async fn check(secret: &Secret, backend: &dyn Backend) -> Result<Option<Self>, Problem> {
        let (digest, is_read_only) = (secret.digest(), secret.is_read_only());
        let holder = backend.holder(digest.clone()).await?;
        Ok(holder.map(|holder| Self { holder, is_read_only, digest }))
    }

    /// For the bearer token, while the controller is not sure that it leads.
    pub async fn was_valid(visit: &Visit, backend: &dyn Backend) -> bool {
        let Some(secret) = bearer(visit) else { return false };
        matches!(backend.last_holder(secret.digest()).await, Ok(Some(_)))
    }

    pub async fn check_again(&self, backend: &dyn Backend) -> Result<(), Problem> {
        backend.holder(self.digest.clone()).await?.map(drop).ok_or_else(bad_token)
    }

    pub fn reader(&self) -> Reader {
        Reader::Holder(self.holder.peer.clone())
    }

    pub fn time_left(&self) -> Duration {
        let (Time(expires), Time(now)) = (self.holder.expires, duly_wire::now());
        Duration::from_millis(expires.saturating_sub(now).max(0).unsigned_abs())
    }
}

fn bearer(visit: &Visit) -> Option<Secret> {
    let (scheme, token) = visit.header(AUTHORIZATION)?.split_once(' ')?;
    Secret::parse(token.trim()).filter(|_| scheme.eq_ignore_ascii_case("bearer"))
}

/// Browsers keep one jar for all ports of a host, and several clusters may be served there.
fn cookie_name(visit: &Visit) -> String {
    let prefix = if visit.door.is_secure() { "__Host-" } else { "" };
    format!("{prefix}duly-{}", visit.host.port_u16().unwrap_or(0))
}

fn cookie(visit: &Visit) -> Option<Secret> {
    let lines = visit.head.headers.get_all(COOKIE).iter();
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let start = cookie_name(visit) + "=";
    let value = pairs.find_map(|pair| pair.trim_ascii().strip_prefix(start.as_bytes()))?;
    Secret::parse(std::str::from_utf8(value).ok()?)
}

/// The value of `Set-Cookie` that signs a browser in or, without a token, out.
pub(crate) fn set_cookie(visit: &Visit, token: Option<(&Secret, &Pass)>) -> String {
    let value = token.map(|(secret, _)| secret.reader().to_string()).unwrap_or_default();
    let seconds = token.map_or(0, |(_, pass)| pass.time_left().as_secs());
    let (name, secure) = (cookie_name(visit), if visit.door.is_secure() { "; Secure" } else { "" });
    // `Lax` lets a shared address open signed in, and sends nothing with another site's requests.
    format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}")
}
