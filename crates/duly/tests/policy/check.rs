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
