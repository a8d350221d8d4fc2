//! The keys about hooks and the health of nodes.

use std::path::Path;

use duly_core::{Health, Span};

use crate::{read, try_read};

fn health(keys: &str) -> Health {
    read(&format!("SMALL\n{keys}\n")).cluster.settings.on_nodes.health
}

#[test]
fn the_defaults_are_slurms() {
    assert_eq!(health(""), Health { returns_to_service: false, ..Health::default() });
    assert_eq!(health("Epilog=/e").hook_timeout, Health::MAX_SPAN);
    assert_eq!(health("HealthCheckProgram=/nhc").check, None);
}

#[test]
fn each_key_is_carried_over() {
    let keys = "Prolog=/p.d/* Epilog=e TaskProlog=/tp TaskEpilog=/te PrologEpilogTimeout=7\n\
        HealthCheckProgram=/nhc HealthCheckInterval=8 SlurmdTimeout=0 ReturnToService=2\n\
        UnkillableStepProgram=/stuck\n\
        UnkillableStepTimeout=9 SchedulerParameters=nohold_on_prolog_fail\n#DULY NodeSetAsideAfter=0";
    let path = |text| Some(Path::new(text).into());
    let expected = Health {
        prolog: path("/p.d/*"),
        epilog: path("etc/e"),
        task_prolog: path("/tp"),
        task_epilog: path("/te"),
        hook_timeout: Span::seconds(7),
        holds_after_prolog: false,
        check: path("/nhc"),
        check_interval: Span::seconds(8),
        check_drains: false,
        silence: None,
        returns_to_service: true,
        unkillable_after: Span::seconds(9),
        unkillable_program: path("/stuck"),
        set_aside_after: None,
    };
    assert_eq!(health(keys), expected);
    assert_eq!(read(&format!("SMALL\n{keys}\n")).notes, [""; 0]);
    assert!(try_read("SMALL\nReturnToService=3\n").unwrap_err().cause.contains("from 0 to 2"));
}
