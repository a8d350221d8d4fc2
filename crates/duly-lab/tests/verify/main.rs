//! Each test plays a scenario, sees its journal pass, alters it, and sees one rule catch that.

mod economy;

use std::path::Path;
use std::sync::Arc;

use duly_core::*;
use duly_lab::{Play, Recorder, Scenario, SimError, Verifier, play};
use duly_slurm::conf::{self, Conf};

const CLUSTER: &str = "\
GresTypes=gpu
Licenses=solver:1
NodeName=n1 CPUs=4 RealMemory=4000 Gres=gpu:2,shard:8 Features=fast
NodeName=n2 CPUs=4 RealMemory=4000
PartitionName=main Nodes=n[1-2] Default=YES PriorityTier=2 PreemptMode=OFF
PartitionName=guest Nodes=n[1-2] PriorityTier=1
";
const PREEMPTING: &str =
    "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nPreemptExemptTime=30\n";

const TWO_SMALL: &str = "09:00 sbatch -w n1 -t 60 --mem=1000 --gres=gpu:1\n09:10 sbatch -w n1 -t 60 --mem=1000 --gres=gpu:1";
/// Job 2 is blocked until 10:00, and job 3 fits in before it.
const BACKFILL: &str = "09:00 sbatch -n4 -t 60\n09:10 sbatch -n8 -t 60\n09:20 sbatch -n4 -t 20";
const MAKING_WAY: &str = "09:00 sbatch -p guest -n8 -t 90\n09:10 sbatch -n8 -t 10";

#[derive(Clone, Default)]
struct Journal(Vec<Entry>);

impl Recorder for Journal {
    fn record(&mut self, entry: Entry, _: &mut Vec<JobView>) -> Result<(), SimError> {
        self.0.push(entry);
        Ok(())
    }
}

impl Journal {
    fn of(scenario: &str) -> Self {
        Self::under("", scenario)
    }

    fn under(settings: &str, scenario: &str) -> Self {
        Self::played(settings, None, scenario)
    }

    fn ruled(rules: &[&str], scenario: &str) -> Self {
        let rules =
            rules.iter().enumerate().map(|(n, it)| format!("[[rule]]\nname = 'r{n}'\n{it}\n"));
        let text = format!("name = 'ruled'\nextends = 'easy'\n{}", String::from_iter(rules));
        Self::played("", Some(Policy::parse(&text).unwrap()), scenario)
    }

    fn played(settings: &str, own: Option<Policy>, scenario: &str) -> Self {
        Self::equipped(settings, own, |_| (), scenario)
    }

    fn equipped(
        settings: &str,
        own: Option<Policy>,
        equip: fn(&mut Cluster),
        scenario: &str,
    ) -> Self {
        let no_file = &mut |_: &Path| Err(std::io::ErrorKind::NotFound.into());
        let Conf { mut cluster, policy, .. } =
            conf::read(Path::new("slurm.conf"), &format!("{settings}{CLUSTER}"), no_file).unwrap();
        equip(&mut cluster);
        let mut journal = Self::default();
        play(Play {
            forecasts: false,
            scenario: &Scenario::parse(scenario).unwrap(),
            cluster,
            policy: own.unwrap_or(policy),
            configure: &|| Err("there is no file".to_owned()),
            recorder: Some(&mut journal),
            report: &mut |line, _, refusal| assert_eq!(refusal, None, "{}", line.text),
        })
        .unwrap();
        assert_eq!(journal.findings(), Vec::<String>::new());
        journal
    }

    fn findings(&self) -> Vec<String> {
        let mut verifier = Verifier::default();
        self.0.iter().for_each(|entry| verifier.check(entry));
        verifier.finish().iter().map(|it| format!("{}: {}", it.rule, it.message)).collect()
    }

    #[track_caller]
    fn breaks(&self, rule: &str, words: &str) {
        self.breaks_if_whole(rule, words);
        // A guarantee from before the pruning may have had an excuse.
        if rule != "guarantee" {
            self.is_caught_after_pruning();
        }
    }

