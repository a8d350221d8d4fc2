use std::sync::Arc;
use std::thread;

use duly_core::*;
use duly_store::mention::Topic;
use duly_store::upkeep::{Scripts, prune, retain};
use duly_store::{Batch, Horizon, StoreError, blob_id};

use crate::fixture::*;
use crate::sample_promises::promise;

fn script(number: u64) -> BlobId {
    blob_id(&number.to_le_bytes())
}

/// Submits a job with the script of that number.
fn submit(site: &mut Site, number: u64) {
    let template = crate::sample_values::entries().into_iter().flat_map(|it| it.facts);
    let mut programs = template.filter_map(|fact| match fact {
        Fact::Submitted(it) => it.spec.program.clone(),
        _ => None,
    });
    let id = script(number);
    let program =
        Some(Box::new(Program { script: id, environment: id, ..*programs.next().unwrap() }));
    let spec = Arc::new(JobSpec { program, ..(*spec(1000, "job", None)).clone() });
    let fact = Fact::Submitted(Submitted { spec, ..submission(site.next_job) });
    let at = Time::from_seconds(site.length as i64);
    site.state.apply(at, &fact).unwrap();
    let entries = vec![Entry { at, source: Source::Input, facts: vec![fact] }];
    let blobs = vec![(id, number.to_le_bytes().to_vec())];
    site.store.commit(site.length + 1, &Batch { entries, blobs, ..Batch::default() }).unwrap();
    (site.length, site.next_job) = (site.length + 1, site.next_job + 1);
}

fn end(site: &mut Site, job: u64) {
    let ending =
        Ending::bare(Time::from_seconds(site.length as i64), Outcome::Cancelled { by: Uid(0) });
    site.commit(vec![Fact::Ended { job: JobId(job), ending }]);
}

/// The time of the entry that comes next.
fn now(site: &Site) -> Time {
    Time::from_seconds(site.length as i64)
}

fn old_routine_goes_and_accounting_promises_and_needed_scripts_stay(engine: Engine) {
    let mut site = Site::on(engine);
    (1..=4).for_each(|number| submit(&mut site, number));
    site.snapshot();
    let promise = promise(PromiseKind::External, Basis::Asked);
    let promised = site.commit(vec![Fact::Promised { job: JobId(2), promise }]);
    (1..=2).for_each(|job| end(&mut site, job));
    site.submit(1);
    let (before, then) = (now(&site), site.state.clone());
    end(&mut site, 3);
    let (history, all) = (site.history(), all_time(JobFilter::default()));
    let accounting = list(&history, &all);

    assert_eq!(prune(&site.location, Time(0), Scripts::Delete).unwrap().horizon, None);
    let horizon = Horizon { length: 11, since: Time(10_001) };
    for (scripts, counts) in
        [(Scripts::Keep, (6, 0)), (Scripts::Delete, (0, 2)), (Scripts::Delete, (0, 0))]
    {
        let pruned = prune(&site.location, before, scripts).unwrap();
        assert_eq!((pruned.horizon, (pruned.entries, pruned.blobs)), (Some(horizon), counts));
    }
    assert_eq!((history.horizon(), history.length()), (Ok(Some(horizon)), Ok(12)));
    assert_eq!(list(&history, &all), accounting);
    let (mut found, job) = (Vec::new(), [Subject::Job(JobId(2))]);
    history.each_about(&job, &[Topic::Course], 12, |_, entry| found.push(entry)).unwrap();
    assert_eq!(found, promised);
    assert_eq!(history.promised(Time::MIN, Time::MAX, 12).unwrap(), job);
    let left = (1..=12).filter(|seq| history.entries(*seq, 1).is_ok());
    assert_eq!(Vec::from_iter(left), [1, 2, 3, 8, 11, 12]);
    assert_eq!([1, 2, 3, 4].map(|it| history.blob(script(it)).is_ok()), [false, false, true, true]);
    assert_eq!(site.count("submission_keys"), 1);

    assert!(history.state_after(11, &|| true) == Ok(then));
    assert_eq!(history.state_after(10, &|| true), Err(StoreError::Pruned(horizon)));
    let message = history.entries(1, 99).unwrap_err().to_string();
    assert_eq!(message, "the journal from before 1970-01-01T00:00:11Z was pruned");
    assert!(site.left_by_a_crash().state == site.state);

    // A stopped store can be pruned too, and the last entry always stays.
    drop(site.store);
    assert_eq!(prune(&site.location, Time::MAX, Scripts::Delete).unwrap().entries, 1);
    site.store = open(&site.location, duly_store::Kind::Live);
    assert!(site.store.recover().unwrap().state == site.state);
    site.snapshot();
    assert_eq!((site.count("snapshots"), site.count("snapshot_parts")), (2, 2));
}

