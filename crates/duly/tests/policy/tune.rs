//! `duly policy tune`.

use std::fs;

use serde_json::json;

use crate::compare::{hourly, json_of, refusal, swf, with_files};
use crate::duly;

const SMALL_FIRST: &str = "name = 'own'\nextends = 'fcfs'\n\n[[rule]]\nname = 'small'\n\
                           match = { max_cpus = 1 }\npriority = 0 # to be found\n";

#[test]
fn the_winner_is_judged_on_later_jobs_and_written() {
    let dir = with_files(&[("t.swf", &hourly(90))]);
    let report = json_of(
        dir.path(),
        "policy tune t.swf --policy fcfs --vary plan.backfill=false,true --vary plan.slots=1,2 \
         --tune-on 50 --out won.toml",
    );
    assert_eq!((&report["split"], &report["invalid"]), (&json!("1970-01-02T21:00:00Z"), &json!(1)));
    let winner = &report["winner"];
    assert_eq!(winner["settings"], json!({ "plan.backfill": "true", "plan.slots": "1" }));
    assert_eq!(
        (&winner["is_confirmed"], &winner["comparison"]["workload"]["jobs"]),
        (&json!(true), &json!(135))
    );
    let again =
        json_of(dir.path(), "policy compare t.swf --policy won.toml --since 1970-01-02T21:00");
    let policy = &again["policies"][0];
    assert_eq!((&policy["name"], &policy["mean_wait_s"]), (&json!("fcfs-tuned"), &winner["value"]));
}

/// Small jobs are short at first. Later they are long, and going first they hold up the wide ones.
fn turning() -> String {
    let hour = |hour: u64| {
        let (at, small) = (hour * 3600, if hour < 6 { 10 } else { 1500 });
        [[at, 100, 2, 2000], [at + 1, 200, 2, 2000], [at + 2, small, 1, 2000]]
    };
    swf(2, (0..10).flat_map(hour))
}

#[test]
fn a_winner_that_only_fits_its_own_period_is_not_confirmed() {
    let dir = with_files(&[("t.swf", &turning()), ("p.toml", SMALL_FIRST)]);
    let line = "policy tune t.swf --policy p.toml --vary rule.small.priority=0,5 --out won.toml";
    let said = duly(dir.path(), &line.split(' ').collect::<Vec<_>>());
    let text = said.out.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("It does NOT hold up: it breaks p99_wait<=1.1x"), "{text}{}", said.err);
    let written = fs::read_to_string(dir.path().join("won.toml")).unwrap();
    assert_eq!(written, SMALL_FIRST.replace("= 0", "= 5").replace("'own'", "\"own-tuned\""));
}

#[test]
fn nothing_wins_by_breaking_a_constraint_or_by_refusing_jobs() {
    let dir = with_files(&[("t.swf", &turning()), ("p.toml", SMALL_FIRST)]);
    for (options, broken) in [
        ("--vary rule.small.priority=5 --keep max_wait<=1m", "max_wait<=1m"),
        ("--vary rule.small.refuse=no", "no more jobs lost"),
    ] {
        let report = json_of(dir.path(), &format!("policy tune t.swf --policy p.toml {options}"));
        assert!(report["trials"][0]["value"].as_f64() < report["untuned"]["value"].as_f64());
        assert_eq!(
            (&report["trials"][0]["broken"], &report["winner"]),
            (&json!([broken]), &json!(null))
        );
    }
    // The wide jobs are user2's, and only lose by it.
    let line = "policy tune t.swf --policy p.toml --vary rule.small.priority=5 --for user=user2";
    assert_eq!(json_of(dir.path(), line)["winner"], json!(null));
}

#[test]
fn mistakes_are_named() {
    let dir = with_files(&[("t.swf", &turning())]);
    for (options, cause) in [
        ("--vary plan.slot=1,2", "unknown field `slot`"),
        ("--vary rule.x.priority=1", "names no rule"),
        ("--vary plan.slots", "KEY=A,B,C"),
        ("--vary plan.slots=2 --keep tail<=1h", "there is no figure"),
        ("--vary plan.slots=2 --tune-on 90", "later ones to judge by"),
        ("--vary plan.slots=2 --for qos=none", "no job of the earlier period"),
    ] {
        let said = refusal(dir.path(), &format!("policy tune t.swf {options}"));
        assert!(said.contains(cause), "{options}: {said}");
    }
}
