//! `srun` and `salloc`, with real tasks on several nodes.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;

use rustix::process::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::harness::{Cluster, MIXED, ONE_NODE, Running, assert_has, process, until};

const CENTRE: &str = "\
ClusterName=centre
SelectType=select/cons_tres
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=cpu[1-2] CPUs=16 RealMemory=64000
NodeName=gpu[1-4] CPUs=32 RealMemory=256000 Gres=gpu:a100:8
PartitionName=cpu Nodes=cpu[1-2] Default=YES PriorityTier=10 MaxTime=1-00:00:00
PartitionName=gpu Nodes=gpu[1-4] PriorityTier=10 MaxTime=1-00:00:00
PartitionName=preempt_cpu Nodes=cpu[1-2] PriorityTier=1 MaxTime=1-00:00:00
PartitionName=preempt_gpu Nodes=gpu[1-4] PriorityTier=1 MaxTime=1-00:00:00
";

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// The script, able to find the cluster's commands.
pub fn with_commands(script: &str) -> String {
    format!("PATH=$DULY_DIR/bin:$PATH; {script}")
}

pub fn shell(cluster: &Cluster, script: &str) -> Running {
    let script = with_commands(script);
    cluster.start(&format!("sh -c {}", shlex::try_quote(&script).unwrap()))
}

pub fn steps(cluster: &Cluster, job: u64) -> String {
    let rows = cluster.ok(&format!("sacct -Pn -j {job} -o jobid,state,exitcode"));
    let rows = rows.lines().filter_map(|row| row.strip_prefix(&format!("{job}.")));
    rows.filter(|row| !row.starts_with("batch")).collect::<Vec<_>>().join(" ")
}

pub fn only_job(cluster: &Cluster) -> u64 {
    until("a job is queued", || !cluster.ok("squeue -h -o %i").is_empty());
    cluster.ok("squeue -h -o %i").parse().unwrap()
}

#[test]
fn a_centres_usual_jobs_run_unchanged() {
    let cluster = Cluster::new();
    cluster.write("slurm.conf", CENTRE);
    cluster.run("duly up --detach --config slurm.conf").exits(0);
    cluster.ok("sacctmgr -i add qos low");
    let output = |options: &str, script| {
        let job = cluster.submit(&format!("{options} -o out"), &with_commands(script));
        assert_eq!(cluster.ending(job), "COMPLETED|0:0", "{}", cluster.read("out"));
        cluster.read("out")
    };
    let guest = "--qos=low --ntasks=1 --cpus-per-task=4 --mem=16G --time=04:00:00";
    let report = "srun sh -c 'echo $SLURM_CPUS_ON_NODE ${CUDA_VISIBLE_DEVICES-none}'";
    assert_eq!(output(&format!("--partition=preempt_gpu {guest} --gres=gpu:1"), report), "4 0\n");
    assert_eq!(output(&format!("--partition=preempt_cpu {guest}"), report), "4 none\n");
    let wide = output(
        "--partition=gpu --nodes=4 --gpus-per-node=8 --time=02:00:00",
        "srun -l sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES'",
    );
    let wanted = [0, 1, 2, 3].map(|task| format!("{task}: gpu{} 0,1,2,3,4,5,6,7", task + 1));
    assert_eq!(sorted(&wide), wanted);
}

#[test]
fn streams_reach_every_task_and_come_back() {
    let cluster = Cluster::up(MIXED);
    let run = |script| shell(&cluster, script).finish();
    let both = run("printf 'a\\nb' | srun -N2 -l sh -c 'cat; echo e >&2'");
    assert_eq!(sorted(&both.exits(0).out), ["0: a", "0: b", "1: a", "1: b"]);
    assert_eq!(sorted(&both.err), ["0: e", "1: e"]);
    assert_eq!(run("echo a | srun -n2 -l -i1 cat").exits(0).out, "1: a\n");
    assert_eq!(run("head -c 3000000 /dev/zero | srun -N2 cat | wc -c").out.trim(), "6000000");
    assert_eq!(run("yes | srun -N2 cat | head -1").out, "y\n");

    cluster.write("in", "x\n");
    cluster.write("both", "stale\n");
    cluster.ok("srun -N2 -i in -o task-%t -e both sh -c 'cat; echo $SLURM_PROCID >&2'");
    assert_eq!([cluster.read("task-0"), cluster.read("task-1")], ["x\n"; 2]);
    assert_eq!(sorted(&cluster.read("both")), ["0", "1"]);
    cluster.run("srun -o no/such true").is_refusal(&["Could not open stdout file", "no/such"]);
    cluster.run("srun -i . true").is_refusal(&["Could not open stdin file: Is a directory"]);
    cluster.run("srun -o /dev/full echo a").is_refusal(&["No space left"]);
}

