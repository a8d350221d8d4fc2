//! Stragglers and anomalies: finding them in telemetry, and reporting what was found.
//!
//! A survey is a function of the state and the readings. What it sees goes through
//! `admit::respond` into the journal, and every report reads it from there.

mod contention;
mod fabric;
mod gpus;
mod nodes;
mod ranks;
mod report;
mod scene;
mod siblings;
mod statistics;
mod tasks;
mod trace;
mod words;

use duly_core::{Anomaly, Span, State};
use duly_store::StoreError;
pub(crate) use fabric::Fabric;
pub use report::{Evidence, Finding, Findings, FindingsQuery, Involved, Response};
use scene::Scene;
pub(crate) use scene::{network_in, storage_in};
pub(crate) use trace::{Grid, SLICES, Trace};

use crate::Chronicle;

/// All the trouble that the readings show at present.
pub fn survey(chronicle: &dyn Chronicle) -> Result<Vec<Anomaly>, StoreError> {
    let scene = &Scene::read(chronicle)?;
    // What a saturated switch or file system explains is not held against a job or a node.
    let (mut seen, explained) = contention::find(scene);
    let mut witnesses = Vec::new();
    seen.extend(tasks::find(scene, &explained, &mut witnesses)?);
    for worker in scene.workers.values() {
        if !explained.contains(&worker.job.id) {
            seen.extend(ranks::find(scene, worker, &mut witnesses));
        }
        seen.extend(gpus::find(scene, worker));
    }
    seen.extend(nodes::find(scene, &explained, witnesses));
    Ok(seen)
}

pub fn between_surveys(state: &State) -> Span {
    trace::slice_of(state.policy().book.findings.window())
}

/// If not, a survey could change nothing.
pub fn has_something_to_survey(state: &State) -> bool {
    state.running_jobs().next().is_some() || state.anomalies().next().is_some()
}
