//! The system calls that have no safe wrapper. Those of PMIx and of confinement lie beside their users.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::{fs, io, mem, ptr};

use duly_core::{Exit, Span, Usage};
use duly_wire::step::WindowSize;
use nix::sys::signal::SigSet;
use nix::sys::time::{TimeVal, TimeValLike};
use rustix::io::{FdFlags, fcntl_setfd};

use super::counts::Counts;

const CLONE_INTO_CGROUP: u64 = 1 << 33;
const LAST_SIGNAL: libc::c_long = 64;
const KERNEL_SIGSET_BYTES: usize = 8;

/// The kernel's `struct clone_args`.
#[derive(Default)]
#[repr(C)]
struct CloneArgs {
    flags: u64,
    pidfd: u64,
    child_tid: u64,
    parent_tid: u64,
    exit_signal: u64,
    stack: u64,
    stack_size: u64,
    tls: u64,
    set_tid: u64,
    set_tid_size: u64,
    cgroup: u64,
}

/// Runs `body` in a copy of this process, and returns the copy's pid. The copy exits with status 1
/// if `body` returns. For the supervisor only, which has a single thread.
///
/// The copy is born in `cgroup` (v2) if the kernel allows, and `body` is told whether it was: a
/// later move waits for an RCU grace period, which takes milliseconds.
pub fn fork(cgroup: Option<BorrowedFd>, body: impl FnOnce(bool)) -> io::Result<i32> {
    let placed = cgroup.and_then(|cgroup| {
        let args = CloneArgs {
            flags: CLONE_INTO_CGROUP,
            exit_signal: libc::SIGCHLD as u64,
            cgroup: cgroup.as_raw_fd() as u64,
            ..CloneArgs::default()
        };
        // SAFETY: `args` has the kernel's layout and shares nothing with the child, so this is a
        // fork, and there is no other thread to hold a lock across it.
        let pid = unsafe { libc::syscall(libc::SYS_clone3, &args, size_of::<CloneArgs>()) };
        (pid >= 0).then_some(pid as i32)
    });
    // SAFETY: there is no other thread to hold a lock across the fork.
    match placed.unwrap_or_else(|| unsafe { libc::fork() }) {
        0 => {
            let _ = catch_unwind(AssertUnwindSafe(|| body(placed.is_some())));
            exit(1)
        }
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid),
    }
}

/// For a body of [`fork`].
pub fn exit(status: i32) -> ! {
    // SAFETY: it only ends the process, running none of the parent's destructors.
    unsafe { libc::_exit(status) }
}

/// A child that has ended.
#[derive(Clone, Copy)]
pub struct Reaped {
    pub pid: i32,
    pub session: i32,
    pub exit: Exit,
    pub usage: Usage,
    pub counts: Counts,
}

/// Never blocks. It fails if there is no child at all.
pub fn reap() -> io::Result<Option<Reaped>> {
    // SAFETY: a `siginfo_t` is plain data. Its pid stays 0 unless a child has ended, and with
    // `WNOWAIT` that child stays, so that its session can still be asked for.
    let (pid, session) = unsafe {
        let mut info = mem::zeroed::<libc::siginfo_t>();
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        match (libc::waitid(libc::P_ALL, 0, &mut info, options), info.si_pid()) {
            (-1, _) => return Err(io::Error::last_os_error()),
            (_, 0) => return Ok(None),
            (_, pid) => (pid, libc::getsid(pid)),
        }
    };
    // SAFETY: a `rusage` holds only integers.
    let (mut status, mut used) = (0, unsafe { mem::zeroed::<libc::rusage>() });
    let (waited, counts) = Counts::of_reaping(|| {
        // SAFETY: both pointers are to live values of the types that the kernel writes.
        let waited = unsafe { libc::wait4(pid, &mut status, libc::WNOHANG, &mut used) };
        if waited == -1 { Err(io::Error::last_os_error()) } else { Ok(waited) }
    });
    let counts = Counts { major_faults: used.ru_majflt.try_into().unwrap_or(0), ..counts };
    match waited? {
        0 => Ok(None),
        pid => {
            let exit = match libc::WIFSIGNALED(status) {
                true => Exit { code: 0, signal: libc::WTERMSIG(status) as u8 },
                false => Exit { code: libc::WEXITSTATUS(status) as u8, signal: 0 },
            };
            Ok(Some(Reaped { pid, session, exit, usage: usage(&used), counts }))
        }
    }
}

pub fn usage(used: &libc::rusage) -> Usage {
    let span = |time| Span(TimeVal::from(time).num_milliseconds());
    Usage {
        user_cpu: span(used.ru_utime),
        system_cpu: span(used.ru_stime),
        max_rss_kib: used.ru_maxrss.try_into().unwrap_or(0),
    }
}

/// For namespaces only.
pub fn unshare(flags: rustix::thread::UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is the only thing that is unsafe to unshare.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags - rustix::thread::UnshareFlags::FILES) }?)
}

pub fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SocketType, socket};
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: an `ifreq` is plain data, and the kernel reads only its name and flags.
    let outcome = unsafe {
        let mut request = mem::zeroed::<libc::ifreq>();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub fn leave_terminal(terminal: BorrowedFd) {
    // SAFETY: this request takes no argument.
    unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCNOTTY) };
}

