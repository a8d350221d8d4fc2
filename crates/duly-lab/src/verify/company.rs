//! Jobs that may not be on one node, or on one GPU, never are and are never planned to be.

use std::collections::{BTreeSet, HashMap};

use duly_core::{BondKind, Circle, JobId, NodeId, ROOT_ACCOUNT, Share};

use super::jobs::{Job, Run};
use super::stock::Kind;
use super::{Books, Broken, Rule};

/// Who runs where.
#[derive(Default)]
pub struct Residents {
    on_node: HashMap<NodeId, BTreeSet<JobId>>,
    /// Until some job has minded its neighbours, there is nothing to check.
    pub is_minded: bool,
}

impl Residents {
    pub fn count(&mut self, job: &Job, is_there: bool) {
        self.is_minded |= job.request.neighbours.is_some()
            || (job.spec.treatment.as_ref())
                .is_some_and(|it| !it.bonds.is_empty() || it.shares_gpu_with != Circle::Anybody);
        for share in job.run.iter().flat_map(|run| &run.allocation.shares) {
            let here = self.on_node.entry(share.node).or_default();
            _ = if is_there { here.insert(job.id) } else { here.remove(&job.id) };
        }
    }
}

/// What of the first forbids the second to be on its node.
fn objection(job: &Job, other: &Job) -> Option<String> {
    if job.request.neighbours.iter().any(|it| it.apart_from.contains(&other.origin)) {
        return Some(format!("the --apart-from of job {}", job.id));
    }
    let mut own = job.spec.treatment.iter().flat_map(|it| &it.bonds);
    let broken = own.find(|bond| {
        let is_kin = bond.group.is_some()
            && other.spec.treatment.as_ref().is_some_and(|it| it.bonds.contains(bond));
        match bond.kind {
            BondKind::Together => false,
            BondKind::Apart => is_kin,
            BondKind::Alone => !is_kin,
        }
    });
    broken.map(|bond| format!("rule {}", bond.rule))
}

fn feud(one: &Job, other: &Job) -> Option<String> {
    objection(one, other).or_else(|| objection(other, one))
}

fn shares_with(job: &Job, other: &Job) -> bool {
    fn account(job: &Job) -> &str {
        job.spec.account.as_deref().unwrap_or(ROOT_ACCOUNT)
    }
    job.spec.treatment.as_ref().is_none_or(|it| match it.shares_gpu_with {
        Circle::Never => false,
        Circle::User => job.spec.owner.uid == other.spec.owner.uid,
        Circle::Account => account(job) == account(other),
        Circle::Anybody => true,
    })
}

impl Books {
    pub(super) fn check_company(&mut self) {
        if !self.residents.is_minded {
            return;
        }
        let newcomers = self.pass.started.iter().filter_map(|id| self.running(*id).ok());
        let broken =
            newcomers.filter(|(_, run)| run.suspension.is_none()).filter_map(|(job, run)| {
                let mut shares = run.allocation.shares.iter();
                shares
                    .find_map(|it| self.bad_neighbour(job, it))
                    .or_else(|| self.bars_a_slot(job, run))
            });
        let broken: Vec<_> = broken.collect();
        self.broken.extend(broken);
    }

    /// A suspended job is nobody's neighbour on its node, but keeps its part of a GPU.
    fn bad_neighbour(&self, job: &Job, share: &Share) -> Option<Broken> {
        let (id, node) = (job.id, &self.site.cluster.nodes[share.node.index()].name);
        let others = self.residents.on_node.get(&share.node)?.iter().filter(|it| **it != id);
        others.filter_map(|it| self.running(*it).ok()).find_map(|(other, run)| {
            if let Some(cause) = feud(job, other).filter(|_| run.suspension.is_none()) {
                let message =
                    format!("job {id} runs on node {node} with job {}, against {cause}", other.id);
                return Some((Rule::Colocation, message));
            }
            let theirs = run.allocation.shares.iter().find(|it| it.node == share.node)?;
            let do_share = theirs.gpus.0 & share.gpus.0 != 0 && !run.seats.is_empty();
            (do_share && !(shares_with(job, other) && shares_with(other, job))).then(|| {
                let message = format!(
                    "job {id} shares a GPU of node {node} with job {}, and may not",
                    other.id
                );
                (Rule::GpuSharing, message)
            })
        })
    }

    /// Whether it is in the way of a job that outranks it or is promised, by its mere presence.
    fn bars_a_slot(&self, job: &Job, run: &Run) -> Option<Broken> {
        let rank = self.site.rank(job, run.allocation.partition);
        let counters = run.claims.iter().map(|(position, _)| &self.stock.counters[*position]);
        let on_its_nodes = counters.filter(|it| it.kind == Kind::Cpus);
        let mut slots = on_its_nodes.flat_map(|it| it.slots.range(..(run.release_by, JobId::MIN)));
        slots.find_map(|(&(start, holder), &(end, _))| {
            let cause = feud(job, self.waiting(holder).ok()?)?;
            let is_passed = self.promises.has(holder)
                || self.pass.sliced.contains(&job.id)
                || (self.rank_of_holder(holder)? < rank && !self.promises.let_start(job.id));
            let (id, time) = (job.id, start.max(self.now));
            (is_passed && end > time && !self.may_go(id, time, self.queue.slots.keys())).then(|| {
                let message = format!(
                    "job {id} runs into the slot of job {holder}, which outranks it or is promised, and {cause} keeps them apart"
                );
                (Rule::Backfill, message)
            })
        })
    }
}
