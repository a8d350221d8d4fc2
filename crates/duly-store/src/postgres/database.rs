//! A database, as a URL of libpq's names it.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, TargetSessionAttrs};

use super::failure::causes;
use super::tls::{Tls, TlsOptions};
use crate::StoreError;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_SOCKET_DIR: &str = "/var/run/postgresql";

/// Neither `Display` nor `Debug` shows its password.
#[derive(Clone)]
pub struct Database(
    pub(super) Arc<Settings>,
    /// Where a controller keeps its telemetry, which is not in the database.
    pub(crate) Option<PathBuf>,
);

pub(super) struct Settings {
    url: String,
    pub config: Config,
    pub tls: Tls,
    pub passfile: Option<PathBuf>,
}

impl Database {
    /// Reads `postgres://USER@HOST:PORT/NAME?KEY=VALUE&...`. It opens no file and no connection.
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        let unusable = |cause| StoreError::Unusable(format!("the database's URL {cause}"));
        Ok(Self(Arc::new(Settings::parse(url).map_err(unusable)?), None))
    }

    /// As it was given, with any password.
    pub fn secret_url(&self) -> &str {
        &self.0.url
    }

    pub fn has_password(&self) -> bool {
        self.0.config.get_password().is_some()
    }

    /// What errors name in place of a file.
    pub(super) fn name(&self) -> PathBuf {
        self.to_string().into()
    }
}

impl Settings {
    fn parse(url: &str) -> Result<Self, String> {
        let rest = url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://"));
        let rest = rest.ok_or("must begin with postgres://")?;
        if url.contains(|it: char| it.is_whitespace() || it.is_control()) {
            return Err("has a space: write it as %20".into());
        }
        // Otherwise a part of the password would be taken for a host, and shown.
        if rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(['@', '/', '?'])) {
            return Err(
                "is ambiguous: in a name or password, write @ as %40, / as %2F and ? as %3F".into(),
            );
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut tls, mut passfile, mut others) = (TlsOptions::default(), None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').ok_or("has a parameter with no value")?;
            let text = || percent_decode_str(value).decode_utf8_lossy().into_owned();
            let path = || match PathBuf::from(text()) {
                path if path.is_absolute() => Ok(Some(path)),
                _ => Err(format!("needs an absolute path for {key}")),
            };
            match key {
                "sslmode" => tls.mode = Some(text()),
                "sslrootcert" if value == "system" => tls.trusts_system = true,
                "sslrootcert" => tls.roots = path()?,
                "sslcert" => tls.certificate = path()?,
                "sslkey" => tls.key = path()?,
                "passfile" => passfile = path()?,
                _ => others.push(pair),
            }
        }
        let mut config = Config::from_str(&format!("{base}?{}", others.join("&")))
            .map_err(|error| format!("is wrong: {}", causes(&error)))?;
        if config.get_hosts().is_empty() {
            if !config.get_hostaddrs().is_empty() {
                return Err("needs a host beside hostaddr".into());
            }
            config.host_path(DEFAULT_SOCKET_DIR);
        }
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let is_local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        if config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_))) && is_local {
            // The server offers no TLS there.
            tls = TlsOptions { mode: Some("disable".into()), ..TlsOptions::default() };
        }
        let tls = tls.settle(is_local)?;
        config.ssl_mode(tls.mode());
        Ok(Self { url: url.into(), config, tls, passfile })
    }

    /// Each host, or socket's directory, with its port.
    pub fn servers(&self) -> impl Iterator<Item = (String, u16)> {
        let ports = self.config.get_ports();
        self.config.get_hosts().iter().enumerate().map(move |(position, host)| {
            let name = match host {
                Host::Tcp(name) => name.clone(),
                Host::Unix(dir) => dir.display().to_string(),
            };
            (name, ports.get(position).or(ports.first()).copied().unwrap_or(DEFAULT_PORT))
        })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = &self.0.config;
        let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
        let server = |(host, port): (String, u16)| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{}:{port}", host.replace('/', "%2F")),
        };
        let servers = self.0.servers().map(server).collect::<Vec<_>>().join(",");
        write!(f, "postgres://{user}{servers}/{}", config.get_dbname().unwrap_or_default())
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Database {
    type Err = StoreError;

    fn from_str(url: &str) -> Result<Self, StoreError> {
        Self::parse(url)
    }
}

impl PartialEq for Database {
    fn eq(&self, other: &Self) -> bool {
        self.0.url == other.0.url
    }
}

impl Eq for Database {}
