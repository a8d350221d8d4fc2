//! No job is ever run or planned outside the zones of its data.

use duly_core::{Allocation, JobId, Name, Node, Request};

use super::site::Site;
use super::{Books, Rule};

impl Site {
    /// A dataset of the job's that may not be used on the node. One that is gone may be used nowhere.
    pub fn barred_on<'r>(&self, request: &'r Request, node: &Node) -> Option<&'r Name> {
        let is_allowed = |name: &Name| {
            self.zones_of.get(name).is_some_and(|only_in| {
                only_in.is_empty() || only_in.iter().any(|zone| node.zones.contains(zone))
            })
        };
        request.wants().data.iter().find(|name| !is_allowed(name))
    }

    /// The allocation must name only what the cluster has.
    pub fn check_zones(&self, request: &Request, allocation: &Allocation) -> Result<(), String> {
        allocation.shares.iter().try_for_each(|share| {
            let node = &self.cluster.nodes[share.node.index()];
            self.barred_on(request, node).map_or(Ok(()), |dataset| {
                Err(format!("dataset {dataset} may not be used on node {}", node.name))
            })
        })
    }
}

impl Books {
    /// `deed` is what the job does there, as in `has a slot`.
    pub(super) fn check_zones(&mut self, id: JobId, deed: &str, allocation: &Allocation) {
        let request = self.jobs.get(&id).map(|job| &job.request);
        if let Some(Err(cause)) = request.map(|it| self.site.check_zones(it, allocation)) {
            self.broken.push((Rule::Zone, format!("job {id} {deed}, but {cause}")));
        }
    }

    /// For a job that is changed, or is back from history, and that `had` these datasets.
    pub(super) fn check_data_kept(&mut self, id: JobId, had: &[Name], request: &Request) {
        if let Some(dataset) = had.iter().find(|it| !request.wants().data.contains(it)) {
            self.broken.push((Rule::Zone, format!("job {id} is freed of dataset {dataset}")));
        }
    }
}
