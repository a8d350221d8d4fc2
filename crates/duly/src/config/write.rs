//! A cluster as a TOML file. It takes each type apart whole, so that no new field can be missed.

use std::fmt::Write;

use duly_core::{
    Access, Accounting, ClosureKind, Cluster, Limit, Margins, Memory, Name, Node, NodeId,
    Partition, PartitionState, Pool, PreemptBy, Preemption, PromiseSettings, Resource, Settings,
    Sockets, SuspendHooks, Switch, Weights,
};
use duly_slurm::conf::parse_weights;
use duly_slurm::limits::resource_name;
use duly_slurm::syntax::{MAX_HOSTS, fold_hosts};
use toml::Value;

use super::equipment;
use super::spelling::{Spelt, decimal};

/// One table. A key is left out if it has no value, or the one that it would have anyway.
#[derive(Default)]
pub(super) struct Table(String);

impl Table {
    pub(super) fn some(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            _ = writeln!(self.0, "{key} = {}", value.into());
        }
    }

    pub(super) fn always(&mut self, key: &str, value: impl Into<Value>) {
        self.some(key, Some(value));
    }

    pub(super) fn unless<T: Into<Value> + PartialEq>(&mut self, key: &str, value: T, usual: T) {
        self.some(key, Some(value).filter(|value| *value != usual));
    }

    pub(super) fn spelt<T: Spelt>(&mut self, key: &str, value: &T, usual: &T) {
        self.unless(key, value.spell(), usual.spell());
    }

    pub(super) fn list(&mut self, key: &str, names: &[Name]) {
        self.unless(key, names.iter().map(|name| &**name).collect::<Vec<_>>(), Vec::new());
    }

    fn add(&mut self, heading: &str, Self(keys): Self) {
        if !keys.is_empty() {
            _ = write!(self.0, "\n{heading}\n{keys}");
        }
    }
}

/// `policy` and `accounts` are the values of those keys.
pub fn cluster(cluster: &Cluster, policy: &str, accounts: Option<&str>) -> String {
    let Cluster { name, nodes, partitions, switches, licences, datasets, settings } = cluster;
    let mut file = Table::default();
    file.always("name", &**name);
    file.always("policy", policy);
    file.some("accounts", accounts);
    let plain = licences.iter().filter(|it| equipment::file_system_table(it).is_none());
    file.unless("licences", pools(plain), String::new());
    add_settings(&mut file, settings);
    let are_alike = |a: &Node, b: &Node| *b == Node { name: b.name.clone(), ..a.clone() };
    for group in nodes.chunk_by(are_alike).flat_map(|group| group.chunks(MAX_HOSTS)) {
        file.add("[[nodes]]", node_group(group));
    }
    let has_default = partitions.iter().any(|partition| partition.is_default);
    for (position, it) in partitions.iter().enumerate() {
        file.add("[[partitions]]", partition(it, nodes, position == 0 && !has_default));
    }
    let mut children = vec![Vec::new(); switches.len()];
    for (position, Switch { name, parent, nodes: own }) in switches.iter().enumerate() {
        let mut table = Table::default();
        table.always("name", &**name);
        table.some("nodes", (!own.is_empty()).then(|| node_list(own, nodes)));
        table.unless("switches", fold_hosts(&children[position]), String::new());
        parent.iter().for_each(|parent| children[*parent as usize].push(name));
        file.add("[[switches]]", table);
    }
    for table in licences.iter().filter_map(equipment::file_system_table) {
        file.add("[[file_systems]]", table);
    }
    datasets.iter().for_each(|it| file.add("[[datasets]]", equipment::dataset_table(it)));
    file.0
}

