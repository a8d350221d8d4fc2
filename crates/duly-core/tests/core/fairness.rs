//! Rules for quotas, urgency and fairness, where a scenario cannot change the policy or the order.

use std::sync::Arc;

use duly_core::*;

use crate::world::*;

const ORDERS: [&str; 5] = ["easy", "sjf", "multifactor", "default", "conservative"];
const PREEMPTIVE: [&str; 2] = ["preemptible = {}", "match.name = 'urgent'\nurgent = true"];

fn parse(parent: &str, rules: &[&str]) -> Result<Policy, PolicyError> {
    let rules = rules.iter().enumerate().map(|(n, it)| format!("[[rule]]\nname = 'r{n}'\n{it}\n"));
    Policy::parse(&format!("name = 'site'\nextends = '{parent}'\n{}", String::from_iter(rules)))
}

fn under(parent: &str, rules: &[&str], cpus: u32) -> World {
    World::under(alike(1, cpus), parse(parent, rules).unwrap())
}

fn activate(world: &mut World, rules: &[&str]) {
    world.happen(vec![Fact::PolicyActivated(Arc::new(parse("easy", rules).unwrap()))]);
}

fn of(user: &str, job: Submission) -> Submission {
    job.with(|spec| spec.owner.name = user.into())
}

fn urgent(job: Submission) -> Submission {
    job.with(|spec| spec.name = "urgent".into())
}

fn runs(world: &World, job: JobId) -> bool {
    world.state.job(job).is_some_and(|it| it.run.is_some())
}

fn is_told_to_end(world: &World, job: JobId) -> bool {
    world.state.job(job).and_then(|it| it.run.as_ref()?.stop).is_some()
}

#[test]
fn a_mistake_in_a_rule_is_named() {
    let cases = [
        ("quota = {}", "needs a limit"),
        ("quota = 4", "as in { per = \"user\", gpus = 8 }"),
        ("quota = { gpus = -1 }", "invalid value"),
        ("quota = { per = 'group', gpus = 1 }", "`account`"),
        ("flood_cap = { cpus = 1, gpus = 1 }", "exactly one"),
        ("preemptible = true", "as in { mode = \"requeue\""),
        ("preemptible = { grace = '2d' }", "at most a day"),
        ("urgent = true\npreemptible = {}", "not both"),
        ("urgent_budget = { gpu_hours = 1, window = '1h' }", "needs urgent = true"),
        ("urgent = true\nurgent_budget = { window = '1h' }", "exactly one"),
        ("equal_access = { to = 'gpus' }", "missing field `window`"),
        ("equal_access = { window = '1s' }", "at least a minute"),
        ("equal_access = { per = 'rule', window = '1h' }", "among users"),
        ("deadline_boost = { within = '1h', points = 99_000_000 }", "at most 10,000,000"),
    ];
    for (rule, words) in cases {
        let message = parse("easy", &[rule]).unwrap_err().message;
        assert!(message.contains(words), "{rule}: {message}");
    }
    let site = (&alike(1, 1), &Registry::default());
    let warnings = |rules| parse("easy", rules).unwrap().warnings(Time(0), Some(site));
    assert!(warnings(&PREEMPTIVE[..1])[0].message.contains("no rule makes any urgent"));
    assert_eq!(warnings(&PREEMPTIVE), []);
}

#[test]
fn under_every_order_a_later_job_goes_first_if_a_rule_says_so() {
    let rules = [
        "match.user = 'bob'\nurgent = true",
        "equal_access = { window = '1d' }",
        "flood_cap = { cpus = 1 }",
        "match.user = 'bob'\nfinish_within = '35m'\ndeadline_boost = { within = '2m', points = 1000000 }",
    ];
    for order in ORDERS {
        for rule in rules.map(Some).into_iter().chain([None]) {
            let mut world = under(order, rule.as_slice(), 2);
            let [first, _, ahead] = [(); 3].map(|()| world.submit(of("ann", job(1, 10))));
            let later = world.at(1).submit(of("bob", job(1, 30).with(|spec| spec.nice = 100_000)));
            world.at(8).pass();
            world.end(first);
            let started = (runs(&world, ahead), runs(&world, later));
            assert_eq!(started, (rule.is_none(), rule.is_some()), "{order}, {rule:?}");
        }
    }
}

