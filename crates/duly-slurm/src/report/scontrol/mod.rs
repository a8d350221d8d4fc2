//! `scontrol`: whole records, host lists, and changes to jobs, nodes and reservations.

mod config;
mod datasets;
mod drain;
mod hold;
mod hosts;
mod job_records;
mod pairs;
mod partition;
pub(super) mod records;
mod reserve;
mod running;
mod show;
mod terms;
mod top;
mod topology;
mod update;
mod verb;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use duly_core::{JobFilter, JobId, JobQuery, JobRef, Time};

use self::show::Show;
use self::verb::{Entity, Verb};
use super::asked::{Asked, Clusters};
use super::dialogue::converse;
use super::engine::{Manner, harmless};
use super::guarded::guarded;
use super::options::{Key, SCONTROL};
use super::{Backend, Context, Invocation, Report, Trouble, Variables, json};
use crate::Failure;
use crate::options::Stop;

pub struct Scontrol {
    /// Without it, the commands come from standard input.
    verb: Option<Verb>,
    /// The nodes of the job that it runs in.
    own_nodes: Option<String>,
    clusters: Clusters,
    show: Show,
    is_forced: bool,
}

impl Report for Scontrol {
    fn parse(
        arguments: &[OsString],
        variables: Variables,
        context: &mut Context,
    ) -> Result<Invocation<Self>, Stop> {
        let asked = Asked::read(&SCONTROL, arguments, variables, context)?;
        let own_nodes = variables("SLURM_JOB_NODELIST").or_else(|| variables("SLURM_NODELIST"));
        let own_nodes = own_nodes.and_then(|list| list.into_string().ok());
        let words = Some(asked.operands()).filter(|words| !words.is_empty());
        let report = Self {
            verb: words.map(|it| Verb::read(it, own_nodes.as_deref(), context)).transpose()?,
            own_nodes,
            clusters: Clusters(asked.list(Key::Clusters)),
            is_forced: asked.has(Key::Force),
            show: Show {
                manner: Manner {
                    one_line: asked.has(Key::OneLine),
                    details: asked.has(Key::Details),
                },
                is_json: asked.has(Key::Json),
                is_quiet: asked.has(Key::Quiet),
                shows_hidden: asked.shows_hidden(context),
            },
        };
        asked.finish(report)
    }

    fn trouble_prefix(&self) -> &'static str {
        let Some(verb) = &self.verb else { return "scontrol: error" };
        match verb {
            Verb::Show(Entity::Node, _) => "slurm_load_node error",
            Verb::Show(Entity::Partition, _) => "slurm_load_partitions error",
            Verb::Notify(..) => "job notify failure",
            Verb::Show(Entity::Job, _)
            | Verb::PidInfo(_)
            | Verb::ListPids(..)
            | Verb::Wait(_)
            | Verb::Completing => "slurm_load_jobs error",
            Verb::Show(Entity::Step, _) => "slurm_get_job_steps error",
            Verb::Show(Entity::Reservation, _) => "slurm_load_reservations error",
            Verb::Reserve(terms) if terms.is_new => "Error creating the reservation",
            Verb::UpdatePartition(update) if update.is_new => partition::NOT_CREATED,
            Verb::DeletePartition(_) => "delete_partition",
            Verb::Reserve(_)
            | Verb::UpdateNodes(_)
            | Verb::UpdateJobs(_)
            | Verb::UpdatePartition(_)
            | Verb::Top(_) => "slurm_update error",
            Verb::Unreserve(_) => "delete_reservation",
            Verb::Reconfigure => "slurm_reconfigure error",
            Verb::Control(..) => "slurm_suspend error",
            Verb::WriteScript(..) => "job script retrieval failed",
            Verb::Show(..) | Verb::Hosts(..) | Verb::Ping | Verb::Cluster(_) | Verb::Set(_) => {
                "slurm_load_ctl_conf error"
            }
        }
    }

    fn print(
        &mut self,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let needs_no_cluster = matches!(self.verb, Some(Verb::Hosts(..)));
        if self.clusters.are_named() && !needs_no_cluster {
            match backend.cluster() {
                Err(_) if matches!(self.verb, Some(Verb::Ping)) => {}
                view => self.clusters.check("scontrol", &view?)?,
            }
        }
        match &self.verb {
            Some(verb) => self.perform(verb, backend, context, out),
            None => converse("scontrol", backend, context, out, |words, backend, context, out| {
                self.obey(words, backend, context, out)
            }),
        }
    }
}

