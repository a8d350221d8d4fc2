//! No sequence of events puts a job outside its data's zones.
//!
//! The oracle has its own map of the zones, and its own list of each job's datasets, so a request
//! that lost one would not hide that. A fact that `apply` refuses fails the test too.
//! `DULY_SEEDS=0..1000` plays more days.

use std::collections::{BTreeMap, BTreeSet};

use duly_core::*;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::world::*;

const NODES: [&str; 5] = ["n1", "n2", "n3", "n4", "n5"];
const ZONES: [&str; 3] = ["eu", "us", "cn"];
const DATASETS: [&str; 3] = ["clinical", "census", "public"];
const PARTITIONS: [&[&str]; 6] = [&[], &[], &[], &["top"], &["half"], &["half", "top"]];
const RESERVATION: &str = "class";
const STEPS: u32 = 120;

/// Each must happen to a job whose data keeps it from some node, or the test proves little.
const EVENTS: [&str; 18] = [
    "start",
    "backfill",
    "slot",
    "slice",
    "berth after a slice",
    "move",
    "start in a berth",
    "preemption for it",
    "start after a requeue",
    "resumption",
    "revival",
    "start of a task",
    "start of a component",
    "start under a promise",
    "start within a reservation",
    "edit",
    "refused edit",
    "new zones while it runs",
];

#[derive(Clone, Default)]
struct Atlas {
    zones: BTreeMap<Name, Vec<Name>>,
    only_in: BTreeMap<Name, Vec<Name>>,
}

impl Atlas {
    fn of(cluster: &Cluster) -> Self {
        Self {
            zones: cluster.nodes.iter().map(|it| (it.name.clone(), it.zones.clone())).collect(),
            only_in: cluster
                .datasets
                .iter()
                .map(|it| (it.name.clone(), it.only_in.clone()))
                .collect(),
        }
    }

    fn allows(&self, data: &BTreeSet<Name>, node: &str) -> bool {
        data.iter().all(|name| {
            self.only_in.get(name).is_some_and(|only_in| {
                only_in.is_empty() || self.zones[node].iter().any(|zone| only_in.contains(zone))
            })
        })
    }
}

struct Day {
    seed: u64,
    random: ChaCha8Rng,
    state: State,
    now: Time,
    next_pass: Option<Time>,
    history: Vec<JobView>,
    atlas: Atlas,
    /// All that each job was ever given, by its submitter or by an edit.
    data: BTreeMap<JobId, BTreeSet<Name>>,
    seen: BTreeSet<&'static str>,
}

impl Day {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn some_of(&mut self, all: &[&str], one_in: u32) -> Vec<Name> {
        all.iter()
            .filter(|_| self.random.random_ratio(1, one_in))
            .map(|it| Name::from(*it))
            .collect()
    }

    fn is_bound(&self, job: JobId) -> bool {
        self.data.get(&job).is_some_and(|data| NODES.iter().any(|it| !self.atlas.allows(data, it)))
    }

    fn note(&mut self, job: JobId, event: &'static str) {
        self.seen.extend(self.is_bound(job).then_some(event));
    }

    fn check(&self, job: JobId, held: &Allocation) {
        for share in &held.shares {
            let (node, data) =
                (&self.state.cluster().nodes[share.node.index()].name, &self.data[&job]);
            assert!(
                self.atlas.allows(data, node),
                "seed {}: job {job} has {data:?} on {node}, outside its zones",
                self.seed
            );
        }
    }

    /// Comes before the fact is applied.
    fn watch(&mut self, fact: &Fact) {
        match fact {
            Fact::TasksSplit { from, job, .. } => {
                _ = self.data.insert(*job, self.data[from].clone())
            }
            Fact::Amended(it) => {
                self.data.get_mut(&it.job).unwrap().extend(it.request.wants().data.clone())
            }
            Fact::Started(started) => {
                self.check(started.job, &started.allocation);
                let job = self.state.job(started.job).unwrap();
                let events = [
                    (true, "start"),
                    (started.reason == StartReason::Backfill, "backfill"),
                    (started.reason == StartReason::Moved, "start in a berth"),
                    (job.restarts > 0, "start after a requeue"),
                    (job.tasks.is_some(), "start of a task"),
                    (job.spec.is_follower(), "start of a component"),
                    (job.promise.is_some(), "start under a promise"),
                    (job.request.reservation.is_some(), "start within a reservation"),
                ];
                events.iter().filter(|it| it.0).for_each(|it| self.note(started.job, it.1));
            }
            Fact::SlotHeld { job, .. } => self.note(*job, "slot"),
            Fact::Sliced(it) if it.berth.is_some() => self.note(it.job, "berth after a slice"),
            Fact::Sliced(it) => self.note(it.job, "slice"),
            Fact::MoveOrdered(it) => self.note(it.job, "move"),
            Fact::StopRequested {
                stop: Stop { cause: StopCause::Preempted { by, .. }, .. },
                ..
            } => self.note(*by, "preemption for it"),
            Fact::Resumed { job, .. } => self.note(*job, "resumption"),
            Fact::Revived(it) => self.note(it.job, "revival"),
            _ => {}
        }
    }