#[test]
fn a_boost_grows_in_steps_and_stops_at_its_cap() {
    let rule = "finish_within = '130m'\ndeadline_boost = { within = '100m', points = 50 }";
    let mut world = under("easy", &[rule], 1);
    let id = world.submit(job(1, 10).held());
    for (minutes, points) in [(19, 0), (20, 5), (29, 5), (65, 25), (110, 50), (500, 50)] {
        world.at(minutes).pass();
        assert_eq!(world.state.job(id).unwrap().spec.points_by_rule(), points, "at {minutes}");
    }
}

#[test]
fn a_job_stays_as_preemptible_as_it_started() {
    let mut world = under("easy", &[], 2);
    let before = world.submit(job(1, 60));
    activate(&mut world, &PREEMPTIVE);
    let after = world.submit(job(1, 60));
    let wide = world.submit(urgent(job(2, 10)));
    assert!(!is_told_to_end(&world, before) && !is_told_to_end(&world, after));
    let ending = Ending::bare(world.now, Outcome::Cancelled { by: Uid(0) });
    world.happen(vec![Fact::Ended { job: wide, ending }]);
    world.submit(urgent(job(1, 10)));
    assert!(!is_told_to_end(&world, before) && is_told_to_end(&world, after));
}

#[test]
fn urgency_that_a_new_policy_brings_stops_nothing_that_runs() {
    let limited = "match.name = 'urgent'\nurgent = true\nquota = { cpus = 0 }\nduring.from = 1960-01-01\nduring.until = 2100-01-01";
    for before in [&PREEMPTIVE[..1], &[PREEMPTIVE[0], limited]] {
        let mut world = under("easy", before, 1);
        let running = world.submit(job(1, 60));
        let waiting = world.at(1).submit(urgent(job(1, 10)));
        for minute in [2, 3] {
            activate(world.at(minute), &PREEMPTIVE);
            assert!(world.state.job(waiting).unwrap().spec.is_urgent());
            assert!(!is_told_to_end(&world, running));
        }
        world.at(4).submit(urgent(job(1, 10)));
        assert!(is_told_to_end(&world, running));
    }
}

#[test]
fn a_running_job_is_safe_once_the_rule_that_made_it_preemptible_is_gone() {
    let mut world = under("easy", &PREEMPTIVE, 1);
    let running = world.submit(job(1, 60));
    activate(world.at(1), &PREEMPTIVE[1..]);
    world.at(2).submit(urgent(job(1, 10)));
    assert!(!is_told_to_end(&world, running));
}

#[test]
fn a_new_quota_counts_what_runs_and_stops_none_of_it() {
    let mut world = under("easy", &[], 4);
    let [one, two] = [(); 2].map(|()| world.submit(job(1, 60)));
    activate(&mut world, &["quota = { cpus = 1 }"]);
    let next = world.submit(job(1, 60));
    assert!(!is_told_to_end(&world, one) && !is_told_to_end(&world, two));
    world.end(one);
    assert!(!runs(&world, next));
    activate(&mut world, &["quota = { cpus = 2 }"]);
    assert!(runs(&world, next));
}

#[test]
fn a_new_budget_is_not_given_out_twice_in_one_review() {
    let mut world = under("easy", &[], 1);
    let jobs = [(); 3].map(|()| world.submit(job(1, 30).held()));
    let urgency = |world: &World| jobs.map(|it| world.state.job(it).unwrap().spec.is_urgent());
    let rule = "urgent = true\nurgent_budget = { cpu_hours = 1, window = '1d' }";
    for _ in 0..2 {
        activate(&mut world, &[rule]);
        assert_eq!(urgency(&world), [true, true, false]);
    }
}

#[test]
fn a_capped_job_does_not_give_way_to_its_own_victim() {
    let urgent_and_capped = "match.user = 'ann'\nurgent = true\nflood_cap = { cpus = 1 }";
    let mut world = under("easy", &[PREEMPTIVE[0], urgent_and_capped], 2);
    let victim = world.submit(of("bob", job(1, 60)));
    let [_, second] = [(); 2].map(|()| world.submit(of("ann", job(1, 10))));
    let end =
        admit::attempt_ended(&world.state, victim, Ending::bare(world.now, Outcome::NodeFailed));
    world.happen(vec![end]);
    assert!(runs(&world, second));
}

#[test]
fn a_cap_leaves_nothing_idle_once_the_others_have_started() {
    let mut world = under("easy", &["flood_cap = { cpus = 1 }"], 4);
    let whole = world.submit(of("cy", job(4, 10)));
    let flood = [(); 4].map(|()| world.submit(of("ann", job(1, 10))));
    let other = world.submit(of("bob", job(1, 10)));
    world.end(whole);
    assert!(runs(&world, other));
    assert_eq!(flood.map(|it| runs(&world, it)), [true, true, true, false]);
}
