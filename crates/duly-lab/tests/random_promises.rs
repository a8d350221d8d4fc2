//! Random clusters, jobs and promises. A promise for the quoted time is always accepted, and with
//! no fault or forced act none is missed. A failure prints its day.

#[path = "support/company.rs"]
mod company;
#[path = "support/economy.rs"]
mod economy;
#[path = "support/rules.rs"]
mod rules;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use duly_core::*;
use duly_lab::{Recorder, SimError, Simulation, Verifier};
use duly_slurm::conf;
use duly_slurm::sbatch::{CommandLine, Surroundings};
use jiff::tz::TimeZone;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const ROOT: &Caller = &Caller::owner(Uid(0));
const USERS: [&str; 3] = ["ann", "bob", "cy"];

const PREEMPTION: [&str; 7] = [
    "",
    "",
    "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nPreemptExemptTime=10\n",
    "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n",
    "PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND,GANG\n",
    "PreemptType=preempt/qos\nPreemptMode=REQUEUE\nPreemptExemptTime=5\n",
    "PreemptType=preempt/qos\nPreemptMode=SUSPEND,GANG\n",
];

/// One is drawn from each.
const OPTIONS: [&[&str]; 6] = [
    &["", "-n3", "-n8", "-N2 -c2", "-N3 --exclusive", "--gres=gpu:2", "-n2 -G3", "-N1-3"],
    &["", "", "", "-p guest", "-p guest", "-p small", "-p guest,small", "-p peer"],
    &["", "", "--qos=low", "--qos=high"],
    &["", "", "--mem=3000", "--mem-per-cpu=500", "-L solver"],
    &["", "", "", "", "--array=1-4%2", "--array=1-3", "--begin=now+20minutes", "--nice=50"],
    &["", "", "", "", "", "-d afterok:JOB", "-d after:JOB+5", "-d afterany:JOB"],
];

fn cluster(random: &mut ChaCha8Rng) -> String {
    let (preemption, gpu_nodes, others) = (
        PREEMPTION.choose(random).unwrap(),
        random.random_range(1..=2),
        random.random_range(2..=4),
    );
    let grace = [0, 120].choose(random).unwrap();
    format!(
        "{preemption}GresTypes=gpu\nLicenses=solver:2\nDefMemPerCPU=100\n\
         NodeName=g[1-{gpu_nodes}] CPUs=8 RealMemory=8000 Gres=gpu:4,shard:16\n\
         NodeName=c[1-{others}] CPUs=4 RealMemory=4000\n\
         PartitionName=own Nodes=ALL Default=YES PriorityTier=2\n\
         PartitionName=guest Nodes=ALL PriorityTier=1 GraceTime={grace}\n\
         PartitionName=peer Nodes=ALL PriorityTier=1 PreemptMode=OFF\n\
         PartitionName=small Nodes=c[1-2] PriorityTier=2\n"
    )
}

fn accounts() -> Vec<Edit> {
    let limits = |key, most| Limits::from([(key, most)]);
    let high = Qos {
        preempts: ["low".into()].into(),
        limits: limits((Extent::EachUser, Measure::RunningJobs), 2),
        ..Qos::default()
    };
    let lab = Terms {
        limits: limits((Extent::Group, Measure::Amount(Resource::Cpu)), 20),
        ..Terms::default()
    };
    let budget = limits((Extent::Group, Measure::Minutes(Resource::Cpu)), 2500);
    let member = |user: &str, limits| Edit::Member {
        account: "lab".into(),
        user: user.into(),
        terms: Some(Terms { limits, ..Terms::default() }),
    };
    vec![
        Edit::Qos("low".into(), Some(Qos::default())),
        Edit::Qos("high".into(), Some(high)),
        Edit::Account(
            "lab".into(),
            Some(Account { parent: Some("root".into()), terms: lab, ..Account::default() }),
        ),
        member("ann", Limits::new()),
        member("bob", budget),
    ]
}

#[derive(Clone, Copy, Default)]
struct Counts {
    /// Guarantees.
    kept: usize,
    /// These two are counted only while a guarantee is open.
    slices: usize,
    moves: usize,
}

