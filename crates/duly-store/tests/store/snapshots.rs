use std::sync::Arc;

use duly_core::*;
use duly_store::{Kind, Snapshot, StoreError};

use crate::fixture::*;

fn assert_recovers_after_crash(site: &Site, facts_since_snapshot: u64) {
    let recovered = site.left_by_a_crash();
    assert_eq!(recovered.length, site.length);
    assert_eq!(recovered.facts_since_snapshot, facts_since_snapshot);
    assert!(recovered.state == site.state);
}

fn a_snapshot_is_written_between_commits_and_counts_only_when_whole(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(1_200);
    let mut snapshot = site.begin_snapshot();
    for job in [1, 1_100] {
        assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(false));
        site.commit(vec![withdrawal(job)]);
        assert_recovers_after_crash(&site, site.length);
    }
    assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(true));
    assert_recovers_after_crash(&site, 2);
    assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(true));
    assert_eq!(site.count("snapshot_parts"), 3);
}

fn arrays_span_parts(engine: Engine) {
    let mut site = Site::on(engine);
    let array = |id| {
        let array = ArraySpec { indexes: (0..id as u32 % 7 + 1).collect(), throttle: Some(2) };
        Fact::Submitted(Submitted { array: Some(Box::new(array)), ..submission(id) })
    };
    site.commit((1..=600).map(array).collect());
    site.snapshot();
    assert_eq!(site.count("snapshot_parts"), 3);
    assert_recovers_after_crash(&site, 0);
}

fn large_jobs_make_short_parts_and_old_parts_go_a_few_at_a_time(engine: Engine) {
    let mut site = Site::on(engine);
    let large = |id| Submitted { spec: spec(1000, &"x".repeat(1 << 20), None), ..submission(id) };
    site.commit((1..=10).map(|id| Fact::Submitted(large(id))).collect());
    let mut abandoned = site.begin_snapshot();
    for _ in 0..9 {
        assert_eq!(site.store.write_snapshot_part(&mut abandoned), Ok(false));
    }
    site.commit((1..=10).map(withdrawal).collect());
    let mut snapshot = site.begin_snapshot();
    for (is_done, parts) in [(false, 6), (false, 2), (true, 1)] {
        assert_eq!(site.store.write_snapshot_part(&mut snapshot), Ok(is_done));
        assert_eq!(site.count("snapshot_parts"), parts);
    }
    assert!(matches!(site.store.write_snapshot_part(&mut abandoned), Err(StoreError::Refused(_))));
    assert_recovers_after_crash(&site, 0);
}

fn a_past_state_comes_from_the_nearest_snapshot_before_it(engine: Engine) {
    let mut site = Site::on(engine);
    let mut past = Vec::new();
    for _ in 0..3 {
        site.submit(20);
        site.snapshot();
        past.push((site.length, site.state.clone()));
        site.submit(5);
        past.push((site.length, site.state.clone()));
    }
    let history = site.history();
    assert_eq!(history.state_after(0, &|| true), Ok(State::default()));
    assert_eq!(history.state_after(10, &|| true).unwrap().job_count(), 7);
    assert_eq!(history.state_after(10, &|| false), Err(StoreError::Abandoned));
    // With these gone, only the snapshots can give the states.
    site.execute("DELETE FROM journal WHERE seq IN (20, 45, 70)");
    for (length, state) in past {
        assert!(history.state_after(length, &|| true) == Ok(state), "after {length}");
    }
}

fn old_snapshots_are_thinned_with_their_parts(engine: Engine) {
    let mut site = Site::on(engine);
    for _ in 0..300 {
        site.commit(vec![Fact::PlanCompressed]);
        site.snapshot();
    }
    assert_eq!((site.count("snapshots"), site.count("snapshot_parts")), (256, 256));
    assert_eq!(site.count("snapshots WHERE journal_length IN (302, 303)"), 2);
    assert_eq!(site.count("journal"), 303);
}

fn a_snapshot_ahead_of_the_journal_is_refused(engine: Engine) {
    let mut site = Site::on(engine);
    let mut snapshot = Snapshot::new(site.state.clone(), site.length + 1);
    assert!(matches!(site.store.write_snapshot_part(&mut snapshot), Err(StoreError::Refused(_))));
}

fn a_state_with_no_cluster_has_a_snapshot(engine: Engine) {
    let dir = tempfile::tempdir().unwrap();
    let mut store = open(&engine.place(dir.path()), Kind::Live);
    assert_eq!(store.write_snapshot_part(&mut Snapshot::new(State::default(), 0)), Ok(true));
    assert_eq!(store.recover().unwrap().state, State::default());
}

fn restored_jobs_share_requests_and_names(engine: Engine) {
    let mut site = Site::on(engine);
    site.submit(2);
    site.snapshot();
    site.submit(2);
    let state = site.reopen().store.recover().unwrap().state;
    let jobs: Vec<_> = state.jobs_from(JobId::MIN).map(|(job, _)| job).collect();
    assert_eq!(jobs.len(), 4);
    for job in &jobs {
        assert!(Arc::ptr_eq(&job.request, &jobs[0].request));
        assert!(Arc::ptr_eq(&job.spec.name, &jobs[0].spec.name));
    }
}

on_both_engines!(
    a_snapshot_is_written_between_commits_and_counts_only_when_whole,
    arrays_span_parts,
    large_jobs_make_short_parts_and_old_parts_go_a_few_at_a_time,
    a_past_state_comes_from_the_nearest_snapshot_before_it,
    old_snapshots_are_thinned_with_their_parts,
    a_snapshot_ahead_of_the_journal_is_refused,
    a_state_with_no_cluster_has_a_snapshot,
    restored_jobs_share_requests_and_names,
);
