//! Estimates, bills and budgets on a live cluster: on a terminal, over HTTP and in the log.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::Client;
use crate::forecasts::on_a_terminal;
use crate::harness::{Cluster, ONE_NODE, assert_has, process, until};

/// A budget of nothing is spent from the start.
fn policy(accounts: &[&str]) -> String {
    let budget = |name| format!("[[cost.budget]]\naccount = '{name}'\namount = 0\n");
    let budgets: String = accounts.iter().map(budget).collect();
    format!(
        "name = 'priced'\nextends = 'default'\n[cost]\ncurrency = 'EUR'\n\
         price = [{{ resource = 'cpu', per_hour = 3600 }}]\n{budgets}"
    )
}

#[test]
fn a_person_is_told_the_cost_and_the_site_is_told_of_a_spent_budget_once() {
    let cluster = Cluster::new();
    cluster.write("priced.toml", policy(&["lab"]));
    cluster.configure(format!("policy = 'priced.toml'\n{ONE_NODE}")).exits(0);
    let said =
        |options| on_a_terminal(&cluster, &format!("sbatch -A lab -c2 -t1 {options} --wrap true"));
    let warning = "duly: account lab has used 0.00 of its budget of 0.00 EUR this month";
    assert_has(&said("-H"), &["duly: it will likely cost ", "(120.00 at its time limit)", warning]);
    assert_has(&said("--test-only -a 1-3"), &["(360.00 at its time limit)", warning]);
    assert_eq!((&*said("-H --parsable"), &*said("-H -Q")), ("2\r\n", ""));
    assert_eq!(cluster.run("sbatch -H -A lab -t1 --wrap true").exits(0).err, "");

    let job = cluster.submit("-A lab -t1", "true");
    cluster.ending(job);
    let client = Client::of_owner(&cluster);
    let billed = client.get(&format!("/jobs/{job}/cost")).is(200)["cost"]["billed"].clone();
    assert!(billed.as_f64() > Some(0.0), "{billed}");
    let report: Value = serde_json::from_str(&cluster.ok("duly cost --json")).unwrap();
    assert_eq!(report["total"]["billed"], billed);
    assert_eq!(client.column("/cost?by=job&limit=1", "rows", "name"), [json!(job.to_string())]);
    assert_eq!(client.get("/cost/budgets").is(200)["budgets"][0]["billed"], billed);
    assert_eq!(client.get("/cost/prices").is(200)["prices"][0]["per_hour"], 3600.0);
    assert_eq!(client.get("/fragmentation").is(200)["free_cpus"], 4);
    assert_has(&client.send("GET /metrics", "").body, &["duly_budgets{state=\"spent\"} 1"]);

    let told = |account: &str| {
        let log = fs::read_to_string(cluster.dir.join("log/controller.log")).unwrap();
        log.matches(&format!("account {account} has used")).count()
    };
    until("the budget is in the log", || told("lab") > 0);
    cluster.write("more.toml", policy(&["lab", "shop"]));
    cluster.ok("duly policy apply more.toml -m more --no-replay");
    let controller = cluster.controller();
    process::signal(controller, Signal::KILL);
    process::await_end(controller);
    cluster.up_again();
    until("the next controller has looked", || told("shop") > 0);
    assert_eq!(told("lab"), 1);
    assert_eq!(
        Client::of_owner(&cluster).get("/cost/budgets").is(200)["budgets"][0]["billed"],
        billed
    );
}
