//! Co-location in a fork.

use std::sync::Arc;

use duly_core::{BondKind, Fact, JobId, JobSpec, Request, State};

use super::{Act, Constraint, Fork, Tape};

impl Fork<'_> {
    /// Gives the jobs that a recorded request names this fork's ids.
    pub(super) fn rename_neighbours(&self, request: &mut Arc<Request>) {
        if request.neighbours.is_some()
            && let Some(it) = Arc::make_mut(request).neighbours.as_deref_mut()
        {
            it.near.iter_mut().chain(&mut it.apart_from).for_each(|id| *id = self.own_id(*id));
        }
    }
}

impl Tape {
    /// The job's own, and co-location if some rule or job on the tape could have kept it off a node.
    pub fn constraints_on(&self, origin: JobId, request: &Request) -> Vec<Constraint> {
        let binds = |spec: &JobSpec, request: &Request| {
            let mut bonds = spec.treatment.iter().flat_map(|it| &it.bonds);
            bonds.any(|bond| bond.kind != BondKind::Together)
                || request.neighbours.iter().any(|it| it.apart_from.contains(&origin))
        };
        let has_rules = |site: &State| site.policy().book.rules.iter().any(|it| it.keeps_apart());
        let mut earlier = self.start.jobs_from(JobId::MIN).map(|(job, _)| job);
        let is_bound = self.sites.iter().any(has_rules)
            || earlier.any(|job| binds(&job.spec, &job.request))
            || self.events.iter().any(|event| match &event.act {
                Act::Submit(it) => binds(&it.spec, &it.request),
                Act::Revive(it) => binds(&it.spec, &it.request),
                Act::About { fact: Fact::Amended(it), .. } => binds(&it.spec, &it.request),
                _ => false,
            });
        let mut constraints = Constraint::of(request);
        constraints.extend(is_bound.then_some(Constraint::Colocation));
        constraints
    }
}
