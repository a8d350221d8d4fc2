//! The one binary. It answers to Slurm's command names through links, and as `duly sbatch`.

mod slurm;

use std::ffi::OsStr;
use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    let called_as = arguments.first().and_then(|first| Path::new(first).file_name());
    for (skip, name) in [(1, called_as), (2, arguments.get(1).map(AsRef::as_ref))] {
        if let Some((_, run)) = slurm::COMMANDS.iter().find(|(it, _)| Some(OsStr::new(it)) == name)
        {
            return run(arguments[skip..].to_vec());
        }
    }
    ExitCode::FAILURE
}
