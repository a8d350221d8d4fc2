//! Admitting a new version of the policy, and the steps of a rollout.

use std::sync::Arc;

use super::configure;
use super::names::unknown;
use crate::{
    Act, ApplyError, Caller, Canary, Cluster, Fact, Manoeuvre, Name, Policy, PolicyEvent, Refusal,
    RefusalKind, Registry, Rollout, Stage, State, Steer, Steered, Steering, Time,
};

/// As [`configure`], on the record as the caller's doing. A policy that was applied stays in force
/// for as long as the configuration gives what it gave before.
pub fn reconfigure(
    state: &State,
    caller: &Caller,
    cluster: Cluster,
    policy: Policy,
) -> Result<Vec<Fact>, ApplyError> {
    let noted = |reason: &str, steering| {
        Fact::Steered(Box::new(Steered {
            event: PolicyEvent::Configured,
            restores: None,
            by: Some(caller.uid),
            author: caller.name.clone(),
            reason: reason.into(),
            steering: Arc::new(steering),
        }))
    };
    if let Some(last) = &state.steering.configured
        && (policy.text == *last || policy.text == state.policy().text)
    {
        let mut facts = configure(state, cluster, Policy::clone(state.policy()))?;
        if policy.text != *last {
            let steering = Steering { configured: Some(policy.text), ..state.steering().clone() };
            facts.push(noted("The configuration now gives the policy that is in force.", steering));
        }
        return Ok(facts);
    }
    let mut facts = configure(state, cluster, policy)?;
    if matches!(facts.last(), Some(Fact::PolicyActivated(_))) {
        let reason = match (state.policy_version(), state.rollout()) {
            (0, _) => "The cluster's first configuration gave it.",
            (_, None) => "The configuration's policy was changed.",
            (_, Some(_)) => "The configuration's policy was changed, which ended the rollout.",
        };
        facts.push(noted(reason, Steering::default()));
    }
    Ok(facts)
}

/// What a manoeuvre comes to.
struct Outcome {
    event: PolicyEvent,
    activates: Option<Arc<Policy>>,
    restores: Option<u32>,
    rollout: Option<Rollout>,
}

impl Outcome {
    fn of(event: PolicyEvent) -> Self {
        Self { event, activates: None, restores: None, rollout: None }
    }

    fn back_to(policy: Arc<Policy>, version: u32) -> Self {
        Self {
            activates: Some(policy),
            restores: Some(version),
            ..Self::of(PolicyEvent::RolledBack)
        }
    }
}

fn malformed(message: impl Into<String>) -> Refusal {
    Refusal::new(RefusalKind::Malformed, message)
}

pub(super) fn check_fit(
    policy: &Policy,
    cluster: &Cluster,
    registry: &Registry,
) -> Result<(), Refusal> {
    let mistake = policy.mistakes(cluster, registry).into_iter().next();
    mistake.map_or(Ok(()), |it| Err(malformed(format!("in policy {}, {it}", policy.name))))
}

pub(super) fn steer(
    state: &State,
    now: Time,
    caller: &Caller,
    Steer { version, judged, reason, manoeuvre }: Steer,
) -> Result<Vec<Fact>, Refusal> {
    let is_same_stage = judged.is_none() || judged == state.rollout().map(|it| it.since);
    if version != state.policy_version || !is_same_stage {
        let message = "the policy has changed meanwhile; see `duly policy log`, and try again";
        return Err(Refusal::new(RefusalKind::Outdated, message));
    }
    if reason.trim().is_empty() || reason.chars().count() > Act::MAX_CHARS {
        return Err(malformed(format!("a reason needs 1 to {} characters", Act::MAX_CHARS)));
    }
    let next = match &manoeuvre {
        Manoeuvre::Apply(policy)
        | Manoeuvre::Restore { policy, .. }
        | Manoeuvre::Begin { candidate: policy, .. } => Some(Arc::clone(policy)),
        Manoeuvre::Advance => state.rollout().map(|it| Arc::clone(&it.canary.candidate)),
        // The way back is always open. A default of the baseline's that is gone is not given.
        Manoeuvre::Abort => None,
    };
    let Outcome { event, activates, restores, rollout } = outcome(state, now, manoeuvre)?;
    next.iter().try_for_each(|it| check_fit(it, state.cluster(), state.registry()))?;
    let mut configured = state.steering.configured.clone();
    if activates.is_some() {
        configured.get_or_insert_with(|| state.policy().text.clone());
    }
    let steered = Steered {
        event,
        restores,
        by: judged.is_none().then_some(caller.uid),
        author: caller.name.clone().filter(|_| judged.is_none()),
        reason,
        steering: Arc::new(Steering { configured, rollout }),
    };
    let activation = activates.map(Fact::PolicyActivated);
    Ok(activation.into_iter().chain([Fact::Steered(Box::new(steered))]).collect())
}

