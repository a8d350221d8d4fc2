//! The policy language, and how its rules reach jobs.

use std::sync::Arc;

use duly_core::*;

use crate::world::*;

fn parse(rules: &str) -> Result<Policy, PolicyError> {
    Policy::parse(&format!("name = 'site'\nextends = 'easy'\n{rules}"))
}

fn with_condition(condition: &str) -> Result<Policy, PolicyError> {
    parse(&format!("[[rule]]\nname = 'r'\npriority = 1\nwhen = '''{condition}'''"))
}

fn treatment(world: &World, job: JobId) -> Treatment {
    world.state.job(job).unwrap().spec.treatment.as_deref().cloned().unwrap_or_default()
}

#[test]
fn a_policy_takes_from_its_parent_what_it_does_not_say() {
    let text = "name = 'own'\nextends = 'multifactor'\n[priority]\nage = 7\n[plan]\npersist = true";
    let (own, parent) = (Policy::parse(text).unwrap(), Policy::shipped("multifactor").unwrap());
    assert_eq!(own.weights, PriorityWeights { age: 7, ..parent.weights });
    assert_eq!((own.order, own.slots, own.persist), (parent.order, parent.slots, true));
}

#[test]
fn a_mistake_is_found_on_its_own_line() {
    let cases = [
        ("priorty = 1", "unknown field `priorty`"),
        ("start_within = 30", "with its units"),
        ("match = { max_memory = '64' }", "with its unit"),
        ("during = { hours = '9-5' }", "a stretch of the day"),
        ("during = { days = ['monday'] }", "`mon`"),
        ("during = { from = '5/1/2030' }", "is not a date"),
        ("flood_cap = { gpus = 1, cpus = 2 }", "exactly one"),
        ("refuse = ''", "needs a message"),
        ("defaults = { time = '0s' }", "above zero"),
        ("urgent_budget = { gpu_hours = 0.5, window = '1d' }", "a whole number from 1 up"),
        ("quota = { gpus = 0.5 }", "a whole number from 0 up"),
        ("priority = 99_000_000", "more than the 10000000"),
        ("priority = 'job.name'", "gives string, and must give int"),
        ("when = 'job.gpu > 1'", "the nearest is job.gpus"),
        ("when = 'gpus > 1'", "write job.gpus"),
        ("when = 'job.gpus > \"1\"'", "`>` cannot take int and string"),
        ("when = 'job.gpus >'", "the expression is wrong"),
        ("when = 'job.features.exists(f, f == \"a\")'", "there is no function exists"),
    ];
    for (line, words) in cases {
        let text = format!("name = 'site'\nextends = 'easy'\n[[rule]]\nname = 'r'\n{line}\n");
        let PolicyError { offset, message } = Policy::parse(&text).unwrap_err();
        assert!(message.contains(words), "{line}: {message}");
        assert_eq!(text[..offset].matches('\n').count(), 4, "{line}");
    }
    let twice = "[[rule]]\nname = 'r'\n[[rule]]\nname = 'r'";
    assert!(parse(twice).unwrap_err().message.contains("two rules"));
}

#[test]
fn no_expression_exhausts_the_stack() {
    let most = MOST_EXPRESSION_BYTES;
    let nested = |open: &str, close: &str| {
        let depth = (most - 4) / (open.len() + close.len());
        open.repeat(depth) + "true" + &close.repeat(depth)
    };
    let pairs =
        [("(", ")"), ("[", "]"), ("!(", ")"), ("1+", ""), ("", ".a"), ("", "[0]"), ("a?b:", "")];
    for (open, close) in pairs {
        assert!(with_condition(&nested(open, close)).is_err(), "{open} {close}");
    }
    assert!(with_condition(&" ".repeat(most + 1)).unwrap_err().message.contains("at most"));
    assert!(with_condition("((((((job.name == '(('))))))").is_ok());
    let long = with_condition(&(vec!["job.cpus == 2"; 50].join(" || "))).unwrap();
    let mut world = World::under(alike(1, 4), long);
    let two = world.submit(job(2, 10));
    assert_eq!(treatment(&world, two).priority, 1);
}

#[test]
fn a_rule_that_can_never_match_is_found_and_one_that_can_is_not() {
    let warnings = |policy: Policy| {
        let (cluster, registry) = (alike(2, 4), Registry::default());
        let all = policy.warnings(Time::from_seconds(1_900_000_000), Some((&cluster, &registry)));
        all.into_iter().map(|it| it.message).collect::<Vec<_>>().join("\n")
    };
    let of = |lines: &str| {
        warnings(parse(&format!("[[rule]]\nname = 'r'\npriority = 1\n{lines}")).unwrap())
    };
    let never = [
        "match = { min_cpus = 4, max_cpus = 2 }",
        "match = { max_nodes = 0 }",
        "match = { user = [] }",
        "match = { min_cpus = 9 }",
        "during = { until = 2020-01-01 }",
        "during = { days = [] }",
        "during = { from = 2031-01-06, until = 2031-01-07, days = ['sun'] }",
        "when = '1 > 2'",
        "when = 'job.gpus > 8 && job.gpus < 4'",
        "when = 'job.user == \"a\" && job.user in [\"b\", \"c\"]'",
        "match = { max_gpus = 0 }\nwhen = 'job.gpus >= 1'",
        "match = { interactive = true }\nwhen = '!job.interactive'",
    ];
    never.iter().for_each(|lines| assert!(of(lines).contains("can never match"), "{lines}"));
    let possible = [
        "when = 'job.gpus > 8 && job.gpus < 10'",
        "when = 'job.gpus * 3 == 21'",
        "when = 'job.user != \"a\" && job.name.startsWith(\"x\")'",
        "match = { user = 'a*' }\nwhen = 'job.user == \"ab\"'",
        "during = { from = 2040-01-01, days = ['sun'] }",
    ];
    possible.iter().for_each(|lines| assert_eq!(of(lines), "", "{lines}"));
    assert!(
        of("match = { partition = 'absent' }").contains("which this cluster lacks; the nearest")
    );
    assert!(warnings(parse("[[rule]]\nname = 'r'").unwrap()).contains("sets nothing"));
}

