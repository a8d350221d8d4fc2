//! How waiting jobs stand to each other and to the nodes, for explanations.

use std::sync::Arc;

use crate::state::{Standing, Waiting};
use crate::{Job, JobId, JobSpec, NodeId, PreemptMode, Request, Reservation, Slot, State, Time};

/// What puts one waiting job ahead of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lead {
    Tier,
    /// A rule makes it urgent.
    Urgency,
    /// Its QOS may preempt more.
    Preemption,
    /// Under a rule for equal access, its owner has used less.
    EqualAccess,
    Priority,
    /// All else is equal, and it came first.
    Arrival,
}

impl State {
    fn waiting_of(&self, id: JobId) -> Option<&Waiting> {
        self.jobs.get(&id)?.waiting.as_ref()
    }

    /// The id that the next record will get.
    pub fn next_job_id(&self) -> JobId {
        self.next_job
    }

    /// `None` unless both wait and `job` outranks `other`.
    pub fn lead_over(&self, job: JobId, other: JobId) -> Option<Lead> {
        let (own, theirs) = (self.waiting_of(job)?, self.waiting_of(other)?);
        if let Some(has_used_less) = self.has_used_less(&own.shape, &theirs.shape) {
            return has_used_less.then_some(Lead::EqualAccess);
        }
        let (own, theirs) = (own.rank, theirs.rank);
        (own < theirs).then_some(())?;
        Some(if own.class().tier != theirs.class().tier {
            Lead::Tier
        } else if own.class().is_urgent() != theirs.class().is_urgent() {
            Lead::Urgency
        } else if own.class() != theirs.class() {
            Lead::Preemption
        } else if self.job(job)?.priority != self.job(other)?.priority {
            Lead::Priority
        } else {
            Lead::Arrival
        })
    }

    /// The jobs that may start, outrank this one and are in a partition with some of its nodes.
    /// The best is first.
    pub fn jobs_ahead_of(&self, id: JobId) -> Vec<JobId> {
        let Some(own) = self.waiting_of(id) else { return Vec::new() };
        let usable = self.nodes_of_use_to(id);
        let partitions = self.cluster().partitions.iter();
        let is_shared: Vec<_> = partitions
            .map(|it| it.nodes.iter().any(|node| usable.binary_search(node).is_ok()))
            .collect();
        let mut ahead: Vec<_> = (self.jobs.values())
            .filter_map(|record| record.waiting.as_ref())
            .filter(|it| it.standing == Standing::Queued)
            .filter(|it| self.has_used_less(&it.shape, &own.shape).unwrap_or(it.rank < own.rank))
            .filter(|it| it.shape.scopes.iter().any(|scope| is_shared[scope.partition.index()]))
            .map(|it| it.rank)
            .collect();
        ahead.sort_unstable();
        ahead.into_iter().map(|rank| rank.job).collect()
    }

    /// The nodes that could hold a part of a waiting job, ascending.
    pub fn nodes_of_use_to(&self, id: JobId) -> Vec<NodeId> {
        let Some(Waiting { shape, .. }) = self.waiting_of(id) else { return Vec::new() };
        let site = &self.site;
        let takes_only_named = shape.required.len() >= shape.spread.max_nodes as usize;
        let partitions = shape.request.partitions.iter().filter_map(|it| site.partition_id(it));
        let mut nodes: Vec<_> = partitions
            .flat_map(|partition| site.partition(partition).nodes.iter().copied())
            .filter(|node| shape.fit(site.class_of(*node)).is_some() && !shape.excludes(*node))
            .filter(|node| !takes_only_named || shape.requires(*node))
            .collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// If the job, in this slot, may preempt the running `guest`: when the guest's guaranteed
    /// runtime ends, and when it is gone if it is told then.
    pub fn protection_from(&self, job: &Job, slot: &Slot, guest: &Job) -> Option<(Time, Time)> {
        let (site, run) = (&self.site, guest.run.as_deref()?);
        let own = (slot.allocation.partition, job.spec.footing());
        site.may_preempt(own, &guest.spec, run).then_some(())?;
        let terms = site.preemptible(&guest.spec, run.allocation.partition)?;
        let ends = run.started + run.suspended_for + terms.guaranteed_runtime;
        let is_at_once = terms.mode == PreemptMode::Suspend;
        Some((ends, if is_at_once { ends } else { ends + site.stopping_time(terms.grace) }))
    }

    /// Whether such a job can be preempted in each of its partitions.
    pub fn is_always_guest(&self, spec: &JobSpec, request: &Request) -> bool {
        let mut partitions = request.partitions.iter().filter_map(|it| self.site.partition_id(it));
        partitions.all(|it| self.site.preemptible(spec, it).is_some())
    }

    pub fn reservation(&self, name: &str) -> Option<&Arc<Reservation>> {
        self.site.calendar.position(name).map(|position| &self.site.calendar.reservations[position])
    }

    /// Those that are in force or to come.
    pub fn reservations(&self) -> &[Arc<Reservation>] {
        &self.site.calendar.reservations
    }

    /// The best job's first.
    pub fn held_slots(&self) -> impl Iterator<Item = (JobId, &Slot)> {
        self.slots.iter().map(|(rank, held)| (rank.job, &held.slot))
    }

    /// Whether an idle cluster would start such a job.
    pub fn could_hold(&self, spec: &JobSpec, request: &Request) -> bool {
        request.check().is_ok()
            && self.queue.shape(Arc::new(request.clone()), spec, &self.site).obstacle.is_none()
    }
}
