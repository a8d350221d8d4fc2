use duly_core::Condition::*;
use duly_core::*;

use crate::world::*;

fn world() -> World {
    World::new(alike(1, 64), "easy")
}

fn standing(world: &World, job: JobId) -> &'static str {
    match world.state.view(job).unwrap().phase {
        Phase::Running => "runs",
        Phase::Waiting { reason: Reason::Dependency, .. } => "waits",
        Phase::Waiting { reason: Reason::DependencyFailed, .. } => "never",
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_target_is_judged_alike_in_the_state_and_in_history() {
    for (outcome, expected) in [
        (Outcome::Completed, ["runs", "runs", "never"]),
        (Outcome::Failed, ["runs", "never", "runs"]),
        (Outcome::TimedOut, ["runs", "never", "runs"]),
    ] {
        let mut world = world();
        let target = world.submit(job(1, 10));
        let dependents = |world: &mut World| {
            [Ended, Succeeded, Failed]
                .map(|it| world.submit(job(1, 10).after(it, Target::Job(target))))
        };
        let early = dependents(&mut world);
        assert_eq!(early.map(|job| standing(&world, job)), ["waits"; 3]);
        world.end_as(target, outcome);
        let late = dependents(&mut world);
        assert_eq!([early, late].map(|jobs| jobs.map(|job| standing(&world, job))), [expected; 2]);
    }
}

#[test]
fn a_task_must_exist_and_a_job_that_never_was_holds_nothing_back() {
    let mut world = world();
    let array = world.submit(job(1, 10).array([1], None));
    let refusal = world.try_submit(job(1, 10).after(Ended, Target::Task(array, 2))).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::BadDependency);
    // The first is the id that the job itself gets.
    for target in [Target::Job(JobId(2)), Target::Array(JobId(9))] {
        let id = world.submit(job(1, 10).after(Failed, target));
        assert_eq!(world.state.job(id).unwrap().dependency, None);
    }
}

#[test]
fn after_counts_from_the_start() {
    let mut world = world();
    let target = Target::Job(world.submit(job(1, 60).held()));
    let at_once = world.submit(job(1, 60).after(Begun(Span::ZERO), target));
    let delayed = world.submit(job(1, 60).after(Begun(Span::minutes(5)), target));
    world.at(10).control(ALICE, Action::Release, JobFilter::for_job(target.id()));
    assert_eq!([at_once, delayed].map(|job| standing(&world, job)), ["runs", "waits"]);
    assert_eq!(world.at(20).state.view(delayed).unwrap().run.unwrap().started, minute(15));
}

#[test]
fn all_needs_every_term_and_any_needs_one() {
    let mut world = world();
    let [first, second] = [(); 2].map(|()| world.submit(job(1, 10)));
    let both =
        job(1, 10).after(Succeeded, Target::Job(first)).after(Succeeded, Target::Job(second));
    let jobs = [both.clone(), both.depending(|it| it.join = Join::Any)].map(|it| world.submit(it));
    world.end_as(first, Outcome::Failed);
    assert_eq!(jobs.map(|job| standing(&world, job)), ["never", "waits"]);
    world.end(second);
    assert_eq!(jobs.map(|job| standing(&world, job)), ["never", "runs"]);
}

#[test]
fn a_failure_runs_down_a_chain_that_asked_to_be_cancelled() {
    let mut world = world();
    let first = world.submit(job(1, 10));
    let last = (0..3).fold(first, |target, _| {
        let link = job(1, 10).after(Succeeded, Target::Job(target));
        world.submit(link.depending(|it| it.cancel_if_failed = true))
    });
    world.submit(job(1, 10).after(Failed, Target::Job(last)));
    world.end_as(first, Outcome::Failed);
    world.check(&["5 n1:1"]);
    assert_eq!(world.history[3].ending().unwrap().outcome, Outcome::DependencyFailed);
}

#[test]
fn an_array_is_a_target_as_a_whole_and_by_task() {
    let mut world = world();
    let array = world.submit(job(1, 10).array(1..=3, None));
    let targets = [Target::Job(array), Target::Task(array, 1), Target::Task(array, 2)];
    let mut jobs = targets.map(|it| world.submit(job(1, 10).after(Succeeded, it))).to_vec();
    jobs.push(world.submit(job(1, 10).after(Failed, targets[0])));
    let standings =
        |world: &World| jobs.iter().map(|job| standing(world, *job)).collect::<Vec<_>>();
    // The array's own id belongs to its last task, which must not stand for the whole.
    world.end(array);
    world.end(world.task(array, 1));
    assert_eq!(standings(&world), ["waits", "runs", "waits", "waits"]);
    world.end_as(world.task(array, 2), Outcome::Failed);
    assert_eq!(standings(&world), ["never", "runs", "never", "runs"]);
    let late = targets.map(|it| world.submit(job(1, 10).after(Succeeded, it)));
    assert_eq!(late.map(|job| standing(&world, job)), ["never", "runs", "never"]);
}

