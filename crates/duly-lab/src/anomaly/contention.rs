//! Jobs that slow down together behind a saturated switch or file system.
//!
//! No capacity is known. Saturation shows when most users of a thing lose their pace at the same
//! time, while the total through it does not fall: somebody else has taken their part.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use duly_core::{Anomaly, AnomalyKind, Figure, JobId, Name, NodeId, Party, Quantity, Span, Time};

use super::fabric::Fabric;
use super::scene::{LEAST_FLOW, LEAST_WORK, Part, Scene, Worker, figure};
use super::statistics::median;
use super::trace::Trace;

/// Of a job's own figure before, in every slice of a window.
const FALLEN: f64 = 0.8;
/// Under this part of its figure before, what was found still holds.
const NOT_RECOVERED: f64 = 0.85;
/// A job whose work has risen so far has only gone on to another phase.
const RISEN: f64 = 1.15;
/// Of the total before. It leaves room for noise.
const HELD: f64 = 0.97;
const LEAST_VICTIMS: usize = 3;
/// A victim counts twice if two of its figures show it.
const LEAST_SIGNS: usize = 4;
const IO_STALL_RISE_PERMILLE: f64 = 100.0;
/// A job that moves fewer bytes a second, and under a quarter of the mean, has too little to lose.
const LIGHT_FLOW: f64 = 25e6;
/// Of the total, that the causes must have gained together.
const LEAST_GAIN: f64 = 0.1;

/// A switch or the file system.
struct Shared<'s> {
    kind: AnomalyKind,
    quantity: Quantity,
    place: Option<Name>,
    nodes: Vec<Name>,
    open: Option<&'s Anomaly>,
    flows: Vec<Flow<'s>>,
    /// Now and before.
    total: (f64, f64),
}

/// One job's use of it.
struct Flow<'s> {
    worker: &'s Worker<'s>,
    now: f64,
    before: Option<f64>,
    /// On nodes that it shares, that of all their jobs.
    gain: f64,
    /// A fall would have shown.
    is_judged: bool,
    fall: Option<Fall>,
    /// The open finding has it as slowed.
    is_named: bool,
}

#[derive(Clone, Copy)]
struct Fall {
    figure: Figure,
    since: Time,
    signs: usize,
}

/// With the jobs that use what is saturated.
pub fn find<'s>(scene: &'s Scene<'s>) -> (Vec<Anomaly>, BTreeSet<JobId>) {
    let mut all = switches(scene);
    all.push(file_system(scene));
    all.iter_mut().for_each(Shared::drop_light_flows);
    // A job that is slowed in one place is slow everywhere, so the best explanation takes its
    // victims first. Of equals that is the lowest switch.
    all.sort_by_cached_key(|it| {
        let victims = it.victims(scene, &BTreeSet::new());
        (it.open.is_none(), Reverse(victims.len() as isize - it.bystanders(&victims) as isize))
    });
    let (mut seen, mut explained) = (Vec::new(), BTreeSet::new());
    for shared in all {
        if let Some(anomaly) = shared.judge(scene, &explained) {
            seen.push(anomaly);
            explained.extend(shared.flows.iter().map(|it| it.worker.job.id));
        }
    }
    (seen, explained)
}

fn switches<'s>(scene: &'s Scene<'s>) -> Vec<Shared<'s>> {
    let (cluster, fabric) = (scene.state.cluster(), Fabric::of(scene.state.cluster()));
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for worker in scene.workers.values() {
        for switch in fabric.crossed(&worker.nodes()).into_keys() {
            users.entry(switch).or_default().push(worker);
        }
    }
    let mut beneath = BTreeMap::<_, Vec<_>>::new();
    for node in (0..).map(NodeId).take(cluster.nodes.len()) {
        fabric.above(node).for_each(|switch| beneath.entry(switch).or_default().push(node));
    }
    let switch = |(position, users): (usize, Vec<&'s Worker<'s>>)| {
        let (kind, quantity) = (AnomalyKind::Switch, Quantity::NetworkBytesPerS);
        let place = Some(cluster.switches[position].name.clone());
        let (open, nodes) = (scene.open_at(kind, place.clone()), &beneath[&position]);
        let used: BTreeSet<_> = users.iter().flat_map(|it| it.nodes()).collect();
        // An idle node counts for what it sent before. One whose jobs stay lower down does not.
        let counts =
            |node: &&NodeId| used.contains(*node) || scene.state.jobs_on(**node).count() == 0;
        let traces =
            nodes.iter().filter(counts).filter_map(|it| Some(&scene.hosts.get(it)?.network));
        let total = Trace::total(traces);
        let flow = |worker: &'s Worker<'s>| {
            let parts =
                || worker.parts.iter().filter(|it| fabric.is_beneath(it.share.node, position));
            let rate = Trace::total(parts().map(|it| &it.network));
            let is_own = parts().all(|it| it.is_network_own);
            let flow = Flow::of(scene, worker, (quantity, &rate), is_own, open)?;
            let was = |it: &Part| scene.hosts.get(&it.share.node)?.network.before();
            let shared = parts().map(was).sum::<Option<f64>>().filter(|_| !is_own);
            Some(Flow { gain: shared.map_or(flow.gain, |was| flow.now - was), ..flow })
        };
        Some(Shared {
            kind,
            quantity,
            place,
            nodes: nodes.iter().map(|it| scene.name_of(*it)).collect(),
            open,
            total: (total.recent()?.median, total.before()?),
            flows: users.into_iter().filter_map(flow).collect(),
        })
    };
    users.into_iter().filter_map(switch).collect()
}

