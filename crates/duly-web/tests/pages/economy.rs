//! Cost, fragmentation and slices, on pages and in metrics.

use duly_core::Caller;

use crate::day::*;

const PRICED: &str = "name = 'priced'\nextends = 'default'\n[cost]\ncurrency = '<x>'\n\
    price = [{ resource = 'cpu', per_hour = 0.5 }]\n\
    budget = [{ account = 'lab', amount = 10 }, { account = 'shop', amount = 100 }]";

const SPENDING: &str = "
09:00 user=al sbatch -J own -A shop -c2 -t 60
09:00 user=zed sbatch -J secret -A lab -c8 -t 120
12:00 user=zed sbatch -J secret -A lab -H -c2 -t 60 --max-cost=1.5";

#[test]
fn cost_shows_on_its_page_on_the_overview_and_on_a_card() {
    let day = Day::under(PRICED, FOUR_NODES, SPENDING);
    assert_has(
        &day.text("/cost"),
        &[
            "lab Month 80% Nearly spent 10.00 2.00 shop Month 1% Within",
            "Total 2 9.00 0.00 9.00",
            "cpu 0.50 an hour",
        ],
    );
    assert_has(&day.text("/cost?by=job&account=shop"), &["1 own 100% 1 1.00 0.00 1.00 Total 1"]);
    assert_eq!(day.get(ROOT, "/cost?by=colour").status, 400);
    assert_has(&day.text("/"), &["Budgets: 1 nearly spent."]);
    assert_has(&day.text("/jobs/2"), &["Cost 8.00 &lt;x&gt; billed"]);
    assert_has(
        &day.text("/jobs/3"),
        &["(1.00 at its time limit) capped at 1.50", "Budget account lab has used 8.00"],
    );
    assert!(["/", "/cost", "/jobs/3"].iter().all(|it| !day.html(ROOT, it).contains("<x>")));
    assert_has(&day.metrics(), &["duly_budgets{state=\"warning\"} 1", "{state=\"within\"} 1"]);
}

#[test]
fn private_usage_keeps_costs_and_budgets_from_others() {
    let day = Day::under(PRICED, &format!("{FOUR_NODES}\nPrivateData=usage"), SPENDING);
    let reader = &Caller { name: Some("al".into()), ..FIRST_USER.clone() };
    let page = text(&day.html(reader, "/cost?by=job"));
    assert_has(&page, &["only what you may see", "Total 1 1.00"]);
    assert!(!page.contains("secret") && !page.contains("lab"), "{page}");
    for address in ["/", "/jobs/2", "/jobs/3"] {
        let page = text(&day.html(reader, address));
        assert!(!page.contains("Budget") && !page.contains("8.00"), "{page}");
    }
}

#[test]
fn what_the_usual_job_cannot_use_is_stranded() {
    // Each node is left with 2 CPUs, and every job so far has wanted 6.
    let scenario = "09:00 sbatch -c6 -t UNLIMITED\n".repeat(3);
    let day = Day::play(FOUR_NODES, &scenario);
    assert_has(&day.text("/nodes"), &["Stranded CPUs 6 of 14 free (43%)", "Idle 1 node"]);
    assert_has(&day.metrics(), &["duly_stranded_cpus 6", "ratio{resource=\"cpu\"} 0.428"]);
}

#[test]
fn slices_are_counted_and_show_on_a_card() {
    let day = Day::under(
        "name = 'plain'\nextends = 'easy'",
        FOUR_NODES,
        "09:00 sbatch --exclusive -N2 -t 2:00:00
         09:01 sbatch --exclusive -N4 -t 1:00:00
         09:02 runs=4:00:00 saves=no sbatch --exclusive -t 5:00:00 --checkpointable
         09:02 runs=4:00:00 sbatch --exclusive -t 5:00:00 --checkpointable",
    );
    assert_has(&day.metrics(), &["duly_slices_total 2", "duly_slices_lost_total 1"]);
    assert_has(&day.text("/jobs/3"), &["Slices it did not save"]);
}