#[test]
fn a_rule_that_cannot_be_meant_is_warned_of() {
    let of = |lines: &str| {
        let policy = parse(&format!("[[rule]]\nname = 'r'\n{lines}")).unwrap();
        let all = policy.warnings(Time::from_seconds(1_900_000_000), None);
        all.into_iter().map(|it| it.message).collect::<Vec<_>>()
    };
    let typed = "match.gpu_type = 'a100'\nquota.gpus = 1";
    let cases = [
        ("defaults.time = '8h'\nceilings.time = '2h'", "default time that its own ceilings"),
        ("defaults.memory = '8G'\nceilings.memory = '2G'", "default memory that"),
        ("refuse = 'no'", "refuses every job"),
        ("priority = '1/0'", "fails on every job: it divides by zero"),
        ("priority = 1\nwhen = '[1][2] == 1'", "fails on every job"),
        ("finish_by = 2020-01-01", "is past"),
        ("match.min_time = '5h'\nfinish_within = '1h'", "no job can meet"),
        ("ceilings = {}", "limit nothing"),
        ("defaults = {}", "give nothing"),
        (typed, "only the jobs that name their type of GPU"),
    ];
    for (lines, words) in cases {
        assert!(
            matches!(&of(lines)[..], [only] if only.contains(words)),
            "{lines}: {:?}",
            of(lines)
        );
    }
    let closed = format!(
        "{typed}\n[[rule]]\nname = 's'\nmatch = {{ gpu_type = '', min_gpus = 1 }}\nrefuse = 'Which?'"
    );
    let sound = [
        "defaults.time = '2h'\nceilings = { time = '2h', memory = '1G' }",
        "match.user = 'a'\nrefuse = 'no'",
        "finish_within = '1h'",
        "match.gpu_type = 'a100'\npriority = 1",
        &closed,
    ];
    sound.iter().for_each(|lines| assert_eq!(of(lines), [""; 0], "{lines}"));
}

#[test]
fn an_expression_that_fails_wins_no_favour_and_loses_no_job() {
    let rule = "[[rule]]\nname = 'r'\nwhen = 'job.cpus / job.gpus < 4'\n\
                priority = 5\nrefuse = 'no'\nisolate_network = true";
    let mut world = World::under(alike(1, 4), parse(rule).unwrap());
    let id = world.submit(job(1, 10));
    let Treatment { touches, priority, isolates_network, .. } = treatment(&world, id);
    assert_eq!((priority, isolates_network), (0, true));
    assert!(
        matches!(&touches[0].bearing, Bearing::Failed(cause) if cause.contains("zero")),
        "{touches:?}"
    );
}

#[test]
fn a_submitter_cannot_bring_a_treatment_of_their_own() {
    let mut world = World::new(alike(1, 4), "easy");
    let forged = Treatment { priority: 1000, ..Treatment::default() };
    let id = world.submit(job(1, 10).with(|spec| spec.treatment = Some(Arc::new(forged))));
    assert_eq!(world.state.job(id).unwrap().spec.treatment, None);
}

#[test]
fn a_new_policy_reaches_every_waiting_job_and_a_running_one_when_it_is_requeued() {
    let mut world = World::new(alike(1, 1), "easy");
    let running = world.submit(job(1, 10));
    world.checks_images = false;
    let waiting: Vec<_> = (0..2100).map(|_| world.submit(job(1, 10).held())).collect();
    let policy = parse("[[rule]]\nname = 'r'\nisolate_network = true").unwrap();
    world.happen(vec![Fact::PolicyActivated(Arc::new(policy))]);
    assert!(waiting.iter().all(|job| treatment(&world, *job).isolates_network));
    assert!(!treatment(&world, running).isolates_network);

    world.checks_images = true;
    let ending = Ending::bare(world.now, Outcome::Requeued(StopCause::NodeDown));
    world.happen(vec![Fact::Requeued { job: running, ending }]);
    assert!(treatment(&world, running).isolates_network);

    world.happen(vec![Fact::PolicyActivated(Arc::new(Policy::shipped("easy").unwrap()))]);
    let Treatment { touches, isolates_network, .. } = treatment(&world, waiting[2099]);
    assert_eq!((&touches[0].bearing, isolates_network), (&Bearing::Lapsed, false));
}
