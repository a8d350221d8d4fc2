//! A cluster of several machines: joining, revoking, clocks, and steps between hosts.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::hosts::{Machine, Site};
use crate::harness::{STRANGERS, assert_has, is_root, process, until};

const ALICE: u32 = STRANGERS[0];
const BOB: u32 = STRANGERS[1];
const ONE: &str = "[[nodes]]\nnames = 'n1'\ncpus = 1\nmemory = 200\n";
const TWO: &str = "[[nodes]]\nnames = 'n[1-2]'\ncpus = 1\nmemory = 200\n";

fn uid(wanted: u32) -> u32 {
    if is_root() { wanted } else { rustix::process::geteuid().as_raw() }
}

fn listed(head: &Machine, name: &str) -> Value {
    let list: Value = serde_json::from_str(&head.ok("duly host list --json")).unwrap();
    let hosts = list["hosts"].as_array().unwrap();
    hosts.iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
}

fn is_responding(head: &Machine, node: &str) -> bool {
    !head.ok(&format!("sinfo -h -n {node} -o %T")).ends_with('*')
}

#[test]
fn a_token_lets_one_host_in_once() {
    let site = Site::new(&["head", "n1", "n2"]);
    let [head, n1, n2] = ["head", "n1", "n2"].map(|it| site.host(it));
    site.write("cluster.toml", ONE);
    head.start_controller("--config cluster.toml");
    head.await_controller();
    head.run("duly host token n9").is_refusal(&["no node n9", "--login"]);
    head.run("duly host token n1 --login").is_refusal(&["n1 is a node"]);
    head.run("duly host token ../x --login").is_refusal(&["letters, digits"]);
    head.run("duly host token n1 --valid-for 8d").is_refusal(&["7 days"]);
    head.run("duly host revoke n1").is_refusal(&["no host n1"]);

    // The agent may be started first, as a systemd unit is.
    n1.start_agent("");
    let replaced = head.ok("duly host token n1");
    let join = head.invite("n1", "");
    n1.run(&replaced).is_refusal(&["spent, replaced or too old"]);
    n1.run(&join[..join.len() - 4]).is_refusal(&["damaged"]);
    head.run(&join).is_refusal(&["is a controller's directory"]);
    n1.run(&join).exits(0).says(&["Joined as node n1"]);
    n1.run(&join).exits(0);
    n2.run(&join).is_refusal(&["spent, replaced or too old"]);
    head.await_idle_nodes();
    n1.run("duly agent").is_refusal(&["already running"]);
    for line in ["duly up --detach", "duly controller"] {
        n1.run(line).is_refusal(&["has joined a cluster"]);
    }

    n1.await_controller();
    n1.ok_as(ALICE, "sbatch -W -o out --wrap 'id -u'");
    assert_eq!(site.await_line("out"), uid(ALICE).to_string());
    until("n1 has checked in", || listed(head, "n1")["address"] == format!("{}:7818", n1.address));
    assert_has(&head.ok("duly host list"), &["CLOCK", "n1    compute  "]);
    if is_root() {
        n1.run("duly host token n1 --trusted").is_refusal(&["only"]);
        head.run_as(ALICE, "duly host token n1").is_refusal(&["only"]);
        let secret = format!("cat {}/host/identity", n1.dir.display());
        n1.run_as(ALICE, &secret).is_refusal(&["Permission denied"]);
    }
    head.run("srun true").exits(1).says(&["has not joined the cluster"]);
}

