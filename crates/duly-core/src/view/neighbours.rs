//! Saying when it is other jobs' company, and not their size, that keeps a job off a node.

use crate::plan::{FIRST_POOL, Load};
use crate::shape::{Scope, Shape};
use crate::{Clash, Company, Detail, GPU, NodeId, State};

/// `lodged` are the nodes whose loads have lodgers.
pub(super) fn in_the_way(state: &State, shape: &Shape, lodged: &[NodeId]) -> Option<Detail> {
    let minds_all = shape.key.company.as_ref().is_some_and(|it| it.clash(Company::PLAIN).is_some());
    let only_required = shape.required.len() >= shape.spread.max_nodes as usize;
    shape.scopes.iter().find_map(|scope| {
        let own = &state.site.partition(scope.partition).nodes;
        let nodes = if minds_all { &own[..] } else { lodged };
        let mut usable = nodes.iter().filter(|node| {
            own.binary_search(node).is_ok()
                && !shape.excludes(**node)
                && (!only_required || shape.requires(**node))
        });
        usable.find_map(|node| on_node(state, shape, scope, *node))
    })
}

fn on_node(state: &State, shape: &Shape, scope: &Scope, id: NodeId) -> Option<Detail> {
    let load: &Load = Some(&state.loads[id.index()]).filter(|it| it.takes_work())?;
    let (node, fit) = (state.site.node(id), shape.fit(state.site.class_of(id))?);
    let (company, now) = (shape.key.company.as_deref(), state.now);
    let is_of_gpus = |track: usize| {
        track.checked_sub(FIRST_POOL).is_some_and(|pool| *node.pools[pool].name == *GPU)
    };
    let fits_with = |more: u32| {
        let free =
            |track| load.free_now(track) + u64::from(if is_of_gpus(track) { more } else { 0 });
        fit.offer(scope.useful, free).is_some()
    };
    let shards = shape.request.gpu_part();
    let joins = |shards| load.joinable(fit, (company, shards), (now, now + shape.window)).is_some();
    let words = if fits_with(shards.is_some_and(joins).into()) {
        format!("a node has room for it, but {}", words(load.clash_now(company)?))
    } else if !fits_with(load.shared_gpus().len()) {
        return None;
    } else if shards.is_none() {
        "a GPU that it needs is shared, and is free only when the last job on it ends".to_owned()
    } else if load.turns_away(fit, company, now) {
        "a GPU that would do is in use by a job that the policy does not let it share with".into()
    } else {
        return None;
    };
    Some(Detail::Neighbours(words.into()))
}

/// It names no job but one that the job's owner has named.
fn words(clash: Clash) -> String {
    match clash {
        Clash::Apart(rule) => format!("rule {rule} keeps it apart from a job that runs there"),
        Clash::Alone(rule) => format!("other jobs run there, and rule {rule} has it run alone"),
        Clash::OtherIsAlone(rule) => format!("rule {rule} has a job there run alone"),
        Clash::Shuns(job) => format!("it asked to be apart from job {job}, which runs there"),
        Clash::IsShunned => "a job that runs there asked to be apart from it".to_owned(),
    }
}
