//! Where this process's own cgroups are in the file system.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::fs::{Access, access};

/// Narrows the choice to `v2`, `v1` or `off`.
const CHOICE_VARIABLE: &str = "DULY_CGROUPS";

/// The controllers whose hierarchies may be used, best first. That of v2 is the one with no name.
fn chosen_controllers() -> Result<&'static [&'static str], String> {
    match &*env::var_os(CHOICE_VARIABLE).unwrap_or_default().to_string_lossy() {
        "" => Ok(&["", "freezer", "pids"]),
        "v2" => Ok(&[""]),
        "v1" => Ok(&["freezer", "pids"]),
        "off" => Ok(&[]),
        other => Err(format!("{CHOICE_VARIABLE} is {other:?}, and must be v2, v1 or off")),
    }
}

/// Whether jobs will get cgroups. An error means that the choice cannot be understood.
pub fn cgroups_are_usable() -> Result<bool, String> {
    chosen_controllers()?;
    Ok(own_cgroups().iter().any(|dir| access(dir, Access::WRITE_OK).is_ok()))
}

/// The directories beneath which a job's cgroup may be made, best first.
pub fn own_cgroups() -> Vec<PathBuf> {
    let controllers = chosen_controllers().unwrap_or_default();
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let (memberships, mounts) = (read("/proc/self/cgroup"), read("/proc/self/mountinfo"));
    controllers.iter().filter_map(|controller| locate(controller, &memberships, &mounts)).collect()
}

fn locate(controller: &str, memberships: &str, mounts: &str) -> Option<PathBuf> {
    let names_it = |list: &str| list.split(',').any(|item| item == controller);
    let own = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        names_it(controllers).then_some(Path::new(path))
    })?;
    if own.iter().any(|part| part == "..") {
        return None;
    }
    mounts.lines().find_map(|line| {
        let (mount, source) = line.split_once(" - ")?;
        let mut source = source.split(' ');
        let fits = match source.next()? {
            "cgroup2" => controller.is_empty(),
            "cgroup" => names_it(source.nth(1)?),
            _ => false,
        };
        let mut paths = mount.split(' ').skip(3).map(|path| path.replace("\\040", " "));
        let (root, point) = fits.then(|| paths.next().zip(paths.next()))??;
        Some(Path::new(&point).join(own.strip_prefix(root).ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_cgroup_beneath_the_root_of_its_mount() {
        let memberships = "3:cpu,freezer:/box/a\n2:pids:/../b\n0::/user.slice/x:y\n";
        let mounts = "1 0 0:1 / / rw - ext4 /dev/a rw\n\
            2 1 0:2 /other /c/wrong rw - cgroup cgroup rw,cpu,freezer\n\
            3 1 0:2 /box /c/my\\040freezer rw shared:1 - cgroup cgroup rw,cpu,freezer\n\
            4 1 0:3 / /c/pids rw - cgroup cgroup rw,pids\n\
            5 1 0:4 / /c/unified rw - cgroup2 cgroup2 rw\n";
        let locate = |controller| locate(controller, memberships, mounts);
        assert_eq!(locate(""), Some("/c/unified/user.slice/x:y".into()));
        assert_eq!(locate("freezer"), Some("/c/my freezer/a".into()));
        assert_eq!(locate("pids"), None);
        assert_eq!(locate("memory"), None);
    }
}
