//! The node's daemon: it carries the controller's orders to supervisors, and their results back.

mod attempts;
mod checks;
mod diagnoses;
mod epoch;
mod gpu_watch;
mod lock;
mod machine;
mod sampler;
mod supervisors;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use duly_core::Name;
use duly_wire::{ClientError, Fault, Layout, Link};
use tokio::signal::unix::{SignalKind, signal};

use crate::process::Hierarchies;
use crate::spool::Spool;
use attempts::Attempts;
use epoch::NewestEpoch;
use gpu_watch::GpuWatch;
use lock::NodeLock;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_millis(500);
const AFTER_REFUSAL: Duration = Duration::from_secs(1);
/// Each running job takes one descriptor. Jobs inherit the limit, so it goes no higher.
const WANTED_DESCRIPTORS: u64 = 16_384;

#[derive(Clone, Debug)]
pub struct AgentConfig {
    pub layout: Layout,
    pub node: Name,
    /// A program that calls [`crate::supervise`], and its leading arguments. The agent appends the
    /// attempt's directory.
    pub supervisor: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("an agent is already running for this node")]
    AlreadyRunning,
    #[error("{0:?} cannot be the name of a node")]
    BadName(Name),
    #[error("{0}")]
    BadSetting(String),
    #[error("the node's directory {} has been deleted", .0.display())]
    Deleted(PathBuf),
    #[error("the controller refuses this agent: {0}")]
    Refused(String),
    #[error("cannot use {}: {cause}", path.display())]
    Directory { path: PathBuf, cause: io::Error },
    #[error("cannot start the agent: {0}")]
    Runtime(io::Error),
}

/// Serves one node until SIGTERM, which leaves its jobs running.
pub fn run_agent(config: AgentConfig) -> Result<(), AgentError> {
    if Path::new(&*config.node).file_name() != Some((*config.node).as_ref()) {
        return Err(AgentError::BadName(config.node));
    }
    duly_wire::raise_descriptor_limit(WANTED_DESCRIPTORS);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(AgentError::Runtime)?;
    let outcome = runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate()).map_err(AgentError::Runtime)?;
        // A write to a supervisor that has just died must not end the agent.
        let _broken_pipe = signal(SignalKind::pipe()).map_err(AgentError::Runtime)?;
        tokio::select! {
            biased;
            _ = terminate.recv() => Ok(()),
            outcome = serve(&config) => outcome,
        }
    });
    // A sweep may be waiting for a process that cannot die. The next agent takes it up.
    runtime.shutdown_background();
    outcome
}

async fn serve(config: &AgentConfig) -> Result<(), AgentError> {
    let hierarchies = Hierarchies::find().map_err(AgentError::BadSetting)?;
    let dir = config.layout.node(&config.node);
    let unusable = |cause| AgentError::Directory { path: dir.clone(), cause };
    let lock = NodeLock::take(&dir).map_err(unusable)?.ok_or(AgentError::AlreadyRunning)?;
    let spool = Spool::open(&dir).map_err(unusable)?;
    let mut attempts = Attempts::recover(spool.clone(), config.clone()).map_err(unusable)?;
    let hardware = machine::survey(&hierarchies, &dir).map_err(unusable)?;
    if !hardware.gpus.is_empty() {
        let diagnoses = attempts.diagnoses();
        crate::hardware::watch_gpus(move |cause| {
            diagnoses.set(duly_core::Ailment::Gpu, Some(cause))
        });
        attempts.gpu_watch = GpuWatch::start(&spool, &hardware.gpus);
    }
    attempts.sampler.equip(&hardware, config.layout.is_joined());
    attempts.hardware = config.layout.is_joined().then_some(hardware);
    let (mut epochs, node) = (NewestEpoch::recall(&dir), &*config.node);
    let (mut pause, mut complaint) = (FIRST_RETRY, None);
    while !lock.is_deleted() {
        let error = match Link::open_with(&config.layout, || attempts.hello()).await {
            Ok(link) => {
                tracing::info!(event = "link_up", node, "connected to the controller");
                let opened = Instant::now();
                let error = converse(link, &mut attempts, &mut epochs).await;
                // A controller that hangs up at once is not called back any faster for it.
                if opened.elapsed() > pause {
                    pause = FIRST_RETRY;
                }
                error
            }
            Err(error) => error,
        };
        // A host may yet be declared, or join again.
        if is_final(&error) && !config.layout.is_joined() {
            return Err(AgentError::Refused(error.to_string()));
        }
        if pause == FIRST_RETRY || complaint.as_ref() != Some(&error) {
            tracing::warn!(event = "link_down", node, "waiting for the controller: {error}");
        }
        if is_final(&error) {
            tokio::time::sleep(AFTER_REFUSAL).await;
        }
        complaint = Some(error);
        tokio::time::sleep(pause).await;
        pause = LONGEST_RETRY.min(pause * 2);
    }
    Err(AgentError::Deleted(dir))
}

fn is_final(error: &ClientError) -> bool {
    matches!(error, ClientError::Fault(Fault::NotFound(_) | Fault::Denied(_)))
}

/// A report that is lost with the connection is in the next `Hello`.
async fn converse(
    mut link: Link,
    attempts: &mut Attempts,
    epochs: &mut NewestEpoch,
) -> ClientError {
    loop {
        tokio::select! {
            order = link.next() => match order {
                Ok(order) if epochs.admit(order.epoch) => attempts.obey(order),
                Ok(_) => {
                    let cause = "a later leader has replaced this controller";
                    return Fault::Unavailable(cause.into()).into();
                }
                Err(error) => return error,
            },
            report = attempts.next_report() => link.send(report),
        }
        // Lets SIGTERM be seen, and reports leave, in the middle of a burst of orders.
        tokio::task::yield_now().await;
    }
}
