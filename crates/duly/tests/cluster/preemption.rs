//! Making way for an urgent job, in each mode, with real processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::Pid;

use crate::harness::{Cluster, Gate, assert_has, process, until};

/// The grace time outlasts every test, so a checkpoint has to end when its job exits.
const SITE: &str = "\
ClusterName=shared
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
DefMemPerCPU=100
NodeName=n1 CPUs=2 RealMemory=8000 Gres=gpu:1
PartitionName=DEFAULT Nodes=n1 PriorityTier=1
PartitionName=urgent PriorityTier=10 PreemptMode=OFF Default=YES
PartitionName=cancel PreemptMode=CANCEL
PartitionName=graceful PreemptMode=CANCEL GraceTime=3600
PartitionName=requeue PreemptMode=REQUEUE
PartitionName=suspend PreemptMode=SUSPEND
PartitionName=checkpoint PreemptMode=CHECKPOINT GraceTime=3600
PartitionName=hurried PreemptMode=CHECKPOINT GraceTime=1
";

/// Six rounds, each of which depends on all before it. It waits at `halfway` before the fourth,
/// and on USR1 it waits at `saving`, saves its work and exits.
const WORK: &str = r#"#!/bin/sh
round=0 sum=seed saved=saved-$SLURM_JOB_ID
echo "${SLURM_RESTART_COUNT:-none}" >> starts-$SLURM_JOB_ID
[ ! -e $saved ] || read round sum < $saved
trap 'cp $DULY_STOP_FILE why; echo USR1 >> signals; read _ < saving; echo $round $sum > $saved; exit 0' USR1
while [ $round -lt 6 ]; do
    if [ $round = 3 ]; then echo $$ > pid-$SLURM_JOB_ID; read _ < halfway; fi
    round=$((round + 1)) sum=$(echo $sum | cksum | cut -d' ' -f1)
    echo round $round: $sum
done
"#;

const CHECKPOINTED: &str = "-p checkpoint --signal=B:USR1";

struct Site {
    halfway: Gate,
    saving: Gate,
    urgent: Gate,
    cluster: Cluster,
}

impl Site {
    fn up(more_settings: &str) -> Self {
        let cluster = Cluster::new();
        cluster.write("slurm.conf", format!("{more_settings}\n{SITE}"));
        cluster.write("work.sh", WORK);
        for name in ["suspend", "resume"] {
            let log = cluster.work.join("events");
            let line = format!("echo {name} $SLURM_JOB_ID >> '{}'", log.display());
            cluster.write(name, format!("#!/bin/sh\n{line}\n"));
            fs::set_permissions(cluster.work.join(name), Permissions::from_mode(0o755)).unwrap();
        }
        cluster.run("duly up --detach --run-hooks --config slurm.conf").exits(0);
        let [halfway, saving, urgent] = ["halfway", "saving", "urgent"].map(|it| cluster.gate(it));
        Self { halfway, saving, urgent, cluster }
    }

    /// Fills the node, and returns once the work is half done.
    fn begin_work(&self, options: &str) -> (u64, Pid) {
        let line = format!("sbatch --parsable -c2 -o out-%j -e err-%j {options} work.sh");
        let job = self.cluster.ok(&line).parse().unwrap();
        (job, self.cluster.script_pid(job))
    }

    /// The output of work that is let go on to its end.
    #[track_caller]
    fn finish_work(&self, job: u64) -> String {
        self.halfway.admit(1);
        self.output_at_end(job)
    }

    #[track_caller]
    fn output_at_end(&self, job: u64) -> String {
        assert_eq!(self.cluster.ending(job), "COMPLETED|0:0");
        self.cluster.read(&format!("out-{job}"))
    }

    fn undisturbed_output(&self) -> String {
        let output = self.finish_work(self.begin_work("").0);
        assert_eq!(output.lines().count(), 6);
        output
    }

    fn submit_urgent(&self, options: &str) -> u64 {
        let script = "echo urgent >> events; echo $$ > pid-$SLURM_JOB_ID; read _ < urgent";
        self.cluster.submit(&format!("-c2 {options}"), script)
    }

    fn launch_urgent(&self, options: &str) -> u64 {
        let job = self.submit_urgent(options);
        self.cluster.script_pid(job);
        job
    }

    #[track_caller]
    fn finish_urgent(&self, job: u64) {
        self.urgent.admit(1);
        assert_eq!(self.cluster.ending(job), "COMPLETED|0:0");
    }

    /// The `SLURM_RESTART_COUNT` of each attempt, and then the state of each one's record.
    fn attempts(&self, job: u64) -> [String; 2] {
        let states = self.cluster.ok(&format!("sacct -DXPn -j {job} -o state"));
        [self.cluster.read(&format!("starts-{job}")), states]
            .map(|lines| lines.lines().collect::<Vec<_>>().join(" "))
    }

    #[track_caller]
    fn verify(&self) {
        self.cluster.run("duly verify").exits(0);
    }
}

