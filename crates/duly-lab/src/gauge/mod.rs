//! The bandwidth that like jobs use, as their readings show it.
//!
//! Like a survey, this remembers nothing. It holds the readings against what the state has been
//! told, and returns only the news.

mod split;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use duly_core::telemetry::{Probe, Reading};
use duly_core::{
    BANDWIDTH_SUFFIX, Cluster, DISK_BANDWIDTH, Flow, Job, JobId, JobQuery, Likeness,
    NETWORK_BANDWIDTH, Name, Node, NodeId, Pool, State, Time,
};
use duly_store::StoreError;
use split::{Meter, Part, Range, Split};
use tally::{Sample, Tally};

use crate::Chronicle;
use crate::anomaly::{Grid, SLICES, between_surveys};

/// For each group of like jobs with news: one of them that runs, and all that it is to be told.
pub type News = Vec<(JobId, Vec<Flow>)>;

/// A probe's readings, after one time and up to another.
pub(crate) type Series<'a> = &'a dyn Fn(&Probe, Time, Time) -> Result<Vec<Reading>, StoreError>;

/// A channel that carries this part of its capacity may be holding its users back.
const SATURATED: f64 = 0.9;

/// What the running jobs' readings show, where that is not what their like jobs are planned for.
pub fn gauge(chronicle: &dyn Chronicle) -> Result<News, StoreError> {
    let state = chronicle.state();
    let Some(grid) = view(state) else { return Ok(News::new()) };
    let mut others = Vec::new();
    let query =
        JobQuery { ended_since: Some(grid.start()), earlier_attempts: true, ..JobQuery::default() };
    chronicle.each_job(&query, &mut |job| {
        // So short a run would fill no slice.
        let lasted = job.run.as_ref().zip(job.ending());
        if let Some((run, _)) = lasted.filter(|(run, end)| end.at >= run.started + grid.slice) {
            let (job, attempt) = (job.id, run.attempt);
            let nodes = run.shares.iter().map(|it| it.node.clone());
            others.extend(nodes.map(|node| Probe::Job { job, attempt, node }));
        }
        ControlFlow::Continue(())
    })?;
    news(state, others, &|probe, since, until| match chronicle.is_wanted() {
        true => chronicle.telemetry().series(probe, since, until),
        false => Err(StoreError::Abandoned),
    })
}

/// The stretch that is looked at, unless nothing could come of looking.
pub(crate) fn view(state: &State) -> Option<Grid> {
    let cluster = state.cluster();
    let is_measured = |it: &Pool| [DISK_BANDWIDTH, NETWORK_BANDWIDTH].contains(&&*it.name);
    let is_of_use = state.policy().economy.infers_bandwidth()
        && state.running_jobs().next().is_some()
        && (file_system(cluster).is_some()
            || cluster.nodes.iter().flat_map(|it| &it.pools).any(is_measured));
    is_of_use.then(|| Grid { end: state.now(), slice: between_surveys(state) })
}

/// No reading says which of several a job uses.
fn file_system(cluster: &Cluster) -> Option<&Pool> {
    let mut all = cluster.licences.iter().filter(|it| it.name.ends_with(BANDWIDTH_SUFFIX));
    all.next().filter(|_| all.next().is_none())
}

/// `others` are the attempts that have ended in view, whose traffic is in their nodes' readings too.
/// Those that still run may be among them.
pub(crate) fn news(state: &State, others: Vec<Probe>, series: Series) -> Result<News, StoreError> {
    let Some(grid) = view(state) else { return Ok(News::new()) };
    let mut census = Census::default();
    for (node, parts) in parts_by_node(state, grid, others, series)? {
        let node = &state.cluster().nodes[node.index()];
        let readings = series(&Probe::Node(node.name.clone()), grid.start(), grid.end)?;
        census.add_node(node, &Meter::of(grid, &readings), &parts);
    }
    if let Some(pool) = file_system(state.cluster()) {
        census.add_file_system(pool);
    }
    let Census { pupils, tallies, .. } = census;
    let of_group = |(likeness, job): (Likeness, &Job)| {
        let own = tallies.range((likeness, Name::default())..).take_while(|it| it.0.0 == likeness);
        let flows = revised(state, job, own.map(|((_, channel), tally)| (channel, tally)))?;
        Some((job.id, flows))
    };
    Ok(pupils.into_iter().filter_map(of_group).collect())
}

#[derive(Default)]
struct Census<'s> {
    /// One running job of each group.
    pupils: BTreeMap<Likeness, &'s Job>,
    tallies: BTreeMap<(Likeness, Name), Tally>,
    shared: [Shared; SLICES],
}

