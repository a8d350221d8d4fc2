//! The looks that an agent takes at its node: the site's health check, and its own at the spool.

use std::process::Stdio;
use std::time::Duration;

use duly_core::{Ailment, Health, Span};
use duly_wire::Examination;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::AgentConfig;
use super::diagnoses::Diagnoses;
use crate::launcher::Outage;
use crate::process::{Mishap, run_timed};
use crate::site;
use crate::spool::Spool;

/// As in Slurm.
const CHECK_TIMEOUT: Span = Span::seconds(60);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
/// The end of the check's output that is kept, for its last line.
const TAIL_BYTES: usize = 4096;
const SPOOL_RETRY: Duration = Duration::from_secs(1);
const LONGEST_OUTAGE_RETRY: Duration = Duration::from_secs(10);

pub struct Checks {
    pub diagnoses: Diagnoses,
    spool: Spool,
    rules: watch::Sender<Option<Health>>,
}

impl Checks {
    /// The site's check waits for the controller's rules. Until it has run, the node stays as it is.
    pub fn start(config: &AgentConfig, spool: &Spool) -> Self {
        let (diagnoses, spool) = (Diagnoses::default(), spool.clone());
        let (rules, heard) = watch::channel(None);
        tokio::spawn(keep_checking(config.clone(), heard, diagnoses.clone()));
        let checks = Self { diagnoses, spool, rules };
        checks.note_spool(checks.spool.fault());
        checks.note_outage();
        checks
    }

    pub fn examine(&self, Examination { rules, is_resumed, .. }: Examination) {
        if is_resumed {
            self.diagnoses.set(Ailment::Gpu, None);
            Outage::forget(self.spool.path());
        }
        self.rules.send_replace(Some(rules));
    }

    /// So that the node is drained before it is given the next job.
    pub fn look_after_job(&self, has_failed_it: bool) {
        self.note_spool(if has_failed_it { self.spool.fault() } else { self.spool.shortage() });
        if has_failed_it {
            self.note_outage();
        }
    }

    fn note_outage(&self) {
        if self.diagnoses.has(Ailment::Launcher) {
            return;
        }
        let mut reason = Outage::noted(self.spool.path()).map(|outage| outage.reason);
        self.diagnoses.set(Ailment::Launcher, reason.clone());
        let (diagnoses, spool) = (self.diagnoses.clone(), self.spool.clone());
        tokio::spawn(async move {
            let mut pause = SHORTEST_INTERVAL;
            while reason.is_some() {
                sleep(pause).await;
                pause = LONGEST_OUTAGE_RETRY.min(pause * 2);
                let spool = spool.clone();
                let review = spawn_blocking(move || Outage::review(spool.path()));
                reason = review.await.unwrap_or(reason);
                diagnoses.set(Ailment::Launcher, reason.clone());
            }
        });
    }

    /// Only a spool that is at fault is polled.
    fn note_spool(&self, mut fault: Option<String>) {
        if self.diagnoses.has(Ailment::Spool) {
            return;
        }
        self.diagnoses.set(Ailment::Spool, fault.clone());
        if fault.is_some() {
            let (diagnoses, spool) = (self.diagnoses.clone(), self.spool.clone());
            tokio::spawn(async move {
                while fault.is_some() {
                    sleep(SPOOL_RETRY).await;
                    fault = spool.fault();
                    diagnoses.set(Ailment::Spool, fault.clone());
                }
            });
        }
    }
}

/// One check runs at a time. New rules bring the next one forward.
async fn keep_checking(
    config: AgentConfig,
    mut heard: watch::Receiver<Option<Health>>,
    diagnoses: Diagnoses,
) {
    loop {
        let mut pause = Duration::MAX;
        let rules = heard.borrow_and_update().clone();
        match rules {
            Some(rules) if rules.check.is_some() => {
                let millis = rules.check_interval.0.try_into().unwrap_or(0);
                pause = SHORTEST_INTERVAL.max(Duration::from_millis(millis));
                let (config, diagnoses) = (config.clone(), diagnoses.clone());
                let _ = spawn_blocking(move || check(&config, &rules, &diagnoses)).await;
            }
            Some(_) => diagnoses.set(Ailment::Check, None),
            None => {}
        }
        if let Ok(Err(_)) = timeout(pause, heard.changed()).await {
            return;
        }
    }
}

fn check(config: &AgentConfig, rules: &Health, diagnoses: &Diagnoses) {
    let Some(program) = &rules.check else { return };
    let mut command = site::command(program, Some(&config.layout));
    command.env("SLURMD_NODENAME", &*config.node).stdout(Stdio::piped());
    let mut tail = Vec::new();
    let outcome = run_timed(&mut command, CHECK_TIMEOUT.min(rules.hook_timeout), |bytes| {
        tail.extend(bytes);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        true
    });
    let reason = outcome.as_ref().err().map(|mishap| {
        let output = String::from_utf8_lossy(&tail);
        match (mishap, output.lines().map(str::trim).rfind(|line| !line.is_empty())) {
            (Mishap::Failed(_), Some(line)) => format!("Health check: {line}"),
            _ => format!("Health check: {} {mishap}", program.display()),
        }
    });
    if let Some(reason) = reason.as_ref().filter(|_| !rules.check_drains) {
        tracing::warn!("{reason:?}");
    }
    diagnoses.set(Ailment::Check, reason.filter(|_| rules.check_drains));
    // Checks that hang, as on a dead file server, must not pile up.
    if let Err(Mishap::TimedOut(_, Some(mut stuck))) = outcome {
        let _ = stuck.wait();
    }
}
