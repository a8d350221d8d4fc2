//! From the keys of the file to a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use duly_core::{
    Cluster, JobId, Limit, MAX_LIMIT, MAX_NODES, Margins, Name, Node, NodeId, Partition, Settings,
    Span,
};
use duly_slurm::syntax::{expand_hosts, parse_gres, parse_limit, parse_mib, parse_span};
use toml::{Spanned, Value};

use super::source::Source;
use super::{Defaults, form, is_valid_name};
use crate::error::{Error, Result};

pub fn build(source: &Source, file: &form::File, defaults: Defaults) -> Result<Cluster> {
    let reader = Reader(source);
    let nodes = match file.nodes.is_empty() {
        true => vec![defaults.node?],
        false => reader.nodes(&file.nodes)?,
    };
    let name = file.name.as_ref().map_or(Ok("duly".into()), |name| reader.name(name))?;
    let partitions = reader.partitions(&file.partitions, &nodes)?;
    let settings = reader.settings(file, defaults.margins)?;
    let cluster = Cluster { settings, ..Cluster::new(name, nodes, partitions) };
    // All else that the core checks has been checked above, at its own line.
    let offset = file.first_job_id.as_ref().map_or(0, |id| id.span().start);
    cluster.check().map_err(|cause| source.error(offset, cause))?;
    Ok(cluster)
}

struct Reader<'a>(&'a Source);

