//! Admitting a job within its cap on cost and its account's budgets, and at its cheapest start.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::enqueue::with;
use super::promise::{HORIZON, Planner};
use crate::decide::quote_from;
use crate::shape::Shape;
use crate::site::Site;
use crate::{
    Ask, Basis, BudgetUse, Caller, Fact, JobSpec, Money, NodeId, Refusal, RefusalKind, Request,
    Slot, Span, State, Submitted, Time,
};

/// On each class of hardware, so many of the cheapest starts are held against the plan.
const STARTS_TRIED: usize = 8;

fn too_dear(message: String) -> Refusal {
    Refusal::new(RefusalKind::TooDear, message)
}

/// From when until when the job could start.
pub(crate) fn start_range(spec: &JobSpec, length: Span, now: Time) -> (Time, Time) {
    let deadline = spec.timing.as_ref().and_then(|timing| timing.deadline);
    (now.max(spec.begin.unwrap_or(now)), deadline.map_or(Time::MAX, |it| it - length))
}

/// Refuses a job that is over its cap wherever and whenever it starts.
pub(crate) fn check_cap(
    state: &State,
    now: Time,
    spec: &JobSpec,
    shape: &Shape,
) -> Result<(), Refusal> {
    let (Some(cap), pricing) = (shape.cost_cap, state.site.pricing()) else { return Ok(()) };
    let length = shape.request.time_limit().finite();
    let length =
        length.ok_or_else(|| too_dear("a job with a cap on cost needs a time limit".into()))?;
    match state.site.cost_range(shape, length, start_range(spec, length, now)) {
        Some((least, _)) if least > cap => Err(too_dear(format!(
            "at its time limit the job costs at least {}, and its cap is {}",
            pricing.spell(least),
            pricing.spell(cap)
        ))),
        _ => Ok(()),
    }
}

pub(super) fn check_budgets(
    state: &State,
    (now, caller): (Time, &Caller),
    (spec, shape): (&JobSpec, &Shape),
    tasks: u64,
) -> Result<(), Refusal> {
    let (site, pricing) = (&state.site, state.site.pricing());
    let refusing = pricing.budgets.iter().filter(|budget| budget.refuse);
    if refusing.clone().next().is_none() {
        return Ok(());
    }
    let payers = site.payers(spec);
    let uses = state.uses(refusing.filter(|it| payers.contains(&*it.account)), now);
    if uses.is_empty() {
        return Ok(());
    }
    let range = |length| site.cost_range(shape, length, start_range(spec, length, now));
    let least = shape.request.time_limit().finite().and_then(range).map(|it| it.0.times(tasks));
    let is_over = |it: &&BudgetUse| least.map_or(it.left() == Money(0), |own| own > it.left());
    let Some(over) = uses.iter().find(is_over) else { return Ok(()) };
    let standing = match state.sight(caller).sees_usage(&over.budget.account, None) {
        true => state.budget_words(over),
        false => "too little is left of a budget that the job counts towards".to_owned(),
    };
    let own = least
        .map(|it| format!(", and at its time limit the job costs at least {}", pricing.spell(it)));
    Err(too_dear(standing + &own.unwrap_or_default()))
}

