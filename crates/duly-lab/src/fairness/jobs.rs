//! A period's jobs, cut down to what the audit reads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use duly_core::{
    GresRequest, JobId, JobQuery, JobView, Limit, Memory, NORMAL_QOS, Name, Per, ROOT_ACCOUNT,
    Registry, Request, RunTimes, Size, Span, Time, Traits, Uid,
};
use duly_store::StoreError;

use super::{Grouping, Stretch};
use crate::Chronicle;

pub(super) const MOST_JOBS: usize = 1_000_000;
/// What ended this long before a period still bears on its predictions and its shares.
const LEAD_IN: Span = Span::days(7);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Owner {
    account: Name,
    gid: u32,
    uid: Uid,
    user: Name,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Started,
    Waiting,
    Withdrawn,
}

/// One attempt, or some tasks that have had none.
pub(super) struct Row {
    /// A position in `Jobs::owners`.
    pub owner: usize,
    pub partition: Name,
    /// Jobs of one kind differ only in amounts. One with none is like no other.
    pub kind: Option<u32>,
    pub tasks: u64,
    pub is_first_attempt: bool,
    pub fate: Fate,
    pub submitted: Time,
    /// It waited from `came` until `left`, and ran from then until `ended`.
    pub came: Time,
    pub left: Time,
    pub ended: Time,
    pub size: Size,
    pub cpus_per_task: u32,
    pub min_nodes: u32,
    pub limit: Limit,
    /// As the cluster would have predicted when it came.
    pub likely_run_s: f64,
    pub is_urgent: bool,
    pub takes_turns_by_use: bool,
    traits: Traits,
    has_ended: bool,
    place: (JobId, Option<u32>),
}

#[derive(Default)]
pub(super) struct Jobs {
    /// In the order in which they came.
    pub rows: Vec<Row>,
    pub owners: Vec<Owner>,
    known_owners: BTreeMap<Owner, usize>,
    kinds: BTreeMap<(Request, i32, bool), u32>,
}

impl Owner {
    pub fn group(&self, by: Grouping) -> Name {
        match by {
            Grouping::Account => self.account.clone(),
            Grouping::Group => format!("group {}", self.gid).into(),
            Grouping::User => self.user.clone(),
        }
    }
}

impl Row {
    pub fn counts_in(&self, (since, until): Stretch) -> bool {
        self.is_first_attempt && (since..until).contains(&self.came)
    }

    pub fn wait_s(&self) -> f64 {
        seconds(self.left - self.came)
    }
}

pub(super) fn seconds(span: Span) -> f64 {
    span.as_seconds_f64()
}

