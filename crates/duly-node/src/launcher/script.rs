//! The steps by which a copy of the supervisor becomes the script.
//!
//! All that can hang happens here, where the supervisor can stop it like any other process.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use duly_core::User;
use duly_slurm::job_files;
use duly_wire::Launch;
use duly_wire::step::SiteHooks;
use rustix::fs::{Access, Mode};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdout};

use super::dispatch::Route;
use super::limits::{Limits, lift_locked_memory};
use super::minder::Program;
use super::preparation::Reporter;
use super::{Failure, cannot, command, identity, prolog};
use crate::process::{Trail, sys};
use crate::spool::AttemptDir;

pub fn become_script(
    launch: &Launch,
    dir: &AttemptDir,
    trail: &Trail,
    route: &Route,
    reporter: &Reporter,
    gpu_variables: Vec<(&str, String)>,
) -> Result<Infallible, Failure> {
    let job = &launch.job;
    let (program, files) =
        job.spec.program.as_deref().zip(job_files(job)).ok_or("the job has no script")?;
    lift_locked_memory(&launch.withheld_limits);
    enter(
        &job.spec.owner,
        dir,
        trail,
        route,
        &[reporter.0.as_fd()],
        program.umask,
        &program.work_dir,
    )?;
    // As in Slurm, a job that lacks its input leaves its output files as they were.
    rustix::fs::access(&files.stdin, Access::READ_OK)
        .map_err(cannot(format_args!("open the input file {:?}", files.stdin)))?;
    // Every attempt keeps its output.
    let append = program.append_output || launch.attempt.number > 1;
    open_output(&files.stdout, append)
        .and_then(|file| Ok(dup2_stdout(file)?))
        .map_err(cannot(format_args!("open the output file {:?}", files.stdout)))?;
    if files.stderr == files.stdout {
        dup2_stderr(stdout()).map_err(io::Error::from)
    } else {
        open_output(&files.stderr, append).and_then(|file| Ok(dup2_stderr(file)?))
    }
    .map_err(cannot(format_args!("open the error file {:?}", files.stderr)))?;
    // Without it the job only misses the notice of its stop.
    let _ = reporter.pass_stderr(stderr());
    // This can hang, so the notice of a stop must have its file by now.
    open_input(&files.stdin)?;

    rustix::fs::access(dir.script(), Access::READ_OK)
        .map_err(cannot(format_args!("read the script {:?}", dir.script())))?;
    let (interpreter, arguments) =
        command::arguments(&launch.script, program, dir).map_err(cannot("pass the arguments"))?;
    let mut variables = command::script_variables(launch, dir);
    variables.extend(gpu_variables.into_iter().map(|(name, value)| (name.into(), value.into())));
    let limits = Limits::take(&mut variables, &launch.withheld_limits);
    let hooks = SiteHooks::of(&launch.rules.health);
    if let Err((failure, status)) = prolog::run_for_site(&hooks, &mut variables) {
        // As in Slurm, this is the script's own failure.
        let _ = writeln!(io::stderr(), "slurmstepd: error: {failure}");
        sys::exit(status);
    }
    let environment = command::environment(&variables).map_err(cannot("pass the environment"))?;
    limits.apply();
    if route.has_minder() {
        let words = arguments.into_iter().map(|it| OsString::from_vec(it.into_bytes())).collect();
        let program = Program::new(words, variables, &program.work_dir, program.umask, reporter);
        return Err(route.mind(&program));
    }
    nix::unistd::execve(&interpreter, &arguments, &environment)
        .map_err(cannot(format_args!("run the interpreter {interpreter:?}")))
}

/// What a script and a task both begin with: a session, the job's user and its directory.
pub fn enter(
    owner: &User,
    dir: &AttemptDir,
    trail: &Trail,
    route: &Route,
    keep: &[BorrowedFd],
    umask: u32,
    work_dir: &Path,
) -> Result<(), Failure> {
    // Until `detach` this process holds the control FIFO, so no agent sweeps before it can be found.
    trail.record_leader().map_err(cannot(format_args!("write {:?}", dir.claim_file())))?;
    rustix::process::setsid().map_err(cannot("start a session"))?;
    let keep: Vec<_> = keep.iter().copied().chain(route.files()).collect();
    detach(&keep).map_err(cannot("close the supervisor's files"))?;

    let becoming = || cannot(format!("become uid {} with gid {}", owner.uid.0, owner.gid));
    // The name service may need the network that the job is about to leave.
    let groups = identity::groups_of(owner).map_err(becoming())?;
    route.enter()?;
    identity::assume(owner, &groups).map_err(becoming())?;

    rustix::process::umask(Mode::from_bits_truncate(umask & 0o777));
    std::env::set_current_dir(work_dir)
        .map_err(cannot(format_args!("enter the directory {work_dir:?}")))
}

/// Lets go of the supervisor's files, apart from `keep`, and of its signal mask.
pub fn detach(keep: &[BorrowedFd]) -> io::Result<()> {
    sys::close_inherited(keep)?;
    let null = OpenOptions::new().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    dup2_stderr(&null)?;
    sys::unblock_signals()
}

pub fn open_input(path: &Path) -> Result<(), Failure> {
    (OpenOptions::new().read(true).custom_flags(libc::O_NOCTTY).open(path))
        .and_then(|file| Ok(dup2_stdin(file)?))
        .map_err(cannot(format_args!("open the input file {path:?}")))
}

/// Writes always go to the end, so that jobs that share a file do not overwrite each other.
pub fn open_output(path: &Path, append: bool) -> io::Result<File> {
    let flags = libc::O_NOCTTY | if append { 0 } else { libc::O_TRUNC };
    let open = || OpenOptions::new().append(true).create(true).custom_flags(flags).open(path);
    match (open(), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            make_parents(parent)?;
            open()
        }
        (opened, _) => opened,
    }
}

/// Whoever tidies away a directory named `~` or `$HOME` is apt to remove their home instead.
fn make_parents(dir: &Path) -> io::Result<()> {
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).filter_map(Path::file_name);
    match missing.filter(|name| matches!(name.as_encoded_bytes(), [b'~' | b'$', ..])).last() {
        Some(name) => Err(io::Error::other(format!("{name:?} is not expanded here"))),
        None => fs::create_dir_all(dir),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_directory_is_made_whose_name_a_shell_would_expand() {
        let dir = tempfile::TempDir::new().unwrap();
        let open = |path| open_output(&dir.path().join(path), false).map_err(|it| it.to_string());
        assert_eq!(open("~/logs/out").unwrap_err(), r#""~" is not expanded here"#);
        assert_eq!(open("a/$HOME/out").unwrap_err(), r#""$HOME" is not expanded here"#);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
        fs::create_dir(dir.path().join("~")).unwrap();
        assert!(open("~/logs/out").is_ok() && open("a~/b/out").is_ok());
    }
}
