use duly_core::forecast::likely_finish;
use duly_core::*;

use crate::world::*;

#[test]
fn the_head_of_the_queue_is_in_the_order_of_rank_across_lanes_and_slots() {
    for policy in ["easy", "conservative"] {
        let mut world = World::new(alike(1, 2), policy);
        world.submit(job(2, 60));
        world.submit(job(2, 10).held());
        for minutes in [10, 20, 10, 30, 20] {
            world.submit(job(2, minutes));
        }
        assert_eq!(world.state.head_of_queue(4), [3, 4, 5, 6].map(JobId), "{policy}");
        assert_eq!(world.state.head_of_queue(9).len(), 5);
    }
}

#[test]
fn an_array_is_listed_once_and_after_its_own_record_has_ended() {
    let mut world = World::new(alike(1, 4), "easy");
    let array = world.submit(job(1, 60).array(0..3, None));
    let last = world.submit(job(4, 60).with(|it| it.name = "later".into()));
    world.end(array);
    let listed = |before| Vec::from_iter(world.state.submissions_before(before).map(Job::origin));
    assert_eq!(
        (listed(JobId::MAX), listed(last), listed(array)),
        (vec![last, array], vec![array], vec![])
    );
    assert_eq!(Vec::from_iter(world.state.submissions_of(ALICE.uid, "la").map(|it| it.1)), [last]);
    assert_eq!(Vec::from_iter(world.state.owners().map(|it| it.uid)), [ALICE.uid]);
}

#[test]
fn an_array_finishes_after_as_many_rounds_as_it_has_left() {
    let mut world = World::new(alike(1, 4), "easy");
    let array = world.submit(job(1, 60).array(0..10, None));
    let held = world.submit(job(1, 60).held());
    // With nothing learned, a task is predicted to take its limit.
    let state = world.state.as_of(minute(20));
    assert_eq!([array, held].map(|id| likely_finish(&state, id)), [Some(minute(180)), None]);
}
