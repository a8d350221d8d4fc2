//! Slurm's dialect for Duly: options, directives and output formats. Internal: its interface may
//! change in any release.

pub mod conf;
mod failure;
mod files;
pub mod labels;
pub mod launching;
pub mod limits;
pub mod options;
pub mod report;
pub mod sbatch;
pub mod scancel;
pub mod srun;
pub mod syntax;
mod variables;

pub use failure::Failure;
pub use files::{
    DueTo, JobFiles, LATE_SAVE, SCRIPT_FILE_NAME, failed_save, job_files, lost_slice_cause,
    lost_slice_notice, preemption_notice, stop_notice,
};
pub use variables::{
    CLOSEST_GPUS_VARIABLE, DEVICE_LISTS, GPU_MEMORY_VARIABLE, component_variables, hook_variables,
    is_stale_variable, job_variables, node_variables,
};

/// The release of Slurm whose behaviour the commands follow.
pub const SLURM_VERSION: &str = "22.05.8";

/// The name of a job that came from standard input and was given none.
const UNNAMED_JOB: &str = "sbatch";