impl Scontrol {
    /// One line of standard input.
    fn obey(
        &mut self,
        words: &[&str],
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let words: Vec<_> = words.iter().map(OsString::from).collect();
        match Verb::read(&words, self.own_nodes.as_deref(), context) {
            Ok(Verb::Set(setting)) => setting(&mut self.show),
            Ok(verb) => self.perform(&verb, backend, context, out)?,
            Err(Stop::Print(text)) => out.write_all(text.as_bytes())?,
            Err(Stop::Fail(failure)) => return Err(failure.into()),
        }
        Ok(())
    }

    fn perform(
        &self,
        verb: &Verb,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        guarded(backend, self.is_forced, context, |backend, context| {
            self.act(verb, backend, context, out)
        })
    }

    fn act(
        &self,
        verb: &Verb,
        backend: &mut dyn Backend,
        context: &mut Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        match verb {
            Verb::Show(entity, name) => {
                self.show.print(*entity, name.as_deref(), backend, context, out)
            }
            Verb::Hosts(form, text) => hosts::print(*form, text, self.show.is_json, backend, out),
            Verb::Control(action, words) => Ok(hold::control(*action, words, backend)?),
            Verb::WriteScript(job, file) => write_script(*job, file.as_deref(), backend, out),
            Verb::Reserve(terms) => reserve::reserve(terms, backend, context, out),
            Verb::Unreserve(name) => Ok(reserve::delete(name, backend)?),
            Verb::UpdateNodes(update) => Ok(update.apply(backend)?),
            Verb::UpdateJobs(update) => Ok(update.apply(backend)?),
            Verb::UpdatePartition(update) => Ok(update.apply(backend)?),
            Verb::DeletePartition(name) => Ok(partition::delete(name, backend)?),
            Verb::Top(list) => Ok(top::top(list, backend)?),
            Verb::ListPids(id, node) => {
                running::list_pids(id.as_deref(), node.as_deref(), backend, out)
            }
            Verb::Wait(id) => Ok(running::wait(id, self.show.is_quiet, backend)?),
            Verb::PidInfo(pid) => running::pid_info(pid, backend, context, out),
            Verb::Notify(id, text) => Ok(running::notify(id, text, backend)?),
            Verb::Completing => running::completing(backend, context, out),
            Verb::Cluster(names) => Ok(names.check("scontrol", &backend.cluster()?)?),
            Verb::Set(_) => Ok(()),
            Verb::Reconfigure => Ok(backend.reconfigure(self.is_forced).map(drop)?),
            Verb::Ping => self.ping(backend, context, out),
        }
    }

    fn ping(
        &self,
        backend: &mut dyn Backend,
        context: &Context,
        out: &mut dyn Write,
    ) -> Result<(), Trouble> {
        let (host, answer) = (context.names.host(), backend.cluster());
        let state = if answer.is_ok() { "UP" } else { "DOWN" };
        if self.show.is_json {
            json::list("pings", [json::ping(&host, state)], out)?;
        } else {
            writeln!(out, "Slurmctld(primary) at {host} is {state}")?;
        }
        answer.map(drop).map_err(|failure| Failure { lines: Vec::new(), ..failure }.into())
    }
}

/// One failure that says all of them, if there are any.
fn joined(failures: impl Iterator<Item = Failure>) -> Result<(), Failure> {
    let joined = failures.reduce(|mut all, next| {
        all.lines.extend(next.lines);
        all.causes.extend(next.causes);
        all.causes.dedup();
        all
    });
    joined.map_or(Ok(()), Err)
}

/// The records of one job, array or task, of any age.
fn query_for(job: JobRef) -> JobQuery {
    let filter = JobFilter { jobs: vec![job], ..JobFilter::default() };
    JobQuery { filter, ended_since: Some(Time::MIN), ..JobQuery::default() }
}

/// Slurm exits with 0 when it cannot write a script.
fn no_script() -> Failure {
    Failure::new(0, "job script retrieval failed: Invalid job id specified")
}

fn write_script(
    job: JobId,
    file: Option<&Path>,
    backend: &mut dyn Backend,
    out: &mut dyn Write,
) -> Result<(), Trouble> {
    let Some(found) = backend.jobs(&query_for(job.into()))?.into_iter().next() else {
        return Err(no_script().into());
    };
    let script = backend.script(found.id)?;
    let default = format!("slurm-{job}.sh");
    let file = file.unwrap_or(Path::new(&default));
    if file == Path::new("-") {
        return Ok(out.write_all(&script)?);
    }
    let name = file.to_string_lossy();
    let name = harmless(&name);
    let unwritable = |error: std::io::Error| {
        let error = error.to_string();
        let words = error.split(" (os error").next().unwrap_or_default();
        Failure::new(0, format!("failed to open file `{name}`: {words}"))
    };
    backend.write_file(file, &script).map_err(unwritable)?;
    Ok(writeln!(out, "batch script for job {job} written to {name}")?)
}
