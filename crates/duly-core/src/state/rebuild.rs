//! Changes to the site. Each rebuilds the state from its image, and drops the slots but
//! for those that are promised. Berths outlast a change that cannot make them unfit.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::intake::Kept;
use super::running::check_zones;
use super::{ApplyError, Header, Record, State};
use crate::paged::Paged;
use crate::site::Site;
use crate::{
    Allocation, Closure, Cluster, Edit, Job, JobId, Name, NodeId, Policy, Pool, PoolShare, Ranking,
    Reservation, RuleReview, Slot, Uid, priority,
};

impl State {
    /// `carry` gives a job anew if the change alters it. `carry_slot` is for promised slots. Usage so
    /// far is counted at the old rates.
    fn rebuilt(
        &self,
        change: impl FnOnce(&mut Header),
        carry: impl Fn(&Job) -> Result<Option<Job>, ApplyError>,
        carry_slot: impl Fn(&Job, Slot) -> Option<Slot>,
    ) -> Result<Self, ApplyError> {
        let mut old = self.clone();
        old.books.read_all_meters(&self.site, self.now);
        let mut header = Header { plan_is_loose: !self.promised.is_empty(), ..old.header() };
        (header.ranking.swept, header.ranking.cursor) = (None, None);
        header.charges.retain(|it| it.until > self.now);

        change(&mut header);
        let berths = header.berths.clone();
        let mut new = Self::without_jobs(header, self.arrays_from(JobId::MIN).cloned().collect())?;
        // No change of the site bears on these.
        (new.namesakes, new.named, new.parts) = (old.namesakes, old.named, old.parts);
        (new.dependents, new.singletons) = (old.dependents, old.singletons);
        let mut kept = Kept::Nothing;
        if Arc::ptr_eq(new.cluster(), self.cluster()) {
            (new.loads, new.running, kept) = (old.loads, old.running, Kept::Loads);
            if Arc::ptr_eq(new.registry(), self.registry())
                && new.site.keeps_books == self.site.keeps_books
            {
                new.books.adopt_tallies(&old.books);
                kept = Kept::LoadsAndTallies;
            }
        }
        let slots = self.slots.iter().filter_map(|(rank, held)| {
            let job = self.job(rank.job).filter(|job| job.promise.is_some())?;
            Some((job.id, carry_slot(job, held.slot.clone())?))
        });
        let records = self.jobs.values().map(|record| {
            let anew = |job| Arc::new(Record { job, waiting: None });
            Ok(carry(&record.job)?.map_or_else(|| Arc::clone(record), anew))
        });
        new.take_in(records, slots.collect(), berths, kept)?;
        new.books.start_meters(self.now);
        Ok(new)
    }

    /// A copy with only the jobs that bear on whether promises can be kept, so that trying a change
    /// of the site on it does not cost the length of the queue. It is good for nothing else.
    pub(crate) fn for_promises_alone(&self) -> Self {
        let running = self.running.iter().map(|(_, id)| id);
        let mut kept = Vec::from_iter(running.chain(&self.promised).chain(&self.parts).copied());
        kept.sort_unstable();
        kept.dedup();
        let records = kept.into_iter().filter_map(|id| Some((id, Arc::clone(self.jobs.get(&id)?))));
        Self { jobs: Paged::from_ascending(records), ..self.clone() }
    }

    pub(super) fn under_policy(&self, policy: &Arc<Policy>) -> Result<Self, ApplyError> {
        let change = |header: &mut Header| {
            let has_rules = |it: &Policy| !it.book.rules.is_empty();
            if has_rules(policy) || has_rules(&header.policy) {
                header.review = RuleReview {
                    due: Some(self.now),
                    is_of_new_policy: true,
                    ..RuleReview::default()
                };
            }
            header.policy = Arc::clone(policy);
            header.berths.clear();
            header.policy_version = header.policy_version.saturating_add(1);
            header.ranking = Ranking::default();
            let (old, new) = (self.site.pricing(), &policy.economy.cost);
            if (old.is_set() || new.is_set()) && old != new {
                header.purse = self.purse_before_new_prices();
            }
        };
        let brings_pools = policy.has_pools && !self.policy().has_pools;
        let carry = |job: &Job| {
            let order = policy.over(&job.request.partitions).order;
            let priority = priority::fixed(order, &job.spec, &job.request);
            let is_spared = brings_pools && self.is_promised(job.id);
            Ok((is_spared || priority != job.priority).then(|| {
                let mut job = Job { priority, ..job.clone() };
                if is_spared {
                    Arc::make_mut(&mut job.spec).spare_from_pools();
                }
                job
            }))
        };
        self.rebuilt(change, carry, |_, slot| Some(slot))
    }

    pub(super) fn with_edits(&self, edits: &[Edit]) -> Result<Self, ApplyError> {
        self.rebuilt(
            |header| header.registry = Arc::new(header.registry.edited(edits)),
            |_| Ok(None),
            |_, slot| Some(slot),
        )
    }

