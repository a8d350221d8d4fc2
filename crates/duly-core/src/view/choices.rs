//! What the plan weighs for a waiting job beside room, for explanations.

use crate::decide::{Clearing, clearing_for};
use crate::plan::{Plan, Search, Wish};
use crate::shape::Shape;
use crate::{Berth, JobId, Name, Slot, Span, State, Time};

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
        let (kept, mut plan) = (self.learned.usual.beside_a_gpu()?, self.plan_without(id, now));
        Self::earliest_in(&plan, shape, now + Span(1)).is_none().then_some(())?;
        plan.usual = &none;
        Self::earliest_in(&plan, shape, now + Span(1)).map(|_| kept)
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
