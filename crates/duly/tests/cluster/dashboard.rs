//! The dashboard of a live cluster, in Chromium.

use serde_json::json;

use crate::harness::{Browser, Cluster, FOUR_NODES, assert_has, until};

const ENTER: &str = "\u{e007}";

fn signed_in(cluster: &Cluster) -> Browser {
    let browser = Browser::start();
    browser.open(&cluster.ok("duly token --url"));
    assert_eq!(browser.text("nav [aria-current=page]"), "Overview");
    browser
}

#[test]
fn the_overview_leads_to_a_late_jobs_audit_on_a_phone() {
    let cluster = Cluster::up(FOUR_NODES);
    let gate = cluster.gate("gate");
    cluster.launch("-w n1 -t 60", "read _ < gate");
    let late = cluster.submit("-J customer -w n1 -t 5", "true");
    cluster.ok(&format!("duly promise {late} --start-by now+2 --external"));
    let browser = signed_in(&cluster);
    browser.become_phone(360, 700);
    until("the miss shows", || browser.text("#promises-kept").contains("1 missed"));
    gate.admit(1);
    cluster.await_empty_queue();

    let side = |id, side| {
        browser
            .value(&format!("document.getElementById('{id}').getBoundingClientRect().{side}"))
            .as_f64()
    };
    assert_eq!(side("promises-kept", "top"), side("utilisation", "top"));
    assert!(side("promises-kept", "right") <= side("utilisation", "left"));
    let fits = || {
        assert_eq!(
            browser.value("document.documentElement.scrollWidth"),
            360,
            "{}",
            browser.value("location.href")
        )
    };
    fits();
    browser.click("#late li a");
    browser.click("#to-audit");
    assert_has(&browser.text("#verdict"), &["Missed", "Cause: topology", "Exact replay"]);
    assert_eq!(browser.value("location.pathname"), format!("/jobs/{late}/audit"));
    fits();
    for path in ["/plan", "/mine", "/nodes", "/ledger", "/shares", "/policy"] {
        browser.click(&format!("nav a[href='{path}']"));
        browser.text(&format!("nav a[href='{path}'][aria-current]"));
        fits();
    }
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn a_new_job_appears_without_a_reload_and_disturbs_nothing() {
    let cluster = Cluster::up(FOUR_NODES);
    let held = (0..8).fold(0, |_, _| cluster.submit("-H -J earlier", "true"));
    let browser = signed_in(&cluster);
    browser.become_phone(400, 300);
    browser.click("nav a[href='/jobs']");
    browser.text(&format!("#job-{held}"));
    browser.press("/earl");
    let end = format!("document.querySelector('#job-{held} .end').getBoundingClientRect().right");
    assert!(browser.value(&end).as_f64() <= Some(400.0), "a phone shows a job's times");
    browser.value("(window.wasHere = true, scrollTo(0, 20))");

    let name = "<img src=x onerror=alert(1)>";
    let job = cluster.submit(&format!("-H -J '{name}'"), "true");
    assert_eq!(browser.text(&format!("#job-{job} .name")), name);
    let kept = "[window.wasHere, document.activeElement.id, document.activeElement.value, scrollY]";
    assert_eq!(browser.value(kept), json!([true, "search", "earl", 20]));
    cluster.ok(&format!("scancel {job}"));
    until("its row changes", || browser.text(&format!("#job-{job}")).contains("Cancelled"));
    assert_eq!(browser.value("document.querySelectorAll('main img').length"), 0);

    browser.press(ENTER);
    browser.text("#filter[value=earl]");
    assert_eq!(browser.value("document.querySelectorAll('tbody tr').length"), 8);
    assert_eq!(browser.complaints(), json!([]));
    cluster.ok("duly down");
    until("the page says that it is stale", || browser.text("#status").contains("stale"));
}
