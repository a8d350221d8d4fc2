use duly_core::*;

use crate::world::*;

/// Half of four nodes is busy for an hour, and a job that needs them all is next.
fn wide_job_waits(policy: &str) -> World {
    let mut world = World::new(alike(4, 1), policy);
    world.submit(job(2, 60));
    world.submit(job(4, 30));
    world
}

#[test]
fn easy_backfills_a_short_job_and_not_its_padded_twin() {
    let mut world = wide_job_waits("easy");
    world.at(10).submit(job(1, 51));
    world.submit(job(1, 50));
    world.check(&["1 n1:1,n2:1", "2 Resources@60", "3 Priority", "4 n3:1"]);
    assert_eq!(world.reasons[&JobId(1)], StartReason::InTurn);
    assert_eq!(world.reasons[&JobId(4)], StartReason::Backfill);
    world.at(20).end(JobId(4));
    world.at(60).end(JobId(1));
    world.check(&["2 n1:1,n2:1,n3:1,n4:1", "3 Resources@90"]);
}

#[test]
fn fcfs_lets_nothing_pass() {
    let mut world = wide_job_waits("fcfs");
    world.submit(job(1, 1));
    world.check(&["1 n1:1,n2:1", "2 Resources@60", "3 Priority"]);
}

#[test]
fn sjf_takes_the_shortest_limit_first() {
    let mut world = World::new(alike(1, 1), "sjf");
    for minutes in [60, 30, 10, 20] {
        world.submit(job(1, minutes));
    }
    world.submit(job(1, 1).asking(|it| it.limit = Some(Limit::Unlimited)));
    world.check(&["1 n1:1", "2 Priority", "3 Resources@60", "4 Priority", "5 Priority"]);
    world.end(JobId(1));
    world.end(JobId(3));
    world.check(&["2 Resources@20", "4 n1:1", "5 Priority"]);
}

#[test]
fn conservative_protects_every_slot_and_moves_them_up() {
    let mut world = World::new(alike(1, 4), "conservative");
    for (tasks, minutes) in [(3, 60), (2, 60), (4, 60), (1, 150), (1, 60)] {
        world.submit(job(tasks, minutes));
    }
    world.check(&["1 n1:3", "2 Resources@60", "3 Priority@120", "4 Priority@180", "5 n1:1"]);
    world.at(10).end(JobId(1));
    world.check(&["2 n1:2", "3 Resources@70", "4 Priority@130", "5 n1:1"]);
    world.control(ALICE, Action::Cancel, JobFilter::for_job(JobId(3)));
    world.check(&["2 n1:2", "4 n1:1", "5 n1:1"]);
}

#[test]
fn a_policy_file_can_mix_the_parts() {
    let text = "name = 'two'\n[queue]\norder = 'submission'\n[plan]\nslots = 2\n";
    let mut world = World::under(alike(1, 4), Policy::parse(text).unwrap());
    for (tasks, minutes) in [(3, 60), (2, 60), (4, 60), (4, 60), (1, 150), (1, 120)] {
        world.submit(job(tasks, minutes));
    }
    world.check(&[
        "1 n1:3",
        "2 Resources@60",
        "3 Priority@120",
        "4 Priority",
        "5 Priority",
        "6 n1:1",
    ]);
}

#[test]
fn a_mistake_in_a_policy_file_is_pointed_at() {
    for (plan, at, cause) in [
        ("slots = 0", "0", "from 1 up"),
        ("slots = 'some'", "'some'", "\"all\""),
        ("slots = 2\nbackfill = false", "false", "slots = 1"),
        ("slots = 1\npersists = true", "persists", "unknown field"),
    ] {
        let text = format!("name = 'x'\n[queue]\norder = 'submission'\n[plan]\n{plan}\n");
        let error = Policy::parse(&text).unwrap_err();
        assert!(text[error.offset..].starts_with(at) && error.message.contains(cause), "{error:?}");
    }
}

#[test]
fn the_slot_takes_the_busy_nodes_and_leaves_the_idle_one_to_backfill() {
    let mut world = World::new(alike(3, 1), "easy");
    world.submit(job(2, 60).asking(|it| it.required_nodes = names(&["n2", "n3"])));
    world.submit(job(2, 60));
    world.submit(job(1, 600));
    world.check(&["1 n2:1,n3:1", "2 Resources@60", "3 n1:1"]);
}

#[test]
fn margins_are_planned_for() {
    let mut cluster = alike(2, 1);
    cluster.settings.margins = Margins { grace: Span::seconds(30), ..Margins::NONE };
    let mut world = World::new(cluster, "easy");
    world.submit(job(1, 60));
    world.submit(job(2, 60));
    world.at(1).submit(job(1, 60));
    world.check(&["1 n1:1", "2 Resources@60.5", "3 Priority"]);
    assert!(Margins::default().total() < Span::minutes(1));
}

