//! The administrator's guide, step by step.

use std::fs;

use rustix::process::{Pid, Signal};

use crate::database::database_on;
use crate::harness::hosts::{Machine, Site};
use crate::harness::{STRANGERS, assert_has, is_root, process, until};

const HEADS: [&str; 2] = ["head1", "head2"];
const NODES: [&str; 3] = ["n1", "n2", "n3"];
const ALICE: u32 = STRANGERS[0];
const CONFIG: &str = "[[nodes]]\nnames = 'n[1-3]'\ncpus = 1\nmemory = '256M'\n";

fn stop(daemon: Pid) {
    process::signal(daemon, Signal::TERM);
    process::await_end(daemon);
}

fn run_everywhere(login: &Machine) {
    login.await_idle_nodes();
    let mut names: Vec<_> =
        login.ok_as(ALICE, "srun -N3 printenv SLURMD_NODENAME").lines().map(String::from).collect();
    names.sort();
    assert_eq!(names, NODES);
}

#[test]
fn a_cluster_with_a_standby_is_built_upgraded_and_restored() {
    let site = Site::new(&["db", "head1", "head2", "login", "n1", "n2", "n3"]);
    let server = database_on(site.host("db"));
    site.write("cluster.toml", CONFIG);
    let start = |head: &str, url: &str| {
        site.host(head).start_controller(&format!("--config cluster.toml --store '{url}'"))
    };
    let (url, head, login) = (server.new_database(), site.host("head1"), site.host("login"));
    let mut controllers = vec![start("head1", &url)];
    head.await_controller();
    controllers.push(start("head2", &url));
    until("the second stands by", || site.host("head2").log().contains("standing by"));
    for line in ["squeue", "duly host list", "duly verify", "duly logs 1", "duly wait 1"] {
        let refusal = site.host("head2").run(line);
        refusal.is_refusal(&["no controller leads here", "`duly store controllers` names"]);
    }
    for name in NODES.into_iter().chain(["login"]) {
        site.join("head1", name, if name == "login" { "--login --trusted" } else { "" });
        site.host(name).start_agent("");
    }
    login.await_controller();
    assert_has(&login.ok("duly host list"), &NODES);
    run_everywhere(login);

    let gate = site.gate("gate");
    let step = login.start_as(ALICE, "srun -N3 sh -c 'echo > began-$SLURM_PROCID; read _ < gate'");
    (0..3).for_each(|rank| drop(site.await_line(&format!("began-{rank}"))));
    for (position, name) in HEADS.into_iter().enumerate() {
        stop(controllers[position]);
        controllers[position] = start(name, &url);
        let host = site.host([NODES[0], "login"][position]);
        stop(host.daemon());
        host.start_agent("");
        login.await_controller();
    }
    gate.admit(3);
    step.finish().exits(0);

    // From a host that has a controller beside it, whether that leads or not.
    let beside = |head: &str| format!("env DULY_CONTROLLER_DIR={}", site.host(head).dir.display());
    let leader = login.ok(&format!("{} duly store controllers", beside("head2")));
    assert_has(&leader, &["leader"]);
    for (name, ids) in HEADS.into_iter().zip(["7", "9"]) {
        site.write("cluster.toml", format!("first_job_id = {ids}\n{CONFIG}"));
        login.ok(&format!("{} scontrol reconfigure", beside(name)));
        assert_has(
            &login.ok("scontrol show config"),
            &[&format!("FirstJobId              = {ids}")],
        );
    }
    login.run(&format!("{} scontrol reconfigure", beside("db"))).is_refusal(&["has no controller"]);

    let kept = login.ok_as(ALICE, "sbatch --parsable --hold -J kept --wrap 'echo > ran'");
    head.ok("duly store backup backup");
    let later = login.ok_as(ALICE, "sbatch --parsable --wait -J later --wrap true");
    login.ok("duly host revoke n3");
    let url = server.new_database();
    let restore = || head.run(&format!("duly store restore backup --store '{url}'"));
    restore().is_refusal(&["a controller is still running on", "the same job ids"]);
    controllers.into_iter().for_each(stop);
    let restored = restore();
    let next = format!("next job id is {}.", later.parse::<u64>().unwrap() + 1);
    assert_has(&restored.exits(0).says(&["until joined again: n3"]).out, &[&next]);
    HEADS.into_iter().for_each(|name| _ = start(name, &url));
    login.await_controller();
    assert_eq!(login.ok("squeue -h -o %j"), "kept");
    assert!(!login.ok("duly host list").contains("n3"));
    site.host("n3").run("squeue").is_refusal(&["host n3 is revoked"]);
    site.join("login", "n3", "");
    run_everywhere(login);
    login.ok_as(ALICE, &format!("scontrol release {kept}"));
    login.ok_as(ALICE, &format!("duly wait {kept}"));
    assert!(fs::exists(site.work.join("ran")).unwrap());
    login.ok("duly verify");
}

#[test]
fn the_lead_goes_round_until_a_node_reaches_it() {
    let site = Site::new(&["db", "head1", "head2", "n1"]);
    let [head1, head2, n1] = ["head1", "head2", "n1"].map(|it| site.host(it));
    let server = database_on(site.host("db"));
    site.write("cluster.toml", CONFIG.replace("n[1-3]", "n1") + "[health]\nsilence = '12s'\n");
    let options = format!("--config cluster.toml --store '{}'", server.new_database());
    head1.start_controller(&options);
    head1.await_controller();
    head2.start_controller(&options);
    site.join("head1", "n1", "");
    let agent = n1.start_agent("");
    head1.await_idle_nodes();
    let news =
        || String::from_utf8_lossy(&fs::read(n1.dir.join("host/news")).unwrap()).into_owned();
    until("n1 knows of the standby", || news().contains(&head2.address.to_string()));
    let gate = site.gate("gate");
    let job = head1.ok("sbatch --parsable --wrap 'echo >> runs; read _ < gate'");
    site.await_line("runs");

    // Only root can cut one host off from one other.
    let route = |head: &Machine, verb: &str| {
        let path = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";
        head.ok(&format!("env {path} ip route {verb} blackhole {}", n1.address))
    };
    match is_root() {
        true => drop([head1, head2].map(|head| route(head, "add"))),
        false => process::signal(agent, Signal::STOP),
    }
    // The outage is over as the second takes the lead, but that one stays out of reach.
    head2.await_controller();
    assert_has(&head1.log(), &["leaves the lead to a standby"]);
    is_root().then(|| route(head1, "del"));
    until("the second gives way", || head2.log().contains("leaves the lead to a standby"));
    process::signal(agent, Signal::CONT);
    head1.await_controller();
    gate.admit(1);
    head1.ok(&format!("duly wait {job}"));
    assert_eq!(fs::read(site.work.join("runs")).unwrap(), b"\n");
    head1.ok("duly verify");
}