fn outcome(state: &State, now: Time, manoeuvre: Manoeuvre) -> Result<Outcome, Refusal> {
    match (manoeuvre, state.rollout()) {
        (Manoeuvre::Advance, Some(rollout)) => advance(state, now, rollout),
        (Manoeuvre::Abort, Some(rollout)) => Ok(match rollout.stage {
            Stage::Shadow => Outcome::of(PolicyEvent::Abandoned),
            _ => Outcome::back_to(Arc::clone(&rollout.canary.baseline), rollout.baseline_version),
        }),
        (Manoeuvre::Advance | Manoeuvre::Abort, None) => Err(malformed("no rollout is under way")),
        (_, Some(rollout)) => {
            let message = format!(
                "policy {} is being rolled out; `duly policy rollback` ends that",
                rollout.canary.candidate.name
            );
            Err(Refusal::new(RefusalKind::InUse, message))
        }
        (
            Manoeuvre::Apply(policy)
            | Manoeuvre::Restore { policy, .. }
            | Manoeuvre::Begin { candidate: policy, .. },
            None,
        ) if policy == *state.policy() => {
            let (name, version) = (&policy.name, state.policy_version);
            let message = format!("policy {name} is in force already, as version {version}");
            Err(Refusal::new(RefusalKind::Duplicate, message))
        }
        (Manoeuvre::Apply(policy), None) => {
            Ok(Outcome { activates: Some(policy), ..Outcome::of(PolicyEvent::Applied) })
        }
        (Manoeuvre::Restore { policy, version }, None) => {
            match (1..state.policy_version).contains(&version) {
                true => Ok(Outcome::back_to(policy, version)),
                false => Err(malformed(format!("there is no earlier version {version}"))),
            }
        }
        (Manoeuvre::Begin { candidate, mut partitions, guards }, None) => {
            partitions.sort_unstable();
            partitions.dedup();
            let baseline = Arc::clone(state.policy());
            let canary = Canary { partitions: partitions.into(), baseline, candidate };
            check_partitions(state, &canary)?;
            let (baseline_version, stage) = (state.policy_version, Stage::Shadow);
            let rollout = Rollout { canary, baseline_version, guards, stage, since: now };
            Ok(Outcome { rollout: Some(rollout), ..Outcome::of(PolicyEvent::Shadow) })
        }
    }
}

fn advance(state: &State, now: Time, rollout: &Rollout) -> Result<Outcome, Refusal> {
    let canary = &rollout.canary;
    let (stage, event, policy) = match rollout.stage {
        Stage::Everywhere => return Ok(Outcome::of(PolicyEvent::Completed)),
        Stage::Shadow if !canary.partitions.is_empty() => {
            check_partitions(state, canary)?;
            (Stage::Partitions, PolicyEvent::Partitions, Arc::new(canary.clone().into_policy()))
        }
        _ => (Stage::Everywhere, PolicyEvent::Everywhere, Arc::clone(&canary.candidate)),
    };
    let rollout = Some(Rollout { stage, since: now, ..rollout.clone() });
    Ok(Outcome { activates: Some(policy), rollout, ..Outcome::of(event) })
}

fn check_partitions(state: &State, canary: &Canary) -> Result<(), Refusal> {
    let is_unknown = |name: &&Name| state.site.partition_id(name).is_none();
    if let Some(name) = canary.partitions.iter().find(is_unknown) {
        let known = state.cluster().partitions.iter().map(|it| &it.name);
        return Err(unknown(RefusalKind::UnknownPartition, "partition", name, known));
    }
    let obstacle = canary.obstacle(state.cluster()).filter(|_| !canary.partitions.is_empty());
    obstacle.map_or(Ok(()), |cause| {
        Err(malformed(format!("{cause}; a rollout with no partitions goes from shadow to all")))
    })
}
