//! The options that describe a job. Rows with no `only` are for every command that submits one.

pub use super::key::Key;
use super::unsupported::{IGNORED, REFUSED};
use crate::options::{Opt, Table};

pub(super) const SBATCH_ONLY: &[&str] = &["sbatch"];
pub(super) const NOT_SALLOC: &[&str] = &["sbatch", "srun"];
pub(super) const NOT_SRUN: &[&str] = &["sbatch", "salloc"];

pub const SBATCH: Table<Key> = Table::new(
    "sbatch",
    "[: OPTION...]... [SCRIPT [ARGUMENT...]]",
    "Queue a script as a job. With no SCRIPT, read one from standard input.",
    &[IDENTITY, RESOURCES, ORDER, PROGRAM, COMMAND, IGNORED, REFUSED],
)
.stopping_at_operand()
.misuse_status(255);

pub(crate) const IDENTITY: &[Opt<Key>] = &[
    Opt::new("job-name", Key::JobName, "the job's name; by default, that of what it runs")
        .short('J')
        .value("NAME")
        .variable("SBATCH_JOB_NAME"),
    Opt::new("account", Key::Account, "the account to charge")
        .short('A')
        .value("NAME")
        .variable("SBATCH_ACCOUNT"),
    Opt::new("qos", Key::Qos, "the quality of service to run under")
        .short('q')
        .value("NAME")
        .variable("SBATCH_QOS"),
    Opt::new("comment", Key::Comment, "a remark to keep with the job").value("TEXT"),
    Opt::new("extra", Key::Extra, "more text to keep with the job").value("TEXT").newer(),
    Opt::new("wckey", Key::Wckey, "a workload key to keep with the job")
        .value("KEY")
        .variable("SBATCH_WCKEY"),
    Opt::new(
        "mail-user",
        Key::MailUser,
        "who gets the job's mail, and is told if its promise is at risk; by default, you",
    )
    .value("ADDRESS"),
    Opt::new("mail-type", Key::MailType, "send mail at these events, as in BEGIN,END,FAIL or ALL")
        .value("EVENTS"),
];

