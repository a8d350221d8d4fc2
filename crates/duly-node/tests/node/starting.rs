//! What a job gets, and how it fails to start.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use duly_core::{Exit, Span};
use duly_wire::{Cause, Launch, OrderKind};

use crate::harness::*;

#[test]
fn a_script_gets_its_arguments_directory_umask_and_input() {
    let mut rig = Rig::new();
    fs::write(rig.path("in"), "input\n").unwrap();
    let mut job = rig.job(1, "#!/bin/sh -e\nprintf '[%s]' \"$@\" $-; pwd; umask; cat; exit 3");
    let arguments = [&b"a b"[..], b"", b"$x\xff"].map(|bytes| OsStr::from_bytes(bytes).into());
    program(&mut job).arguments = arguments.into();
    program(&mut job).stdin = path("in");
    program(&mut job).umask = 0o027;
    let finished = rig.run(&job);
    assert_eq!((finished.cause, finished.exit), (Cause::Exited, Exit { code: 3, signal: 0 }));
    let output = String::from_utf8_lossy(&fs::read(rig.path("out")).unwrap()).into_owned();
    let dir = program(&mut job).work_dir.display();
    assert_eq!(
        output.replace("[he]", "[e]"),
        format!("[a b][][$x\u{fffd}][e]{dir}\n0027\ninput\n")
    );
    assert_eq!(fs::metadata(rig.path("out")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_environment_is_the_submitters_with_the_jobs_own_on_top() {
    let mut rig = Rig::new();
    let mut job = rig.job(7, "#!/bin/sh\necho SELF=$$; env");
    job.environment.extend(b"A=b=c\0EMPTY=\0junk\0SLURM_JOB_ID=1\0SLURM_ARRAY_TASK_ID=4\0");
    rig.run(&job);
    let output = rig.read("out");
    let value = |name: &str| output.lines().find_map(|line| line.strip_prefix(&format!("{name}=")));
    assert_eq!(["A", "EMPTY"].map(value), [Some("b=c"), Some("")]);
    assert_eq!(["SLURM_JOB_ID", "TMPDIR"].map(value), [Some("7"), Some("/tmp")]);
    assert_eq!(["SLURM_ARRAY_TASK_ID", "AGENTS_OWN"].map(value), [None, None]);
    assert_eq!(value("SLURM_TASK_PID"), Some(value("SELF").unwrap()));
    assert_eq!(value("DULY_DIR"), rig.layout.dir().to_str());

    let mut job = rig.job(8, "echo $TMPDIR");
    job.environment.extend(b"TMPDIR=/scratch\0");
    rig.run(&job);
    assert_eq!(rig.read("out"), "/scratch\n");
}

#[test]
fn a_script_inherits_no_signal_state_descriptor_or_session() {
    let mut rig = Rig::new();
    let mut job = rig.job(1, "#!/bin/cat /proc/self/status\n");
    rig.run(&job);
    let status = rig.read("out");
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim();
    assert_eq!(["SigBlk:", "SigIgn:"].map(field), ["0000000000000000"; 2]);
    assert_eq!(field("NSsid:"), field("NSpid:"));

    // The fourth is the one through which `ls` reads the list.
    job = rig.job(2, "#!/bin/sh\nexec ls /proc/self/fd");
    rig.run(&job);
    assert_eq!(rig.read("out"), "0\n1\n2\n3\n");
}

#[test]
fn output_files_are_shared_truncated_appended_or_created() {
    let mut rig = Rig::new();
    let script = "echo one; echo two >&2; echo three";
    for (id, append, copies) in [(1, false, 1), (2, true, 2), (3, false, 1)] {
        let mut job = rig.job(id, script);
        program(&mut job).append_output = append;
        rig.run(&job);
        assert_eq!(rig.read("out"), "one\ntwo\nthree\n".repeat(copies));
    }
    let mut job = rig.job(4, script);
    program(&mut job).stdout = path("a/b/%j.out");
    program(&mut job).stderr = path("c/err");
    rig.run(&job);
    assert_eq!([rig.read("a/b/4.out"), rig.read("c/err")], ["one\nthree\n", "two\n"]);
}

#[test]
fn a_signal_that_ends_the_script_is_reported_with_the_usage() {
    let mut rig = Rig::new();
    let script = "x=$(head -c 20000000 /dev/zero | tr '\\0' a); kill -USR1 $$";
    let finished = rig.run(&rig.job(1, script));
    let exit = Exit { code: 0, signal: libc::SIGUSR1 as u8 };
    assert_eq!((finished.cause, finished.exit), (Cause::Exited, exit));
    let usage = finished.usage.unwrap();
    assert!(usage.max_rss_kib > 19_000 && usage.user_cpu + usage.system_cpu > Span::ZERO);
}

#[test]
fn a_failure_to_start_names_the_path_and_the_error() {
    let mut rig = Rig::new();
    fs::write(rig.path("file"), "").unwrap();
    type Spoil = fn(&mut Launch);
    let cases: [(Spoil, &str, &str); 7] = [
        (|job| program(job).work_dir = path("/no/dir").unwrap(), "/no/dir", "No such file"),
        (|job| program(job).stdout = path("file/out"), "file/out", "Not a directory"),
        (|job| program(job).stderr = path("/tmp"), "/tmp", "Is a directory"),
        (|job| program(job).stdin = path("absent"), "absent", "No such file"),
        (|job| program(job).stdout = path("x".repeat(3000)), "xxx", "too long"),
        (|job| job.script = b"#!/no/shell\n".into(), "/no/shell", "No such file"),
        (|job| job.script = b"#!/bin/\0sh\n".into(), "arguments", "nul"),
    ];
    for (id, (spoil, subject, error)) in (1..).zip(cases) {
        let mut job = rig.job(id, "touch ran");
        spoil(&mut job);
        let finished = rig.run(&job);
        let note = finished.note.unwrap();
        assert_eq!(finished.cause, Cause::LaunchFailed);
        assert!(note.contains(subject) && note.contains(error), "{note}");
    }
    assert!(!rig.path("ran").exists());
}

#[test]
fn a_spool_that_cannot_be_written_fails_the_launch_and_not_the_agent() {
    let mut rig = Rig::new();
    fs::remove_dir(rig.spool()).unwrap();
    fs::write(rig.spool(), "").unwrap();
    let finished = rig.run(&rig.job(1, "true"));
    assert_eq!(finished.cause, Cause::LaunchFailed);
    assert!(finished.note.unwrap().contains("Not a directory"));

    fs::remove_file(rig.spool()).unwrap();
    fs::create_dir(rig.spool()).unwrap();
    assert_eq!(rig.run(&rig.job(2, "true")).cause, Cause::Exited);
}

#[test]
fn a_missing_supervisor_program_fails_the_launch() {
    let mut rig = Rig::new();
    rig.kill_agent();
    rig.supervisor = vec!["/no/duly".into()];
    rig.start_agent();
    let finished = rig.run(&rig.job(1, "true"));
    assert_eq!(finished.cause, Cause::LaunchFailed);
    assert!(finished.note.unwrap().contains("/no/duly"));
}

#[test]
fn a_burst_runs_each_job_once_and_leaves_nothing() {
    const JOBS: u64 = 300;
    let mut rig = Rig::new();
    for id in 1..=JOBS {
        rig.launch(&rig.job(id, &format!("echo $PPID >> supervisors; exit {}", id % 7)));
    }
    let mut seen = BTreeSet::new();
    for _ in 0..JOBS {
        let finished = rig.controller.finished();
        let id = finished.attempt.job.0;
        assert_eq!((finished.cause, finished.exit.code), (Cause::Exited, (id % 7) as u8));
        assert!(seen.insert(id));
        rig.controller.order(OrderKind::Forget(finished.attempt));
    }
    assert_eq!(rig.read("supervisors").lines().count(), JOBS as usize);
    wait_until("an empty spool", || fs::read_dir(rig.spool()).unwrap().count() == 0);
    wait_until("no zombie", || rig.read("supervisors").lines().all(|pid| state(pid) != Some('Z')));
}
