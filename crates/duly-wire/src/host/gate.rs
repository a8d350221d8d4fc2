//! The controller's TCP port.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Span, Time, Uid};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::authority::HostKey;
use super::greeting::{self, GREETING_WITHIN, MAX_GREETING_BYTES, forbidden, within};
use super::porch::{Porch, Visitor};

use super::{Authority, Badge, Membership, Sighting, TokenDigest, now, tls};
use crate::pb::host_greeting::Purpose;
use crate::quota::{self, Quota};
use crate::server::{Desk, Origin, Service};
use crate::{Fault, Peer, pb};

/// The least time between two answers on one connection, and the most between two check-ins.
const CHECK_IN_PACE: Duration = Duration::from_millis(100);
const CHECK_IN_WITHIN: Duration = Duration::from_secs(30);
/// For a host's own link, check-ins and questions. Its callers have another bound.
const MAX_OWN_CONNECTIONS: usize = 256;
const MAX_RELEASE_CHARS: usize = 32;

/// What a controller knows of its hosts.
pub trait Roll: Send + Sync + 'static {
    /// Whether another controller may lead by now, and know more.
    fn is_in_doubt(&self) -> bool;

    /// `None` for a host that is no member.
    fn takes_jobs(&self, badge: &Badge) -> Option<bool>;

    fn revoked(&self) -> watch::Receiver<BTreeSet<Membership>>;

    /// Every controller's address.
    fn controllers(&self) -> Vec<String>;

    /// Spends a token, and says whether the new host takes jobs. It blocks.
    fn redeem(&self, token: &TokenDigest) -> Result<(Badge, bool), Fault>;

    fn note(&self, badge: &Badge, sighting: Sighting);

    /// The address in the node's latest sighting.
    fn locate(&self, node: &str) -> Result<String, Fault>;
}

/// It takes nobody until [`crate::serve_with`] has it.
pub struct Gate {
    porch: Porch,
    keeper: Keeper,
}

struct Keeper {
    authority: Arc<Authority>,
    acceptor: TlsAcceptor,
    certificate_life: Span,
    own_connections: Quota<Membership>,
    callers: Quota<Membership>,
}

impl Gate {
    /// Must be called within a runtime.
    pub fn open(
        address: SocketAddr,
        authority: Arc<Authority>,
        certificate_life: Span,
    ) -> io::Result<Self> {
        let credential = authority.controller_credential()?;
        let keeper = Keeper {
            acceptor: tls::acceptor(&authority.anchor, &credential, Span::ZERO)?,
            authority,
            certificate_life,
            own_connections: Quota::new(MAX_OWN_CONNECTIONS),
            callers: Quota::new(2 * quota::connections_for_one_user()),
        };
        Ok(Self { porch: Porch::open(address)?, keeper })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.porch.address()
    }

    /// Brings the connections that carry calls to the desk. It never ends.
    pub(crate) async fn run(self, roll: Arc<dyn Roll>, server: Arc<Desk<impl Service>>) {
        let (mut porch, keeper) = (self.porch, Arc::new(self.keeper));
        loop {
            let stranger = porch.next().await;
            let (keeper, roll, server) = (keeper.clone(), roll.clone(), server.clone());
            tokio::spawn(async move {
                let Some(mut visitor) = stranger.introduce(&keeper.acceptor).await else { return };
                if let Err(error) = keeper.receive(&mut visitor, &roll, &server).await {
                    let refusal = greeting::refusal(&error);
                    _ = within(GREETING_WITHIN, greeting::send(&mut visitor.stream, &refusal))
                        .await;
                }
            });
        }
    }
}

fn refused(fault: Fault) -> io::Error {
    match fault {
        Fault::Denied(cause) | Fault::NotFound(cause) => forbidden(cause),
        passing => io::Error::other(passing),
    }
}

