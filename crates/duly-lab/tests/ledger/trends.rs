use duly_core::*;
use duly_lab::ledger::Scope;
use duly_lab::trends::Activity;
use duly_lab::{Chronicle, Inquiry, Trends};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::day::*;

fn of(day: &Day) -> Trends {
    let mut trends = Trends::default();
    trends.catch_up(&day.chronicle()).unwrap();
    trends
}

#[test]
fn a_small_day_comes_to_what_can_be_worked_out_by_hand() {
    let mut day = Day::new("easy");
    day.submit(3, 60, 60);
    let wide = day.submit(4, 30, 30);
    let small = day.submit(1, 20, 20);
    day.promise(small, 5);
    day.0.advance_to(minute(120)).unwrap();
    day.promise(wide, 30);

    let trends = of(&day);
    let all = trends.total(Time::MIN);
    assert_eq!((all.submitted, all.started, all.ends.completed), (3, 3, 3));
    assert_eq!((all.promises_kept, all.promises_missed), (1, 1));
    assert_eq!(
        (all.waits.mean(), all.waits.max()),
        (Some(Span::minutes(20)), Some(Span::minutes(60)))
    );
    assert_eq!(all.outliers.iter().map(|it| it.job).collect::<Vec<_>>(), [wide]);
    let cpu_minutes = f64::from(3 * 60 + 4 * 30 + 20);
    assert!((all.cpu_use().unwrap() - cpu_minutes / (4.0 * 120.0)).abs() < 1e-9);
    assert_eq!(all.gpu_use(), None);

    let hours = trends.series(Time::MIN, 2);
    let spans: Vec<_> = hours.iter().map(|it| (it.from, it.until)).collect();
    assert_eq!(spans, [(minute(0), minute(60)), (minute(60), minute(120))]);
    let depths = hours.iter().map(|it| (it.activity.levels().waiting * 100.0).round());
    assert_eq!(depths.collect::<Vec<_>>(), [100.0, 0.0]);
}

#[test]
fn reading_as_it_goes_agrees_with_reading_at_the_end_and_with_the_ledger() {
    let (mut day, mut random) = (Day::new("easy"), ChaCha8Rng::seed_from_u64(1));
    let (mut followed, mut late) = (Trends::default(), Trends::live(minute(2000)));
    for number in 0..300 {
        day.0.advance_to(minute(number * 10)).unwrap();
        if number == 150 {
            let policy = Policy::shipped("default").unwrap();
            day.happen(number * 10, Fact::PolicyActivated(policy.into()));
        }
        let job = day.submit(random.random_range(1..=4), 30, random.random_range(1..=25));
        if number % 3 == 0 {
            day.promise(job, number * 10 + 4);
        }
        followed.catch_up(&day.chronicle()).unwrap();
    }
    day.0.advance_to(minute(500_000)).unwrap();
    followed.catch_up(&day.chronicle()).unwrap();
    late.catch_up(&day.chronicle()).unwrap();

    let (whole, ledger) = (of(&day), day.ask(OWNER, Inquiry::Ledger(Scope::default())));
    let counts = |it: &Activity| {
        let promises = [it.promises_kept, it.promises_missed];
        (it.span, it.started, it.backfilled, it.ends, it.waits.clone(), promises)
    };
    let all = whole.total(Time::MIN);
    assert_eq!(
        [all.promises_kept, all.promises_missed],
        ["kept", "missed"].map(|it| ledger["totals"][it].as_u64().unwrap())
    );
    assert!(all.promises_kept > 10 && all.promises_missed > 10 && all.backfilled > 0, "{all:?}");
    for other in [&followed.total(Time::MIN), &followed.counters().activity, &late.total(Time::MIN)]
    {
        assert_eq!(counts(other), counts(&all));
    }
    assert_eq!(late.counters().activity.submitted, 100);
    assert_eq!(followed.length(), day.chronicle().length());

    let reigns: Vec<_> =
        whole.reigns().map(|it| (it.version, it.until, it.activity.submitted)).collect();
    assert_eq!(reigns, [(1, Some(minute(1500)), 150), (2, None, 150)]);
    for trends in [&whole, &followed] {
        let series = trends.series(Time::MIN, usize::MAX);
        assert!((100..=241).contains(&series.len()), "{}", series.len());
        assert!(series.windows(2).all(|pair| pair[0].until == pair[1].from));
        assert_eq!(series.iter().map(|it| it.activity.started).sum::<u64>(), 300);
        let last_hour = trends.series(minute(500_000 - 60), 60);
        assert_eq!(last_hour.len(), 60);
    }
}