impl Jobs {
    /// `None` if there are too many.
    pub fn read(
        chronicle: &dyn Chronicle,
        (since, until): Stretch,
    ) -> Result<Option<Self>, StoreError> {
        let query = JobQuery {
            ended_since: Some(since - LEAD_IN.min(until - since)),
            submitted_until: Some(until),
            earlier_attempts: true,
            ..JobQuery::default()
        };
        let (state, mut jobs) = (chronicle.state(), Self::default());
        let urgent_qos = urgent_qos(state.registry());
        chronicle.each_job(&query, &mut |job| {
            jobs.add(&job, state.now(), &urgent_qos);
            let goes_on = jobs.rows.len() <= MOST_JOBS && chronicle.is_wanted();
            if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        if !chronicle.is_wanted() {
            return Err(StoreError::Abandoned);
        }
        if jobs.rows.len() > MOST_JOBS {
            return Ok(None);
        }
        jobs.rows.sort_unstable_by_key(|it| (it.came, it.place, it.left));
        jobs.predict();
        Ok(Some(jobs))
    }

    fn add(&mut self, job: &JobView, now: Time, urgent_qos: &BTreeSet<Name>) {
        let (spec, request) = (&job.spec, &job.request);
        let over = job.ending().map_or(now, |ending| ending.at);
        let (fate, left, ended) = match (&job.run, job.ending()) {
            (Some(run), _) => (Fate::Started, run.started, over - run.suspended_for),
            (None, Some(_)) => (Fate::Withdrawn, over, over),
            (None, None) => (Fate::Waiting, now, now),
        };
        let came = match job.eligible {
            Some(eligible) if eligible <= left => eligible,
            _ if fate == Fate::Started => left,
            _ => return,
        };
        let owner = Owner {
            account: spec.account.clone().unwrap_or_else(|| ROOT_ACCOUNT.into()),
            gid: spec.owner.gid,
            uid: spec.owner.uid,
            user: spec.owner.name.clone(),
        };
        let owner = *self.known_owners.entry(owner).or_insert_with_key(|owner| {
            self.owners.push(owner.clone());
            self.owners.len() - 1
        });
        // These wait for their own siblings.
        let is_tied = spec.part.is_some() || job.array.iter().any(|it| it.throttle.is_some());
        let kind = (!is_tied).then(|| {
            let (next, key) = (self.kinds.len() as u32, without_amounts(request));
            *self.kinds.entry((key, spec.nice, spec.is_urgent())).or_insert(next)
        });
        self.rows.push(Row {
            owner,
            partition: match job.partitions() {
                [one] => one.clone(),
                several => several.join(",").into(),
            },
            kind,
            tasks: job.array.as_ref().map_or(1, |array| array.indexes.len()),
            is_first_attempt: job.restarts == 0,
            fate,
            submitted: job.submitted,
            came,
            left,
            ended: ended.max(left),
            size: job.size,
            cpus_per_task: request.cpus_per_task,
            min_nodes: request.min_nodes,
            limit: request.time_limit(),
            likely_run_s: 0.0,
            is_urgent: spec.is_urgent() || spec.qos.iter().any(|it| urgent_qos.contains(it)),
            takes_turns_by_use: spec.fair_terms().is_some_and(|it| it.equal_access.is_some()),
            traits: Traits::of(spec, request),
            has_ended: job.run.is_some() && job.ending().is_some(),
            place: (job.origin(), job.array.as_ref().and_then(|array| array.indexes.min())),
        });
    }

    fn predict(&mut self) {
        let ended = (0..self.rows.len()).filter(|row| self.rows[*row].has_ended);
        let mut ends: Vec<_> = ended.collect();
        ends.sort_by_key(|row| self.rows[*row].ended);
        let (mut ends, mut learned) = (ends.into_iter().peekable(), RunTimes::default());
        for position in 0..self.rows.len() {
            let came = self.rows[position].came;
            while let Some(past) = ends.next_if(|row| self.rows[*row].ended <= came) {
                let Row { owner, left, ended, traits, .. } = self.rows[past];
                learned.add(ended, self.owners[owner].uid, traits, ended - left);
            }
            let row = &mut self.rows[position];
            row.likely_run_s = learned.mean_seconds(self.owners[row.owner].uid, row.traits);
        }
    }

    /// Where each user has a group of their own, their names say more.
    pub fn grouping(&self) -> Grouping {
        let differ = |by| self.owners.windows(2).any(|it| it[0].group(by) != it[1].group(by));
        if differ(Grouping::Account) {
            Grouping::Account
        } else if differ(Grouping::Group) && self.owners.iter().any(|it| it.gid != it.uid.0) {
            Grouping::Group
        } else {
            Grouping::User
        }
    }
}

/// Those of the highest priority, if that is above the normal one's.
fn urgent_qos(registry: &Registry) -> BTreeSet<Name> {
    let normal = registry.qos.get(NORMAL_QOS).map_or(0, |it| it.priority);
    let highest = registry.qos.values().map(|it| it.priority).max().filter(|it| *it > normal);
    let urgent = registry.qos.iter().filter(|(_, it)| Some(it.priority) == highest);
    urgent.map(|(name, _)| name.clone()).collect()
}

fn without_amounts(request: &Request) -> Request {
    let is_gpu = |it: &GresRequest| *it.name == *duly_core::GPU;
    let blank = |it: &GresRequest| match is_gpu(it) {
        true => GresRequest { count: 1, per: Per::Node, ..it.clone() },
        false => it.clone(),
    };
    Request {
        tasks: None,
        limit: None,
        least_limit: None,
        cpus_per_task: 1,
        min_nodes: 1,
        max_nodes: None,
        memory: Memory::Unspecified,
        gres: request.gres.iter().map(blank).collect(),
        ..request.clone()
    }
}