    #[track_caller]
    fn breaks_if_whole(&self, rule: &str, words: &str) {
        let findings = self.findings();
        let is_it = |it: &String| it.starts_with(&format!("{rule}: ")) && it.contains(words);
        assert!(findings.first().is_some_and(is_it), "{findings:#?}");
    }

    /// With all gone that came before the first entry at fault.
    #[track_caller]
    fn is_caught_after_pruning(&self) {
        let first_fault = |mut verifier: Verifier, entries: &[Entry]| {
            entries.iter().for_each(|entry| verifier.check(entry));
            verifier.finish().into_iter().next()
        };
        let fault = first_fault(Verifier::default(), &self.0).unwrap();
        let (gone, left) = self.0.split_at(fault.entry as usize - 1);
        let mut state = State::default();
        for entry in gone {
            entry.facts.iter().for_each(|fact| _ = state.apply(entry.at, fact).unwrap());
        }
        assert_eq!(first_fault(Verifier::resume(&state, fault.entry - 1), left), Some(fault));
    }

    fn altered(&self, mut alter: impl FnMut(&mut Fact)) -> Self {
        let mut journal = self.clone();
        journal.0.iter_mut().flat_map(|entry| &mut entry.facts).for_each(&mut alter);
        journal
    }

    fn without(&self, goes: impl Fn(&Fact) -> bool) -> Self {
        let mut journal = self.clone();
        journal.0.iter_mut().for_each(|entry| entry.facts.retain(|fact| !goes(fact)));
        journal
    }

    /// Puts the fact just before the job's submission.
    fn with(&self, job: u64, fact: Fact) -> Self {
        let mut journal = self.clone();
        let submits = |entry: &&mut Entry| matches!(&entry.facts[..], [Fact::Submitted(it)] if it.job.0 == job);
        journal.0.iter_mut().find(submits).unwrap().facts.insert(0, fact);
        journal
    }

    fn start(&self, job: u64, alter: impl Fn(&mut Started)) -> Self {
        self.altered(|fact| match fact {
            Fact::Started(started) if started.job.0 == job => alter(started),
            _ => {}
        })
    }

    fn submission(&self, job: u64, alter: impl Fn(&mut Submitted)) -> Self {
        self.altered(|fact| match fact {
            Fact::Submitted(submitted) if submitted.job.0 == job => alter(submitted),
            _ => {}
        })
    }

    fn request(&self, job: u64, alter: impl Fn(&mut Request)) -> Self {
        self.submission(job, |it| alter(Arc::make_mut(&mut it.request)))
    }

    fn terms(&self, job: u64, alter: impl Fn(&mut FairTerms)) -> Self {
        self.submission(job, |it| {
            let treatment = Arc::make_mut(&mut it.spec).treatment.get_or_insert_default();
            alter(&mut Arc::make_mut(treatment).fair)
        })
    }

    fn cluster(&self, alter: impl Fn(&mut Cluster)) -> Self {
        self.altered(|fact| {
            if let Fact::Configured(cluster) = fact {
                alter(Arc::make_mut(cluster));
            }
        })
    }
}

#[test]
fn order() {
    let journal = Journal::of(TWO_SMALL);
    let mut backwards = journal.clone();
    backwards.0.last_mut().unwrap().at = Time(0);
    backwards.breaks("order", "time runs backwards");
    journal.submission(2, |it| it.job = JobId(1)).breaks("order", "not new");
    journal.start(2, |it| it.job = JobId(1)).breaks("order", "job 1 runs already");
    journal.start(2, |it| it.attempt = 2).breaks("order", "attempt 2");
    let requeued = Journal::under(PREEMPTING, MAKING_WAY);
    requeued.start(1, |it| it.attempt = 1).breaks("order", "attempt 1");
}

