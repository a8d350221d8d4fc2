//! Advice, idle resources and the regular audit of fairness, on a live cluster.

use serde_json::Value;

use crate::forecasts::on_a_terminal;
use crate::harness::{Cluster, ONE_NODE, assert_has, process, until};

fn json(cluster: &Cluster, line: &str) -> Value {
    serde_json::from_str(&cluster.ok(line)).unwrap()
}

#[test]
fn a_job_that_asks_for_ten_times_its_memory_is_found_and_the_advice_works() {
    let cluster = Cluster::up("[[nodes]]\nnames = 'n1'\ncpus = 4\nmemory = '2G'\n");
    let work = "dd if=/dev/zero of=/dev/null bs=100M count=1 status=none\n";
    let head = "#!/bin/sh\n#SBATCH --time=5\n#SBATCH --mem=1000M\n";
    cluster.write("fit.sh", format!("{head}{work}"));
    cluster.ok("sbatch -W fit.sh");
    assert_has(&cluster.ok("duly advise 1"), &["too little history", "No change is advised."]);
    cluster.ok("sbatch -W -a 1-2 fit.sh");

    // This leaves too little for what the script asks, and enough for what it needs.
    let _never = cluster.gate("never");
    cluster.launch("--mem=1500M -t 600", "read _ < never");
    let waiting: u64 = cluster.ok("sbatch --parsable fit.sh").parse().unwrap();
    let advice = json(&cluster, "duly advise fit.sh --json");
    let tip = &advice["suggestions"][0];
    assert!(tip["topic"] == "memory" && tip["saves_s"].as_i64() > Some(0), "{advice:#}");
    assert_eq!(json(&cluster, &format!("duly advise {waiting} --json"))["lines"], advice["lines"]);
    assert_eq!(cluster.queued(waiting, "%T"), "PENDING");

    let said = cluster.ok("duly advise fit.sh");
    let pasted: Vec<_> = said.lines().filter(|line| line.starts_with("#SBATCH")).collect();
    let mib: u64 =
        pasted[0].strip_prefix("#SBATCH --mem=").unwrap().trim_end_matches('M').parse().unwrap();
    assert!((100..400).contains(&mib), "{said}");
    cluster.write("fit.sh", format!("{head}{}\n{work}", pasted.join("\n")));
    let job = cluster.ok("sbatch --parsable -W fit.sh").parse().unwrap();
    assert_eq!(cluster.accounted(job, "state,reqmem"), format!("COMPLETED|{mib}M"));
    assert_eq!(json(&cluster, "duly advise fit.sh --json")["lines"], serde_json::json!([]));
    cluster.run("duly advise absent.sh").is_refusal(&["absent.sh"]);
}

#[test]
fn advice_on_a_script_minds_its_signal_and_its_steps() {
    let cluster = Cluster::up("[[nodes]]\nnames = 'n1'\ncpus = 4\nmemory = '4G'\n");
    cluster.write(
        "fit.sh",
        "#!/bin/sh\n#SBATCH -t 480 --mem=4G --signal=TERM@1200\n$DULY_DIR/bin/srun true\n",
    );
    cluster.ok("sbatch -W -a 1-3 fit.sh");
    let advice = json(&cluster, "duly advise fit.sh --json");
    assert_eq!(advice["lines"][0], "#SBATCH --time=0:25:00", "{advice:#}");
    assert_has(&advice["notes"].to_string(), &["If its srun lines name amounts of their own"]);
}

#[test]
fn sbatch_points_a_person_at_an_idle_partition() {
    let cluster = Cluster::up(
        "[[nodes]]\nnames = 'n[1-2]'\ncpus = 1\nmemory = '1G'\n\
         [[partitions]]\nname = 'busy'\nnodes = 'n1'\n[[partitions]]\nname = 'spare'\nnodes = 'n2'\n",
    );
    let _never = cluster.gate("never");
    cluster.launch("-p busy -t 600", "read _ < never");
    let note = "resources are idle: with --partition=spare it would start now";
    // It waits only a moment for a forecast, which on a busy machine may pass.
    until("the note comes", || {
        on_a_terminal(&cluster, "sbatch -p busy -t5 --wrap=true").contains(note)
    });
    assert_has(&cluster.ok("duly card 2"), &[note]);
    assert_eq!(cluster.run("sbatch -p busy -t5 --wrap=true").exits(0).err, "");
    let avail = json(&cluster, "duly avail --json");
    assert_eq!(
        [0, 1].map(|it| avail["partitions"][it]["now"]["cpus"].as_u64()),
        [Some(0), Some(1)]
    );
}

#[test]
fn the_controller_audits_fairness_unasked_and_keeps_the_result() {
    let cluster = Cluster::up(ONE_NODE);
    let last = || cluster.run("duly fairness --last --json");
    until("there is an audit", || last().code == Some(0));
    let before = last().out;
    assert_eq!(
        serde_json::from_str::<Value>(&before).unwrap()["audit"]["period"]["all"]["started"],
        0
    );
    cluster.submit("-W", "true");
    assert_eq!(json(&cluster, "duly fairness --json")["period"]["all"]["started"], 1);
    process::kill(cluster.controller());
    cluster.up_again();
    assert_has(&cluster.ok("duly fairness --last"), &["The controller's audit of"]);
}
