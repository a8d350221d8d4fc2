//! What a job asked for, spelled as it was typed.

use duly_core::{
    Condition, Dependency, GresRequest, Join, Memory, Per, Size, Span, Target, Term, Verdict,
};

use super::JobRow;
use super::getters::getters;
use crate::labels;
use crate::report::Context;
use crate::report::engine::Value;
use crate::syntax::fold_hosts;

getters! {
    cpus_per_task(row, _) => Value::number(row.job.request.cpus_per_task);
    min_cpus_per_node(row, _) => {
        let request = &row.job.request;
        Value::Number(i128::from(request.cpus_per_task) * i128::from(request.tasks_per_node.unwrap_or(1)))
    };
    /// For each node or for each CPU, as it was asked.
    min_memory(row, _) => match row.job.request.memory {
        Memory::PerNode(mib) | Memory::PerCpu(mib) => Value::Mib(mib),
        Memory::Unspecified | Memory::PerGpu(_) | Memory::All => Value::Mib(0),
    };
    min_time(row, _) => {
        let minutes = labels::get(&row.job.spec, labels::TIME_MIN).and_then(|it| it.parse().ok());
        minutes.map_or(Value::Null, |minutes| Span::minutes(minutes).into())
    };
    features(row, _) => row.label(labels::FEATURES).or({
        let choices: Vec<_> = row.job.request.features.0.iter().map(|all| all.join("&")).collect();
        if choices.is_empty() { Value::Null } else { Value::Typed(choices.join("|").into()) }
    });
    required_nodes(row, _) => Value::text_or_null(fold_hosts(&row.job.request.required_nodes));
    excluded_nodes(row, _) => Value::text_or_null(fold_hosts(&row.job.request.excluded_nodes));
    oversubscribe(row, _) => if row.job.request.exclusive { "NO" } else { "OK" }.into();
    requeue(row, _) => Value::number(row.job.spec.requeue.unwrap_or(!row.job.spec.is_interactive));
    reservation(row, _) => Value::typed(row.job.request.reservation.as_deref());
    licences(row, _) => {
        let all = row.job.request.licences.iter().map(|(name, count)| format!("{name}:{count}"));
        Value::text_or_null(all.collect::<Vec<_>>().join(","))
    };
    dependency(row, _) => {
        let dependency = row.job.dependency.as_ref();
        dependency.map_or(Value::Null, |it| Value::text_or_null(unmet_terms(it, row)))
    };
}

impl JobRow {
    /// The most nodes that a job which has not started may take.
    pub fn max_nodes(&self) -> Option<u32> {
        self.job.request.max_nodes.filter(|_| self.job.run.is_none())
    }

    /// Zero if it names no wait of its own.
    pub fn switch_wait(&self) -> Span {
        self.job.request.switches.and_then(|it| it.max_wait).unwrap_or_default()
    }

    pub fn cpus_per_gpu(&self) -> Value<'_> {
        self.job.request.cpus_per_gpu.map_or(Value::Null, |cpus| format!("gres:gpu:{cpus}").into())
    }

    pub fn memory_per_gpu(&self) -> Value<'_> {
        match self.job.request.memory {
            Memory::PerGpu(mib) => format!("gres:gpu:{mib}").into(),
            _ => Value::Null,
        }
    }

    pub fn gres_per(&self, per: Per) -> Value<'_> {
        let label = match per {
            Per::Node => labels::TRES_PER_NODE,
            Per::Job => labels::TRES_PER_JOB,
            Per::Task => labels::TRES_PER_TASK,
        };
        let spell = |GresRequest { name, kind, count, .. }: &GresRequest| match kind {
            Some(kind) => format!("gres:{name}:{kind}:{count}"),
            None => format!("gres:{name}:{count}"),
        };
        let asked = self.job.request.gres.iter().filter(|asked| asked.per == per);
        self.label(label).or(Value::text_or_null(asked.map(spell).collect::<Vec<_>>().join(",")))
    }
}

pub(super) fn total(asked: &GresRequest, size: Size) -> u64 {
    asked.count.saturating_mul(match asked.per {
        Per::Node => size.nodes.into(),
        Per::Task => size.tasks.into(),
        Per::Job => 1,
    })
}

/// Terms drop out as they are met, and all of them do once the job has started.
fn unmet_terms(dependency: &Dependency, row: &JobRow) -> String {
    let standings: Vec<_> = dependency.terms.iter().map(|term| standing(term, row)).collect();
    if row.job.run.is_some() || (dependency.join == Join::Any && standings.contains(&None)) {
        return String::new();
    }
    let unmet = dependency.terms.iter().zip(standings);
    let terms =
        unmet.filter_map(|(term, standing)| Some(format!("{}({})", spell(term), standing?)));
    let singleton = dependency.singleton.then(|| "singleton(unfulfilled)".to_owned());
    let separator = if dependency.join == Join::All { "," } else { "?" };
    terms.chain(singleton).collect::<Vec<_>>().join(separator)
}

/// `None` if it is met.
fn standing(term: &Term, row: &JobRow) -> Option<&'static str> {
    let own = row.job.array.as_ref().map(|array| &array.indexes);
    match &term.verdict {
        // The delay of `after:7+5` may still be running.
        Verdict::Met(_) if matches!(term.condition, Condition::Begun(Span(1..))) => {
            (row.reason() == "Dependency").then_some("unfulfilled")
        }
        Verdict::Met(_) => None,
        Verdict::Failed => Some("failed"),
        Verdict::ByTask { met, .. } if own.is_some_and(|own| own.is_subset(met)) => None,
        Verdict::ByTask { failed, .. } if own.is_some_and(|own| own.is_subset(failed)) => {
            Some("failed")
        }
        Verdict::Open | Verdict::ByTask { .. } => Some("unfulfilled"),
    }
}

fn spell(term: &Term) -> String {
    let target = match term.target {
        Target::Job(id) => id.to_string(),
        Target::Array(id) => format!("{id}_*"),
        Target::Task(id, task) => format!("{id}_{task}"),
    };
    match term.condition {
        Condition::Begun(Span::ZERO) => format!("after:{target}"),
        Condition::Begun(delay) => format!("after:{target}+{}", delay.as_seconds() / 60),
        Condition::Ended => format!("afterany:{target}"),
        Condition::Succeeded => format!("afterok:{target}"),
        Condition::Failed => format!("afternotok:{target}"),
        Condition::SameIndexSucceeded => format!("aftercorr:{target}"),
    }
}
