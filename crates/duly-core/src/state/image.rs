//! The state without its indexes: what a snapshot stores, and the way back from that.

use std::sync::Arc;

use super::intake::Kept;
use super::{ApplyError, ArrayRecord, Purse, Record, State};
use crate::books::Books;
use crate::paged::Paged;
use crate::plan::Load;
use crate::site::Site;
use crate::{
    Anomaly, Array, Berth, Charge, Closure, Cluster, Holder, Job, JobId, Learned, Meter,
    MoveCharge, Name, Node, NodeId, Policy, Ranking, Registry, Reservation, RuleReview, Slot,
    Steering, Time,
};

/// Everything but the jobs and the arrays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub now: Time,
    pub next_job: JobId,
    pub cluster: Arc<Cluster>,
    pub ready_nodes: Vec<bool>,
    /// The nodes that were lost, each with the time until which the plan counts on its return.
    pub away_nodes: Vec<(NodeId, Time)>,
    pub pressed_nodes: Vec<NodeId>,
    pub policy: Arc<Policy>,
    pub policy_version: u32,
    pub steering: Arc<Steering>,
    /// Those that are open.
    pub anomalies: Vec<Arc<Anomaly>>,
    pub plan_is_loose: bool,
    pub closures: Vec<(NodeId, Closure)>,
    pub registry: Arc<Registry>,
    pub reservations: Vec<Arc<Reservation>>,
    pub meters: Vec<(Holder, Meter)>,
    pub charges: Vec<Charge>,
    pub ranking: Ranking,
    pub review: RuleReview,
    pub learned: Learned,
    /// Those that have not been ready yet.
    pub awaited_reservations: Vec<Name>,
    pub berths: Vec<(JobId, Berth)>,
    pub moves: Vec<MoveCharge>,
    pub purse: Purse,
}

impl State {
    pub fn header(&self) -> Header {
        Header {
            now: self.now,
            next_job: self.next_job,
            cluster: Arc::clone(self.cluster()),
            ready_nodes: self
                .loads
                .iter()
                .take(self.cluster().nodes.len())
                .map(|load| load.is_ready)
                .collect(),
            away_nodes: (0..)
                .map(NodeId)
                .zip(self.loads.iter())
                .filter_map(|(node, load)| Some((node, load.back_by?)))
                .collect(),
            pressed_nodes: self.pressed_nodes().collect(),
            policy: Arc::clone(self.policy()),
            policy_version: self.policy_version,
            steering: Arc::clone(&self.steering),
            anomalies: self.anomalies().cloned().collect(),
            plan_is_loose: self.plan_is_loose,
            closures: self
                .closures
                .iter()
                .map(|(node, closure)| (*node, closure.clone()))
                .collect(),
            registry: Arc::clone(self.registry()),
            reservations: self.site.calendar.reservations.clone(),
            meters: self
                .books
                .meters
                .iter()
                .map(|(holder, meter)| (holder.clone(), Meter::clone(meter)))
                .collect(),
            charges: self.books.charges(),
            ranking: self.ranking.clone(),
            review: self.review.clone(),
            learned: self.learned.clone(),
            awaited_reservations: self.awaited.iter().cloned().collect(),
            berths: self.berths.iter().map(|(job, berth)| (*job, berth.clone())).collect(),
            moves: self.moves.clone(),
            purse: self.purse.clone(),
        }
    }

    /// In order of id.
    pub fn jobs_from(&self, first: JobId) -> impl Iterator<Item = (&Job, Option<&Slot>)> {
        self.jobs.range(first..).map(|(_, record)| {
            let held = record.waiting.as_ref().and_then(|waiting| self.slots.get(&waiting.rank));
            (&record.job, held.map(|held| &held.slot))
        })
    }

    /// In order of id.
    pub fn arrays_from(&self, first: JobId) -> impl Iterator<Item = &Array> {
        self.arrays.range(first..).map(|(_, record)| &record.array)
    }