pub(crate) const RESOURCES: &[Opt<Key>] = &[
    Opt::new("partition", Key::Partition, "run in any one of these partitions")
        .short('p')
        .value("NAMES")
        .variable("SBATCH_PARTITION"),
    Opt::new("time", Key::Time, "stop the job after this long: 90, 1:30:00, 2-12, 2h or UNLIMITED")
        .short('t')
        .value("LIMIT")
        .variable("SBATCH_TIMELIMIT"),
    Opt::new("time-min", Key::TimeMin, "let the limit be cut this far, if the job can then start sooner")
        .value("LIMIT"),
    Opt::new(
        "expected-time",
        Key::ExpectedTime,
        "how long it will probably run, as in 20m; a hint that binds nothing (Duly's own option)",
    )
    .value("TIME")
    .own(),
    Opt::new("nodes", Key::Nodes, "how many nodes; by default, as many as the tasks need")
        .short('N')
        .value("MIN[-MAX]"),
    Opt::new("use-min-nodes", Key::UseMinNodes, "of a range of nodes take the least, unless tasks or GPUs are counted for the whole job")
        .variable("SBATCH_USE_MIN_NODES"),
    Opt::new("ntasks", Key::Ntasks, "how many tasks; by default, one on each node")
        .short('n')
        .value("COUNT"),
    Opt::new("ntasks-per-node", Key::NtasksPerNode, "tasks on each node; with --ntasks, the most")
        .aliases(&["tasks-per-node"])
        .value("COUNT"),
    Opt::new("cpus-per-task", Key::CpusPerTask, "CPUs for each task").short('c').value("COUNT"),
    Opt::new("mincpus", Key::Mincpus, "at least this many CPUs on each node").value("COUNT"),
    Opt::new("overcommit", Key::Overcommit, "hold one task's CPUs on each node for all of its tasks")
        .short('O')
        .variable("SBATCH_OVERCOMMIT"),
    Opt::new("spread-job", Key::SpreadJob, "spread the tasks over as many nodes as are free")
        .variable("SBATCH_SPREAD_JOB"),
    Opt::new("hint", Key::Hint, "nomultithread, compute_bound and memory_bound use one thread of each core; multithread uses all")
        .value("TYPE")
        .variable("SBATCH_HINT"),
    Opt::new("threads-per-core", Key::ThreadsPerCore, "use at most this many of each core's threads")
        .value("COUNT")
        .variable("SBATCH_THREADS_PER_CORE"),
    Opt::new("ntasks-per-core", Key::NtasksPerCore, "at most this many tasks on each core").value("COUNT"),
    Opt::new("extra-node-info", Key::ExtraNodeInfo, "on each node a task for each thread, unless --ntasks is given; any sockets will do")
        .short('B')
        .value("SOCKETS[:CORES[:THREADS]]"),
    Opt::new("cpus-per-gpu", Key::CpusPerGpu, "CPUs for each GPU")
        .value("COUNT")
        .variable("SBATCH_CPUS_PER_GPU"),
    Opt::new("mem", Key::Mem, "memory on each node, in MiB or as 16G; 0 takes all of it")
        .value("SIZE")
        .variable("SBATCH_MEM_PER_NODE"),
    Opt::new("mem-per-cpu", Key::MemPerCpu, "memory for each CPU")
        .value("SIZE")
        .variable("SBATCH_MEM_PER_CPU"),
    Opt::new("mem-per-gpu", Key::MemPerGpu, "memory for each GPU")
        .value("SIZE")
        .variable("SBATCH_MEM_PER_GPU"),
    Opt::new("gres", Key::Gres, "counted resources on each node, as in gpu:a100:2,nvme:100")
        .value("LIST")
        .variable("SBATCH_GRES"),
    Opt::new("gpus", Key::Gpus, "GPUs for the whole job")
        .short('G')
        .value("[KIND:]COUNT")
        .variable("SBATCH_GPUS"),
    Opt::new("gpus-per-node", Key::GpusPerNode, "GPUs on each node")
        .value("[KIND:]COUNT")
        .variable("SBATCH_GPUS_PER_NODE"),
    Opt::new("gpus-per-task", Key::GpusPerTask, "GPUs for each task")
        .value("[KIND:]COUNT")
        .variable("SBATCH_GPUS_PER_TASK"),
    Opt::new("gpus-per-socket", Key::GpusPerSocket, "GPUs on each node for each of --sockets-per-node")
        .value("[KIND:]COUNT")
        .variable("SBATCH_GPUS_PER_SOCKET"),
    Opt::new("gpu-mem", Key::GpuMem, "a share of a GPU with this much memory or, with whole GPUs, the least that each has (Duly's own option)")
        .value("SIZE")
        .own(),
    Opt::new("ntasks-per-gpu", Key::NtasksPerGpu, "tasks for each GPU; counts the one from the other")
        .value("COUNT"),
    Opt::new("tres-per-task", Key::TresPerTask, "what each task needs, as in cpu=4,gres/gpu:a100=1")
        .value("LIST")
        .variable("SBATCH_TRES_PER_TASK")
        .newer(),
    Opt::new("tres-bind", Key::TresBind, "as --gpu-bind, after gres/gpu:")
        .value("gres/gpu:TYPE")
        .variable("SBATCH_TRES_BIND")
        .newer(),
    Opt::new("gpu-bind", Key::GpuBind, "how the job's steps give GPUs to their tasks; see srun")
        .value("TYPE")
        .variable("SBATCH_GPU_BIND")
        .only(NOT_SRUN),
    Opt::new("distribution", Key::Distribution, "how the job's steps lay out their tasks; see srun")
        .short('m')
        .value("METHOD")
        .variable("SBATCH_DISTRIBUTION")
        .only(NOT_SRUN),
    Opt::new(
        "constraint",
        Key::Constraint,
        "features that every node must have, as in ib&(a100|h100)",
    )
    .short('C')
    .value("FEATURES")
    .variable("SBATCH_CONSTRAINT"),
    Opt::new("prefer", Key::Prefer, "take nodes with these features if the job starts as soon there")
        .value("FEATURES"),
    Opt::new("hardware", Key::Hardware, "run on any one of these GPU types, classes of node or features, the first for choice (Duly's own option)")
        .value("NAMES")
        .own(),
    Opt::new("data", Key::Data, "the datasets that the job uses: it runs only in their zones, and prefers nodes that hold them (Duly's own option)")
        .value("NAMES")
        .own(),
    Opt::new("bandwidth", Key::Bandwidth, "what it moves a second, on each node or on a file system, as in disk=200M,net=1G,mem=20G,scratch=2G (Duly's own option)")
        .value("LIST")
        .own(),
    Opt::new("nodelist", Key::Nodelist, "use all of these nodes, as in n[1-4]; with a / it is a file")
        .short('w')
        .value("HOSTS"),
    Opt::new("nodefile", Key::Nodefile, "use all of the nodes that this file lists").short('F').value("FILE"),
    Opt::new("exclude", Key::Exclude, "use none of these nodes").short('x').value("HOSTS"),
    Opt::new("exclusive", Key::Exclusive, "share the nodes with no other job, whatever the value")
        .optional_value("user|mcs|topo")
        .variable("SBATCH_EXCLUSIVE"),
    Opt::new(
        "licenses",
        Key::Licenses,
        "licences to hold while the job runs, as in matlab:2,ansys",
    )
    .short('L')
    .value("LIST"),
    Opt::new("reservation", Key::Reservation, "run within this reservation")
        .value("NAME")
        .variable("SBATCH_RESERVATION"),
    Opt::new(
        "switches",
        Key::Switches,
        "use nodes under at most COUNT switches, or any after WAIT",
    )
    .value("COUNT[@WAIT]")
    .variable("SBATCH_REQ_SWITCH"),
    Opt::new("near", Key::Near, "prefer these jobs' nodes, or their switches (Duly's own option)")
        .value("JOBS")
        .own(),
    Opt::new(
        "apart-from",
        Key::ApartFrom,
        "never run on one node with these jobs (Duly's own option)",
    )
    .value("JOBS")
    .own(),
    Opt::new("clusters", Key::Clusters, "submit only if this is the cluster's name, or all")
        .aliases(&["cluster"])
        .short('M')
        .value("NAMES")
        .variable("SBATCH_CLUSTERS"),
];

