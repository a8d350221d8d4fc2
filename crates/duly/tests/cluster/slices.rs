//! Slices and moves, with the shipped examples as real processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::harness::{Cluster, assert_has, until};

/// A least slice and the example's margins, with some seconds for the commands that follow.
const GAP: SignedDuration = SignedDuration::from_secs(11);
const STEPS: usize = 150;

/// The example's cluster, with so many CPUs on each node, and these lines after its policy.
fn example(cpus: u32, policy: &str) -> Cluster {
    let cluster = Cluster::new();
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/checkpointing");
    for file in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), cluster.work.join(file.file_name())).unwrap();
    }
    cluster.write("mailer", "#!/bin/sh\ncat >> \"$(dirname \"$0\")/mail\"\n");
    fs::set_permissions(cluster.work.join("mailer"), Permissions::from_mode(0o755)).unwrap();
    cluster.write("policy.toml", cluster.read("policy.toml") + policy);
    let config = cluster.read("cluster.toml").replace("cpus = 1", &format!("cpus = {cpus}"));
    cluster.configure(format!("mail_program = 'mailer'\n{config}")).exits(0);
    cluster
}

/// Promises both nodes to a job at the end of a short gap. The jobs, which are held, each get a
/// slice in it, and are held again.
fn slice_before_a_wide_job(cluster: &Cluster, jobs: &[u64]) {
    let now = Timestamp::now().as_second();
    let [begin, promised] = [0, 3].map(|margin| {
        (Timestamp::from_second(now + margin).unwrap() + GAP).strftime("%FT%T").to_string()
    });
    let options = format!("-N2 --exclusive -t10 --begin={begin} --start-by={promised}");
    let gate = cluster.gate(&begin);
    let wide = cluster
        .submit(&options, &format!("date -u +%FT%T > began-$SLURM_JOB_ID; read _ < {begin}"));
    for job in jobs {
        cluster.ok(&format!("scontrol release {job}"));
        assert_eq!(cluster.queued(*job, "%T"), "RUNNING");
    }
    let began = cluster.await_line(&format!("began-{wide}"));
    assert!(began <= promised, "promised {promised}, began {began}");
    jobs.iter().for_each(|job| _ = cluster.ok(&format!("scontrol hold {job}")));
    gate.admit(1);
    assert_eq!(cluster.ending(wide), "COMPLETED|0:0");
}

fn attempts(cluster: &Cluster, job: u64) -> String {
    cluster.ok(&format!("sacct -DXPn -j {job} -o state")).replace('\n', " ")
}

fn output(cluster: &Cluster, job: u64) -> String {
    cluster.read(&format!("slurm-{job}.out"))
}

fn undisturbed_output(cluster: &Cluster, script: &str) -> String {
    let job = cluster.ok(&format!("sbatch --parsable --wait {script} {STEPS} 0")).parse().unwrap();
    assert_eq!(attempts(cluster, job), "COMPLETED");
    let whole = output(cluster, job);
    assert_eq!(whole.lines().count(), STEPS, "{whole}");
    whole
}

#[test]
fn three_slices_give_the_output_of_one_run_and_the_wide_jobs_start_on_time() {
    let cluster = example(1, "");
    let scripts = ["primes.sh", "pi.py"];
    let wholes = scripts.map(|script| undisturbed_output(&cluster, script));
    // It is too slow to finish in a gap, and has no pauses once it has none to fit.
    let jobs = scripts.map(|script| {
        let line = format!(
            "$DULY_DIR/bin/srun -o starts-%j echo $DULY_SAVES ${{DULY_SLICE:+sliced}}
             pause=${{DULY_SLICE:+0.1}}; exec ./{script} {STEPS} ${{pause:-0}}"
        );
        cluster.submit("--hold --checkpointable -t60 --mail-type=ALL", &line)
    });
    let mut done = [0; 2];
    for _ in 0..2 {
        slice_before_a_wide_job(&cluster, &jobs);
        let lines = jobs.map(|job| output(&cluster, job).lines().count());
        assert!((0..2).all(|it| done[it] < lines[it] && lines[it] < STEPS), "{done:?} {lines:?}");
        done = lines;
    }
    for (job, whole) in jobs.into_iter().zip(wholes) {
        cluster.ok(&format!("scontrol release {job}"));
        assert_eq!(cluster.ending(job), "COMPLETED|0:0");
        assert_eq!(attempts(&cluster, job), "REQUEUED REQUEUED COMPLETED");
        assert_eq!(cluster.read(&format!("starts-{job}")), "0 sliced\n1 sliced\n2\n");
        assert_eq!(output(&cluster, job), whole);
    }
    let mails =
        |word| if cluster.has("mail") { cluster.read("mail").matches(word).count() } else { 0 };
    until("both ends are mailed", || mails("Ended") == 2);
    assert_eq!([mails("Began"), mails("Requeued")], [2, 0], "{}", cluster.read("mail"));
    cluster.ok("duly verify");
    cluster.ok("duly ledger check");
}