#[test]
fn the_worst_task_gives_the_status() {
    let cluster = Cluster::up(MIXED);
    let _gate = cluster.gate("gate");
    let failed = cluster.run("srun -w c1 -n2 sh -c 'exit $((SLURM_PROCID + 4))'");
    failed
        .exits(5)
        .says(&["c1: task 0: Exited with exit code 4", "task 1: Exited with exit code 5"]);
    assert_eq!(cluster.ok("sacct -XPn -o state,exitcode"), "FAILED|5:0");
    cluster.run("srun sh -c 'kill $$'").exits(143).says(&["task 0: Terminated"]);
    cluster.run("srun no-such").exits(2).says(&["execve(): no-such: No such file or directory"]);
    let rest_wait = |code| format!("sh -c '[ $SLURM_PROCID = 0 ] && exit {code}; read _ < gate'");
    cluster.run(&format!("srun -N2 -K {}", rest_wait(3))).exits(143).says(&["task 1: Terminated"]);
    cluster.run(&format!("srun -N2 -W1 {}", rest_wait(0))).exits(137).says(&["task 1: Killed"]);
}

#[test]
fn steps_share_a_job_or_wait_their_turn() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    cluster.ok("salloc --no-shell -n2");
    let job = only_job(&cluster);
    let step = |options: &str| format!("srun --jobid={job} {options}");
    let [left, right] = ["left", "right"].map(|name| {
        let running = cluster.start(&step(&format!("--exact sh -c 'echo >{name}; read _ <gate'")));
        cluster.await_line(name);
        running
    });
    cluster.run(&step("-I true")).is_refusal(&["Requested nodes are busy"]);
    cluster.run(&step("-n3 true")).is_refusal(&["More processors", "needs 3 CPUs"]);
    assert_eq!(cluster.ok(&step("--overlap printenv SLURM_STEP_ID")), "2");

    let whole = cluster.start(&step("printenv SLURM_STEP_ID"));
    cluster.ok(&format!("scancel {job}.0"));
    left.finish().exits(137);
    gate.admit(1);
    right.finish().exits(0);
    assert_eq!(whole.finish().exits(0).out, "3\n");
    assert_has(&steps(&cluster, job), &["0|CANCELLED", "1|COMPLETED|0:0 2|COMPLETED|0:0 3|COMP"]);

    cluster.ok(&format!("scancel {job}"));
    assert_has(&cluster.ending(job), &["CANCELLED"]);
    cluster.run(&step("true")).is_refusal(&["has expired"]);
    cluster.run("srun --jobid=999 true").is_refusal(&["Invalid job id specified"]);
}

#[test]
fn a_step_waits_for_its_suspended_job() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.ok("salloc --no-shell");
    let job = only_job(&cluster);
    cluster.ok(&format!("scontrol suspend {job}"));
    let srun = shell(&cluster, &format!("srun --jobid={job} echo ran 2> err"));
    assert_has(&cluster.await_line("err"), &["step creation temporarily disabled"]);
    cluster.ok(&format!("scontrol resume {job}"));
    assert_eq!(srun.finish().exits(0).out, "ran\n");
}

#[test]
fn a_killed_srun_leaves_no_task_and_holds_up_no_step() {
    let cluster = Cluster::up(ONE_NODE);
    let _gate = cluster.gate("gate");
    cluster.ok("salloc --no-shell");
    let job = only_job(&cluster);
    let srun = cluster.start(&format!("srun --jobid={job} sh -c 'echo $$ > pid; read _ < gate'"));
    let task = process::parse(&cluster.await_line("pid"));
    process::kill(srun.pid);
    process::await_end(task);
    assert_eq!(cluster.ok(&format!("srun --jobid={job} echo next")), "next");
}

#[test]
fn signals_reach_the_tasks() {
    let cluster = Cluster::up(MIXED);
    cluster.write(
        "listen",
        "for s in USR1 USR2; do trap \"echo > $s-$SLURM_PROCID\" $s; done\n\
         echo > up-$SLURM_PROCID; while :; do sleep 1 & wait $!; done",
    );
    let heard = |name| [0, 1].map(|task| cluster.await_line(&format!("{name}-{task}")));
    let srun = cluster.start("srun -N2 sh listen");
    heard("up");
    let job = only_job(&cluster);
    process::signal(srun.pid, Signal::USR1);
    heard("USR1");
    cluster.ok(&format!("scancel -s USR2 {job}"));
    heard("USR2");
    cluster.ok(&format!("scancel {job}"));
    srun.finish().exits(143).says(&[&format!("*** STEP {job}.0 ON c1 CANCELLED AT")]);
    assert_has(&cluster.ending(job), &["CANCELLED"]);
}

