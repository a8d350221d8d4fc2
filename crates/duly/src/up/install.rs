//! Furnishing a cluster's directory: the Slurm names, and the file that puts them on `PATH`.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use duly_wire::{EnvChange, Layout};
use rustix::fs::Mode;
use rustix::process::{geteuid, umask};

use crate::error::{Error, OnFile, Result};
use crate::slurm::COMMANDS;
use crate::slurm::session::is_saved_run;

const ENV_START: &[u8] = b"export DULY_DIR=";

/// Keeps other runs of `duly up` and `duly down` out of the directory while it lasts.
pub struct Claim {
    _lock: File,
}

pub fn claim(layout: &Layout) -> Result<Claim> {
    let (dir, uid) = (layout.dir(), geteuid());
    let directory = File::open(dir).cannot("open", dir)?;
    let metadata = directory.metadata().cannot("open", dir)?;
    // Whoever can write here can replace the programs that the cluster runs.
    if metadata.uid() != uid.as_raw() {
        return Err(Error::new(format!("{} belongs to user {}", dir.display(), metadata.uid()))
            .hint("only its owner may start or stop a cluster there; name another with --dir"));
    }
    if metadata.mode() & if uid.is_root() { 0o022 } else { 0o002 } != 0 {
        return Err(Error::new(format!("other users can write to {}", dir.display()))
            .hint("name a directory of the cluster's own with --dir"));
    }
    directory.lock().cannot("lock", dir)?;
    Ok(Claim { _lock: directory })
}

/// Root's cluster serves everybody, so everybody must be able to reach its socket.
pub fn create_dir(layout: &Layout) -> Result<()> {
    let dir = layout.dir();
    let is_new = fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_none());
    let is_root = geteuid().is_root();
    let created = with_plain_umask(|| {
        DirBuilder::new().recursive(true).mode(if is_root { 0o755 } else { 0o700 }).create(dir)
    });
    created.cannot("create", dir)?;
    if is_new
        && is_root
        && fs::metadata(dir).is_ok_and(|it| it.uid() == 0 && it.mode() & 0o777 == 0o700)
    {
        fs::set_permissions(dir, Permissions::from_mode(0o755)).cannot("open up", dir)?;
    }
    Ok(())
}

/// The directory by a path that stays good whatever becomes of the current one.
pub fn resolve(layout: &Layout) -> Result<Layout> {
    let dir = fs::canonicalize(layout.dir()).cannot("open", layout.dir())?;
    if dir.as_os_str().as_bytes().contains(&b':') {
        return Err("a path with a colon cannot go on PATH").cannot("use", &dir);
    }
    Ok(Layout::new(dir))
}

pub fn is_furnished(layout: &Layout) -> bool {
    fs::read(layout.env_file()).is_ok_and(|text| text.starts_with(ENV_START))
}

/// Refuses a directory in which a cluster would replace, or be hidden by, somebody's files.
fn check_unused(layout: &Layout) -> Result<()> {
    crate::host::check_not_joined(layout)?;
    if is_saved_run(layout) {
        return Err("it holds a saved simulation").cannot("start a cluster in", layout.dir());
    }
    let env = layout.env_file();
    let is_foreign_link = |path: &PathBuf| {
        path.symlink_metadata().is_ok() && fs::read_link(path).ok() != Some("duly".into())
    };
    let foreign = (COMMANDS.iter().map(|(name, _)| layout.bin().join(name)).find(is_foreign_link))
        .or_else(|| {
            fs::read(&env)
                .is_ok_and(|text| !text.is_empty() && !text.starts_with(ENV_START))
                .then_some(env)
        });
    match foreign {
        Some(path) => Err(Error::new(format!("{} is not Duly's", path.display()))
            .hint("name a directory of the cluster's own with --dir")),
        None => Ok(()),
    }
}

/// Returns the program that the daemons and the Slurm names run.
pub fn furnish(layout: &Layout) -> Result<PathBuf> {
    check_unused(layout)?;
    let (bin, program) = (layout.bin(), layout.bin().join("duly"));
    with_plain_umask(|| {
        fs::create_dir_all(&bin).cannot("create", &bin)?;
        place_program(&program).cannot("install", &program)?;
        for (name, _) in COMMANDS {
            match symlink("duly", bin.join(name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                linked => linked.cannot("create", &bin.join(name))?,
            }
        }
        write_env(layout).cannot("write", &layout.env_file())
    })?;
    Ok(program)
}

pub fn with_plain_umask<T>(act: impl FnOnce() -> T) -> T {
    let own = umask(Mode::from_raw_mode(0o022));
    let result = act();
    umask(own);
    result
}

/// The cluster gets a program of its own, which other users can run wherever this one lies and
/// which a rebuild does not take away.
fn place_program(program: &Path) -> io::Result<()> {
    let running = Path::new("/proc/self/exe");
    let this = fs::metadata(running)?;
    let is_this =
        |it: fs::Metadata| it.len() == this.len() && it.modified().ok() == this.modified().ok();
    if fs::metadata(program).is_ok_and(is_this) {
        return Ok(());
    }
    let draft = program.with_extension("new");
    _ = fs::remove_file(&draft);
    let may_share = this.uid() == geteuid().as_raw() && this.mode() & 0o027 == 0o005;
    if !(may_share && fs::hard_link(std::env::current_exe()?, &draft).is_ok()) {
        fs::copy(running, &draft)?;
        fs::set_permissions(&draft, Permissions::from_mode(0o755))?;
        File::open(&draft)?.set_modified(this.modified()?)?;
    }
    fs::rename(&draft, program)
}

fn write_env(layout: &Layout) -> io::Result<()> {
    let dir =
        shlex::bytes::try_quote(layout.dir().as_os_str().as_bytes()).map_err(io::Error::other)?;
    let text = [ENV_START, &*dir, b"\nexport PATH=\"$DULY_DIR/bin:$PATH\"\n"].concat();
    layout.rewrite_env(EnvChange::Shell(&text))
}
