//! `scontrol show`, for what the controller knows.

use std::collections::HashMap;
use std::io::{self, Write};
use std::rc::Rc;

use duly_core::{ClusterView, JobFilter, JobId, JobQuery, Partition, Private};
use serde_json::json;

use super::job_records::{JOB, STEP};
use super::records::{NODE, PARTITION};
use super::verb::Entity;
use super::{config, datasets, query_for, topology};
use crate::Failure;
use crate::report::engine::{Manner, harmless};
use crate::report::job::{JobRow, Named, StepList};
use crate::report::sinfo::nodes::{NodeRow, Snapshot};
use crate::report::{Backend, Context, MIN_JOB_AGE, Trouble, check_shown, job, json, reservations};
use crate::syntax::{expand_hosts, parse_job_ref};

pub struct Show {
    pub manner: Manner,
    pub is_json: bool,
    pub is_quiet: bool,
    pub shows_hidden: bool,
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
        let now = context.now;
        let mut snapshot = |kind, lead| {
            let view = backend.cluster()?;
            check_shown(&view, &[kind], lead).map(|()| Snapshot::new(view, now))
        };
        match entity {
            Entity::Job => self.jobs(name, backend, context, out),
            Entity::Step => self.steps(name, backend, context, out),
            Entity::Node => {
                self.nodes(name, &snapshot(Private::Nodes, "slurm_load_node error")?, context, out)
            }
            Entity::Partition => self.partitions(
                name,
                &snapshot(Private::Partitions, "slurm_load_partitions error")?,
                context,
                out,
            ),
            Entity::Config => self.config(backend, context, out),
            Entity::Reservation => self.reservations(name, &backend.cluster()?, context, out),
            Entity::Licenses => self.licences(name, &backend.cluster()?, out),
            Entity::Topology => self.topology(name, &backend.cluster()?, out),
            Entity::Data => self.datasets(name, &backend.cluster()?, context, out),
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
        let job = id.map(|id| parse_job_ref(id).map(|job| Named::new(job, id))).transpose();
        let job = job.map_err(|cause| unknown("scontrol_print_job").because(cause))?;
        let recent =
            JobQuery { ended_since: Some(context.now - MIN_JOB_AGE), ..JobQuery::default() };
        let mut rows = job::rows(match &job {
            Some(named) => named.records(backend)?,
            None => backend.jobs(&recent)?,
        });
        if id.is_none() && !self.shows_hidden {
            let view = backend.cluster()?;
            rows.retain(|row| !context.hides_job(&row.job, &view.cluster));
        }
        if self.is_json || rows.iter().any(|row| row.job.request.switches.is_some()) {
            context.learn(&backend.cluster()?.cluster);
        }
        match (&job, &rows[..]) {
            (Some(named), []) if !backend.jobs(&query_for(named.job.id.into()))?.is_empty() => {
                return Err(self.not_found("Job", &named.spell(), out));
            }
            (Some(_), []) => return Err(unknown("slurm_load_jobs").into()),
            (None, []) => self.none("jobs", "No jobs in the system", out)?,
            _ if self.is_json => {
                json::list("jobs", rows.iter().map(|row| json::queued_job(row, context)), out)?;
            }
            _ => rows.iter().try_for_each(|row| JOB.print(row, self.manner, context, out))?,
        }
        Ok(())
    }

    fn steps(
        &self,
        id: Option<&str>,
        backend: &mut dyn Backend,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let unknown = || Failure::new(1, "slurm_get_job_steps error: Invalid job id specified");
        let list = StepList::parse(id.unwrap_or_default());
        let list = list.map_err(|(_, cause)| unknown().because(cause))?;
        let filter = JobFilter { jobs: list.jobs.clone(), ..JobFilter::default() };
        let jobs = job::rows(backend.jobs(&JobQuery { filter, ..JobQuery::default() })?);
        let steps = jobs.iter().flat_map(JobRow::steps);
        let rows: Vec<_> = steps.filter(|it| it.ended().is_none() && list.includes(it)).collect();
        match (id, &rows[..]) {
            (Some(_), []) if jobs.is_empty() => return Err(unknown().into()),
            (Some(id), []) => return Err(self.not_found("Job step", id, out)),
            (None, []) => self.none("steps", "No job steps in the system", out)?,
            _ if self.is_json => {
                json::list("steps", rows.iter().map(|row| json::step(row, context)), out)?;
            }
            _ => rows.iter().try_for_each(|row| STEP.print(row, self.manner, context, out))?,
        }
        Ok(())
    }

