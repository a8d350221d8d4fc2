//! What a token may do.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::client::{Client, Reply};
use super::serving::make_certificate;
use crate::harness::hosts::{Machine, Site};
use crate::harness::{ADA, BEN, Cluster, ONE_NODE, assert_has, is_root};
use crate::users::with_named_users;

#[test]
fn a_token_has_the_rights_that_its_user_has_at_that_moment() {
    let Some(cluster) = with_named_users(&format!("private_data = ['all']\n{ONE_NODE}"), "") else {
        return;
    };
    let [ada, ben] =
        [ADA, BEN].map(|uid| Client::of(&cluster).with_token(&cluster.ok_as(uid, "duly token")));
    let mut stream = ben.follow("/api/v1/events");
    ada.submit(&["--hold", "-J", "private"]).is(201);
    cluster.ok("scontrol update nodename=n1 state=drain reason=private");
    ben.submit(&["--hold"]).is(201);
    assert_eq!(cluster.ok("squeue -h -S i -o '%u %U'"), format!("ada {ADA}\nben {BEN}"));
    assert_eq!(stream.next().unwrap()["job"], "2");
    assert_eq!(ben.column("/jobs?limit=1", "jobs", "job"), ["2"]);
    for path in ["/jobs/1", "/jobs/1/why", "/jobs/1/audit", "/jobs/1/script"] {
        ben.get(path).fails(404, "there is no job 1");
    }
    ben.post("/jobs/1/cancel", &json!({})).fails(404, "there is no job 1");
    let external = json!({"start_by": "2099-01-01T00:00:00Z", "external": true});
    ben.post("/jobs/2/promises", &external).fails(403, "operator");
    for path in ["/nodes", "/policy"] {
        ben.get(path).fails(403, "only an operator");
    }
    let adas: Value = serde_json::from_str(&cluster.ok_as(ADA, "duly token list --json")).unwrap();
    let revoke = format!("duly token revoke {}", adas["tokens"][0]["id"]);
    cluster.run_as(BEN, &revoke).is_refusal(&["no token"]);
    cluster.run_as(BEN, "duly token list --all").is_refusal(&["only an operator"]);

    cluster.ok("sacctmgr -i add user ben account=root adminlevel=operator");
    assert_eq!(ben.get("/me").is(200)["role"], "operator");
    ben.get("/jobs/1/script").fails(403, "not yours");
    ben.post("/jobs/1/cancel", &json!({})).is(200);
    cluster.ok_as(BEN, &revoke);
    ada.get("/me").fails(401, "revoked");
    assert_eq!(Client::of_owner(&cluster).get("/jobs/1/script").body, "#!/bin/sh\n");
    let acts = cluster.ok("sacctmgr -Pn show transactions format=action,actor");
    assert_has(&acts, &["Add API Token|", "Cancel Jobs|", "Revoke API Token|", "Read Script|root"]);
    cluster.ok("sacctmgr -i modify user ben set adminlevel=none");
    ben.get("/jobs/1").fails(404, "there is no job 1");
}

#[test]
fn a_page_of_jobs_does_not_tell_that_a_private_one_matches() {
    let Some(cluster) = with_named_users(&format!("private_data = ['jobs']\n{ONE_NODE}"), "")
    else {
        return;
    };
    cluster.ok("sacctmgr -i add account lab");
    cluster.ok("sacctmgr -i add user ben account=lab");
    cluster.ok("sacctmgr -i add coordinator account=lab names=ben");
    let ben = Client::of(&cluster).with_token(&cluster.ok_as(BEN, "duly token"));
    let next = || ben.get("/jobs?name=guess&limit=1").is(200)["next"].clone();
    for (uid, wanted) in [(BEN, Value::Null), (ADA, Value::Null), (BEN, json!("1"))] {
        cluster.ok_as(uid, "sbatch --hold -J guess --wrap true");
        assert_eq!(next(), wanted);
    }
}

