//! Duly's journal, snapshots and job history. Internal: its interface may change in any release,
//! but what it stores opens in every later one.

mod error;
mod history;
mod location;
pub mod mention;
mod postgres;
mod record;
mod sqlite;
mod store;
mod tables;
mod telemetry;
pub mod upkeep;

pub use error::StoreError;
pub use history::History;
pub use location::Location;
pub use postgres::{Database, Lease, Member, PostgresStore, Standing};
pub use sqlite::SqliteStore;
pub use store::{Batch, Horizon, Kind, Paper, Recovered, Snapshot, Store, blob_id};
pub use tables::finished::Place;
pub use tables::newest::Among;
pub use telemetry::{Measured, Telemetry, TelemetryWriter, Unmeasured};
