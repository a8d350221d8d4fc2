use duly_core::RefusalKind::*;
use duly_core::*;

use crate::placement::mixed;
use crate::world::*;

#[track_caller]
fn check(change: impl FnOnce(&mut Request), kind: RefusalKind, message: &str) {
    let mut cluster = mixed();
    cluster.partitions[0].max_time = Limit::Finite(Span::minutes(30));
    cluster.partitions.push(partition("small", 2..3));
    let mut world = World::new(cluster, "easy");
    let refusal =
        world.try_submit(job(1, 10).asking(|it| it.tasks = None).asking(change)).unwrap_err();
    assert_eq!((refusal.kind, &*refusal.message), (kind, message));
    assert!(!world.state.has_issued(JobId(1)));
}

#[test]
fn what_no_node_has_is_refused_with_the_amounts() {
    let most = "and the most that fits in partition main is";
    check(
        |it| it.cpus_per_task = 5,
        CpusPerNode,
        &format!("the job asks for 5 CPUs on one node, {most} 4"),
    );
    check(
        |it| it.memory = Memory::PerNode(9000),
        MemoryPerNode,
        &format!("the job asks for 9000 MiB of memory on one node, {most} 8000"),
    );
    check(
        |it| (it.tasks, it.max_nodes, it.memory) = (Some(3), Some(1), Memory::PerCpu(3000)),
        MemoryPerNode,
        &format!("the job asks for 9000 MiB of memory on one node, {most} 8000"),
    );
    check(
        |it| it.gres = vec![gres(GPU, None, 5, Per::Node)],
        NoSuchNodes,
        &format!("the job asks for 5 gpu on one node, {most} 4"),
    );
    check(
        |it| it.gres = vec![gres(GPU, Some("h100"), 1, Per::Node)],
        NoSuchNodes,
        &format!("the job asks for 1 gpu:h100 on one node, {most} 0"),
    );
    check(
        |it| it.gres = vec![gres("disk", None, 1, Per::Node), gres(GPU, None, 3, Per::Node)],
        NoSuchNodes,
        "the job asks for 3 gpu on one node, and the most that fits in partition main, on a node \
         with the rest of what it asks for, is 2",
    );
    check(
        |it| (it.required_nodes, it.gres) = (names(&["n1"]), vec![gres(GPU, None, 1, Per::Node)]),
        NoSuchNodes,
        "the job asks for 1 gpu on one node, and the most that fits in node n1 is 0",
    );
}

#[test]
fn what_no_set_of_nodes_has_is_refused_with_the_amounts() {
    let most = "and the most that fits in partition main is";
    check(|it| it.min_nodes = 5, TooWide, &format!("the job asks for 5 nodes, {most} 4"));
    check(
        |it| it.tasks = Some(17),
        TooWide,
        &format!("the job asks for 17 tasks (17 CPUs), {most} 16 (16 CPUs)"),
    );
    check(
        |it| (it.tasks, it.max_nodes) = (Some(9), Some(2)),
        NoSuchNodes,
        "the job asks for 9 tasks (9 CPUs), and the most that fits on 2 nodes of partition main is 8 (8 CPUs)",
    );
    check(
        |it| it.gres = vec![gres(GPU, None, 7, Per::Job)],
        NoSuchNodes,
        &format!("the job asks for 7 gpu, {most} 6"),
    );
    check(
        |it| it.limit = Some(Limit::Finite(Span::minutes(31))),
        TooLong,
        "the job asks for 31 minutes, and the most in partition main is 30 minutes",
    );
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest() {
    check(
        |it| it.partitions = names(&["smal"]),
        UnknownPartition,
        "there is no partition \"smal\"; the nearest is \"small\"",
    );
    check(
        |it| it.excluded_nodes = names(&["n22"]),
        UnknownNode,
        "there is no node \"n22\"; the nearest is \"n2\"",
    );
    check(
        |it| it.features = Features(vec![names(&["fats"])]),
        UnknownFeature,
        "there is no feature \"fats\"; the nearest is \"fast\"",
    );
    check(
        |it| (it.partitions, it.required_nodes) = (names(&["small"]), names(&["g1"])),
        NoSuchNodes,
        "node g1 is not in partition small",
    );
}

#[test]
fn nonsense_and_huge_numbers_are_refused() {
    let changes: [fn(&mut Request); 10] = [
        |it| it.tasks = Some(0),
        |it| it.cpus_per_task = 0,
        |it| it.max_nodes = Some(0),
        |it| it.min_nodes = 2,
        |it| it.limit = Some(Limit::Finite(Span(i64::MAX))),
        |it| it.memory = Memory::PerGpu(1),
        |it| {
            (it.tasks, it.cpus_per_task, it.memory) =
                (Some(u32::MAX), u32::MAX, Memory::PerCpu(u64::MAX))
        },
        |it| (it.tasks, it.min_nodes, it.tasks_per_node) = (None, u32::MAX, Some(u32::MAX)),
        |it| it.gres = vec![gres(GPU, None, u64::MAX, Per::Job)],
        |it| it.gres = vec![gres(GPU, None, 1, Per::Job), gres(GPU, Some("a100"), 1, Per::Node)],
    ];
    let mut world = World::new(mixed(), "easy");
    for (index, change) in changes.into_iter().enumerate() {
        assert!(world.try_submit(job(1, 1).asking(change)).is_err(), "change {index}");
    }
    let mut kind = |job| world.try_submit(job).unwrap_err().kind;
    assert_eq!(kind(job(1, 1).array([1_000_001], None)), BadArray);
    assert_eq!(kind(job(1, 1).array([1], Some(0))), BadArray);
    assert_eq!(kind(job(1, 1).with(|it| it.nice = -1)), NotPermitted);
    assert_eq!(kind(job(1, 1).with(|it| it.name = "x".repeat(2000).into())), Malformed);
}

#[test]
fn a_site_may_let_oversized_jobs_wait() {
    let mut cluster = alike(2, 1);
    cluster.settings.refuse_oversized = false;
    cluster.partitions[0].max_time = Limit::Finite(Span::minutes(30));
    let mut world = World::new(cluster, "fcfs");
    for job in [job(3, 10), job(1, 31), job(1, 30)] {
        world.submit(job);
    }
    world.check(&["1 TooWide", "2 TooLong", "3 n1:1"]);
    assert!(world.try_submit(job(1, 1).asking(|it| it.cpus_per_task = 2)).is_err());
}

#[test]
fn defaults_come_from_the_partition_and_the_site() {
    let mut cluster = alike(1, 4);
    cluster.settings.default_memory_per_cpu_mib = Some(500);
    cluster.settings.first_job_id = JobId(70);
    cluster.partitions[0].default_time = Some(Limit::Finite(Span::minutes(5)));
    let mut world = World::new(cluster, "easy");
    let id = world.submit(job(2, 1).asking(|it| it.limit = None));
    let view = world.state.view(id).unwrap();
    assert_eq!((id, view.size.memory_mib), (JobId(70), 1000));
    assert_eq!(view.request.time_limit(), Limit::Finite(Span::minutes(5)));
    assert_eq!(view.request.partitions, names(&["main"]));
}