    fn nodes(
        &self,
        list: Option<&str>,
        snapshot: &Rc<Snapshot>,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let all = snapshot.view.cluster.nodes.iter().map(|node| &*node.name);
        let places: HashMap<_, _> = all.clone().zip(0..).collect();
        let names = list.map_or_else(|| Ok(all.map(String::from).collect()), expand_hosts);
        let names =
            names.map_err(|cause| Failure::new(1, "unable to parse node list").because(cause))?;
        let known = names.iter().filter_map(|name| places.get(&**name));
        let mut rows = known.map(|place| NodeRow::of_node(snapshot, *place, None));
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
        snapshot: &Rc<Snapshot>,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let is_chosen = |it: &Partition| {
            name.map_or(self.shows_hidden || !context.hides(it), |name| *it.name == *name)
        };
        let all = NodeRow::whole_partitions(snapshot);
        let rows: Vec<_> = all.filter(|row| row.partition().is_some_and(is_chosen)).collect();
        match (name, &rows[..]) {
            (Some(name), []) => return Err(self.not_found("Partition", name, out)),
            _ if self.is_json => json::list("partitions", rows.iter().map(json::partition), out)?,
            _ => rows.iter().try_for_each(|row| PARTITION.print(row, self.manner, context, out))?,
        }
        Ok(())
    }

    fn reservations(
        &self,
        name: Option<&str>,
        view: &ClusterView,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let mut rows = reservations::rows(view, context.now);
        rows.retain(|row| name.is_none_or(|name| *row.reservation.name == *name));
        let print = |row| reservations::RECORD.print(row, self.manner, context, out);
        match (name, &rows[..]) {
            (Some(name), []) => return Err(self.not_found("Reservation", name, out)),
            (None, []) => self.none("reservations", reservations::NONE, out)?,
            _ if self.is_json => {
                json::list("reservations", rows.iter().map(json::reservation), out)?
            }
            _ => rows.iter().try_for_each(print)?,
        }
        Ok(())
    }

    fn licences(
        &self,
        name: Option<&str>,
        view: &ClusterView,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let all = view.cluster.licences.iter().zip(&view.used_licences);
        let rows: Vec<_> = all
            .filter(|(it, _)| name.is_none_or(|name| *it.name == *name))
            .map(|(it, used)| (harmless(&it.name), it.count, *used, it.count.saturating_sub(*used)))
            .collect();
        let gap = if self.manner.one_line { " " } else { "\n    " };
        match (name, &rows[..]) {
            (Some(name), []) => return Err(self.not_found("License", name, out)),
            (None, []) => self.none("licenses", "No licenses configured in Slurm.", out)?,
            _ if self.is_json => {
                let record = |(name, total, used, free)| json!({"LicenseName": name, "Total": total, "Used": used, "Free": free, "Reserved": 0, "Remote": false});
                json::list("licenses", rows.into_iter().map(record), out)?;
            }
            _ => rows.iter().try_for_each(|(name, total, used, free)| {
                let counts = format!("Total={total} Used={used} Free={free}");
                writeln!(out, "LicenseName={name}{gap}{counts} Reserved=0 Remote=no")
            })?,
        }
        Ok(())
    }

    fn datasets(
        &self,
        name: Option<&str>,
        view: &ClusterView,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let rows = datasets::rows(view, name);
        let print = |row| datasets::DATASET.print(row, self.manner, context, out);
        match (name, &rows[..]) {
            (Some(name), []) => return Err(self.not_found("Dataset", name, out)),
            (None, []) => self.none("datasets", "No datasets in the system", out)?,
            _ if self.is_json => json::list("datasets", rows.iter().map(|row| row.json()), out)?,
            _ => rows.iter().try_for_each(print)?,
        }
        Ok(())
    }

    fn topology(
        &self,
        name: Option<&str>,
        view: &ClusterView,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let (cluster, rows) = (&view.cluster, topology::rows(&view.cluster, name));
        if self.is_json {
            return Ok(json::list("switches", rows.iter().map(|row| row.json(cluster)), out)?);
        }
        let text = match (name, &rows[..]) {
            _ if cluster.switches.is_empty() => "No topology information available".to_owned(),
            (Some(name), []) => {
                format!("Topology information contains no switch or node named {name}")
            }
            _ => {
                let mut lines = rows.iter().map(|row| row.line(cluster));
                return Ok(lines.try_for_each(|line| writeln!(out, "{}", harmless(&line)))?);
            }
        };
        // Slurm says so, and exits with 0.
        Err(Failure::error(0, "scontrol", text).into())
    }

    fn config(
        &self,
        backend: &mut dyn Backend,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        // No job has this id, so only the weights come.
        let weights = backend.priorities(&JobFilter::for_job(JobId::MIN))?.weights;
        let settings = config::settings(&backend.cluster()?, weights.as_ref());
        if self.is_json {
            let items = settings.iter().map(|(key, value)| json::setting(key, value));
            return Ok(json::list("config", items, out)?);
        }
        writeln!(out, "Configuration data as of {}", context.local(context.now).datetime())?;
        settings
            .iter()
            .try_for_each(|(key, value)| writeln!(out, "{key:23} = {}", harmless(value)))?;
        Ok(writeln!(out, "\nSlurmctld(primary) at {} is UP", context.names.host())?)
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