#[test]
fn each_partition_has_slots_of_its_own() {
    for policy in ["fcfs", "easy"] {
        let mut cluster = alike(2, 2);
        cluster.partitions = vec![partition("main", 0..1), partition("other", 1..2)];
        let mut world = World::new(cluster, policy);
        let other = |job: Submission| job.asking(|it| it.partitions = names(&["other"]));
        for job in [job(1, 60), job(2, 60), other(job(1, 30)), other(job(2, 30)), other(job(1, 45))]
        {
            world.submit(job);
        }
        world.check(&["1 n1:1", "2 Resources@60", "3 n2:1", "4 Resources@30", "5 Priority"]);
    }
}

#[test]
fn a_job_runs_in_whichever_of_its_partitions_has_room() {
    let mut cluster = alike(2, 1);
    cluster.partitions = vec![partition("main", 0..1), partition("other", 1..2)];
    let mut world = World::new(cluster, "easy");
    for minutes in [60, 30, 10] {
        world.submit(job(1, minutes).asking(|it| it.partitions = names(&["main", "other"])));
    }
    world.check(&["1 n1:1", "2 n2:1", "3 Resources@30"]);
}

#[test]
fn jobs_with_no_limit_do_not_starve_a_wide_one() {
    let unlimited = |tasks| job(tasks, 1).asking(|it| it.limit = None);
    let mut world = World::new(alike(1, 2), "easy");
    for job in [unlimited(1), unlimited(2), unlimited(1), job(1, 600)] {
        world.submit(job);
    }
    world.check(&["1 n1:1", "2 Resources@?", "3 Priority", "4 n1:1"]);
}

#[test]
fn a_nicer_job_goes_behind() {
    let mut world = World::new(alike(1, 1), "easy");
    for nice in [0, 10, 0] {
        world.submit(job(1, 10).with(|it| it.nice = nice));
    }
    world.check(&["1 n1:1", "2 Priority", "3 Resources@10"]);
}

#[test]
fn a_begin_time_is_woken_for() {
    let mut world = World::new(alike(1, 1), "easy");
    let id = world.submit(job(1, 10).with(|it| it.begin = Some(minute(30))));
    world.check(&["1 BeginTime"]);
    assert_eq!(world.next_pass, Some(minute(30)));
    let run = world.at(31).state.job(id).unwrap().run.clone().unwrap();
    assert_eq!(run.started, minute(30));
}

#[test]
fn an_overrun_shifts_the_plan_and_keeps_its_order() {
    for policy in ["easy", "conservative"] {
        let mut world = World::new(alike(1, 2), policy);
        for tasks in [1, 2, 2] {
            world.submit(job(tasks, 10));
        }
        world.at(12).pass();
        assert!(world.queue()[1].starts_with("2 Resources@12."), "{:?}", world.queue());
        world.end(JobId(1));
        world.check(&["2 n1:2", "3 Resources@22"]);
    }
}

#[test]
fn a_lost_node_gets_no_work_and_blocks_no_other_job() {
    for policy in Policy::shipped_names() {
        let mut world = World::new(alike(2, 1), policy);
        world.submit(job(1, 10));
        world.submit(job(2, 10));
        world.happen(vec![Fact::NodeLost(NodeId(1))]);
        world.at(2).submit(job(1, 10));
        world.check(&["1 n1:1", "2 NodesUnavailable", "3 Resources@10"]);
        world.end(JobId(1));
        world.happen(vec![Fact::NodeReady(NodeId(1))]);
        world.check(&["2 Resources@12", "3 n1:1"]);
    }
}

#[test]
fn a_node_that_is_briefly_away_costs_no_job_its_slot() {
    for policy in ["easy", "conservative"] {
        let mut world = World::new(alike(2, 1), policy);
        for (tasks, minutes) in [(1, 10), (2, 10), (1, 600)] {
            world.submit(job(tasks, minutes));
        }
        let before = world.queue();
        world.happen(vec![Fact::NodeLost(NodeId(0))]);
        world.happen(vec![Fact::NodeReady(NodeId(0))]);
        assert_eq!(world.queue(), before);
    }
}

#[test]
fn a_job_with_no_limit_passes_no_slot_and_still_moves_up() {
    let unlimited = |tasks| job(tasks, 1).asking(|it| it.limit = None);
    let on_n1 = |job: Submission| job.asking(|it| it.required_nodes = names(&["n1"]));
    let mut world = World::new(alike(2, 1), "conservative");
    for job in [on_n1(job(1, 10)), on_n1(unlimited(1)), unlimited(2), unlimited(1)] {
        world.submit(job);
    }
    world.at(1).end(JobId(1));
    world.check(&["2 n1:1", "3 Resources@?", "4 Priority@?"]);
    world.at(2).end(JobId(2));
    world.check(&["3 n1:1,n2:1", "4 Resources@?"]);
}
