//! The controller that is measured: `duly controller`, as a child process.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use duly_core::{Change, Span};
use duly_wire::host::{HostRequest, Invitation};
use duly_wire::{Client, ClientError, Layout};
use rustix::process::{Pid, Signal, kill_process};

use crate::error::{Error, OnFile, Result};

const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// Dropping it kills the process.
pub struct Controller {
    pub layout: Layout,
    address: SocketAddr,
    process: Child,
    /// Of the processes that were killed.
    earlier_peak_kib: u64,
}

impl Controller {
    pub async fn start(layout: Layout, config: &str, options: &[&str]) -> Result<Self> {
        let (logs, file) = (layout.logs(), layout.dir().join("cluster.toml"));
        fs::create_dir_all(&logs).cannot("make", &logs)?;
        fs::write(&file, config).cannot("write", &file)?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let process = spawn(
            &layout,
            address,
            options.iter().map(OsString::from).chain(["--config".into(), file.into()]),
        )?;
        let mut controller = Self { layout, address, process, earlier_peak_kib: 0 };
        controller.until_serving().await?;
        Ok(controller)
    }

    async fn until_serving(&mut self) -> Result<()> {
        while self.ask(|_| Ok(())).await.is_err() {
            if let Some(status) = self.process.try_wait()? {
                let log = fs::read_to_string(log_of(&self.layout)).unwrap_or_default();
                let last = log.lines().last().unwrap_or_default();
                return Err(Error::new(format!("the controller ended ({status}): {last}")));
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Ok(())
    }

    /// As the cluster's owner.
    pub async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Client) -> std::result::Result<T, ClientError> + Send + 'static,
    ) -> Result<T> {
        let layout = self.layout.clone();
        Ok(tokio::task::spawn_blocking(move || call(&mut Client::connect(&layout)?)).await??)
    }

    pub async fn change(&self, change: Change) -> Result<()> {
        self.ask(move |client| client.change(&change)).await?.map(drop).map_err(Error::new)
    }

    /// Users come through it, as they would at a large centre. So none need exist on this machine.
    pub async fn join_login_host(&self, dir: PathBuf) -> Result<Layout> {
        let terms = Invitation { name: "login".into(), takes_jobs: false, is_trusted: true };
        let invite = HostRequest::Invite(terms, Span::minutes(10));
        let token = self.ask(move |client| client.hosts(&invite)).await?.token.unwrap_or_default();
        let login = Layout::new(dir);
        let join = move || crate::host::join(&login, &token).map(|_| login);
        tokio::task::spawn_blocking(join).await?
    }

    /// A line of its status, such as `VmRSS`.
    pub fn memory_kib(&self, field: &str) -> Result<u64> {
        let file = PathBuf::from(format!("/proc/{}/status", self.process.id()));
        let status = fs::read_to_string(&file).cannot("read", &file)?;
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let kib = value.and_then(|it| it.split_whitespace().next()?.parse().ok());
        kib.ok_or_else(|| Error::new("the controller has ended"))
    }

    pub fn peak_kib(&self) -> Result<u64> {
        Ok(self.memory_kib("VmHWM")?.max(self.earlier_peak_kib))
    }

    pub async fn kill_and_restart(&mut self) -> Result<()> {
        self.earlier_peak_kib = self.peak_kib()?;
        self.process.kill()?;
        self.until_gone().await?;
        self.process = spawn(&self.layout, self.address, [])?;
        self.until_serving().await
    }

    /// Its jobs are left as they are.
    pub async fn stop(mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.process), Signal::TERM)?;
        self.until_gone().await
    }

    async fn until_gone(&mut self) -> Result<()> {
        while self.process.try_wait()?.is_none() {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Ok(())
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn log_of(layout: &Layout) -> PathBuf {
    layout.logs().join("controller.log")
}

fn spawn(
    layout: &Layout,
    address: SocketAddr,
    options: impl IntoIterator<Item = OsString>,
) -> Result<Child> {
    let log = log_of(layout);
    let log = File::options().create(true).append(true).open(&log).cannot("write", &log)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("controller").arg("--dir").arg(layout.dir());
    command.arg("--listen").arg(address.to_string());
    command.args(options);
    // It would name a real cluster's database.
    command.env_remove("DULY_STORE");
    Ok(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?)
}
