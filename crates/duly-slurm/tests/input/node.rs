//! What a node and a waiting `sbatch` make of a job's record.

use std::sync::Arc;

use duly_core::{
    ArrayView, DatasetUse, Ending, Exit, GpuSet, JobId, JobView, Outcome, Phase, RunView,
    ShareView, Size, Span, Steps,
};
use duly_slurm::sbatch::wait_status;
use duly_slurm::{
    DueTo, component_variables, is_stale_variable, job_files, job_variables, stop_notice,
};

use crate::support::{NOW, check, sbatch};

/// Job 42 on three nodes. As an array, it is task 7 of 40.
pub fn running(line: &str) -> JobView {
    let submission = sbatch(line, "#!/bin/sh\n").unwrap().submission;
    let gpus = GpuSet(if submission.request.gres.is_empty() { 0 } else { 0b101 });
    let share = |(node, tasks): (&str, u32)| ShareView {
        node: node.into(),
        tasks,
        cpus: tasks * 2,
        memory_mib: 8000,
        pools: Vec::new(),
        gpus,
        gpu_share: None,
    };
    let shares = [("n1", 2), ("n2", 2), ("n4", 1)].map(share).to_vec();
    let task = ArrayView {
        id: JobId(40),
        indexes: [7].into(),
        throttle: None,
        count: 3,
        min: 5,
        max: 9,
        step: 2,
    };
    JobView {
        id: JobId(42),
        spec: submission.spec,
        request: Arc::new(submission.request),
        size: Size::default(),
        submitted: NOW,
        eligible: Some(NOW),
        array: submission.array.map(|_| Box::new(task)),
        dependency: None,
        restarts: 0,
        preemptible: None,
        run: Some(RunView {
            attempt: 1,
            started: NOW,
            partition: "batch".into(),
            shares,
            stop: None,
            suspended_for: Span::ZERO,
            steps: Steps::new(),
            provenance: Default::default(),
            cost: None,
        }),
        phase: Phase::Running,
    }
}

#[test]
fn variables() {
    let read = |case: &str| {
        let (name, line) = case.split_once(" of ").unwrap();
        let variables = job_variables(&running(line), "lab");
        variables.into_iter().find(|(it, _)| it == name).map_or("unset".into(), |(_, value)| value)
    };
    check(
        read,
        &[
            ("SLURM_JOB_ID of sbatch", "42"),
            ("SLURM_JOB_NAME of sbatch a.sh", "a.sh"),
            ("SLURM_JOB_NAME of sbatch", "unset"),
            ("SLURM_JOB_NODELIST of sbatch", "n[1-2,4]"),
            ("SLURM_TASKS_PER_NODE of sbatch -n5", "2(x2),1"),
            ("SLURM_TASKS_PER_NODE of sbatch --exclusive", "4(x2),2"),
            ("SLURM_TASKS_PER_NODE of sbatch --exclusive -c2", "2(x2),1"),
            ("SLURM_TASKS_PER_NODE of sbatch -O -N3 -n20", "7(x2),6"),
            ("SLURM_NTASKS of sbatch -O -N3 -n20", "20"),
            ("SLURM_JOB_CPUS_PER_NODE of sbatch", "4(x2),2"),
            ("SLURM_NTASKS of sbatch", "unset"),
            ("SLURM_NTASKS of sbatch --ntasks-per-node=2", "5"),
            ("SLURM_MEM_PER_CPU of sbatch --mem-per-cpu=1G", "1024"),
            ("SLURM_MEM_PER_NODE of sbatch --mem=0", "unset"),
            ("CUDA_VISIBLE_DEVICES of sbatch", "unset"),
            ("CUDA_VISIBLE_DEVICES of sbatch --gres=gpu:2", "0,2"),
            ("SLURM_GPUS_ON_NODE of sbatch --gres=gpu:2", "2"),
            ("SLURM_ARRAY_TASK_ID of sbatch -a 5-9:2", "7"),
            ("SLURM_ARRAY_JOB_ID of sbatch", "unset"),
        ],
    );
}

#[test]
fn a_job_is_told_of_its_saves_and_its_data_and_passes_neither_on() {
    let mut job = running("sbatch --checkpointable");
    let used = |(name, transfer): (&str, _)| DatasetUse {
        name: name.into(),
        version: None,
        size_mib: 1,
        transfer,
    };
    let datasets = [("far", Span::seconds(5)), ("near", Span::ZERO)];
    job.run.as_mut().unwrap().provenance.datasets = datasets.map(used).to_vec();
    let own = job_variables(&job, "lab").into_iter().filter(|it| it.0.starts_with("DULY_"));
    let own = own.inspect(|(name, _)| assert!(is_stale_variable(name.as_bytes()), "{name}"));
    let own: Vec<_> = own.map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(own, ["DULY_SAVES=0", "DULY_DATA=far,near", "DULY_DATA_REMOTE=far"]);
}

