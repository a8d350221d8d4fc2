//! What the plan weighs for a waiting job beside room, for explanations.

use std::sync::Arc;

use crate::decide::{Clearing, clearing_for};
use crate::plan::{Plan, Room, Search, Wish};
use crate::shape::{Shape, ShapeKey};
use crate::{Basis, Berth, Job, JobId, JobKind, Name, Request, Slot, Span, State, Time, Wants};

/// A job holds a slot although it could start sooner elsewhere, since it would end later there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forgone {
    pub start: Time,
    pub nodes: Vec<Name>,
    pub hardware: Vec<Name>,
    /// How much longer it would run there than in its slot.
    pub longer_by: Span,
    /// The datasets that it would have to fetch there, and need not in its slot.
    pub datasets: Vec<Name>,
}

impl State {
    fn shape_and_slot(&self, id: JobId) -> Option<(&Shape, Option<&Slot>)> {
        let waiting = self.jobs.get(&id)?.waiting.as_ref()?;
        Some((&waiting.shape, self.slots.get(&waiting.rank).map(|held| &held.slot)))
    }

    /// With the slots of the other jobs laid in.
    fn plan_without(&self, id: JobId, now: Time) -> Plan<'_> {
        let mut plan = Plan::of(self, now);
        let others = self.slots.iter().filter(|(rank, _)| rank.job != id);
        others.for_each(|(_, held)| plan.reserve(&held.slot, held.shape.window));
        plan
    }

    fn earliest_in(plan: &Plan, shape: &Shape, before: Time) -> Option<Slot> {
        shape.scopes.iter().find_map(|&scope| {
            let wish = Wish::new(shape, scope, shape.reach(None), before);
            Search::default().earliest(plan, wish, &plan.site.partition(scope.partition).nodes)
        })
    }

    pub fn forgone_start(&self, id: JobId, now: Time) -> Option<Forgone> {
        let (site, (shape, own)) = (&*self.site, self.shape_and_slot(id)?);
        let own = own.filter(|_| shape.is_choosy())?;
        let other = Self::earliest_in(&self.plan_without(id, now), shape, own.start)?;
        let longer_by =
            Span(shape.lag(site, &other.allocation).0 - shape.lag(site, &own.allocation).0);
        let [here, there] =
            [own, &other].map(|it| site.dataset_uses(&shape.request, &it.allocation));
        let fetched = here.iter().zip(there).filter(|(here, there)| there.transfer > here.transfer);
        (longer_by > Span::ZERO).then(|| Forgone {
            start: other.start,
            nodes: other
                .allocation
                .shares
                .iter()
                .map(|it| site.node(it.node).name.clone())
                .collect(),
            hardware: site.hardware_of(&other.allocation),
            longer_by,
            datasets: fetched.map(|(_, there)| there.name).collect(),
        })
    }

    /// The CPUs and MiB of memory that are kept beside each free GPU, if the job would start now
    /// but for that.
    pub fn kept_for_gpus(&self, id: JobId, now: Time) -> Option<(u64, u64)> {
        let none = Default::default();
        let (shape, _) = self.shape_and_slot(id).filter(|(shape, _)| shape.spares_gpus)?;
        let (kept, mut plan) = (self.learned.usual.beside_a_gpu(now)?, self.plan_without(id, now));
        Self::earliest_in(&plan, shape, now + Span(1)).is_none().then_some(())?;
        plan.take_as_usual(&none);
        Self::earliest_in(&plan, shape, now + Span(1)).map(|_| kept)
    }

    /// Whether the job would start now but for its cap on cost.
    pub fn waits_for_price(&self, id: JobId, now: Time) -> bool {
        let capped = self.shape_and_slot(id).filter(|(shape, _)| shape.cost_cap.is_some());
        capped.is_some_and(|(shape, _)| {
            self.is_kept_back_by(id, shape, now, |wants| wants.max_cost = None)
        })
    }

    fn is_kept_back_by(&self, id: JobId, shape: &Shape, now: Time, lift: fn(&mut Wants)) -> bool {
        let mut request = Request::clone(&shape.request);
        request.change_wants(lift);
        let key = ShapeKey::new(Arc::new(request), shape.key.grant.as_deref().cloned(), false);
        let (freed, plan) =
            (self.site.shape(key.keeping(shape.key.company.clone())), self.plan_without(id, now));
        let starts = |it: &Shape| Self::earliest_in(&plan, it, now + Span(1)).is_some();
        starts(&freed) && !starts(shape)
    }

    /// Whether the job would start now if it needed no bandwidth, and does not as it is.
    pub fn waits_for_bandwidth(&self, id: JobId, now: Time) -> bool {
        let heavy = self.shape_and_slot(id).filter(|it| !it.0.request.wants().bandwidth.is_empty());
        heavy.is_some_and(|(shape, _)| {
            self.is_kept_back_by(id, shape, now, |it| it.bandwidth.clear())
        })
    }

    /// The GPUs that are free on the job's nodes and those that it needs, or else the CPUs, if there
    /// are enough of them and yet no nodes have room for it.
    pub fn scattered_for(&self, id: JobId) -> Option<(u64, u64)> {
        let (site, (shape, _), plan) =
            (&*self.site, self.shape_and_slot(id)?, Plan::of(self, self.now));
        let nodes =
            self.nodes_of_use_to(id).into_iter().filter(|node| plan.load(*node).takes_work());
        let rooms: Vec<_> =
            nodes.map(|it| Room::of(site.node(it), plan.load(it), self.now, self.now)).collect();
        let (cpus, gpu_milli): (u64, u64) =
            (rooms.iter().map(|it| it.cpus).sum(), rooms.iter().map(Room::gpu_milli).sum());
        let kind = JobKind::of(shape, site);
        let roomy = rooms.iter().filter(|room| room.holds(&kind)).count();
        let is_scattered = rooms.len() > 1
            && roomy < shape.size.nodes as usize
            && Self::earliest_in(&plan, shape, self.now + Span(1)).is_none();
        let (free, needed) = match shape.request.uses_gpus() {
            true => (gpu_milli / 1000, shape.size.gpus.max(1)),
            false => (cpus, shape.size.cpus),
        };
        (is_scattered && free >= needed && cpus >= shape.size.cpus).then_some((free, needed))
    }

    /// A start that was asked for is for the whole job, and other promises may count on its end.
    pub fn is_free_to_slice(&self, job: &Job) -> bool {
        let is_bound = job.promise.as_ref().is_some_and(|promise| {
            promise.basis != Basis::Policy || job.tasks.is_some() || job.has_deadline()
        });
        !is_bound && job.spec.is_requeueable() && !self.has_promised_dependents(job)
    }

    /// The shortest slice that a waiting job would be given. `None` if it is not to be sliced.
    pub fn least_slice(&self, id: JobId) -> Option<Span> {
        self.shape_and_slot(id)?.0.least_slice
    }

    /// The moves that would start a job that holds a slot sooner, and gain more than they lose,
    /// whether or not the policy makes any.
    pub fn clearing_for(&self, id: JobId, now: Time) -> Option<Clearing> {
        clearing_for(self, now.max(self.now), id)
    }

    /// What is kept for the next attempts of jobs that are in a slice, or are being moved.
    pub fn berths(&self) -> impl Iterator<Item = (JobId, &Berth)> {
        self.berths.iter().map(|(job, berth)| (*job, berth))
    }
}
