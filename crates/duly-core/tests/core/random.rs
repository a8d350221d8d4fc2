//! Random clusters and jobs, held against the oracle after every pass.

use duly_core::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::oracle::{self, Booking, KINDS};
use crate::world::*;

fn random_cluster(random: &mut ChaCha8Rng) -> Cluster {
    let nodes = (0..random.random_range(1..=5)).map(|number| {
        let pools = KINDS.map(|kind| pool(GPU, Some(kind), random.random_range(0..=2)));
        Node { pools: pools.to_vec(), ..node(&format!("n{number}"), random.random_range(2..=8)) }
    });
    cluster(nodes.collect())
}

fn random_job(random: &mut ChaCha8Rng) -> Submission {
    let tasks = random.random_range(1..=8);
    job(tasks, random.random_range(1..=30)).asking(|it| {
        it.cpus_per_task = random.random_range(1..=2);
        it.exclusive = random.random_ratio(1, 8);
        it.tasks_per_node = random.random_ratio(1, 5).then(|| random.random_range(1..=3));
        if random.random_ratio(1, 3) {
            it.min_nodes = random.random_range(1..=tasks.min(3));
            it.max_nodes = Some(it.min_nodes + random.random_range(0..=1));
        }
        it.memory = match random.random_range(0..3) {
            0 => Memory::PerNode(random.random_range(1..=6000)),
            1 if !it.exclusive => Memory::PerCpu(random.random_range(1..=2000)),
            _ => Memory::Unspecified,
        };
        if random.random_ratio(1, 3) {
            let kind = KINDS.get(random.random_range(0..4)).copied();
            let per = if random.random() { Per::Node } else { Per::Task };
            it.gres = vec![gres(GPU, kind, random.random_range(1..=2), per)];
        }
    })
}

/// Plays a random day. `check` sees the state before and after each step.
fn play(policy: &str, check: impl Fn(&State, &World)) {
    for seed in 0..40 {
        println!("seed {seed}");
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut world = World::new(random_cluster(&mut random), policy);
        for _ in 0..80 {
            let (before, cluster) = (world.state.clone(), world.state.cluster().clone());
            let runs =
                before.running_jobs().map(|job| (job.run.as_ref().unwrap().release_by, job.id));
            let due: Vec<_> = runs.collect();
            let soon = world.now + Span::minutes(random.random_range(0..4));
            let next = due.iter().map(|(time, _)| *time).chain(world.next_pass).min();
            if let Some(next) = next.filter(|next| *next <= soon) {
                world.now = next;
                let ending = Ending::bare(next, Outcome::Completed);
                let ends = due.iter().filter(|(time, _)| *time == next);
                world.happen(
                    ends.map(|(_, job)| Fact::Ended { job: *job, ending: ending.clone() })
                        .collect(),
                );
            } else if !due.is_empty() && random.random_ratio(1, 4) {
                world.now = soon;
                world.end(due[random.random_range(0..due.len())].1);
            } else {
                world.now = soon;
                let job = random_job(&mut random);
                let is_possible = oracle::fits(&cluster, &[], &job.request, soon);
                assert_eq!(world.try_submit(job.clone()).is_ok(), is_possible, "{:?}", job.request);
            }
            check_safety(&world);
            check(&before, &world);
        }
    }
}

fn check_safety(world: &World) {
    let (state, cluster) = (&world.state, world.state.cluster());
    let bookings = oracle::bookings(state);
    let all: Vec<_> = bookings.iter().collect();
    for node in (0..cluster.nodes.len() as u32).map(NodeId) {
        assert!(
            oracle::free(cluster, &all, node, world.now, Time::MAX).iter().all(|free| *free >= 0)
        );
    }
    for booking in &bookings {
        assert!(oracle::satisfies(
            cluster,
            &booking.allocation,
            &state.job(booking.job).unwrap().request
        ));
    }
}

fn waiting(state: &State) -> impl Iterator<Item = (&Job, Option<&Slot>)> {
    state.jobs_from(JobId::MIN).filter(|(job, _)| job.run.is_none())
}

#[test]
fn easy_gives_the_head_its_earliest_slot_and_leaves_nothing_that_could_start() {
    play("easy", |_, world| {
        let (state, cluster) = (&world.state, world.state.cluster());
        let bookings = oracle::bookings(state);
        for (position, (job, slot)) in waiting(state).enumerate() {
            let others: Vec<&Booking> = bookings.iter().filter(|it| it.job != job.id).collect();
            let earliest = oracle::earliest(cluster, &others, &job.request, world.now);
            assert!(earliest > Some(world.now), "job {} could start", job.id);
            assert_eq!(slot.map(|slot| slot.start), earliest.filter(|_| position == 0));
        }
    });
}

#[test]
fn easy_never_delays_the_head() {
    play("easy", |before, world| {
        if let Some((head, Some(slot))) = waiting(before).next() {
            let bookings = oracle::bookings(&world.state);
            assert!(bookings.iter().find(|it| it.job == head.id).unwrap().start <= slot.start);
        }
    });
}

#[test]
fn conservative_gives_each_job_its_earliest_slot_and_never_a_later_one() {
    play("conservative", |before, world| {
        let (state, cluster) = (&world.state, world.state.cluster());
        let (old, new) = (oracle::bookings(before), oracle::bookings(state));
        assert_eq!(new.len(), state.job_count());
        for booking in &new {
            match old.iter().find(|it| it.job == booking.job) {
                Some(old) => assert!(booking.start <= old.start),
                None => {
                    let others: Vec<_> = new.iter().filter(|it| it.job != booking.job).collect();
                    let request = &state.job(booking.job).unwrap().request;
                    assert_eq!(
                        Some(booking.start),
                        oracle::earliest(cluster, &others, request, world.now)
                    );
                }
            }
        }
    });
}

#[test]
fn fcfs_starts_jobs_in_order() {
    play("fcfs", |_, world| {
        let first_waiting = waiting(&world.state).next().map_or(JobId::MAX, |(job, _)| job.id);
        assert!(world.state.running_jobs().all(|job| job.id < first_waiting));
    });
}
