//! The jobs that may start, in lanes of twins.
//!
//! If the head of a lane does not fit, neither does the rest, so a pass reads only the heads.

use std::cmp::Reverse;
use std::ops::Bound;
use std::sync::Arc;

use imbl::OrdMap;

use crate::paged::Paged;
use crate::shape::{Shape, ShapeKey};
use crate::site::{Class, Site};
use crate::{Company, Job, JobId, JobSpec, Request};

/// A job's place in the queue. The least is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    class: Reverse<Class>,
    priority: Reverse<u32>,
    origin: JobId,
    pub job: JobId,
}

impl Rank {
    pub fn of(job: &Job, class: Class) -> Self {
        Self {
            class: Reverse(class),
            priority: Reverse(job.priority),
            origin: job.origin(),
            job: job.id,
        }
    }

    /// A suspended job is ahead of all that wait in its class.
    pub fn of_suspended(job: &Job, class: Class) -> Self {
        Self { priority: Reverse(u32::MAX), ..Self::of(job, class) }
    }

    /// Behind every job of the class. No job has its id.
    pub fn rear_of(class: Class) -> Self {
        Self { class: Reverse(class), priority: Reverse(0), origin: JobId::MAX, job: JobId::MAX }
    }

    pub fn class(self) -> Class {
        self.class.0
    }

    pub fn in_class(self, class: Class) -> Self {
        Self { class: Reverse(class), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Queue {
    lanes: OrdMap<ShapeKey, Lane>,
    /// Each with its shape's fewest CPUs, by which a pass turns most away without reading the shape.
    heads: OrdMap<Rank, (u64, Arc<Shape>)>,
    /// How many lanes are of jobs that may be sliced, or have been.
    checkpointable: usize,
    /// Those of jobs that can end sooner by starting later.
    choosy: OrdMap<ShapeKey, Arc<Shape>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Lane {
    shape: Arc<Shape>,
    /// The waiting jobs of this shape, whether or not they may start.
    users: u64,
    members: Paged<Rank, ()>,
}

impl Queue {
    pub fn shape(&self, request: Arc<Request>, spec: &JobSpec, site: &Site) -> Arc<Shape> {
        let key = ShapeKey::of(request, spec, site);
        self.lanes.get(&key).map_or_else(|| site.shape(key), |lane| Arc::clone(&lane.shape))
    }

    /// The request's shape, kept until each call has had its `release`.
    pub fn intern(&mut self, job: &Job, company: Option<Arc<Company>>, site: &Site) -> Arc<Shape> {
        let key = ShapeKey::of(Arc::clone(&job.request), &job.spec, site).keeping(company);
        if let Some(lane) = self.lanes.get_mut(&key) {
            lane.users += 1;
            return Arc::clone(&lane.shape);
        }
        let shape = site.shape(key);
        self.add_lane(&shape, 1, Vec::new());
        shape
    }

    /// There must be none of its shape. Of so many `users`, the `members` may start.
    pub fn add_lane(&mut self, shape: &Arc<Shape>, users: u64, mut members: Vec<Rank>) {
        members.sort_unstable();
        self.heads.extend(
            members.first().map(|head| (*head, (shape.least_cpus_in_all, Arc::clone(shape)))),
        );
        self.checkpointable += usize::from(shape.request.checkpointing().is_some());
        if shape.is_choosy() {
            self.choosy.insert(shape.key.clone(), Arc::clone(shape));
        }
        let members = Paged::from_ascending(members.into_iter().map(|rank| (rank, ())));
        self.lanes.insert(shape.key.clone(), Lane { shape: Arc::clone(shape), users, members });
    }

    pub fn release(&mut self, shape: &Shape) {
        match self.lanes.get_mut(&shape.key) {
            Some(lane) if lane.users > 1 => lane.users -= 1,
            _ => {
                if self.lanes.remove(&shape.key).is_some() && shape.request.wants.is_some() {
                    self.checkpointable -= usize::from(shape.request.checkpointing().is_some());
                    self.choosy.remove(&shape.key);
                }
            }
        }
    }

    pub fn insert(&mut self, shape: &Shape, rank: Rank) {
        let Some(lane) = self.lanes.get_mut(&shape.key) else { return };
        let head = lane.members.first_key().copied();
        lane.members.insert(rank, ());
        if head.is_none_or(|head| rank < head) {
            head.map(|head| self.heads.remove(&head));
            self.heads.insert(rank, (lane.shape.least_cpus_in_all, Arc::clone(&lane.shape)));
        }
    }

    /// Does nothing if the job is not in its lane.
    pub fn remove(&mut self, shape: &Shape, rank: Rank) {
        let Some(lane) = self.lanes.get_mut(&shape.key) else { return };
        if lane.members.remove(&rank).is_some()
            && let Some(head) = self.heads.remove(&rank)
            && let Some(next) = lane.members.first_key()
        {
            self.heads.insert(*next, head);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    pub fn has_checkpointable(&self) -> bool {
        self.checkpointable > 0
    }

    pub fn has_choosy(&self) -> bool {
        !self.choosy.is_empty()
    }

    pub fn choosy(&self) -> impl Iterator<Item = &Shape> {
        self.choosy.values().map(|shape| &**shape)
    }

    /// The first job of each lane, in order.
    pub fn heads(&self) -> impl Iterator<Item = (Rank, &Shape)> {
        self.heads_with_cpus().map(|(rank, shape, _)| (rank, shape))
    }

    pub fn heads_with_cpus(&self) -> impl Iterator<Item = (Rank, &Shape, u64)> {
        self.heads.iter().map(|(rank, (cpus, shape))| (*rank, &**shape, *cpus))
    }

    pub fn next_twin(&self, shape: &Shape, after: Rank) -> Option<Rank> {
        self.lanes.get(&shape.key)?.members.key_from(Bound::Excluded(&after)).copied()
    }

    /// How many of the shape's jobs may start and are ahead of that rank.
    pub fn twins_before(&self, shape: &Shape, rank: Rank) -> usize {
        self.lanes.get(&shape.key).map_or(0, |lane| lane.members.count(..rank))
    }

    pub fn holds(&self, shape: &Shape, rank: Rank) -> bool {
        self.lanes.get(&shape.key).is_some_and(|lane| lane.members.contains_key(&rank))
    }
}
