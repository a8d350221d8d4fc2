//! Two controllers on PostgreSQL, in one directory.

use std::fs;

use rustix::process::{Pid, Signal};

use crate::database::Postgres;
use crate::harness::{Cluster, ONE_NODE, assert_has, process, until};

fn with_standby(server: &Postgres) -> Cluster {
    let (cluster, url) = (Cluster::new(), server.new_database());
    cluster.write("cluster.toml", ONE_NODE);
    let up = format!("duly up --detach --config cluster.toml --controllers 2 --store '{url}'");
    cluster.run(&up).exits(0).says(&["1 standby controller"]);
    cluster
}

fn leader(cluster: &Cluster) -> Option<Pid> {
    fs::read_to_string(cluster.dir.join("controller.pid")).ok().map(|it| process::parse(&it))
}

pub fn await_successor(cluster: &Cluster, former: Pid) {
    until("another controller leads", || leader(cluster).is_some_and(|it| it != former));
    until("it answers", || cluster.run("sinfo").code == Some(0));
}

#[test]
fn a_standby_takes_over_and_running_steps_and_waiting_commands_go_on() {
    let cluster = with_standby(Postgres::shared());
    let gate = cluster.gate("gate");
    let job = cluster.launch(
        "-n4",
        ". $DULY_DIR/env; srun -n1 sh -c 'echo > began; read _ < gate' && srun -n1 true",
    );
    cluster.await_line("began");
    let (next, first) = (cluster.submit("", "true"), cluster.controller());
    let waiting = cluster.start(&format!("duly wait {job} {next}"));

    process::kill(first);
    await_successor(&cluster, first);
    assert_eq!(cluster.queued(job, "%T"), "RUNNING");
    gate.admit(1);
    waiting.finish().exits(0);
    let steps = cluster.ok(&format!("sacct -Pn -j {job} -o state"));
    assert_eq!(steps.lines().collect::<Vec<_>>(), ["COMPLETED"; 4]);

    let second = cluster.controller();
    cluster.run("duly up --detach").exits(0).says(&["is up", "1 standby controller"]);
    assert_eq!(cluster.controller(), second);
    process::signal(second, Signal::TERM);
    await_successor(&cluster, second);
    assert_eq!(cluster.submit("-W", "true"), next + 1);
    cluster.run("duly verify").exits(0);
}

#[test]
fn a_node_that_has_yet_to_find_the_new_leader_is_not_shown_down_and_gets_no_job() {
    let cluster = with_standby(Postgres::shared());
    let (first, agent) = (cluster.controller(), cluster.agent("n1"));
    process::signal(agent, Signal::STOP);
    process::signal(first, Signal::TERM);
    await_successor(&cluster, first);
    let job = cluster.submit("", "true");
    let seen = (cluster.ok("sinfo -h -o %T"), cluster.queued(job, "%T"));
    process::signal(agent, Signal::CONT);
    assert_eq!(seen, ("idle".into(), "PENDING".into()));
    assert_eq!(cluster.ending(job), "COMPLETED|0:0");
}

#[test]
fn a_configuration_outlasts_a_database_that_goes_away_at_the_start_and_is_on_record() {
    let (cluster, server) = (Cluster::new(), Postgres::shared());
    let url = server.new_database();
    cluster.write("cluster.toml", ONE_NODE);
    cluster.ok(&format!("duly up --detach --config cluster.toml --store '{url}'"));
    cluster.ok("duly down");
    // The next commit, and only that, loses its connection.
    server.sql(
        &url,
        "CREATE SEQUENCE writes; GRANT ALL ON writes TO PUBLIC;
        CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('writes') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER once BEFORE INSERT ON journal FOR EACH ROW EXECUTE FUNCTION hang_up()",
    );
    cluster.configure(ONE_NODE.replace("n1", "n[1-2]")).exits(0).says(&["2 nodes"]);
    let log = fs::read_to_string(cluster.dir.join("log/controller.log")).unwrap();
    assert_has(&log, &["the lead is given up", "differs from the stored one"]);
    let acts = cluster.ok("sacctmgr -nP show transactions action=modify format=action,info");
    assert!(acts.starts_with("Modify Clusters|nodes") && acts.lines().count() == 1, "{acts}");
}

