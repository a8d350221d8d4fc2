//! Random days with contention planted at one switch: it must be traced there, and healthy jobs
//! left alone. `DULY_SEEDS=0..100` plays others, and `--nocapture` shows the rates.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use duly_core::{AnomalyKind, Caller, Policy, State, Uid};
use duly_lab::anomaly::Finding;
use duly_lab::{
    AuditRequest, Audited, Findings, FindingsQuery, Memory, Play, Scenario, Work, audit, play,
};
use duly_slurm::conf::{self, Conf};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// Under each switch, six nodes are for jobs that talk, five for arrays and one for the hog.
const CLUSTER: &str = "ClusterName=c\nSelectType=select/cons_tres\nTopologyPlugin=topology/tree\n\
    NodeName=a[1-12],b[1-12],c[1-12] CPUs=8 RealMemory=16000 Gres=gpu:2\n\
    PartitionName=farm Nodes=a[7-11],b[7-11],c[7-11] Default=YES DefMemPerCPU=1000\n\
    PartitionName=all Nodes=ALL\n";
const TOPOLOGY: &str = "SwitchName=a Nodes=a[1-12]\nSwitchName=b Nodes=b[1-12]\n\
    SwitchName=c Nodes=c[1-12]\nSwitchName=top Switches=a,b,c\n";
const LEAVES: [&str; 3] = ["a", "b", "c"];

fn played(day: &str, policy: Policy) -> (Memory, State) {
    let topology = &mut |path: &Path| match path.ends_with("topology.conf") {
        true => Ok(TOPOLOGY.into()),
        false => Err(std::io::ErrorKind::NotFound.into()),
    };
    let Conf { cluster, .. } = conf::read(Path::new("slurm.conf"), CLUSTER, topology).unwrap();
    let mut memory = Memory::default();
    let finale = play(Play {
        forecasts: false,
        scenario: &Scenario::parse(day).unwrap(),
        cluster,
        policy,
        configure: &|| Err("no other configuration".to_owned()),
        recorder: Some(&mut memory),
        report: &mut |line, _, refusal| assert!(refusal.is_none(), "{line:?}: {refusal:?}"),
    });
    let state = finale.unwrap().state;
    (memory, state)
}

fn clock(minute: u32) -> String {
    format!("{:02}:{:02}", minute / 60, minute % 60)
}

/// Some jobs load their data first, some save it now and then, and some have a serial part.
fn habits(random: &mut ChaCha8Rng) -> String {
    let mut load = format!("cpu:{}%,drift:30%", random.random_range(50..=100));
    for (key, in_ten, minutes) in
        [("warmup", 4, 2..20), ("checkpoints", 3, 10..40), ("pause", 1, 5..20)]
    {
        if random.random_ratio(in_ten, 10) {
            write!(load, ",{key}:{}", random.random_range(minutes)).unwrap();
        }
    }
    load
}

/// With the switch that is saturated.
fn day(seed: u64) -> (String, &'static str) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let planted = ["a", "b", "c", "top"][seed as usize % 4];
    let (mut day, mut usual_mib) = (format!("00:00 world seed={seed}\n"), 0);
    for (own, next) in LEAVES.into_iter().zip(LEAVES.into_iter().cycle().skip(1)) {
        for nodes in
            [vec![(own, 1), (own, 2)], vec![(own, 3)], vec![(own, 4)], vec![(own, 5), (next, 6)]]
        {
            let (mib, runs) = (random.random_range(60..400), random.random_range(130..170));
            let is_local = nodes.len() == 2 && nodes[0].0 == nodes[1].0;
            let crossing =
                nodes.iter().filter(|it| it.0 == planted || (planted == "top" && !is_local));
            usual_mib += mib * crossing.count();
            let list =
                Vec::from_iter(nodes.iter().map(|(leaf, it)| format!("{leaf}{it}"))).join(",");
            let spin = if random.random_ratio(1, 2) { ",spin" } else { "" };
            let (at, habits) = (clock(random.random_range(0..15)), habits(random));
            let options = format!("-p all -w {list} --exclusive --ntasks-per-node=4 -t 8:00:00");
            writeln!(
                day,
                "{at} user=mpi runs={runs} load={habits},net:{mib}M{spin} sbatch {options}"
            )
            .unwrap();
        }
    }
    for minute in (0..120).step_by(12) {
        let (tasks, runs) = (random.random_range(6..24), random.random_range(15..50));
        let (net, io) = (random.random_range(0..10), random.random_range(0..30));
        let spread = random.random_range(10..=40);
        let gpus = if random.random_ratio(1, 3) { "--gpus=1" } else { "" };
        let load = format!("{},net:{net}M,io:{io}M,spread:{spread}%", habits(random));
        let options = format!("-a 1-{tasks} -c4 {gpus} -t 8:00:00");
        writeln!(day, "{} user=farm runs={runs} load={load} sbatch {options}", clock(minute))
            .unwrap();
    }
    // The switch is two thirds full before the hog comes, who alone could fill it up to three times.
    let capacity = usual_mib * 3 / 2;
    let (at, mib) =
        (clock(random.random_range(60..100)), capacity * random.random_range(15..=30) / 10);
    let leaf = if planted == "top" { "b" } else { planted };
    writeln!(day, "00:00 world switch={planted} capacity={capacity}M").unwrap();
    writeln!(day, "{at} user=hog runs=12 load=net:{mib}M sbatch -p all -w {leaf}12 -t 8:00:00")
        .unwrap();
    (day, planted)
}

