//! The Unix socket transport: addresses, listening and connecting.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use tokio_stream::wrappers::UnixListenerStream;
use tokio_stream::{Stream, StreamExt};

use crate::Layout;

/// The size of `sun_path`, less its final zero.
const MAX_ADDRESS_BYTES: usize = 107;
/// The kernel lowers this to its own most, `net.core.somaxconn`.
pub(crate) const BACKLOG: i32 = 65_535;
/// Without it, running out of file descriptors would make the accepting task spin.
pub(crate) const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// Opens the controller's socket, in place of any that a dead controller left.
///
/// The socket is made under another name and then renamed. So nobody can connect before `mode` is
/// in force, and a client that waits through a restart never finds the file gone.
pub fn listen(layout: &Layout, mode: u32) -> io::Result<UnixListener> {
    let path = layout.socket();
    check_replaceable(&path).map_err(|cause| cannot_listen(&path, cause))?;
    take_over(&path, mode)
}

/// As [`listen`], but also in place of a live socket. That keeps the callers that it has.
pub(crate) fn take_over(path: &Path, mode: u32) -> io::Result<UnixListener> {
    let draft = path.with_extension("new");
    let bind = || {
        match fs::remove_file(&draft) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let socket = new_socket(SocketFlags::NONBLOCK)?;
        with_address(&draft, |address| rustix::net::bind(&socket, address))?;
        fs::set_permissions(&draft, Permissions::from_mode(mode))?;
        rustix::net::listen(&socket, BACKLOG)?;
        fs::rename(&draft, path)?;
        Ok(socket.into())
    };
    bind().map_err(|cause| cannot_listen(path, cause))
}

fn cannot_listen(path: &Path, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot listen on {}: {cause}", path.display()))
}

/// The same as [`listen`], even if another process listens there.
pub fn listen_instead(layout: &Layout, mode: u32) -> io::Result<UnixListener> {
    take_over(&layout.socket(), mode)
}

/// The socket that was at a path at one moment.
pub struct SocketFile {
    path: PathBuf,
    number: Option<u64>,
}

impl SocketFile {
    pub fn at(path: &Path) -> Self {
        Self { path: path.into(), number: number_of(path) }
    }

    /// Whether another is there now. One that is merely gone has not been replaced.
    pub fn is_replaced(&self) -> bool {
        self.number.zip(number_of(&self.path)).is_some_and(|(then, now)| then != now)
    }
}

fn number_of(file: &Path) -> Option<u64> {
    file.metadata().ok().map(|it| it.ino())
}

fn check_replaceable(path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path).is_ok_and(|file| !file.file_type().is_socket()) {
        return Err(io::Error::new(ErrorKind::AlreadyExists, "another kind of file is there"));
    }
    match connect(path, None) {
        Err(error) if error.kind() != ErrorKind::WouldBlock => Ok(()),
        _ => Err(io::Error::new(ErrorKind::AddrInUse, "a controller is listening there")),
    }
}

/// Blocks only while the listener's backlog is full, and then for `patience` at most, before it
/// fails with `WouldBlock`. The stream that it returns does not block.
pub(crate) fn connect(path: &Path, patience: Option<Duration>) -> io::Result<UnixStream> {
    let socket = new_socket(patience.map_or(SocketFlags::NONBLOCK, |_| SocketFlags::empty()))?;
    sockopt::set_socket_timeout(&socket, Timeout::Send, patience)?;
    with_address(path, |address| retry_on_intr(|| rustix::net::connect(&socket, address)))?;
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(true)?;
    Ok(stream)
}

pub(crate) fn new_socket(flags: SocketFlags) -> Result<OwnedFd, Errno> {
    let flags = flags | SocketFlags::CLOEXEC;
    rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)
}

/// A path too long for an address is reached through a descriptor of its directory.
pub(crate) fn with_address(
    path: &Path,
    act: impl FnOnce(&SocketAddrUnix) -> Result<(), Errno>,
) -> Result<(), Errno> {
    match (path.parent(), path.file_name()) {
        (Some(dir), Some(name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let dir = rustix::fs::open(dir, flags, Mode::empty())?;
            let short = Path::new("/proc/self/fd").join(dir.as_raw_fd().to_string()).join(name);
            act(&SocketAddrUnix::new(short)?)
        }
        _ => act(&SocketAddrUnix::new(path)?),
    }
}

pub(crate) fn has_hung_up(stream: &UnixStream) -> bool {
    let mut watched = [PollFd::new(stream, PollFlags::RDHUP)];
    rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

pub(crate) fn incoming(
    listener: UnixListener,
) -> io::Result<impl Stream<Item = io::Result<tokio::net::UnixStream>>> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::UnixListener::from_std(listener)?;
    Ok(UnixListenerStream::new(listener).then(|accepted| async {
        if accepted.is_err() {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
        }
        accepted
    }))
}
