use duly_core::*;

use crate::world::*;

fn press(world: &mut World, nodes: &[u32], is_pressed: bool) {
    let fact = |node: &u32| Fact::NodePressure { node: NodeId(*node), is_pressed };
    world.happen(nodes.iter().map(fact).collect());
}

fn pressed(count: u32, policy: &str, nodes: &[u32]) -> World {
    let mut world = World::new(alike(count, 4), policy);
    press(&mut world, nodes, true);
    world
}

fn on(node: &str, submission: Submission) -> Submission {
    submission.asking(|it| it.required_nodes = names(&[node]))
}

#[test]
fn new_work_prefers_other_nodes_and_never_waits_for_that() {
    for policy in ["easy", "conservative"] {
        let mut world = pressed(2, policy, &[0]);
        world.submit(job(2, 10).array(1..=3, None));
        world.submit(job(1, 10));
        let mut queue = world.queue();
        queue.sort();
        assert_eq!(queue, ["1_[1] n2:2", "1_[2] n1:2", "1_[3] n2:2", "4 n1:1"], "{policy}");
    }
}

#[test]
fn it_ends_with_the_pressure_and_follows_its_node_through_a_reconfiguration() {
    let mut world = pressed(2, "easy", &[0]);
    let swapped = cluster(vec![node("n2", 4), node("n1", 4)]);
    world.happen(vec![Fact::Configured(swapped.into())]);
    assert_eq!(Vec::from_iter(world.state.pressed_nodes()), [NodeId(1)]);
    world.submit(on("n1", job(2, 10)));
    world.submit(job(1, 10));
    press(&mut world, &[1], false);
    world.submit(job(1, 10));
    world.check(&["1 n1:2", "2 n2:1", "3 n1:1"]);
}

#[test]
fn a_wide_job_leaves_as_many_of_them_as_it_can() {
    let mut world = pressed(3, "easy", &[0]);
    world.submit(job(8, 10));
    world.check(&["1 n2:4,n3:4"]);
    let mut world = pressed(4, "easy", &[0, 1]);
    world.submit(job(12, 10));
    world.check(&["1 n1:4,n3:4,n4:4"]);
}

#[test]
fn it_takes_no_room_that_a_slot_counts_on() {
    for policy in ["easy", "conservative", "guaranteed"] {
        let mut world = pressed(2, policy, &[0]);
        world.submit(on("n1", job(3, 60)));
        world.submit(on("n2", job(2, 10)));
        world.submit(on("n2", job(4, 10)));
        world.submit(job(1, 30));
        world.check(&["1 n1:3", "2 n2:2", "3 Resources@10", "4 n1:1"]);
    }
}

#[test]
fn a_job_behind_it_in_the_same_pass_keeps_its_start() {
    let mut world = pressed(2, "easy", &[0]);
    let first = world.submit(job(8, 10));
    world.submit(job(4, 10));
    world.submit(on("n2", job(4, 10)));
    world.end(first);
    world.check(&["2 n1:4", "3 n2:4"]);
}
