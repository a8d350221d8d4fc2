//! The variables that tell a script or a task about its job.

use std::ffi::OsString;

use duly_core::{Exit, GpuSet, JobView, Memory, RunView, ShareView, Span};

use crate::syntax::{digits, fold_hosts};
use crate::{UNNAMED_JOB, job_files, labels};

/// Each lists the job's GPUs on this node for one vendor's runtime.
pub const DEVICE_LISTS: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"];

/// Asks a task's node for `--gpu-bind=closest`. The node removes it.
pub const CLOSEST_GPUS_VARIABLE: &str = "DULY_CLOSEST_GPUS";

const SAVES: &str = "DULY_SAVES";
const SLICE: &str = "DULY_SLICE";
const DATA: &str = "DULY_DATA";
const REMOTE_DATA: &str = "DULY_DATA_REMOTE";

/// The GPU memory that a job may use on its node. The node sets it.
pub const GPU_MEMORY_VARIABLE: &str = "DULY_GPU_MEMORY_MIB";

/// Between a variable's name and the number of the component that it describes.
pub(crate) const GROUP_SUFFIX: &str = "_HET_GROUP_";

/// What a node adds to the submitted environment.
pub fn job_variables(job: &JobView, cluster: &str) -> Vec<(String, String)> {
    node_variables(job, cluster, 0)
}

/// The same, as seen from the node at this position among the job's.
pub fn node_variables(job: &JobView, cluster: &str, share: usize) -> Vec<(String, String)> {
    let mut variables = Variables::of_job(job, cluster);
    variables.set(&["ENVIRONMENT"], "BATCH");
    if let Some(here) = job.run.as_ref().and_then(|run| run.shares.get(share)) {
        variables.set(&["SLURM_NODEID"], share);
        variables.script_node(here);
    }
    variables.0
}

/// For a site's prolog or, with the script's `exit`, its epilog.
pub fn hook_variables(
    job: &JobView,
    cluster: &str,
    share: usize,
    exit: Option<Exit>,
) -> Vec<(&'static str, OsString)> {
    const SHARED: &str = "SLURM_CLUSTER_NAME SLURMD_NODENAME SLURM_JOBID SLURM_NODELIST
        SLURM_JOB_ID SLURM_JOB_NAME SLURM_JOB_USER SLURM_JOB_UID SLURM_JOB_GID SLURM_JOB_ACCOUNT
        SLURM_JOB_QOS SLURM_JOB_RESERVATION SLURM_JOB_LICENSES SLURM_JOB_PARTITION SLURM_JOB_GPUS
        SLURM_JOB_NODELIST SLURM_JOB_NUM_NODES SLURM_JOB_CPUS_PER_NODE SLURM_ARRAY_JOB_ID
        SLURM_ARRAY_TASK_ID";
    let shared = |(name, value): (String, String)| {
        let mut known = SHARED.split_whitespace().chain(DEVICE_LISTS);
        Some((known.find(|known| *known == name)?, value.into()))
    };
    let mut all: Vec<_> =
        node_variables(job, cluster, share).into_iter().filter_map(shared).collect();
    let mut set = |name, value: String| all.push((name, OsString::from(value)));
    set("SLURM_UID", job.spec.owner.uid.0.to_string());
    set("SLURM_JOB_RESTART_COUNT", job.restarts.to_string());
    set(
        "SLURM_SCRIPT_CONTEXT",
        if exit.is_some() { "epilog_slurmd" } else { "prolog_slurmd" }.into(),
    );
    if let Some(Exit { code, signal }) = exit {
        set("SLURM_JOB_EXIT_CODE", (u32::from(code) << 8 | u32::from(signal)).to_string());
        set("SLURM_JOB_EXIT_CODE2", format!("{code}:{signal}"));
    }
    let typed =
        [("SLURM_JOB_COMMENT", labels::COMMENT), ("SLURM_JOB_CONSTRAINTS", labels::FEATURES)];
    for (name, label) in typed {
        all.extend(labels::get(&job.spec, label).map(|text| (name, text.into())));
    }
    if let Some((program, files)) = job.spec.program.as_ref().zip(job_files(job)) {
        all.extend([
            ("SLURM_JOB_WORK_DIR", program.work_dir.as_os_str().into()),
            ("SLURM_JOB_STDIN", files.stdin.into()),
            ("SLURM_JOB_STDOUT", files.stdout.into()),
            ("SLURM_JOB_STDERR", files.stderr.into()),
        ]);
    }
    all
}

/// What it adds for a heterogeneous job, whose components these are. Nothing for any other job.
pub fn component_variables(components: &[JobView], cluster: &str) -> Vec<(String, String)> {
    Variables::of_components(components, cluster).0
}

#[derive(Default)]
pub(crate) struct Variables(pub Vec<(String, String)>);

