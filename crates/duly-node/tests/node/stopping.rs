//! Limits, stops and signals, and that nothing is left afterwards.

use std::fs;

use duly_core::{Exit, Signal, SignalScope, Span};
use duly_wire::{Cause, OrderKind};

use crate::harness::*;

const TERMINATED: Exit = Exit { code: 0, signal: libc::SIGTERM as u8 };
const KILLED: Exit = Exit { code: 0, signal: libc::SIGKILL as u8 };

/// Starts three processes that ignore TERM: a child, a daemon, and a daemon with no environment.
const STUBBORN: &str = "#!/bin/sh
trap '' TERM
sleep 200 & echo $! >> pids
(setsid sleep 200 & echo $! >> pids)
(setsid env -i sleep 200 & echo $! >> pids)
";

#[test]
fn a_job_at_its_limit_gets_term_and_need_not_sit_out_the_grace() {
    let mut rig = Rig::new();
    let mut job = rig.job(1, "sleep 200");
    set_limit(&mut job, Span(500));
    let finished = rig.run(&job);
    assert_eq!((finished.cause, finished.exit), (Cause::TimedOut, TERMINATED));
    assert!(rig.read("out").contains("DUE TO TIME LIMIT ***\n"), "{}", rig.read("out"));
}

#[test]
fn a_limit_too_far_off_to_count_is_no_limit() {
    let mut rig = Rig::new();
    let mut job = rig.job(1, "true");
    set_limit(&mut job, Span(i64::MAX));
    assert_eq!(rig.run(&job).cause, Cause::Exited);
}

#[test]
fn a_stop_reaches_daemons_and_stopped_processes_after_the_notice() {
    let mut rig = Rig::new();
    let script = "trap 'echo saved; exit 9' TERM; mv out moved
        (setsid sh -c 'echo $$ >> pids; kill -STOP $$; sleep 200' &)
        sleep 200 & echo $! >> pids; wait";
    rig.launch(&rig.job(1, script));
    let pids = rig.lines("pids", 2);
    wait_until("the daemon to stop", || pids.iter().any(|pid| state(pid) == Some('T')));
    let sleeps = |pid| fs::read(format!("/proc/{pid}/comm")).unwrap() == b"sleep\n";
    wait_until("the child to drop the trap", || pids.iter().any(sleeps));
    rig.controller.order(cancel(attempt(1)));
    let finished = rig.controller.finished();
    assert_eq!((finished.cause, finished.exit.code), (Cause::Stopped, 9));
    let output = rig.read("moved");
    assert!(output.contains("*** JOB 1 ON n1 CANCELLED AT"), "{output}");
    assert!(output.ends_with("saved\n") && !output.contains("TIME LIMIT"), "{output}");
    assert!(!pids.iter().any(|pid| is_alive(pid)));
}

#[test]
fn what_ignores_term_is_killed_after_the_grace() {
    for cgroups in CGROUP_CHOICES {
        let mut rig = Rig::with_cgroups(cgroups);
        let mut job = rig.job(1, &format!("{STUBBORN}wait"));
        job.grace = Span(100);
        rig.launch(&job);
        let pids = rig.lines("pids", 3);
        let tried = cgroups_of(&rig, 1);
        assert!(cgroups != "off" || tried.is_empty());
        for cgroup in &tried {
            // One that could be made holds the job.
            let members = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
            let holds_job = pids.iter().all(|pid| members.lines().any(|member| member == pid));
            assert!(holds_job || fs::create_dir(cgroup).is_err_and(|_| !cgroup.exists()));
        }
        rig.controller.order(cancel(attempt(1)));
        let finished = rig.controller.finished();
        assert_eq!((finished.cause, finished.exit), (Cause::Stopped, KILLED));
        assert!(!pids.iter().any(|pid| is_alive(pid)), "{cgroups}");
        assert!(!tried.iter().any(|cgroup| cgroup.exists()));
    }
}

#[test]
fn what_a_script_leaves_behind_is_killed() {
    for cgroups in CGROUP_CHOICES {
        let mut rig = Rig::with_cgroups(cgroups);
        let finished = rig.run(&rig.job(1, STUBBORN));
        assert_eq!((finished.cause, finished.exit), (Cause::Exited, Exit::default()));
        assert!(!rig.lines("pids", 3).iter().any(|pid| is_alive(pid)), "{cgroups}");
        assert_eq!(rig.read("out"), "");
    }
}

