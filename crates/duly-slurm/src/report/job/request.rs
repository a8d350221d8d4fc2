//! What a job asked for, spelled as it was typed.

use duly_core::{
    Condition, Dependency, GresRequest, Join, Memory, Per, Size, Span, Switches, Target, Term,
    Verdict,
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
        let of_tasks = u64::from(request.cpus_per_task) * u64::from(request.tasks_per_node.unwrap_or(1));
        Value::number(of_tasks.max(request.least_cpus.unwrap_or(0).into()))
    };
    sockets_per_node(row, _) => count_or_any(row.counted(labels::SOCKETS_PER_NODE));
    cores_per_socket(row, _) => count_or_any(row.counted(labels::CORES_PER_SOCKET));
    threads_per_core(row, _) => {
        count_or_any(row.counted(labels::THREADS_PER_CORE).or(row.job.request.threads_per_core))
    };
    contiguous(row, _) => Value::number(row.counted(labels::CONTIGUOUS).unwrap_or(0));
    network(row, _) => row.label(labels::NETWORK);
    /// For each node or for each CPU, as it was asked.
    min_memory(row, _) => match row.job.request.memory {
        Memory::PerNode(mib) | Memory::PerCpu(mib) => Value::Mib(mib),
        Memory::Unspecified | Memory::PerGpu(_) | Memory::All => Value::Mib(0),
    };
    min_time(row, _) => {
        let typed = row.counted(labels::TIME_MIN).map(|minutes| Span::minutes(minutes.into()));
        row.job.request.least_limit.or(typed).map_or(Value::Null, Value::from)
    };
    features(row, _) => row.label(labels::FEATURES).or({
        let choices: Vec<_> = row.job.request.features.0.iter().map(|all| all.join("&")).collect();
        if choices.is_empty() { Value::Null } else { Value::Typed(choices.join("|").into()) }
    });
    required_nodes(row, _) => Value::text_or_null(fold_hosts(&row.job.request.required_nodes));
    excluded_nodes(row, _) => Value::text_or_null(fold_hosts(&row.job.request.excluded_nodes));
    oversubscribe(row, _) => row.label(labels::SHARING).or(if row.job.request.exclusive { "NO" } else { "OK" });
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

fn count_or_any(count: Option<u32>) -> Value<'static> {
    count.map_or("*".into(), Value::number)
}

/// Counts with colons between them, as in `*:4:1`.
pub fn counts(counts: &[Value]) -> Value<'static> {
    let spell =
        |it: &Value| if let Value::Number(count) = it { count.to_string() } else { "*".into() };
    counts.iter().map(spell).collect::<Vec<_>>().join(":").into()
}

impl JobRow {
    /// Null if the job does not have the label.
    pub fn count(&self, key: &str) -> Value<'static> {
        self.counted(key).map_or(Value::Null, Value::number)
    }

    /// The most nodes that a job which has not started may take.
    pub fn max_nodes(&self) -> Option<u32> {
        self.job.request.max_nodes.filter(|_| self.job.run.is_none())
    }

    /// Its own wait or the site's longest, whichever is less. Zero if it asks for no switches.
    pub fn switch_wait(&self, context: &Context) -> Span {
        let wait = |it: Switches| it.max_wait.into_iter().chain(context.max_switch_wait).min();
        self.job.request.switches.and_then(wait).unwrap_or_default()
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
        let asked = Value::text_or_null(asked.map(spell).collect::<Vec<_>>().join(","));
        // A rule may have given it shards for the GPU that it typed.
        if self.job.request.shards().is_some() { asked } else { self.label(label).or(asked) }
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
