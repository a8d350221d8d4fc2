//! `scontrol show`, for what the controller knows.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::rc::Rc;

use duly_core::{ClusterView, JobQuery};

use super::query_for;
use super::records::{JOB, NODE, PARTITION};
use super::verb::Entity;
use crate::report::engine::{Manner, harmless};
use crate::report::sinfo::nodes::NodeRow;
use crate::report::{Backend, Context, MIN_JOB_AGE, Trouble, job, json};
use crate::syntax::{expand_hosts, parse_job_ref};
use crate::{Failure, SLURM_VERSION};

pub struct Show {
    pub manner: Manner,
    pub is_json: bool,
    pub is_quiet: bool,
}

impl Show {
    pub fn print(
        &self,
        entity: Entity,
        name: Option<&str>,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let mut view = || backend.cluster().map(Rc::new);
        match (entity, name) {
            (Entity::Job, _) => self.jobs(name, backend, context, out),
            (Entity::Node, _) => self.nodes(name, &view()?, context, out),
            (Entity::Partition, _) => self.partitions(name, &view()?, context, out),
            (Entity::Config, _) => Ok(self.config(&*view()?, context, out)?),
            (Entity::Reservation, Some(name)) => Err(self.not_found("Reservation", name, out)),
            (Entity::Reservation, None) => {
                Ok(self.none("reservations", "No reservations in the system", out)?)
            }
            (Entity::Licenses, _) => {
                Ok(self.none("licenses", "No licenses configured in Slurm.", out)?)
            }
        }
    }

    fn jobs(
        &self,
        id: Option<&str>,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let unknown = |call| Failure::new(1, format!("{call} error: Invalid job id specified"));
        let job = id.map(parse_job_ref).transpose();
        let job = job.map_err(|cause| unknown("scontrol_print_job").because(cause))?;
        let recent =
            JobQuery { ended_since: Some(context.now - MIN_JOB_AGE), ..JobQuery::default() };
        let rows = job::rows(backend.jobs(&job.map_or(recent, query_for))?);
        match (id, &rows[..]) {
            (Some(_), []) => return Err(unknown("slurm_load_jobs").into()),
            (None, []) => self.none("jobs", "No jobs in the system", out)?,
            _ if self.is_json => {
                context.cluster = Some(backend.cluster()?.cluster.name.clone());
                json::list("jobs", rows.iter().map(|row| json::queued_job(row, context)), out)?;
            }
            _ => rows.iter().try_for_each(|row| JOB.print(row, self.manner, context, out))?,
        }
        Ok(())
    }

    fn nodes(
        &self,
        list: Option<&str>,
        view: &Rc<ClusterView>,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let all = view.cluster.nodes.iter().map(|node| &*node.name);
        let places: HashMap<_, _> = all.clone().zip(0..).collect();
        let names = list.map_or_else(|| Ok(all.map(String::from).collect()), expand_hosts);
        let names =
            names.map_err(|cause| Failure::new(1, "unable to parse node list").because(cause))?;
        let known = names.iter().filter_map(|name| places.get(&**name));
        let mut rows = known.map(|place| NodeRow::of_node(view, *place, None));
        if self.is_json {
            json::list("nodes", rows.map(|row| json::node(&row)), out)?;
        } else {
            rows.try_for_each(|row| NODE.print(&row, self.manner, context, out))?;
        }
        let unknown = names.iter().find(|name| !places.contains_key(name.as_str()));
        unknown.map_or(Ok(()), |name| Err(self.not_found("Node", name, out)))
    }

    fn partitions(
        &self,
        name: Option<&str>,
        view: &Rc<ClusterView>,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let is_named =
            |row: &NodeRow| name.is_none() || row.partition().map(|it| &*it.name) == name;
        let rows: Vec<_> = NodeRow::whole_partitions(view).filter(is_named).collect();
        match (name, &rows[..]) {
            (Some(name), []) => return Err(self.not_found("Partition", name, out)),
            _ if self.is_json => json::list("partitions", rows.iter().map(json::partition), out)?,
            _ => rows.iter().try_for_each(|row| PARTITION.print(row, self.manner, context, out))?,
        }
        Ok(())
    }

    fn config(&self, view: &ClusterView, context: &Context, out: &mut dyn Write) -> io::Result<()> {
        let settings = settings(view);
        if self.is_json {
            let items = settings.iter().map(|(key, value)| json::setting(key, value));
            return json::list("config", items, out);
        }
        writeln!(out, "Configuration data as of {}", context.local(context.now).datetime())?;
        settings
            .iter()
            .try_for_each(|(key, value)| writeln!(out, "{key:23} = {}", harmless(value)))?;
        writeln!(out, "\nSlurmctld(primary) at {} is UP", context.names.host())
    }

    fn none(&self, key: &str, line: &str, out: &mut dyn Write) -> io::Result<()> {
        match (self.is_json, self.is_quiet) {
            (true, _) => json::list(key, [], out),
            (false, true) => Ok(()),
            (false, false) => writeln!(out, "{line}"),
        }
    }

    /// Slurm says this on standard output, where it would spoil JSON.
    fn not_found(&self, kind: &str, name: &str, out: &mut dyn Write) -> Trouble {
        let line = format!("{kind} {} not found", harmless(name));
        if self.is_json {
            return Failure::new(1, line).into();
        }
        let said = if self.is_quiet { Ok(()) } else { writeln!(out, "{line}") };
        let silent = Failure { status: 1, lines: Vec::new(), causes: Vec::new() };
        said.map_or_else(Trouble::Output, |()| silent.into())
    }
}

/// The keys of `slurm.conf` that say something true of this cluster, and `DulyPolicy`.
fn settings(view: &ClusterView) -> Vec<(&'static str, String)> {
    let (cluster, settings) = (&view.cluster, &view.cluster.settings);
    let pools = cluster.nodes.iter().flat_map(|node| &node.pools);
    let gres: Vec<_> = pools.map(|pool| &*pool.name).collect::<BTreeSet<_>>().into_iter().collect();
    vec![
        ("ClusterName", cluster.name.to_string()),
        match settings.default_memory_per_cpu_mib {
            Some(mib) => ("DefMemPerCPU", mib.to_string()),
            None => ("DefMemPerNode", "UNLIMITED".to_owned()),
        },
        ("DulyPolicy", view.policy.to_string()),
        ("EnforcePartLimits", if settings.refuse_oversized { "ANY" } else { "NO" }.to_owned()),
        ("FirstJobId", settings.first_job_id.to_string()),
        ("GresTypes", if gres.is_empty() { "(null)".to_owned() } else { gres.join(",") }),
        ("KillWait", format!("{} sec", settings.margins.grace.as_seconds())),
        ("MaxArraySize", settings.max_array_size.to_string()),
        ("MinJobAge", format!("{} sec", MIN_JOB_AGE.as_seconds())),
        ("SelectType", "select/cons_tres".to_owned()),
        ("SelectTypeParameters", "CR_CPU_MEMORY".to_owned()),
        ("SLURM_VERSION", SLURM_VERSION.to_owned()),
    ]
}