#[test]
fn steps_terminals_and_files_reach_other_hosts() {
    let site = Site::up(&["head", "login", "n1", "n2"], TWO);
    let login = site.host("login");
    let mut lines: Vec<_> = (login.ok_as(ALICE, "srun -N2 sh -c 'echo $SLURMD_NODENAME $(id -u)'"))
        .lines()
        .map(String::from)
        .collect();
    lines.sort();
    assert_eq!(lines, ["n1", "n2"].map(|node| format!("{node} {}", uid(ALICE))));
    login.run_as(ALICE, "srun -w n2 sh -c 'exit 7'").exits(7);
    assert_has(&login.ok_as(ALICE, "script -qec 'srun --pty -w n2 tty' /dev/null"), &["/dev/pts/"]);
    assert_has(&login.ok_as(ALICE, "duly top"), &["PLAN  2 nodes"]);
    let through = "sh -c 'head -c 3000000 /dev/zero | srun -w n2 cat | wc -c'";
    assert_eq!(login.ok_as(ALICE, through), "3000000");
    // Input that nobody reads must not cost the task's output or its exit.
    let unread = login.run_as(ALICE, "sh -c 'yes | srun -w n2 sh -c \"echo done; exit 3\"'");
    assert_eq!(unread.exits(3).out, "done\n");

    let caller = if is_root() { login.address.to_string() } else { "127.0.0.1".into() };
    assert_eq!(login.ok_as(ALICE, "srun printenv SLURM_LAUNCH_NODE_IPADDR"), caller);

    site.write("parcel", "content\n");
    login.ok_as(ALICE, "salloc -w n2 sbcast parcel copy");
    assert_eq!(site.await_line("copy"), "content");

    let gate = site.gate("gate");
    let script = "srun sh -c \"echo >> began; read _ < gate\"";
    let job = login.ok_as(ALICE, &format!("sbatch --parsable -N2 --wrap '{script}'"));
    until("both tasks run", || fs::read(site.work.join("began")).is_ok_and(|it| it.len() == 2));
    let sample = format!("sstat -Pn -j {job}.0 -o ntasks");
    assert_eq!(login.ok_as(ALICE, &sample), "2");
    if is_root() {
        for stranger in [BOB, 0] {
            login.run_as(stranger, &sample).says(&["permission denied"]);
        }
    }
    let pids = |host| site.host(host).run_as(ALICE, "scontrol listpids").out.lines().count();
    assert!(pids("login") == 1 && pids("n2") > 1 && pids("n1") > pids("n2"));
    gate.admit(2);
    login.ok_as(ALICE, &format!("duly wait {job}"));
}

#[test]
fn mpi_ranks_find_each_other_across_hosts() {
    let site = Site::up(&["head", "login", "n1", "n2"], TWO);
    let (login, device) = (site.host("login"), if is_root() { "eth0" } else { "lo" });
    site.write("allreduce.c", include_str!("mpi/allreduce.c"));
    login.ok("mpicc.openmpi -o allreduce allreduce.c");
    let outcome = login.run_as(
        ALICE,
        &format!(
            "env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include={device} \
             OMPI_MCA_mpi_yield_when_idle=1 srun --mpi=pmix -N2 ./allreduce"
        ),
    );
    let mut lines: Vec<_> = outcome.exits(0).out.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["0 2 1 1 0 n1", "1 2 1 1 0 n2"]);
}

#[test]
fn a_running_step_outlasts_its_agents_and_the_controller() {
    let site = Site::up(&["head", "login", "n1"], ONE);
    let [head, login, n1] = ["head", "login", "n1"].map(|it| site.host(it));
    let gate = site.gate("gate");
    let step = login.start_as(ALICE, "srun sh -c 'echo > began; read _ < gate; echo after'");
    site.await_line("began");
    let relays = [login, n1].map(Machine::relay);
    [head, login, n1].iter().for_each(|it| process::kill(it.daemon()));
    head.start_controller("");
    for (host, old) in [login, n1].into_iter().zip(relays) {
        host.start_agent("");
        until("the relay is replaced", || host.relay() != old);
        assert!(process::is_alive(old));
    }
    gate.admit(1);
    assert_eq!(step.finish().exits(0).out, "after\n");
    relays.into_iter().for_each(process::await_end);

    process::kill(n1.relay());
    assert_eq!(login.ok_as(ALICE, "srun echo again"), "again");
}