#[test]
fn capacity() {
    let journal = Journal::of(TWO_SMALL);
    journal
        .start(2, |it| it.allocation.shares[0].cpus = 4)
        .breaks("capacity", "5 of 4 CPUs on node n1");
    journal.start(2, |it| it.allocation.shares[0].memory_mib = 3001).breaks("capacity", "memory");
    journal.start(2, |it| it.allocation.shares[0].gpus = GpuSet(1)).breaks("capacity", "GPU 0");
    journal.start(2, |it| it.allocation.shares[0].node = NodeId(7)).breaks("capacity", "lacks");
    let licensed = |it: &mut Started| it.allocation.licences.push(PoolShare { pool: 0, count: 1 });
    journal.start(1, licensed).start(2, licensed).breaks("capacity", "2 of 1 solver licences");
}

#[test]
fn a_suspended_job_keeps_its_memory_and_its_gpus_unless_they_are_freed() {
    let journal = Journal::of(
        "09:00 sbatch -w n1 -n4 --mem=2000 --gres=gpu:1 -t 60\n09:10 scontrol suspend 1\n\
         09:20 sbatch -w n1 -n4 --mem=2000 --gres=gpu:1 -t 10\n09:40 scontrol resume 1",
    );
    journal.start(2, |it| it.allocation.shares[0].memory_mib += 1).breaks("capacity", "memory");
    let same_gpu = journal.start(2, |it| it.allocation.shares[0].gpus = GpuSet(1));
    same_gpu.breaks("capacity", "GPU 0");
    let freed = same_gpu.altered(|fact| {
        if let Fact::Suspended { suspension, .. } = fact {
            suspension.frees_gpus = true;
        }
    });
    assert_eq!(freed.findings(), Vec::<String>::new());
}

#[test]
fn request() {
    let journal = Journal::of(TWO_SMALL);
    type Alter = fn(&mut Request);
    let cases: [(Alter, &str); 12] = [
        (|it| it.tasks = Some(2), "number of tasks"),
        (|it| it.min_nodes = 2, "number of nodes"),
        (|it| it.cpus_per_task = 2, "too few CPUs"),
        (|it| it.memory = Memory::PerNode(1001), "too little memory"),
        (|it| it.gres[0].count = 2, "too few of a counted resource"),
        (|it| it.exclusive = true, "whole node"),
        (|it| it.features = Features(vec![vec!["slow".into()]]), "feature"),
        (|it| it.required_nodes = vec!["n2".into()], "a node that it named"),
        (|it| it.excluded_nodes = vec!["n1".into()], "asked not to"),
        (|it| it.partitions = vec!["guest".into()], "partition"),
        (|it| it.licences = vec![("solver".into(), 1)], "licences"),
        (|it| it.limit = Some(Limit::Finite(Span::days(1))), "before its limit"),
    ];
    for (alter, words) in cases {
        journal.request(2, alter).breaks("request", words);
    }
    journal
        .start(2, |it| it.allocation.shares[0].gpus = GpuSet(0))
        .breaks("request", "GPU devices");
}

#[test]
fn switches_count_until_the_wait_is_over() {
    let switch =
        |node| Switch { name: format!("s{node}").into(), parent: None, nodes: vec![NodeId(node)] };
    let journal = Journal::of("09:00 sbatch -N2 -t 10")
        .cluster(|it| it.switches = vec![switch(0), switch(1)])
        .request(1, |it| it.switches = Some(Switches { count: 1, max_wait: None }));
    journal.breaks("request", "switches");
    let mut waited = journal.clone();
    waited.0[1].facts.push(Fact::SwitchWaitEnded { job: JobId(1) });
    assert_eq!(waited.findings(), Vec::<String>::new());
}

#[test]
fn a_limit_is_cut_no_further_than_was_agreed() {
    let journal = Journal::of(&BACKFILL.replace("-t 20", "-t 90 --time-min=20"));
    journal.request(3, |it| it.least_limit = Some(Span::minutes(60))).breaks("request", "agree");
}

#[test]
fn components_start_together() {
    let journal = Journal::of("09:00 sbatch -n4 -t 10 : -n4 -t 10");
    let is_of_second = |fact: &Fact| matches!(fact, Fact::Started(it) if it.job == JobId(2));
    journal.without(is_of_second).breaks("request", "components");
}