#[test]
fn a_process_that_keeps_changing_its_pid_is_caught() {
    for cgroups in CGROUP_CHOICES {
        let mut rig = Rig::with_cgroups(cgroups);
        // It holds a lock for as long as it lives, and ends by itself with its directory.
        fs::write(rig.path("hop"), "[ -e hop ] && setsid sh hop &").unwrap();
        let script = "trap '' TERM; exec 5> lock; flock 5 && sh hop && sh hop";
        let mut job = rig.job(1, script);
        job.grace = Span(100);
        assert_eq!(rig.run(&job).exit, Exit::default());
        fs::File::open(rig.path("lock")).unwrap().try_lock().unwrap();
    }
}

#[test]
fn a_tee_of_the_output_gets_to_finish() {
    let mut rig = Rig::new();
    // `tee` is ready before the script goes on, so all that it has left to do is to drain a pipe.
    let script = "#!/bin/bash\nexec > >(tee log); echo; until [ -s log ]; do :; done; seq 9999";
    rig.run(&rig.job(1, script));
    assert_eq!(rig.read("log").lines().count(), 10_000);
}

#[test]
fn a_job_that_hangs_on_its_files_can_be_stopped_and_holds_up_no_other() {
    let mut rig = Rig::new();
    mkfifo(&rig.path("fifo"));
    let mut hanging = [rig.job(1, "true"), rig.job(2, "true")];
    program(&mut hanging[0]).stdin = path("fifo");
    rig.launch(&hanging[0]);
    wait_until("its output file", || rig.path("out").exists());
    assert_eq!(rig.run(&rig.job(3, "true")).cause, Cause::Exited);
    rig.controller.order(cancel(attempt(1)));
    assert_eq!(rig.controller.finished().cause, Cause::Stopped);

    program(&mut hanging[1]).stdout = path("fifo");
    set_limit(&mut hanging[1], Span(100));
    assert_eq!(rig.run(&hanging[1]).cause, Cause::TimedOut);
}

#[test]
fn a_notice_that_cannot_be_written_does_not_hold_up_the_stop() {
    let mut rig = Rig::new();
    mkfifo(&rig.path("out"));
    let _never_read = fs::File::options().read(true).write(true).open(rig.path("out")).unwrap();
    let mut job = rig.job(1, "exec cat /dev/zero");
    set_limit(&mut job, Span(300));
    assert_eq!(rig.run(&job).cause, Cause::TimedOut);
}

#[test]
fn a_stop_is_not_lost_on_either_side_of_its_launch() {
    let mut rig = Rig::new();
    for id in 1..=20 {
        rig.launch(&rig.job(id, "sleep 200"));
        rig.controller.order(cancel(attempt(id)));
        assert_eq!(rig.controller.finished().cause, Cause::Stopped);
    }
    rig.controller.order(cancel(attempt(21)));
    assert_eq!(rig.controller.finished().cause, Cause::Stopped);
    assert_eq!(rig.run(&rig.job(21, "touch ran")).cause, Cause::Stopped);
    assert!(!rig.path("ran").exists());
}

#[test]
fn a_signal_reaches_its_scope_only() {
    let mut rig = Rig::new();
    let listen = r#"for s in HUP USR1 USR2; do trap "echo $1 $s >> heard" $s; done
        echo $$ >> ready; while :; do sleep 0.05 & wait $!; done"#;
    fs::write(rig.path("listen"), listen).unwrap();
    rig.launch(&rig.job(1, "setsid sh listen child & exec sh listen script"));
    rig.lines("ready", 2);
    let send = |number: i32, scope| {
        rig.controller.order(OrderKind::Signal(attempt(1), Signal { number: number as u8, scope }));
    };
    send(libc::SIGHUP, SignalScope::Steps);
    send(200, SignalScope::All);
    send(libc::SIGUSR1, SignalScope::Script);
    assert_eq!(rig.lines("heard", 1), ["script USR1"]);
    send(libc::SIGUSR2, SignalScope::All);
    let mut heard = rig.lines("heard", 3);
    heard.sort();
    assert_eq!(heard, ["child USR2", "script USR1", "script USR2"]);
    send(libc::SIGKILL, SignalScope::Script);
    let finished = rig.controller.finished();
    assert_eq!((finished.cause, finished.exit), (Cause::Exited, KILLED));
}

#[test]
fn a_supervisor_that_gets_term_stops_its_job_and_says_so() {
    let mut rig = Rig::new();
    let finished = rig.run(&rig.job(1, "kill -HUP $PPID; kill -TERM $PPID; exec sleep 200"));
    assert_eq!((finished.cause, finished.exit), (Cause::Stopped, TERMINATED));
    assert!(finished.note.unwrap().contains("SIGTERM"));
}
