//! What an agent says of its node's health.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use duly_core::{Ailment, Health, Span};
use duly_wire::{Cause, Diagnosis, Examination, OrderKind, Report};

use crate::harness::*;

/// The next report, which must be on this ailment. Returns its reason.
#[track_caller]
fn diagnosis(rig: &mut Rig, expected: Ailment) -> Option<String> {
    match rig.controller.any_report() {
        Report::Diagnosis(Diagnosis { ailment, reason }) if ailment == expected => {
            reason.as_deref().map(String::from)
        }
        other => panic!("the agent reports {other:?}"),
    }
}

/// While a process has a tracer that does not wait for it, nothing can make it go away.
struct Tracer(i32);

#[allow(unsafe_code)]
impl Tracer {
    fn seize(pid: &str) -> Self {
        let pid: i32 = pid.parse().unwrap();
        // SAFETY: this request reads no memory.
        assert_eq!(unsafe { libc::ptrace(libc::PTRACE_SEIZE, pid, 0usize, 0usize) }, 0);
        Self(pid)
    }

    fn let_go(self) {
        // SAFETY: the status may be null.
        assert_eq!(unsafe { libc::waitpid(self.0, std::ptr::null_mut(), libc::__WALL) }, self.0);
    }
}

#[test]
fn an_unkillable_process_is_named_and_holds_its_node_but_not_its_job() {
    let mut rig = Rig::new();
    mkfifo(&rig.path("gate"));
    let mut job = rig.job(1, "sleep 1000 & echo $! > pid; read _ < gate; exit 3");
    (job.grace, job.rules.health.unkillable_after) = (Span::ZERO, Span(50));
    let (program, told) = (rig.path("stuck"), rig.path("told"));
    fs::write(&program, format!("#!/bin/sh\necho $SLURM_JOB_ID $DULY_JOB_PIDS >> {told:?}"))
        .unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    job.rules.health.unkillable_program = path(program);
    rig.launch(&job);
    let pid = rig.lines("pid", 1).remove(0);
    let name = || fs::read_to_string(format!("/proc/{pid}/comm")).unwrap();
    wait_until("the program runs", || name() == "sleep\n");
    let tracer = Tracer::seize(&pid);
    fs::write(rig.path("gate"), "\n").unwrap();

    let reason = diagnosis(&mut rig, Ailment::Unkillable).unwrap();
    assert!(
        reason.starts_with(&format!("Kill task failed (job 1): pid {pid} (sleep)")),
        "{reason}"
    );
    assert_eq!(rig.lines("told", 1), [format!("1 {pid}")]);
    let early = rig.controller.finished();
    assert_eq!((early.cause, early.exit.code, early.diagnosis), (Cause::Exited, 3, None));
    rig.controller.order(OrderKind::Forget(job.attempt));
    rig.settle();

    rig.kill_agent();
    let hello = rig.start_agent();
    let stuck = Diagnosis { ailment: Ailment::Unkillable, reason: Some(reason.into()) };
    assert!(hello.diagnoses.contains(&stuck) && hello.running.is_empty(), "{hello:?}");

    tracer.let_go();
    assert_eq!(rig.controller.finished().exit.code, 3);
    assert_eq!(diagnosis(&mut rig, Ailment::Unkillable), None);
    rig.controller.order(OrderKind::Forget(job.attempt));
    wait_until("the attempt is erased", || !rig.spool().join("1.1").exists());
}

#[test]
fn a_bad_spool_is_reported_before_the_job_that_it_failed_and_again_when_mended() {
    let mut rig = Rig::new();
    fs::remove_dir(rig.spool()).unwrap();
    rig.launch(&rig.job(1, "true"));
    let reason = diagnosis(&mut rig, Ailment::Spool).unwrap();
    assert!(reason.contains("No such file"), "{reason}");
    assert_eq!(rig.controller.finished().cause, Cause::LaunchFailed);
    fs::create_dir(rig.spool()).unwrap();
    assert_eq!(diagnosis(&mut rig, Ailment::Spool), None);
}

#[test]
fn a_new_agent_says_nothing_of_the_check_until_that_has_run() {
    let mut rig = Rig::new();
    rig.kill_agent();
    assert!(rig.start_agent().diagnoses.iter().all(|it| it.ailment != Ailment::Check));
    let mut examine = |check: &str, check_drains| {
        let rules = Health { check: path(check), check_drains, ..Health::default() };
        let order = Examination { rules, is_resumed: false, interval: None, is_only_node: true };
        rig.controller.order(OrderKind::Examine(order.into()));
        diagnosis(&mut rig, Ailment::Check)
    };
    assert_eq!(
        examine("/bin/false", true).unwrap(),
        "Health check: /bin/false exited with status 1"
    );
    assert_eq!(examine("/bin/false", false), None);
    assert!(examine("/no/check", true).unwrap().contains("cannot be run: No such file"));
    assert_eq!(examine("/bin/true", true), None);
}