fn named(finding: &Finding) -> impl Iterator<Item = u64> {
    finding.job.iter().chain(&finding.affected).chain(&finding.neighbours).map(|it| it.id)
}

fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("DULY_SEEDS").unwrap_or("0..4".into());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn contention_is_traced_to_its_switch_and_healthy_jobs_are_left_alone() {
    let (mut missed, mut healthy, mut flagged) = (Vec::new(), 0, 0);
    for seed in seeds() {
        let (day, planted) = day(seed);
        let (memory, state) = played(&day, Policy::shipped("easy").unwrap());
        let (chronicle, root) = (memory.chronicle(state), Caller::owner(Uid(0)));
        let all = Findings::of(&chronicle, &root, &FindingsQuery::default()).unwrap().findings;
        let is_planted = |it: &&Finding| {
            (it.kind, it.place.as_deref()) == (AnomalyKind::Switch, Some(planted))
                && it.neighbours.first().is_some_and(|it| it.user == "hog")
        };
        let (right, wrong): (Vec<_>, Vec<_>) = all.iter().partition(is_planted);
        missed.extend(right.is_empty().then_some(seed));
        for finding in &wrong {
            println!("seed {seed}: {}", finding.lines(&jiff::tz::TimeZone::UTC).join(" "));
        }
        // Only a job that talks through the switch, or the hog, may be named with it.
        let is_involved = |id: &u64| {
            let jobs = memory.finished().filter(|it| it.id.0 == *id);
            jobs.into_iter().any(|it| &*it.spec.owner.name != "farm")
        };
        let involved: BTreeSet<_> =
            right.iter().flat_map(|it| named(it)).filter(is_involved).collect();
        let by_mistake = wrong.iter().flat_map(|it| named(it));
        let also = right.iter().flat_map(|it| named(it)).filter(|it| !involved.contains(it));
        flagged += BTreeSet::from_iter(by_mistake.chain(also)).len();
        healthy += memory.finished().count() - involved.len();
    }
    let days = seeds().count();
    println!(
        "traced on {} of {days} days; flagged {flagged} of {healthy} healthy jobs",
        days - missed.len()
    );
    // A switch's few talking jobs may all be in a lull, and then too few are slowed to tell.
    assert!(missed.len() * 10 <= days, "the contention was not traced for the seeds {missed:?}");
    assert!(flagged * 100 <= healthy, "{flagged} of {healthy} healthy jobs were flagged");
}

/// Arrays that share nodes and talk. Half have a long serial part, which some task reaches first.
fn uneven_day(seed: u64) -> String {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut day = format!("00:00 world seed={seed}\n");
    for minute in (0..60).step_by(12) {
        let [cpu, spread, net, io, runs, tasks] =
            [60..101, 10..51, 0..101, 0..61, 40..101, 6..21].map(|it| random.random_range(it));
        let mut load = format!("cpu:{cpu}%,spread:{spread}%,net:{net}M,io:{io}M,drift:40%");
        for (key, minutes) in [("pause", 5..31), ("warmup", 5..26)] {
            if random.random_ratio(1, 2) {
                write!(load, ",{key}:{}", random.random_range(minutes)).unwrap();
            }
        }
        let options = format!("-p all -a 1-{tasks} -c4 -t 12:00:00");
        writeln!(day, "{} runs={runs} load={load} sbatch {options}", clock(minute)).unwrap();
    }
    day
}

#[test]
fn uneven_arrays_on_sound_hardware_are_left_alone() {
    let (mut jobs, mut flagged) = (0, 0);
    for seed in seeds() {
        let (memory, state) = played(&uneven_day(seed), Policy::shipped("easy").unwrap());
        let (chronicle, root) = (memory.chronicle(state), Caller::owner(Uid(0)));
        let all = Findings::of(&chronicle, &root, &FindingsQuery::default()).unwrap().findings;
        for finding in &all {
            println!("seed {seed}: {}", finding.lines(&jiff::tz::TimeZone::UTC).join(" "));
        }
        flagged += BTreeSet::from_iter(all.iter().flat_map(named)).len();
        jobs += memory.finished().count();
    }
    println!("flagged {flagged} of {jobs} uneven tasks");
    assert!(flagged * 100 <= jobs, "{flagged} of {jobs} healthy tasks were flagged");
}

#[test]
fn a_day_on_which_the_policy_acts_replays_exactly() {
    let policy = "name = 'p'\nextends = 'easy'\n[findings]\nstraggler = 'requeue'\n";
    let day = "00:00 runs=60 load=cpu:90% sbatch -a 1-6 -c8 -t 3:00:00\n\
        00:00 sbatch -p all -w a1 --exclusive -t 1:00:00\n\
        00:01 sbatch -p all -w a1 --exclusive -t 1:00:00\n\
        00:05 world job=1_2 cpu=10%\n";
    let (memory, state) = played(day, Policy::parse(policy).unwrap());
    let nodes =
        memory.finished().filter(|it| it.array.as_ref().is_some_and(|it| it.indexes.contains(2)));
    let nodes =
        BTreeSet::from_iter(nodes.map(|it| it.run.as_ref().unwrap().shares[0].node.clone()));
    assert_eq!(nodes.len(), 2, "the straggler runs again, elsewhere");
    let waiter = memory.finished().filter(|it| it.array.is_none()).map(|it| it.id).max().unwrap();
    let request =
        AuditRequest { subject: Audited::Job(waiter.to_string()), by: None, account: None };
    let report = audit(&memory.chronicle(state), &request, &Work::default()).unwrap();
    assert_eq!(serde_json::to_value(&report).unwrap()["replay_exact"], true);
}
