//! A job that has only saved is never taken to have finished, and other edges of slices and moves.

use duly_core::*;

use crate::world::*;

const SLICED: JobId = JobId(3);

fn checkpointable(tasks: u32, minutes: i64) -> Submission {
    let terms = Some(Checkpointing::new(None));
    job(tasks, minutes).asking(|it| it.change_wants(|wants| wants.checkpointing = terms))
}

/// Its slice ends at minute 60, so it is told to save at minute 59.
fn in_a_slice() -> World {
    let mut world = World::new(alike(2, 4), "easy");
    for submission in [job(4, 60), job(8, 60), checkpointable(4, 150)] {
        world.submit(submission);
    }
    assert_eq!(world.state.job(SLICED).unwrap().request.save_after(), Some(Span::minutes(59)));
    world
}

fn exits(world: &World, ended: fn(&State, JobId, Ending) -> Fact) -> Outcome {
    match ended(&world.state, SLICED, Ending::bare(world.now, Outcome::Completed)) {
        Fact::Ended { ending, .. } | Fact::Requeued { ending, .. } => ending.outcome,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_script_may_ask_for_its_requeue_and_exit_before_it_is_stopped() {
    let mut world = in_a_slice();
    assert_eq!(world.at(59).control(ALICE, Action::Requeue, JobFilter::for_job(SLICED)), []);
    assert_eq!(exits(&world, admit::attempt_ended), Outcome::Requeued(StopCause::SliceEnded));
}

#[test]
fn a_node_that_never_heard_of_a_suspension_is_believed() {
    let mut world = in_a_slice();
    assert_eq!(world.at(30).control(ROOT, Action::Suspend, JobFilter::for_job(SLICED)), []);
    let saved = exits(world.at(59), admit::attempt_ended_after_signal);
    assert_eq!(saved, Outcome::Requeued(StopCause::SliceEnded));
}

#[test]
fn one_that_has_saved_and_is_not_to_run_again_has_not_completed() {
    let mut world = in_a_slice();
    let limit = Limit::Finite(Span::minutes(59));
    world.at(59).happen(vec![Fact::LimitChanged { job: SLICED, limit, by: ALICE.uid }]);
    assert_eq!(exits(&world, admit::attempt_ended_after_signal), Outcome::TimedOut);
    assert_eq!(world.control(ALICE, Action::Cancel, JobFilter::for_job(SLICED)), []);
    let cancelled = Outcome::Cancelled { by: ALICE.uid };
    assert_eq!(exits(&world, admit::attempt_ended_after_signal), cancelled);
}

#[test]
fn a_suspended_job_is_not_kept_from_going_on_by_its_own_berth() {
    let mut world = World::new(alike(1, 4), "conservative");
    for submission in [job(2, 60), job(4, 10), checkpointable(2, 600)] {
        world.submit(submission);
    }
    assert_eq!(world.state.header().berths.len(), 1);
    assert_eq!(world.at(10).control(ROOT, Action::Suspend, JobFilter::for_job(SLICED)), []);
    world.at(60).end(JobId(1));
    world.at(70).end(JobId(2));
    assert_eq!(world.control(ROOT, Action::Resume, JobFilter::for_job(SLICED)), []);
    assert_eq!(world.state.job(SLICED).unwrap().run.as_ref().unwrap().suspension, None);
}

/// Job 1 is on n1, in the way of jobs that need all of it.
fn with_moves(cluster: Cluster) -> World {
    let policy = Policy::parse("name = 'own'\nextends = 'easy'\npacking.moves = true").unwrap();
    let mut world = World::under(cluster, policy);
    world.submit(checkpointable(1, 600));
    world
}

fn is_moved(world: &World) -> bool {
    world.state.job(JobId(1)).unwrap().run.as_ref().unwrap().stop.is_some()
}

#[test]
fn a_job_that_cannot_be_preempted_is_not_moved_inside_the_guaranteed_runtime_either() {
    let mut cluster = alike(2, 4);
    cluster.settings.preemption.guaranteed_runtime = Span::minutes(50);
    let mut world = with_moves(cluster);
    world.at(40).submit(
        job(4, 60).asking(|it| (it.required_nodes, it.max_nodes) = (names(&["n1"]), Some(1))),
    );
    assert!(!is_moved(&world));
    assert!(is_moved(world.at(51)));
}

#[test]
fn no_job_is_moved_for_an_array_that_has_just_used_up_its_throttle() {
    let mut cluster = alike(3, 4);
    cluster.partitions.push(Partition { tier: 2, ..partition("top", 0..1) });
    let mut world = with_moves(cluster);
    let anywhere =
        |it: &mut Request| (it.partitions, it.max_nodes) = (names(&["top", "main"]), Some(1));
    world.at(40).submit(job(4, 60).asking(anywhere).array(0..2, Some(1)));
    assert!(!is_moved(&world));
}

#[test]
fn a_job_that_waits_for_its_data_does_not_preempt_the_guest_in_the_place_that_it_passed_up() {
    let mut cluster = alike(2, 4);
    cluster.partitions.push(Partition { tier: 2, ..partition("top", 0..2) });
    cluster.settings.preemption = Preemption {
        by: Some(PreemptBy::Tier),
        mode: PreemptMode::Requeue,
        ..Preemption::default()
    };
    cluster
        .datasets
        .push(Dataset { nodes: names(&["n1"]), ..Dataset::new("bulky".into(), 1 << 20) });
    let mut world = World::new(cluster, "easy");
    let owners = |minutes| job(4, minutes).asking(|it| it.partitions = names(&["top"]));
    world.submit(owners(10));
    world.submit(owners(600).asking(|it| it.change_wants(|wants| wants.data = names(&["bulky"]))));
    let guest = world.submit(job(4, 60));
    world.at(1).pass();
    assert_eq!(world.state.job(guest).unwrap().run.as_ref().unwrap().stop, None);
    world.at(10).end(JobId(1));
    world.check(&["2 n1:4", "3 n2:4"]);
}
