//! A real gate on loopback, and callers who are not what they should be.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use duly_core::{Span, Uid};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_rustls::TlsConnector;

use super::authority::{HostKey, fresh_key};
use super::porch::MAX_STRANGERS_FROM_ONE_ADDRESS;
use super::tls::{CONTROLLER_NAME, Credential};
use super::*;
use crate::Submitter;
use crate::pb::host_greeting::Purpose;
use crate::tests::mock::{Call, Server, runtime, state_dir};
use crate::tests::random::Dice;
use crate::{Fault, Hello, Host, Peer, pb};

const DAY: Span = Span::days(1);
const CALLER: Purpose = Purpose::Caller(pb::HostCaller { uid: 1234, gid: 77 });

/// Hosts `n1` and `login`.
struct Members {
    is_in_doubt: bool,
    revoked: watch::Sender<BTreeSet<Membership>>,
}

impl Roll for Members {
    fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    fn takes_jobs(&self, badge: &Badge) -> Option<bool> {
        ["n1", "login"].contains(&&*badge.name).then(|| &*badge.name == "n1")
    }

    fn revoked(&self) -> watch::Receiver<BTreeSet<Membership>> {
        self.revoked.subscribe()
    }

    fn controllers(&self) -> Vec<String> {
        Vec::new()
    }

    fn redeem(&self, _: &TokenDigest) -> Result<(Badge, bool), Fault> {
        Err(Fault::Denied("no such token".into()))
    }

    fn note(&self, _: &Badge, _: Sighting) {}

    fn locate(&self, _: &str) -> Result<String, Fault> {
        Ok("somewhere".into())
    }
}

struct Controller {
    server: Server,
    address: String,
    authority: Arc<Authority>,
    hosts: Runtime,
    _dir: TempDir,
}

fn authority() -> Arc<Authority> {
    Arc::new(Authority::of(&Authority::fresh_key().unwrap()).unwrap())
}

fn credential(authority: &Authority, name: &str, life: Span) -> Credential {
    let badge = Badge { name: name.into(), membership: Membership(7), is_trusted: false };
    let key = fresh_key().unwrap();
    let public = HostKey::new(key.public_key_raw().into()).unwrap();
    let certificate = authority.certify(&badge, &public, now() + life).unwrap();
    Credential { certificate, private_key: key.serialize_der() }
}

impl Controller {
    fn start(authority: Arc<Authority>, is_in_doubt: bool) -> Self {
        let ((_dir, layout), mut address) = (state_dir(), String::new());
        let server = Server::start_with(&layout, || {
            let gate = Gate::open("127.0.0.1:0".parse().unwrap(), authority.clone(), DAY).unwrap();
            address = gate.address().unwrap().to_string();
            let roll = Members { is_in_doubt, revoked: watch::Sender::default() };
            Some((gate, Arc::new(roll) as Arc<dyn Roll>))
        });
        Self { server, address, authority, hosts: runtime(), _dir }
    }

    fn showing(&self, credential: Option<Credential>) -> TlsConnector {
        tls::connector(&self.authority.anchor, credential.as_ref(), Span::ZERO).unwrap()
    }

    fn host(&self, name: &str) -> TlsConnector {
        self.showing(Some(credential(&self.authority, name, DAY)))
    }

    fn greet(&self, connector: &TlsConnector, purpose: Purpose) -> io::Result<dial::Reached> {
        self.hosts.block_on(dial::ask(connector, &self.address, purpose))
    }

