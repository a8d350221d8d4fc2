//! Bandwidth that is inferred from the readings of a real process.

use crate::harness::{Cluster, until};

const POLICY: &str = "name = 'p'\nextends = 'default'\n[findings]\nwindow = '2s'\n";
const CONFIG: &str = "policy = 'policy.toml'\n[telemetry]\ninterval = '100ms'\n\
    [[nodes]]\nnames = 'n[1-2]'\ncpus = 2\nmemory = '1G'\nbandwidth = { disk = '2M' }\n";
/// Several MiB a second. Where files lie in memory, that is no traffic to storage.
const WRITER: &str =
    "until [ -e over ]; do head -c 1M /dev/zero > \"$TRAFFIC\"; rm \"$TRAFFIC\"; sleep 0.1; done";

#[test]
fn a_waiting_job_is_planned_for_the_disk_that_its_like_job_uses() {
    let cluster = Cluster::new();
    let on_disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    cluster.write("policy.toml", POLICY);
    cluster.configure(CONFIG).exits(0);
    let script = format!("TRAFFIC={:?}\n{WRITER}", on_disk.path().join("traffic"));
    cluster.submit("-J write --mem=100 -t30", &script);
    let held = cluster.submit("-J write --mem=100 -t30 -H", "true");
    until("its like job's rate is learned", || {
        cluster.ok(&format!("duly card {held}")).contains("of disk_bw, as its like jobs have used")
    });
    cluster.write("over", "");
}