/// One slice's traffic to shared file systems.
#[derive(Default)]
struct Shared {
    all: f64,
    /// Of a group on one node, with how many whole jobs that comes to.
    of_groups: Vec<(Likeness, Range, f64)>,
}

impl<'s> Census<'s> {
    fn add_node(&mut self, node: &Node, meter: &Meter, parts: &[Part<'s>]) {
        let groups: BTreeMap<_, _> = parts.iter().filter_map(|it| it.pupil).collect();
        self.pupils.extend(&groups);
        for slice in 0..SLICES {
            self.shared[slice].all += meter.shared(parts, slice);
            for (&likeness, job) in &groups {
                let Some(split) = Split::of(meter, parts, likeness, slice) else { continue };
                let of_node = [(DISK_BANDWIDTH, split.disk), (NETWORK_BANDWIDTH, split.network)];
                for (channel, traffic) in of_node {
                    if let Some(pool) = node.pools.iter().find(|it| *it.name == *channel)
                        && let Some((range, all)) = traffic
                        && let Some(together) = range.figure(pool.count as f64)
                    {
                        self.add(likeness, pool, slice, [together, split.jobs, all]);
                    }
                }
                let nodes = job.run.as_ref().map_or(1, |run| run.allocation.shares.len());
                let of_group = |range| (likeness, range, split.jobs / nodes as f64);
                self.shared[slice].of_groups.extend(split.shared.map(of_group));
            }
        }
    }

    fn add_file_system(&mut self, pool: &Pool) {
        for (slice, shared) in std::mem::take(&mut self.shared).into_iter().enumerate() {
            let mut sums = BTreeMap::<Likeness, [f64; 2]>::new();
            for (likeness, range, jobs) in shared.of_groups {
                if let Some(figure) = range.figure(pool.count as f64) {
                    let sum = sums.entry(likeness).or_default();
                    *sum = [sum[0] + figure, sum[1] + jobs];
                }
            }
            for (likeness, [together, jobs]) in sums {
                self.add(likeness, pool, slice, [together, jobs, shared.all]);
            }
        }
    }

    fn add(&mut self, likeness: Likeness, pool: &Pool, slice: usize, traffic: [f64; 3]) {
        let ([together, jobs, all], capacity) = (traffic, pool.count as f64);
        let (each, is_throttled) = (together / jobs, all >= SATURATED * capacity);
        let sample = Sample { slice, each, together, capacity, is_throttled };
        self.tallies.entry((likeness, pool.name.clone())).or_default().add(sample);
    }
}

fn parts_by_node<'s>(
    state: &'s State,
    grid: Grid,
    others: Vec<Probe>,
    series: Series,
) -> Result<BTreeMap<NodeId, Vec<Part<'s>>>, StoreError> {
    let mut probes = BTreeSet::from_iter(others);
    for (job, run) in state.running_jobs().filter_map(|job| Some((job.id, job.run.as_ref()?))) {
        let nodes = run.allocation.shares.iter().map(|it| &state.cluster().nodes[it.node.index()]);
        probes.extend(nodes.map(|it| Probe::Job {
            job,
            attempt: run.attempt,
            node: it.name.clone(),
        }));
    }
    let mut parts = BTreeMap::<_, Vec<_>>::new();
    for probe in &probes {
        let Probe::Job { job, attempt, node } = probe else { continue };
        let readings = series(probe, grid.start(), grid.end)?;
        let runs = |job: &&Job| job.run.as_ref().is_some_and(|run| run.attempt == *attempt);
        if let Some(node) = state.node_id(node).filter(|_| !readings.is_empty()) {
            let part = Part::of(state.job(*job).filter(runs), grid, &readings);
            parts.entry(node).or_default().push(part);
        }
    }
    Ok(parts)
}

/// `None` if it stays as it is. A job that states a channel's rate teaches nothing of that channel,
/// since the rate may be enforced.
fn revised<'a>(
    state: &State,
    job: &Job,
    tallies: impl Iterator<Item = (&'a Name, &'a Tally)>,
) -> Option<Vec<Flow>> {
    let told = state.flows_of_likes(job);
    let mut flows = told.to_vec();
    for (channel, tally) in tallies.filter(|(channel, _)| !job.request.states_rate_of(channel)) {
        let known = told.iter().find(|it| it.channel == *channel).map(|it| it.mib_per_s);
        let flow = |mib_per_s| Flow { channel: channel.clone(), mib_per_s, is_inferred: true };
        flows.retain(|it| it.channel != *channel);
        flows.extend(tally.revise(known).map(flow));
    }
    flows.sort_unstable();
    (flows != told).then_some(flows)
}
