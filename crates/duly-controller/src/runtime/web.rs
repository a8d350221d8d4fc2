//! The controller's HTTP server. It outlasts terms, so a standby answers for its health too.
//! Nothing that goes wrong with it stops scheduling.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use duly_web::{Backend, Door, Opening, Server, Serving};
use duly_wire::{EnvChange, Layout};

use super::Options;

#[derive(Clone)]
pub enum Http {
    /// On a free port of loopback. It is noted in the directory's `env`, and is the first choice of
    /// whichever controller leads there next.
    Local,
    At(SocketAddr, Door),
}

pub(super) struct Web {
    /// It closes before the server stops.
    fixed: Option<(Opening, String)>,
    server: Server,
    layout: Layout,
}

/// The cluster is served for as long as this lasts.
pub(super) struct Lead<'a> {
    pub url: Option<String>,
    server: &'a Server,
    _local: Option<Opening>,
    serving: Option<Serving>,
}

fn on_loopback(port: u16) -> std::io::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

impl Web {
    pub fn start(options: &Options) -> Option<Self> {
        let http = options.http.clone()?;
        let server = Server::start().inspect_err(|it| tracing::warn!("cannot serve HTTP: {it}"));
        let server = server.ok()?;
        let fixed = match http {
            Http::Local => None,
            Http::At(address, door) => {
                let url = door.url(address);
                Some((server.open_when_free(address, door), url))
            }
        };
        Some(Self { fixed, server, layout: options.layout.clone() })
    }

    /// Where several share a directory, only the leader has the port that is noted there.
    pub fn stand_by(&self) -> Option<Opening> {
        if self.fixed.is_some() {
            return None;
        }
        let (listener, address) = on_loopback(0).ok()?;
        tracing::info!("this controller's own health is at http://{address}/healthz");
        Some(self.server.open(listener, Door::local()))
    }

    pub fn lead(&self) -> Lead<'_> {
        let (url, local) = match &self.fixed {
            Some((_, url)) => (Some(url.clone()), None),
            None => self.open_local().unzip(),
        };
        Lead { url, server: &self.server, _local: local, serving: None }
    }

    fn open_local(&self) -> Option<(String, Opening)> {
        let last = self.layout.url().and_then(|url| url.rsplit(':').next()?.parse::<u16>().ok());
        let again = last.and_then(|port| {
            on_loopback(port).inspect_err(|it| tracing::warn!("cannot keep port {port}: {it}")).ok()
        });
        let bound = again.map_or_else(|| on_loopback(0), Ok);
        let bound = bound.inspect_err(|it| tracing::warn!("cannot serve HTTP: {it}")).ok();
        let url = bound.as_ref().map(|(_, address)| Door::local().url(*address));
        if let Err(cause) = self.layout.rewrite_env(EnvChange::Url(url.as_deref())) {
            tracing::warn!("cannot write {}: {cause}", self.layout.env_file().display());
        }
        let (url, (listener, _)) = url.zip(bound)?;
        tracing::info!("serving HTTP at {url}");
        Some((url, self.server.open(listener, Door::local())))
    }
}

impl Lead<'_> {
    pub fn serve(&mut self, backend: Arc<dyn Backend>) {
        self.serving = Some(self.server.serve(backend));
    }
}