    /// With the passes that follow at once. After each entry, all that is held or planned is judged.
    fn happen(&mut self, mut facts: Vec<Fact>) {
        self.next_pass = Some(self.now);
        for _ in 0..1000 {
            for fact in &facts {
                self.watch(fact);
                match self.state.apply(self.now, fact) {
                    Ok(finished) => self.history.extend(finished),
                    Err(refusal) => panic!("seed {}: {refusal}: {fact:?}", self.seed),
                }
            }
            for (job, slot) in self.state.jobs_from(JobId::MIN) {
                let held =
                    job.run.iter().map(|it| &it.allocation).chain(slot.map(|it| &it.allocation));
                held.for_each(|it| self.check(job.id, it));
            }
            self.state
                .header()
                .berths
                .iter()
                .for_each(|(job, it)| self.check(*job, &it.slot.allocation));
            if self.next_pass != Some(self.now) {
                return;
            }
            Decision { facts, next: self.next_pass } = decide(&self.state, self.now);
        }
        panic!("seed {}: the passes never settle", self.seed);
    }

    /// When and how the attempt ends if it is left alone.
    fn end_of(job: &Job) -> Option<(Time, Outcome)> {
        let run = job.run.as_ref()?;
        if run.stop.is_some() || run.cancelled_by.is_some() {
            let soon = run.stop.map_or(Time::MIN, |it| it.at + Span::seconds(1));
            return Some((soon, Outcome::NodeFailed));
        }
        let end = run.started + run.suspended_for + job.request.time_limit().finite()?;
        let outcome =
            if job.id.0.is_multiple_of(5) { Outcome::TimedOut } else { Outcome::Completed };
        run.suspension.is_none().then_some((end, outcome))
    }

    fn advance(&mut self, until: Time) {
        loop {
            let jobs = self.state.jobs_from(JobId::MIN);
            let ends = jobs.filter_map(|(job, _)| Some((Self::end_of(job)?, job.id)));
            let end = ends.min_by_key(|((time, _), _)| *time);
            let next = end.map(|((time, _), _)| time).into_iter().chain(self.next_pass).min();
            let Some(next) = next.filter(|next| *next < until) else { break };
            self.now = self.now.max(next);
            let ended =
                end.filter(|((time, _), _)| *time <= self.now).map(|((_, outcome), job)| {
                    admit::attempt_ended(&self.state, job, Ending::bare(self.now, outcome))
                });
            self.happen(ended.into_iter().collect());
        }
        self.now = until;
    }

    fn site(&mut self) -> Cluster {
        let mut cluster = alike(NODES.len() as u32, 4);
        cluster.partitions.push(partition("half", 2..5));
        cluster.partitions.push(Partition { tier: 2, ..partition("top", 0..5) });
        let mode = self.pick(&[PreemptMode::Requeue, PreemptMode::Suspend, PreemptMode::Off]);
        cluster.settings.preemption =
            Preemption { by: Some(PreemptBy::Tier), mode, ..Preemption::default() };
        cluster.settings.promises.are_open_to_all = true;
        for node in &mut cluster.nodes {
            node.zones = self.some_of(&ZONES, 2);
        }
        cluster.datasets = DATASETS.map(|name| self.dataset(name)).into();
        cluster
    }

    /// It may well be held where it may not be used, which makes those nodes tempting.
    fn dataset(&mut self, name: &str) -> Dataset {
        let only_in = if name == "public" { Vec::new() } else { names(&[self.pick(&ZONES)]) };
        Dataset { only_in, nodes: self.some_of(&NODES, 3), ..Dataset::new(name.into(), 60_000) }
    }

    fn policy(&mut self) -> Policy {
        let parent = self.pick(&["default", "easy", "easy", "conservative", "guaranteed", "fcfs"]);
        let locality = self.random.random::<bool>();
        let text = format!(
            "name = 'own'\nextends = '{parent}'\ndata.locality = {locality}\n\
             packing = {{ moves = true, move_every = '1m', move_budget = '50%' }}\n\
             slices = {{ least = '3m', save = '10s', restore = '10s' }}"
        );
        Policy::parse(&text).unwrap()
    }

