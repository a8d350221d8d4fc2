//! The other machines of the cluster: inviting, admitting and revoking them.

pub(super) mod book;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use duly_core::{Act, Caller, Name, Span, Time};
use duly_store::{Paper, StoreError};
use duly_wire::Fault;
use duly_wire::host::{
    Authority, Badge, Gate, HostReply, HostRequest, HostRow, Invitation, Membership, Roll,
    Sighting, Token, TokenDigest,
};
use tokio::sync::watch;

use self::book::{Book, Member};
use super::papers::Papers;
use super::stepper::Published;
use super::tenure::Tenure;
use super::{ControllerError, lock, now};

pub const MAX_CERTIFICATE_LIFE: Span = Span::days(365);
const MAX_TOKEN_LIFE: Span = Span::days(7);
const MAX_OPEN_TOKENS: usize = 100_000;
const AUTHORITY: &str = "authority/key";
const SKEW_WORTH_A_WARNING: Span = Span::seconds(5);

/// How a controller meets other hosts.
#[derive(Clone)]
pub struct Listening {
    pub address: SocketAddr,
    /// How hosts reach this controller, as `HOST:PORT`.
    pub advertised: Vec<String>,
    pub certificate_life: Span,
}

pub(super) struct Hosts {
    listening: Listening,
    authority: Arc<Authority>,
    papers: Papers,
    published: watch::Receiver<Published>,
    tenure: Tenure,
    /// Held through each change. It is true when the last may or may not have been stored.
    is_stale: Mutex<bool>,
    book: Mutex<Book>,
    revoked: watch::Sender<BTreeSet<Membership>>,
    sightings: Mutex<HashMap<Membership, (Instant, Sighting)>>,
}

fn unavailable(cause: impl ToString) -> Fault {
    Fault::Unavailable(cause.to_string())
}

fn describe(terms: &Invitation) -> String {
    let kind = if terms.takes_jobs { "compute" } else { "login" };
    format!("{kind} host{}", if terms.is_trusted { ", trusted" } else { "" })
}

impl Hosts {
    /// The first controller to listen makes the cluster's authority.
    pub async fn open(
        listening: Listening,
        papers: Papers,
        published: watch::Receiver<Published>,
        tenure: Tenure,
    ) -> Result<(Gate, Arc<Self>), ControllerError> {
        let load = move || -> Result<Self, ControllerError> {
            let key = match papers.read(AUTHORITY)?.remove(AUTHORITY) {
                Some(key) => key,
                None => {
                    let key = Authority::fresh_key()?;
                    let paper = Paper { name: AUTHORITY.into(), content: Some(key.clone()) };
                    papers.file(vec![paper]).map(|()| key)?
                }
            };
            let hosts = Self {
                listening,
                authority: Arc::new(Authority::of(&key)?),
                papers,
                published,
                tenure,
                is_stale: Mutex::new(false),
                book: Mutex::default(),
                revoked: watch::Sender::default(),
                sightings: Mutex::default(),
            };
            Ok(hosts.reload().map(|()| hosts)?)
        };
        let hosts = tokio::task::spawn_blocking(load).await.map_err(io::Error::from)??;
        let Listening { address, certificate_life, .. } = hosts.listening;
        let gate = Gate::open(address, Arc::clone(&hosts.authority), certificate_life)?;
        tracing::info!("listening for hosts on {}", gate.address()?);
        Ok((gate, Arc::new(hosts)))
    }

    /// It blocks.
    pub fn manage(&self, caller: Caller, request: HostRequest) -> Result<HostReply, Fault> {
        match request {
            HostRequest::Invite(terms, life) => {
                let token = Some(self.invite(caller, &terms, life)?.to_string());
                Ok(HostReply { token, ..HostReply::default() })
            }
            HostRequest::Revoke(name) => self.change(|book| {
                let unknown = || Fault::NotFound(format!("no host {name} has joined"));
                let papers = book.revoke(&name, now()).ok_or_else(unknown)?;
                Ok((HostReply::default(), caller.act("Revoke Host", &name, ""), papers))
            }),
            HostRequest::List => Ok(HostReply { token: None, hosts: self.list() }),
        }
    }

    /// It changes when a host of that name joins again.
    pub fn membership(&self, host: &str) -> Option<u64> {
        lock(&self.book).members.get(host).map(|member| member.membership)
    }

    fn invite(&self, caller: Caller, terms: &Invitation, life: Span) -> Result<Token, Fault> {
        let name = duly_slurm::conf::check_name(&terms.name).map_err(Fault::Invalid)?;
        let is_node = self.published.borrow().state.node_id(&name).is_some();
        let flaw = match (terms.takes_jobs, is_node) {
            (true, false) => format!("the cluster has no node {name}; declare it, or use --login"),
            (false, true) => format!("{name} is a node, so a login host needs another name"),
            _ if life <= Span::ZERO || life > MAX_TOKEN_LIFE => {
                "a token may last from a moment up to 7 days".to_owned()
            }
            _ => String::new(),
        };
        if !flaw.is_empty() {
            return Err(Fault::Invalid(flaw));
        }
        let token = Token::fresh(&self.authority, self.controllers()).map_err(unavailable)?;
        self.change(|book| {
            if book.open_tokens(now()) >= MAX_OPEN_TOKENS {
                return Err(Fault::Invalid(format!("{MAX_OPEN_TOKENS} tokens are out already")));
            }
            let papers = book.invite(terms, &token.digest(), life, now());
            Ok((token, caller.act("Add Host Token", &name, &describe(terms)), papers))
        })
    }

