use crate::day::*;

const LATE: &str = "
09:00 sbatch -J first -w n1 --exclusive -t 240
10:00 sbatch -J customer -w n1 -t 60
10:01 duly promise 2 --start-by 12:00 --external
10:02 sbatch -J sure -w n2 -t 60 --start-by 2030-01-01T10:30
10:03 sbatch -J foretold -w n1 -t 5 --mem=1 --exclusive
15:00 duly policy apply fcfs -m 'a simpler order'
15:01 sbatch -J last -t 60";

#[test]
fn a_miss_shows_on_each_page_that_it_bears_on() {
    let day = Day::play(FOUR_NODES, LATE);
    assert_has(
        &day.text("/"),
        &["Promises kept 50% 1 kept, 1 missed Utilisation", "2 customer", "Missed by 1 h"],
    );
    assert_has(
        &day.text("/jobs/2"),
        &["was missed by 1 h", "Waited 3 h", "First forecast", "Not measured"],
    );
    assert_has(
        &day.text("/jobs/2/audit"),
        &["Cause: topology", "Exact replay", "without its placement constraints"],
    );
    assert_has(&day.text("/jobs/2/audit?by=2030-01-01T14:00Z"), &["Kept"]);
    assert_has(&day.text("/ledger"), &["1 of 2 that fell due", "Topology 1", "Safe start 100%"]);
    assert!(!day.text("/ledger?show=trouble").contains("sure"));
    assert_has(
        &day.text("/policy"),
        &["Version 2 fcfs, applied In force", "a simpler order", "1 job in", "shorter"],
    );
}

#[test]
fn an_empty_cluster_has_every_page_and_makes_nothing_up() {
    let day = Day::play(FOUR_NODES, "09:00 sinfo");
    for address in PATHS {
        let html = day.html(ROOT, address);
        assert!(!html.contains("NaN") && !html.contains("inf%"), "{address}");
    }
    assert_has(&day.text("/"), &["Promises kept – not known", "Median wait – not known"]);
    assert_has(&day.text("/nodes"), &["n1 Idle 0 / 8 0 B / 31.3 GiB none – not known"]);
}

#[test]
fn a_bad_address_gets_a_page_that_says_why() {
    let day = Day::play(FOUR_NODES, LATE);
    for (address, status, cause) in [
        ("/nowhere", 404, "no page at this address"),
        ("/jobs/99", 404, "no job 99"),
        ("/jobs/1/script", 404, "no page"),
        ("/jobs/%ff", 404, "Not found"),
        ("/node", 404, "no node"),
        ("/plan?partition=none", 404, "no partition none"),
        ("/plan?nodes=n[1-", 400, "host list"),
        ("/plan/past?at=noon", 400, "must be like"),
        ("/jobs?before=-1", 400, "not a number"),
        ("/?period=ever", 400, "must be one of"),
        (&format!("/jobs?q={}", "x".repeat(3000)), 400, "2048 bytes"),
        ("/nodes?page=18446744073709551615", 200, "n4"),
        ("/ledger?page=18446744073709551615", 200, "customer"),
        ("/jobs?before=18446744073709551615&q=18446744073709551615", 200, "No job matches"),
        ("/plan/past?at=0001-01-01T00:00Z", 200, "Nothing ran"),
        ("/plan/past?at=9999-01-01T00:00Z", 200, "The plan"),
    ] {
        let page = day.get(ROOT, address);
        assert_eq!(page.status, status, "{address}");
        assert_has(&text(&page.html), &[cause]);
    }
}

#[test]
fn a_saved_run_is_measured_from_its_first_job() {
    let day = Day::play(FOUR_NODES, "5-09:00 sbatch -N2 -n16 -t 600");
    assert_has(&day.text("/"), &["Utilisation 50%"]);
    assert_has(&day.text("/policy"), &["1 job in 10 h", "CPU use 50%"]);
    assert_has(&day.text("/nodes"), &["This is how the run ends"]);
}

#[test]
fn a_late_job_that_still_waits_is_explained_in_words() {
    let day = Day::play(
        FOUR_NODES,
        "09:00 sbatch -H -J held -t 5
         09:01 duly promise 1 --start-by 10:00 --external
         11:00 sbatch -t 5",
    );
    assert_has(&day.text("/"), &["1 missed; 1 waiting"]);
    assert_has(&day.text("/jobs"), &["Waiting on its owner's hold"]);
    assert_has(&day.text("/jobs/1"), &["It waits on its owner's hold", "JobHeldUser"]);
    let audit = day.text("/jobs/2/audit");
    assert_has(&audit, &["name a time below"]);
    assert!(!audit.contains("Each row is a replay"), "it did not wait: {audit}");
}

#[test]
fn no_search_minds_case() {
    let day = Day::play(FOUR_NODES, &format!("08:00 sacctmgr add account optics{LATE}"));
    for (address, found) in [
        ("/jobs?q=CUST", "customer"),
        ("/ledger?q=CUST", "customer"),
        ("/nodes?q=N3", "n3"),
        ("/shares?q=OPT", "optics"),
    ] {
        assert_has(&day.text(address), &[found]);
    }
}
