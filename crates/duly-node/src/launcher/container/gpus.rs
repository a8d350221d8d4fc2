//! The device files and the driver's libraries that a container needs for its job's GPUs.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::find_program;
use super::view::Bind;

/// NVIDIA's own images look here already.
const LIBRARIES: &str = "/usr/local/nvidia/lib64";
const PROGRAMS: &str = "/usr/local/nvidia/bin";
pub const SEARCH_PATHS: [(&str, &str); 2] = [("LD_LIBRARY_PATH", LIBRARIES), ("PATH", PROGRAMS)];
/// They must match the kernel's module, so they cannot come with an image. The toolkit's must.
const DRIVER: [&str; 5] =
    ["libcuda.so", "libcudadebugger.", "libnvidia-", "libnvcuvid.", "libnvoptix."];

/// Every GPU's file is shown, so that they are numbered as outside. The job's cgroup decides which open.
pub fn binds() -> Vec<Bind> {
    let listing = find_program("ldconfig").and_then(|it| Command::new(it).arg("-p").output().ok());
    let mut binds = devices(Path::new("/dev"));
    binds.extend(listing.iter().flat_map(|it| libraries(&String::from_utf8_lossy(&it.stdout))));
    binds.extend(find_program("nvidia-smi").map(|it| placed(&it, PROGRAMS, "nvidia-smi")));
    binds.retain(|bind| bind.source.exists());
    binds
}

fn devices(dir: &Path) -> Vec<Bind> {
    let is_gpu = |name: &str| name.starts_with("nvidia") || ["kfd", "dri"].contains(&name);
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let gpus = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_gpu));
    gpus.map(|entry| Bind::in_place(entry.path())).collect()
}

/// From lines such as `libcuda.so.1 (libc6,x86-64) => /usr/lib/libcuda.so.1`.
fn libraries(listing: &str) -> Vec<Bind> {
    let library = |line: &str| {
        let (described, path) = line.trim().split_once(" => ")?;
        let (name, kind) = described.split_once(' ')?;
        let is_wanted = kind.contains("64") && DRIVER.iter().any(|it| name.starts_with(it));
        is_wanted.then(|| placed(Path::new(path), LIBRARIES, name))
    };
    // Of two with one name the loader takes the first, and a view the last.
    listing.lines().rev().filter_map(library).collect()
}

fn placed(source: &Path, dir: &str, name: &str) -> Bind {
    Bind { source: source.into(), target: Path::new(dir).join(name), is_read_only: true }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drivers_files_are_chosen_and_no_others() {
        let listing = "4 libs found in cache `/etc/ld.so.cache'
            libcudart.so.12 (libc6,x86-64) => /usr/local/cuda/lib64/libcudart.so.12
            libcuda.so.1 (libc6,x86-64) => /usr/lib64/libcuda.so.1
            libcuda.so.1 (libc6) => /usr/lib32/libcuda.so.1
            libnvidia-ml.so.1 (libc6,AArch64) => /usr/lib64/libnvidia-ml.so.1";
        let expected = ["libnvidia-ml.so.1", "libcuda.so.1"]
            .map(|name| placed(&Path::new("/usr/lib64").join(name), LIBRARIES, name));
        assert_eq!(libraries(listing), expected);

        let dev = tempfile::TempDir::new().unwrap();
        for name in ["nvidia0", "nvidiactl", "nvidia-caps", "kfd", "nvme0", "null"] {
            fs::write(dev.path().join(name), "").unwrap();
        }
        let mut found: Vec<_> = devices(dev.path()).into_iter().map(|it| it.target).collect();
        found.sort();
        let wanted = ["kfd", "nvidia-caps", "nvidia0", "nvidiactl"];
        assert_eq!(found, wanted.map(|name| dev.path().join(name)));
    }
}
