//! Where and when the server listens.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use super::client::Client;
use crate::database::Postgres;
use crate::harness::{Cluster, ONE_NODE, process, until};

/// A command that writes `NAME.crt` and `NAME.key`.
pub fn make_certificate(name: &str) -> String {
    format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -keyout {name}.key -out {name}.crt"
    )
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
fn up_names_its_address_and_takes_another_port_if_its_own_is_gone() {
    let cluster = Cluster::new();
    let up = cluster.configure(ONE_NODE);
    let first = Client::of(&cluster).address;
    up.exits(0).says(&[&format!("The dashboard is at http://{first},")]);
    assert_eq!(cluster.ok("sh -c '. $DULY_DIR/env; echo $DULY_URL'"), format!("http://{first}"));
    assert!(first.starts_with("127.0.0.1:"));
    let token = cluster.ok("duly token");
    cluster.ok("duly down");

    let _taken = TcpListener::bind(&first);
    cluster.up_again();
    let api = Client::of(&cluster).with_token(&token);
    assert_ne!(api.address, first);
    api.get("/me").is(200);
    assert!(cluster.ok("duly web").starts_with(&format!("http://{}/sign-in?token=", api.address)));
    cluster.run("duly web --http 127.0.0.1").is_refusal(&["for a saved run"]);
}

#[test]
fn the_port_and_the_tokens_pass_to_the_next_leader() {
    let (cluster, url) = (Cluster::new(), Postgres::shared().new_database());
    cluster.write("cluster.toml", ONE_NODE);
    cluster.ok(&format!("duly up --detach --config cluster.toml --controllers 2 --store '{url}'"));
    let (api, first) =
        (Client::of_owner(&cluster).with("Idempotency-Key: once"), cluster.controller());
    api.submit(&["--hold"]).is(201);
    let log = std::fs::read_to_string(cluster.dir.join("log/controller.log")).unwrap();
    let standby = Client::at(log.rsplit_once("own health is at ").unwrap().1);
    let health = || ["healthz", "readyz"].map(|it| standby.send(&format!("GET /{it}"), "").status);
    assert_eq!(health(), [200, 503]);
    standby.get("/jobs").fails(503, "does not lead");
    process::signal(first, Signal::TERM);
    process::await_end(first);
    until("another controller answers", || cluster.run("sinfo").code == Some(0));
    assert_eq!((Client::of(&cluster).address, health()), (api.address.clone(), [200, 200]));
    assert_eq!(api.submit(&["--hold"]).is(201)["id"], 1);
    assert_eq!(api.column("/jobs?ended_since=2000-01-01T00:00:00Z", "jobs", "id"), [1]);
}

#[test]
fn a_controller_listens_only_if_told_and_schedules_without_its_port() {
    let cluster = Cluster::new();
    for name in ["one", "two"] {
        cluster.ok(&format!("sh -c '{}'", make_certificate(name)));
    }
    for (options, cause) in [
        ("--http 192.0.2.1", "needs TLS"),
        ("--http 127.0.0.1:0", "not 0"),
        ("--http 127.0.0.1 --http-certificate one.crt --http-key two.key", "two.key"),
        ("--http 127.0.0.1 --http-certificate one.key --http-key one.key", "no certificate"),
    ] {
        cluster.run(&format!("duly controller {options}")).is_refusal(&[cause]);
    }
    let with_controller = |options: &str, check: &mut dyn FnMut()| {
        let controller = cluster.start(&format!("duly controller {options}"));
        until("it answers", || cluster.run("sinfo").code == Some(0));
        check();
        process::signal(controller.pid, Signal::TERM);
        controller.finish().exits(0);
    };
    with_controller("", &mut || cluster.run("duly token").is_refusal(&["serves no HTTP"]));

    let mut taken = Some(TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.as_ref().unwrap().local_addr().unwrap();
    with_controller(&format!("--http {address}"), &mut || {
        cluster.submit("--hold", "true");
        taken = None;
        until("it has the port", || TcpStream::connect(address).is_ok());
        let anybody = Client::at(&format!("http://{address}"));
        for path in ["/openapi.json", "/changes", "/metrics"] {
            anybody.send(&format!("GET {path}"), "").fails(401, "duly token");
        }
        assert_eq!(anybody.send("GET /", "").status, 401);
        anybody.with_token(&cluster.ok("duly token")).get("/jobs/1").is(200);
    });
}

#[test]
fn a_saved_run_is_served_to_whoever_has_the_link() {
    let cluster = Cluster::new();
    cluster.write("cluster.toml", ONE_NODE);
    cluster.write(
        "day.scenario",
        "09:00 user=ann runs=30:00 sbatch -c4 -t60\n09:01 user=zed sbatch -c4 -t60\n",
    );
    cluster.ok("duly sim day.scenario --config cluster.toml --save saved");
    cluster.run("duly token --dir saved").is_refusal(&["duly web"]);
    let mut command = cluster.command("duly web --dir saved");
    let mut web = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut link = String::new();
    BufReader::new(web.stdout.take().unwrap()).read_line(&mut link).unwrap();

    let anybody = Client::at(&link);
    anybody.get("/jobs").fails(401, "token");
    let api = anybody.with_token(link.trim_end().rsplit('=').next().unwrap());
    assert_eq!(api.column("/jobs?state=COMPLETED&limit=1", "jobs", "user"), ["ann", "zed"]);
    assert_eq!(api.get("/jobs/2/audit").is(200)["replay_exact"], true);
    assert_eq!(api.get("/nodes/n1").is(200)["cpus"], 4);
    api.post("/jobs/2/cancel", &json!({})).fails(403, "read-only");
    web.kill().unwrap();
    web.wait().unwrap();
}
