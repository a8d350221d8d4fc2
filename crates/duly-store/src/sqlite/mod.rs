//! The embedded engine.

mod checkpointer;
pub(crate) mod connect;
mod db;
mod failure;
mod files;
mod reader;
mod schema;
pub mod upkeep;
mod wal;
mod writer;

pub(crate) use files::{
    fresh_private_file, holds_database, make_private_dir, with_suffix, write_private,
};
pub(crate) use reader::Reader;
pub use upkeep::keep_as_saved_run;
pub use writer::SqliteStore;
