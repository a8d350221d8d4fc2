//! What agents have measured. It has an SQLite file of its own under either engine, so no commit
//! of the journal waits for it.

pub(crate) mod blend;
mod file;
mod reader;
mod thinning;
mod writer;

use duly_core::telemetry::{Footprint, Probe, Reading};
use duly_core::{JobId, Time};

use crate::StoreError;
pub(crate) use reader::StoredTelemetry;
pub use writer::{Measured, TelemetryWriter};

pub trait Telemetry {
    /// Those that ended after `since` and by `until`, oldest first. Older ones span more, and a
    /// stretch that was not measured has none.
    fn series(&self, probe: &Probe, since: Time, until: Time) -> Result<Vec<Reading>, StoreError>;

    /// The newest, unless that is stale by `now`.
    fn latest(&self, probe: &Probe, now: Time) -> Result<Option<Reading>, StoreError>;

    fn footprint(&self, job: JobId, attempt: u32) -> Result<Option<Footprint>, StoreError>;
}

/// Of a record that has no measurements.
pub struct Unmeasured;

impl Telemetry for Unmeasured {
    fn series(&self, _: &Probe, _: Time, _: Time) -> Result<Vec<Reading>, StoreError> {
        Ok(Vec::new())
    }

    fn latest(&self, _: &Probe, _: Time) -> Result<Option<Reading>, StoreError> {
        Ok(None)
    }

    fn footprint(&self, _: JobId, _: u32) -> Result<Option<Footprint>, StoreError> {
        Ok(None)
    }
}
