//! `duly doctor`: what this host enforces, what it does not, and how to mend that.

use std::fmt::Write;
use std::fs;
use std::process::ExitCode;

use duly_core::{Cluster, Confinement, DISK_BANDWIDTH, Node, SHARD};
use duly_node::doctor::{self, Finding, Subject};
use duly_slurm::syntax::gpu_memory_text;
use duly_wire::{Client, Hardware, Layout};
use serde_json::json;

use crate::error::{Error, Result};
use crate::terminal::print;
use crate::up::daemon::Daemon;

#[derive(clap::Args)]
pub struct Arguments {
    /// Exit 1 if a limit that the cluster asks for is not enforced, or hardware is missing
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Enforced,
    /// The host could, and the cluster does not ask for it.
    Off,
    NotEnforced,
}

struct Row {
    name: &'static str,
    standing: Standing,
    is_asked: bool,
    detail: String,
    remedy: Option<String>,
}

struct Report {
    /// The node whose running agent the rows are of.
    agent: Option<String>,
    has_cluster: bool,
    hardware: Hardware,
    shortfall: Option<String>,
    rows: Vec<Row>,
}

pub fn run(layout: &Layout, arguments: Arguments) -> Result<ExitCode> {
    let view = Client::connect(layout).and_then(|mut client| client.cluster()).ok();
    let cluster = view.as_ref().map(|view| &*view.cluster);
    let hardware = duly_node::hardware::find();
    let (agent, findings) = match running_agent(layout, cluster) {
        Some((node, findings)) => (Some(node), findings),
        None => (None, doctor::examine(&hardware).map_err(Error::new)?),
    };
    let node =
        cluster.and_then(|it| it.nodes.iter().find(|node| Some(&*node.name) == agent.as_deref()));
    let is_host = layout.is_joined();
    let is_shared = !is_host && cluster.is_some_and(|it| it.nodes.len() > 1);
    let rules = cluster.map(|it| it.settings.on_nodes.confinement.clone()).unwrap_or_default();
    let row = |finding: Finding| {
        let unreal = node.and_then(|node| unreal(finding.subject, node, &hardware, is_shared));
        let has = |name| node.is_some_and(|it| it.pools.iter().any(|pool| &*pool.name == name));
        let is_there = match finding.subject {
            Subject::GpuMemory => has(SHARD),
            Subject::Disks => has(DISK_BANDWIDTH),
            _ => node.map_or(!hardware.gpus.is_empty(), |node| node.gpu_count() > 0),
        };
        Row::new(finding, &rules, is_there, unreal)
    };
    let rows = findings.into_iter().map(row).collect();
    let shortfall = node.filter(|_| is_host).and_then(|node| hardware.shortfall(node));
    let report = Report { agent, has_cluster: cluster.is_some(), hardware, shortfall, rows };
    print(&if arguments.json { report.json() } else { report.text() })?;
    let is_lacking = report.shortfall.is_some()
        || report.rows.iter().any(|row| row.is_asked && row.standing == Standing::NotEnforced);
    Ok(if arguments.strict && is_lacking { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Only the cluster's owner can list its nodes' directories, or tell whether an agent holds its lock.
fn running_agent(layout: &Layout, cluster: Option<&Cluster>) -> Option<(String, Vec<Finding>)> {
    let names: Vec<String> = match fs::read_dir(layout.nodes()) {
        Ok(dirs) => {
            let names = dirs.flatten().filter_map(|entry| entry.file_name().into_string().ok());
            names.filter(|name| Daemon::agent(layout, name).is_some()).min().into_iter().collect()
        }
        Err(_) => cluster?.nodes.iter().map(|node| node.name.to_string()).collect(),
    };
    names.into_iter().find_map(|name| doctor::recall(&layout.node(&name)).map(|it| (name, it)))
}

/// Why the node's cores or GPUs are not particular ones of this machine.
fn unreal(
    subject: Subject,
    node: &Node,
    hardware: &Hardware,
    is_shared: bool,
) -> Option<(String, &'static str)> {
    let (declared, found) = match subject {
        Subject::Cores => (node.cpus.into(), hardware.cpus.len()),
        Subject::Gpus | Subject::GpuMemory => (node.gpu_count(), hardware.gpus.len()),
        _ => return None,
    };
    if is_shared && declared > 0 {
        return Some((
            "several nodes share this machine".into(),
            "declare one node, or give each a host",
        ));
    }
    let cause = format!("the node declares {declared}, and the machine has {found}");
    (declared > found as u64).then_some((cause, "declare no more than the machine has"))
}

/// `gres` and `gpu_memory`, as far as they are known.
fn gpu_keys(hardware: &Hardware) -> Vec<String> {
    let pools = hardware.gpu_pools();
    let gres = pools.iter().map(|(pool, _)| match &pool.kind {
        Some(kind) => format!("gpu:{kind}:{}", pool.count),
        None => format!("gpu:{}", pool.count),
    });
    let sizes = pools.iter().filter_map(|(pool, mib)| Some((pool.kind.clone(), (*mib)?)));
    let memory = Some(gpu_memory_text(&Vec::from_iter(sizes))).filter(|it| !it.is_empty());
    let gres = (!pools.is_empty()).then(|| format!("gres = {:?}", Vec::from_iter(gres).join(",")));
    gres.into_iter().chain(memory.map(|it| format!("gpu_memory = {it:?}"))).collect()
}

impl Row {
    /// `is_there` says whether the node has the GPUs, the shards or the bandwidth in question.
    fn new(
        finding: Finding,
        rules: &Confinement,
        is_there: bool,
        unreal: Option<(String, &str)>,
    ) -> Self {
        let (name, is_asked, how_to_ask) = match finding.subject {
            Subject::Tracking => ("tracking", true, ""),
            Subject::Cores => ("cores", rules.cores, "set cores = true"),
            Subject::Memory => ("memory", rules.memory, "set memory = true"),
            Subject::Swap => {
                ("swap", rules.memory && rules.swap_percent.is_some(), "set swap_percent")
            }
            Subject::Processes => ("processes", rules.max_processes.is_some(), "set max_processes"),
            Subject::Gpus => {
                ("gpus", rules.devices && is_there, "declare GPUs, and set devices = true")
            }
            Subject::GpuMemory => ("gpu_memory", is_there, "declare shards in gres"),
            Subject::Disks => ("disks", is_there, "set bandwidth.disk"),
            Subject::PrivateTmp => ("private_tmp", rules.private_tmp, "set private_tmp = true"),
        };
        let is_of_node = matches!(finding.subject, Subject::GpuMemory | Subject::Disks);
        let table = if is_of_node { "[[nodes]]" } else { "[confinement]" };
        let (standing, detail, remedy) = match (finding.remedy, unreal) {
            // Most nodes have no GPU, and so nothing to mend.
            _ if finding.subject == Subject::GpuMemory && !is_asked => {
                (Standing::Off, finding.detail, Some(format!("{how_to_ask} under {table}")))
            }
            (Some(remedy), _) => (Standing::NotEnforced, finding.detail, Some(remedy)),
            (None, Some((cause, remedy))) => (Standing::NotEnforced, cause, Some(remedy.into())),
            (None, None) if is_asked => (Standing::Enforced, finding.detail, None),
            (None, None) => {
                (Standing::Off, finding.detail, Some(format!("{how_to_ask} under {table}")))
            }
        };
        Self { name, standing, is_asked, detail, remedy }
    }

    fn word(&self) -> &'static str {
        match self.standing {
            Standing::Enforced => "enforced",
            Standing::Off => "off",
            Standing::NotEnforced => "not enforced",
        }
    }
}

impl Report {
    fn text(&self) -> String {
        let mut text = match &self.agent {
            Some(node) => format!("The agent of node {node}"),
            None => "An agent that is started from here".to_owned(),
        };
        text += if self.has_cluster { ":\n" } else { ", with the default configuration:\n" };
        for row in &self.rows {
            _ = writeln!(text, "  {:<12} {:<13} {}", row.name, row.word(), row.detail);
            let verb = if row.standing == Standing::Off { "to use it" } else { "to mend it" };
            row.remedy.iter().for_each(|remedy| _ = writeln!(text, "{:29}{verb}: {remedy}", ""));
        }
        let Hardware { cpus, memory_mib, gpus, gpu_trouble } = &self.hardware;
        let (sockets, cores) = (self.hardware.sockets().max(1), self.hardware.cores().max(1));
        let (cpus, domains) = (cpus.len(), self.hardware.domains());
        _ = writeln!(
            text,
            "\nThis machine, for [[nodes]]:\n  cpus = {cpus}\n  memory = {memory_mib}"
        );
        let (each, threads) = (cores / sockets, cpus / cores);
        _ = writeln!(
            text,
            "  layout = {{ sockets = {sockets}, cores = {each}, threads = {threads} }}"
        );
        gpu_keys(&self.hardware).iter().for_each(|line| _ = writeln!(text, "  {line}"));
        _ = writeln!(text, "  # NUMA nodes: {domains}");
        for (number, gpu) in gpus.iter().enumerate() {
            let memory = gpu.memory_mib.map(|mib| format!(", {mib} MiB")).unwrap_or_default();
            _ = writeln!(text, "  # GPU {number}: {}, {}{memory}", gpu.model, gpu.file.display());
        }
        gpu_trouble.iter().for_each(|trouble| _ = writeln!(text, "  # {trouble}"));
        self.shortfall.iter().for_each(|it| _ = writeln!(text, "\nThe node is drained, as {it}."));
        text
    }

    fn json(&self) -> String {
        let row = |row: &Row| {
            let standing = row.word().replace(' ', "_");
            let about = json!({"standing": standing, "asked": row.is_asked, "detail": row.detail, "remedy": row.remedy});
            (row.name.to_owned(), about)
        };
        let hardware = &self.hardware;
        let gpus = hardware.gpus.iter().map(|gpu| {
            json!({
                "model": &*gpu.model,
                "file": gpu.file.to_string_lossy(),
                "near_cpus": gpu.near_cpus,
                "memory_mib": gpu.memory_mib,
                "mig_profile": gpu.profile().map(|it| &**it),
                "uuid": gpu.uuid.as_deref(),
            })
        });
        let report = json!({
            "node": self.agent,
            "limits": serde_json::Map::from_iter(self.rows.iter().map(row)),
            "hardware": {
                "sockets": hardware.sockets(),
                "cores": hardware.cores(),
                "cpus": hardware.cpus.len(),
                "numa_nodes": hardware.domains(),
                "memory_mib": hardware.memory_mib,
                "gpus": Vec::from_iter(gpus),
                "gpu_trouble": hardware.gpu_trouble.as_deref(),
            },
            "shortfall": self.shortfall,
        });
        format!("{report:#}\n")
    }
}
