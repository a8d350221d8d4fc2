//! Records of what a Slurm did: imported from `sacct`, or observed as it happens.
//!
//! Both give rows, one for each attempt of a job. The scribe writes rows down as ordinary facts, so
//! whatever reads a journal reads these too.

mod cells;
mod clock;
mod columns;
mod export;
mod floor;
mod observe;
mod remarks;
mod row;
mod scribe;
mod submission;
mod table;
mod tally;
mod tidy;

pub use export::{Export, ExportError, Reading, Site};
pub use observe::{ObserveError, Observer, Round, Slurm};
pub(crate) use remarks::{is_enlargement, notes_of, real_cluster};
pub use table::is_export;
pub use tally::{Imported, LeftOut};
