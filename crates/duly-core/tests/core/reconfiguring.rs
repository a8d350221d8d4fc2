use duly_core::*;

use crate::world::*;

fn reconfigure(world: &mut World, cluster: Cluster, policy: &str) -> Result<usize, String> {
    let facts = admit::configure(&world.state, cluster, Policy::shipped(policy).unwrap());
    let facts = facts.map_err(|error| error.to_string())?;
    let count = facts.len();
    world.happen(facts);
    Ok(count)
}

#[test]
fn jobs_keep_their_nodes_by_name() {
    let mut world = World::new(alike(2, 2), "easy");
    let on = |node| job(2, 10).asking(|it| it.required_nodes = names(&[node]));
    for job in [on("n2"), on("n1").held(), job(4, 10)] {
        world.submit(job);
    }
    assert_eq!(reconfigure(&mut world, alike(2, 2), "easy"), Ok(0));
    assert_eq!(
        reconfigure(&mut world, cluster(vec![node("n2", 2), node("n3", 2)]), "conservative"),
        Ok(2)
    );
    world.control(ALICE, Action::Release, JobFilter::for_job(JobId(2)));
    world.check(&["1 n2:2", "2 TooWide", "3 NodesUnavailable"]);
    world.happen(vec![Fact::NodeReady(NodeId(1))]);
    world.end(JobId(1));
    world.check(&["2 TooWide", "3 n2:2,n3:2"]);
    assert_eq!(world.state.policy_version(), 2);
}

#[test]
fn nothing_is_taken_from_a_running_job() {
    let with_gpus = |cpus, count| {
        cluster(vec![Node { pools: vec![pool(GPU, None, count)], ..node("n1", cpus) }])
    };
    let mut world = World::new(with_gpus(4, 2), "easy");
    world.submit(job(3, 10).asking(|it| it.gres = vec![gres(GPU, None, 2, Per::Node)]));
    let mut renamed = with_gpus(4, 2);
    renamed.partitions[0].name = "other".into();
    for (changed, cause) in [
        (cluster(vec![node("n2", 4)]), "node n1"),
        (renamed, "partition main"),
        (with_gpus(4, 1), "GPUs"),
        (with_gpus(2, 2), "job 1"),
    ] {
        let error = reconfigure(&mut world, changed, "easy").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(reconfigure(&mut world, with_gpus(3, 2), "easy"), Ok(1));
}

#[test]
fn the_suspend_hooks_stay_while_they_have_freed_a_gpu() {
    let plain = cluster(vec![Node { pools: vec![pool(GPU, None, 1)], ..node("n", 1) }]);
    let (mut hooked, program) = (plain.clone(), std::path::Path::new("/bin/true"));
    hooked.settings.preemption.suspend_hooks =
        Some(SuspendHooks { suspend: program.into(), resume: program.into() });
    let (mut world, mut submission) = (World::new(hooked, "easy"), job(1, 10));
    submission.request.gres = vec![gres(GPU, None, 1, Per::Node)];
    let job = world.submit(submission);
    let unhook =
        |state: &State| admit::configure(state, plain.clone(), Policy::clone(state.policy()));
    assert!(unhook(&world.state).is_ok());
    let suspension = Suspension { since: world.now, by: None, is_held: true, frees_gpus: true };
    world.happen(vec![Fact::Suspended { job, suspension }]);
    assert!(unhook(&world.state).unwrap_err().to_string().contains("suspend hook"));
}
