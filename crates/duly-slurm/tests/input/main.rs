//! What Slurm's commands read: options, values, scripts and environments.

mod components;
mod directives;
mod docs;
mod foreign;
mod node;
mod notes;
mod options;
mod promises;
mod properties;
mod requests;
mod sbatch;
mod scancel;
mod srun;
mod support;
mod syntax;
mod wants;
