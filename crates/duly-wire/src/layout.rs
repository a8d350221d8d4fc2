//! Where things are in a cluster's state directory.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const MACHINE_DIR: &str = "/var/lib/duly";
/// Where the systemd unit keeps a controller, so that an agent beside it can have the other.
const CONTROLLER_DIR: &str = "/var/lib/duly-controller";
const URL_LINE: &str = "export DULY_URL=";

/// `duly up` writes most of the file, and the controller its address.
pub enum EnvChange<'a> {
    Shell(&'a [u8]),
    Url(Option<&'a str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    dir: PathBuf,
}

impl Layout {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self { dir: std::path::absolute(&dir).unwrap_or(dir) }
    }

    /// The cluster that a command should talk to: the one named, else the user's own if it is up,
    /// else the machine's if it is up or may stand by, else the user's own.
    pub fn find(named: Option<&Path>) -> Self {
        Self::named(named).unwrap_or_else(|| {
            let known = [Self::own(), Self::new(MACHINE_DIR), Self::machines_controller()];
            let found = known.into_iter().find(|it| it.socket().exists());
            let standby = || Some(Self::machines_controller()).filter(Self::may_stand_by);
            found.or_else(standby).unwrap_or_else(Self::own)
        })
    }

    /// The cluster that `duly up` and `duly down` manage: the one named, else the user's own.
    pub fn managed(named: Option<&Path>) -> Self {
        Self::named(named).unwrap_or_else(Self::own)
    }

    /// The directory whose store `duly store` works on. A host has none, so there it is that of
    /// the controller beside it.
    pub fn of_store(named: Option<&Path>) -> Self {
        let (managed, beside) = (Self::managed(named), Self::machines_controller());
        let is_unused = || Self::named(named).is_none() && !managed.store().exists();
        let is_for_machine =
            managed.is_joined() || (managed.dir == Path::new(MACHINE_DIR) && is_unused());
        if is_for_machine && beside.dir.exists() { beside } else { managed }
    }

    /// Where this machine keeps a controller beside its agent, if it has one.
    pub fn machines_controller() -> Self {
        Self::new(variable("DULY_CONTROLLER_DIR").unwrap_or_else(|| CONTROLLER_DIR.into()))
    }

    fn named(named: Option<&Path>) -> Option<Self> {
        named.map(Self::new).or_else(|| variable("DULY_DIR").map(Self::new))
    }

    /// Root's own cluster is the machine's.
    fn own() -> Self {
        let uid = rustix::process::geteuid();
        if uid.is_root() {
            return Self::new(MACHINE_DIR);
        }
        let state =
            variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        let fallback = || env::temp_dir().join(format!("duly-{}", uid.as_raw()));
        Self::new(state.map_or_else(fallback, |state| state.join("duly")))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn socket(&self) -> PathBuf {
        self.dir.join("controller.sock")
    }

    pub fn controller_pid(&self) -> PathBuf {
        self.dir.join("controller.pid")
    }

    /// Where the store admits several controllers, each keeps a pid file locked here.
    pub fn controllers(&self) -> PathBuf {
        self.dir.join("controllers")
    }

    /// Whether it is that of a controller that can have rivals on other machines. Those of
    /// `duly up` are all in one directory.
    pub fn may_stand_by(&self) -> bool {
        self.controllers().exists() && !self.env_file().exists()
    }

    /// Private to the cluster's owner.
    pub fn store(&self) -> PathBuf {
        self.dir.join("store")
    }

    pub fn nodes(&self) -> PathBuf {
        self.dir.join("nodes")
    }

    /// Holds the agent's pid file and its spool.
    pub fn node(&self, name: &str) -> PathBuf {
        self.nodes().join(name)
    }

    /// The agent keeps it locked while it runs.
    pub fn agent_pid(&self, node: impl AsRef<Path>) -> PathBuf {
        self.nodes().join(node).join("agent.pid")
    }

    /// What a host keeps of having joined a cluster.
    pub fn host(&self) -> PathBuf {
        self.dir.join("host")
    }

    pub fn identity(&self) -> PathBuf {
        self.host().join("identity")
    }

    /// Whether this is a host's directory, whose agent reaches the controller over the network.
    pub fn is_joined(&self) -> bool {
        self.identity().exists()
    }

    /// Whether the node is known to be another host than this one.
    pub fn is_elsewhere(&self, node: &str) -> bool {
        fs::read(self.host().join("name")).is_ok_and(|own| own != node.as_bytes())
    }

    pub fn relay_socket(&self) -> PathBuf {
        self.host().join("relay.sock")
    }

    pub fn bin(&self) -> PathBuf {
        self.dir.join("bin")
    }

    pub fn env_file(&self) -> PathBuf {
        self.dir.join("env")
    }

    /// Where the controller of `duly up` serves HTTP, or last did.
    pub fn url(&self) -> Option<String> {
        let text = fs::read(self.env_file()).ok()?;
        let line = std::str::from_utf8(split_url(&text).1).ok()?;
        Some(line.strip_prefix(URL_LINE)?.trim_end().to_owned())
    }

    /// Replaces the last line of `env`, where that names the address, or the lines before it.
    pub fn rewrite_env(&self, change: EnvChange) -> io::Result<()> {
        let path = self.env_file();
        let present = fs::read(&path).unwrap_or_default();
        let (shell, url_line) = split_url(&present);
        let text = match change {
            EnvChange::Shell(lines) => [lines, url_line].concat(),
            EnvChange::Url(Some(url)) => [shell, format!("{URL_LINE}{url}\n").as_bytes()].concat(),
            EnvChange::Url(None) => shell.to_vec(),
        };
        if text == present {
            return Ok(());
        }
        let draft = path.with_extension(format!("{}.new", std::process::id()));
        let written = fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path));
        written.inspect_err(|_| _ = fs::remove_file(&draft))
    }

    pub fn logs(&self) -> PathBuf {
        self.dir.join("log")
    }
}

fn split_url(text: &[u8]) -> (&[u8], &[u8]) {
    let last = text.split_inclusive(|byte| *byte == b'\n').next_back();
    let url_line = last.filter(|line| line.starts_with(URL_LINE.as_bytes())).unwrap_or_default();
    text.split_at(text.len() - url_line.len())
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
