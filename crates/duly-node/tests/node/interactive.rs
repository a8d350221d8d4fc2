//! Jobs that last for as long as a command holds them.

use duly_core::Exit;
use duly_wire::step::Lifeline;
use duly_wire::{Cause, StopOrder, StopReason};

use crate::harness::*;
use crate::roles::NODE;
use crate::tasks::*;

fn hold(rig: &Rig) -> Lifeline {
    let mut job = rig.job(1, "");
    spec(&mut job).is_interactive = true;
    rig.launch(&job);
    Lifeline::open(&rig.layout, NODE, attempt(1)).unwrap()
}

#[test]
fn it_ends_with_the_status_that_it_is_given() {
    let mut rig = Rig::new();
    let mut lifeline = hold(&rig);
    assert_eq!(Heard::all(start(&rig, 0, vec![task(&rig, 0, "echo hi")])).stdout[&0], "hi\n");
    let mut second = Lifeline::open(&rig.layout, NODE, attempt(1)).unwrap();
    assert!(second.receive().unwrap_err().to_string().contains("not waiting"));
    let exit = Exit { code: 7, signal: 0 };
    lifeline.release(exit).unwrap();
    let finished = rig.controller.finished();
    assert_eq!((finished.cause, finished.exit), (Cause::Exited, exit));
    assert_eq!(lifeline.receive().unwrap(), None);
    assert!(!rig.path("out").exists());
}

#[test]
fn it_ends_with_its_tasks_when_its_holder_goes() {
    let mut rig = Rig::new();
    let lifeline = hold(&rig);
    let link = start(&rig, 0, vec![task(&rig, 0, "echo > ready; exec sleep 200")]);
    rig.lines("ready", 1);
    drop(lifeline);
    let finished = rig.controller.finished();
    assert_eq!((finished.cause, finished.exit.signal.into()), (Cause::Exited, libc::SIGHUP));
    assert_eq!(Heard::all(link).exit(0), (0, libc::SIGTERM));
}

#[test]
fn its_holder_hears_that_it_is_stopped() {
    let mut rig = Rig::new();
    let mut lifeline = hold(&rig);
    Heard::all(start(&rig, 0, vec![task(&rig, 0, "true")]));
    rig.controller.order(cancel(attempt(1)));
    assert_eq!(lifeline.receive().unwrap(), Some(StopOrder::at_once(StopReason::Cancelled)));
    assert_eq!(lifeline.receive().unwrap(), None);
    assert_eq!(rig.controller.finished().cause, Cause::Stopped);
}
