use std::fs::{self, Permissions};
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::thread;

use duly_core::*;
use duly_store::{Among, Batch, History, Kind, StoreError, blob_id};

use crate::fixture::*;
use crate::postgres::Postgres;

const NAMES: [&str; 4] = ["train", "Train", "%", "x'); DROP TABLE history; --\0é"];

fn finished(id: u64, array: Option<(u64, TaskSet)>) -> JobView {
    let account = [None, Some("physics"), Some("")][id as usize % 3];
    let outcome = if id % 7 < 2 { Outcome::Failed } else { Outcome::Completed };
    JobView {
        id: JobId(id),
        spec: spec(1000 + id as u32 % 5, NAMES[id as usize % 4], account),
        request: submission(id).request,
        size: Size::default(),
        submitted: Time(id as i64),
        eligible: None,
        array: array.map(|(id, indexes)| {
            let id = JobId(id);
            Box::new(ArrayView { id, indexes, throttle: None, count: 99, min: 0, max: 98, step: 1 })
        }),
        dependency: None,
        restarts: 0,
        preemptible: None,
        run: None,
        phase: Phase::Ended(Ending::bare(Time(id as i64 * 37 % 1000), outcome)),
    }
}

/// In the order of reports. The record that keeps array 5's own id is for its last tasks.
fn jobs() -> Vec<JobView> {
    let mut jobs: Vec<_> = (1..5).map(|id| finished(id, None)).collect();
    jobs.extend((0..50).map(|task| finished(700 - task as u64, Some((5, [task].into())))));
    jobs.push(finished(5, Some((5, (50..99).collect()))));
    jobs.extend((6..600).map(|id| finished(id, None)));
    jobs
}

fn filled(mut site: Site) -> Site {
    let finished = jobs().into_iter().rev().collect();
    let blobs = vec![(blob_id(b"script"), b"script".to_vec())];
    site.store.commit(4, &Batch { blobs, finished, ..Batch::default() }).unwrap();
    site
}

fn tasks(id: u64, indexes: &[u32]) -> JobRef {
    JobRef { id: JobId(id), tasks: Some(indexes.iter().collect()) }
}

fn indexes_select_what_the_filter_alone_would(engine: Engine) {
    let site = filled(Site::on(engine));
    let history = site.history();
    let any = JobFilter::default;
    let named = |jobs: &[JobRef]| JobFilter { jobs: jobs.to_vec(), ..any() };
    let filters = [
        (any(), 649),
        (named(&[JobId(9).into(), JobId(2).into(), JobId(9).into(), JobId(u64::MAX).into()]), 2),
        (named(&[JobId(5).into(), JobId(700).into()]), 51),
        (named(&[JobId(699).into()]), 1),
        (named(&[tasks(5, &[3, 60]), tasks(5, &[98, 200]), tasks(6, &[0])]), 2),
        (named(&[tasks(5, &[70]), JobId(651).into()]), 2),
        (named(&[tasks(5, &[])]), 0),
        (JobFilter { users: vec![Uid(1001), Uid(1003), Uid(1001), Uid(u32::MAX)], ..any() }, 260),
        (JobFilter { names: vec![NAMES[0].into()], ..any() }, 162),
        (JobFilter { names: vec![NAMES[2].into(), NAMES[3].into()], ..any() }, 325),
        (JobFilter { accounts: vec!["".into()], ..any() }, 216),
        (
            JobFilter {
                users: vec![Uid(1002), Uid(1004)],
                names: vec![NAMES[1].into()],
                accounts: vec!["physics".into()],
                ..any()
            },
            21,
        ),
        (JobFilter { users: vec![Uid(1000)], ..named(&[JobId(5).into()]) }, 11),
        (JobFilter { statuses: vec![Status::Running], ..any() }, 0),
    ];
    for (filter, count) in filters {
        assert_eq!(list(&history, &all_time(filter.clone())).len(), count, "{filter:?}");
        for (since, until) in [(i64::MIN, None), (333, None), (0, Some(Time(9))), (1000, None)] {
            let in_time = jobs().into_iter().filter(|job| {
                job.ending().unwrap().at.0 >= since && job.submitted <= until.unwrap_or(Time::MAX)
            });
            let expected: Vec<_> =
                in_time.filter_map(|job| filter.selector().select(job)).collect();
            let ended_since = Some(Time(since));
            let query =
                JobQuery { ended_since, submitted_until: until, ..all_time(filter.clone()) };
            assert!(list(&history, &query) == expected, "{query:?}");
            assert!(since != 333 || site.store.finished(&query).unwrap() == expected, "{query:?}");
        }
    }
    assert_eq!(list(&history, &JobQuery::default()), []);
}

fn earlier_attempts_come_before_the_last_and_only_when_asked_for(engine: Engine) {
    let mut site = Site::on(engine);
    let requeued = |id, restarts| {
        let ending =
            Ending::bare(Time(900 - i64::from(restarts)), Outcome::Requeued(StopCause::NodeDown));
        JobView { restarts, phase: Phase::Ended(ending), ..finished(id, None) }
    };
    let last = JobView { restarts: 300, ..finished(2, None) };
    let mut all: Vec<_> = (0..300).map(|restarts| requeued(2, restarts)).collect();
    all.extend([last.clone(), requeued(6, 0)]);
    let finished = all.iter().rev().cloned().collect();
    site.store.commit(4, &Batch { finished, ..Batch::default() }).unwrap();

    let history = site.history();
    let by_name = JobFilter { names: vec![NAMES[2].into()], ..JobFilter::default() };
    for (filter, count) in
        [(JobFilter::default(), 302), (by_name, 302), (JobFilter::for_job(JobId(2)), 301)]
    {
        let query = all_time(filter);
        assert_eq!(list(&history, &query), std::slice::from_ref(&last));
        assert!(list(&history, &JobQuery { earlier_attempts: true, ..query }) == all[..count]);
    }
    let again = Batch { finished: vec![requeued(6, 0)], ..Batch::default() };
    assert!(matches!(site.store.commit(4, &again), Err(StoreError::Refused(_))));
}

