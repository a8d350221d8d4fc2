//! Random days, with every kind of command, must pass the verifier. A failure prints its day.

#[path = "support/company.rs"]
mod company;
#[path = "support/rules.rs"]
mod rules;

use std::fmt::Write;
use std::path::Path;

use duly_core::{Entry, JobView, Policy, Span};
use duly_lab::{
    AuditRequest, Audited, Memory, Play, Recorder, Scenario, SimError, Stamp, Verifier, Work,
    audit, play, play_with_files,
};
use duly_slurm::conf::{self, Conf};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const DAYS: u64 = 60;

const CLUSTER: &str = "\
GresTypes=gpu
Licenses=solver:2
DefMemPerCPU=100
NodeName=g[1-2] CPUs=8 RealMemory=8000 Gres=gpu:4,shard:16
NodeName=c[1-3] CPUs=4 RealMemory=4000 Features=quiet
PartitionName=own Nodes=ALL Default=YES PriorityTier=2 MaxTime=4:00:00
PartitionName=guest Nodes=ALL PriorityTier=1 MaxTime=4:00:00
PartitionName=small Nodes=c[1-2] PriorityTier=2 MaxTime=1:00:00
";

const PREEMPTION: [&str; 6] = [
    "",
    "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nPreemptExemptTime=10\n",
    "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n",
    "PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND,GANG\n",
    "PreemptType=preempt/qos\nPreemptMode=REQUEUE\nPreemptExemptTime=5\n",
    "PreemptType=preempt/qos\nPreemptMode=SUSPEND,GANG\n",
];

const ACCOUNTS: &str = "\
00:00 sacctmgr add qos low
00:00 sacctmgr add qos high preempt=low,normal maxjobsperuser=2
00:00 sacctmgr add account lab grptres=cpu=20
00:00 sacctmgr add user ann,bob account=lab
";

/// One is drawn from each.
const OPTIONS: [&[&str]; 6] = [
    &["", "-n3", "-n8", "-N2 -c2", "-N3 --exclusive", "--gres=gpu:2", "-n2 -G3", "-n2 -C quiet"],
    &["", "", "-p guest", "-p guest", "-p small", "-p guest,small"],
    &["", "", "--qos=low", "--qos=high"],
    &["", "", "--mem=3000", "--mem-per-cpu=500", "-L solver"],
    &["", "", "", "--array=1-4%2", "--array=1-3", "--begin=now+20minutes", "--nice=50"],
    &["", "", "", "", "-d afterok:JOB", "-d after:JOB+5", "-d aftercorr:JOB", "-d singleton"],
];

const UPSETS: [&str; 13] = [
    "scancel JOB",
    "scontrol hold JOB",
    "scontrol release JOB",
    "scontrol requeue JOB",
    "scontrol suspend JOB",
    "scontrol resume JOB",
    "scontrol update nodename=c1 state=drain reason=fan",
    "scontrol update nodename=g2 state=down reason=power",
    "scontrol update nodename=c1,g2 state=resume",
    "scontrol create reservation reservationname=r starttime=now+40minutes duration=30 nodes=c2,g1 users=ann flags=ignore_jobs",
    "sbatch --reservation=r -t 10",
    "sacctmgr modify user ann set maxjobs=3",
    "scontrol reconfigure",
];

fn day(random: &mut ChaCha8Rng, seed: u64) -> String {
    let (mut text, mut minute) = (ACCOUNTS.to_owned(), 0);
    for line in 0..40 {
        minute += random.random_range(0..8);
        let command = if random.random_ratio(1, 5) {
            (*UPSETS.choose(random).unwrap()).to_owned()
        } else {
            let user = ["ann", "bob", "cy"].choose(random).unwrap();
            let (runs, limit) = (random.random_range(0..60), random.random_range(1..60));
            let options = OPTIONS.map(|choices| *choices.choose(random).unwrap()).join(" ");
            let more = company::options(&options, seed, line * 3 / 4 + 1);
            format!("user={user} runs={runs} sbatch -t {limit} {options}{more}")
        };
        let command = command.replace("JOB", &random.random_range(1..=line + 1).to_string());
        writeln!(text, "{}:{:02} {command}", minute / 60, minute % 60).unwrap();
    }
    text
}

