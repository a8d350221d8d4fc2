//! Idle resources that a waiting job could have at once, for its card and for `sbatch`.

use duly_core::{Features, JobView, Name, Phase, Private, Reason, Sight, Span};
use duly_store::StoreError;

use super::amounts::Sizer;
use super::lines::{Edit, GpuForm, gpus_of, options};
use super::past::Past;
use super::places::other_partitions;
use super::tryout::{Tryout, Wish, without};
use crate::{Chronicle, rough_length};

/// A shorter wait is not worth a word.
const LONG_WAIT: Span = Span::minutes(30);
/// Each costs a pass.
const MOST_TRIED: usize = 6;

/// Where nothing is idle, this costs one look at the nodes.
pub(crate) fn idle_note(
    chronicle: &dyn Chronicle,
    sight: &Sight,
    job: &JobView,
) -> Result<Option<String>, StoreError> {
    use Reason::{Maintenance, Priority, Reserved, Resources};
    let state = chronicle.state();
    let Phase::Waiting {
        reason: Resources | Priority | Reserved | Maintenance,
        planned,
        forecast,
        ..
    } = &job.phase
    else {
        return Ok(None);
    };
    let start = forecast.as_ref().map(|it| it.p50).or_else(|| planned.as_ref()?.start);
    let Some(wait) = start.map(|start| start - state.now()).filter(|wait| *wait >= LONG_WAIT)
    else {
        return Ok(None);
    };
    let is_private = sight.hides(Private::Nodes)
        || (sight.hides(Private::Usage) && !sight.caller.may_control(state.registry(), &job.spec));
    if is_private || chronicle.is_foreign() || job.spec.part.is_some() {
        return Ok(None);
    }

    let (cluster, nodes) = (state.cluster(), state.cluster_view().nodes);
    let has_room = |name: &Name| {
        let own = cluster.partitions.iter().filter(|it| it.name == *name).flat_map(|it| &it.nodes);
        let both = own.map(|node| (&cluster.nodes[node.index()], &nodes[node.index()]));
        let open = both.filter(|(_, view)| view.is_ready && view.closure.is_none());
        let free = open.map(|(node, view)| u64::from(node.cpus.saturating_sub(view.used_cpus)));
        free.sum::<u64>() >= job.size.cpus.max(1)
    };
    let wish = &Wish::of(job, state);
    let others = other_partitions(state, sight, &wish.request).into_iter().filter(&has_room);
    let mut edits: Vec<_> = others.map(|name| vec![Edit::Partition(name)]).collect();
    if wish.request.partitions.iter().any(has_room) {
        let mut own = Vec::new();
        if let Some(past) = Past::glance(chronicle, sight, wish)? {
            let (notes, lacks) = (&mut Vec::new(), Vec::new());
            let mut sizer = Sizer { wish, past: &past, state, partitions: &[], notes, lacks };
            own.extend(sizer.time().into_iter().flat_map(|idea| idea.choices));
        }
        if gpus_of(&wish.request).is_some_and(|gpus| gpus.kind.is_some())
            && wish.gpu_form != GpuForm::Tied
        {
            own.push(vec![Edit::GpuKind(None)]);
        }
        if !wish.request.features.0.is_empty() {
            own.push(vec![Edit::Features(Features::default())]);
        }
        edits.splice(..0, own);
    }
    let Some(state) = &(!edits.is_empty()).then(|| without(state, job)).flatten() else {
        return Ok(None);
    };
    let tryout = Tryout { state, wish };
    Ok(edits.iter().take(MOST_TRIED).find_map(|edits| {
        let request = Edit::all(edits, &wish.request);
        let admitted = tryout.admit(&request).ok().filter(|it| it.starts_now())?;
        let is_guest = admitted.job.preemptible.is_some() && job.preemptible.is_none();
        Some(format!(
            "resources are idle: with {} it would start now, and not in {}{}",
            options(state, wish, &request).join(" "),
            rough_length(wait),
            if is_guest { ", but could be preempted" } else { "" }
        ))
    }))
}
