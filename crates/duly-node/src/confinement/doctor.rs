//! What this host can enforce, what it cannot, and how to mend that.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use duly_wire::Hardware;
use serde::{Deserialize, Serialize};

use super::{devices, disks, scratch};
use crate::hardware::GpuLoads;
use crate::process::{Hierarchies, Home, can_delegate};

const FILE_NAME: &str = "enforcement.json";
const AS_ROOT: &str = "run the agent as root";
const DELEGATE: &str = "give the agent a cgroup of its own: a unit with Delegate=yes, or \
    `systemd-run --scope -p Delegate=yes duly up` (with --user, unless you are root)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Finding every process of a job whose supervisor has died.
    Tracking,
    Cores,
    Memory,
    Swap,
    Processes,
    Gpus,
    /// Telling whose processes hold a shared GPU's memory.
    GpuMemory,
    Disks,
    PrivateTmp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub subject: Subject,
    /// By what means, or why not.
    pub detail: String,
    /// It has one exactly if the host cannot enforce it.
    pub remedy: Option<String>,
}

/// The means, or a cause and its remedy.
type Verdict = Result<String, (String, &'static str)>;

/// For an agent in the caller's place. It changes nothing. An error is a bad `DULY_CGROUPS`.
pub fn examine(hardware: &Hardware) -> Result<Vec<Finding>, String> {
    Ok(findings(&Hierarchies::find()?, hardware, true))
}

/// `may_delegate` counts on the controllers that an agent would enable as it starts.
pub(crate) fn findings(
    hierarchies: &Hierarchies,
    hardware: &Hardware,
    may_delegate: bool,
) -> Vec<Finding> {
    let home = |controller| controller_home(hierarchies, controller, may_delegate);
    let only_affinity = |(cause, remedy)| {
        (format!("{cause}; a job is put on its cores, and can leave them"), remedy)
    };
    let all = [
        (
            Subject::Tracking,
            hierarchies.for_tracking().map(version).ok_or_else(|| no_cgroup(hierarchies)),
        ),
        (Subject::Cores, home("cpuset").map(version).map_err(only_affinity)),
        (Subject::Memory, home("memory").map(version)),
        (Subject::Swap, home("memory").and_then(swap)),
        (Subject::Processes, home("pids").map(version)),
        (Subject::Gpus, gpus(hierarchies)),
        (Subject::GpuMemory, gpu_memory(hardware)),
        (Subject::Disks, hierarchies.legacy("blkio").map_or_else(|| home("io"), Ok).and_then(disk)),
        (Subject::PrivateTmp, private_tmp()),
    ];
    let finding = |(subject, verdict): (Subject, Verdict)| match verdict {
        Ok(detail) => Finding { subject, detail, remedy: None },
        Err((detail, remedy)) => Finding { subject, detail, remedy: Some(remedy.into()) },
    };
    all.map(finding).into()
}

fn version(home: Home) -> String {
    if home.is_unified { "cgroup v2" } else { "cgroup v1" }.to_owned()
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn no_cgroup(hierarchies: &Hierarchies) -> (String, &'static str) {
    match (hierarchies.are_mounted(), is_root()) {
        (false, _) => ("no cgroups are in use".into(), "mount cgroup v2, and unset DULY_CGROUPS"),
        (true, true) => ("its cgroup is read-only".into(), "mount /sys/fs/cgroup writable"),
        (true, false) => (
            "this user may make no cgroup".into(),
            "run the agent as root, or under `systemd-run --user --scope -p Delegate=yes`",
        ),
    }
}

fn controller_home(
    hierarchies: &Hierarchies,
    controller: &str,
    may_delegate: bool,
) -> Result<Home, (String, &'static str)> {
    if let Some(home) = hierarchies.with(controller) {
        return Ok(home);
    }
    let home = hierarchies.unified().ok_or_else(|| no_cgroup(hierarchies))?;
    match can_delegate(&home.dir, controller) {
        Ok(()) if may_delegate => Ok(home),
        Ok(()) => Err((format!("the {controller} controller could not be enabled"), DELEGATE)),
        Err(cause) => Err((cause, DELEGATE)),
    }
}

/// The root cgroup of v2 has none of a controller's files, so its children tell.
fn has_file(home: &Home, file: &str) -> bool {
    let children = fs::read_dir(&home.dir).into_iter().flatten().flatten().map(|it| it.path());
    [home.dir.clone()].into_iter().chain(children).any(|it| it.join(file).exists())
}

fn swap(home: Home) -> Verdict {
    let file = if home.is_unified { "memory.swap.max" } else { "memory.memsw.limit_in_bytes" };
    let has_swap = fs::read_to_string("/proc/swaps").is_ok_and(|it| it.lines().count() > 1);
    match (has_file(&home, file), has_swap) {
        (true, _) => Ok(version(home)),
        (false, false) => Ok("there is no swap".into()),
        (false, true) => Err(("the kernel does not count swap".into(), "boot with swapaccount=1")),
    }
}

fn gpus(hierarchies: &Hierarchies) -> Verdict {
    match devices::means(&[], hierarchies) {
        Some((home, _)) => Ok(version(home)),
        None if !is_root() => Err(("only root may fence off devices".into(), AS_ROOT)),
        None if hierarchies.unified().is_none() => Err(no_cgroup(hierarchies)),
        None => Err((
            "the kernel refuses a device filter".into(),
            "use a kernel with CONFIG_CGROUP_BPF, and leave the agent CAP_SYS_ADMIN",
        )),
    }
}

fn gpu_memory(hardware: &Hardware) -> Verdict {
    const REMEDY: &str = "use NVIDIA's GPUs, with a driver that lists their processes";
    if hardware.gpus.is_empty() {
        return Err((hardware.gpu_trouble.as_deref().unwrap_or("there is no GPU").into(), REMEDY));
    }
    let loads = GpuLoads::of(&hardware.gpus);
    for number in 0..hardware.gpus.len() as u32 {
        loads.holders(number).map_err(|error| (format!("GPU {number}: {error}"), REMEDY))?;
    }
    Ok("NVML's list of processes".into())
}

fn disk(home: Home) -> Verdict {
    let can_throttle = match home.is_unified {
        // The root cgroup, which alone has no type, does not tell until the controller is enabled.
        true => has_file(&home, disks::UNIFIED_FILE) || !home.dir.join("cgroup.type").exists(),
        false => has_file(&home, disks::LEGACY_FILES[0]),
    };
    if !can_throttle {
        return Err((
            "the kernel cannot throttle".into(),
            "build it with CONFIG_BLK_DEV_THROTTLING",
        ));
    }
    if disks::local().is_empty() {
        return Err(("there is no local disk".into(), "declare no disk bandwidth for this node"));
    }
    let gap = if home.is_unified { "" } else { ", but not for writes through the page cache" };
    Ok(version(home) + gap)
}

fn private_tmp() -> Verdict {
    match (scratch::is_possible(), is_root()) {
        (true, _) => Ok("a mount namespace".into()),
        (false, false) => Err(("only root may mount".into(), AS_ROOT)),
        (false, true) => {
            Err(("no mount namespace can be made".into(), "leave the agent CAP_SYS_ADMIN"))
        }
    }
}

/// The agent's cgroup is seldom that of whoever asks, so it leaves its own findings.
pub(crate) fn save(findings: &[Finding], node_dir: &Path) -> io::Result<()> {
    let file = node_dir.join(FILE_NAME);
    fs::write(&file, serde_json::to_vec(findings)?)?;
    fs::set_permissions(file, fs::Permissions::from_mode(0o644))
}

/// As of that node's agent's last start.
pub fn recall(node_dir: &Path) -> Option<Vec<Finding>> {
    serde_json::from_slice(&fs::read(node_dir.join(FILE_NAME)).ok()?).ok()
}