pub(crate) const ORDER: &[Opt<Key>] = &[
    Opt::new(
        "array",
        Key::Array,
        "run once for each index, at most LIMIT at a time, as in 0-99:3%4",
    )
    .short('a')
    .value("INDEXES[%LIMIT]")
    .variable("SBATCH_ARRAY_INX")
    .only(SBATCH_ONLY),
    Opt::new(
        "dependency",
        Key::Dependency,
        "wait for other jobs, as in afterok:12:13 or singleton",
    )
    .short('d')
    .value("LIST"),
    Opt::new(
        "kill-on-invalid-dep",
        Key::KillOnInvalidDep,
        "cancel the job if its dependency can never hold",
    )
    .value("yes|no")
    .only(SBATCH_ONLY),
    Opt::new("begin", Key::Begin, "start no sooner than this: 16:00, now+1hour, 2030-01-31T08:00")
        .short('b')
        .value("TIME"),
    Opt::new("deadline", Key::Deadline, "withdraw the job once its limit would take it past this")
        .value("TIME"),
    Opt::new(
        "start-by",
        Key::StartBy,
        "guarantee a start by this time, or else refuse the job (Duly's own option)",
    )
    .value("TIME|earliest")
    .own(),
    Opt::new(
        "contract",
        Key::Contract,
        "a reference to keep with that promise (Duly's own option)",
    )
    .value("REF")
    .own(),
    Opt::new("max-cost", Key::MaxCost, "the most that the job, or each task of an array, may cost at its time limit (Duly's own option)")
        .value("AMOUNT")
        .own(),
    Opt::new("cheapest", Key::Cheapest, "wait for the cheapest start that still meets --deadline (Duly's own option)")
        .own(),
    Opt::new("hold", Key::Hold, "wait until scontrol releases the job").short('H'),
    Opt::new("nice", Key::Nice, "rank behind jobs with a lower value; 100 if none is given")
        .optional_value("VALUE"),
    Opt::new(
        "priority",
        Key::Priority,
        "rank the job by this number, or hold it with 0; for operators",
    )
    .value("VALUE|TOP"),
    Opt::new(
        "wait-all-nodes",
        Key::WaitAllNodes,
        "start when all nodes are ready, as every job does",
    )
    .value("0|1")
    .variable("SBATCH_WAIT_ALL_NODES"),
    Opt::new(
        "signal",
        Key::Signal,
        "warn the steps, or with B: the script, SECONDS (60) before the limit, and at a checkpoint",
    )
    .value("[B:]SIGNAL[@SECONDS]")
    .variable("SBATCH_SIGNAL"),
    Opt::new("checkpointable", Key::Checkpointable, "the script saves its work at USR1, or at its --signal, so it may run in slices or be moved (Duly's own option)")
        .optional_value("LEAST_SLICE")
        .own()
        .only(SBATCH_ONLY),
    Opt::new("requeue", Key::Requeue, "run the job again if it is preempted or its node fails")
        .variable("SBATCH_REQUEUE")
        .only(SBATCH_ONLY),
    Opt::new("no-requeue", Key::NoRequeue, "never run the job a second time")
        .variable("SBATCH_NO_REQUEUE")
        .only(SBATCH_ONLY),
];

