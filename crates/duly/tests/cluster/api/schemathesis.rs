//! Schemathesis holds the server to its own description. `DULY_EXAMPLES=200` makes a long run.

use std::path::Path;
use std::process::Command;

use super::client::Client;
use crate::harness::{Cluster, MIXED, Running};

#[test]
fn schemathesis_finds_no_fault() {
    let tools = Path::new(env!("CARGO_BIN_EXE_duly")).parent().unwrap().with_file_name("tools");
    let program = tools.join("bin/schemathesis");
    assert!(program.exists(), "Schemathesis is missing; run: scripts/test --install");
    let cluster = Cluster::up(MIXED);
    cluster.submit("--wait", "true");
    // Nothing that it submits may run.
    cluster.ok("scontrol update nodename=c[1-2],g1 state=drain reason=test");
    cluster.submit("--array=0-3", "true");
    cluster.ok("duly promise 2 --external --start-by 2001-01-01T09:00:00");

    let examples = std::env::var("DULY_EXAMPLES").unwrap_or("3".into());
    let mut command = Command::new(program);
    command.current_dir(&cluster.work).env_clear().args(["run", "--checks=all", "--seed=1"]);
    command.args([
        "--max-examples",
        &examples,
        "--generation-database=none",
        "--suppress-health-check=too_slow",
    ]);
    command.arg(format!("--header=Authorization: Bearer {}", cluster.ok("duly token")));
    command.arg(format!("http://{}/openapi.json", Client::of(&cluster).address));
    Running::start(&mut command).finish().exits(0);
}
