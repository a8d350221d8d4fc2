//! What this machine has. The agent finds it once, and leaves it where its supervisors read it.

mod cpus;
mod gpu_errors;
mod gpu_loads;
mod gpus;
mod mig;

use std::path::Path;
use std::{fs, io};

use duly_wire::Hardware;

pub use cpus::{find as find_cpus, usable as usable_cpus};
pub use gpu_errors::watch as watch_gpus;
pub(crate) use gpu_loads::GpuLoads;

const FILE_NAME: &str = "hardware";

/// It loads NVIDIA's library, if the machine has that.
pub fn find() -> Hardware {
    let system = rustix::system::sysinfo();
    let bytes = u128::from(system.totalram) * u128::from(system.mem_unit);
    let (gpus, trouble) = gpus::find();
    let gpu_trouble = trouble.map(Into::into);
    Hardware { cpus: cpus::find(), memory_mib: (bytes >> 20) as u64, gpus, gpu_trouble }
}

/// An agent that restarts on a full disk has nothing new to write.
pub(crate) fn save(hardware: &Hardware, node_dir: &Path) -> io::Result<()> {
    if recall(node_dir).is_ok_and(|saved| saved == *hardware) {
        return Ok(());
    }
    let draft = node_dir.join("hardware.new");
    fs::write(&draft, hardware.encode())?;
    fs::rename(draft, node_dir.join(FILE_NAME))
}

pub(crate) fn recall(node_dir: &Path) -> io::Result<Hardware> {
    Hardware::decode(&fs::read(node_dir.join(FILE_NAME))?).map_err(io::Error::other)
}
