//! The system calls for confinement that have no safe wrapper.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, mem};

// From `linux/bpf.h`.
const BPF_PROG_LOAD: libc::c_int = 5;
const BPF_PROG_ATTACH: libc::c_int = 8;
const BPF_PROG_TYPE_CGROUP_DEVICE: u32 = 15;
const BPF_CGROUP_DEVICE: u32 = 6;
/// The filters of the cgroups above and beneath it hold too.
const BPF_F_ALLOW_MULTI: u32 = 2;

/// The kernel's `struct bpf_insn`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instruction {
    code: u8,
    registers: u8,
    offset: i16,
    value: i32,
}

impl Instruction {
    pub fn new(code: u8, target: u8, source: u8, offset: i16, value: i32) -> Self {
        let registers = if cfg!(target_endian = "little") {
            source << 4 | target
        } else {
            target << 4 | source
        };
        Self { code, registers, offset, value }
    }
}

/// The start of `union bpf_attr`, for a load. The kernel takes the rest as zeros.
#[repr(C)]
struct Load {
    kind: u32,
    count: u32,
    instructions: u64,
    licence: u64,
}

pub fn load_device_filter(program: &[Instruction]) -> io::Result<OwnedFd> {
    let load = Load {
        kind: BPF_PROG_TYPE_CGROUP_DEVICE,
        count: program.len() as u32,
        instructions: program.as_ptr() as u64,
        licence: c"Apache-2.0".as_ptr() as u64,
    };
    // SAFETY: the kernel only reads `load` and what it points to, and gives a new descriptor.
    unsafe {
        match libc::syscall(libc::SYS_bpf, BPF_PROG_LOAD, &load, size_of::<Load>()) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd as i32)),
        }
    }
}

/// It then lasts as long as the cgroup.
pub fn attach_device_filter(filter: BorrowedFd, cgroup: BorrowedFd) -> io::Result<()> {
    let [cgroup, filter] = [cgroup, filter].map(|fd| fd.as_raw_fd() as u32);
    let attach = [cgroup, filter, BPF_CGROUP_DEVICE, BPF_F_ALLOW_MULTI];
    // SAFETY: the kernel only reads `attach`, which is the start of `union bpf_attr` for this call.
    match unsafe { libc::syscall(libc::SYS_bpf, BPF_PROG_ATTACH, &attach, size_of_val(&attach)) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Drops a NUMA policy that was inherited from the agent. Each page then comes from the node of the
/// core that first touches it, also after the job has moved, and from another if that one is full.
pub fn prefer_local_memory() {
    let (nodes, count) = (std::ptr::null::<libc::c_ulong>(), 0 as libc::c_ulong);
    // SAFETY: with no set of nodes, the kernel reads nothing. One without NUMA only refuses.
    unsafe { libc::syscall(libc::SYS_set_mempolicy, libc::MPOL_DEFAULT, nodes, count) };
}

/// Locks one byte, until the last descriptor of this opening of the file closes. Returns whether no
/// other opening had it.
pub fn lock_byte(file: BorrowedFd, at: u32) -> io::Result<bool> {
    // SAFETY: a `flock` holds only integers.
    let mut lock = unsafe { mem::zeroed::<libc::flock>() };
    (lock.l_type, lock.l_start, lock.l_len) = (libc::F_WRLCK as _, at.into(), 1);
    // SAFETY: this request only reads a `flock`.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &lock) } == 0 {
        return Ok(true);
    }
    match io::Error::last_os_error() {
        error if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
        error => Err(error),
    }
}