    /// With the reservation of this name replaced, or gone.
    pub(super) fn with_reservation(
        &self,
        name: &Name,
        new: Option<&Arc<Reservation>>,
    ) -> Result<Self, ApplyError> {
        let change = |header: &mut Header| {
            let start_of = |it: &Arc<Reservation>| it.start;
            let old = header.reservations.iter().find(|other| other.name == *name);
            if old.map(start_of) != new.map(start_of) {
                header.awaited_reservations.retain(|other| other != name);
                header.awaited_reservations.extend(new.map(|_| name.clone()));
            }
            header.reservations.retain(|other| other.name != *name);
            header.reservations.extend(new.cloned());
            let reserved =
                new.iter().flat_map(|it| &it.nodes).filter_map(|name| self.node_id(name));
            let reserved: BTreeSet<_> = reserved.collect();
            header.berths.retain(|(_, it)| {
                it.slot.allocation.shares.iter().all(|it| !reserved.contains(&it.node))
            });
        };
        self.rebuilt(change, |_| Ok(None), |_, slot| Some(slot))
    }

    pub(super) fn reconfigured(&self, cluster: &Arc<Cluster>) -> Result<Self, ApplyError> {
        let (old, policy, registry) =
            (&self.site, Arc::clone(self.policy()), Arc::clone(self.registry()));
        let new =
            Site::new(Arc::clone(cluster), policy, registry, Vec::new()).map_err(ApplyError)?;
        let change = |header: &mut Header| {
            let renamed = |node: NodeId| new.node_id(&old.node(node).name);
            let was_ready = |name| self.node_id(name).is_some_and(|node| self.is_ready(node));
            header.away_nodes = header
                .away_nodes
                .iter()
                .filter_map(|(it, time)| Some((renamed(*it)?, *time)))
                .collect();
            header.pressed_nodes = self.pressed_nodes().filter_map(renamed).collect();
            header.next_job = header.next_job.max(cluster.settings.first_job_id);
            header.ready_nodes = cluster.nodes.iter().map(|node| was_ready(&node.name)).collect();
            header.closures = self.closures_under(cluster);
            header.cluster = Arc::clone(cluster);
            header.berths.clear();
            if old.pricing().is_set() {
                header.purse = self.purse_before_new_prices();
            }
            // On other nodes, jobs have other sizes.
            if header.policy.book.reads_size() {
                (header.review.due, header.review.cursor) = (Some(self.now), None);
            }
        };
        let carry_slot = |job: &Job, mut slot: Slot| {
            renumber(&mut slot.allocation, old, &new).ok()?;
            (new.has(&slot.allocation) && check_zones(&new, job, &slot.allocation).is_ok())
                .then_some(slot)
        };
        let carry = |job: &Job| {
            let Some(mut run) = job.run.clone() else { return Ok(None) };
            renumber(&mut run.allocation, old, &new).map_err(|missing| {
                ApplyError(format!("job {} is running with {missing}, which would be gone", job.id))
            })?;
            check_zones(&new, job, &run.allocation)?;
            Ok(Some(Job { run: Some(run), ..job.clone() }))
        };
        self.rebuilt(change, carry, carry_slot)
    }

    /// What an operator did to a node stands, unless the configuration newly says otherwise.
    fn closures_under(&self, cluster: &Cluster) -> Vec<(NodeId, Closure)> {
        let closures = (0..).map(NodeId).zip(&cluster.nodes).filter_map(|(id, node)| {
            let old = self.node_id(&node.name);
            let was_declared = old.and_then(|old| self.site.node(old).declared_closed.as_ref());
            let closure = old.and_then(|old| self.closures.get(&old));
            let closure = match &node.declared_closed {
                declared if declared.as_ref() == was_declared => closure.cloned(),
                Some((kind, reason)) => {
                    let (kind, reason) = (*kind, reason.clone());
                    Some(Closure { kind, reason, by: Uid(0), at: self.now, ailment: None })
                }
                None => closure
                    .filter(|it| was_declared.is_none_or(|(_, reason)| *reason != it.reason))
                    .cloned(),
            };
            Some((id, closure?))
        });
        closures.collect()
    }
}

/// Finds an allocation's resources by name in the new site, or says which is missing.
fn renumber(allocation: &mut Allocation, old: &Site, new: &Site) -> Result<(), String> {
    let partition = &old.partition(allocation.partition).name;
    allocation.partition = new.partition_id(partition).ok_or(format!("partition {partition}"))?;
    for share in &mut allocation.shares {
        let was = old.node(share.node);
        share.node = new.node_id(&was.name).ok_or_else(|| format!("node {}", was.name))?;
        let is = new.node(share.node);
        if !share.gpus.is_empty()
            && !is.gpu_pools().take(was.gpu_pools().count()).eq(was.gpu_pools())
        {
            return Err(format!("the GPUs of node {} as they are numbered", was.name));
        }
        renumber_pools(&mut share.pools, &was.pools, &is.pools)
            .map_err(|pool| format!("{pool} of node {}", was.name))?;
    }
    renumber_pools(&mut allocation.licences, &old.cluster.licences, &new.cluster.licences)
        .map_err(|it| format!("licence {it}"))?;
    // The script's node is the first, and must stay so.
    match allocation.shares.is_sorted_by_key(|share| share.node) {
        true => Ok(()),
        false => Err("its nodes in their present order".to_owned()),
    }
}

fn renumber_pools(held: &mut [PoolShare], old: &[Pool], new: &[Pool]) -> Result<(), Name> {
    for share in held.iter_mut() {
        let pool = &old[share.pool as usize];
        let same = new.iter().position(|it| it.name == pool.name && it.kind == pool.kind);
        share.pool = same.ok_or_else(|| pool.name.clone())? as u32;
    }
    held.sort_unstable_by_key(|share| share.pool);
    Ok(())
}