impl Variables {
    /// Those that are the same wherever the job's processes are.
    pub fn of_job(job: &JobView, cluster: &str) -> Self {
        let mut variables = Self::default();
        variables.identity(job, cluster);
        if let Some(run) = &job.run {
            variables.placement(job, run);
            variables.slices_and_data(job, run);
        }
        variables
    }

    pub fn of_components(components: &[JobView], cluster: &str) -> Self {
        let mut variables = Self::default();
        if components.len() < 2 {
            return variables;
        }
        variables.set(&["SLURM_HET_SIZE"], components.len());
        for (group, job) in components.iter().enumerate() {
            let is_shared = |name: &str| {
                let rest = name.trim_start_matches("SLURM_");
                ["CLUSTER_NAME", "JOB_GID", "JOB_UID", "JOB_USER", "RESTART_COUNT"].contains(&rest)
            };
            let own = Self::of_job(job, cluster).0.into_iter().filter(|(name, _)| !is_shared(name));
            variables.0.extend(own.map(|(name, it)| (format!("{name}{GROUP_SUFFIX}{group}"), it)));
        }
        variables
    }

    pub fn set(&mut self, names: &[&str], value: impl ToString) {
        self.0.extend(names.iter().map(|name| (name.to_string(), value.to_string())));
    }

    pub fn set_some(&mut self, name: &str, value: Option<impl ToString>) {
        self.0.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }

    fn identity(&mut self, job: &JobView, cluster: &str) {
        let spec = &job.spec;
        let has_file = spec.program.as_ref().is_some_and(|program| program.source.is_some());
        self.set(&["SLURM_CLUSTER_NAME"], cluster);
        self.set(&["SLURM_JOB_ID", "SLURM_JOBID"], job.id);
        self.set_some(
            "SLURM_JOB_NAME",
            (has_file || *spec.name != *UNNAMED_JOB).then_some(&spec.name),
        );
        self.set(&["SLURM_JOB_USER"], &spec.owner.name);
        self.set(&["SLURM_JOB_UID"], spec.owner.uid.0);
        self.set(&["SLURM_JOB_GID"], spec.owner.gid);
        self.set_some("SLURM_JOB_ACCOUNT", spec.account.as_ref());
        self.set_some("SLURM_JOB_QOS", spec.qos.as_ref());
        self.set_some("SLURM_CONTAINER", labels::get(spec, labels::CONTAINER));
        self.set_some("SLURM_JOB_RESERVATION", job.request.reservation.as_ref());
        let licences = job.request.licences.iter().map(|(name, count)| format!("{name}:{count}"));
        self.set_some("SLURM_JOB_LICENSES", Some(list(licences)).filter(|it| !it.is_empty()));
        if let Some(array) = &job.array {
            self.set(&["SLURM_ARRAY_JOB_ID"], array.id);
            self.set_some("SLURM_ARRAY_TASK_ID", array.indexes.min());
            self.set(&["SLURM_ARRAY_TASK_COUNT"], array.count);
            self.set(&["SLURM_ARRAY_TASK_MIN"], array.min);
            self.set(&["SLURM_ARRAY_TASK_MAX"], array.max);
            self.set(&["SLURM_ARRAY_TASK_STEP"], array.step);
        }
    }

    fn placement(&mut self, job: &JobView, run: &RunView) {
        let (request, shares) = (&job.request, &run.shares);
        if shares.is_empty() {
            return;
        }
        self.set(&["SLURM_JOB_PARTITION"], &run.partition);
        self.set(
            &["SLURM_JOB_NODELIST", "SLURM_NODELIST"],
            fold_hosts(shares.iter().map(|it| &it.node)),
        );
        self.set(&["SLURM_JOB_NUM_NODES", "SLURM_NNODES"], shares.len());
        self.set(&["SLURM_JOB_CPUS_PER_NODE"], fold_counts(shares.iter().map(|it| it.cpus)));
        self.set(&["SLURM_NODE_ALIASES"], "(null)");
        self.set_some("SLURM_RESTART_COUNT", Some(job.restarts).filter(|count| *count > 0));
        self.tasks(job, shares);
        self.set_some("SLURM_NTASKS_PER_NODE", request.tasks_per_node);
        match request.memory {
            Memory::Unspecified | Memory::All => {}
            Memory::PerNode(mib) => self.set(&["SLURM_MEM_PER_NODE"], mib),
            Memory::PerCpu(mib) => self.set(&["SLURM_MEM_PER_CPU"], mib),
            Memory::PerGpu(mib) => self.set(&["SLURM_MEM_PER_GPU"], mib),
        }
    }

