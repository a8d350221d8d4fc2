//! A long run, in which neither memory nor the store may keep growing.

use std::time::Instant;

use serde::Serialize;

use super::Rig;
use super::load::Pace;
use super::report::seconds;
use crate::error::{OnFile, Result};
use crate::terminal::say;

pub const RETENTION: &[&str] = &["--keep-journal=20s", "--keep-history=20s"];
const SAMPLES: u64 = 10;

#[derive(Serialize)]
pub struct Sample {
    jobs: u64,
    seconds: f64,
    rss_mib: u64,
    store_mib: u64,
}

pub async fn run(rig: &Rig, jobs: u64) -> Result<Vec<Sample>> {
    say(format!("Running {jobs} more jobs."));
    let (first, began, mut samples) = (rig.fleet.accounted.get(), Instant::now(), Vec::new());
    for part in 1..=SAMPLES {
        let goal = first + jobs / SAMPLES * part + jobs % SAMPLES;
        // If no end is recorded, the churn says so.
        let reached = async { _ = rig.fleet.until("", |it| it.accounted.get() >= goal).await };
        rig.load.churn(Pace::Full, reached).await?;
        let dir = rig.controller.layout.store();
        let files = std::fs::read_dir(&dir).cannot("read", &dir)?.flatten();
        samples.push(Sample {
            jobs: rig.fleet.accounted.get() - first,
            seconds: seconds(began.elapsed()),
            rss_mib: rig.controller.memory_kib("VmRSS")? >> 10,
            store_mib: files.filter_map(|it| it.metadata().ok()).map(|it| it.len()).sum::<u64>()
                >> 20,
        });
    }
    Ok(samples)
}
