//! The totals that `apply` keeps. Every other test holds them against those of a restored state.

use duly_core::*;

use crate::world::*;

#[test]
fn it_counts_each_task_once_wherever_it_stands() {
    let mut cluster = alike(2, 4);
    cluster.partitions.push(partition("second", 1..2));
    let mut world = World::new(cluster, "easy");
    let array = world.submit(job(4, 10).array(1..=10, None));
    world.submit(job(1, 10).array(1..=100, None).held());
    world.submit(job(2, 10).after(Condition::Succeeded, Target::Array(array)));
    world.submit(job(3, 10).asking(|it| it.partitions = names(&["second"])));

    let Census { all, partitions, .. } = world.state.census();
    assert_eq!((all.running.jobs, all.running.cpus, all.used.cpus, all.free.cpus), (2, 8, 8, 0));
    assert_eq!((all.waiting.jobs, all.waiting.cpus), (8 + 100 + 1 + 1, 32 + 100 + 2 + 3));
    assert_eq!((all.ready.jobs, all.ready.cpus), (9, 35));
    assert_eq!([Hindrance::Held, Hindrance::Dependency].map(|it| all.hindered_by(it)), [100, 1]);
    assert_eq!((partitions[1].waiting.jobs, partitions[1].used.cpus), (1, 4));
    assert_eq!(world.state.waiting_and_ready(), (all.waiting, all.ready));

    world.happen(vec![Fact::NodeLost(NodeId(0))]);
    world.end(world.task(array, 2));
    let all = world.state.census().all;
    assert_eq!([NodeState::Unreachable, NodeState::Allocated].map(|it| all.nodes_in(it)), [1, 1]);
    assert_eq!((all.ready.jobs, world.state.oldest_ready().count()), (8, 2));
}
