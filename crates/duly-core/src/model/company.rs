//! Which jobs may be on one node or one GPU, and which would like to be.

use std::sync::Arc;

use super::{Circle, Job, JobId, Name, Uid};

/// The submissions that a job names. An array stands for all of its tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Neighbours {
    pub near: Vec<JobId>,
    pub apart_from: Vec<JobId>,
    /// No co-location binds it, its own or another's. Only a replay sets this, so it is neither
    /// stored nor sent.
    pub is_exempt: bool,
}

impl Neighbours {
    /// In each list.
    pub const MOST: usize = 64;

    pub fn named(&self) -> impl Iterator<Item = JobId> {
        self.near.iter().chain(&self.apart_from).copied()
    }
}

/// One rule's co-location. Jobs with equal bonds are a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bond {
    pub kind: BondKind,
    pub rule: Name,
    /// What its members have in common. Without it, the job is a group by itself.
    pub group: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BondKind {
    Together,
    Apart,
    /// Nobody else's job runs on the group's nodes.
    Alone,
}

/// All that the plan must know of a job beside its amounts. Most jobs have none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Company {
    bonds: Vec<Bond>,
    neighbours: Neighbours,
    /// Its origin, while some job names that.
    named: Option<JobId>,
    pub sharer: Option<Sharer>,
}

/// Who holds a part of a GPU.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Sharer {
    pub circle: Circle,
    uid: Uid,
    account: Name,
}

/// Why one job may not run beside another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clash<'a> {
    Apart(&'a Name),
    Alone(&'a Name),
    OtherIsAlone(&'a Name),
    Shuns(JobId),
    IsShunned,
}

impl Company {
    /// It stands for a job that has none.
    pub const PLAIN: &'static Self = &Self {
        bonds: Vec::new(),
        neighbours: Neighbours { near: Vec::new(), apart_from: Vec::new(), is_exempt: false },
        named: None,
        sharer: None,
    };

    pub fn of(job: &Job, is_named: bool) -> Option<Arc<Self>> {
        let (spec, treatment) = (&job.spec, job.spec.treatment.as_deref());
        let sharer = job.request.shards().map(|_| Sharer {
            circle: treatment.map_or(Circle::Anybody, |it| it.shares_gpu_with),
            uid: spec.owner.uid,
            account: spec.named_account(),
        });
        let company = Self {
            bonds: treatment.map(|it| it.bonds.clone()).unwrap_or_default(),
            neighbours: job.request.neighbours.as_deref().cloned().unwrap_or_default(),
            named: is_named.then(|| job.origin()),
            sharer,
        };
        (company != *Self::PLAIN).then(|| Arc::new(company))
    }

    /// Whether other jobs must be able to tell it from a plain one on its nodes.
    pub fn is_marked(&self) -> bool {
        let Neighbours { apart_from, is_exempt, .. } = &self.neighbours;
        !self.bonds.is_empty() || self.named.is_some() || !apart_from.is_empty() || *is_exempt
    }

    fn bonds(&self, kind: BondKind) -> impl Iterator<Item = &Bond> {
        self.bonds.iter().filter(move |bond| bond.kind == kind)
    }

    fn is_in(&self, bond: &Bond) -> bool {
        bond.group.is_some() && self.bonds.contains(bond)
    }

    /// It is `Some` both ways or neither. Two jobs can have one and the same company.
    pub fn clash<'a>(&'a self, other: &'a Self) -> Option<Clash<'a>> {
        if self.neighbours.is_exempt || other.neighbours.is_exempt {
            return None;
        }
        let shunned =
            |one: &Self, two: &Self| two.named.filter(|id| one.neighbours.apart_from.contains(id));
        let alone = |one: &'a Self, two: &Self| {
            one.bonds(BondKind::Alone).find(|bond| !two.is_in(bond)).map(|bond| &bond.rule)
        };
        let apart = self.bonds(BondKind::Apart).find(|bond| other.is_in(bond));
        (apart.map(|bond| Clash::Apart(&bond.rule)))
            .or_else(|| shunned(self, other).map(Clash::Shuns))
            .or_else(|| shunned(other, self).map(|_| Clash::IsShunned))
            .or_else(|| alone(self, other).map(Clash::Alone))
            .or_else(|| alone(other, self).map(Clash::OtherIsAlone))
    }

    pub fn seeks_any(&self) -> bool {
        !self.neighbours.near.is_empty() || self.bonds(BondKind::Together).next().is_some()
    }

    pub fn seeks(&self, other: &Self) -> bool {
        other.named.is_some_and(|id| self.neighbours.near.contains(&id))
            || self.bonds(BondKind::Together).any(|bond| other.is_in(bond))
    }
}

impl Sharer {
    /// Each must accept the other.
    pub fn goes_with(&self, other: &Self) -> bool {
        [self.circle, other.circle].into_iter().all(|circle| match circle {
            Circle::Never => false,
            Circle::User => self.uid == other.uid,
            Circle::Account => self.account == other.account,
            Circle::Anybody => true,
        })
    }
}

/// A share's note of its job's company. The state works it out from the job, so it is never
/// stored, and shares that differ only in it are equal.
#[derive(Clone, Debug, Default)]
pub struct CompanyNote(pub(crate) Option<Arc<Company>>);

impl PartialEq for CompanyNote {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for CompanyNote {}
