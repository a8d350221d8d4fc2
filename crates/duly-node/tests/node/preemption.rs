//! Grace times, warnings and suspension.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{SystemTime, UNIX_EPOCH};

use duly_core::{GpuSet, JobId, PreemptMode, Signal, SignalScope, Span, SuspendHooks, Warning};
use duly_wire::step::Event;
use duly_wire::{Attempt, Cause, Launch, OrderKind, StopOrder, StopReason};

use crate::harness::*;
use crate::tasks::*;

const SAVES_WHEN_WARNED: &str = "trap 'cp $DULY_STOP_FILE why; echo saved; exit 0' USR1
    echo > ready; sleep 200 & wait";

fn preemption(mode: PreemptMode, grace: Span) -> StopOrder {
    StopOrder { reason: StopReason::Preempted { by: JobId(9), mode }, grace }
}

fn warned(mut job: Launch, scope: SignalScope, lead_s: u16) -> Launch {
    let signal = Signal { number: libc::SIGUSR1 as u8, scope };
    spec(&mut job).warning = Some(Warning { signal, lead_s });
    job
}

fn hooks(rig: &Rig, suspend: &str, resume: &str) -> Option<SuspendHooks> {
    let write = |name, body| {
        let text = format!("#!/bin/sh\ncd {}\n{body}\n", rig.path("").display());
        fs::write(rig.path(name), text).unwrap();
        fs::set_permissions(rig.path(name), Permissions::from_mode(0o755)).unwrap();
        rig.path(name).into()
    };
    Some(SuspendHooks { suspend: write("suspend", suspend), resume: write("resume", resume) })
}

/// A launch waits for the suspension, so this returns once that is complete.
fn suspend(rig: &mut Rig, hooks: Option<SuspendHooks>) {
    rig.controller.order(OrderKind::Suspend(attempt(1), hooks));
    let mut next = rig.job(2, "true");
    program(&mut next).stdout = path("/dev/null");
    rig.run(&next);
    rig.controller.order(OrderKind::Forget(attempt(2)));
}

#[test]
fn a_checkpointed_job_is_warned_reads_why_and_ends_its_grace_early() {
    let mut rig = Rig::new();
    rig.launch(&warned(rig.job(1, SAVES_WHEN_WARNED), SignalScope::Script, 60));
    rig.lines("ready", 1);
    let before = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64;
    rig.controller.order(OrderKind::Stop(attempt(1), preemption(PreemptMode::Checkpoint, LONG)));
    let finished = rig.controller.finished();
    assert_eq!((finished.cause, finished.exit), (Cause::Stopped, Default::default()));
    assert_eq!(rig.read("out"), "saved\n");
    let why = rig.lines("why", 4);
    assert_eq!(why[..3], ["REASON=preempted", "MODE=checkpoint", "BY_JOB=9"]);
    let deadline: i64 = why[3].strip_prefix("DEADLINE=").unwrap().parse().unwrap();
    assert!(deadline >= before + LONG.as_seconds());
}

#[test]
fn a_grace_time_ends_the_steps_first_and_a_later_order_can_cut_it_short() {
    let mut rig = Rig::new();
    rig.launch(&rig.job(1, "echo $$ > script; exec sleep 200"));
    let link = start(&rig, 0, vec![task(&rig, 0, "echo > ready; exec sleep 200")]);
    let (script, _) = (rig.lines("script", 1).remove(0), rig.lines("ready", 1));
    let order = preemption(PreemptMode::Requeue, LONG);
    rig.controller.order(OrderKind::Stop(attempt(1), order));
    let heard = Heard::all(link);
    assert_eq!((heard.exit(0), heard.others), ((0, libc::SIGTERM), vec![Event::Stopping(order)]));
    assert_eq!(Heard::all(start(&rig, 1, vec![task(&rig, 0, "true")])).exit(0), (0, 0));
    assert!(is_alive(&script));
    rig.controller.order(OrderKind::Stop(attempt(1), StopOrder { grace: Span(50), ..order }));
    assert_eq!(rig.controller.finished().cause, Cause::Stopped);
    assert!(rig.read("out").ends_with("DUE TO PREEMPTION ***\n"), "{}", rig.read("out"));
}

#[test]
fn the_warning_comes_before_the_time_limit() {
    let mut rig = Rig::new();
    let mut job = warned(rig.job(1, SAVES_WHEN_WARNED), SignalScope::Script, 300);
    set_limit(&mut job, LONG + Span::seconds(3));
    assert_eq!(rig.run(&job).cause, Cause::Exited);
    assert_eq!(rig.lines("why", 4)[..3], ["REASON=time-limit", "MODE=", "BY_JOB="]);
}