/// The submission with the begin time and the hardware of its cheapest start, and the guarantee
/// of that start. Without one, waiting for a better price could cost the job its deadline.
pub(super) fn cheapest(
    state: &State,
    now: Time,
    caller: &Caller,
    submitted: Submitted,
) -> Result<Vec<Fact>, Refusal> {
    let (site, id) = (&*state.site, submitted.job);
    let has_deadline = submitted.spec.timing.as_ref().is_some_and(|it| it.deadline.is_some());
    let hindrance = match () {
        () if !has_deadline => Some("it needs a --deadline"),
        () if submitted.array.is_some() => Some("an array cannot have one"),
        () if !site.pricing().is_set() => Some("this cluster has no prices"),
        () if !site.pricing().offers_cheapest => Some("this cluster's policy offers none"),
        () => None,
    };
    if let Some(cause) = hindrance {
        let message = format!("the job asks for the cheapest start, but {cause}");
        return Err(Refusal::new(RefusalKind::Malformed, message));
    }
    let shape = state.queue.shape(Arc::clone(&submitted.request), &submitted.spec, site);
    let nodes = shape.scopes.iter().flat_map(|it| &site.partition(it.partition).nodes);
    let nodes = Vec::from_iter(BTreeSet::from_iter(nodes.copied()));
    let classes = site.by_priced_hardware(&shape, &nodes);
    let priced = |own: Submitted| Some((cheapest_slot(state, now, &own)?, own));
    let on_each =
        classes.iter().filter_map(|own| priced(kept_to(site, &submitted, &shape, (own, &nodes))));
    let best = on_each.min_by_key(|((cost, slot), _)| (*cost, slot.start));
    let mut chosen = submitted.clone();
    if let Some(((_, slot), own)) = best.or_else(|| priced(submitted)) {
        chosen = own;
        if slot.start > now {
            Arc::make_mut(&mut chosen.spec).begin = Some(slot.start);
        }
    }
    let mut facts = vec![Fact::Submitted(chosen)];
    let state = &with(state, now, &facts)?;
    let job = state
        .job(id)
        .ok_or_else(|| Refusal::new(RefusalKind::UnknownJob, "the job would not wait"))?;
    let planner = Planner { state, now, caller, job };
    let promise =
        planner.check_right().and_then(|()| planner.guarantee(&Ask::default(), Basis::Deadline));
    let in_words = |it: Refusal| Refusal {
        message: format!("the cheapest start is a guaranteed one, and {it}"),
        ..it
    };
    facts.extend(promise.map_err(in_words)?);
    Ok(facts)
}

/// By the name of their hardware, if that tells `own` from the rest of `all`, and the job named none.
fn kept_to(
    site: &Site,
    submitted: &Submitted,
    shape: &Shape,
    (own, all): (&[NodeId], &[NodeId]),
) -> Submitted {
    let mut request = Request::clone(&submitted.request);
    let others =
        all.iter().filter(|it| own.binary_search(it).is_err() && shape.could_use(site, **it));
    let others: Vec<_> = others.map(|it| site.node(*it)).collect();
    let names = own.iter().filter_map(|it| shape.hardware_on(site, site.class_of(*it)).cloned());
    let mut named = request.clone();
    named.change_wants(|wants| wants.hardware = Vec::from_iter(BTreeSet::from_iter(names)));
    let tells = others.iter().all(|node| named.hardware_rank(node, None).is_none());
    if tells && request.wants().hardware.is_empty() && named.check().is_ok() {
        request = named;
    } else {
        request.excluded_nodes.extend(others.iter().map(|node| node.name.clone()));
        request.excluded_nodes.sort_unstable();
    }
    Submitted { request: Arc::new(request), ..submitted.clone() }
}

/// Of those that the plan could guarantee in time for the deadline.
fn cheapest_slot(state: &State, now: Time, submitted: &Submitted) -> Option<(Money, Slot)> {
    let state = &with(state, now, &[Fact::Submitted(submitted.clone())]).ok()?;
    let (site, id, length) =
        (&*state.site, submitted.job, submitted.request.time_limit().finite()?);
    let shape = &state.jobs.get(&id)?.waiting.as_ref()?.shape;
    let (from, last) = start_range(&submitted.spec, length, now);
    // A promised time is rounded up to a second.
    let last = last.min(now + HORIZON) - site.cluster.settings.margins.launch - Span::seconds(1);
    let cost = |place, start: Time| site.cost(place, shape.qos(), start, start + length);
    let (places, mut starts) = (site.priced_places(shape), site.priced_starts(length, from, last));
    let usual = places.first()?;
    starts.sort_by_cached_key(|start| (cost(usual, *start), *start));
    let tried = starts.into_iter().take(STARTS_TRIED).chain([from]);
    let slots = tried.filter_map(|start| quote_from(state, now, id, start).ok());
    let slots: Vec<_> = slots.filter(|slot| slot.start <= last).collect();
    let priced = slots.iter().map(|slot| (cost(&slot.allocation, slot.start), slot));
    priced.min_by_key(|(cost, slot)| (*cost, slot.start)).map(|(cost, slot)| (cost, slot.clone()))
}