fn add_settings(file: &mut Table, settings: &Settings) {
    let Settings {
        first_job_id,
        max_array_size,
        default_memory_per_cpu_mib,
        refuse_oversized,
        margins,
        accounting,
        preemption,
        requeues,
        cancels_failed_dependents,
        max_switch_wait,
        promises,
        forecasts,
        default_mpi,
        withheld_limits,
        private_data,
        mail_domain,
        on_nodes,
    } = settings;
    let PromiseSettings { are_open_to_all, most_open, mail_program, webhook } = promises;
    let usual = Settings::default();
    file.unless("first_job_id", first_job_id.0 as i64, usual.first_job_id.0 as i64);
    file.unless("max_array_size", *max_array_size, usual.max_array_size);
    file.some("default_memory_per_cpu", default_memory_per_cpu_mib.map(mib));
    file.unless("refuse_oversized", *refuse_oversized, usual.refuse_oversized);
    file.unless("requeue", *requeues, usual.requeues);
    file.unless("forecasts", *forecasts, usual.forecasts);
    file.unless("cancel_failed_dependents", *cancels_failed_dependents, false);
    file.spelt("max_switch_wait", max_switch_wait, &usual.max_switch_wait);
    file.some("default_mpi", default_mpi.as_deref());
    let words = |names: &[Name]| names.iter().map(Name::to_string).collect::<Vec<_>>();
    file.unless("withheld_limits", words(withheld_limits), words(&usual.withheld_limits));
    file.unless("private_data", private_data.iter().map(|it| it.word()).collect(), Vec::new());
    file.some("mail_program", mail_program.as_deref());
    file.some("mail_domain", mail_domain.as_deref());

    let (Margins { launch, grace, cleanup }, mut table) = (margins, Table::default());
    table.spelt("launch", launch, &usual.margins.launch);
    table.spelt("grace", grace, &usual.margins.grace);
    table.spelt("cleanup", cleanup, &usual.margins.cleanup);
    file.add("[margins]", table);
    let mut table = Table::default();
    for (key, value) in super::launchers::keys(&on_nodes.launchers) {
        table.some(key, value);
    }
    file.add("[launchers]", table);
    file.add("[confinement]", super::confinement::write(&on_nodes.confinement));
    file.add("[accounting]", accounting_table(accounting));
    file.add("[preemption]", preemption_table(preemption));
    file.add("[health]", super::health::table(&on_nodes.health));
    file.add("[telemetry]", super::telemetry::table(&on_nodes.sampling));

    let mut table = Table::default();
    table.unless("open_to_all", *are_open_to_all, usual.promises.are_open_to_all);
    table.unless("most_open", *most_open, usual.promises.most_open);
    table.some("webhook", webhook.as_deref());
    file.add("[promises]", table);
}

fn accounting_table(accounting: &Accounting) -> Table {
    let Accounting { requires_membership, requires_granted_qos, half_life, bills_heaviest } =
        *accounting;
    let (mut table, usual) = (Table::default(), Accounting::default().half_life);
    table.unless("require_membership", requires_membership, false);
    table.unless("require_granted_qos", requires_granted_qos, false);
    table.spelt("half_life", &half_life.unwrap_or_default(), &usual.unwrap_or_default());
    table.unless("bill_heaviest", bills_heaviest, false);
    table
}

fn preemption_table(preemption: &Preemption) -> Table {
    let Preemption { by, mode, guaranteed_runtime, checkpoints_if_warned, suspend_hooks } =
        preemption;
    let (mut table, usual) = (Table::default(), Preemption::default());
    let by = by.map(|by| match by {
        PreemptBy::Tier => "tier",
        PreemptBy::Qos => "qos",
    });
    table.some("by", by);
    table.spelt("mode", mode, &usual.mode);
    table.spelt("guaranteed_runtime", guaranteed_runtime, &usual.guaranteed_runtime);
    table.unless("checkpoint_if_warned", *checkpoints_if_warned, false);
    if let Some(SuspendHooks { suspend, resume }) = suspend_hooks {
        table.always("suspend_hook", &*suspend.to_string_lossy());
        table.always("resume_hook", &*resume.to_string_lossy());
    }
    table
}

/// The nodes differ only in name, and there is at least one.
fn node_group(group: &[Node]) -> Table {
    let Node {
        name: _,
        cpus,
        memory_mib,
        pools: own,
        features,
        hardware,
        zones,
        gpu_memory_mib,
        weight,
        sockets,
        declared_closed,
    } = &group[0];
    let (own, rates) = equipment::split_bandwidth(own);
    let mut table = Table::default();
    table.always("names", fold_hosts(group.iter().map(|node| &node.name)));
    table.always("cpus", *cpus);
    table.always("memory", mib(*memory_mib));
    table.unless("gres", pools(own), String::new());
    equipment::write_gpu_memory(&mut table, gpu_memory_mib);
    equipment::write_bandwidth(&mut table, rates);
    table.list("features", features);
    table.some("hardware", hardware.as_deref());
    table.list("zones", zones);
    table.unless("weight", *weight, 1);
    if let Some(Sockets { count, cores_each, threads_a_core }) = sockets {
        let layout = format!("sockets = {count}, cores = {cores_each}, threads = {threads_a_core}");
        _ = writeln!(table.0, "layout = {{ {layout} }}");
    }
    match declared_closed {
        Some((ClosureKind::Drained, reason)) => table.always("drained", &**reason),
        Some((ClosureKind::Down, reason)) => table.always("down", &**reason),
        None => {}
    }
    table
}

