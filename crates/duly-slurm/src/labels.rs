//! The keys of `JobSpec::labels`. They are stored with every job, so none is ever renamed.
//! A job has only the labels that its submitter gave cause for.

use duly_core::{JobSpec, Labels, Name, Request};

use crate::syntax::{expand_hosts, fold_hosts};

pub const COMMENT: &str = Labels::COMMENT;
pub const ADMIN_COMMENT: &str = Labels::ADMIN_COMMENT;
pub const WCKEY: &str = "wckey";
pub const MAIL_USER: &str = "mail-user";
/// In capitals, as in `END,FAIL`.
pub const MAIL_TYPE: &str = "mail-type";
/// The constraint, as typed.
pub const FEATURES: &str = "features";
/// These three are as `scontrol` shows them: `gres:gpu:a100:2,gres:nvme:1`.
pub const TRES_PER_NODE: &str = "tres-per-node";
pub const TRES_PER_JOB: &str = "tres-per-job";
pub const TRES_PER_TASK: &str = "tres-per-task";
pub const TRES_PER_SOCKET: &str = "tres-per-socket";
/// `1`, if the GPUs of [`TRES_PER_NODE`] were not asked for with `--gres`.
pub const GPUS_PER_NODE: &str = "gpus-per-node";
/// As in `gpu:closest`.
pub const TRES_BIND: &str = "tres-bind";
/// The count of tasks, where the request has another: its CPUs are overcommitted.
pub const TASKS: &str = "tasks";
pub const MIN_CPUS: &str = "mincpus";
pub const NTASKS_PER_CORE: &str = "ntasks-per-core";
pub const NTASKS_PER_SOCKET: &str = "ntasks-per-socket";
pub const NTASKS_PER_GPU: &str = "ntasks-per-gpu";
pub const SOCKETS_PER_NODE: &str = "sockets-per-node";
pub const CORES_PER_SOCKET: &str = "cores-per-socket";
pub const THREADS_PER_CORE: &str = "threads-per-core";
pub const PREFER: &str = "prefer";
pub const BATCH_FEATURES: &str = "batch";
pub const NETWORK: &str = "network";
pub const MCS_LABEL: &str = "mcs-label";
pub const EXTRA: &str = "extra";
/// These five are read back by [`launching::of_job`](crate::launching::of_job).
pub const CONTAINER: &str = "container";
pub const CONTAINER_IMAGE: &str = "container-image";
pub const CONTAINER_MOUNTS: &str = "container-mounts";
pub const CONTAINER_WORK_DIR: &str = "container-workdir";
pub const ISOLATE_NETWORK: &str = Labels::ISOLATE_NETWORK;
/// These two are `1`.
pub const CONTIGUOUS: &str = "contiguous";
pub const SPREAD_JOB: &str = "spread-job";
/// `USER`, `MCS` or `YES`, as `scontrol` shows `OverSubscribe`.
pub const SHARING: &str = "sharing";
/// In whole minutes.
pub const TIME_MIN: &str = "time-min";
pub const SUBMIT_HOST: &str = "submit-host";
/// The job that `duly rerun` made this one from.
pub const RERUN_OF: &str = "rerun-of";
/// The submitter's own `--hardware` and `--exclude`, as in `a100,h100;n[1-2]`, where `--cheapest` or
/// `duly rerun` may have added to them.
pub const OWN_PLACES: &str = "own-places";
/// The command line, cut to [`MAX_SUBMIT_LINE_BYTES`].
pub const SUBMIT_LINE: &str = Labels::SUBMIT_LINE;

/// These three are a step's. Its own time limit is in seconds.
pub const STEP_LIMIT: &str = "limit";
/// The distribution that it asked for, as `sacct` names it.
pub const STEP_LAYOUT: &str = "layout";
/// Where its `srun` runs, as `HOST:PID`.
pub const STEP_SRUN: &str = "srun";

pub const MAX_SUBMIT_LINE_BYTES: usize = 200;

pub fn get<'a>(spec: &'a JobSpec, key: &str) -> Option<&'a str> {
    spec.labels.get(key)
}

/// For [`OWN_PLACES`].
pub fn own_places(request: &Request) -> String {
    format!("{};{}", request.wants().hardware.join(","), fold_hosts(&request.excluded_nodes))
}

/// The request with the hardware and the exclusions that its submitter gave, if those are on record.
pub fn with_own_places(spec: &JobSpec, request: &Request) -> Option<Request> {
    let (hardware, excluded) = get(spec, OWN_PLACES)?.split_once(';')?;
    let excluded = if excluded.is_empty() { Vec::new() } else { expand_hosts(excluded).ok()? };
    let mut own = request.clone();
    own.excluded_nodes.retain(|node| excluded.iter().any(|it| **it == **node));
    own.change_wants(|wants| {
        wants.hardware = hardware.split_terminator(',').map(Name::from).collect()
    });
    Some(own)
}
