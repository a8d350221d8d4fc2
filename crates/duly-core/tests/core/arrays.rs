use duly_core::*;

use crate::world::*;

fn tasks(array: JobId, indexes: impl IntoIterator<Item = u32>) -> JobFilter {
    let tasks = Some(indexes.into_iter().collect());
    JobFilter { jobs: vec![JobRef { id: array, tasks }], ..JobFilter::default() }
}

#[test]
fn waiting_tasks_share_one_record_and_the_last_keeps_the_id() {
    for policy in Policy::shipped_names() {
        let mut world = World::new(alike(1, 2), policy);
        let array = world.submit(job(1, 10).array([1, 3, 5, 7], None));
        world.check(&["1_[5,7] Resources@10", "1_[1] n1:1", "1_[3] n1:1"]);
        world.end(world.task(array, 1));
        world.end(world.task(array, 3));
        assert_eq!((world.task(array, 5), world.task(array, 7)), (JobId(4), array));
        let view = world.state.view(array).unwrap().array.unwrap();
        assert_eq!((view.count, view.min, view.max, view.step), (4, 1, 7, 2));
    }
}

#[test]
fn a_million_tasks_are_one_record() {
    let mut world = World::new(alike(1, 1), "easy");
    world.submit(job(1, 10).array(0..1_000_000, None));
    assert_eq!(world.state.job_count(), 2);
}

#[test]
fn a_throttle_holds_tasks_back_and_no_other_job() {
    for policy in Policy::shipped_names() {
        let mut world = World::new(alike(1, 4), policy);
        let array = world.submit(job(1, 10).array(1..=4, Some(2)));
        world.submit(job(2, 10));
        world.check(&["1_[3,4] ArrayThrottle", "1_[1] n1:1", "1_[2] n1:1", "4 n1:2"]);
        world.end(JobId(4));
        world.end(world.task(array, 2));
        world.check(&["1_[4] ArrayThrottle", "1_[1] n1:1", "1_[3] n1:1"]);
    }
}

#[test]
fn some_tasks_can_be_cancelled_or_held() {
    let mut world = World::new(alike(1, 1), "easy");
    let array = world.submit(job(1, 10).array(1..=6, None));
    assert_eq!(world.control(ALICE, Action::Cancel, tasks(array, [4, 5, 9])), []);
    assert_eq!(world.control(ALICE, Action::Hold, tasks(array, [2])), []);
    world.check(&["1_[3,6] Resources@10", "1_[1] n1:1", "1_[2] Held(User)"]);
    assert_eq!(world.history[0].array.as_ref().unwrap().indexes, TaskSet::from([4, 5]));
    assert_eq!(
        world.control(ALICE, Action::Cancel, tasks(array, [4])),
        [ProblemKind::AlreadyFinished]
    );
    assert_eq!(world.control(ALICE, Action::Cancel, tasks(array, [9])), [ProblemKind::UnknownJob]);

    world.control(ALICE, Action::Cancel, JobFilter::for_job(array));
    world.end_as(world.task(array, 1), Outcome::Cancelled { by: ALICE.uid });
    assert_eq!((world.state.job_count(), world.state.arrays_from(JobId::MIN).count()), (0, 0));
}
