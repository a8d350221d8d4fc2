use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{duly, repository};

#[test]
fn every_example_is_valid() {
    let dir = repository().join("examples/policies");
    let names =
        fs::read_dir(&dir).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".toml")).collect();
    assert!(!names.is_empty());
    for name in names {
        let said = duly(&dir, &["policy", "check", &name]);
        assert_eq!(said.code, 0, "{name}: {}{}", said.out, said.err);
    }
}

#[test]
fn a_mistake_is_shown_in_its_line_however_the_file_was_saved() {
    let dir = TempDir::new().unwrap();
    let text = "name = 'p'\nextends = 'easy'\n\n[[rule]]\nname = 'r'\nwhen = 'job.gpu > 1'\n";
    let shown = "p.toml:6:8: error: a job has no field gpu; the nearest is job.gpus\n    \
                 6 | when = 'job.gpu > 1'\n      |        ^\n";
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        fs::write(dir.path().join("p.toml"), saved).unwrap();
        let said = duly(dir.path(), &["policy", "check", "p.toml"]);
        assert_eq!((said.code, &*said.out), (1, shown));
    }
}

#[test]
fn a_warning_fails_only_a_strict_check() {
    let dir = TempDir::new().unwrap();
    let text = "name = 'p'\nextends = 'easy'\n[[rule]]\nname = 'r'\nmatch.partition = 'gpus'\npriority = 1\n";
    fs::write(dir.path().join("p.toml"), text).unwrap();
    let config = repository().join("examples/cluster.toml");
    let check = ["policy", "check", "p.toml", "--json", "--config", config.to_str().unwrap()];
    let said = duly(dir.path(), &check);
    let message =
        r#"rule r names the partition "gpus", which this cluster lacks; the nearest is "gpu""#;
    let report: Value = serde_json::from_str(&said.out).unwrap();
    assert_eq!(report["warnings"], json!([{ "line": 3, "column": 1, "message": message }]));
    assert_eq!((said.code, duly(dir.path(), &[&check[..], &["--strict"]].concat()).code), (0, 1));
}

#[test]
fn a_default_that_the_cluster_lacks_is_a_mistake_and_guards_that_see_nothing_get_a_warning() {
    let dir = TempDir::new().unwrap();
    let text = "name = 'p'\nextends = 'easy'\n[guards]\nstage_length = '0s'\nmin_jobs = 0\n\
                [[rule]]\nname = 'r'\ndefaults.partition = 'gpus'\n";
    fs::write(dir.path().join("p.toml"), text).unwrap();
    let config = repository().join("examples/cluster.toml");
    let check = ["policy", "check", "p.toml", "--json", "--config", config.to_str().unwrap()];
    let said = duly(dir.path(), &check);
    let report: Value = serde_json::from_str(&said.out).unwrap();
    let lines = |kind: &str| -> Value {
        report[kind].as_array().unwrap().iter().map(|it| it["line"].clone()).collect()
    };
    assert_eq!((said.code, lines("errors"), lines("warnings")), (1, json!([6]), json!([3, 3])));
}

#[test]
fn prices_and_budgets_that_name_what_the_cluster_lacks_get_warnings_in_their_lines() {
    let dir = TempDir::new().unwrap();
    let cluster = "nodes = [{ names = 'g1', cpus = 4, memory = '8G', gres = 'gpu:a100:2' }]\n\
                   accounts = 'accounts.toml'\n";
    let accounts = "[accounts.physics]\n[qos.normal]\n[qos.rush]\n";
    let text = "name = 'p'\nextends = 'easy'\n[cost]\nprice = [\n\
                { resource = 'gpu', per_hour = 1, hardware = 'a100', qos = 'rush' },\n\
                { resource = 'gpus', per_hour = 1 },\n\
                { factor = 2, hardware = 'a10' },\n\
                { factor = 2, qos = 'rash' },\n\
                { factor = 2, during = { until = 2001-01-01 } },\n]\n\
                [[cost.budget]]\naccount = 'fysics'\namount = 1\n\
                [[cost.budget]]\naccount = 'physics'\namount = 1\n";
    fs::write(dir.path().join("cluster.toml"), cluster).unwrap();
    fs::write(dir.path().join("accounts.toml"), accounts).unwrap();
    fs::write(dir.path().join("p.toml"), text).unwrap();
    let said =
        duly(dir.path(), &["policy", "check", "p.toml", "--json", "--config", "cluster.toml"]);
    let report: Value = serde_json::from_str(&said.out).expect(&said.err);
    let lacks = |line, what, nearest| {
        let message = format!("{what}, which this cluster lacks; the nearest is {nearest:?}");
        json!({ "line": line, "column": 1, "message": message })
    };
    let wanted = json!([
        lacks(6, r#"a price names the resource "gpus""#, "gpu"),
        lacks(7, r#"a price names the hardware "a10""#, "a100"),
        lacks(8, r#"a price names the QOS "rash""#, "rush"),
        { "line": 9, "column": 1, "message": "a price is in force at no time to come" },
        lacks(11, r#"a budget names the account "fysics""#, "physics"),
    ]);
    assert_eq!(report["warnings"], wanted);
}
