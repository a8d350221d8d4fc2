//! The submitter's resource limits, which come as `SLURM_RLIMIT_*`.

use duly_core::Name;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::command::Variables;

const PREFIX: &[u8] = duly_slurm::sbatch::LIMIT_PREFIX.as_bytes();
const RESOURCES: [(&str, Resource); 10] = [
    ("AS", Resource::As),
    ("CORE", Resource::Core),
    ("CPU", Resource::Cpu),
    ("DATA", Resource::Data),
    ("FSIZE", Resource::Fsize),
    ("MEMLOCK", Resource::Memlock),
    ("NOFILE", Resource::Nofile),
    ("NPROC", Resource::Nproc),
    ("RSS", Resource::Rss),
    ("STACK", Resource::Stack),
];

/// RDMA pins its buffers, and fails under the few megabytes that a login or a service gets. A site
/// that carries the submitter's limit over wants a bound, and the agent's own then stands.
///
/// It takes `CAP_SYS_RESOURCE` to lift the hard limit, so this comes before privileges are given up.
pub fn lift_locked_memory(withheld: &[Name]) {
    if is_withheld("MEMLOCK", withheld)
        && setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None }).is_err()
    {
        let maximum = getrlimit(Resource::Memlock).maximum;
        let _ = setrlimit(Resource::Memlock, Rlimit { current: maximum, maximum });
    }
}

fn is_withheld(name: &str, withheld: &[Name]) -> bool {
    withheld.iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// Soft limits. The largest number stands for none, as it does in the kernel.
pub struct Limits(Vec<(Resource, u64)>);

impl Limits {
    /// Removes the variables. One that is no number leaves the node's limit, as under Slurm.
    pub fn take(variables: &mut Variables, withheld: &[Name]) -> Self {
        let read = |(name, resource): (&str, Resource)| {
            let text = variables.get(&[PREFIX, name.as_bytes()].concat());
            let text = text.filter(|_| !is_withheld(name, withheld));
            match str::from_utf8(text?).ok()?.trim() {
                "unlimited" => Some((resource, u64::MAX)),
                number => Some((resource, number.parse().ok()?)),
            }
        };
        let limits = RESOURCES.into_iter().filter_map(read).collect();
        variables.retain(|name, _| !name.starts_with(PREFIX));
        Self(limits)
    }

    /// One that is over the node's hard limit is cut down to that. This comes last before a program
    /// starts, as the limits may leave no room for anything else.
    pub fn apply(&self) {
        for &(resource, wanted) in &self.0 {
            let maximum = getrlimit(resource).maximum;
            let current = Some(wanted.min(maximum.unwrap_or(u64::MAX)));
            // A soft limit within the hard one is never refused.
            let _ = setrlimit(resource, Rlimit { current, maximum });
        }
    }
}
