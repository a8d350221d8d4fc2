//! The stream of events.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::Client;
use crate::harness::{Cluster, ONE_NODE, process};

const EVENTS: &str = "/api/v1/events";

#[test]
fn a_stream_resumes_after_any_event_and_after_a_restart_at_the_same_address() {
    let cluster = Cluster::up(ONE_NODE);
    let api = Client::of_owner(&cluster);
    let (stream, mut changes) = (api.follow(EVENTS), Client::of(&cluster).follow("/changes"));
    cluster.submit("-J 'two\nlines' --hold", "true");
    cluster.submit("--hold", "true");
    cluster.ok("scancel 1 2");
    cluster.submit("", "exit 3");
    let seen: Vec<_> = stream.take(7).collect();
    let told =
        |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["job"].as_str().unwrap());
    assert_eq!(
        seen.iter().map(told).collect::<Vec<_>>().join(", ").replace("job_", ""),
        "submitted 1, submitted 2, ended 1, ended 2, submitted 3, started 3, ended 3"
    );
    assert_eq!(
        json!([seen[0]["name"], seen[6]["state"], seen[6]["exit_code"]]),
        json!(["two\nlines", "FAILED", 3])
    );
    assert!(changes.next().unwrap().is_u64());

    let controller = cluster.controller();
    process::signal(controller, Signal::KILL);
    process::await_end(controller);
    cluster.up_again();
    assert_eq!(Client::of(&cluster).address, api.address);
    for (at, event) in seen.iter().enumerate().take(6) {
        let id = event["id"].as_str().unwrap();
        let resumed = api.with(&format!("Last-Event-ID: {id}")).follow(EVENTS);
        assert_eq!(Vec::from_iter(resumed.take(6 - at)), seen[at + 1..]);
        let page = api.get(&format!("/events?after={id}&limit=1")).is(200);
        assert_eq!(page["events"], json!([seen[at + 1]]));
    }
    let all = api.get("/events").is(200);
    let ready = all["events"].as_array().unwrap().iter().find(|it| it["kind"] == "node_ready");
    assert_eq!(ready.unwrap()["node"], "n1");
    api.with("Accept: text/event-stream").get("/events?after=999999").fails(409, "does not reach");
}

#[test]
fn an_end_names_its_signal_or_its_tasks_and_a_quiet_stream_says_how_far_it_has_got() {
    let cluster = Cluster::up(ONE_NODE);
    let api = Client::of_owner(&cluster);
    let mut stream = api.follow(EVENTS);
    cluster.ok(&format!("scancel {}", cluster.submit("--hold --array=2-9", "true")));
    cluster.submit("", "kill -KILL $$");
    let ends: Vec<_> = stream.by_ref().filter(|it| it["kind"] == "job_ended").take(2).collect();
    assert_eq!(json!([ends[0]["tasks"], ends[1]["signal"]]), json!(["2-9", 9]));

    // That is an entry, and no event.
    cluster.ok("duly token");
    let entry = |id: &str| id.trim().split('.').next().unwrap().parse::<u64>().unwrap();
    let sign = stream.block().unwrap();
    assert!(entry(sign.strip_prefix("id: ").unwrap()) > entry(ends[1]["id"].as_str().unwrap()));
}

#[test]
fn a_token_that_is_revoked_or_too_old_is_refused_in_an_open_stream_too() {
    let cluster = Cluster::up(ONE_NODE);
    for (options, is_revoked) in [("", true), ("--valid-for 4s", false)] {
        let made = cluster.ok(&format!("duly token --json {options}"));
        let made: Value = serde_json::from_str(&made).unwrap();
        let api = Client::of(&cluster).with_token(made["token"].as_str().unwrap());
        let streams = [api.follow(EVENTS), api.follow("/changes")];
        if is_revoked {
            cluster.ok(&format!("duly token revoke {}", made["id"]));
            cluster.submit("--hold", "true");
        }
        for stream in streams {
            let rest: Vec<_> = stream.filter(|it| !it.is_u64()).collect();
            assert!(matches!(&rest[..], [last] if last["error"] == "unauthenticated"), "{rest:?}");
        }
        api.get("/me").fails(401, "too old or revoked");
    }
    assert_eq!(cluster.ok("duly token list").lines().count(), 1);
}
