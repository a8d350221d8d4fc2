//! What a job asks of its neighbours, and its share of a GPU.

use duly_core::{JobId, JobView};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::prose::{counted, listed};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct Company {
    near: Vec<u64>,
    apart_from: Vec<u64>,
    gpu_shards: Option<u64>,
}

impl Company {
    pub fn of(job: &JobView) -> Self {
        let request = &job.request;
        let named = request.neighbours.as_deref().cloned().unwrap_or_default();
        let ids = |list: Vec<JobId>| list.into_iter().map(|id| id.0).collect();
        let (near, apart_from) = (ids(named.near), ids(named.apart_from));
        // What GPU memory comes to in shards depends on the GPU that it gets.
        let held =
            job.run.as_ref().and_then(|run| run.shares.first()?.gpu_share).map(|it| it.shards);
        let asked = request.shards().filter(|_| request.wants().gpu_memory_mib.is_none());
        Self { near, apart_from, gpu_shards: held.or(asked) }
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        let lists = [("near", &self.near), ("apart from", &self.apart_from)];
        let named = lists.into_iter().filter(|(_, ids)| !ids.is_empty()).map(|(how, ids)| {
            let jobs: Vec<_> = ids.iter().map(|id| format!("job {id}")).collect();
            format!("{how} {}", listed(&jobs))
        });
        let shards = self.gpu_shards.map(|count| counted(count as usize, "shard"));
        named.chain(shards.map(|it| format!("{it} of one GPU on each node")))
    }
}