impl Reader<'_> {
    fn error<T>(&self, at: &Spanned<T>, cause: impl Display) -> Error {
        self.0.error(at.span().start, cause)
    }

    fn check_name<T>(&self, name: &str, at: &Spanned<T>) -> Result<Name> {
        let rule = "up to 64 letters, digits, dots, dashes and underscores, from a letter or digit";
        match is_valid_name(name) {
            true => Ok(name.into()),
            false => Err(self.error(at, format!("{name:?} cannot be a name: use {rule}"))),
        }
    }

    fn name(&self, name: &Spanned<String>) -> Result<Name> {
        self.check_name(name.get_ref(), name)
    }

    /// Reads a value that is written as in a Slurm option. A bare number needs no quotes.
    fn value<T, E: Display>(
        &self,
        value: &Spanned<Value>,
        parse: impl Fn(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let parsed = match value.get_ref() {
            Value::String(text) => parse(text),
            Value::Integer(number) => parse(&number.to_string()),
            other => {
                return Err(self
                    .error(value, format!("expected text in quotes, not a {}", other.type_str())));
            }
        };
        parsed.map_err(|cause| self.error(value, cause))
    }

    fn hosts(&self, list: &Spanned<String>) -> Result<Vec<String>> {
        match expand_hosts(list.get_ref()).map_err(|cause| self.error(list, cause))? {
            hosts if hosts.is_empty() => Err(self.error(list, "the list of nodes is empty")),
            hosts => Ok(hosts),
        }
    }

    fn nodes(&self, tables: &[form::Nodes]) -> Result<Vec<Node>> {
        let (mut nodes, mut names) = (Vec::new(), BTreeSet::new());
        for table in tables {
            let (cpus, memory_mib) = (*table.cpus.get_ref(), self.value(&table.memory, parse_mib)?);
            if memory_mib == 0 {
                return Err(self.error(&table.memory, "a node needs some memory"));
            }
            let features =
                table.features.iter().map(|it| self.name(it)).collect::<Result<Vec<_>>>()?;
            let pools = match &table.gres {
                Some(gres) => {
                    parse_gres(gres.get_ref()).map_err(|cause| self.error(gres, cause))?
                }
                None => Vec::new(),
            };
            for host in self.hosts(&table.names)? {
                let name = self.check_name(&host, &table.names)?;
                if !names.insert(host) {
                    return Err(self.error(&table.names, format!("node {name} is declared twice")));
                }
                if names.len() > MAX_NODES {
                    return Err(self.error(
                        &table.names,
                        format!("a cluster may have {MAX_NODES} nodes at most"),
                    ));
                }
                // One key at a time, so that a fault is reported at its own line.
                let features = features.clone();
                let mut node = Node { features, ..Node::new(name, cpus, 0) };
                node.check().map_err(|cause| self.error(&table.cpus, cause))?;
                node.memory_mib = memory_mib;
                node.check().map_err(|cause| self.error(&table.memory, cause))?;
                if let Some(gres) = &table.gres {
                    node.pools = pools.clone();
                    node.check().map_err(|cause| self.error(gres, cause))?;
                }
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    fn partitions(&self, tables: &[form::Partition], nodes: &[Node]) -> Result<Vec<Partition>> {
        let ids: BTreeMap<&str, NodeId> =
            nodes.iter().map(|it| &*it.name).zip((0..).map(NodeId)).collect();
        let of_all_nodes = |name| Partition::new(name, (0..).take(nodes.len()).map(NodeId).collect());
        let mut partitions: Vec<Partition> = Vec::new();
        for table in tables {
            let mut partition = of_all_nodes(self.name(&table.name)?);
            let refuse = |cause: &str| {
                Err(self.error(&table.name, format!("partition {} {cause}", table.name.get_ref())))
            };
            if partitions.iter().any(|other| other.name == partition.name) {
                return refuse("is declared twice");
            }
            if table.default && partitions.iter().any(|other| other.is_default) {
                return refuse("is the second to be marked as the default");
            }
            if let Some(list) =
                table.nodes.as_ref().filter(|it| !it.get_ref().eq_ignore_ascii_case("all"))
            {
                let id = |host: &String| {
                    ids.get(&**host)
                        .copied()
                        .ok_or_else(|| self.error(list, format!("node {host} is not declared")))
                };
                partition.nodes = self.hosts(list)?.iter().map(id).collect::<Result<_>>()?;
                partition.nodes.sort_unstable();
                partition.nodes.dedup();
            }
            partition.is_default = table.default;
            partition.max_time = self.limit(&table.max_time)?.unwrap_or(Limit::Unlimited);
            partition.default_time = self.limit(&table.default_time)?;
            if partition.default_time.is_some_and(|default| default > partition.max_time) {
                return refuse("has a default_time over its max_time");
            }
            partitions.push(partition);
        }
        if partitions.is_empty() {
            partitions.push(of_all_nodes("main".into()));
        }
        partitions[0].is_default |= !tables.iter().any(|table| table.default);
        Ok(partitions)
    }

    fn limit(&self, value: &Option<Spanned<Value>>) -> Result<Option<Limit>> {
        let Some(value) = value else { return Ok(None) };
        match self.value(value, parse_limit)? {
            Limit::Finite(span) if span > MAX_LIMIT => {
                Err(self.error(value, "for a limit of over a hundred years, write \"unlimited\""))
            }
            limit => Ok(Some(limit)),
        }
    }

    fn margin(&self, value: &Option<Spanned<Value>>, default: Span) -> Result<Span> {
        let parse = |text: &str| match parse_span(text).map_err(|cause| cause.to_string())? {
            // Slurm's syntax would read it as minutes, which is seldom meant here.
            span if span > Span::ZERO && text.trim().bytes().all(|byte| byte.is_ascii_digit()) => {
                Err(format!("{text} needs a unit, as in \"{text}s\""))
            }
            span if span > Margins::MAX => Err("a margin may be one day at most".to_owned()),
            span => Ok(span),
        };
        value.as_ref().map_or(Ok(default), |value| self.value(value, parse))
    }

    fn settings(&self, file: &form::File, margins: Margins) -> Result<Settings> {
        let usual = Settings::default();
        let memory = file.default_memory_per_cpu.as_ref().map(|value| self.value(value, parse_mib));
        Ok(Settings {
            first_job_id: file
                .first_job_id
                .as_ref()
                .map_or(usual.first_job_id, |id| JobId(*id.get_ref())),
            max_array_size: file.max_array_size.unwrap_or(usual.max_array_size),
            default_memory_per_cpu_mib: memory.transpose()?,
            refuse_oversized: file.refuse_oversized.unwrap_or(usual.refuse_oversized),
            margins: Margins {
                launch: self.margin(&file.margins.launch, margins.launch)?,
                grace: self.margin(&file.margins.grace, margins.grace)?,
                cleanup: self.margin(&file.margins.cleanup, margins.cleanup)?,
            },
            ..usual
        })
    }
}
