//! Admitting what a job asks of its neighbours, and turning a whole GPU into a share.

use std::sync::Arc;

use crate::{
    Caller, GPU, GresRequest, Job, JobSpec, Memory, Neighbours, Per, Refusal, RefusalKind, Request,
    SHARD, State,
};

/// Each job that it names must have been submitted. A task stands for its array.
pub(super) fn settle_neighbours(
    state: &State,
    caller: &Caller,
    request: &mut Request,
) -> Result<(), Refusal> {
    let Some(neighbours) = request.neighbours.as_deref_mut() else { return Ok(()) };
    neighbours.check().map_err(|cause| Refusal::new(RefusalKind::Malformed, cause))?;
    let sight = state.sight(caller);
    for (list, words) in
        [(&mut neighbours.near, "near"), (&mut neighbours.apart_from, "apart from")]
    {
        for id in list.iter_mut() {
            if id.0 == 0 || !state.has_issued(*id) || sight.hides_live(*id) {
                let message = format!("there is no job {id} to be {words}");
                return Err(Refusal::new(RefusalKind::UnknownJob, message));
            }
            *id = state.job(*id).map_or(*id, Job::origin);
        }
        list.sort_unstable();
        list.dedup();
    }
    request.neighbours.take_if(|it| **it == Neighbours::default());
    Ok(())
}

/// The request with the shards that a rule gives in the place of its one GPU. It keeps the GPU if
/// no node could give it those.
pub(super) fn as_share(state: &State, spec: &JobSpec, whole: &Arc<Request>) -> Option<Request> {
    let count = spec.treatment.as_ref()?.shards?.into();
    let position = whole.gres.iter().position(|gres| *gres.name == *GPU)?;
    if whole.exclusive || state.queue.shape(Arc::clone(whole), spec, &state.site).size.gpus != 1 {
        return None;
    }
    let mut request = Request::clone(whole);
    let GresRequest { kind, per, .. } = request.gres.remove(position);
    request.gres.push(GresRequest { name: SHARD.into(), kind, count, per: Per::Node });
    request.gres.sort_unstable();
    if per != Per::Node {
        request.max_nodes = Some(1);
    }
    if let Memory::PerGpu(mib) = request.memory {
        request.memory = Memory::PerNode(mib);
    }
    request.least_cpus = request.least_cpus.max(request.cpus_per_gpu.take());
    state.could_hold(spec, &request).then_some(request)
}

impl Neighbours {
    fn check(&self) -> Result<(), String> {
        if self.near.len().max(self.apart_from.len()) > Self::MOST {
            return Err(format!("a job may be near, or apart from, {} jobs at most", Self::MOST));
        }
        match self.near.iter().find(|id| self.apart_from.contains(id)) {
            Some(id) => Err(format!("a job cannot be both near job {id} and apart from it")),
            None => Ok(()),
        }
    }
}

impl Request {
    pub(super) fn check_company(&self) -> Result<(), String> {
        self.neighbours.iter().try_for_each(|it| it.check())?;
        match self.gres.iter().find(|gres| *gres.name == *SHARD) {
            Some(_) if self.gres.iter().any(|gres| *gres.name == *GPU) => {
                Err("a job may ask for GPUs or for shards of one, but not for both".to_owned())
            }
            Some(shards) if shards.per != Per::Node => {
                Err("shards are of one GPU on each node; ask with --gres=shard:COUNT".to_owned())
            }
            _ => Ok(()),
        }
    }
}