/// The first partition must say so if none is the default.
fn partition(partition: &Partition, all: &[Node], must_decline: bool) -> Table {
    let Partition {
        name,
        nodes,
        is_default,
        max_time,
        default_time,
        state,
        is_hidden,
        tier,
        job_factor,
        min_nodes,
        max_nodes,
        is_exclusive,
        default_memory,
        default_cpus_per_gpu,
        access,
        qos,
        preempt_mode,
        grace,
        billing,
        launching,
    } = partition;
    let (mut table, usual) = (Table::default(), Partition::new(name.clone(), Vec::new()));
    table.always("name", &**name);
    table.some("nodes", (nodes.len() < all.len()).then(|| node_list(nodes, all)));
    table.unless("default", *is_default, must_decline);
    table.unless("max_time", limit(*max_time), limit(usual.max_time));
    table.some("default_time", default_time.map(limit));
    let state = match state {
        PartitionState::Up => None,
        PartitionState::Down => Some("down"),
        PartitionState::Draining => Some("drain"),
        PartitionState::Inactive => Some("inactive"),
    };
    table.some("state", state);
    table.unless("hidden", *is_hidden, false);
    table.unless("tier", u32::from(*tier), usual.tier.into());
    table.unless("job_factor", u32::from(*job_factor), usual.job_factor.into());
    table.unless("min_nodes", *min_nodes, 0);
    table.some("max_nodes", *max_nodes);
    table.unless("exclusive", *is_exclusive, false);
    match *default_memory {
        Memory::Unspecified => {}
        Memory::PerNode(amount) => table.always("default_memory_per_node", mib(amount)),
        Memory::PerCpu(amount) => table.always("default_memory_per_cpu", mib(amount)),
        Memory::PerGpu(amount) => table.always("default_memory_per_gpu", mib(amount)),
        Memory::All => table.always("default_memory_per_node", "all"),
    }
    table.some("default_cpus_per_gpu", *default_cpus_per_gpu);
    let Access { allowed_groups, allowed_accounts, denied_accounts, allowed_qos, denied_qos } =
        access;
    table.list("allow_groups", allowed_groups);
    table.list("allow_accounts", allowed_accounts);
    table.list("deny_accounts", denied_accounts);
    table.list("allow_qos", allowed_qos);
    table.list("deny_qos", denied_qos);
    table.some("qos", qos.as_deref());
    for (key, value) in super::launchers::choice_keys(launching) {
        table.some(key, value);
    }
    table.some("preempt_mode", preempt_mode.map(|mode| mode.spell()));
    table.spelt("grace", grace, &usual.grace);
    table.unless("billing", weights(billing), String::new());
    table
}

fn node_list(ids: &[NodeId], all: &[Node]) -> Value {
    host_lists(&ids.iter().map(|id| all[id.index()].name.clone()).collect::<Vec<_>>())
}

/// A host list or, where one cannot hold them, several.
pub(super) fn host_lists(names: &[Name]) -> Value {
    let fold = |names: &[Name]| match fold_hosts(names) {
        // By itself, this name would stand for every node.
        name if name.eq_ignore_ascii_case("all") => format!("{name},{name}"),
        list => list,
    };
    match names.len() {
        1..=MAX_HOSTS => fold(names).into(),
        _ => names.chunks(MAX_HOSTS).map(fold).collect::<Vec<_>>().into(),
    }
}

fn limit(limit: Limit) -> String {
    match limit {
        Limit::Finite(span) => span.spell(),
        Limit::Unlimited => "unlimited".to_owned(),
    }
}

fn mib(amount: u64) -> String {
    match amount {
        1.. if amount.is_multiple_of(1024) => format!("{}G", amount / 1024),
        _ => format!("{amount}M"),
    }
}

fn pools<'a>(pools: impl IntoIterator<Item = &'a Pool>) -> String {
    let pool = |Pool { name, kind, count }: &Pool| match kind {
        Some(kind) => format!("{name}:{kind}:{count}"),
        None => format!("{name}:{count}"),
    };
    pools.into_iter().map(pool).collect::<Vec<_>>().join(",")
}

/// Memory is weighed by the GiB, as sites write it, if a few places say it exactly.
fn weights(weights: &Weights) -> String {
    let item = |(resource, weight): (&Resource, &u64)| {
        let name = resource_name(resource);
        let of_gib = weight.saturating_mul(1024);
        let rounded = (0..10).rev().map(|places| of_gib - of_gib % 10u64.pow(places));
        let mut by_gib = rounded.map(|it| format!("{name}={}G", decimal(it)));
        let is_exact = |text: &String| parse_weights(text).is_ok_and(|it| it[resource] == *weight);
        let by_gib = (*resource == Resource::Memory).then(|| by_gib.find(is_exact));
        by_gib.flatten().unwrap_or_else(|| format!("{name}={}", decimal(*weight)))
    };
    weights.iter().map(item).collect::<Vec<_>>().join(",")
}