    fn change(&mut self, change: Change) -> bool {
        let change = Change::Forced(Box::new(change));
        let Ok(changed) = admit::change(&self.state, self.now, ROOT, change) else { return false };
        for fact in &changed.facts {
            if let Fact::Configured(cluster) = fact {
                self.atlas = Atlas::of(cluster);
            }
        }
        self.happen(changed.facts);
        true
    }

    fn reconfigure(&mut self) {
        let mut cluster = Cluster::clone(self.state.cluster());
        let (node, name) = (self.random.random_range(0..NODES.len()), self.pick(&DATASETS));
        match self.random.random_range(0..4) {
            0 => cluster.datasets.retain(|it| *it.name != *name),
            1 => cluster.nodes[node].zones = self.some_of(&ZONES, 2),
            _ => {
                cluster.datasets.retain(|it| *it.name != *name);
                cluster.datasets.push(self.dataset(name));
            }
        }
        if self.change(Change::Rearrange(Box::new(cluster))) {
            let running = self.state.jobs_from(JobId::MIN).filter(|(job, _)| job.run.is_some());
            Vec::from_iter(running.map(|(job, _)| job.id))
                .into_iter()
                .for_each(|it| self.note(it, "new zones while it runs"));
        }
    }

    fn submit(&mut self) {
        let (tasks, minutes) = (self.pick(&[1, 1, 1, 2, 4, 8]), self.random.random_range(5..60));
        let mut job = job(tasks, minutes);
        job.request.partitions = names(self.pick(&PARTITIONS));
        job.request.reservation = self.random.random_ratio(1, 10).then(|| RESERVATION.into());
        let data = self.some_of(&DATASETS, 3);
        job.request.change_wants(|wants| wants.data.clone_from(&data));
        let mut data = BTreeSet::from_iter(data);
        match self.random.random_range(0..12) {
            0 => job = job.array(0..3, None),
            1 => {
                let (mut request, own) =
                    (crate::world::job(1, minutes).request, self.some_of(&DATASETS, 3));
                request.change_wants(|wants| wants.data.clone_from(&own));
                data.extend(own);
                job.components.push(Component { spec: job.spec.clone(), request });
            }
            2 => job.promise = Some(Ask::default()),
            3..6 => {
                (job.request.tasks, job.request.limit) =
                    (Some(4), Some(Limit::Finite(Span::minutes(5))));
                job.request.required_nodes = names(&[self.pick(&NODES)]);
            }
            _ => job.request.change_wants(|it| it.checkpointing = Some(Checkpointing::new(None))),
        }
        let count = 1 + job.components.len() as u64;
        if let Ok(enqueued) = admit::enqueue(&self.state, self.now, ALICE, job, &[]) {
            self.data.extend((0..count).map(|it| (JobId(enqueued.job.0 + it), data.clone())));
            self.happen(enqueued.facts);
        }
    }

    /// An operator tries to send a job elsewhere, or to free it of its data.
    fn edit(&mut self, id: JobId) {
        let Some(mut edit) = self.state.view(id).map(|job| Amendment::of(&job)) else { return };
        match self.random.random_range(0..5) {
            0 => edit.request.partitions = names(self.pick(&PARTITIONS)),
            1 => edit.request.required_nodes = names(&[self.pick(&NODES)]),
            2 => edit.request.excluded_nodes = self.some_of(&NODES, 2),
            3 => edit.request.reservation = Some(RESERVATION.into()),
            _ => {
                let data = self.some_of(&DATASETS, 2);
                edit.request.change_wants(|wants| wants.data = data);
            }
        }
        if self.random.random() {
            edit.tasks = edit.tasks.map(|tasks| tasks.min().into_iter().collect());
        }
        let is_made = self.change(Change::Amend(Box::new(edit)));
        self.note(id, if is_made { "edit" } else { "refused edit" });
    }

    fn control(&mut self, job: JobId) {
        use Action::*;
        let action =
            self.pick(&[Requeue, Requeue, Requeue, Suspend, Resume, Resume, Hold, Release, Cancel]);
        let control = Control { action, filter: JobFilter::for_job(job), is_forced: true };
        let look_up = |ids: &BTreeSet<JobId>| {
            let is_named = |it: &&JobView| ids.contains(&it.id) || ids.contains(&it.origin());
            Ok::<_, ()>(self.history.iter().filter(is_named).cloned().collect())
        };
        let past = admit::past_for(&self.state, &control, look_up).unwrap();
        self.happen(admit::control_with_past(&self.state, self.now, ROOT, &control, &past).facts);
    }

