//! This machine, as a node.

use std::fs;

use duly_core::{GPU, GpuSet, Node, Pool};
use duly_slurm::conf::check_name;

/// The CPUs are those that this process may use. Without NVML, GPUs are counted by their device files.
pub fn this_machine() -> Node {
    let uname = rustix::system::uname();
    let host = uname.nodename().to_str().ok().and_then(|name| name.split('.').next());
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let system = rustix::system::sysinfo();
    let bytes = u128::from(system.totalram) * u128::from(system.mem_unit);
    let name = host.and_then(|name| check_name(name).ok()).unwrap_or_else(|| "localhost".into());
    let mut node = Node::new(name, u32::try_from(cpus).unwrap_or(u32::MAX), (bytes >> 20) as u64);
    let mut hardware = duly_node::hardware::find();
    hardware.gpus.truncate(GpuSet::CAPACITY as usize);
    for (pool, memory_mib) in hardware.gpu_pools() {
        node.gpu_memory_mib.extend(memory_mib.map(|mib| (pool.kind.clone(), mib)));
        node.pools.push(pool);
    }
    let gpus = if node.pools.is_empty() { gpu_devices().min(GpuSet::CAPACITY) } else { 0 };
    node.pools.extend((gpus > 0).then(|| Pool { name: GPU.into(), kind: None, count: gpus }));
    node
}

fn gpu_devices() -> u64 {
    let names = fs::read_dir("/dev").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let is_gpu =
        |name: &str| name.strip_prefix("nvidia").is_some_and(|rest| rest.parse::<u32>().is_ok());
    names.filter(|name| name.to_str().is_some_and(is_gpu)).count() as u64
}
