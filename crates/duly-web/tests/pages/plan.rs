use crate::day::*;

const BUSY: &str = "
08:00 scontrol create reservation=repair start=2030-01-01T16:00 duration=60 nodes=n4 users=root
08:00 runs=30 sbatch -J early -w n1 -n8 -t 60
09:00 sbatch -J long -w n[1-2] -n16 -t 240
09:01 sbatch -J sure -w n1 -n8 -t 30 --start-by earliest
09:02 sbatch -J wide -w n[1-3] -n24 -t 60
09:03 sbatch -J small -w n3 -n2 -t 120
09:30 scontrol update nodename=n4 state=drain reason=fan";
const THEN: &str = "/plan/past?at=2030-01-01T10:00:00Z&span=12h";

#[test]
fn the_plan_of_a_past_moment_has_each_kind_of_work() {
    let html = Day::play(FOUR_NODES, BUSY).html(ROOT, THEN);
    for (kind, job) in
        [("running", 1), ("running", 2), ("promised", 3), ("planned", 4), ("backfilled", 5)]
    {
        assert_has(&html, &[&format!("<a class=\"{kind}\" href=\"/jobs/{job}\"")]);
    }
    assert_has(
        &html,
        &["<g class=\"reserved\"><title>Reservation repair", "<g class=\"closed\"><title>Drained"],
    );
    assert_eq!(values(&html, "\" href=\"/jobs/").len(), 5);
}

#[test]
fn many_nodes_are_drawn_in_bands_that_lead_to_their_jobs() {
    let day = Day::play("NodeName=n[1-1000] CPUs=8", BUSY);
    let html = day.html(ROOT, THEN);
    let bands = values(&html, "<a href=\"/plan/past?");
    let first = bands.iter().find(|it| it.contains("nodes=")).unwrap().replace("&amp;", "&");
    assert_eq!(bands.iter().filter(|it| it.ends_with("%5D")).count(), 20);
    assert_has(&html, &["<g class=\"backfilled\"><path", "<g class=\"planned\"><path"]);
    assert_has(
        &day.html(ROOT, &format!("/plan/past?{first}")),
        &["<a class=\"planned\" href=\"/jobs/4\"", ">n50<"],
    );
}