impl Keeper {
    /// An error is for the visitor, who has not been welcomed.
    async fn receive(
        &self,
        visitor: &mut Visitor,
        roll: &Arc<dyn Roll>,
        server: &Desk<impl Service>,
    ) -> io::Result<()> {
        let purpose = greeting::purpose(std::mem::take(&mut visitor.greeting), "controller")?;
        let (stream, is_in_doubt) = (&mut visitor.stream, roll.is_in_doubt());
        let mut welcome = pb::HostWelcome { is_in_doubt, ..Default::default() };
        // A controller in doubt may not have heard of a token or a host, so its no is not final.
        let deny = |error: io::Error| match is_in_doubt {
            true => io::Error::other("the controller cannot reach its database"),
            false => error,
        };
        if let Purpose::Join(request) = purpose {
            let welcome = self.join(request, roll).await.map_err(deny)?;
            return within(GREETING_WITHIN, greeting::send(stream, &welcome)).await;
        }
        let badge = visitor.badge.take().ok_or_else(|| forbidden("a certificate is needed"))?;
        let Some(takes_jobs) = roll.takes_jobs(&badge) else {
            let cause = format!("host {} is revoked; join it again with a new token", badge.name);
            return Err(deny(forbidden(cause)));
        };
        let is_caller = matches!(purpose, Purpose::Caller(_));
        let quota = if is_caller { &self.callers } else { &self.own_connections };
        let crowded = || io::Error::other(format!("host {} has too many connections", badge.name));
        let _place = quota.try_take(badge.membership).ok_or_else(crowded)?;
        let peer = |uid, gid| Peer { uid: Uid(uid), gid, via: Some(badge.host()) };
        let origin = match purpose {
            Purpose::Attach(_) if !takes_jobs => {
                return Err(forbidden("a login host takes no jobs"));
            }
            Purpose::Attach(_) => Some(Origin { peer: peer(0, 0), is_agent: true }),
            Purpose::Caller(it) => Some(Origin { peer: peer(it.uid, it.gid), is_agent: false }),
            Purpose::CheckIn(_) => None,
            Purpose::Locate(node) => {
                welcome.address = roll.locate(&node).map_err(refused).map_err(deny)?;
                return within(GREETING_WITHIN, greeting::send(stream, &welcome)).await;
            }
            Purpose::Join(_) | Purpose::Dial(_) => return Err(forbidden("this is a controller")),
        };
        within(GREETING_WITHIN, greeting::send(stream, &welcome)).await?;
        let (mut revoked, from) = (roll.revoked(), visitor.from);
        let conversation = async {
            let Some(origin) = origin else {
                return drop(self.take_check_ins(stream, &badge, from, &**roll).await);
            };
            server.serve(&mut *stream, origin).await;
            _ = within(GREETING_WITHIN, stream.shutdown()).await;
        };
        tokio::select! {
            () = conversation => {}
            _ = revoked.wait_for(|revoked| revoked.contains(&badge.membership)) => {}
        }
        Ok(())
    }

    async fn join(
        &self,
        request: pb::HostJoin,
        roll: &Arc<dyn Roll>,
    ) -> io::Result<pb::HostWelcome> {
        let key = HostKey::new(request.public_key)?;
        let (roll, token) = (Arc::clone(roll), TokenDigest::of(&request.secret));
        let redeemed = tokio::task::spawn_blocking(move || roll.redeem(&token)).await?;
        let (badge, takes_jobs) = redeemed.map_err(refused)?;
        let certificate = self.authority.certify(&badge, &key, now() + self.certificate_life)?;
        Ok(pb::HostWelcome { certificate, takes_jobs, ..Default::default() })
    }

    async fn take_check_ins(
        &self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        badge: &Badge,
        from: IpAddr,
        roll: &dyn Roll,
    ) -> io::Result<()> {
        loop {
            let heard = greeting::receive(stream, MAX_GREETING_BYTES);
            let check_in: pb::HostCheckIn = within(CHECK_IN_WITHIN, heard).await?;
            if !check_in.is_draining {
                roll.note(badge, sighting(&check_in, from));
            }
            let is_in_doubt = roll.is_in_doubt();
            let renew = |key| {
                self.authority.certify(badge, &HostKey::new(key)?, now() + self.certificate_life)
            };
            let certificate = check_in.public_key.filter(|_| !is_in_doubt).map(renew);
            let memberships: Vec<_> = roll.revoked().borrow().iter().map(|it| it.0).collect();
            let is_news = digest(&memberships) != check_in.revoked_digest;
            let news = pb::HostNews {
                is_in_doubt,
                controllers: roll.controllers(),
                revoked: is_news.then_some(pb::HostRevoked { memberships }),
                certificate_life_s: self.certificate_life.0.unsigned_abs() / 1000,
                certificate: certificate.transpose()?,
                now_ms: now().0,
            };
            within(CHECK_IN_WITHIN, greeting::send(stream, &news)).await?;
            tokio::time::sleep(CHECK_IN_PACE).await;
        }
    }
}

/// Memberships are random, so their count and their sum tell one set from another.
pub(super) fn digest(memberships: &[u64]) -> Vec<u8> {
    let sum = memberships.iter().fold(0, |sum: u64, it| sum.wrapping_add(*it));
    [sum.to_le_bytes(), (memberships.len() as u64).to_le_bytes()].concat()
}

fn sighting(check_in: &pb::HostCheckIn, from: IpAddr) -> Sighting {
    let listens = check_in.address.as_ref().and_then(|it| it.parse::<SocketAddr>().ok());
    let address = match listens {
        Some(it) if it.ip().is_unspecified() => SocketAddr::new(from, it.port()).to_string(),
        Some(it) => it.to_string(),
        None => from.to_string(),
    };
    let release = check_in.release.chars().filter(char::is_ascii_graphic).take(MAX_RELEASE_CHARS);
    Sighting {
        ago: Span::ZERO,
        address,
        skew: check_in.skew_ms.map(Span),
        release: release.collect(),
        expires: Time(check_in.expires_s.saturating_mul(1000)),
    }
}