    fn list(&self) -> Vec<HostRow> {
        let (book, sightings) = (lock(&self.book), lock(&self.sightings));
        let row = |(name, it): (&Name, &Member)| HostRow {
            terms: Invitation {
                name: name.clone(),
                takes_jobs: it.takes_jobs,
                is_trusted: it.is_trusted,
            },
            joined: Time(it.joined_ms),
            seen: sightings.get(&Membership(it.membership)).map(|(at, sighting)| Sighting {
                ago: Span(at.elapsed().as_millis() as i64),
                ..sighting.clone()
            }),
        };
        book.members.iter().map(row).collect()
    }

    /// Nothing takes effect before it is stored.
    fn change<T>(
        &self,
        plan: impl FnOnce(&Book) -> Result<(T, Act, Vec<Paper>), Fault>,
    ) -> Result<T, Fault> {
        let mut is_stale = lock(&self.is_stale);
        if *is_stale {
            self.reload().map_err(unavailable)?;
            *is_stale = false;
        }
        let (outcome, act, papers) = plan(&lock(&self.book))?;
        *is_stale = true;
        self.papers.file_with(papers.clone(), act)?;
        let mut book = lock(&self.book);
        papers.iter().try_for_each(|paper| book.apply(paper)).map_err(Fault::Invalid)?;
        self.publish(&book);
        *is_stale = false;
        Ok(outcome)
    }

    fn reload(&self) -> Result<(), StoreError> {
        let book = Book::read(&self.papers.read(book::PREFIX)?)?;
        self.publish(&book);
        *lock(&self.book) = book;
        Ok(())
    }

    fn publish(&self, book: &Book) {
        let revoked: BTreeSet<_> = book.revoked.keys().copied().collect();
        // Every connection wakes at a change.
        if *self.revoked.borrow() != revoked {
            lock(&self.sightings).retain(|membership, _| !revoked.contains(membership));
            self.revoked.send_replace(revoked);
        }
    }
}

impl Roll for Hosts {
    fn is_in_doubt(&self) -> bool {
        !self.tenure.is_sure() || self.published.borrow().is_in_doubt
    }

    fn takes_jobs(&self, badge: &Badge) -> Option<bool> {
        lock(&self.book).member(badge).map(|member| member.takes_jobs)
    }

    fn revoked(&self) -> watch::Receiver<BTreeSet<Membership>> {
        self.revoked.subscribe()
    }

    fn controllers(&self) -> Vec<String> {
        [self.listening.advertised.clone(), self.tenure.rivals().addresses].concat()
    }

    fn redeem(&self, token: &TokenDigest) -> Result<(Badge, bool), Fault> {
        let membership = Membership::fresh().map_err(unavailable)?;
        self.change(|book| {
            let spent = || Fault::Denied("the token is spent, replaced or too old".into());
            let (terms, papers) = book.join(token, membership, now()).ok_or_else(spent)?;
            let badge =
                Badge { name: terms.name.clone(), membership, is_trusted: terms.is_trusted };
            let act = self.papers.caller.act("Add Host", &terms.name, &describe(&terms));
            Ok(((badge, terms.takes_jobs), act, papers))
        })
    }

    fn note(&self, badge: &Badge, sighting: Sighting) {
        let wrong =
            |it: &Sighting| it.skew.filter(|it| it.0.saturating_abs() > SKEW_WORTH_A_WARNING.0);
        let skew = wrong(&sighting);
        let last = lock(&self.sightings).insert(badge.membership, (Instant::now(), sighting));
        if let Some(skew) = skew.filter(|_| last.is_none_or(|(_, it)| wrong(&it).is_none())) {
            let way = if skew > Span::ZERO { "ahead of" } else { "behind" };
            let (host, seconds) = (&badge.name, skew.0.unsigned_abs() / 1000);
            tracing::warn!("the clock of host {host} is {seconds} s {way} the controller's");
        }
    }

    fn locate(&self, node: &str) -> Result<String, Fault> {
        let member = lock(&self.book).members.get(node).filter(|it| it.takes_jobs).cloned();
        let member = member.ok_or_else(|| Fault::NotFound(format!("no host {node} has joined")))?;
        let sightings = lock(&self.sightings);
        let address = sightings.get(&Membership(member.membership)).map(|(_, it)| &it.address);
        let address = address.filter(|it| it.parse::<SocketAddr>().is_ok());
        address.cloned().ok_or_else(|| unavailable(format!("host {node} takes no steps yet")))
    }
}