pub(crate) const PROGRAM: &[Opt<Key>] = &[
    Opt::new("wrap", Key::Wrap, "run this shell command instead of a script")
        .value("COMMAND")
        .only(SBATCH_ONLY),
    Opt::new("chdir", Key::Chdir, "run in this directory instead of the present one")
        .short('D')
        .value("DIR"),
    Opt::new("container", Key::Container, "run in the OCI bundle in this directory")
        .value("BUNDLE")
        .variable("SBATCH_CONTAINER"),
    Opt::new("container-image", Key::ContainerImage, "run in this image, through Podman")
        .value("IMAGE")
        .own(),
    Opt::new("container-mounts", Key::ContainerMounts, "show the container these paths too")
        .value("SOURCE[:TARGET[:ro]],...")
        .own(),
    Opt::new("container-workdir", Key::ContainerWorkdir, "the working directory in the container")
        .value("DIR")
        .own(),
    Opt::new(
        "isolate-network",
        Key::IsolateNetwork,
        "have no network but a loopback of its own (Duly's own option)",
    )
    .own(),
    Opt::new("output", Key::Output, "the file for standard output; by default slurm-%j.out")
        .short('o')
        .value("PATTERN")
        .variable("SBATCH_OUTPUT")
        .only(SBATCH_ONLY),
    Opt::new("error", Key::Error, "the file for standard error; by default the output's")
        .short('e')
        .value("PATTERN")
        .variable("SBATCH_ERROR")
        .only(SBATCH_ONLY),
    Opt::new("input", Key::Input, "the file for standard input; by default /dev/null")
        .short('i')
        .value("PATTERN")
        .variable("SBATCH_INPUT")
        .only(SBATCH_ONLY),
    Opt::new(
        "open-mode",
        Key::OpenMode,
        "add to the output files, or empty them first (the default)",
    )
    .value("append|truncate")
    .variable("SBATCH_OPEN_MODE")
    .only(NOT_SALLOC),
    Opt::new(
        "export",
        Key::Export,
        "the variables to pass on: ALL, NONE, NIL, or [ALL,]NAME[=VALUE],...",
    )
    .value("LIST")
    .variable("SBATCH_EXPORT")
    .only(NOT_SALLOC),
    Opt::new(
        "export-file",
        Key::ExportFile,
        "pass on this file's NAME=value entries, each ended by a zero byte, in place of yours",
    )
    .value("FILE|FD")
    .only(SBATCH_ONLY),
    Opt::new("get-user-env", Key::GetUserEnv, "start from the variables of a login on the node")
        .optional_value("[SECONDS][L|S]")
        .variable("SBATCH_GET_USER_ENV")
        .only(SBATCH_ONLY),
    Opt::new(
        "propagate",
        Key::Propagate,
        "which of your resource limits apply: ALL (the default), NONE, or as in STACK,NOFILE",
    )
    .optional_value("LIMITS")
    .only(NOT_SALLOC),
];

pub(crate) const COMMAND: &[Opt<Key>] = &[
    Opt::new("parsable", Key::Parsable, "print only the job's id").only(SBATCH_ONLY),
    Opt::new("wait", Key::Wait, "wait for the job to end, and exit with its status")
        .short('W')
        .variable("SBATCH_WAIT")
        .only(SBATCH_ONLY),
    Opt::new("test-only", Key::TestOnly, "say when the job would start, and queue nothing")
        .only(SBATCH_ONLY),
    Opt::new("quiet", Key::Quiet, "print nothing but errors").short('Q'),
    Opt::new("verbose", Key::Verbose, "list the options that count")
        .short('v')
        .variable("SBATCH_DEBUG"),
    Opt::new("ignore-pbs", Key::IgnorePbs, "take #PBS and #BSUB lines as comments")
        .variable("SBATCH_IGNORE_PBS")
        .only(SBATCH_ONLY),
    Opt::DIR,
    Opt::HELP.short('h'),
    Opt::USAGE.short('u').only(NOT_SRUN),
    Opt::USAGE.only(&["srun"]),
    Opt::VERSION,
];
