//! What the policy's rules do to a submission: its defaults first, and then its treatment.

use std::sync::Arc;

use super::submit::{fill_in_defaults, settle_partitions};
use super::terms::settle_account_and_qos;
use crate::site::Site;
use crate::{Bearing, Breach, JobSpec, Omitted, Refusal, Request, State, Time};

/// Rules are matched against the job as the site's own defaults would leave it.
pub(super) fn give_defaults(
    site: &Site,
    now: Time,
    spec: &mut JobSpec,
    request: &mut Request,
    array_size: u64,
) {
    if !site.policy.book.gives_defaults() {
        return;
    }
    let (mut usual_spec, mut usual) = (spec.clone(), request.clone());
    // What is wrong here is refused later, unless a rule's default puts it right.
    _ = settle_account_and_qos(&mut usual_spec, site);
    _ = settle_partitions(&mut usual, site);
    fill_in_defaults(&mut usual, &usual_spec, site);
    let profile = site.profile(&usual_spec, &Arc::new(usual), array_size);
    let omitted = Omitted::by(spec, request);
    site.policy.book.give_defaults(now, &profile, spec, request);
    // What has left the cluster since the policy came in must not turn every job away.
    request.partitions.retain(|it| !omitted.partition || site.partition_id(it).is_some());
    spec.account.take_if(|it| omitted.account && site.registry.lacks_account(it));
    spec.qos.take_if(|it| omitted.qos && site.registry.lacks_qos(it));
}

pub(super) fn treat(
    site: &Site,
    now: Time,
    spec: &mut JobSpec,
    request: &Arc<Request>,
    array_size: u64,
) -> Result<(), Refusal> {
    let verdict = site.judge(now, spec, request, array_size);
    spec.treatment = verdict.treatment;
    verdict.refusal.map_or(Ok(()), Err)
}

/// Makes the job an ordinary one if its budget for urgent work does not cover it.
pub(super) fn ration(state: &State, now: Time, spec: &mut JobSpec, tasks: u64) {
    if let Some(own) = spec.treatment.as_deref().filter(|it| it.fair.budget.is_some()) {
        let mut own = own.clone();
        state.ration(now, (spec, tasks, 0), &mut own, &mut Default::default());
        spec.treatment = Some(state.site.policy.book.share(own));
    }
}

/// Whether the limit is that of a rule whose expression failed on the job.
pub(super) fn is_of_failed_rule(spec: &JobSpec, breach: &Breach) -> bool {
    let mut touches = spec.touches().iter().filter(|it| Some(&it.rule) == breach.holder.rule());
    touches.any(|it| matches!(it.bearing, Bearing::Failed(_)))
}