#[test]
fn eligible() {
    let journal = Journal::of(TWO_SMALL);
    journal.submission(2, |it| it.held = true).breaks("eligible", "held");
    let begins_late = |it: &mut Submitted| Arc::make_mut(&mut it.spec).begin = Some(Time::MAX);
    journal.submission(2, begins_late).breaks("eligible", "begin time");
    // The core refuses to apply some of these, so there is no state to resume from.
    let term =
        |verdict| Term { condition: Condition::Ended, target: Target::Job(JobId(1)), verdict };
    let dependent = |terms, singleton| {
        let dependency = Dependency { join: Join::All, terms, singleton, cancel_if_failed: false };
        journal.submission(2, |it| it.dependency = Some(dependency.clone().into()))
    };
    dependent(vec![term(Verdict::Open)], false).breaks_if_whole("eligible", "dependency");
    dependent(Vec::new(), true).breaks_if_whole("eligible", "dependency");
    // The verdict in the fact is not taken on trust.
    dependent(vec![term(Verdict::Met(Time(0)))], false).breaks_if_whole("eligible", "dependency");
    let arrays = Journal::of(
        "09:00 sbatch --array=1-4%2 -t 10\n09:00 sbatch --array=1-4 -d aftercorr:1 -t 10",
    );
    arrays
        .submission(1, |it| it.array.as_mut().unwrap().throttle = Some(1))
        .breaks_if_whole("eligible", "throttle");
    let failing = arrays.altered(|fact| {
        if let Fact::Ended { ending, .. } = fact {
            ending.outcome = Outcome::Failed;
        }
    });
    failing.breaks_if_whole("eligible", "dependency");
}

#[test]
fn in_service() {
    let journal = Journal::of(TWO_SMALL);
    journal.with(2, Fact::NodeLost(NodeId(0))).breaks("in-service", "n1 is lost");
    let closure = Closure {
        kind: ClosureKind::Drained,
        reason: "fan".into(),
        by: Uid(0),
        at: Time(0),
        ailment: None,
    };
    journal
        .with(2, Fact::NodeClosed { node: NodeId(0), closure })
        .breaks("in-service", "n1 is closed");
    journal
        .cluster(|it| it.partitions[0].state = PartitionState::Down)
        .breaks("in-service", "main is down");
}

#[test]
fn reservation() {
    let journal = Journal::of(
        "08:00 scontrol create reservation reservationname=demo starttime=10:00 duration=60 nodes=n1 users=root\n\
         09:00 sbatch -w n1 -t 30\n09:00 sbatch --reservation=demo -t 30",
    );
    let shifted = |minutes| {
        journal.altered(|fact| {
            if let Fact::Reserved { reservation, .. } = fact {
                Arc::make_mut(reservation).start = reservation.start + Span::minutes(minutes);
            }
        })
    };
    shifted(-40).breaks("reservation", "job 1 starts, but it runs across reservation demo");
    shifted(5).breaks("reservation", "job 2 starts, but it is outside its reservation");
    journal
        .start(2, |it| it.allocation.shares[0].node = NodeId(1))
        .breaks("reservation", "outside");
}

#[test]
fn limit() {
    let journal = Journal::of(TWO_SMALL);
    let gpus = Measure::Amount(Resource::Gres(GPU.into(), None));
    for (extent, measure, words) in [
        (Extent::Group, Measure::RunningJobs, "2 running jobs for account root"),
        (Extent::EachUser, gpus, "2 gpu for user root"),
        (Extent::EachJob, Measure::WallMinutes, "60 minutes"),
    ] {
        let terms = Terms { limits: [((extent, measure), 1)].into(), ..Terms::default() };
        let edits =
            vec![Edit::Account(ROOT_ACCOUNT.into(), Some(Account { terms, ..Account::default() }))];
        journal.with(2, Fact::RegistryEdited { edits, by: Uid(0) }).breaks("limit", words);
    }
    let qos =
        Qos { limits: [((Extent::EachUser, Measure::RunningJobs), 1)].into(), ..Qos::default() };
    let edits = vec![Edit::Qos("one".into(), Some(qos))];
    let limited = journal.with(1, Fact::RegistryEdited { edits, by: Uid(0) });
    limited.cluster(|it| it.partitions[0].qos = Some("one".into())).breaks("limit", "in QOS one");
}

