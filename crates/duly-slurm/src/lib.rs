//! Slurm's dialect for Duly: options, directives and output formats (internal).
