//! A chain of stages, as lines for a shell.

use duly_core::{Per, Request, SHARD};
use duly_slurm::syntax::{flows_text, fold_hosts};

use crate::advice::lines::{
    gpus_of, spell_features, spell_gpus, spell_limit, spell_memory, spell_mib, spell_time,
};
use crate::advice::tryout::Wish;

/// For a job's name that is also a file's.
pub(super) fn plain_name(name: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
    name.chars().map(|it| if is_plain(it) { it } else { '_' }).take(64).collect()
}

fn quoted(option: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-:,=/+@%".contains(it);
    match option.split_once('=') {
        Some((name, value)) if !value.chars().all(is_plain) => {
            format!("{name}='{}'", value.replace('\'', r"'\''"))
        }
        _ => option.to_owned(),
    }
}

/// Each line keeps its job's id for the next.
pub(super) fn command(wish: &Wish, name: &str, request: &Request, is_first: bool) -> String {
    let mut words = vec!["--parsable".to_owned(), format!("--job-name={name}")];
    let mut condition = "afterok";
    if wish.array_tasks.is_some() {
        words.push(r#"--array="${tasks:?}""#.to_owned());
        condition = "aftercorr";
    }
    if !is_first {
        words.push(format!(r#"--dependency="{condition}:${{job:?}}" --kill-on-invalid-dep=yes"#));
    }
    words.extend(options(wish, request).iter().map(|it| quoted(it)));
    format!("job=$(sbatch {} ./{name}.sh)", words.join(" "))
}

/// All of the request, since a stage's script is a new one.
fn options(wish: &Wish, request: &Request) -> Vec<String> {
    let (spec, wants, mut all) = (&wish.spec, request.wants(), Vec::new());
    let mut say = |name: &str, value: Option<String>| {
        all.extend(value.filter(|it| !it.is_empty()).map(|it| format!("--{name}={it}")));
    };
    let number = |count: Option<u32>| count.map(|it| it.to_string());
    say("account", spec.account.as_deref().map(Into::into));
    say("qos", spec.qos.as_deref().map(Into::into));
    say("nice", (spec.nice != 0).then(|| spec.nice.to_string()));
    say("partition", Some(request.partitions.join(",")));
    say("time", request.limit.map(spell_limit));
    let nodes = match (request.min_nodes, request.max_nodes) {
        (1, None) => None,
        (least, Some(most)) if most != least => Some(format!("{least}-{most}")),
        (least, _) => Some(least.to_string()),
    };
    say("nodes", nodes);
    say("ntasks", number(request.tasks));
    say("ntasks-per-node", number(request.tasks_per_node));
    say("cpus-per-task", number(Some(request.cpus_per_task).filter(|it| *it > 1)));
    say("cpus-per-gpu", number(request.cpus_per_gpu));
    say("threads-per-core", number(request.threads_per_core));
    say("mincpus", number(request.least_cpus));
    say("constraint", Some(spell_features(&request.features)));
    say("nodelist", Some(fold_hosts(request.required_nodes.iter())));
    say("exclude", Some(fold_hosts(request.excluded_nodes.iter())));
    let licences: Vec<_> = request.licences.iter().map(|it| format!("{}:{}", it.0, it.1)).collect();
    say("licenses", Some(licences.join(",")));
    let wait = |wait| format!("@{}", spell_time(wait));
    let switches = request.switches.map(|it| (it.count, it.max_wait.map(wait).unwrap_or_default()));
    say("switches", switches.map(|(count, wait)| format!("{count}{wait}")));
    say("gpu-mem", wants.gpu_memory_mib.map(spell_mib));
    say("hardware", Some(wants.hardware.join(",")));
    say("prefer", Some(spell_features(&wants.prefer)));
    say("data", Some(wants.data.join(",")));
    say("bandwidth", Some(flows_text(wants.bandwidth.iter().filter(|it| !it.is_inferred))));
    say("max-cost", wants.max_cost.map(|it| it.as_units().to_string()));
    say("checkpointable", wants.checkpointing.and_then(|it| it.least_slice).map(spell_time));

    all.extend(spell_memory(request.memory));
    let gpus = gpus_of(request).map(|gpus| spell_gpus(request, gpus, wish.gpu_form));
    if !gpus.as_ref().is_some_and(|it| it.starts_with("--gres=")) {
        let others = request.gres.iter().filter(|it| Some(*it) != gpus_of(request));
        let others = others.filter(|it| it.per == Per::Node && *it.name != *SHARD).map(|it| {
            let kind = it.kind.as_ref().map(|kind| format!("{kind}:")).unwrap_or_default();
            format!("{}:{kind}{}", it.name, it.count)
        });
        let others = others.collect::<Vec<_>>().join(",");
        all.extend((!others.is_empty()).then(|| format!("--gres={others}")));
    }
    all.extend(gpus);
    let is_plainly_checkpointable = wants.checkpointing.is_some_and(|it| it.least_slice.is_none());
    let flags =
        [("--exclusive", request.exclusive), ("--checkpointable", is_plainly_checkpointable)];
    all.extend(flags.into_iter().filter(|it| it.1).map(|it| it.0.to_owned()));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        assert_eq!(plain_name("a b;$(rm)\né"), "a_b___rm___");
        assert_eq!(quoted("--gres=gpu:a100:2,nvme:1"), "--gres=gpu:a100:2,nvme:1");
        assert_eq!(quoted("--constraint=(a&b)|c"), "--constraint='(a&b)|c'");
        assert_eq!(quoted("--account=it's $HOME"), r"--account='it'\''s $HOME'");
    }
}
