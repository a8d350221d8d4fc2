//! `kill -9`, at any moment.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::process::{Pid, Signal};

use crate::harness::{Cluster, ONE_NODE, process, until};

const NOTE_RUN: &str = "echo $SLURM_JOB_ID >> ran";

fn sorted_ids(text: &str) -> Vec<u64> {
    let mut ids: Vec<u64> = text.lines().map(|id| id.parse().unwrap()).collect();
    ids.sort_unstable();
    ids
}

fn two_hundred_jobs_and_a_running_one_survive(victim: fn(&Cluster) -> Pid) {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let running = cluster.launch("-c4", "echo once >> running; read _ < gate; exit 42");
    let waiting: Vec<_> = (0..200).map(|_| cluster.submit("-o /dev/null", NOTE_RUN)).collect();
    // With no wait for it to die, as a person would type the two commands.
    let killed = victim(&cluster);
    process::signal(killed, Signal::KILL);
    cluster.up_again();

    assert_ne!(victim(&cluster), killed);
    assert_eq!(sorted_ids(&cluster.ok("squeue -h -t pending -o %i")), waiting);
    assert_eq!(cluster.queued(running, "%T"), "RUNNING");
    assert!(process::is_alive(cluster.script_pid(running)));
    assert_eq!(cluster.submit("-o /dev/null", "true"), waiting[199] + 1);

    gate.admit(1);
    assert_eq!(cluster.ending(running), "FAILED|42:0");
    cluster.await_empty_queue();
    assert_eq!(cluster.read("running"), "once\n");
    assert_eq!(sorted_ids(&cluster.read("ran")), waiting);
    let states = cluster.ok("sacct -XPn -S now-1hour -o state");
    assert_eq!(states.lines().filter(|state| *state == "COMPLETED").count(), 201);
}

#[test]
fn two_hundred_jobs_survive_the_controller() {
    two_hundred_jobs_and_a_running_one_survive(Cluster::controller);
}

#[test]
fn two_hundred_jobs_survive_the_agent() {
    two_hundred_jobs_and_a_running_one_survive(|cluster| cluster.agent("n1"));
}

#[test]
fn a_job_that_ends_while_both_are_dead_keeps_its_exit_code() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let job = cluster.launch("-o out", "read _ < gate; echo finished; exit 7");
    let next = cluster.submit(&format!("-d afternotok:{job}"), "true");
    process::kill(cluster.controller());
    process::kill(cluster.agent("n1"));
    gate.admit(1);
    cluster.await_no_supervisor();
    assert_eq!(cluster.read("out"), "finished\n");

    cluster.up_again();
    assert_eq!(cluster.ending(job), "FAILED|7:0");
    assert_eq!(cluster.ending(next), "COMPLETED|0:0");
}

#[test]
fn a_cancellation_reaches_a_job_whose_agent_was_dead() {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    let job = cluster.launch("", "read _ < never");
    process::kill(cluster.agent("n1"));
    cluster.ok(&format!("scancel {job}"));
    process::kill(cluster.controller());
    cluster.up_again();
    assert!(cluster.ending(job).starts_with("CANCELLED by "));
    assert!(!process::is_alive(cluster.script_pid(job)));
}

#[test]
fn sbatch_wait_outlasts_a_restart() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let waiter = cluster.start("sbatch -W --wrap 'echo > began; read _ < gate; exit 9'");
    cluster.await_line("began");
    for _ in 0..2 {
        process::kill(cluster.controller());
        cluster.up_again();
    }
    assert!(process::is_alive(waiter.pid));
    gate.admit(1);
    assert_eq!(waiter.finish().exits(9).out, "Submitted batch job 1\n");
}

/// Tells the submitters to stop, even if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn kills_amid_submissions_lose_nothing_and_repeat_nothing() {
    let cluster = Cluster::up(ONE_NODE);
    let (acknowledged, is_over) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let submit_until_over = |submitter| {
        for serial in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let name = format!("{submitter}-{serial}");
            let script = "echo $SLURM_JOB_ID $SLURM_JOB_NAME >> ran";
            let outcome =
                cluster.run(&format!("sbatch --parsable -J {name} -o /dev/null --wrap '{script}'"));
            match outcome.code {
                Some(0) => {
                    acknowledged.lock().unwrap().push(format!("{} {name}", outcome.out.trim()));
                }
                _ => outcome.is_refusal(&["Unable to contact slurm controller"]),
            }
        }
    };
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for submitter in 0..3 {
            scope.spawn(move || submit_until_over(submitter));
        }
        for round in 0..9 {
            let count = || acknowledged.lock().unwrap().len();
            let enough = count() + 3 + round;
            until("more jobs are acknowledged", || count() >= enough);
            let daemons = [cluster.controller(), cluster.agent("n1")];
            let victims = [&daemons[..1], &daemons[1..], &daemons][round % 3];
            victims.iter().for_each(|victim| process::signal(*victim, Signal::KILL));
            cluster.up_again();
        }
    });
    cluster.await_empty_queue();

    let ran = cluster.read("ran");
    let runs: Vec<_> = ran.lines().map(|line| line.split_once(' ').unwrap()).collect();
    let (ids, names): (BTreeSet<_>, BTreeSet<_>) = runs.iter().copied().unzip();
    assert_eq!(ids.len(), runs.len(), "an id ran twice:\n{ran}");
    assert_eq!(names.len(), runs.len(), "a submission became two jobs:\n{ran}");
    for job in acknowledged.into_inner().unwrap() {
        assert!(ran.lines().any(|line| line == job), "job {job} is lost");
    }
    let states = cluster.ok("sacct -XPn -S now-1hour -o state");
    assert_eq!(states.lines().collect::<Vec<_>>(), vec!["COMPLETED"; runs.len()]);
}