#[test]
fn a_waiting_command_takes_its_job_with_it() {
    let cluster = Cluster::up(ONE_NODE);
    let srun = cluster.start("srun --hold true");
    let job = only_job(&cluster);
    process::signal(srun.pid, Signal::INT);
    srun.finish().is_refusal(&["has been revoked"]);
    assert_has(&cluster.ending(job), &["CANCELLED"]);
    cluster.run("salloc --begin=now+1hour -I true").is_refusal(&["Job dependency problem"]);
    cluster.await_empty_queue();
}

#[test]
fn a_step_outlasts_the_controller() {
    let cluster = Cluster::up(MIXED);
    let gate = cluster.gate("gate");
    let script =
        "srun sh -c 'echo > up; read _ < gate; echo one' && echo > back && srun -Q echo two";
    let job = cluster.submit("-N2 -o out", &with_commands(script));
    cluster.await_line("up");
    process::kill(cluster.controller());
    gate.admit(2);
    cluster.await_line("back");
    assert_eq!(cluster.read("out"), "one\none\n");
    cluster.up_again();
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
    assert_eq!(cluster.read("out"), "one\none\ntwo\ntwo\n");
    assert_eq!(steps(&cluster, job), "0|COMPLETED|0:0 1|COMPLETED|0:0");
}

#[test]
fn a_job_that_ends_while_the_controller_is_away_keeps_its_steps_record() {
    let cluster = Cluster::up(ONE_NODE);
    let gate = cluster.gate("gate");
    let script = "echo $PPID > supervisor; srun sh -c 'echo > up; read _ < gate; exit 3'";
    let job = cluster.submit("", &with_commands(script));
    cluster.await_line("up");
    process::kill(cluster.controller());
    gate.admit(1);
    process::await_end(process::parse(&cluster.await_line("supervisor")));
    cluster.up_again();
    assert_eq!(cluster.ending(job), "FAILED|3:0");
    assert_eq!(steps(&cluster, job), "0|FAILED|3:0");
}

#[test]
fn salloc_runs_its_command_here_for_as_long_as_the_job() {
    let cluster = Cluster::up(MIXED);
    let _gate = cluster.gate("gate");
    let script = "echo ${SLURMD_NODENAME-here}; srun printenv SLURMD_NODENAME; exit 5";
    let run = shell(&cluster, &format!("salloc -w c2 -n2 sh -c '{script}'")).finish();
    assert_eq!(run.exits(5).says(&["Granted job", "Relinquishing job"]).out, "here\nc2\nc2\n");
    cluster.await_empty_queue();

    let salloc = cluster.start("salloc -K sh -c 'echo > up; read _ < gate'");
    cluster.await_line("up");
    cluster.ok(&format!("scancel {}", only_job(&cluster)));
    salloc.finish().exits(1).says(&["has been revoked"]);
}

#[test]
fn a_task_has_the_terminal_and_gives_it_back() {
    let cluster = Cluster::up(ONE_NODE);
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut user = File::from(openpt(flags).unwrap());
    unlockpt(&user).unwrap();
    let terminal = ioctl_tiocgptpeer(&user, flags).unwrap();
    let resize = |ws_row, ws_col| {
        tcsetwinsize(&terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    };
    let is_cooked = || tcgetattr(&terminal).unwrap().local_modes.contains(LocalModes::ICANON);
    resize(30, 100);
    let script = "trap 'stty size > second' WINCH; trap 'echo bye; exit 7' INT; \
                  stty size > first; while :; do sleep 1 & wait $!; done";
    cluster.write("task", script);
    let stream = || Stdio::from(terminal.try_clone().unwrap());
    let mut command = cluster.command("srun --pty sh task");
    let mut srun = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
    assert_eq!(cluster.await_line("first"), "30 100");
    assert!(!is_cooked());
    resize(40, 120);
    process::signal(rustix::process::Pid::from_child(&srun), Signal::WINCH);
    assert_eq!(cluster.await_line("second"), "40 120");
    user.write_all(b"\x03").unwrap();
    until("srun has ended", || srun.try_wait().unwrap().is_some());
    assert_eq!((srun.wait().unwrap().code(), is_cooked()), (Some(7), true));
    drop((command, terminal));
    let mut shown = Vec::new();
    // A terminal that nobody has open ends with an error.
    _ = user.read_to_end(&mut shown);
    assert_has(&String::from_utf8_lossy(&shown), &["bye\r\n", "Exited with exit code 7\r\n"]);
}