#[test]
fn backfill() {
    let journal = Journal::of(BACKFILL);
    let longer = journal.start(3, |it| it.release_by = it.release_by + Span::minutes(30));
    longer.breaks("backfill", "that job 2, which outranks it");
    // A job that outranks the holder may delay it.
    assert_eq!(longer.submission(3, |it| it.priority = u32::MAX).findings(), Vec::<String>::new());
}

#[test]
fn a_new_guest_may_not_be_guaranteed_a_run_past_its_owners_slot() {
    let journal = Journal::under(
        PREEMPTING,
        "09:00 sbatch -n4 -t 60\n09:10 sbatch -n8 -t 60\n09:20 sbatch -p guest -n4 -t 20",
    );
    let longer = journal.start(3, |it| it.release_by = it.release_by + Span::days(1));
    assert_eq!(longer.findings(), Vec::<String>::new());
    let safer = longer.cluster(|it| it.settings.preemption.guaranteed_runtime = Span::minutes(50));
    safer.breaks("backfill", "job 3");
}

#[test]
fn preemption() {
    let journal = Journal::under(PREEMPTING, MAKING_WAY);
    let safer = journal.cluster(|it| it.settings.preemption.guaranteed_runtime = Span::minutes(31));
    safer.breaks("guaranteed-runtime", "after 1800 s of a guaranteed 1860 s");
    type Alter = fn(&mut Cluster);
    let rightless: [Alter; 3] = [
        |it| it.partitions[1].tier = 2,
        |it| it.partitions[1].preempt_mode = Some(PreemptMode::Off),
        |it| it.settings.preemption.by = Some(PreemptBy::Qos),
    ];
    rightless
        .iter()
        .for_each(|alter| journal.cluster(alter).breaks("preemption-right", "by job 2"));
    let aimless = journal.without(|fact| matches!(fact, Fact::SlotHeld { .. }));
    aimless.breaks("preemption-purpose", "neither starts nor has a slot");
}

#[test]
fn quotas_and_preemption_by_rule() {
    let journal = Journal::ruled(&["quota = { gpus = 2 }"], TWO_SMALL);
    journal
        .terms(2, |it| it.quotas[0].limit = 1)
        .breaks("limit", "2 gpu for user root under rule r0");

    let rules =
        ["preemptible = { guaranteed_runtime = '20m' }", "match.qos = 'now'\nurgent = true"];
    let journal = Journal::ruled(&rules, "09:00 sbatch -n8 -t 90\n09:10 sbatch -n8 -t 10 -q now");
    journal.terms(2, |it| it.is_urgent = false).breaks("preemption-right", "by job 2");
    journal.terms(1, |it| it.yielding = None).breaks("preemption-right", "by job 2");
    journal.terms(1, |it| it.is_urgent = true).breaks("preemption-right", "by job 2");
    let safer = |it: &mut Yielding| it.guaranteed_runtime = Some(Span::minutes(21));
    journal
        .terms(1, |it| it.yielding.iter_mut().for_each(safer))
        .breaks("guaranteed-runtime", "1260 s");
    let late = Some(Time::MAX);
    journal.terms(2, |it| it.urgent_since = late).breaks("preemption-right", "by job 2");
    let narrow = SizeBound { most_nodes: Some(0), barred: Vec::new() };
    journal.terms(1, |it| it.size_bound = Some(narrow.clone())).breaks("limit", "a size that");
    let yielding = Yielding { mode: PreemptMode::Cancel, grace: None, guaranteed_runtime: None };
    let fair = FairTerms { yielding: Some(yielding), ..FairTerms::default() };
    let treatment = Arc::new(Treatment { fair, ..Treatment::default() });
    let jobs = vec![Treated { job: JobId(1), treatment, priority: 1 }];
    let review = Fact::Reviewed(Box::new(Reviewed { jobs, due: None, cursor: None }));
    journal.with(2, review).breaks("preemption-right", "terms of preemption change");
}

