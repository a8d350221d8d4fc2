use std::fs;

use super::Site;
use crate::harness::{assert_has, process, until};

impl Site {
    fn reservations(&self) -> usize {
        fs::read_dir(self.dir.join("nodes/n1/launcher")).unwrap().count()
    }

    fn count_calls(&self, operation: &str) -> usize {
        self.read("calls").lines().filter(|line| *line == operation).count()
    }

    fn supervisor(&self) -> rustix::process::Pid {
        let is_agents = |pid: &_| {
            let stat = fs::read_to_string(process::entry(*pid, "stat")).unwrap_or_default();
            let parent = stat.rsplit(") ").next().and_then(|it| it.split(' ').nth(1));
            parent.is_some_and(|it| process::parse(it) == self.agent("n1"))
        };
        process::naming(&self.dir.join("nodes/n1/spool")).into_iter().find(is_agents).unwrap()
    }
}

#[test]
fn the_shipped_adapter_passes_the_kit_and_a_faulty_one_does_not() {
    let site = Site::new();
    let report = site.ok("duly launcher check adapter.py --node n1");
    assert_eq!(report.lines().filter(|line| line.starts_with("ok ")).count(), 10, "{report}");

    let faulty = super::ADAPTER.replace("os.umask(request[\"umask\"])", "pass");
    site.put("faulty.py", &faulty, 0o755);
    let report = site.run("duly launcher check faulty.py --node n1");
    let failed: Vec<_> =
        report.exits(1).out.lines().filter(|it| it.starts_with("FAILED")).collect();
    assert!(matches!(failed[..], [only] if only.contains("|0022|")), "{}", report.out);
}

#[test]
fn a_job_is_reserved_confirmed_launched_and_released_in_that_order() {
    let site = Site::new();
    // As after the loss of a spool.
    let orphan = site.dir.join("nodes/n1/launcher/r-duly%3An1%3A99.1");
    site.result(site.queue("-p vendor -w n1", "true"));
    let mut calls: Vec<_> = site.read("calls").lines().map(String::from).collect();
    calls.dedup();
    assert_eq!(calls.join(" "), "inventory reserve confirm launch status release");

    fs::create_dir(&orphan).unwrap();
    let terms = serde_json::json!({"uid": 0, "gid": 0, "lapses": 1e12});
    fs::write(orphan.join("terms"), terms.to_string()).unwrap();
    site.result(site.queue("-p vendor -w n1", "true"));
    assert_eq!(site.reservations(), 0);
}

#[test]
fn a_reservation_is_released_after_a_crash_however_long_that_takes() {
    let site = Site::new();
    let job = site.queue("-p vendor -w n1 --no-requeue", "echo $$ > pid; exec sleep 1000");
    let program = process::parse(&site.await_line("pid"));
    let supervisor = site.supervisor();
    process::kill(site.agent("n1"));
    process::kill(supervisor);
    site.write("fail-release", "");
    site.up_again();
    let reasons = || site.ok("sinfo -R -h -o '%n %E'");
    until("n1 is drained", || reasons().starts_with("n1 Release failed (job 1): "));
    assert_has(&reasons(), &["the layer is away"]);
    assert_eq!((site.reservations(), &*site.queued(job, "%i")), (1, "1"));

    fs::remove_file(site.work.join("fail-release")).unwrap();
    site.ending(job);
    assert_eq!((site.reservations(), process::is_alive(program)), (0, false));
    until("n1 is open", || reasons().is_empty());
}

#[test]
fn a_release_copes_with_whatever_a_job_leaves_among_its_launches() {
    let site = Site::new();
    let litter = r#"import os
for name, text in dict(deep="[" * 100000, list="[1]", odd='{"runner": [], "since": 1}').items():
    open("l-" + name, "w").write(text)
open("l-vast", "w").truncate(1 << 36)
os.mkfifo("l-fifo")
os.symlink("/dev/zero", "l-link")
for _ in range(1500):
    os.mkdir("l-nest")
    os.chdir("l-nest")
"#;
    site.put("litter.py", litter, 0o644);
    site.write("fail-release", "");
    let launches = site.dir.join("nodes/n1/launcher/r-duly%3An1%3A1.1/launches");
    let (launches, work) = (launches.display(), site.work.display());
    let job = site.queue("-p vendor -w n1", &format!("cd {launches} && python3 {work}/litter.py"));
    until("n1 is drained", || site.ok("sinfo -R -h -o %E").starts_with("Release failed (job 1)"));
    fs::remove_file(site.work.join("fail-release")).unwrap();
    assert_eq!((&*site.ending(job), site.reservations()), ("COMPLETED|0:0", 0));
    until("n1 is open", || site.ok("sinfo -R -h").is_empty());
}

#[test]
fn a_reservation_that_cannot_be_used_is_released_and_the_job_is_told_why() {
    for operation in ["confirm", "launch"] {
        let site = Site::new();
        site.write(&format!("fail-{operation}"), "");
        let failure = site.failure(site.queue("-p vendor -w n1", "true"));
        assert_has(&failure, &[&format!("launcher's {operation} failed"), "the layer is away"]);
        assert_eq!((site.count_calls("release"), site.reservations()), (1, 0));
        let ran = site.user("srun -p vendor -w n1 true");
        assert!(!ran.exits(1).says(&["the layer is away"]).err.contains("lost"), "{ran:?}");
    }
}

#[test]
fn a_suspension_goes_through_the_adapter() {
    let site = Site::new();
    let job = site.queue("-p vendor -w n1", "echo $$ > pid; exec sleep 1000");
    let status = process::entry(process::parse(&site.await_line("pid")), "status");
    let is_stopped = || fs::read_to_string(&status).unwrap().contains("(stopped)");
    site.ok(&format!("scontrol suspend {job}"));
    until("it has stopped", is_stopped);
    site.ok(&format!("scontrol resume {job}"));
    until("it runs again", || !is_stopped() && site.count_calls("signal") == 2);
}

#[test]
fn a_node_is_drained_while_its_launch_layer_is_away() {
    let site = Site::new();
    site.write("fail-inventory", "");
    let job = site.queue("-p vendor -w n1", "true");
    assert_has(&site.failure(job), &["inventory failed", "the layer is away"]);
    until("n1 is drained", || {
        site.ok("sinfo -h -n n1 -p main -o %E").contains("the layer is away")
    });
    let next = site.queue("-p vendor -w n1", "true");
    fs::remove_file(site.work.join("fail-inventory")).unwrap();
    assert_eq!(site.ending(next), "COMPLETED|0:0");
}
