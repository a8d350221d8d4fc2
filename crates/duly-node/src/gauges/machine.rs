//! What the kernel counts for the whole machine.

use std::fs;
use std::path::{Path, PathBuf};

use duly_wire::Totals;

use super::{TICK_MS, entry, interfaces, number, stall_us, sum, text};

/// `/proc/diskstats` counts in these, whatever a disk's own.
const SECTOR_BYTES: u64 = 512;
/// An InfiniBand port counts its data in these.
const PORT_WORD_BYTES: u64 = 4;
/// The type of an interface that carries IP over such a port.
const ARPHRD_INFINIBAND: u64 = 32;

/// `root` has `proc` and `sys` in it. The caller fills in the time.
pub fn read(root: &Path) -> Totals {
    let memory_kib = text(root.join("proc/meminfo"))
        .and_then(|it| entry(&it, "MemTotal:")?.checked_sub(entry(&it, "MemAvailable:")?));
    let ([disk_read_bytes, disk_written_bytes], [received_bytes, sent_bytes]) =
        (disks(root), network(root));
    let [cpu_stall_us, memory_stall_us, io_stall_us] =
        ["cpu", "memory", "io"].map(|name| stall_us(root.join("proc/pressure").join(name)));
    Totals {
        cpu_us: busy_ticks(root).map(|ticks| ticks * TICK_MS * 1000),
        memory_kib,
        peak_memory_kib: memory_kib,
        disk_read_bytes,
        disk_written_bytes,
        received_bytes,
        sent_bytes,
        cpu_stall_us,
        memory_stall_us,
        io_stall_us,
        ..Totals::default()
    }
}

/// All but the time that is idle, waits for I/O, or is stolen by a hypervisor.
fn busy_ticks(root: &Path) -> Option<u64> {
    let stat = text(root.join("proc/stat"))?;
    let ticks = Vec::from_iter(stat.lines().next()?.strip_prefix("cpu ")?.split_ascii_whitespace());
    [0, 1, 2, 5, 6].into_iter().map(|at| ticks.get(at)?.parse::<u64>().ok()).sum()
}

/// Partitions, arrays and volumes have no device, and would count their disks' traffic again.
fn disks(root: &Path) -> [Option<u64>; 2] {
    let table = text(root.join("proc/diskstats")).unwrap_or_default();
    sum(table.lines().filter_map(|line| {
        let fields = Vec::from_iter(line.split_ascii_whitespace());
        let bytes =
            |at: usize| Some(fields.get(at)?.parse::<u64>().ok()?.wrapping_mul(SECTOR_BYTES));
        let counts = [bytes(5)?, bytes(9)?];
        root.join("sys/block").join(fields[2]).join("device").exists().then_some(counts)
    }))
}

/// Likewise for bonds and bridges, unless there is nothing else, as in a container. RDMA passes the
/// interfaces by, so InfiniBand is counted at its ports.
fn network(root: &Path) -> [Option<u64>; 2] {
    let table = text(root.join("proc/net/dev")).unwrap_or_default();
    let of = |name: &str, file: &str| root.join("sys/class/net").join(name).join(file);
    let outward = || interfaces(&table).filter(|(name, _)| *name != "lo");
    let (mut counts, mut has_devices) = (ports(root), false);
    let has_ports = !counts.is_empty();
    for (name, own) in outward().filter(|(name, _)| of(name, "device").exists()) {
        has_devices = true;
        if !has_ports || number(of(name, "type")) != Some(ARPHRD_INFINIBAND) {
            counts.push(own);
        }
    }
    counts.extend(outward().filter(|_| !has_devices).map(|(_, own)| own));
    sum(counts.into_iter())
}

fn ports(root: &Path) -> Vec<[u64; 2]> {
    let children =
        |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.path());
    let adapters = children(root.join("sys/class/infiniband"));
    let counts = |port: PathBuf| {
        text(port.join("link_layer")).filter(|layer| layer.trim() == "InfiniBand")?;
        let bytes =
            |name| Some(number(port.join("counters").join(name))?.wrapping_mul(PORT_WORD_BYTES));
        Some([bytes("port_rcv_data")?, bytes("port_xmit_data")?])
    };
    adapters.flat_map(|adapter| children(adapter.join("ports"))).filter_map(counts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gauges::directory_with;

    #[test]
    fn each_byte_is_counted_once_and_what_is_not_kept_is_missing() {
        let interface = |name| format!("{name:>6}: 100 1 0 0 0 0 0 0 20 1 0 0 0 0 0 0\n");
        let disk = |name| format!(" 254 0 {name} 9 9 2 9 9 9 6 9 0 9 9\n");
        let root = directory_with(&[
            ("proc/stat", "cpu  1 2 4 900 900 8 16 900 0 0\ncpu0 1 2 4 900 900 8 16 900 0 0\n"),
            ("proc/meminfo", "MemTotal:  1000 kB\nMemFree:  100 kB\nMemAvailable:  700 kB\n"),
            ("proc/diskstats", &["sda", "sda1", "dm-0"].map(disk).concat()),
            ("sys/block/sda/device", ""),
            ("proc/net/dev", &["lo", "eth0", "bond0", "ib0"].map(interface).concat()),
            ("sys/class/net/eth0/device", ""),
            ("sys/class/net/ib0/device", ""),
            ("sys/class/net/ib0/type", "32\n"),
            ("sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand\n"),
            ("sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "1000\n"),
            ("sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data", "2000\n"),
        ]);
        let expected = Totals {
            cpu_us: Some(310_000),
            memory_kib: Some(300),
            peak_memory_kib: Some(300),
            disk_read_bytes: Some(1024),
            disk_written_bytes: Some(3072),
            received_bytes: Some(4100),
            sent_bytes: Some(8020),
            ..Totals::default()
        };
        assert_eq!(read(root.path()), expected);
        assert_eq!(read(directory_with(&[]).path()), Totals::default());
    }
}