#[test]
fn revoking_cuts_a_host_off_until_it_joins_again() {
    let site = Site::up(&["head", "login", "n1"], ONE);
    let [head, login, n1] = ["head", "login", "n1"].map(|it| site.host(it));
    let _never = site.gate("never");
    let step = login.start_as(ALICE, "srun sh -c 'echo $$ > task; read _ < never'");
    let task = process::parse(&site.await_line("task"));
    head.ok("duly host revoke login");
    process::await_end(task);
    login.run_as(ALICE, "squeue").is_refusal(&["host login is revoked"]);
    assert_ne!(step.finish().code, Some(0));
    head.await_idle_nodes();

    head.ok("duly host revoke n1");
    until("n1 is out of touch", || !is_responding(head, "n1"));
    until("n1 says why", || n1.log().contains("host n1 is revoked"));
    assert_eq!(head.ok("duly host list").lines().count(), 1);

    // A new controller knows of both.
    process::kill(head.daemon());
    head.start_controller("");
    head.await_controller();
    login.run_as(ALICE, "squeue").is_refusal(&["host login is revoked"]);
    site.join("head", "n1", "");
    site.join("head", "login", "--login --trusted");
    login.await_controller();
    head.await_idle_nodes();
    assert_eq!(login.ok("srun id -u"), uid(0).to_string());
    assert_eq!(listed(login, "login")["trusted"], true);
}

#[test]
fn certificates_renew_themselves_whatever_the_clocks_say() {
    let site = Site::new(&["head", "login", "n1"]);
    let [head, login, n1] = ["head", "login", "n1"].map(|it| site.host(it));
    site.write("cluster.toml", ONE);
    head.start_controller("--config cluster.toml --certificate-life 3h");
    head.await_controller();
    let library =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(fs::exists(&library).unwrap(), "libfaketime is missing");
    let skewed = |hours: i64| {
        format!("env LD_PRELOAD={library} FAKETIME={hours:+}h FAKETIME_DONT_FAKE_MONOTONIC=1")
    };
    // By n1's own clock, each certificate has expired when it is made.
    for (host, hours, options) in [(n1, 5, ""), (login, -5, "--login")] {
        let join = head.invite(&host.name, options);
        let (token, relay) = (join.rsplit(' ').next().unwrap(), host.relay_options());
        host.start_daemon(&format!("{} duly agent --join {token} {relay}", skewed(hours)));
        until("the skew is measured", || {
            let skew = listed(head, &host.name)["clock_skew_ms"].as_i64();
            skew.is_some_and(|it| (it - hours * 3_600_000).abs() < 2000)
        });
    }
    assert_has(&head.log(), &["the clock of host n1 is", "ahead of the controller's"]);
    head.await_idle_nodes();
    assert_eq!(login.ok_as(ALICE, &format!("{} srun echo in time", skewed(-5))), "in time");
    let later = format!("{} sbatch --parsable --begin now+1hour --wrap true", skewed(-5));
    let job = login.ok_as(ALICE, &later);
    assert_eq!(head.ok(&format!("squeue -h -j {job} -o %r")), "BeginTime");

    // Beside the new life, less than two thirds is left of each.
    let expiry = |name| listed(head, name)["certificate_expires"].as_str().map(String::from);
    let before = ["n1", "login"].map(|name| (name, expiry(name)));
    process::kill(head.daemon());
    head.start_controller("--certificate-life 5h");
    head.await_controller();
    until("both are renewed", || before.iter().all(|(name, old)| expiry(name) > *old));
    process::kill(n1.daemon());
    n1.start_agent("");
    assert_eq!(login.ok_as(ALICE, "srun echo renewed"), "renewed");
}

#[test]
fn a_link_that_falls_silent_is_dropped_and_made_again() {
    let site = Site::up(&["head", "login", "n1", "n2"], TWO);
    let [head, login, n1, n2] = ["head", "login", "n1", "n2"].map(|it| site.host(it));
    let gate = site.gate("gate");
    let step = login.start_as(ALICE, "srun -w n1 sh -c 'echo > began; read _ < gate; echo after'");
    site.await_line("began");
    process::signal(n2.daemon(), Signal::STOP);
    if is_root() {
        site.cut("n1");
        let unsent = n1.start_as(ALICE, "sbatch --wrap true");
        until("n1 is missed", || !is_responding(head, "n1"));
        until("n1 misses the controller", || n1.log().contains("fallen silent"));
        let unsent = unsent.finish();
        unsent.is_refusal(&["no controller answers", &head.address.to_string()]);
        assert!(!unsent.err.contains("unknown"), "{unsent:?}");
        site.mend("n1");
    }
    until("n2 is missed", || !is_responding(head, "n2"));
    process::signal(n2.daemon(), Signal::CONT);
    gate.admit(1);
    assert_eq!(step.finish().exits(0).out, "after\n");
    head.await_idle_nodes();
}
