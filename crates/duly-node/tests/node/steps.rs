//! Steps, on a node that does not run the job's script.

use std::fs;
use std::os::unix::fs::MetadataExt;

use duly_core::{Signal, SignalScope, Span, Uid};
use duly_wire::step::*;
use duly_wire::{Cause, OrderKind, Report, StopOrder, StopReason};
use rustix::process::{self, geteuid};

use crate::harness::*;
use crate::roles::NODE;
use crate::tasks::*;

#[test]
fn each_task_has_its_own_environment_streams_and_exit() {
    let rig = rig_with_a_share();
    let command = "echo $RANK $(umask) $AGENTS_OWN $(ls /proc/$$/fd); echo $$ >&2
        test $SLURM_TASK_PID = $$ && exit $RANK";
    let heard = Heard::all(start(&rig, 0, vec![task(&rig, 2, command), task(&rig, 3, command)]));
    assert!(heard.stdout[&2].starts_with("2 0027 0 1 2"), "{heard:?}");
    assert!(heard.stdout[&3].starts_with("3 0027 0 1 2"), "{heard:?}");
    assert_ne!(heard.stderr[&2], heard.stderr[&3]);
    assert_eq!((heard.exit(2), heard.exit(3)), ((2, 0), (3, 0)));
    assert!(heard.exits[&2].usage.max_rss_kib > 0);
    end(rig);
}

#[test]
fn a_task_that_cannot_start_says_why() {
    let rig = rig_with_a_share();
    fs::write(rig.path("data"), "").unwrap();
    let tasks = vec![
        Task { program: "no-such-program".into(), ..task(&rig, 0, "") },
        Task { program: "./data".into(), ..task(&rig, 1, "") },
        Task { stdin: Input::File("missing".into()), ..task(&rig, 2, "") },
    ];
    let heard = Heard::all(start(&rig, 0, tasks));
    let failure = |rank| heard.exits[&rank].failure.as_deref().unwrap();
    assert_eq!(failure(0), "execve(): no-such-program: No such file or directory");
    assert_eq!(
        failure(1),
        format!("execve(): {}: Permission denied", rig.path("./data").display())
    );
    assert!(failure(2).contains("the input file \"missing\""), "{heard:?}");
    assert_eq!([0, 1, 2].map(|rank| heard.exit(rank).0), [2, 13, 1]);
    end(rig);
}

#[test]
fn input_reaches_every_task_that_reads_it() {
    let rig = rig_with_a_share();
    let piped = |rank, command| Task { stdin: Input::Pipe, ..task(&rig, rank, command) };
    let tasks = vec![piped(0, "wc -c"), piped(1, "wc -c"), piped(2, "exec sleep 200 <&-")];
    let mut link = start(&rig, 0, tasks);
    for _ in 0..20 {
        link.send(Request::Input(vec![b'x'; MAX_INPUT_BYTES])).unwrap();
        assert_eq!(link.receive().unwrap(), Some(Event::InputTaken));
    }
    link.send(Request::EndInput).unwrap();
    let mut counts = 0;
    while counts < 2 {
        if let Event::Output { bytes, .. } = link.receive().unwrap().unwrap() {
            assert_eq!(bytes, format!("{}\n", 20 * MAX_INPUT_BYTES).as_bytes());
            counts += 1;
        }
    }
    link.send(Request::Kill).unwrap();
    assert_eq!(Heard::all(link).exit(2), (0, libc::SIGKILL));
    end(rig);
}

#[test]
fn unread_output_holds_up_its_task_and_no_other_step() {
    let rig = rig_with_a_share();
    let flood = task(&rig, 0, "echo > began; yes | head -c 8000000; echo > done");
    let unread = start(&rig, 0, vec![flood]);
    rig.lines("began", 1);
    let other = Heard::all(start(&rig, 1, vec![task(&rig, 0, "yes | head -c 8000000")]));
    assert_eq!((other.stdout[&0].len(), rig.read("done")), (8_000_000, String::new()));
    assert_eq!(Heard::all(unread).stdout[&0], "y\n".repeat(4_000_000));
    end(rig);
}