    fn slices_and_data(&mut self, job: &JobView, run: &RunView) {
        let (request, datasets) = (&job.request, &run.provenance.datasets);
        self.set_some(SAVES, request.checkpointing().map(|it| it.course.saves));
        let slice = request.time_limit().finite().filter(|_| request.is_in_slice());
        self.set_some(SLICE, slice.map(Span::as_seconds));
        if !datasets.is_empty() {
            let remote = datasets.iter().filter(|it| it.transfer > Span::ZERO);
            self.set(&[DATA], list(datasets.iter().map(|it| &it.name)));
            self.set(&[REMOTE_DATA], list(remote.map(|it| &it.name)));
        }
    }

    fn tasks(&mut self, job: &JobView, shares: &[ShareView]) {
        let (request, nodes) = (&job.request, shares.len() as u32);
        let overcommitted = labels::get(&job.spec, labels::TASKS).and_then(digits::<u32>);
        let is_counted = request.tasks.is_some() || request.tasks_per_node.is_some();
        let on_node = |(position, share): (u32, &ShareView)| match overcommitted {
            Some(all) => all / nodes + u32::from(position < all % nodes),
            None if is_counted || request.threads_per_core.is_some() => share.tasks,
            // With no count, there is room for as many as the CPUs hold. MPI launchers start so many.
            None => share.tasks.max(share.cpus / request.cpus_per_task.max(1)),
        };
        let counts = || (0..).zip(shares).map(on_node);
        self.set(&["SLURM_TASKS_PER_NODE"], fold_counts(counts()));
        // Launchers take SLURM_NTASKS as a sign that the job asked for tasks.
        if is_counted || overcommitted.is_some() {
            self.set(&["SLURM_NTASKS", "SLURM_NPROCS"], counts().map(u64::from).sum::<u64>());
        }
    }

    fn script_node(&mut self, here: &ShareView) {
        self.set(&["SLURM_TOPOLOGY_ADDR"], &here.node);
        self.set(&["SLURM_TOPOLOGY_ADDR_PATTERN"], "node");
        self.set(&["SLURMD_NODENAME", "HOSTNAME"], &here.node);
        self.set(&["SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"], 0);
        self.set(&["SLURM_CPUS_ON_NODE"], here.cpus);
        self.devices(here.gpus);
        self.set_some("SLURM_SHARDS_ON_NODE", here.gpu_share.map(|it| it.shards));
        if !here.gpus.is_empty() {
            self.set(&["SLURM_JOB_GPUS"], list(here.gpus.iter()));
            self.set(&["SLURM_GPUS_ON_NODE"], here.gpus.len());
        }
    }

    /// The GPUs that a process is to use.
    pub fn devices(&mut self, gpus: GpuSet) {
        if !gpus.is_empty() {
            self.set(&DEVICE_LISTS, list(gpus.iter()));
        }
    }
}

/// `0,1,2`
pub(crate) fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// `4(x2),3`
pub(crate) fn fold_counts(counts: impl Iterator<Item = u32>) -> String {
    let counts: Vec<_> = counts.collect();
    let runs = counts.chunk_by(|a, b| a == b).map(|run| match run.len() {
        1 => run[0].to_string(),
        length => format!("{}(x{length})", run[0]),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Whether a variable describes the job or step that a submitter was in, and so must not reach the
/// new job. The variables that `sbatch` sets from its options are not among them.
pub fn is_stale_variable(name: &[u8]) -> bool {
    const FAMILIES: &[&str] =
        &["ARRAY_", "CPU_BIND_", "HET_", "JOB_", "MEM_PER_", "SRUN_", "STEP_", "TOPOLOGY_"];
    const NAMES: &[&str] = &[
        "CLUSTER_NAME",
        "CPUS_ON_NODE",
        "CPU_BIND",
        "GPUS_ON_NODE",
        "GTIDS",
        "JOBID",
        "LAUNCH_NODE_IPADDR",
        "LOCALID",
        "NNODES",
        "NODEID",
        "NODELIST",
        "NODE_ALIASES",
        "NPROCS",
        "NTASKS",
        "NTASKS_PER_NODE",
        "PROCID",
        "RESTART_COUNT",
        "SHARDS_ON_NODE",
        "STEPID",
        "TASKS_PER_NODE",
        "TASK_PID",
    ];
    let Ok(name) = std::str::from_utf8(name) else { return false };
    let plain = name.split(GROUP_SUFFIX).next().unwrap_or(name);
    match plain.strip_prefix("SLURM_") {
        None if [SAVES, SLICE, DATA, REMOTE_DATA].contains(&plain) => true,
        Some("JOB_DEPENDENCY") => false,
        Some(rest) => NAMES.contains(&rest) || FAMILIES.iter().any(|it| rest.starts_with(it)),
        None => {
            ["SLURMD_NODENAME", GPU_MEMORY_VARIABLE].contains(&name) || DEVICE_LISTS.contains(&name)
        }
    }
}