fn file_system<'s>(scene: &'s Scene<'s>) -> Shared<'s> {
    let (kind, quantity) = (AnomalyKind::FileSystem, Quantity::StorageBytesPerS);
    let open = scene.open_at(kind, None);
    let flow = |worker: &'s Worker<'s>| {
        let rate = Trace::total(worker.parts.iter().map(|it| &it.storage));
        Flow::of(scene, worker, (quantity, &rate), true, open)
    };
    let flows: Vec<_> = scene.workers.values().filter_map(flow).collect();
    let total =
        (flows.iter().map(|it| it.now).sum(), flows.iter().filter_map(|it| it.before).sum());
    Shared { kind, quantity, place: None, nodes: Vec::new(), open, flows, total }
}

impl<'s> Flow<'s> {
    /// A rate that is not the job's own only shows that it may be a user.
    fn of(
        scene: &Scene,
        worker: &'s Worker<'s>,
        (quantity, rate): (Quantity, &Trace),
        is_own: bool,
        open: Option<&Anomaly>,
    ) -> Option<Self> {
        let (now, before, named) = (rate.level()?, rate.before(), worker.named_in(open));
        if now.max(before.unwrap_or(0.0)) < LEAST_FLOW && named.is_none() {
            return None;
        }
        let fall = |quantity, trace: &Trace, usual: f64, is_named: bool| {
            let recent = trace.recent()?;
            let has_fallen = match is_named {
                true => recent.median <= NOT_RECOVERED * usual,
                false => recent.most <= FALLEN * usual,
            };
            has_fallen.then(|| Fall {
                figure: figure(quantity, recent.median, Some(usual)),
                since: trace.since(scene.grid, |it| it <= NOT_RECOVERED * usual),
                signs: 1,
            })
        };
        let yardstick = worker.yardstick();
        let work = worker.work(yardstick);
        let worked = work.before().filter(|it| *it >= LEAST_WORK);
        let of_work = worked.and_then(|usual| fall(yardstick, work, usual, false));
        let fall = match named {
            Some(Figure { quantity: named, usual, .. }) => {
                let trace = if named == quantity { rate } else { worker.work(named) };
                fall(named, trace, usual? as f64, true)
            }
            None if !is_own => of_work,
            None if work.level().zip(worked).is_some_and(|(now, was)| now > RISEN * was) => None,
            // Ranks that spin while they wait keep their CPUs busy, so the rate comes first.
            None => (before.filter(|it| *it >= LEAST_FLOW))
                .and_then(|usual| fall(quantity, rate, usual, false))
                .map(|it| Fall { signs: 1 + usize::from(of_work.is_some()), ..it }),
        };
        let gain = now - before.unwrap_or(0.0);
        let is_judged = fall.is_some() || if is_own { before } else { worked }.is_some();
        Some(Self { worker, now, before, gain, is_judged, fall, is_named: named.is_some() })
    }
}

fn around(scene: &Scene, time: Time) -> RangeInclusive<Time> {
    let near = Span(2 * scene.grid.slice.0);
    time - near..=time + near
}

type Victim<'a, 's> = (&'a Flow<'s>, Fall);

impl<'s> Shared<'s> {
    fn drop_light_flows(&mut self) {
        let least = LIGHT_FLOW.min(self.total.1 / self.flows.len() as f64 / 4.0);
        self.flows.retain(|it| it.is_named || it.now.max(it.before.unwrap_or(0.0)) >= least);
    }

    /// Those whose fall began at about one time.
    fn victims(&self, scene: &Scene, explained: &BTreeSet<JobId>) -> Vec<Victim<'_, 's>> {
        let flows = self.flows.iter().filter(|it| !explained.contains(&it.worker.job.id));
        let mut victims: Vec<_> = flows.filter_map(|flow| Some((flow, flow.fall?))).collect();
        victims.sort_by_key(|it| it.1.since);
        let middle = victims.get(victims.len() / 2).map(|it| it.1.since);
        if let Some(middle) = self.open.map(|it| it.since).or(middle) {
            let together = around(scene, middle);
            victims.retain(|it| it.0.is_named || together.contains(&it.1.since));
        }
        // Contention slows an array's tasks alike. If only some have fallen, those are in a lull.
        let mut margins = BTreeMap::<_, isize>::new();
        let judged = self.flows.iter().filter(|it| it.is_judged).map(|it| (it, -1));
        for (flow, vote) in judged.chain(victims.iter().map(|it| (it.0, 2))) {
            *margins.entry(flow.worker.job.origin()).or_default() += vote;
        }
        victims.retain(|it| it.0.is_named || margins[&it.0.worker.job.origin()] > 0);
        victims
    }