/// The command's process is to have `files` from descriptor 3 on, and no signal blocked.
pub fn bequeath(command: &mut Command, files: &[BorrowedFd]) -> io::Result<()> {
    let end = 3 + files.len() as RawFd;
    let copy = |file: &BorrowedFd, least| rustix::io::fcntl_dupfd_cloexec(file, least);
    let copies: Vec<_> = files.iter().map(|file| copy(file, end)).collect::<Result<_, _>>()?;
    // Or `spawn` could take one of those numbers for the pipe by which it learns of a failure.
    let fillers: Vec<_> = files.iter().map(|file| copy(file, 3)).collect::<Result<_, _>>()?;
    let place = move || {
        let _held = &fillers;
        for (number, file) in (3..).zip(&copies) {
            // SAFETY: this is the child, where no owner of that number runs again.
            if unsafe { libc::dup2(file.as_raw_fd(), number) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        unblock_signals()
    };
    // SAFETY: it makes system calls, and takes no lock and no memory.
    unsafe { command.pre_exec(place) };
    Ok(())
}

/// The command's process is to be killed when the calling thread ends.
pub fn tie_to_parent(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
    let parent = getpid();
    let tie = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    };
    // SAFETY: it makes system calls, and takes no lock and no memory.
    unsafe { command.pre_exec(tie) };
}

/// The master, and the terminal itself.
pub fn open_pty(size: WindowSize) -> io::Result<(OwnedFd, OwnedFd)> {
    let (mut master, mut terminal) = (0, 0);
    let (name, settings) = (ptr::null_mut(), ptr::null());
    // SAFETY: the name and the settings may be null, and the rest point to live values.
    if unsafe { libc::openpty(&mut master, &mut terminal, name, settings, &winsize(size)) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: both have just been opened, and have no other owner.
    let ends = unsafe { (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(terminal)) };
    fcntl_setfd(&ends.0, FdFlags::CLOEXEC)?;
    fcntl_setfd(&ends.1, FdFlags::CLOEXEC)?;
    Ok(ends)
}

pub fn resize(master: BorrowedFd, size: WindowSize) {
    // SAFETY: this request only reads a `winsize`.
    unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &winsize(size)) };
}

fn winsize(size: WindowSize) -> libc::winsize {
    libc::winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 }
}

/// Closes all but the standard streams and `keep`. For a body of [`fork`] only, which must not use
/// or drop an owner of any other descriptor afterwards.
pub fn close_inherited(keep: &[BorrowedFd]) -> io::Result<()> {
    let open: Vec<RawFd> = fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for fd in open {
        if fd > 2 && keep.iter().all(|kept| kept.as_raw_fd() != fd) {
            // SAFETY: the owners are in the parent's frames, to which the child never returns.
            unsafe { libc::close(fd) };
        }
    }
    Ok(())
}

/// Takes over the descriptors that `numbers` lists with commas between, up to the first that is
/// not open. For the start of a process, before it has opened anything itself.
pub fn inherited_sockets(numbers: &str) -> Vec<OwnedFd> {
    let mut last = libc::STDERR_FILENO;
    let take = |number: &str| {
        let fd = number.parse().ok().filter(|fd| *fd > last)?;
        last = fd;
        // SAFETY: `fcntl` shows that it is open, and it has no owner yet, as the numbers rise.
        unsafe {
            (libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0)
                .then(|| OwnedFd::from_raw_fd(fd))
        }
    };
    numbers.split(',').map_while(take).collect()
}

/// Gives every signal its default action, even those that the C library keeps for itself and that
/// its `posix_spawn` leaves ignored.
pub fn default_signal_actions() {
    let default_action = [0u64; 4];
    for signal in 1..=LAST_SIGNAL {
        let old = ptr::null_mut::<u64>();
        // SAFETY: the kernel's `struct sigaction` is no larger than this, and zeros mean `SIG_DFL`.
        unsafe {
            libc::syscall(libc::SYS_rt_sigaction, signal, &default_action, old, KERNEL_SIGSET_BYTES)
        };
    }
}

pub fn unblock_signals() -> io::Result<()> {
    Ok(SigSet::empty().thread_set_mask()?)
}

/// Its process gets a session of its own and the usual signals, and is killed if the thread that
/// starts it ends first.
pub fn tether(command: &mut Command) {
    let prepare = || {
        rustix::process::setsid()?;
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        default_signal_actions();
        unblock_signals()
    };
    // SAFETY: it makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// As in a shell, where no wildcard stands for a leading dot.
pub fn matches_pattern(pattern: &CStr, name: &CStr) -> bool {
    // SAFETY: both are live strings that end in a NUL.
    unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), libc::FNM_PERIOD) == 0 }
}

/// Takes any signal number, real-time ones included. A negative `pid` is a process group.
pub fn kill(pid: i32, signal: i32) -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::kill(pid, signal) == 0 }
}

pub fn kill_by_pidfd(pidfd: BorrowedFd, signal: i32) -> bool {
    let info = ptr::null::<libc::siginfo_t>();
    // SAFETY: the kernel accepts a null `info`, and touches no other memory.
    unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), signal, info, 0) == 0 }
}
