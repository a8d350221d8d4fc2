//! What the plan weighs for a job beside room: slices, moves, hardware, data, bandwidth and cost.

use duly_core::{Job, Limit, Name, Private, Sight, Span, State, Time};
use duly_slurm::syntax::fold_hosts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_NAMED;
use crate::audit::Party;
use crate::prose::listed;
use crate::rough_length;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Weighed {
    pub topic: Topic,
    pub words: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    GpuSharing,
    Packing,
    Moves,
    Slices,
    Bandwidth,
    Hardware,
    Data,
    Cost,
}

struct Scales<'a, 's> {
    state: &'a State,
    sight: &'a Sight<'s>,
    job: &'a Job,
    now: Time,
}

/// `is_queued` says that nothing but other jobs is in its way.
pub(super) fn all(state: &State, sight: &Sight, job: &Job, is_queued: bool) -> Vec<Weighed> {
    let scales = Scales { state, sight, job, now: state.now() };
    let of_nodes = is_queued && !sight.hides(Private::Nodes);
    let topics = [
        (Topic::GpuSharing, Vec::from_iter(scales.gpu_memory())),
        (Topic::Packing, Vec::from_iter(of_nodes.then(|| scales.scattered()).flatten())),
        (Topic::Moves, Vec::from_iter(is_queued.then(|| scales.moves()).flatten())),
        (Topic::Slices, Vec::from_iter(scales.slices())),
        (Topic::Bandwidth, scales.bandwidth(of_nodes)),
        (Topic::Hardware, scales.hardware(of_nodes)),
        (Topic::Data, scales.data()),
        (Topic::Cost, Vec::from_iter(scales.cost())),
    ];
    let each =
        |(topic, all): (_, Vec<_>)| all.into_iter().map(move |words| Weighed { topic, words });
    topics.into_iter().flat_map(each).collect()
}

/// For a job that could start sooner, and would end later or pay too much. It goes on from "it waits".
pub(super) fn by_choice(state: &State, sight: &Sight, job: &Job) -> Option<String> {
    if state.waits_for_price(job.id, state.now()) {
        return Some(
            "for a lower price: it could start now, but not within its cap on cost".to_owned(),
        );
    }
    let forgone = state.forgone_start(job.id, state.now())?;
    let when = match forgone.start - state.now() {
        Span::ZERO => "now".to_owned(),
        wait => format!("in {}", rough_length(wait)),
    };
    let place = match sight.hides(Private::Nodes) {
        true => "elsewhere".to_owned(),
        false => format!("on {}", fold_hosts(&forgone.nodes)),
    };
    let longer = rough_length(forgone.longer_by);
    Some(match &forgone.datasets[..] {
        [] => format!(
            "for faster hardware: it could start {when} {place}, but its like jobs run {longer} longer on {}",
            names(&forgone.hardware)
        ),
        datasets => format!(
            "for a node with its data: it could start {when} {place}, but fetching {} would make it run {longer} longer",
            names(datasets)
        ),
    })
}

fn names(names: &[Name]) -> String {
    listed(&Vec::from_iter(names.iter().map(ToString::to_string)))
}

impl Scales<'_, '_> {
    fn gpu_memory(&self) -> Option<String> {
        let mib = self.job.request.wants().gpu_memory_mib?;
        Some(match self.job.request.shards() {
            Some(_) => {
                format!("it needs {mib} MiB of one GPU, and joins a shared one that has that free")
            }
            None => format!("it takes only GPUs with at least {mib} MiB of memory"),
        })
    }

    fn scattered(&self) -> Option<String> {
        let (free, needed) = self.state.scattered_for(self.job.id)?;
        Some(format!(
            "{free} {} are free on its nodes and it needs {needed}, but not in pieces that it can use",
            if self.job.request.uses_gpus() { "GPUs" } else { "CPUs" }
        ))
    }

    fn moves(&self) -> Option<String> {
        let (state, packing) = (self.state, self.state.policy().economy.packing);
        let named = |ids: Vec<_>| {
            let party = |id| {
                let mut party = Party::of(state.job(id)?);
                party.conceal(self.sight);
                Some(party.words())
            };
            let more = ids.len().saturating_sub(MOST_NAMED);
            let first = ids.into_iter().take(MOST_NAMED).filter_map(party);
            listed(&Vec::from_iter(first.chain((more > 0).then(|| format!("{more} more")))))
        };
        let for_it = state.berths().filter(|(_, it)| it.makes_way_for == Some(self.job.id));
        let leaving: Vec<_> = for_it.map(|(id, _)| id).collect();
        if !leaving.is_empty() {
            return Some(format!("it is getting room by a move of {}", named(leaving)));
        }
        let clearing = state.clearing_for(self.job.id, self.now)?;
        let hindrance = match packing.moves {
            true => {
                "the policy's budget for moves, or the time between them, does not allow that yet"
            }
            false => "the policy moves no jobs (`moves` under `[packing]`)",
        };
        Some(format!(
            "moving {} would let it start in {}, but {hindrance}",
            named(clearing.moves.iter().map(|it| it.job).collect()),
            rough_length(clearing.start - self.now)
        ))
    }

