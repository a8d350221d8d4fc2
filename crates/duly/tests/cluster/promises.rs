//! Promises, through Slurm's commands.

use std::fs::File;
use std::io::Read;

use duly_core::{Fact, JobId};
use duly_store::History;
use duly_wire::Layout;
use jiff::Timestamp;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use serde_json::Value;

use crate::harness::{Cluster, FOUR_NODES, ONE_NODE, Running, assert_has, process, until};

fn card(cluster: &Cluster, job: u64) -> Value {
    serde_json::from_str(&cluster.ok(&format!("duly card {job} --json"))).unwrap()
}

/// The jobs of the journal's `Launched` facts.
fn launched(cluster: &Cluster) -> Vec<u64> {
    let history = History::open(&Layout::find(Some(&cluster.dir)).store()).unwrap();
    let facts = history.entries(1, 1 << 20).unwrap().into_iter().flat_map(|entry| entry.facts);
    facts
        .filter_map(|it| if let Fact::Launched { job: JobId(id) } = it { Some(id) } else { None })
        .collect()
}

/// All that a command prints on a terminal.
fn on_a_terminal(cluster: &Cluster, line: &str) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    unlockpt(&screen).unwrap();
    let terminal = || ioctl_tiocgptpeer(&screen, flags).unwrap();
    let mut command = cluster.command(line);
    let mut child = command.stdout(terminal()).stderr(terminal()).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // The read fails once the other end is closed.
    _ = File::from(screen).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
}

#[test]
fn a_guarantee_holds_across_the_controllers_death_and_is_launched_once() {
    let tiers = "[[partitions]]\nname = 'all'\n[[partitions]]\nname = 'urgent'\ntier = 2\n";
    let cluster = Cluster::up(&format!("{FOUR_NODES}{tiers}"));
    let gate = cluster.gate("gate");
    cluster.launch("-N4 -t10", "read _ < gate");
    let script = "#!/bin/sh\n#SBATCH -N4 -t10\n#DULY --start-by=earliest --contract='PO 17'\n";
    cluster.write("job.sh", format!("{script}echo >> began; read _ < gate\n"));
    let promised: u64 = cluster.ok("sbatch --parsable job.sh").parse().unwrap();
    let before = card(&cluster, promised);
    assert_eq!([&before["promise"], &before["promises"][0]["contract"]], ["open", "PO 17"]);

    process::kill(cluster.controller());
    cluster.up_again();
    let urgent = cluster.submit("-N4 -t60 -p urgent", "true");
    gate.admit(1);
    cluster.await_line("began");
    assert_eq!(cluster.queued(urgent, "%T"), "PENDING");
    until("the launch is recorded", || !launched(&cluster).is_empty());

    process::kill(cluster.controller());
    cluster.up_again();
    gate.admit(1);
    cluster.await_empty_queue();
    let after = card(&cluster, promised);
    assert_eq!([&after["promise"], &after["promised"]], [&"kept".into(), &before["promised"]]);
    assert_eq!(launched(&cluster), [promised]);
    cluster.ok("duly verify");
}

#[test]
fn only_a_promised_program_that_runs_is_launched() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.submit("-t1", "true");
    cluster.submit("-t1 --start-by earliest -o /dev/null/out", "true");
    cluster.await_empty_queue();
    assert_eq!(launched(&cluster), [0; 0]);

    cluster.submit("-t1 --start-by earliest -a 1-3", "true");
    cluster.await_empty_queue();
    assert_eq!(launched(&cluster).len(), 1);
    cluster.ok("srun -t1 --start-by now+5minutes true");
    cluster.ok("salloc -t1 --start-by earliest true");
    assert_eq!(launched(&cluster).len(), 3);
}

#[test]
fn a_refusal_names_a_time_in_the_users_zone_that_is_then_accepted() {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    let first = cluster.launch("-n4 -t30", "read _ < never");
    let far_east =
        |line: &str| Running::start(cluster.command(line).env("TZ", "IST-5:30")).finish();
    let refusal = far_east("sbatch -t5 --start-by now+60 --wrap true");
    refusal.is_refusal(&["sbatch: error: Batch job submission failed", "the earliest that can is"]);
    let time = refusal.err.split_whitespace().last().unwrap();
    assert!(time.ends_with("+05:30"), "{time}");

    let job = cluster.submit(&format!("-t5 --start-by {time}"), "true");
    assert_eq!(card(&cluster, job)["promised"], time.parse::<Timestamp>().unwrap().to_string());
    let longer = format!("scontrol update JobId={first} TimeLimit=60");
    far_east(&longer).is_refusal(&[&format!("job {job} by {time};"), "--force"]);
    let warning = format!("duly: the promise that job {job} starts by {time} is at risk\n");
    assert_eq!(far_east(&format!("{longer} --force")).exits(0).err, warning);
}

#[test]
fn a_person_is_told_the_promised_time_and_a_script_is_not() {
    let cluster = Cluster::up(ONE_NODE);
    let _never = cluster.gate("never");
    cluster.launch("-n4 -t30", "read _ < never");
    cluster.ok("sacctmgr -i add qos gold StartWithin=4h");
    let said = |options| on_a_terminal(&cluster, &format!("sbatch -t5 {options} --wrap true"));
    let asked = said("--start-by 2099-01-01T10:00");
    assert_has(&asked, &["duly: job 2 is guaranteed a start by 2099-01-01 10:00:00"]);
    let deadline = said("--deadline 2099-01-01T10:00");
    assert_has(&deadline, &["a start by 2099-01-01 09:55:00, to meet its deadline"]);
    assert_has(
        &said("-q gold"),
        &["job 4 is guaranteed a start by", "as its QOS, its account or a rule says"],
    );
    assert_has(&said("--deadline now+10minutes"), &["job 5 has no promise, and is withdrawn"]);
    assert!(!said("").contains("promise"));
    assert_eq!(cluster.run("sbatch -t5 --start-by earliest --wrap true").exits(0).err, "");
}

#[test]
fn a_configuration_that_breaks_a_promise_must_be_forced() {
    let cluster = Cluster::up(FOUR_NODES);
    let job = cluster.submit("-N4 -t5 --begin now+1hour --start-by earliest", "true");
    let fewer = FOUR_NODES.replace("1-4", "1-3");
    cluster.configure(&fewer).is_refusal(&["nothing has changed", "--force"]);
    cluster.run("scontrol reconfigure").is_refusal(&[&format!("job {job} by"), "--force"]);
    cluster.run("scontrol reconfigure --force").exits(0).says(&["is at risk"]);
    assert_eq!(card(&cluster, job)["promise"], "at_risk");
}