#[test]
fn a_token_is_revoked_by_its_text_and_a_body_that_comes_after_that_does_nothing() {
    let cluster = Cluster::up(ONE_NODE);
    let token = cluster.ok("duly token");
    let api = Client::of(&cluster).with_token(&token).with("Content-Type: application/json");
    let body = json!({"script": "#!/bin/sh\n", "directory": "/"}).to_string();
    let api = api.with("Expect: 100-continue").with("Connection: close");
    let request = api.text("POST /api/v1/jobs", &body).replace("HTTP/1.0", "HTTP/1.1");
    let (mut stream, mut answer) = (api.connect(), String::new());
    stream.write_all(request.strip_suffix(&body).unwrap().as_bytes()).unwrap();
    let mut invitation = *b"HTTP/1.1 ??? Continue\r\n\r\n";
    stream.read_exact(&mut invitation).unwrap();

    cluster.ok(&format!("duly token revoke {token}"));
    stream.write_all(body.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    Reply::read(&answer).fails(401, "revoked");
    assert_eq!(cluster.ok("sacct -n"), "");
}

#[test]
fn no_token_is_stored_and_none_outlasts_a_restore() {
    let cluster = Cluster::up(ONE_NODE);
    let token = cluster.ok("duly token --name nightly");
    let api = Client::of(&cluster).with_token(&token);
    let signed_in = api.send(&format!("GET /sign-in?token={token}"), "");
    let cookie = signed_in.header("set-cookie").unwrap().split(';').next().unwrap();
    assert_has(&cluster.ok("duly token list"), &["nightly"]);
    cluster.run("duly token --valid-for 366d").is_refusal(&["365 days"]);
    cluster.ok("duly store backup copy.db");
    cluster.ok("duly down");
    let stored =
        String::from_utf8_lossy(&fs::read(cluster.work.join("copy.db")).unwrap()).into_owned();
    assert!(stored.contains("nightly"));
    for secret in [&*token, cookie] {
        assert!(!stored.contains(secret.rsplit('_').next().unwrap()));
    }

    let restored = Cluster::new();
    restored.ok(&format!("duly store restore {}", cluster.work.join("copy.db").display()));
    restored.up_again();
    Client::of(&restored).with_token(&token).get("/me").fails(401, "unknown");
}

/// It trusts only the certificate that the test made.
fn over_tls(head: &Machine, port: u16, token: &str, line: &str) -> Reply {
    let address = format!("{}:{port}", head.address);
    let request = Client::at(&format!("https://{address}")).with_token(token).text(line, "");
    let line =
        format!("openssl s_client -quiet -verify_return_error -CAfile site.crt -connect {address}");
    let mut command = head.command_as(None, &line);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut client = command.spawn().unwrap();
    client.stdin.take().unwrap().write_all(request.as_bytes()).unwrap();
    Reply::read(&String::from_utf8(client.wait_with_output().unwrap().stdout).unwrap())
}

#[test]
fn a_token_has_no_more_rights_than_its_host_and_ends_with_that() {
    let site = Site::new(&["head", "login"]);
    let [head, login] = ["head", "login"].map(|it| site.host(it));
    site.write("cluster.toml", ONE_NODE);
    head.ok(&make_certificate("site"));
    // Without root, the machines share this one's ports.
    let port = if is_root() { 7819 } else { super::serving::free_port() };
    let http =
        format!("--http {}:{port} --http-certificate site.crt --http-key site.key", head.address);
    head.start_controller(&format!("--config cluster.toml {http}"));
    head.await_controller();
    site.join("head", "login", "--login");
    login.start_agent("");
    login.await_controller();

    let [strong, weak] = [head, login].map(|machine| machine.ok_as(ADA, "duly token"));
    let me = |token: &str| over_tls(head, port, token, "GET /api/v1/me");
    assert_eq!(me(&weak).is(200)["host"], "login");
    if is_root() {
        head.ok(&format!("sacctmgr -i add user {ADA} account=root adminlevel=operator"));
        assert_eq!([&strong, &weak].map(|it| me(it).is(200)["role"].clone()), ["operator", "user"]);
        login.run("duly token").is_refusal(&["not trusted"]);
        assert_eq!(login.ok_as(ADA, "duly token list").lines().count(), 2);
    }
    head.ok("duly host revoke login");
    me(&weak).fails(401, "revoked");
    me(&strong).is(200);
}
