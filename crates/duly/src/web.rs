//! `duly web`, and a controller's options for HTTP.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use duly_controller::Http;
use duly_web::{Door, Saved, Secret, Server, Tls, check_url, sign_in_link};
use duly_wire::Layout;

use crate::config::span_with_unit;
use crate::error::{Error, Result};
use crate::host::socket_address;
use crate::records::Records;
use crate::terminal::{print, say};
use crate::token;

const CONTROLLER_PORT: u16 = 7819;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to listen; beyond loopback it needs a certificate [default: a free port of 127.0.0.1]
    #[arg(long, value_name = "IP[:PORT]", value_parser = |it: &str| socket_address(it, 0))]
    http: Option<SocketAddr>,
    #[command(flatten)]
    outside: Outside,
}

#[derive(clap::Args)]
#[group(id = "http_port")]
pub struct Port {
    /// Serve the dashboard, the API and the metrics here; beyond loopback it needs a certificate [default port: 7819]
    #[arg(long, value_name = "IP[:PORT]", value_parser = |it: &str| socket_address(it, CONTROLLER_PORT))]
    http: Option<SocketAddr>,
    /// Show the overview's totals, /metrics and /openapi.json without a token
    #[arg(long, requires = "http")]
    http_public: bool,
    #[command(flatten)]
    outside: Outside,
}

#[derive(clap::Args)]
struct Outside {
    /// The certificate for HTTPS and its chain, in PEM; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "http_key")]
    http_certificate: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "http_certificate")]
    http_key: Option<PathBuf>,
    /// How people reach it, as in https://duly.example.org [default: the address of --http, or this machine's name]
    #[arg(long, value_name = "URL", value_parser = check_url)]
    http_url: Option<String>,
}

impl Outside {
    fn is_given(&self) -> bool {
        self.http_certificate.is_some() || self.http_url.is_some()
    }

    fn door(self, address: SocketAddr, is_public: bool) -> Result<Door> {
        let files = self.http_certificate.zip(self.http_key);
        let tls = files.map(|(chain, key)| Tls::load(&chain, &key)).transpose()?.map(Arc::new);
        if tls.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err(Error::new(format!(
                "{} is beyond loopback, so it needs TLS",
                address.ip()
            ))
            .hint("name the site's certificate with --http-certificate and --http-key"));
        }
        let host = nix::unistd::gethostname()?.to_string_lossy().into_owned();
        Ok(Door { tls, is_public, known_as: self.http_url, host })
    }
}

impl Port {
    pub fn chosen(self) -> Result<Option<Http>> {
        match self.http {
            None if !self.outside.is_given() => Ok(None),
            None => Err(Error::new("the options for HTTP need --http, with an address")),
            Some(address) if address.port() == 0 => {
                Err(Error::new("--http needs a port that stays the same, so not 0"))
            }
            Some(address) => {
                Ok(Some(Http::At(address, self.outside.door(address, self.http_public)?)))
            }
        }
    }
}

pub fn run(layout: &Layout, Arguments { http, outside }: Arguments) -> Result<()> {
    let has_options = http.is_some() || outside.is_given();
    let http = http.unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
    let is_local = http.ip().to_canonical().is_loopback() && outside.http_url.is_none();
    let door = outside.door(http, is_local)?;
    let kind = match Records::open(layout)? {
        Records::Saved(history) => history.kind(),
        Records::Live(_) if has_options => {
            return Err(Error::new(
                "the options for HTTP are for a saved run, and this one is live",
            )
            .hint(
                "leave them out for a link to its dashboard, or give them to `duly controller`",
            ));
        }
        Records::Live(mut client) => {
            let life = span_with_unit(token::USUAL_LIFE).map_err(Error::new)?;
            let made = token::make(&mut client, None, life, true)?;
            say(
                "This cluster is live, so its controller serves the dashboard. This link signs in:",
            );
            return print(&format!("{}\n", made.link));
        }
    };
    let listener = TcpListener::bind(http)
        .map_err(|cause| Error::new(format!("cannot listen on {http}: {cause}")))?;
    let (url, secret) = (door.url(listener.local_addr()?), Secret::fresh()?);
    let saved = Arc::new(Saved::open(&layout.store(), &secret)?);
    duly_wire::raise_descriptor_limit(u64::MAX);
    let server = Server::start()?;
    let _serving = server.serve(saved.clone());
    let _opening = server.open(listener, door);
    say(format!("Serving {kind} at {url} until Ctrl-C. This link signs in:"));
    print(&format!("{}\n", sign_in_link(&url, &secret.reader().to_string())))?;
    Err(saved.follow().into())
}
