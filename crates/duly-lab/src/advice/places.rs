//! Other partitions and other hardware.

use std::collections::BTreeSet;

use duly_core::{Features, Memory, Name, Private, Request, Sight, Span, State};

use super::lines::{Edit, GpuForm, gpus_of};
use super::past::{FEWEST_RUNS, Past, Run};
use super::tryout::Tryout;
use super::{Idea, Topic};
use crate::prose::counted;
use crate::rough_length;

const MOST_PARTITIONS: usize = 16;
const MOST_KINDS: usize = 8;
/// A smaller gain is not worth a move.
const LEAST_GAIN: Span = Span::minutes(5);

pub(super) fn other_partitions(state: &State, sight: &Sight, request: &Request) -> Vec<Name> {
    let shown = state.cluster().partitions.iter().filter(|it| !it.is_hidden);
    let others = shown.filter(|it| !request.partitions.contains(&it.name));
    let most = if sight.hides(Private::Partitions) { 0 } else { MOST_PARTITIONS };
    others.take(most).map(|it| it.name.clone()).collect()
}

fn wait_words(wait: Option<Span>) -> String {
    match wait {
        Some(Span::ZERO) => "at once".to_owned(),
        Some(wait) => format!("in {}", rough_length(wait)),
        None => "not at all".to_owned(),
    }
}

pub(super) fn partition(
    tryout: &Tryout,
    past: &Past,
    request: &Request,
    others: &[Name],
) -> Option<Idea> {
    let own = tryout.admit(request).ok();
    let (wait, is_guest) =
        (own.as_ref().and_then(|it| it.wait()), own.is_some_and(|it| it.job.preemptible.is_some()));
    let sooner =
        others.iter().filter(|_| wait.is_none_or(|it| it >= LEAST_GAIN)).filter_map(|name| {
            let moved = tryout.admit(&Edit::all(&[Edit::Partition(name.clone())], request)).ok()?;
            let there =
                moved.wait().filter(|there| wait.is_none_or(|it| *there + LEAST_GAIN <= it))?;
            let gets_limit =
                request.memory == Memory::Unspecified && moved.job.request.memory != request.memory;
            Some((moved.job.preemptible.is_some() && !is_guest, there, name, gets_limit))
        });
    let (becomes_guest, there, name, gets_limit) = sooner.min()?;
    let known = match past.completed().filter(|run| run.partition == *name).count() {
        0 => "No like job has completed there".to_owned(),
        count => format!("{} completed there", counted(count, "like job")),
    };
    let evidence = format!(
        "In {name} it would likely start {}, and as it is {}. {known}{}.{}",
        wait_words(Some(there)),
        wait_words(wait),
        if becomes_guest { ", and it could be preempted there" } else { "" },
        if gets_limit { " It would be held to that partition's default memory." } else { "" }
    );
    let choices = vec![vec![Edit::Partition(name.clone())]];
    Some(Idea { topic: Topic::Partition, choices, evidence })
}

fn median(runs: &[&Run]) -> Option<Span> {
    let mut times: Vec<_> = runs.iter().map(|run| run.ran).collect();
    times.sort_unstable();
    (times.len() >= FEWEST_RUNS).then(|| times[times.len() / 2])
}

/// Only hardware that like jobs have completed on, by when it would be done there.
pub(super) fn hardware(tryout: &Tryout, past: &Past, request: &Request) -> Option<Idea> {
    let state = tryout.state;
    let on_kind = |kind: Option<&Name>| -> Vec<&Run> {
        past.completed().filter(|run| kind.is_none_or(|_| run.gpu_kind() == kind)).collect()
    };
    let own_kind = gpus_of(request).and_then(|gpus| gpus.kind.as_ref());
    let kinds: BTreeSet<_> = past.completed().filter_map(Run::gpu_kind).collect();
    let may_change = gpus_of(request).is_some() && tryout.wish.gpu_form != GpuForm::Tied;
    let others = kinds.into_iter().filter(|it| may_change && own_kind != Some(it));
    let mut ideas: Vec<_> = others
        .take(MOST_KINDS)
        .map(|kind| (Edit::GpuKind(Some(kind.clone())), format!("on {kind}"), on_kind(Some(kind))))
        .collect();
    let is_elsewhere = |run: &&Run| {
        let mut nodes = run.shares.iter().filter_map(|share| state.node_id(&share.node));
        nodes.any(|node| !request.features.allow(&state.cluster().nodes[node.index()].features))
    };
    let elsewhere: Vec<_> = past.completed().filter(is_elsewhere).collect();
    if let Some(latest) = elsewhere.last() {
        let features: Features = latest.request.features.clone();
        ideas.push((Edit::Features(features), "on nodes that it now rules out".into(), elsewhere));
    }
    if ideas.is_empty() {
        return None;
    }
    let here: Vec<_> = on_kind(own_kind).into_iter().filter(|run| !is_elsewhere(run)).collect();
    let (wait, takes) = (tryout.wait(request)?, median(&here));
    let gains = ideas.into_iter().filter_map(|(edit, place, runs)| {
        let there = tryout.wait(&Edit::all(std::slice::from_ref(&edit), request))?;
        let times = takes.zip(median(&runs));
        let gain = wait.0 - there.0 + times.map_or(0, |(here, there)| here.0 - there.0);
        let pace = times.map(|(here, there)| {
            format!(", typically in {} against {}", rough_length(there), rough_length(here))
        });
        let evidence = format!(
            "{} completed {place}{}. There it would likely start {}, and as it is {}.",
            counted(runs.len(), "like job"),
            pace.unwrap_or_default(),
            wait_words(Some(there)),
            wait_words(Some(wait))
        );
        // Run times differ by chance too.
        let least = LEAST_GAIN.0.max(times.map_or(0, |(here, _)| here.0 / 10));
        (gain >= least)
            .then(|| (gain, Idea { topic: Topic::Hardware, choices: vec![vec![edit]], evidence }))
    });
    gains.max_by_key(|(gain, _)| *gain).map(|(_, idea)| idea)
}