fn first_half(output: &str) -> String {
    output.split_inclusive('\n').take(3).collect()
}

#[test]
fn a_cancelled_job_is_gone_before_the_urgent_one_starts() {
    let site = Site::up("");
    let (guest, pid) = site.begin_work("-p cancel");
    let urgent = site.launch_urgent("");
    assert!(!process::is_alive(pid));
    assert_has(&site.cluster.read(&format!("err-{guest}")), &["DUE TO PREEMPTION"]);
    site.finish_urgent(urgent);
    assert_eq!(site.attempts(guest), ["none", "PREEMPTED"]);
    site.verify();
}

#[test]
fn each_command_says_why_a_grace_time_has_ended_its_step() {
    let task = "sh -c 'echo > began; read _ < halfway'";
    let step = format!("$DULY_DIR/bin/srun {task}");
    let said = |words: &str, lines: &[&str]| {
        assert_has(words, &["duly: job 1 is preempted by job 2: its steps get TERM now"]);
        for line in lines {
            let is_it = |it: &&str| it.contains(line) && it.ends_with("DUE TO PREEMPTION ***");
            assert_eq!(words.lines().filter(is_it).count(), 1, "{words}");
        }
    };
    for (line, notices) in [
        (format!("srun -p graceful {task}"), &["STEP 1.0"][..]),
        (format!("salloc -p graceful sh -c \"{step}\""), &["STEP 1.0"]),
        (format!("sbatch -W -e err -p graceful --wrap \"{step}\""), &["STEP 1.0", "JOB 1"]),
    ] {
        let site = Site::up("");
        let (cluster, command) = (&site.cluster, site.cluster.start(&line));
        cluster.await_line("began");
        site.finish_urgent(site.launch_urgent(""));
        let words = command.finish().err;
        said(&if cluster.has("err") { cluster.read("err") } else { words }, notices);
        assert_eq!(cluster.accounted(1, "state"), "PREEMPTED");
    }
}

#[test]
fn a_requeued_job_starts_over_and_keeps_each_attempt() {
    let site = Site::up("");
    let whole = site.undisturbed_output();
    let (guest, pid) = site.begin_work("-p requeue");
    let urgent = site.launch_urgent("");
    assert!(!process::is_alive(pid));
    assert_eq!(site.attempts(guest), ["none", "REQUEUED PENDING"]);

    site.finish_urgent(urgent);
    assert_eq!(site.finish_work(guest), first_half(&whole) + &whole);
    assert_eq!(site.attempts(guest), ["none 1", "REQUEUED COMPLETED"]);
    site.verify();
}

#[test]
fn a_job_that_may_not_be_requeued_is_cancelled_instead() {
    let site = Site::up("");
    let (guest, _) = site.begin_work("-p requeue --no-requeue");
    site.finish_urgent(site.launch_urgent(""));
    assert_eq!(site.attempts(guest), ["none", "PREEMPTED"]);
}

#[test]
fn a_suspended_job_ends_as_an_undisturbed_one_does() {
    let site = Site::up("");
    let whole = site.undisturbed_output();
    let (guest, pid) = site.begin_work("-p suspend");
    let urgent = site.launch_urgent("");
    site.halfway.admit(1);
    assert_eq!(site.cluster.queued(guest, "%T"), "SUSPENDED");
    assert!(process::is_alive(pid));
    assert_eq!(site.cluster.read(&format!("out-{guest}")), first_half(&whole));

    site.finish_urgent(urgent);
    assert_eq!(site.output_at_end(guest), whole);
    assert_eq!(site.attempts(guest), ["none", "COMPLETED"]);
    site.verify();
}

#[test]
fn a_checkpointed_job_ends_as_an_undisturbed_one_does() {
    let site = Site::up("");
    let whole = site.undisturbed_output();
    let (guest, pid) = site.begin_work(CHECKPOINTED);
    let urgent = site.submit_urgent("");
    site.cluster.await_line("signals");
    let why = format!("REASON=preempted\nMODE=checkpoint\nBY_JOB={urgent}\nDEADLINE=");
    assert_has(&site.cluster.read("why"), &[&why]);
    assert_eq!(site.cluster.queued(urgent, "%T"), "PENDING");

    site.saving.admit(1);
    site.cluster.script_pid(urgent);
    assert!(!process::is_alive(pid));
    site.finish_urgent(urgent);
    assert_eq!(site.finish_work(guest), whole);
    assert_eq!(site.attempts(guest), ["none 1", "REQUEUED COMPLETED"]);
    site.verify();
}

#[test]
fn a_job_that_overstays_its_grace_time_is_requeued_all_the_same() {
    let site = Site::up("");
    let (guest, pid) = site.begin_work("-p hurried --signal=B:USR1");
    site.launch_urgent("");
    assert!(!process::is_alive(pid));
    assert_eq!(site.attempts(guest), ["none", "REQUEUED PENDING"]);
}