#[test]
fn a_job_that_does_not_save_is_stopped_on_time_told_and_not_sliced_again() {
    let cluster = example(3, "");
    let _never = cluster.gate("never");
    let cases = [
        ("trap '' USR1 TERM", "did not exit in time"),
        (":", "was killed by signal USR1"),
        ("trap 'exit 1' USR1", "exited with status 1,"),
    ];
    let line = |trap| format!("{trap}; [ -z \"$DULY_SLICE\" ] || read _ < never");
    let submit = |trap| {
        cluster.submit("--hold --checkpointable -t60 --mem=100M --mail-type=FAIL", &line(trap))
    };
    let jobs = cases.map(|(trap, _)| submit(trap));
    let savers =
        ["trap 'exit 85' USR1", "trap '$DULY_DIR/bin/scontrol requeue $SLURM_JOB_ID; exit 1' USR1"]
            .map(submit);
    slice_before_a_wide_job(&cluster, &[&jobs[..], &savers].concat());
    for job in savers {
        assert_has(
            &cluster.ok(&format!("sacct -DXPn -j {job} -o systemcomment")),
            &["slice ended"],
        );
        assert!(!output(&cluster, job).contains("has lost"), "{}", output(&cluster, job));
    }

    let next_gap =
        cluster.submit("-N2 --exclusive -t10 --begin=now+600 --start-by=now+610", "true");
    for (job, (_, cause)) in jobs.into_iter().zip(cases) {
        let told = output(&cluster, job);
        assert_has(&told, &["has lost this slice", cause, "will not be sliced or moved again"]);
        assert_eq!(told.lines().count(), 1, "{told}");
        assert_has(&cluster.ok(&format!("sacct -DXPn -j {job} -o systemcomment")), &[cause]);
        cluster.ok(&format!("scontrol release {job}"));
        assert_eq!(cluster.queued(job, "%T %l"), "PENDING 1:00:00");
    }
    cluster.ok(&format!("scancel {next_gap}"));
    for job in jobs {
        assert_eq!(cluster.ending(job), "COMPLETED|0:0");
        assert_eq!(attempts(&cluster, job), "REQUEUED COMPLETED");
    }
    let is_mailed = || cluster.read("mail").matches("will not be sliced").count() == 3;
    until("all losses are mailed", || cluster.has("mail") && is_mailed());
    assert_eq!(cluster.read("mail").matches("Slice lost").count(), 3);
    assert_has(&cluster.read("mail"), &cases.map(|(_, cause)| cause));
    cluster.ok("duly verify");
}

#[test]
fn a_moved_job_saves_frees_its_node_at_once_and_goes_on_elsewhere() {
    let cluster = example(2, "[packing]\nmoves = true\n");
    let _never = cluster.gate("never");
    let line = format!(
        "echo $SLURMD_NODENAME >> nodes
         exec ./primes.sh {STEPS} $([ $DULY_SAVES = 0 ] && echo 1 || echo 0)"
    );
    // Its time to save outlasts the test, so the move has to end when it exits.
    let moved = cluster.launch("--checkpointable --signal=B:USR1@130 -t600 --mem=100M", &line);
    let first = cluster.await_line("nodes");
    let other = if first == "n1" { "n2" } else { "n1" };
    cluster.launch(&format!("-w {other} -t600 --mem=100M"), "read _ < never");
    cluster.await_line(&format!("slurm-{moved}.out"));

    let wide = cluster.submit("-c2 -t10 --mem=100M", "true");
    assert_eq!(cluster.ending(wide), "COMPLETED|0:0");
    assert_eq!(cluster.accounted(wide, "nodelist"), first);
    assert_eq!(cluster.ending(moved), "COMPLETED|0:0");
    assert_eq!(attempts(&cluster, moved), "REQUEUED COMPLETED");
    assert_eq!(cluster.read("nodes"), format!("{first}\n{other}\n"));
    assert_eq!(output(&cluster, moved), undisturbed_output(&cluster, "primes.sh"));
    cluster.ok("duly verify");
}
