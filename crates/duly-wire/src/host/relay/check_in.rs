//! Keeps in touch with the leader: for the clock, the controllers, revocations and renewal.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use duly_core::Span;
use tokio::time::sleep;

use super::{Keys, Relay};
use crate::bounds::BEAT;
use crate::host::dial::Stream;
use crate::host::gate::digest;
use crate::host::identity::{save_news, save_own_address, save_skew};
use crate::host::tls::Credential;
use crate::host::{Identity, authority, greeting, now};
use crate::pb;
use crate::pb::host_greeting::Purpose;
use crate::pulse::Pulse;

/// Room for a hundred thousand revoked memberships.
const MAX_NEWS_BYTES: usize = 1 << 20;
/// Less skew than this is not corrected for, and an answer slower than this measures none.
const TOLERANCE: Span = Span::seconds(1);
const AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// Only the relay that `is_current` speaks for the host, renews its certificate and writes files.
pub(super) async fn keep_in_touch(relay: &Relay, is_current: bool) {
    let mut touch = Touch { relay, is_current, skew: None, complaint: String::new() };
    let mut leader: Option<String> = None;
    loop {
        touch.catch_up();
        let mut reached = match relay.find_leader(Purpose::CheckIn(true)).await {
            Ok(reached) => reached,
            Err(error) => {
                let is_refusal = error.kind() == ErrorKind::PermissionDenied;
                touch.complain(&error);
                sleep(if is_refusal { AFTER_REFUSAL } else { Duration::ZERO }).await;
                continue;
            }
        };
        if let Some(old) =
            leader.replace(reached.address.clone()).filter(|it| *it != reached.address)
        {
            _ = relay.abandoned.send(old);
        }
        let own = reached.stream.get_ref().0.local_addr();
        if let Err(error) = own.and_then(|own| save_own_address(&relay.layout, own.ip())) {
            touch.complain(error);
        }
        if let Err(error) = touch.converse(&mut reached.stream, &reached.address).await {
            if error.kind() == ErrorKind::TimedOut {
                _ = relay.abandoned.send(reached.address.clone());
            }
            touch.complain(format_args!("lost the controller at {}: {error}", reached.address));
        }
        sleep(BEAT / 10).await;
    }
}

struct Touch<'a> {
    relay: &'a Relay,
    is_current: bool,
    /// As last measured.
    skew: Option<Span>,
    /// The latest, which is not logged again.
    complaint: String,
}

impl Touch<'_> {
    fn complain(&mut self, cause: impl ToString) {
        let cause = cause.to_string();
        if self.is_current && cause != self.complaint {
            tracing::warn!("{cause}");
            self.complaint = cause;
        }
    }

    /// A relay that drains takes up the certificate that its successor renews.
    fn catch_up(&self) {
        if !self.is_current {
            let skew = self.relay.keys.borrow().skew;
            let keys = Identity::load(&self.relay.layout).and_then(|it| Keys::new(it, skew));
            _ = keys.map(|keys| self.relay.keys.send_replace(keys));
        }
    }

    /// Returns without an error to look for a controller that is surer than this one.
    async fn converse(&mut self, stream: &mut Stream, address: &str) -> io::Result<()> {
        let (relay, mut is_due) = (self.relay, false);
        let mut listening = relay.address.subscribe();
        loop {
            let key = is_due.then(authority::fresh_key).transpose()?;
            let check_in = pb::HostCheckIn {
                address: listening.borrow_and_update().map(|it| it.to_string()),
                skew_ms: self.skew.map(|skew| skew.0),
                release: env!("CARGO_PKG_VERSION").into(),
                expires_s: relay.keys.borrow().identity.expires.0 / 1000,
                revoked_digest: digest(&relay.news.borrow().revoked),
                public_key: key.as_ref().map(|key| key.public_key_raw().into()),
                is_draining: !self.is_current,
            };
            let (sent, began) = (now(), Instant::now());
            let exchange = async {
                greeting::send(stream, &check_in).await?;
                greeting::receive::<pb::HostNews>(stream, MAX_NEWS_BYTES).await
            };
            let silent = || io::Error::new(ErrorKind::TimedOut, "it has fallen silent");
            let news = Pulse::new(BEAT).hear(exchange).await.ok_or_else(silent)??;
            let round_trip = i64::try_from(began.elapsed().as_millis()).unwrap_or(i64::MAX);
            let is_first = self.skew.is_none();
            if round_trip <= TOLERANCE.0 {
                self.skew = Some(Span((sent.0 + round_trip / 2).saturating_sub(news.now_ms)));
            }
            let credential = news.certificate.clone().zip(key).map(|(certificate, key)| {
                Credential { certificate, private_key: key.serialize_der() }
            });
            match self.learn(&news, address).and(self.rekey(credential)) {
                Ok(()) => self.complaint.clear(),
                Err(error) => self.complain(error),
            }
            // By the controller's clock, and with two thirds of its life to spare.
            let left = relay.keys.borrow().identity.expires.0.saturating_sub(news.now_ms) / 1000;
            let life = i64::try_from(news.certificate_life_s).unwrap_or(i64::MAX);
            is_due = self.is_current && left < life - life / 3;
            if !is_first {
                _ = tokio::time::timeout(BEAT, listening.changed()).await;
            }
            if news.is_in_doubt && relay.news.borrow().controllers.len() > 1 {
                return Ok(());
            }
        }
    }

    fn learn(&self, news: &pb::HostNews, leader: &str) -> io::Result<()> {
        let mut known = self.relay.news.borrow().clone();
        if !news.is_in_doubt {
            let others = news.controllers.iter().filter(|it| *it != leader).cloned();
            known.controllers = [leader.to_owned()].into_iter().chain(others).collect();
            known.revoked = news.revoked.clone().map_or(known.revoked, |it| it.memberships);
        }
        if *self.relay.news.borrow() == known {
            return Ok(());
        }
        self.relay.news.send_replace(known.clone());
        if self.is_current { save_news(&self.relay.layout, &known) } else { Ok(()) }
    }

    /// A renewed certificate is used only once it is on disk, where the agent reads it.
    fn rekey(&self, renewed: Option<Credential>) -> io::Result<()> {
        let Keys { mut identity, skew: applied, .. } = self.relay.keys.borrow().clone();
        let distance = |one: Span, other: Span| one.0.saturating_sub(other.0).saturating_abs();
        let skew = match self.skew {
            Some(skew) if distance(skew, Span::ZERO) <= TOLERANCE.0 => Span::ZERO,
            Some(skew) if distance(skew, applied) > TOLERANCE.0 => skew,
            _ => applied,
        };
        if renewed.is_none() && skew == applied {
            return Ok(());
        }
        if let Some(credential) = renewed {
            identity = identity.renewed(credential)?;
            identity.save(&self.relay.layout)?;
        }
        self.relay.keys.send_replace(Keys::new(identity, skew)?);
        if self.is_current && skew != applied {
            save_skew(&self.relay.layout, skew)
        } else {
            Ok(())
        }
    }
}
