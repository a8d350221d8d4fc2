use duly_core::*;

use crate::world::*;

fn packing(is_on: bool) -> Policy {
    Policy::parse(&format!("name = 'p'\nextends = 'easy'\n[packing]\nenabled = {is_on}")).unwrap()
}

fn gpu_node(name: &str, cpus: u32, gpus: u64) -> Node {
    Node { pools: vec![pool("gpu", None, gpus)], ..node(name, cpus) }
}

fn gpu_job(cpus: u32, gpus: u64) -> Submission {
    job(cpus, 60)
        .asking(|it| (it.gres, it.max_nodes) = (vec![gres("gpu", None, gpus, Per::Node)], Some(1)))
}

fn on(node: &str, submission: Submission) -> Submission {
    submission.asking(|it| it.required_nodes = names(&[node]))
}

fn nodes_of(world: &World, id: JobId) -> Vec<String> {
    let run = world.state.view(id).unwrap().run.unwrap();
    run.shares.iter().map(|share| share.node.to_string()).collect()
}

/// Where `last` goes after these, with packing off and on.
fn places(cluster: &Cluster, before: &[Submission], last: &Submission) -> [String; 2] {
    [false, true].map(|is_on| {
        let mut world = World::under(cluster.clone(), packing(is_on));
        before.iter().for_each(|it| _ = world.submit(it.clone()));
        let id = world.submit(last.clone());
        nodes_of(&world, id).concat()
    })
}

#[test]
fn a_job_does_not_take_the_last_cpus_beside_a_free_gpu() {
    let cluster = cluster(vec![gpu_node("a", 16, 4), gpu_node("b", 32, 4)]);
    let before = [on("a", gpu_job(4, 1)), on("b", gpu_job(4, 1))];
    assert_eq!(places(&cluster, &before, &gpu_job(12, 1)), ["a", "b"]);
}

#[test]
fn a_job_leaves_no_cpus_with_only_a_scrap_of_memory() {
    let with_memory = |cpus, mib| job(cpus, 60).asking(|it| it.memory = Memory::PerNode(mib));
    let cluster = cluster(vec![node("a", 8), Node::new("b".into(), 16, 64_000)]);
    let before = [on("a", with_memory(1, 1000)), on("b", with_memory(1, 1000))];
    assert_eq!(places(&cluster, &before, &with_memory(1, 6500)), ["a", "b"]);
}

#[test]
fn a_small_job_breaks_no_whole_rack_where_wide_jobs_come() {
    let switch = |name: &str, nodes: [u32; 2]| Switch {
        name: name.into(),
        parent: None,
        nodes: nodes.map(NodeId).into(),
    };
    let cluster =
        Cluster { switches: vec![switch("s1", [0, 1]), switch("s2", [2, 3])], ..alike(4, 4) };
    let wide = job(8, 60).asking(|it| it.min_nodes = 2).held();
    assert_eq!(
        places(
            &cluster,
            &[wide, on("n3", job(4, 60))],
            &job(4, 60).asking(|it| it.max_nodes = Some(1))
        ),
        ["n1", "n4"]
    );
}

#[test]
fn a_jobs_gpus_are_those_of_one_socket() {
    let sockets = Some(Sockets { count: 2, cores_each: 8, threads_a_core: 1 });
    let devices = [false, true].map(|is_on| {
        let cluster = cluster(vec![Node { sockets, ..gpu_node("a", 16, 4) }]);
        let mut world = World::under(cluster, packing(is_on));
        world.submit(gpu_job(1, 1));
        let id = world.submit(gpu_job(1, 2));
        Vec::from_iter(world.state.view(id).unwrap().run.unwrap().shares[0].gpus.iter())
    });
    assert_eq!(devices, [[1, 2], [2, 3]]);
}

#[test]
fn fragmentation_counts_what_is_free_and_of_no_use_to_the_usual_jobs() {
    let mut world =
        World::under(cluster(vec![gpu_node("a", 8, 4), gpu_node("b", 8, 4)]), packing(true));
    let id = world.submit(on("a", gpu_job(7, 1)));
    let Fragmentation { free_gpus, stranded_gpus, free_cpus, stranded_cpus, idle_nodes, .. } =
        world.state.fragmentation();
    assert_eq!(
        (free_gpus, stranded_gpus, free_cpus, stranded_cpus, idle_nodes),
        (7.0, 3.0, 9, 1.0, 1)
    );
    world.end(id);
    let idle = world.state.fragmentation();
    assert_eq!((idle.stranded_gpus, idle.stranded_cpus, idle.idle_nodes), (0.0, 0.0, 2));
}
