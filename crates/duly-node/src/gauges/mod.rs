//! The kernel's counters, of a job's cgroups and of the machine. One that it does not keep is `None`.

mod cgroup;
mod machine;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use cgroup::{CgroupMemory, read_unified};
pub use machine::read as read_machine;

/// `/proc` counts CPU time in these, whatever the kernel's own tick.
pub const TICK_MS: u64 = 10;

/// Such a file claims to be empty, so its size is not asked for.
pub fn text(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(
        String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into()),
    )
}

/// The number on the line that begins with this word.
pub fn entry(text: &str, name: &str) -> Option<u64> {
    let rest = |line| str::strip_prefix(line, name).filter(|it| it.starts_with([' ', '\t']));
    text.lines().find_map(rest)?.split_ascii_whitespace().next()?.parse().ok()
}

fn number(path: impl AsRef<Path>) -> Option<u64> {
    text(path)?.trim().parse().ok()
}

/// For how long some task has stalled, from a file of pressure stall information.
fn stall_us(path: impl AsRef<Path>) -> Option<u64> {
    let text = text(path)?;
    text.lines().find(|line| line.starts_with("some "))?.rsplit_once("total=")?.1.parse().ok()
}

/// Each interface of a `net/dev`, with the bytes that it has received and sent.
fn interfaces(table: &str) -> impl Iterator<Item = (&str, [u64; 2])> {
    table.lines().filter_map(|line| {
        let (name, counts) = line.split_once(':')?;
        let mut counts = counts.split_ascii_whitespace();
        Some((name.trim(), [counts.next()?.parse().ok()?, counts.nth(7)?.parse().ok()?]))
    })
}

/// Of nothing, there is none.
fn sum(pairs: impl Iterator<Item = [u64; 2]>) -> [Option<u64>; 2] {
    let total = pairs.reduce(|[a, b], [c, d]| [a.wrapping_add(c), b.wrapping_add(d)]);
    [total.map(|it| it[0]), total.map(|it| it[1])]
}

/// The bytes received and sent in a process's network namespace, unless that is the caller's too.
pub fn read_own_network(pid: i32) -> Option<[Option<u64>; 2]> {
    let namespace = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/net")).ok();
    let is_apart = namespace(&pid.to_string())? != namespace("self")?;
    let table = is_apart.then(|| text(format!("/proc/{pid}/net/dev")))??;
    Some(sum(interfaces(&table).map(|(_, counts)| counts)))
}

#[cfg(test)]
fn directory_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let dir = tempfile::TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    dir
}
