use crate::day::*;

fn listed(html: &str) -> Vec<u64> {
    values(html, "<tr id=\"job-").into_iter().map(|id| id.parse().unwrap()).collect()
}

/// Follows the links to older jobs.
fn all_listed(day: &Day, first: &str) -> Vec<u64> {
    let (mut address, mut all) = (Some(first.to_owned()), Vec::new());
    while let Some(html) = address.map(|it| day.html(FIRST_USER, &it)) {
        all.extend(listed(&html));
        address = values(&html, "rel=\"next\" href=\"").first().map(|it| it.replace("&amp;", "&"));
    }
    all
}

#[test]
fn pages_of_the_queue_and_of_history_list_each_job_once() {
    let line = |id: u64| {
        let (user, held) =
            (["bo", "al"][id as usize % 2], if id.is_multiple_of(3) { "-H" } else { "" });
        format!("09:00 user={user} runs=1 sbatch -J Run{id} -t 5 {held}\n")
    };
    let day = Day::play(FOUR_NODES, &String::from_iter((1..=130).map(line)));
    let ids = |keep: fn(&u64) -> bool| Vec::from_iter((1..=130).rev().filter(keep));
    assert_eq!(all_listed(&day, "/jobs"), ids(|_| true));
    assert_eq!(all_listed(&day, "/jobs?state=waiting"), ids(|id| id % 3 == 0));
    assert_eq!(all_listed(&day, "/jobs?state=finished"), ids(|id| id % 3 != 0));
    assert_eq!(all_listed(&day, "/mine"), ids(|id| id % 2 == 1));
    assert_eq!(all_listed(&day, "/jobs?q=bo"), ids(|id| id % 2 == 0));
    assert_eq!(all_listed(&day, "/mine?q=un12"), [129, 127, 125, 123, 121]);
    assert_has(&day.text("/jobs?q=nothing"), &["No job matches"]);
}

#[test]
fn a_search_reaches_past_the_jobs_that_it_reads() {
    let first = "09:00 user=al sbatch -H -J needle\n09:00 user=al sbatch -H -J a-needle\n";
    let day =
        Day::play(FOUR_NODES, &(first.to_owned() + &"09:00 user=bo sbatch -H\n".repeat(2100)));
    for (query, found) in [("needle", &[1][..]), ("al", &[2, 1]), ("2", &[2])] {
        let html = day.html(ROOT, &format!("/jobs?q={query}"));
        assert_eq!(listed(&html), found, "{query}");
        assert_has(&html, &["Search further back"]);
    }
    assert!(all_listed(&day, "/jobs?q=needle").contains(&2));
    assert_eq!(all_listed(&day, "/mine"), [2, 1]);
}

#[test]
fn an_array_is_one_row() {
    let day = Day::play(
        FOUR_NODES,
        "09:00 runs=10 sbatch -J done -a 1-70 -t 20
         09:01 scancel 1_70
         11:00 sbatch -J endless -a 1-40",
    );
    let html = day.html(ROOT, "/jobs");
    assert_eq!(listed(&html).len(), 2);
    assert_has(
        &text(&html),
        &["69 of 70 tasks done, 1 failed or cancelled", "0 of 40 tasks done, 32 running", "about"],
    );
    assert_has(&day.text("/jobs/1_3"), &["a task of array 1"]);
    assert_eq!(listed(&day.html(ROOT, "/jobs?q=1_3")), [1]);
    assert_has(&day.html(ROOT, "/plan/past?at=2030-01-01T09:05Z"), &["href=\"/jobs/1_3\""]);
}

#[test]
fn an_arrays_finish_allows_for_how_long_its_tasks_have_run() {
    let day = Day::play(
        FOUR_NODES,
        "08:00 runs=0:05 sbatch -J quick
         09:00 sbatch -J sweep -a 1-400 -c8
         12:00 sinfo",
    );
    // Ninety-nine more rounds, of at least three hours each, take over twelve days.
    let html = day.html(ROOT, "/jobs?q=sweep");
    let finish = values(&html, "about <time datetime=\"")[0];
    assert!(finish > "2030-01-13", "{finish}");
}
