use std::collections::BTreeMap;

use duly_core::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::world::*;

const SHARES: [(&str, u32); 2] = [("physics", 60), ("biology", 40)];

/// Sixteen nodes, in `main` and in a partition that costs nothing.
fn world() -> World {
    let mut cluster = alike(16, 4);
    let billing = [(Resource::Cpu, 0)].into();
    cluster.partitions.push(Partition { billing, ..partition("free", 0..16) });
    let mut world = World::new(cluster, "multifactor");
    let account = |(name, shares): (&str, u32)| {
        let terms = Terms { shares: Shares::Count(shares), ..Terms::default() };
        Edit::Account(
            name.into(),
            Some(Account { parent: Some(ROOT_ACCOUNT.into()), terms, ..Account::default() }),
        )
    };
    let change = Change::Registry { version: 0, edits: SHARES.map(account).into() };
    world.happen(admit::change(&world.state, world.now, ROOT, change).unwrap().facts);
    world
}

fn of(account: &str, job: Submission) -> Submission {
    job.with(|spec| spec.account = Some(account.into()))
}

fn usage(world: &World, account: &str) -> f64 {
    let rows = world.state.accounts_view(world.now).shares;
    rows.iter().find(|row| *row.account == *account && row.user.is_none()).unwrap().usage
}

#[test]
fn in_a_busy_month_accounts_get_their_shares() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut world = world();
    world.checks_images = false;
    let mut cpu_minutes = BTreeMap::<Name, i64>::new();
    for now in (0..30 * 24 * 60).step_by(10) {
        world.at(now);
        let is_over =
            |job: &&Job| job.run.as_ref().is_some_and(|run| run.release_by <= minute(now));
        let over: Vec<_> = world.state.running_jobs().filter(is_over).map(|job| job.id).collect();
        let ending = Ending::bare(minute(now), Outcome::Completed);
        world.happen(
            over.into_iter().map(|job| Fact::Ended { job, ending: ending.clone() }).collect(),
        );
        for (account, _) in SHARES {
            let waits = |(job, _): &(&Job, _)| {
                job.run.is_none() && job.spec.account.as_deref() == Some(account)
            };
            for _ in world.state.jobs_from(JobId::MIN).filter(waits).count()..6 {
                world.submit(of(
                    account,
                    job(random.random_range(1..=16), 10 * random.random_range(3..=36)),
                ));
            }
        }
        for job in world.state.running_jobs() {
            *cpu_minutes.entry(job.spec.account.clone().unwrap()).or_default() +=
                i64::from(job.request.tasks.unwrap());
        }
    }
    let physics = 100.0 * cpu_minutes["physics"] as f64 / cpu_minutes.values().sum::<i64>() as f64;
    println!("physics got {physics:.2}%");
    assert!((58.0..=62.0).contains(&physics), "{physics}");
}

#[test]
fn work_on_a_free_partition_moves_no_priority() {
    let priorities = |with_free_work: bool| {
        let mut world = world();
        let paid = SHARES.map(|(account, _)| world.submit(of(account, job(4, 60))));
        let free = job(48, 600).asking(|it| it.partitions = names(&["free"]));
        let free = with_free_work.then(|| world.submit(of("physics", free)));
        world.at(60);
        paid.into_iter().for_each(|job| world.end(job));
        world.at(600);
        let cpus = world.state.cluster().nodes.iter().map(|node| node.cpus).sum();
        free.into_iter().for_each(|job| world.end(job));
        // It fills the cluster, so that the others wait, and has cost nothing yet.
        world.submit(of("physics", job(cpus, 1)));
        SHARES.map(|(account, _)| {
            let id = world.submit(of(account, job(1, 1)));
            let row =
                world.state.priorities_view(world.now, &JobFilter::for_job(id)).rows.remove(0);
            (row.priority, usage(&world, account))
        })
    };
    let [physics, biology] = priorities(false);
    assert!(physics.0 > biology.0);
    assert_eq!(priorities(true), [physics, biology]);
}

#[test]
fn usage_counts_running_jobs_and_halves_in_a_half_life() {
    let mut world = world();
    let id = world.submit(of("physics", job(4, 60)));
    let while_running = usage(world.at(30), "physics");
    assert!((while_running / (4.0 * 1800.0) - 1.0).abs() < 0.002, "{while_running}");
    world.end(id);
    let later = usage(world.at(30 + 7 * 24 * 60), "physics");
    assert!((later / while_running - 0.5).abs() < 1e-6, "{later}");
}

#[test]
fn a_sweep_reaches_the_far_end_of_a_deep_queue() {
    let mut world = world();
    world.checks_images = false;
    world.submit(of("physics", job(64, 9999)));
    let last = (0..4500).map(|_| world.submit(of("biology", job(64, 10)))).last().unwrap();
    let stored = |world: &World| world.state.job(last).unwrap().priority;
    let before = stored(&world);
    world.at(61);
    let exact = world.state.priorities_view(minute(60), &JobFilter::for_job(last)).rows[0].priority;
    assert!(before < exact && stored(&world).abs_diff(exact) <= 1, "{before} {exact}");
}
