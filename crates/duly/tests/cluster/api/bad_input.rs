//! Requests that are wrong, too large, too many, or another site's.

use std::io::Read;

use serde_json::json;

use super::client::Client;
use crate::harness::{Cluster, ONE_NODE, assert_has};

#[test]
fn a_bad_request_gets_an_error_in_json() {
    let cluster = Cluster::up(ONE_NODE);
    let api = Client::of_owner(&cluster).with("Content-Type: application/json");
    let deep = format!("{{\"options\": {}", "[".repeat(10_000));
    for (line, body, status, cause) in [
        ("GET /api/v2/jobs", "", 404, "no such path"),
        ("GET /api/v1/jobs/", "", 404, "no such path"),
        ("GET /api/v1/jobs/%ff", "", 400, "job must be"),
        ("GET /api/v1/jobs/9999999999999999999", "", 409, "not a job id"),
        ("GET /api/v1/jobs?stat=RUNNING", "", 400, "no parameter \"stat\""),
        ("GET /api/v1/jobs?limit=1001", "", 400, "from 1 to 1000"),
        ("GET /api/v1/jobs?limit=1&limit=2", "", 400, "twice"),
        ("GET /api/v1/jobs?name=%00", "", 400, "zero byte"),
        ("GET /api/v1/policy/versions/9", "", 404, "9"),
        ("DELETE /api/v1/jobs", "", 405, "GET, POST"),
        ("POST /openapi.json", "", 405, "GET"),
        ("POST /api/v1/jobs", "{", 400, "EOF"),
        ("POST /api/v1/jobs", "[\"#!/bin/sh\", [], [], {}, \"/\"]", 400, "object"),
        ("POST /api/v1/jobs", &deep, 400, "in the body"),
        ("POST /api/v1/jobs", r#"{"directory": "/", "uid": 0}"#, 400, "unknown field"),
        ("POST /api/v1/jobs", r#"{"directory": "."}"#, 400, "absolute"),
        ("POST /api/v1/jobs", r#"{"directory": "/", "script": "echo"}"#, 409, "#!"),
        (
            "POST /api/v1/jobs",
            r##"{"directory": "/\u0000", "script": "#!/bin/sh"}"##,
            409,
            "zero byte",
        ),
        ("POST /api/v1/jobs", &" ".repeat(11 << 20), 413, "at most"),
    ] {
        api.send(line, body).fails(status, cause);
    }
    api.with("Content-Type: text/plain")
        .send("POST /api/v1/jobs", "{}")
        .fails(415, "application/json");
    api.with_token("duly_").get("/me").fails(401, "unknown");
    assert_eq!(api.send_raw("no HTTP at all\r\n\r\n").status, 400);
    assert_eq!(cluster.ok("squeue -h"), "");
}

#[test]
fn a_submission_is_bounded_before_the_controller_reads_its_options() {
    let cluster = Cluster::up(ONE_NODE);
    let api = Client::of_owner(&cluster);
    let script = |line: &str, count| json!(format!("#!/bin/sh\n{}", line.repeat(count)));
    for (field, value, status, cause) in [
        ("options", json!(vec!["-H"; 8000]), 413, "the options may take"),
        ("arguments", json!(vec![""; 70_000]), 413, "the arguments may take"),
        ("environment", json!({"A": "a".repeat(4 << 20)}), 413, "the environment may take"),
        ("script", script("#SBATCH -H\n", 14_000), 413, "directives may take"),
        ("script", script("#SBATCH hetjob\n", 16), 409, "at most 16"),
        ("options", json!(vec![":"; 16]), 409, "at most 16"),
    ] {
        let mut request = json!({"script": "#!/bin/sh\n", "directory": "/"});
        request[field] = value;
        api.post("/jobs", &request).fails(status, cause);
    }
    api.submit(&["--hold", ":", "-c2"]).is(201);
}

#[test]
fn no_name_in_an_answer_drives_a_terminal() {
    let cluster = Cluster::up(ONE_NODE);
    let (api, name) = (Client::of_owner(&cluster), "a\u{9b}2J\u{202e}");
    api.submit(&["--hold", "-J", name]).is(201);
    for path in ["/jobs", "/jobs/1", "/events"] {
        assert_has(&api.get(path).body, &[r"a\u009b2J\u202e"]);
    }
    assert_eq!(api.get("/jobs").is(200)["jobs"][0]["name"], name);
}

#[test]
fn a_browser_only_reads_and_another_site_cannot_use_it() {
    let cluster = Cluster::up(ONE_NODE);
    let (anybody, token) = (Client::of(&cluster), cluster.ok("duly token"));
    let api = anybody.with_token(&token);
    api.submit(&["--hold"]).is(201);
    anybody.send("GET /openapi.json", "").is(200);
    for reply in [anybody.get("/jobs"), anybody.get("/jobs/1/script"), anybody.submit(&[])] {
        reply.fails(401, "duly token");
    }

    let page = |client: &Client, path: &str| client.send(&format!("GET {path}"), "").status;
    let paths = ["/", "/metrics", "/assets/duly.css", "/jobs/1", "/sign-in?token=duly_"];
    assert_eq!(paths.map(|path| page(&anybody, path)), [200, 200, 200, 401, 401]);
    let sign_in = |from: &str| {
        let form = anybody.with(&format!("Referer: http://{}{from}", anybody.address));
        form.send("POST /sign-in", &format!("token={token}"))
    };
    assert_eq!(sign_in("//other.example/").header("location"), Some("/"));
    let signed_in = sign_in("/jobs/1?a=b");
    assert_eq!((signed_in.status, signed_in.header("location")), (303, Some("/jobs/1?a=b")));
    let (cookie, terms) = signed_in.header("set-cookie").unwrap().split_once(';').unwrap();
    assert_has(terms, &["HttpOnly", "SameSite=Lax"]);
    let browser = anybody.with(&format!("Cookie: other=1; {cookie}"));
    browser.get("/jobs/1").is(200);
    assert_eq!(page(&browser, "/jobs/1"), 200);
    // Nor does the cookie do more for a server on another port, to which a browser sends it too.
    let link = cluster.ok("duly token --url");
    let copied = [cookie, &*link].map(|it| anybody.with_token(it.rsplit('=').next().unwrap()));
    for reader in copied.iter().chain([&browser]) {
        for reply in [
            reader.submit(&[]),
            reader.post("/jobs/1/cancel", &json!({})),
            reader.get("/jobs/1/script"),
        ] {
            reply.fails(403, "read-only");
        }
    }

    for (header, cause) in [
        ("Origin: https://other.example", "another site"),
        ("Sec-Fetch-Site: same-site", "another site"),
        ("Host: rebound.example", "does not go by"),
    ] {
        let preflight = anybody.with(header).send("OPTIONS /api/v1/jobs", "");
        let public = anybody.with(header).send("GET /openapi.json", "");
        for reply in
            [preflight, public, browser.with(header).get("/jobs"), api.with(header).submit(&[])]
        {
            reply.fails(403, cause);
            assert_eq!(reply.header("access-control-allow-origin"), None);
            assert_has(
                reply.header("content-security-policy").unwrap(),
                &["default-src 'none'", "frame-ancestors 'none'"],
            );
        }
    }
    assert_eq!(cluster.ok("squeue -h -o %i"), "1");
}

#[test]
fn connections_that_say_nothing_make_way_and_a_user_has_only_so_many() {
    let cluster = Cluster::up(ONE_NODE);
    let api = Client::of_owner(&cluster);
    let mut stream = api.follow("/api/v1/events");
    let mut silent: Vec<_> = (0..260).map(|_| api.connect()).collect();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    api.submit(&["--hold"]).is(201);
    assert_eq!(stream.next().unwrap()["kind"], "job_submitted");
    drop(silent);

    let _streams: Vec<_> = (1..64).map(|_| api.follow("/changes")).collect();
    api.get("/me").fails(429, "64 connections");
    drop(stream);
    crate::harness::until("the closed stream's place is free", || api.get("/me").status == 200);
}