fn retention_takes_old_jobs_and_their_scripts_and_spares_those_with_promises(engine: Engine) {
    let mut site = Site::on(engine);
    (1..=4).for_each(|number| submit(&mut site, number));
    let promise = promise(PromiseKind::External, Basis::Asked);
    site.commit(vec![Fact::Promised { job: JobId(2), promise }]);
    (1..=2).for_each(|job| end(&mut site, job));
    site.commit(vec![Fact::PlanCompressed]);
    let old = Time::from_seconds(site.length as i64 - 1);
    end(&mut site, 3);
    let ids = |site: &Site| {
        Vec::from_iter(
            list(&site.history(), &all_time(JobFilter::default())).iter().map(|it| it.id.0),
        )
    };

    assert_eq!(retain(&site.location, Time::MAX, None).unwrap().jobs, 0);
    assert_eq!((ids(&site), site.count("blobs")), (vec![1, 2, 3], 4));
    assert_eq!(retain(&site.location, Time::MAX, Some(old)).unwrap().jobs, 1);
    assert_eq!(ids(&site), [2, 3]);
    assert_eq!([1, 3, 4].map(|it| site.store.blob(script(it)).is_ok()), [false, true, true]);
    assert!(site.left_by_a_crash().state == site.state);
}

fn a_large_snapshot_that_another_thread_encoded_gives_the_state_back(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(17_000);
    let mut snapshot = duly_store::Snapshot::encoded_aside(site.state.clone(), site.length);
    while !site.store.write_snapshot_part(&mut snapshot).unwrap() {}
    let recovered = site.left_by_a_crash();
    assert!(recovered.facts_since_snapshot == 0 && recovered.state == site.state);
}

fn a_snapshot_that_pruning_overtakes_is_not_recovered_from(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(501);
    let mut snapshot = site.begin_snapshot();
    assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(false));
    site.submit(3);
    assert_eq!(prune(&site.location, Time::MAX, Scripts::Delete).unwrap().entries, 503);
    assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(true));
    assert!(site.left_by_a_crash().state == site.state);
}

fn a_script_that_is_used_again_during_pruning_stays(engine: Engine) {
    let mut site = Site::on(engine);
    for number in 1..=60 {
        submit(&mut site, number);
        end(&mut site, number);
    }
    let (location, before, mut used) = (site.location.clone(), now(&site), 0);
    thread::scope(|scope| {
        let pruning = scope.spawn(|| prune(&location, before, Scripts::Delete).unwrap());
        while !pruning.is_finished() && used < 60 {
            used += 1;
            submit(&mut site, used);
            // Each turn is longer than the last, so that the turns last as long as the pruning.
            (0..used / 6).for_each(|_| _ = site.commit(vec![Fact::PlanCompressed]));
        }
    });
    assert!((1..=used).all(|number| site.store.blob(script(number)).is_ok()));
    assert_eq!(site.count("blobs"), used as i64);
    assert!(site.left_by_a_crash().state == site.state);
}

on_both_engines!(
    retention_takes_old_jobs_and_their_scripts_and_spares_those_with_promises,
    a_large_snapshot_that_another_thread_encoded_gives_the_state_back,
    old_routine_goes_and_accounting_promises_and_needed_scripts_stay,
    a_snapshot_that_pruning_overtakes_is_not_recovered_from,
    a_script_that_is_used_again_during_pruning_stays,
);