#[test]
fn streams_can_be_files() {
    let rig = rig_with_a_share();
    for (name, text) in [("in", "fed\n"), ("fresh", "old\n"), ("kept", "old\n")] {
        fs::write(rig.path(name), text).unwrap();
    }
    let task = Task {
        stdin: Input::File("in".into()),
        stdout: Output::File { path: "fresh".into(), append: false },
        stderr: Output::File { path: "kept".into(), append: true },
        ..task(&rig, 0, "cat; echo new >&2")
    };
    assert!(Heard::all(start(&rig, 0, vec![task])).stdout.is_empty());
    assert_eq!((&*rig.read("fresh"), &*rig.read("kept")), ("fed\n", "old\nnew\n"));
    end(rig);
}

#[test]
fn a_terminal_has_its_size_and_turns_control_c_into_a_signal() {
    let rig = rig_with_a_share();
    let command = "echo $TERM $(stty size < /dev/tty) >> sizes; read line; stty size >> sizes
        echo \"got $line\" >&2; echo >> sizes; exec sleep 200";
    let pty = Some(Pty { size: WindowSize { rows: 31, columns: 97 }, term: "vt220".into() });
    let mut link = start(&rig, 0, vec![Task { pty, ..task(&rig, 0, command) }]);
    assert_eq!(rig.lines("sizes", 1), ["vt220 31 97"]);
    link.send(Request::Resize(WindowSize { rows: 50, columns: 120 })).unwrap();
    link.send(Request::Input(b"word\r".into())).unwrap();
    assert_eq!(rig.lines("sizes", 3)[1], "50 120");
    let mut shown = Vec::new();
    while !shown.ends_with(b"got word\r\n") {
        if let Event::Output { bytes, .. } = link.receive().unwrap().unwrap() {
            shown.extend(bytes);
        }
    }
    link.send(Request::Input(vec![3])).unwrap();
    assert_eq!(Heard::all(link).exit(0), (0, libc::SIGINT));
    end(rig);
}

#[test]
fn a_step_leaves_nothing_when_its_link_closes_or_its_tasks_end() {
    let rig = rig_with_a_share();
    let link = start(&rig, 0, vec![task(&rig, 0, "setsid sleep 200 & echo $! $$ > pids; wait")]);
    Heard::all(start(&rig, 1, vec![task(&rig, 0, "sleep 200 & echo $! > left")]));
    let pids = format!("{} {}", rig.lines("pids", 1)[0], rig.lines("left", 1)[0]);
    drop(link);
    wait_until("the steps to be killed", || !pids.split(' ').any(is_alive));
    end(rig);
}

#[test]
fn a_signal_reaches_the_steps_that_it_names() {
    let rig = rig_with_a_share();
    let sleeper = || vec![task(&rig, 0, "echo >> ready; exec sleep 200")];
    let [first, second, third] = [0, 1, 2].map(|step| start(&rig, step, sleeper()));
    rig.lines("ready", 3);
    let order = |number: i32, scope| {
        rig.controller.order(OrderKind::Signal(attempt(1), Signal { number: number as u8, scope }));
    };
    order(libc::SIGUSR1, SignalScope::Step(1));
    assert_eq!(Heard::all(second).exit(0), (0, libc::SIGUSR1));
    third.send(Request::Signal(libc::SIGHUP as u8)).unwrap();
    assert_eq!(Heard::all(third).exit(0), (0, libc::SIGHUP));
    order(libc::SIGUSR2, SignalScope::Steps);
    assert_eq!(Heard::all(first).exit(0), (0, libc::SIGUSR2));
    end(rig);
}