    fn slices(&self) -> Option<String> {
        let (job, policy) = (self.job, self.state.policy());
        let course = job.request.checkpointing()?.course;
        let terms = match self.state.least_slice(job.id) {
            _ if course.has_lost_slice => {
                "it did not save when told to, so that slice was lost, and it is not sliced again"
                    .into()
            }
            _ if !job.request.may_be_interrupted() => {
                "it is not sliced, since that could raise its cost".into()
            }
            _ if !policy.economy.slices.enabled
                || !policy.over(&job.request.partitions).backfill =>
            {
                "it is checkpointable, but the policy gives no slices".into()
            }
            None => "its limit is no longer than the shortest slice, so it runs whole".into(),
            Some(_) if !self.state.is_free_to_slice(job) => {
                "it runs whole, since a promise counts on that".into()
            }
            Some(least) => format!("it may start in a gap of {} or more", rough_length(least)),
        };
        Some(match (course.saves, job.request.time_limit()) {
            (1.., Limit::Finite(left)) => format!(
                "it has saved its work, has {} of its limit left, and delays no job that holds a slot; {terms}",
                rough_length(left)
            ),
            _ => terms,
        })
    }

    fn bandwidth(&self, may_name_use: bool) -> Vec<String> {
        let is_counted = self.state.policy().economy.bandwidth.enabled;
        let is_short = may_name_use && self.state.waits_for_bandwidth(self.job.id, self.now);
        let flow = |it: &duly_core::Flow| {
            let amount = format!("{} MiB/s of {}", it.mib_per_s, it.channel);
            match it.is_inferred {
                _ if !is_counted => {
                    format!("it asks for {amount}, which the policy does not count")
                }
                true => format!("it is planned for {amount}, as its like jobs have used"),
                false => format!("it asks for {amount}"),
            }
        };
        let short = "it would start now, but other heavy users hold that bandwidth";
        let flows = self.job.request.wants().bandwidth.iter().map(flow);
        flows.chain(is_short.then(|| short.to_owned())).collect()
    }

    fn hardware(&self, may_name_use: bool) -> Vec<String> {
        let (wants, economy) = (self.job.request.wants(), &self.state.policy().economy);
        let pace = |it: &duly_core::Pace| {
            format!("{} on {}", rough_length(Span::seconds(it.run_s.into())), it.hardware)
        };
        let paces: Vec<_> =
            wants.paces.iter().filter(|_| economy.heeds_speeds()).map(pace).collect();
        let preferred: Vec<_> = wants.prefer.0.iter().map(|all| names(all)).collect();
        let kept = may_name_use.then(|| self.state.kept_for_gpus(self.job.id, self.now)).flatten();
        let lines = [
            (!wants.hardware.is_empty()).then(|| format!("it runs only on {}", wants.hardware.join(" or "))),
            (!preferred.is_empty()).then(|| match economy.hardware.prefer {
                true => format!("it prefers {}, and never waits for that", preferred.join(", or ")),
                false => "the policy does not heed its --prefer".to_owned(),
            }),
            (!paces.is_empty()).then(|| format!("its like jobs take {}", listed(&paces))),
            kept.map(|(cpus, mib)| {
                let memory = if mib > 0 { format!(" and {mib} MiB") } else { String::new() };
                format!(
                    "it would fit on a node with GPUs, but each free GPU keeps up to {}{memory} for a job that uses it",
                    crate::counted(cpus, "CPU")
                )
            }),
        ];
        lines.into_iter().flatten().collect()
    }

    fn data(&self) -> Vec<String> {
        let (wanted, all) = (&self.job.request.wants().data, &self.state.cluster().datasets);
        let mut lines = Vec::new();
        for dataset in all.iter().filter(|it| wanted.contains(&it.name)) {
            let (name, transfer) = (&dataset.name, rough_length(dataset.transfer_time()));
            if !dataset.only_in.is_empty() {
                let zones = dataset.only_in.join(" or ");
                lines.push(format!("dataset {name} may be used only in zone {zones}"));
            }
            lines.push(match self.state.policy().economy.data.locality {
                true => format!(
                    "it prefers nodes that hold {name}, since fetching that takes about {transfer}"
                ),
                false => format!("the policy does not heed which nodes hold {name}"),
            });
        }
        lines
    }

    fn cost(&self) -> Option<String> {
        let (wants, pricing) = (self.job.request.wants(), &self.state.policy().economy.cost);
        if wants.seeks_cheapest {
            return Some(
                "it has the cheapest start that could be guaranteed to meet its deadline".into(),
            );
        }
        let cap = pricing.spell(wants.max_cost.filter(|_| pricing.is_set())?);
        Some(match self.state.why_too_dear(self.job.id, self.now) {
            Some(cause) => format!("it cannot start at these prices: {cause}"),
            None => format!("it starts only where and when its whole limit costs at most {cap}"),
        })
    }
}
