//! The job options of Slurm's that Duly does not act on.

use super::table::{Key, NOT_SRUN, SBATCH_ONLY};
use crate::options::Opt;

const UNPINNED: &str = "nodes and CPUs are chosen whatever their sockets";
const UNBOUND: &str = "a job may use all of its CPUs, memory and GPUs on a node";
const NO_TOPOLOGY: &str = "only --switches and the switch tree guide the choice of nodes";
const NO_POWER: &str = "clock speeds and power are left as they are";
const NO_SAMPLING: &str = "no profile is kept; sstat and sacct show what a job uses";
const NO_SPECIAL_CPUS: &str = "no CPUs are set aside for the system, as by default in Slurm";

pub(crate) const IGNORED: &[Opt<Key>] = &[
    Opt::ignored("acctg-freq", NO_SAMPLING).value("LIST").variable("SBATCH_ACCTG_FREQ"),
    Opt::ignored("batch", "the script runs on the job's first node, which meets --constraint")
        .value("FEATURES")
        .variable("SBATCH_BATCH")
        .only(SBATCH_ONLY),
    Opt::ignored("cluster-constraint", "there is one cluster")
        .value("FEATURES")
        .variable("SBATCH_CLUSTER_CONSTRAINT"),
    Opt::ignored("consolidate-segments", NO_TOPOLOGY)
        .variable("SBATCH_CONSOLIDATE_SEGMENTS")
        .newer(),
    Opt::ignored("contiguous", NO_TOPOLOGY),
    Opt::ignored("core-spec", NO_SPECIAL_CPUS)
        .short('S')
        .value("COUNT")
        .variable("SBATCH_CORE_SPEC"),
    Opt::ignored("cores-per-socket", UNPINNED).value("COUNT"),
    Opt::ignored("cpu-freq", NO_POWER).value("SPEED").variable("SBATCH_CPU_FREQ_REQ"),
    Opt::ignored("delay-boot", "nodes are never rebooted for a job")
        .value("MINUTES")
        .variable("SBATCH_DELAY_BOOT"),
    Opt::ignored("gpu-freq", NO_POWER).value("SPEED").variable("SBATCH_GPU_FREQ"),
    Opt::ignored("gres-flags", UNBOUND).value("TYPE").variable("SBATCH_GRES_FLAGS"),
    Opt::ignored("mcs-label", "there are no security categories; --exclusive keeps other jobs off")
        .value("LABEL"),
    Opt::ignored("mem-bind", UNBOUND).value("TYPE").variable("SBATCH_MEM_BIND"),
    Opt::ignored("mem-update", "a job keeps all of its memory until it ends").value("SPEC").newer(),
    Opt::ignored("network", NO_TOPOLOGY).value("TYPE").variable("SBATCH_NETWORK"),
    Opt::ignored("no-kill", "a job is not stopped because a node is out of touch")
        .short('k')
        .optional_value("off")
        .variable("SBATCH_NO_KILL"),
    Opt::ignored("ntasks-per-socket", UNPINNED).value("COUNT"),
    Opt::ignored("oom-kill-step", "use srun --kill-on-bad-exit to end a step with its first task")
        .optional_value("0|1")
        .variable("SBATCH_OOM_KILL_STEP")
        .newer(),
    Opt::ignored("oversubscribe", "jobs share nodes, but never CPUs").short('s'),
    Opt::ignored("power", NO_POWER).value("FLAGS").variable("SBATCH_POWER"),
    Opt::ignored("profile", NO_SAMPLING).value("TYPES").variable("SBATCH_PROFILE"),
    Opt::ignored("segment", NO_TOPOLOGY).value("NODES").variable("SBATCH_SEGMENT_SIZE").newer(),
    Opt::ignored("sockets-per-node", UNPINNED).value("COUNT"),
    Opt::ignored("spread-segments", NO_TOPOLOGY).variable("SBATCH_SPREAD_SEGMENTS").newer(),
    Opt::ignored("stepmgr", "steps work alike whoever manages them").newer(),
    Opt::ignored("thread-spec", NO_SPECIAL_CPUS).value("COUNT").variable("SBATCH_THREAD_SPEC"),
];

const NO_BUFFERS: &str = "there are no burst buffers; copy the data in the script";
const NO_CONTAINERS: &str = "the node names each container and picks its runtime";
const OWN_IDENTITY: &str = "a job runs as whoever submits it; run the command through sudo or sg";

pub(crate) const REFUSED: &[Opt<Key>] = &[
    Opt::refused("bb", NO_BUFFERS).value("SPEC").variable("SBATCH_BURST_BUFFER"),
    Opt::refused("bbf", NO_BUFFERS).value("FILE"),
    Opt::refused("checkpointable", "only a batch job can be requeued to go on; give it to sbatch")
        .optional_value("LEAST_SLICE")
        .own()
        .only(&["srun", "salloc"]),
    Opt::refused("container-id", NO_CONTAINERS).value("ID").variable("SBATCH_CONTAINER_ID").newer(),
    Opt::refused("container-type", NO_CONTAINERS)
        .value("TYPE")
        .variable("SBATCH_CONTAINER_TYPE")
        .newer(),
    Opt::refused("gid", OWN_IDENTITY).value("GROUP"),
    Opt::refused("reboot", "nodes are never rebooted for a job"),
    Opt::refused("resources", "there are no hierarchical resources; use --licenses or --gres")
        .value("LIST")
        .newer(),
    Opt::refused("resv-ports", "ports are not set aside")
        .optional_value("COUNT")
        .newer()
        .only(NOT_SRUN),
    Opt::refused("test-only", "for a dry run, give it to sbatch or srun").only(&["salloc"]),
    Opt::refused(
        "tmp",
        "nodes do not declare their temporary disks; ask for a counted resource with --gres",
    )
    .value("SIZE"),
    Opt::refused("uid", OWN_IDENTITY).value("USER"),
];
