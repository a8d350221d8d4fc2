//! Rules that are valid, and yet cannot be what their author meant.

use super::defaults::{Ceilings, Defaults};
use super::profile::Field;
use super::selector::Selector;
use super::{Policy, PolicyError, PolicyRule, Rulebook};
use crate::{Cluster, Name, Node, Registry, Time};

impl Policy {
    /// With a cluster and its accounts, names and sizes are held against those too.
    pub fn warnings(&self, now: Time, site: Option<(&Cluster, &Registry)>) -> Vec<PolicyError> {
        let of_rule = |rule: &PolicyRule| {
            let never = never_matches(&self.book, rule, now);
            let mut warnings = Vec::from_iter(never.map(|it| format!("can never match: {it}")));
            warnings.extend(slips(&self.book, rule, now));
            warnings.extend(rule.effects.is_empty().then(|| "sets nothing".to_owned()));
            warnings.extend(rule.vain_terms(self, site.map(|(cluster, _)| cluster)));
            warnings
                .extend(site.into_iter().flat_map(|(cluster, all)| misfits(rule, cluster, all)));
            let placed = |words| PolicyError {
                offset: rule.offset,
                message: format!("rule {} {words}", rule.name),
            };
            warnings.into_iter().map(placed).collect::<Vec<_>>()
        };
        self.book
            .rules
            .iter()
            .flat_map(of_rule)
            .chain(self.economy.cost.warnings(now, site))
            .collect()
    }
}

fn never_matches(book: &Rulebook, rule: &PolicyRule, now: Time) -> Option<String> {
    let selector = &rule.selector;
    if let Some((field, _)) = selector.names().find(|(_, names)| names.0.is_empty()) {
        return Some(format!("its list for job.{} is empty", field.name()));
    }
    if let Some((field, _)) = selector.ranges().into_iter().find(|(_, range)| range.is_empty()) {
        return Some(format!("no job.{} is within its bounds", field.name()));
    }
    let is_over = |it: &super::window::Window| {
        !it.is_open(&book.zone, now) && it.next_change(&book.zone, now).is_none()
    };
    if rule.during.as_ref().is_some_and(is_over) {
        return Some("no time to come is within its dates, days and hours".to_owned());
    }
    let when = rule.when.as_ref().filter(|it| it.0.certain_failure().is_none());
    let is_vain = when.is_some_and(|it| it.never_holds_with(selector));
    is_vain.then(|| "its condition holds for none of its jobs".to_owned())
}

/// What the rule does that is unlikely to be meant, in words that go on from its name.
fn slips(book: &Rulebook, rule: &PolicyRule, now: Time) -> Vec<String> {
    let is_for_all =
        rule.selector == Selector::default() && rule.when.is_none() && rule.during.is_none();
    let is_too_soon = rule.finish_within.is_some_and(|it| Some(it) < rule.selector.min_time());
    let plain = [
        (is_for_all && rule.refuse.is_some(), "refuses every job: it has no match, when or during"),
        (
            rule.finish_by.is_some_and(|it| it.end(&book.zone) <= now),
            "has a finish_by that is past",
        ),
        (is_too_soon, "has a finish_within below its min_time, which no job can meet"),
        (rule.ceilings == Some(Ceilings::default()), "has ceilings that limit nothing"),
        (rule.defaults == Some(Defaults::default()), "has defaults that give nothing"),
        (
            is_evaded_by_untyped_gpus(book, rule),
            "restricts only the jobs that name their type of GPU, and others can get that type too; \
             refuse those with a rule that has match = { gpu_type = \"\", min_gpus = 1 }",
        ),
    ];
    let plain = plain.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned());
    let failures = rule.expressions().filter_map(|it| it.certain_failure());
    let failures =
        failures.map(|cause| format!("has an expression that fails on every job: {cause}"));
    let given = rule.ceilings.as_ref().zip(rule.defaults.as_ref());
    let over = given.and_then(|(ceilings, defaults)| ceilings.passed_by_default(defaults));
    let over = over.map(|key| format!("gives a default {key} that its own ceilings refuse"));
    plain.chain(failures).chain(over).collect()
}

fn is_evaded_by_untyped_gpus(book: &Rulebook, rule: &PolicyRule) -> bool {
    let matches_untyped = |rule: &PolicyRule| rule.selector.gpu_types().map(|it| it.has(""));
    let restricts = rule.quota.is_some()
        || rule.flood_cap.is_some()
        || rule.equal_access.is_some()
        || rule.ceilings.is_some()
        || rule.refuse.is_some()
        || rule.isolate_network
        || rule.makes_preemptible()
        || rule.keeps_apart();
    let refuses_untyped =
        |it: &PolicyRule| it.refuse.is_some() && matches_untyped(it) == Some(true);
    restricts && matches_untyped(rule) == Some(false) && !book.rules.iter().any(refuses_untyped)
}

fn misfits(rule: &PolicyRule, cluster: &Cluster, registry: &Registry) -> Vec<String> {
    let gpu_pools = || cluster.nodes.iter().flat_map(Node::gpu_pools);
    // Until a site has accounts or QOS of its own, any name is a label that a job may bear.
    let known = |field| -> Option<(&str, Vec<&Name>)> {
        match field {
            Field::Partitions => {
                Some(("partition", cluster.partitions.iter().map(|it| &it.name).collect()))
            }
            Field::GpuType => {
                Some(("GPU type", gpu_pools().filter_map(|it| it.kind.as_ref()).collect()))
            }
            Field::Accounts if registry.accounts.len() > 1 => {
                Some(("account", registry.accounts.keys().collect()))
            }
            Field::Qos if registry.qos.len() > 1 => Some(("QOS", registry.qos.keys().collect())),
            _ => None,
        }
    };
    let matched =
        rule.selector.names().flat_map(|(field, names)| names.exact().map(move |it| (field, it)));
    let unknown = matched.filter_map(|(field, name)| {
        let (what, all) = known(field).filter(|(_, all)| all.iter().all(|it| ***it != *name))?;
        let nearest = all.into_iter().min_by_key(|it| strsim::levenshtein(name, it));
        let hint = nearest.map(|it| format!("; the nearest is {it:?}")).unwrap_or_default();
        Some(format!("names the {what} {name:?}, which this cluster lacks{hint}"))
    });
    let too_large = rule.selector.ranges().into_iter().filter_map(|(field, range)| {
        let most: u64 = match field {
            Field::Nodes => cluster.nodes.len() as u64,
            Field::Cpus => cluster.nodes.iter().map(|it| u64::from(it.cpus)).sum(),
            Field::Gpus => gpu_pools().map(|it| it.count).sum(),
            Field::MemoryMib => cluster.nodes.iter().map(|it| it.memory_mib).sum(),
            _ => return None,
        };
        let (least, name) = (*range.start() as u64, field.name());
        (least > most).then(|| {
            format!(
                "can never match here: it needs job.{name} of {least}, and the cluster has {most}"
            )
        })
    });
    unknown.chain(too_large).chain(rule.lacks_shards(cluster)).collect()
}
