//! `duly bench`, and what only a deep queue or a long history brings about.

use serde_json::Value;

use crate::harness::{Cluster, ONE_NODE, Running, until};

#[test]
fn a_benchmark_gives_every_figure_and_leaves_a_store_that_verifies() {
    let cluster = Cluster::new();
    let line = "duly bench --nodes 40 --jobs 1200 --seconds 1 --cliffs --save saved";
    let report: Value = serde_json::from_str(&cluster.ok(line)).unwrap();
    for figure in [
        "/submissions_per_s",
        "/lifecycles_per_s",
        "/refill_p99_ms",
        "/replan_ms",
        "/rss_mib",
        "/restart_s",
        "/cliffs/lost_nodes/took_ms",
        "/cliffs/cancel_all/took_ms",
    ] {
        assert!(report.pointer(figure).and_then(Value::as_f64) > Some(0.0), "{figure}: {report}");
    }
    assert_eq!(report["promises_refused"], 0);
    cluster.ok("duly verify --dir saved");
    cluster.run(line).is_refusal(&["saved is not empty"]);
    cluster.run("duly bench --nodes 0 --jobs 1").exits(2).says(&["--nodes"]);
}

/// Each task becomes a record of its own, so there are more than are cancelled or printed at once.
#[test]
fn many_records_are_cancelled_by_a_filter_and_accounted_for_in_order() {
    const TASKS: usize = 1100;
    let cluster = Cluster::up(ONE_NODE);
    let blocker = cluster.launch("-J doomed --exclusive", "sleep 600");
    let before = cluster.submit("-J spared", "sleep 600");
    let array = cluster.submit(&format!("-J doomed --array 1-{TASKS}"), "touch ran");
    let dependent = cluster.submit(&format!("-J doomed -d afterany:{blocker}"), "touch ran");
    let after = cluster.submit("-J spared", "sleep 600");
    let tasks = Vec::from_iter((1..=TASKS).map(|task| format!("{array}_{task}")));
    cluster
        .ok(&format!("sh -c 'printf \"hold %s\n\" {} | $DULY_DIR/bin/scontrol'", tasks.join(" ")));
    cluster.ok(&format!("scontrol release {array}"));

    cluster.ok("scancel --name doomed");
    let left = format!("{before}\n{after}");
    until("only the others are left", || cluster.ok("squeue -h -S i -o %i") == left);
    assert!(!cluster.has("ran"));
    let listed = cluster.ok("sacct -X -n -P -o JobID");
    let singles = |ids: [u64; 2]| ids.map(|id| id.to_string());
    let all = [&singles([blocker, before])[..], &tasks, &singles([dependent, after])].concat();
    let bare = listed.lines().map(|line| line.replace(['[', ']'], ""));
    assert_eq!(Vec::from_iter(bare), all);
}

#[test]
fn a_controller_deletes_what_is_past_its_retention_but_for_promised_jobs() {
    let cluster = Cluster::up(ONE_NODE);
    cluster.submit("--wait", "true");
    let promised = cluster.submit("--wait -t 5 --start-by now+1hour", ": promised");
    let held = cluster.submit("--hold", "echo still here");
    let ledger = cluster.ok("duly ledger --csv");
    cluster.ok("duly down");

    let refused = |options| cluster.run(&format!("duly controller {options}"));
    refused("--keep-journal 2d --keep-history 1d").is_refusal(&["may not be shorter"]);
    refused("--keep-journal 90").exits(2).says(&["needs a unit"]);
    refused("--keep-history 1d").exits(2).says(&["--keep-journal"]);
    let line = "duly controller --keep-journal 1s --keep-history 1s";
    let controller = Running::start(&mut cluster.command(line));
    let kept = format!("{promised}\n");
    until("the plain job is gone", || cluster.run("sacct -X -n -P -o JobID").out == kept);
    assert_eq!(cluster.ok("duly ledger --csv"), ledger);
    assert!(cluster.ok(&format!("scontrol write batch_script {held} -")).contains("still here"));
    cluster.ok("duly verify");
    rustix::process::kill_process(cluster.controller(), rustix::process::Signal::TERM).unwrap();
    controller.finish().exits(0);
}
