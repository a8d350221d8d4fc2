//! The controller as a process.

mod auditor;
mod collector;
mod forecaster;
mod hosts;
mod names;
mod notifier;
mod ombudsman;
mod papers;
mod pruner;
mod reads;
mod restoration;
mod service;
mod solitude;
mod stepper;
mod succession;
mod surveyor;
mod tenure;
mod term;
mod tokens;
mod treasurer;
mod waits;
mod warden;
mod web;

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use duly_core::{Caller, Cluster, Edit, Policy, Uid};
use duly_store::{Kind, Location, SqliteStore, StoreError};
use duly_wire::{Fault, Layout, now};

use crate::{Engine, EngineError};
pub use hosts::{Listening, MAX_CERTIFICATE_LIFE};
pub use pruner::Retention;
pub use restoration::{JOB_ID_GAP, Predecessor, Restoration, Restored};
pub use succession::MAX_SEATS;
use tenure::Tenure;
pub use web::Http;
use web::Web;

/// Replaying this many facts takes a small part of a second.
const SNAPSHOT_INTERVAL: u64 = 50_000;

#[derive(Clone)]
pub struct Setup {
    pub cluster: Cluster,
    pub policy: Policy,
    /// For a cluster whose accounts have never been changed.
    pub accounts: Vec<Edit>,
}

#[derive(Clone)]
pub struct Options {
    pub layout: Layout,
    pub store: Location,
    pub setup: Setup,
    /// Use `setup` only if the store has no cluster yet.
    pub keep_stored_setup: bool,
    /// Start no job: the controller runs only so that the cluster can be stopped in order.
    pub halted: bool,
    /// Without it, only this machine's agents and commands are served.
    pub listening: Option<Listening>,
    /// Without it, there is no dashboard and no API.
    pub http: Option<Http>,
    /// It is ready as soon as it finds that another controller leads.
    pub defers: bool,
    /// Wait for a database that cannot be reached at the start, and do not fail.
    pub awaits_store: bool,
    /// Without it, nothing is deleted unasked.
    pub retention: Option<Retention>,
}

#[derive(Debug, thiserror::Error)]
pub enum ControllerError {
    #[error("another controller is using the state in {}", .0.dir().display())]
    AlreadyRunning(Layout),
    #[error("the accounts of this configuration cannot take effect: {0}")]
    Accounts(String),
    /// The engine did not record what the controller itself asked it to.
    #[error(transparent)]
    Unrecorded(#[from] Fault),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Serves the cluster until it is stopped, or until SIGTERM or SIGINT, which leave its jobs running.
/// Calls `on_ready` once commands can connect, or once it stands by for another controller.
pub fn run(mut options: Options, on_ready: impl FnOnce()) -> Result<(), ControllerError> {
    options.store.keep_telemetry_in(options.layout.store());
    let dir = match options.store.clone() {
        Location::Dir(dir) => dir,
        Location::Postgres(database) => return succession::run(&database, options, on_ready),
    };
    let store = match SqliteStore::open(&dir, Kind::Live) {
        Err(StoreError::InUse) => return Err(ControllerError::AlreadyRunning(options.layout)),
        store => store?,
    };
    let mut engine = Engine::recover(store, now(), SNAPSHOT_INTERVAL)?;
    term::set_up(&mut engine, &options)?;
    let web = Web::start(&options);
    term::serve(engine, options, Tenure::unrivalled(), web.as_ref(), on_ready).map(drop)
}

/// What these locks guard is whole between any two statements, so a panic elsewhere spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Of the calling thread alone, as Linux has it. If that fails, its rests still bound its work.
fn lower_priority() {
    const NICE: i32 = 10;
    _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICE);
}

/// For reads, which give way to the engine where cores are short. The thread keeps its low priority,
/// and only other reads come to it.
fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> tokio::task::JoinHandle<T> {
    tokio::task::spawn_blocking(|| {
        lower_priority();
        work()
    })
}

/// Whoever runs this process.
fn owner() -> Caller {
    Caller::owner(Uid(nix::unistd::geteuid().as_raw()))
}
