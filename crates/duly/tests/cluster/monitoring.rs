//! Metrics, the shipped alerts and dashboard, health and logs, held against Prometheus's own tool.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use serde_json::{Value, json};

use crate::database::Postgres;
use crate::harness::{Cluster, MIXED, ONE_NODE, Outcome, Running, assert_has, until};

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// `scripts/test` puts it among the build's tools if the machine has none.
fn promtool() -> Command {
    let build = Path::new(env!("CARGO_BIN_EXE_duly")).parent().unwrap();
    let own = build.with_file_name("tools").join("bin/promtool");
    Command::new(if own.exists() { own } else { "promtool".into() })
}

fn run(command: &mut Command) -> Outcome {
    Running::start(command).finish()
}

fn get(cluster: &Cluster, path: &str) -> (u16, String) {
    get_with(cluster, path, None)
}

fn get_with(cluster: &Cluster, path: &str, token: Option<&str>) -> (u16, String) {
    let url = cluster.ok("sh -c '. $DULY_DIR/env; echo $DULY_URL'");
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let mut request = config.new_agent().get(format!("{url}{path}"));
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let mut answer = request.call().unwrap();
    (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
}

fn value(metrics: &str, series: &str) -> Option<f64> {
    metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[track_caller]
fn await_value(cluster: &Cluster, series: &str, wanted: f64) {
    until(&format!("{series} is {wanted}"), || {
        value(&get(cluster, "/metrics").1, series) == Some(wanted)
    });
}

/// Each metric that the text names, with each label that it must have exactly.
fn selectors(text: &str) -> BTreeSet<(&str, Vec<&str>)> {
    let selector = |(at, _): (usize, &str)| {
        let rest: &str = &text[at..];
        let is_of_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
        let (name, rest) = rest.split_at(rest.find(|it| !is_of_name(it)).unwrap_or(rest.len()));
        let labels = rest.strip_prefix('{').and_then(|it| it.split('}').next()).unwrap_or_default();
        let exact = labels.split(',').map(str::trim).filter(|it| it.contains("=\""));
        (name, exact.filter(|it| !it.starts_with("job=")).collect())
    };
    text.match_indices("duly_").map(selector).collect()
}

fn dashboard_queries() -> Vec<String> {
    let text = fs::read_to_string(shipped("monitoring/grafana.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&text).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let targets = panels.iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    targets.map(|target| target["expr"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn promtool_accepts_the_rules_sees_each_fire_and_can_read_the_dashboards_queries() {
    let (rules, tests) = (shipped("monitoring/alerts.yml"), shipped("monitoring/alerts.test.yml"));
    run(promtool().args(["check", "rules", "--lint=all", "--lint-fatal"]).arg(&rules)).exits(0);
    run(promtool().args(["test", "rules"]).arg(&tests)).exits(0);
    let [rules, tests] = [rules, tests].map(|path| fs::read_to_string(path).unwrap());
    let manual = fs::read_to_string(shipped("docs/monitoring.md")).unwrap();
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert_has(
            &tests,
            &[&format!("- alertname: {alert}\n"), &format!("{{alertname: {alert},")],
        );
        assert_has(&manual, &[alert]);
    }

    let record = |(number, query): (usize, String)| {
        let query = query.replace("$__rate_interval", "5m").replace("$__range", "1d");
        json!({"record": format!("panel{number}"), "expr": query})
    };
    let records: Vec<_> = dashboard_queries().into_iter().enumerate().map(record).collect();
    assert!(records.len() > 30);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!({"groups": [{"name": "panels", "rules": records}]}).to_string())
        .unwrap();
    run(promtool().args(["check", "rules"]).arg(file.path())).exits(0);
}

#[test]
fn the_metrics_count_what_happened_name_nobody_and_are_all_that_is_shipped_needs() {
    let cluster = Cluster::up(MIXED);
    let _gate = cluster.gate("gate");
    cluster.ok("sacctmgr -i add account hush");
    cluster.submit("-W -J 'hush\"}\\'", "true");
    cluster.launch("-J hush -w g1 -c8 --gres=gpu:1 -t60", "read _ < gate");
    let late = cluster.submit("-w g1 -c2 -t5", "true");
    cluster.submit("-H -p debug -a 1-1000", "true");
    cluster.ok(&format!("scancel {}", cluster.submit("-H -a 1-5", "true")));
    cluster.ok(&format!("duly promise {late} --external --start-by now+10minutes"));
    cluster.ok("duly promise 1 --external --start-by 2020-01-01T00:00");
    cluster.ok("scontrol update nodename=c2 state=drain reason=hush");
    await_value(&cluster, r#"duly_promises_settled_total{outcome="missed"}"#, 1.0);
    await_value(&cluster, r#"duly_nodes{state="drained"}"#, 1.0);

    let (status, metrics) = get(&cluster, "/metrics");
    assert_eq!(status, 200);
    for (series, wanted) in [
        ("duly_healthy", 1),
        ("duly_scrape_complete", 1),
        ("duly_agents_connected", 3),
        ("duly_jobs_submitted_total", 1008),
        ("duly_jobs_withdrawn_total", 5),
        (r#"duly_jobs_ended_total{outcome="completed"}"#, 1),
        (r#"duly_jobs{state="running"}"#, 1),
        (r#"duly_jobs_waiting{reason="held"}"#, 1000),
        (r#"duly_partition_jobs{partition="batch",state="ready"}"#, 1),
        (r#"duly_partition_jobs{partition="debug",state="kept_back"}"#, 1000),
        (r#"duly_cpus{state="used"}"#, 8),
        (r#"duly_cpus{state="free"}"#, 4),
        (r#"duly_cpus{state="unavailable"}"#, 4),
        (r#"duly_gpus{state="free"}"#, 3),
        ("duly_wanted_cpus", 2),
        (r#"duly_promises{state="at_risk"}"#, 1),
        (r#"duly_job_wait_seconds_bucket{le="300"}"#, 2),
        (r#"duly_calls_total{call="Submit"}"#, 5),
    ] {
        assert_eq!(value(&metrics, series), Some(wanted.into()), "{series} in\n{metrics}");
    }
    assert!(value(&metrics, "duly_pass_duration_seconds_sum") > Some(0.0));
    assert!(value(&metrics, "duly_store_commit_duration_seconds_count") > Some(8.0));
    assert!(!metrics.contains("hush") && !metrics.contains("\"root\""), "{metrics}");

    cluster.write("metrics", &metrics);
    let input = fs::File::open(cluster.work.join("metrics")).unwrap();
    let checked = run(promtool().args(["check", "metrics"]).stdin(input));
    assert_eq!((&*checked.exits(0).out, &*checked.err), ("", ""));

    let rules = fs::read_to_string(shipped("monitoring/alerts.yml")).unwrap();
    for (name, labels) in selectors(&(rules + &dashboard_queries().join("\n"))) {
        let is_it = |line: &str| {
            line.split([' ', '{']).next() == Some(name) && labels.iter().all(|it| line.contains(it))
        };
        assert!(metrics.lines().any(is_it), "{name} {labels:?} is not served");
    }
    let manual = fs::read_to_string(shipped("docs/monitoring.md")).unwrap();
    let described: BTreeSet<_> = selectors(&manual).into_iter().map(|(name, _)| name).collect();
    let served = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    assert_eq!(described, served.collect());
}

#[track_caller]
fn await_health(cluster: &Cluster, status: u16, words: &str) {
    until(&format!("health is {status} {words}"), || {
        let answers = ["/healthz", "/readyz"].map(|path| get(cluster, path));
        answers.iter().all(|(found, text)| *found == status && text.contains(words))
    });
}

#[test]
fn health_fails_while_the_store_is_locked_or_away_though_commands_and_scrapes_answer() {
    let (server, cluster) = (Postgres::new(), Cluster::new());
    let database = server.new_database();
    cluster.write("cluster.toml", ONE_NODE);
    cluster.ok(&format!("duly up --detach --config cluster.toml --store '{database}'"));
    let idle = Cluster::up(ONE_NODE);
    await_health(&cluster, 200, "");

    let token = cluster.ok("duly token --read-only");
    let scrape = |series| value(&get_with(&cluster, "/metrics", Some(&token)).1, series);

    let mut lock = server.hold(&database, "BEGIN; LOCK submission_keys, papers");
    let locks = "SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND granted";
    until("the tables are locked", || server.sql(&database, locks) == "2");
    let submission = cluster.start("sbatch --wrap true");
    await_health(&cluster, 503, "the store cannot be reached");
    // More scrapes than their user has turns.
    for series in ["duly_healthy", "duly_scrape_complete"].repeat(4) {
        assert_eq!(scrape(series), Some(0.0), "{series}");
    }
    assert_eq!(cluster.ok("squeue -h"), "");
    // It has gone as long without a pass.
    assert_eq!(get(&idle, "/readyz").0, 200);

    drop(lock.stdin.take());
    lock.wait().unwrap();
    drop(submission.finish());
    assert_eq!(cluster.ending(cluster.submit("", "true")), "COMPLETED|0:0");
    await_health(&cluster, 200, "");

    server.stop();
    await_health(&cluster, 503, "the store cannot be reached");
    until("the lease lapses", || get_with(&cluster, "/openapi.json", Some(&token)).0 == 503);
    assert_eq!(scrape("duly_store_writable"), Some(0.0));
    let unknown = format!("duly_{}", "0".repeat(64));
    assert_eq!(get_with(&cluster, "/metrics", Some(&unknown)).0, 503);
    server.start();
    await_health(&cluster, 200, "");
}

#[test]
fn health_fails_while_the_disk_is_full() {
    let (cluster, usual) = (Cluster::up(ONE_NODE), getrlimit(Resource::Fsize));
    let allow = |limit| prlimit(Some(cluster.controller()), Resource::Fsize, limit).unwrap();
    allow(Rlimit { current: Some(0), ..usual });
    cluster.run("sbatch --wrap true").is_refusal(&["disk is full"]);
    await_health(&cluster, 503, "the store takes no writes");
    allow(usual);
    cluster.submit("", "true");
    await_health(&cluster, 200, "");
    assert!(value(&get(&cluster, "/metrics").1, "duly_store_failed_commits_total") >= Some(1.0));
}

#[test]
fn logs_in_json_have_jobs_and_nodes_as_fields() {
    let cluster = Cluster::new();
    cluster.write("cluster.toml", ONE_NODE);
    cluster.run("duly up --detach --log-format xml").exits(2).says(&["text, json"]);
    let mut up = cluster.command("duly up --detach --config cluster.toml --log-level debug");
    run(up.env("DULY_LOG_FORMAT", "json")).exits(0);
    let job = cluster.submit("-J 'a\"b\u{1b}[2J\u{9b}'", "exit 3");
    cluster.ending(job);
    cluster.ok("scontrol update nodename=n1 state=drain reason=fan");

    let has = |log: &str, wanted: Value| {
        until(&format!("{log} has {wanted}"), || {
            let text = fs::read_to_string(cluster.dir.join("log").join(log)).unwrap();
            assert!(!text.contains('\u{9b}'), "{text}");
            let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            let lines: Vec<Value> = whole.map(|line| serde_json::from_str(line).unwrap()).collect();
            let fields = wanted.as_object().unwrap();
            lines.iter().any(|line| fields.iter().all(|(key, value)| line[key] == *value))
        })
    };
    has(
        "controller.log",
        json!({"event": "job_submitted", "job": job, "name": "a\"b\u{1b}[2J\u{9b}"}),
    );
    has("controller.log", json!({"event": "job_started", "job": job, "node": "n1"}));
    has(
        "controller.log",
        json!({"event": "job_ended", "job": job, "state": "FAILED", "exit_code": 3}),
    );
    has(
        "controller.log",
        json!({"event": "node_drained", "level": "WARN", "node": "n1", "reason": "fan"}),
    );
    has("agent-n1.log", json!({"event": "job_left", "job": job, "node": "n1"}));
}
