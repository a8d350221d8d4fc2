use duly_core::{Caller, Role, Uid};

use crate::day::*;

const TABS: [&str; 4] = ["", "/why", "/audit", "/advice"];

/// Jobs 2 to 4 are the second user's: one that ran late, one that runs and one that waits.
fn day(settings: &str, name: &str) -> Day {
    let scenario = format!(
        "08:00 sacctmgr add account guarded
         08:00 sacctmgr add user zed account=guarded
         09:00 user=al sbatch -J own -N4 --exclusive -t 120
         09:01 user=zed sbatch -J '{name}' -N4 -t 120
         09:02 duly promise 2 --start-by 10:00 --external
         13:30 user=zed sbatch -J '{name}' -N4 --exclusive
         13:31 user=zed sbatch -J '{name}' -t 5
         13:32 user=al sbatch -J own -t 5"
    );
    Day::play(&format!("{FOUR_NODES}\n{settings}"), &scenario)
}

fn all_addresses(jobs: &[u64]) -> Vec<String> {
    let of_jobs = jobs.iter().flat_map(|job| TABS.map(|tab| format!("/jobs/{job}{tab}")));
    PATHS.map(String::from).into_iter().chain(of_jobs).collect()
}

#[test]
fn names_stay_text_and_nothing_comes_from_outside() {
    let day = day("", "<x y=\"z\">&");
    let searched = ["/jobs?q=%3Cx+y%3D%22z%22%3E".to_owned()];
    for address in all_addresses(&[2, 3, 4]).into_iter().chain(searched) {
        let html = day.html(ROOT, &address);
        assert!(!html.contains("<x") && !html.contains("\"z\""), "{address}");
        assert!(!html.contains(" style=") && !html.contains("<script>"), "{address}");
        for link in ["href=\"", "src=\"", "action=\""].iter().flat_map(|it| values(&html, it)) {
            assert!(link.starts_with(['/', '#']) && !link.starts_with("//"), "{address}: {link}");
        }
    }
    assert_has(&day.html(ROOT, "/jobs"), &["&lt;x y=&quot;z&quot;&gt;&amp;"]);
}

#[test]
fn private_data_is_on_no_page() {
    let day = day("PrivateData=jobs,accounts,users,usage", "secret");
    let reader = &Caller { name: Some("al".into()), ..FIRST_USER.clone() };
    for address in all_addresses(&[1, 5])
        .into_iter()
        .chain(["/jobs?uid=1001".to_owned(), "/jobs?q=3".to_owned()])
    {
        let page = day.get(reader, &address);
        assert_eq!(page.status, if address == "/policy" { 403 } else { 200 }, "{address}");
        assert!(
            !["secret", "zed", "guarded"].iter().any(|it| page.html.contains(it)),
            "{address}: {}",
            text(&page.html)
        );
    }
    assert_has(&text(&day.html(reader, "/plan")), &["Someone else's job"]);
    assert_has(&day.text("/plan"), &["secret", "zed"]);
    for tab in TABS {
        let [private, unknown] = [3, 9].map(|job| day.get(reader, &format!("/jobs/{job}{tab}")));
        assert_eq!((private.status, private.html.replace("job 3", "job 9")), (404, unknown.html));
    }
}

#[test]
fn private_nodes_have_no_pages() {
    let day = day("PrivateData=nodes", "job");
    for address in ["/plan", "/plan/past?at=2030-01-01T10:00", "/nodes", "/node?name=n1"] {
        assert_eq!(
            [FIRST_USER, ROOT].map(|it| day.get(it, address).status),
            [403, 200],
            "{address}"
        );
    }
}

#[test]
fn without_a_token_there_are_only_totals() {
    let (day, nobody) = (day("", "secret"), &Caller::new(Uid(u32::MAX), Role::Visitor));
    let html = day.html(nobody, "/");
    assert_has(&text(&html), &["Promises kept 0% 1 missed", "Jobs waiting 2"]);
    assert!(!["secret", "zed", "guarded", "/jobs"].iter().any(|it| html.contains(it)), "{html}");
    assert!(all_addresses(&[2])[1..].iter().all(|it| day.get(nobody, it).status == 401));
}
