use duly_core::*;

use crate::world::*;

const POLICY: &str =
    "name = 'p'\nextends = 'easy'\n[findings]\nslow_rank = 'requeue'\nidle_gpu = 'reclaim'\n";

fn with_a_job() -> World {
    let mut world = World::under(alike(2, 4), Policy::parse(POLICY).unwrap());
    world.submit(job(1, 600));
    world
}

/// A survey sees this of job 1, in readings that are `age` minutes old. Returns the open finding.
fn see(world: &mut World, quantity: Quantity, (value, usual): (u64, u64), age: i64) -> Anomaly {
    let is_of_gpus = quantity == Quantity::IdleGpus;
    let kind = if is_of_gpus { AnomalyKind::IdleGpu } else { AnomalyKind::SlowRank };
    let seen = Anomaly {
        job: world.state.job(JobId(1)).map(Party::of),
        evidence: vec![Figure { quantity, value, usual: Some(usual) }],
        ..Anomaly::new(kind, minute(0), world.now - Span::minutes(age))
    };
    world.happen(admit::respond(&world.state, world.now, Uid(0), vec![seen]));
    Anomaly::clone(world.state.anomalies().next().unwrap())
}

#[test]
fn a_job_that_has_used_a_gpu_since_its_warning_is_warned_again() {
    let world = &mut with_a_job();
    let mut idle = |at, count| see(world.at(at), Quantity::IdleGpus, (count, 2), 0);
    assert_eq!(idle(30, 2).reclaim_at, Some(minute(60)));
    assert_eq!(idle(40, 1).reclaim_at, None);
    let again = idle(70, 2);
    assert_eq!(again.responses, [(minute(40), Deed::PartlyBusy), (minute(70), Deed::Warned)]);
    assert_eq!(idle(99, 2).time_of(Deed::Reclaimed), None);
    assert_eq!(idle(100, 2).time_of(Deed::Reclaimed), Some(minute(100)));
}

#[test]
fn no_job_is_stopped_on_stale_readings() {
    for (quantity, figure, deed) in [
        (Quantity::IdleGpus, (2, 2), Deed::Reclaimed),
        (Quantity::CpuMilli, (100, 900), Deed::Requeued),
    ] {
        let world = &mut with_a_job();
        for at in [30, 60] {
            assert_eq!(see(world.at(at), quantity, figure, 3).time_of(deed), None);
        }
        assert_eq!(see(world.at(62), quantity, figure, 1).time_of(deed), Some(minute(62)));
    }
}

#[test]
fn a_rank_that_is_busier_than_the_others_is_not_requeued() {
    let found = see(with_a_job().at(30), Quantity::CpuMilli, (900, 100), 0);
    assert_eq!(found.responses, [(minute(30), Deed::NotSlowed)]);
}