#[test]
fn each_component_has_variables_of_its_own() {
    let jobs = [running("sbatch -J a"), JobView { id: JobId(43), ..running("sbatch -n5") }];
    let variables = component_variables(&jobs, "lab");
    let get = |name| variables.iter().find(|(it, _)| it == name).map(|(_, value)| &**value);
    assert_eq!(get("SLURM_HET_SIZE"), Some("2"));
    assert_eq!(get("SLURM_JOB_ID_HET_GROUP_1"), Some("43"));
    assert_eq!(get("SLURM_JOB_NODELIST_HET_GROUP_0"), Some("n[1-2,4]"));
    assert_eq!(
        (get("SLURM_NTASKS_HET_GROUP_0"), get("SLURM_NTASKS_HET_GROUP_1")),
        (None, Some("5"))
    );
    assert!(variables.iter().all(|(name, _)| is_stale_variable(name.as_bytes())));
    assert_eq!(component_variables(&jobs[..1], "lab"), []);
}

#[test]
fn what_a_node_sets_is_stale_and_what_sbatch_sets_is_not() {
    let line = "sbatch -J x -A a -q q -a 1 -c2 -n4 --ntasks-per-node=2 --mem=1 -G4 --gpus-per-node=2 \
        --gpus-per-task=1 --open-mode=append --export=NONE -d singleton --hint=nomultithread -m cyclic";
    for (name, _) in job_variables(&running(line), "lab") {
        let is_always_set = name == "ENVIRONMENT" || name == "HOSTNAME";
        assert!(is_always_set || is_stale_variable(name.as_bytes()), "{name}");
    }
    let blob = String::from_utf8(sbatch(line, "#!/bin/sh").unwrap().environment.to_blob()).unwrap();
    for (name, _) in blob.split_terminator('\0').map(|entry| entry.split_once('=').unwrap()) {
        assert!(!is_stale_variable(name.as_bytes()), "{name}");
    }
}

#[test]
fn file_names() {
    let stdout =
        |options: &str| job_files(&running(&format!("sbatch -J my {options}"))).unwrap().stdout;
    check(
        |options| stdout(options).display().to_string(),
        &[
            ("", "/home/ada/slurm-42.out"),
            ("-a 7 -D /d", "/d/slurm-40_7.out"),
            ("-o /%x-%u-%J-%N-%n-%t-%s", "/my-ada-42-n1-0-0-batch"),
            ("-o /%5j-%99999999999999999999j-%3x", "/00042-0000000042-my"),
            ("-o /%A-%a", "/42-4294967294"),
            ("-a 7 -o /%A-%3a", "/40-007"),
            ("-o /%%j-%q-%", "/%j-%q-%"),
            (r"-o /%j-\%%-\\", r"/%j-%%-\"),
            ("-o none", "/dev/null"),
        ],
    );
    let waiting = JobView { run: None, ..running("sbatch -o %N.out -e err") };
    let files = job_files(&waiting).unwrap();
    let files = [files.stdin, files.stdout, files.stderr].map(|it| it.display().to_string());
    assert_eq!(files, ["/dev/null", "/home/ada/%N.out", "/home/ada/err"]);
    let merged = job_files(&running("sbatch -o out")).unwrap();
    assert_eq!(merged.stdout, merged.stderr);
}

#[test]
fn the_notice_of_a_stop() {
    let notice = |due_to| stop_notice(&running("sbatch"), NOW, due_to);
    assert!(notice(None).starts_with("slurmstepd: error: *** JOB 42 ON n1 CANCELLED AT 2030-06-1"));
    assert!(notice(None).ends_with(":00 ***\n"));
    assert!(notice(Some(DueTo::TimeLimit)).ends_with(":00 DUE TO TIME LIMIT ***\n"));
    assert!(notice(Some(DueTo::Requeue)).ends_with(":00 DUE TO JOB REQUEUE ***\n"));
}

#[test]
fn the_status_of_a_wait() {
    let ended = |outcome, code, signal| {
        let ending = Ending { exit: Exit { code, signal }, ..Ending::bare(NOW, outcome) };
        JobView { phase: Phase::Ended(ending), ..running("sbatch") }
    };
    let fine = ended(Outcome::Completed, 0, 0);
    assert_eq!(wait_status(std::slice::from_ref(&fine)), 0);
    assert_eq!(wait_status(&[ended(Outcome::Failed, 3, 0), ended(Outcome::Failed, 2, 0), fine]), 3);
    assert_eq!(wait_status(&[ended(Outcome::Failed, 0, 9)]), 1);
    assert_eq!(wait_status(&[ended(Outcome::LaunchFailed, 0, 0)]), 1);
    assert_eq!(wait_status(&[ended(Outcome::OutOfMemory, 0, 0)]), 1);
    assert_eq!(wait_status(&[JobView { run: None, ..ended(Outcome::DependencyFailed, 0, 0) }]), 1);
}
