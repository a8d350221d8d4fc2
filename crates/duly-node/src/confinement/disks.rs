//! Keeping a job to the bandwidth that it asked for on the node's own disks.

use std::path::Path;
use std::{fs, io};

use crate::process::Cgroup;

const BLOCK_DEVICES: &str = "/sys/block";
pub const UNIFIED_FILE: &str = "io.max";
pub const LEGACY_FILES: [&str; 2] =
    ["blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device"];

/// The controller's name under v2, and under v1.
pub const CONTROLLERS: [&str; 2] = ["io", "blkio"];

/// Their numbers, as in `8:16`. Partitions, arrays and volumes have no device, and are limited
/// through their disks.
pub fn local() -> Vec<String> {
    in_dir(Path::new(BLOCK_DEVICES))
}

fn in_dir(block: &Path) -> Vec<String> {
    let dirs = fs::read_dir(block).into_iter().flatten().flatten().map(|entry| entry.path());
    let numbers = dirs.filter(|dir| dir.join("device").exists());
    numbers
        .filter_map(|dir| Some(fs::read_to_string(dir.join("dev")).ok()?.trim().into()))
        .collect()
}

/// The kernel counts each disk and each direction apart.
pub fn limit(
    cgroup: &Cgroup,
    is_unified: bool,
    disks: &[String],
    mib_per_s: u64,
) -> io::Result<()> {
    let bytes = mib_per_s.saturating_mul(1 << 20);
    let limit_one = |disk: &String| match is_unified {
        true => cgroup.set(UNIFIED_FILE, &format!("{disk} rbps={bytes} wbps={bytes}")),
        false => LEGACY_FILES.iter().try_for_each(|it| cgroup.set(it, &format!("{disk} {bytes}"))),
    };
    // The kernel cannot throttle, or the disk has just been removed.
    let is_moot =
        |error: &io::Error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENODEV));
    disks
        .iter()
        .map(limit_one)
        .find(|it| it.as_ref().is_err_and(|it| !is_moot(it)))
        .unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn only_whole_real_disks_are_limited() {
        let block = TempDir::new().unwrap();
        // The hidden path of a multipath NVMe disk has no numbers.
        for (path, numbers) in
            [("sda/device", Some("8:0\n")), ("dm-0", Some("253:0\n")), ("nvme0c0n1/device", None)]
        {
            fs::create_dir_all(block.path().join(path)).unwrap();
            let dev = block.path().join(path.trim_end_matches("/device")).join("dev");
            numbers.iter().for_each(|numbers| fs::write(&dev, numbers).unwrap());
        }
        assert_eq!(in_dir(block.path()), ["8:0"]);
    }

    #[test]
    fn under_v2_one_line_has_both_directions_and_a_kernel_that_cannot_throttle_is_no_error() {
        let parent = TempDir::new().unwrap();
        let cgroup = Cgroup::create(parent.path(), "1", |_| Ok(())).unwrap();
        let (file, disks) = (cgroup.path().join(UNIFIED_FILE), ["8:16".to_owned()]);
        limit(&cgroup, true, &disks, 2).unwrap();
        fs::write(&file, "").unwrap();
        limit(&cgroup, true, &disks, 2).unwrap();
        assert_eq!(fs::read_to_string(file).unwrap(), "8:16 rbps=2097152 wbps=2097152");
    }
}