#[test]
fn fairness() {
    let budget = "urgent = true\nurgent_budget = { cpu_hours = 2, window = '1d' }";
    let journal = Journal::ruled(&[budget], "09:00 sbatch -t 60\n11:00 sbatch -t 60");
    let poorer = journal.terms(2, |it| it.budget.iter_mut().for_each(|it| it.most_s = 7199));
    poorer.breaks("fairness", "whose budget is 7199");
    let boost = Boost { within: Span::minutes(9), most_points: 9, steps: 1 };
    journal.terms(1, |it| it.boost = Some(boost)).breaks("fairness", "with no deadline");

    // Played without the rule, and then said to have been under it.
    let counting = Counting { rule: "r".into(), per: Extent::EachUser };
    let said = |day, alter: &dyn Fn(&mut FairTerms)| {
        (1..=3).fold(Journal::of(day), |journal, job| journal.terms(job, alter))
    };
    let cap = Quota { counting: counting.clone(), measure: Measure::RunningJobs, limit: 1 };
    let day = "09:00 user=ann sbatch -n4 -t 60\n09:10 user=bob sbatch -n8 -t 60\n09:20 user=ann sbatch -n4 -t 20";
    said(day, &|it| it.flood_cap = Some(cap.clone()))
        .breaks("fairness", "job 3 starts over its cap");
    let gauge = Gauge { counting, resource: Resource::Cpu, window: Span::days(1) };
    let day = "09:00 user=ann sbatch -n8 -t 60\n09:10 user=ann sbatch -n8 -t 60\n09:20 user=bob sbatch -n8 -t 60";
    said(day, &|it| it.equal_access = Some(gauge.clone()))
        .breaks("fairness", "job 2 starts while job 3");
}

#[test]
fn guarantee() {
    let day = "09:00 sbatch -n4 -t 60\n09:10 sbatch -n8 -t 60 --nice=9 --start-by 10:05\n09:20 sbatch -n4 -t 20";
    let journal = Journal::of(day);
    let slotless = journal.without(|fact| matches!(fact, Fact::SlotHeld { .. }));
    slotless.breaks("guarantee", "job 2 has a guarantee and no slot in time");
    let mut late = journal.clone();
    let last =
        late.0.iter_mut().rfind(|it| matches!(it.facts[..], [.., Fact::Started(_)])).unwrap();
    last.facts.pop();
    last.facts.push(Fact::SlotDropped { job: JobId(2) });
    late.breaks("guarantee", "job 2 has a guarantee and no slot in time");
    // Even a job that outranks it may not run into its slot.
    let overlong = journal.start(3, |it| it.release_by = it.release_by + Span::minutes(30));
    overlong.breaks("backfill", "job 3");
    let excused = late.with(3, Fact::Forced { by: Uid(0), broken: vec![JobId(2)] }).findings();
    assert!(excused.iter().all(|it| !it.starts_with("guarantee")), "{excused:?}");
}

#[test]
fn first_blocked() {
    let slotless = Journal::of(BACKFILL).without(|fact| matches!(fact, Fact::SlotHeld { .. }));
    slotless.breaks("first-blocked", "job 2 is the first to wait in partition main");
    // No slot is owed to a job that the usable nodes could never hold.
    let too_wide = slotless.request(2, |it| it.tasks = Some(9)).findings();
    assert!(too_wide.iter().all(|it| it.starts_with("request")), "{too_wide:?}");
}

#[test]
fn a_full_pass_leaves_the_first_blocked_job_to_the_next() {
    let site =
        "MaxArraySize=2000\nNodeName=big CPUs=1050 RealMemory=4000\nPartitionName=wide Nodes=big\n";
    let journal = Journal::under(site, "09:00 sbatch -p wide --mem=1 --array=1-1060 -t 10");
    let starts =
        |entry: &Entry| entry.facts.iter().filter(|it| matches!(it, Fact::Started(_))).count();
    assert_eq!(journal.0.iter().map(starts).max(), Some(1000));
    let slotless = journal.without(|fact| matches!(fact, Fact::SlotHeld { .. }));
    slotless.breaks_if_whole("first-blocked", "is the first to wait in partition wide");
}