/// Follows each guarantee through the journal, beside the verifier.
#[derive(Default)]
struct Watch {
    verifier: Verifier,
    origins: BTreeMap<JobId, JobId>,
    open: BTreeMap<JobId, Time>,
    entries: u64,
    counts: Counts,
    missed: Vec<String>,
    log: Vec<String>,
}

impl Recorder for Watch {
    fn record(&mut self, entry: Entry, _: &mut Vec<JobView>) -> Result<(), SimError> {
        self.verifier.check(&entry);
        self.entries += 1;
        for fact in &entry.facts {
            if !matches!(fact, Fact::Submitted(_) | Fact::Configured(_) | Fact::Reranked { .. }) {
                self.log.push(format!("  {} #{} {fact:?}", entry.at.0, self.entries));
            }
            match fact {
                Fact::TasksSplit { from, job, .. } => drop(self.origins.insert(*job, *from)),
                Fact::Promised { job, promise } if promise.kind == PromiseKind::Guaranteed => {
                    self.open.insert(*job, promise.by);
                }
                Fact::Promised { job, .. }
                | Fact::PromiseVoided { job }
                | Fact::Ended { job, .. } => {
                    self.open.remove(job);
                }
                Fact::Sliced(_) => self.counts.slices += usize::from(!self.open.is_empty()),
                Fact::MoveOrdered(_) => self.counts.moves += usize::from(!self.open.is_empty()),
                Fact::PromiseRisk { job, is_at_risk: true } if self.open.contains_key(job) => {
                    self.missed.push(format!("job {job} is at risk"))
                }
                Fact::Started(Started { job, .. }) => {
                    match self.open.remove(self.origins.get(job).unwrap_or(job)) {
                        Some(by) if entry.at > by => self.missed.push(format!("job {job} is late")),
                        promise => self.counts.kept += usize::from(promise.is_some()),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

struct Day {
    seed: u64,
    random: ChaCha8Rng,
    simulation: Simulation<Watch>,
    has_faults: bool,
    /// With slices, moves, mixed hardware, data, bandwidth and prices.
    is_thrifty: bool,
    log: Vec<String>,
}

impl Day {
    fn some_job(&mut self) -> JobId {
        let last = self.simulation.state().header().next_job.0;
        JobId(self.random.random_range(last.saturating_sub(8).max(1)..=last))
    }

    fn submit(&mut self) {
        let uid = self.random.random_range(0..USERS.len());
        let options = OPTIONS.map(|choices| *choices.choose(&mut self.random).unwrap()).join(" ");
        let options = options.replace("JOB", &self.some_job().to_string());
        let number = self.simulation.state().next_job_id().0;
        let more = company::options(&options, self.seed, number);
        let mut line = format!("-t {} {options}{more}", self.random.random_range(1..60));
        if self.is_thrifty {
            line += &economy::options(&line, self.seed, number);
        }
        let now = self.simulation.now();
        let owner = User { uid: Uid(1000 + uid as u32), gid: 100, name: USERS[uid].into() };
        let caller = &Caller::user(owner.uid);
        let (work_dir, zone) = (Path::new("/"), || TimeZone::UTC);
        let around =
            Surroundings { owner, environment: &[], work_dir, host: "login", umask: 0, now, zone };
        let words: Vec<OsString> = line.split_whitespace().map(Into::into).collect();
        let mut submission =
            CommandLine::parse(&words).unwrap().prepare(None, &around).unwrap().submission;
        Arc::make_mut(&mut submission.spec).program = None;

        let state = self.simulation.state();
        let quote = admit::quote(state, now, caller, submission.clone(), &[]).ok();
        let slack = Span::minutes(*[0, 0, 10, 90].choose(&mut self.random).unwrap());
        let quote = quote.filter(|_| !submission.request.wants().seeks_cheapest);
        let one_in = if self.is_thrifty { 4 } else { 2 };
        let by = quote.filter(|_| self.random.random_ratio(1, one_in)).map(|quote| quote + slack);
        let by = by.map(|by| Some(by).filter(|_| self.random.random_ratio(3, 4)));
        submission.promise = by.map(|by| Ask { by, ..Ask::default() });
        let runs = Span::minutes(self.random.random_range(0..70));
        let verdict = self.simulation.submit(caller, submission, &[], runs).unwrap();
        self.log.push(format!("{} {} {line} {by:?}: {verdict:?}", now.0, USERS[uid]));
        assert!(
            by.is_none() || verdict.is_ok(),
            "a quote was not honoured:\n{}",
            self.log.join("\n")
        );
    }

    /// Unless it is forced, an act that would break a promise is refused.
    fn act(&mut self) {
        let (job, now) = (self.some_job(), self.simulation.now());
        let is_forced = self.has_faults && self.random.random_ratio(1, 2);
        let owner = self.simulation.state().job(job).map(|job| job.spec.owner.uid);
        let owner = &Caller::user(owner.unwrap_or(Uid(1000)));
        let caller = *[ROOT, ROOT, owner].choose(&mut self.random).unwrap();
        let minutes = Span::minutes(self.random.random_range(1..120));
        let node: Name = (*["c1", "c2", "g1"].choose(&mut self.random).unwrap()).into();
        let actions = [
            Action::Cancel,
            Action::Hold,
            Action::Release,
            Action::Requeue,
            Action::Suspend,
            Action::Resume,
        ];
        let change = match self.random.random_range(0..if self.has_faults { 14 } else { 11 }) {
            choice @ 0..6 => {
                let control =
                    Control { action: actions[choice], filter: JobFilter::for_job(job), is_forced };
                let done = admit::control(self.simulation.state(), now, caller, &control);
                self.log.push(format!(
                    "{} {caller:?} {:?} {job}: {:?}",
                    now.0, control.action, done.problems
                ));
                return self.simulation.input(done.facts).unwrap();
            }
            6 => Change::SetLimit { job, limit: Limit::Finite(minutes) },
            7 | 8 => {
                let is_external = self.random.random_ratio(1, 2);
                Change::Promise(vec![(
                    job,
                    Ask { by: Some(now + minutes), is_external, contract: None },
                )])
            }
            9 => reserve(node, now + minutes),
            10 => {
                let limits = Limits::from([(
                    (Extent::EachUser, Measure::RunningJobs),
                    self.random.random_range(1..5),
                )]);
                let terms = Some(Terms { limits, ..Terms::default() });
                let edits = vec![Edit::Member { account: "lab".into(), user: "ann".into(), terms }];
                Change::Registry { version: self.simulation.state().registry().version, edits }
            }
            11 => {
                let kind =
                    *[ClosureKind::Down, ClosureKind::Drained].choose(&mut self.random).unwrap();
                Change::CloseNodes { nodes: vec![node], kind, reason: "fault".into() }
            }
            _ => Change::OpenNodes(vec![node]),
        };
        self.change(caller, if is_forced { Change::Forced(Box::new(change)) } else { change });
    }

    fn change(&mut self, caller: &Caller, change: Change) {
        let now = self.simulation.now();
        let changed = admit::change(self.simulation.state(), now, caller, change.clone());
        self.log.push(format!(
            "{} {change:?}: {:?}",
            now.0,
            changed.as_ref().map(|it| &it.receipt)
        ));
        changed.map(|changed| self.simulation.input(changed.facts).unwrap()).ok();
    }

    /// No change of rules breaks a promise, so none is refused.
    fn activate(&mut self, policy: Policy) {
        let (state, now) = (self.simulation.state(), self.simulation.now());
        self.log.push(format!("{} {}", now.0, policy.text));
        let (cluster, policy) = (Box::new((**state.cluster()).clone()), Box::new(policy));
        match admit::change(state, now, ROOT, Change::Configure { cluster, policy }) {
            Ok(changed) => self.simulation.input(changed.facts).unwrap(),
            Err(refusal) => panic!("{refusal:?}:\n{}", self.log.join("\n")),
        }
    }

    fn gauge(&mut self) {
        let job = self.some_job();
        if self.simulation.state().job(job).is_some_and(|it| it.run.is_some()) {
            self.simulation.input(vec![economy::gauged(job)]).unwrap();
        }
    }

    fn check_image(&self) {
        let state = self.simulation.state();
        let jobs = state.jobs_from(JobId::MIN).map(|(job, slot)| (job.clone(), slot.cloned()));
        let arrays = state.arrays_from(JobId::MIN).cloned().collect();
        let restored = State::restore(state.header(), arrays, jobs.collect()).unwrap();
        assert!(restored == *state, "a state does not come back whole:\n{}", self.log.join("\n"));
    }
}

fn reserve(node: Name, start: Time) -> Change {
    let reservation = Box::new(Reservation {
        name: Name::default(),
        start,
        duration: Span::minutes(30),
        repeat: None,
        nodes: vec![node],
        has_named_nodes: true,
        partition: None,
        users: vec!["ann".into()],
        accounts: Vec::new(),
        is_maintenance: false,
        ignores_jobs: true,
        may_overlap: false,
    });
    Change::Reserve { reservation, node_count: None, features: Features::default(), is_new: true }
}

fn play(seed: u64, has_faults: bool, is_thrifty: bool) -> Result<Counts, String> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (config, policies) = (cluster(&mut random), Policy::shipped_names().collect::<Vec<_>>());
    let no_file = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
    let mut cluster = conf::read(Path::new("slurm.conf"), &config, no_file).unwrap().cluster;
    cluster.settings.promises.are_open_to_all = true;
    let name = *policies.choose(&mut random).unwrap();
    let policy_of = |seed| {
        let plain = rules::policy(name, seed);
        company::policy(if is_thrifty { economy::policy(plain, seed) } else { plain }, seed)
    };
    let policy = policy_of(seed);
    if is_thrifty {
        economy::equip(&mut cluster);
    }
    let heading = format!("seed {seed}\n{}\n{config}", policy.text);
    let simulation = Simulation::new(cluster, policy, Time(0), Watch::default()).unwrap();
    let mut day = Day { seed, random, simulation, has_faults, is_thrifty, log: vec![heading] };
    day.change(ROOT, Change::Registry { version: 0, edits: accounts() });
    for step in 1..=50 {
        if step % 20 == 0 && seed % 4 == 1 {
            day.activate(policy_of(seed + step));
        }
        if is_thrifty && step % 10 == 0 {
            day.gauge();
        }
        let pause = Span::minutes(day.random.random_range(0..8));
        day.simulation.advance_to(day.simulation.now() + pause).unwrap();
        if day.random.random_ratio(1, 4) {
            day.act()
        } else {
            day.submit()
        }
        day.check_image();
    }
    let (_, watch) = day.simulation.finish().unwrap();
    let violations = watch.verifier.finish().into_iter().map(|it| format!("{it:?}"));
    let unstarted = watch.open.keys().map(|job| format!("job {job} never starts"));
    let misses = watch.missed.into_iter().chain(unstarted).filter(|_| !has_faults);
    let Some(failure) = misses.chain(violations).next() else { return Ok(watch.counts) };
    println!("{}\n{}", day.log.join("\n"), watch.log.join("\n"));
    Err(format!("seed {seed}, {name}: {failure}"))
}

/// `DULY_SEEDS=0..1000` plays others.
fn play_all(has_faults: bool, is_thrifty: bool) {
    let seeds =
        std::env::var("DULY_SEEDS").unwrap_or(if is_thrifty { "0..30" } else { "0..60" }.into());
    let (first, end) = seeds.split_once("..").unwrap();
    let days: Vec<_> = (first.parse().unwrap()..end.parse().unwrap())
        .map(|it| play(it, has_faults, is_thrifty))
        .collect();
    let failures: Vec<_> = days.iter().filter_map(|day| day.clone().err()).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    let sum = |count: fn(&Counts) -> usize| days.iter().flatten().map(count).sum::<usize>();
    let (kept, slices, moves) = (sum(|it| it.kept), sum(|it| it.slices), sum(|it| it.moves));
    println!("{kept} guarantees were kept, beside {slices} slices and {moves} moves");
    assert!(kept > 3 * days.len(), "too few promises were made");
    assert!(!is_thrifty || (slices > days.len() && moves > 0), "too few slices or moves");
}

#[test]
fn with_no_fault_or_forced_act_no_guarantee_is_missed() {
    play_all(false, false);
}

#[test]
fn no_guarantee_is_missed_for_a_slice_a_move_a_choice_or_a_price() {
    play_all(false, true);
}

#[test]
fn faults_and_forced_acts_break_no_rule() {
    play_all(true, false);
    play_all(true, true);
}