#[test]
fn a_checkpoint_outlasts_the_controller_and_the_agent() {
    let site = Site::up("");
    let (cluster, whole) = (&site.cluster, site.undisturbed_output());
    let (guest, _) = site.begin_work(CHECKPOINTED);
    let urgent = site.submit_urgent("");
    cluster.await_line("signals");
    process::kill(cluster.controller());
    cluster.up_again();
    assert_eq!(cluster.queued(urgent, "%T"), "PENDING");

    process::kill(cluster.controller());
    process::kill(cluster.agent("n1"));
    site.saving.admit(1);
    cluster.await_no_supervisor();
    cluster.up_again();
    site.finish_urgent(urgent);
    assert_eq!(site.finish_work(guest), whole);
    assert_eq!([cluster.read("signals"), cluster.read("events")], ["USR1\n", "urgent\n"]);
    assert_eq!(site.attempts(guest), ["none 1", "REQUEUED COMPLETED"]);
    site.verify();
}

#[test]
fn a_suspension_outlasts_the_controller_and_the_agent() {
    let site = Site::up("");
    let (cluster, whole) = (&site.cluster, site.undisturbed_output());
    let (guest, _) = site.begin_work("-p suspend");
    // With no wait, so that the order may or may not have arrived.
    let urgent = site.submit_urgent("");
    process::kill(cluster.controller());
    process::kill(cluster.agent("n1"));
    cluster.up_again();
    cluster.script_pid(urgent);
    site.halfway.admit(1);
    assert_eq!(cluster.queued(guest, "%T"), "SUSPENDED");
    assert_eq!(cluster.read(&format!("out-{guest}")), first_half(&whole));

    site.finish_urgent(urgent);
    assert_eq!(site.output_at_end(guest), whole);
    site.verify();
}

#[test]
fn a_suspend_hook_frees_a_gpu() {
    let site = Site::up("JobSuspendHook=suspend\nJobResumeHook=resume");
    let whole = site.undisturbed_output();
    let (guest, _) = site.begin_work("-p suspend --gpus=1");
    site.finish_urgent(site.launch_urgent("--gpus=1"));
    let events = format!("suspend {guest}\nurgent\nresume {guest}\n");
    until("the hooks have run in order", || site.cluster.read("events") == events);
    assert_eq!(site.finish_work(guest), whole);
    site.verify();
}

#[test]
fn nobody_is_suspended_for_a_gpu_that_they_would_keep() {
    let site = Site::up("");
    let (guest, _) = site.begin_work("-p suspend --gpus=1");
    let urgent = site.submit_urgent("--gpus=1");
    assert_eq!([guest, urgent].map(|it| site.cluster.queued(it, "%T")), ["RUNNING", "PENDING"]);
    site.finish_work(guest);
    site.finish_urgent(urgent);
}

#[test]
fn a_guest_is_untouchable_for_its_guaranteed_runtime() {
    let site = Site::up("PreemptExemptTime=1:00:00");
    let (guest, _) = site.begin_work("-p cancel -t 4:00:00");
    let urgent = site.submit_urgent("");
    assert_eq!([guest, urgent].map(|it| site.cluster.queued(it, "%T")), ["RUNNING", "PENDING"]);
    site.finish_work(guest);
    site.finish_urgent(urgent);
}

#[test]
fn a_guest_goes_when_its_guaranteed_runtime_is_over() {
    let site = Site::up("PreemptExemptTime=0:00:03");
    let (guest, _) = site.begin_work("-p cancel");
    site.finish_urgent(site.launch_urgent(""));
    let record = site.cluster.accounted(guest, "state,elapsedraw");
    let seconds: u32 = record.strip_prefix("PREEMPTED|").unwrap().parse().unwrap();
    assert!(seconds >= 3, "{record}");
    site.verify();
}

#[test]
fn an_operator_suspends_resumes_and_requeues() {
    let site = Site::up("");
    let (cluster, whole) = (&site.cluster, site.undisturbed_output());
    let (job, pid) = site.begin_work("");
    cluster.ok(&format!("scontrol suspend {job}"));
    site.finish_urgent(site.launch_urgent(""));
    assert_eq!(cluster.queued(job, "%T"), "SUSPENDED");
    cluster.ok(&format!("scontrol resume {job}"));
    assert_eq!(cluster.queued(job, "%T"), "RUNNING");

    cluster.ok(&format!("scontrol requeue {job}"));
    process::await_end(pid);
    assert_eq!(site.finish_work(job), first_half(&whole) + &whole);
    assert_eq!(site.attempts(job), ["none 1", "REQUEUED COMPLETED"]);
    site.verify();
}

#[test]
fn down_ends_a_suspended_job_too() {
    let site = Site::up("");
    let (guest, pid) = site.begin_work("-p suspend");
    site.launch_urgent("");
    site.cluster.ok("duly down");
    assert!(!process::is_alive(pid));
    site.cluster.up_again();
    assert!(site.cluster.ending(guest).starts_with("CANCELLED by "));
}