    fn connect(&self, host: &str, purpose: Purpose) -> Submitter {
        Submitter::over(self.greet(&self.host(host), purpose).unwrap().stream, Default::default())
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, words: &str) {
    let error = outcome.err().expect("it was let in").to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn a_caller_is_whom_its_host_vouches_for() {
    let it = Controller::start(authority(), false);
    let mut connection = it.connect("login", CALLER);
    it.hosts.spawn(async move {
        connection.ask::<pb::Cluster>(pb::petition::Call::Cluster(pb::Empty {})).await
    });
    let (peer, call) = it.server.next_visit();
    let via = Some(Host { name: "login".into(), is_trusted: false });
    assert_eq!(peer, Peer { uid: Uid(1234), gid: 77, via });
    assert!(matches!(call, Call::Cluster(_)));
}

#[test]
fn only_a_nodes_own_agent_serves_it_and_does_nothing_else() {
    let it = Controller::start(authority(), false);
    let attach = |purpose, node: &str| {
        let stream = it.greet(&it.host("n1"), purpose).unwrap().stream;
        let hello = Hello { node: node.into(), ..Dice::new(1).any() };
        it.hosts.block_on(crate::Link::over(stream, hello, Default::default()))
    };
    assert_refused(attach(Purpose::Attach(true), "n2"), "only its own node");
    let root = Purpose::Caller(pb::HostCaller { uid: 0, gid: 0 });
    assert_refused(attach(root, "n1"), "only a host's agent");
    assert_refused(it.greet(&it.host("login"), Purpose::Attach(true)), "takes no jobs");
    let mut link = it.connect("n1", Purpose::Attach(true));
    assert_refused(
        it.hosts.block_on(link.ask::<pb::Cluster>(pb::petition::Call::Cluster(pb::Empty {}))),
        "no other call",
    );
    assert!(it.server.was_not_called());
}

#[test]
fn only_a_valid_certificate_of_a_member_gets_past_the_greeting() {
    let it = Controller::start(authority(), false);
    for purpose in
        [CALLER, Purpose::Attach(true), Purpose::CheckIn(true), Purpose::Locate("n1".into())]
    {
        let show = |credential| it.greet(&it.showing(credential), purpose.clone());
        assert_refused(show(None), "a certificate is needed");
        assert_refused(show(Some(credential(&it.authority, "n9", DAY))), "n9 is revoked");
        assert_refused(show(Some(credential(&it.authority, "n1", Span::days(-1)))), "has expired");
        assert_refused(show(Some(credential(&authority(), "n1", DAY))), "fatal alert");
        assert_refused(show(it.authority.controller_credential().ok()), "fatal alert");
        assert!(show(Some(credential(&it.authority, "n1", DAY))).is_ok());
    }
}

#[test]
fn a_host_talks_to_no_controller_but_its_own() {
    let it = Controller::start(authority(), false);
    let foreign = tls::connector(&authority().anchor, None, Span::ZERO).unwrap();
    assert_refused(it.greet(&foreign, CALLER), "another cluster");

    let host = credential(&it.authority, CONTROLLER_NAME, DAY);
    let acceptor = tls::acceptor(&it.authority.anchor, &host, Span::ZERO).unwrap();
    let asked = it.hosts.block_on(async {
        let mut porch = porch::Porch::open("127.0.0.1:0".parse().unwrap()).unwrap();
        let address = porch.address().unwrap().to_string();
        tokio::spawn(async move { porch.next().await.introduce(&acceptor).await.is_some() });
        dial::ask(&it.host("n1"), &address, CALLER).await
    });
    assert_refused(asked, "not valid for name");
}

#[test]
fn the_leader_is_found_behind_controllers_that_are_frozen_or_in_doubt() {
    let authority = authority();
    let [doubtful, sure] = [true, false].map(|it| Controller::start(authority.clone(), it));
    let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let all = [frozen.local_addr().unwrap().to_string(), sure.address.clone()];
    let find = |addresses: &[String]| {
        sure.hosts.block_on(dial::find_leader(&sure.host("n1"), addresses, CALLER)).unwrap()
    };
    assert_eq!(find(&all).address, sure.address);
    // One in doubt still answers reports, and its refusals are not final.
    assert!(find(&[all[0].clone(), doubtful.address.clone()]).welcome.is_in_doubt);
    let unknown = doubtful.greet(&doubtful.host("n9"), CALLER);
    assert_eq!(unknown.err().unwrap().kind(), ErrorKind::Other);
}

#[test]
fn greetings_that_are_oversized_malformed_or_of_another_version_are_dropped() {
    let it = Controller::start(authority(), false);
    let answer_to = |bytes: Vec<u8>| {
        it.hosts.block_on(async {
            use tokio::io::AsyncWriteExt;
            let mut stream = dial::connect(&it.host("n1"), &it.address, CONTROLLER_NAME).await?;
            stream.write_all(&bytes).await?;
            stream.flush().await?;
            greeting::admitted(greeting::receive(&mut stream, 4096).await?)
        })
    };
    let framed = |greeting: pb::HostGreeting| {
        let body = prost::Message::encode_to_vec(&greeting);
        [&(body.len() as u32).to_le_bytes()[..], &body].concat()
    };
    assert!(answer_to(u32::MAX.to_le_bytes().into()).is_err());
    assert!(answer_to(vec![2, 0, 0, 0, 0xff, 0xff]).is_err());
    let plain = greeting::greeting(CALLER);
    let speaking = |oldest_version, newest_version| {
        answer_to(framed(pb::HostGreeting { oldest_version, newest_version, ..plain.clone() }))
    };
    assert_refused(speaking(1, 2), "upgrade the caller");
    assert_refused(speaking(98, 99), "upgrade the controller");
    assert!(speaking(1, 99).is_ok());
    let unknown = pb::HostGreeting { purpose: None, ..plain.clone() };
    assert_refused(answer_to(framed(unknown)), "does not know");
}

#[test]
fn callers_who_say_nothing_are_dropped_and_keep_nobody_out() {
    let it = Controller::start(authority(), false);
    let connect = |_| TcpStream::connect(&it.address).unwrap();
    let mut crowd: Vec<_> = (0..MAX_STRANGERS_FROM_ONE_ADDRESS + 8).map(connect).collect();
    crowd[0].write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    crowd[1].write_all(&[22, 3, 1]).unwrap();
    let addresses = [it.address.clone()];
    assert!(it.hosts.block_on(dial::find_leader(&it.host("n1"), &addresses, CALLER)).is_ok());
    for mut stranger in crowd {
        stranger.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let end = stranger.read_to_end(&mut Vec::new());
        assert!(!end.is_err_and(|it| it.kind() == ErrorKind::WouldBlock));
    }
}

#[test]
fn a_token_comes_back_whole_or_not_at_all() {
    let token = Token::fresh(&authority(), vec!["head:7817".into()]).unwrap();
    let text = token.to_string();
    let read: Token = text.parse().unwrap();
    assert_eq!((read.digest(), read.controllers), (token.digest(), token.controllers));
    assert!((0..text.len()).all(|length| text[..length].parse::<Token>().is_err()));
    for address in ["head:7817", "10.0.0.1:1", "[::1]:7817"] {
        assert_eq!(check_address(address), Ok(()));
    }
    for address in ["head", ":1", "head:0", "head:65536", "a b:1", "::1:7817"] {
        assert!(check_address(address).is_err(), "{address}");
    }
}
