//! The files in `samples/` never change: they are what earlier releases left on nodes' disks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use duly_core::*;

use super::random::Dice;
use crate::{Attempt, Cause, Finished, Launch};

const LAUNCH_V1: &[u8] = include_bytes!("../../samples/launch-v1.bin");
const FINISHED_V1: &[u8] = include_bytes!("../../samples/finished-v1.bin");
const ATTEMPT: Attempt = Attempt { job: JobId(42), number: 2 };

fn spec() -> JobSpec {
    let program = Program {
        script: BlobId([1; 32]),
        environment: BlobId([2; 32]),
        source: Some(Path::new("train.sh").into()),
        arguments: [OsStr::new("--epochs=3").into(), OsStr::from_bytes(b"caf\xe9").into()].into(),
        work_dir: Path::new("/home/ada").into(),
        stdin: Some(Path::new("in.txt").into()),
        stdout: Some(Path::new("%j.out").into()),
        stderr: Some(Path::new("%j.err").into()),
        append_output: true,
        umask: 0o027,
    };
    JobSpec {
        account: Some("vision".into()),
        qos: Some("high".into()),
        nice: -5,
        begin: Some(Time(1_700_000_001_000)),
        program: Some(Box::new(program)),
        labels: [("comment", "first try")].into_iter().collect(),
        ..JobSpec::new(User { uid: Uid(1000), gid: 100, name: "ada".into() }, "train".into())
    }
}

fn request() -> Request {
    let kind = Some("a100".into());
    Request {
        tasks: Some(2),
        limit: Some(Limit::Finite(Span::minutes(90))),
        cpus_per_task: 4,
        tasks_per_node: Some(3),
        min_nodes: 1,
        max_nodes: Some(5),
        memory: Memory::PerCpu(512),
        exclusive: true,
        partitions: vec!["gpu".into()],
        gres: vec![GresRequest { name: "gpu".into(), kind, count: 1, per: Per::Task }],
        features: Features(vec![vec!["nvlink".into(), "ib".into()]]),
        required_nodes: vec!["g1".into()],
        excluded_nodes: vec!["g2".into()],
        ..Request::default()
    }
}

fn launch() -> Launch {
    let share = ShareView {
        node: "g1".into(),
        tasks: 2,
        cpus: 8,
        memory_mib: 4096,
        pools: vec![Pool { name: "gpu".into(), kind: Some("a100".into()), count: 2 }],
        gpus: GpuSet(0b101),
        gpu_share: None,
    };
    let (id, indexes) = (JobId(40), TaskSet::from([7]));
    let array = ArrayView { id, indexes, throttle: Some(3), count: 5, min: 1, max: 9, step: 2 };
    let term = Term {
        condition: Condition::Succeeded,
        target: Target::Task(JobId(30), 4),
        verdict: Verdict::Met(Time(1_700_000_000_500)),
    };
    let dependency =
        Dependency { join: Join::All, terms: vec![term], singleton: false, cancel_if_failed: true };
    let started = Time(1_700_000_002_000);
    let job = JobView {
        id: ATTEMPT.job,
        spec: Arc::new(spec()),
        request: Arc::new(request()),
        size: Size { nodes: 1, tasks: 2, cpus: 8, memory_mib: 4096, gpus: 2, billing: 0 },
        submitted: Time(1_700_000_000_000),
        eligible: Some(Time(1_700_000_001_000)),
        array: Some(Box::new(array)),
        dependency: Some(Box::new(dependency)),
        run: Some(RunView {
            attempt: 2,
            started,
            partition: "gpu".into(),
            shares: vec![share],
            stop: None,
            suspended_for: Span::ZERO,
            steps: Steps::new(),
            provenance: Default::default(),
            cost: None,
        }),
        restarts: 0,
        preemptible: None,
        phase: Phase::Running,
    };
    Launch {
        declared: None,
        enforcement: Default::default(),
        components: Vec::new(),
        withheld_limits: Vec::new(),
        launching: Default::default(),
        rules: Default::default(),
        attempt: ATTEMPT,
        share: 0,
        cluster: "lab".into(),
        job,
        script: b"#!/bin/sh\necho hello\n".into(),
        environment: b"HOME=/home/ada\0".into(),
        grace: Span::seconds(30),
    }
}

fn finished() -> Finished {
    Finished {
        attempt: ATTEMPT,
        ago: Span(1500),
        cause: Cause::TimedOut,
        diagnosis: None,
        exit: Exit { code: 3, signal: 15 },
        usage: Some(Usage { user_cpu: Span(900), system_cpu: Span(40), max_rss_kib: 2048 }),
        memory_kills: None,
        gpu_excess: None,
        was_told_to_save: false,
        step_ends: Vec::new(),
        container_digest: None,
        extras: None,
        totals: None,
        note: Some("ran out of time".into()),
    }
}

#[test]
fn format_1_is_still_read() {
    assert_eq!(Launch::decode(LAUNCH_V1), Ok(launch()));
    assert_eq!(Finished::decode(FINISHED_V1), Ok(finished()));
}

#[test]
fn records_come_back_as_they_went() {
    for seed in 0..200 {
        let mut dice = Dice::new(seed);
        let (launch, finished): (Launch, Finished) = (dice.any(), dice.any());
        assert_eq!(Launch::decode(&launch.encode()), Ok(launch), "seed {seed}");
        assert_eq!(Finished::decode(&finished.encode()), Ok(finished), "seed {seed}");
    }
}

#[test]
fn a_record_that_is_cut_short_or_of_the_other_kind_is_refused() {
    assert!((0..LAUNCH_V1.len()).all(|end| Launch::decode(&LAUNCH_V1[..end]).is_err()));
    assert!((0..FINISHED_V1.len()).all(|end| Finished::decode(&FINISHED_V1[..end]).is_err()));
    assert!(Launch::decode(FINISHED_V1).is_err());
    assert!(Finished::decode(LAUNCH_V1).is_err());
}

#[test]
fn a_newer_format_is_named() {
    let mut record = FINISHED_V1.to_vec();
    record[1] = 9;
    assert!(Finished::decode(&record).unwrap_err().to_string().contains("has format 9"));
}