#[derive(Default)]
struct Checked(Verifier);

impl Recorder for Checked {
    fn record(&mut self, entry: Entry, _: &mut Vec<JobView>) -> Result<(), SimError> {
        self.0.check(&entry);
        Ok(())
    }
}

#[test]
fn random_days_break_no_rule() {
    let policies: Vec<_> = Policy::shipped_names().collect();
    let mut failures = Vec::new();
    for seed in 0..std::env::var("DULY_DAYS").map_or(DAYS, |days| days.parse().unwrap()) {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (settings, name) =
            (PREEMPTION.choose(random).unwrap(), policies.choose(random).unwrap());
        let (config, day) = (format!("{settings}{CLUSTER}"), day(random, seed));
        let no_file = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
        let Conf { cluster, .. } = conf::read(Path::new("slurm.conf"), &config, no_file).unwrap();
        let (policy, mut checked) =
            (company::policy(rules::policy(name, seed), seed), Checked::default());
        let mut reconfigured = cluster.clone();
        reconfigured.nodes[4].cpus += 2;
        let finale = play(Play {
            forecasts: seed % 10 == 0,
            scenario: &Scenario::parse(&day).unwrap(),
            cluster,
            policy: policy.clone(),
            configure: &|| Ok((reconfigured.clone(), policy.clone())),
            recorder: Some(&mut checked),
            report: &mut |line, _, refusal| {
                assert!(line.number > 4 || refusal.is_none(), "{refusal:?}")
            },
        });
        let failure = match (finale, checked.0.finish().first()) {
            (Err(error), _) => error.to_string(),
            (_, Some(violation)) => format!("{violation:?}"),
            (Ok(finale), None) if finale.jobs.iter().any(|job| job.start_s.is_some()) => continue,
            (Ok(_), None) => "no job started".to_owned(),
        };
        println!("# seed {seed}\n{}\n{config}\n{day}", policy.text);
        failures.push(format!("seed {seed}, {name}, {settings:?}: {failure}"));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// One line in four of a day gets one of these too.
const PROMISES: [&str; 4] = [
    "duly promise JOB --start-by now+20minutes --external",
    "duly promise JOB --start-by now+3hours",
    "scontrol --force update JobId=JOB TimeLimit=45",
    "sbatch -N2 -t 20 --start-by earliest",
];

#[test]
fn every_wait_of_a_random_day_replays_exactly() {
    let policies: Vec<_> = Policy::shipped_names().collect();
    let (mut failures, mut verdicts) = (Vec::new(), 0);
    for seed in 0..std::env::var("DULY_DAYS").map_or(12, |days| days.parse().unwrap()) {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (settings, name) =
            (PREEMPTION[seed as usize % PREEMPTION.len()], policies.choose(random).unwrap());
        let (config, mut day) = (format!("{settings}{CLUSTER}"), day(random, seed));
        for line in (4..44).step_by(4) {
            let clock = day.lines().nth(line).unwrap().split(' ').next().unwrap().to_owned();
            let job = random.random_range(line as u64 / 2..=line as u64).to_string();
            writeln!(day, "{clock} {}", PROMISES.choose(random).unwrap().replace("JOB", &job))
                .unwrap();
        }
        let no_file = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
        let Conf { cluster, .. } = conf::read(Path::new("slurm.conf"), &config, no_file).unwrap();
        let (policy, mut memory) =
            (company::policy(rules::policy(name, seed), seed), Memory::default());
        let mut reconfigured = cluster.clone();
        reconfigured.nodes[4].cpus += 2;
        let finale = play(Play {
            forecasts: false,
            scenario: &Scenario::parse(&day).unwrap(),
            cluster,
            policy: policy.clone(),
            configure: &|| Ok((reconfigured.clone(), policy.clone())),
            recorder: Some(&mut memory),
            report: &mut |_, _, _| {},
        });
        let chronicle = memory.chronicle(finale.unwrap().state);
        let failed = failures.len();
        for job in memory.finished().filter(|job| job.restarts == 0).step_by(3) {
            let waited =
                job.run.as_ref().map_or(Span::minutes(10), |run| run.started - job.submitted);
            let by = Some(Stamp(job.submitted + Span(waited.0 / 2)));
            let request =
                AuditRequest { subject: Audited::Job(job.id.to_string()), by, account: None };
            let found = audit(&chronicle, &request, &Work::default()).unwrap();
            verdicts += usize::from(!found.causes.is_empty());
            if !found.replay_exact || found.unfinished.is_some() {
                let (replay, unfinished) = (found.replay, found.unfinished);
                failures.push(format!(
                    "seed {seed}, {name}, job {}: {replay:?} {unfinished:?}",
                    job.id
                ));
            }
        }
        if failures.len() > failed {
            println!("# seed {seed}\n{}\n{config}\n{day}", policy.text);
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    assert!(verdicts > 30, "only {verdicts} waits had a cause");
}

/// Plays a day on which `candidate.toml` is rolled out, and returns what the commands on policy said.
fn rollout(seed: u64, baseline: Policy, candidate: &str, lines: &str) -> String {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let config = format!("{}{CLUSTER}", PREEMPTION.choose(random).unwrap());
    let no_file = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
    let Conf { cluster, .. } = conf::read(Path::new("slurm.conf"), &config, no_file).unwrap();
    let (day, mut checked, mut said) =
        (day(random, seed) + lines, Checked::default(), String::new());
    let play = Play {
        forecasts: false,
        scenario: &Scenario::parse(&day).unwrap(),
        cluster: cluster.clone(),
        policy: baseline.clone(),
        configure: &|| Ok((cluster.clone(), baseline.clone())),
        recorder: Some(&mut checked),
        report: &mut |line, out, refusal| {
            if line.text.contains("duly policy") {
                writeln!(said, "{}{refusal:?}", String::from_utf8_lossy(out)).unwrap();
            }
        },
    };
    play_with_files(&|_| Ok(candidate.to_owned()), Vec::new(), play).unwrap();
    let violations = checked.0.finish();
    assert!(violations.is_empty(), "seed {seed}: {violations:?}\n{candidate}\n{config}\n{day}");
    said
}

fn days_or(usual: u64) -> u64 {
    std::env::var("DULY_DAYS").map_or(usual, |days| days.parse().unwrap())
}

#[test]
fn the_strictest_guards_pass_a_copy_of_the_baseline() {
    let names: Vec<_> = Policy::shipped_names().collect();
    let lines = "0:20 duly policy rollout candidate.toml -m same -p small,guest --stage-length 40m \
        --min-jobs 0 --tail-wait 0% --utilisation 0% --fairness 0% --refusals 0% --stranded 0% \
        --wait-slack 0s\n2:30 duly policy log\n";
    for seed in 0..days_or(2) {
        let baseline = rules::policy(names[(seed as usize + 1) % names.len()], seed + seed / 8);
        let copy = format!("# A copy.\n{}", baseline.text);
        let said = rollout(seed, baseline, &copy, lines);
        assert!(said.contains(" completed") && !said.contains("Guard "), "seed {seed}: {said}");
    }
}

#[test]
fn no_guarantee_holds_up_a_rollback() {
    let names: Vec<_> = Policy::shipped_names().collect();
    let mut lines = "0:00 sacctmgr add account spare fairshare=9\n\
        0:00 duly policy rollout candidate.toml -m try --min-jobs 1000 --missed-promises 1000\n\
        0:00 duly policy rollout --advance\n"
        .to_owned();
    for minute in (10..60).step_by(8) {
        let job = format!("-n{} -t {minute} --start-by earliest", minute / 4);
        writeln!(lines, "0:{minute} sbatch -A lab {job} --begin=now+{minute}minutes").unwrap();
    }
    lines += "1:00 duly policy rollback\n";
    for seed in 0..days_or(4) {
        let name = |place: u64| names[place as usize % names.len()];
        let baseline = rules::policy(if seed % 3 == 0 { "static" } else { name(seed) }, seed / 2);
        let candidate = format!("# New.\n{}", rules::policy(name(seed / 3), seed * 2 + 1).text);
        let said = rollout(seed, baseline, &candidate, &lines);
        assert!(said.contains("rolled back to version 1"), "seed {seed}: {said}");
    }
}
