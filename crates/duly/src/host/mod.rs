//! `duly host`: inviting, joining, listing and revoking the cluster's machines.

pub mod keeper;
mod list;

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use duly_controller::{Listening, MAX_CERTIFICATE_LIFE};
use duly_core::Span;
use duly_wire::host::{
    self, CONTROLLER_PORT, HostReply, HostRequest, Identity, Invitation, Token, check_address,
};
use duly_wire::{Client, Layout};

use crate::config::span_with_unit;
use crate::error::{Error, Result};
use crate::standby;
use crate::terminal::{print, say};
use crate::up::install;

const MAX_TOKEN_BYTES: u64 = 64 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the one command that joins a host to this cluster
    Token {
        /// A node of the cluster or, with --login, a name that no node has
        name: String,
        /// The host takes no jobs
        #[arg(long)]
        login: bool,
        /// Root, operators and administrators keep their rights on this host
        #[arg(long)]
        trusted: bool,
        /// How long the token can be used
        #[arg(long, value_name = "TIME", default_value = "15m", value_parser = span_with_unit)]
        valid_for: Span,
    },
    /// Join this machine to the cluster that made the token
    Join {
        /// From `duly host token`, or - to read it from standard input
        token: String,
    },
    /// Show the hosts that have joined, with their clocks and certificates
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Cut a host off at once, and void its certificate and its token
    Revoke { name: String },
}

pub fn run(dir: Option<&Path>, command: Command) -> Result<()> {
    let ask = |request| -> Result<HostReply> {
        Ok(Client::connect(&Layout::find(dir)).map_err(standby::explain)?.hosts(&request)?)
    };
    match command {
        Command::Token { name, login, trusted, valid_for } => {
            let terms = Invitation { name: name.into(), takes_jobs: !login, is_trusted: trusted };
            let token = ask(HostRequest::Invite(terms, valid_for))?.token.unwrap_or_default();
            print(&format!("duly host join {token}\n"))
        }
        Command::Join { token } => {
            let identity = join(&Layout::managed(dir), &token)?;
            let kind = if identity.takes_jobs { "node" } else { "login host" };
            say(format!("Joined as {kind} {}. `duly agent` serves it.", identity.name()));
            Ok(())
        }
        Command::List { json } => {
            let hosts = ask(HostRequest::List)?.hosts;
            print(&if json { list::as_json(&hosts) } else { list::as_text(&hosts) })
        }
        Command::Revoke { name } => {
            ask(HostRequest::Revoke(name.as_str().into()))?;
            say(format!("Revoked {name}."));
            Ok(())
        }
    }
}

/// With the token by which the host has joined already, it does nothing.
pub fn join(layout: &Layout, token: &str) -> Result<Identity> {
    let mut text = token.to_owned();
    if token == "-" {
        text.clear();
        io::stdin().take(MAX_TOKEN_BYTES).read_to_string(&mut text)?;
    }
    // The whole of what `duly host token` prints will do too.
    let token: Token = text.split_whitespace().last().unwrap_or_default().parse()?;
    if layout.store().exists() {
        return Err(Error::new(format!("{} is a controller's directory", layout.dir().display()))
            .hint("give the agent one of its own with --dir"));
    }
    install::create_dir(layout)?;
    let _claim = install::claim(layout)?;
    if let Some(identity) = Identity::load(layout).ok().filter(|it| it.came_of(&token)) {
        return Ok(identity);
    }
    host::join(layout, &token).map_err(|cause| {
        let error = Error::new(format!("cannot join: {cause}"));
        match cause.kind() {
            io::ErrorKind::PermissionDenied => error.hint("`duly host token` makes a new one"),
            _ => error,
        }
    })
}

/// A controller and a relay would both want the directory's socket.
pub fn check_not_joined(layout: &Layout) -> Result<()> {
    match layout.is_joined() {
        true => Err(Error::new(format!("{} has joined a cluster", layout.dir().display()))
            .hint("give the controller a directory of its own with --dir")),
        false => Ok(()),
    }
}

/// A controller's options for other hosts.
#[derive(clap::Args)]
pub struct Port {
    /// Take other hosts on this address, with mutual TLS [default port: 7817]
    #[arg(long, value_name = "IP[:PORT]", value_parser = |it: &str| socket_address(it, CONTROLLER_PORT))]
    listen: Option<SocketAddr>,
    /// How hosts reach this controller [default: the address of --listen, or this machine's name]
    #[arg(long, value_name = "HOST:PORT", requires = "listen", value_parser = address)]
    advertise: Vec<String>,
    /// How long a host's certificate lasts; it is renewed after a third of that
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = certificate_life)]
    certificate_life: Span,
}

impl Port {
    pub fn listening(self) -> Result<Option<Listening>> {
        let Self { listen: Some(address), advertise: mut advertised, certificate_life } = self
        else {
            return Ok(None);
        };
        if address.port() == 0 {
            return Err(Error::new("--listen needs a port that stays the same, so not 0"));
        }
        if advertised.is_empty() {
            advertised.push(match address.ip().is_unspecified() {
                true => format!("{}:{}", nix::unistd::gethostname()?.display(), address.port()),
                false => address.to_string(),
            });
        }
        Ok(Some(Listening { address, advertised, certificate_life }))
    }
}

pub fn socket_address(text: &str, port: u16) -> std::result::Result<SocketAddr, String> {
    let bare = |_| text.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, port));
    text.parse().or_else(bare).map_err(|_| "write an IP address, with or without :PORT".into())
}

pub fn address(text: &str) -> std::result::Result<String, String> {
    check_address(text).map(|()| text.into())
}

fn certificate_life(text: &str) -> std::result::Result<Span, String> {
    let is_sane = |life: &Span| (Span::seconds(5)..=MAX_CERTIFICATE_LIFE).contains(life);
    Some(span_with_unit(text)?).filter(is_sane).ok_or("it must be from 5s to 365d".into())
}