#[test]
fn a_later_attempt_adds_to_the_output() {
    let mut rig = Rig::new();
    let mut job = rig.job(1, "echo try $SLURM_RESTART_COUNT");
    rig.run(&job);
    (job.attempt, job.job.restarts) = (Attempt { number: 2, ..job.attempt }, 1);
    rig.run(&job);
    assert_eq!(rig.read("out"), "try\ntry 1\n");
}

#[test]
fn a_suspension_stops_a_job_that_keeps_forking_and_it_goes_on_afterwards() {
    let mut rig = Rig::new();
    let script = "churn() { until test -e enough; do setsid sh -c 'echo $$ >> pids; sleep 0.2' &
        sleep 0.01; done; wait; }; echo $$ >> pids; churn & churn; wait; echo whole";
    rig.launch(&rig.job(1, script));
    rig.lines("pids", 10);
    suspend(&mut rig, None);
    let pids = rig.lines("pids", 10);
    assert_eq!(state(&pids[0]), Some('T'));
    assert!(pids.iter().all(|pid| !matches!(state(pid), Some('R' | 'S'))));

    let waiting = start(&rig, 0, vec![task(&rig, 0, "cat enough")]);
    let wake = Signal { number: libc::SIGCONT as u8, scope: SignalScope::All };
    rig.controller.order(OrderKind::Signal(attempt(1), wake));
    suspend(&mut rig, None);
    assert_eq!((state(&pids[0]), rig.lines("pids", 10).len()), (Some('T'), pids.len()));
    fs::write(rig.path("enough"), "late").unwrap();
    rig.controller.order(OrderKind::Resume(attempt(1)));
    assert_eq!(Heard::all(waiting).stdout[&0], "late");
    assert_eq!(rig.controller.finished().cause, Cause::Exited);
    assert_eq!(rig.read("out"), "whole\n");
}

#[test]
fn a_suspended_job_is_not_timed_and_can_be_stopped() {
    let mut rig = Rig::new();
    let mut share = rig.second_share(1);
    set_limit(&mut share, Span(1));
    rig.bring_up(&share);
    suspend(&mut rig, None);
    rig.controller.order(OrderKind::Begin(attempt(1)));
    rig.run(&rig.job(3, "sleep 0.1"));
    rig.controller.order(OrderKind::Resume(attempt(1)));
    assert_eq!(rig.controller.finished().cause, Cause::TimedOut);

    let mut rig = Rig::new();
    rig.launch(&rig.job(1, "echo > ready; exec sleep 200"));
    rig.lines("ready", 1);
    suspend(&mut rig, None);
    rig.controller.order(OrderKind::Stop(attempt(1), preemption(PreemptMode::Cancel, LONG)));
    let finished = rig.controller.finished();
    assert_eq!((finished.cause, finished.exit.signal.into()), (Cause::Stopped, libc::SIGTERM));
}

#[test]
fn hooks_run_around_a_suspension_and_the_next_launch_waits_for_them() {
    let mut rig = Rig::new();
    let mut job = rig.job(1, "echo $$ > pid; exec sleep 200");
    job.job.run.as_mut().unwrap().shares[0].gpus = GpuSet(0b110);
    rig.launch(&job);
    let pid = rig.lines("pid", 1).remove(0);
    let tell = "echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES $DULY_JOB_PIDS $AGENTS_OWN \
        $(grep -c stopped /proc/$DULY_JOB_PIDS/status) >> told";
    let hooks = hooks(&rig, &format!("sleep 0.2; {tell}"), &format!("{tell}; exit 3"));
    suspend(&mut rig, hooks);
    let expected = format!("1 1,2 {pid} 0");
    assert_eq!((rig.read("told"), state(&pid)), (format!("{expected}\n"), Some('T')));
    rig.controller.order(OrderKind::Resume(attempt(1)));
    assert_eq!(rig.lines("told", 2)[1], expected);
    assert!(rig.lines("out", 1)[0].ends_with("of job 1 exited with status 3"));
    rig.controller.order(cancel(attempt(1)));
    assert_eq!(rig.controller.finished().cause, Cause::Stopped);
}

#[test]
fn a_stop_ends_a_hook_that_hangs_and_a_launch_that_waits() {
    let mut rig = Rig::new();
    rig.launch(&rig.job(1, "echo > ready; exec sleep 200"));
    rig.lines("ready", 1);
    let hooks = hooks(&rig, "trap '' TERM; echo > hung; sleep 200", "");
    rig.controller.order(OrderKind::Suspend(attempt(1), hooks));
    rig.lines("hung", 1);
    rig.launch(&rig.job(2, "echo > ran"));
    for id in [2, 1] {
        rig.controller.order(cancel(attempt(id)));
        let finished = rig.controller.finished();
        assert_eq!((finished.attempt, finished.cause), (attempt(id), Cause::Stopped));
    }
    rig.run(&rig.job(3, "true"));
    assert!(!rig.path("ran").exists());
}
