//! Findings, from the readings of real processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::harness::{Cluster, assert_has, until};

const POLICY: &str =
    "name = 'p'\nextends = 'default'\n[findings]\nwindow = '4s'\nstraggler = 'requeue'\n";
/// Task 3 hangs in its first attempt. The others compute, and rest a little so as to spare the machine.
const TASK: &str = r#"
if [ "$SLURM_ARRAY_TASK_ID" = 3 ]; then
    [ -n "$SLURM_RESTART_COUNT" ] || read _ < never
    exit
fi
until [ -e over ]; do timeout 0.2 sh -c 'while :; do :; done'; sleep 0.1; done
"#;

#[test]
fn a_planted_straggler_is_found_and_requeued_and_its_owner_is_told() {
    let cluster = Cluster::new();
    cluster.write("policy.toml", POLICY);
    cluster.write("mailer", "#!/bin/sh\n{ echo \"$2\"; cat; } > \"$(dirname \"$0\")/mail\"\n");
    let mailer = cluster.work.join("mailer");
    fs::set_permissions(&mailer, Permissions::from_mode(0o755)).unwrap();
    let config = format!(
        "policy = 'policy.toml'\n[promises]\nmail_program = {mailer:?}\n\
         [telemetry]\ninterval = '200ms'\n[[nodes]]\nnames = 'n1'\ncpus = 5\nmemory = '8G'\n"
    );
    cluster.configure(config).exits(0);
    let _never = cluster.gate("never");
    let array = cluster.submit("-a 1-5 -t30", TASK);

    let findings = |of: &str| {
        let json = cluster.ok(&format!("duly findings {of} --json"));
        serde_json::from_str::<Value>(&json).unwrap()["findings"].as_array().unwrap().clone()
    };
    let task = format!("{array}_3");
    until("the straggler is found", || !findings(&task).is_empty());
    cluster.write("over", "");
    let found = findings(&task).remove(0);
    assert_eq!((&found["kind"], &found["job"]["job"]), (&"straggler".into(), &Value::from(&*task)));
    let cpu = &found["evidence"][0];
    assert!(cpu["value"].as_u64() < Some(20) && cpu["usual"].as_u64() >= Some(100), "{found:#}");

    cluster.await_empty_queue();
    let card = cluster.ok(&format!("duly card {task}"));
    assert_has(&card, &["COMPLETED", "far behind its siblings", "the policy requeued it"]);
    until("the owner has mail", || {
        cluster.has("mail") && cluster.read("mail").contains("the rest")
    });
    assert_has(&cluster.read("mail"), &["Straggler requeued", &format!("Task {task} on n1")]);
}