#[test]
fn a_step_outlives_the_agent_and_hears_why_its_job_stops() {
    let mut rig = rig_with_a_share();
    let link = start(&rig, 0, vec![task(&rig, 0, "echo > ready; exec sleep 200")]);
    rig.lines("ready", 1);
    rig.kill_agent();
    assert_eq!(rig.start_agent().running, [attempt(1)]);
    assert_eq!(rig.controller.report(), Report::Up(attempt(1)));
    rig.controller.hang_up();
    rig.controller.accept();
    assert_eq!(rig.controller.report(), Report::Up(attempt(1)));
    end(rig);
    let heard = Heard::all(link);
    assert_eq!(heard.others, [Event::Stopping(StopOrder::at_once(StopReason::Cancelled))]);
    assert_eq!(heard.exit(0), (0, libc::SIGTERM));
}

#[test]
fn the_time_limit_counts_from_when_the_script_begins() {
    let mut rig = Rig::new();
    let mut share = rig.second_share(1);
    set_limit(&mut share, Span(1));
    rig.bring_up(&share);
    rig.run(&rig.job(2, "sleep 0.1"));
    rig.controller.order(OrderKind::Begin(attempt(1)));
    assert_eq!(rig.controller.finished().cause, Cause::TimedOut);
    let error = StepLink::open(&rig.layout, NODE, attempt(1)).err().unwrap();
    assert_eq!(error.to_string(), "cannot reach job 1 on n1: it has ended there");
}

#[test]
fn the_tasks_of_a_killed_supervisor_are_swept() {
    for cgroups in CGROUP_CHOICES {
        let mut rig = Rig::with_cgroups(cgroups);
        rig.bring_up(&rig.second_share(1));
        let command = "env -i sleep 200 & echo $PPID $$ $! >> pids; exec env -i sleep 200";
        let link = start(&rig, 0, vec![task(&rig, 0, command), task(&rig, 1, command)]);
        let pids = rig.lines("pids", 2).join(" ");
        signal(pids.split(' ').next().unwrap(), process::Signal::KILL);
        assert_eq!(rig.controller.finished().cause, Cause::Lost);
        assert!(!pids.split(' ').any(is_alive), "with cgroups {cgroups}");
        assert!(Heard::all(link).exits.is_empty());
    }
}

#[test]
fn tasks_run_as_the_owner_to_whom_the_socket_belongs() {
    let mut rig = Rig::new();
    let uid = if geteuid().is_root() { 61_234 } else { geteuid().as_raw() };
    let mut share = rig.second_share(1);
    spec(&mut share).owner.uid = Uid(uid);
    rig.bring_up(&share);
    let heard = Heard::all(start(&rig, 0, vec![task(&rig, 0, "id -u > /dev/stdout")]));
    assert_eq!(heard.stdout[&0], format!("{uid}\n"));
    let socket = fs::metadata(rig.spool().join("1.1/steps.sock")).unwrap();
    assert_eq!((socket.uid(), socket.mode() & 0o777), (uid, 0o600));
    end(rig);
}

#[test]
fn a_link_that_makes_no_sense_is_refused() {
    let rig = rig_with_a_share();
    let link = StepLink::open(&rig.layout, NODE, attempt(1)).unwrap();
    link.send(Request::EndInput).unwrap();
    assert_eq!(Heard::all(link).others, [Event::Refused("nothing runs on this link".into())]);
    let crowd = vec![task(&rig, 0, "true"); MAX_TASKS + 1];
    let refusal = Event::Refused(format!("a step may have {MAX_TASKS} tasks on one node"));
    assert_eq!(Heard::all(start(&rig, 0, crowd)).others, [refusal]);
    end(rig);
}

#[test]
fn no_program_runs_outside_a_step() {
    let rig = rig_with_a_share();
    let heard = Heard::all(start(&rig, NO_STEP, vec![task(&rig, 0, "touch ran")]));
    assert_eq!(heard.others, [Event::Refused("a program can run only in a step".into())]);
    assert!(heard.exits.is_empty() && !rig.path("ran").exists());
    end(rig);
}