    pub fn restore(
        header: Header,
        arrays: Vec<Array>,
        mut jobs: Vec<(Job, Option<Slot>)>,
    ) -> Result<Self, ApplyError> {
        let berths = header.berths.clone();
        let mut state = Self::without_jobs(header, arrays)?;
        if !jobs.is_sorted_by_key(|(job, _)| job.id) {
            jobs.sort_by_key(|(job, _)| job.id);
        }
        if let Some([(twice, _), _]) = jobs.windows(2).find(|pair| pair[0].0.id == pair[1].0.id) {
            return Err(ApplyError(format!("job {} is there twice", twice.id)));
        }
        let (mut namesakes, mut slots) = (Vec::with_capacity(jobs.len()), Vec::new());
        for (job, slot) in &mut jobs {
            state.check_stored(job)?;
            state.note_naming(job, true);
            state.parts.extend(job.spec.part.map(|_| job.id));
            namesakes.push((job.spec.owner.uid, Arc::clone(&job.spec.name), job.origin()));
            if job.run.is_none() {
                state.note_dependency(job);
                slots.extend(slot.take().map(|slot| (job.id, slot)));
            }
        }
        namesakes.sort_unstable();
        namesakes.dedup();
        state.namesakes = Paged::from_ascending(namesakes.into_iter().map(|key| (key, ())));
        let records = jobs.into_iter().map(|(job, _)| Arc::new(Record { job, waiting: None }));
        state.take_in(records.map(Ok), slots, berths, Kept::Nothing)?;
        Ok(state)
    }

    pub(super) fn without_jobs(header: Header, arrays: Vec<Array>) -> Result<Self, ApplyError> {
        let site = Site::new(header.cluster, header.policy, header.registry, header.reservations)
            .map_err(ApplyError)?;
        if header.ready_nodes.len() != site.cluster.nodes.len() {
            return Err(ApplyError("the nodes and their states differ in number".to_owned()));
        }
        let licences =
            Node { pools: site.cluster.licences.clone(), ..Node::new(Name::default(), 0, 0) };
        let nodes = site.cluster.nodes.iter().zip(header.ready_nodes).chain([(&licences, true)]);
        let mut state = Self {
            now: header.now,
            next_job: header.next_job,
            loads: nodes.map(|(node, is_ready)| Load::idle(node, is_ready)).collect(),
            site: Arc::new(site),
            policy_version: header.policy_version,
            steering: header.steering,
            anomalies: Default::default(),
            arrays: arrays.into_iter().map(|it| (it.id, Arc::new(ArrayRecord::new(it)))).collect(),
            plan_is_loose: header.plan_is_loose,
            jobs: Default::default(),
            slots: Default::default(),
            queue: Default::default(),
            running: Default::default(),
            closures: Default::default(),
            books: Books::with_past(header.meters, header.charges),
            ranking: header.ranking,
            review: header.review,
            learned: header.learned,
            awaited: header.awaited_reservations.into_iter().collect(),
            pressed: Default::default(),
            guests: Default::default(),
            movable: Default::default(),
            berths: Default::default(),
            moves: header.moves,
            purse: header.purse,
            resumable: Default::default(),
            switch_waits: Default::default(),
            timers: Default::default(),
            promised: Default::default(),
            deadlines: Default::default(),
            boosts: Default::default(),
            doomed: Default::default(),
            avoided: Default::default(),
            parts: Default::default(),
            orphans: Default::default(),
            dependents: Default::default(),
            named: Default::default(),
            namesakes: Default::default(),
            singletons: 0,
            backlog: Default::default(),
        };
        header.anomalies.iter().for_each(|it| state.notice(it));
        for (node, back_by) in header.away_nodes {
            state.edit_load(node, |load| load.back_by = Some(back_by))?;
        }
        header.pressed_nodes.into_iter().try_for_each(|node| state.set_pressed(node, true))?;
        for (node, closure) in header.closures {
            state.set_closure(node, Some(closure))?;
        }
        Ok(state)
    }

    fn check_stored(&self, job: &Job) -> Result<(), ApplyError> {
        let problem = if !self.has_issued(job.id) {
            Err("its id was never issued".to_owned())
        } else if job.tasks.as_ref().is_some_and(|tasks| !self.arrays.contains_key(&tasks.array)) {
            Err("its array is missing".to_owned())
        } else {
            Ok(())
        };
        problem.map_err(|cause| ApplyError(format!("job {}: {cause}", job.id)))
    }
}