fn a_long_list_of_ids_works(engine: Engine) {
    let site = filled(Site::on(engine));
    let jobs = (1..5_000).rev().map(|id| JobId(id).into()).collect();
    let found = site.store.finished(&all_time(JobFilter { jobs, ..JobFilter::default() }));
    assert!(found.unwrap() == self::jobs());
}

fn a_visitor_can_stop(engine: Engine) {
    let site = filled(Site::on(engine));
    let mut seen = 0;
    let visit = |_| {
        seen += 1;
        if seen == 300 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    site.history().each(&all_time(JobFilter::default()), visit).unwrap();
    assert_eq!(seen, 300);
}

fn a_reader_on_another_thread_sees_each_commit(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(3);
    drop(site.store);
    let early = History::at(&site.location).unwrap();
    site.store = open(&site.location, Kind::Live);
    let mut readers = [early, site.history()];
    for job in 1..=3 {
        site.commit(vec![withdrawal(job)]);
        thread::scope(|scope| {
            for history in &mut readers {
                let all = all_time(JobFilter::default());
                scope.spawn(move || assert_eq!(list(history, &all).len() as u64, job));
            }
        });
    }
}

#[test]
fn a_saved_run_is_read_without_writing() {
    let site = filled(Site::new(Kind::Simulation));
    let copied = site.crashed();
    fs::remove_file(copied.path().join("duly.db-shm")).unwrap();
    for dir in [site.close(), copied] {
        let before = contents(dir.path());
        for name in before.keys() {
            fs::set_permissions(dir.path().join(name), Permissions::from_mode(0o400)).unwrap();
        }
        fs::set_permissions(dir.path(), Permissions::from_mode(0o500)).unwrap();
        let history = History::open(dir.path()).unwrap();
        assert_eq!(history.kind(), Kind::Simulation);
        assert!(list(&history, &all_time(JobFilter::default())) == jobs());
        assert_eq!(history.blob(blob_id(b"script")).unwrap(), b"script");
        assert!(contents(dir.path()) == before);
        fs::set_permissions(dir.path(), Permissions::from_mode(0o700)).unwrap();
    }
}

fn long_names_that_begin_alike_are_told_apart(engine: Engine) {
    let mut site = Site::on(engine);
    // Random enough that no engine can compress it to the size of a key.
    let stem: String =
        (0..400_u32).map(|it| format!("é{:?}", &blob_id(&it.to_le_bytes()).0[..4])).collect();
    let named = |id| {
        let name = format!("{stem}{id}");
        JobView { spec: spec(1000, &name, Some(&name)), ..finished(id, None) }
    };
    site.store
        .commit(4, &Batch { finished: vec![named(1), named(2)], ..Batch::default() })
        .unwrap();
    let names = vec![named(2).spec.name.clone()];
    let by_name = JobFilter { names: names.clone(), ..JobFilter::default() };
    for filter in [by_name, JobFilter { accounts: names, ..JobFilter::default() }] {
        assert!(site.store.finished(&all_time(filter)).unwrap() == [named(2)]);
    }
}

fn the_newest_come_first_with_one_record_for_an_array(engine: Engine) {
    let site = filled(Site::on(engine));
    let newest = |among, before, count| -> Vec<_> {
        let jobs = site.history().newest(among, JobId(before), count).unwrap();
        jobs.iter().map(|job| job.origin().0).collect()
    };
    assert_eq!(newest(Among::All, u64::MAX, 1000), Vec::from_iter((1..600).rev()));
    assert_eq!(newest(Among::All, 7, 3), [6, 5, 4]);
    assert_eq!(newest(Among::OwnedBy(Uid(1001)), 12, 9), [11, 6, 5, 1]);
    assert_eq!(newest(Among::Named("%"), 599, 2), [598, 594]);
}

/// A connection keeps its plans while the table grows.
#[test]
fn postgres_looks_a_job_up_by_the_right_indexes_while_the_table_is_small() {
    let (site, server) = (Site::on(Engine::Postgres), Postgres::shared());
    let alter =
        format!("ALTER DATABASE {} SET", site.database().to_string().rsplit('/').next().unwrap());
    site.execute(&format!(
        "{alter} session_preload_libraries = auto_explain; {alter} auto_explain.log_min_duration = 0"
    ));
    list(&site.history(), &all_time(JobFilter::for_job(JobId(1))));
    let log = server.log();
    let scans = log.lines().filter(|line| line.contains(" on history "));
    let indexes = scans.filter_map(|line| line.split(" using ").nth(1)?.split(' ').next());
    assert_eq!(Vec::from_iter(indexes), ["history_pkey", "history_by_origin"], "{log}");
}

on_both_engines!(
    indexes_select_what_the_filter_alone_would,
    earlier_attempts_come_before_the_last_and_only_when_asked_for,
    a_long_list_of_ids_works,
    a_visitor_can_stop,
    the_newest_come_first_with_one_record_for_an_array,
    a_reader_on_another_thread_sees_each_commit,
    long_names_that_begin_alike_are_told_apart,
);