    fn reserve(&mut self) {
        let reservation = Box::new(Reservation {
            name: RESERVATION.into(),
            start: self.now,
            duration: Span::minutes(90),
            repeat: None,
            nodes: names(&[self.pick(&NODES)]),
            has_named_nodes: true,
            partition: None,
            users: names(&["alice"]),
            accounts: Vec::new(),
            is_maintenance: false,
            ignores_jobs: true,
            may_overlap: false,
        });
        let is_new = self.state.header().reservations.is_empty();
        self.change(Change::Reserve {
            reservation,
            node_count: None,
            features: Features::default(),
            is_new,
        });
    }

    fn step(&mut self) {
        let pause = Span::minutes(self.random.random_range(0..8));
        self.advance(self.now + pause);
        let last = self.state.next_job_id().0;
        let job = JobId(self.random.random_range(last.saturating_sub(12).max(1)..=last));
        let number = self.random.random_range(0..NODES.len());
        let (node, nodes) = (NodeId(number as u32), names(&[NODES[number]]));
        match self.random.random_range(0..44) {
            0..6 => self.edit(job),
            6..11 => self.control(job),
            11..13 => self.reconfigure(),
            13 => {
                let (cluster, policy) =
                    (Cluster::clone(self.state.cluster()).into(), self.policy().into());
                self.change(Change::Configure { cluster, policy });
            }
            14 => self.reserve(),
            15 => {
                let ask = Ask {
                    by: Some(self.now + Span::minutes(20)),
                    is_external: true,
                    contract: None,
                };
                self.change(Change::Promise(vec![(job, ask)]));
            }
            16 => {
                _ = self.change(Change::CloseNodes {
                    nodes,
                    kind: ClosureKind::Down,
                    reason: "fault".into(),
                })
            }
            17 => self.happen(vec![Fact::NodeLost(node)]),
            18 => {
                self.happen(vec![Fact::NodePressure { node, is_pressed: job.0.is_multiple_of(2) }])
            }
            19..23 => {
                self.change(Change::OpenNodes(names(&NODES)));
                self.happen(
                    (0..).take(NODES.len()).map(|it| Fact::NodeReady(NodeId(it))).collect(),
                );
            }
            _ => self.submit(),
        }
    }
}

fn begin(seed: u64) -> Day {
    let (state, history, atlas, data, seen) = Default::default();
    let random = ChaCha8Rng::seed_from_u64(seed);
    let mut day =
        Day { seed, random, state, now: Time(0), next_pass: None, history, atlas, data, seen };
    let (cluster, policy) = (day.site().into(), day.policy().into());
    assert!(day.change(Change::Configure { cluster, policy }));
    day.happen((0..).take(NODES.len()).map(|it| Fact::NodeReady(NodeId(it))).collect());
    day
}

fn play(mut day: Day) -> BTreeSet<&'static str> {
    (0..STEPS).for_each(|_| day.step());
    day.seen
}

#[test]
fn no_sequence_of_events_puts_a_job_outside_its_datas_zones() {
    let seeds = std::env::var("DULY_SEEDS").unwrap_or("0..60".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seen: BTreeSet<_> =
        (first.parse().unwrap()..end.parse().unwrap()).map(begin).flat_map(play).collect();
    let unmet: Vec<_> = EVENTS.iter().filter(|event| !seen.contains(*event)).collect();
    assert!(unmet.is_empty(), "never happened: {unmet:?}");
}

#[test]
#[should_panic(expected = "outside its zones")]
fn the_oracle_catches_a_scheduler_that_takes_a_node_to_be_in_a_zone_that_it_is_not_in() {
    for mut day in (0..10).map(begin) {
        day.atlas.zones.insert("n1".into(), Vec::new());
        play(day);
    }
}

#[test]
fn one_component_cannot_be_given_data_that_would_not_bind_the_others() {
    let mut cluster = alike(2, 4);
    cluster.datasets.push(Dataset::new("census".into(), 1));
    let (mut world, mut both) = (World::new(cluster, "easy"), job(1, 10).held());
    both.components.push(Component { spec: both.spec.clone(), request: both.request.clone() });
    let leader = world.submit(both);
    let mut edit = Amendment::of(&world.state.view(leader).unwrap());
    edit.request.change_wants(|wants| wants.data = names(&["census"]));
    let refusal = admit::change(&world.state, world.now, ROOT, Change::Amend(edit.into())).err();
    assert!(refusal.unwrap().message.contains("bind all of its components"));
}