#[test]
fn a_journal_that_lacks_any_one_entry_is_checked_without_a_panic() {
    let journal =
        Journal::under(PREEMPTING, &format!("{MAKING_WAY}\n09:20 sbatch --array=1-3%1 -t 5"));
    let without = |position| {
        let mut cut = journal.clone();
        cut.0.remove(position);
        cut.findings()
    };
    let caught = (0..journal.0.len()).filter(|position| !without(*position).is_empty()).count();
    assert!(caught > journal.0.len() / 2, "{caught} of {}", journal.0.len());
}

impl Journal {
    fn treatment(&self, job: u64, treatment: &Treatment) -> Self {
        let treatment = Some(Arc::new(treatment.clone()));
        self.submission(job, |it| Arc::make_mut(&mut it.spec).treatment.clone_from(&treatment))
    }
}

/// Without it, a job takes all of its node's.
const LITTLE_MEMORY: &str = "DefMemPerCPU=100\n";

fn bound(kind: BondKind, group: Option<&str>) -> Treatment {
    let bond = Bond { kind, rule: "r".into(), group: group.map(Into::into) };
    Treatment { bonds: vec![bond], ..Treatment::default() }
}

#[test]
fn jobs_that_must_be_apart_are() {
    let journal = Journal::of(TWO_SMALL);
    let apart = Neighbours { apart_from: vec![JobId(1)], ..Neighbours::default() };
    journal
        .request(2, |it| it.neighbours = Some(Box::new(apart.clone())))
        .breaks("co-location", "--apart-from of job 2");
    for job in [1, 2] {
        journal.treatment(job, &bound(BondKind::Alone, None)).breaks("co-location", "rule r");
    }
    let both = |it: &Treatment| journal.treatment(1, it).treatment(2, it);
    both(&bound(BondKind::Apart, Some("all"))).breaks("co-location", "rule r");
    assert_eq!(both(&bound(BondKind::Alone, Some("all"))).findings(), Vec::<String>::new());

    let beside_a_slot =
        "09:00 sbatch -w n1 -n2 -t 60\n09:10 sbatch -w n1 -c3 -t 10\n09:20 sbatch -w n1 -t 90";
    Journal::under(LITTLE_MEMORY, beside_a_slot)
        .treatment(2, &bound(BondKind::Alone, None))
        .breaks("backfill", "slot of job 2");
}

#[test]
fn a_shared_gpu_is_not_overfull_or_whole_or_shared_with_strangers() {
    let journal = Journal::under(
        LITTLE_MEMORY,
        "09:00 user=ann sbatch --gres=shard:3 -t 60\n09:01 user=bob sbatch --gres=shard:1 -t 60\n\
         09:02 sbatch --gres=gpu:1 -t 10\n09:30 sbatch --gres=shard:1 -t 10",
    );
    let on = |job, gpus| journal.start(job, |it| it.allocation.shares[0].gpus = GpuSet(gpus));
    on(4, 0b01).breaks("capacity", "5 of 4 shards");
    on(3, 0b01).breaks("capacity", "GPU 0");
    on(2, 0b11).breaks("request", "just one");
    let own = Treatment { shares_gpu_with: Circle::User, ..Treatment::default() };
    for job in [1, 2] {
        journal.treatment(job, &own).breaks("gpu-sharing", "job 2 shares");
    }

    let passing = "09:00 sbatch --gres=shard:1 -t 60\n09:01 sbatch --gres=gpu:2 -t 10\n\
                   09:02 sbatch --gres=shard:1 -t 20";
    Journal::under(LITTLE_MEMORY, passing)
        .start(3, |it| it.release_by = it.release_by + Span::minutes(60))
        .breaks("backfill", "job 3 takes gpu");
}
