use std::io::Write;
use std::net::TcpListener;
use std::thread;

use super::{IMAGE, Site};

#[test]
fn an_isolated_job_cannot_reach_a_listener_on_its_host() {
    let site = Site::new();
    site.import_image();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let call =
        format!("busybox nc 127.0.0.1 {} 2>&1 </dev/null", listener.local_addr().unwrap().port());
    thread::spawn(move || {
        listener.incoming().for_each(|it| _ = it.unwrap().write_all(b"reached\n"))
    });
    site.put("call", &format!("{call} | grep -o -e reached -e refused"), 0o644);
    let cases = [
        ("", "sh call", "reached"),
        ("--container=bundle", "sh call", "reached"),
        ("--isolate-network", "sh call", "refused"),
        ("--isolate-network --container=bundle", "sh call", "refused"),
        (&format!("--isolate-network {IMAGE}"), "sh call", "refused"),
        ("-p sealed", "sh call", "refused"),
        ("-p sealed -N2", "srun sh call", "refused\nrefused"),
        ("", "srun --isolate-network sh call; srun sh call", "refused\nreached"),
    ];
    for (job, expected) in cases.map(|(options, script, it)| (site.queue(options, script), it)) {
        assert_eq!(site.result(job).1.trim(), expected, "job {job}");
    }
}

#[test]
fn an_isolated_jobs_steps_share_its_loopback() {
    let site = Site::new();
    let script = "busybox nc -l -p 7000 -e echo inside &
        until srun -Q busybox nc 127.0.0.1 7000 2>/dev/null </dev/null; do :; done";
    let job = site.queue("--isolate-network", script);
    assert_eq!(site.result(job), ("COMPLETED|0:0".into(), "inside\n".into()));
}

#[test]
fn a_rule_of_the_policy_isolates_the_jobs_that_it_matches() {
    let cluster = crate::harness::Cluster::new();
    cluster.write("policy.toml", include_str!("../../../../../examples/policies/coursework.toml"));
    cluster.configure("policy = 'policy.toml'").exits(0);
    let network = |options| {
        cluster.run(&format!("srun {options} readlink /proc/self/ns/net")).exits(0).out.clone()
    };
    assert_eq!(network("-A research"), network(""));
    assert_ne!(network("-A course-ml"), network(""));
}
