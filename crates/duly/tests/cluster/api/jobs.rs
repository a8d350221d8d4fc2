//! Submitting, cancelling, listing and promising.

use serde_json::{Value, json};

use super::client::Client;
use crate::harness::{Cluster, MIXED, ONE_NODE, Running, assert_has};

#[test]
fn a_job_gets_what_its_request_says_and_nothing_of_the_controllers() {
    let cluster = Cluster::new();
    cluster.write("cluster.toml", ONE_NODE);
    let mut up = cluster.command("duly up --detach --config cluster.toml");
    up.envs([("OF_THE_DAEMON", "secret"), ("SBATCH_COMMENT", "secret"), ("TZ", "EST5")]);
    Running::start(&mut up).finish().exits(0);
    let api = Client::of_owner(&cluster);

    let script = "#!/bin/sh\r\n#SBATCH -J beaten -c2 -o out\r\necho \"$1|$GIVEN|$SLURM_JOB_NAME\"\r\nenv; squeue -h -o %T\r\n";
    let request = json!({
        "script": script, "options": ["-J", "a b"], "arguments": ["--one word"],
        "environment": {"GIVEN": "yes"}, "directory": cluster.work,
    });
    let keyed = api.with("Idempotency-Key: first");
    let made = keyed.post("/jobs", &request).is(201);
    assert_eq!(
        made,
        json!({"job": "1", "id": 1, "notes": ["the script's CRLF line ends are read as LF"]})
    );
    assert_eq!(cluster.ending(1), "COMPLETED|0:0");
    let out = cluster.read("out");
    assert_has(&out, &["--one word|yes|a b\n", "SLURM_CPUS_PER_TASK=2\n", "\nRUNNING\n"]);
    assert!(!out.contains("secret") && cluster.accounted(1, "comment").is_empty(), "{out}");
    assert_eq!(keyed.post("/jobs", &request).is(201)["id"], 1);
    assert_eq!(api.get("/jobs/1/script").body, script.replace('\r', ""));

    api.submit(&["--begin=2099-01-01T09:00"]).is(201);
    assert_eq!(api.get("/jobs/2").is(200)["eligible"], "2099-01-01T09:00:00Z");
    cluster.write("hosts", "n1\n");
    let file = cluster.work.join("hosts").display().to_string();
    for option in ["--export-file", "--nodefile", "--nodelist", "--exclude"] {
        api.submit(&[option, &file]).fails(409, "no file is read");
    }
    for (options, cause) in [
        (&["-p", "absent"][..], "absent"),
        (&["--time=soon"], "--time"),
        (&["--uid=0"], "--uid"),
        (&["--wait"], "--wait"),
        (&["--help"], "prints"),
        (&["--wrap=true"], "not both"),
        (&["job.sh"], "no option"),
        (&["-J", "a\0b"], "zero byte"),
        (&["-M", "other"], "the only one here"),
    ] {
        api.submit(options).fails(409, cause);
    }
    assert_eq!(cluster.ok("squeue -h -o %i"), "2");
}

#[test]
fn lists_are_paged_and_filtered_and_reports_are_those_of_the_commands() {
    let cluster = Cluster::up(MIXED);
    let api = Client::of_owner(&cluster);
    for options in ["-J a", "-J b -p debug", "-J a --array=0-2", "-J b", "-J a"] {
        api.submit(&Vec::from_iter(options.split(' ').chain(["--hold"]))).is(201);
    }
    for job in ["1", "3_1", "4"] {
        assert_eq!(api.post(&format!("/jobs/{job}/cancel"), &json!({})).is(200)["job"], job);
    }
    api.post("/jobs/1/cancel", &json!({})).fails(409, "already finished");
    api.post("/jobs/3+0/cancel", &json!({})).fails(404, "no job 3+0");
    api.post("/jobs/99/cancel", &json!({})).fails(404, "no job 99");
    for (query, jobs) in [
        ("", &["2", "3", "5"][..]),
        ("ended_since=2000-01-01T00:00:00Z", &["2", "3", "5", "1", "3_1", "4"]),
        ("state=CANCELLED", &["1", "3_1", "4"]),
        ("state=PENDING&name=a&mine=true", &["3", "5"]),
        ("id=3", &["3", "3_1"]),
        ("partition=debug", &["2"]),
        ("user=nobody-at-all", &[]),
    ] {
        for limit in [1, 2, 100] {
            assert_eq!(
                api.column(&format!("/jobs?{query}&limit={limit}"), "jobs", "job"),
                jobs,
                "{query}"
            );
        }
    }

    cluster.ok("scontrol update nodename=c2 state=drain reason=fan");
    assert_eq!(api.column("/nodes?limit=2", "nodes", "name"), ["c1", "c2", "g1"]);
    assert_eq!(api.column("/nodes?partition=debug", "nodes", "name"), ["c1"]);
    let node = api.get("/nodes/c2").is(200);
    assert_eq!(
        json!([node["state"], node["flags"], node["reason"]]),
        json!(["idle", ["DRAIN"], "fan"])
    );

    let promise = |job: u64, wish| api.post(&format!("/jobs/{job}/promises"), &wish);
    promise(2, json!({"start_by": "earliest"})).fails(409, "held");
    for (job, day) in [(5, "2001-01-01"), (2, "2099-01-01")] {
        let by = format!("{day}T09:00:00Z");
        assert_eq!(promise(job, json!({"start_by": by, "external": true})).is(201)["promised"], by);
    }
    assert_eq!(api.column("/promises?limit=1", "promises", "job"), [5, 2]);
    assert_eq!(
        api.column("/promises?until=2050-01-01T00:00:00Z", "promises", "promise"),
        ["missed"]
    );
    for (path, command, field) in [
        ("/jobs/4", "card 4", "outcome"),
        ("/jobs/2/why", "why 2", "waits_for"),
        ("/jobs/4/audit", "audit 4", "verdict"),
        ("/jobs/2/advice", "advise 2", "notes"),
        ("/fairness?by=user", "fairness --by user", "by"),
        ("/findings", "findings", "window_s"),
        ("/policy", "policy status", "policy"),
        ("/policy/log", "policy log", "events"),
        ("/policy/versions/1", "policy show 1", "text"),
    ] {
        let printed: Value =
            serde_json::from_str(&cluster.ok(&format!("duly {command} --json"))).unwrap();
        assert!(!printed[field].is_null(), "{printed}");
        assert_eq!(api.get(path).is(200)[field], printed[field]);
    }

    cluster.ok("duly policy apply fcfs -m simpler");
    assert_eq!(api.column("/policy/log?limit=1", "events", "policy"), ["fcfs", "default"]);
    assert!(api.column("/findings?limit=1", "findings", "kind").is_empty());
}