    /// The users of about the victims' weight that have neither fallen nor taken far more.
    fn bystanders(&self, victims: &[Victim]) -> usize {
        let weight = median(victims.iter().filter_map(|it| it.0.before)).unwrap_or(0.0);
        let is_unmoved = |it: &&Flow| {
            let is_alike =
                |was: f64| was >= weight / 2.0 && (FALLEN * was..2.0 * was).contains(&it.now);
            it.fall.is_none() && it.before.is_some_and(is_alike)
        };
        self.flows.iter().filter(is_unmoved).count()
    }

    fn judge(&self, scene: &Scene, explained: &BTreeSet<JobId>) -> Option<Anomaly> {
        let victims = self.victims(scene, explained);
        let (bystanders, (now, mut before)) = (self.bystanders(&victims), self.total);
        let is_majority = victims.len() > bystanders;
        let is_there = |it: &Party| self.flows.iter().any(|flow| flow.worker.job.id == it.job);
        let has_cause = self.open.is_some_and(|open| open.neighbours.iter().any(is_there));
        let holds = match self.open.and_then(|open| open.figure(self.quantity)) {
            Some(then) => {
                before = then.usual? as f64;
                let is_full = now >= NOT_RECOVERED * then.value as f64;
                is_full && (has_cause || (victims.len() >= 2 && is_majority))
            }
            None => is_majority && self.convinces(&victims),
        };
        holds.then_some(())?;
        let paces = victims.iter().filter_map(|(_, Fall { figure, .. })| {
            Some(1000.0 * figure.value as f64 / figure.usual? as f64)
        });
        let judged = (victims.len() + bystanders) as f64;
        let mut evidence = vec![
            figure(self.quantity, now, Some(before)),
            figure(Quantity::SlowedJobs, victims.len() as f64, Some(judged)),
        ];
        evidence.extend(median(paces).map(|it| figure(Quantity::PacePermille, it, None)));
        let since = victims.get(victims.len() / 2).map_or(scene.grid.end, |it| it.1.since);
        Some(Anomaly {
            place: self.place.clone(),
            nodes: self.nodes.clone(),
            evidence,
            affected: victims.iter().map(|(flow, fall)| flow.worker.party(fall.figure)).collect(),
            neighbours: if has_cause { Vec::new() } else { self.neighbours(scene, since) },
            ..Anomaly::new(self.kind, since, scene.grid.end)
        })
    }

    fn convinces(&self, victims: &[Victim]) -> bool {
        let workers = || victims.iter().map(|it| it.0.worker);
        let submissions: BTreeSet<_> = workers().map(|it| it.job.origin()).collect();
        let nodes: BTreeSet<_> = workers().map(|it| it.parts[0].share.node).collect();
        // A file system also serves machines outside the cluster, whose traffic nobody measures.
        let waits =
            |it: &&Worker| it.io_stall_rise().is_some_and(|it| it >= IO_STALL_RISE_PERMILLE);
        let is_waited_for = self.kind == AnomalyKind::FileSystem
            && 2 * workers().filter(waits).count() > victims.len();
        victims.len() >= LEAST_VICTIMS
            && victims.iter().map(|it| it.1.signs).sum::<usize>() >= LEAST_SIGNS
            && submissions.len().min(nodes.len()) >= 2
            && (self.total.0 >= HELD * self.total.1 || is_waited_for)
    }

    /// Those that have gained the most. A victim that recovers is not among them.
    fn neighbours(&self, scene: &Scene, since: Time) -> Vec<Party> {
        let others = self.flows.iter().filter(|it| it.fall.is_none() && !it.is_named);
        let mut gainers = Vec::from_iter(others);
        if self.kind == AnomalyKind::Switch {
            // A node's traffic does not say which of its jobs it is from, but the timing may.
            let came_then = |it: &Flow| around(scene, since).contains(&it.worker.run.started);
            let newcomers = gainers.iter().filter(|it| came_then(it));
            let joined = BTreeSet::from_iter(newcomers.flat_map(|it| it.worker.nodes()));
            gainers.retain(|it| {
                came_then(it) || !it.worker.nodes().iter().all(|it| joined.contains(it))
            });
        }
        gainers.sort_by_key(|it| (it.worker.run.started - since).0.abs());
        gainers.sort_by(|one, other| other.gain.total_cmp(&one.gain));
        let most = gainers.first().map_or(0.0, |it| it.gain);
        // An array's tasks may each take little, and much together.
        let leaders = gainers.iter().map(|it| it.gain).take_while(|it| *it >= most / 2.0);
        if leaders.sum::<f64>() < LEAST_GAIN * self.total.0 {
            return Vec::new();
        }
        let least = (most / 2.0).max(LEAST_FLOW);
        let likely = gainers.into_iter().take_while(|it| it.gain >= least);
        likely.map(|it| it.worker.party(figure(self.quantity, it.now, it.before))).collect()
    }
}
