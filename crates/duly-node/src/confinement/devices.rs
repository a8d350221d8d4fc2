//! Keeping a job from the GPUs of others. All other devices stay as their files' modes say.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};

use duly_wire::Gpu;

use super::cgroups::Cgroups;
use super::kernel::{Instruction, attach_device_filter, load_device_filter};
use crate::launcher::{Failure, cannot};
use crate::process::{Hierarchies, Home, Trail};

/// The major and minor number of a character device.
type Device = (u32, u32);

/// The capabilities to configure and to monitor all MIG instances.
const MIG_MANAGEMENT_MINORS: [u32; 2] = [1, 2];

/// What only the other GPUs need. MIG instances have their parent's device in common.
pub fn barred(own: &[(u32, Gpu)], others: &[(u32, Gpu)]) -> Vec<Device> {
    let needed = |gpus: &[(u32, Gpu)]| {
        let instances = gpus.iter().flat_map(|(_, gpu)| &gpu.mig);
        let capabilities = instances.flat_map(|mig| mig.minors.iter().map(|it| (mig.major, *it)));
        BTreeSet::from_iter(gpus.iter().map(|(_, gpu)| (gpu.major, gpu.minor)).chain(capabilities))
    };
    let mig = own.iter().chain(others).find_map(|(_, gpu)| gpu.mig.as_ref());
    let management = mig.into_iter().flat_map(|it| MIG_MANAGEMENT_MINORS.map(|at| (it.major, at)));
    needed(others).difference(&needed(own)).copied().chain(management).collect()
}

/// Under v2 it comes with the filter for these devices.
pub fn means(denied: &[Device], hierarchies: &Hierarchies) -> Option<(Home, Option<OwnedFd>)> {
    let filtered = |home| Some((home, Some(load_device_filter(&filter(denied)).ok()?)));
    let listed = || {
        // Whoever owns a cgroup of v1, only root may change its list.
        let home = hierarchies.legacy("devices").filter(|_| rustix::process::geteuid().is_root());
        home.map(|home| (home, None))
    };
    hierarchies.unified().and_then(filtered).or_else(listed)
}

/// Returns whether the host has the means.
pub fn deny(denied: &[Device], cgroups: &mut Cgroups, trail: &Trail) -> Result<bool, Failure> {
    if denied.is_empty() {
        return Ok(true);
    }
    let Some((home, filter)) = means(denied, &cgroups.hierarchies) else { return Ok(false) };
    let cgroup = cgroups.beneath(&home, trail)?;
    let list =
        |(major, minor): &Device| cgroup.set("devices.deny", &format!("c {major}:{minor} rwm"));
    match filter {
        Some(filter) => {
            cgroup.open().and_then(|dir| attach_device_filter(filter.as_fd(), dir.as_fd()))
        }
        None => denied.iter().try_for_each(list),
    }
    .map_err(cannot("keep it from the other GPUs"))?;
    Ok(true)
}

/// A BPF program that is given `{ access << 16 | kind, major, minor }`, and returns whether to allow it.
fn filter(denied: &[Device]) -> Vec<Instruction> {
    const RESULT: u8 = 0;
    const QUESTION: u8 = 1;
    const KIND: u8 = 2;
    const MAJOR: u8 = 3;
    const MINOR: u8 = 4;
    const CHARACTER: u32 = 2;
    let load = |register, offset| Instruction::new(0x61, register, QUESTION, offset, 0);
    let mask = |register, bits| Instruction::new(0x57, register, 0, 0, bits);
    let skip_unless =
        |register, value: u32, count| Instruction::new(0x55, register, 0, count, value as i32);
    let answer = |allows: bool| {
        [Instruction::new(0xb7, RESULT, 0, 0, allows.into()), Instruction::new(0x95, 0, 0, 0, 0)]
    };

    let mut program = vec![
        load(KIND, 0),
        mask(KIND, 0xffff),
        skip_unless(KIND, CHARACTER, 6 * denied.len() as i16),
    ];
    for &(major, minor) in denied {
        program.extend([
            load(MAJOR, 4),
            load(MINOR, 8),
            skip_unless(MAJOR, major, 3),
            skip_unless(MINOR, minor, 2),
        ]);
        program.extend(answer(false));
    }
    program.extend(answer(true));
    program
}