#[test]
fn each_task_can_wait_for_its_counterpart() {
    let mut world = world();
    let first = world.submit(job(1, 10).array(1..=3, None));
    world.submit(job(1, 10).array(1..=3, None).after(SameIndexSucceeded, Target::Job(first)));
    world.end(world.task(first, 3));
    world.end_as(world.task(first, 2), Outcome::Failed);
    world.check(&["1_[1] n1:1", "4_[1,2] Dependency", "4_[3] n1:1"]);
    world.end(world.task(first, 1));
    world.check(&["4_[2] DependencyFailed", "4_[3] n1:1", "4_[1] n1:1"]);
}

#[test]
fn singletons_of_one_owner_and_name_run_in_turn() {
    let mut world = world();
    let singleton = job(1, 10).depending(|it| it.singleton = true);
    let first = world.submit(job(1, 10));
    let jobs = [
        singleton.clone(),
        singleton.clone(),
        singleton.clone().with(|it| it.name = "other".into()),
        singleton.with(|it| it.owner.uid = BOB.uid),
    ];
    let jobs = jobs.map(|job| world.submit(job));
    assert_eq!(jobs.map(|job| standing(&world, job)), ["waits", "waits", "runs", "runs"]);
    world.end(first);
    assert_eq!(jobs.map(|job| standing(&world, job)), ["runs", "waits", "runs", "runs"]);
}

#[test]
fn a_delay_that_begins_does_not_put_back_tasks_that_are_ready() {
    let mut world = World::new(alike(1, 1), "easy");
    let array = world.submit(job(1, 10).array(0..=1, None));
    let other = world.submit(job(1, 10).held());
    world.end(world.task(array, 0));
    let either = job(1, 10).array(0..=1, None).after(SameIndexSucceeded, Target::Job(array));
    let either = either.after(Begun(Span::minutes(30)), Target::Job(other));
    world.submit(either.depending(|it| it.join = Join::Any));
    world.control(ALICE, Action::Cancel, JobFilter::for_job(other));
    world.check(&["1_[1] n1:1", "4_[0,1] Resources@10"]);
    world.end_as(array, Outcome::Failed);
    world.check(&["4_[1] Dependency", "4_[0] n1:1"]);
}

#[test]
fn terms_by_task_are_bounded() {
    let mut world = world();
    let array = Target::Job(world.submit(job(1, 10).array(0..=1, None)));
    let many =
        (0..17).fold(job(1, 10).array(0..=1, None), |it, _| it.after(SameIndexSucceeded, array));
    assert_eq!(world.try_submit(many).unwrap_err().kind, RefusalKind::BadDependency);
}

#[test]
fn a_verdict_by_task_stands_when_its_target_is_out_of_sight() {
    let by_task =
        |met: TaskSet| Verdict::ByTask { met: met.into(), failed: TaskSet::from([1]).into() };
    let (condition, target) = (Condition::SameIndexSucceeded, Target::Array(JobId(7)));
    let terms = vec![Term { condition, target, verdict: by_task(TaskSet::new()) }];
    let mut whole = Dependency { join: Join::All, terms, singleton: false, cancel_if_failed: true };
    let state = World::new(alike(1, 1), "easy").state;
    admit::judge_again(&state, state.now(), &mut whole, Some(&TaskSet::from([1, 2])), &[]);
    assert_eq!(whole.terms[0].verdict, by_task(TaskSet::from([2])));
}

#[test]
fn no_start_is_guaranteed_behind_a_job_that_has_just_been_held() {
    let mut world = World::new(alike(1, 4), "easy");
    let promised = |submission| Submission { promise: Some(Ask::default()), ..submission };
    world.submit(job(4, 60));
    let target = world.submit(promised(job(4, 60)));
    let dependent = || promised(job(4, 60).after(Condition::Ended, Target::Job(target)));
    assert!(admit::enqueue(&world.state, world.now, ALICE, dependent(), &[]).is_ok());
    // No pass comes between the two.
    let held = Fact::Held { job: target, hold: Hold::Operator, by: ROOT.uid };
    world.state.apply(world.now, &held).unwrap();
    let refusal = admit::enqueue(&world.state, world.now, ALICE, dependent(), &[]).unwrap_err();
    assert_eq!(refusal.kind, RefusalKind::CannotPromise);
}