#[test]
fn a_paused_leader_is_replaced_and_wakes_as_a_standby() {
    let cluster = with_standby(Postgres::shared());
    let paused = cluster.controller();
    process::signal(paused, Signal::STOP);
    // It reaches the paused leader first, which reads it on waking and must record nothing.
    let submission = cluster.start("sbatch --parsable -W -J once --wrap 'echo >> runs'");
    await_successor(&cluster, paused);
    let outcome = submission.finish();
    process::signal(paused, Signal::CONT);
    outcome.exits(0);

    let log = || fs::read_to_string(cluster.dir.join("log/controller.log")).unwrap();
    until("the old leader has stepped down", || log().contains("no longer leads"));
    let successor = cluster.controller();
    process::kill(successor);
    await_successor(&cluster, successor);
    assert_eq!(cluster.controller(), paused);
    assert_eq!(cluster.ok("sacct -XPn -o jobname,state"), "once|COMPLETED");
    assert_eq!(cluster.read("runs"), "\n");
    cluster.run("duly verify").exits(0);
}

#[test]
fn with_the_database_away_jobs_go_on_and_submissions_fail_until_it_is_back() {
    let server = Postgres::new();
    let cluster = with_standby(&server);
    let gate = cluster.gate("gate");
    let job = cluster.launch("", "read _ < gate; echo > passed; $DULY_DIR/bin/srun true");
    server.crash();

    cluster.run("sbatch -J lost --wrap true").is_refusal(&["the database cannot be reached"]);
    let words = ["Unable to connect to database", "cannot be reached", "once the database is back"];
    cluster.run("sbatch -J lost --wrap true").is_refusal(&words);
    assert_eq!(cluster.queued(job, "%T"), "RUNNING");
    gate.admit(1);
    cluster.await_line("passed");

    server.start();
    until("the job is over", || cluster.run(&format!("duly wait {job}")).code == Some(0));
    assert_eq!(cluster.submit("-W", "true"), job + 1);
    cluster.run("duly verify").exits(0);
}

#[test]
fn the_store_and_the_count_are_remembered_and_the_queue_outlasts_a_stop() {
    let cluster = with_standby(Postgres::shared());
    let held = cluster.submit("-H", "true");
    let listed = cluster.ok("duly store controllers");
    let roles: Vec<_> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(roles, ["leader", "standby"], "{listed}");
    cluster.run("duly down").exits(0);
    until("no process is left", || cluster.processes().is_empty());
    cluster.run("duly up --detach").exits(0).says(&["1 standby controller"]);
    assert_eq!(cluster.queued(held, "%r"), "JobHeldUser");
    assert!(!cluster.run("duly up --detach --controllers 1").exits(0).err.contains("standby"));
}

#[test]
fn a_store_that_cannot_serve_is_refused_with_its_cause() {
    let (cluster, url) = (Cluster::up(ONE_NODE), Postgres::shared().new_database());
    let up = |options: &str| cluster.run(&format!("duly up --detach {options}"));
    up("--controllers 2").is_refusal(&["a standby needs a PostgreSQL store"]);
    up(&format!("--store '{url}'")).is_refusal(&["running on another store"]);
    cluster.run("duly down").exits(0);
    up(&format!("--store '{url}'")).is_refusal(&["duly store migrate"]);

    let refused = up(&format!("--store '{}'", url.replace(crate::database::PASSWORD, "mistyped")));
    assert_has(&refused.exits(1).err, &["password"]);
    assert!(!refused.err.contains("mistyped"), "{refused:?}");
    up("").exits(0);
}
